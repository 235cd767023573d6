package mem

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"sync/atomic"

	"github.com/scoria-gpu/scoria/internal/mem/alloc"
	"github.com/scoria-gpu/scoria/internal/mem/residency"
	"github.com/scoria-gpu/scoria/internal/mem/tile"
)

// ErrNilBuffer reports a buffer that is nil.
var ErrNilBuffer = errors.New("memory: the buffer is nil")

// Options mirrors memory.BufferOptions.
type Options struct {
	Usage                        residency.Usage
	Label                        string
	Uninitialized, HostWriteOnly bool
	Source                       io.ReaderAt
}

// Buffer is what memory.Buffer is made of. Its fields stay unexported for that reason.
type Buffer struct {
	manager       *Manager // nil for a placeholder
	size          int64
	label         string
	usage         residency.Usage
	uninitialized bool
	hostWriteOnly bool
	wrapped       bool
	form          atomic.Pointer[form] // nil for plain bytes; set when the manager may already be looking

	*state // guarded by the manager's monitor. A placeholder has none, unless it stands for a tile
}

// state is what changes about a buffer. It is apart so that it can be reused: the
// garbage of a new buffer is then small, and costs the same however many are open.
type state struct {
	whole        extent
	windows      []*extent // those that are resident or held, by offset
	widestWindow int64     // no narrower than the span of any
	backing      backing
	imported     *imported
	spoilage     *Spoilage
	claims       []claimed // the oldest first

	holds int32 // of submissions: on any extent, or on the backing
	// moving gives one goroutine the backing and the contents of all extents, while it has the monitor unlocked.
	moving bool
	// awaited counts the host's calls that wait for the holds to end.
	awaited      int32
	views, loans int32
	index        int // among the open buffers

	sealed          bool // a kernel has used these Weights
	hostsTurn       bool // with this pinned memory
	excused         bool // from the committed bytes, until it is next placed
	edited          bool // by one of its views
	closing, closed bool
}

// Placeholder returns a buffer without memory.
func Placeholder(size int64, usage residency.Usage, label string) *Buffer {
	return &Buffer{size: size, usage: cmp.Or(usage, residency.State), label: label}
}

// Packed returns a placeholder that a recording takes for a tile of b, packed into whole words.
func (b *Buffer) Packed(t tile.Tile) *Buffer {
	return &Buffer{size: (t.Size + 3) &^ 3, usage: b.usage, label: b.label, state: &state{whole: extent{owner: b, tile: t}}}
}

// PackedFrom returns the arguments of the Packed that made the buffer, or else nil.
func (b *Buffer) PackedFrom() (*Buffer, tile.Tile) {
	if b == nil || b.manager != nil || b.state == nil {
		return nil, tile.Tile{}
	}
	return b.whole.owner, b.whole.tile
}

// NewBuffer makes a buffer. Under a strategy that does not spill it is placed at once.
func (m *Manager) NewBuffer(size int64, o Options) (_ *Buffer, err error) {
	if o.Source != nil {
		o.Usage = cmp.Or(o.Usage, residency.Weights)
	}
	b := Placeholder(size, o.Usage, o.Label)
	switch {
	case size < 0:
		return nil, fmt.Errorf("memory: %v has the negative size %d", b, size)
	case o.Usage >= residency.Usages:
		return nil, fmt.Errorf("memory: %v is not a usage", o.Usage)
	case o.Source != nil && o.Usage != residency.Weights:
		return nil, fmt.Errorf("memory: %v has a source, which only weights can", b)
	}
	b.manager = m
	b.uninitialized, b.hostWriteOnly = o.Uninitialized || b.usage == residency.Scratch, o.HostWriteOnly || o.Source != nil
	if err := m.enter(); err != nil {
		return nil, err
	}
	defer m.leave(&err)
	if size > MaxBufferBytes {
		return nil, &Shortage{What: b.String(), Requested: size, Limit: "the largest buffer", LimitBytes: MaxBufferBytes}
	}
	return m.admit(b, o.Source)
}

func (m *Manager) admit(b *Buffer, source io.ReaderAt) (*Buffer, error) {
	if !m.space.policy.Spills && !b.outsideBudget() && m.buffers.committed+b.DeviceBytes() > m.space.Device.Limit {
		return nil, m.space.shortage(&m.space.Device, b.String(), b.DeviceBytes(), nil)
	}
	m.buffers.add(b)
	if b.backing.source = source; !b.outsideBudget() && (m.space.policy.Spills || b.size > m.space.Largest) {
		return b, nil // it comes to the device when it is used, perhaps in windows
	}
	if err := b.placeNew(); err != nil {
		b.retire()
		return nil, err
	}
	return b, nil
}

func (b *Buffer) placeNew() error {
	m, e, ctx := b.manager, &b.whole, context.Background()
	if (b.outsideBudget() || !m.holds.shut) && b.size <= m.space.Largest {
		if span := m.space.Take(m.space.homeOf(e), e.footprint(), b.usage); span != nil {
			return e.settleIn(ctx, span)
		}
	}
	switch {
	case b.usage == residency.Transfer && b.size <= m.space.Pinned.Limit:
		return m.unpinBackings(ctx, func() error { return e.load(ctx, nil) })
	case b.outsideBudget():
		return e.load(ctx, nil)
	}
	return b.bring(ctx, func(*Use) error { return nil })
}

// outsideBudget is true of a buffer that is always where the device can use it.
func (b *Buffer) outsideBudget() bool { return b.usage.OnHost() || b.wrapped }

// DeviceBytes is the room that the buffer takes of the budget when it is resident.
func (b *Buffer) DeviceBytes() int64 {
	if b.outsideBudget() {
		return 0
	}
	if b.Image() != nil {
		return alloc.Footprint(b.form.Load().room)
	}
	return alloc.Footprint(b.size)
}

func (b *Buffer) heldInPlace() bool {
	return b.views > 0 && b.whole.mapped() || b.loans > 0 || b.wrapped
}

// orZero lets the nil that a failed call returned act as an empty placeholder.
func (b *Buffer) orZero() *Buffer {
	if b == nil {
		return new(Buffer)
	}
	return b
}

// IsPlaceholder reports whether the buffer has no memory.
func (b *Buffer) IsPlaceholder() bool { return b.orZero().manager == nil }

// IsWrapped reports whether the buffer is an app's.
func (b *Buffer) IsWrapped() bool { return b.orZero().wrapped }

// Size returns the length in bytes.
func (b *Buffer) Size() int64 { return b.orZero().size }

// Usage returns what the buffer is for.
func (b *Buffer) Usage() residency.Usage { return b.orZero().usage }

func (b *Buffer) String() string {
	if b == nil {
		return "a nil buffer"
	}
	name := "the " + b.usage.String() + " buffer"
	if b.Image() != nil {
		name = "the " + b.usage.String() + " image"
	}
	if b.label == "" {
		return name
	}
	return name + " " + strconv.Quote(b.label)
}

// Placement mirrors memory.Placement.
type Placement struct {
	Resident bool
	Heap     int
	Mapped   bool
}

// Placement returns where the buffer is now.
func (b *Buffer) Placement() Placement {
	err := b.enter()
	if err != nil {
		return Placement{}
	}
	defer b.manager.leave(&err)
	if b.whole.span == nil {
		return Placement{}
	}
	return Placement{Resident: true, Heap: b.whole.span.Block.Heap(), Mapped: b.whole.mapped()}
}

// CheckContents refuses a placeholder.
func (b *Buffer) CheckContents() error {
	switch {
	case b == nil:
		return ErrNilBuffer
	case b.manager == nil:
		return fmt.Errorf("memory: %v is a placeholder, which has contents only inside a program", b)
	}
	return nil
}

// enter is the manager's, for a call on an open buffer.
func (b *Buffer) enter() error {
	if err := b.CheckContents(); err != nil {
		return err
	}
	if err := b.manager.enter(); err != nil {
		return err
	}
	err := b.checkOpen(b.manager)
	if err != nil {
		b.manager.leave(&err)
	}
	return err
}

func (b *Buffer) checkOpen(m *Manager) error {
	switch {
	case b.manager != m:
		return fmt.Errorf("memory: %v belongs to another device", b)
	case b.closed || b.closing:
		return fmt.Errorf("memory: %v is %w", b, ErrClosed)
	}
	return nil
}

// IsOn reports whether the buffer has its memory from m.
func (b *Buffer) IsOn(m *Manager) bool { return b.manager == m }

// Check reports a buffer that is closed or belongs to another device.
func (m *Manager) Check(b *Buffer) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return cmp.Or(m.Err(), b.checkOpen(m))
}

func (b *Buffer) checkWritable() error {
	if b.sealed || b.backing.source != nil {
		return fmt.Errorf("memory: %v is constant: weights cannot change once they have a source or were used", b)
	}
	return nil
}
