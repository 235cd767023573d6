package ops

import (
	"iter"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/exec/plan"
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

// quantisedRun is how many elements of a quantised line are decoded together.
const quantisedRun = 8

// productOrders keep a part of the result on the device throughout its sum, or else finish with a part of one factor before the next.
var productOrders = [][]int{
	{0, 1, rowAxis, columnAxis, depthAxis}, {0, 1, columnAxis, rowAxis, depthAxis},
	{0, 1, rowAxis, depthAxis, columnAxis}, {0, 1, columnAxis, depthAxis, rowAxis},
}

// productCut is the parts of a product. Its operands are a, b and then the epilogue's tensors.
type productCut struct {
	cutting
	part extent
}

// cut chooses the parts that keep to a limit and move the fewest bytes.
func (p product) cut(limit pipeline.Limit, longestSum int) *productCut {
	whole, smallest := p.extent(), extent{1, 1, 1, 1, 1}
	if p.b.format.isQuantised() {
		axis := columnAxis + oneIf(p.b.lineAxis() == columnAxis)
		smallest[axis] = min(quantisedRun, whole[axis])
	}
	c := &productCut{cutting: cutting{whole: whole[:], limit: plan.Limit(limit), orders: productOrders}}
	c.add(p.a.Tensor, aAxes[:], true, false)
	c.add(p.b.Tensor, bAxes[:], !p.b.format.isQuantised(), false)
	for i, t := range p.tensors() {
		c.add(t, cAxes[:], true, i == 0)
	}
	c.part = extent(c.limit.Split(whole[:], smallest[:], func(part []int) plan.Measure {
		m := c.measure(part)
		m.Work, m.Excess = extent(part).work(), plan.Over(float64(part[depthAxis]), float64(longestSum))
		return m
	}))
	return c
}

// parts yields them in the order that moves least. The epilogue comes with the last part of K.
func (c *productCut) parts(p product) iter.Seq[product] {
	return func(yield func(product) bool) {
		order, _ := c.bestOrder(c.part[:])
		for start, end := range plan.Parts(c.whole, c.part[:], order) {
			part := p
			for axis, first := range start {
				if end[axis]-first < c.whole[axis] {
					part = part.slice(axis, first, end[axis])
				}
			}
			tensors := part.tensors()
			for i, t := range tensors {
				tensors[i] = c.operands[2+i].served(t)
			}
			part.a, part.b, part.epilogue = part.a.servedBy(&c.operands[0]), part.b.servedBy(&c.operands[1]), part.with(tensors)
			if end[depthAxis] < c.whole[depthAxis] {
				part.epilogue = epilogue{c: part.c}
			}
			if part.accumulates = start[depthAxis] > 0; !yield(part) {
				return
			}
		}
	}
}
