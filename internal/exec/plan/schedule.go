package plan

import "slices"

// Branch is where a run may go after a segment that ends with a look.
type Branch struct {
	// A branch forward skips a region unless the condition holds. One back repeats while it does, for at most Laps in all.
	To, Laps int
	Negated  bool
	// Lags says that a lap too many does nothing, so that the host can go by the look before the last.
	Lags bool
}

// scheduler adds segments to a layout.
type scheduler struct {
	*Program
	layout  *Layout
	pending []Turn
	// skips are the segments before the regions that are open.
	skips []int
}

// add orders some steps, which start at a first, level by level, and adds them as short submissions. A gated region must lie within them.
func (s *scheduler) add(first int, levels []int) {
	turns := make([]Turn, len(levels))
	for i, level := range levels {
		turns[i] = Turn{first + i, level}
	}
	slices.SortStableFunc(turns, func(a, b Turn) int { return a.Level - b.Level })
	for s.pending = make([]Turn, 0, len(turns)); len(turns) > 0; turns = turns[1:] {
		switch f := s.Steps[turns[0].Step].Fence; {
		case f == nil:
			s.pending = append(s.pending, turns[0])
		case f.Gated:
			var body []Turn
			body, turns = s.unroll(turns[1:])
			s.addGated(body, f.Most, turns[0])
		case f.Ends:
			s.closeRegion(turns[0], f.Most)
		default:
			s.branch(turns[0], Branch{Negated: f.Negated})
			s.skips = append(s.skips, len(s.layout.Segments)-1)
		}
	}
	s.flush()
}

func (s *scheduler) closeRegion(end Turn, most int) {
	skip := s.skips[len(s.skips)-1]
	if s.skips = s.skips[:len(s.skips)-1]; most > 1 {
		s.branch(end, Branch{To: skip + 1, Laps: most})
	}
	s.flush()
	s.layout.Segments[skip].Branch.To = len(s.layout.Segments)
}

// unroll returns one iteration of a gated region, with all of those inside it, and the turns from its end on.
func (s *scheduler) unroll(turns []Turn) (body, rest []Turn) {
	for ; ; turns = turns[1:] {
		switch f := s.Steps[turns[0].Step].Fence; {
		case f == nil:
			body = append(body, turns[0])
		case f.Ends:
			return body, turns
		default:
			var inner []Turn
			inner, turns = s.unroll(turns[1:])
			body = append(body, slices.Repeat(inner, f.Most)...)
		}
	}
}

// addGated adds a loop as a batch of iterations that is repeated. Those that would not fill one come first, so the device counts nothing.
func (s *scheduler) addGated(body []Turn, most int, end Turn) {
	if s.Steps[end.Step].IsSilent() {
		s.pending = append(s.pending, slices.Repeat(body, most)...)
		return
	}
	var share float64
	for _, t := range body {
		share += s.Share(&s.Steps[t.Step])
	}
	batch := min(max(int(batchShare/share), 1), most)
	s.pending = append(s.pending, slices.Repeat(body, most%batch)...)
	s.flush()
	s.pending = slices.Repeat(body, batch)
	s.branch(end, Branch{To: len(s.layout.Segments), Laps: most / batch, Lags: true})
}

func (s *scheduler) branch(look Turn, b Branch) {
	s.pending = append(s.pending, look)
	s.flush()
	s.layout.Segments[len(s.layout.Segments)-1].Branch = &b
}

func (s *scheduler) flush() {
	l, turns, shares := s.layout, s.pending, make([]float64, len(s.pending))
	for i, t := range turns {
		shares[i] = s.Share(&s.Steps[t.Step])
	}
	for _, count := range Batches(shares) {
		segment := s.newSegment(l, turns[:count])
		for _, share := range shares[:count] {
			segment.Share += share
		}
		l.Segments, l.Shares, turns, shares = append(l.Segments, segment), l.Shares+segment.Share, turns[count:], shares[count:]
	}
	s.pending = nil
}
