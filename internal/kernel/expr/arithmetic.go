package expr

import "github.com/scoria-gpu/scoria/internal/kernel/ir"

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

func quotient(a, b value) value {
	switch a.Kind() {
	case ir.F32:
		// A GPU multiplies by the reciprocal, which for the largest floats is subnormal and becomes zero.
		isHuge := b.Abs().Greater(n(8e37))
		return ir.Where(isHuge, quarterOf(a), a).Div(ir.Where(isHuge, quarterOf(b), b))
	case ir.F64:
		return a.Div(b)
	}
	size := unsignedSize(a).Div(unsignedSize(b).Max(n(1))).As(a.Kind())
	if a.Kind().IsSigned() {
		size = ir.Where(a.Xor(b).Less(n(0)), size.Neg(), size)
	}
	return ir.Where(b.Equal(n(0)), n(0), size)
}

// quarterOf goes by the exponent, so that no compiler can cancel it. What is tiny or not finite stays as it is.
func quarterOf(x value) value {
	bits := bitsOf(x)
	return ir.Where(sizeBits(x).Sub(n(3<<23)).Less(bitsLike(x, infinity)-3<<23), bits.Sub(n(2<<23)), bits).As(ir.F32)
}

func remainder(a, b value) value { return a.Sub(quotient(a, b).Mul(b)) }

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
