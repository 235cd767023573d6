package gokernels

import (
	"crypto/sha256"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/gpu"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
)

func TestSaxpy(t *testing.T) {
	r, random := testrig.Open(t), source(t)
	for _, n := range []int{0, 1, 127, 128, 1000} {
		x, y := wholes(random, n), wholes(random, n)
		want, onDevice := filled(n, func(i int) float32 { return y[i] + 3*x[i] }), testrig.From(t, r, y...)
		require.NoError(t, Saxpy.Run(t.Context(), r.Device, scoria.Items(n), 3, testrig.From(t, r, x...), onDevice))
		require.NoError(t, Saxpy.OnCPU(t.Context(), scoria.Items(n), 3, x, y))
		assert.Equal(t, want, y)
		assert.Equal(t, y, testrig.Values(t, onDevice))
	}
}

func TestTiledProduct(t *testing.T) {
	const m, n, k = 19, 13, 27
	r, random, grid := testrig.Open(t), source(t), scoria.Items2D(n, m)
	a, b, c := wholes(random, m*k), wholes(random, k*n), make([]float32, m*n)
	onDevice := testrig.From(t, r, c...)
	require.NoError(t, Product.Run(t.Context(), r.Device, grid, m, n, k, testrig.From(t, r, a...), testrig.From(t, r, b...), onDevice))
	require.NoError(t, Product.OnCPU(t.Context(), grid, m, n, k, a, b, c))
	assert.Equal(t, filled(m*n, func(at int) (sum float32) {
		for i := range k {
			sum += a[at/n*k+i] * b[i*n+at%n]
		}
		return sum
	}), c)
	assert.Equal(t, c, testrig.Values(t, onDevice))
}

func TestSubgroupReduction(t *testing.T) {
	r, grid := testrig.Open(t), pipeline.Groups(3, 1, 1)
	x, sums, want := wholes(source(t), 5000), make([]float32, 3), make([]float32, 3)
	for i, value := range x {
		want[i/128%3] += value
	}
	onDevice := testrig.From(t, r, sums...)
	require.NoError(t, Reduce.Run(t.Context(), r.Device, grid, testrig.From(t, r, x...), onDevice))
	require.NoError(t, Reduce.OnCPU(t.Context(), grid, x, sums))
	assert.Equal(t, want, sums)
	assert.Equal(t, sums, testrig.Values(t, onDevice))
}

func TestHistogram(t *testing.T) {
	r, random := testrig.Open(t), source(t)
	text, counts, want := filled(3001, func(int) byte { return byte(random.NormFloat64()*40 + 128) }), make([]uint32, 256), make([]uint32, 256)
	for _, b := range text {
		want[b]++
	}
	onDevice, grid := testrig.From(t, r, counts...), scoria.Items(len(text))
	require.NoError(t, Histogram.Run(t.Context(), r.Device, grid, testrig.From(t, r, text...), onDevice))
	require.NoError(t, Histogram.OnCPU(t.Context(), grid, text, counts))
	assert.Equal(t, want, counts)
	assert.Equal(t, counts, testrig.Values(t, onDevice))
}

func TestBodies(t *testing.T) {
	r, random := testrig.Open(t), source(t)
	somewhere := func() vector { return vector{random.Float32() * 9, random.Float32() * 9, random.Float32() * 9} }
	before, after := filled(150, func(int) body { return body{somewhere(), random.Float32(), somewhere()} }), make([]body, 150)
	onDevice, grid := testrig.From(t, r, after...), scoria.Items(len(before))
	require.NoError(t, Gravitate.Run(t.Context(), r.Device, grid, 0.125, testrig.From(t, r, before...), onDevice))
	require.NoError(t, Gravitate.OnCPU(t.Context(), grid, 0.125, before, after))
	numbers := func(b body) []float32 {
		return []float32{b.Position.X, b.Position.Y, b.Position.Z, b.Mass, b.Velocity.X, b.Velocity.Y, b.Velocity.Z}
	}
	for i, got := range testrig.Values(t, onDevice) {
		assert.NotEqual(t, before[i].Velocity, got.Velocity)
		assert.InDeltaSlice(t, numbers(after[i]), numbers(got), 2e-5)
	}
}

func TestAStencilTenTimesItsBudget(t *testing.T) {
	const width, height, budget = 500, 1313, 512 << 10
	random, grid := source(t), scoria.Items2D(width, height)
	in, out := filled(width*height, func(int) int32 { return random.Int32() }), make([]int32, width*height)
	require.GreaterOrEqual(t, 4*(len(in)+len(out)), 10*budget)
	require.NoError(t, Blur.OnCPU(t.Context(), grid, width, 2, in, out))
	assert.Equal(t, 9*in[0]+3*(in[1]+in[2]+in[width]+in[2*width])+in[width+1]+in[width+2]+in[2*width+1]+in[2*width+2], out[0])
	testrig.Each(t, []memory.Strategy{memory.Conservative, memory.Adaptive}, budget, func(t *testing.T, r *testrig.Rig) {
		onDevice := testrig.From(t, r, make([]int32, len(out))...)
		require.NoError(t, Blur.Run(t.Context(), r.Device, grid, width, 2, testrig.From(t, r, in...), onDevice))
		assert.True(t, slices.Equal(out, testrig.Values(t, onDevice)))
		assert.LessOrEqual(t, r.Stats().PeakDeviceBytes, int64(budget))
	})
}

func TestSparseProduct(t *testing.T) {
	const rows, columns = 300, 500
	r, random := testrig.Open(t), source(t)
	x, y, want, starts := wholes(random, columns), make([]float32, rows), make([]float32, rows), []uint32{0}
	var entries []entry
	for row := range rows {
		for _, value := range wholes(random, random.IntN(12)) {
			column := random.IntN(columns)
			entries, want[row] = append(entries, entry{uint16(column), gpu.ToF16(value / 4)}), want[row]+value/4*x[column]
		}
		starts = append(starts, uint32(len(entries)))
	}
	onDevice := testrig.From(t, r, y...)
	require.NoError(t, SparseProduct.Run(t.Context(), r.Device, scoria.Items(rows), testrig.From(t, r, starts...), testrig.From(t, r, entries...), testrig.From(t, r, x...), onDevice))
	require.NoError(t, SparseProduct.OnCPU(t.Context(), scoria.Items(rows), starts, entries, x, y))
	assert.Equal(t, want, y)
	assert.Equal(t, y, testrig.Values(t, onDevice))
}

func TestMandelbrot(t *testing.T) {
	const side = 45
	r, steps, grid := testrig.Open(t), make([]uint8, side*side), scoria.Items2D(side, side)
	onDevice := testrig.From(t, r, steps...)
	require.NoError(t, Mandelbrot.Run(t.Context(), r.Device, grid, side, onDevice))
	require.NoError(t, Mandelbrot.OnCPU(t.Context(), grid, side, steps))
	assert.Equal(t, []uint8{1, 200}, []uint8{steps[0], steps[side/2*side+2*side/3]}, "a corner, and the origin")
	assert.Equal(t, steps, testrig.Values(t, onDevice))
}

func TestSHA256(t *testing.T) {
	r, random, starts := testrig.Open(t), source(t), []int32{0}
	var text []byte
	var want [][32]byte
	for length := range 131 {
		message := filled(length, func(int) byte { return byte(random.Uint32()) })
		text, want = append(text, message...), append(want, sha256.Sum256(message))
		starts = append(starts, int32(len(text)))
	}
	sums, grid := make([][32]byte, len(want)), scoria.Items(len(want))
	onDevice := testrig.From(t, r, sums...)
	require.NoError(t, Hash.Run(t.Context(), r.Device, grid, testrig.From(t, r, starts...), testrig.From(t, r, text...), onDevice))
	require.NoError(t, Hash.OnCPU(t.Context(), grid, starts, text, sums))
	assert.Equal(t, want, sums)
	assert.Equal(t, sums, testrig.Values(t, onDevice))
}
