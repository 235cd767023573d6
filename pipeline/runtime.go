// Package pipeline records kernels into programs and replays them.
//
// A recording is kept as data. Barriers, the places of temporary buffers and
// what must leave the device to meet the budget all follow from it, and the
// result is encoded once and submitted many times.
package pipeline

import (
	"time"

	"github.com/scoria-gpu/scoria/internal/exec/run"
	"github.com/scoria-gpu/scoria/internal/mem/residency"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/vk"
)

// Runtime compiles kernels and runs programs on one device. Its methods, and
// those of its kernels and programs, may be called from any goroutine.
type Runtime run.Engine

func (rt *Runtime) engine() *run.Engine  { return (*run.Engine)(rt) }
func (rt *Runtime) checkMade() error     { return rt.engine().CheckMade() }
func (rt *Runtime) info() *vk.Info       { return rt.engine().Info() }
func (rt *Runtime) room() residency.Room { return rt.engine().Memory().Room(nil) }

func (rt *Runtime) newBuffer(size int64, o memory.BufferOptions) (*memory.Buffer, error) {
	return (*memory.Manager)(rt.engine().Memory()).NewBuffer(size, o)
}

// Err is nil while the device works. Afterwards it wraps [memory.ErrClosed] or [vk.ErrDeviceLost].
func (rt *Runtime) Err() error { return rt.engine().Err() }

// Stats is a snapshot of a device's runs. Counters run from Open.
type Stats struct {
	// Waiting runs were asked for and have nothing on the device yet. Those InFlight have, and are not finished.
	Waiting  int   `json:"waiting"`
	InFlight int   `json:"in_flight"`
	Finished int64 `json:"finished"`
	// Queued adds up the time from the call of each run to its first submission: behind
	// calls on the same bytes, for room on the device, in planning and in bringing its buffers.
	Queued time.Duration `json:"queued_nanoseconds"`
	// Submissions counts those that held steps of a program.
	Submissions int64 `json:"submissions"`
}

// Stats returns the current figures. It still works after the device is closed.
func (rt *Runtime) Stats() Stats {
	if rt.checkMade() != nil {
		return Stats{}
	}
	return Stats(rt.engine().Stats())
}
