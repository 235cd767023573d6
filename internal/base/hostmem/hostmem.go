// Package hostmem takes large zeroed arrays from the operating system. Unlike
// make, it reports a refusal as an error, and gives the pages back at once.
package hostmem

import (
	"fmt"

	"github.com/scoria-gpu/scoria/internal/base/units"
)

// Smaller arrays come from Go, because a mapping costs a system call and a whole page.
const leastMapping = 256 << 10

// Alloc returns size zeroes.
func Alloc(size int64) ([]byte, error) {
	if size < leastMapping {
		return make([]byte, size), nil
	}
	if int64(int(size)) != size {
		return nil, fmt.Errorf("%d bytes exceed the address space", size)
	}
	return mapPages(int(size))
}

// Make is Alloc for an array that a caller may keep, so the garbage collector frees it.
// It is aligned for any number.
func Make[T units.Number](count int64) ([]T, error) {
	size := count * units.SizeOf[T]()
	if size >= leastMapping { // ask first, because a refusal to make ends the process
		trial, err := Alloc(size)
		if err != nil {
			return nil, err
		}
		Free(trial)
	}
	return units.Cast[T](make([]uint64, size/8+1))[:count:count], nil
}

// Free takes back what Alloc returned.
func Free(bytes []byte) {
	if len(bytes) >= leastMapping {
		unmapPages(bytes)
	}
}
