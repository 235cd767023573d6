// Package ops has tensors and the built-in operations on them. An operation adds
// steps to a recorder, with the kernel and tile that suit the device.
//
// No operation or view returns an error. A mistake in making a tensor stays in it, and
// fails the recording that uses it.
package ops

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"

	"github.com/scoria-gpu/scoria/internal/mem"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
)

// Tensor is a view of a buffer as an array with a type, a shape and strides. It
// owns no memory, and its methods return new views of the same bytes.
type Tensor struct {
	buffer *memory.Buffer
	offset int64 // of the first element, in bytes
	dtype  DType
	shape  []int
	// strides count elements. A quantised matrix has 1 along its rows, and from row to row their bytes.
	strides []int64
	// recorder is set in the result of an operation, which exists only in that recording.
	recorder *pipeline.Recorder
	err      error
}

// NewTensor views memory as a row-major array. The view must have exactly the
// shape's size, and start at a multiple of the element's. Nothing is converted, so a buffer, input or
// output of floats or signed integers must match the type. A view that is a tensor is taken as bits.
func NewTensor(view memory.View, dtype DType, shape ...int) Tensor {
	t := Tensor{dtype: dtype, shape: slices.Clone(shape), strides: make([]int64, len(shape))}
	size, err := byteSize(dtype, shape)
	bytes, viewErr := contiguousRange(view)
	source, isTensor := tensorIn(view)
	elements, isBinding := (*mem.Buffer)(bytes.Buffer).Elements()
	switch err = cmp.Or(err, viewErr); {
	case err != nil:
		return t.failed("%w", err)
	case !isTensor && elements != nil && !isBinding && !dtype.suits(elements.Kind()):
		return t.failed("%v holds Go's %v, and a view does not convert", bytes.Buffer, elements.Kind())
	case bytes.Size != size:
		return t.failed("it needs %d bytes, and the view of %v has %d", size, bytes.Buffer, bytes.Size)
	case bytes.Offset%dtype.bytes() != 0:
		return t.failed("the view of %v starts at byte %d, inside an element", bytes.Buffer, bytes.Offset)
	}
	t.buffer, t.offset = bytes.Buffer, bytes.Offset
	t.strides, t.recorder = rowMajor(shape), source.recorder
	return t
}

func rowMajor(shape []int) []int64 {
	strides, stride := make([]int64, len(shape)), int64(1)
	for axis, n := range slices.Backward(shape) {
		strides[axis] = stride
		stride *= int64(n)
	}
	return strides
}

// A tensor has at most so many axes and elements. That is far above any memory, and
// keeps counts from overflowing also where an int has 32 bits.
const maxAxes, maxElements = 64, min(1<<40, math.MaxInt/2)

// countElements bounds the other lengths of an empty shape too, because strides multiply them.
func countElements(shape []int) (int64, error) {
	if len(shape) > maxAxes {
		return 0, fmt.Errorf("the shape has %d axes, and may have %d", len(shape), maxAxes)
	}
	count := 1
	for _, n := range shape {
		if n < 0 {
			return 0, errors.New("the shape is negative")
		}
		if n > maxElements/count {
			return 0, fmt.Errorf("the shape is too large: a tensor has at most %d elements", maxElements)
		}
		count *= max(n, 1)
	}
	return int64(count * oneIf(!slices.Contains(shape, 0))), nil
}

func byteSize(dtype DType, shape []int) (int64, error) {
	if dtype.isQuantised() {
		return 0, fmt.Errorf("%v is only for weights, which NewWeights makes", dtype)
	}
	if dtype.bytes() == 0 {
		return 0, errors.New("the element type is unknown")
	}
	count, err := countElements(shape)
	return count * dtype.bytes(), err
}

func isNil(v any) bool {
	value := reflect.ValueOf(v)
	return v == nil || value.Kind() == reflect.Pointer && value.IsNil()
}

// tensorIn finds the tensor that a view is, points to or embeds. A nil view is the zero Tensor.
func tensorIn(view memory.View) (t Tensor, found bool) {
	if isNil(view) {
		return Tensor{}, true
	}
	if holder, ok := view.(interface{ tensor() Tensor }); ok {
		return holder.tensor(), true
	}
	return Tensor{}, false
}

func (t Tensor) tensor() Tensor { return t }

// contiguousRange refuses a tensor whose range is not simply its elements in order.
func contiguousRange(view memory.View) (memory.Range, error) {
	switch t, isTensor := tensorIn(view); {
	case !isTensor:
		return memory.RangeOf(view)
	case t.err != nil:
		return memory.Range{}, t.err
	case !t.isContiguous():
		return memory.Range{}, fmt.Errorf("%v with strides %v is not contiguous", t, t.strides)
	default:
		return memory.RangeOf(t)
	}
}

// failed keeps the first error.
func (t Tensor) failed(format string, args ...any) Tensor {
	if t.err == nil {
		t.err = fmt.Errorf("tensor %v: %w", t, fmt.Errorf(format, args...))
	}
	return t
}

// check reports why a recording cannot use the tensor.
func (t Tensor) check(r *pipeline.Recorder) error {
	switch {
	case t.err != nil:
		return t.err
	case t.buffer == nil:
		return errors.New("a tensor is the zero value")
	case t.recorder != nil && t.recorder != r:
		return fmt.Errorf("%v is a result of another recording; keep it with Into", t)
	}
	return nil
}

// Shape returns the length of each axis.
func (t Tensor) Shape() []int { return slices.Clone(t.shape) }

// DType returns the type of the elements.
func (t Tensor) DType() DType { return t.dtype }

// String returns the type and shape, such as f32[2 3].
func (t Tensor) String() string { return fmt.Sprintf("%v%v", t.dtype, t.shape) }

// Range makes a tensor a [memory.View] of the bytes from its first element to its last, gaps included.
func (t Tensor) Range() memory.Range {
	if t.err != nil {
		return memory.Range{}
	}
	if t.isEmpty() {
		return memory.Range{Buffer: t.buffer}
	}
	if t.dtype.isQuantised() {
		rows := t.rowAxis()
		return memory.Range{Buffer: t.buffer, Offset: t.offset, Size: int64(t.shape[rows]) * t.strides[rows]}
	}
	elements := int64(1)
	for axis, n := range t.shape {
		elements += int64(n-1) * t.strides[axis]
	}
	return memory.Range{Buffer: t.buffer, Offset: t.offset, Size: elements * t.dtype.bytes()}
}

// isGiven tells an optional tensor, even a failed one, from the zero value.
func (t Tensor) isGiven() bool  { return t.buffer != nil || t.err != nil }
func (t Tensor) isAbsent() bool { return !t.isGiven() }

func (t Tensor) isEmpty() bool { return slices.Contains(t.shape, 0) }

// rowAxis is the axis that counts the stored rows of a quantised matrix: 0, or in its transpose 1.
func (t Tensor) rowAxis() int { return oneIf(t.strides[0] == 1) }

func (t Tensor) hasAdjacentLines() bool {
	last := len(t.shape) - 1
	return t.strides[last] == 1 || t.shape[last] <= 1
}

func (t Tensor) isContiguous() bool {
	if t.dtype.isQuantised() {
		return false
	}
	stride := int64(1)
	for axis, n := range slices.Backward(t.shape) {
		if n > 1 && t.strides[axis] != stride {
			return t.isEmpty()
		}
		stride *= int64(n)
	}
	return true
}
