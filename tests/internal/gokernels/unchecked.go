package gokernels

import "github.com/scoria-gpu/scoria/gpu"

// These three have twins in GLSL, in testdata, whose instructions and time they are held to.

//scoria:kernel
//scoria:unchecked
func uncheckedSaxpy(t gpu.Thread, a float32, x, y []float32) { saxpy(t, a, x, y) }

//scoria:kernel workgroup=8x8
//scoria:unchecked
func uncheckedProduct(t gpu.Thread, m, n, k int, a, b, c []float32) { product(t, m, n, k, a, b, c) }

//scoria:kernel
//scoria:unchecked
func uncheckedReduce(t gpu.Thread, x, sums []float32) { reduce(t, x, sums) }
