package ops

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/scoria-gpu/scoria/pipeline"
)

// DynamicSlice returns the block of x that has a shape, and begins at starts that are read on the device. There is a start for
// each axis: one element of any integer type, or the zero Tensor for 0. It is clamped so that the whole block lies in x.
func DynamicSlice(r *pipeline.Recorder, x Tensor, shape []int, starts ...Tensor) Tensor {
	return operation(r, "DynamicSlice", append([]Tensor{x}, givenOf(starts)...), func() (Tensor, error) {
		table, indices, err := blockAt(x, shape, starts)
		if err != nil {
			return Tensor{}, err
		}
		return gatherAt(r, "DynamicSlice", table, x.dtype, indices...)
	})
}

// DynamicUpdateSlice writes an update in place over the block of dst that [DynamicSlice] would return for its shape.
// The update has the type of dst. It and the starts may overlap dst, and are read first.
func DynamicUpdateSlice(r *pipeline.Recorder, dst, update Tensor, starts ...Tensor) {
	operation(r, "DynamicUpdateSlice", append([]Tensor{dst, update}, givenOf(starts)...), func() (Tensor, error) {
		table, indices, err := blockAt(dst, update.shape, starts)
		if err = cmp.Or(err, checkDestination(dst)); err != nil {
			return Tensor{}, err
		}
		return Tensor{}, scatterAt(r, table, CombineSet, update, indices...)
	})
}

func givenOf(tensors []Tensor) []Tensor {
	return slices.DeleteFunc(slices.Clone(tensors), Tensor.isAbsent)
}

// blockAt slices the axes along which the start is known to be 0, and gives the others an index.
func blockAt(x Tensor, shape []int, starts []Tensor) (_ Tensor, indices []Index, _ error) {
	if rank := len(x.shape); len(shape) != rank || len(starts) != rank {
		return x, nil, fmt.Errorf("it needs a length and a start for each of %d axes, and has %d and %d", rank, len(shape), len(starts))
	}
	for axis, n := range shape {
		switch start := starts[axis]; {
		case n < 0 || n > x.shape[axis]:
			return x, nil, fmt.Errorf("a block of %v does not fit along axis %d", shape, axis)
		case start.isGiven() && (!start.dtype.isInteger() || start.Reshape().err != nil):
			return x, nil, fmt.Errorf("the start along axis %d is %v, not one integer", axis, start)
		case start.isAbsent() || n == 0 || n == x.shape[axis]:
			x = x.Slice(axis, 0, n)
		default:
			indices = append(indices, Index{Axis: axis, At: start.Reshape(), Window: n, Clamped: true})
		}
	}
	return x, indices, nil
}
