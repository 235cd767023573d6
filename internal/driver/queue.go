package driver

import (
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
)

// queue is a Vulkan queue and the timeline that counts its submissions.
type queue struct {
	handle   vulkan.Queue
	timeline vulkan.Semaphore
	reached  atomic.Uint64 // the last value that the timeline is known to have reached

	mu        sync.Locker // shared when both queues are one
	submitted uint64
	// The driver's arguments live here so that a submission allocates nothing.
	submit         *vulkan.SubmitInfo
	values         *vulkan.TimelineSemaphoreSubmitInfo
	waits, signals points
	commands       []vulkan.CommandBuffer
}

// points are values of semaphores, in the arrays that Vulkan wants.
type points struct {
	semaphores []vulkan.Semaphore
	values     []uint64
	stages     []vulkan.PipelineStageFlags
}

func (p *points) set(all []hal.Point) {
	p.semaphores, p.values, p.stages = p.semaphores[:0], p.values[:0], p.stages[:0]
	for _, point := range all {
		p.add(vulkan.Semaphore(point.Semaphore), point.Value)
	}
}

func (p *points) add(s vulkan.Semaphore, value uint64) {
	p.semaphores, p.values, p.stages = append(p.semaphores, s), append(p.values, value), append(p.stages, vulkan.PipelineStageAllCommandsBit)
}

func (d *device) openQueues() error {
	app := d.instance.app
	var mu sync.Locker = new(sync.Mutex)
	if app != nil && app.QueueLock != nil {
		mu = app.QueueLock
	}
	for i := range d.queues {
		if d.adapter.Features.TransferQueue {
			mu = new(sync.Mutex)
		}
		q := &d.queues[i]
		q.mu, q.submit = mu, vulkan.New(vulkan.SubmitInfo{})
		q.values = vulkan.Chain(&q.submit.PNext, vulkan.TimelineSemaphoreSubmitInfo{})
		if app != nil {
			q.handle = vulkan.Queue(app.Queue)
		} else {
			d.GetDeviceQueue(d.handle, d.adapter.families[i], 0, &q.handle)
		}
		create := vulkan.New(vulkan.SemaphoreCreateInfo{})
		vulkan.Chain(&create.PNext, vulkan.SemaphoreTypeCreateInfo{SemaphoreType: vulkan.SemaphoreTypeTimeline})
		if err := created(&q.timeline, d.check("vkCreateSemaphore", d.CreateSemaphore(d.handle, create, nil, &q.timeline))); err != nil {
			return err
		}
	}
	return nil
}

func (d *device) Submit(recorded hal.Commands, after hal.Stamp) (hal.Stamp, error) {
	return d.submitWith(after, nil, nil, recorded.(*commands))
}

func (d *device) SubmitBetween(before, recorded, behind hal.Commands, after hal.Stamp) (hal.Stamp, error) {
	return d.submitWith(after, nil, nil, before.(*commands), recorded.(*commands), behind.(*commands))
}

// submitWith also waits for and signals semaphores that are not our timelines. With no commands it uses the compute queue.
func (d *device) submitWith(after hal.Stamp, waits, signals []hal.Point, all ...*commands) (done hal.Stamp, err error) {
	if err := d.Err(); err != nil {
		return done, err
	}
	which := hal.Compute
	if len(all) > 0 {
		which = all[0].queue
	}
	q := &d.queues[which]
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waits.set(waits)
	q.signals.set(signals)
	// The barrier that opens every command buffer orders it within its own queue.
	if other := 1 - which; after[other] > 0 && d.adapter.Features.TransferQueue {
		q.waits.add(d.queues[other].timeline, after[other])
	}
	q.signals.add(q.timeline, q.submitted+1)
	s, v := q.submit, q.values
	q.commands = q.commands[:0]
	for _, c := range all {
		q.commands = append(q.commands, c.handle)
	}
	s.CommandBufferCount, s.PCommandBuffers = uint32(len(all)), unsafe.SliceData(q.commands)
	s.WaitSemaphoreCount, s.PWaitSemaphores = uint32(len(q.waits.values)), unsafe.SliceData(q.waits.semaphores)
	s.SignalSemaphoreCount, s.PSignalSemaphores = uint32(len(q.signals.values)), &q.signals.semaphores[0]
	v.WaitSemaphoreValueCount, v.PWaitSemaphoreValues, s.PWaitDstStageMask = s.WaitSemaphoreCount, unsafe.SliceData(q.waits.values), unsafe.SliceData(q.waits.stages)
	v.SignalSemaphoreValueCount, v.PSignalSemaphoreValues = s.SignalSemaphoreCount, &q.signals.values[0]
	if err := d.check("vkQueueSubmit", d.QueueSubmit(q.handle, 1, s, 0)); err != nil {
		return done, err
	}
	q.submitted++
	done[which] = q.submitted
	return done, nil
}
