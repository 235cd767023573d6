package driver

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
)

const framesInFlight = 2

// presenter implements hal.Presenter.
type presenter struct {
	device    *device
	swapchain vulkan.SwapchainKHR
	image     hal.Image // describes each of the images
	asked     [2]int    // the window's size when the swapchain was made
	outdated  bool
	images    []vulkan.Image
	// copied has a semaphore for each image, because only acquiring an image again shows that its last presentation is over.
	copied []vulkan.Semaphore
	frames [framesInFlight]frame
	turn   int

	acquired bool
	index    uint32
}

type frame struct {
	commands  *commands
	available vulkan.Semaphore
	done      hal.Stamp
}

func (d *device) Presenter() hal.Presenter {
	if d.instance.surface == 0 {
		return nil
	}
	if d.presenter == nil {
		d.presenter = &presenter{device: d}
	}
	return d.presenter
}

func (p *presenter) Acquire(ctx context.Context, width, height int) (hal.Image, error) {
	d, f := p.device, &p.frames[p.turn]
	if err := d.Wait(ctx, f.done); err != nil {
		return hal.Image{}, err
	}
	// An image that was acquired and then not shown is still ours, and serves now.
	for rebuilds := 0; !p.acquired; {
		if err := ctx.Err(); err != nil {
			return hal.Image{}, err
		}
		if p.swapchain == 0 || p.outdated || p.asked != [2]int{width, height} {
			if rebuilds++; rebuilds > 2 {
				return hal.Image{}, nil // the window is changing faster than we can follow
			}
			if err := p.rebuild(width, height); err != nil || p.swapchain == 0 {
				return hal.Image{}, err
			}
		}
		// A hidden window may never give an image, and its events must still be handled.
		r := d.AcquireNextImageKHR(d.handle, p.swapchain, uint64(10*blockTime), f.available, 0, &p.index)
		if err := p.note("vkAcquireNextImageKHR", r); err != nil || r == vulkan.Timeout || r == vulkan.NotReady {
			return hal.Image{}, err
		}
		p.acquired = r == vulkan.Success || r == vulkan.SuboptimalKHR
	}
	return p.image, nil
}

// note takes a swapchain that no longer fits its window for no error.
func (p *presenter) note(call string, r vulkan.Result) error {
	if r == vulkan.ErrorOutOfDateKHR || r == vulkan.SuboptimalKHR {
		p.outdated = true
		return nil
	}
	return p.device.check(call, r)
}

func (p *presenter) Copy(pixels hal.Region, after hal.Stamp) (hal.Stamp, error) {
	d, f := p.device, &p.frames[p.turn]
	c, image := f.commands, p.images[p.index]
	if err := c.Begin(); err != nil {
		return after, err
	}
	const transfer = vulkan.PipelineStageTransferBit
	barrier := vulkan.New(vulkan.ImageMemoryBarrier{
		DstAccessMask: vulkan.AccessTransferWriteBit, NewLayout: vulkan.ImageLayoutTransferDstOptimal, Image: image,
		SrcQueueFamilyIndex: math.MaxUint32, DstQueueFamilyIndex: math.MaxUint32, // no change of owner
		SubresourceRange: vulkan.ImageSubresourceRange{AspectMask: vulkan.ImageAspectColorBit, LevelCount: 1, LayerCount: 1},
	})
	d.CmdPipelineBarrier(c.handle, transfer, transfer, 0, 0, nil, 0, nil, 1, barrier)
	d.CmdCopyBufferToImage(c.handle, bufferOf(pixels), image, barrier.NewLayout, 1, &vulkan.BufferImageCopy{
		BufferOffset:     uint64(pixels.Offset),
		ImageSubresource: vulkan.ImageSubresourceLayers{AspectMask: vulkan.ImageAspectColorBit, LayerCount: 1},
		ImageExtent:      vulkan.Extent3D{Width: uint32(p.image.Width), Height: uint32(p.image.Height), Depth: 1},
	})
	barrier.OldLayout, barrier.NewLayout = barrier.NewLayout, vulkan.ImageLayoutPresentSrcKHR
	barrier.SrcAccessMask, barrier.DstAccessMask = barrier.DstAccessMask, 0
	d.CmdPipelineBarrier(c.handle, transfer, vulkan.PipelineStageAllCommandsBit, 0, 0, nil, 0, nil, 1, barrier)
	if err := c.End(); err != nil {
		return after, err
	}
	done, err := d.submitWith(after, []hal.Point{{Semaphore: uint64(f.available)}}, []hal.Point{{Semaphore: uint64(p.copied[p.index])}}, c)
	if err == nil {
		f.done, p.turn, p.acquired = done, (p.turn+1)%framesInFlight, false
	}
	return done, err
}

func (p *presenter) Show() error {
	q := &p.device.queues[hal.Compute]
	q.mu.Lock()
	defer q.mu.Unlock()
	err := p.note("vkQueuePresentKHR", p.device.QueuePresentKHR(q.handle, vulkan.New(vulkan.PresentInfoKHR{
		WaitSemaphoreCount: 1, PWaitSemaphores: &p.copied[p.index], SwapchainCount: 1, PSwapchains: &p.swapchain, PImageIndices: &p.index,
	})))
	p.outdated = p.outdated || err != nil // the semaphore may be left signalled
	return err
}

// rebuild leaves no swapchain if the window has no area.
func (p *presenter) rebuild(width, height int) error {
	d := p.device
	create, image, err := p.describeSwapchain(width, height)
	if err != nil {
		return err
	}
	if p.swapchain != 0 {
		if err := d.drain(hal.Compute); err != nil {
			return err
		}
		p.free()
	}
	if image.Width == 0 || image.Height == 0 {
		return nil
	}
	p.image, p.asked, p.outdated = image, [2]int{width, height}, false
	if err = created(&p.swapchain, d.check("vkCreateSwapchainKHR", d.CreateSwapchainKHR(d.handle, create, nil, &p.swapchain))); err == nil {
		err = p.equip()
	}
	if err != nil {
		p.free()
	}
	return err
}

func (p *presenter) describeSwapchain(width, height int) (_ *vulkan.SwapchainCreateInfoKHR, image hal.Image, _ error) {
	in, physical := p.device.instance, p.device.adapter.handle
	var can vulkan.SurfaceCapabilitiesKHR
	if err := check("vkGetPhysicalDeviceSurfaceCapabilitiesKHR", in.GetPhysicalDeviceSurfaceCapabilitiesKHR(physical, in.surface, &can)); err != nil {
		return nil, image, err
	}
	formats, err := enumerate("vkGetPhysicalDeviceSurfaceFormatsKHR", vulkan.SurfaceFormatKHR{}, func(n *uint32, f *vulkan.SurfaceFormatKHR) vulkan.Result {
		return in.GetPhysicalDeviceSurfaceFormatsKHR(physical, in.surface, n, f)
	})
	if err != nil {
		return nil, image, err
	}
	// A copy converts nothing, so the sRGB formats show the same as the others.
	blueFirst := map[vulkan.Format]bool{
		vulkan.FormatB8g8r8a8Unorm: true, vulkan.FormatB8g8r8a8Srgb: true, vulkan.FormatR8g8b8a8Unorm: false, vulkan.FormatR8g8b8a8Srgb: false,
	}
	i := slices.IndexFunc(formats, func(f vulkan.SurfaceFormatKHR) bool { _, known := blueFirst[f.Format]; return known })
	if i < 0 || can.SupportedUsageFlags&vulkan.ImageUsageTransferDstBit == 0 {
		return nil, image, errors.New("vk: the window takes no copies of 8-bit RGBA pixels")
	}
	size := can.CurrentExtent
	if size.Width == math.MaxUint32 { // the swapchain decides
		size.Width = min(max(uint32(width), can.MinImageExtent.Width), can.MaxImageExtent.Width)
		size.Height = min(max(uint32(height), can.MinImageExtent.Height), can.MaxImageExtent.Height)
	}
	count := can.MinImageCount + 1
	if can.MaxImageCount > 0 {
		count = min(count, can.MaxImageCount)
	}
	image = hal.Image{Width: int(size.Width), Height: int(size.Height), BlueFirst: blueFirst[formats[i].Format]}
	return vulkan.New(vulkan.SwapchainCreateInfoKHR{
		Surface: in.surface, MinImageCount: count, ImageFormat: formats[i].Format, ImageColorSpace: formats[i].ColorSpace,
		ImageExtent: size, ImageArrayLayers: 1, ImageUsage: vulkan.ImageUsageTransferDstBit, PreTransform: can.CurrentTransform,
		CompositeAlpha: can.SupportedCompositeAlpha & -can.SupportedCompositeAlpha, // the lowest bit, which is opaque if any is
		PresentMode:    vulkan.PresentModeFifoKHR, Clipped: 1,
	}), image, nil
}

// equip makes what a new swapchain needs beside itself.
func (p *presenter) equip() (err error) {
	d := p.device
	p.images, err = enumerate("vkGetSwapchainImagesKHR", 0, func(n *uint32, images *vulkan.Image) vulkan.Result {
		return d.GetSwapchainImagesKHR(d.handle, p.swapchain, n, images)
	})
	newSemaphore := func(s *vulkan.Semaphore) {
		if err == nil {
			err = created(s, d.check("vkCreateSemaphore", d.CreateSemaphore(d.handle, vulkan.New(vulkan.SemaphoreCreateInfo{}), nil, s)))
		}
	}
	p.copied = make([]vulkan.Semaphore, len(p.images))
	for i := range p.copied {
		newSemaphore(&p.copied[i])
	}
	for i := range p.frames {
		if newSemaphore(&p.frames[i].available); err != nil {
			return fmt.Errorf("vk: making a swapchain: %w", err)
		}
		c, err := d.NewCommands(hal.Compute)
		if err != nil {
			return err
		}
		p.frames[i].commands = c.(*commands)
	}
	return nil
}

// free needs an idle queue.
func (p *presenter) free() {
	d := p.device
	// Any question lets an X server catch up. If SwiftShader frees images before the server has heard of them, the process ends.
	d.instance.GetPhysicalDeviceSurfaceCapabilitiesKHR(d.adapter.handle, d.instance.surface, new(vulkan.SurfaceCapabilitiesKHR))
	d.DestroySwapchainKHR(d.handle, p.swapchain, nil)
	for _, s := range p.copied {
		d.DestroySemaphore(d.handle, s, nil)
	}
	for _, f := range p.frames {
		if d.DestroySemaphore(d.handle, f.available, nil); f.commands != nil {
			f.commands.Free()
		}
	}
	p.swapchain, p.images, p.copied, p.frames, p.acquired = 0, nil, nil, [framesInFlight]frame{}, false
}
