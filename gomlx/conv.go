package gomlx

import (
	"slices"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/shapeinference"
	"github.com/gomlx/compute/shapes"

	"github.com/scoria-gpu/scoria/ops"
)

// convolution has its operands as [batch, channels, size…] and [filters, channels / groups, taps…].
type convolution struct {
	x, filter                  tensor
	windows                    []window
	places                     []int
	channelGroups, batchGroups int
	// channelsLast is how the result should lie.
	channelsLast bool
}

func (f *function) ConvGeneral(x, filter compute.Value, axes compute.ConvolveAxesConfig, strides []int, paddings [][2]int, spacings, dilations []int, channelGroups, batchGroups int) (compute.Value, error) {
	var all []window
	axes, channelGroups, batchGroups = axes.Clone(), max(channelGroups, 1), max(batchGroups, 1)
	return f.call(compute.OpTypeConvGeneral, x, filter).gives(func() (shapes.Shape, error) {
		shape, err := shapeinference.ConvGeneral(shapeOf(x), shapeOf(filter), axes, strides, paddings, spacings, dilations, channelGroups, batchGroups)
		if err == nil {
			all = windowsOf(pick(shapeOf(filter).Dimensions, axes.KernelSpatial), strides, spacings, dilations, paddings)
		}
		return shape, err
	}, func(e *emitter, in []tensor) tensor {
		c := convolution{
			permuted(in[0], []int{axes.InputBatch, axes.InputChannels}, axes.InputSpatial),
			permuted(in[1], []int{axes.KernelOutputChannels, axes.KernelInputChannels}, axes.KernelSpatial),
			all, pick(e.resultLengths(), axes.OutputSpatial), channelGroups, batchGroups, axes.OutputChannels == len(all)+1,
		}
		return unpermuted(c.record(e), []int{axes.OutputBatch, axes.OutputChannels}, axes.OutputSpatial)
	})
}

// record knows the two gradients, which GoMLX asks for as convolutions too, by their form.
func (c convolution) record(e *emitter) tensor {
	isSpaced := slices.ContainsFunc(c.windows, func(w window) bool { return w.spacing > 1 })
	switch {
	case !isSingleOrHalf(c.x) || len(c.windows) < 1 || len(c.windows) > 3 || product(c.x.Shape())*product(c.filter.Shape()) == 0:
		return c.throughTaps(e)
	case isSpaced && c.batchGroups == 1 && !slices.ContainsFunc(c.windows, func(w window) bool { return w.stride > 1 }):
		return c.asInputGradient(e)
	}
	c.windows = slices.Clone(c.windows)
	for i, w := range c.windows {
		c.x, c.windows[i].spacing = e.padded(c.x, tensor{}, 2+i, window{spacing: w.spacing}), 1
	}
	if c.batchGroups > 1 || c.channelGroups == 1 && product(c.filter.Shape()[2:]) > product(c.places) && product(c.places) > 1 {
		return c.asFilterGradient(e)
	}
	o := c.options(c.channelGroups, func(_ int, w window) window { return w })
	return c.fromLayout(ops.Conv(e.r, c.inLayout(c.x), c.inLayout(c.filter), o))
}

func (c convolution) options(groups int, change func(axis int, w window) window) ops.ConvOptions {
	o := ops.ConvOptions{Groups: groups, ChannelsLast: c.channelsLast}
	for axis, w := range c.windows {
		w = change(axis, w)
		o.Stride, o.Dilation, o.Padding = append(o.Stride, w.stride), append(o.Dilation, w.dilation), append(o.Padding, w.padding)
	}
	return o
}

func (c convolution) layout() []int {
	if c.channelsLast {
		return append(othersOf(len(c.windows)+2, 1), 1)
	}
	return upTo(len(c.windows) + 2)
}

func (c convolution) inLayout(t tensor) tensor   { return permuted(t, c.layout()) }
func (c convolution) fromLayout(t tensor) tensor { return unpermuted(t, c.layout()) }

// asInputGradient spares the zeroes between the elements.
func (c convolution) asInputGradient(e *emitter) tensor {
	o := c.options(c.channelGroups, func(_ int, w window) window {
		return window{stride: w.spacing, dilation: w.dilation, padding: [2]int{w.reach() - w.padding[0], w.reach() - w.padding[1]}}
	})
	lengths, groups := c.filter.Shape(), c.channelGroups
	flipped := ops.Reverse(e.r, c.filter, upTo(len(lengths))[2:]...).Reshape(slices.Concat([]int{groups, lengths[0] / groups}, lengths[1:])...)
	filter := e.reshape(flipped.Transpose(1, 2), slices.Concat([]int{groups * lengths[1], lengths[0] / groups}, lengths[2:])...)
	return c.fromLayout(ops.ConvInputGradient(e.r, c.inLayout(c.x), c.inLayout(filter), c.places, o))
}

// asFilterGradient suits a long window with few places, whose sums the device shares out.
func (c convolution) asFilterGradient(e *emitter) tensor {
	o := c.options(c.batchGroups, func(axis int, w window) window {
		used := w.reach() + (c.places[axis]-1)*w.stride + 1
		return window{stride: w.dilation, dilation: w.stride, padding: [2]int{w.padding[0], used - w.padding[0] - c.x.Shape()[2+axis]}}
	})
	return c.fromLayout(ops.ConvFilterGradient(e.r, c.inLayout(c.x.Transpose(0, 1)), c.inLayout(c.filter.Transpose(0, 1)), c.places, o)).Transpose(0, 1)
}

// throughTaps gathers each window, and so takes any type and any number of axes.
func (c convolution) throughTaps(e *emitter) tensor {
	x, filters, groups := c.x.Shape(), c.filter.Shape()[0], c.channelGroups*c.batchGroups
	batch, channels, places, taps := x[0]/c.batchGroups, x[1]/c.channelGroups, product(c.places), product(c.filter.Shape()[2:])
	all := e.allTaps(c.x, tensor{}, upTo(len(x))[2:], c.places, c.windows)
	rows := e.matrices(e.reshape(all, c.batchGroups, batch, c.channelGroups, channels, places, taps), []int{0, 2}, []int{1, 4}, []int{3, 5})
	sums := e.matMul(e.reshape(rows, groups, batch*places, channels*taps), e.reshape(c.filter, groups, filters/groups, channels*taps).T())
	return e.reshape(permuted(sums.Reshape(groups, batch, places, filters/groups), []int{1, 0, 3, 2}), append([]int{batch, filters}, c.places...)...)
}
