// Package transfer moves bytes: copies on the device, staging, and all reading of sources.
// It also makes every submission, so that the value which a waiting copy will signal is known ahead.
package transfer

import (
	"context"
	"sync"
	"time"

	"github.com/scoria-gpu/scoria/internal/base/clock"
	"github.com/scoria-gpu/scoria/internal/base/monitor"
	"github.com/scoria-gpu/scoria/internal/driver/hal"
)

// Engine shares its owner's monitor. Its methods are called with that locked, and those
// that take a context unlock it while they wait for the device or touch the host's bytes.
type Engine struct {
	driver  hal.Device
	mu      *monitor.Monitor
	staging Staging
	// Piece is the largest single staged copy.
	Piece int64

	batches    []batch // that are not yet submitted, the oldest first
	promised   hal.Stamp
	submitted  hal.Stamp
	recordings [2][]recording // by queue, the oldest first

	observation observation
	watchers    sync.WaitGroup
}

// New returns an engine for a device whose two queues may be one.
func New(driver hal.Device, mu *monitor.Monitor, staging Staging, hasTransferQueue bool) *Engine {
	return &Engine{driver: driver, mu: mu, staging: staging, observation: observation{shared: !hasTransferQueue}}
}

// History is when the device last wrote some memory, and when it last used it at all.
type History struct{ Written, Used hal.Stamp }

// Before returns the point that the next read or write must come after.
func (h *History) Before(writes bool) hal.Stamp {
	if writes {
		return h.Used
	}
	return h.Written
}

// Note records a read or write that ends at a point.
func (h *History) Note(writes bool, done hal.Stamp) {
	if h.Used = h.Used.Join(done); writes {
		h.Written = h.Written.Join(done)
	}
}

// Submitter hands work to the device's compute queue. It must not wait.
type Submitter interface {
	Submit(after hal.Stamp) (hal.Stamp, error)
}

// Submit sends the copies that are waiting, and then the work of s.
func (e *Engine) Submit(s Submitter, after hal.Stamp) (hal.Stamp, error) {
	if err := e.Flush(); err != nil {
		return hal.Stamp{}, err
	}
	watched := len(e.observation.observers) > 0
	var start time.Time
	if watched {
		start = clock.Now()
	}
	done, err := s.Submit(after)
	if err != nil {
		return hal.Stamp{}, err
	}
	e.submitted = e.submitted.Join(done)
	if e.promised = e.submitted; watched {
		e.watch(hal.Compute, Computing, start, after, done)
	}
	return done, nil
}

// Submitted is the point at which all that was submitted so far is done.
func (e *Engine) Submitted() hal.Stamp { return e.submitted }

// Wait returns when the device has passed a point.
func (e *Engine) Wait(ctx context.Context, s hal.Stamp) error {
	if s.Join(e.submitted) != e.submitted {
		if err := e.Flush(); err != nil {
			return err
		}
	}
	return e.mu.Outside(func() error { return e.driver.Wait(ctx, s) })
}

// Close frees the command buffers. The device must be idle.
func (e *Engine) Close() {
	_ = e.mu.Outside(func() error { e.watchers.Wait(); return nil })
	for _, all := range e.recordings {
		for _, r := range all {
			r.commands.Free()
		}
	}
	e.batches, e.recordings = nil, [2][]recording{}
}
