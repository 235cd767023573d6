package main

import (
	"fmt"

	"github.com/scoria-gpu/scoria/ops"
	"github.com/scoria-gpu/scoria/pipeline"
)

// indexingCases have each pass of a scatter and each kind of item, which the benchmarks leave out.
func indexingCases() (all []testCase) {
	for _, dtype := range []ops.DType{ops.U8, ops.F16, ops.I64} {
		all = append(all, testCase{name: fmt.Sprint("indexing-", dtype), record: func(r *pipeline.Recorder, in input) {
			x, rows := in(dtype, 512, 256), ops.Index{At: in(ops.I64, 100, 1), FromEnd: true}
			patches := []ops.Index{{At: in(ops.I64, 101, 1, 1), Window: 3, Clamped: true}, {Axis: 1, At: in(ops.I32, 101, 1, 1), Window: 3}}
			for _, how := range []ops.Combine{ops.CombineSet, ops.CombineAdd, ops.CombineMax} {
				ops.ScatterAt(r, x, how, ops.GatherAt(r, x, rows), rows)
				ops.ScatterAt(r, x, how, ops.GatherAt(r, x, patches...), patches...)
			}
			padded := ops.Pad(r, ops.Reverse(r, x.Slice(0, 0, 99), 1), in(dtype), ops.Padding{Before: 1, Between: 1}, ops.Padding{Axis: 1, After: -3})
			ops.DynamicUpdateSlice(r, x, padded, in(ops.U32), in(ops.U32))
		}})
	}
	return all
}
