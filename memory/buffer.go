package memory

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"reflect"
	"strconv"

	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/paging"
	"github.com/scoria-gpu/scoria/internal/wiring"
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
type Buffer struct {
	manager       *Manager // nil for a placeholder
	size          int64
	label         string
	usage         Usage
	uninitialized bool
	hostWriteOnly bool
	wrapped       bool
	elements      uint8 // a reflect.Kind, or zero for plain bytes

	*state // nil for a placeholder; guarded by manager.mu
}

func init() {
	wiring.MarkElements = func(b any, kind reflect.Kind) { b.(*Buffer).elements = uint8(kind) }
	wiring.ElementsOf = func(b any) reflect.Kind { return reflect.Kind(b.(*Buffer).orZero().elements) }
}

// NewBuffer makes a buffer of size bytes. Under a strategy that spills it may
// exceed the budget, and takes no device memory until it is used. Under the
// others it is placed at once, or the error is an [OutOfMemoryError].
func (m *Manager) NewBuffer(size int64, o BufferOptions) (*Buffer, error) {
	if o.Source != nil {
		o.Usage = cmp.Or(o.Usage, Weights)
	}
	b := Placeholder(size, o.Usage, o.Label)
	switch {
	case size < 0:
		return nil, fmt.Errorf("memory: %v has the negative size %d", b, size)
	case size > paging.MaxBufferBytes:
		return nil, &OutOfMemoryError{What: b.String(), Requested: size, Limit: "the largest buffer", LimitBytes: paging.MaxBufferBytes}
	case !o.Usage.valid():
		return nil, fmt.Errorf("memory: %v is not a usage", o.Usage)
	case o.Source != nil && o.Usage != Weights:
		return nil, fmt.Errorf("memory: %v has a source, which only weights can", b)
	}
	b.manager = m
	b.uninitialized, b.hostWriteOnly = o.Uninitialized || b.usage == Scratch, o.HostWriteOnly || o.Source != nil
	if err := m.lock(); err != nil {
		return nil, err
	}
	defer m.mu.Unlock()
	b.state = m.newState()
	b.backing.source = o.Source
	if err := m.admit(context.Background(), b); err != nil {
		m.unplace(b)
		return nil, m.explain(err)
	}
	m.register(b)
	return b, nil
}

func (m *Manager) admit(ctx context.Context, b *Buffer) error {
	switch {
	case b.usage == Transfer && b.size <= m.pinned.limit:
		return m.unpinBackings(ctx, func() error { return m.load(ctx, b, false) })
	case b.usage.onHost():
		return m.load(ctx, b, false)
	case m.policy.spills:
		return nil
	case m.committed+b.deviceBytes() > m.device.limit:
		return m.outOfMemory(&m.device, b.String(), b.deviceBytes(), nil)
	case b.size > m.limits.AllocationBytes:
		return nil // it comes to the device in windows
	default:
		return m.place(ctx, b)
	}
}

// outsideBudget is true of a buffer that is always where the device can use it.
func (b *Buffer) outsideBudget() bool { return b.usage.onHost() || b.wrapped }

func (b *Buffer) deviceBytes() int64 {
	if b.outsideBudget() {
		return 0
	}
	return footprint(b.size)
}

func (m *Manager) register(b *Buffer) {
	b.index, m.open = len(m.open), append(m.open, b)
	m.committed += b.deviceBytes()
	m.sizeByUsage[b.usage] += b.size
}

// unregister closes an open buffer.
func (m *Manager) unregister(b *Buffer) error {
	if b.views > 0 {
		return fmt.Errorf("memory: cannot close %v inside View", b)
	}
	if b.loans > 0 {
		return fmt.Errorf("memory: cannot close %v while it is lent", b)
	}
	err := m.handBack(b)
	if err != nil && m.checkWorks() == nil && (b.wrapped || b.imported != nil) {
		return err // the device may still write to the owner's memory
	}
	if b.wrapped {
		m.unwrap(b)
	}
	m.unplace(b)
	m.forget(b)
	if b.imported != nil && b.imported.block != nil && err == nil && !m.closed {
		m.release(b.imported.block)
	}
	last := len(m.open) - 1
	m.open[last].index = b.index
	m.open[b.index] = m.open[last]
	m.open[last] = nil
	m.open = m.open[:last]
	if !b.excused {
		m.committed -= b.deviceBytes()
	}
	m.sizeByUsage[b.usage] -= b.size
	m.recycleState(b)
	return err
}

// handBack is what memory that the host or an app also uses needs before it is closed.
func (m *Manager) handBack(b *Buffer) (err error) {
	switch {
	case m.closed:
	case b.wrapped:
		err = m.waitLocked(context.Background(), b.stamp)
	case b.imported != nil:
		_, err = m.handToHost(context.Background(), b)
	default:
		err = b.handToDevice() // or bytes left in the cache could later land on the next owner's
	}
	return err
}

// Placeholder returns a buffer without memory, for use inside a recording. The
// program plans Activations and Scratch itself, and they start uninitialised; any other is given to each run.
func Placeholder(size int64, usage Usage, label string) *Buffer {
	return &Buffer{size: size, usage: cmp.Or(usage, State), label: label}
}

// IsPlaceholder reports whether the buffer came from [Placeholder].
func (b *Buffer) IsPlaceholder() bool { return b.orZero().manager == nil }

// orZero lets the nil that a failed call returned act as an empty placeholder.
func (b *Buffer) orZero() *Buffer {
	if b == nil {
		return new(Buffer)
	}
	return b
}

// Size returns the length in bytes.
func (b *Buffer) Size() int64 { return b.orZero().size }

// Usage returns what the buffer is for.
func (b *Buffer) Usage() Usage { return b.orZero().usage }

// String names the buffer by its usage and label.
func (b *Buffer) String() string {
	if b == nil {
		return "a nil buffer"
	}
	if b.label == "" {
		return "the " + b.usage.String() + " buffer"
	}
	return "the " + b.usage.String() + " buffer " + strconv.Quote(b.label)
}

// Placement says where a buffer is at one moment.
type Placement struct {
	Resident bool
	// Heap indexes the device's heaps, and Mapped says that the host works on the
	// bytes in place. Both are meaningful only for a resident buffer.
	Heap   int
	Mapped bool
}

// Placement returns where the buffer is now.
func (b *Buffer) Placement() Placement {
	if b.lock() != nil {
		return Placement{}
	}
	defer b.unlock()
	if b.resident == nil {
		return Placement{}
	}
	return Placement{Resident: true, Heap: b.resident.Block.Heap(), Mapped: b.mapped()}
}

func (b *Buffer) region() hal.Region { return regionOf(b.resident) }

func (b *Buffer) mapped() bool { return b.resident != nil && b.resident.Block.Bytes() != nil }

// lock takes the manager's mutex if the buffer has memory and is open.
func (b *Buffer) lock() error {
	if b.IsPlaceholder() {
		return b.hasNoContents()
	}
	b.manager.mu.Lock()
	err := b.manager.check(b)
	if err != nil {
		b.unlock()
	}
	return err
}

// lockIdle is lock for the host's use of a buffer. If that will be in place, it first
// waits for the device without the mutex, so that other goroutines can work meanwhile.
func (b *Buffer) lockIdle(ctx context.Context) error {
	_ = ctx.Err() // a nil context is to panic before the mutex is taken
	if err := b.lock(); err != nil || !b.mapped() {
		return err
	}
	err := b.manager.waitUnlocked(ctx, b.stamp)
	if err = cmp.Or(err, b.manager.check(b)); err != nil {
		b.unlock()
	}
	return err
}

func (b *Buffer) hasNoContents() error {
	if b == nil {
		return errNilBuffer
	}
	return fmt.Errorf("memory: %v is a placeholder, which has contents only inside a program", b)
}

func (b *Buffer) unlock() { b.manager.mu.Unlock() }

func (m *Manager) check(b *Buffer) error {
	switch err := m.checkWorks(); {
	case err != nil:
		return err
	case b.manager != m:
		return fmt.Errorf("memory: %v belongs to another device", b)
	case b.closed:
		return fmt.Errorf("memory: %v is %w", b, ErrClosed)
	}
	return nil
}

// Wait returns when the device has finished all work on the buffer that was started so far.
func (b *Buffer) Wait(ctx context.Context) error {
	if err := b.lock(); err != nil {
		return err
	}
	defer b.unlock()
	last := b.stamp
	for _, w := range b.windows {
		last = last.Join(w.stamp)
	}
	return b.manager.waitUnlocked(ctx, last)
}

// Close frees the buffer once the runs that use it have finished. It does not
// wait for them. Closing twice is harmless, and closing one that is viewed or lent is an error.
func (b *Buffer) Close() error {
	if b.IsPlaceholder() {
		return nil
	}
	b.manager.mu.Lock()
	defer b.unlock()
	if b.closed {
		return nil
	}
	return b.manager.unregister(b)
}
