package scoriabeam

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/cluster"
	"github.com/scoria-gpu/scoria/matrix"
	"github.com/scoria-gpu/scoria/scoriatest"
)

func assertSameClustering(t *testing.T, want, got *cluster.Clustering) {
	t.Helper()
	assert.Equal(t, want.Counts, got.Counts)
	assert.Equal(t, want.Iterations, got.Iterations)
	assert.Equal(t, want.Converged, got.Converged)
	assert.InDeltaSlice(t, want.Centroids, got.Centroids, 1e-6)
	assert.InEpsilon(t, want.Inertia, got.Inertia, 1e-6)
}

func TestKMeansEqualsTheLocalRun(t *testing.T) {
	const k, columns = 4, 6
	worker, device, m := onPrism(t), scoriatest.Open(t), newSharded(t, unevenRows, columns)
	folder, opened := t.TempDir(), watched.shardsOpened.Load()
	var got *cluster.Clustering
	var labels []uint32
	iterations := map[int]bool{}
	for _, local := range []cluster.KMeansOptions{{MaxIterations: -1}, {MaxIterations: 1}, {Tolerance: 0.05}, {}} {
		labels, local.Init = nil, m.firstAsCentroids(k).Values
		local.Labels = func(run []uint32) error {
			labels = append(labels, run...)
			return nil
		}
		want, err := cluster.KMeans(t.Context(), device, cluster.DataOf(m.values, columns), k, local)
		require.NoError(t, err)
		got, err = KMeans(t.Context(), m.Shards, k, KMeansOptions{
			Run: run, Folder: watchedScheme + folder, Init: local.Init, MaxIterations: local.MaxIterations, Tolerance: local.Tolerance,
		})
		require.NoError(t, err)
		assertSameClustering(t, want, got)
		iterations[got.Iterations] = true
	}
	assert.Len(t, iterations, 4, "each run ends for a reason of its own")

	assigned := slices.Repeat([]uint32{k}, len(labels))
	for _, run := range collect[Labels](t, run, func(s beam.Scope) (beam.PCollection, error) {
		return Assign(s, m.Shards, beam.Create(s, Centroids{columns, got.Centroids}), PassOptions{})
	}) {
		copy(assigned[m.firstRows[run.Shard]+run.FirstRow:], run.Labels)
	}
	assert.Equal(t, labels, assigned)

	assert.EqualValues(t, 8, watched.shardsOpened.Load()-opened, "each shard is read once")
	assert.EqualValues(t, 1, worker.opened.Load())
	left, err := os.ReadDir(folder)
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestKMeansSurvivesFailedBundles(t *testing.T) {
	worker, m := onPrism(t), newSharded(t, unevenRows, 6)
	o := KMeansOptions{Run: run, Folder: watchedScheme + t.TempDir(), Init: m.firstAsCentroids(4).Values, MaxIterations: 3}
	want, err := KMeans(t.Context(), m.Shards, 4, o)
	require.NoError(t, err)

	var runner retrying
	o.Run = runner.run
	var checkpoint []float64
	o.Progress = func(iteration int, centroids []float64, _ float64) {
		switch iteration {
		case 1:
			checkpoint = slices.Clone(centroids)
			watched.stampsToFault.Store(5)
		case 2:
			watched.writesToFault.Store(2) // the first is the driver's
		case 3:
			watched.stampsToLostDevice.Store(5)
		}
	}
	got, err := KMeans(t.Context(), m.Shards, 4, o)
	require.NoError(t, err)
	assert.Equal(t, want, got, "a retry changes no bit")
	assert.Len(t, runner.failures, 3)
	assert.EqualValues(t, 2, worker.opened.Load(), "only the loss of the device opens another")

	o.Init, o.MaxIterations, o.Progress = checkpoint, 2, nil
	resumed, err := KMeans(t.Context(), m.Shards, 4, o)
	require.NoError(t, err)
	assert.Equal(t, want.Centroids, resumed.Centroids)
}

func TestSeedingCoversEveryShard(t *testing.T) {
	const k, rows = 8, 600
	onPrism(t)
	m := newSharded(t, slices.Repeat([]int{rows}, k), 6)
	for number := range k { // each shard is a cluster
		writeFvecs(t, m.path(number), appendRelative[float32](nil, blobs(1, rows, 6), []float64{1000 * float64(number)}), 6)
	}
	m.list(t)
	start := func(seed uint64) *cluster.Clustering {
		result, err := KMeans(t.Context(), m.Shards, k, KMeansOptions{Run: run, Folder: t.TempDir(), Seed: seed, MaxIterations: -1})
		require.NoError(t, err)
		assert.Equal(t, slices.Repeat([]int64{rows}, k), result.Counts)
		return result
	}
	first := start(1)
	assert.Equal(t, first, start(1))
	assert.NotEqual(t, first.Centroids, start(2).Centroids)
}

// Each of these tables gets another origin, and in float32 all their rows would be one of two values.
func TestShardsFarFromZero(t *testing.T) {
	const far = 1 << 30
	onPrism(t)
	folder := t.TempDir()
	for number, first := range []int{far, far + 2, far + 100} {
		table := fmt.Sprintf("name,time\na,%d\nb,%d\n", first, first+1)
		require.NoError(t, os.WriteFile(filepath.Join(folder, fmt.Sprint(number, ".csv")), []byte(table), 0o600))
	}
	shards, err := ListShards(t.Context(), filepath.Join(folder, "*.csv"), matrix.Options{Ignore: []string{"name"}})
	require.NoError(t, err)
	result, err := KMeans(t.Context(), shards, 2, KMeansOptions{Run: run, Folder: t.TempDir()})
	require.NoError(t, err)
	assert.InDeltaSlice(t, []float64{far + 1.5, far + 100.5}, slices.Sorted(slices.Values(result.Centroids)), 1e-6)
	assert.InDelta(t, 5.5, result.Inertia, 1e-6)

	got := collect[Neighbours](t, run, (&sharded{Shards: shards, columns: 1}).nearest([]float32{far}, 3, cluster.Euclidean))
	assert.Equal(t, []Neighbours{{"0", []Neighbour{{0, 0, 0}, {0, 1, 1}, {1, 0, 2}}}}, got)
}

func TestPassMergesInATree(t *testing.T) {
	const k, columns = 4, 6
	onPrism(t)
	m := newSharded(t, slices.Repeat([]int{10}, fanIn+1), columns)
	whole, err := cluster.NewShard(scoriatest.Open(t), cluster.DataOf(m.values, columns), k, cluster.ShardOptions{})
	require.NoError(t, err)
	want, err := whole.Pass(t.Context(), m.firstAsCentroids(k).Values)
	require.NoError(t, errors.Join(err, whole.Close()))
	got := collect[cluster.Partial](t, run, m.pass(k, Worker{}))
	require.Len(t, got, 1)
	assert.Equal(t, want.Counts, got[0].Counts)
	assert.InDeltaSlice(t, want.Offsets, got[0].Offsets, 1e-4)
	assert.InEpsilon(t, want.Inertia, got[0].Inertia, 1e-6)
}

func nextCentroids(pass cluster.Partial) (Centroids, error) {
	means, err := pass.Means()
	return Centroids{Columns: len(means) / len(pass.Counts), Values: means}, err
}

func TestPassesChainInOnePipeline(t *testing.T) {
	onPrism(t)
	m := newSharded(t, []int{90, 90}, 6)
	start := m.firstAsCentroids(4)
	want, err := KMeans(t.Context(), m.Shards, 4, KMeansOptions{Run: run, Folder: t.TempDir(), Init: start.Values, MaxIterations: 2})
	require.NoError(t, err)
	got := collect[Centroids](t, run, func(s beam.Scope) (beam.PCollection, error) {
		centroids := beam.Create(s, start)
		for range 2 {
			pass, err := Pass(s, m.Shards, centroids, PassOptions{})
			require.NoError(t, err)
			centroids = beam.ParDo(s, nextCentroids, pass)
		}
		return centroids, nil
	})
	assert.Equal(t, []Centroids{{6, want.Centroids}}, got)
}

func TestMergingIgnoresTheOrderOfArrival(t *testing.T) {
	random, fn := rand.New(rand.NewPCG(1, 2)), new(mergeFn)
	var all []part
	var want float64
	for number := range fanIn {
		offset := math.Ldexp(random.NormFloat64(), random.IntN(30))
		all = append(all, part{number, cluster.Partial{Version: 1, Centroids: []float64{0}, Counts: []int64{1}, Offsets: []float64{offset}}})
		want += offset
	}
	for range 100 {
		random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
		var bundles [2]parts
		for _, p := range all {
			i := random.IntN(2)
			bundles[i] = fn.AddInput(bundles[i], p)
		}
		total, err := fn.ExtractOutput(fn.MergeAccumulators(bundles[0], bundles[1]))
		require.NoError(t, err)
		require.Equal(t, []float64{want}, total.Partial.Offsets)
	}
}
