// Package refused has kernels that scoria gen refuses. A comment "want" has a part of the message for its line.
package refused

import (
	"fmt"
	"math"
	"math/bits"
	"sort"
	"sync/atomic"

	"github.com/scoria-gpu/scoria/gpu"
)

//scoria:kernel
func making(t gpu.Thread, x []int32) {
	y := make([]int32, 4) // want make needs allocation; declare an array
	x[0] = y[0]
}

//scoria:kernel
func appending(t gpu.Thread, x []int32) {
	x = append(x, 1) // want append needs allocation
}

//scoria:kernel
func sliceLiteral(t gpu.Thread, x []int32) {
	x[0] = []int32{1, 2}[x[1]] // want a slice literal needs allocation
}

func factorial(n int32) int32 {
	if n == 0 {
		return 1
	}
	return n * factorial(n-1) // want factorial calls itself, and a GPU has no stack; write a loop
}

//scoria:kernel
func recursion(t gpu.Thread, x []int32) { x[0] = factorial(x[0]) }

//scoria:kernel
func recursiveLiteral(t gpu.Thread, x []int32) {
	var f func()
	f = func() { f() } // want calls itself
	f()
}

type shape interface{ area() int32 }

type square int32

func (s square) area() int32 { return int32(s * s) }

//scoria:kernel
func interfaces(t gpu.Thread, x []int32) {
	var s shape = square(2) // want an interface needs its type at run time; use a type parameter
	x[0] = s.area()
}

func areaOf(s shape) int32 { return s.area() } // want an interface needs its type at run time

//scoria:kernel
func interfaceArgument(t gpu.Thread, x []int32) { x[0] = areaOf(square(2)) }

//scoria:kernel
func maps(t gpu.Thread, x []int32) {
	x[0] = map[int32]int32{}[1] // want a map needs allocation
}

//scoria:kernel
func goroutine(t gpu.Thread, x []int32) {
	go func() {}() // want cannot start a goroutine
}

//scoria:kernel
func deferring(t gpu.Thread, x []int32) {
	defer func() {}() // want cannot defer
}

//scoria:kernel
func channel(t gpu.Thread, x []int32) {
	select {} // want no channels
}

//scoria:kernel
func jumping(t gpu.Thread, x []int32) {
	goto end // want no goto
end:
}

//scoria:kernel
func text(t gpu.Thread, x []byte) {
	x[0] = "abc"[x[1]] // want no strings
}

//scoria:kernel
func printing(t gpu.Thread, x []byte) {
	fmt.Println(x[0]) // want cannot print
}

//scoria:kernel
func sorting(t gpu.Thread, x []float64) {
	sort.Float64s(x) // want sort.Float64s has no Go that a kernel can take
}

//scoria:kernel
func hostAtomic(t gpu.Thread, x []int32) {
	atomic.AddInt32(&x[0], 1) // want use the atomics and the barrier of package gpu
}

//scoria:kernel
func gamma(t gpu.Thread, x []float64) {
	x[0] = math.Gamma(x[0]) // want the device has no math.Gamma
}

//scoria:kernel
func width(t gpu.Thread, x []int32) {
	x[0] = int32(bits.LeadingZeros(uint(x[0]))) // want name a width
}

//scoria:kernel
func longInt(t gpu.Thread, x []int32) {
	x[0] = int32(t.Item() & math.MaxInt64) // want does not fit the 32 bits
}

var gain int32 = 2

func setGain() { gain = 3 }

//scoria:kernel
func global(t gpu.Thread, x []int32) {
	x[0] *= gain // want the package's variable gain, which may change
}

//scoria:kernel
func nilSlice(t gpu.Thread, x []int32) {
	if x == nil { // want nothing is nil
		return
	}
}

//scoria:kernel
func swapping(t gpu.Thread, x, y []int32) {
	for range 3 {
		x, y = y, x // want it must stay in one memory
	}
}

//scoria:kernel
func escaping(t gpu.Thread, x []int32) {
	var own int32
	last := &own
	for i := range x {
		v := x[i]
		last = &v // want it must stay in one memory
	}
	x[0] = *last
}

type node struct{ next *node }

//scoria:kernel
func list(t gpu.Thread, x []int32) {
	var n node // want a type that leads to itself
	_ = n
}

func sum(all ...int32) int32 { return all[0] } // want a variadic parameter

//scoria:kernel
func variadic(t gpu.Thread, x []int32) { x[0] = sum(1, 2) }

//scoria:kernel
func noVariadicArguments(t gpu.Thread, x []int32) {
	func(...int32) {}() // want a variadic parameter
}

//scoria:kernel
func localAtomic(t gpu.Thread, x []int32) {
	var n int32
	gpu.AtomicAdd(&n, 1) // want an atomic works on a slice parameter or on shared memory
}

//scoria:kernel
func barrierInIf(t gpu.Thread, x []int32) {
	if t.Item() < len(x) {
		t.Barrier() // want not all of a workgroup may reach this barrier, since the condition at refused.go:
	}
}

func wait(t gpu.Thread) {
	t.Barrier() // want not all of a workgroup may reach this barrier
}

//scoria:kernel
func barrierAfterReturn(t gpu.Thread, x []int32) {
	if t.Item() >= len(x) {
		return
	}
	wait(t)
}

//scoria:kernel
func barrierInOwnLoop(t gpu.Thread, x []int32) {
	for i := t.Local(); i < len(x); i += t.Size() {
		t.Barrier() // want not all of a workgroup may reach this barrier
	}
}

//scoria:kernel
func barrierAfterContinue(t gpu.Thread, x []int32) {
	for i := range 4 {
		if x[t.Item()] == int32(i) {
			continue
		}
		t.Barrier() // want not all of a workgroup may reach this barrier
	}
}

//scoria:kernel
func subgroupInIf(t gpu.Thread, x []int32) {
	if t.Lane() > 0 {
		x[0] = gpu.SubgroupSum(t, x[1]) // want not all of a subgroup may reach this call
	}
}

//scoria:kernel
func sharedInLoop(t gpu.Thread, x []int32) {
	for range 2 {
		x[0] = *gpu.Shared[int32](t) // want shared memory is made once
	}
}

//scoria:kernel
func ints(t gpu.Thread, x []int) {} // want a buffer cannot hold int

//scoria:kernel
func pointer(t gpu.Thread, x *int32) {} // want a kernel's parameter is a slice, or a value

//scoria:kernel
func threadless(x []int32) {} // want first parameter is a gpu.Thread

//scoria:kernel
func result(t gpu.Thread) int32 { return 0 } // want no results

//scoria:kernel
func generic[T any](t gpu.Thread, x []T) {} // want neither a method nor generic

//scoria:kernel
func mistyped(t gpu.Thread, x []int32) {
	x[0] = 0.5 // want the package must compile
}

var Taken int

//scoria:kernel
func taken(t gpu.Thread) {} // want the name Taken is taken

//scoria:kernel workgroup=64x64 // want is not a workgroup of up to 1024
func huge(t gpu.Thread) {}

//scoria:kernel size=64 // want no option "size=64"
func option(t gpu.Thread) {}

//scoria:kernal // want there is no directive //scoria:kernal
func misspelt(t gpu.Thread) {}

//scoria:kernel
//scoria:rows y // want "y" is no slice parameter
func rows(t gpu.Thread, x []int32) {}

//scoria:kernel // want this directive is not read

func detached(t gpu.Thread) {}

//scoria:kernel
func keptClosure(t gpu.Thread, x []int32) {
	var first func() int32
	for i := int32(0); i < 3; i++ {
		if i == 0 {
			first = func() int32 { return i } // want this keeps a function beyond its turn of the loop
		}
	}
	x[0] = first()
}

//scoria:kernel
func lagging(t gpu.Thread, x []int32) {
	var last []int32
	before := x[:0]
	for i := range 3 {
		before = last
		last = x[i:] // want the loop reads this []int32 before it is given anything
	}
	x[0] = int32(len(before))
}

var sliceOfWeights, arrayOfWeights = []int32{1, 2}, [...]int32{1, 2}

//scoria:kernel
func sliceTable(t gpu.Thread, x []int32) { x[0] = sliceOfWeights[1] } // want which is a slice; make it an array

//scoria:kernel
func slicedTable(t gpu.Thread, x []int32) { copy(x, arrayOfWeights[:]) } // want something assigns to it, slices it

//scoria:kernel
func sharingNothing(t gpu.Thread) { _ = gpu.Shared[struct{}](t) } // want holds numbers, arrays and structs

const halfWritten = notYetDeclared + 1

//scoria:kernel
func brokenConstant(t gpu.Thread, x []int32) { x[0] = halfWritten } // want this has no valid type
