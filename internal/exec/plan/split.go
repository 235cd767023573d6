package plan

import (
	"cmp"
	"fmt"
	"iter"
	"math"
	"slices"

	"github.com/scoria-gpu/scoria/internal/base/units"
)

// MaxSteps is far above any real program, and refuses an absurd size before it takes all RAM.
const MaxSteps = 1 << 22

// ErrTooManySteps reports more than MaxSteps.
var ErrTooManySteps = fmt.Errorf("pipeline: the program has more than %d steps, once cut to the budget and the device's limits", MaxSteps)

// Limit mirrors pipeline.Limit.
type Limit struct{ View, Step, Work int64 }

// IsPaged tells a limit that comes from the budget from one that only the device sets.
func (l Limit) IsPaged() bool { return l.Step < math.MaxInt64 }

// CutTransfers splits copies and zeroings to a limit.
func (p *Program) CutTransfers(limit Limit) error {
	piece := max(units.RoundDown(min(limit.View, limit.Step/2), Granule), Granule)
	cut := make([]Step, 0, len(p.Steps))
	for _, s := range p.Steps {
		if !s.IsTransfer || s.Accesses[0].Size <= min(limit.View, limit.Step/int64(len(s.Accesses))) ||
			slices.ContainsFunc(s.Accesses, func(a Access) bool { return a.Packed != nil }) ||
			!slices.ContainsFunc(s.Accesses, func(a Access) bool { return !p.Buffers[a.Buffer].StaysWhole }) {
			cut = append(cut, s)
			continue
		}
		size := s.Accesses[0].Size
		if int64(len(cut))+size/piece > MaxSteps {
			return ErrTooManySteps
		}
		for at := int64(0); at < size; at += piece {
			part := s
			part.Accesses = slices.Clone(s.Accesses)
			for i := range part.Accesses {
				part.Accesses[i].Offset, part.Accesses[i].Size = part.Accesses[i].Offset+at, min(piece, size-at)
			}
			cut = append(cut, part)
		}
	}
	p.Steps = cut
	return nil
}

// Measure is what one part of some work takes, and what cutting all of it so would cost.
type Measure struct {
	// Widest is the bytes of its largest view, and Total those of all.
	Widest, Total int64
	Work          float64
	// Excess is by how many times it passes bounds of the work's own. It is infinite for a part that cannot be.
	Excess float64
	Cost   float64
}

// Over is by how many times an amount passes a bound.
func Over(amount, bound float64) float64 { return max(amount/max(bound, 1)-1, 0) }

func (l Limit) excess(m Measure) float64 {
	return m.Excess + Over(float64(m.Widest), float64(l.View)) + Over(float64(m.Total), float64(l.Step)) + Over(m.Work, float64(l.Work))
}

const (
	// beam is how many parts of each size are looked into, by each of two orders.
	beam = 10
	// extraHalvings are tried after the first part that fits, since cutting an axis may pay only for what another can then keep.
	extraHalvings = 4
)

type candidate struct {
	part         []int
	excess, cost float64
}

// Split returns the lengths of the cheapest parts into which work of some lengths can be cut to keep to the limit.
// No length goes below its smallest. Parts are round numbers, so that each is as aligned as the first.
func (l Limit) Split(whole, smallest []int, measure func(part []int) Measure) []int {
	if l.excess(measure(whole)) == 0 {
		return whole
	}
	// What no cut shrinks must not make all the rest tiny.
	least := measure(smallest)
	l = Limit{max(l.View, least.Widest), max(l.Step, least.Total+least.Total/8), max(l.Work, int64(min(least.Work, 1<<62)))}
	judge := func(part []int) candidate {
		m := measure(part)
		return candidate{part, l.excess(m), m.Cost}
	}
	best, level := candidate{part: smallest, cost: math.Inf(1)}, []candidate{judge(whole)}
	for extra := 0; len(level) > 0 && extra <= extraHalvings; level = halvings(level, smallest, judge) {
		for _, c := range level {
			if c.excess == 0 && c.cost < best.cost {
				best = c
			}
		}
		if !math.IsInf(best.cost, 1) {
			extra++
		}
	}
	return lengthened(best, whole, judge).part
}

// halvings halves each axis of the most promising parts that are still too large.
func halvings(level []candidate, smallest []int, judge func([]int) candidate) (next []candidate) {
	level = slices.DeleteFunc(level, func(c candidate) bool { return c.excess == 0 || math.IsInf(c.excess, 1) })
	slices.SortStableFunc(level, func(a, b candidate) int { return cmp.Or(cmp.Compare(a.excess, b.excess), cmp.Compare(a.cost, b.cost)) })
	slices.SortStableFunc(level[min(beam, len(level)):], func(a, b candidate) int { return cmp.Compare(a.cost*(1+a.excess), b.cost*(1+b.excess)) })
	for _, c := range level[:min(2*beam, len(level))] {
		for axis, n := range c.part {
			if n <= smallest[axis] {
				continue
			}
			part := slices.Clone(c.part)
			part[axis] = units.DivideUp(n, 2*unitOf(n)) * unitOf(n)
			if !slices.ContainsFunc(next, func(other candidate) bool { return slices.Equal(other.part, part) }) {
				next = append(next, judge(part))
			}
		}
	}
	return next
}

// unitOf is what the parts of a length are multiples of. Eight, where there is room for that, is what a quantised line needs.
func unitOf(n int) int {
	unit := 1
	for unit < Granule && (8*unit <= n || unit < 8 && 2*unit < n) {
		unit *= 2
	}
	return unit
}

// lengthened uses the room that halving has left, so that the cost rises smoothly as the limit falls.
func lengthened(best candidate, whole []int, judge func([]int) candidate) candidate {
	for halved, improved := best.part, true; improved; {
		improved = false
		from := best.part
		for axis, n := range from {
			for quarters := 5; quarters < 8; quarters++ {
				part := slices.Clone(from)
				if part[axis] = min(units.RoundUp(halved[axis]/4*quarters, unitOf(2*halved[axis])), whole[axis]); part[axis] <= n {
					continue
				}
				if c := judge(part); c.excess == 0 && c.cost < best.cost {
					best, improved = c, true
				}
			}
		}
	}
	return best
}

// CountParts is how many parts of some lengths cover the whole.
func CountParts(whole, part []int) float64 {
	count := 1.0
	for axis, n := range whole {
		count *= float64(units.DivideUp(n, part[axis]))
	}
	return count
}

// Parts yields where each part starts and ends, along the axes in some order of which the last changes fastest. The slices are reused.
func Parts(whole, part, order []int) iter.Seq2[[]int, []int] {
	return func(yield func(start, end []int) bool) {
		start, end := make([]int, len(whole)), make([]int, len(whole))
		for more := true; more; {
			for axis, n := range whole {
				end[axis] = min(start[axis]+part[axis], n)
			}
			if !yield(start, end) {
				return
			}
			more = false
			for _, axis := range slices.Backward(order) {
				if more = end[axis] < whole[axis]; more {
					start[axis] = end[axis]
					break
				}
				start[axis] = 0
			}
		}
	}
}
