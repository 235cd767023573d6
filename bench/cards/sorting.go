package main

import (
	"fmt"

	"github.com/scoria-gpu/scoria/ops"
	"github.com/scoria-gpu/scoria/pipeline"
)

// sortingCases have the narrowest and the widest elements, which the benchmarks leave out.
func sortingCases() (all []testCase) {
	for _, dtype := range []ops.DType{ops.U8, ops.I64} {
		all = append(all, testCase{name: fmt.Sprint("sorting-", dtype), record: func(r *pipeline.Recorder, in input) {
			for _, n := range []int{4096, 100_000} {
				x := in(dtype, 8, n)
				ops.Sort(r, x, 1, ops.Ascending)
				ops.ArgSort(r, x, 1, ops.Descending)
				ops.Compact(r, x, in(ops.Bool, 8, n))
				ops.BinCount(r, x, 1, 5000)
				ops.BinCount(r, x, 1, 4000)
			}
		}})
	}
	return all
}
