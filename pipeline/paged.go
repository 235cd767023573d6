package pipeline

import (
	"cmp"
	"slices"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/exec/plan"
	"github.com/scoria-gpu/scoria/internal/paging"
	"github.com/scoria-gpu/scoria/memory"
)

const (
	// One segment is loaded while one runs and one is written back.
	segmentsInFlight = 3
	// Segments are a small part of the budget, which leaves most of it for what stays,
	// but large enough for the link to reach its rate, unless the budget is tiny.
	mostSegmentsInBudget, leastSegmentsInBudget = 48, 8
	fullRateSegment                             = 32 * units.MiB
)

// pagedLimit is what steps are cut to when a program cannot simply be resident.
func (rt *Runtime) pagedLimit(room paging.Room) Limit {
	limit := rt.deviceLimit()
	switch {
	case room.Chunk > 0:
		limit.View = min(limit.View, room.Chunk)
		limit.Step = min(room.Comfortable/(segmentsInFlight+1), 3*limit.View)
	case room.Spills:
		limit.Step = min(room.Comfortable/leastSegmentsInBudget, max(room.Budget/mostSegmentsInBudget, fullRateSegment))
	}
	limit.View = min(limit.View, limit.Step)
	return limit
}

// pieces is a program in terms of what comes to the device as a unit: its resources, and after them, windows on some.
type pieces struct {
	accesses    []plan.Step
	buffers     []plan.Buffer
	windows     []plan.Window
	largestStep int64
}

// resource returns the number of the resource that a piece is, or is a window on.
func (c pieces) resource(piece int) int {
	if i := piece - len(c.buffers) + len(c.windows); i >= 0 {
		return c.windows[i].Buffer
	}
	return piece
}

// cutForPaging brings the program's steps within the limit for a room, and chooses its windows.
func (p *Program) cutForPaging(room paging.Room) (pieces, error) {
	limit := p.runtime.pagedLimit(room)
	if err := p.cut(limit); err != nil {
		return pieces{}, err
	}
	whole := p.wholeBuffers()
	widestView := make([]int64, len(whole))
	for _, step := range p.accesses {
		for _, a := range step {
			widestView[a.Buffer] = max(widestView[a.Buffer], a.Size)
		}
	}
	choose := func(windowed func(size, widestView int64) bool) pieces {
		chosen := make([]bool, len(whole))
		for i, b := range whole {
			chosen[i] = b.Size > p.runtime.largestAllocation() || b.Size > 0 && room.Spills && windowed(b.Size, widestView[i])
		}
		c := pieces{buffers: slices.Clone(whole)}
		c.accesses, c.windows = plan.Windows(p.accesses, chosen, paging.Granule)
		for _, w := range c.windows {
			c.buffers = append(c.buffers, plan.Buffer{Size: units.RoundUp(w.Size, paging.Granule), Window: true})
		}
		for _, s := range plan.Segments(c.accesses, c.buffers, 0) {
			c.largestStep = max(c.largestStep, s.Bytes)
		}
		return c
	}
	// A buffer that some step needs nearly all of is better kept whole, if the budget allows.
	c := choose(func(size, widestView int64) bool { return size > limit.View && widestView <= size/4*3 })
	if c.largestStep > room.Budget {
		c = choose(func(int64, int64) bool { return true })
	}
	return c, nil
}

// checkFits comes before anything runs, so that no run stops halfway for it.
func (p *Program) checkFits(c pieces, room paging.Room) error {
	for _, w := range c.windows {
		if limit := p.runtime.largestAllocation(); w.Size > limit {
			return &memory.OutOfMemoryError{
				What: "a step that cannot be split, for its view of " + p.resources[w.Buffer].buffer.String() + ",", Requested: w.Size,
				Limit: "the device's largest allocation", LimitBytes: limit,
			}
		}
	}
	if c.largestStep <= room.Budget {
		return nil
	}
	cuts := plan.Segments(c.accesses, c.buffers, 0)
	largest := slices.MaxFunc(cuts, func(a, b plan.Segment) int { return cmp.Compare(a.Bytes, b.Bytes) })
	what := "a copy"
	if k := p.steps[largest.First].kernel; k != nil {
		what = "kernel " + k.name
	}
	return p.runtime.pager.OutOfMemory("the largest step that cannot be split, "+what+",", c.largestStep)
}

func (p *Program) planPaged(c pieces, room paging.Room) error {
	if err := p.checkFits(c, room); err != nil {
		return err
	}
	l := p.layout
	l.paged, l.largestStep = true, c.largestStep
	places, err := p.placePieces(c)
	if err != nil {
		return err
	}
	target := p.runtime.pagedLimit(room).Step
	if room.StepAtATime {
		target = 0
	}
	cuts := plan.Segments(c.accesses, c.buffers, target)
	var largest int64
	for _, cut := range cuts {
		largest = max(largest, cut.Bytes)
		l.segments = append(l.segments, p.schedule(c.accesses, cut.First, cut.End, places)...)
	}
	if room.Spills {
		l.unproven = largest
	}
	// The segment that is on its way out no longer counts toward the spill threshold.
	keep := plan.Keep(c.accesses, c.buffers, cuts, min(room.Comfortable-2*largest, room.Budget-segmentsInFlight*largest))
	numbers := map[home]int{}
	for piece, place := range places {
		numbers[place.home] = piece
	}
	usedLater := make([]bool, len(p.resources))
	for _, s := range slices.Backward(l.segments) {
		for j, h := range s.homes {
			piece, u := numbers[h], &s.uses[j]
			i, b := c.resource(piece), c.buffers[piece]
			u.Dies = p.resources[i].role == temporary && !usedLater[i]
			u.Leaves = u.Dies || !b.Temporary && !keep[piece] || b.Window && room.Chunk > 0
			usedLater[i] = true
		}
	}
	return nil
}

// placePieces gives each temporary a buffer of its own, which can be spilled.
func (p *Program) placePieces(c pieces) ([]place, error) {
	places := p.namedPlaces()
	for i, res := range p.resources {
		if res.role != temporary {
			continue
		}
		options := memory.BufferOptions{Usage: res.buffer.Usage(), Label: "a temporary", Uninitialized: true, HostWriteOnly: true}
		b, err := p.runtime.memory.NewBuffer(res.buffer.Size(), options)
		if err != nil {
			return nil, err
		}
		p.layout.temporaries, places[i].buffer = append(p.layout.temporaries, b), b
	}
	for _, w := range c.windows {
		at := places[w.Buffer]
		at.start, at.size = w.Offset, w.Size
		places = append(places, at)
	}
	return places, nil
}
