package vk

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/scoria-gpu/scoria/internal/hal"
	"github.com/scoria-gpu/scoria/internal/vulkan"
)

const (
	// Short work finishes sooner than a blocked thread wakes, so a wait polls first.
	pollTime = 100 * time.Microsecond
	// A blocked wait returns this often to look at its context.
	blockTime = 10 * time.Millisecond
)

// queue is a Vulkan queue and the timeline that counts its submissions.
type queue struct {
	handle   vulkan.Queue
	timeline vulkan.Semaphore
	reached  atomic.Uint64 // the last value read from the timeline

	mu        *sync.Mutex // shared when both queues are one
	submitted uint64
	// The driver's arguments live here so that a submission allocates nothing.
	submit    *vulkan.SubmitInfo
	values    *vulkan.TimelineSemaphoreSubmitInfo
	waitFor   uint64
	signalled uint64
}

// waitArguments are pooled for the same reason.
type waitArguments struct {
	info  vulkan.SemaphoreWaitInfo
	value uint64
}

var waitPool = sync.Pool{New: func() any {
	w := &waitArguments{info: *vulkan.New(vulkan.SemaphoreWaitInfo{SemaphoreCount: 1})}
	w.info.PValues = &w.value
	return w
}}

func (d *device) openQueues() error {
	mu, stage := new(sync.Mutex), vulkan.PipelineStageAllCommandsBit
	for i := range d.queues {
		if d.adapter.Features.TransferQueue {
			mu = new(sync.Mutex)
		}
		q := &d.queues[i]
		q.mu = mu
		q.submit = vulkan.New(vulkan.SubmitInfo{
			PWaitSemaphores: &d.queues[1-i].timeline, PWaitDstStageMask: &stage, CommandBufferCount: 1,
			SignalSemaphoreCount: 1, PSignalSemaphores: &q.timeline,
		})
		q.values = vulkan.Chain(&q.submit.PNext, vulkan.TimelineSemaphoreSubmitInfo{
			PWaitSemaphoreValues: &q.waitFor, SignalSemaphoreValueCount: 1, PSignalSemaphoreValues: &q.signalled,
		})
		d.GetDeviceQueue(d.handle, d.adapter.families[i], 0, &q.handle)
		create := vulkan.New(vulkan.SemaphoreCreateInfo{})
		vulkan.Chain(&create.PNext, vulkan.SemaphoreTypeCreateInfo{SemaphoreType: vulkan.SemaphoreTypeTimeline})
		if err := created(&q.timeline, d.check("vkCreateSemaphore", d.CreateSemaphore(d.handle, create, nil, &q.timeline))); err != nil {
			return err
		}
	}
	return nil
}

func (d *device) Submit(recorded hal.Commands, after hal.Stamp) (hal.Stamp, error) {
	c := recorded.(*commands)
	q := &d.queues[c.queue]
	q.mu.Lock()
	defer q.mu.Unlock()
	// The barrier that opens every command buffer orders it within its own queue.
	q.waitFor, q.submit.WaitSemaphoreCount = after[1-c.queue], 0
	if q.waitFor > 0 && d.adapter.Features.TransferQueue {
		q.submit.WaitSemaphoreCount = 1
	}
	q.values.WaitSemaphoreValueCount = q.submit.WaitSemaphoreCount
	q.signalled, q.submit.PCommandBuffers = q.submitted+1, &c.handle
	var done hal.Stamp
	if err := d.check("vkQueueSubmit", d.QueueSubmit(q.handle, 1, q.submit, 0)); err != nil {
		return done, err
	}
	q.submitted++
	done[c.queue] = q.submitted
	return done, nil
}

func (d *device) Passed(s hal.Stamp) bool {
	return d.poll(&d.queues[hal.Compute], s[hal.Compute]) && d.poll(&d.queues[hal.Transfer], s[hal.Transfer])
}

// poll treats a failed query as "not yet"; the wait that follows reports it.
func (d *device) poll(q *queue, value uint64) bool {
	if q.reached.Load() >= value {
		return true
	}
	w := waitPool.Get().(*waitArguments)
	defer waitPool.Put(w)
	if d.check("vkGetSemaphoreCounterValue", d.GetSemaphoreCounterValue(d.handle, q.timeline, &w.value)) == nil {
		q.advance(w.value)
	}
	return q.reached.Load() >= value
}

func (q *queue) advance(value uint64) {
	for seen := q.reached.Load(); seen < value && !q.reached.CompareAndSwap(seen, value); {
		seen = q.reached.Load()
	}
}

func (d *device) Wait(ctx context.Context, s hal.Stamp) error {
	for start := time.Now(); !d.Passed(s) && time.Since(start) < pollTime; {
	}
	for i := range d.queues {
		if err := d.block(ctx, &d.queues[i], s[i]); err != nil {
			return err
		}
	}
	if d.lost.Load() {
		return fmt.Errorf("vk: %w", ErrDeviceLost)
	}
	return nil
}

func (d *device) block(ctx context.Context, q *queue, value uint64) error {
	w := waitPool.Get().(*waitArguments)
	defer waitPool.Put(w)
	w.info.PSemaphores, w.value = &q.timeline, value
	for q.reached.Load() < value && !d.lost.Load() {
		if err := ctx.Err(); err != nil {
			return err
		}
		r := d.WaitSemaphores(d.handle, &w.info, uint64(blockTime))
		if err := d.check("vkWaitSemaphores", r); err != nil {
			return err
		}
		if r == vulkan.Success {
			q.advance(value)
		}
	}
	return nil
}
