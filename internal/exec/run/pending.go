package run

import (
	"context"
	"time"

	"github.com/scoria-gpu/scoria/internal/base/clock"
	"github.com/scoria-gpu/scoria/internal/driver/hal"
)

// Pending is what a pipeline.Pending holds. The zero value has finished.
type Pending struct {
	Started bool

	program *Program
	done    hal.Stamp
	rest    *rest // in place of done
	mailbox *mailbox
	turn    uint64
	timing  *timing
	watch   *watch
	// aloneSince is when a run began that has the device to itself.
	aloneSince time.Time
	passes     float64
}

// Wait returns when the run has finished and its outputs are in their slices.
func (p Pending) Wait(ctx context.Context) error {
	if p.program == nil {
		return nil
	}
	e := p.program.engine
	if e.tracing.Load() != nil {
		defer e.Trace("wait", clock.Now())
	}
	if p.rest != nil {
		select {
		case <-p.rest.over:
		case <-ctx.Done():
			return ctx.Err()
		}
		if p.done = p.rest.done; p.rest.failure.Err != nil {
			p.rest.failure.Reported.Store(true)
			return p.rest.failure.Err
		}
	}
	if p.watch != nil {
		if err := p.watch.wait(ctx); err != nil {
			if ctx.Err() == nil {
				p.Discard()
			}
			return err
		}
	}
	return Insist(ctx, func() error {
		err := e.memory.Wait(ctx, p.done)
		if err == nil && p.timing != nil {
			err = e.reportTime(p.timing)
		}
		if err != nil || p.mailbox == nil {
			return err
		}
		return p.mailbox.deliver(ctx, p.turn)
	})
}

// Discard gives up the outputs.
func (p Pending) Discard() {
	if p.mailbox != nil {
		p.mailbox.giveUp(p.turn)
	}
}

// Finish is the only wait of a run that has just started, and so can time it.
func (p Pending) Finish(ctx context.Context) error {
	if err := p.Wait(ctx); err != nil {
		p.Discard()
		return err
	}
	if !p.aloneSince.IsZero() {
		if elapsed := clock.Since(p.aloneSince); elapsed > longSubmission {
			p.program.LearnFrom(time.Duration(float64(elapsed) / p.passes))
		}
	}
	return nil
}
