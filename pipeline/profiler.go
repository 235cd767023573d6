package pipeline

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/scoria-gpu/scoria/internal/base/clock"
	"github.com/scoria-gpu/scoria/internal/exec/run"
	"github.com/scoria-gpu/scoria/internal/mem/transfer"
)

// maxSpans bounds a profile's memory. The table by kernel goes on counting past it.
const maxSpans = 1 << 20

// Profiler times all that a device does until it is stopped.
type Profiler struct {
	tracing      *run.Tracing
	start        time.Time
	stopWatching func()

	mu      sync.Mutex
	profile Profile
	totals  map[string]*KernelTime
	// offset turns the device's clock into ours. No submission starts before it
	// was made, so the largest lag of a first mark behind that is the best guess.
	offset    time.Duration
	hasOffset bool
}

// StartProfiler times what follows. Meanwhile each step has the device to itself, so that its time
// is its own, and every run is encoded afresh: programs are slower than they otherwise are.
func (rt *Runtime) StartProfiler() (*Profiler, error) {
	p := &Profiler{start: clock.Now(), totals: map[string]*KernelTime{}}
	var err error
	if p.tracing, err = rt.engine().StartTracing((*tracer)(p)); err != nil {
		return nil, err
	}
	p.stopWatching = rt.engine().Memory().Observe(p.observe)
	return p, nil
}

// Stop waits for the runs that were started, and returns their profile. After an error the profiler goes on.
func (p *Profiler) Stop(ctx context.Context) (*Profile, error) {
	if p == nil || p.tracing == nil {
		return nil, errors.New("pipeline: the profiler did not come from StartProfiler")
	}
	if err := p.tracing.Stop(ctx); err != nil {
		return nil, err
	}
	p.stopWatching()
	p.mu.Lock()
	defer p.mu.Unlock()
	profile := p.profile
	p.profile = Profile{} // a wait that ends late must not add to the caller's
	profile.finish(p.totals, p.offset)
	return &profile, nil
}

func (p *Profiler) observe(activity transfer.Activity, start, end time.Time) {
	span := Span{Lane: TransferLane, Start: start.Sub(p.start), Duration: end.Sub(start)}
	switch activity {
	case transfer.Computing:
		return // the device's own marks are better
	case transfer.Reading:
		span.Lane, span.Name = HostLane, "read and stage"
	case transfer.Uploading:
		span.Name = "upload"
	case transfer.Downloading:
		span.Name = "download"
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.profile.add(span)
}

// tracer implements run.Tracer, apart from Profiler so that its methods are not exported.
type tracer Profiler

func (p *tracer) Host(name string, start, end time.Time) {
	if !start.Before(p.start) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.profile.add(Span{Lane: HostLane, Name: name, Start: start.Sub(p.start), Duration: end.Sub(start)})
	}
}

func (p *tracer) Submission(steps []*run.Step, marks []time.Duration, submitted time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if lag := submitted.Sub(p.start) - marks[0]; !p.hasOffset || lag > p.offset {
		p.offset, p.hasOffset = lag, true
	}
	for i, s := range steps {
		span := Span{Lane: ComputeLane, Name: s.Name(), Label: s.Label, Members: run.ListMembers(s.Members), Kernel: (*Kernel)(s.Kernel), Start: marks[i], Duration: marks[i+1] - marks[i]}
		p.profile.add(span)
		total := p.totals[span.Name]
		if total == nil {
			total = &KernelTime{Name: span.Name}
			p.totals[span.Name] = total
		}
		total.Steps, total.Total, total.Longest = total.Steps+1, total.Total+span.Duration, max(total.Longest, span.Duration)
	}
}
