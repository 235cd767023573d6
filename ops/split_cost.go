package ops

import (
	"cmp"
	"slices"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/exec/plan"
)

// Costs count bytes of device memory. The link to the host is far slower, and a step or a run of a tile costs as much as many bytes.
const linkSlowness, bytesInStep, bytesInRun = 64, 1 << 20, 64

// cutting says what the parts of some work take and move, for plan.Limit.Split.
type cutting struct {
	whole    []int
	limit    plan.Limit
	orders   [][]int // in which the parts may be visited
	operands []cutOperand
}

// cutOperand is how an operand lies along the axes of some work.
type cutOperand struct {
	axes                 []cutAxis // by stride, without those along which it repeats
	offset, elementBytes int64
	// A large one comes over the link for each part, and a packed one without the gaps between its elements.
	large, packed, written bool
}

type cutAxis struct {
	along  int // an axis of the work, or -1
	length int
	stride int64 // in bytes
	// halo is set where a window slides along the axis.
	halo *cutHalo
}

// cutHalo makes an operand's part longer than the work's.
type cutHalo struct {
	slide
	tapAxis int // of the work
}

func (a cutAxis) follows(axis int) bool {
	return a.along == axis || a.halo != nil && a.halo.tapAxis == axis
}

// add takes, for each axis of the work, that of the tensor, or -1.
func (c *cutting) add(t Tensor, axes []int, mayPack, written bool) {
	o := cutOperand{offset: t.offset, large: t.Range().Size > c.limit.View, written: written}
	if o.packed = mayPack && o.large && c.limit.IsPaged() && t.canBePacked(); !t.isEmpty() {
		t = t.asWords()
		o.elementBytes = t.dtype.bytes()
	}
	for axis, n := range t.shape {
		if t.strides[axis] != 0 && n > 1 {
			o.axes = append(o.axes, cutAxis{along: slices.Index(axes, axis), length: n, stride: t.strides[axis] * o.elementBytes})
		}
	}
	slices.SortFunc(o.axes, func(a, b cutAxis) int { return cmp.Compare(a.stride, b.stride) })
	c.operands = append(c.operands, o)
}

// inPart returns the bytes that a step binds of the operand at most, those of its elements, and those in each run of them.
func (o *cutOperand) inPart(part []int) (bound, dense, run int64) {
	span, misaligned := o.elementBytes, o.offset%plan.Granule != 0
	dense, run = span, span
	for _, a := range o.axes {
		n := int64(a.length)
		if a.halo != nil {
			n, misaligned = min(a.halo.reach(part[a.along], part[a.halo.tapAxis]), n), true
		} else if a.along >= 0 && part[a.along] < a.length {
			n = int64(part[a.along])
			misaligned = misaligned || n*a.stride%plan.Granule != 0
		}
		if run == dense && a.stride == run {
			run *= n
		}
		span, dense = span+(n-1)*a.stride, dense*n
	}
	if o.packed {
		return dense, dense, run
	}
	return span + plan.Granule*int64(oneIf(misaligned)), dense, span
}

func (c *cutting) measure(part []int) (m plan.Measure) {
	for i := range c.operands {
		bound, _, _ := c.operands[i].inPart(part)
		m.Widest, m.Total = max(m.Widest, bound), m.Total+bound
	}
	_, m.Cost = c.bestOrder(part)
	return m
}

func (c *cutting) bestOrder(part []int) (best []int, least float64) {
	for _, order := range c.orders {
		if cost := c.cost(part, order); best == nil || cost < least {
			best, least = order, cost
		}
	}
	return best, least
}

// cost counts on an operand's part staying on the device while the next steps need that same part.
func (c *cutting) cost(part, order []int) float64 {
	steps := plan.CountParts(c.whole, part)
	cost := steps * bytesInStep
	for i := range c.operands {
		o := &c.operands[i]
		bound, dense, run := o.inPart(part)
		if !o.large {
			cost += steps * float64(dense)
			continue
		}
		distinct, visits := 1.0, 1.0
		for _, axis := range slices.Backward(order) {
			parts := float64(units.DivideUp(c.whole[axis], part[axis]))
			if slices.ContainsFunc(o.axes, func(a cutAxis) bool { return a.follows(axis) }) {
				distinct *= parts
			}
			if distinct > 1 {
				visits *= parts
			}
		}
		if o.written { // it goes both ways, but for the first time
			visits = 2*visits - distinct
		}
		cost += visits * linkSlowness * (float64(bound) + bytesInRun*float64(bound/run))
	}
	return cost
}

// served is what a step gets for a part of the operand.
func (o *cutOperand) served(part Tensor) Tensor {
	if o.packed {
		return part.asPackedTile()
	}
	return part
}
