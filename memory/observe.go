package memory

import (
	"context"
	"slices"
	"time"

	"github.com/scoria-gpu/scoria/internal/base/clock"
	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/paging"
)

// observation times submissions from the host, by watching the timelines. It costs
// a goroutine for each, so it runs only while somebody asks.
type observation struct {
	observers []*paging.Observer // replaced and never changed, so that a submission can keep its own
	// lanes end, for each hardware queue, with its latest submission.
	lanes  [2]*watched
	shared bool // the queues are one
}

type watched struct {
	end      time.Time
	reported chan struct{}
}

func report(observers []*paging.Observer, a paging.Activity, start, end time.Time) {
	for _, observe := range observers {
		(*observe)(a, start, end)
	}
}

// watch reports the time from when a submission can start until it is done.
func (m *Manager) watch(queue hal.Queue, a paging.Activity, submitted time.Time, after, done hal.Stamp) {
	o := &m.observation
	if len(o.observers) == 0 {
		return
	}
	if o.shared {
		queue = hal.Compute
	}
	previous, this := o.lanes[queue], &watched{reported: make(chan struct{})}
	observers, ready := o.observers, m.driver.Passed(after)
	o.lanes[queue] = this
	// A wait that fails is reported by those who need its result.
	m.waiters.Go(func() {
		start := submitted
		if previous != nil {
			if <-previous.reported; previous.end.After(start) {
				start = previous.end
			}
		}
		if !ready {
			_ = m.driver.Wait(context.Background(), after)
			start = clock.Now()
		}
		_ = m.driver.Wait(context.Background(), done)
		this.end = clock.Now()
		report(observers, a, start, this.end)
		close(this.reported)
	})
}

func (p pager) Observe(observer paging.Observer) (stop func()) {
	m := p.m
	o := &m.observation
	m.mu.Lock()
	defer m.mu.Unlock()
	o.observers = append(slices.Clip(o.observers), &observer)
	return func() {
		m.mu.Lock()
		o.observers = slices.DeleteFunc(slices.Clone(o.observers), func(other *paging.Observer) bool { return other == &observer })
		lanes := o.lanes
		m.mu.Unlock()
		for _, last := range lanes {
			if last != nil {
				<-last.reported
			}
		}
	}
}
