package cluster

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/crew"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/vk"
)

// Each device compiles anew, so one pair goes through all that may happen to it.
func TestSeveralDevicesFindTheClustersOfOne(t *testing.T) {
	pair := testrig.OpenPair(t)
	data, read := counted(DataOf(points(3000, testColumns, func(row int, v float64) float64 { return v + float64(row%5) }), testColumns))
	cluster := func(device *scoria.Device, o KMeansOptions) (result *Clustering, labels []uint32) {
		o.MaxIterations, o.Labels = 4, func(run []uint32) error { labels = append(labels, run...); return nil }
		result, err := KMeans(t.Context(), device, data, testK, o)
		require.NoError(t, err)
		return result, labels
	}
	want, wantLabels := cluster(pair.Rigs[0].Device, KMeansOptions{})
	check := func(progress func(Progress)) {
		t.Helper()
		got, labels := cluster(nil, KMeansOptions{Group: pair.Group, Progress: progress})
		require.True(t, slices.Equal(wantLabels, labels), "the labels differ")
		assert.Equal(t, want.Counts, got.Counts)
		assert.InDeltaSlice(t, want.Centroids, got.Centroids, 1e-6)
		assert.InEpsilon(t, want.Inertia, got.Inertia, 1e-6)
	}
	check(nil)
	assert.Positive(t, pair.Shares()[0].Fraction*pair.Shares()[1].Fraction)

	shard, err := NewShard(nil, data, testK, ShardOptions{Group: pair.Group})
	require.NoError(t, err)
	pair.Slow(1)
	read.Store(0)
	before := workOf(pair)
	var checksums []uint32
	for range 6 {
		pass, err := shard.Pass(t.Context(), want.Centroids)
		require.NoError(t, err)
		checksums = append(checksums, pass.checksum)
	}
	require.NoError(t, shard.Close())
	assert.Len(t, slices.Compact(checksums), 1, "a run ends by this, however the chunks fall")
	assert.LessOrEqual(t, read.Load(), 2*data.Rows*data.rowBytes(), "a chunk goes to each device once at most")
	assertSlower(t, pair, before, 1)

	check(func(p Progress) {
		if p.Stage == Iterating && p.Step == 1 && p.Rows == data.Rows { // so it is lost with sums of the second pass
			pair.Lose(1, 6)
		}
	})
	assert.True(t, pair.Shares()[1].Lost)
	labels, err := Assign(t.Context(), nil, data, want.Centroids, AssignOptions{Group: pair.Group})
	require.NoError(t, err)
	assert.True(t, slices.Equal(wantLabels, labels), "the labels differ")
}

func workOf(pair *testrig.Pair) [2]int64 {
	standings := crew.Of(pair.Group).Standings()
	return [2]int64{standings[0].Work, standings[1].Work}
}

func assertSlower(t *testing.T, pair *testrig.Pair, before [2]int64, slow int) {
	t.Helper()
	after := workOf(pair)
	assert.Greater(t, after[slow], before[slow])
	assert.Less(t, after[slow]-before[slow], after[1-slow]-before[1-slow])
}

func TestSeveralDevicesFindTheNeighboursOfOne(t *testing.T) {
	const rows, k = 8000, 33
	p := newProblem(rows, 2, 7, Euclidean, whole) // with many ties, which must not depend on who took a chunk, or when
	pair := testrig.OpenPair(t)
	data, read := counted(DataOf(p.data[:7*(rows-100)], 7))
	index := openIndex(t, nil, data, IndexOptions{Group: pair.Group})
	require.NoError(t, errorOf(index.Add(t.Context(), DataOf(p.data[7*(rows-100):], 7))))
	checkDistances := func() {
		var next int64
		want := p.reference(1)
		require.NoError(t, index.Distances(t.Context(), DataOf(p.queries, 7), func(b Block) error {
			assert.Equal(t, want[next:][:b.Rows], b.Distances[b.Rows:])
			next += int64(b.Rows)
			return nil
		}))
		assert.EqualValues(t, rows, next)
	}
	read.Store(0)
	p.checkOrder(t, p.in(t, index, k))
	checkDistances()

	pair.Slow(1)
	before := workOf(pair)
	for range 3 {
		p.checkOrder(t, p.in(t, index, k))
	}
	assertSlower(t, pair, before, 1)
	assert.LessOrEqual(t, read.Load(), 2*data.Rows*data.rowBytes(), "a block goes to each device once at most")

	pair.Lose(0, 6)
	p.checkOrder(t, p.in(t, index, k))
	assert.True(t, pair.Shares()[0].Lost)
	checkDistances()

	pair.Lose(1, 2)
	err := index.Search(t.Context(), DataOf(p.queries, 7), k, ignore)
	assert.ErrorIs(t, err, vk.ErrDeviceLost)
	assert.ErrorContains(t, err, pair.Rigs[1].Info().Name)
}

func TestSeveralDevicesAddUpTheirBudgetsForAnIndex(t *testing.T) {
	const rows, size = 8000, 8000 * 4 * 7
	p := newProblem(rows, 2, 7, Euclidean, whole)
	pair := testrig.OpenPair(t, scoria.WithBudget(size), scoria.WithStrategy(memory.Aggressive))
	index := openIndex(t, nil, DataOf(p.data, 7), IndexOptions{Group: pair.Group})
	p.checkOrder(t, p.in(t, index, 33))
	kept := index.shelves.byDevice
	for block := range kept[0].blocks {
		assert.NotContains(t, kept[1].blocks, block)
	}
	assert.Positive(t, kept[0].bytes*kept[1].bytes)
	assert.Greater(t, kept[0].bytes+kept[1].bytes, kept[0].most, "more than one could keep")

	// Nothing that was handed out comes again.
	pair.Lose(1, 6)
	var all []float64
	require.NoError(t, index.Distances(t.Context(), DataOf(p.queries, 7), func(b Block) error {
		all = append(all, b.Distances[:b.Rows]...)
		return nil
	}))
	assert.True(t, pair.Shares()[1].Lost)
	assert.True(t, slices.Equal(p.reference(0), all), "the distances differ")
}
