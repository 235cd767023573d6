package ir

import (
	"math/bits"
	"unsafe"
)

// Form is all that a generated kernel depends on. It is the kernel's key, so a type that implements it must be comparable.
type Form interface {
	// Name is the kernel's in plans and profiles.
	Name() string
	Build() *Kernel
}

// Params collects the numbers of one dispatch. They are push constants, so that one kernel serves every size.
// Those that find no room become part of the form instead.
type Params struct {
	Words []uint32
	// Room is how many words the device takes.
	Room int
}

// Param says where a kernel finds a number. The zero value is the constant 0.
type Param struct {
	// Word counts the push constants from 1.
	Word    uint32
	Literal uint32
}

// Add takes a number.
func (p *Params) Add(word uint32) Param {
	if len(p.Words) >= p.Room {
		return Param{Literal: word}
	}
	p.Words = append(p.Words, word)
	return Param{Word: uint32(len(p.Words))}
}

// Stride is Add for a number that is often 0 or 1, and then worth a kernel of its own.
func (p *Params) Stride(word uint32) Param {
	if word <= 1 {
		return Param{Literal: word}
	}
	return p.Add(word)
}

// Param returns a number as U32.
func (k *Kernel) Param(p Param) Value {
	if p.Word == 0 {
		return k.Const(U32, Bits(p.Literal))
	}
	return k.add(PushWord, Scalar(U32), uint64(p.Word-1))
}

// Divisor lets a kernel divide with a multiplication and a shift.
type Divisor struct{ Value, Multiplier Param }

// Multiplier is the second half of a divisor, which is positive.
func Multiplier(n int) uint32 {
	power := uint64(1) << bits.Len32(uint32(n-1))
	return uint32((power-uint64(n))<<32/uint64(n) + 1)
}

// Divisor takes a positive number.
func (p *Params) Divisor(n int) Divisor { return Divisor{p.Add(uint32(n)), p.Add(Multiplier(n))} }

// Divide is for a U32 below 2³¹.
func (v Value) Divide(by Divisor) (quotient, remainder Value) {
	n := v.k.Param(by.Value)
	quotient = v.MulHigh(v.k.Param(by.Multiplier)).Add(v).ShiftRight(n.Sub(N(1)).HighestBit().Add(N(1)))
	return quotient, v.Sub(quotient.Mul(n))
}

// List is a slice that can be compared, and so be part of a form. Its elements have no pointers and no padding.
type List[T comparable] string

// ListOf copies a slice.
func ListOf[T comparable](all []T) List[T] {
	return List[T](unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(all))), len(all)*int(unsafe.Sizeof(*new(T)))))
}

// All returns a copy of the slice.
func (l List[T]) All() []T {
	all := make([]T, len(l)/int(unsafe.Sizeof(*new(T))))
	copy(unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(all))), len(l)), l)
	return all
}
