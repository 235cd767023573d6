package expr

import (
	"math"

	"github.com/scoria-gpu/scoria/internal/kernel/ir"
)

// Where Vulkan leaves one of these undefined, it is completed as in C.

func squareRoot(x value) value  { return withSignOf(withEnds(x.Sqrt(), x, 0, infinity), x) }
func inverseRoot(x value) value { return withSignOf(withEnds(x.Rsqrt(), x, infinity, 0), x) }
func logarithm(x value) value   { return withEnds(x.Log(), x, -infinity, infinity) }
func exponential(x value) value { return keepingNaN(powerOfTwo(x.Mul(n(math.Log2E))), x) }

func powerOfTwo(x value) value {
	return replaced(replaced(x.Exp2(), x.GreaterEqual(n(128)), infinity), x.Less(n(-150)), 0)
}

func power(x, y value) value {
	base := x.Abs()
	size := ir.Where(base.Equal(n(1)), n(1), powerOfTwo(y.Mul(withEnds(base.Log2(), base, -infinity, infinity))))
	half := y.Mul(n(0.5))
	isWhole := y.Floor().Equal(y)
	isOdd := isWhole.And(half.Floor().NotEqual(half))
	isImaginary := x.Less(n(0)).And(isFinite(x)).And(isWhole.Not())
	result := replaced(ir.Where(isOdd, withSignOf(size, x), size), isImaginary.Or(IsNaN(x)).Or(IsNaN(y)), math.NaN())
	return ir.Where(y.Equal(n(0)).Or(x.Equal(n(1))), n(1), result)
}

// Near zero the quotient cancels, and the Taylor series takes over.
func hyperbolicTangent(x value) value {
	e := powerOfTwo(x.Abs().Mul(n(-2 * math.Log2E)))
	series := x.Mul(x.Mul(x).Polynomial(1, -1./3, 2./15, -17./315, 62./2835, -1382./155925))
	return keepingNaN(ir.Where(x.Abs().Less(n(0.35)), series, withSignOf(e.Like(n(1)).Sub(e).Div(e.Add(n(1))), x)), x)
}

// decay is e to a power that is not above zero.
func decay(x value) value { return x.Mul(n(math.Log2E)).Exp2() }

func sigmoid(x value) value { return keepingNaN(logistic(x), x) }

func logistic(x value) value {
	e := decay(x.Abs().Neg())
	return ir.Where(x.Less(n(0)), e, n(1)).Div(e.Add(n(1)))
}

// relu keeps NaN, as Max may not.
func relu(x value) value { return ir.Where(x.Less(n(0)), n(0), x) }

// gated multiplies x by a function that is zero far below zero, where -∞ would otherwise give NaN.
func gated(x value, gate func(value) value) value {
	const farBelow = -1e4
	x = ir.Where(x.Less(n(farBelow)), n(farBelow), x)
	return x.Mul(gate(x))
}

func silu(x value) value { return gated(x, logistic) }
func gelu(x value) value { return gated(x, normalDistribution) }

func geluByTanh(x value) value {
	return gated(x, func(x value) value {
		return logistic(x.Mul(n(2 * math.Sqrt2 / math.SqrtPi)).Mul(x.Mul(x).MulAdd(n(0.044715), n(1))))
	})
}

// normalDistribution is within 1e-7: Abramowitz and Stegun, formula 7.1.26.
func normalDistribution(x value) value {
	z := x.Abs().Mul(n(1 / math.Sqrt2))
	t := z.Like(n(1)).Div(z.MulAdd(n(0.3275911), n(1)))
	tail := t.Mul(n(0.5)).Mul(t.Polynomial(0.254829592, -0.284496736, 1.421413741, -1.453152027, 1.061405429)).Mul(decay(z.Mul(z).Neg()))
	return ir.Where(x.Less(n(0)), tail, tail.Like(n(1)).Sub(tail))
}
