package memory

import (
	"cmp"
	"context"
	"unsafe"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/paging"
)

// Pinned is host memory that the device reads and writes directly: the source
// or target of a [Copy] with no staging, or an operand of a kernel. It counts
// against the limit on pinned memory, not against the budget.
//
// The host and the device take turns. Bytes, Pointer and [Elements] wait for the
// device and give the memory to the host, until it is next given to a copy or a run.
//
// Go cannot revoke a slice. One that is used after Close, or after the device's, touches
// the next owner's bytes or crashes the process. Memory from [Manager.Import] is the
// caller's own, and has no such danger.
type Pinned struct {
	buffer   *Buffer
	imported bool
}

// imported is the caller's memory: a block that the device uses in place, or else an original that is copied.
type imported struct {
	block    *block
	original []byte
}

// NewPinned returns size zeroed bytes from a pool, aligned to at least 16 bytes.
func (m *Manager) NewPinned(size int64) (*Pinned, error) {
	b, err := m.NewBuffer(size, BufferOptions{Usage: Transfer, Label: "pinned"})
	if err != nil {
		return nil, err
	}
	return &Pinned{buffer: b}, nil
}

// Import makes the caller's own memory pinned, until Close. If its address and
// length are multiples of the device's Limits.ImportAlignment and the driver
// agrees, the device uses it in place. Otherwise it is copied at each change of
// turn, to the same effect. [Pinned.Imported] tells which.
func (m *Manager) Import(bytes []byte) (*Pinned, error) {
	if p := m.importInPlace(bytes); p != nil {
		return p, nil
	}
	b, err := m.NewBuffer(int64(len(bytes)), BufferOptions{Usage: Transfer, Label: "imported", Uninitialized: true})
	if err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	b.imported, b.hostsTurn = &imported{original: bytes}, true
	return &Pinned{buffer: b}, nil
}

func (m *Manager) importInPlace(bytes []byte) *Pinned {
	if m.lock() != nil {
		return nil
	}
	defer m.mu.Unlock()
	size := int64(len(bytes))
	if size == 0 || size%paging.Granule != 0 || size > m.pinned.limit || m.local.fixed {
		return nil
	}
	ctx := context.Background()
	makeRoom := func() error {
		for m.pinned.reserved+size > m.pinned.limit {
			if progress, err := m.reclaim(ctx, &m.pinned, false); err != nil || !progress {
				return cmp.Or(err, m.outOfMemory(&m.pinned, "", size, nil))
			}
		}
		return nil
	}
	if m.unpinBackings(ctx, makeRoom) != nil {
		return nil
	}
	theirs, err := m.driver.Import(bytes)
	if err != nil {
		return nil
	}
	own := &pool{account: &m.pinned, fixed: true}
	b := &Buffer{manager: m, size: size, usage: Transfer, label: "imported", state: &state{zeroFrom: size}}
	b.imported = &imported{block: m.adopt(own, theirs, size)}
	b.resident = m.take(own, size, Transfer)
	m.residents[Transfer].add(b)
	m.register(b)
	return &Pinned{b, true}
}

// Imported reports whether the device uses memory given to Import in place.
func (p *Pinned) Imported() bool { return p != nil && p.imported }

// Size returns the length in bytes.
func (p *Pinned) Size() int64 { return p.Range().Size }

// Range makes pinned memory a View.
func (p *Pinned) Range() Range {
	if p == nil {
		return Range{}
	}
	return p.buffer.Range()
}

// Bytes waits until the device is done with the memory, and returns it.
func (p *Pinned) Bytes(ctx context.Context) ([]byte, error) {
	b := p.Range().Buffer
	if err := b.lockIdle(ctx); err != nil {
		return nil, err
	}
	defer b.unlock()
	return b.manager.handToHost(ctx, b)
}

// Pointer is Bytes, as an address.
func (p *Pinned) Pointer(ctx context.Context) (unsafe.Pointer, error) {
	bytes, err := p.Bytes(ctx)
	return unsafe.Pointer(unsafe.SliceData(bytes)), err
}

// Element is a type that buffers hold. Half floats are uint16, or a type defined on it.
type Element interface {
	~int8 | ~int16 | ~int32 | ~int64 | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~float32 | ~float64
}

// Elements is [Pinned.Bytes], as whole elements.
func Elements[T Element](ctx context.Context, p *Pinned) ([]T, error) {
	bytes, err := p.Bytes(ctx)
	return units.Cast[T](bytes), err
}

// handToHost gives the host its turn.
func (m *Manager) handToHost(ctx context.Context, b *Buffer) ([]byte, error) {
	whole := b.region().Slice(0, b.size)
	if !b.hostsTurn {
		if err := m.zeroRest(b); err != nil {
			return nil, err
		}
		if err := m.waitLocked(ctx, b.stamp); err != nil {
			return nil, err
		}
		if err := whole.Invalidate(); err != nil {
			return nil, err
		}
		// Only what may have changed, because the original may be read-only.
		if b.dirty {
			copy(b.original(), whole.Bytes())
		}
		b.hostsTurn, b.dirty = true, false
	}
	return b.hostsBytes(), nil
}

// hostsBytes are the current ones during the host's turn.
func (b *Buffer) hostsBytes() []byte {
	if original := b.original(); original != nil {
		return original
	}
	return b.region().Slice(0, b.size).Bytes()
}

func (b *Buffer) original() []byte {
	if b.imported == nil {
		return nil
	}
	return b.imported.original
}

// handToDevice ends the host's turn, and publishes what it wrote.
func (b *Buffer) handToDevice() error {
	if !b.hostsTurn {
		return nil
	}
	copy(b.region().Bytes(), b.original())
	err := b.region().Flush()
	b.hostsTurn = err != nil
	return err
}

// Close returns pooled memory at once; it is not reused while a copy is in flight. For memory from Import it waits
// for the device, whose writes the memory then holds. If that fails it stays open, unless the device is lost.
func (p *Pinned) Close() error { return p.Range().Buffer.Close() }
