//go:build !unix && !windows

package hostmem

func mapPages(size int) ([]byte, error) { return make([]byte, size), nil }

func unmapPages([]byte) {}
