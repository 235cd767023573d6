//go:build amd64 || arm64

package vulkan

import (
	"fmt"
	"path/filepath"

	"golang.org/x/sys/windows"
)

func libraryNames() []string { return []string{"vulkan-1.dll"} }

// findSymbol names the library in its errors, which Windows does not.
func findSymbol(library, symbol string) (uintptr, error) {
	// The program's folder and System32, but never the working directory.
	folders := uintptr(windows.LOAD_LIBRARY_SEARCH_DEFAULT_DIRS)
	if filepath.IsAbs(library) { // a driver keeps the libraries that it needs beside it
		folders |= windows.LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR
	}
	handle, err := windows.LoadLibraryEx(library, 0, folders)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", library, err)
	}
	address, err := windows.GetProcAddress(handle, symbol)
	if err != nil {
		return 0, fmt.Errorf("%s: %s: %w", library, symbol, err)
	}
	return address, nil
}
