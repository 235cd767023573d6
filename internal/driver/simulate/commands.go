package simulate

import (
	"unsafe"

	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
)

// commandPool is what the layer knows of one.
type commandPool struct {
	family  uint32
	buffers []vulkan.CommandBuffer
	held    int // submissions of them that have not been released
}

// recording is the same for a command buffer.
type recording struct {
	*commandPool
	uses map[any]bool // the buffers, pipelines and query pools in it
}

func (l *Layer) wrapCommands(calls *vulkan.DeviceCalls) {
	calls.CreateCommandPool = l.createCommandPool
	calls.ResetCommandPool = l.resetCommandPool
	calls.DestroyCommandPool = l.destroyCommandPool
	calls.AllocateCommandBuffers = l.allocateCommandBuffers
	calls.DestroyPipeline = l.destroyPipeline
	calls.CmdBindPipeline = l.bindPipeline
	calls.CmdBindDescriptorSets = l.bindSets
	calls.CmdDispatch = l.dispatch
	calls.CmdDispatchIndirect = l.dispatchIndirect
	calls.DestroyQueryPool = l.destroyQueryPool
	calls.CmdResetQueryPool = l.resetQueryPool
	calls.CmdCopyBuffer = l.copyBuffer
	calls.CmdFillBuffer = l.fillBuffer
	calls.CmdUpdateBuffer = l.updateBuffer
	calls.CmdPipelineBarrier = l.barrier
}

func (l *Layer) createCommandPool(device vulkan.Device, info *vulkan.CommandPoolCreateInfo, allocator unsafe.Pointer, pool *vulkan.CommandPool) vulkan.Result {
	create := *info
	create.QueueFamilyIndex = l.realFamily
	if r := l.driver.CreateCommandPool(device, &create, allocator, pool); r != vulkan.Success {
		return r
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pools[*pool] = &commandPool{family: info.QueueFamilyIndex}
	return vulkan.Success
}

func (l *Layer) resetCommandPool(device vulkan.Device, pool vulkan.CommandPool, flags vulkan.CommandPoolResetFlags) vulkan.Result {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, commands := range l.retirePoolLocked(pool) {
		clear(l.recordings[commands].uses)
	}
	return l.driver.ResetCommandPool(device, pool, flags)
}

func (l *Layer) destroyCommandPool(device vulkan.Device, pool vulkan.CommandPool, allocator unsafe.Pointer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, commands := range l.retirePoolLocked(pool) {
		delete(l.recordings, commands)
	}
	delete(l.pools, pool)
	l.driver.DestroyCommandPool(device, pool, allocator)
}

func (l *Layer) allocateCommandBuffers(device vulkan.Device, info *vulkan.CommandBufferAllocateInfo, buffers *vulkan.CommandBuffer) vulkan.Result {
	if r := l.driver.AllocateCommandBuffers(device, info, buffers); r != vulkan.Success {
		return r
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	pool := l.pools[info.CommandPool]
	for _, commands := range unsafe.Slice(buffers, info.CommandBufferCount) {
		pool.buffers = append(pool.buffers, commands)
		l.recordings[commands] = &recording{commandPool: pool, uses: map[any]bool{}}
	}
	return vulkan.Success
}

func (l *Layer) destroyPipeline(device vulkan.Device, pipeline vulkan.Pipeline, allocator unsafe.Pointer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.retireLocked(pipeline)
	l.forgetKernelLocked(pipeline)
	l.driver.DestroyPipeline(device, pipeline, allocator)
}

// note runs a step of bookkeeping under the lock.
func (l *Layer) note(commands vulkan.CommandBuffer, step func(*recording)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	step(l.recordings[commands])
}

func (l *Layer) computes(family uint32) bool {
	return l.layout.Families[family]&vulkan.QueueComputeBit != 0
}

func (l *Layer) requireCompute(commands vulkan.CommandBuffer, what string) {
	l.note(commands, func(r *recording) {
		if !l.computes(r.family) {
			l.misuse("%s is recorded for the transfer-only queue family %d", what, r.family)
		}
	})
}

func (l *Layer) bindPipeline(commands vulkan.CommandBuffer, point vulkan.PipelineBindPoint, pipeline vulkan.Pipeline) {
	l.note(commands, func(r *recording) {
		r.uses[pipeline] = true
		l.useKernelLocked(pipeline)
	})
	l.driver.CmdBindPipeline(commands, point, pipeline)
}

func (l *Layer) bindSets(commands vulkan.CommandBuffer, point vulkan.PipelineBindPoint, layout vulkan.PipelineLayout,
	first, count uint32, sets *vulkan.DescriptorSet, offsetCount uint32, offsets *uint32,
) {
	l.note(commands, func(r *recording) {
		for _, set := range unsafe.Slice(sets, count) {
			l.useBuffersLocked(r, l.sets[set]...)
		}
	})
	l.driver.CmdBindDescriptorSets(commands, point, layout, first, count, sets, offsetCount, offsets)
}

func (l *Layer) dispatch(commands vulkan.CommandBuffer, x, y, z uint32) {
	l.requireCompute(commands, "a dispatch")
	if most := l.limits.MaxComputeWorkGroupCount; x > most[0] || y > most[1] || z > most[2] {
		l.misuse("a dispatch of %d×%d×%d workgroups exceeds %v", x, y, z, most)
	}
	l.driver.CmdDispatch(commands, x, y, z)
}

func (l *Layer) dispatchIndirect(commands vulkan.CommandBuffer, buffer vulkan.Buffer, offset uint64) {
	l.requireCompute(commands, "a dispatch")
	l.note(commands, func(r *recording) { l.useBuffersLocked(r, buffer) })
	l.driver.CmdDispatchIndirect(commands, buffer, offset)
}

func (l *Layer) resetQueryPool(commands vulkan.CommandBuffer, pool vulkan.QueryPool, first, count uint32) {
	l.requireCompute(commands, "a reset of queries")
	l.note(commands, func(r *recording) { r.uses[pool] = true })
	l.driver.CmdResetQueryPool(commands, pool, first, count)
}

func (l *Layer) destroyQueryPool(device vulkan.Device, pool vulkan.QueryPool, allocator unsafe.Pointer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.retireLocked(pool)
	l.driver.DestroyQueryPool(device, pool, allocator)
}

func (l *Layer) copyBuffer(commands vulkan.CommandBuffer, src, dst vulkan.Buffer, count uint32, regions *vulkan.BufferCopy) {
	l.note(commands, func(r *recording) { l.useBuffersLocked(r, src, dst) })
	l.driver.CmdCopyBuffer(commands, src, dst, count, regions)
}

func (l *Layer) fillBuffer(commands vulkan.CommandBuffer, dst vulkan.Buffer, offset, size uint64, word uint32) {
	l.note(commands, func(r *recording) { l.useBuffersLocked(r, dst) })
	l.driver.CmdFillBuffer(commands, dst, offset, size, word)
}

func (l *Layer) updateBuffer(commands vulkan.CommandBuffer, dst vulkan.Buffer, offset, size uint64, data unsafe.Pointer) {
	l.note(commands, func(r *recording) { l.useBuffersLocked(r, dst) })
	l.driver.CmdUpdateBuffer(commands, dst, offset, size, data)
}

func (l *Layer) barrier(commands vulkan.CommandBuffer, from, to vulkan.PipelineStageFlags, flags vulkan.DependencyFlags,
	count uint32, barriers *vulkan.MemoryBarrier, bufferCount uint32, buffers unsafe.Pointer, imageCount uint32, images *vulkan.ImageMemoryBarrier,
) {
	if (from|to)&vulkan.PipelineStageComputeShaderBit != 0 {
		l.requireCompute(commands, "a barrier on the compute stage")
	}
	l.driver.CmdPipelineBarrier(commands, from, to, flags, count, barriers, bufferCount, buffers, imageCount, images)
}
