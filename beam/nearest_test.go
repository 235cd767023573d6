package scoriabeam

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/scoria-gpu/scoria/matrix"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/cluster"
	"github.com/scoria-gpu/scoria/scoriatest"
)

func (m *sharded) nearest(queries []float32, k int, metric cluster.Metric) func(beam.Scope) (beam.PCollection, error) {
	var vectors []Vector
	for query := range slices.Chunk(queries, m.columns) {
		vectors = append(vectors, Vector{strconv.Itoa(len(vectors)), query})
	}
	return func(s beam.Scope) (beam.PCollection, error) {
		return Nearest(s, m.Shards, beam.CreateList(s, vectors), k, NearestOptions{Metric: metric})
	}
}

func TestNearestEqualsTheLocalSearch(t *testing.T) {
	const k, columns, count = 5, 6, 20
	worker, device := onPrism(t), scoriatest.Open(t)
	m, queries := newSharded(t, unevenRows, columns), blobs(99, count, columns)
	// The last shard repeats the first, so that there are ties between shards.
	writeFvecs(t, m.path(7), m.values[:150*columns], columns)
	copy(m.values[m.firstRows[7]*columns:], m.values[:150*columns])
	m.list(t)

	var got []Neighbours
	for _, metric := range []cluster.Metric{cluster.Cosine, cluster.InnerProduct, cluster.Euclidean} {
		want, err := cluster.Nearest(t.Context(), device, cluster.DataOf(m.values, columns), cluster.DataOf(queries, columns), k, metric)
		require.NoError(t, err)
		got = collect[Neighbours](t, run, m.nearest(queries, k, metric))
		require.Len(t, got, count)
		indices, distances := make([]int64, count*k), make([]float64, count*k)
		for _, found := range got {
			query, err := strconv.Atoi(found.ID)
			require.NoError(t, err)
			require.Len(t, found.Nearest, k)
			for i, n := range found.Nearest {
				indices[query*k+i], distances[query*k+i] = m.firstRows[n.Shard]+n.Row, n.Distance
			}
		}
		assert.Equal(t, want.Indices, indices, metric)
		assert.InDeltaSlice(t, want.Distances, distances, 1e-6, metric)
	}

	m.list(t)
	var runner retrying
	watched.readsToFault.Store(5)
	assert.ElementsMatch(t, got, collect[Neighbours](t, runner.run, m.nearest(queries, k, cluster.Euclidean)), "a retry changes no bit")
	require.Len(t, runner.failures, 1)
	assert.ErrorContains(t, runner.failures[0], ".fvecs: "+errInjected.Error())
	assert.EqualValues(t, 1, worker.opened.Load())
}

func TestNearestOfFewRowsOrNoQueries(t *testing.T) {
	onPrism(t)
	m := newSharded(t, []int{2, 1}, 6)
	got := collect[Neighbours](t, run, m.nearest(m.values[12:], 5, cluster.Euclidean))
	require.Len(t, got, 1)
	require.Len(t, got[0].Nearest, 3)
	assert.Equal(t, Neighbour{Shard: 1}, got[0].Nearest[0])
	assert.Empty(t, collect[Neighbours](t, run, m.nearest(nil, 5, cluster.Euclidean)))
}

func TestNearestOfManyBatches(t *testing.T) {
	const columns = 1 << 12
	onPrism(t)
	m := newSharded(t, []int{3}, columns)
	count := queryBatchValues/columns + 2
	got := collect[Neighbours](t, run, m.nearest(slices.Repeat(m.values, count/3+1)[:count*columns], 1, cluster.Euclidean))
	require.Len(t, got, count)
	for _, found := range got {
		query, err := strconv.Atoi(found.ID)
		require.NoError(t, err)
		require.Equal(t, []Neighbour{{Row: int64(query % 3)}}, found.Nearest)
	}
}

func TestHammingFindsEqualValuesFarFromZero(t *testing.T) {
	onPrism(t)
	m := &sharded{folder: t.TempDir(), columns: 2}
	require.NoError(t, os.WriteFile(filepath.Join(m.folder, "part-0.csv"), []byte("0.1,1000.1\n0.2,1000.2\n0.3,1000.3\n"), 0o600))
	m.list(t)
	got := collect[Neighbours](t, run, m.nearest([]float32{0.2, 1000.2}, 2, cluster.Hamming))
	assert.Equal(t, []Neighbours{{"0", []Neighbour{{Row: 1}, {Distance: 1}}}}, got)

	require.NoError(t, os.WriteFile(filepath.Join(m.folder, "part-1.csv"), nil, 0o600))
	_, err := ListShards(t.Context(), filepath.Join(m.folder, "part-*"), matrix.Options{})
	assert.ErrorContains(t, err, "part-1.csv is empty")
}
