// Package vulkan is the raw binding: structs, constants and function tables
// generated from the Khronos registry, called through purego.
//
// Structs hold real Go pointers, and every call moves what it is given to the
// heap and keeps it alive, so nothing the driver reads can move or be collected.
package vulkan

import (
	"bytes"
	"fmt"
	"unsafe"
)

// WholeSize stands for the rest of a buffer or mapping.
const WholeSize = ^uint64(0)

// Version packs an API version.
func Version(major, minor uint32) uint32 { return major<<22 | minor<<12 }

func (r Result) String() string {
	if name, ok := resultNames[r]; ok {
		return name
	}
	return fmt.Sprintf("VkResult(%d)", int32(r))
}

// header starts every extensible struct.
type header struct {
	sType StructureType
	next  unsafe.Pointer
}

// Extensible is a pointer to a struct with a structure type.
type Extensible[T any] interface {
	*T
	tag() StructureType
}

// New returns a copy of v with its structure type set.
func New[T any, P Extensible[T]](v T) *T {
	(*header)(unsafe.Pointer(&v)).sType = P(&v).tag()
	return &v
}

// Chain puts a copy of v at the head of a pNext chain and returns the copy.
func Chain[T any, P Extensible[T]](head *unsafe.Pointer, v T) *T {
	link := New[T, P](v)
	(*header)(unsafe.Pointer(link)).next = *head
	*head = unsafe.Pointer(link)
	return link
}

// Find returns the T in a pNext chain, or nil.
func Find[T any, P Extensible[T]](chain unsafe.Pointer) *T {
	for h := (*header)(chain); h != nil; h = (*header)(h.next) {
		if h.sType == P(nil).tag() {
			return (*T)(unsafe.Pointer(h))
		}
	}
	return nil
}

// CString returns s with a terminating zero.
func CString(s string) *byte { return &append([]byte(s), 0)[0] }

// CStrings returns an array of C strings.
func CStrings(all []string) **byte {
	pointers := make([]*byte, len(all))
	for i, s := range all {
		pointers[i] = CString(s)
	}
	return unsafe.SliceData(pointers)
}

// StringAt reads a zero-terminated string from its first byte.
func StringAt(text *byte) string {
	length := 0
	for *(*byte)(unsafe.Add(unsafe.Pointer(text), length)) != 0 {
		length++
	}
	return string(unsafe.Slice(text, length))
}

// GoString reads a zero-terminated string from a fixed array.
func GoString(array []byte) string {
	text, _, _ := bytes.Cut(array, []byte{0})
	return string(text)
}
