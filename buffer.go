package scoria

import (
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/mem"
	"github.com/scoria-gpu/scoria/memory"
)

// Buffer is an array on a device. Its methods may be called from any goroutine.
type Buffer[T memory.Element] struct{ bytes *memory.Buffer }

// BufferOption is a setting for [New] and [From].
type BufferOption func(*memory.BufferOptions)

// WithUsage says what a buffer is for. The default is memory.State.
func WithUsage(usage memory.Usage) BufferOption {
	return func(o *memory.BufferOptions) { o.Usage = usage }
}

// WithLabel names a buffer in errors.
func WithLabel(label string) BufferOption {
	return func(o *memory.BufferOptions) { o.Label = label }
}

// New returns a buffer of n zeroes.
func New[T memory.Element](d *Device, n int, options ...BufferOption) (*Buffer[T], error) {
	if n < 0 || int64(n) > math.MaxInt64/units.SizeOf[T]() {
		return nil, fmt.Errorf("scoria: a buffer cannot have %d elements", n)
	}
	var o memory.BufferOptions
	for _, apply := range options {
		if apply != nil {
			apply(&o)
		}
	}
	bytes, err := d.Memory().NewBuffer(int64(n)*units.SizeOf[T](), o)
	if err != nil {
		return nil, err
	}
	(*mem.Buffer)(bytes).MarkElements(reflect.TypeFor[T]().Kind())
	return &Buffer[T]{bytes}, nil
}

// From returns a buffer with a copy of values.
func From[T memory.Element](d *Device, values []T, options ...BufferOption) (*Buffer[T], error) {
	b, err := New[T](d, len(values), options...)
	if err != nil {
		return nil, err
	}
	if err := b.Write(context.Background(), values); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

// Len returns the number of elements.
func (b *Buffer[T]) Len() int { return int(b.Range().Size / units.SizeOf[T]()) }

// Range makes a buffer a memory.View. Its Buffer field is the untyped buffer.
func (b *Buffer[T]) Range() memory.Range {
	if b == nil {
		return memory.Range{}
	}
	return b.bytes.Range()
}

// Slice returns a view of the elements from start up to end.
func (b *Buffer[T]) Slice(start, end int) memory.Range {
	if start < 0 || end < start || end > b.Len() {
		return b.Range().Section(int64(start)*units.SizeOf[T](), -1)
	}
	return b.Range().Section(int64(start)*units.SizeOf[T](), int64(end-start)*units.SizeOf[T]())
}

// Write copies values to the start of the buffer, after the runs started before it.
func (b *Buffer[T]) Write(ctx context.Context, values []T) error {
	return b.Range().Buffer.Write(ctx, 0, units.Cast[byte](values))
}

// Read fills values from the start of the buffer, after the runs started before it.
func (b *Buffer[T]) Read(ctx context.Context, values []T) error {
	return b.Range().Buffer.Read(ctx, 0, units.Cast[byte](values))
}

// View lends the elements to use for the length of the call. Under memory.Unified nothing is copied: see [memory.Buffer.View].
func (b *Buffer[T]) View(ctx context.Context, access memory.Access, use func([]T) error) error {
	var useBytes func([]byte) error
	if use != nil {
		useBytes = func(bytes []byte) error { return use(units.Cast[T](bytes)) }
	}
	return b.Range().Buffer.View(ctx, access, useBytes)
}

// Lend is [memory.Buffer.Lend].
func (b *Buffer[T]) Lend(ctx context.Context) (*memory.Loan, error) {
	return b.Range().Buffer.Lend(ctx)
}

// Close frees the buffer once the runs that use it have finished. Closing twice is harmless.
func (b *Buffer[T]) Close() error { return b.Range().Buffer.Close() }
