package vulkan

import (
	"sync"
	"sync/atomic"
	"unsafe"
)

const maxArguments = 12

// Reusing the argument slice is what makes a call free of allocations.
var argumentPool = sync.Pool{New: func() any { return new([maxArguments]uintptr) }}

// Older validation layers look up every call in one table of the process's instances and
// devices, which they change without a lock. Once validation has been on, the gate is that lock.
var (
	validating atomic.Bool
	gate       sync.RWMutex
)

func call(fn uintptr, arguments ...uintptr) uintptr {
	if validating.Load() {
		gate.RLock()
		defer gate.RUnlock()
	}
	return invoke(fn, arguments)
}

// callAlone is for making or destroying an instance or a device.
func callAlone(fn uintptr, arguments ...uintptr) uintptr {
	gate.Lock()
	defer gate.Unlock()
	return invoke(fn, arguments)
}

func invoke(fn uintptr, arguments []uintptr) uintptr {
	reused := argumentPool.Get().(*[maxArguments]uintptr)
	result := callC(fn, reused[:copy(reused[:], arguments)])
	argumentPool.Put(reused)
	return result
}

var (
	never   bool
	escaped unsafe.Pointer //nolint:unused // only ever stored to, see address
)

// address returns p as an integer. The store that never runs forces p's target
// off the stack, which may move.
func address(p unsafe.Pointer) uintptr {
	if never {
		escaped = p
	}
	return uintptr(p)
}
