package tests

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/testing/soak"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
)

// costs returns what one job takes once its programs are made, and the heap that it leaves behind.
func (a application) costs(t *testing.T, r *testrig.Rig, size int) (costs map[string]int64, keptHeap int64) {
	app, err := a.open(t.Context(), r.Device, size)
	require.NoError(t, err)
	defer func() { require.NoError(t, app.Close()) }()
	counts := func() (map[string]int64, int64) {
		_, err := app.answer(t.Context())
		require.NoError(t, err)
		var host runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&host)
		stats, driver := r.Stats(), r.Layer.Counts()
		return map[string]int64{
			"Go allocations": int64(host.Mallocs), "Go bytes": int64(host.TotalAlloc),
			"bytes moved": stats.UploadedBytes + stats.DownloadedBytes, "submissions": int64(driver.ComputeSubmits + driver.TransferSubmits),
		}, int64(host.HeapAlloc)
	}
	before, heapBefore := counts()
	costs, heap := counts()
	for name := range costs {
		costs[name] -= before[name]
	}
	return costs, heap - heapBefore
}

func (a application) checkGrowth(t *testing.T, r *testrig.Rig) {
	size := soak.Pick(4, 100)
	usual, _ := a.costs(t, r, size)
	peak := r.Stats().PeakDeviceBytes
	tenfold, keptHeap := a.costs(t, r, 10*size)
	for name, cost := range tenfold {
		t.Logf("%s: %d, and %d for ten times the job", name, usual[name], cost)
		assert.LessOrEqual(t, cost, 12*usual[name], name) // a wait allocates or not, as timing has it
	}
	assert.Greater(t, tenfold["submissions"], 5*usual["submissions"], "the job must really be larger")
	t.Logf("heap kept: %d bytes", keptHeap)
	assert.Less(t, keptHeap, int64(64*units.KiB))
	assert.Equal(t, peak, r.Stats().PeakDeviceBytes)
}
