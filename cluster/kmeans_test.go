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

func TestTheBestOfSeveralStartsIsKept(t *testing.T) {
	device, values := scoriatest.Open(t), points(300, testColumns, plain)
	var inertias []float64
	for _, starts := range []int{0, 1, 3, 6} {
		counts, last := make([]int64, testK), 0
		result, err := KMeans(t.Context(), device, DataOf(values, testColumns), testK, KMeansOptions{
			Starts: starts, MaxIterations: 3, Progress: func(p Progress) { last = p.Start },
			Labels: func(labels []uint32) error {
				for _, label := range labels {
					counts[label]++
				}
				return nil
			},
		})
		require.NoError(t, err)
		assert.Equal(t, result.Counts, counts, "the labels come once, and are those of the best start")
		assert.Equal(t, max(starts-1, 0), last)
		inertias = append(inertias, result.Inertia)
	}
	assert.Equal(t, inertias[0], inertias[1])
	assert.IsNonIncreasing(t, inertias)
	assert.Less(t, inertias[3], inertias[1])
}

// nearestByHost labels each row by a metric, and adds up the distances.
func nearestByHost(m Metric, values []float32, centroids []float64) (labels []uint32, sum float64) {
	p := problem{queries: values, columns: testColumns, metric: m}
	for _, v := range centroids {
		p.data = append(p.data, float32(v))
	}
	for row := range len(values) / testColumns {
		distances := p.reference(row)
		labels, sum = append(labels, uint32(slices.Index(distances, slices.Min(distances)))), sum+slices.Min(distances)
	}
	return labels, sum
}

func TestSphericalClustersGoByDirection(t *testing.T) {
	device := scoriatest.Open(t)
	values := points(400, testColumns, func(row int, v float64) float64 { return v * math.Pow(1e10, float64(row%5-2)) })
	result, err := KMeans(t.Context(), device, DataOf(values, testColumns), testK, KMeansOptions{Spherical: true})
	require.NoError(t, err)
	require.True(t, result.Converged)
	labels, distances := nearestByHost(Cosine, values, result.Centroids)
	assert.InEpsilon(t, 2*distances, result.Inertia, 1e-5)

	sums := make([]float64, testK*testColumns)
	for i, label := range labels {
		row := widen(values[i*testColumns:][:testColumns])
		length := math.Sqrt(squaredDistance(row, make([]float64, testColumns)))
		for j, v := range row {
			sums[int(label)*testColumns+j] += v / length
		}
	}
	for c := range testK {
		sum := sums[c*testColumns:][:testColumns]
		length := math.Sqrt(squaredDistance(sum, make([]float64, testColumns)))
		for j, v := range sum {
			assert.InDelta(t, v/length, result.Centroids[c*testColumns+j], 1e-6)
		}
	}

	for i := range result.Centroids {
		result.Centroids[i] *= float64(1 + i/testColumns) // their lengths do not count
	}
	got, err := Assign(t.Context(), device, DataOf(values, testColumns), result.Centroids, AssignOptions{Spherical: true})
	require.NoError(t, err)
	assert.Equal(t, labels, got)
}

func TestOppositeRowsLeaveASphericalCentroidWhereItIs(t *testing.T) {
	pass := &Partial{Centroids: []float64{0, 1, 1, 0}, Counts: []int64{2, 1}}
	means := []float64{0, 0, 3, 4}
	normalizeMeans(means, pass)
	assert.InDeltaSlice(t, []float64{0, 1, 0.6, 0.8}, means, 1e-15)
}

func TestAnyNumberOfRowsCanBeAssigned(t *testing.T) {
	device := scoriatest.Open(t)
	for _, size := range []float64{1, 1e-25, 1e25} { // one row has no spread to take a scale from
		place := func(_ int, v float64) float64 { return v * size }
		centroids := widen(points(testK, testColumns, place))
		for _, rows := range []int{0, 1, 2, 100} {
			values := points(rows, testColumns, place)
			want, _ := nearestByHost(Euclidean, values, centroids)
			got, err := Assign(t.Context(), device, DataOf(values, testColumns), centroids, AssignOptions{})
			require.NoError(t, err)
			assert.Equal(t, want, got, "%d rows near %g", rows, size)
		}
		one := points(1, testColumns, place)
		label, distance := nearestByHost(SquaredEuclidean, one, centroids)
		result, err := KMeans(t.Context(), device, DataOf(one, testColumns), testK, KMeansOptions{Init: centroids, MaxIterations: -1})
		require.NoError(t, err)
		assert.EqualValues(t, 1, result.Counts[label[0]])
		assert.InEpsilon(t, distance, result.Inertia, 1e-6)
	}
	assert.ErrorContains(t, errorOf(Assign(t.Context(), device, blobs(), make([]float64, 8), AssignOptions{})), "8 values are not whole centroids")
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
		"cannot make -1 starts":              {good, 2, KMeansOptions{Starts: -1}},
		"2 starts from the given centroids":  {good, testK, KMeansOptions{Starts: 2, Init: zeroes}},
		"centroid 0 (from 0) is all zeroes":  {good, testK, KMeansOptions{Spherical: true, Init: zeroes}},
		"row 1 (from 0) is all zeroes":       {DataOf([]float32{1, 0, 2}, 1), 1, KMeansOptions{Spherical: true}},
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
