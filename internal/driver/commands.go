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

	descriptors         vulkan.DescriptorPool
	dispatches, buffers int // what the descriptor pool holds

	bound    *pipeline
	labelled bool
	err      error
}

func (d *device) MostRecordedDispatches() int { return d.adapter.mostRecorded }

func (d *device) NewCommands(queue hal.Queue) (hal.Commands, error) {
	c := &commands{device: d, queue: queue}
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

func (c *commands) Begin(dispatches, buffers int) error {
	d := c.device
	c.bound, c.labelled, c.err = nil, false, nil
	if err := d.check("vkResetCommandPool", d.ResetCommandPool(d.handle, c.pool, 0)); err != nil {
		return err
	}
	if err := c.reserveDescriptors(dispatches, buffers); err != nil {
		return err
	}
	if err := d.check("vkBeginCommandBuffer", d.BeginCommandBuffer(c.handle, vulkan.New(vulkan.CommandBufferBeginInfo{}))); err != nil {
		return err
	}
	c.Barrier()
	return nil
}

func (c *commands) reserveDescriptors(dispatches, buffers int) error {
	d := c.device
	if dispatches == 0 {
		return nil
	}
	if dispatches <= c.dispatches && buffers <= c.buffers {
		return d.check("vkResetDescriptorPool", d.ResetDescriptorPool(d.handle, c.descriptors, 0))
	}
	d.DestroyDescriptorPool(d.handle, c.descriptors, nil)
	dispatches, buffers = max(dispatches, c.dispatches), max(buffers, c.buffers) // or two shapes would take turns to replace it
	c.descriptors, c.dispatches, c.buffers = 0, 0, 0
	sizes := []vulkan.DescriptorPoolSize{
		{Type: vulkan.DescriptorTypeStorageBuffer, DescriptorCount: uint32(max(buffers, 1))},
		{Type: vulkan.DescriptorTypeUniformBuffer, DescriptorCount: uint32(max(buffers, 1))},
	}
	create := vulkan.New(vulkan.DescriptorPoolCreateInfo{MaxSets: uint32(dispatches), PoolSizeCount: 2, PPoolSizes: &sizes[0]})
	if err := created(&c.descriptors, d.check("vkCreateDescriptorPool", d.CreateDescriptorPool(d.handle, create, nil, &c.descriptors))); err != nil {
		return err
	}
	c.dispatches, c.buffers = dispatches, buffers
	return nil
}

func (c *commands) Dispatch(kernel hal.Pipeline, buffers []hal.Region, push []byte, groups [3]uint32) {
	if c.bind(kernel.(*pipeline), buffers, push) {
		c.device.CmdDispatch(c.handle, groups[0], groups[1], groups[2])
	}
}

func (c *commands) DispatchIndirect(kernel hal.Pipeline, buffers []hal.Region, push []byte, groups hal.Region) {
	if c.bind(kernel.(*pipeline), buffers, push) {
		c.device.CmdDispatchIndirect(c.handle, bufferOf(groups), uint64(groups.Offset))
	}
}

func (c *commands) bind(p *pipeline, buffers []hal.Region, push []byte) bool {
	d := c.device
	if c.err != nil {
		return false
	}
	var set vulkan.DescriptorSet
	request := vulkan.New(vulkan.DescriptorSetAllocateInfo{DescriptorPool: c.descriptors, DescriptorSetCount: 1, PSetLayouts: &p.setLayout})
	if c.err = d.check("vkAllocateDescriptorSets", d.AllocateDescriptorSets(d.handle, request, &set)); c.err != nil {
		return false
	}
	writes := make([]vulkan.WriteDescriptorSet, len(buffers))
	for i, r := range buffers {
		writes[i] = *vulkan.New(vulkan.WriteDescriptorSet{
			DstSet: set, DstBinding: p.bindings[i].Binding, DescriptorCount: 1, DescriptorType: p.bindings[i].DescriptorType,
			PBufferInfo: &vulkan.DescriptorBufferInfo{Buffer: bufferOf(r), Offset: uint64(r.Offset), Range: uint64(r.Size)},
		})
	}
	if len(writes) > 0 {
		d.UpdateDescriptorSets(d.handle, uint32(len(writes)), &writes[0], 0, nil)
	}
	if c.bound != p {
		c.bound = p
		d.CmdBindPipeline(c.handle, vulkan.PipelineBindPointCompute, p.handle)
	}
	d.CmdBindDescriptorSets(c.handle, vulkan.PipelineBindPointCompute, p.layout, 0, 1, &set, 0, nil)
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
	region := &vulkan.BufferCopy{SrcOffset: uint64(src.Offset), DstOffset: uint64(dst.Offset), Size: uint64(src.Size)}
	c.device.CmdCopyBuffer(c.handle, bufferOf(src), bufferOf(dst), 1, region)
}

func (c *commands) CopyPieces(dst, src hal.Region, pieces []hal.Piece) {
	regions := make([]vulkan.BufferCopy, len(pieces))
	for i, p := range pieces {
		regions[i] = vulkan.BufferCopy{SrcOffset: uint64(src.Offset + p.Src), DstOffset: uint64(dst.Offset + p.Dst), Size: uint64(p.Size)}
	}
	c.device.CmdCopyBuffer(c.handle, bufferOf(src), bufferOf(dst), uint32(len(regions)), &regions[0])
}

func (c *commands) Zero(r hal.Region) {
	c.device.CmdFillBuffer(c.handle, bufferOf(r), uint64(r.Offset), uint64(r.Size), 0)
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
	// A semaphore alone does not publish results to the host.
	c.barrierTo(vulkan.PipelineStageHostBit, vulkan.AccessHostReadBit|vulkan.AccessHostWriteBit)
	return cmp.Or(c.err, c.device.check("vkEndCommandBuffer", c.device.EndCommandBuffer(c.handle)))
}

func (c *commands) Free() {
	d := c.device
	d.DestroyCommandPool(d.handle, c.pool, nil)
	d.DestroyDescriptorPool(d.handle, c.descriptors, nil)
	d.commands.Add(-1)
}
