package run

import (
	"context"
	"time"

	"github.com/scoria-gpu/scoria/internal/driver/hal"
)

// submissionsAhead keeps the device busy: one runs while the next waits in its queue.
const submissionsAhead = 2

// recent is the last few submissions, the oldest first.
type recent [submissionsAhead]hal.Stamp

func (r *recent) add(done hal.Stamp) { r[copy(r[:], r[1:])] = done }

// scheduler interleaves runs. A queue cannot be overtaken, so it is kept short: runs of several submissions
// take turns to add one, and only when few are left. A run of one submission goes straight in.
type scheduler struct {
	turn chan struct{} // with room for one; those who wait are served in order

	// The rest is guarded by the engine's monitor.
	recent recent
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
	Submissions       int64
}

// takeTurn must be followed by endTurn, unless it fails.
func (e *Engine) takeTurn(ctx context.Context) error {
	select {
	case e.scheduler.turn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	e.mu.Lock()
	oldest := e.scheduler.recent[0]
	e.unlock()
	err := e.holdBack(ctx, oldest)
	if err != nil {
		e.endTurn()
	}
	return err
}

func (e *Engine) endTurn() { <-e.scheduler.turn }

// holdBack waits for a point, but not behind an app, which may signal only once its call has returned.
func (e *Engine) holdBack(ctx context.Context, point hal.Stamp) error {
	if e.driver.Passed(point) {
		return nil
	}
	e.mu.Lock()
	awaitsApp := e.scheduler.awaitsApp
	if e.unlock(); !e.driver.Passed(awaitsApp) {
		return nil
	}
	return e.driver.Wait(ctx, point)
}

func (e *Engine) noteWaitForApp(done hal.Stamp) {
	e.mu.Lock()
	defer e.unlock()
	e.scheduler.awaitsApp = e.scheduler.awaitsApp.Join(done)
}

// noteStart needs the engine's monitor.
func (r *Run) noteStart(now time.Time) {
	stats := &r.program.engine.scheduler.stats
	r.started, stats.Waiting, stats.InFlight, stats.Queued = now, stats.Waiting-1, stats.InFlight+1, stats.Queued+now.Sub(r.arrived)
}

// countFinished stops asking the driver after some runs that have not. On a closed device all have.
func (e *Engine) countFinished(mostUnfinished int) {
	s, left := &e.scheduler, 0
	for _, end := range s.ends {
		if !e.closed && (left >= mostUnfinished || !e.driver.Passed(end)) {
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
	e.countFinished(len(e.scheduler.ends))
	return e.scheduler.stats
}
