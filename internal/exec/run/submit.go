package run

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/scoria-gpu/scoria/internal/base/clock"
	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/exec/plan"
	"github.com/scoria-gpu/scoria/internal/mem"
	"github.com/scoria-gpu/scoria/internal/mem/residency"
	"github.com/scoria-gpu/scoria/vk"
)

// triesOnceStarted outlasts a passing failure of the driver, where giving up would leave data half changed.
const triesOnceStarted = 4

// ErrPartlyRun is pipeline.ErrPartlyRun.
var ErrPartlyRun = errors.New("the run stopped partway")

type partlyRun struct{ error }

func (e partlyRun) Unwrap() []error { return []error{e.error, ErrPartlyRun} }

// PartlyRun returns an error with the same text that is also ErrPartlyRun.
func PartlyRun(err error) error { return partlyRun{err} }

// Insist tries again after a pause while the driver fails, unless the work has had an effect.
func Insist(ctx context.Context, try func() error) error {
	err := try()
	for tries := 1; tries < triesOnceStarted && mayPass(err) && ctx.Err() == nil; tries++ {
		time.Sleep(time.Duration(tries) * time.Millisecond)
		err = try()
	}
	return err
}

func mayPass(err error) bool {
	return (errors.Is(err, vk.ErrOutOfMemory) || errors.Is(err, vk.ErrDriverFailed)) && !errors.Is(err, ErrPartlyRun)
}

// submission is what a run hands to the driver next.
type submission struct {
	driver    hal.Device
	commands  hal.Commands
	stopwatch *stopwatch
}

// Submit implements transfer.Submitter.
func (s *submission) Submit(after hal.Stamp) (hal.Stamp, error) {
	if w := s.stopwatch; w != nil {
		return s.driver.SubmitBetween(w.start, s.commands, w.stop, after)
	}
	return s.driver.Submit(s.commands, after)
}

func (r *Run) submitFirst(ctx context.Context) error {
	e := r.program.engine
	if err := r.prove(ctx); err != nil {
		return err
	}
	if len(r.semaphores.waits.all) > 0 {
		done, err := r.claim.Submit(&r.semaphores.waits, hal.Stamp{})
		if err != nil {
			return err
		}
		r.done = done
		e.noteWaitForApp(done)
	}
	if r.isUnfinished() {
		return r.submitNext(ctx)
	}
	e.mu.Lock()
	defer e.unlock()
	r.noteStart(clock.Now())
	return nil
}

// prove takes the room of a new layout's largest segment once. A driver that gives less than
// it reports then refuses while the program can still be planned again, and not halfway through.
func (r *Run) prove(ctx context.Context) error {
	e, l := r.program.engine, r.layout
	if l.proven.Load() {
		return nil
	}
	var uses []mem.Use
	for rest := l.Need; rest > 0; rest -= e.largestAllocation() {
		b, err := e.memory.NewBuffer(min(rest, e.largestAllocation()), mem.Options{Usage: residency.Scratch, Label: "a step"})
		if err != nil {
			return err
		}
		defer discard(b)
		uses = append(uses, mem.Use{Buffer: b})
	}
	_, err := r.claim.Hold(ctx, uses, mem.Terms{Need: l.Need, Paging: l.paging})
	r.claim.Release(false)
	l.proven.Store(err == nil)
	return err
}

func (r *Run) submitNext(ctx context.Context) error {
	e, l := r.program.engine, r.layout
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := r.hold(ctx); err != nil {
		return err
	}
	encoding, err := r.encoded(ctx)
	if err != nil {
		return err
	}
	if l.IsLong() {
		if err = e.takeTurn(ctx); err == nil {
			defer e.endTurn()
		}
	} else if r.waits { // so that a run which is given up meanwhile never starts
		err = e.holdBack(ctx, r.ownLast)
	}
	var done hal.Stamp
	if err == nil {
		done, err = r.submit(ctx, encoding)
	}
	if r.returnEncoding(encoding, done); err != nil {
		return err
	}
	r.shares, r.branching.undecided = r.shares+l.Segments[r.next].Share, l.Segments[r.next].Branch
	if r.done, r.next = r.done.Join(done), r.next+1; l.Paged {
		r.claim.Release(true)
		r.holding = false
	}
	return nil
}

func (r *Run) submit(ctx context.Context, encoding *encoding) (done hal.Stamp, err error) {
	e, s := r.program.engine, &r.submission
	if s.driver, s.commands, s.stopwatch = e.driver, encoding.commands, nil; r.timing != nil {
		if s.stopwatch, err = e.takeStopwatch(); err != nil {
			return done, err
		}
		defer func() { e.returnStopwatch(s.stopwatch, r.timing, done) }()
	}
	if err := ctx.Err(); err != nil {
		return done, err
	}
	encoding.submitted = clock.Now()
	return r.claim.Submit(s, r.after)
}

// hold brings to the device the next segment's homes, or all if the program is not paged.
func (r *Run) hold(ctx context.Context) (err error) {
	if r.holding {
		return nil
	}
	l := r.layout
	planned, terms := l.Uses, mem.Terms{Need: l.Need, Last: true}
	if l.Paged {
		planned, terms.Paging, terms.Last = l.Segments[r.next].Uses, l.paging, r.next == len(l.Segments)-1 && l.Segments[r.next].Branch == nil
	}
	if r.usesOf == l {
		for _, home := range l.varying {
			r.setUse(&r.uses[home], &planned[home])
		}
	} else {
		r.uses, r.usesOf = slices.Grow(r.uses[:0], len(planned))[:len(planned)], nil
		for i := range planned {
			r.setUse(&r.uses[i], &planned[i])
		}
		if !l.Paged {
			r.usesOf = l
		}
	}
	if r.after, err = r.claim.Hold(ctx, r.uses, terms); err != nil {
		return err
	}
	r.holding, r.regions = true, slices.Grow(r.regions[:0], len(l.Homes))[:len(l.Homes)]
	for i := range planned {
		home, region := planned[i].Home, r.uses[i].Region
		if h := &l.Homes[home]; len(r.bound) > 0 && h.Arena == 0 && h.Window.Size == 0 && l.resources[h.Buffer].role == parameter {
			res := &l.resources[h.Buffer]
			region = region.Slice(r.arguments[res.input].offset, res.buffer.Size())
		}
		r.regions[home] = region
	}
	return nil
}

// setUse names the buffer, which may differ from run to run.
func (r *Run) setUse(u *mem.Use, planned *plan.Use) {
	l := r.layout
	h := &l.Homes[planned.Home]
	*u = mem.Use{
		Part: h.Window, Writes: planned.Writes, Overwrites: planned.Overwrites, Once: planned.Once,
		Spent: planned.Spent, Dies: planned.Dies, Leaves: planned.Leaves, Stays: planned.Stays,
	}
	if h.Arena > 0 {
		u.Buffer = r.arenas[h.Arena-1]
		return
	}
	switch res := &l.resources[h.Buffer]; res.role {
	case temporary:
		u.Buffer = l.temporaries[h.Buffer]
	case parameter:
		a := r.arguments[res.input]
		if u.Buffer = a.buffer; h.Window.Size > 0 {
			u.Part = h.Window.Shifted(a.offset)
		} else if res.buffer.Size() < a.buffer.Size() {
			u.Overwrites = false
		}
	default:
		u.Buffer = res.buffer
	}
}
