package ops

import (
	"math"
	"math/big"
	"sync"
)

// long is a number of 192 bits or more: the oracle for F64, in which package math is itself off by some units, and its Pow by hundreds.
type long struct{ *big.Float }

func longOf(x float64) long { return long{big.NewFloat(x).SetPrec(192)} }

func (x long) plus(y long) long  { return long{new(big.Float).Add(x.Float, y.Float)} }
func (x long) minus(y long) long { return long{new(big.Float).Sub(x.Float, y.Float)} }
func (x long) times(y long) long { return long{new(big.Float).Mul(x.Float, y.Float)} }
func (x long) over(y long) long  { return long{new(big.Float).Quo(x.Float, y.Float)} }
func (x long) negated() long     { return long{new(big.Float).Neg(x.Float)} }
func (x long) root() long        { return long{new(big.Float).Sqrt(x.Float)} }

func (x long) rounded() float64 {
	y, _ := x.Float64()
	return y
}

var longOne, longTwo = longOf(1), longOf(2)

// longPi is Gauss and Legendre's, with enough bits to reduce any float64.
var longPi = sync.OnceValue(func() long {
	a := long{big.NewFloat(1).SetPrec(1300)}
	b, t := a.over(longTwo).root(), longOf(0.25)
	for i := range 11 {
		mean := a.plus(b).over(longTwo)
		a, b, t = mean, a.times(b).root(), t.minus(a.minus(mean).times(a.minus(mean)).times(longOf(math.Ldexp(1, i))))
	}
	return a.times(a).over(t)
})

// sumOfTerms starts with x, and gets each further term from the one before.
func (x long) sumOfTerms(count int, factor long, divisor func(i float64) float64) long {
	sum := x
	for i := range count {
		x = x.times(factor).over(longOf(divisor(float64(i + 1))))
		sum = sum.plus(x)
	}
	return sum
}

// expm1 stops at sizes that no float64 can tell from infinity.
func (x long) expm1() long {
	if size := x.rounded(); math.Abs(size) > 4000 {
		x = longOf(math.Copysign(4000, size))
	}
	const halvings = 24
	x = x.over(longOf(1 << halvings))
	y := x.sumOfTerms(8, x, func(i float64) float64 { return i + 1 })
	for range halvings {
		y = y.times(y.plus(longTwo))
	}
	return y
}

func (x long) exp() long {
	if x.Sign() < 0 {
		return longOne.over(x.negated().exp())
	}
	return x.expm1().plus(longOne)
}

// The inverse functions take one of Newton's steps from the result of package math.
func (x long) log() long {
	fraction, exponent := math.Frexp(x.rounded())
	y := longOf(math.Log(2*fraction) + float64(exponent-1)*math.Ln2)
	return y.plus(x.over(y.exp()).minus(longOne))
}

func (x long) log1p() long {
	y := longOf(math.Log1p(x.rounded()))
	return y.plus(x.minus(y.expm1()).over(y.exp()))
}

func (x long) atan2(along long) long {
	angle := longOf(math.Copysign(math.Atan2(x.rounded(), along.rounded()), x.rounded()))
	sin, cos := angle.sin(), angle.cos()
	return angle.plus(x.times(cos).minus(along.times(sin)).over(along.times(cos).plus(x.times(sin))))
}

func (x long) sin() long {
	turn := longPi().times(longTwo)
	turns, _ := x.over(turn).Int(nil)
	x = x.minus(turn.times(long{new(big.Float).SetInt(turns)}))
	x.SetPrec(192)
	return x.sumOfTerms(36, x.times(x), func(i float64) float64 { return -2 * i * (2*i + 1) })
}

func (x long) cos() long { return x.plus(longPi().over(longTwo)).sin() }

func (x long) tanh() long {
	e := x.times(longTwo).expm1()
	return e.over(e.plus(longTwo))
}

func (x long) logistic() long { return longOne.over(x.negated().exp().plus(longOne)) }

var longRootOfPi = sync.OnceValue(func() long { return long{longPi().root().SetPrec(192)} })

// erf is by its Taylor series, and erfc far from zero by Laplace's continued fraction.
func (x long) erf() long {
	if math.Abs(x.rounded()) > 3 {
		return longOne.minus(x.erfc())
	}
	square := x.times(x)
	return x.sumOfTerms(70, square, func(i float64) float64 { return i + 0.5 }).times(longTwo).over(square.exp().times(longRootOfPi()))
}

func (x long) erfc() long {
	switch size := x.rounded(); {
	case size < -3:
		return longTwo.minus(x.negated().erfc())
	case size <= 3:
		return longOne.minus(x.erf())
	}
	fraction := x
	for i := 70.; i > 0; i-- {
		fraction = x.plus(longOf(i / 2).over(fraction))
	}
	return longOne.over(fraction.times(x.times(x).exp()).times(longRootOfPi()))
}
