package memory

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/scoria-gpu/scoria/internal/hal"
	"github.com/scoria-gpu/scoria/internal/paging"
)

// observer times submissions from the host, by watching the timelines. It costs
// a goroutine for each, so it runs only while somebody asks.
type observer struct {
	watchers int
	// lanes give, for each hardware queue, the end of its latest submission once that is known.
	lanes  [2]chan time.Time
	shared bool // the queues are one

	reading, uploading, computing, downloading atomic.Int64
}

func (o *observer) totals() paging.Times {
	read := func(total *atomic.Int64) time.Duration { return time.Duration(total.Load()) }
	return paging.Times{Reading: read(&o.reading), Uploading: read(&o.uploading), Computing: read(&o.computing), Downloading: read(&o.downloading)}
}

// watch adds to a total the time from when a submission can start until it is done.
func (m *Manager) watch(queue hal.Queue, submitted time.Time, after, done hal.Stamp, total *atomic.Int64) {
	o := &m.observer
	if o.watchers == 0 {
		return
	}
	if o.shared {
		queue = hal.Compute
	}
	previous, next, ready := o.lanes[queue], make(chan time.Time, 1), m.driver.Passed(after)
	o.lanes[queue] = next
	// A wait that fails is reported by those who need its result.
	m.waiters.Go(func() {
		start := submitted
		if previous != nil {
			if end := <-previous; end.After(start) {
				start = end
			}
		}
		if !ready {
			_ = m.driver.Wait(context.Background(), after)
			start = time.Now()
		}
		_ = m.driver.Wait(context.Background(), done)
		end := time.Now()
		total.Add(int64(end.Sub(start)))
		next <- end
	})
}

func (p pager) Observe() (stop func() paging.Times) {
	m := p.m
	o := &m.observer
	m.mu.Lock()
	defer m.mu.Unlock()
	o.watchers++
	before := o.totals()
	return func() paging.Times {
		m.mu.Lock()
		defer m.mu.Unlock()
		o.watchers--
		for i, lane := range o.lanes {
			if o.lanes[i] = nil; lane != nil {
				<-lane
			}
		}
		now := o.totals()
		return paging.Times{
			Reading: now.Reading - before.Reading, Uploading: now.Uploading - before.Uploading,
			Computing: now.Computing - before.Computing, Downloading: now.Downloading - before.Downloading,
		}
	}
}
