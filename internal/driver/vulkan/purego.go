//go:build (linux || darwin || windows) && (amd64 || arm64)

package vulkan

import "github.com/ebitengine/purego"

func callC(fn uintptr, arguments []uintptr) uintptr {
	result, _, _ := purego.SyscallN(fn, arguments...)
	return result
}

func newCallback(fn any) uintptr { return purego.NewCallback(fn) }
