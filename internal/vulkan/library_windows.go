//go:build amd64 || arm64

package vulkan

import "golang.org/x/sys/windows"

func libraryNames() []string { return []string{"vulkan-1.dll"} }

func findSymbol(library, symbol string) (uintptr, error) {
	// The program's folder and System32, but never the working directory.
	handle, err := windows.LoadLibraryEx(library, 0, windows.LOAD_LIBRARY_SEARCH_DEFAULT_DIRS)
	if err != nil {
		return 0, err
	}
	return windows.GetProcAddress(handle, symbol)
}
