package ops

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/clock"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/vk"
)

func BenchmarkMatMul(b *testing.B) {
	d, err := scoria.Open()
	require.NoError(b, err)
	b.Cleanup(func() { require.NoError(b, d.Close()) })
	side := 4096
	if d.Info().Type == vk.Software {
		side = 512
	}
	for _, dtype := range []DType{F32, F16} {
		b.Run(fmt.Sprintf("%v/%d/AB", dtype, side), func(b *testing.B) { benchmarkMatMul(b, d, dtype, side, false) })
		b.Run(fmt.Sprintf("%v/%d/ABt", dtype, side), func(b *testing.B) { benchmarkMatMul(b, d, dtype, side, true) })
	}
}

func benchmarkMatMul(b *testing.B, d *scoria.Device, dtype DType, side int, transposed bool) {
	g := rig{d, b, nil}
	c := matMulCase{a: g.matMulOperand(1, dtype, layout{}, side, side), b: g.matMulOperand(2, dtype, layout{transposed: transposed}, side, side)}
	out := g.array(F32, []int{side, side}, layout{}, nil)
	program, err := d.Record(func(r *pipeline.Recorder) { c.record(r).Into(r, out.Tensor) })
	require.NoError(b, err)
	run := func() { require.NoError(b, program.Run(b.Context())) }

	// A driver may compile in the first run, and meanwhile a GPU lowers its clocks.
	run()
	for start := clock.Now(); clock.Since(start) < time.Second/2; {
		run()
	}
	for b.Loop() {
		run()
	}
	n := float64(side)
	b.ReportMetric(2*n*n*n*float64(b.N)/b.Elapsed().Seconds()/1e9, "GFLOP/s")

	require.NoError(b, out.buffer.Read(b.Context(), 0, out.host))
	for i := 0; i < side*side; i += side*side/256 + 7 {
		want, bound := c.want([]int{i / side, i % side})
		require.InDelta(b, want, out.at(i/side, i%side), bound)
	}
	require.NoError(b, program.Close())
}
