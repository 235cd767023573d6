package transfer

import (
	"context"
	"slices"
	"time"

	"github.com/scoria-gpu/scoria/internal/base/clock"
	"github.com/scoria-gpu/scoria/internal/driver/hal"
)

// Activity is a kind of work that can be observed.
type Activity int

// The activities. The first is the host's, and the others are the device's.
const (
	Reading Activity = iota
	Uploading
	Computing
	Downloading
	Activities
)

// Observer is told of each piece of work once it has ended, from any goroutine. It must not call the device.
type Observer func(a Activity, start, end time.Time)

// observation times submissions from the host, by watching the timelines. It costs
// a goroutine for each, so it runs only while somebody asks.
type observation struct {
	observers []*Observer // replaced and never changed, so that a submission can keep its own
	// lanes end, for each hardware queue, with its latest submission.
	lanes  [2]*watched
	shared bool // the queues are one
}

type watched struct {
	end      time.Time
	reported chan struct{}
}

func report(observers []*Observer, a Activity, start, end time.Time) {
	for _, observe := range observers {
		(*observe)(a, start, end)
	}
}

// watch reports the time from when a submission can start until it is done.
func (e *Engine) watch(queue hal.Queue, a Activity, submitted time.Time, after, done hal.Stamp) {
	o := &e.observation
	if len(o.observers) == 0 {
		return
	}
	if o.shared {
		queue = hal.Compute
	}
	previous, this := o.lanes[queue], &watched{reported: make(chan struct{})}
	observers, ready := o.observers, e.driver.Passed(after)
	o.lanes[queue] = this
	// A wait that fails is reported by those who need its result.
	e.watchers.Go(func() {
		start := submitted
		if previous != nil {
			if <-previous.reported; previous.end.After(start) {
				start = previous.end
			}
		}
		if !ready {
			_ = e.driver.Wait(context.Background(), after)
			start = clock.Now()
		}
		_ = e.driver.Wait(context.Background(), done)
		this.end = clock.Now()
		report(observers, a, start, this.end)
		close(this.reported)
	})
}

// Observe times all work until stop is called, which is done with the monitor unlocked.
func (e *Engine) Observe(observer Observer) (stop func()) {
	o := &e.observation
	o.observers = append(slices.Clip(o.observers), &observer)
	return func() {
		e.mu.Lock()
		o.observers = slices.DeleteFunc(slices.Clone(o.observers), func(other *Observer) bool { return other == &observer })
		lanes := o.lanes
		e.mu.Unlock()
		for _, last := range lanes {
			if last != nil {
				<-last.reported
			}
		}
	}
}
