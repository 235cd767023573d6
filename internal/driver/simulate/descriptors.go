package simulate

import (
	"unsafe"

	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
)

// descriptors counts them by type.
type descriptors [vulkan.DescriptorTypeStorageBuffer + 1]uint32

// descriptorPool holds what it was made for and no more, as on hardware. Software drivers let one overflow.
type descriptorPool struct {
	maxSets    int
	room, used descriptors
	sets       []vulkan.DescriptorSet
}

func (l *Layer) wrapDescriptors(calls *vulkan.DeviceCalls) {
	calls.CreateDescriptorSetLayout = l.createSetLayout
	calls.DestroyDescriptorSetLayout = l.destroySetLayout
	calls.CreateDescriptorPool = l.createDescriptorPool
	calls.ResetDescriptorPool = l.resetDescriptorPool
	calls.DestroyDescriptorPool = l.destroyDescriptorPool
	calls.AllocateDescriptorSets = l.allocateSets
	calls.UpdateDescriptorSets = l.updateSets
}

func (l *Layer) createSetLayout(device vulkan.Device, info *vulkan.DescriptorSetLayoutCreateInfo, allocator unsafe.Pointer, layout *vulkan.DescriptorSetLayout) vulkan.Result {
	if r := l.driver.CreateDescriptorSetLayout(device, info, allocator, layout); r != vulkan.Success {
		return r
	}
	var needs descriptors
	for _, binding := range unsafe.Slice(info.PBindings, info.BindingCount) {
		needs[binding.DescriptorType] += binding.DescriptorCount
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.setLayouts[*layout] = needs
	return vulkan.Success
}

func (l *Layer) destroySetLayout(device vulkan.Device, layout vulkan.DescriptorSetLayout, allocator unsafe.Pointer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.setLayouts, layout)
	l.driver.DestroyDescriptorSetLayout(device, layout, allocator)
}

func (l *Layer) createDescriptorPool(device vulkan.Device, info *vulkan.DescriptorPoolCreateInfo, allocator unsafe.Pointer, handle *vulkan.DescriptorPool) vulkan.Result {
	if r := l.driver.CreateDescriptorPool(device, info, allocator, handle); r != vulkan.Success {
		return r
	}
	pool := &descriptorPool{maxSets: int(info.MaxSets)}
	for _, size := range unsafe.Slice(info.PPoolSizes, info.PoolSizeCount) {
		pool.room[size.Type] += size.DescriptorCount
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.setPools[*handle] = pool
	return vulkan.Success
}

func (l *Layer) emptyLocked(handle vulkan.DescriptorPool) {
	if pool := l.setPools[handle]; pool != nil {
		for _, set := range pool.sets {
			delete(l.sets, set)
		}
		pool.used, pool.sets = descriptors{}, pool.sets[:0]
	}
}

func (l *Layer) resetDescriptorPool(device vulkan.Device, pool vulkan.DescriptorPool, flags vulkan.DescriptorPoolResetFlags) vulkan.Result {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.emptyLocked(pool)
	return l.driver.ResetDescriptorPool(device, pool, flags)
}

func (l *Layer) destroyDescriptorPool(device vulkan.Device, pool vulkan.DescriptorPool, allocator unsafe.Pointer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.emptyLocked(pool)
	delete(l.setPools, pool)
	l.driver.DestroyDescriptorPool(device, pool, allocator)
}

func (l *Layer) allocateSets(device vulkan.Device, info *vulkan.DescriptorSetAllocateInfo, sets *vulkan.DescriptorSet) vulkan.Result {
	l.mu.Lock()
	defer l.mu.Unlock()
	pool := l.setPools[info.DescriptorPool]
	fits := len(pool.sets)+int(info.DescriptorSetCount) <= pool.maxSets
	for _, layout := range unsafe.Slice(info.PSetLayouts, info.DescriptorSetCount) {
		for kind, count := range l.setLayouts[layout] {
			pool.used[kind] += count
			fits = fits && pool.used[kind] <= pool.room[kind]
		}
	}
	if !fits {
		l.misuse("a descriptor pool is asked for more than it was made for")
		return vulkan.ErrorOutOfPoolMemory
	}
	r := l.driver.AllocateDescriptorSets(device, info, sets)
	if r == vulkan.Success {
		pool.sets = append(pool.sets, unsafe.Slice(sets, info.DescriptorSetCount)...)
	}
	return r
}

func (l *Layer) updateSets(device vulkan.Device, count uint32, writes *vulkan.WriteDescriptorSet, copyCount uint32, copies unsafe.Pointer) {
	l.driver.UpdateDescriptorSets(device, count, writes, copyCount, copies)
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, write := range unsafe.Slice(writes, count) {
		if write.PBufferInfo == nil {
			l.sets[write.DstSet] = append(l.sets[write.DstSet], l.viewedBy(&write)...)
			continue
		}
		// Validation knows only the real driver's limits.
		alignment, largest := l.limits.MinStorageBufferOffsetAlignment, l.limits.MaxStorageBufferRange
		if write.DescriptorType == vulkan.DescriptorTypeUniformBuffer {
			alignment, largest = l.limits.MinUniformBufferOffsetAlignment, l.limits.MaxUniformBufferRange
		}
		for _, bound := range unsafe.Slice(write.PBufferInfo, write.DescriptorCount) {
			if bound.Offset%alignment != 0 || bound.Range > uint64(largest) {
				l.misuse("a binding of %d bytes at %d must be at most %d and aligned to %d", bound.Range, bound.Offset, largest, alignment)
			}
			l.sets[write.DstSet] = append(l.sets[write.DstSet], bound.Buffer)
		}
	}
}
