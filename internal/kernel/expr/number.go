package expr

import (
	"github.com/scoria-gpu/scoria/internal/kernel/dtype"
	"github.com/scoria-gpu/scoria/internal/kernel/ir"
)

// RawKind is the kind of a type's raw elements.
func RawKind(t dtype.Type) ir.Kind {
	if t.Bytes() == 8 {
		return ir.U64
	}
	return ir.U32
}

// NumberKind is the kind that a type is computed in.
func NumberKind(t dtype.Type) ir.Kind {
	switch isWide := t.Bytes() == 8; {
	case t == dtype.Bool:
		return ir.Bool
	case t == dtype.F64:
		return ir.F64
	case t.IsFloat():
		return ir.F32
	case t.IsSigned() && isWide:
		return ir.I64
	case t.IsSigned():
		return ir.I32
	}
	return RawKind(t)
}

// Number gives the value of raw elements.
func Number(raw ir.Value, t dtype.Type) ir.Value {
	switch spare := n(32 - t.Bits()); {
	case t == dtype.Bool:
		return raw.To(ir.Bool)
	case t == dtype.F16:
		return ir.Each(raw.Lanes(), func(i int) value { return raw.Lane(i).UnpackHalves().Lane(0) })
	case t == dtype.BF16:
		return raw.ShiftLeft(spare).As(ir.F32)
	case t.IsSigned() && spare > 0:
		return raw.ShiftLeft(spare).As(ir.I32).ShiftRight(spare)
	}
	return raw.As(NumberKind(t))
}

// Raw rounds or wraps a number of the type's NumberKind. A Bool becomes 0 or 1 of any type.
func Raw(x ir.Value, t dtype.Type) ir.Value {
	switch x = x.To(NumberKind(t)); {
	case t == dtype.Bool:
		return x.To(ir.U32)
	case t == dtype.F16:
		return halfBits(x)
	case t == dtype.BF16:
		bits := x.As(ir.U32)
		return ir.Where(IsNaN(x), bits.Or(n(0x400000)), bits.Add(n(0x7fff)).Add(bits.ShiftRight(n(16)).And(n(1)))).ShiftRight(n(16))
	case t.Bits() < 32:
		return x.As(ir.U32).And(n(int(1)<<t.Bits() - 1))
	}
	return x.As(RawKind(t))
}

// halfBits rounds to the nearest, ties to even, which the device's own conversion does not promise.
func halfBits(x value) value {
	size := sizeBits(x)
	normal := size.Sub(n(0x38000000 - 0xfff)).Add(size.ShiftRight(n(13)).And(n(1))).ShiftRight(n(13))
	subnormal := size.As(ir.F32).Add(n(0.5)).As(ir.U32).Sub(n(0x3f000000))
	finite := ir.Where(size.Less(n(0x38800000)), subnormal, normal).Min(n(0x7c00))
	return x.As(ir.U32).ShiftRight(n(16)).And(n(0x8000)).Or(ir.Where(IsNaN(x), n(0x7e00), finite))
}

func cast(raw value, from, to dtype.Type) value {
	if from == to {
		return raw
	}
	x := Number(raw, from)
	switch {
	case from.IsFloat() && to.IsInteger():
		x = saturated(x, to)
	case from == dtype.F64 && to.IsFloat() && to != dtype.F32:
		x = roundedToOdd(x)
	case from.IsInteger() && from.Bits() >= 32 && to == dtype.BF16:
		x = integerRoundedToOdd(x)
	case from == dtype.U32 && to == dtype.F32:
		x = x.NearestF32()
	}
	return Raw(x, to)
}

// saturated rounds toward zero, and takes NaN as zero.
func saturated(x value, to dtype.Type) value {
	least, beyond := to.Range()
	kind := NumberKind(to)
	x = ir.Where(IsNaN(x), n(0), x).Max(n(least))
	isOver := x.GreaterEqual(n(beyond))
	greatest := uint64(1)<<(to.Bits()-1) - 1
	if !to.IsSigned() {
		greatest = 2*greatest + 1
	}
	return ir.Where(isOver, ir.Bits(greatest), ir.Where(isOver, n(0), x).To(kind))
}

// roundedToOdd makes an F32 whose last bit is set if it is not exact, so that rounding it again gives what rounding once would.
func roundedToOdd(x value) value {
	bits := bitsOf(x)
	return ir.Join(ir.U64, foldedInto(bits.Low(), 52-23), bits.High()).As(ir.F64).To(ir.F32)
}

// foldedInto clears a word below a bit, and sets that bit if it has cleared any.
func foldedInto(word value, bit int) value {
	below := ir.Bits(1)<<bit - 1
	return word.Or(word.And(below).Add(below)).And(^below)
}

func integerRoundedToOdd(x value) value {
	size, scale := unsignedSize(x), x.Kernel().Const(ir.F32, n(1))
	if size.Kind().IsWide() {
		top, dropped := size.TopWord()
		size, scale = top, dropped.Add(n(127)).ShiftLeft(n(23)).As(ir.F32)
	}
	rounded := ir.Where(size.Greater(n(1<<24)), foldedInto(size, 8), size).To(ir.F32).Mul(scale)
	if x.Kind().IsSigned() {
		return ir.Where(x.Less(n(0)), rounded.Neg(), rounded)
	}
	return rounded
}
