package gomlx

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/shapeinference"
	"github.com/gomlx/compute/shapes"

	"github.com/scoria-gpu/scoria/ops"
)

func firstOf(_ *emitter, in []tensor) tensor { return in[0] }

// resultLengths are those of the node's first result.
func (e *emitter) resultLengths() []int { return lengthsOf(e.node.outputs[0].shape) }

func (f *function) Identity(x compute.Value) (compute.Value, error) {
	return f.call(compute.OpTypeIdentity, x).elementwise().gives(like(x), firstOf)
}

// OptimizationBarrier has nothing to prevent: no value is folded or shared, and fusion changes no rounding.
func (f *function) OptimizationBarrier(all ...compute.Value) ([]compute.Value, error) {
	return f.call(compute.OpTypeOptimizationBarrier, all...).givesAll(func() ([]shapes.Shape, error) { return shapesOf(all...), nil },
		func(_ *emitter, in []tensor) []tensor { return in })
}

// SchedulingBarrier keeps the dependencies in the graph, where they come earlier than any use of its result.
func (f *function) SchedulingBarrier(x compute.Value, dependencies ...compute.Value) (compute.Value, error) {
	return f.call(compute.OpTypeSchedulingBarrier, append([]compute.Value{x}, dependencies...)...).gives(like(x), firstOf)
}

func (f *function) Reshape(x compute.Value, lengths ...int) (compute.Value, error) {
	return f.call(compute.OpTypeReshape, x).gives(func() (shapes.Shape, error) { return shapeinference.Reshape(shapeOf(x), lengths) },
		func(e *emitter, in []tensor) tensor { return e.reshape(in[0], e.resultLengths()...) })
}

func (f *function) Transpose(x compute.Value, axes ...int) (compute.Value, error) {
	axes = slices.Clone(axes)
	return f.call(compute.OpTypeTranspose, x).gives(func() (shapes.Shape, error) { return shapeinference.Transpose(shapeOf(x), axes) },
		func(_ *emitter, in []tensor) tensor { return permuted(in[0], axes) })
}

func (f *function) BroadcastInDim(x compute.Value, to shapes.Shape, axes []int) (compute.Value, error) {
	from, axes := shapeOf(x), slices.Clone(axes)
	return f.call(compute.OpTypeBroadcastInDim, x).gives(func() (shapes.Shape, error) {
		return withType(to, from.DType), shapeinference.BroadcastInDim(from, to, axes, nil)
	}, func(e *emitter, in []tensor) tensor {
		spread := shapes.Shape{DType: from.DType, Dimensions: placed(e.node.outputs[0].shape.Rank(), axes, from.Dimensions...)}
		return in[0].Reshape(lengthsOf(spread)...).Broadcast(e.resultLengths()...)
	})
}

func (f *function) Slice(x compute.Value, starts, limits, strides []int) (compute.Value, error) {
	starts, limits, strides = slices.Clone(starts), slices.Clone(limits), orOnes(strides, len(starts))
	return f.call(compute.OpTypeSlice, x).gives(func() (shapes.Shape, error) { return shapeinference.Slice(shapeOf(x), starts, limits, strides) },
		func(e *emitter, in []tensor) tensor {
			t := in[0]
			for axis, start := range starts {
				t = t.SliceStep(axis, start, start+(e.resultLengths()[axis]-1)*strides[axis]+1, strides[axis])
			}
			return t
		})
}

// orOnes returns a copy, or so many ones in the place of nothing.
func orOnes(all []int, n int) []int {
	if len(all) == 0 {
		return placed(n, nil)
	}
	return slices.Clone(all)
}

func (f *function) Concatenate(axis int, all ...compute.Value) (compute.Value, error) {
	return f.call(compute.OpTypeConcatenate, all...).gives(func() (shapes.Shape, error) { return shapeinference.Concatenate(shapesOf(all...), axis) },
		func(e *emitter, in []tensor) tensor { return ops.Concat(e.r, axis, in...) })
}

func (f *function) Reverse(x compute.Value, axes ...int) (compute.Value, error) {
	axes = fromStart(shapeOf(x), axes...)
	return f.call(compute.OpTypeReverse, x).gives(func() (shapes.Shape, error) { return shapeOf(x), checkAxes(shapeOf(x), axes...) },
		func(e *emitter, in []tensor) tensor { return ops.Reverse(e.r, in[0], axes...) })
}

func (f *function) Pad(x, fill compute.Value, axes ...compute.PadAxis) (compute.Value, error) {
	var paddings []ops.Padding
	for axis, p := range axes {
		paddings = append(paddings, ops.Padding{Axis: axis, Before: p.Start, After: p.End, Between: p.Interior})
	}
	return f.call(compute.OpTypePad, x, fill).gives(func() (shapes.Shape, error) {
		shape, err := shapeinference.Pad(shapeOf(x), axes...)
		return shape, cmp.Or(err, checkSame(shapeOf(fill), shapes.Make(shapeOf(x).DType)))
	}, func(e *emitter, in []tensor) tensor { return ops.Pad(e.r, in[0], in[1], paddings...) })
}

// checkStarts also takes all of them in one vector.
func checkStarts(x shapes.Shape, starts []compute.Value) error {
	count := 0
	for _, s := range shapesOf(starts...) {
		if count += s.Size(); !s.DType.IsInt() || s.Rank() > 1 {
			return errors.New("its starts must be integers")
		}
	}
	if count != x.Rank() {
		return fmt.Errorf("%v takes %d starts, not %d", x, x.Rank(), count)
	}
	return nil
}

func eachStart(given []tensor) (all []tensor) {
	for _, t := range given {
		for i := range product(t.Shape()) {
			all = append(all, t.Reshape(-1).Slice(0, i, i+1))
		}
	}
	return all
}

func (f *function) DynamicSlice(x compute.Value, starts []compute.Value, lengths []int) (compute.Value, error) {
	return f.call(compute.OpTypeDynamicSlice, append([]compute.Value{x}, starts...)...).gives(func() (shapes.Shape, error) {
		shape, err := shapeinference.DynamicSlice(shapeOf(x), lengths)
		return shape, cmp.Or(err, checkStarts(shapeOf(x), starts))
	}, func(e *emitter, in []tensor) tensor {
		return ops.DynamicSlice(e.r, in[0], e.resultLengths(), eachStart(in[1:])...)
	})
}

func (f *function) DynamicUpdateSlice(x, update compute.Value, starts []compute.Value) (compute.Value, error) {
	return f.call(compute.OpTypeDynamicUpdateSlice, append([]compute.Value{x, update}, starts...)...).gives(func() (shapes.Shape, error) {
		shape, err := shapeinference.DynamicUpdateSlice(shapeOf(x), shapeOf(update))
		return shape, cmp.Or(err, checkStarts(shapeOf(x), starts))
	}, func(e *emitter, in []tensor) tensor {
		result := e.toUpdate(in)
		ops.DynamicUpdateSlice(e.r, result, in[1], eachStart(in[2:])...)
		return result
	})
}
