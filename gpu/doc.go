// Package gpu is what a kernel written in Go may call.
//
// A kernel is an ordinary function with a directive, whose first parameter is a [Thread]:
//
//	//go:generate go tool scoria gen
//
//	//scoria:kernel
//	func saxpy(t gpu.Thread, a float32, x, y []float32) {
//		if i := t.Item(); i < len(y) {
//			y[i] += a * x[i]
//		}
//	}
//
// The command compiles it for the device, and writes a variable Saxpy whose methods Run and Dispatch take buffers for
// the slices. Its method OnCPU calls the function itself, with the same barriers, shared memory and subgroups.
package gpu
