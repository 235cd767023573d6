package ops

import (
	"fmt"

	"github.com/scoria-gpu/scoria/internal/kernel/expr"
	"github.com/scoria-gpu/scoria/pipeline"
)

// BitwiseAnd returns a & b of integers of one type, or of Bool.
func BitwiseAnd(r *pipeline.Recorder, a, b Tensor) Tensor {
	return elementwise(r, "BitwiseAnd", expr.And, a, b)
}

// BitwiseOr returns a | b.
func BitwiseOr(r *pipeline.Recorder, a, b Tensor) Tensor {
	return elementwise(r, "BitwiseOr", expr.Or, a, b)
}

// BitwiseXor returns a ^ b.
func BitwiseXor(r *pipeline.Recorder, a, b Tensor) Tensor {
	return elementwise(r, "BitwiseXor", expr.Xor, a, b)
}

// BitwiseNot returns ^x, or for a Bool, !x.
func BitwiseNot(r *pipeline.Recorder, x Tensor) Tensor {
	return elementwise(r, "BitwiseNot", expr.Not, x)
}

// ShiftLeft returns x << count of integers of one type. A count that is negative or not below the width shifts all bits out.
func ShiftLeft(r *pipeline.Recorder, x, count Tensor) Tensor {
	return elementwise(r, "ShiftLeft", expr.ShiftLeft, x, count)
}

// ShiftRight returns x >> count, with counts as in [ShiftLeft]. A signed type keeps its sign.
func ShiftRight(r *pipeline.Recorder, x, count Tensor) Tensor {
	return elementwise(r, "ShiftRight", expr.ShiftRight, x, count)
}

// OnesCount counts the bits that are set in each integer, and has its type.
func OnesCount(r *pipeline.Recorder, x Tensor) Tensor {
	return elementwise(r, "OnesCount", expr.OnesCount, x)
}

// LeadingZeros counts the bits above the highest that is set in each integer, and has its type. For zero it is the width.
func LeadingZeros(r *pipeline.Recorder, x Tensor) Tensor {
	return elementwise(r, "LeadingZeros", expr.LeadingZeros, x)
}

// Bitcast returns the same bits as another type, which is not Bool. For a narrower type the result has a further last axis,
// with the parts of each element from the least significant up. For a wider one, x has such an axis and the result does not.
func Bitcast(r *pipeline.Recorder, x Tensor, dtype DType) Tensor {
	from, to := x.dtype.bytes(), dtype.bytes()
	if from == to && dtype != Bool {
		return broadcasting(r, "Bitcast", []Tensor{x}, func(f formula, x []term) (term, error) { return f.apply(expr.Bitcast, dtype, x...), nil })
	}
	return operation(r, "Bitcast", []Tensor{x}, func() (Tensor, error) {
		shape, last := x.Shape(), len(x.shape)-1
		switch {
		case to == 0 || dtype == Bool:
			return Tensor{}, fmt.Errorf("not all bits are a value of %v", dtype)
		case to < from:
			shape = append(shape, int(from/to))
		case last < 0 || int64(shape[last]) != to/from:
			return Tensor{}, fmt.Errorf("the last axis must have the %d parts of a %v", to/from, dtype)
		default:
			shape = shape[:last]
		}
		result, err := newResult(r, "Bitcast", dtype, shape...)
		if err == nil {
			parts := result
			parts.dtype, parts.shape, parts.strides = x.dtype, x.shape, rowMajor(x.shape)
			copyApart(r, parts, x)
		}
		return result, err
	})
}
