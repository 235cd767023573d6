package ir

import "math"

// Value is the result of an instruction. Where a scalar meets a vector, it is repeated in each lane.
type Value struct {
	k        *Kernel
	id, high ID // of the two words, if it is wide
	typ      Type
}

// Operand is a [Value] or a constant, which takes the kind of the value that it meets.
type Operand interface {
	as(k *Kernel, kind Kind) Value
}

// N is a number. As an integer it wraps round.
type N float64

// Bits is a constant given by its bits.
type Bits uint64

func (v Value) as(k *Kernel, kind Kind) Value {
	if v.Kind() != kind {
		k.Failf("has a %v where it needs a %v", v.Kind(), kind)
		return k.Const(kind, N(0))
	}
	return v
}

func (n N) as(k *Kernel, kind Kind) Value {
	bits := uint64(int64(n))
	switch {
	case kind == F32:
		bits = uint64(math.Float32bits(float32(n)))
	case kind == F64:
		bits = math.Float64bits(float64(n))
	case n >= 1<<63:
		bits = uint64(n)
	}
	return Bits(bits).as(k, kind)
}

func (b Bits) as(k *Kernel, kind Kind) Value {
	if kind.IsWide() {
		return Join(kind, b.as(k, U32), (b>>32).as(k, U32))
	}
	if kind != F64 {
		b &= math.MaxUint32
	}
	return k.add(Constant, Scalar(kind), uint64(b))
}

// Const returns a scalar. For a Bool, 0 is false and 1 true.
func (k *Kernel) Const(kind Kind, c Operand) Value { return c.as(k, kind) }

// Word returns a U32.
func (k *Kernel) Word(n int) Value { return k.Const(U32, N(n)) }

// Like returns an operand in the kind of v.
func (v Value) Like(c Operand) Value { return c.as(v.k, v.Kind()) }

// Kernel is the one that the value belongs to.
func (v Value) Kernel() *Kernel { return v.k }

// Type returns the value's.
func (v Value) Type() Type { return v.typ }

// Kind returns that of each lane.
func (v Value) Kind() Kind { return v.typ.Kind }

// Lanes counts them.
func (v Value) Lanes() int { return int(v.typ.Lanes) }

func (v Value) instruction() Instruction { return v.k.Code[v.id] }

func (v Value) argument(i int) Value {
	id := v.instruction().Args[i]
	return Value{k: v.k, id: id, typ: v.k.Code[id].Type}
}

// Bits returns those of a constant.
func (v Value) Bits() (bits uint64, isConstant bool) {
	for i, part := range v.parts() {
		if part.instruction().Op != Constant {
			return 0, false
		}
		bits |= part.instruction().Literal << (32 * i)
	}
	return bits, true
}

// isWord reports whether all lanes are known to hold some bits.
func (v Value) isWord(bits uint64) bool {
	return (v.Kind() == U32 || v.Kind() == I32) && v.instruction().Op == Constant && v.instruction().Literal == bits
}

// Lane picks one. A scalar is in them all.
func (v Value) Lane(i int) Value {
	switch in := v.instruction(); {
	case v.Lanes() == 1:
		return v
	case i >= v.Lanes():
		v.k.Failf("takes lane %d of a %v", i, v.typ)
		return v.Lane(0)
	case v.Kind().IsWide():
		return Join(v.Kind(), v.Low().Lane(i), v.High().Lane(i))
	case in.Op == Vector:
		return v.argument(i)
	case in.Op == Constant:
		return v.Like(Bits(in.Literal))
	}
	return v.k.add(Lane, Scalar(v.Kind()), uint64(i), v)
}

// Vec joins one to four scalars.
func Vec(lanes ...Value) Value {
	first := lanes[0]
	if len(lanes) == 1 {
		return first
	}
	if first.Kind().IsWide() {
		return Join(first.Kind(), Each(len(lanes), func(i int) Value { return lanes[i].Low() }), Each(len(lanes), func(i int) Value { return lanes[i].High() }))
	}
	for _, lane := range lanes {
		if lane.typ != Scalar(first.Kind()) || len(lanes) > 4 {
			first.k.Failf("makes a vector of %d from a %v and a %v", len(lanes), first.typ, lane.typ)
			return first
		}
	}
	if whole, found := wholeOf(lanes); found {
		return whole
	}
	return first.k.add(Vector, Type{first.Kind(), uint8(len(lanes))}, 0, lanes...)
}

// wholeOf finds the vector that some values are the lanes of, in order.
func wholeOf(lanes []Value) (whole Value, found bool) {
	for i, lane := range lanes {
		if in := lane.instruction(); in.Op != Lane || in.Literal != uint64(i) || in.Args[0] != lanes[0].instruction().Args[0] {
			return whole, false
		}
	}
	whole = lanes[0].argument(0)
	return whole, whole.Lanes() == len(lanes)
}

// Each makes a vector lane by lane.
func Each(lanes int, lane func(i int) Value) Value {
	all := make([]Value, lanes)
	for i := range all {
		all[i] = lane(i)
	}
	return Vec(all...)
}

// Spread repeats a scalar, and leaves a vector of that many lanes as it is.
func (v Value) Spread(lanes int) Value {
	switch {
	case v.Lanes() == lanes:
		return v
	case v.Lanes() != 1:
		v.k.Failf("has a %v where it needs %d lanes", v.typ, lanes)
		return v.Lane(0).Spread(lanes)
	case v.Kind().IsWide():
		return Join(v.Kind(), v.Low().Spread(lanes), v.High().Spread(lanes))
	case v.instruction().Op == Constant:
		return v.k.add(Constant, Type{v.Kind(), uint8(lanes)}, v.instruction().Literal)
	}
	return Each(lanes, func(int) Value { return v })
}

// apply takes operands of v's kind.
func (v Value) apply(op Op, result Kind, others ...Operand) Value {
	args, lanes := append(make([]Value, 0, 3), v), v.Lanes()
	for _, other := range others {
		arg := v.Like(other)
		args, lanes = append(args, arg), max(lanes, arg.Lanes())
	}
	for i, arg := range args {
		args[i] = arg.Spread(lanes)
	}
	if v.Kind().IsWide() {
		return applyWide(op, args)
	}
	if len(args) == 2 {
		if simpler, found := simplified(op, args[0], args[1]); found {
			return simpler
		}
	}
	return v.k.add(op, Type{result, uint8(lanes)}, 0, args...)
}

// simplified knows what arithmetic on indices often meets.
func simplified(op Op, a, b Value) (_ Value, found bool) {
	switch sums := op == Add || op == Or || op == Xor; {
	case b.isWord(0) && (sums || op == Sub || op == ShiftLeft || op == ShiftRight), b.isWord(1) && (op == Mul || op == Div), a.isWord(0) && (op == Mul || op == And):
		return a, true
	case a.isWord(0) && sums, a.isWord(1) && op == Mul, b.isWord(0) && (op == Mul || op == And):
		return b, true
	}
	return a, false
}

// Where returns a in the lanes in which a condition holds, and b in the others. At least one of them is a Value.
func Where(condition Value, a, b Operand) Value {
	model, isValue := a.(Value)
	if !isValue {
		if model, isValue = b.(Value); !isValue {
			condition.k.Failf("selects between two constants of no kind")
			return condition
		}
	}
	yes, no := model.Like(a), model.Like(b)
	if model.Kind().IsWide() {
		return Join(model.Kind(), Where(condition, yes.Low(), no.Low()), Where(condition, yes.High(), no.High()))
	}
	lanes := max(condition.Lanes(), yes.Lanes(), no.Lanes())
	return model.k.add(Select, Type{model.Kind(), uint8(lanes)}, 0, condition.as(model.k, Bool).Spread(lanes), yes.Spread(lanes), no.Spread(lanes))
}

// As gives the same bits another kind of the same size.
func (v Value) As(kind Kind) Value {
	switch from := v.Kind(); {
	case from == kind:
		return v
	case from == Bool || kind == Bool || (from >= F64) != (kind >= F64):
		v.k.Failf("takes the bits of a %v as a %v", from, kind)
		return v.k.Const(kind, N(0))
	case from == F64:
		word := func(i int) Value {
			return Each(v.Lanes(), func(lane int) Value { return v.Lane(lane).bitcast(Type{U32, 2}).Lane(i) })
		}
		return Join(kind, word(0), word(1))
	case kind == F64:
		return Each(v.Lanes(), func(lane int) Value { return Vec(v.Low().Lane(lane), v.High().Lane(lane)).bitcast(Scalar(F64)) })
	case kind.IsWide():
		v.typ.Kind = kind
		return v
	case v.instruction().Op == Constant:
		return v.k.add(Constant, Type{kind, v.typ.Lanes}, v.instruction().Literal)
	}
	return v.bitcast(Type{kind, v.typ.Lanes})
}

func (v Value) bitcast(t Type) Value {
	if v.instruction().Op == Bitcast {
		v = v.argument(0)
	}
	if v.typ == t {
		return v
	}
	return v.k.add(Bitcast, t, 0, v)
}

// To converts as Go does. A float must be within the range of the integer that it becomes. A Bool is 0 or 1, and any other number is true.
func (v Value) To(kind Kind) Value {
	switch from := v.Kind(); {
	case from == kind:
		return v
	case from == Bool:
		return Where(v, v.k.Const(kind, N(1)), N(0))
	case kind == Bool:
		return v.NotEqual(N(0))
	case from.IsWide():
		return v.narrowed(kind)
	case kind.IsWide():
		return v.widened(kind)
	case !from.IsFloat() && !kind.IsFloat():
		return v.As(kind)
	}
	return v.k.add(Convert, Type{kind, v.typ.Lanes}, 0, v)
}
