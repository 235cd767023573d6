package driver

import (
	"iter"
	"math"
	"unsafe"

	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
)

// The layouts for kernels and for the two sides of a copy.
const general, asSource, asDestination = vulkan.ImageLayoutGeneral, vulkan.ImageLayoutTransferSrcOptimal, vulkan.ImageLayoutTransferDstOptimal

func (c *commands) changeLayout(im *image, from, to vulkan.ImageLayout) {
	const all = vulkan.PipelineStageAllCommandsBit
	c.device.CmdPipelineBarrier(c.handle, all, all, 0, 0, nil, 0, nil, 1, vulkan.New(vulkan.ImageMemoryBarrier{
		SrcAccessMask: vulkan.AccessMemoryWriteBit, DstAccessMask: vulkan.AccessMemoryReadBit | vulkan.AccessMemoryWriteBit, OldLayout: from, NewLayout: to,
		SrcQueueFamilyIndex: math.MaxUint32, DstQueueFamilyIndex: math.MaxUint32, // no change of owner
		Image: im.handle, SubresourceRange: *im.all(),
	}))
}

// use brings an image to a layout for the commands that follow.
func (c *commands) use(im *image, layout vulkan.ImageLayout) vulkan.Image {
	now, isKnown := c.layouts[im]
	if !isKnown {
		now = im.layout
	}
	if c.layouts[im] = layout; now != layout {
		c.changeLayout(im, now, layout)
	}
	return im.handle
}

// restoreLayouts lets command buffers be replayed in any order.
func (c *commands) restoreLayouts() {
	for im := range c.layouts {
		c.use(im, im.layout)
	}
	clear(c.layouts)
}

func (c *commands) zeroImage(im *image) {
	c.layouts[im] = vulkan.ImageLayoutUndefined // which a new one is in
	c.device.CmdClearColorImage(c.handle, c.use(im, asDestination), asDestination, unsafe.Pointer(new([4]uint32)), 1, im.all())
}

// boxes cover some bytes of an image: with the rest of a row, rows, whole planes, rows and the start of a row. Their offsets in a buffer count from the first.
func (im *image) boxes(offset, size int64) iter.Seq[vulkan.BufferImageCopy] {
	s := im.spec
	row, plane := int64(s.Size[0]), int64(s.Size[0])*int64(s.Size[1])
	return func(yield func(vulkan.BufferImageCopy) bool) {
		for at, end := offset/s.Format.Bytes, (offset+size)/s.Format.Bytes; at < end; {
			x, y, z := at%row, at%plane/row, at/plane
			width, height, depth := min(row-x, end-at), int64(1), int64(1)
			if width == row {
				height = min(int64(s.Size[1])-y, (end-at)/row)
			}
			if width*height == plane {
				depth = (end - at) / plane
			}
			box := vulkan.BufferImageCopy{
				BufferOffset:     uint64(at*s.Format.Bytes - offset),
				ImageSubresource: vulkan.ImageSubresourceLayers{AspectMask: vulkan.ImageAspectColorBit, LayerCount: 1},
				ImageOffset:      vulkan.Offset3D{X: int32(x), Y: int32(y), Z: int32(z)},
				ImageExtent:      vulkan.Extent3D{Width: uint32(width), Height: uint32(height), Depth: uint32(depth)},
			}
			if s.Axes < 3 {
				box.ImageSubresource.BaseArrayLayer, box.ImageSubresource.LayerCount, box.ImageOffset.Z, box.ImageExtent.Depth = uint32(z), uint32(depth), 0, 1
			}
			if at += width * height * depth; !yield(box) {
				return
			}
		}
	}
}

// copyTexels is Copy where one side or both are images.
func (c *commands) copyTexels(dst, src hal.Region) {
	d := c.device
	to, isToImage := dst.Block.(*image)
	from, isFromImage := src.Block.(*image)
	if !isFromImage {
		for box := range to.boxes(dst.Offset, src.Size) {
			box.BufferOffset += uint64(src.Offset)
			d.CmdCopyBufferToImage(c.handle, bufferOf(src), c.use(to, asDestination), asDestination, 1, &box)
		}
		return
	}
	for box := range from.boxes(src.Offset, src.Size) {
		if box.BufferOffset += uint64(dst.Offset); !isToImage {
			d.CmdCopyImageToBuffer(c.handle, c.use(from, asSource), asSource, bufferOf(dst), 1, &box)
			continue
		}
		d.CmdCopyImage(c.handle, c.use(from, asSource), asSource, c.use(to, asDestination), asDestination, 1, &vulkan.ImageCopy{
			SrcSubresource: box.ImageSubresource, SrcOffset: box.ImageOffset, DstSubresource: box.ImageSubresource, DstOffset: box.ImageOffset, Extent: box.ImageExtent,
		})
	}
}
