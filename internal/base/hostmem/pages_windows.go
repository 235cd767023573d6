package hostmem

import (
	"unsafe"

	"golang.org/x/sys/windows"
)

func mapPages(size int) ([]byte, error) {
	address, err := windows.VirtualAlloc(0, uintptr(size), windows.MEM_RESERVE|windows.MEM_COMMIT, windows.PAGE_READWRITE)
	if err != nil {
		return nil, err
	}
	return unsafe.Slice(*(**byte)(unsafe.Pointer(&address)), size), nil
}

// unmapPages can fail only for what mapPages did not return.
func unmapPages(bytes []byte) {
	_ = windows.VirtualFree(uintptr(unsafe.Pointer(&bytes[0])), 0, windows.MEM_RELEASE)
}
