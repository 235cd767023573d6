package main

import (
	"github.com/scoria-gpu/scoria/ops"
	"github.com/scoria-gpu/scoria/pipeline"
)

// controlCases have the engine's own kernels: the gate, and the copy and the zeroing that it can skip.
func controlCases() []testCase {
	return []testCase{{name: "gated-transfers", record: func(r *pipeline.Recorder, in input) {
		dst, src := pipeline.NewOutput[float32]("dst").Declare(r, 4096), in(ops.F32, 4096)
		r.If(in(ops.U32, 1), func(r *pipeline.Recorder) { r.Copy(dst, src) }, func(r *pipeline.Recorder) { r.Zero(dst) })
	}}}
}
