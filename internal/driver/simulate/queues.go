package simulate

import (
	"slices"
	"unsafe"

	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
)

// Every simulated queue is as late as Vulkan allows: a submission is held back
// until something needs it. Work that forgets to wait for another queue thus
// runs first, and gives a wrong answer.

// patience is how many polls of a timeline it takes to release one submission.
const patience = 16

type timeline struct {
	promised uint64 // by the last submission
	released uint64 // by the last one that the real driver has
	polls    int
}

func (l *Layer) wrapQueues(calls *vulkan.DeviceCalls) {
	// A queue's handle is its family plus one, and never reaches the driver.
	calls.GetDeviceQueue = func(_ vulkan.Device, family, _ uint32, queue *vulkan.Queue) { *queue = vulkan.Queue(family + 1) }
	calls.QueueSubmit = l.submit
	calls.WaitSemaphores = l.wait
	calls.GetSemaphoreCounterValue = l.poll
	calls.DeviceWaitIdle = func(vulkan.Device) vulkan.Result { return l.drain() }
	calls.QueueWaitIdle = func(vulkan.Queue) vulkan.Result { return l.drain() }
}

func (l *Layer) timelineLocked(semaphore vulkan.Semaphore) *timeline {
	if l.timelines[semaphore] == nil {
		l.timelines[semaphore] = new(timeline)
	}
	return l.timelines[semaphore]
}

func (l *Layer) submit(queue vulkan.Queue, count uint32, infos *vulkan.SubmitInfo, _ vulkan.Fence) vulkan.Result {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lost {
		return vulkan.ErrorDeviceLost
	}
	for _, info := range unsafe.Slice(infos, count) {
		s := newSubmission(uint32(queue-1), &info)
		if !l.acceptableLocked(s) {
			return vulkan.ErrorValidationFailed
		}
		for i, semaphore := range s.signals.semaphores {
			l.timelineLocked(semaphore).promised = s.signals.values[i]
		}
		l.held = append(l.held, s)
		l.countHeldLocked(s, 1)
		if l.computes(s.family) {
			l.counts.ComputeSubmits++
		} else {
			l.counts.TransferSubmits++
		}
	}
	return vulkan.Success
}

func (l *Layer) countHeldLocked(s *submission, change int) {
	for _, commands := range s.commands {
		l.recordings[commands].held += change
	}
}

func (l *Layer) acceptableLocked(s *submission) bool {
	for _, commands := range s.commands {
		if r := l.recordings[commands]; r == nil || r.family != s.family {
			l.misuse("queue family %d is given commands that are freed or belong to another", s.family)
			return false
		}
	}
	for i, semaphore := range s.waits.semaphores {
		// Vulkan allows this, but it would block the one real queue for ever.
		if s.waits.values[i] > l.timelineLocked(semaphore).promised {
			l.misuse("a submission waits for the value %d, which nothing submitted will signal", s.waits.values[i])
			return false
		}
	}
	return true
}

func (l *Layer) wait(device vulkan.Device, info *vulkan.SemaphoreWaitInfo, timeout uint64) vulkan.Result {
	l.mu.Lock()
	r := l.releaseUpToLocked(points{unsafe.Slice(info.PSemaphores, info.SemaphoreCount), unsafe.Slice(info.PValues, info.SemaphoreCount)})
	l.mu.Unlock()
	if r != vulkan.Success {
		return r
	}
	defer l.reportFaults()
	return l.driver.WaitSemaphores(device, info, timeout)
}

func (l *Layer) poll(device vulkan.Device, semaphore vulkan.Semaphore, value *uint64) vulkan.Result {
	if r := l.countPoll(semaphore); r != vulkan.Success {
		return r
	}
	return l.driver.GetSemaphoreCounterValue(device, semaphore, value)
}

func (l *Layer) countPoll(semaphore vulkan.Semaphore) vulkan.Result {
	l.mu.Lock()
	defer l.mu.Unlock()
	t := l.timelineLocked(semaphore)
	if t.released == t.promised {
		return vulkan.Success
	}
	if t.polls++; t.polls < patience {
		return vulkan.Success
	}
	return l.releaseUpToLocked(points{[]vulkan.Semaphore{semaphore}, []uint64{t.released + 1}})
}

// releaseUpToLocked releases what it takes to reach the points, and no more.
func (l *Layer) releaseUpToLocked(wanted points) vulkan.Result {
	for i, semaphore := range wanted.semaphores {
		for t := l.timelineLocked(semaphore); t.released < wanted.values[i]; {
			next := slices.IndexFunc(l.held, func(s *submission) bool { return slices.Contains(s.signals.semaphores, semaphore) })
			if next < 0 {
				break
			}
			if r := l.releaseOldestLocked(l.held[next].family); r != vulkan.Success {
				return r
			}
		}
	}
	return vulkan.Success
}

// releaseOldestLocked hands the driver a family's oldest submission, after those that it waits for.
func (l *Layer) releaseOldestLocked(family uint32) vulkan.Result {
	oldest := slices.IndexFunc(l.held, func(s *submission) bool { return s.family == family })
	s := l.held[oldest]
	l.held = slices.Delete(l.held, oldest, oldest+1)
	l.countHeldLocked(s, -1)
	if r := l.releaseUpToLocked(s.waits); r != vulkan.Success {
		return r
	}
	for i, semaphore := range s.signals.semaphores {
		t := l.timelineLocked(semaphore)
		t.released, t.polls = s.signals.values[i], 0
	}
	var queue vulkan.Queue
	l.driver.GetDeviceQueue(l.device, l.realFamily, 0, &queue)
	return l.driver.QueueSubmit(queue, 1, s.info(), 0)
}

func (l *Layer) drain() vulkan.Result {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.drainLocked()
}

func (l *Layer) drainLocked() vulkan.Result {
	for len(l.held) > 0 {
		if r := l.releaseOldestLocked(l.held[0].family); r != vulkan.Success {
			return r
		}
	}
	if l.device == 0 {
		return vulkan.Success
	}
	return l.driver.DeviceWaitIdle(l.device)
}

// retireLocked precedes the end of an object. Validation cannot see that held work
// still needs it, and the driver would crash on that work later.
func (l *Layer) retireLocked(object any) {
	needs := func(commands vulkan.CommandBuffer) bool { return l.recordings[commands].uses[object] }
	if slices.ContainsFunc(l.held, func(s *submission) bool { return slices.ContainsFunc(s.commands, needs) }) {
		l.retiredEarlyLocked(object)
	}
}

// retirePoolLocked is the same for the end or reset of a command pool, and returns its buffers.
func (l *Layer) retirePoolLocked(handle vulkan.CommandPool) []vulkan.CommandBuffer {
	pool := l.pools[handle]
	if pool == nil {
		return nil
	}
	if pool.held > 0 {
		l.retiredEarlyLocked(handle)
	}
	return pool.buffers
}

func (l *Layer) retiredEarlyLocked(object any) {
	l.misuse("a %T is destroyed or reset while submitted work needs it", object)
	l.drainLocked()
}
