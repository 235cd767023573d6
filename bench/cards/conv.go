package main

import (
	"slices"

	"github.com/scoria-gpu/scoria/ops"
	"github.com/scoria-gpu/scoria/pipeline"
)

// convCases have no peer. They take the ways to gather an image that the benchmarks leave out, each with both gradients.
func convCases() []testCase {
	with := func(name string, dtype ops.DType, image, filter []int, o ops.ConvOptions) testCase {
		return testCase{name: name, record: func(r *pipeline.Recorder, in input) {
			space := func(shape []int) []int {
				if o.ChannelsLast {
					return shape[1 : len(shape)-1]
				}
				return shape[2:]
			}
			o.Padding = slices.Repeat([][2]int{{1, 1}}, len(space(image)))
			x, w := in(dtype, image...), in(dtype, filter...)
			y := in(dtype, ops.Conv(r, x, w, o).Shape()...)
			ops.ConvInputGradient(r, y, w, space(image), o)
			ops.ConvFilterGradient(r, x, y, space(filter), o)
		}}
	}
	return []testCase{
		with("conv-rounded", ops.F32, []int{32, 64, 56, 56}, []int{128, 64, 3, 3}, ops.ConvOptions{Stride: []int{2, 2}, AllowF16: true}),
		with("conv-odd-f16", ops.F16, []int{32, 56, 56, 67}, []int{131, 3, 3, 67}, ops.ConvOptions{ChannelsLast: true}),
		with("conv-odd-volume", ops.F32, []int{2, 35, 48, 48, 48}, []int{131, 35, 3, 3, 3}, ops.ConvOptions{}),
		with("conv-depthwise-last", ops.F16, []int{32, 56, 56, 144}, []int{144, 3, 3, 1}, ops.ConvOptions{Groups: 144, ChannelsLast: true}),
	}
}
