package gomlx

import (
	"fmt"
	"slices"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/shapeinference"
	"github.com/gomlx/compute/shapes"

	"github.com/scoria-gpu/scoria/ops"
)

// window is how one moves along an axis. Spacing is the distance of the operand's elements, and dilation that of its taps.
type window struct {
	taps, stride, spacing, dilation int
	padding                         [2]int
}

// windowsOf takes empty lists for their defaults.
func windowsOf(taps, strides, spacings, dilations []int, paddings [][2]int) []window {
	n := len(taps)
	all := make([]window, n)
	for i := range all {
		if all[i] = (window{taps[i], orOnes(strides, n)[i], orOnes(spacings, n)[i], orOnes(dilations, n)[i], [2]int{}}); len(paddings) > 0 {
			all[i].padding = paddings[i]
		}
	}
	return all
}

func (w window) isNone() bool { return w == window{1, 1, 1, w.dilation, [2]int{}} }
func (w window) reach() int   { return (w.taps - 1) * w.dilation }

func (e *emitter) padded(t, fill tensor, axis int, w window) tensor {
	if w.spacing == 1 && w.padding == [2]int{} {
		return t
	}
	return ops.Pad(e.r, t, fill, ops.Padding{Axis: axis, Before: w.padding[0], After: w.padding[1], Between: w.spacing - 1})
}

// unfolded turns an axis into two: the places of a window, and its taps.
func (e *emitter) unfolded(t, fill tensor, axis, places int, w window) tensor {
	t = e.padded(t, fill, axis, w)
	rank := rankOf(t) + 1
	steps := func(axis, count, step int) tensor {
		return e.times(ops.Iota(e.r, ops.U32, axis, placed(rank, []int{axis}, count)...), float64(step))
	}
	return e.along(t.Reshape(slices.Insert(t.Shape(), min(axis+1, rank-1), 1)...), axis, e.add(steps(axis, places, w.stride), steps(axis+1, w.taps, w.dilation)))
}

// allTaps unfolds every axis that has a window, and joins their taps in a last one.
func (e *emitter) allTaps(t, fill tensor, axes, places []int, all []window) tensor {
	lengths, taps := t.Shape(), []int(nil)
	for i, axis := range axes {
		t, lengths[axis], taps = e.unfolded(t, fill, axis+i, places[i], all[i]), places[i], append(taps, axis+i+1)
	}
	return e.reshape(permuted(t, othersOf(rankOf(t), taps...), taps), append(lengths, product(pick(t.Shape(), taps)))...)
}

// pool arranges an operand for the pools of package ops.
type pool struct {
	options      ops.PoolOptions
	space, order []int
}

// poolOf fails for what those do not take.
func poolOf(t tensor, all []window) (p pool, suits bool) {
	for axis, w := range all {
		if o := &p.options; !w.isNone() {
			p.space, o.Window, o.Stride = append(p.space, axis), append(o.Window, w.taps), append(o.Stride, w.stride)
			o.Dilation, o.Padding = append(o.Dilation, w.dilation), append(o.Padding, w.padding)
		}
	}
	others := othersOf(len(all), p.space...)
	if p.order = slices.Concat(others, p.space); len(others) == 2 && others[1] == len(all)-1 {
		p.order, p.options.ChannelsLast = slices.Concat(others[:1], p.space, others[1:]), true
	}
	isSpaced := slices.ContainsFunc(all, func(w window) bool { return w.spacing > 1 })
	return p, len(p.space) >= 1 && len(p.space) <= 3 && bitsOf(t) <= 32 && t.DType() != ops.Bool && !isSpaced
}

func (p pool) arranged(e *emitter, t tensor) tensor {
	if t = permuted(t, p.order); len(p.order)-len(p.space) == 2 {
		return t
	}
	others := len(p.order) - len(p.space)
	return e.reshape(t, append([]int{1, product(t.Shape()[:others])}, t.Shape()[others:]...)...)
}

func (p pool) restored(e *emitter, t tensor) tensor {
	return unpermuted(e.reshape(t, pick(e.resultLengths(), p.order)...), p.order)
}

var windowReductions = map[compute.ReduceOpType]struct {
	how     ops.Reduction
	combine ofTwo
}{
	compute.ReduceOpSum: {ops.ReduceSum, ops.Add}, compute.ReduceOpProduct: {ops.ReduceProduct, ops.Mul},
	compute.ReduceOpMax: {ops.ReduceMax, ops.Maximum}, compute.ReduceOpMin: {ops.ReduceMin, ops.Minimum},
}

func (f *function) ReduceWindow(x compute.Value, kind compute.ReduceOpType, taps, strides, spacings, dilations []int, paddings [][2]int) (compute.Value, error) {
	// mostSliced is how many taps are combined as slices, which fuse into one kernel.
	const mostSliced = 8
	var all []window
	reduction, isKnown := windowReductions[kind]
	if taps = orOnes(taps, shapeOf(x).Rank()); len(strides) == 0 {
		strides = taps
	}
	return f.call(compute.OpTypeReduceWindow, x).gives(func() (shapes.Shape, error) {
		shape, err := shapeinference.ReduceWindow(shapeOf(x), taps, strides, spacings, dilations, paddings)
		if !isKnown {
			return shape, fmt.Errorf("there is no reduction %v", kind)
		} else if err == nil {
			all = windowsOf(taps, strides, spacings, dilations, paddings)
		}
		return shape, err
	}, func(e *emitter, in []tensor) tensor {
		if p, suits := poolOf(in[0], all); suits && kind == compute.ReduceOpMax {
			return p.restored(e, ops.MaxPool(e.r, p.arranged(e, in[0]), p.options))
		}
		t := e.wide(in[0])
		for axis, w := range all { // each of these reductions can take one axis after the other
			places, fill := e.resultLengths()[axis], e.neutral(t, reduction.how)
			if w.taps > mostSliced {
				t = ops.Reduce(e.r, e.unfolded(t, fill, axis, places, w), reduction.how, axis+1)
				continue
			}
			whole := e.padded(t, fill, axis, w)
			for tap := range w.taps {
				if next := whole.SliceStep(axis, tap*w.dilation, tap*w.dilation+(places-1)*w.stride+1, w.stride); tap == 0 {
					t = next
				} else {
					t = reduction.combine(e.r, t, next)
				}
			}
		}
		return t
	})
}

func (f *function) SelectAndScatterMax(x, source compute.Value, taps, strides []int, paddings [][2]int) (compute.Value, error) {
	return f.call(compute.OpTypeSelectAndScatterMax, x, source).selectAndScatter(taps, strides, paddings)
}

func (f *function) SelectAndScatterMin(x, source compute.Value, taps, strides []int, paddings [][2]int) (compute.Value, error) {
	return f.call(compute.OpTypeSelectAndScatterMin, x, source).selectAndScatter(taps, strides, paddings)
}

func (c call) selectAndScatter(taps, strides []int, paddings [][2]int) (compute.Value, error) {
	var all []window
	s, source := shapeOf(c.inputs[0]), shapeOf(c.inputs[1])
	if taps = orOnes(taps, s.Rank()); len(strides) == 0 {
		strides = taps
	}
	return c.gives(func() (shapes.Shape, error) {
		shape, err := shapeinference.SelectAndScatter(s, source, taps, strides, paddings)
		if err == nil {
			all = windowsOf(taps, strides, nil, nil, paddings)
		}
		return shape, err
	}, func(e *emitter, in []tensor) tensor {
		x := in[0]
		if c.op == compute.OpTypeSelectAndScatterMin {
			x = e.inOtherOrder(x)
		}
		p, suits := poolOf(x, all)
		if suits && isFloat(x) {
			return p.restored(e, ops.MaxPoolGradient(e.r, p.arranged(e, x), p.arranged(e, in[1]), p.options))
		}
		places, moving, last := pick(source.Dimensions, p.space), pick(all, p.space), s.Rank()
		values := e.allTaps(x, e.extreme(x, false), p.space, places, moving)
		homes := e.allTaps(ops.Iota(e.r, ops.I64, 0, s.Size()).Reshape(s.Dimensions...), ops.Full(e.r, ops.I64, -1), p.space, places, moving)
		isGreatest := ops.LogicalOr(e.r, ops.Equal(e.r, values, e.kept(values, ops.ReduceMax, last)), isNaN(e.r, values))
		first := ops.ArgMax(e.r, ops.LogicalAnd(e.r, isGreatest, e.above(homes, -1)), last)
		result := ops.Full(e.r, x.DType(), 0, s.Size())
		ops.ScatterAdd(e.r, result, e.reshape(e.along(homes, last, first.Reshape(append(first.Shape(), 1)...)), source.Size()), e.reshape(in[1], source.Size()))
		return result.Reshape(s.Dimensions...)
	})
}
