//go:build !((linux || darwin || windows) && (amd64 || arm64))

package vulkan

import "errors"

// Programs still build here. With no library to try, loading fails and nothing is ever called.

func libraryNames() []string { return nil }

func findSymbol(string, string) (uintptr, error) { return 0, errors.ErrUnsupported }

func callC(uintptr, []uintptr) uintptr { return 0 }

func newCallback(any) uintptr { return 0 }
