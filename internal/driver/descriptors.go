package driver

import (
	"cmp"
	"sync"
	"unsafe"

	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
)

// descriptorRoom is what a pool holds, or what some dispatches need.
type descriptorRoom struct {
	sets   uint32
	byKind [hal.SlotKinds]uint32
}

// descriptors are those of one command buffer, and the views that they name.
type descriptors struct {
	pool       vulkan.DescriptorPool
	room       descriptorRoom
	texelViews []vulkan.BufferView
	imageViews map[imageView]vulkan.ImageView
}

type imageView struct {
	*image
	hal.Shape
}

func (c *commands) freeViews() {
	d := c.device
	for _, view := range c.texelViews {
		d.DestroyBufferView(d.handle, view, nil)
	}
	for _, view := range c.imageViews {
		d.DestroyImageView(d.handle, view, nil)
	}
	c.texelViews, c.imageViews = nil, nil
}

func (c *commands) reserveDescriptors(dispatches []hal.Pipeline) error {
	d := c.device
	var need descriptorRoom
	for _, kernel := range dispatches {
		p := kernel.(*pipeline)
		need.sets += uint32(len(p.setLayouts))
		for _, slot := range p.slots {
			need.byKind[slot.Kind] += uint32(slot.Count)
		}
	}
	if need.sets == 0 {
		return nil
	}
	// It never shrinks, or two shapes would take turns to replace it.
	need.sets = max(need.sets, c.room.sets)
	var sizes []vulkan.DescriptorPoolSize
	for kind := range hal.SlotKinds {
		if need.byKind[kind] = max(need.byKind[kind], c.room.byKind[kind]); need.byKind[kind] > 0 {
			sizes = append(sizes, vulkan.DescriptorPoolSize{Type: vulkan.DescriptorType(kind), DescriptorCount: need.byKind[kind]})
		}
	}
	if need == c.room {
		return d.check("vkResetDescriptorPool", d.ResetDescriptorPool(d.handle, c.descriptors.pool, 0))
	}
	d.DestroyDescriptorPool(d.handle, c.descriptors.pool, nil)
	c.descriptors.pool, c.room = 0, descriptorRoom{}
	create := vulkan.New(vulkan.DescriptorPoolCreateInfo{MaxSets: need.sets, PoolSizeCount: uint32(len(sizes)), PPoolSizes: unsafe.SliceData(sizes)})
	err := created(&c.descriptors.pool, d.check("vkCreateDescriptorPool", d.CreateDescriptorPool(d.handle, create, nil, &c.descriptors.pool)))
	if err == nil {
		c.room = need
	}
	return err
}

func (c *commands) bindSets(p *pipeline, all []hal.Descriptor) {
	d, sets := c.device, make([]vulkan.DescriptorSet, len(p.setLayouts))
	if len(sets) == 0 {
		return
	}
	request := vulkan.New(vulkan.DescriptorSetAllocateInfo{DescriptorPool: c.descriptors.pool, DescriptorSetCount: uint32(len(sets)), PSetLayouts: &p.setLayouts[0]})
	if c.err = d.check("vkAllocateDescriptorSets", d.AllocateDescriptorSets(d.handle, request, &sets[0])); c.err != nil {
		return
	}
	writes := make([]vulkan.WriteDescriptorSet, 0, len(all))
	for _, slot := range p.slots {
		for element := range slot.Count {
			write := vulkan.New(vulkan.WriteDescriptorSet{
				DstSet: sets[slot.Set], DstBinding: slot.Binding, DstArrayElement: uint32(element), DescriptorCount: 1, DescriptorType: vulkan.DescriptorType(slot.Kind),
			})
			c.describe(write, slot, &all[len(writes)])
			writes = append(writes, *write)
		}
	}
	if c.err == nil {
		d.UpdateDescriptorSets(d.handle, uint32(len(writes)), &writes[0], 0, nil)
		d.CmdBindDescriptorSets(c.handle, vulkan.PipelineBindPointCompute, p.layout, 0, uint32(len(sets)), &sets[0], 0, nil)
	}
}

func (c *commands) describe(write *vulkan.WriteDescriptorSet, slot hal.Slot, given *hal.Descriptor) {
	switch kind := slot.Kind; {
	case kind.HasTexels():
		write.PTexelBufferView = new(c.texelView(given))
	case kind.HasImage() || kind.HasSampler():
		if write.PImageInfo = new(vulkan.DescriptorImageInfo); kind.HasImage() {
			write.PImageInfo.ImageView, write.PImageInfo.ImageLayout = c.imageView(imageView{given.Block.(*image), slot.Shape}), general
		}
		if kind.HasSampler() && c.err == nil {
			write.PImageInfo.Sampler, c.err = c.device.sampler(given.Sampler)
		}
	default:
		write.PBufferInfo = &vulkan.DescriptorBufferInfo{Buffer: bufferOf(given.Region), Offset: uint64(given.Offset), Range: uint64(given.Size)}
	}
}

func (c *commands) texelView(of *hal.Descriptor) (view vulkan.BufferView) {
	d := c.device
	create := vulkan.New(vulkan.BufferViewCreateInfo{Buffer: bufferOf(of.Region), Format: of.Format.Vulkan, Offset: uint64(of.Offset), Range: uint64(of.Size)})
	c.err = cmp.Or(c.err, created(&view, d.check("vkCreateBufferView", d.CreateBufferView(d.handle, create, nil, &view))))
	c.texelViews = append(c.texelViews, view)
	return view
}

func (c *commands) imageView(of imageView) vulkan.ImageView {
	d, handle := c.device, c.use(of.image, general)
	view, isMade := c.imageViews[of]
	if isMade {
		return view
	}
	create := vulkan.New(vulkan.ImageViewCreateInfo{Image: handle, ViewType: vulkan.ImageViewType(of.Shape), Format: of.spec.Format.Vulkan, SubresourceRange: *of.all()})
	if c.err = cmp.Or(c.err, created(&view, d.check("vkCreateImageView", d.CreateImageView(d.handle, create, nil, &view)))); c.imageViews == nil {
		c.imageViews = map[imageView]vulkan.ImageView{}
	}
	c.imageViews[of] = view
	return view
}

// samplers are few, and last as long as the device.
type samplers struct {
	mu   sync.Mutex
	made map[hal.Sampler]vulkan.Sampler
}

var addressModes = [hal.Edges]vulkan.SamplerAddressMode{
	hal.Clamped: vulkan.SamplerAddressModeClampToEdge, hal.Repeated: vulkan.SamplerAddressModeRepeat,
	hal.Mirrored: vulkan.SamplerAddressModeMirroredRepeat, hal.Zeroed: vulkan.SamplerAddressModeClampToBorder,
}

func (d *device) sampler(s hal.Sampler) (vulkan.Sampler, error) {
	d.samplers.mu.Lock()
	defer d.samplers.mu.Unlock()
	handle, isMade := d.samplers.made[s]
	if isMade {
		return handle, nil
	}
	mode := addressModes[s.Edge]
	create := vulkan.New(vulkan.SamplerCreateInfo{AddressModeU: mode, AddressModeV: mode, AddressModeW: mode})
	if s.Linear {
		create.MagFilter, create.MinFilter = vulkan.FilterLinear, vulkan.FilterLinear
	}
	if err := d.check("vkCreateSampler", d.CreateSampler(d.handle, create, nil, &handle)); err != nil {
		return 0, err
	}
	if d.samplers.made == nil {
		d.samplers.made = map[hal.Sampler]vulkan.Sampler{}
	}
	d.samplers.made[s] = handle
	return handle, nil
}
