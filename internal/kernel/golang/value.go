package golang

import (
	"fmt"
	"go/constant"
	"go/token"
	"math"

	"github.com/scoria-gpu/scoria/internal/kernel/dtype"
	"github.com/scoria-gpu/scoria/internal/kernel/ir"
)

// value is one of Go's, taken apart.
type value struct {
	*shape
	parts []leaf
}

// leaf is a number or a reference. An integer of under 32 bits is kept extended to them.
type leaf struct {
	ir.Value
	// isNatural says that it is certainly not negative.
	isNatural bool
	to        *reference // nil in the zero value
}

// reference is a pointer, a slice, a function or a thread.
type reference struct {
	place            place // of a slice's first element
	length, capacity ir.Value
	function         *function
	axis             int
}

func numberOf(s *shape, v ir.Value) value { return value{s, []leaf{{Value: v}}} }

func naturalOf(v ir.Value) value {
	return value{intShape, []leaf{{Value: v.As(ir.I32), isNatural: true}}}
}

func referenceOf(s *shape, to reference) value { return value{s, []leaf{{to: &to}}} }

// scalar is for a number.
func (v value) scalar() ir.Value { return v.parts[0].Value }

func (v value) isNatural() bool { return v.parts[0].isNatural || !v.number.IsSigned() }

func (v value) field(i int) value {
	f := v.fields[i]
	return value{f.shape, v.parts[f.leaf:][:f.leaves]}
}

func (v value) at(i int) value {
	return value{v.element, v.parts[i*v.element.leaves:][:v.element.leaves]}
}

// target is for a reference.
func (c *compiler) target(v value, at token.Pos) *reference {
	if v.parts[0].to == nil {
		c.refuse(at, "this "+v.name+" has not been given anything yet", "give it its first value before this, such as x[:0] for a slice")
	}
	return v.parts[0].to
}

func (c *compiler) zero(s *shape) value {
	v := value{s, make([]leaf, s.leaves)}
	for i, in := range s.allSlots() {
		if in.class == numberClass {
			v.parts[i] = leaf{Value: c.k.Const(in.kind(), ir.N(0)), isNatural: true}
		}
	}
	return v
}

func (c *compiler) constant(x constant.Value, s *shape, at token.Pos) value {
	var bits uint64
	switch {
	case s.isComplex:
		x = constant.ToComplex(x)
		return value{s, append(c.constant(constant.Real(x), s.fields[0].shape, at).parts, c.constant(constant.Imag(x), s.fields[0].shape, at).parts...)}
	case s.number == dtype.Bool:
		if constant.BoolVal(x) {
			bits = 1
		}
	case s.number == dtype.F32:
		f, _ := constant.Float32Val(constant.ToFloat(x))
		bits = uint64(math.Float32bits(f))
	case s.number == dtype.F64:
		f, _ := constant.Float64Val(constant.ToFloat(x))
		bits = math.Float64bits(f)
	default:
		x = constant.ToInt(x)
		if least, beyond := s.number.Range(); constant.Compare(x, token.LSS, constant.MakeFloat64(least)) || constant.Compare(x, token.GEQ, constant.MakeFloat64(beyond)) {
			c.refuse(at, fmt.Sprintf("%v does not fit the 32 bits that an int has on the device", x), "use int64 or uint64")
		}
		if signed, isExact := constant.Int64Val(x); isExact {
			bits = uint64(signed)
		} else {
			bits, _ = constant.Uint64Val(x)
		}
	}
	return value{s, []leaf{{Value: c.k.Const(s.kind(), ir.Bits(bits)), isNatural: s.isInteger() && constant.Sign(x) >= 0}}}
}

// wrapped keeps the bits that a narrow integer has.
func wrapped(s *shape, v ir.Value) value {
	if spare := ir.N(32 - s.number.Bits()); s.isInteger() && spare > 0 && s.number.IsSigned() {
		v = v.ShiftLeft(spare).ShiftRight(spare)
	} else if s.isInteger() && spare > 0 {
		v = v.And(ir.N(int(1)<<s.number.Bits() - 1))
	}
	return numberOf(s, v)
}

// converted is Go's conversion between numbers.
func converted(v value, to *shape) value {
	x := v.scalar()
	switch {
	case v.number == to.number:
		return value{to, v.parts}
	case v.number == dtype.U32 && to.number == dtype.F32:
		return numberOf(to, x.NearestF32())
	case v.isFloat() && to.isInteger() && to.number.Bits() < 32:
		x = x.To(ir.I32)
	}
	result := wrapped(to, x.To(to.kind()))
	result.parts[0].isNatural = v.isInteger() && v.isNatural() && to.number.Bits() > v.number.Bits()
	return result
}

// mulAdd folds constants, so that most indices into variables are ones.
func mulAdd(a ir.Value, factor int, b ir.Value) ir.Value {
	if bits, isConstant := a.Bits(); isConstant {
		a, factor = a.Like(ir.Bits(bits*uint64(factor))), 1
		if more, isConstant := b.Bits(); isConstant {
			bits, _ = a.Bits()
			return a.Like(ir.Bits(bits + more))
		}
	}
	return a.Mul(ir.N(factor)).Add(b)
}
