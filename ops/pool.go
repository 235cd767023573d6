package ops

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/scoria-gpu/scoria/pipeline"
)

// PoolOptions describe the windows of a pool. Its gradient takes the same ones. Each list has an entry for each axis of space.
type PoolOptions struct {
	// Window is the lengths of a window. The other lists may be empty.
	Window []int
	// Stride is how far the window moves for each element of the result, and Dilation how far apart its taps are.
	// The default of both is 1, so for windows that do not overlap, set Stride to Window.
	Stride, Dilation []int
	// Padding is how far windows may reach before and after the image. A negative number leaves elements out.
	Padding [][2]int
	// ChannelsLast moves the second axis to the end in every tensor, the result included.
	ChannelsLast bool
	// CountPadding makes a mean take the padding as zeroes. Otherwise it is the mean of the taps inside the image.
	CountPadding bool
}

// MaxPool returns the greatest element of each window of x [batch, channels, size…], as [batch, channels, places…] of the same type.
// The places are those of [Conv]. NaN is the greatest, and a window that is all padding gives the least value of the type.
// It takes F32, F16, BF16 and integers of up to 32 bits.
func MaxPool(r *pipeline.Recorder, x Tensor, o PoolOptions) Tensor {
	return operation(r, "MaxPool", []Tensor{x}, func() (Tensor, error) {
		keys, err := poolKeys(r, x)
		if err != nil {
			return Tensor{}, err
		}
		result, err := o.pooled(r, "MaxPool", keys, keys.dtype, poolToGreatest)
		if err != nil {
			return Tensor{}, err
		}
		return Cast(r, result, x.dtype), nil
	})
}

// MeanPool is [MaxPool] for the mean of each window, which is zero if that is all padding. It takes F32, F16 and BF16, and sums in f32.
func MeanPool(r *pipeline.Recorder, x Tensor, o PoolOptions) Tensor {
	return operation(r, "MeanPool", []Tensor{x}, func() (Tensor, error) {
		if !x.dtype.isFloat() {
			return Tensor{}, errors.New("it must be f32, f16 or bf16")
		}
		return o.pooled(r, "MeanPool", x, x.dtype, poolToMean)
	})
}

// MaxPoolGradient returns the gradient of the x of [MaxPool], given that of its result, whose type it has.
// Of a window's greatest elements, the first in row-major order gets it all.
func MaxPoolGradient(r *pipeline.Recorder, x, gradient Tensor, o PoolOptions) Tensor {
	return operation(r, "MaxPoolGradient", []Tensor{x, gradient}, func() (Tensor, error) {
		image, err := o.windowing().shapeOf(x)
		if err != nil {
			return Tensor{}, err
		}
		result, p, err := o.gradientOf(r, "MaxPoolGradient", image, gradient)
		if err != nil {
			return Tensor{}, err
		}
		keys, err := poolKeys(r, x)
		if err != nil {
			return Tensor{}, err
		}
		winners, err := o.pooled(r, "the winners of a pool", keys, U64, poolToWinner)
		if err == nil {
			p.winners = o.planes(winners)
			p.record(r)
		}
		return result, err
	})
}

// MeanPoolGradient returns the gradient of the x of [MeanPool], given that of its result, whose type it has. Size is the lengths of x in space.
func MeanPoolGradient(r *pipeline.Recorder, gradient Tensor, size []int, o PoolOptions) Tensor {
	return operation(r, "MeanPoolGradient", []Tensor{gradient}, func() (Tensor, error) {
		given, err := o.windowing().shapeOf(gradient)
		if err != nil {
			return Tensor{}, err
		}
		result, p, err := o.gradientOf(r, "MeanPoolGradient", imageShape{given.batch, given.channels, size}, gradient)
		if err != nil || result.isEmpty() {
			return result, err
		}
		if !o.countsTaps() {
			p.scale = o.scale()
		} else if !gradient.isEmpty() {
			counts := tapCounts(r, p.image, p.result, turnedSlides(p.slides))
			shares := sumsFor(r, p.image)
			Copy(r, shares, Div(r, p.image, counts))
			p.image = shares
		}
		p.record(r)
		return result, nil
	})
}

// poolKeys returns x in a type that the kernel can order. Narrow integers are exact in f32, and −∞ becomes their least.
func poolKeys(r *pipeline.Recorder, x Tensor) (Tensor, error) {
	switch {
	case x.dtype.isFloat() || x.dtype.isWord():
		return x, nil
	case x.dtype.isInteger() && x.dtype.bytes() < wordBytes:
		keys := Cast(r, x, F32)
		return keys, keys.err
	}
	return x, fmt.Errorf("it takes f32, f16, bf16 and integers of up to 32 bits, not %v", x.dtype)
}

func (o PoolOptions) windowing() windowing {
	return windowing{o.Stride, o.Dilation, o.Padding, o.ChannelsLast}
}

// planes gives a tensor the six axes, with each channel a group.
func (o PoolOptions) planes(t Tensor) Tensor {
	return o.windowing().inGroups(t, 1, false).Transpose(slidingGroup, slidingChannel)
}

// countsTaps tells whether the divisor of a mean may differ from window to window.
func (o PoolOptions) countsTaps() bool {
	return !o.CountPadding && slices.ContainsFunc(o.Padding, func(p [2]int) bool { return max(p[0], p[1]) > 0 })
}

func (o PoolOptions) scale() float32 { return float32(1 / productOfLengths(o.Window)) }

// slides also returns the shape of the pool's result.
func (o PoolOptions) slides(image imageShape) ([spaceAxes]slide, imageShape, error) {
	slides, places, err := o.windowing().slides(image.size, o.Window)
	if err == nil && productOfLengths(o.Window) > mostIndices {
		err = fmt.Errorf("the window %v has more than %d taps", o.Window, mostIndices)
	}
	return slides, imageShape{image.batch, image.channels, places}, err
}

func (o PoolOptions) pooled(r *pipeline.Recorder, label string, x Tensor, dtype DType, kind poolKind) (Tensor, error) {
	image, err := o.windowing().shapeOf(x)
	if err != nil {
		return Tensor{}, err
	}
	slides, shape, err := o.slides(image)
	if err != nil {
		return Tensor{}, err
	}
	result, err := newResult(r, label, dtype, o.windowing().axesOf(shape)...)
	if err != nil {
		return Tensor{}, err
	}
	p := newPooling(kind, o.planes(result), o.planes(x), slides)
	if kind == poolToMean && !o.countsTaps() {
		p.kind, p.scale = poolToSum, o.scale()
	}
	p.record(r)
	return result, nil
}

// gradientOf returns the gradient of an image, and the work that adds up the windows of each element.
func (o PoolOptions) gradientOf(r *pipeline.Recorder, label string, image imageShape, gradient Tensor) (Tensor, pooling, error) {
	if !gradient.dtype.isFloat() {
		return Tensor{}, pooling{}, errors.New("the gradient must be f32, f16 or bf16")
	}
	slides, shape, err := o.slides(image)
	if err = cmp.Or(err, o.windowing().checkGradient(gradient, shape)); err != nil {
		return Tensor{}, pooling{}, err
	}
	result, err := newResult(r, label, gradient.dtype, o.windowing().axesOf(image)...)
	if err != nil {
		return Tensor{}, pooling{}, err
	}
	return result, newPooling(poolToGradient, o.planes(result), o.planes(gradient), turnedSlides(slides)), nil
}
