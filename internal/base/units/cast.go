package units

import "unsafe"

// Number is a type whose bytes mean the same to the host and to a device.
type Number interface {
	~int8 | ~int16 | ~int32 | ~int64 | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~float32 | ~float64
}

// SizeOf returns the bytes in one T.
func SizeOf[T Number]() int64 { return int64(unsafe.Sizeof(T(0))) }

// Cast views a slice's memory as whole elements of another type.
func Cast[To, From Number](s []From) []To {
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(s))), int64(len(s))*SizeOf[From]()/SizeOf[To]())
}
