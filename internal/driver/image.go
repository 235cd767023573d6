package driver

import (
	"errors"
	"fmt"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
)

// image implements hal.ImageBlock.
type image struct {
	unmapped
	device *device // nil if it is an app's
	handle vulkan.Image
	spec   *hal.ImageSpec
	layout vulkan.ImageLayout // between submissions; ours rest in that for kernels
}

func (im *image) Handle() uint64       { return uint64(im.handle) }
func (im *image) Spec() *hal.ImageSpec { return im.spec }

func (im *image) Free() {
	if d := im.device; d != nil {
		d.DestroyImage(d.handle, im.handle, nil)
		d.images.Add(-1)
	}
}

func (im *image) all() *vulkan.ImageSubresourceRange {
	return &vulkan.ImageSubresourceRange{AspectMask: vulkan.ImageAspectColorBit, LevelCount: 1, LayerCount: uint32(im.spec.Layers)}
}

func (d *device) Abilities(format *hal.Format) (can hal.Abilities) {
	var p vulkan.FormatProperties
	d.instance.GetPhysicalDeviceFormatProperties(d.adapter.handle, format.Vulkan, &p)
	isSampled := p.OptimalTilingFeatures&vulkan.FormatFeatureSampledImageBit != 0
	can.Binds[hal.ImageWithSampler], can.Binds[hal.SampledImage] = isSampled, isSampled
	can.Binds[hal.StorageImage] = p.OptimalTilingFeatures&vulkan.FormatFeatureStorageImageBit != 0
	can.Binds[hal.UniformTexels] = p.BufferFeatures&vulkan.FormatFeatureUniformTexelBufferBit != 0
	can.Binds[hal.StorageTexels] = p.BufferFeatures&vulkan.FormatFeatureStorageTexelBufferBit != 0
	can.Filters = p.OptimalTilingFeatures&vulkan.FormatFeatureSampledImageFilterLinearBit != 0
	return can
}

// describeImage gives it every usage that its format has.
func (d *device) describeImage(spec *hal.ImageSpec) *vulkan.ImageCreateInfo {
	create := vulkan.New(vulkan.ImageCreateInfo{
		ImageType: vulkan.ImageType(spec.Axes - 1), Format: spec.Format.Vulkan, MipLevels: 1, ArrayLayers: uint32(spec.Layers), Samples: vulkan.SampleCount1Bit,
		Extent: vulkan.Extent3D{Width: uint32(spec.Size[0]), Height: uint32(spec.Size[1]), Depth: uint32(spec.Size[2])},
		Usage:  vulkan.ImageUsageTransferSrcBit | vulkan.ImageUsageTransferDstBit,
	})
	can := d.Abilities(spec.Format)
	if can.Binds[hal.SampledImage] {
		create.Usage |= vulkan.ImageUsageSampledBit
	}
	if can.Binds[hal.StorageImage] {
		create.Usage |= vulkan.ImageUsageStorageBit
	}
	if spec.Has(hal.Cubes) {
		create.Flags = vulkan.ImageCreateCubeCompatibleBit
	}
	return create
}

func (d *device) checkImage(spec *hal.ImageSpec) error {
	var most vulkan.ImageFormatProperties
	c := d.describeImage(spec)
	r := d.instance.GetPhysicalDeviceImageFormatProperties(d.adapter.handle, c.Format, c.ImageType, c.Tiling, c.Usage, c.Flags, &most)
	if r == vulkan.ErrorFormatNotSupported || c.Usage&(vulkan.ImageUsageSampledBit|vulkan.ImageUsageStorageBit) == 0 {
		return fmt.Errorf("vk: %s has no %dD images of %s: %w", d.adapter.Name, spec.Axes, spec.Format.Name, errors.ErrUnsupported)
	} else if err := d.check("vkGetPhysicalDeviceImageFormatProperties", r); err != nil {
		return err
	}
	if e, m := c.Extent, most.MaxExtent; e.Width > m.Width || e.Height > m.Height || e.Depth > m.Depth || c.ArrayLayers > most.MaxArrayLayers {
		largest := hal.ImageSpec{Format: spec.Format, Axes: spec.Axes, Size: [3]int{int(m.Width), int(m.Height), int(m.Depth)}, Layers: int(most.MaxArrayLayers)}
		return fmt.Errorf("vk: an image of %v is too large: %s allows %v", spec, d.adapter.Name, &largest)
	}
	if largest := min(clamp(most.MaxResourceSize), d.adapter.Limits.AllocationBytes); spec.Bytes() > largest {
		return fmt.Errorf("vk: an image of %v is too large: it has %s, and %s allows %s", spec, units.Format(spec.Bytes()), d.adapter.Name, units.Format(largest))
	}
	return nil
}

// unboundImage also returns its needs. The alignment there keeps it off the pages of any buffer beside it.
func (d *device) unboundImage(spec *hal.ImageSpec) (_ *image, needs vulkan.MemoryRequirements, _ error) {
	im := &image{device: d, spec: spec, layout: vulkan.ImageLayoutGeneral}
	if err := d.check("vkCreateImage", d.CreateImage(d.handle, d.describeImage(spec), nil, &im.handle)); err != nil {
		return nil, needs, err
	}
	d.images.Add(1)
	d.GetImageMemoryRequirements(d.handle, im.handle, &needs)
	needs.Alignment = max(needs.Alignment, d.adapter.deviceLimits.BufferImageGranularity)
	return im, needs, nil
}

func (d *device) ImageRoom(spec *hal.ImageSpec) (int64, error) {
	if err := errors.Join(d.Err(), d.checkImage(spec)); err != nil {
		return 0, err
	}
	probe, needs, err := d.unboundImage(spec)
	if err != nil {
		return 0, err
	}
	probe.Free()
	alignment := int64(needs.Alignment)
	return units.RoundUp(int64(needs.Size), alignment) + alignment - 1, nil
}

func (d *device) NewImage(spec *hal.ImageSpec, in hal.Region) (hal.ImageBlock, error) {
	im, needs, err := d.unboundImage(spec)
	if err != nil {
		return nil, err
	}
	if b := in.Block.(*block); needs.MemoryTypeBits>>b.typeIndex&1 == 0 {
		err = fmt.Errorf("vk: the memory that %s has for buffers takes no images: %w", d.adapter.Name, errors.ErrUnsupported)
	} else {
		err = d.check("vkBindImageMemory", d.BindImageMemory(d.handle, im.handle, b.memory, uint64(units.RoundUp(in.Offset, int64(needs.Alignment)))))
	}
	if err != nil {
		im.Free()
		return nil, err
	}
	return im, nil
}

func (d *device) WrapImage(handle uint64, spec *hal.ImageSpec, layout int32) (hal.ImageBlock, error) {
	if err := d.CheckAdopted(); err != nil {
		return nil, err
	}
	if l := vulkan.ImageLayout(layout); l <= vulkan.ImageLayoutUndefined || l == vulkan.ImageLayoutPreinitialized {
		return nil, fmt.Errorf("vk: an image cannot be left in the layout %d: give the one that the app keeps it in, such as 1 for VK_IMAGE_LAYOUT_GENERAL", layout)
	}
	var needs vulkan.MemoryRequirements
	if d.GetImageMemoryRequirements(d.handle, vulkan.Image(handle), &needs); uint64(spec.Bytes()) > needs.Size {
		return nil, fmt.Errorf("vk: the app's image has at most %d bytes, and one of %v has %d", needs.Size, spec, spec.Bytes())
	}
	return &image{handle: vulkan.Image(handle), spec: spec, layout: vulkan.ImageLayout(layout)}, nil
}
