package simulate

import (
	"unsafe"

	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
)

// imageAlignment is what cards ask for, far above a software driver's.
const imageAlignment = 4096

// An image takes only device-local memory and no copy from a transfer-only queue, as on the strictest cards.
func (l *Layer) wrapImages(calls *vulkan.DeviceCalls) {
	calls.CreateImage = func(device vulkan.Device, info *vulkan.ImageCreateInfo, allocator unsafe.Pointer, image *vulkan.Image) vulkan.Result {
		r := l.driver.CreateImage(device, info, allocator, image)
		l.onSuccess(r, func() { l.buffers[*image] = new(sharing) })
		return r
	}
	calls.DestroyImage = func(device vulkan.Device, image vulkan.Image, allocator unsafe.Pointer) {
		l.onSuccess(vulkan.Success, func() { l.retireLocked(image); delete(l.buffers, image) })
		l.driver.DestroyImage(device, image, allocator)
	}
	calls.CreateImageView = func(device vulkan.Device, info *vulkan.ImageViewCreateInfo, allocator unsafe.Pointer, view *vulkan.ImageView) vulkan.Result {
		r := l.driver.CreateImageView(device, info, allocator, view)
		l.onSuccess(r, func() { l.views[*view] = info.Image })
		return r
	}
	calls.CreateBufferView = func(device vulkan.Device, info *vulkan.BufferViewCreateInfo, allocator unsafe.Pointer, view *vulkan.BufferView) vulkan.Result {
		r := l.driver.CreateBufferView(device, info, allocator, view)
		l.onSuccess(r, func() { l.views[*view] = info.Buffer })
		return r
	}
	calls.GetImageMemoryRequirements, calls.BindImageMemory = l.imageRequirements, l.bindImage

	calls.CmdClearColorImage = func(c vulkan.CommandBuffer, image vulkan.Image, layout vulkan.ImageLayout, colour unsafe.Pointer, count uint32, ranges *vulkan.ImageSubresourceRange) {
		l.useImage(c, image)
		l.driver.CmdClearColorImage(c, image, layout, colour, count, ranges)
	}
	calls.CmdCopyBufferToImage = func(c vulkan.CommandBuffer, src vulkan.Buffer, dst vulkan.Image, layout vulkan.ImageLayout, count uint32, boxes *vulkan.BufferImageCopy) {
		l.useImage(c, src, dst)
		l.driver.CmdCopyBufferToImage(c, src, dst, layout, count, boxes)
	}
	calls.CmdCopyImageToBuffer = func(c vulkan.CommandBuffer, src vulkan.Image, layout vulkan.ImageLayout, dst vulkan.Buffer, count uint32, boxes *vulkan.BufferImageCopy) {
		l.useImage(c, src, dst)
		l.driver.CmdCopyImageToBuffer(c, src, layout, dst, count, boxes)
	}
	calls.CmdCopyImage = func(c vulkan.CommandBuffer, src vulkan.Image, from vulkan.ImageLayout, dst vulkan.Image, to vulkan.ImageLayout, count uint32, boxes *vulkan.ImageCopy) {
		l.useImage(c, src, dst)
		l.driver.CmdCopyImage(c, src, from, dst, to, count, boxes)
	}
}

func (l *Layer) onSuccess(r vulkan.Result, note func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if r == vulkan.Success {
		note()
	}
}

func (l *Layer) useImage(commands vulkan.CommandBuffer, objects ...any) {
	l.requireCompute(commands, "a copy of texels")
	l.note(commands, func(r *recording) { l.useBuffersLocked(r, objects...) })
}

func (l *Layer) imageRequirements(device vulkan.Device, image vulkan.Image, needs *vulkan.MemoryRequirements) {
	l.driver.GetImageMemoryRequirements(device, image, needs)
	needs.Alignment, needs.MemoryTypeBits = max(needs.Alignment, imageAlignment), 0
	for i, t := range l.layout.MemoryTypes {
		if t.PropertyFlags&vulkan.MemoryPropertyDeviceLocalBit != 0 || l.layout.Type != vulkan.PhysicalDeviceTypeDiscreteGPU {
			needs.MemoryTypeBits |= 1 << i
		}
	}
}

func (l *Layer) bindImage(device vulkan.Device, image vulkan.Image, memory vulkan.DeviceMemory, offset uint64) vulkan.Result {
	if offset%imageAlignment != 0 {
		l.misuse("an image is bound at byte %d, which is no multiple of %d", offset, imageAlignment)
	}
	return l.driver.BindImageMemory(device, image, memory, offset)
}

// viewedBy returns the image or buffer that a write names through a view, if there is one. It needs the lock.
func (l *Layer) viewedBy(write *vulkan.WriteDescriptorSet) []any {
	switch {
	case write.PTexelBufferView != nil:
		return []any{l.views[*write.PTexelBufferView]}
	case write.PImageInfo.ImageView != 0:
		return []any{l.views[write.PImageInfo.ImageView]}
	}
	return nil
}
