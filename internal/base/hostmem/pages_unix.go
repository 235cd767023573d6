//go:build unix

package hostmem

import "golang.org/x/sys/unix"

func mapPages(size int) ([]byte, error) {
	return unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
}

// unmapPages can fail only for what mapPages did not return.
func unmapPages(bytes []byte) { _ = unix.Munmap(bytes) }
