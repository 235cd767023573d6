package expr

import (
	"math"

	"github.com/scoria-gpu/scoria/internal/kernel/ir"
)

// Math has functions of Go's package math, by their names there. Each takes floats of one kind.
var Math = map[string]func(x ...ir.Value) ir.Value{
	"Abs": ofOne(unsignedFloat), "Floor": ofOne(value.Floor), "Ceil": ofOne(value.Ceil), "Trunc": ofOne(value.Trunc),
	"RoundToEven": ofOne(value.RoundEven), "Round": ofOne(roundedAway),
	"Sqrt": ofOne(squareRoot), "Cbrt": ofOne(cubeRoot), "Pow": ofTwo(power), "Hypot": ofTwo(hypotenuse),
	"Exp": ofOne(exponential), "Expm1": ofOne(exponentialMinusOne), "Exp2": ofOne(func(x value) value { return power(x.Like(n(2)), x) }),
	"Log": ofOne(logarithm), "Log1p": ofOne(logarithmOfOnePlus), "Log2": ofOne(binaryLogarithm),
	"Log10": ofOne(func(x value) value { return logarithm(x).Mul(n(math.Log10E)) }),
	"Sin":   ofOne(sine), "Cos": ofOne(cosine), "Tan": ofOne(func(x value) value { return quotient(sine(x), cosine(x)) }),
	"Asin": ofOne(func(x value) value { return angleOf(x, otherLeg(x)) }), "Acos": ofOne(func(x value) value { return angleOf(otherLeg(x), x) }),
	"Atan": ofOne(func(x value) value { return angleOf(x, x.Like(n(1))) }), "Atan2": ofTwo(angleOf),
	"Sinh": ofOne(hyperbolicSine), "Cosh": ofOne(hyperbolicCosine), "Tanh": ofOne(hyperbolicTangent), "Erf": ofOne(errorFunction),
	"Mod": ofTwo(floatRemainder), "Min": ofTwo(Lesser), "Max": ofTwo(Greater),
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

// Negated flips the sign of a float's zero too.
func Negated(x ir.Value) ir.Value { return negated(x) }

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
