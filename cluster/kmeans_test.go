package cluster

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/scoriatest"
)

// The tests share a shape where they can, because each new one is compiled.
const testColumns, testK = 7, 17

// blobs has testK groups, of which the last is only three rows among thousands.
func blobs() Data {
	const rows = 3000
	return DataOf(points(rows, testColumns, func(row int, v float64) float64 {
		if row >= rows-3 {
			return v - 1000
		}
		return v + 100*float64(row%(testK-1))
	}), testColumns)
}

func TestSeedingFindsEveryGroup(t *testing.T) {
	device := scoriatest.Open(t)
	for seed := range uint64(4) {
		result, err := KMeans(t.Context(), device, blobs(), testK, KMeansOptions{Seed: seed})
		require.NoError(t, err)
		assert.True(t, result.Converged)
		assert.EqualValues(t, 3, slices.Min(result.Counts))
		assert.InEpsilon(t, 3000*testColumns, result.Inertia, 0.05, "seed %d", seed)
	}
}

func TestSeedAloneDecidesTheStart(t *testing.T) {
	start := func(seed uint64, options ...scoria.Option) []float64 {
		result, err := KMeans(t.Context(), scoriatest.Open(t, options...), blobs(), testK, KMeansOptions{Seed: seed, MaxIterations: -1})
		require.NoError(t, err)
		assert.Zero(t, result.Iterations)
		return result.Centroids
	}
	first := start(1)
	assert.Equal(t, first, start(1, scoria.WithStrategy(memory.Streaming(9000))))
	assert.NotEqual(t, first, start(2))
}

func TestSamplerDrawsByWeight(t *testing.T) {
	const draws = 40_000
	weights := []float64{0, 1, 0, 4, 2, 0, 3, 0}
	s := newSampler(draws, rand.New(rand.NewPCG(1, 2)))
	require.NoError(t, errors.Join(s.offer(0, nil, weights[:3]), s.offer(3, nil, weights[3:])))
	shares := make([]float64, len(weights))
	for _, d := range s.draws {
		require.Positive(t, d.weight)
		shares[d.row] += 10.0 / draws
	}
	assert.InDeltaSlice(t, weights, shares, 0.1)
}

func TestEmptyClustersRestartAtTheFurthestRows(t *testing.T) {
	init := make([]float64, testK*testColumns)
	result, err := KMeans(t.Context(), scoriatest.Open(t), blobs(), testK, KMeansOptions{Init: init})
	require.NoError(t, err)
	assert.True(t, result.Converged)
	assert.NotContains(t, result.Counts, int64(0))
	assert.Equal(t, make([]float64, len(init)), init, "the caller's centroids are left alone")
}

func TestFewerDistinctRowsThanK(t *testing.T) {
	values := slices.Repeat(points(3, testColumns, plain), 20)
	var labels []uint32
	result, err := KMeans(t.Context(), scoriatest.Open(t), DataOf(values, testColumns), testK, KMeansOptions{
		Labels: func(run []uint32) error { labels = append(labels, run...); return nil },
	})
	require.NoError(t, err)
	assert.True(t, result.Converged)
	assert.Zero(t, result.Inertia)
	assert.Equal(t, slices.Repeat(labels[:3], 20), labels)
}

func TestBadInputIsNamed(t *testing.T) {
	device := scoriatest.Open(t)
	with := func(at int, value float64) Data {
		values := points(500, testColumns, plain)
		values[at] = float32(value)
		return DataOf(values, testColumns)
	}
	good, zeroes := with(0, 0), make([]float64, testK*testColumns)
	short := good
	short.Rows++
	for want, c := range map[string]struct {
		data    Data
		k       int
		options KMeansOptions
	}{
		"row 100, column 2 (from 0) is NaN":  {with(702, math.NaN()), testK, KMeansOptions{}},
		"row 101, column 0 (from 0) is -Inf": {with(707, math.Inf(-1)), testK, KMeansOptions{Init: zeroes}},
		"overflows float32":                  {with(707, 1e30), testK, KMeansOptions{Init: zeroes}},
		"row 500 of 501 (from 0) is missing": {short, testK, KMeansOptions{}},
		"k is 501, but the data has only":    {good, 501, KMeansOptions{}},
		"k is 0":                             {good, 0, KMeansOptions{}},
		"tolerance is -1":                    {good, 2, KMeansOptions{Tolerance: -1}},
		"119 values, and 3 were given":       {good, testK, KMeansOptions{Init: zeroes[:3]}},
		"centroid 0, column 6":               {good, 1, KMeansOptions{Init: []float64{6: 1e300}}},
		"not whole rows":                     {DataOf(make([]float32, 5), 2), 1, KMeansOptions{}},
		"0 rows":                             {DataOf(nil, 2), 1, KMeansOptions{}},
		"no source":                          {Data{Rows: 1, Columns: 1}, 1, KMeansOptions{}},
	} {
		_, err := KMeans(t.Context(), device, c.data, c.k, c.options)
		assert.ErrorContains(t, err, want)
	}
}

func TestWorkThatCannotFitIsATypedError(t *testing.T) {
	for want, options := range map[string][]scoria.Option{
		"a chunk of one row": {scoria.WithBudget(2000)},
		"does not spill":     {scoria.WithBudget(50_000), scoria.WithStrategy(memory.Aggressive)},
		"the pool is":        {scoria.WithStrategy(memory.Pool(50_000))},
	} {
		_, err := KMeans(t.Context(), scoriatest.Open(t, options...), blobs(), testK, KMeansOptions{})
		var full *memory.OutOfMemoryError
		assert.ErrorAs(t, err, &full)
		assert.ErrorContains(t, err, want)
	}
}

func TestCancellingStopsAndLeaksNothing(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	chunks := 0
	device := scoriatest.Open(t, scoriatest.Simulate(t, scoriatest.NVIDIA), scoria.WithStrategy(memory.Streaming(9000)))
	_, err := KMeans(ctx, device, blobs(), testK, KMeansOptions{Progress: func(Progress) {
		if chunks++; chunks == 5 {
			cancel()
		}
	}})
	assert.ErrorIs(t, err, context.Canceled)
	assert.Equal(t, 5, chunks)
}
