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
	"github.com/scoria-gpu/scoria/pipeline"
)

// Buffer is an array on a device. T is made of sized numbers, complex numbers, arrays and structs. Unless it is a plain
// number, a dispatch compares its layout with the shader's. Its methods may be called from any goroutine.
type Buffer[T any] struct{ bytes *memory.Buffer }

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
func New[T any](d *Device, n int, options ...BufferOption) (*Buffer[T], error) {
	size, err := bytesIn[T](n)
	if err != nil {
		return nil, err
	}
	bytes, err := d.Memory().NewBuffer(size, bufferOptions(options))
	if err != nil {
		return nil, err
	}
	return typed[T](bytes), nil
}

func bufferOptions(options []BufferOption) (o memory.BufferOptions) {
	for _, apply := range options {
		if apply != nil {
			apply(&o)
		}
	}
	return o
}

func bytesIn[T any](n int) (int64, error) {
	if err := units.CheckPlain(reflect.TypeFor[T]()); err != nil {
		return 0, fmt.Errorf("scoria: a buffer's elements: %w", err)
	}
	if n < 0 || int64(n) > math.MaxInt64/units.SizeOf[T]() {
		return 0, fmt.Errorf("scoria: a buffer cannot have %d elements", n)
	}
	return int64(n) * units.SizeOf[T](), nil
}

func typed[T any](bytes *memory.Buffer) *Buffer[T] {
	(*mem.Buffer)(bytes).MarkElements(reflect.TypeFor[T](), false)
	return &Buffer[T]{bytes}
}

// Temporary returns a buffer of n elements for the steps of one recording. It starts uninitialised,
// takes memory only while they use it, and needs no Close. The label names it in errors and plans.
func Temporary[T any](r *pipeline.Recorder, n int, label string) *Buffer[T] {
	size, err := bytesIn[T](n)
	if r.Fail(err) {
		return nil
	}
	return typed[T](memory.Placeholder(size, memory.Activations, label))
}

// From returns a buffer with a copy of values.
func From[T any](d *Device, values []T, options ...BufferOption) (*Buffer[T], error) {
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
func (b *Buffer[T]) Len() int { return int(b.Range().Size / max(units.SizeOf[T](), 1)) }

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
	return b.Range().Buffer.Write(ctx, 0, units.CastPlain[byte](values))
}

// Read fills values from the start of the buffer, after the runs started before it.
func (b *Buffer[T]) Read(ctx context.Context, values []T) error {
	return b.Range().Buffer.Read(ctx, 0, units.CastPlain[byte](values))
}

// View lends the elements to use for the length of the call. Under memory.Unified nothing is copied: see [memory.Buffer.View].
func (b *Buffer[T]) View(ctx context.Context, access memory.Access, use func([]T) error) error {
	var useBytes func([]byte) error
	if use != nil {
		useBytes = func(bytes []byte) error { return use(units.CastPlain[T](bytes)) }
	}
	return b.Range().Buffer.View(ctx, access, useBytes)
}

// Lend is [memory.Buffer.Lend].
func (b *Buffer[T]) Lend(ctx context.Context) (*memory.Loan, error) {
	return b.Range().Buffer.Lend(ctx)
}

// Close frees the buffer once the runs that use it have finished. Closing twice is harmless.
func (b *Buffer[T]) Close() error { return b.Range().Buffer.Close() }

// ViewOf is a view of elements of a type, as a kernel written in Go takes it: a *Buffer[T], or any view through [As].
type ViewOf[T any] interface {
	memory.View
	holds(T)
}

func (*Buffer[T]) holds(T) {}

// As takes the bytes of a view for elements of a type. It is for a slice of a buffer, an input or output, a chunk or a tensor.
func As[T any](view memory.View) ViewOf[T] {
	bytes, _ := memory.RangeOf(view) // whoever is given it checks it
	return rangeOf[T]{bytes}
}

type rangeOf[T any] struct{ bytes memory.Range }

func (r rangeOf[T]) Range() memory.Range { return r.bytes }
func (rangeOf[T]) holds(T)               {}
