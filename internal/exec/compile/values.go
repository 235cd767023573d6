package compile

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"unsafe"

	"github.com/scoria-gpu/scoria/internal/kernel/spirv"
	"github.com/scoria-gpu/scoria/memory"
)

const addressBytes = 8

// Address is what pipeline.Address is made of. It has the size of a device's on every platform.
type Address struct {
	_  [0]uint64
	_  [addressBytes - unsafe.Sizeof(uintptr(0))]byte
	to *Reach
}

// Reach is what a kernel does through an address.
type Reach struct {
	View   memory.View
	Writes bool
}

// AddressOf returns one that stands for a reach.
func AddressOf(r Reach) Address { return Address{to: &r} }

func isAddress(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && t.ConvertibleTo(reflect.TypeFor[Address]())
}

// Value is the bytes of a Go value, with zeroes in place of its addresses.
type Value struct {
	// Type is that of the value or, of a slice, of its elements.
	Type      reflect.Type
	IsSlice   bool
	Bytes     []byte
	Addresses []PlacedAddress // that are not null
}

// PlacedAddress is one at a byte offset.
type PlacedAddress struct {
	Reach
	Offset int
}

// ValueOf copies a value, or the elements of a slice, of at most some bytes.
func ValueOf(value any, mostBytes int) (v Value, _ error) {
	if value == nil {
		return v, errors.New("it is nil")
	}
	elements := reflect.ValueOf(value)
	if v.IsSlice = elements.Kind() == reflect.Slice; !v.IsSlice {
		elements = reflect.Append(reflect.Zero(reflect.SliceOf(elements.Type())), elements)
	}
	v.Type = elements.Type().Elem()
	size := int(v.Type.Size())
	if elements.Len()*size > mostBytes {
		return v, fmt.Errorf("it has %d bytes, and may have %d: put it in a buffer", elements.Len()*size, mostBytes)
	}
	var offsets []int
	for s := range scalarsOf(v.Type) {
		if s.Type == spirv.Address {
			offsets = append(offsets, s.Offset)
		} else if !isSized(s.Type) {
			return v, fmt.Errorf("%s is not a sized number, such as int32 or float32", describe(s))
		}
	}
	for i := range elements.Len() {
		v.append(elements.Index(i).Addr().UnsafePointer(), size, offsets)
	}
	return v, nil
}

func isSized(kind string) bool { return strings.ContainsAny(kind[len(kind)-1:], "2468") }

// append takes the offsets of the addresses in the bytes.
func (v *Value) append(start unsafe.Pointer, size int, offsets []int) {
	first := len(v.Bytes)
	v.Bytes = append(v.Bytes, unsafe.Slice((*byte)(start), size)...)
	for _, offset := range offsets {
		if a := (*Address)(unsafe.Add(start, offset)); a.to != nil {
			v.Addresses = append(v.Addresses, PlacedAddress{*a.to, first + offset})
			clear(v.Bytes[first+offset:][:addressBytes])
		}
	}
}

// scalarsOf yields the parts of a type by offset. Fields named _ are padding, and a complex number is two floats.
func scalarsOf(t reflect.Type) func(yield func(spirv.Scalar) bool) {
	return func(yield func(spirv.Scalar) bool) { flatten(t, t.Name(), 0, yield) }
}

func flatten(t reflect.Type, name string, offset int, yield func(spirv.Scalar) bool) bool {
	s := spirv.Scalar{Name: name, Type: t.Kind().String(), Offset: offset, Bytes: int(t.Size())}
	switch kind := t.Kind(); {
	case isAddress(t):
		s.Type = spirv.Address
	case kind == reflect.Struct:
		for f := range t.Fields() {
			if f.Name != "_" && !flatten(f.Type, strings.TrimPrefix(name+"."+f.Name, "."), offset+int(f.Offset), yield) {
				return false
			}
		}
		return true
	case kind == reflect.Array:
		for i := 0; i < t.Len() && t.Size() > 0; i++ {
			if !flatten(t.Elem(), fmt.Sprintf("%s[%d]", name, i), offset+i*int(t.Elem().Size()), yield) {
				return false
			}
		}
		return true
	case kind == reflect.Complex64 || kind == reflect.Complex128:
		s.Bytes /= 2
		if s.Type = fmt.Sprint("float", 8*s.Bytes); !yield(s) {
			return false
		}
		s.Offset += s.Bytes
	}
	return yield(s)
}

func describe(s spirv.Scalar) string {
	return strings.TrimSpace(fmt.Sprintf("%s (%s at byte %d)", s.Name, s.Type, s.Offset))
}

// matching counts the first of a shader's scalars that one of Go stands for. A long unsigned one may be two words, and an address either.
func matching(field spirv.Scalar, members []spirv.Scalar) int {
	isLong := field.Type == spirv.Address || field.Type == "uint64"
	switch first := members[0]; {
	case first.Offset != field.Offset:
	case first.Type == field.Type, isLong && first.Type == "uint64":
		return 1
	case isLong && len(members) > 1 && first.Type == "uint32" && members[1].Type == "uint32" && members[1].Offset == first.Offset+4:
		return 2
	}
	return 0
}

func mismatch(field spirv.Scalar, what string, member spirv.Scalar) error {
	if member.Type == spirv.Address {
		return fmt.Errorf("%s does not match %s %s, which takes a pipeline.Address", describe(field), what, describe(member))
	}
	return fmt.Errorf("%s does not match %s %s", describe(field), what, describe(member))
}
