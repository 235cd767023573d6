package pipeline

import (
	"cmp"
	"context"
	"slices"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/exec/plan"
	"github.com/scoria-gpu/scoria/internal/paging"
	"github.com/scoria-gpu/scoria/memory"
)

// layout is a program's plan for one amount of room. A program that fits has its
// temporaries in the shared arenas, and is one segment unless it is long. One that does
// not is paged: it is several, and its large buffers come to the device in windows.
type layout struct {
	segments []*segment
	shared   encodings // in place of the segments' own, if there are many
	room     paging.Room
	outdated bool
	// whole is what the program takes as one segment, and arguments the sizes of its parameters' buffers.
	whole      int64
	arguments  map[*memory.Buffer]int64
	arenaSizes []int64

	paged       bool
	largestStep int64
	unproven    int64 // the largest segment, until the driver has given that much
	temporaries []*memory.Buffer
}

// home is a buffer, which may differ from run to run, or a window on it.
type home struct {
	arena       int // from 1
	parameter   *resource
	buffer      *memory.Buffer
	start, size int64 // of the window
}

// place is where a resource's bytes are: at an offset in a home, or for a value, in the run's slot.
type place struct {
	home
	offset  int64
	isValue bool
}

// demand is what a program needs to be resident.
type demand struct {
	places                 []place
	arenaSizes             []int64
	arenas, whole, largest int64
}

func deviceBytes(b *memory.Buffer) int64 {
	if b.Usage() == memory.Binding || b.Usage() == memory.Transfer || b.IsWrapped() {
		return 0
	}
	return units.RoundUp(b.Size(), paging.Granule)
}

// wholeBuffers counts a parameter as all of its argument's buffer, if it has one yet.
func (p *Program) wholeBuffers() []plan.Buffer {
	buffers := make([]plan.Buffer, len(p.resources))
	for i, res := range p.resources {
		buffers[i] = plan.Buffer{Size: deviceBytes(res.actual()), Temporary: res.role == temporary}
	}
	return buffers
}

// namedPlaces places all but the temporaries.
func (p *Program) namedPlaces() []place {
	places := make([]place, len(p.resources))
	for i := range p.resources {
		switch res := &p.resources[i]; res.role {
		case fixed:
			places[i].buffer = res.buffer
		case parameter:
			places[i].parameter = res
		case value:
			places[i].offset, places[i].isValue = res.offset, true
		}
	}
	return places
}

func (p *Program) demand() demand {
	buffers, d := p.wholeBuffers(), demand{places: p.namedPlaces()}
	d.arenaSizes = p.packTemporaries(buffers, d.places)
	for _, size := range d.arenaSizes {
		d.arenas += size
	}
	for i, b := range buffers {
		if d.largest = max(d.largest, b.Size); b.Temporary && d.places[i].arena == 0 {
			d.arenas += b.Size
		} else if !b.Temporary {
			d.whole += b.Size
		}
	}
	d.whole += d.arenas
	return d
}

func mustPage(whole int64, room paging.Room) bool {
	return room.StepAtATime || room.Spills && whole > room.Budget
}

func sameStrategy(a, b paging.Room) bool {
	return a.Spills == b.Spills && a.StepAtATime == b.StepAtATime && a.Chunk == b.Chunk
}

// suits is lenient about a paged layout, because the driver's budget drifts all the time.
func (l *layout) suits(room paging.Room) bool {
	drift := max(room.Budget-l.room.Budget, l.room.Budget-room.Budget)
	return sameStrategy(l.room, room) && mustPage(l.whole, room) == mustPage(l.whole, l.room) &&
		(!l.paged || drift <= l.room.Budget/16 && l.largestStep <= room.Budget)
}

// argumentsGrew reports a view of a larger buffer than was planned for.
func (p *Program) argumentsGrew() bool {
	return slices.ContainsFunc(p.inputs, func(i int) bool {
		res := &p.resources[i]
		return res.role == parameter && deviceBytes(res.actual()) > p.layout.arguments[res.buffer]
	})
}

// prepare plans the program for the room that there is now, and gives it its arenas.
func (p *Program) prepare(room paging.Room) error {
	if err := p.replan(room); err != nil {
		return err
	}
	return p.runtime.provideArenas(p.layout.arenaSizes, room.Budget-p.layout.whole)
}

// replan does nothing if the last plan still holds.
func (p *Program) replan(room paging.Room) error {
	if l := p.layout; l != nil && !l.outdated && l.suits(room) && !p.argumentsGrew() {
		return nil
	}
	rt := p.runtime
	p.dropLayout()
	rt.freeRetired()
	p.layout, rt.programs[p] = &layout{room: room, arguments: map[*memory.Buffer]int64{}}, struct{}{}
	planned := false
	defer func() { // also if a body given to Split panics, or the next run would have no steps
		if !planned {
			p.dropLayout()
		}
	}()
	err := p.plan(room)
	planned = err == nil
	return err
}

func (p *Program) plan(room paging.Room) error {
	rt, l := p.runtime, p.layout
	if err := p.cut(rt.deviceLimit()); err != nil {
		return err
	}
	for _, i := range p.inputs {
		if res := p.resources[i]; res.role == parameter {
			l.arguments[res.buffer] = deviceBytes(res.actual())
		}
	}
	d := p.demand()
	l.whole = d.whole
	// Under Streaming, what is larger than a chunk passes through if it can be cut.
	if must := mustPage(d.whole, room) || d.largest > rt.largestAllocation(); must || room.Chunk > 0 && d.largest > room.Chunk {
		c, err := p.cutForPaging(room)
		if err != nil {
			return err
		}
		if must || len(c.windows) > 0 {
			return cmp.Or(p.planPaged(c, room), compileAll(context.Background(), p.steps))
		}
		if err := p.cut(rt.deviceLimit()); err != nil {
			return err
		}
		d = p.demand()
	}
	l.arenaSizes, l.segments = d.arenaSizes, p.schedule(p.accesses, 0, len(p.steps), d.places)
	rt.claimArenas(l.arenaSizes)
	usedLater := map[home]bool{}
	for _, s := range slices.Backward(l.segments) {
		for i, h := range s.homes {
			s.uses[i].Dies, usedLater[h] = h.arena > 0 && !usedLater[h], true
		}
	}
	return compileAll(context.Background(), p.steps) // a body given to Split may have chosen another kernel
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
		rt.retired = append(rt.retired, s.own...)
	}
	rt.retired = append(rt.retired, l.shared...)
	for _, b := range l.temporaries {
		discard(b)
	}
	rt.releaseArenas(l.arenaSizes)
}

// discard closes a buffer of our own, or nil. That fails only inside a View, and we make none.
func discard(b *memory.Buffer) { _ = b.Close() }
