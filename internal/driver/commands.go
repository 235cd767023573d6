package driver

import (
	"cmp"
	"unsafe"

	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
)

// commands implements hal.Commands. Each has its own pools, which need no lock that way.
type commands struct {
	device *device
	queue  hal.Queue
	pool   vulkan.CommandPool
	handle vulkan.CommandBuffer

	descriptors

	bound    *pipeline
	layouts  map[*image]vulkan.ImageLayout // after the commands so far
	labelled bool
	err      error
}

func (d *device) MostRecordedDispatches() int { return d.adapter.mostRecorded }

func (d *device) NewCommands(queue hal.Queue) (hal.Commands, error) {
	c := &commands{device: d, queue: queue, layouts: map[*image]vulkan.ImageLayout{}}
	d.commands.Add(1)
	pool := vulkan.New(vulkan.CommandPoolCreateInfo{QueueFamilyIndex: d.adapter.families[queue]})
	err := created(&c.pool, d.check("vkCreateCommandPool", d.CreateCommandPool(d.handle, pool, nil, &c.pool)))
	if err == nil {
		request := vulkan.New(vulkan.CommandBufferAllocateInfo{CommandPool: c.pool, CommandBufferCount: 1})
		err = d.check("vkAllocateCommandBuffers", d.AllocateCommandBuffers(d.handle, request, &c.handle))
	}
	if err != nil {
		c.Free()
		return nil, err
	}
	return c, nil
}

func (c *commands) Begin(dispatches ...hal.Pipeline) error {
	d := c.device
	c.bound, c.labelled, c.err = nil, false, nil
	clear(c.layouts)
	if err := d.check("vkResetCommandPool", d.ResetCommandPool(d.handle, c.pool, 0)); err != nil {
		return err
	}
	c.freeViews()
	if err := c.reserveDescriptors(dispatches); err != nil {
		return err
	}
	if err := d.check("vkBeginCommandBuffer", d.BeginCommandBuffer(c.handle, vulkan.New(vulkan.CommandBufferBeginInfo{}))); err != nil {
		return err
	}
	c.Barrier()
	return nil
}

func (c *commands) Dispatch(kernel hal.Pipeline, bound []hal.Descriptor, push []byte, groups [3]uint32) {
	if c.bind(kernel.(*pipeline), bound, push) {
		c.device.CmdDispatch(c.handle, groups[0], groups[1], groups[2])
	}
}

func (c *commands) DispatchIndirect(kernel hal.Pipeline, bound []hal.Descriptor, push []byte, groups hal.Region) {
	if c.bind(kernel.(*pipeline), bound, push) {
		c.device.CmdDispatchIndirect(c.handle, bufferOf(groups), uint64(groups.Offset))
	}
}

func (c *commands) bind(p *pipeline, bound []hal.Descriptor, push []byte) bool {
	d := c.device
	if c.err != nil {
		return false
	}
	if c.bindSets(p, bound); c.err != nil {
		return false
	}
	if c.bound != p {
		c.bound = p
		d.CmdBindPipeline(c.handle, vulkan.PipelineBindPointCompute, p.handle)
	}
	if len(push) > 0 {
		d.CmdPushConstants(c.handle, p.layout, vulkan.ShaderStageComputeBit, 0, uint32(len(push)), unsafe.Pointer(&push[0]))
	}
	return true
}

func (c *commands) Label(label string) {
	if c.device.instance.takesLabels {
		c.endLabel()
		c.device.CmdBeginDebugUtilsLabelEXT(c.handle, vulkan.New(vulkan.DebugUtilsLabelEXT{PLabelName: vulkan.CString(label)}))
		c.labelled = true
	}
}

func (c *commands) endLabel() {
	if c.labelled {
		c.device.CmdEndDebugUtilsLabelEXT(c.handle)
	}
}

func bufferOf(r hal.Region) vulkan.Buffer { return vulkan.Buffer(r.Block.Handle()) }

func (c *commands) Copy(dst, src hal.Region) {
	if dst.IsImage() || src.IsImage() {
		c.copyTexels(dst, src)
		return
	}
	region := &vulkan.BufferCopy{SrcOffset: uint64(src.Offset), DstOffset: uint64(dst.Offset), Size: uint64(src.Size)}
	c.device.CmdCopyBuffer(c.handle, bufferOf(src), bufferOf(dst), 1, region)
}

func (c *commands) CopyPieces(dst, src hal.Region, pieces []hal.Piece) {
	if dst.IsImage() || src.IsImage() {
		for _, p := range pieces {
			c.copyTexels(dst.Slice(p.Dst, p.Size), src.Slice(p.Src, p.Size))
		}
		return
	}
	regions := make([]vulkan.BufferCopy, len(pieces))
	for i, p := range pieces {
		regions[i] = vulkan.BufferCopy{SrcOffset: uint64(src.Offset + p.Src), DstOffset: uint64(dst.Offset + p.Dst), Size: uint64(p.Size)}
	}
	c.device.CmdCopyBuffer(c.handle, bufferOf(src), bufferOf(dst), uint32(len(regions)), &regions[0])
}

func (c *commands) Zero(r hal.Region) {
	if im, isImage := r.Block.(*image); isImage {
		c.zeroImage(im)
		return
	}
	c.device.CmdFillBuffer(c.handle, bufferOf(r), uint64(r.Offset), uint64(r.Size), 0)
}

func (c *commands) Fill(dst hal.Region, bytes []byte) {
	c.device.CmdUpdateBuffer(c.handle, bufferOf(dst), uint64(dst.Offset), uint64(len(bytes)), unsafe.Pointer(&bytes[0]))
}

// scope is everything that this queue's family can do.
func (c *commands) scope() (stages vulkan.PipelineStageFlags, reads, writes vulkan.AccessFlags) {
	stages, reads, writes = vulkan.PipelineStageTransferBit, vulkan.AccessTransferReadBit, vulkan.AccessTransferWriteBit
	if c.queue == hal.Transfer && c.device.adapter.Features.TransferQueue {
		return stages, reads, writes
	}
	return stages | vulkan.PipelineStageComputeShaderBit | vulkan.PipelineStageDrawIndirectBit,
		reads | vulkan.AccessShaderReadBit | vulkan.AccessUniformReadBit | vulkan.AccessIndirectCommandReadBit,
		writes | vulkan.AccessShaderWriteBit
}

// Barrier is global, because a barrier's cost does not depend on what it names.
func (c *commands) Barrier() {
	stages, reads, writes := c.scope()
	c.barrierTo(stages, reads|writes)
}

func (c *commands) barrierTo(stages vulkan.PipelineStageFlags, access vulkan.AccessFlags) {
	from, _, writes := c.scope()
	barrier := vulkan.New(vulkan.MemoryBarrier{SrcAccessMask: writes, DstAccessMask: access})
	c.device.CmdPipelineBarrier(c.handle, from, stages, 0, 1, barrier, 0, nil, 0, nil)
}

func (c *commands) End() error {
	c.endLabel()
	c.restoreLayouts()
	// A semaphore alone does not publish results to the host.
	c.barrierTo(vulkan.PipelineStageHostBit, vulkan.AccessHostReadBit|vulkan.AccessHostWriteBit)
	return cmp.Or(c.err, c.device.check("vkEndCommandBuffer", c.device.EndCommandBuffer(c.handle)))
}

func (c *commands) Free() {
	d := c.device
	d.DestroyCommandPool(d.handle, c.pool, nil)
	d.DestroyDescriptorPool(d.handle, c.descriptors.pool, nil)
	c.freeViews()
	d.commands.Add(-1)
}
