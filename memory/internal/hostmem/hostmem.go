// Package hostmem takes large zeroed arrays from the operating system. Unlike
// make, it reports a refusal as an error, and gives the pages back at once.
package hostmem

import "fmt"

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

// Free takes back what Alloc returned.
func Free(bytes []byte) {
	if len(bytes) >= leastMapping {
		unmapPages(bytes)
	}
}
