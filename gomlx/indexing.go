package gomlx

import (
	"slices"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/shapeinference"
	"github.com/gomlx/compute/shapes"

	"github.com/scoria-gpu/scoria/ops"
)

// blocks describes those of a table that a gather reads or a scatter writes.
type blocks struct {
	// vectorAxis of the indices has a coordinate for each of the table's axes that are indexed.
	vectorAxis int
	indexed    []int
	lengths    []int
}

// indices returns a view of the table with a new first axis, along which the blocks lie, and their indices.
func (e *emitter) indices(table, at tensor, b blocks, isClamped bool) (view tensor, all []ops.Index, count int) {
	if b.vectorAxis == rankOf(at) {
		at = at.Reshape(append(at.Shape(), 1)...)
	}
	count, view = product(pick(at.Shape(), othersOf(rankOf(at), b.vectorAxis))), table
	for _, axis := range othersOf(len(b.lengths), b.indexed...) {
		view = view.Slice(axis, 0, b.lengths[axis])
	}
	for i, axis := range b.indexed {
		coordinates := e.reshape(at.Slice(b.vectorAxis, i, i+1), placed(1+len(b.lengths), []int{0}, count)...)
		if all = append(all, ops.Index{Axis: 1 + axis, At: coordinates, Clamped: isClamped}); b.lengths[axis] > 1 {
			all[i].Window = b.lengths[axis]
		}
	}
	return view.Reshape(append([]int{1}, view.Shape()...)...), all, count
}

func (f *function) Gather(table, at compute.Value, vectorAxis int, offsetAxes, collapsedAxes, indexed, lengths []int, isSorted bool) (compute.Value, error) {
	b, offsetAxes := blocks{vectorAxis, slices.Clone(indexed), slices.Clone(lengths)}, slices.Clone(offsetAxes)
	return f.call(compute.OpTypeGather, table, at).gives(func() (shapes.Shape, error) {
		return shapeinference.Gather(shapeOf(table), shapeOf(at), vectorAxis, offsetAxes, collapsedAxes, indexed, lengths, isSorted)
	}, func(e *emitter, in []tensor) tensor {
		view, all, count := e.indices(in[0], in[1], b, true)
		if len(all) > 0 {
			view = ops.GatherAt(e.r, view, all...)
		}
		order := append(othersOf(len(e.resultLengths()), offsetAxes...), offsetAxes...)
		return unpermuted(e.reshape(view.Broadcast(append([]int{count}, b.lengths...)...), pick(e.resultLengths(), order)...), order)
	})
}

func (f *function) ScatterSum(table, at, updates compute.Value, vectorAxis int, windowAxes, insertedAxes, indexed []int, _, _ bool) (compute.Value, error) {
	return f.call(compute.OpTypeScatterSum, table, at, updates).scatter(ops.CombineAdd, vectorAxis, windowAxes, insertedAxes, indexed)
}

func (f *function) ScatterMin(table, at, updates compute.Value, vectorAxis int, windowAxes, insertedAxes, indexed []int, _, _ bool) (compute.Value, error) {
	return f.call(compute.OpTypeScatterMin, table, at, updates).scatter(ops.CombineMin, vectorAxis, windowAxes, insertedAxes, indexed)
}

func (f *function) ScatterMax(table, at, updates compute.Value, vectorAxis int, windowAxes, insertedAxes, indexed []int, _, _ bool) (compute.Value, error) {
	return f.call(compute.OpTypeScatterMax, table, at, updates).scatter(ops.CombineMax, vectorAxis, windowAxes, insertedAxes, indexed)
}

func (c call) scatter(how ops.Combine, vectorAxis int, windowAxes, insertedAxes, indexed []int) (compute.Value, error) {
	all, b, windowAxes := shapesOf(c.inputs...), blocks{vectorAxis: vectorAxis, indexed: slices.Clone(indexed)}, slices.Clone(windowAxes)
	table, updates := all[0], all[2]
	return c.gives(func() (shapes.Shape, error) {
		shape, err := shapeinference.Scatter(table, all[1], updates, vectorAxis, windowAxes, insertedAxes, indexed)
		if err == nil {
			b.lengths = placed(table.Rank(), othersOf(table.Rank(), insertedAxes...), pick(updates.Dimensions, windowAxes)...)
		}
		return shape, err
	}, func(e *emitter, in []tensor) tensor {
		result := e.toUpdate(in)
		view, all, count := e.indices(result, in[1], b, false)
		if len(all) == 0 { // every block is the first
			all = []ops.Index{{At: ops.Full(e.r, ops.U32, 0, placed(1+len(b.lengths), []int{0}, count)...)}}
		}
		if updates.Size() > 0 {
			ordered := permuted(in[2], othersOf(updates.Rank(), windowAxes...), windowAxes)
			ops.ScatterAt(e.r, view, how, e.reshape(ordered, append([]int{count}, b.lengths...)...), all...)
		}
		return result
	})
}
