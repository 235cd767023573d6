package memory_test

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/scoriatest"
)

func TestStatsByHeapAndUsage(t *testing.T) {
	r := testrig.Open(t, scoriatest.Simulate(t, scoriatest.NVIDIA))
	weights := r.New(link, memory.BufferOptions{Usage: memory.Weights, Label: "layer"})
	r.New(2*link, memory.BufferOptions{Usage: memory.Weights, Label: "layer"})
	first, second := r.New(link/2, memory.BufferOptions{}), r.New(link/4, memory.BufferOptions{})
	require.NoError(t, r.Mix(mix, weights, first))
	require.NoError(t, r.Mix(mix, first, second))
	require.NoError(t, first.Close())

	stats, driver := r.Stats(), r.Layer.Counts()
	assert.Equal(t, memory.Amounts{Live: link + link/4, Reserved: driver.HeapBytes[cardHeap], Peak: driver.PeakHeapBytes[cardHeap]}, stats.ByHeap[cardHeap])
	assert.Equal(t, map[memory.Usage]memory.Amounts{
		memory.Weights: {Live: link, Reserved: link, Peak: link},
		memory.State:   {Live: link / 4, Reserved: link / 4, Peak: link/2 + link/4},
	}, stats.ByUsage)
	assert.Equal(t, map[memory.Usage]int64{memory.Weights: 3 * link, memory.State: link / 4}, stats.SizeByUsage)
	assert.Equal(t, []int64{1, 3}, []int64{stats.Hits, stats.Misses})
	assert.InDelta(t, float64(link/2)/float64(stats.ReservedBytes-stats.LiveBytes), stats.Fragmentation, 1e-9)

	var text bytes.Buffer
	require.NoError(t, r.Memory().Dump(&text))
	var dump struct {
		Version int
		Stats   memory.Stats
		Holders []memory.Holder
	}
	require.NoError(t, json.Unmarshal(text.Bytes(), &dump))
	assert.Equal(t, 1, dump.Version)
	assert.Equal(t, stats, dump.Stats)
	assert.Equal(t, memory.Holder{Usage: memory.Weights, Label: "layer", Buffers: 2, Size: 3 * link, Resident: link}, dump.Holders[0])
}

func TestOutOfMemorySaysWhoHoldsIt(t *testing.T) {
	r := testrig.Open(t, scoria.WithStrategy(memory.Aggressive), scoria.WithBudget(4*link))
	r.New(link, memory.BufferOptions{Label: "cache"})
	r.New(2*link, memory.BufferOptions{Usage: memory.Weights, Label: "model"})
	_, err := r.Memory().NewBuffer(2*link, memory.BufferOptions{Label: "batch"})
	assert.EqualError(t, err, `out of memory: the state buffer "batch" needs 512 KiB, and the budget is 1 MiB with 768 KiB in use `+
		`(512 KiB of weights "model", 256 KiB of state "cache"); Aggressive does not spill, as Adaptive, Conservative and Streaming do`)
}

func TestCloseNamesWhatWasLeaked(t *testing.T) {
	device, err := scoria.Open()
	require.NoError(t, err)
	_, err = scoria.New[byte](device, 100, scoria.WithLabel("forgotten"))
	require.NoError(t, err)
	var leak *memory.LeakError
	require.ErrorAs(t, device.Close(), &leak)
	assert.ErrorContains(t, leak, `100 B of state "forgotten"`)
	assert.NoError(t, device.Close())
}
