package ops

import (
	"math"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/kernel/matmul"
	"github.com/scoria-gpu/scoria/internal/paging"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/vk"
)

// longestSum bounds K in one dispatch.
func longestSum(device vk.Info) int {
	// A kernel loops about once for each k. The rest is room for its stores, and for loops that a driver does not unroll.
	const iterationsPerK, withinIndices = 16, 1 << 30
	if device.Limits.LoopIterations == 0 {
		return withinIndices
	}
	return units.DivideUp(device.Limits.LoopIterations, iterationsPerK)
}

// footprint is the bytes of an operand in a part: from the first to the last, and those of its distinct elements.
type footprint struct{ span, dense int64 }

// footprints has those of a, b, c, the bias and the other operand.
type footprints [matmul.FusedBindings]footprint

func footprintOf(t *Tensor, axes, part extent) footprint {
	if t == nil {
		return footprint{}
	}
	f := footprint{1, 1}
	add := func(n int, stride int64) {
		if f.span += int64(n-1) * stride; stride != 0 {
			f.dense *= int64(n)
		}
	}
	for axis, at := range axes {
		if at >= 0 {
			add(part[axis], t.strides[at])
		}
	}
	if len(t.shape) > matrixAxes {
		add(t.shape[matrixAxes], 1)
	}
	return footprint{f.span * t.dtype.bytes(), f.dense * t.dtype.bytes()}
}

func (p product) spans(part extent) footprints {
	return footprints{
		aSlot: footprintOf(&p.a.Tensor, aAxes, part), bSlot: footprintOf(&p.b.Tensor, bAxes, part), cSlot: footprintOf(&p.c, cAxes, part),
		biasSlot: footprintOf(p.bias, cAxes, part), otherSlot: footprintOf(p.other, cAxes, part),
	}
}

// bound is what the bindings take at most, the widest and all together. One starts up to a granule early.
func (all footprints) bound() (widest, total int64) {
	for _, f := range all {
		bytes := f.span + paging.Granule*int64(oneIf(f.span > 0))
		widest, total = max(widest, bytes), total+bytes
	}
	return widest, total
}

func (all footprints) fit(view, step int64) bool {
	widest, total := all.bound()
	return widest <= view && total <= step
}

// shorter is about half of n, and a round number so that every part is as aligned as the first.
func shorter(n int) int {
	unit := 1
	for unit < paging.Granule && (8*unit <= n || unit < quantisedRun && 2*unit < n) {
		unit *= 2
	}
	return units.DivideUp(n, 2*unit) * unit
}

// quantisedRun is how many elements of a quantised line are decoded together.
const quantisedRun = 8

// bestPart returns the size of the parts that keep to a limit and move the fewest bytes. It tries
// every halving of every axis, because cutting an axis may gain nothing until another has been cut.
func (p product) bestPart(limit pipeline.Limit, longestSum int) (best extent) {
	whole, smallest := p.extent(), extent{1, 1, 1, 1, 1}
	if p.b.format.isQuantised() {
		smallest[columnAxis+oneIf(p.b.lineAxis() == columnAxis)] = quantisedRun
	}
	// What no cut shrinks must not make all the rest tiny.
	widest, total := p.spans(smallest).bound()
	view, step := max(limit.View, widest), max(limit.Step, 2*total)

	best, least := smallest, math.Inf(1)
	var try func(part extent, from int)
	try = func(part extent, from int) {
		if part[depthAxis] <= longestSum && part.work() <= float64(limit.Work) && p.spans(part).fit(view, step) {
			if cost := p.traffic(part, limit); cost < least {
				best, least = part, cost
			}
			return
		}
		for axis := from; axis < len(part); axis++ {
			if next := part; part[axis] > smallest[axis] {
				next[axis] = shorter(part[axis])
				try(next, axis)
			}
		}
	}
	try(whole, 0)
	return best
}

// traffic estimates the cost of a cut, in bytes of device memory. Each step brings anew its span of an operand
// that is too large to stay, over a link that is far slower. The result goes both ways.
// Holding a part is not counted on, since Conservative keeps nothing between steps.
func (p product) traffic(part extent, limit pipeline.Limit) float64 {
	const linkSlowness, bytesInAStep = 64, 1 << 20
	whole, bytes := p.extent(), float64(bytesInAStep)
	wholes := p.spans(whole)
	for slot, f := range p.spans(part) {
		moved := float64(f.dense)
		if wholes[slot].span > limit.View {
			moved = linkSlowness * float64(f.span)
		}
		bytes += moved * float64(1+oneIf(slot == cSlot))
	}
	return countParts(whole[:], part[:]) * bytes
}

// innermostAxis is the one along which the larger factor stays the same.
func (p product) innermostAxis() int {
	if p.b.Range().Size > p.a.Range().Size {
		return rowAxis
	}
	return columnAxis
}

// eachPart finishes with each part of the larger factor before it takes the next.
func (p product) eachPart(r *pipeline.Recorder, part extent, limit pipeline.Limit, visit func(product)) {
	innermost := p.innermostAxis()
	holds := limit.Step < math.MaxInt64 && max(p.a.Range().Size, p.b.Range().Size) > limit.View && part[innermost] < p.extent()[innermost]
	p.walk(part, []int{0, 1, rowAxis + columnAxis - innermost, depthAxis}, func(p product) {
		switch {
		case holds && innermost == rowAxis:
			p.b = p.b.held(r)
		case holds:
			p.a = p.a.held(r)
		}
		p.walk(part, []int{innermost}, visit)
	})
}

// walk visits the parts along some axes. The epilogue comes with the last part of K.
func (p product) walk(part extent, axes []int, visit func(product)) {
	if len(axes) == 0 {
		visit(p)
		return
	}
	axis := axes[0]
	for start, n := 0, p.extent()[axis]; start < n; start += part[axis] {
		end := min(start+part[axis], n)
		next := p.slice(axis, start, end)
		if axis == depthAxis {
			if end < n {
				next.epilogue = epilogue{c: p.c}
			}
			next.accumulates = start > 0
		}
		next.walk(part, axes[1:], visit)
	}
}
