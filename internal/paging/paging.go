// Package paging is the contract between memory and pipeline: a submission names
// the buffers it needs, and memory brings them to the device. B is always
// *memory.Buffer, which this package cannot name.
package paging

import (
	"context"
	"time"

	"github.com/scoria-gpu/scoria/internal/driver/hal"
)

// Granule is the unit of allocation. No device asks for a larger offset
// alignment or has a larger non-coherent atom.
const Granule = 256

const (
	// MaxBufferBytes is far above any machine's memory or disk, and keeps sums of sizes from overflowing.
	MaxBufferBytes = 1 << 48
	// MaxBindingBytes is the most room that Bindings ever get.
	MaxBindingBytes = 32 << 20
)

// Use is one buffer of a submission. Uses of one buffer are all parts that do not overlap, or all whole.
type Use[B any] struct {
	Buffer B
	// Offset and Size ask for only a part of the buffer, if Size is not zero.
	Offset, Size int64
	Writes       bool
	// Once says that each byte is read at most once, which is as fast across the bus as a copy.
	Once bool
	// Dies says that nothing reads any of the buffer's contents afterwards.
	Dies bool
	// Leaves says that the buffer's room is worth more than its residency afterwards.
	Leaves bool
	// Region is where the buffer or the part is. Submit fills it in.
	Region hal.Region
}

// Room is what a planner needs to know of the strategy and the budget.
type Room struct {
	Budget int64
	// Comfortable is the part of the budget that can be filled without causing spills.
	Comfortable int64
	Live        int64
	// Chunk is the Streaming strategy's chunk size, else zero.
	Chunk       int64
	Spills      bool
	StepAtATime bool
	// Fixed says that all memory was reserved when the device was opened.
	Fixed bool
}

// Activity is a kind of work that can be observed.
type Activity int

// The activities. The first is the host's, and the others are the device's.
const (
	Reading Activity = iota
	Uploading
	Computing
	Downloading
	Activities
)

// Observer is told of each piece of work once it has ended, from any goroutine. It must not call the device.
type Observer func(a Activity, start, end time.Time)

// Submitter hands commands to the device while their buffers are held in place.
type Submitter interface {
	Submit(ctx context.Context, after hal.Stamp) (hal.Stamp, error)
}

// Slot is host-writable memory for the control data of one run.
type Slot interface {
	Region() hal.Region
	// Release frees it. The device must be done with it.
	Release()
	// ReleaseInSubmit is Release for a Submitter.
	ReleaseInSubmit()
}

// Pager is memory's side of the contract.
type Pager[B any] interface {
	// Room leaves out what is held in place by buffers that the caller does not use. Uses may be nil, and must not call the device.
	Room(uses func(B) bool) Room
	// Submit makes the buffers resident, calls s, and records that they are in use.
	Submit(ctx context.Context, uses []Use[B], s Submitter) (hal.Stamp, error)
	// Finish ends a run: buffers that were to leave do so.
	Finish(ctx context.Context) error
	// NewSlot may be called only by a Submitter.
	NewSlot(ctx context.Context, size int64) (Slot, error)
	// Wait is safe against the device being closed meanwhile.
	Wait(context.Context, hal.Stamp) error
	// Observe times the device's work until stop is called.
	Observe(Observer) (stop func())
	// Check reports a buffer that is closed or belongs to another device.
	Check(B) error
	// CheckUse also reports one that the host is viewing.
	CheckUse(b B, writes bool) error
	// OutOfMemory describes why a request cannot be met.
	OutOfMemory(what string, bytes int64) error
}

// Owner is a pager that can also be closed, which only the device's owner does.
type Owner[B any] interface {
	Pager[B]
	// Close waits for the device and frees all memory. If it is refused, closed is false and nothing has changed.
	Close() (closed bool, err error)
	// Leaks reports the buffers that are still open.
	Leaks() error
}
