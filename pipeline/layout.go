package pipeline

import (
	"slices"

	"github.com/scoria-gpu/scoria/internal/paging"
	"github.com/scoria-gpu/scoria/internal/units"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline/internal/plan"
)

// segmentsInBudget sizes the segments of a paged program, so that one can load while another runs.
const segmentsInBudget = 8

// layout is a program's plan for one amount of room. A program that fits is one
// segment with its temporaries in the shared arenas. One that does not is
// several, and each temporary is a buffer that can be spilled.
type layout struct {
	segments []*segment
	// whole is what the program takes as one segment.
	whole   int64
	buffers []plan.Buffer // by resource, as large as they were planned for
	// pagedFor is the budget that a paged layout was made for, and else zero.
	pagedFor    int64
	largestStep int64
	arenaSizes  []int64
	temporaries []*memory.Buffer
}

// home is where a resource's bytes are: at an offset in a buffer that may differ from run to run.
type home struct {
	arena     int // from 1
	parameter *resource
	buffer    *memory.Buffer
}

type place struct {
	home
	offset int64
}

// demand is what a program needs on the device, with each parameter as large as its argument's buffer, if it has one yet.
type demand struct {
	buffers    []plan.Buffer
	places     []place // with the temporaries in arenas
	arenaSizes []int64
	arenas     int64
	whole      int64
}

func deviceBytes(b *memory.Buffer) int64 {
	if b.Usage() == memory.Binding || b.Usage() == memory.Transfer {
		return 0
	}
	return units.RoundUp(b.Size(), paging.Granule)
}

func (rt *Runtime) largestArena() int64 {
	return units.RoundDown(rt.info.Limits.AllocationBytes, paging.Granule)
}

func (p *Program) demand() demand {
	d := demand{buffers: make([]plan.Buffer, len(p.resources)), places: make([]place, len(p.resources))}
	var temporaries []int
	var lifetimes []plan.Lifetime
	lifetimeOf := map[int]int{}
	for i, level := range plan.Levels(p.accesses) {
		for _, a := range p.accesses[i] {
			if res := p.resources[a.Buffer]; res.role == temporary {
				if _, seen := lifetimeOf[a.Buffer]; !seen {
					lifetimeOf[a.Buffer] = len(lifetimes)
					temporaries = append(temporaries, a.Buffer)
					lifetimes = append(lifetimes, plan.Lifetime{Size: deviceBytes(res.buffer), First: level})
				}
				l := &lifetimes[lifetimeOf[a.Buffer]]
				l.First, l.Last = min(l.First, level), max(l.Last, level)
			}
		}
	}
	var packed []plan.Place
	packed, d.arenaSizes = plan.Pack(lifetimes, p.runtime.largestArena())
	for j, i := range temporaries {
		d.places[i] = place{home{arena: packed[j].Arena + 1}, packed[j].Offset}
	}
	for _, size := range d.arenaSizes {
		d.arenas += size
	}
	d.whole = d.arenas
	for i := range p.resources {
		res := &p.resources[i]
		d.buffers[i] = plan.Buffer{Size: deviceBytes(res.buffer), Temporary: res.role == temporary}
		switch res.role {
		case fixed:
			d.places[i].buffer = res.buffer
		case parameter:
			if d.places[i].parameter = res; res.bound.Buffer != nil {
				d.buffers[i].Size = deviceBytes(res.bound.Buffer)
			}
		case temporary, value:
			continue
		}
		d.whole += d.buffers[i].Size
	}
	return d
}

// largestStep is the least budget that the program can be paged through.
func (p *Program) largestStep(d demand) (bytes int64) {
	for _, s := range plan.Segments(p.accesses, d.buffers, 0) {
		bytes = max(bytes, s.Bytes)
	}
	return bytes
}

func mustPage(whole int64, room paging.Room) bool {
	return room.StepAtATime || room.Spills && whole > room.Budget
}

// suits is lenient about a paged layout, because the driver's budget drifts all the time.
func (l *layout) suits(room paging.Room) bool {
	if l.pagedFor == 0 {
		return !mustPage(l.whole, room)
	}
	drift := max(room.Budget-l.pagedFor, l.pagedFor-room.Budget)
	return mustPage(l.whole, room) && drift <= l.pagedFor/16 && l.largestStep <= room.Budget
}

// argumentsGrew reports a view of a larger buffer than was planned for. All of that buffer must be resident.
func (p *Program) argumentsGrew() bool {
	return slices.ContainsFunc(p.inputs, func(i int) bool {
		bound := p.resources[i].bound.Buffer
		return bound != nil && deviceBytes(bound) > p.layout.buffers[i].Size
	})
}

// prepare plans the program for the room that there is now, and gives it its arenas.
func (p *Program) prepare(room paging.Room) error {
	rt := p.runtime
	if p.layout == nil || !p.layout.suits(room) || p.argumentsGrew() {
		p.dropLayout()
		rt.freeRetired()
		d := p.demand()
		p.layout = &layout{whole: d.whole, buffers: d.buffers}
		rt.programs[p] = struct{}{}
		if !mustPage(d.whole, room) {
			p.planResident(d)
		} else if err := p.planPaged(d, room); err != nil {
			p.dropLayout()
			return err
		}
	}
	return rt.provideArenas(p.layout.arenaSizes, room.Budget-p.layout.whole)
}

func (p *Program) planResident(d demand) {
	p.layout.arenaSizes = d.arenaSizes
	if len(p.steps) == 0 {
		return
	}
	s := p.newSegment(0, len(p.steps), d.places)
	for i, h := range s.homes {
		s.uses[i].Dies = h.arena > 0
	}
	p.layout.segments = []*segment{s}
}

func (p *Program) planPaged(d demand, room paging.Room) error {
	rt, l := p.runtime, p.layout
	l.pagedFor = max(room.Budget, 1)
	// Found before anything runs, so that no run stops halfway for it.
	if l.largestStep = p.largestStep(d); l.largestStep > room.Budget {
		return rt.pager.OutOfMemory("the program's largest step", l.largestStep)
	}
	for i, res := range p.resources {
		if res.role == temporary {
			b, err := rt.memory.NewBuffer(res.buffer.Size(), memory.BufferOptions{Usage: res.buffer.Usage(), Label: "a temporary", Uninitialized: true})
			if err != nil {
				return err
			}
			l.temporaries, d.places[i] = append(l.temporaries, b), place{home: home{buffer: b}}
		}
	}
	target := room.Comfortable / segmentsInBudget
	if room.StepAtATime {
		target = 0
	}
	cuts := plan.Segments(p.accesses, d.buffers, target)
	var largest int64
	for _, cut := range cuts {
		largest = max(largest, cut.Bytes)
		l.segments = append(l.segments, p.newSegment(cut.First, cut.End, d.places))
	}
	keep := plan.Keep(p.accesses, d.buffers, cuts, room.Comfortable-2*largest)
	numbers := map[home]int{}
	for i, place := range d.places {
		numbers[place.home] = i
	}
	usedLater := map[home]bool{}
	for _, s := range slices.Backward(l.segments) {
		for j, h := range s.homes {
			i, u := numbers[h], &s.uses[j]
			u.Dies = d.buffers[i].Temporary && !usedLater[h]
			u.Leaves = u.Dies || !d.buffers[i].Temporary && !keep[i]
			usedLater[h] = true
		}
	}
	return nil
}

// dropLayout gives up all that the layout holds. The caller then frees the retired encodings.
func (p *Program) dropLayout() {
	rt, l := p.runtime, p.layout
	if l == nil {
		return
	}
	p.layout = nil
	delete(rt.programs, p)
	for _, s := range l.segments {
		rt.retired = append(rt.retired, s.encodings...)
	}
	for _, b := range l.temporaries {
		discard(b)
	}
	if len(l.arenaSizes) > 0 {
		rt.trimArenas()
	}
}

// discard closes a buffer of our own. That fails only inside a View, and we make none.
func discard(b *memory.Buffer) {
	if b != nil {
		_ = b.Close()
	}
}

// provideArenas makes the shared arenas large enough, but larger by no more than slack.
func (rt *Runtime) provideArenas(sizes []int64, slack int64) (err error) {
	for i, size := range sizes {
		if i == len(rt.arenas) {
			rt.arenas = append(rt.arenas, nil)
		}
		if a := rt.arenas[i]; a != nil && a.Size() >= size && a.Size()-size <= max(slack, 0) {
			slack -= a.Size() - size
			continue
		}
		discard(rt.arenas[i])
		options := memory.BufferOptions{Usage: memory.Activations, Label: "arena", Uninitialized: true, HostWriteOnly: true}
		if rt.arenas[i], err = rt.memory.NewBuffer(size, options); err != nil {
			return err
		}
	}
	return nil
}

// trimArenas closes those that are larger than any program still needs.
func (rt *Runtime) trimArenas() {
	needed := make([]int64, len(rt.arenas))
	for p := range rt.programs {
		for i := range min(len(needed), len(p.layout.arenaSizes)) {
			needed[i] = max(needed[i], p.layout.arenaSizes[i])
		}
	}
	for i, a := range rt.arenas {
		if a != nil && a.Size() > needed[i] {
			discard(a)
			rt.arenas[i] = nil
		}
	}
}
