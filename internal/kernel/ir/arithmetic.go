package ir

// Add returns v + x. Integers wrap round.
func (v Value) Add(x Operand) Value { return v.apply(Add, v.Kind(), x) }

// Sub returns v - x.
func (v Value) Sub(x Operand) Value { return v.apply(Sub, v.Kind(), x) }

// Mul returns v · x.
func (v Value) Mul(x Operand) Value { return v.apply(Mul, v.Kind(), x) }

// Div rounds integers toward zero. Their divisor must not be zero.
func (v Value) Div(x Operand) Value { return v.apply(Div, v.Kind(), x) }

// Rem is for integers, and has the sign of v. The divisor must not be zero.
func (v Value) Rem(x Operand) Value { return v.apply(Rem, v.Kind(), x) }

// MulHigh returns the upper word of a product of U32.
func (v Value) MulHigh(x Operand) Value { return v.apply(MulHigh, v.Kind(), x) }

// And is for integers and Bool.
func (v Value) And(x Operand) Value { return v.apply(And, v.Kind(), x) }

// Or is for integers and Bool.
func (v Value) Or(x Operand) Value { return v.apply(Or, v.Kind(), x) }

// Xor is for integers and Bool.
func (v Value) Xor(x Operand) Value { return v.apply(Xor, v.Kind(), x) }

// ShiftLeft takes a count of v's kind, which must be below its width.
func (v Value) ShiftLeft(x Operand) Value { return v.apply(ShiftLeft, v.Kind(), x) }

// ShiftRight is as ShiftLeft, and keeps the sign of a signed kind.
func (v Value) ShiftRight(x Operand) Value { return v.apply(ShiftRight, v.Kind(), x) }

// Min may give either if one is NaN.
func (v Value) Min(x Operand) Value { return v.apply(Min, v.Kind(), x) }

// Max may give either if one is NaN.
func (v Value) Max(x Operand) Value { return v.apply(Max, v.Kind(), x) }

// MulAdd returns v·x + y, rounded once or twice as the device likes.
func (v Value) MulAdd(x, y Operand) Value {
	if !v.Kind().IsFloat() {
		return v.Mul(x).Add(y)
	}
	return v.apply(MulAdd, v.Kind(), x, y)
}

// Equal is false for NaN.
func (v Value) Equal(x Operand) Value { return v.apply(Equal, Bool, x) }

// NotEqual is true for NaN.
func (v Value) NotEqual(x Operand) Value { return v.apply(NotEqual, Bool, x) }

// Less is false for NaN.
func (v Value) Less(x Operand) Value { return v.apply(Less, Bool, x) }

// LessEqual is false for NaN.
func (v Value) LessEqual(x Operand) Value { return v.apply(LessEqual, Bool, x) }

// Greater is false for NaN.
func (v Value) Greater(x Operand) Value { return v.Like(x).Less(v) }

// GreaterEqual is false for NaN.
func (v Value) GreaterEqual(x Operand) Value { return v.Like(x).LessEqual(v) }

// Neg returns -v.
func (v Value) Neg() Value { return v.apply(Neg, v.Kind()) }

// Not is for integers and Bool.
func (v Value) Not() Value { return v.apply(Not, v.Kind()) }

// Abs is for floats and signed integers.
func (v Value) Abs() Value { return v.apply(Abs, v.Kind()) }

// Floor rounds down.
func (v Value) Floor() Value { return v.apply(Floor, v.Kind()) }

// Ceil rounds up.
func (v Value) Ceil() Value { return v.apply(Ceil, v.Kind()) }

// Trunc rounds toward zero.
func (v Value) Trunc() Value { return v.apply(Trunc, v.Kind()) }

// RoundEven rounds to the nearest, and halves to the even one.
func (v Value) RoundEven() Value { return v.apply(RoundEven, v.Kind()) }

// Sqrt is undefined below zero.
func (v Value) Sqrt() Value { return v.apply(Sqrt, v.Kind()) }

// Rsqrt is undefined up to zero.
func (v Value) Rsqrt() Value { return v.apply(Rsqrt, v.Kind()) }

// Exp2 is for F32.
func (v Value) Exp2() Value { return v.apply(Exp2, v.Kind()) }

// Log2 is for F32 above zero.
func (v Value) Log2() Value { return v.apply(Log2, v.Kind()) }

// Log is for F32 above zero.
func (v Value) Log() Value { return v.apply(Log, v.Kind()) }

// HighestBit gives the number of the highest bit that is set in a U32, or all ones.
func (v Value) HighestBit() Value { return v.apply(HighestBit, v.Kind()) }

// OnesCount is for U32.
func (v Value) OnesCount() Value { return v.apply(OnesCount, v.Kind()) }

// ReverseBits is for U32.
func (v Value) ReverseBits() Value { return v.apply(ReverseBits, v.Kind()) }

// UnpackHalves gives the two f16 in a scalar U32 as a vector of F32.
func (v Value) UnpackHalves() Value {
	return v.k.add(UnpackHalves, Type{F32, 2}, 0, v.as(v.k, U32).Spread(1))
}

// Polynomial takes its coefficients from the constant one up.
func (v Value) Polynomial(coefficients ...float64) Value {
	last := len(coefficients) - 1
	sum := v.Like(N(coefficients[last]))
	for i := last - 1; i >= 0; i-- {
		sum = sum.MulAdd(v, N(coefficients[i]))
	}
	return sum
}
