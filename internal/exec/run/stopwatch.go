package run

import (
	"slices"
	"time"

	"github.com/scoria-gpu/scoria/internal/driver/hal"
)

// timing adds up the device's time for the submissions of one run.
type timing struct {
	report *time.Duration
	total  time.Duration
}

// stopwatch is two command buffers that read the device's clock, and go right before and behind those of a submission.
type stopwatch struct {
	timer       hal.Timer
	start, stop hal.Commands
	of          *timing
	done        hal.Stamp
}

// stopwatches are guarded by the engine's monitor.
type stopwatches struct{ idle, unread []*stopwatch }

func (e *Engine) takeStopwatch() (w *stopwatch, err error) {
	e.mu.Lock()
	defer e.unlock()
	all := &e.stopwatches
	if _ = e.readStopwatches(nil); len(all.idle) > 0 {
		w, all.idle = all.idle[len(all.idle)-1], all.idle[:len(all.idle)-1]
		return w, nil
	}
	w = new(stopwatch)
	w.timer, err = e.driver.NewTimer(2)
	for mark, commands := range []*hal.Commands{&w.start, &w.stop} {
		if err == nil {
			*commands, err = e.driver.NewCommands(hal.Compute)
		}
		if err == nil {
			err = (*commands).Begin()
		}
		if err == nil {
			(*commands).Mark(w.timer, mark)
			err = (*commands).End()
		}
	}
	if err != nil {
		w.free()
		return nil, err
	}
	return w, nil
}

// returnStopwatch takes the point at which its submission ends, or zero if there was none.
func (e *Engine) returnStopwatch(w *stopwatch, of *timing, done hal.Stamp) {
	e.mu.Lock()
	defer e.unlock()
	if all := &e.stopwatches; done == (hal.Stamp{}) {
		all.idle = append(all.idle, w)
	} else {
		w.of, w.done, all.unread = of, done, append(all.unread, w)
	}
}

// readStopwatches reads those that have stopped. One that fails stays for the next try, and counts as an error for its own run only.
func (e *Engine) readStopwatches(asked *timing) (failure error) {
	all := &e.stopwatches
	all.unread = slices.DeleteFunc(all.unread, func(w *stopwatch) bool {
		if !e.driver.Passed(w.done) {
			return false
		}
		marks, err := w.timer.Read()
		if err != nil {
			if w.of == asked {
				failure = err
			}
			return false
		}
		w.of.total += marks[1] - marks[0]
		w.of, all.idle = nil, append(all.idle, w)
		return true
	})
	return failure
}

// reportTime is for a run that has finished.
func (e *Engine) reportTime(t *timing) error {
	e.mu.Lock()
	defer e.unlock()
	if e.closed {
		return errDeviceClosed
	}
	if err := e.readStopwatches(t); err != nil {
		return err
	}
	*t.report = t.total
	return nil
}

func (w *stopwatch) free() {
	for _, object := range []interface{ Free() }{w.timer, w.start, w.stop} {
		if object != nil {
			object.Free()
		}
	}
}

func (e *Engine) freeStopwatches() {
	for _, w := range slices.Concat(e.stopwatches.idle, e.stopwatches.unread) {
		w.free()
	}
	e.stopwatches = stopwatches{}
}
