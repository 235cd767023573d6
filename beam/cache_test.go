package scoriabeam

import (
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/cluster"
)

// readsOfPass runs a pass, and counts the shards that it reads.
func readsOfPass(t *testing.T, m *sharded, w Worker) (cluster.Partial, int) {
	before := watched.shardsOpened.Load()
	pass := collect[cluster.Partial](t, run, m.pass(4, w))
	return pass[0], int(watched.shardsOpened.Load() - before)
}

func TestShardsStayOnTheDevice(t *testing.T) {
	onPrism(t)
	temporary := t.TempDir()
	t.Setenv("TMPDIR", temporary)
	m := newSharded(t, []int{5000, 5000}, 6)
	var misses [2]int64
	for i, want := range []int{2, 0} {
		_, reads := readsOfPass(t, m, Worker{})
		assert.Equal(t, want, reads)
		misses[i] = process.held.device.Memory().Stats().Misses
	}
	assert.Positive(t, misses[0])
	assert.Equal(t, misses[0], misses[1], "the second pass loads nothing")
	copies, err := filepath.Glob(filepath.Join(temporary, "scoria*"))
	require.NoError(t, err)
	assert.Empty(t, copies, "a worker that is killed now leaves no file")
}

func TestKeptShardsAreBounded(t *testing.T) {
	onPrism(t)
	rows := []int{90, 90, 90, 90, 90, 90, 90, 90}
	m := newSharded(t, rows, 6)
	three := Worker{ShardBytes: 3 * m.files[0].Stamp.Size}
	want, _ := readsOfPass(t, m, three)
	got, reads := readsOfPass(t, m, three)
	assert.Equal(t, want, got)
	assert.Equal(t, 5, reads)
	assert.Len(t, process.held.shards.kept, 3)

	other := newSharded(t, rows[:3], 6)
	readsOfPass(t, other, three)
	_, reads = readsOfPass(t, other, three)
	assert.Zero(t, reads, "new shards take the place of those of another listing")

	got, _ = readsOfPass(t, m, Worker{ShardBytes: -1})
	assert.Equal(t, want, got)
	assert.Empty(t, process.held.shards.kept)
}

func TestShardsBeyondTheBudget(t *testing.T) {
	const budget = 1 << 20
	onPrism(t)
	m := newSharded(t, slices.Repeat([]int{20_000}, 8), 6)
	want, _ := readsOfPass(t, m, Worker{})
	small := Worker{Budget: budget, ShardBytes: 1 << 30}
	first, _ := readsOfPass(t, m, small)
	assert.Equal(t, want.Counts, first.Counts)
	assert.InEpsilon(t, want.Inertia, first.Inertia, 1e-5)
	second, reads := readsOfPass(t, m, small)
	assert.Equal(t, first, second, "what else is on the device changes no bit")
	assert.Zero(t, reads)
	assert.LessOrEqual(t, process.held.device.Memory().Stats().PeakDeviceBytes, int64(budget))
}

func TestAChangedFileIsNotTakenForTheKeptOne(t *testing.T) {
	onPrism(t)
	m := newSharded(t, []int{90, 90}, 6)
	before, _ := readsOfPass(t, m, Worker{})
	modified := time.Unix(0, m.files[1].Stamp.Modified)
	rewrite := func(seed uint64, at time.Time) {
		writeFvecs(t, m.path(1), blobs(seed, 90, 6), 6)
		require.NoError(t, os.Chtimes(m.path(1), at, at))
	}

	rewrite(50, modified)
	m.list(t)
	after, _ := readsOfPass(t, m, Worker{})
	assert.NotEqual(t, before.Inertia, after.Inertia, "a new listing sees new contents under the same size and time")
	assert.Len(t, process.held.shards.kept, 2)

	rewrite(51, modified.Add(time.Second))
	for _, state := range []string{"kept", "not kept"} {
		_, err := tryCollect[cluster.Partial](t, run, m.pass(4, Worker{}))
		assert.ErrorContains(t, err, "part-01.fvecs: the file has changed", state)
	}
}

// A runner may run many bundles at once, and two attempts at the same one.
func TestBundlesShareTheWorker(t *testing.T) {
	worker := onPrism(t)
	m := newSharded(t, []int{90, 90, 90}, 6)
	results := make([]part, 24)
	var bundles sync.WaitGroup
	for i := range results {
		bundles.Go(func() {
			var err error
			results[i], err = new(passFn).ProcessElement(t.Context(), m.files[i/8], m.firstAsCentroids(4))
			assert.NoError(t, err)
		})
	}
	bundles.Wait()
	for i, result := range results {
		assert.Equal(t, results[i/8*8], result)
	}
	assert.NotEqual(t, results[0].Partial, results[8].Partial)
	assert.Len(t, process.held.shards.kept, 3)
	assert.EqualValues(t, 1, worker.opened.Load())
}
