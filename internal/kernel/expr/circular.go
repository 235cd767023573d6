package expr

import (
	"math"
	"slices"

	"github.com/scoria-gpu/scoria/internal/kernel/ir"
)

// Vulkan's own sine and cosine are good to 2⁻¹¹, and only near zero. A phase is an angle as a fraction of a turn, in words
// from the most significant down, so that whole turns drop out exactly.

// smallAngle is less than an eighth of a turn.
const smallAngle = 0.75

func sine(x value) value   { return sineAt(x, phaseOf(x, false)) }
func cosine(x value) value { return cosineAt(x, phaseOf(x, false)) }

// These two keep their digits near a zero in F32 too, as Go's do.
func closeSine(x value) value   { return sineAt(x, phaseOf(x, true)) }
func closeCosine(x value) value { return cosineAt(x, phaseOf(x, true)) }

func sineAt(x value, phase []value) value {
	y, _ := sineAndCosine(x.Kind(), phase...)
	y = ir.Where(x.Abs().Less(n(smallAngle)), smallSine(x), negatedIf(y, x.Less(n(0))))
	return replaced(y, isFinite(x).Not(), math.NaN())
}

func cosineAt(x value, phase []value) value {
	_, y := sineAndCosine(x.Kind(), phase...)
	if isDouble(x) {
		y = ir.Where(x.Abs().Less(n(smallAngle)), smallCosine(x), y)
	}
	return replaced(y, isFinite(x).Not(), math.NaN())
}

func negatedIf(x, condition value) value { return ir.Where(condition, x.Neg(), x) }

// The two Taylor series are for at most an eighth of a turn.
func smallSine(x value) value {
	return x.Mul(series(x.Mul(x).Neg(), byWidth(x, 5, 9), func(i float64) float64 { return 1 / factorial(2*i+1) }))
}

func smallCosine(x value) value {
	return series(x.Mul(x).Neg(), byWidth(x, 5, 9), func(i float64) float64 { return 1 / factorial(2*i) })
}

func sineAndCosine(kind ir.Kind, phase ...value) (sine, cosine value) {
	quarters := phase[0].Add(n(1 << 29)).ShiftRight(n(30))
	rest := phase[0].Sub(quarters.ShiftLeft(n(30))).As(ir.I32).To(kind)
	for i, word := range phase[1:] {
		rest = word.To(kind).MulAdd(n(math.Ldexp(1, -32*(i+1))), rest)
	}
	rest = rest.Mul(n(2 * math.Pi / (1 << 32)))
	s, c, isOdd := smallSine(rest), smallCosine(rest), quarters.And(n(1)).To(ir.Bool)
	turned := func(y, quarters value) value { return negatedIf(y, quarters.And(n(2)).To(ir.Bool)) }
	return turned(ir.Where(isOdd, c, s), quarters), turned(ir.Where(isOdd, s, c), quarters.Add(n(1)))
}

// inverseTurn is 1/2π, in which the point comes after two words.
var inverseTurn = [...]ir.Bits{
	0, 0, 0x28be60db, 0x9391054a, 0x7f09d5f4, 0x7d4d3770, 0x36d8a566, 0x4f10e410, 0x7f9458ea, 0xf7aef158, 0x6dc91b8e, 0x909374b8, 0x01924bba,
	0x82746487, 0x3f877ac7, 0x2c4a69cf, 0xba208d7d, 0x4baed121, 0x3a671c09, 0xad17df90, 0x4e64758e, 0x60d4ce7d, 0x272117e2, 0xef7e4a0e, 0xc7fe25ff, 0xf7816603,
	0xfbcbc462, 0xd6829b47, 0xdb4d9fb3, 0xc9f2c26d, 0xd3d18fd9, 0xa797fa8b, 0x5d49eeb1, 0xfaf97c5e, 0xcf41ce7d, 0xe294a4ba, 0x9afed7ec, 0x47e35742, 0x1580cc11,
}

// inverseTurnFrom returns some words of it from a first bit on, whose word is below twice a power of two. It selects
// by one bit of that place after the other, because an array that is indexed would leave the registers.
func inverseTurnFrom(first value, count, longestStep int) []value {
	words := make([]value, len(inverseTurn))
	for i, bits := range inverseTurn {
		words[i] = first.Like(bits)
	}
	for step := longestStep; step > 0; step /= 2 {
		moves := first.And(n(32 * step)).To(ir.Bool)
		for i := range min(count+step, len(words)-step) {
			words[i] = ir.Where(moves, words[i+step], words[i])
		}
	}
	shift := first.And(n(31))
	for i := range count {
		words[i] = words[i].ShiftLeft(shift).Or(words[i+1].ShiftRight(n(1)).ShiftRight(shift.Xor(n(31))))
	}
	return words[:count]
}

// phaseOf is that of |x| radians, which is an integer times a power of two. The power selects the bits of 1/2π that matter.
// An F64 is not a small angle. It gets four words, since it may come within 2⁻⁶³ turns of a zero. An F32 gets one, or two if it is long.
func phaseOf(x value, isLong bool) []value {
	first, whole := exponentField(x).Sub(n(exponentBias(x)+fractionBits(x)-64)).Max(n(0)).As(ir.U32), mantissa(x)
	if !isDouble(x) && isLong {
		window := inverseTurnFrom(first, 3, 4)
		phase := ir.Join(ir.U64, whole.Mul(window[1]), whole.MulAdd(window[0], whole.MulHigh(window[1]))).Add(whole.MulHigh(window[2]).To(ir.U64))
		return []value{phase.High(), phase.Low()}
	} else if !isDouble(x) {
		window := inverseTurnFrom(first, 2, 4)
		return []value{whole.MulAdd(window[0], whole.MulHigh(window[1]))}
	}
	window, zero := inverseTurnFrom(first, 6, 32), first.Like(n(0))
	product := slices.Repeat([]value{zero}, len(window))
	for up, factor := range []value{whole.Low(), whole.High()} {
		carry := zero
		for i, word := range slices.Backward(window[up:]) {
			sum := ir.Join(ir.U64, factor.Mul(word), factor.MulHigh(word)).Add(product[i].To(ir.U64)).Add(carry.To(ir.U64))
			product[i], carry = sum.Low(), sum.High()
		}
	}
	return product[:4]
}

// angleOf finds that of a point in the first sixteenth of a turn, and mirrors it from there.
func angleOf(y, x value) value {
	isSteep := sizeBits(y).Greater(sizeBits(x))
	rise, run := ir.Where(isSteep, unsignedFloat(x), unsignedFloat(y)), ir.Where(isSteep, unsignedFloat(y), unsignedFloat(x))
	slope := replaced(replaced(quotient(rise, run), isZero(rise), 0), isInfinite(rise), 1)
	isHigh := slope.Greater(n(math.Sqrt2 - 1))
	t := ir.Where(isHigh, ratio(slope.Sub(n(1)), slope.Add(n(1))), slope)
	square := t.Mul(t).Neg()
	angle := t.Mul(square).MulAdd(series(square, byWidth(x, 8, 19), func(i float64) float64 { return 1 / (2*i + 3) }), t)
	angle = ir.Where(isHigh, angle.Add(n(math.Pi/4)), angle)
	angle = ir.Where(isSteep, x.Like(n(math.Pi/2)).Sub(angle), angle)
	angle = ir.Where(signBit(x).To(ir.Bool), x.Like(n(math.Pi)).Sub(angle), angle)
	return keepingNaN(keepingNaN(withSignOf(angle, y), x), y)
}
