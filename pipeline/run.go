package pipeline

import (
	"context"

	"github.com/scoria-gpu/scoria/internal/exec/run"
)

// ErrPartlyRun is in the error of a run that stopped between two of its submissions, beside the cause. What it
// writes then holds the results of some steps and not of others. Any other run takes effect whole or not at all.
var ErrPartlyRun = run.ErrPartlyRun

// Pending is a run that has been started. The zero value is one that has finished.
type Pending struct{ run run.Pending }

// Run runs the program and waits for it. Args give each Binding its value, each placeholder its
// view, and each Input and Output its slice.
//
// If ctx ends first, a run that has not started never does. One that has goes on to its end, unless
// it writes only its own outputs and temporaries: that stops at its next submission.
func (p *Program) Run(ctx context.Context, args ...Arg) error {
	pending, err := p.begin(ctx, args, true)
	if err != nil {
		return err
	}
	return pending.run.Finish(ctx)
}

// Start is Run without the wait. Later runs, reads and writes of the same bytes are ordered
// after it, so only a run with outputs must be waited for, or else discarded.
// After an error nothing has run, unless it is [ErrPartlyRun].
func (p *Program) Start(ctx context.Context, args ...Arg) (Pending, error) {
	return p.start(ctx, args, false)
}

func (p *Program) start(ctx context.Context, args []Arg, waits bool) (Pending, error) {
	pending, err := p.begin(ctx, args, waits)
	if err != nil {
		return Pending{}, err
	}
	return pending, nil
}

// begin's result says whether any of the program went to the device, even with an error.
func (p *Program) begin(ctx context.Context, args []Arg, waits bool) (Pending, error) {
	if err := p.engine().CheckMade(); err != nil {
		return Pending{}, err
	}
	r, err := p.engine().NewRun()
	if err != nil {
		return Pending{}, err
	}
	for i := range args {
		r.Give(&args[i].arg)
	}
	pending, err := r.Start(ctx, waits)
	return Pending{pending}, err
}

// Wait returns when the run has finished and its outputs are in their slices. If ctx
// ends first, the run goes on and keeps its memory, and Wait may be called again.
func (p Pending) Wait(ctx context.Context) error { return p.run.Wait(ctx) }

// Discard gives up the outputs of a run, which goes on, and frees their pinned memory. It
// does not wait, and does nothing after a successful Wait, so it may be deferred. A Wait after it fills no slice.
func (p Pending) Discard() { p.run.Discard() }
