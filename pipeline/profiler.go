package pipeline

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/scoria-gpu/scoria/internal/base/clock"
	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/paging"
)

const (
	maxTimedInFlight = 32
	// maxSpans bounds a profile's memory. The table by kernel goes on counting past it.
	maxSpans = 1 << 20
)

// Profiler times all that a device does until it is stopped.
type Profiler struct {
	runtime      *Runtime
	start        time.Time
	stopWatching func()

	timed []timedSubmission // guarded by runtime.mu; the oldest first

	mu      sync.Mutex
	profile Profile
	totals  map[string]*KernelTime
	// offset turns the device's clock into ours. No submission starts before it
	// was made, so the largest lag of a first mark behind that is the best guess.
	offset    time.Duration
	hasOffset bool
}

// timedSubmission has a mark before its first step and one after each.
type timedSubmission struct {
	*encoding
	steps     []*step
	submitted time.Time
}

// StartProfiler times what follows. Meanwhile each step has the device to itself, so that its time
// is its own, and every run is encoded afresh: programs are slower than they otherwise are.
func (rt *Runtime) StartProfiler() (*Profiler, error) {
	if err := rt.checkMade(); err != nil {
		return nil, err
	}
	rt.mu.Lock()
	defer rt.mu.Unlock()
	switch err := rt.Err(); {
	case err != nil:
		return nil, err
	case !rt.info.Features.Timestamps:
		return nil, fmt.Errorf("pipeline: %s has no timestamps to profile with", rt.info.Name)
	case rt.profiler.Load() != nil:
		return nil, errors.New("pipeline: the device is being profiled already")
	}
	p := &Profiler{runtime: rt, start: clock.Now(), totals: map[string]*KernelTime{}}
	p.stopWatching = rt.pager.Observe(p.observe)
	rt.profiler.Store(p)
	return p, nil
}

// Stop waits for the runs that were started, and returns their profile. After an error the profiler goes on.
func (p *Profiler) Stop(ctx context.Context) (*Profile, error) {
	if p == nil || p.runtime == nil {
		return nil, errors.New("pipeline: the profiler did not come from StartProfiler")
	}
	rt := p.runtime
	if err := rt.mu.lockUnless(ctx); err != nil {
		return nil, err
	}
	defer rt.mu.Unlock()
	switch err := rt.Err(); {
	case err != nil:
		return nil, err
	case rt.profiler.Load() != p:
		return nil, errors.New("pipeline: the profiler was stopped before")
	}
	if err := rt.collectTimes(ctx, 0); err != nil {
		return nil, err
	}
	rt.profiler.Store(nil)
	p.stopWatching()
	p.mu.Lock()
	defer p.mu.Unlock()
	profile := p.profile
	p.profile = Profile{} // a wait that ends late must not add to the caller's
	profile.finish(p.totals, p.offset)
	return &profile, nil
}

func (p *Profiler) observe(activity paging.Activity, start, end time.Time) {
	span := Span{Lane: TransferLane, Start: start.Sub(p.start), Duration: end.Sub(start)}
	switch activity {
	case paging.Computing:
		return // the device's own marks are better
	case paging.Reading:
		span.Lane, span.Name = HostLane, "read and stage"
	case paging.Uploading:
		span.Name = "upload"
	case paging.Downloading:
		span.Name = "download"
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.profile.add(span)
}

// trace adds what the host has done since a moment, if anybody is profiling.
func (rt *Runtime) trace(name string, start time.Time) {
	if p := rt.profiler.Load(); p != nil && !start.Before(p.start) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.profile.add(Span{Lane: HostLane, Name: name, Start: start.Sub(p.start), Duration: clock.Since(start)})
	}
}

// submit runs a segment from an encoding that serves once.
func (p *Profiler) submit(ctx context.Context, s *segment, after hal.Stamp) (done hal.Stamp, err error) {
	rt, t := p.runtime, timedSubmission{encoding: new(encoding)}
	if t.timer, err = rt.driver.NewTimer(len(s.turns) + 1); err == nil {
		err = s.encode(ctx, t.encoding)
	}
	if t.submitted = clock.Now(); err == nil {
		done, err = s.submitEncoded(t.encoding, after)
	}
	if err != nil {
		rt.retired = append(rt.retired, t.encoding)
		return after, err
	}
	for _, turn := range s.turns {
		t.steps = append(t.steps, &s.program.steps[turn.step])
	}
	p.timed = append(p.timed, t)
	return done, nil
}

// collectTimes reads the timed submissions that have finished, and waits for all but the last few.
func (rt *Runtime) collectTimes(ctx context.Context, leave int) error {
	p := rt.profiler.Load()
	if p == nil {
		return nil
	}
	defer rt.freeRetired()
	for len(p.timed) > leave || len(p.timed) > 0 && rt.driver.Passed(p.timed[0].done) {
		t := p.timed[0]
		if err := rt.driver.Wait(ctx, t.done); err != nil {
			return err
		}
		marks, err := t.timer.Read()
		if p.timed, rt.retired = p.timed[1:], append(rt.retired, t.encoding); err != nil {
			return err
		}
		p.addSteps(t, marks)
	}
	return nil
}

func (p *Profiler) addSteps(t timedSubmission, marks []time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if lag := t.submitted.Sub(p.start) - marks[0]; !p.hasOffset || lag > p.offset {
		p.offset, p.hasOffset = lag, true
	}
	for i, s := range t.steps {
		span := Span{Lane: ComputeLane, Name: s.name(), Label: s.label, Kernel: s.kernel, Start: marks[i], Duration: marks[i+1] - marks[i]}
		p.profile.add(span)
		total := p.totals[span.Name]
		if total == nil {
			total = &KernelTime{Name: span.Name}
			p.totals[span.Name] = total
		}
		total.Steps, total.Total, total.Longest = total.Steps+1, total.Total+span.Duration, max(total.Longest, span.Duration)
	}
}

// abandonProfile is for a device that is being closed.
func (rt *Runtime) abandonProfile() {
	if p := rt.profiler.Swap(nil); p != nil {
		for _, t := range p.timed {
			rt.retired = append(rt.retired, t.encoding)
		}
	}
}
