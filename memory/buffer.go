package memory

import (
	"context"
	"io"

	"github.com/scoria-gpu/scoria/internal/mem"
	"github.com/scoria-gpu/scoria/internal/mem/residency"
)

// BufferOptions describe a new buffer. The zero value gives zeroed State.
type BufferOptions struct {
	Usage Usage
	// Label names the buffer in errors.
	Label string
	// Uninitialized spares the zeroing. The buffer may then show an earlier one's bytes.
	Uninitialized bool
	// HostWriteOnly says that the host seldom or never reads the buffer, so that
	// Unified may place it in a card's own memory.
	HostWriteOnly bool
	// Source backs Weights, which are read from it whenever they come to the device
	// and are never whole in RAM. It must not change or call the device while the buffer is open.
	Source io.ReaderAt
}

// Buffer is a run of bytes that kernels can use. It may move between the device
// and the host at any time; its contents move with it.
type Buffer mem.Buffer

func (b *Buffer) engine() *mem.Buffer { return (*mem.Buffer)(b) }

// NewBuffer makes a buffer of size bytes. Under a strategy that spills it may
// exceed the budget, and takes no device memory until it is used. Under the
// others it is placed at once, or the error is an [OutOfMemoryError].
func (m *Manager) NewBuffer(size int64, o BufferOptions) (*Buffer, error) {
	b, err := m.engine().NewBuffer(size, mem.Options{
		Usage: residency.Usage(o.Usage), Label: o.Label, Uninitialized: o.Uninitialized, HostWriteOnly: o.HostWriteOnly, Source: o.Source,
	})
	return (*Buffer)(b), err
}

// Placeholder returns a buffer without memory, for use inside a recording. The
// program plans Activations and Scratch itself, and they start uninitialised; any other is given to each run.
func Placeholder(size int64, usage Usage, label string) *Buffer {
	return (*Buffer)(mem.Placeholder(size, residency.Usage(usage), label))
}

// IsPlaceholder reports whether the buffer came from [Placeholder].
func (b *Buffer) IsPlaceholder() bool { return b.engine().IsPlaceholder() }

// Size returns the length in bytes.
func (b *Buffer) Size() int64 { return b.engine().Size() }

// Usage returns what the buffer is for.
func (b *Buffer) Usage() Usage { return Usage(b.engine().Usage()) }

// String names the buffer by its usage and label.
func (b *Buffer) String() string { return b.engine().String() }

// Placement says where a buffer is at one moment.
type Placement struct {
	Resident bool
	// Heap indexes the device's heaps, and Mapped says that the host works on the
	// bytes in place. Both are meaningful only for a resident buffer.
	Heap   int
	Mapped bool
}

// Placement returns where the buffer is now.
func (b *Buffer) Placement() Placement { return Placement(b.engine().Placement()) }

// Preload reads weights from their Source into pinned memory, or past its limit into ordinary memory, and never
// reads the Source again. Weights that come and go then move at the speed of the link, and take their size in RAM.
// It does nothing to a buffer with no Source, or under a strategy that does not spill.
func (b *Buffer) Preload(ctx context.Context) error { return b.engine().Preload(ctx) }

// Wait returns when the device has finished all work on the buffer that was started so far.
func (b *Buffer) Wait(ctx context.Context) error { return b.engine().Wait(ctx) }

// Close frees the buffer once the runs that use it have finished. It waits for none, except for those
// that have yet to read its Source. Closing twice is harmless, and closing one that is viewed or lent is an error.
func (b *Buffer) Close() error { return b.engine().Close() }
