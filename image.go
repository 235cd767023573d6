package scoria

import (
	"context"
	"errors"
	"image"
	"reflect"

	"github.com/scoria-gpu/scoria/memory"
)

// NewImage returns a 2D image of zeroes. For other shapes, see [memory.Manager.NewImage].
func NewImage(d *Device, format memory.Format, width, height int, options ...BufferOption) (*memory.Image, error) {
	if height == 0 {
		return nil, errors.New("scoria: a 2D image cannot have the height 0")
	}
	o := bufferOptions(options)
	return d.Memory().NewImage(memory.ImageOptions{Format: format, Width: width, Height: height, Usage: o.Usage, Label: o.Label})
}

// FromPicture returns an image with a copy of a picture: see [memory.Image.WritePicture].
func FromPicture(d *Device, format memory.Format, picture image.Image, options ...BufferOption) (*memory.Image, error) {
	if v := reflect.ValueOf(picture); picture == nil || v.Kind() == reflect.Pointer && v.IsNil() {
		return nil, errors.New("scoria: the picture is nil")
	}
	im, err := NewImage(d, format, picture.Bounds().Dx(), picture.Bounds().Dy(), options...)
	if err != nil {
		return nil, err
	}
	if err := im.WritePicture(context.Background(), picture); err != nil {
		return nil, errors.Join(err, im.Close())
	}
	return im, nil
}
