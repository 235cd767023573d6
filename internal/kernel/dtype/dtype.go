// Package dtype is the one table of element types. shaders/types.glsl is written from it.
package dtype

import (
	"fmt"
	"iter"
	"math"
	"reflect"
)

// Type has the values of ops.DType.
type Type uint8

// The types.
//
//nolint:revive,staticcheck // GGUF spells them so.
const (
	F32 Type = iota + 1
	F16
	BF16
	I32
	U32
	Q8_0
	Q4_0
	Q4_K
	Q6_K
	Bool
	I8
	U8
	I16
	U16
	I64
	U64
	F64
	Q4_1
	Q5_0
	Q5_1
	Q5_K
)

type class uint8

const (
	float class = iota + 1
	signed
	unsigned
	boolean
	quantised
)

// A file holds a type in blocks of some elements.
var table = [math.MaxUint8 + 1]struct {
	name       string
	class      class
	block      int
	blockBytes int64
	inGo       reflect.Kind
}{
	F32:  {"f32", float, 1, 4, reflect.Float32},
	F16:  {"f16", float, 1, 2, reflect.Invalid},
	BF16: {"bf16", float, 1, 2, reflect.Invalid},
	I32:  {"i32", signed, 1, 4, reflect.Int32},
	U32:  {"u32", unsigned, 1, 4, reflect.Uint32},
	Q8_0: {"q8_0", quantised, 32, 34, reflect.Invalid},
	Q4_0: {"q4_0", quantised, 32, 18, reflect.Invalid},
	Q4_K: {"q4_k", quantised, 256, 144, reflect.Invalid},
	Q6_K: {"q6_k", quantised, 256, 210, reflect.Invalid},
	Bool: {"bool", boolean, 1, 1, reflect.Bool},
	I8:   {"i8", signed, 1, 1, reflect.Int8},
	U8:   {"u8", unsigned, 1, 1, reflect.Uint8},
	I16:  {"i16", signed, 1, 2, reflect.Int16},
	U16:  {"u16", unsigned, 1, 2, reflect.Uint16},
	I64:  {"i64", signed, 1, 8, reflect.Int64},
	U64:  {"u64", unsigned, 1, 8, reflect.Uint64},
	F64:  {"f64", float, 1, 8, reflect.Float64},
	Q4_1: {"q4_1", quantised, 32, 20, reflect.Invalid},
	Q5_0: {"q5_0", quantised, 32, 22, reflect.Invalid},
	Q5_1: {"q5_1", quantised, 32, 24, reflect.Invalid},
	Q5_K: {"q5_k", quantised, 256, 176, reflect.Invalid},
}

// All yields the types in the order of their values.
func All() iter.Seq[Type] {
	return func(yield func(Type) bool) {
		for t := F32; table[t].class != 0 && yield(t); t++ {
		}
	}
}

// OfKind returns the type that a Go type holds, or zero.
func OfKind(kind reflect.Kind) Type {
	for t := range All() {
		if table[t].inGo == kind && kind != reflect.Invalid {
			return t
		}
	}
	return 0
}

// Of returns the integer type of a size, or zero.
func Of(bytes int64, isSigned bool) Type {
	for t := range All() {
		if t.IsInteger() && t.Bytes() == bytes && t.IsSigned() == isSigned {
			return t
		}
	}
	return 0
}

func (t Type) String() string {
	if name := table[t].name; name != "" {
		return name
	}
	return fmt.Sprintf("DType(%d)", uint8(t))
}

// Block returns how many elements a file stores together, and in how many bytes.
func (t Type) Block() (elements int, bytes int64) { return table[t].block, table[t].blockBytes }

// Bytes is the size of an element, or zero for a type whose elements have none of their own.
func (t Type) Bytes() int64 {
	if t.IsQuantised() {
		return 0
	}
	return table[t].blockBytes
}

// Bits is Bytes in bits.
func (t Type) Bits() int { return 8 * int(t.Bytes()) }

// IsQuantised is true of GGUF's block types.
func (t Type) IsQuantised() bool { return table[t].class == quantised }

// IsFloat is true of F64 too.
func (t Type) IsFloat() bool { return table[t].class == float }

// IsInteger is false of Bool.
func (t Type) IsInteger() bool { return t.IsSigned() || table[t].class == unsigned }

// IsSigned is true only of integers.
func (t Type) IsSigned() bool { return table[t].class == signed }

// Range returns the least value of an integer type or Bool, and the first that is too great.
func (t Type) Range() (least, beyond float64) {
	switch {
	case t == Bool:
		return 0, 2
	case t.IsSigned():
		return -math.Ldexp(1, t.Bits()-1), math.Ldexp(1, t.Bits()-1)
	}
	return 0, math.Ldexp(1, t.Bits())
}
