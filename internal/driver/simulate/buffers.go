package simulate

import (
	"slices"
	"unsafe"

	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
)

// sharing lists the families that may use a buffer. An exclusive buffer has
// none until its first use, and then belongs to that family for good.
type sharing struct{ families []uint32 }

func (l *Layer) wrapBuffers(calls *vulkan.DeviceCalls) {
	calls.CreateBuffer = l.createBuffer
	calls.DestroyBuffer = l.destroyBuffer
	calls.GetBufferMemoryRequirements = l.bufferRequirements
}

func (l *Layer) createBuffer(device vulkan.Device, info *vulkan.BufferCreateInfo, allocator unsafe.Pointer, buffer *vulkan.Buffer) vulkan.Result {
	create := *info
	create.SharingMode, create.QueueFamilyIndexCount, create.PQueueFamilyIndices = vulkan.SharingModeExclusive, 0, nil
	if r := l.driver.CreateBuffer(device, &create, allocator, buffer); r != vulkan.Success {
		return r
	}
	shared := new(sharing)
	if info.SharingMode == vulkan.SharingModeConcurrent {
		shared.families = clone(info.PQueueFamilyIndices, info.QueueFamilyIndexCount)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.buffers[*buffer] = shared
	return vulkan.Success
}

func (l *Layer) destroyBuffer(device vulkan.Device, buffer vulkan.Buffer, allocator unsafe.Pointer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.retireLocked(buffer)
	delete(l.buffers, buffer)
	l.driver.DestroyBuffer(device, buffer, allocator)
}

func (l *Layer) bufferRequirements(device vulkan.Device, buffer vulkan.Buffer, needs *vulkan.MemoryRequirements) {
	l.driver.GetBufferMemoryRequirements(device, buffer, needs)
	needs.MemoryTypeBits = 1<<len(l.layout.MemoryTypes) - 1
}

func (l *Layer) useBuffersLocked(r *recording, buffers ...any) {
	for _, buffer := range buffers {
		r.uses[buffer] = true
		switch shared := l.buffers[buffer]; {
		case shared == nil:
			l.misuse("a destroyed buffer is recorded")
		case len(shared.families) == 0:
			shared.families = []uint32{r.family}
		case !slices.Contains(shared.families, r.family):
			l.misuse("a buffer exclusive to queue families %v is used on family %d", shared.families, r.family)
		}
	}
}
