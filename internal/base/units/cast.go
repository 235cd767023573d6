package units

import (
	"fmt"
	"reflect"
	"unsafe"
)

// Number is a type whose bytes mean the same to the host and to a device.
type Number interface {
	~int8 | ~int16 | ~int32 | ~int64 | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~float32 | ~float64
}

// SizeOf returns the bytes in one T.
func SizeOf[T any]() int64 { return int64(unsafe.Sizeof(*new(T))) }

// Cast views a slice's memory as whole elements of another type.
func Cast[To, From Number](s []From) []To { return CastPlain[To](s) }

// CastPlain is Cast for types that have passed CheckPlain.
func CastPlain[To, From any](s []From) []To {
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(s))), int64(len(s))*SizeOf[From]()/max(SizeOf[To](), 1))
}

// CheckPlain refuses a type that is empty, or not made of sized numbers, arrays and structs.
func CheckPlain(t reflect.Type) error {
	if odd := firstOdd(t); odd != nil {
		return fmt.Errorf("%v is not made of sized numbers, such as int32 and float32: it has the type %v in it", t, odd)
	} else if t.Size() == 0 {
		return fmt.Errorf("%v has no bytes", t)
	}
	return nil
}

func firstOdd(t reflect.Type) reflect.Type {
	switch kind := t.Kind(); {
	case kind == reflect.Array:
		return firstOdd(t.Elem())
	case kind == reflect.Struct:
		for field := range t.Fields() {
			if odd := firstOdd(field.Type); odd != nil {
				return odd
			}
		}
	case kind < reflect.Int8 || kind > reflect.Complex128 || kind == reflect.Uint || kind == reflect.Uintptr:
		return t
	}
	return nil
}
