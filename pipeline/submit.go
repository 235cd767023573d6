package pipeline

import (
	"context"
	"errors"
	"time"

	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/vk"
)

const (
	// maxReplans bounds the plans that one run tries.
	maxReplans = 8
	// triesOnceStarted outlasts a passing failure of the driver, where giving up would leave data half changed.
	triesOnceStarted = 4
)

// ErrPartlyRun is in the error of a run that stopped between two of its submissions, beside the cause. What it
// writes then holds the results of some steps and not of others. Any other run takes effect whole or not at all.
var ErrPartlyRun = errors.New("the run stopped partway")

// partlyRun is an error that is also ErrPartlyRun.
type partlyRun struct{ error }

func (e partlyRun) Unwrap() []error { return []error{e.error, ErrPartlyRun} }

// insist tries again after a pause while the driver fails, unless the work has had an effect.
func insist(ctx context.Context, try func() error) error {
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

func (run *Pending) submit(ctx context.Context, args []Arg) (err error) {
	p, pager := run.program, run.program.runtime.pager
	if err := p.applyArgs(args); err != nil {
		return err
	}
	for tries := 1; ; tries++ {
		room := pager.Room(p.uses)
		if err = p.prepare(room); err == nil {
			err = run.submitBetweenSemaphores(ctx, args)
		}
		// The budget may have changed since: by another goroutine, or by what the driver has just refused.
		if err == nil || run.started || tries == maxReplans || pager.Room(p.uses).Budget == room.Budget {
			return err
		}
	}
}

func (run *Pending) submitBetweenSemaphores(ctx context.Context, args []Arg) error {
	rt := run.program.runtime
	waited, err := rt.synchronize(ctx, args, false)
	if err != nil {
		return err
	}
	if run.done, run.started, err = run.program.submit(ctx); err != nil {
		return err
	}
	var signalled hal.Stamp
	err = insist(ctx, func() (err error) {
		signalled, err = rt.synchronize(ctx, args, true)
		return err
	})
	// The time of a run that waits for an app says nothing about its steps.
	run.done, run.alone = run.done.Join(waited).Join(signalled), run.alone && waited == hal.Stamp{}
	return err
}

// submit also reports whether any of the program has gone to the device.
func (p *Program) submit(ctx context.Context) (done hal.Stamp, started bool, err error) {
	pager := p.runtime.pager
	if len(p.layout.segments) > 1 {
		// Found before anything runs, as it is when the program is one segment.
		if err := p.checkBuffers(); err != nil {
			return done, false, err
		}
		if err := p.probe(ctx); err != nil {
			return done, false, err
		}
	}
	for i, s := range p.layout.segments {
		s.resolve()
		try := func() error {
			if err := s.awaitEncoding(ctx); err != nil {
				return err
			}
			stamp, err := pager.Submit(ctx, s.uses, s)
			done = done.Join(stamp)
			return err
		}
		if i == 1 && !p.layout.paged && len(p.layout.segments) <= maxSegmentsKeptEncoded {
			ctx = context.WithoutCancel(ctx) // the rest takes a moment to submit, and the data then stays whole
		}
		if i == 0 {
			err = try()
		} else if err = ctx.Err(); err == nil {
			err = insist(ctx, try)
		}
		if err != nil {
			return done, i > 0, err
		}
	}
	// The run is under way whatever becomes of this, and the next one evicts what is left.
	_ = pager.Finish(ctx)
	return done, true, nil
}

func (p *Program) checkBuffers() error {
	for _, res := range p.resources {
		if b := res.actual(); !b.IsPlaceholder() {
			if err := p.runtime.pager.CheckUse(b, res.written); err != nil {
				return err
			}
		}
	}
	return nil
}
