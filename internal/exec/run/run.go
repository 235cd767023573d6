package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/scoria-gpu/scoria/internal/base/clock"
	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/mem"
	"github.com/scoria-gpu/scoria/internal/mem/residency"
)

const (
	// maxReplans bounds the plans that one run tries.
	maxReplans = 8
	// maxIdleRuns bounds those that a program keeps for their memory.
	maxIdleRuns = 8
)

// Run is one run of a program, from its arguments to its last submission. It is then used again, so that a replay allocates nothing.
type Run struct {
	program *Program
	// It arrived with its call, and started with its first submission.
	arrived, started time.Time
	// alone says that no other run was under way, and manyRetired that its caller may be far ahead of the device.
	alone, manyRetired bool
	// waits says that its caller will wait for it, and so loses nothing by being held back.
	waits bool

	args       []Arg
	arguments  []argument // by input
	rooms      []int64    // what each argument's buffer takes of the budget
	bound      map[*mem.Buffer]bool
	values     []byte
	semaphores semaphores
	timing     *timing

	claim   mem.Claim
	claimed bool
	reach   *reach
	layout  *layout
	lease   lease
	arenas  []*mem.Buffer
	mailbox *mailbox
	tracing *Tracing

	next       int // the segment to submit
	branching  branching
	shares     float64 // of the segments that were submitted
	holding    bool
	uses       []mem.Use
	usesOf     *layout      // a resident one, whose uses they still are
	ownLast    hal.Stamp    // the oldest of the program's recent submissions
	regions    []hal.Region // by home
	submission submission
	after      hal.Stamp
	done       hal.Stamp
}

// NewRun must be followed by Start.
func (p *Program) NewRun() (*Run, error) {
	e := p.engine
	if err := e.Err(); err != nil {
		return nil, err
	}
	e.mu.Lock()
	defer e.unlock()
	if p.closed {
		return nil, errProgramClosed
	} else if e.closed {
		return nil, errDeviceClosed
	}
	var r *Run
	if last := len(p.idle) - 1; last >= 0 {
		r, p.idle = p.idle[last], p.idle[:last]
	} else {
		inputs := len(p.inputs)
		r = &Run{program: p, arguments: make([]argument, inputs), rooms: make([]int64, inputs), bound: map[*mem.Buffer]bool{}, values: make([]byte, p.valueBytes)}
	}
	e.countFinished(1)
	stats := &e.scheduler.stats
	r.reach, r.tracing, r.alone, r.manyRetired = p.reach, e.joinTracing(), stats.Waiting+stats.InFlight == 0, len(e.encodings.retired) >= maxRetired
	e.runs++
	stats.Waiting++
	return r, nil
}

// Start returns once the run is sure to take effect, and its place in the order is fixed.
// Its result says whether any of the program went to the device, even with an error.
func (r *Run) Start(ctx context.Context, waits bool) (pending Pending, err error) {
	e := r.program.engine
	if r.arrived, r.waits = clock.Now(), waits; r.tracing != nil {
		defer e.Trace("start", r.arrived)
	}
	goesOn := false
	defer func() { // also if a body given to Split panics
		if !goesOn {
			r.end(ctx, err == nil && pending.program != nil)
		}
	}()
	if err := cmp.Or(ctx.Err(), r.applyArgs()); err != nil {
		return Pending{}, err
	}
	if err := r.begin(ctx); err != nil {
		return Pending{}, err
	}
	pending = Pending{program: r.program, Started: true, timing: r.timing}
	if m := r.mailbox; m != nil && m.awaited {
		pending.mailbox, pending.turn = m, m.turn
	}
	// An app may count on all of a run being in its queue.
	if goesOn = r.isUnfinished() && !waits && !r.layout.Paged && e.appOrder == nil; !goesOn {
		err = r.finish(ctx)
		goesOn = err != nil && errors.Is(err, ctx.Err()) && r.reach.writesShared
	}
	if pending.done = r.done; goesOn {
		pending.rest = &rest{over: make(chan struct{})}
	}
	if m := r.mailbox; (goesOn || err == nil) && !waits && m != nil && m.owner.reportPort() >= 0 {
		pending.watch = pending.watchFor(m)
	}
	switch {
	case goesOn:
		go r.finishAlone(context.WithoutCancel(ctx), pending.rest)
	case err == nil:
		// The time of a run that waits for an app says nothing about its steps.
		if r.alone && !r.semaphores.any() {
			pending.aloneSince, pending.passes = r.started, r.passes()
		}
	case errors.Is(err, ctx.Err()):
		return Pending{Started: true}, err // nothing that others can see has changed
	default:
		return Pending{Started: true}, PartlyRun(fmt.Errorf("pipeline: %v: %w", ErrPartlyRun, err))
	}
	return pending, nil
}

// begin takes the run up to its first submission.
func (r *Run) begin(ctx context.Context) error {
	e := r.program.engine
	r.setTouches(r.reach)
	room, err := r.claim.Start(ctx, e.memory)
	if r.claimed = err == nil; err != nil {
		return err
	}
	if err := cmp.Or(r.collectTraced(ctx), r.boundRetired(ctx)); err != nil {
		return err
	}
	for tries := 1; ; tries++ {
		if err = r.prepare(ctx, room); err == nil {
			err = r.submitFirst(ctx)
		}
		if err == nil {
			return nil
		}
		// The budget may have changed since: by the driver's, or by what it has just refused.
		last := room
		if room = r.claim.Room(); !r.claimed || tries == maxReplans || room.Budget == last.Budget && err != errReachGrew {
			return err
		}
		r.claim.Release(false)
		r.holding = false
		e.mu.Lock()
		r.letLayoutGo()
		e.unlock()
	}
}

var errReachGrew = errors.New("pipeline: a body given to Split keeps using other buffers")

// prepare gives the run a layout for the room that there is now, memory for its temporaries, and its inputs.
func (r *Run) prepare(ctx context.Context, room residency.Room) (err error) {
	p := r.program
	if r.layout, err = p.useLayout(ctx, room, r.rooms); err != nil {
		return err
	}
	if r.layout.reach != r.reach { // its steps touch what those within the device's limit do not
		r.claim.End(ctx, false)
		r.setTouches(r.layout.reach)
		_, err = r.claim.Start(ctx, p.engine.memory)
		r.claimed = err == nil
		return cmp.Or(err, errReachGrew)
	}
	if err := r.takeLease(ctx, room); err != nil || r.mailbox != nil || len(p.mailboxes.ports) == 0 {
		return err
	}
	if r.mailbox, err = p.mailboxes.take(); err != nil {
		return err
	}
	for i, d := range p.mailboxes.ports {
		if number, used := p.whole.numbers[d.Pinned]; used {
			r.arguments[p.whole.resources[number].input].buffer = r.mailbox.buffers[i]
		}
	}
	if err = r.mailbox.fill(ctx, r.args, r.waits); err != nil {
		r.mailbox.endRun(hal.Stamp{}, false)
		r.mailbox = nil
	}
	return err
}

func (r *Run) isUnfinished() bool {
	return r.next < len(r.layout.Segments) || r.branching.undecided != nil
}

// finish makes the submissions after the first. After an error it may be called again.
func (r *Run) finish(ctx context.Context) error {
	for r.isUnfinished() {
		if err := Insist(ctx, func() error { return r.advance(ctx) }); err != nil {
			return err
		}
	}
	if len(r.semaphores.signals.all) == 0 {
		return nil
	}
	return Insist(ctx, func() error {
		done, err := r.claim.Submit(&r.semaphores.signals, hal.Stamp{})
		r.done = r.done.Join(done)
		return err
	})
}

// passes is how many times over the run has done the work of its layout, and at least once.
func (r *Run) passes() float64 {
	if r.shares <= r.layout.Shares {
		return 1
	}
	return r.shares / r.layout.Shares
}

func (r *Run) advance(ctx context.Context) error {
	if r.branching.undecided != nil {
		return r.decide(ctx)
	}
	return r.submitNext(ctx)
}

// rest is the submissions of a run that go on after its caller has returned.
type rest struct {
	over    chan struct{}
	done    hal.Stamp
	failure mem.Spoilage
}

func (r *Run) finishAlone(ctx context.Context, rest *rest) {
	defer close(rest.over)
	err := r.finish(ctx)
	if rest.done = r.done; err != nil {
		rest.failure.Err = PartlyRun(fmt.Errorf("pipeline: %v, after its caller had returned: %w", ErrPartlyRun, err))
		r.claim.Spoil(&rest.failure)
		r.program.engine.config.Logger.Error("run stopped partway", "error", err)
	}
	r.end(ctx, err == nil)
}

func (r *Run) letLayoutGo() {
	if r.layout != nil {
		r.returnLease()
		r.layout.letGo()
		r.layout = nil
	}
}

// end gives back all that the run has.
func (r *Run) end(ctx context.Context, succeeded bool) {
	p, e := r.program, r.program.engine
	if r.claimed {
		r.claim.End(ctx, r.layout != nil && r.next > 0 && !r.isUnfinished())
	}
	if r.mailbox != nil {
		r.mailbox.endRun(r.done, succeeded)
	}
	e.mu.Lock()
	defer e.unlock()
	if s := &e.scheduler; r.started.IsZero() {
		s.stats.Waiting--
	} else {
		s.ends = append(s.ends, r.done)
	}
	r.letLayoutGo()
	r.leaveTracing()
	if r.reset(); !p.closed && len(p.idle) < maxIdleRuns {
		p.idle = append(p.idle, r)
	}
	e.runs--
	e.mu.Broadcast()
}

// reset keeps the memory, and nothing of the caller's.
func (r *Run) reset() {
	clear(r.args)
	clear(r.arguments)
	if len(r.bound) > 0 {
		clear(r.bound)
	}
	r.args, r.semaphores.waits.all, r.semaphores.signals.all = r.args[:0], r.semaphores.waits.all[:0], r.semaphores.signals.all[:0]
	r.timing, r.mailbox, r.claimed, r.holding, r.next, r.shares = nil, nil, false, false, 0, 0
	r.branching.reset()
	r.started, r.after, r.done = time.Time{}, hal.Stamp{}, hal.Stamp{}
}
