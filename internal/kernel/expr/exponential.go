package expr

import (
	"math"

	"github.com/scoria-gpu/scoria/internal/kernel/ir"
)

// Vulkan has no exponential or logarithm of F64, and those of F32 are poor near 0 and 1. The series here serve both.

// ln2High is so short that its product with any exponent is exact.
const ln2High, ln2Low = 0x1.62e4p-1, math.Ln2 - 0x1.62e4p-1

func exponential(x value) value {
	if isDouble(x) {
		return keepingNaN(exponentialOf(pairOf(x)), x)
	}
	return keepingNaN(powerOfTwo(x.Mul(n(math.Log2E))), x)
}

// powerOfTwo is for F32.
func powerOfTwo(x value) value {
	return replaced(replaced(x.Exp2(), x.GreaterEqual(n(128)), infinity), x.Less(n(-150)), 0)
}

// decay is e to a power that is not above zero.
func decay(x value) value {
	if isDouble(x) {
		return exponentialOf(pairOf(x))
	}
	return x.Mul(n(math.Log2E)).Exp2()
}

// splitExponential gives eˣ as (1 + rest)·2^exponent. The low part of x is small even if x is not.
func splitExponential(x pair) (rest, exponent value) {
	high := clamped(x.high, byWidth(x.high, 110., 800))
	twos := high.Mul(n(math.Log2E)).RoundEven()
	high, low := twos.MulAdd(n(-ln2High), high), twos.MulAdd(n(-ln2Low), x.low)
	near := high.Add(low)
	higher := series(near, byWidth(near, 6, 12), func(i float64) float64 { return 1 / factorial(i+2) })
	return high.Add(near.Mul(near).MulAdd(higher, low)), twos.To(ir.I32)
}

func exponentialOf(x pair) value {
	rest, exponent := splitExponential(x)
	return scaled(rest.Add(n(1)), exponent)
}

// negligible is an exponent past which a term is lost beside 1.
const negligible = 60

func exponentialMinusOne(x value) value {
	rest, exponent := splitExponential(pairOf(x.Max(n(-negligible * math.Ln2))))
	y := scaled(rest.Add(x.Like(n(1)).Sub(twoTo(x, exponent.Min(n(negligible)).Neg()))), exponent)
	return keepingNaN(withSignOf(unsignedFloat(y), x), x)
}

func logarithm(x value) value {
	if !isDouble(x) {
		return withEnds(x.Log(), x, -infinity, infinity)
	}
	return closeLogarithm(x)
}

func logarithmOfOnePlus(x value) value {
	sum := exactSum(x.Like(n(1)), x)
	return withEnds(withSignOf(unsignedFloat(logarithmOf(sum)), x), sum.high, -infinity, infinity)
}

// splitAroundOne is split with a fraction from √½ to √2.
func splitAroundOne(x value) (fraction, exponent value) {
	fraction, exponent = split(x)
	isHigh := fraction.Greater(n(math.Sqrt2))
	return ir.Where(isHigh, fraction.Mul(n(0.5)), fraction), exponent.Add(isHigh.To(ir.I32))
}

// logarithmOf takes a finite pair above zero.
func logarithmOf(x pair) value {
	fraction, exponent := splitAroundOne(x.high)
	return logarithmOfParts(x.low.MulAdd(twoTo(fraction, clamped(exponent, negligible).Neg()), fraction.Sub(n(1))), exponent)
}

// logarithmOfParts is that of (1 + rest)·2^exponent. With s = rest/(2 + rest), the first factor's is 2·atanh(s), and 2s is rest - s·rest.
func logarithmOfParts(rest, exponent value) value {
	s, twos := ratio(rest, rest.Add(n(2))), exponent.To(rest.Kind())
	square := s.Mul(s)
	higher := square.Mul(series(square, byWidth(s, 4, 10), func(i float64) float64 { return 2 / (2*i + 3) }))
	return twos.MulAdd(n(ln2High), rest.Add(s.MulAdd(higher.Sub(rest), twos.Mul(n(ln2Low)))))
}

// longLogarithm has the ten further bits that a power of F64 may lose.
func longLogarithm(x value) pair {
	fraction, exponent := splitAroundOne(x)
	s, twos := longRatio(fraction.Sub(n(1)), exactSum(fraction, x.Like(n(1)))), exponent.To(ir.F64)
	square := s.times(s)
	higher := square.high.Mul(series(square.high, 11, func(i float64) float64 { return 2 / (2*i + 5) }))
	sum := pairLike(x, 2./3, 0x1p-53/3).plus(pairOf(higher)).times(square).plus(pairLike(x, 2, 0))
	return sum.times(s).plus(exactSum(twos.Mul(n(ln2High)), twos.Mul(n(ln2Low))))
}

func power(x, y value) value {
	if !x.Kind().IsFloat() {
		return integerPower(x, y)
	}
	half := y.Mul(n(0.5))
	size, isWhole := powerOfSize(x, y), y.Floor().Equal(y)
	isOdd := isWhole.And(half.Floor().NotEqual(half))
	isImaginary := isNegative(x).And(isFinite(x)).And(isWhole.Not())
	result := replaced(ir.Where(isOdd, withSignOf(size, x), size), isImaginary.Or(IsNaN(x)).Or(IsNaN(y)), math.NaN())
	return ir.Where(y.Equal(n(0)).Or(x.Equal(n(1))), n(1), result)
}

// powerOfSize is |x|ʸ where y is not zero and neither is NaN.
func powerOfSize(x, y value) value {
	if !isDouble(x) {
		base := x.Abs()
		return ir.Where(base.Equal(n(1)), n(1), powerOfTwo(y.Mul(withEnds(base.Log2(), base, -infinity, infinity))))
	}
	product := longLogarithm(x).times(pairOf(clamped(y, 0x1p70)))
	size, isAtEnd := exponentialOf(pair{product.high, clamped(product.low, 0x1p-20)}), isZero(x).Or(isInfinite(x))
	return replaced(replaced(size, isAtEnd, 0), isAtEnd.And(isZero(x).Equal(y.Less(n(0)))), infinity)
}
