package expr

import (
	"github.com/scoria-gpu/scoria/internal/kernel/dtype"
	"github.com/scoria-gpu/scoria/internal/kernel/ir"
)

func negated(x value) value {
	if x.Kind().IsFloat() {
		return bitsOf(x).Xor(bitsLike(x, minusZero)).As(x.Kind())
	}
	return x.Neg()
}

func magnitude(x value) value {
	if x.Kind().IsFloat() || x.Kind().IsSigned() {
		return x.Abs()
	}
	return x
}

func unsigned(x value) value {
	if x.Kind().IsWide() {
		return x.As(ir.U64)
	}
	return x.As(ir.U32)
}

// unsignedSize is right for the least integer too.
func unsignedSize(x value) value { return unsigned(magnitude(x)) }

// sign leaves zeros and NaN as they are.
func sign(x value) value { return ir.Where(x.Greater(n(0)), n(1), ir.Where(x.Less(n(0)), n(-1), x)) }

// nearestWhole does without RoundEven for an F64, because lavapipe 26's leaves 2⁵¹ + ½ as it is.
func nearestWhole(x value) value {
	if x.Kind() != ir.F64 {
		return x.RoundEven()
	}
	below := x.Abs().Floor()
	rest, half := x.Abs().Sub(below), below.Mul(n(0.5))
	isUp := rest.Greater(n(0.5)).Or(rest.Equal(n(0.5)).And(half.Floor().NotEqual(half)))
	return withSignOf(ir.Where(isUp, below.Add(n(1)), below), x)
}

// ordered puts false before true.
func ordered(x value) value {
	if x.Kind() == ir.Bool {
		return x.To(ir.U32)
	}
	return x
}

// Lesser gives NaN if either number is.
func Lesser(a, b ir.Value) ir.Value {
	if a.Kind().IsFloat() {
		return ir.Where(b.Less(a).Or(IsNaN(b)), b, a)
	}
	return ordered(a).Min(ordered(b)).To(a.Kind())
}

// Greater gives NaN if either number is.
func Greater(a, b ir.Value) ir.Value {
	if a.Kind().IsFloat() {
		return ir.Where(a.Less(b).Or(IsNaN(b)), b, a)
	}
	return ordered(a).Max(ordered(b)).To(a.Kind())
}

// integerPower squares and multiplies. A negative power is rounded toward zero, as a quotient is.
func integerPower(x, y value) value {
	lanes, k := max(x.Lanes(), y.Lanes()), x.Kernel()
	first := ir.Where(y.Less(n(0)).And(unsignedSize(x).NotEqual(n(1))), x.Like(n(0)), n(1))
	product, square, left := k.Var(first.Spread(lanes)), k.Var(x), k.Var(unsigned(ir.Where(y.Less(n(0)), y.And(n(1)), y)))
	k.Loop(func() {
		bits, factor := left.Get(), square.Get()
		k.BreakIf(areAllZero(bits))
		product.Set(product.Get().Mul(ir.Where(bits.And(n(1)).To(ir.Bool), factor, n(1))))
		square.Set(factor.Mul(factor))
		left.Set(bits.ShiftRight(n(1)))
	})
	return product.Get()
}

// areAllZero takes the lanes of an integer together.
func areAllZero(x value) value {
	union := x.Lane(0)
	for lane := 1; lane < x.Lanes(); lane++ {
		union = union.Or(x.Lane(lane))
	}
	return union.Equal(n(0))
}

func onesCount(raw value, _, _ dtype.Type) value {
	if raw.Kind().IsWide() {
		return raw.Low().OnesCount().Add(raw.High().OnesCount()).To(ir.U64)
	}
	return raw.OnesCount()
}

func leadingZeros(raw value, t, _ dtype.Type) value {
	inWord := func(word value, width int) value { return word.Like(n(width - 1)).Sub(word.HighestBit()) }
	if raw.Kind().IsWide() {
		return ir.Where(raw.High().Equal(n(0)), inWord(raw.Low(), 64), inWord(raw.High(), 32)).To(ir.U64)
	}
	return inWord(raw, t.Bits())
}

func shiftedLeft(a, count value, width int) value {
	return ir.Where(unsigned(count).Less(n(width)), a.ShiftLeft(count.And(n(width-1))), n(0))
}

func shiftedRight(a, count value, width int) value {
	shifted := a.ShiftRight(unsigned(count).Min(n(width - 1)).As(a.Kind()))
	if a.Kind().IsSigned() {
		return shifted
	}
	return ir.Where(count.Less(n(width)), shifted, n(0))
}
