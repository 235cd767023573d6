package tests

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/exec/record"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/ops"
	"github.com/scoria-gpu/scoria/pipeline"
)

// BenchmarkRecording is the host's cost of recording one operation whose kernel has been compiled.
func BenchmarkRecording(b *testing.B) {
	const steps, side = 100, 512
	device := openForBench(b)
	matrix := func(rows int) ops.Tensor {
		return ops.NewTensor(memory.Placeholder(int64(4*rows*side), memory.State, ""), ops.F32, rows, side)
	}
	weights, row, rows := matrix(side), matrix(1), matrix(side)
	cell := memory.Placeholder(cellBytes, memory.State, "")
	for _, c := range []struct {
		name string
		step func(*pipeline.Recorder)
	}{
		{"matvec", func(r *pipeline.Recorder) { ops.MatMul(r, row, weights.T()) }},
		{"matmul", func(r *pipeline.Recorder) { ops.MatMul(r, rows, weights.T()) }},
		{"own", func(r *pipeline.Recorder) { testrig.Mix(r, increment, cell, cell) }},
	} {
		recordAll := func() {
			p, err := device.Record(func(r *pipeline.Recorder) {
				(*record.Recorder)(r).KeepResults()
				for range steps {
					c.step(r)
				}
			})
			require.NoError(b, err)
			require.NoError(b, p.Close())
		}
		b.Run(c.name, func(b *testing.B) {
			recordAll()
			b.ReportAllocs()
			for b.Loop() {
				recordAll()
			}
			b.ReportMetric(1e6*b.Elapsed().Seconds()/float64(steps*b.N), "µs/step")
		})
	}
}
