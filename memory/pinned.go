package memory

import (
	"context"
	"unsafe"

	"github.com/scoria-gpu/scoria/internal/base/units"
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
	b, inPlace, err := m.engine().Import(bytes)
	if err != nil {
		return nil, err
	}
	return &Pinned{(*Buffer)(b), inPlace}, nil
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
	return p.Range().Buffer.engine().HostsBytes(ctx)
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

// Close returns pooled memory at once; it is not reused while a copy is in flight. For memory from Import it waits
// for the device, whose writes the memory then holds. If that fails it stays open, unless the device is lost.
func (p *Pinned) Close() error { return p.Range().Buffer.Close() }
