package expr

import (
	"math"

	"github.com/scoria-gpu/scoria/internal/kernel/ir"
)

// Vulkan's own sine and cosine are good to 2⁻¹¹, and only near zero. A phase is an angle in units of 2⁻³² turns, so that whole turns drop out exactly.

func sine(x value) value {
	y, _ := sineAndCosine(phaseOf(x))
	y = ir.Where(x.Abs().Less(n(0.75)), smallSine(x), ir.Where(x.Less(n(0)), y.Neg(), y))
	return replaced(y, isFinite(x).Not(), math.NaN())
}

func cosine(x value) value {
	_, y := sineAndCosine(phaseOf(x))
	return replaced(y, isFinite(x).Not(), math.NaN())
}

// The two Taylor series are for at most an eighth of a turn.
func smallSine(x value) value {
	return x.Mul(x.Mul(x).Polynomial(1, -1./6, 1./120, -1./5040, 1./362880))
}

func smallCosine(x value) value { return x.Mul(x).Polynomial(1, -0.5, 1./24, -1./720, 1./40320) }

func sineAndCosine(phase value) (sine, cosine value) {
	quarters := phase.Add(n(1 << 29)).ShiftRight(n(30))
	rest := phase.Sub(quarters.ShiftLeft(n(30))).As(ir.I32).To(ir.F32).Mul(n(2 * math.Pi / (1 << 32)))
	s, c, isOdd := smallSine(rest), smallCosine(rest), quarters.And(n(1)).To(ir.Bool)
	turned := func(y, quarters value) value {
		return bitsOf(y).Xor(quarters.ShiftRight(n(1)).ShiftLeft(n(31))).As(ir.F32)
	}
	return turned(ir.Where(isOdd, c, s), quarters), turned(ir.Where(isOdd, s, c), quarters.Add(n(1)))
}

// inverseTurnWord is word i of 1/2π, in which the point comes after word 1.
func inverseTurnWord(i value) value {
	word := i.Like(n(0))
	for place, bits := range [...]ir.Bits{0x28be60db, 0x9391054a, 0x7f09d5f4, 0x7d4d3770, 0x36d8a566, 0x4f10e410} {
		word = ir.Where(i.Equal(n(place+2)), bits, word)
	}
	return word
}

// phaseOf is that of |x| radians, which is an integer times a power of two. The power selects the bits of 1/2π that matter.
func phaseOf(x value) value {
	bits := bitsOf(x)
	first := bits.ShiftRight(n(23)).And(n(0xff)).Max(n(86)).Sub(n(86))
	shift := first.And(n(31))
	window := func(i int) value {
		at := first.ShiftRight(n(5)).Add(n(i))
		return inverseTurnWord(at).ShiftLeft(shift).Or(inverseTurnWord(at.Add(n(1))).ShiftRight(n(1)).ShiftRight(shift.Xor(n(31))))
	}
	whole := bits.And(n(0x7fffff)).Or(n(0x800000))
	return whole.MulAdd(window(0), whole.MulHigh(window(1)))
}
