package run

import (
	"context"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"github.com/scoria-gpu/scoria/internal/base/clock"
	"github.com/scoria-gpu/scoria/internal/exec/compile"
	"github.com/scoria-gpu/scoria/internal/exec/plan"
	"github.com/scoria-gpu/scoria/internal/mem"
	"github.com/scoria-gpu/scoria/internal/mem/residency"
)

// layout is a plan with what its runs need: buffers for a paged program's temporaries, and encodings.
// It outlives its place in the program until the last run that uses it has been submitted.
type layout struct {
	draft
	engine    *Engine
	room      residency.Room
	arguments []int64
	reach     *reach
	// temporaries are by resource. Each has a buffer of its own, which can be spilled.
	temporaries map[int]*mem.Buffer
	paging      *mem.Paging // apart, since memory remembers it for longer than the layout lasts
	// varying are the homes whose buffers differ from run to run: arenas, and whole arguments.
	varying []int
	// proven says that the driver has given the room of the largest segment.
	proven atomic.Bool

	// The rest is guarded by the engine's monitor.
	encodings []encodings // of each segment, or if those are many, one list for all
	users     int         // the program is one while the layout is its own
	leased    bool        // the temporaries are a run's
	outdated  bool
	// whenDropped lets it go if its program is collected without a Close. So it must not lead to that.
	whenDropped runtime.Cleanup
}

// suits is lenient about a paged layout, because the driver's budget drifts all the time.
func (l *layout) suits(room residency.Room, arguments []int64) bool {
	for i, bytes := range arguments {
		if bytes > l.arguments[i] {
			return false
		}
	}
	if l.outdated || !room.PagesLike(l.room) {
		return false
	}
	drift := max(room.Budget-l.room.Budget, l.room.Budget-room.Budget)
	return room.MustPage(l.whole) == l.room.MustPage(l.whole) && (!l.Paged || drift <= l.room.Budget/16 && l.Need <= room.Budget)
}

// useLayout plans the program if its last plan does not hold. The caller must let the result go.
// With no arguments, those of the last plan count.
func (p *Program) useLayout(ctx context.Context, room residency.Room, arguments []int64) (*layout, error) {
	e := p.engine
	e.mu.Lock()
	defer e.unlock()
	fits := func() bool { return p.layout != nil && p.layout.suits(room, arguments) }
	if err := e.mu.Await(ctx, func() bool { return fits() || !p.planning }); err != nil {
		return nil, err
	}
	if fits() {
		p.layout.users++
		return p.layout, nil
	}
	pl, again := planner{p, room, slices.Clone(arguments), p.slowness}, p.layout != nil
	if arguments == nil && again {
		pl.arguments = p.layout.arguments
	}
	for i := len(pl.arguments); i < len(p.inputs); i++ {
		pl.arguments = append(pl.arguments, p.inputs[i].buffer.DeviceBytes())
	}
	p.dropLayout()
	p.planning = true
	defer func() { // also if a body given to Split panics
		p.planning = false
		e.mu.Broadcast()
	}()
	l, err := pl.newLayoutUnlocked(ctx, again)
	if err != nil {
		return nil, err
	}
	if p.reach, l.users = p.reachWith(p.reach, l.cut), 1; !p.closed && !e.closed {
		p.layout, l.users, l.whenDropped = l, 2, runtime.AddCleanup(p, (*layout).lockAndLetGo, l)
	}
	l.reach, e.layouts[l] = p.reach, struct{}{}
	e.arenas.claim(l.ArenaSizes)
	return l, nil
}

func (pl planner) newLayoutUnlocked(ctx context.Context, again bool) (*layout, error) {
	e, start := pl.engine, clock.Now()
	e.unlock()
	defer e.mu.Lock()
	d, err := pl.plan(ctx)
	if err != nil {
		return nil, err
	}
	if again || d.Paged {
		e.logPlan(d, pl.room, again, clock.Since(start))
	}
	if err := compile.All(ctx, d.kernels); err != nil { // a body given to Split may have chosen another kernel
		return nil, err
	}
	l := &layout{draft: d, engine: e, room: pl.room, arguments: pl.arguments, paging: &mem.Paging{Ring: d.Ring}}
	if l.encodings = make([]encodings, 1); len(l.Segments) <= maxSegmentsKeptEncoded {
		l.encodings = make([]encodings, len(l.Segments))
	}
	for i, h := range l.Homes {
		if h.Arena > 0 || h.Window.Size == 0 && l.resources[h.Buffer].role == parameter {
			l.varying = append(l.varying, i)
		}
	}
	l.proven.Store(!l.Paged || !pl.room.Spills() || len(l.Segments) == 1)
	return l, l.makeTemporaries()
}

func (e *Engine) logPlan(d draft, room residency.Room, again bool, took time.Duration) {
	message := "planned"
	if again {
		message = "planned again"
	}
	e.config.Logger.Info(message, "strategy", room.Strategy.String(), "budget", room.Budget, "bytes", d.whole,
		"paged", d.Paged, "submissions", len(d.Segments), "time", took)
}

func (l *layout) makeTemporaries() error {
	for _, h := range l.Homes {
		res := l.resources[h.Buffer]
		if !l.Paged || res.role != temporary || l.temporaries[h.Buffer] != nil {
			continue
		}
		b, err := l.engine.memory.NewBuffer(res.buffer.Size(), mem.Options{Usage: res.buffer.Usage(), Label: "a temporary", Uninitialized: true, HostWriteOnly: true})
		if err != nil {
			for _, made := range l.temporaries {
				discard(made)
			}
			return err
		}
		if l.temporaries == nil {
			l.temporaries = map[int]*mem.Buffer{}
		}
		l.temporaries[h.Buffer] = b
	}
	return nil
}

func (p *Program) dropLayout() {
	if l := p.layout; l != nil {
		l.whenDropped.Stop()
		p.layout = nil
		l.letGo()
	}
}

func (l *layout) letGo() {
	if l.users--; l.users == 0 {
		l.free()
		l.engine.freeRetired()
	}
}

func (l *layout) lockAndLetGo() {
	l.engine.mu.Lock()
	defer l.engine.unlock()
	l.letGo()
}

func (l *layout) free() {
	e := l.engine
	if _, open := e.layouts[l]; !open {
		return
	}
	delete(e.layouts, l)
	for _, all := range l.encodings {
		e.encodings.retired = append(e.encodings.retired, all...)
	}
	for _, b := range l.temporaries {
		e.garbage = append(e.garbage, b)
	}
	e.arenas.unclaim(l.ArenaSizes)
	e.trimArenas()
}

// Programs are cut by an estimate of their work at first, and by the clock once a run has shown it to be low.
const longSubmission, shortSubmission = 500 * time.Millisecond, 100 * time.Millisecond

// LearnFrom takes the time of a run that had the device to itself. The next run is cut finer if it was long.
func (p *Program) LearnFrom(elapsed time.Duration) {
	p.engine.mu.Lock()
	defer p.engine.unlock()
	l := p.layout
	if l == nil || l.Paged || !slices.ContainsFunc(l.Segments, func(s plan.Segment) bool { return len(s.Turns) > 1 }) ||
		elapsed < longSubmission*time.Duration(len(l.Segments)) {
		return
	}
	p.slowness, l.outdated = max(l.Slowness, 1)*float64(elapsed)/float64(shortSubmission)/l.Shares, true
}
