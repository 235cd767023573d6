package expr

import (
	"math"

	"github.com/scoria-gpu/scoria/internal/kernel/ir"
)

// These go by the bits of an F32 or F64, because a compiler may assume that floats are numbers.

func bitsOf(x value) value {
	if x.Kind() == ir.F64 {
		return x.As(ir.U64)
	}
	return x.As(ir.U32)
}

// bitsLike returns the bits that a number has in the kind of x.
func bitsLike(x value, number float64) ir.Bits {
	if x.Kind() == ir.F64 {
		return ir.Bits(math.Float64bits(number))
	}
	return ir.Bits(math.Float32bits(float32(number)))
}

var infinity, minusZero = math.Inf(1), math.Copysign(0, -1)

func sizeBits(x value) value { return bitsOf(x).And(bitsLike(x, minusZero) - 1) }
func signBit(x value) value  { return bitsOf(x).And(bitsLike(x, minusZero)) }

// IsNaN is for floats.
func IsNaN(x ir.Value) ir.Value { return sizeBits(x).Greater(bitsLike(x, infinity)) }

func isInfinite(x value) value { return sizeBits(x).Equal(bitsLike(x, infinity)) }
func isFinite(x value) value   { return sizeBits(x).Less(bitsLike(x, infinity)) }

// withSignOf takes a size whose sign is not set.
func withSignOf(size, x value) value { return bitsOf(size).Or(signBit(x)).As(x.Kind()) }

// replaced puts a number, which may be infinite or NaN, in the lanes where a condition holds.
func replaced(y, condition value, number float64) value {
	return ir.Where(condition, bitsLike(y, number), bitsOf(y)).As(y.Kind())
}

// keepingNaN is for a function in which drivers lose it.
func keepingNaN(y, x value) value { return replaced(y, IsNaN(x), math.NaN()) }

// withEnds completes a function of positive numbers.
func withEnds(y, x value, atZero, atInfinity float64) value {
	y = replaced(replaced(y, x.Equal(n(0)), atZero), isInfinite(x), atInfinity)
	return replaced(y, x.Less(n(0)).Or(IsNaN(x)), math.NaN())
}
