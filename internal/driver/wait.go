package driver

import (
	"cmp"
	"context"
	"math"
	"sync"
	"time"

	"github.com/scoria-gpu/scoria/internal/base/clock"
	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
)

// A reset device signals the timelines of work that it never ran. Some drivers admit the loss only to a
// wait, and others only through the counter, so each success of the one is checked against the other.

const (
	// Short work finishes sooner than a blocked thread wakes, so a wait polls first.
	pollTime = 100 * time.Microsecond
	// A blocked wait returns this often to look at its context.
	blockTime = 10 * time.Millisecond
)

// waitArguments are pooled so that a wait allocates nothing.
type waitArguments struct {
	info  vulkan.SemaphoreWaitInfo
	value uint64
}

var waitPool = sync.Pool{New: func() any {
	w := &waitArguments{info: *vulkan.New(vulkan.SemaphoreWaitInfo{SemaphoreCount: 1})}
	w.info.PValues = &w.value
	return w
}}

// counter reads a timeline. A failed query gives zero, and leaves the report to the wait that follows.
func (d *device) counter(q *queue) uint64 {
	w := waitPool.Get().(*waitArguments)
	defer waitPool.Put(w)
	w.value = 0 // a driver over a stub of the kernel writes nothing, and another queue's value would pass for this one's
	r := d.GetSemaphoreCounterValue(d.handle, q.timeline, &w.value)
	if r == vulkan.Success && w.value == math.MaxUint64 { // how Windows releases the waiters of a reset device
		r = vulkan.ErrorDeviceLost
	}
	if d.check("vkGetSemaphoreCounterValue", r) != nil {
		return 0
	}
	return w.value
}

// await reports whether a timeline reaches a value in time.
func (d *device) await(q *queue, value uint64, timeout time.Duration) (bool, error) {
	w := waitPool.Get().(*waitArguments)
	defer waitPool.Put(w)
	w.info.PSemaphores, w.value = &q.timeline, value
	r := d.WaitSemaphores(d.handle, &w.info, uint64(timeout))
	return r == vulkan.Success, d.check("vkWaitSemaphores", r)
}

// advance notes that a queue's work has run up to a value, unless the device is lost.
func (d *device) advance(q *queue, value uint64) {
	for seen := q.reached.Load(); seen < value && d.Err() == nil && !q.reached.CompareAndSwap(seen, value); {
		seen = q.reached.Load()
	}
}

func (d *device) Passed(s hal.Stamp) bool {
	return d.poll(&d.queues[hal.Compute], s[hal.Compute]) && d.poll(&d.queues[hal.Transfer], s[hal.Transfer])
}

func (d *device) poll(q *queue, value uint64) bool {
	if q.reached.Load() >= value {
		return true
	}
	if now := d.counter(q); now >= value {
		if confirmed, _ := d.await(q, now, 0); confirmed {
			d.advance(q, now)
		}
	}
	return q.reached.Load() >= value
}

func (d *device) Wait(ctx context.Context, s hal.Stamp) error {
	for start := clock.Now(); d.Err() == nil && !d.Passed(s) && clock.Since(start) < pollTime; {
	}
	for i := range d.queues {
		if err := d.block(ctx, &d.queues[i], s[i]); err != nil {
			return err
		}
	}
	return d.Err()
}

func (d *device) block(ctx context.Context, q *queue, value uint64) error {
	for q.reached.Load() < value {
		if err := cmp.Or(d.Err(), ctx.Err()); err != nil {
			return err
		}
		reached, err := d.await(q, value, blockTime)
		if err != nil {
			return err
		}
		if reached {
			d.counter(q)
			d.advance(q, value)
		}
	}
	return nil
}

func (d *device) WaitIdle() error {
	var all hal.Stamp
	for i := range d.queues {
		q := &d.queues[i]
		q.mu.Lock()
		all[i] = q.submitted
		q.mu.Unlock()
	}
	if d.Wait(context.Background(), all) == nil {
		return nil
	}
	return cmp.Or(d.drain(hal.Compute), d.drain(hal.Transfer), d.Err())
}

// drain waits for all that is in a queue, an app's work and presentations included.
func (d *device) drain(which hal.Queue) error {
	q := &d.queues[which]
	q.mu.Lock()
	defer q.mu.Unlock()
	err := d.check("vkQueueWaitIdle", d.QueueWaitIdle(q.handle))
	if err == nil {
		d.advance(q, q.submitted)
	}
	return err
}
