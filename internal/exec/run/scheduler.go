package run

import (
	"context"
	"sync"
	"time"

	"github.com/scoria-gpu/scoria/internal/driver/hal"
)

// submissionsAhead keeps the device busy: one runs while the next waits in its queue.
const submissionsAhead = 2

// scheduler interleaves runs. A queue cannot be overtaken, so it is kept short: runs of several submissions
// take turns to add one, and only when few are left. A run of one submission goes straight in.
type scheduler struct {
	driver hal.Device
	turn   chan struct{} // with room for one; those who wait are served in order

	mu     sync.Mutex
	recent [submissionsAhead]hal.Stamp // the oldest first
	// awaitsApp has passed once no submission waits for an app's semaphore.
	awaitsApp hal.Stamp
	stats     Stats
	ends      []hal.Stamp // of the runs that are submitted and not known to be finished, in order
}

// Stats mirrors pipeline.Stats.
type Stats struct {
	Waiting, InFlight int
	Finished          int64
	Queued            time.Duration
}

// takeTurn must be followed by endTurn, unless it fails.
func (s *scheduler) takeTurn(ctx context.Context) error {
	select {
	case s.turn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	s.mu.Lock()
	oldest := s.recent[0]
	s.mu.Unlock()
	err := s.await(ctx, oldest)
	if err != nil {
		s.endTurn()
	}
	return err
}

func (s *scheduler) endTurn() { <-s.turn }

// await holds nobody back behind an app, which may signal only once its call has returned.
func (s *scheduler) await(ctx context.Context, point hal.Stamp) error {
	if s.driver.Passed(point) {
		return nil
	}
	s.mu.Lock()
	awaitsApp := s.awaitsApp
	s.mu.Unlock()
	if !s.driver.Passed(awaitsApp) {
		return nil
	}
	return s.driver.Wait(ctx, point)
}

func (s *scheduler) noteWaitForApp(done hal.Stamp) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.awaitsApp = s.awaitsApp.Join(done)
}

func (s *scheduler) noteArrival() { s.count(func(all *Stats) { all.Waiting++ }) }
func (s *scheduler) noteRefusal() { s.count(func(all *Stats) { all.Waiting-- }) }

func (s *scheduler) noteStart(queued time.Duration) {
	s.count(func(all *Stats) {
		all.Waiting, all.InFlight, all.Queued = all.Waiting-1, all.InFlight+1, all.Queued+queued
	})
}

func (s *scheduler) noteEnd(done hal.Stamp) { s.count(func(*Stats) { s.ends = append(s.ends, done) }) }

func (s *scheduler) count(change func(*Stats)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.stats)
}

// isIdle reports whether no run is under way.
func (s *scheduler) isIdle() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reap(1)
	return s.stats.InFlight == 0
}

func (s *scheduler) noteSubmission(done hal.Stamp) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.recent = shifted(s.recent, done)
}

func shifted(recent [submissionsAhead]hal.Stamp, latest hal.Stamp) [submissionsAhead]hal.Stamp {
	recent[copy(recent[:], recent[1:])] = latest
	return recent
}

// reap counts the runs that have finished. It stops asking the driver after some that have not.
func (s *scheduler) reap(mostUnfinished int) {
	left := 0
	for _, end := range s.ends {
		if left >= mostUnfinished || !s.driver.Passed(end) {
			s.ends[left], left = end, left+1
		}
	}
	finished := len(s.ends) - left
	s.ends, s.stats.InFlight, s.stats.Finished = s.ends[:left], s.stats.InFlight-finished, s.stats.Finished+int64(finished)
}

// Stats still works after the device is closed.
func (e *Engine) Stats() Stats {
	e.mu.Lock()
	defer e.unlock()
	s := &e.scheduler
	s.mu.Lock()
	defer s.mu.Unlock()
	if !e.closed {
		s.reap(len(s.ends))
	}
	return s.stats
}

// settle is for a device that is idle for good.
func (s *scheduler) settle() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stats.InFlight, s.stats.Finished, s.ends = s.stats.InFlight-len(s.ends), s.stats.Finished+int64(len(s.ends)), nil
}
