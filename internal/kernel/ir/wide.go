package ir

// Join makes a 64-bit integer of two U32.
func Join(kind Kind, low, high Value) Value {
	lanes := max(low.Lanes(), high.Lanes())
	low, high = low.as(low.k, U32).Spread(lanes), high.as(low.k, U32).Spread(lanes)
	return Value{low.k, low.id, high.id, Type{kind, uint8(lanes)}}
}

// Low is the lower word of a 64-bit integer.
func (v Value) Low() Value { return Value{k: v.k, id: v.id, typ: Type{U32, v.typ.Lanes}} }

// High is the upper one.
func (v Value) High() Value { return Value{k: v.k, id: v.high, typ: Type{U32, v.typ.Lanes}} }

func applyWide(op Op, args []Value) Value {
	a, b, kind := args[0], args[len(args)-1], args[0].Kind()
	switch op {
	case Add:
		low := a.Low().Add(b.Low())
		return Join(kind, low, a.High().Add(b.High()).Add(low.Less(a.Low()).To(U32)))
	case Sub:
		return Join(kind, a.Low().Sub(b.Low()), a.High().Sub(b.High()).Sub(a.Low().Less(b.Low()).To(U32)))
	case Mul:
		return Join(kind, a.Low().Mul(b.Low()), a.Low().MulHigh(b.Low()).Add(a.Low().Mul(b.High())).Add(a.High().Mul(b.Low())))
	case Div, Rem:
		return divideWide(op, a, b)
	case Neg:
		return a.Like(N(0)).Sub(a)
	case Abs:
		return Where(a.Less(N(0)), a.Neg(), a)
	case And, Or, Xor:
		return Join(kind, a.Low().apply(op, U32, b.Low()), a.High().apply(op, U32, b.High()))
	case Not:
		return Join(kind, a.Low().Not(), a.High().Not())
	case ShiftLeft, ShiftRight:
		return shiftWide(op, a, b.Low())
	case Equal:
		return a.Low().Equal(b.Low()).And(a.High().Equal(b.High()))
	case NotEqual:
		return a.Equal(b).Not()
	case Less:
		return Where(a.High().Equal(b.High()), a.Low().Less(b.Low()), a.signedHigh().Less(b.signedHigh()))
	case LessEqual:
		return b.Less(a).Not()
	case Min:
		return Where(b.Less(a), b, a)
	case Max:
		return Where(a.Less(b), b, a)
	}
	a.k.Failf("gives instruction %d a %v", op, kind)
	return a
}

// signedHigh is the upper word, with the sign if the kind has one.
func (v Value) signedHigh() Value {
	if v.Kind().IsSigned() {
		return v.High().As(I32)
	}
	return v.High()
}

// What crosses between the words is shifted in two goes, because a count of 32 is undefined.
func shiftWide(op Op, v, count Value) Value {
	n, isFar := count.And(N(31)), count.GreaterEqual(N(32))
	rest := n.Xor(N(31))
	if op == ShiftLeft {
		low := v.Low().ShiftLeft(n)
		return Join(v.Kind(), Where(isFar, N(0), low), Where(isFar, low, v.High().ShiftLeft(n).Or(v.Low().ShiftRight(N(1)).ShiftRight(rest))))
	}
	top := v.signedHigh()
	high, fill := top.ShiftRight(n.As(top.Kind())).As(U32), top.ShiftRight(N(31)).ShiftRight(N(1)).As(U32)
	return Join(v.Kind(), Where(isFar, high, v.Low().ShiftRight(n).Or(v.High().ShiftLeft(N(1)).ShiftLeft(rest))), Where(isFar, fill, high))
}

// WideDivisionTurns are those of the loop that divides 64-bit integers. They are few, because some drivers bound the turns of an invocation.
const WideDivisionTurns = 16

// divideWide finds the quotient bit by bit. Its own bits enter the dividend as that leaves for the remainder.
func divideWide(op Op, a, b Value) Value {
	if a.Kind().IsSigned() {
		size, isNegative := divideWide(op, a.Abs().As(U64), b.Abs().As(U64)).As(I64), a.Less(N(0))
		if op == Div {
			isNegative = isNegative.Xor(b.Less(N(0)))
		}
		return Where(isNegative, size.Neg(), size)
	}
	k := a.k
	doubled := func(v, bit Value) Value {
		return Join(U64, v.Low().ShiftLeft(N(1)).Or(bit), v.High().ShiftLeft(N(1)).Or(v.Low().ShiftRight(N(31))))
	}
	quotient, remainder := k.Var(a), k.Var(a.Like(N(0)).Spread(a.Lanes()))
	const bitsInTurn = 64 / WideDivisionTurns
	k.For(k.Word(0), N(64), N(bitsInTurn), func(Value) {
		q, r := quotient.Get(), remainder.Get()
		for range bitsInTurn {
			overflows := r.High().As(I32).Less(N(0))
			r = doubled(r, q.High().ShiftRight(N(31)))
			fits := overflows.Or(r.GreaterEqual(b))
			q, r = doubled(q, fits.To(U32)), Where(fits, r.Sub(b), r)
		}
		quotient.Set(q)
		remainder.Set(r)
	})
	if op == Div {
		return quotient.Get()
	}
	return remainder.Get()
}

const wordRange = 1 << 32

// narrowed converts a 64-bit integer.
func (v Value) narrowed(kind Kind) Value {
	switch {
	case kind.IsWide():
		return v.As(kind)
	case kind == F64:
		return v.signedHigh().To(F64).Mul(N(wordRange)).Add(v.Low().To(F64))
	case kind != F32:
		return v.Low().As(kind)
	case v.Kind().IsSigned():
		size := v.Abs().As(U64).To(F32)
		return Where(v.Less(N(0)), size.Neg(), size)
	}
	top, dropped := v.TopWord()
	return top.NearestF32().Mul(dropped.Add(N(127)).ShiftLeft(N(23)).As(F32))
}

// NearestF32 converts a U32 by halves, because SwiftShader rounds twice from 2³¹ on.
func (v Value) NearestF32() Value {
	return v.ShiftRight(N(16)).To(F32).MulAdd(N(1<<16), v.And(N(1<<16-1)).To(F32))
}

// TopWord shifts a U64 right until it fits a word, whose lowest bit is then also set if any that was dropped is. So it rounds as the whole would.
func (v Value) TopWord() (top, dropped Value) {
	dropped = v.High().HighestBit().Add(N(1))
	kept := v.ShiftRight(dropped.To(U64))
	return kept.Low().Or(kept.ShiftLeft(dropped.To(U64)).NotEqual(v).To(U32)), dropped
}

// widened converts to a 64-bit integer.
func (v Value) widened(kind Kind) Value {
	switch v.Kind() {
	case U32:
		return Join(kind, v, v.Like(N(0)))
	case I32:
		return Join(kind, v.As(U32), v.ShiftRight(N(31)).As(U32))
	}
	whole := v.Abs().Trunc()
	high := whole.Mul(N(1.0 / wordRange)).Floor()
	size := Join(kind, whole.Sub(high.Mul(N(wordRange))).To(U32), high.To(U32))
	return Where(v.Less(N(0)), size.Neg(), size)
}
