package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"unsafe"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/kernel/dtype"
	"github.com/scoria-gpu/scoria/memory"
)

// Element is a Go type that [FromSlice] and [ToSlice] take. An int, a uint and a uintptr are as wide as on the host.
// A complex number is two floats along a last axis, the real part first.
type Element interface {
	memory.Element | ~bool | ~int | ~uint | ~uintptr | ~complex64 | ~complex128
}

// OwnedTensor is a tensor that owns its buffer. Programs may read and write it. Its views are valid until it is closed.
type OwnedTensor struct{ Tensor }

// FromSlice returns a row-major tensor with a copy of some values, in the type that they have. As in [Tensor.Reshape], one length
// may be -1 for whatever is left, and no lengths make a scalar. The caller closes the tensor, and may reuse the values at once.
// Half floats come as uint16, which [NewTensor] then views as F16 or BF16.
//
// With an error comes a tensor that holds it: it fails any recording, and needs no Close.
func FromSlice[T Element](m *memory.Manager, values []T, shape ...int) (*OwnedTensor, error) {
	d, parts := elementType[T]()
	t, err := fromBytes(m, bytesOf(values), d, parts, shape)
	if err != nil {
		t = Tensor{dtype: F32, err: fmt.Errorf("ops: FromSlice of %d values of %v: %w", len(values), reflect.TypeFor[T](), err)}
	}
	return &OwnedTensor{t}, t.err
}

func fromBytes(m *memory.Manager, bytes []byte, d DType, parts int, shape []int) (Tensor, error) {
	if m == nil {
		return Tensor{}, errors.New("the memory manager is nil")
	}
	t := Tensor{dtype: d, shape: []int{len(bytes) / int(d.bytes()) / parts}, strides: []int64{1}}.Reshape(shape...)
	if t.err != nil {
		return Tensor{}, fmt.Errorf("they cannot have the shape %v; that of a vector is -1", shape)
	}
	if parts > 1 {
		t.shape = append(t.shape, parts)
	}
	if _, err := countElements(t.shape); err != nil {
		return Tensor{}, err
	}
	buffer, err := m.NewBuffer(units.RoundUp(int64(len(bytes)), wordBytes), memory.BufferOptions{Label: "the tensor " + t.String()})
	if err != nil {
		return Tensor{}, err
	}
	if err := buffer.Write(context.Background(), 0, bytes); err != nil {
		return Tensor{}, errors.Join(err, buffer.Close())
	}
	t.buffer, t.strides = buffer, rowMajor(t.shape)
	return t, nil
}

// Close frees the buffer once the runs that use it have finished. Closing twice is harmless.
func (t *OwnedTensor) Close() error {
	if t == nil || t.buffer == nil {
		return nil
	}
	return t.buffer.Close()
}

// ToSlice returns the elements of a tensor with any strides in a new slice, in row-major order, after the runs started before it.
// Nothing is converted: T must be the tensor's type, or an unsigned integer of that size, which gets the bits.
// The result of an operation exists only in its recording, so keep it with [Tensor.Into] first.
func ToSlice[T Element](ctx context.Context, t Tensor) ([]T, error) {
	d, parts := elementType[T]()
	count, _ := countElements(t.shape)
	err := t.checkReadableAs(d, parts, count)
	var values []T
	if err == nil {
		values = make([]T, count/int64(parts))
		err = t.read(ctx, bytesOf(values))
	}
	if err != nil {
		return nil, fmt.Errorf("ops: ToSlice of %v to %v: %w", t, reflect.TypeOf(values), err)
	}
	if bytes := bytesOf(values); d == Bool { // any other byte would be no value of Go's bool
		for i, b := range bytes {
			bytes[i] = min(b, 1)
		}
	}
	return values, nil
}

// mostReadBytes is far above any slice that is meant, and refuses an absurd broadcast before it takes all RAM.
const mostReadBytes = min(1<<38, math.MaxInt)

func (t Tensor) checkReadableAs(d DType, parts int, count int64) error {
	isBits := d.isInteger() && !d.row().IsSigned() && d.bytes() == t.dtype.bytes()
	switch {
	case t.err != nil || t.buffer == nil:
		return t.check(nil)
	case t.buffer.IsPlaceholder():
		return errors.New("it exists only in a recording; keep it with Into")
	case d != t.dtype && !isBits:
		return errors.New("nothing is converted; Cast first")
	case parts > 1 && (len(t.shape) == 0 || t.shape[len(t.shape)-1] != parts):
		return errors.New("complex numbers need a last axis of length 2")
	case count*d.bytes() > mostReadBytes:
		return fmt.Errorf("it has %s, too much for a slice", units.Format(count*d.bytes()))
	}
	return nil
}

// elementType returns the type of which a Go value holds one element, or two.
func elementType[T Element]() (d DType, parts int) {
	switch goType := reflect.TypeFor[T](); goType.Kind() {
	case reflect.Complex64:
		return F32, 2
	case reflect.Complex128:
		return F64, 2
	case reflect.Int, reflect.Uint, reflect.Uintptr:
		return DType(dtype.Of(int64(goType.Size()), goType.Kind() == reflect.Int)), 1
	default:
		return DType(dtype.OfKind(goType.Kind())), 1
	}
}

func bytesOf[T Element](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(*new(T))))
}

// mostStridedRead is how much of a view that is not contiguous is on the host at once, gaps included.
const mostStridedRead = 16 * units.MiB

// read fills dst with the elements in row-major order.
func (t Tensor) read(ctx context.Context, dst []byte) error {
	if t.isContiguous() {
		return t.buffer.Read(ctx, t.Range().Offset, dst)
	}
	ordered := Tensor{dtype: t.dtype, shape: t.shape, strides: rowMajor(t.shape)}
	return readStrided(ctx, mergeAxes(len(t.shape), t, ordered), make([]byte, min(t.Range().Size, mostStridedRead)), dst)
}

// readStrided takes a tensor and its place in dst. It halves the axis of the widest stride, so that no byte is read twice.
func readStrided(ctx context.Context, pair []Tensor, staging, dst []byte) error {
	t, span := pair[0], pair[0].Range()
	if span.Size <= int64(len(staging)) {
		err := t.buffer.Read(ctx, span.Offset, staging[:span.Size])
		if err == nil {
			copyStrided(dst[pair[1].offset:], staging, t.shape, pair[1].strides, t.strides, t.dtype.bytes())
		}
		return err
	}
	axis := slices.MaxFunc(axesUpTo(len(t.shape)), func(a, b int) int {
		return cmp.Compare(t.strides[a]*int64(oneIf(t.shape[a] > 1)), t.strides[b]*int64(oneIf(t.shape[b] > 1)))
	})
	half := t.shape[axis] / 2
	if err := readStrided(ctx, sliceAll(pair, axis, 0, half), staging, dst); err != nil {
		return err
	}
	return readStrided(ctx, sliceAll(pair, axis, half, t.shape[axis]), staging, dst)
}

func copyStrided(dst, src []byte, shape []int, dstStrides, srcStrides []int64, size int64) {
	length, to, from := int64(shape[0]), dstStrides[0]*size, srcStrides[0]*size
	if len(shape) == 1 && from == size {
		copy(dst, src[:length*size])
		return
	}
	for i := range length {
		if len(shape) == 1 {
			copy(dst[i*to:], src[i*from:][:size])
		} else {
			copyStrided(dst[i*to:], src[i*from:], shape[1:], dstStrides[1:], srcStrides[1:], size)
		}
	}
}
