package isa

import "slices"

// Loop is one turn of a kernel's main loop.
type Loop struct {
	Mix
	// Inner has the trip counts of the loops inside it, with zero for one that the code does not show, and that counted once.
	Inner []int
	// IsNested says that a loop around it was left out, because its own trip count does not show.
	IsNested bool
}

// MainLoop is the loop that multiplies most in a turn, and of equals the shortest.
// One with a constant trip count is a part of the loop around it. One without, if it has a third
// of the multiplications of the loop around it, takes that loop's place. It reports false if no loop multiplies.
func (p *Program) MainLoop() (Loop, bool) {
	loops := loopsOf(p.blocks())
	for _, l := range loops {
		l.turn = l.walk()
	}
	var best *loop
	for _, l := range loops {
		isPart := l.trips > 0 && l.parent != nil
		if isPart || 3*l.turn.openEnded >= l.turn.Multiplications() {
			continue
		}
		if best == nil || l.turn.Multiplications() > best.turn.Multiplications() ||
			l.turn.Multiplications() == best.turn.Multiplications() && l.turn.Issued < best.turn.Issued {
			best = l
		}
	}
	if best == nil {
		return Loop{}, false
	}
	main := Loop{Mix: best.turn, IsNested: best.parent != nil}
	for _, l := range slices.Backward(loops) {
		if l != best && best.blocks[l.head] {
			main.Inner = append(main.Inner, l.trips)
		}
	}
	return main, true
}

// stretch runs from a block to the next that every path through the loop meets, or with none, to the end of the turn.
type stretch struct {
	Mix
	until *block
}

// walk counts a turn, given those of the inner loops. It goes backwards, so that each branch finds its arms counted.
func (l *loop) walk() Mix {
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
				if other := along(arm, s.until); isLikelier(other, taken) {
					taken = other
				}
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
			own.openEnded = own.Multiplications()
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

// isLikelier tells whether a branch takes arm a rather than b. It takes one with clearly more
// multiply-adds, then one that moves data, then the shorter. So edges, masks and rescaling count as rare.
func isLikelier(a, b Mix) bool {
	const few = 4
	x, y := a.accumulations(), b.accumulations()
	if (max(x, y) >= few || a.InMatrices != b.InMatrices) && max(x, y) > 1.5*min(x, y) {
		return x > y
	}
	for _, kind := range []Kind{Global, Barrier, Shared} {
		if (a.Counts[kind] > 0) != (b.Counts[kind] > 0) {
			return a.Counts[kind] > 0
		}
	}
	return a.Issued < b.Issued
}
