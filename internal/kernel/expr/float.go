package expr

import (
	"math"

	"github.com/scoria-gpu/scoria/internal/kernel/ir"
)

// These go by the bits of an F32 or F64, because a compiler may assume that floats are numbers, and a device flush subnormals.

func isDouble(x value) bool { return x.Kind() == ir.F64 }

// byWidth picks what suits the kind of a float.
func byWidth[T any](x value, single, double T) T {
	if isDouble(x) {
		return double
	}
	return single
}

func fractionBits(x value) int { return byWidth(x, 23, 52) }
func exponentBias(x value) int { return byWidth(x, 127, 1023) }

func bitsOf(x value) value { return x.As(byWidth(x, ir.U32, ir.U64)) }

// bitsLike returns the bits that a number has in the kind of x.
func bitsLike(x value, number float64) ir.Bits {
	return ir.Bits(byWidth(x, uint64(math.Float32bits(float32(number))), math.Float64bits(number)))
}

var infinity, minusZero = math.Inf(1), math.Copysign(0, -1)

func sizeBits(x value) value { return bitsOf(x).And(bitsLike(x, minusZero) - 1) }
func signBit(x value) value  { return bitsOf(x).And(bitsLike(x, minusZero)) }

// IsNaN is for floats.
func IsNaN(x ir.Value) ir.Value { return sizeBits(x).Greater(bitsLike(x, infinity)) }

func isInfinite(x value) value { return sizeBits(x).Equal(bitsLike(x, infinity)) }
func isFinite(x value) value   { return sizeBits(x).Less(bitsLike(x, infinity)) }

// isZero is true of an F32 that the device's own functions take for zero. No F64 goes to those.
func isZero(x value) value {
	if isDouble(x) {
		return sizeBits(x).Equal(n(0))
	}
	return x.Equal(n(0))
}

// isNegative is false of zeros and NaN.
func isNegative(x value) value {
	if isDouble(x) {
		return bitsOf(x).Sub(bitsLike(x, minusZero) + 1).Less(bitsLike(x, infinity))
	}
	return x.Less(n(0))
}

func unsignedFloat(x value) value { return sizeBits(x).As(x.Kind()) }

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
	y = replaced(replaced(y, isZero(x), atZero), isInfinite(x), atInfinity)
	return replaced(y, isNegative(x).Or(IsNaN(x)), math.NaN())
}

// exponentField is an I32.
func exponentField(x value) value {
	top := sizeBits(x)
	if isDouble(x) {
		top = top.High()
	}
	return top.ShiftRight(n(fractionBits(x) % 32)).As(ir.I32)
}

// inExponentField returns the bits of a float like another, with an I32 there and nothing else.
func inExponentField(like, field value) value {
	top := field.As(ir.U32).ShiftLeft(n(fractionBits(like) % 32))
	if isDouble(like) {
		return ir.Join(ir.U64, top.Like(n(0)), top)
	}
	return top
}

// twoTo takes an I32 for which that is a normal float like another.
func twoTo(like, exponent value) value {
	return inExponentField(like, exponent.Add(n(exponentBias(like)))).As(like.Kind())
}

// scaled multiplies a float near 1 by two to any I32.
func scaled(x, exponent value) value {
	exponent = clamped(exponent, float64(2*exponentBias(x)-2))
	half := exponent.ShiftRight(n(1))
	return x.Mul(twoTo(x, half)).Mul(twoTo(x, exponent.Sub(half)))
}

func clamped(x value, size float64) value { return x.Max(n(-size)).Min(n(size)) }

// mantissa is the whole number that a normal float is a power of two times.
func mantissa(x value) value {
	one := ir.Bits(1) << fractionBits(x)
	return bitsOf(x).And(one - 1).Or(one)
}

// split gives the size of a finite float that is not zero as a fraction from 1 up to 2, and the I32 exponent that scales it.
func split(x value) (fraction, exponent value) {
	fractionOf := func(x value) value { return mantissa(x).Or(bitsLike(x, 1)).As(x.Kind()) }
	field := exponentField(x)
	normal := ir.Where(field.Equal(n(0)), fractionOf(x).Sub(n(1)), fractionOf(x))
	return fractionOf(normal), field.Max(n(1)).Add(exponentField(normal)).Sub(n(2 * exponentBias(x)))
}

// series sums the first terms of a power series.
func series(x value, terms int, coefficient func(i float64) float64) value {
	all := make([]float64, terms)
	for i := range all {
		all[i] = coefficient(float64(i))
	}
	return x.Polynomial(all...)
}

func factorial(whole float64) float64 { return math.Gamma(whole + 1) }
