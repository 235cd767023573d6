package gpu

import (
	"sync/atomic"
	"unsafe"
)

// Atomics work on an element of a slice parameter or of shared memory, and return what it held before. They order nothing else.

// Integer is a type that has all the atomics.
type Integer interface{ ~int32 | ~uint32 }

func update[T Integer | ~float32](p *T, change func(T) T) T {
	for word := (*uint32)(unsafe.Pointer(p)); ; {
		bits := atomic.LoadUint32(word)
		old := *(*T)(unsafe.Pointer(&bits))
		if next := change(old); atomic.CompareAndSwapUint32(word, bits, *(*uint32)(unsafe.Pointer(&next))) {
			return old
		}
	}
}

// AtomicAdd adds x. For a float it tries until no other invocation comes between, which is slow where many meet.
func AtomicAdd[T Integer | ~float32](p *T, x T) T { return update(p, func(old T) T { return old + x }) }

// AtomicMin keeps the lesser.
func AtomicMin[T Integer](p *T, x T) T { return update(p, func(old T) T { return min(old, x) }) }

// AtomicMax keeps the greater.
func AtomicMax[T Integer](p *T, x T) T { return update(p, func(old T) T { return max(old, x) }) }

// AtomicAnd keeps the bits that x has too.
func AtomicAnd[T Integer](p *T, x T) T { return update(p, func(old T) T { return old & x }) }

// AtomicOr sets the bits of x.
func AtomicOr[T Integer](p *T, x T) T { return update(p, func(old T) T { return old | x }) }

// AtomicXor flips the bits of x.
func AtomicXor[T Integer](p *T, x T) T { return update(p, func(old T) T { return old ^ x }) }

// AtomicSwap stores x.
func AtomicSwap[T Integer](p *T, x T) T { return update(p, func(T) T { return x }) }

// AtomicCompareAndSwap stores x if it finds what is expected.
func AtomicCompareAndSwap[T Integer](p *T, expected, x T) T {
	return update(p, func(old T) T {
		if old == expected {
			return x
		}
		return old
	})
}
