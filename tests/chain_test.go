package tests

import (
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/testing/share"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/ops"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/scoriatest"
)

const (
	chainLayers, chainRows, chainWidth = 20, 24, 256
	chainLayerBytes                    = 4 * chainWidth * chainWidth
)

// newChain takes its layers from a file. Half of them stay there, and half of either kind are transposed.
// Run multiplies some rows by each in turn.
func newChain(t *testing.T, r *testrig.Rig, file io.ReaderAt) (run func() []float32) {
	layer := func(i int, inFile bool) *memory.Buffer {
		section := io.NewSectionReader(file, int64(i)*chainLayerBytes, chainLayerBytes)
		if inFile {
			return r.New(chainLayerBytes, memory.BufferOptions{Usage: memory.Weights, Source: section})
		}
		bytes, err := io.ReadAll(section)
		require.NoError(t, err)
		return r.From(units.Cast[uint32](bytes), memory.Weights)
	}
	var weights []ops.Tensor
	for i := range chainLayers {
		w := ops.NewTensor(layer(i, i%4 < 2), ops.F32, chainWidth, chainWidth)
		if i%2 == 1 {
			w = w.T()
		}
		weights = append(weights, w)
	}
	in := r.From(units.Cast[uint32](normalValues(chainRows*chainWidth, 1)), memory.State)
	out := r.New(in.Size(), memory.BufferOptions{})

	return func() []float32 {
		result := make([]float32, chainRows*chainWidth)
		require.NoError(t, out.Write(t.Context(), 0, units.Cast[byte](result)))
		require.NoError(t, r.Do(t.Context(), func(r *pipeline.Recorder) {
			x := ops.NewTensor(in, ops.F32, chainRows, chainWidth)
			for _, w := range weights {
				x = ops.MatMul(r, x, w)
			}
			x.Into(r, out)
		}))
		require.NoError(t, out.Read(t.Context(), 0, units.Cast[byte](result)))
		return result
	}
}

func normalValues(count int, deviation float64) []float32 {
	random, values := rand.New(rand.NewPCG(uint64(count), 0)), make([]float32, count)
	for i := range values {
		values[i] = float32(deviation * random.NormFloat64())
	}
	return values
}

// chainFile has layers that keep values near 1.
func chainFile(t *testing.T) *os.File {
	path := filepath.Join(t.TempDir(), "weights")
	require.NoError(t, os.WriteFile(path, units.Cast[byte](normalValues(chainLayers*chainWidth*chainWidth, 1/math.Sqrt(chainWidth))), 0o600))
	file, err := os.Open(path)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, file.Close()) })
	return file
}

func TestMatrixChainWithWeightsTenTimesTheBudget(t *testing.T) {
	share.To(t, share.Lavapipe)
	const weightBytes, budget, chunk = chainLayers * chainLayerBytes, chainLayers * chainLayerBytes / 10, 40 * units.KiB
	file, streaming := chainFile(t), memory.Streaming(chunk)

	free := testrig.Open(t, scoria.WithStrategy(streaming))
	run := newChain(t, free, file)
	run()
	assert.LessOrEqual(t, free.Stats().PeakDeviceBytes, int64(16*chunk), "with no budget, Streaming still holds only a few chunks")
	require.NoError(t, free.Memory().SetStrategy(t.Context(), memory.Adaptive))
	want := run()
	require.Greater(t, slices.Max(want), float32(1))

	layouts := []scoriatest.Layout{scoriatest.Native, scoriatest.NVIDIA}
	for _, layout := range layouts {
		r := testrig.Open(t, scoriatest.Simulate(t, layout), scoria.WithBudget(budget))
		run := newChain(t, r, file)
		for _, strategy := range []memory.Strategy{streaming, memory.Conservative, memory.Adaptive} {
			require.NoError(t, r.Memory().SetStrategy(t.Context(), strategy))
			name, before := fmt.Sprint(layout, "/", strategy), r.Stats().UploadedBytes
			assert.InDeltaSlice(t, want, run(), 1e-4, name)
			assert.Less(t, r.Stats().UploadedBytes-before, int64(weightBytes*9/8), "%s: the weights pass once", name)
		}
	}
}
