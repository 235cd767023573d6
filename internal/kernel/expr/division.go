package expr

import (
	"math"

	"github.com/scoria-gpu/scoria/internal/kernel/ir"
)

// Vulkan promises only single precision for the quotients and roots of F64. So they start in F32, and two of Newton's steps
// follow, the second with a long product.

func quotient(a, b value) value {
	switch a.Kind() {
	case ir.F32:
		// A GPU multiplies by the reciprocal, which for the largest floats is subnormal and becomes zero.
		isHuge := b.Abs().Greater(n(8e37))
		return ir.Where(isHuge, quarterOf(a), a).Div(ir.Where(isHuge, quarterOf(b), b))
	case ir.F64:
		return doubleQuotient(a, b)
	}
	size := unsignedSize(a).Div(unsignedSize(b).Max(n(1))).As(a.Kind())
	if a.Kind().IsSigned() {
		size = ir.Where(a.Xor(b).Less(n(0)), size.Neg(), size)
	}
	return ir.Where(b.Equal(n(0)), n(0), size)
}

// quarterOf goes by the exponent, so that no compiler can cancel it. What is tiny or not finite stays as it is.
func quarterOf(x value) value {
	bits := bitsOf(x)
	return ir.Where(sizeBits(x).Sub(n(3<<23)).Less(bitsLike(x, infinity)-3<<23), bits.Sub(n(2<<23)), bits).As(ir.F32)
}

func doubleQuotient(a, b value) value {
	above, up := split(a)
	below, down := split(b)
	isLarge, isSmall := isInfinite(a).Or(isZero(b)), isZero(a).Or(isInfinite(b))
	size := replaced(replaced(scaled(ratio(above, below), up.Sub(down)), isLarge, infinity), isSmall, 0)
	signed := bitsOf(size).Or(signBit(a).Xor(signBit(b))).As(ir.F64)
	return replaced(signed, isLarge.And(isSmall).Or(IsNaN(a)).Or(IsNaN(b)), math.NaN())
}

// ratio is a quotient of floats that are well within the range of F32. The first may be zero.
func ratio(a, b value) value {
	if isDouble(a) {
		return longRatio(a, pairOf(b)).high
	}
	return a.Div(b)
}

func reciprocal(x value) value { return ratio(x.Like(n(1)), x) }

func longRatio(a value, b pair) pair {
	inverse := reciprocal(b.high.To(ir.F32)).To(ir.F64)
	inverse = inverse.MulAdd(inverse.Neg().MulAdd(b.high, n(1)), inverse)
	near := a.Mul(inverse)
	return exactSum(near, near.Neg().MulAdd(b.low, longProduct(near, b.high).shortOf(a)).Mul(inverse))
}

// root is for finite floats above zero.
func root(x value) value {
	if !isDouble(x) {
		return x.Sqrt()
	}
	fraction, exponent := splitRoot(x)
	return fraction.Mul(twoTo(x, exponent))
}

func inverseOfRoot(x value) value {
	if !isDouble(x) {
		return x.Rsqrt()
	}
	fraction, exponent := splitRoot(x)
	return reciprocal(fraction).Mul(twoTo(x, exponent.Neg()))
}

func splitRoot(x value) (fraction, exponent value) {
	square, twice := split(x)
	square = square.Mul(twoTo(x, twice.And(n(1))))
	inverse := square.To(ir.F32).Rsqrt().To(ir.F64)
	inverse = inverse.MulAdd(square.Mul(inverse).MulAdd(inverse.Mul(n(-0.5)), n(0.5)), inverse)
	near := square.Mul(inverse)
	return longProduct(near, near).shortOf(square).MulAdd(inverse.Mul(n(0.5)), near), twice.ShiftRight(n(1))
}

func remainder(a, b value) value {
	if a.Kind().IsFloat() {
		return floatRemainder(a, b)
	}
	return a.Sub(quotient(a, b).Mul(b))
}

// remainderBitsInTurn is few enough for F32 to tell their quotient to within one.
const remainderBitsInTurn = 16

// floatRemainder is exact, because it is a long division of the mantissas.
func floatRemainder(a, b value) value {
	above, up := split(a)
	below, down := split(b)
	isLess, isInvalid := sizeBits(a).Less(sizeBits(b)), isFinite(a).Not().Or(IsNaN(b)).Or(sizeBits(b).Equal(n(0)))
	rest := shiftedModulo(mantissa(above), ir.Where(isLess.Or(isInvalid), n(0), up.Sub(down)), mantissa(below))
	size := ir.Where(rest.Equal(n(0)), n(0), exactlyScaled(rest.To(a.Kind()), down.Sub(n(fractionBits(a)))))
	return replaced(ir.Where(isLess, bitsOf(a), size.Or(signBit(a))).As(a.Kind()), isInvalid, math.NaN())
}

// shiftedModulo is x·2^count mod a divisor, for mantissas and an I32 count that has as many lanes as either.
func shiftedModulo(x, count, divisor value) value {
	roughly := func(x value) value {
		if x.Kind().IsWide() {
			return x.High().To(ir.F32).MulAdd(n(1<<32), x.Low().To(ir.F32))
		}
		return x.To(ir.F32)
	}
	k, inverse := x.Kernel(), reciprocal(roughly(divisor))
	rest, left := k.Var(x.Spread(count.Lanes())), k.Var(count)
	k.Loop(func() {
		before, step := rest.Get(), left.Get().Min(n(remainderBitsInTurn))
		times := roughly(before).Mul(inverse).Mul(twoTo(inverse, step)).RoundEven().To(ir.U32)
		after := before.ShiftLeft(step.As(ir.U32).To(x.Kind())).Sub(times.To(x.Kind()).Mul(divisor))
		rest.Set(ir.Where(after.Less(divisor), after, after.Add(divisor))) // which has wrapped round, if it is not less
		left.Set(left.Get().Sub(step))
		k.BreakIf(areAllZero(left.Get()))
	})
	return rest.Get()
}

// exactlyScaled gives the bits of a normal float times two to an I32, where that is a float, even a subnormal one.
func exactlyScaled(x, exponent value) value {
	above := exponentField(x).Add(exponent).Sub(n(1))
	below := above.Neg().Max(n(0)).Min(n(fractionBits(x))).As(ir.U32)
	return mantissa(x).ShiftRight(below.To(bitsOf(x).Kind())).Add(inExponentField(x, above.Max(n(0))))
}
