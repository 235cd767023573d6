package ops

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/scoria-gpu/scoria/internal/exec/run"
	"github.com/scoria-gpu/scoria/internal/mem"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
)

// Copy writes src to dst, broadcast to its shape and cast to its type as by [Cast]. The destination
// may have any strides that repeat no element, and may overlap the source, which is read first.
func Copy(r *pipeline.Recorder, dst, src Tensor) {
	operation(r, "Copy", []Tensor{dst, src}, func() (Tensor, error) { return dst, copyTo(r, dst, src) })
}

// Into keeps the tensor in a view of its size, in row-major order. A view that is a tensor must have the same type and
// shape, and may have any strides. For the result of an operation it usually costs no copy.
func (t Tensor) Into(r *pipeline.Recorder, view memory.View) {
	operation(r, "Into", []Tensor{t}, func() (Tensor, error) {
		dst, _ := tensorIn(view)
		if dst.isAbsent() {
			dst = NewTensor(view, t.dtype, t.shape...)
		}
		if err := dst.check(r); err != nil {
			return Tensor{}, fmt.Errorf("the destination: %w", err)
		}
		if dst.dtype != t.dtype || !slices.Equal(dst.shape, t.shape) {
			return Tensor{}, fmt.Errorf("the destination is %v", dst)
		}
		return dst, copyTo(r, dst, t)
	})
}

func copyTo(r *pipeline.Recorder, dst, src Tensor) error {
	if err := checkDestination(dst); err != nil {
		return err
	}
	if src.Broadcast(dst.shape...).err != nil {
		return errors.New("the source cannot be broadcast to the destination")
	}
	if dst.dtype != src.dtype && (dst.dtype == F64 || src.dtype == F64) && needFloat64(r) != nil {
		return needFloat64(r)
	}
	if dst.Range().Overlaps(src.Range()) {
		src = duplicate(r, src, dst.dtype)
	}
	copyApart(r, dst, src.Broadcast(dst.shape...))
	return nil
}

// copyApart copies between tensors of one shape that do not overlap.
func copyApart(r *pipeline.Recorder, dst, src Tensor) {
	f, isOnlyCopied := newFormula(dst.shape), func(t Tensor) bool { return run.IsOnlyCopied((*mem.Buffer)(t.buffer)) }
	switch {
	case r.Fail(cmp.Or(dst.err, src.err)):
	case dst.dtype == src.dtype && dst.isContiguous() && src.isContiguous() && (isOnlyCopied(dst) || isOnlyCopied(src)):
		r.Copy(dst, src)
	default:
		f.store(r, dst, f.load(src))
	}
}

// duplicate gives a temporary with the elements of t in row-major order.
func duplicate(r *pipeline.Recorder, t Tensor, dtype DType) Tensor {
	result := newTemporary(r, "a copy of an operand", dtype, t.shape...)
	copyApart(r, result, t)
	return result
}

// packed is Contiguous inside an operation, which needs a shape to go on with if the recording fails.
func packed(r *pipeline.Recorder, t Tensor) Tensor {
	if t.isContiguous() {
		return t
	}
	return duplicate(r, t, t.dtype)
}

// Contiguous returns t in row-major order. If it is so already, the result shares its memory.
func Contiguous(r *pipeline.Recorder, t Tensor) Tensor {
	return contiguousAs(r, "Contiguous", t, t.dtype)
}

// Cast returns t in row-major order with another type, or like [Contiguous] with its own. Floats round to the
// nearest, ties to even, and overflow to infinity. A float becomes an integer by rounding toward zero: beyond
// the type's range it gives the nearer end, and NaN gives zero. Integers become each other by wrapping round.
// A Bool is 0 or 1, and all but zero becomes true. A quantised matrix is decoded.
func Cast(r *pipeline.Recorder, t Tensor, dtype DType) Tensor {
	return contiguousAs(r, "Cast", t, dtype)
}

func contiguousAs(r *pipeline.Recorder, name string, t Tensor, dtype DType) Tensor {
	return operation(r, name, []Tensor{t}, func() (Tensor, error) {
		if t.dtype.isQuantised() {
			var err error
			if t, err = decoded(r, t, dtype); err != nil {
				return Tensor{}, err
			}
		}
		if t.dtype != dtype || !t.isContiguous() {
			f := newFormula(t.shape)
			return f.result(r, name, f.cast(f.load(t), dtype))
		}
		t.recorder = r // as it would be with any other layout
		return t, nil
	})
}

// withAdjacentLines copies a tensor whose last axis is not adjacent.
func withAdjacentLines(r *pipeline.Recorder, t Tensor) Tensor {
	if t.hasAdjacentLines() {
		return t
	}
	return packed(r, t)
}

// Concat joins tensors of one type along an axis. Their other axes must be equal.
func Concat(r *pipeline.Recorder, axis int, tensors ...Tensor) Tensor {
	return operation(r, "Concat", tensors, func() (Tensor, error) {
		if len(tensors) == 0 {
			return Tensor{}, errors.New("it needs at least one tensor")
		}
		first := tensors[0]
		axis, err := first.axis(axis)
		if err != nil {
			return Tensor{}, err
		}
		shape := first.Shape()
		for _, t := range tensors[1:] {
			if t.dtype != first.dtype {
				return Tensor{}, errors.New("their types differ")
			}
			if len(t.shape) != len(shape) || !slices.Equal(t.Slice(axis, 0, 0).shape, first.Slice(axis, 0, 0).shape) {
				return Tensor{}, fmt.Errorf("their shapes may differ only along axis %d", axis)
			}
			shape[axis] += t.shape[axis]
			if _, err := countElements(shape); err != nil { // before the sum can overflow
				return Tensor{}, err
			}
		}
		result, err := newResult(r, "Concat", first.dtype, shape...)
		if err != nil {
			return Tensor{}, err
		}
		start := 0
		for _, t := range tensors {
			copyApart(r, result.Slice(axis, start, start+t.shape[axis]), t)
			start += t.shape[axis]
		}
		return result, nil
	})
}

// Fill sets each element of dst to a value, which for an integer type must be one of its own.
func Fill(r *pipeline.Recorder, dst Tensor, value float64) {
	operation(r, "Fill", []Tensor{dst}, func() (Tensor, error) { return dst, fill(r, dst, value) })
}

// Full returns a tensor that [Fill] has set. With no shape it is a scalar, which broadcasts to anything.
func Full(r *pipeline.Recorder, dtype DType, value float64, shape ...int) Tensor {
	result, _ := newResult(r, "Full", dtype, shape...) // the error stays in the tensor
	return operation(r, "Full", []Tensor{result}, func() (Tensor, error) { return result, fill(r, result, value) })
}

func fill(r *pipeline.Recorder, dst Tensor, value float64) error {
	err := cmp.Or(checkDestination(dst), dst.dtype.checkValue(value))
	if f := newFormula(dst.shape); err == nil {
		f.store(r, dst, f.number(dst.dtype, value))
	}
	return err
}

// Iota returns a tensor in which each element is its own index along an axis, cast to a type as by [Cast].
func Iota(r *pipeline.Recorder, dtype DType, axis int, shape ...int) Tensor {
	like, _ := newResult(r, "Iota", dtype, shape...) // the error stays in the tensor
	return operation(r, "Iota", []Tensor{like}, func() (Tensor, error) {
		axis, err := like.axis(axis)
		if err != nil {
			return Tensor{}, err
		}
		f, strides, counter := newFormula(like.shape), make([]int64, len(shape)), U32
		if strides[axis] = 1; int64(shape[axis]) > math.MaxUint32 {
			counter = U64
		}
		return f.result(r, "Iota", f.cast(f.index(counter, strides), dtype))
	})
}

// checkDestination relies on broadcasting being the only view that repeats elements.
func checkDestination(dst Tensor) error {
	if usage := dst.buffer.Usage(); usage == memory.Weights || usage == memory.Binding {
		return fmt.Errorf("the destination is %v, which programs may only read", dst.buffer)
	}
	for axis, n := range dst.shape {
		if n > 1 && dst.strides[axis] == 0 && !dst.isEmpty() {
			return fmt.Errorf("the destination repeats its elements along axis %d", axis)
		}
	}
	return nil
}

// Reshape is [Tensor.Reshape] for any strides. It copies only where the axes that it merges do not lie evenly in memory.
func Reshape(r *pipeline.Recorder, t Tensor, shape ...int) Tensor {
	return checked(r, "Reshape", []Tensor{t}, func() (Tensor, error) {
		view := t.Reshape(shape...)
		if view.err != nil {
			view = Contiguous(r, t).Reshape(shape...)
		}
		return view, view.err
	})
}
