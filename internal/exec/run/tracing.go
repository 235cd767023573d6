package run

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/scoria-gpu/scoria/internal/base/clock"
	"github.com/scoria-gpu/scoria/internal/exec/plan"
)

// maxUnread bounds the traced submissions that are under way when a run begins.
const maxUnread = 32

// Tracer hears what a device does, from any goroutine. It must not call the device.
type Tracer interface {
	// Host is told of work of the host's.
	Host(name string, start, end time.Time)
	// Submission has a mark of the device's clock before its first step and one after each.
	Submission(steps []*Step, marks []time.Duration, submitted time.Time)
}

// Tracing makes each step of the runs that join it have the device to itself, from an encoding that serves once.
type Tracing struct {
	engine *Engine
	tracer Tracer

	// These are guarded by the engine's monitor.
	runs, stopping int
	unread         []tracedSubmission // the oldest first
}

type tracedSubmission struct {
	*encoding
	cut   *cut
	turns []plan.Turn
}

// StartTracing begins with the next run.
func (e *Engine) StartTracing(tracer Tracer) (*Tracing, error) {
	t := &Tracing{engine: e, tracer: tracer}
	switch err := e.Err(); {
	case err != nil:
		return nil, err
	case !e.info.Features.Timestamps:
		return nil, fmt.Errorf("pipeline: %s has no timestamps to profile with", e.info.Name)
	case !e.tracing.CompareAndSwap(nil, t):
		return nil, errors.New("pipeline: the device is being profiled already")
	}
	return t, nil
}

// Trace reports what the host has done since a moment, if anybody is tracing.
func (e *Engine) Trace(name string, start time.Time) {
	if t := e.tracing.Load(); t != nil {
		t.tracer.Host(name, start, clock.Now())
	}
}

func (e *Engine) joinTracing() *Tracing {
	t := e.tracing.Load()
	if t == nil || t.stopping > 0 {
		return nil
	}
	t.runs++
	return t
}

func (r *Run) leaveTracing() {
	if t := r.tracing; t != nil {
		t.runs, r.tracing = t.runs-1, nil
		t.engine.mu.Broadcast()
	}
}

func (r *Run) collectTraced(ctx context.Context) error {
	t := r.tracing
	if t == nil {
		return nil
	}
	t.engine.mu.Lock()
	defer t.engine.unlock()
	return t.collect(ctx, maxUnread)
}

// Stop waits for the runs that have joined. After an error the tracing goes on.
func (t *Tracing) Stop(ctx context.Context) error {
	e := t.engine
	if err := e.Err(); err != nil {
		return err
	}
	e.mu.Lock()
	defer e.unlock()
	t.stopping++
	defer func() { t.stopping-- }()
	if err := e.mu.Await(ctx, func() bool { return t.runs == 0 }); err != nil {
		return err
	}
	if err := t.collect(ctx, 0); err != nil {
		return err
	}
	if e.closed {
		return errDeviceClosed
	}
	if !e.tracing.CompareAndSwap(t, nil) {
		return errors.New("pipeline: the profiler was stopped before")
	}
	return nil
}

// collect reads the submissions that have finished, and waits for all but the last few.
func (t *Tracing) collect(ctx context.Context, leave int) error {
	e := t.engine
	defer e.freeRetired()
	for len(t.unread) > 0 {
		s := t.unread[0]
		if !e.driver.Passed(s.done) {
			if len(t.unread) <= leave {
				break
			}
			if err := e.mu.Outside(func() error { return e.memory.Wait(ctx, s.done) }); err != nil {
				return err
			}
			continue
		}
		marks, err := s.timer.Read()
		if t.unread, e.encodings.retired = t.unread[1:], append(e.encodings.retired, s.encoding); err != nil {
			return err
		}
		steps := make([]*Step, len(s.turns))
		for i, turn := range s.turns {
			steps[i] = &s.cut.recorded[s.cut.Steps[turn.Step].Origin]
		}
		t.tracer.Submission(steps, marks, s.submitted)
	}
	return nil
}

// abandonTracing is for a device that is being closed.
func (e *Engine) abandonTracing() {
	if t := e.tracing.Swap(nil); t != nil {
		for _, s := range t.unread {
			e.encodings.retired = append(e.encodings.retired, s.encoding)
		}
		t.unread = nil
	}
}
