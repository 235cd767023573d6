package ops

import (
	"iter"
	"slices"

	"github.com/scoria-gpu/scoria/internal/exec/plan"
	"github.com/scoria-gpu/scoria/pipeline"
)

// mostLookedUp in one dispatch lets a kernel count its elements in 31 bits.
const mostLookedUp = 1 << 30

// partBounds adds to the measure of a part what its dispatches need beside the operands.
type partBounds func(part []int, m *plan.Measure)

// parts yields where the cheapest parts start and end.
func (c *cutting) parts(r *pipeline.Recorder, bounds partBounds, operands ...Tensor) iter.Seq2[[]int, []int] {
	part := c.limit.Split(c.whole, slices.Repeat([]int{1}, len(c.whole)), func(part []int) plan.Measure {
		m := c.measure(part)
		bounds(part, &m)
		return m
	})
	order, _ := c.bestOrder(part)
	return func(yield func(start, end []int) bool) {
		for start, end := range plan.Parts(c.whole, part, order) {
			if !affordsSteps(r, plan.CountParts(c.whole, part), operands...) || !yield(start, end) {
				return
			}
		}
	}
}

// split brings each part of the table together with each part of the values whose indices may lead there.
// IsFirst tells body that no earlier part had these values. The indices of a later one come later along the free axes.
func (l lookup) split(r *pipeline.Recorder, scatters bool, bounds partBounds, body func(r *pipeline.Recorder, part lookup, isFirst bool)) {
	rank, all, indexed := l.rank(), axesUpTo(len(l.table.shape)), l.indexedAxes()
	apart := l.axesThat(func(axis int) bool { return !l.isFree(axis) && !l.isWindow(axis) })
	meeting := l.axesThat(l.isFree, l.isWindow)
	r.Split(func(r *pipeline.Recorder, limit pipeline.Limit) {
		// Either a part of the table stays while the values pass, or the other way round.
		c := cutting{whole: l.table.shape, limit: plan.Limit(limit), orders: [][]int{slices.Concat(apart, meeting, indexed), slices.Concat(apart, indexed, meeting)}}
		c.add(l.table, all, true, scatters)
		c.add(l.values, all[:rank], true, !scatters)
		for _, t := range l.starts {
			c.add(t, all[:rank], true, false)
		}
		for start, end := range c.parts(r, bounds, l.values, l.table) {
			part, isFirst, meets := lookup{axes: slices.Clone(l.axes)}, true, true
			for i, a := range l.axes {
				first, least, most := start[rank+i], 0, a.length-1
				if part.axes[i].shift = -first; a.along >= 0 {
					part.axes[i].shift += start[a.along]
				}
				if a.along >= 0 && a.isClamped {
					least, most = start[a.along], end[a.along]-1+a.length-a.window
				}
				isFirst, meets = isFirst && first <= least, meets && first <= most && end[rank+i] > least
			}
			if !meets {
				continue
			}
			part.table, part.values = c.operands[0].served(l.table.block(start, end)), c.operands[1].served(l.values.block(start[:rank], end))
			for i, t := range l.starts {
				part.starts = append(part.starts, c.operands[2+i].served(t.block(start[:rank], end)))
			}
			body(r, part, isFirst)
		}
	})
}

// withinBindings copies the starts to one tensor if the device cannot bind them all beside some other operands.
func (l lookup) withinBindings(r *pipeline.Recorder, others int) lookup {
	const mostBindings = 16 // even where a device takes more, since each has its cost
	if others+len(l.starts) <= min(r.Info().Limits.StorageBindings, mostBindings) {
		return l
	}
	shapes, dtype := make([][]int, len(l.starts)), l.starts[0].dtype
	for i, t := range l.starts {
		if shapes[i] = t.withoutRepeats().shape; t.dtype != dtype {
			dtype = I64
		}
	}
	shape, _ := commonShape(shapes...)
	shape[l.rank()] = len(l.starts)
	joined := newTemporary(r, "the indices side by side", dtype, shape...)
	l.axes = slices.Clone(l.axes)
	for i, t := range l.starts {
		if t.dtype != U64 { // whose bits stay as they are
			l.axes[i].startType = dtype
		}
		own := joined.Slice(-1, i, i+1)
		copyApart(r, own, t.withoutRepeats().spread(own.shape))
	}
	l.starts = []Tensor{joined.spread(append(l.values.Shape(), len(l.starts)))}
	return l
}

// splitRearranged records work in which each block of a result comes from one block of x, which is no longer along any axis and may be empty.
// Source says which elements along an axis some places of the result take.
func splitRearranged(r *pipeline.Recorder, result, x Tensor, source func(axis, start, end int) (first, beyond int), body func(r *pipeline.Recorder, result, x Tensor, start []int)) {
	if result.isEmpty() {
		return
	}
	all := axesUpTo(len(result.shape))
	bounds := func(part []int, m *plan.Measure) { m.Excess = plan.Over(countAlong(part, all...), mostLookedUp) }
	blockOf := func(start, end []int) Tensor {
		block := x
		for axis := range all {
			first, beyond := source(axis, start[axis], end[axis])
			block = block.Slice(axis, first, beyond)
		}
		return block
	}
	used := blockOf(make([]int, len(all)), result.shape)
	r.Split(func(r *pipeline.Recorder, limit pipeline.Limit) {
		c := cutting{whole: result.shape, limit: plan.Limit(limit), orders: [][]int{all}}
		c.add(result, all, true, true)
		c.add(used, all, true, false)
		c.operands[1].offset = 1 // its blocks may start anywhere
		for start, end := range c.parts(r, bounds, x) {
			block := blockOf(start, end)
			if !block.isEmpty() {
				block = c.operands[1].served(block)
			}
			body(r, c.operands[0].served(result.block(start, end)), block, start)
		}
	})
}
