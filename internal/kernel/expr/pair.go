package expr

import "github.com/scoria-gpu/scoria/internal/kernel/ir"

// pair is a sum of two floats, which has some 75 bits in F64. None of its arithmetic needs a fused MulAdd.
type pair struct{ high, low value }

func pairOf(x value) pair { return pair{x, x.Like(n(0))} }

func pairLike(x value, high, low float64) pair { return pair{x.Like(n(high)), x.Like(n(low))} }

func exactSum(a, b value) pair {
	sum := a.Add(b)
	ofB := sum.Sub(a)
	return pair{sum, a.Sub(sum.Sub(ofB)).Add(b.Sub(ofB))}
}

// longProduct is for F64. It multiplies halves, whose products are exact.
func longProduct(a, b value) pair {
	halves := func(x value) pair {
		high := bitsOf(x).And(^ir.Bits(1<<27 - 1)).As(ir.F64)
		return pair{high, x.Sub(high)}
	}
	x, y, product := halves(a), halves(b), a.Mul(b)
	return pair{product, x.low.MulAdd(y.low, x.low.MulAdd(y.high, x.high.MulAdd(y.low, x.high.MulAdd(y.high, product.Neg()))))}
}

func (p pair) plus(q pair) pair {
	sum := exactSum(p.high, q.high)
	return pair{sum.high, sum.low.Add(p.low).Add(q.low)}
}

func (p pair) times(q pair) pair {
	product := longProduct(p.high, q.high)
	return pair{product.high, p.high.MulAdd(q.low, p.low.MulAdd(q.high, product.low))}
}

func (p pair) negated() pair { return pair{p.high.Neg(), p.low.Neg()} }

// shortOf is by how much the pair is less than a float near it.
func (p pair) shortOf(x value) value { return x.Sub(p.high).Sub(p.low) }
