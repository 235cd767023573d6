package expr

import (
	"math"

	"github.com/scoria-gpu/scoria/internal/kernel/ir"
)

// Where Vulkan leaves one of these undefined, it is completed as in C.

func squareRoot(x value) value  { return withSignOf(withEnds(root(x), x, 0, infinity), x) }
func inverseRoot(x value) value { return withSignOf(withEnds(inverseOfRoot(x), x, infinity, 0), x) }

func hyperbolicTangent(x value) value {
	if isDouble(x) {
		e := exponentialMinusOne(x.Abs().Min(n(20)).Mul(n(2)))
		return keepingNaN(withSignOf(ratio(e, e.Add(n(2))), x), x)
	}
	// Near zero the quotient cancels, and the Taylor series takes over.
	e := powerOfTwo(x.Abs().Mul(n(-2 * math.Log2E)))
	small := x.Mul(x.Mul(x).Polynomial(1, -1./3, 2./15, -17./315, 62./2835, -1382./155925))
	return keepingNaN(ir.Where(x.Abs().Less(n(0.35)), small, withSignOf(e.Like(n(1)).Sub(e).Div(e.Add(n(1))), x)), x)
}

func sigmoid(x value) value { return keepingNaN(logistic(x), x) }

func logistic(x value) value { return logisticBy(decay(x.Abs().Neg()), x) }

// logisticBy takes e to minus the size of an argument that has the sign of x.
func logisticBy(e, x value) value {
	above := ir.Where(x.Less(n(0)), e, n(1))
	if isDouble(x) {
		return above.Mul(reciprocal(e.Add(n(1))))
	}
	return above.Div(e.Add(n(1)))
}

// relu keeps NaN, as Max may not.
func relu(x value) value { return ir.Where(isNegative(x), n(0), x) }

// far is where every gate is 0 or 1.
const far = 1e4

// gated multiplies x by a function that is zero far below zero, where -∞ would otherwise give NaN.
func gated(x value, gate func(value) value) value {
	x = ir.Where(x.Less(n(-far)), n(-far), x)
	return x.Mul(gate(x))
}

func silu(x value) value { return gated(x, logistic) }
func gelu(x value) value { return gated(x, normalDistribution) }

func geluByTanh(x value) value {
	const linear, cubic = 2 * math.Sqrt2 / math.SqrtPi, 0.044715
	return gated(x, func(x value) value {
		if !isDouble(x) {
			return logistic(x.Mul(n(linear)).Mul(x.Mul(x).MulAdd(n(cubic), n(1))))
		}
		// The exponential magnifies what its argument lacks. Each hexadecimal number is the F64 nearest to its constant.
		size := x.Abs().Min(n(far))
		factor := longProduct(size, size).times(pairLike(x, cubic, cubic-0x1.6e4e26d4801f7p-5)).plus(pairLike(x, 1, 0))
		return logisticBy(exponentialOf(factor.times(pairOf(size)).times(pairLike(x, linear, linear-0x1.9884533d43651p0)).negated()), x)
	})
}

func normalDistribution(x value) value {
	tail := byWidth(x, singleTail, doubleTail)(x.Abs())
	return ir.Where(x.Less(n(0)), tail, tail.Like(n(1)).Sub(tail))
}

// singleTail is within 1e-7: Abramowitz and Stegun, formula 7.1.26.
func singleTail(size value) value {
	z := size.Mul(n(1 / math.Sqrt2))
	t := reciprocal(z.MulAdd(n(0.3275911), n(1)))
	return t.Mul(n(0.5)).Mul(t.Polynomial(0.254829592, -0.284496736, 1.421413741, -1.453152027, 1.061405429)).Mul(decay(z.Mul(z).Neg()))
}

func doubleTail(size value) value {
	size = size.Min(n(39.5))
	return scaledComplement(size.Mul(n(1 / math.Sqrt2))).Mul(n(0.5)).Mul(exponentialOf(longProduct(size, size.Mul(n(-0.5)))))
}

// scaledComplement is erfc(z)·exp(z²), from 1 to 4 in F32 and from 0 to 28 in F64. The polynomials interpolate
// 1 + 2z times that, at the Chebyshev nodes of (z - 4)/(z + 4).
func scaledComplement(z value) value {
	return ratio(ratio(z.Sub(n(4)), z.Add(n(4))).Polynomial(byWidth(z, []float64{
		1.23299483, -0.139668979, 0.0141163198, 0.0557200924, -0.157872782, -0.0362153475, -0.202487457,
	}, []float64{
		1.2329951186255526, -0.1396211168405629, 0.01537965210262074, 0.06809705425473732, -0.10103906603635213, 0.09373283499679412,
		-0.06633036581152939, 0.03716751556249286, -0.016197734059115006, 0.005031969755895426, -0.00075777334141333, -0.00019925550755614952,
		0.000150622243948303, -2.4403169244974074e-05, -1.1224789135154701e-05, 5.7178872846321855e-06, 3.0135049944875397e-07,
		-8.351619688696847e-07, 6.270727157198311e-08, 1.1534943745754157e-07, -7.71541861441783e-09, -1.3670989863347383e-08, -1.8206098680308682e-09,
	})...), z.MulAdd(n(2), n(1)))
}

func errorFunction(x value) value {
	z := x.Abs().Min(n(byWidth(x, 4, 6)))
	square := z.Mul(z).Neg()
	small := z.Mul(series(square, byWidth(x, 10, 18), func(i float64) float64 { return 2 / math.SqrtPi / (factorial(i) * (2*i + 1)) }))
	return keepingNaN(withSignOf(ir.Where(z.Less(n(1)), small, scaledComplement(z).Neg().MulAdd(decay(square), n(1))), x), x)
}
