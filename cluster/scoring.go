package cluster

import (
	"math"
	"slices"
)

// formula mirrors the constants of shaders/neighbours_formula.glsl.
type formula uint32

const (
	sumSquares formula = iota
	sumAbsolutes
	sumCubes
	sumFourths
	sumPowers
	runningNorm
	largestDifference
	countMismatches
	squaredChord
	negatedProduct
)

// arithmetic is what the device does with a pair.
type arithmetic struct {
	formula formula
	power   float64
	// scale is a power of two that the values are multiplied by, so that their powers stay within float32.
	scale float64
}

// scoring is how the device ranks pairs under a metric. Roots are left to the host, which has float64.
type scoring struct {
	arithmetic
	// distance is nil for an inner product, which depends on the query.
	distance func(score float64) float64
	// ofNorm gives the distance from the root of the sum. Only formulas whose score may be faint have it.
	ofNorm func(norm float32) float64
}

func (m Metric) scoring(f frame) scoring {
	divided := func(formula formula, by float64) scoring {
		return scoring{arithmetic{formula, m.p, 1}, func(score float64) float64 { return score / by }, nil}
	}
	scale := f.uncentredScale()
	ofNorm := func(norm float32) float64 {
		if m == SquaredEuclidean {
			return float64(norm) * float64(norm)
		}
		return float64(norm)
	}
	rooted := func(formula formula, root func(float64) float64) scoring {
		return scoring{arithmetic{formula, m.p, scale}, func(score float64) float64 { return root(score) / scale }, ofNorm}
	}
	switch {
	case m == Euclidean || m.p == 2:
		return rooted(sumSquares, math.Sqrt)
	case m == SquaredEuclidean:
		return rooted(sumSquares, func(score float64) float64 { return score / scale })
	case m == Manhattan || m.p == 1:
		return divided(sumAbsolutes, 1)
	case m == InnerProduct:
		return scoring{arithmetic: arithmetic{formula: negatedProduct, scale: 1}}
	case m == Cosine:
		return divided(squaredChord, 2)
	case m == Hamming:
		return divided(countMismatches, float64(len(f.origin)))
	case m == Chebyshev || m.p > math.MaxFloat32:
		return divided(largestDifference, 1)
	case m.p == 3:
		return rooted(sumCubes, math.Cbrt)
	case m.p == 4:
		return rooted(sumFourths, func(score float64) float64 { return math.Sqrt(math.Sqrt(score)) })
	case m.p < 4:
		return rooted(sumPowers, func(score float64) float64 { return math.Pow(score, 1/m.p) })
	default:
		return divided(runningNorm, 1)
	}
}

// uncentredScale is the frame's scale, lowered until the values themselves can take it.
func (f frame) uncentredScale() float64 {
	furthest := max(slices.Max(f.origin), -slices.Min(f.origin), 0x1p-100)
	return min(f.scale, 0x1p64*reciprocalPowerOfTwo(float64(furthest)))
}
