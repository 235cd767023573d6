package ops

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/vk"
)

// BenchmarkIndexing counts the bytes of one square matrix in each case, so that they compare with the first.
func BenchmarkIndexing(b *testing.B) {
	d, err := scoria.Open()
	require.NoError(b, err)
	b.Cleanup(func() { require.NoError(b, d.Close()) })
	g, side := rig{d, b, nil}, 4096
	if d.Info().Type == vk.Software {
		side = 1024
	}
	coordinates, source := make([]int64, side*side), rand.New(rand.NewPCG(1, 0))
	for i := range coordinates {
		coordinates[i] = source.Int64N(int64(side))
	}
	matrix := func() Tensor { return ownedBy(g, make([]float32, side*side), side, side).Tensor }
	x, out, at := matrix(), matrix(), ownedBy(g, coordinates, side, side).Tensor
	rows, inRows, inner := Index{At: at.Slice(1, 0, 1)}, Index{Axis: 1, At: at}, x.Slice(0, 2, side).Slice(1, 2, side)
	for _, c := range []struct {
		name string
		body func(*pipeline.Recorder)
	}{
		{"negate", func(r *pipeline.Recorder) { Neg(r, x).Into(r, out) }},
		{"reverse", func(r *pipeline.Recorder) { Reverse(r, x, 0, 1).Into(r, out) }},
		{"pad", func(r *pipeline.Recorder) {
			Pad(r, inner, Tensor{}, Padding{Before: 1, After: 1}, Padding{Axis: 1, Before: 1, After: 1}).Into(r, out)
		}},
		{"gather-rows", func(r *pipeline.Recorder) { GatherAt(r, x, rows).Into(r, out) }},
		{"gather-elements", func(r *pipeline.Recorder) { GatherAt(r, x, inRows).Into(r, out) }},
		{"set-rows", func(r *pipeline.Recorder) { ScatterAt(r, out, CombineSet, x, rows) }},
		{"set-elements", func(r *pipeline.Recorder) { ScatterAt(r, out, CombineSet, x, inRows) }},
		{"add-elements", func(r *pipeline.Recorder) { ScatterAt(r, out, CombineAdd, x, inRows) }},
	} {
		b.Run(c.name, func(b *testing.B) {
			program, err := d.Record(c.body)
			require.NoError(b, err)
			require.NoError(b, program.Run(b.Context())) // which compiles
			b.SetBytes(x.Range().Size)
			for b.Loop() {
				require.NoError(b, program.Run(b.Context()))
			}
			require.NoError(b, program.Close())
		})
	}
}
