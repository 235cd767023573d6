package memory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"unsafe"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/mem"
	"github.com/scoria-gpu/scoria/internal/mem/residency"
)

// Format is that of a texel, by its name in GLSL. Beside the constants, any other such name serves, as in
// Format("rg16ui"), and so do "bgra8", "rgba8_srgb" and "bgra8_srgb".
type Format string

// The common formats. Kernels see the first three as floats from 0 to 1.
const (
	R8      Format = "r8"
	RGBA8   Format = "rgba8"
	RGBA16  Format = "rgba16"
	RGBA16F Format = "rgba16f"
	R32F    Format = "r32f"
	RGBA32F Format = "rgba32f"
	R32UI   Format = "r32ui"
)

// ImageOptions describe an image.
type ImageOptions struct {
	Format Format
	// Height is zero for a 1D image, and Depth for all but a 3D one.
	Width, Height, Depth int
	// Layers makes an array of 1D or 2D images. Six square ones are also a cube.
	Layers int
	// Usage is State if it is unset, and is neither Binding nor Transfer.
	Usage Usage
	// Label names the image in errors.
	Label string
}

// longestSide is far above any device's limit, and keeps an image's bytes from overflowing.
const longestSide = 1 << 18

func (o ImageOptions) spec() (*hal.ImageSpec, error) {
	format, err := hal.FormatNamed(string(o.Format))
	if err != nil {
		return nil, fmt.Errorf("memory: %w", err)
	}
	switch {
	case o.Width < 1 || min(o.Height, o.Depth, o.Layers) < 0 || max(o.Width, o.Height, o.Depth, o.Layers) > longestSide || o.Height == 0 && o.Depth > 0:
		return nil, fmt.Errorf("memory: an image cannot have the width %d, the height %d, the depth %d and %d layers", o.Width, o.Height, o.Depth, o.Layers)
	case o.Depth > 0 && o.Layers > 1:
		return nil, errors.New("memory: a 3D image has no layers")
	}
	axes := 1 + min(o.Height, 1) + min(o.Depth, 1)
	return &hal.ImageSpec{Format: format, Axes: axes, Size: [3]int{o.Width, max(o.Height, 1), max(o.Depth, 1)}, Layers: max(o.Layers, 1)}, nil
}

// Image is texels that kernels can load, store and sample. It counts against the budget and is ordered as a
// buffer is, but spills only whole. Its methods may be called from any goroutine.
type Image struct {
	texels  *Buffer
	options ImageOptions
}

// NewImage makes one that is zeroed. The error wraps [errors.ErrUnsupported] if the device lacks the format.
func (m *Manager) NewImage(o ImageOptions) (*Image, error) {
	return m.newImage(o, func(spec *hal.ImageSpec) (*mem.Buffer, error) {
		return m.engine().NewImage(spec, residency.Usage(o.Usage), o.Label)
	})
}

// WrapImage is [Manager.Wrap] for the first mip level of an app's VkImage, which the options describe. It is State, whatever
// they say. Layout is the VkImageLayout that the app keeps it in: each of our submissions finds it so, and leaves it so.
func (m *Manager) WrapImage(vkImage uint64, layout int32, o ImageOptions) (*Image, error) {
	return m.newImage(o, func(spec *hal.ImageSpec) (*mem.Buffer, error) {
		return m.engine().WrapImage(vkImage, layout, spec, o.Label)
	})
}

func (m *Manager) newImage(o ImageOptions, from func(*hal.ImageSpec) (*mem.Buffer, error)) (*Image, error) {
	spec, err := o.spec()
	if err := cmp.Or(m.engine().Err(), err); err != nil {
		return nil, err
	}
	texels, err := from(spec)
	if err != nil {
		return nil, err
	}
	return &Image{(*Buffer)(texels), o}, nil
}

// Options returns what the image was made with.
func (im *Image) Options() ImageOptions {
	if im == nil {
		return ImageOptions{}
	}
	return im.options
}

// Range makes an image a View of its texels without gaps: along x, then y, then z or the layers.
// Copies take any whole texels of it. Kernels take all of it, and only as an image.
func (im *Image) Range() Range {
	if im == nil {
		return Range{}
	}
	return im.texels.Range()
}

// Write sets all texels from a slice with their bytes, such as a []float32 or a [][4]uint8. Nothing is converted.
func (im *Image) Write(ctx context.Context, texels any) error {
	bytes, err := im.bytesOf(texels)
	if err != nil {
		return err
	}
	return im.texels.Write(ctx, 0, bytes)
}

// Read is the opposite of Write. It waits for the runs started before it.
func (im *Image) Read(ctx context.Context, texels any) error {
	bytes, err := im.bytesOf(texels)
	if err != nil {
		return err
	}
	return im.texels.Read(ctx, 0, bytes)
}

func (im *Image) bytesOf(texels any) ([]byte, error) {
	all, slice := im.Range(), reflect.ValueOf(texels)
	if err := all.check(); err != nil {
		return nil, err
	} else if slice.Kind() != reflect.Slice {
		return nil, fmt.Errorf("memory: the texels of %v are a slice, and not a %T", all.Buffer, texels)
	}
	element := slice.Type().Elem()
	if err := units.CheckPlain(element); err != nil {
		return nil, fmt.Errorf("memory: the texels of %v: %w", all.Buffer, err)
	}
	if size := int64(slice.Len()) * int64(element.Size()); size != all.Size {
		return nil, fmt.Errorf("memory: %v is %v and has %d bytes, and the %T has %d", all.Buffer, all.Buffer.engine().Image(), all.Size, texels, size)
	}
	return unsafe.Slice((*byte)(slice.UnsafePointer()), all.Size), nil
}

// ImageLoan is where an app finds an image that was lent to it.
type ImageLoan struct {
	// Image is a VkImage, which the app finds and leaves in VK_IMAGE_LAYOUT_GENERAL. It has the
	// usages for transfers, and those for storage and sampling if the device has them for its format.
	Image uint64

	loan Loan
}

// Lend is [Buffer.Lend] for an image.
func (im *Image) Lend(ctx context.Context) (*ImageLoan, error) {
	b := im.Range().Buffer
	where, err := b.engine().Lend(ctx)
	if err != nil {
		return nil, err
	}
	return &ImageLoan{where.Block.Handle(), Loan{lender: b}}, nil
}

// Return is [Loan.Return]. The app must not use the VkImage afterwards, and destroys its views of it.
func (l *ImageLoan) Return() {
	if l != nil {
		l.loan.Return()
	}
}

// Close is [Buffer.Close].
func (im *Image) Close() error { return im.Range().Buffer.Close() }
