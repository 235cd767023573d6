package expr

import (
	"math"

	"github.com/scoria-gpu/scoria/internal/kernel/ir"
)

// Math has functions of Go's package math, by their names there. Each takes floats of one kind.
var Math = map[string]func(x ...ir.Value) ir.Value{
	"Abs": ofOne(unsignedFloat), "Floor": rounding(value.Floor), "Ceil": rounding(value.Ceil), "Trunc": rounding(value.Trunc),
	"RoundToEven": rounding(value.RoundEven), "Round": ofOne(roundedAway),
	"Sqrt": ofOne(squareRoot), "Cbrt": ofOne(cubeRoot), "Pow": ofTwo(power), "Hypot": ofTwo(hypotenuse),
	"Exp": ofOne(exponential), "Expm1": ofOne(exponentialMinusOne), "Exp2": ofOne(func(x value) value { return power(x.Like(n(2)), x) }),
	"Log": ofOne(closeLogarithm), "Log1p": ofOne(logarithmOfOnePlus), "Log2": ofOne(binaryLogarithm),
	"Log10": ofOne(func(x value) value { return closeLogarithm(x).Mul(n(math.Log10E)) }),
	"Sin":   ofOne(closeSine), "Cos": ofOne(closeCosine), "Tan": ofOne(func(x value) value { return quotient(closeSine(x), closeCosine(x)) }),
	"Asin": ofOne(func(x value) value { return angleOf(x, otherLeg(x)) }), "Acos": ofOne(func(x value) value { return angleOf(otherLeg(x), x) }),
	"Atan": ofOne(func(x value) value { return angleOf(x, x.Like(n(1))) }), "Atan2": ofTwo(angleOf),
	"Sinh": ofOne(hyperbolicSine), "Cosh": ofOne(hyperbolicCosine), "Tanh": ofOne(hyperbolicTangent), "Erf": ofOne(errorFunction),
	"Mod": ofTwo(floatRemainder), "Min": unlessEither(-infinity, Least), "Max": unlessEither(infinity, Greatest),
	"Copysign": ofTwo(func(x, sign value) value { return withSignOf(unsignedFloat(x), sign) }),
	"FMA":      func(x ...value) value { return x[0].MulAdd(x[1], x[2]) },
	"IsNaN":    ofOne(IsNaN), "Signbit": ofOne(func(x value) value { return signBit(x).To(ir.Bool) }),
}

func ofOne(f func(value) value) func(...value) value {
	return func(x ...value) value { return f(x[0]) }
}

func ofTwo(f func(a, b value) value) func(...value) value {
	return func(x ...value) value { return f(x[0], x[1]) }
}

// IsInfinite is math.IsInf, whose sign is an I32.
func IsInfinite(x, sign ir.Value) ir.Value {
	return isInfinite(x).And(ir.Where(signBit(x).To(ir.Bool), sign.LessEqual(n(0)), sign.GreaterEqual(n(0))))
}

// Least is Go's min, for which −0 is less than 0.
func Least(a, b ir.Value) ir.Value { return amongZeroes(Lesser(a, b), a, b, value.Or) }

// Greatest is Go's max.
func Greatest(a, b ir.Value) ir.Value { return amongZeroes(Greater(a, b), a, b, value.And) }

func amongZeroes(chosen, a, b value, combine func(value, ir.Operand) value) value {
	isNoZero := func(x value) bool { bits, isConstant := x.Bits(); return isConstant && uint32(bits|bits>>32)<<1 != 0 }
	if !a.Kind().IsFloat() || isNoZero(a) || isNoZero(b) {
		return chosen
	}
	return ir.Where(a.Equal(b), combine(bitsOf(a), bitsOf(b)), bitsOf(chosen)).As(a.Kind())
}

// unlessEither is for math.Min and math.Max, in which an infinity beats NaN.
func unlessEither(end float64, f func(a, b value) value) func(...value) value {
	return ofTwo(func(a, b value) value {
		return replaced(f(a, b), bitsOf(a).Equal(bitsLike(a, end)).Or(bitsOf(b).Equal(bitsLike(a, end))), end)
	})
}

// rounding keeps the sign of a zero, which drivers lose.
func rounding(f func(value) value) func(...value) value {
	return ofOne(func(x value) value { return withSignOf(f(x), x) })
}

// closeLogarithm is right near 1 too, where the device's own of F32 has only an absolute bound.
func closeLogarithm(x value) value {
	fraction, exponent := splitAroundOne(x)
	return withEnds(logarithmOfParts(fraction.Sub(n(1)), exponent), x, -infinity, infinity)
}

// Quotient is for floats. That of F32 is the device's own, which may be zero for a divisor above 2¹²⁶.
func Quotient(a, b ir.Value) ir.Value {
	if isDouble(a) {
		return doubleQuotient(a, b)
	}
	return a.Div(b)
}

func roundedAway(x value) value {
	whole := x.Trunc()
	return withSignOf(unsignedFloat(whole).Add(x.Sub(whole).Abs().GreaterEqual(n(0.5)).To(x.Kind())), x)
}

func cubeRoot(x value) value {
	size := unsignedFloat(x)
	near := power(size, x.Like(n(1./3)))
	better := quotient(size, near.Mul(near)).Sub(near).MulAdd(n(1./3), near)
	return ir.Where(isZero(x).Or(isFinite(x).Not()), x, withSignOf(better, x))
}

func hypotenuse(a, b value) value {
	long, short := Greater(unsignedFloat(a), unsignedFloat(b)), Lesser(unsignedFloat(a), unsignedFloat(b))
	slope := quotient(short, long)
	return replaced(replaced(long.Mul(squareRoot(slope.MulAdd(slope, n(1)))), isZero(long), 0), isInfinite(a).Or(isInfinite(b)), infinity)
}

// binaryLogarithm is exact for a power of two.
func binaryLogarithm(x value) value {
	fraction, exponent := splitAroundOne(x)
	ofFraction := logarithmOfParts(fraction.Sub(n(1)), exponent.Like(n(0)))
	return withEnds(ofFraction.MulAdd(n(math.Log2E), exponent.To(x.Kind())), x, -infinity, infinity)
}

// otherLeg is that of a right triangle whose hypotenuse is 1.
func otherLeg(x value) value { return squareRoot(x.Like(n(1)).Sub(x).Mul(x.Add(n(1)))) }

func hyperbolicSine(x value) value {
	e := exponentialMinusOne(unsignedFloat(x))
	return withSignOf(replaced(e.Add(quotient(e, e.Add(n(1)))).Mul(n(0.5)), isInfinite(e), infinity), x)
}

func hyperbolicCosine(x value) value {
	return exponential(x).Add(exponential(negated(x))).Mul(n(0.5))
}
