package memory

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"image"
	"image/draw"
	"math"
	"reflect"
	"strings"

	"github.com/x448/float16"

	"github.com/scoria-gpu/scoria/internal/base/hostmem"
)

// channel converts one of a texel to and from a colour's 16 bits.
type channel struct {
	bytes int
	put   func(to []byte, level uint16)
	get   func(from []byte) uint16
}

func levelOf(f float32) uint16 {
	if f > 0 { // which NaN is not
		return uint16(min(f, 1)*math.MaxUint16 + 0.5)
	}
	return 0
}

// channels are by what follows the letters in a format's name.
var channels = map[string]channel{
	"8":  {1, func(to []byte, l uint16) { to[0] = uint8((uint32(l) + 128) / 257) }, func(from []byte) uint16 { return 257 * uint16(from[0]) }},
	"16": {2, binary.NativeEndian.PutUint16, binary.NativeEndian.Uint16},
	"16f": {
		2, func(to []byte, l uint16) {
			binary.NativeEndian.PutUint16(to, float16.Fromfloat32(float32(l)/math.MaxUint16).Bits())
		},
		func(from []byte) uint16 { return levelOf(float16.Frombits(binary.NativeEndian.Uint16(from)).Float32()) },
	},
	"32f": {
		4, func(to []byte, l uint16) {
			binary.NativeEndian.PutUint32(to, math.Float32bits(float32(l)/math.MaxUint16))
		},
		func(from []byte) uint16 { return levelOf(math.Float32frombits(binary.NativeEndian.Uint32(from))) },
	},
}

// inPicture is how Go's own images keep a channel, by its bytes.
var inPicture = map[int]channel{1: channels["8"], 2: {2, binary.BigEndian.PutUint16, binary.BigEndian.Uint16}}

// colours says where a texel has its grey, or its red, green, blue and alpha.
type colours struct {
	channel
	order []int
}

func (im *Image) colours() (colours, error) {
	if err := im.Range().check(); err != nil {
		return colours{}, err
	}
	spec := im.texels.engine().Image()
	name := strings.TrimSuffix(spec.Format.Name, "_srgb")
	bits := strings.TrimLeft(name, "rgba")
	c := colours{channels[bits], map[string][]int{"r": {0}, "rgba": {0, 1, 2, 3}, "bgra": {2, 1, 0, 3}}[strings.TrimSuffix(name, bits)]}
	if c.bytes == 0 || c.order == nil || spec.Axes != 2 || spec.Layers > 1 {
		return c, fmt.Errorf("memory: %v is %v, and a picture is 2D, with one or four channels that go from 0 to 1: use Read and Write", im.texels, spec)
	}
	return c, nil
}

// pixels are those of a Go image whose colours are not multiplied by alpha.
type pixels struct {
	channel
	pix           []byte
	stride, count int // of channels
}

func pixelsOf(picture image.Image) (p pixels) {
	switch q := picture.(type) {
	case *image.Gray:
		p = pixels{inPicture[1], q.Pix, q.Stride, 1}
	case *image.Gray16:
		p = pixels{inPicture[2], q.Pix, q.Stride, 1}
	case *image.NRGBA:
		p = pixels{inPicture[1], q.Pix, q.Stride, 4}
	case *image.NRGBA64:
		p = pixels{inPicture[2], q.Pix, q.Stride, 4}
	}
	return p
}

func (c colours) newPicture(bounds image.Rectangle, isDeep bool) draw.Image {
	switch {
	case len(c.order) == 1 && isDeep:
		return image.NewGray16(bounds)
	case len(c.order) == 1:
		return image.NewGray(bounds)
	case isDeep:
		return image.NewNRGBA64(bounds)
	}
	return image.NewNRGBA(bounds)
}

// pair visits each channel in the texels and in the pixels.
func (c colours) pair(texels []byte, p pixels, width int, visit func(texel, pixel []byte)) {
	for y, row := 0, width*p.count*c.bytes; y*row < len(texels); y++ {
		for x := range width {
			for i, place := range c.order {
				visit(texels[y*row+(x*p.count+place)*c.bytes:], p.pix[y*p.stride+(x*p.count+i)*p.bytes:])
			}
		}
	}
}

func (im *Image) newTexels() ([]byte, error) {
	texels, err := hostmem.Make[byte](im.texels.Size())
	if err != nil {
		return nil, fmt.Errorf("memory: the texels of %v: %w", im.texels, err)
	}
	return texels, nil
}

// WritePicture sets a 2D image to a picture of its size. A format of one channel takes the picture's grey, and one of four
// its colours, not multiplied by alpha. They go from 0 to 1, and stay in the picture's colour space.
func (im *Image) WritePicture(ctx context.Context, picture image.Image) error {
	c, err := im.colours()
	if err != nil {
		return err
	} else if v := reflect.ValueOf(picture); picture == nil || v.Kind() == reflect.Pointer && v.IsNil() {
		return errors.New("memory: the picture is nil")
	}
	bounds, p := picture.Bounds(), pixelsOf(picture)
	if bounds.Dx() != im.options.Width || bounds.Dy() != im.options.Height {
		return fmt.Errorf("memory: %v is %v, and the picture is %d×%d", im.texels, im.texels.engine().Image(), bounds.Dx(), bounds.Dy())
	}
	if p.count != len(c.order) {
		converted := c.newPicture(bounds, true)
		draw.Draw(converted, bounds, picture, bounds.Min, draw.Src)
		p = pixelsOf(converted)
	}
	texels, err := im.newTexels()
	if err != nil {
		return err
	}
	c.pair(texels, p, bounds.Dx(), func(texel, pixel []byte) { c.put(texel, p.get(pixel)) })
	return im.texels.Write(ctx, 0, texels)
}

// ReadPicture is the opposite of WritePicture. It gives an [image.Gray] or an [image.NRGBA] for channels of 8 bits, and
// an [image.Gray16] or an [image.NRGBA64] for others. Floats are clamped to the range from 0 to 1.
func (im *Image) ReadPicture(ctx context.Context) (image.Image, error) {
	c, err := im.colours()
	if err != nil {
		return nil, err
	}
	// Not through View, which would make another goroutine's SetStrategy or Close fail meanwhile.
	texels, err := im.newTexels()
	if err == nil {
		err = im.texels.Read(ctx, 0, texels)
	}
	if err != nil {
		return nil, err
	}
	picture := c.newPicture(image.Rect(0, 0, im.options.Width, im.options.Height), c.bytes > 1)
	p := pixelsOf(picture)
	c.pair(texels, p, im.options.Width, func(texel, pixel []byte) { p.put(pixel, c.get(texel)) })
	return picture, nil
}
