package ops

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/scoria-gpu/scoria/pipeline"
)

// ConvOptions describe a convolution. Its gradients take the same ones. Each list is empty, or has an entry for each axis of space.
type ConvOptions struct {
	// Stride is how far the filter moves for each element of the result, and Dilation how far apart its taps are. The default of both is 1.
	Stride, Dilation []int
	// Padding is how many zeroes come before and after the image. A negative number leaves elements out.
	Padding [][2]int
	// Groups share out the channels and the filters, so that each filter sees only its group's channels.
	// Zero means 1. With one for each channel, the convolution is depthwise.
	Groups int
	// ChannelsLast moves the second axis to the end in every tensor, the filter and the result included.
	ChannelsLast bool
	// Result is a float type. Zero means F32.
	Result DType
	// AllowF16 lets the operands be rounded to f16 where that is faster, as on matrix units. Sums stay f32.
	AllowF16 bool
}

// Conv records the convolution of x [batch, channels, size…] with a filter [filters, channels / groups, window…], and returns
// [batch, filters, places…]. There are one to three axes of space. As in PyTorch, ONNX and XLA, the filter is not flipped.
//
// Along each axis there are (size + padding − (window − 1) × dilation − 1) / stride + 1 places, or none if the window does not fit.
// The operands are F32, F16 or BF16 with any strides.
func Conv(r *pipeline.Recorder, x, filter Tensor, o ConvOptions) Tensor {
	return operation(r, "Conv", []Tensor{x, filter}, func() (Tensor, error) {
		image, filters, err := o.shapesOf(x, filter)
		if err != nil {
			return Tensor{}, err
		}
		slides, shape, err := o.slides(image, filters)
		if err != nil {
			return Tensor{}, err
		}
		result, err := o.newResult(r, "Conv", shape)
		if err == nil {
			o.convolution(slides, shape, o.image(result), o.image(x), o.filter(filter)).record(r)
		}
		return result, err
	})
}

// ConvInputGradient returns the gradient of the x of [Conv], given that of its result. Size is the lengths of x
// in space, which a stride leaves open. This is also the transposed convolution of the first operand.
func ConvInputGradient(r *pipeline.Recorder, gradient, filter Tensor, size []int, o ConvOptions) Tensor {
	return operation(r, "ConvInputGradient", []Tensor{gradient, filter}, func() (Tensor, error) {
		given, filters, err := o.shapesOf(gradient, filter)
		if err != nil {
			return Tensor{}, err
		}
		if filters.channels > maxElements/o.groups() {
			return Tensor{}, fmt.Errorf("%d groups have too many channels", o.Groups)
		}
		image := imageShape{given.batch, filters.channels * o.groups(), size}
		slides, err := o.slidesTo(gradient, image, filters)
		if err != nil {
			return Tensor{}, err
		}
		result, err := o.newResult(r, "ConvInputGradient", image)
		if err == nil {
			o.convolution(turnedSlides(slides), image, o.image(result), o.image(gradient), swapped(o.filter(filter))).record(r)
		}
		return result, err
	})
}

// ConvFilterGradient returns the gradient of the filter of [Conv], given x and the gradient of the result. Window is the lengths of the filter in space.
func ConvFilterGradient(r *pipeline.Recorder, x, gradient Tensor, window []int, o ConvOptions) Tensor {
	return operation(r, "ConvFilterGradient", []Tensor{x, gradient}, func() (Tensor, error) {
		image, given, err := o.shapesOf(x, gradient)
		if err != nil {
			return Tensor{}, err
		}
		filters := imageShape{given.channels, image.channels / o.groups(), window}
		slides, err := o.slidesTo(gradient, image, filters)
		if err != nil {
			return Tensor{}, err
		}
		result, err := o.newResult(r, "ConvFilterGradient", filters)
		if err != nil {
			return Tensor{}, err
		}
		// It is x convolved with the gradient, once batch and channels have changed places, and so have stride and dilation.
		c := o.convolution(slides, filters, swapped(o.filter(result)), swapped(o.image(x)), swapped(o.image(gradient)))
		for axis, s := range slides {
			c.slides[axis] = slide{s.first, s.dilation, s.step, 1, c.filter.shape[slidingZ+axis]}
		}
		c.packAxis = slidingBatch
		c.record(r)
		return result, nil
	})
}

func swapped(t Tensor) Tensor { return t.Transpose(slidingBatch, slidingChannel) }

func (o ConvOptions) windowing() windowing {
	return windowing{o.Stride, o.Dilation, o.Padding, o.ChannelsLast}
}

func (o ConvOptions) groups() int { return cmp.Or(o.Groups, 1) }

func (o ConvOptions) image(t Tensor) Tensor  { return o.windowing().inGroups(t, o.groups(), false) }
func (o ConvOptions) filter(t Tensor) Tensor { return o.windowing().inGroups(t, o.groups(), true) }

func (o ConvOptions) shapesOf(a, b Tensor) (first, second imageShape, err error) {
	switch {
	case !a.dtype.isFloat() || !b.dtype.isFloat():
		return first, second, errors.New("the operands must be f32, f16 or bf16")
	case !cmp.Or(o.Result, F32).isFloat():
		return first, second, fmt.Errorf("the result must be f32, f16 or bf16, not %v", o.Result)
	case o.Groups < 0:
		return first, second, fmt.Errorf("there cannot be %d groups", o.Groups)
	case len(a.shape) != len(b.shape):
		return first, second, errors.New("they must have the same number of axes")
	}
	first, _ = o.windowing().shapeOf(a)
	second, err = o.windowing().shapeOf(b)
	return first, second, err
}

// slides also returns the shape of the convolution's result.
func (o ConvOptions) slides(image, filters imageShape) (slides [spaceAxes]slide, result imageShape, err error) {
	switch groups := o.groups(); {
	case image.channels%groups != 0 || filters.batch%groups != 0:
		return slides, result, fmt.Errorf("%d groups do not divide both %d channels and %d filters", groups, image.channels, filters.batch)
	case image.channels/groups != filters.channels:
		return slides, result, fmt.Errorf("a filter has %d channels, and a group of the image %d", filters.channels, image.channels/groups)
	}
	slides, places, err := o.windowing().slides(image.size, filters.size)
	return slides, imageShape{image.batch, filters.batch, places}, err
}

// slidesTo are those of a convolution whose result has a gradient.
func (o ConvOptions) slidesTo(gradient Tensor, image, filters imageShape) ([spaceAxes]slide, error) {
	slides, shape, err := o.slides(image, filters)
	if err != nil {
		return slides, err
	}
	return slides, o.windowing().checkGradient(gradient, shape)
}

func (o ConvOptions) newResult(r *pipeline.Recorder, label string, shape imageShape) (Tensor, error) {
	return newResult(r, label, cmp.Or(o.Result, F32), o.windowing().axesOf(shape)...)
}

func (o ConvOptions) convolution(slides [spaceAxes]slide, shape imageShape, result, image, filter Tensor) convolution {
	return convolution{sliding{result: result, image: image, filter: filter, slides: slides}, len(shape.size), slidingChannel, o.AllowF16}
}
