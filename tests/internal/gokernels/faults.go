package gokernels

import "github.com/scoria-gpu/scoria/gpu"

type mistake int32

const (
	noMistake mistake = iota
	reading
	writing
	inArray
	inShared
	inSlice
	slicing
	dividing
	shifting
	panicking
	adding
	looping
)

// blunder lets item 70 make a mistake with a number, between barriers that the others wait at.
//
//scoria:kernel workgroup=64
func blunder(t gpu.Thread, kind mistake, n int64, x []int32) {
	shared, own := gpu.Shared[[8]int32](t), [3]int32{}
	if t.Item() == 70 {
		switch kind {
		case reading:
			x[0] = x[n]
		case writing:
			x[n] = 1
		case inArray:
			own[n] = 1
		case inShared:
			shared[n] = 1
		case inSlice:
			x[1:3][n] = 1
		case slicing:
			x[n:][0] = 1
		case dividing:
			x[0] /= int32(n)
		case shifting:
			x[0] = 1 << n
		case panicking:
			panic("n is unlucky")
		case adding:
			gpu.AtomicAdd(&x[n], 1)
		case looping:
			for i := n; x[i] != 99; i++ {
				own[0]++
			}
		case noMistake:
		}
		x[1] = 7 + own[1]
	}
	t.Barrier()
}

//scoria:kernel
//scoria:rows from out
func gather(t gpu.Thread, table []float32, from []int32, out []float32) {
	if i := t.Item(); i < len(out) {
		out[i] = table[from[i]]
	}
}

// peek breaks its promise if the distance is more than one.
//
//scoria:kernel
//scoria:rows in halo=1
//scoria:rows out
func peek(t gpu.Thread, distance int, in, out []uint8) {
	if i := t.Item(); i < len(out) {
		out[i] = in[max(i-1, 0)] ^ in[min(i+distance, len(in)-1)]
	}
}

// drain has each workgroup take jobs from a queue until there are none. The first invocation takes them, and may fail.
//
//scoria:kernel workgroup=32
func drain(t gpu.Thread, next, jobs, done []int32) {
	job := gpu.Shared[int32](t)
	for {
		if t.Local() == 0 {
			*job = gpu.AtomicAdd(&next[0], 1)
		}
		t.Barrier()
		own := *job
		t.Barrier()
		if int(own) >= len(jobs) {
			return
		}
		gpu.AtomicAdd(&done[jobs[own]], 1)
	}
}

// drainInLanes has each lane take jobs of its own.
//
//scoria:kernel workgroup=32
func drainInLanes(t gpu.Thread, next, jobs, done []int32) {
	for own := int32(0); gpu.SubgroupAny(t, int(own) < len(jobs)); {
		if own = gpu.AtomicAdd(&next[0], 1); int(own) < len(jobs) {
			gpu.AtomicAdd(&done[jobs[own]], 32)
		}
	}
}

// crowded has so many checks in one loop that SwiftShader would never compile it if each had an else.
//
//scoria:kernel workgroup=1
func crowded(_ gpu.Thread, at []int32, x []int32) {
	for _, i := range at {
		twice := func(f func()) func() { return func() { f(); f() } }
		twice(twice(twice(twice(twice(func() { x[i]++ })))))()
	}
}

// mirror reverses each workgroup's part of x through shared memory, and can be told to leave out the one barrier that it needs.
// The other two must not hide that.
//
//scoria:kernel workgroup=64
func mirror(t gpu.Thread, waits bool, x []int32) {
	shared := gpu.Shared[[64]int32](t)
	t.Barrier()
	shared[t.Local()] = x[t.Item()]
	if waits {
		t.Barrier()
	}
	x[t.Item()] = shared[63-t.Local()]
	t.Barrier()
}
