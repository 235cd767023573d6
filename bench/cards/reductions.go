package main

import (
	"fmt"

	"github.com/scoria-gpu/scoria/ops"
	"github.com/scoria-gpu/scoria/pipeline"
)

// reductionCases have what the benchmarks leave out: the narrowest and the widest elements, several axes, and fused terms.
func reductionCases() (all []testCase) {
	for _, dtype := range []ops.DType{ops.U8, ops.I64} {
		all = append(all, testCase{name: fmt.Sprint("reductions-", dtype), record: func(r *pipeline.Recorder, in input) {
			x := in(dtype, 8, 100_000)
			ops.ArgMin(r, x, 1)
			ops.Reduce(r, x, ops.ReduceProduct, 0)
			ops.PrefixReduce(r, x, ops.ReduceMax, 1)
		}})
	}
	return append(all, testCase{name: "reductions-fused", record: func(r *pipeline.Recorder, in input) {
		squared := func(a, b ops.Tensor) ops.Tensor {
			d := ops.Sub(r, a, b)
			return ops.Mul(r, d, d)
		}
		ops.Sum(r, squared(in(ops.F32, 4096, 4096), in(ops.F32, 4096, 4096)), -1)
		ops.Reduce(r, squared(in(ops.F16, 32, 64, 55, 55), in(ops.F32, 64, 1, 1)), ops.ReduceMean, 0, 2, 3)
		ops.Sum(r, ops.Sin(r, ops.Pow(r, in(ops.F32, 1024, 4096), in(ops.F32, 4096))), -1)
		ops.Sample(r, ops.Tanh(r, in(ops.F32, 8, 128256)), in(ops.F32, 8), in(ops.U32, 8, 2))
	}})
}
