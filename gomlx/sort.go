package gomlx

import (
	"cmp"
	"errors"
	"slices"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/shapeinference"
	"github.com/gomlx/compute/shapes"

	"github.com/scoria-gpu/scoria/ops"
)

// Sort is always stable. The comparator takes the two elements of the first input, then those of the second, and so on.
func (f *function) Sort(comparator compute.Function, axis int, _ bool, inputs ...compute.Value) ([]compute.Value, error) {
	c, called, err := f.call(compute.OpTypeSort, inputs...).calling(comparator)
	if err != nil {
		return nil, err
	}
	all, less := shapesOf(inputs...), called[0]
	return c.givesAll(func() ([]shapes.Shape, error) {
		var pairs []shapes.Shape
		for _, s := range all {
			if pairs = append(pairs, shapes.Make(s.DType), shapes.Make(s.DType)); !s.EqualDimensions(all[0]) {
				return nil, errors.New("the lengths of its inputs differ")
			}
		}
		if slices.ContainsFunc(less.nodes, func(n *node) bool { return !n.isElementwise || !n.outputs[0].shape.IsScalar() }) {
			return nil, notImplemented("a comparator with other than element-wise operations on scalars")
		} else if len(all) == 0 {
			return nil, errors.New("it has no inputs")
		}
		axis = fromStart(all[0], axis)[0]
		return all, cmp.Or(checkAxes(all[0], axis), less.checkSignature(pairs, truth))
	}, func(e *emitter, in []tensor) (sorted []tensor) {
		order := e.order(less, in[:len(all)], axis)
		for _, t := range in[:len(all)] {
			sorted = append(sorted, e.along(t, axis, order))
		}
		return sorted
	})
}

func (e *emitter) along(t tensor, axis int, at tensor) tensor {
	return ops.GatherAt(e.r, t, ops.Index{Axis: axis, At: at})
}

// order takes the sorting kernels if the comparator is one comparison of one input's elements.
func (e *emitter) order(less *function, in []tensor, axis int) tensor {
	n := less.results[0].node
	if n == nil || len(n.inputs) != 2 {
		return e.orderByNetwork(less, in, axis)
	}
	left, right := slices.Index(less.parameters, n.inputs[0]), slices.Index(less.parameters, n.inputs[1])
	kind := slices.Index([]compute.OpType{
		compute.OpTypeLessThan, compute.OpTypeGreaterThan, compute.OpTypeLessThanTotalOrder, compute.OpTypeGreaterThanTotalOrder,
	}, n.op)
	if kind < 0 || left < 0 || left^1 != right {
		return e.orderByNetwork(less, in, axis)
	}
	key := in[left/2]
	if kind >= 2 {
		key = totalOrder(e.r, key)
	}
	return ops.ArgSort(e.r, key, axis, []ops.SortOrder{ops.Ascending, ops.Descending}[(kind+left)%2])
}

// orderByNetwork is a bitonic sort in which every comparison puts the lesser first, so that a partner past the end changes nothing.
func (e *emitter) orderByNetwork(less *function, in []tensor, axis int) tensor {
	lengths := in[0].Shape()
	order, n := ops.Iota(e.r, ops.U32, axis, lengths...), lengths[axis]
	for block := 2; block/2 < n; block *= 2 {
		order = e.exchange(less, in, axis, order, block-1)
		for distance := block / 4; distance > 0; distance /= 2 {
			order = e.exchange(less, in, axis, order, distance)
		}
	}
	return order
}

// exchange compares each place with that which differs from it by the bits of a mask.
func (e *emitter) exchange(less *function, in []tensor, axis int, order tensor, mask int) tensor {
	n := in[0].Shape()[axis]
	place := ops.Iota(e.r, ops.U32, axis, placed(rankOf(in[0]), []int{axis}, n)...)
	partner := ops.BitwiseXor(e.r, place, e.number(place, float64(mask)))
	partner = e.where(e.below(partner, float64(n)), partner, place)
	other := e.along(order, axis, partner)
	// Both places ask the same question, so that they agree whatever the comparator is.
	early, late := ops.Minimum(e.r, order, other), ops.Maximum(e.r, order, other)
	var pairs []tensor
	for _, t := range in {
		pairs = append(pairs, e.along(t, axis, late), e.along(t, axis, early))
	}
	inner := e.enter(less)
	inner.isVectorised = true
	takesLate := ops.LogicalXor(e.r, inner.run(pairs)[0], ops.Greater(e.r, place, partner))
	return e.where(takesLate, late, early)
}

func (f *function) FusedTopK(x compute.Value, k int, config compute.FusedTopKConfig) (values, indices compute.Value, err error) {
	axis := fromStart(shapeOf(x), config.Axis)[0]
	return two(f.call(compute.OpTypeFusedTopK, x).givesAll(func() ([]shapes.Shape, error) {
		values, indices, err := shapeinference.FusedTopK(shapeOf(x), k, config)
		return []shapes.Shape{values, indices}, err
	}, func(e *emitter, in []tensor) []tensor {
		rows := in[0].Transpose(axis, -1)
		if config.Smallest {
			rows = e.inOtherOrder(rows)
		}
		values, indices := ops.TopK(e.r, rows, k)
		if config.Smallest {
			values = e.inOtherOrder(values)
		}
		return []tensor{values.Transpose(axis, -1), indices.Transpose(axis, -1)}
	}))
}
