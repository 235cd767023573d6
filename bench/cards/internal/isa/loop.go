package isa

import (
	"cmp"
	"math"
	"slices"
)

// Loop is one turn of a kernel's main loop.
type Loop struct {
	Mix
	// Useful is the multiply-adds of the subgroup's tile, without those that only apply scales.
	Useful float64
	// Inner has the trip counts of the loops inside it, with zero for one that the code does not show, and that counted once.
	Inner []int
	// IsNested says that a loop around it was left out, because its own trip count does not show.
	IsNested bool
}

// MainLoop is the loop with the most multiply-adds in a turn, and of equals the shortest. It reports false if none has any.
//
// A loop with a constant trip count is a part of the loop around it. One without takes that
// loop's place if it is denser in multiplications, and otherwise counts once, with no credit for them.
func (p *Program) MainLoop() (Loop, bool) {
	loops := loopsOf(p.blocks())
	var candidates []*loop
	for _, l := range loops {
		l.turn = l.walk(p.widths.Subgroup)
		if u := l.turn.strongest(); (l.trips == 0 || l.parent == nil) && l.turn.openEnded[u] < l.turn.multiplications[u] && !slices.ContainsFunc(candidates, l.yieldsTo) {
			candidates = append(candidates, l)
		}
	}
	if len(candidates) == 0 {
		return Loop{}, false
	}
	best := slices.MaxFunc(candidates, func(a, b *loop) int {
		return cmp.Or(cmp.Compare(a.turn.strongest(), b.turn.strongest()), cmp.Compare(p.useful(a.turn), p.useful(b.turn)), cmp.Compare(b.turn.Issued, a.turn.Issued))
	})
	main := Loop{Mix: best.turn, Useful: p.useful(best.turn), IsNested: best.parent != nil}
	for _, l := range slices.Backward(loops) {
		if l != best && best.blocks[l.head] {
			main.Inner = append(main.Inner, l.trips)
		}
	}
	return main, true
}

func (l *loop) yieldsTo(inner *loop) bool {
	u := l.turn.strongest()
	return l.blocks[inner.head] && inner.turn.density(u) > l.turn.density(u)
}

// density leaves out bare multiplications, or a loop that scales what it stages would seem to do the work of the one inside.
func (m Mix) density(u unit) float64 {
	if u == inFloats {
		return (m.multiplications[u] - m.bare) / m.Issued
	}
	return m.multiplications[u] / m.Issued
}

// useful drops the multiplications that only apply scales. An invocation's tile has a power
// of two of multiply-adds, or three times one, so it takes the largest such number that fits.
func (p *Program) useful(turn Mix) float64 {
	u, width := turn.strongest(), float64(p.widths.Subgroup)
	count := turn.multiplications[u] - turn.openEnded[u]
	if u == inMatrices {
		return count
	}
	if u == inFloats { // a bare multiplication counts only as the first of four in a dot product
		count = min(count, max(turn.multiplyAdds()*4/3, width))
	}
	each := count/width + 1e-6
	power := math.Exp2(math.Floor(math.Log2(each)))
	if power > 1 && each >= 1.5*power {
		power *= 1.5
	}
	return width * power
}

// stretch runs from a block to the next that every path through the loop meets, or with none, to the end of the turn.
type stretch struct {
	Mix
	until *block
}

// walk counts a turn, given those of the inner loops. It goes backwards, so that each branch finds its arms counted.
func (l *loop) walk(width int) Mix {
	stretches := map[*block]stretch{}
	along := func(from, until *block) (m Mix) {
		for ; from != until; from = stretches[from].until {
			m.add(stretches[from].Mix, 1)
		}
		return m
	}
	for _, b := range slices.Backward(l.inOrder()) {
		own, arms, isStep := l.step(b)
		if !isStep {
			continue
		}
		s := stretch{Mix: own}
		if len(arms) > 0 {
			s.until = arms[0]
			for _, arm := range arms[1:] {
				s.until = meeting(stretches, s.until, arm)
			}
			taken := along(arms[0], s.until)
			for _, arm := range arms[1:] {
				other := along(arm, s.until)
				shuffles := taken.shuffles || other.shuffles
				taken = usual(taken, other, width)
				taken.shuffles = shuffles
			}
			s.add(taken, 1)
		}
		stretches[b] = s
	}
	return along(l.head, nil)
}

func (b *block) mix() (m Mix) {
	for _, in := range b.instructions {
		m.add(in.Mix, 1)
	}
	return m
}

// step takes a block of the loop's own, or the head of a loop directly inside, which stands for all of that.
// It returns where the turn may go on, with nil for its end.
func (l *loop) step(b *block) (own Mix, arms []*block, isStep bool) {
	members := []*block{b}
	switch inner := b.loop; {
	case inner == l:
		own = b.mix()
	case inner.head == b && inner.parent == l:
		own.add(inner.turn, float64(max(inner.trips, 1)))
		if members = inner.inOrder(); inner.trips == 0 {
			own.openEnded = own.multiplications
		}
	default:
		return own, nil, false
	}
	for _, member := range members {
		for _, next := range member.next {
			if next == l.head {
				arms = append(arms, nil)
			} else if l.blocks[next] && (b.loop == l || !b.loop.blocks[next]) && next.order > b.order {
				arms = append(arms, next)
			}
		}
	}
	return own, arms, true
}

func meeting(stretches map[*block]stretch, a, b *block) *block {
	for a != b && a != nil && b != nil {
		if a.order < b.order {
			a = stretches[a].until
		} else {
			b = stretches[b].until
		}
	}
	if a != b {
		return nil
	}
	return a
}

// usual is what a branch between two arms costs. Edges, masks and rescaling count as rare.
func usual(a, b Mix, width int) Mix {
	const fewEach = 4
	either := func(isFirst bool) Mix {
		if isFirst {
			return a
		}
		return b
	}
	x, y := a.multiplyAdds(), b.multiplyAdds()
	switch {
	case areJobs(a, b):
		var mean Mix
		mean.add(a, 0.5)
		mean.add(b, 0.5)
		return mean
	case max(x, y) >= float64(fewEach*width) && max(x, y) > 1.5*min(x, y):
		return either(x > y)
	case a.Loaded != b.Loaded:
		taken := either(a.Loaded > b.Loaded)
		taken.guardsLoads = true
		return taken
	case a.shuffles != b.shuffles && either(!a.shuffles).Counts[Shared] > 0: // the other is for subgroups that are not full
		return either(a.shuffles)
	}
	for _, kind := range []Kind{Barrier, Shared} {
		if (a.Counts[kind] > 0) != (b.Counts[kind] > 0) {
			return either(a.Counts[kind] > 0)
		}
	}
	return either(a.Issued < b.Issued)
}

// areJobs tells whether two arms look like different work for different subgroups, such as staging one
// factor each: they load different amounts with no further test, or load nothing and both use shared memory.
func areJobs(a, b Mix) bool {
	if a.Loaded == 0 && b.Loaded == 0 {
		return a.Counts[Shared] > 0 && b.Counts[Shared] > 0
	}
	return a.Loaded > 0 && b.Loaded > 0 && a.Loaded != b.Loaded && !a.guardsLoads && !b.guardsLoads
}
