package pipeline

import (
	"cmp"
	"context"
	"fmt"

	"github.com/scoria-gpu/scoria/internal/base/clock"
	"github.com/scoria-gpu/scoria/internal/driver/hal"
)

// Pending is a run that has been started. The zero value is one that has finished.
type Pending struct {
	program *Program
	done    hal.Stamp
	alone   bool // no earlier run was under way
	started bool
	mailbox *mailbox
	turn    uint64
}

// Run runs the program and waits for it. Args give each Binding its value, each placeholder its
// view, and each Input and Output its slice. If ctx ends first, what was submitted still runs.
func (p *Program) Run(ctx context.Context, args ...Arg) error {
	run, err := p.Start(ctx, args...)
	if err != nil {
		return err
	}
	return run.finish(ctx)
}

// Start is Run without the wait. Runs, reads and writes that come later are ordered
// after it, so only a run with outputs must be waited for, or else discarded.
// After an error nothing has run, unless it is [ErrPartlyRun].
func (p *Program) Start(ctx context.Context, args ...Arg) (Pending, error) {
	run, err := p.begin(ctx, args)
	if err != nil {
		return Pending{}, err
	}
	return run, nil
}

// begin's result says whether any of the program went to the device, even with an error.
func (p *Program) begin(ctx context.Context, args []Arg) (Pending, error) {
	if err := p.checkMade(); err != nil {
		return Pending{}, err
	}
	rt := p.runtime
	if err := rt.mu.lockUnless(ctx); err != nil {
		return Pending{}, err
	}
	defer rt.mu.Unlock()
	defer rt.trace("start", clock.Now())
	if err := cmp.Or(p.checkOpen(), ctx.Err(), firstMistake(args), p.checkOutputs(args)); err != nil {
		return Pending{}, err
	}
	if err := cmp.Or(rt.collectTimes(ctx, maxTimedInFlight), rt.boundRetired(ctx)); err != nil {
		return Pending{}, err
	}
	run := Pending{program: p, alone: rt.driver.Passed(rt.lastRun)}
	var err error
	if len(p.mailboxes.ports) == 0 {
		err = run.submit(ctx, args)
	} else {
		err = run.startWithMailbox(ctx, args)
	}
	if rt.lastRun = rt.lastRun.Join(run.done); err != nil && run.started {
		err = partlyRun{fmt.Errorf("pipeline: %v: %w", ErrPartlyRun, err)}
	}
	return run, err
}

func (run *Pending) startWithMailbox(ctx context.Context, args []Arg) error {
	p := run.program
	m, err := p.mailboxes.take()
	if err != nil {
		return err
	}
	defer func() { // also if a body given to Split panics
		if clear(p.args); run.mailbox == nil {
			m.release(m.turn)
		}
	}()
	awaited, err := m.fill(ctx, args)
	if err != nil {
		return err
	}
	p.args = append(p.args[:0], args...)
	for i, d := range p.mailboxes.ports {
		p.args = append(p.args, Bind(d.pinned, m.buffers[i]))
	}
	err = run.submit(ctx, p.args)
	if m.done = m.done.Join(run.done); awaited && err == nil {
		run.mailbox, run.turn = m, m.turn
	}
	return err
}

// Wait returns when the run has finished and its outputs are in their slices. If ctx
// ends first, the run goes on and keeps its memory, and Wait may be called again.
func (run Pending) Wait(ctx context.Context) error {
	if run.program == nil {
		return nil
	}
	rt := run.program.runtime
	defer rt.trace("wait", clock.Now())
	return insist(ctx, func() error {
		if err := rt.pager.Wait(ctx, run.done); err != nil || run.mailbox == nil {
			return err
		}
		return run.mailbox.deliver(ctx, run.turn)
	})
}

// Discard gives up the outputs of a run, which goes on, and frees their pinned memory. It
// does not wait, and does nothing after a successful Wait, so it may be deferred. A Wait after it fills no slice.
func (run Pending) Discard() {
	if run.mailbox != nil {
		run.mailbox.release(run.turn)
	}
}

// finish is the only wait of a run that has just started, and so can time it.
func (run Pending) finish(ctx context.Context) error {
	start := clock.Now()
	err := run.Wait(ctx)
	if err != nil {
		run.Discard()
	}
	if elapsed := clock.Since(start); err == nil && run.alone && elapsed > longSubmission {
		run.program.learnFrom(elapsed)
	}
	return err
}
