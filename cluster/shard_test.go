package cluster

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/testing/share"
	"github.com/scoria-gpu/scoria/internal/testing/soak"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/scoriatest"
	"github.com/scoria-gpu/scoria/vk"
)

// points makes normal rows, each value passed through place.
func points(rows, columns int, place func(row int, v float64) float64) []float32 {
	random := rand.New(rand.NewPCG(uint64(rows), uint64(columns)))
	values := make([]float32, rows*columns)
	for i := range values {
		values[i] = float32(place(i/columns, random.NormFloat64()))
	}
	return values
}

func plain(_ int, v float64) float64 { return v }

func widen(values []float32) []float64 {
	wide := make([]float64, len(values))
	for i, v := range values {
		wide[i] = float64(v)
	}
	return wide
}

// nearRows gives centroids that no float32 holds, from rows whose numbers are two apart.
func nearRows(values []float32, k, columns int) []float64 {
	centroids := widen(values[:k*columns])
	for i := range centroids {
		centroids[i] += (float64(values[i+2*columns]) - centroids[i]) / 7
	}
	return centroids
}

func openShard(t *testing.T, device *scoria.Device, values []float32, precision Precision, k, columns int) *Shard {
	t.Helper()
	shard, err := NewShard(device, DataOf(values, columns), k, ShardOptions{Precision: precision})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, shard.Close()) })
	require.Equal(t, precision, shard.precision())
	return shard
}

// checkPass compares labels, counts, means and inertia with float64.
func checkPass(t *testing.T, shard *Shard, values []float32, centroids []float64) {
	t.Helper()
	k, columns := shard.k, shard.data.Columns
	var labels []uint32
	require.NoError(t, shard.Assign(t.Context(), centroids, func(run []uint32) error {
		labels = append(labels, run...)
		return nil
	}))
	require.Len(t, labels, len(values)/columns)
	slack := 1 + 1e-5 + map[Precision]float64{F16: 0.02}[shard.precision()]
	want := &Partial{Centroids: centroids, Counts: make([]int64, k), Offsets: make([]float64, k*columns)}
	distances := make([]float64, k)
	for i, label := range labels {
		row := values[i*columns:][:columns]
		wide := widen(row)
		for c := range distances {
			distances[c] = squaredDistance(wide, centroids[c*columns:][:columns])
		}
		require.LessOrEqual(t, distances[label], slices.Min(distances)*slack, "row %d", i)
		want.add(int(label), row, 1)
		want.Inertia += distances[label]
	}
	got, err := shard.Pass(t.Context(), centroids)
	require.NoError(t, err)
	require.Equal(t, want.Counts, got.Counts)
	require.InEpsilon(t, want.Inertia, got.Inertia, 1e-6)
	spread := math.Sqrt(want.Inertia / float64(len(values)))
	for i, offset := range want.Offsets {
		require.InDelta(t, offset, got.Offsets[i], 1e-5*spread*float64(want.Counts[i/columns]), "sum %d", i)
	}
}

func precisions(t *testing.T, device *scoria.Device) []Precision {
	t.Helper()
	if len(device.Info().Features.MatrixShapes) > 0 {
		return []Precision{F32, F16}
	}
	require.False(t, share.LavapipeConda.InUse(), "this driver has matrix units")
	return []Precision{F32}
}

func TestPassMatchesFloat64(t *testing.T) {
	device := scoriatest.Open(t, scoria.WithStrategy(memory.Streaming(40_000)))
	for i, shape := range []struct{ rows, columns, k int }{{1025, 7, 17}, {700, 64, 300}, {3, 1, 1}, {257, 33, 64}, {300, 12, 5}} {
		values := points(shape.rows, shape.columns, plain)
		for _, precision := range precisions(t, device) {
			t.Run(fmt.Sprint(shape, precision), func(t *testing.T) {
				if precision == F16 && i >= 2 { // each shape is another compilation
					soak.Only(t)
				}
				checkPass(t, openShard(t, device, values, precision, shape.k, shape.columns), values, nearRows(values, shape.k, shape.columns))
			})
		}
	}
}

func TestPassKeepsItsDigits(t *testing.T) {
	const rows, columns, k = 600, 7, 17
	device := scoriatest.Open(t)
	for name, place := range map[string]func(int, float64) float64{
		"far from the origin": func(_ int, v float64) float64 { return 1e6 + v },
		"two far groups":      func(row int, v float64) float64 { return float64(row%2*2-1)*1e5 + v },
		"a fine group":        func(row int, v float64) float64 { return []float64{v * 1e-3, 1e4 + v}[row%2] },
		"tiny":                func(_ int, v float64) float64 { return v * 1e-25 },
		"huge":                func(_ int, v float64) float64 { return v * 1e25 },
		"outliers":            func(row int, v float64) float64 { return v * []float64{1, 1e6}[row/590] },
	} {
		values := points(rows, columns, place)
		for _, precision := range precisions(t, device) {
			t.Run(fmt.Sprint(name, " ", precision), func(t *testing.T) {
				checkPass(t, openShard(t, device, values, precision, k, columns), values, nearRows(values, k, columns))
			})
		}
	}
}

// Two far groups send every row through kmeans_refine, which here would loop 80,000 times in one dispatch.
func TestPassStaysWithinLoopLimits(t *testing.T) {
	share.To(t, share.Lavapipe)
	const columns, k = 8000, 640
	device := scoriatest.Open(t)
	all := points(k+2, columns, func(row int, v float64) float64 { return float64(row%2)*1e4 + v })
	values := slices.Concat(all[:4*columns], all[(k-4)*columns:k*columns])
	shard := openShard(t, device, values, F32, k, columns)
	if device.Info().Limits.LoopIterations > 0 {
		require.Less(t, shard.stations[0].tiling.dispatchCentroids, k)
	}
	checkPass(t, shard, values, nearRows(all, k, columns))
}

// One invocation sums a whole slab here. Equal terms all round one way, so a plain sum of them would be off by 3e-4.
func TestTheLongestSumKeepsItsDigits(t *testing.T) {
	share.To(t, share.Lavapipe)
	const rows, k, value = 1 << 15, 1 << 12, float32(0.1)
	centroids := slices.Repeat([]float64{10}, k)
	centroids[0] = 0
	shard := openShard(t, scoriatest.Open(t), slices.Repeat([]float32{value}, rows), F32, k, 1)
	require.Equal(t, rows, shard.stations[0].tiling.slabRows(rows))
	pass, err := shard.Pass(t.Context(), centroids)
	require.NoError(t, err)
	assert.EqualValues(t, rows, pass.Counts[0])
	assert.InEpsilon(t, rows*float64(value), pass.Offsets[0], 3e-5)
	assert.InEpsilon(t, rows*float64(value)*float64(value), pass.Inertia, 3e-5)
}

func TestEqualCentroidsGiveTheFirst(t *testing.T) {
	device, values := scoriatest.Open(t), points(3000, 7, plain)
	for _, precision := range precisions(t, device) {
		shard, centroids := openShard(t, device, values, precision, 17, 7), slices.Repeat(widen(values[:7]), 17)
		checkPass(t, shard, values, centroids)
		pass, err := shard.Pass(t.Context(), centroids)
		require.NoError(t, err)
		assert.EqualValues(t, 3000, pass.Counts[0])
	}
}

func TestShardsMergeThroughJSON(t *testing.T) {
	const columns, k = 7, 17
	device, values := scoriatest.Open(t), points(900, columns, plain)
	centroids := nearRows(values, k, columns)
	pass := func(values []float32) *Partial {
		shard, err := NewShard(device, DataOf(values, columns), k, ShardOptions{})
		require.NoError(t, err)
		defer func() { require.NoError(t, shard.Close()) }()
		partial, err := shard.Pass(t.Context(), centroids)
		require.NoError(t, err)
		text, err := json.Marshal(partial)
		require.NoError(t, err)
		var sent Partial
		require.NoError(t, json.Unmarshal(text, &sent))
		return &sent
	}
	whole, merged := pass(values), pass(values[:5*columns]) // a shard may have fewer rows than k
	require.NoError(t, merged.Merge(pass(values[5*columns:])))
	assert.Equal(t, whole.Counts, merged.Counts)
	assert.InEpsilon(t, whole.Inertia, merged.Inertia, 1e-6)
	want, err := whole.Means()
	require.NoError(t, err)
	got, err := merged.Means()
	require.NoError(t, err)
	assert.InDeltaSlice(t, want, got, 1e-6)

	whole.Centroids[0]++
	assert.ErrorContains(t, merged.Merge(whole), "different centroids")

}

func TestNoDispatchOutlastsAWatchdog(t *testing.T) {
	for _, class := range []vk.DeviceType{vk.Discrete, vk.Integrated} {
		device := vk.Info{Type: class, Limits: leastLimits}
		for _, shape := range [][2]int{{1, 1}, {256, 64}, {300, 1000}, {1 << 18, 1024}} {
			tiles, err := newTiling(&described{device}, shape[0], shape[1], F32)
			require.NoError(t, err)
			assert.LessOrEqual(t, tiles.chunkRows*int64(tiles.dispatchCentroids)*int64(tiles.search.PaddedColumns), chunkProducts(device), shape)
			assert.Equal(t, shape[0] < 1000, tiles.dispatchCentroids == tiles.search.PaddedK, shape)
		}
	}
}
