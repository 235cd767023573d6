package memory_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/driver/simulate"
	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/scoriatest"
)

func TestSetBudgetIsMetOnReturnAndDataComesBack(t *testing.T) {
	testrig.Each(t, only(memory.Adaptive, memory.Streaming(link)), 8*link, func(t *testing.T, r *testrig.Rig) {
		c := newChain(t, r, 6)
		c.run()
		require.NoError(t, r.Memory().SetBudget(t.Context(), 3*link))
		assert.LessOrEqual(t, r.Stats().ReservedBytes, int64(3*link))
		if r.IsCard() {
			assert.LessOrEqual(t, r.Layer.Counts().HeapBytes[cardHeap], int64(3*link))
		}
		assert.Positive(t, c.run())
		assert.LessOrEqual(t, r.Stats().ReservedBytes, int64(3*link))
		require.NoError(t, r.Memory().SetBudget(t.Context(), 8*link))
		c.run()
		assert.Zero(t, c.run())
		c.check()
	})
}

func TestAdaptiveFollowsTheDriversBudget(t *testing.T) {
	r := testrig.Open(t, scoriatest.Simulate(t, scoriatest.NVIDIA))
	c := newChain(t, r, 6)
	c.run()
	r.Layer.SetBudget(cardHeap, 3*link)
	r.Memory().ExpireBudgetReading()
	assert.Positive(t, c.run())
	assert.LessOrEqual(t, r.Layer.Counts().HeapBytes[cardHeap], int64(3*link))
	r.Layer.SetBudget(cardHeap, units.GiB)
	r.Memory().ExpireBudgetReading()
	c.run()
	assert.Zero(t, c.run())
	c.check()
}

func TestAdaptiveStaysBelowItsThreshold(t *testing.T) {
	r := testrig.Open(t, scoria.WithBudget(8*link), scoria.WithSpillThreshold(0.5))
	for range 7 {
		b := r.New(link, memory.BufferOptions{})
		require.NoError(t, r.Mix(mix, b, b))
	}
	assert.EqualValues(t, 4*link, r.Stats().LiveBytes)
}

func TestWorkThatFitsTheBudgetStopsMovingPastTheDefaultThreshold(t *testing.T) {
	r := testrig.Open(t, scoria.WithBudget(8*link))
	var buffers []*memory.Buffer
	round := func() (spills int64) {
		before := r.Stats().Spills
		for _, b := range buffers {
			require.NoError(t, r.Mix(mix, b, b))
		}
		return r.Stats().Spills - before
	}
	for range 7 {
		buffers = append(buffers, r.New(link, memory.BufferOptions{}))
	}
	assert.Positive(t, round(), "seven eighths are past the threshold")
	round()
	assert.Zero(t, round())
	assert.EqualValues(t, 7*link, r.Stats().LiveBytes)
}

func TestSpillsGoByUsage(t *testing.T) {
	r := testrig.Open(t, scoria.WithBudget(8*link))
	order := []memory.Usage{memory.Scratch, memory.Activations, memory.Weights, memory.Persistent, memory.State}
	sink, buffers := r.New(4, memory.BufferOptions{Usage: memory.Transfer}), map[memory.Usage]*memory.Buffer{}
	for i := range order {
		usage := order[len(order)-1-i] // so that age would choose the other way round
		buffers[usage] = r.From(testrig.Words(link, int(usage)), usage)
		require.NoError(t, r.Mix(mix, buffers[usage], sink))
	}
	for spilled := 1; spilled < len(order); spilled++ {
		downloaded := r.Stats().DownloadedBytes
		require.NoError(t, r.Memory().SetBudget(t.Context(), int64(len(order)-spilled)*link))
		assert.Equal(t, order[spilled-1] == memory.Weights, r.Stats().DownloadedBytes == downloaded, "only weights spill for free")
		for i, usage := range order {
			assert.Equal(t, i >= spilled, buffers[usage].Placement().Resident, usage)
		}
	}
	for usage, b := range buffers {
		r.Holds(b, testrig.Words(link, int(usage)))
	}
}

func TestSpillsGoToPinnedThenOrdinaryMemory(t *testing.T) {
	for _, layout := range scoriatest.Layouts() {
		for _, limit := range []int64{units.MiB, 64 * units.MiB} {
			r := testrig.Open(t, scoriatest.Simulate(t, layout), scoria.WithBudget(2*link), scoria.WithPinnedLimit(limit))
			c := newChain(t, r, 8)
			c.run()
			c.run()
			c.check()
			assert.LessOrEqual(t, r.Stats().PinnedBytes, limit)
			assert.Equal(t, limit > 8*link, r.Stats().PinnedBytes >= 6*link)
		}
	}
}

func TestTrimGivesBackWhatIsFree(t *testing.T) {
	testrig.Each(t, only(memory.Adaptive, memory.Aggressive, memory.Unified), 0, func(t *testing.T, r *testrig.Rig) {
		b := r.From(testrig.Words(link, 0), memory.State)
		require.NoError(t, r.Memory().Trim(t.Context()))
		r.Holds(b, testrig.Words(link, 0))
		require.NoError(t, b.Close())
		assert.Positive(t, r.Stats().ReservedBytes)
		require.NoError(t, r.Memory().Trim(t.Context()))
		assert.Zero(t, r.Stats().ReservedBytes+r.Stats().PinnedBytes)
		if r.Layer != nil {
			assert.Zero(t, r.Layer.Counts().LiveAllocations)
		}
	})
}

func TestASmallCardWithSmallAllocations(t *testing.T) {
	layout := simulate.NVIDIA()
	layout.Heaps[cardHeap].Bytes, layout.Limits.AllocationBytes = 4*link, link
	for strategy, links := range map[memory.Strategy]int{memory.Adaptive: 6, memory.Pool(3 * link): 3} {
		r := testrig.Open(t, testrig.Simulate(t, layout), scoria.WithStrategy(strategy))
		c := newChain(t, r, links)
		c.run()
		c.check()
		_, err := r.Memory().NewPinned(link + 1)
		assert.ErrorContains(t, err, "largest allocation")
	}
}

// Whichever call fails, the operation either reports it or is done, and can be tried again.
func TestNoFailedDriverCallLosesData(t *testing.T) {
	r := testrig.Open(t, scoriatest.Simulate(t, scoriatest.NVIDIA), scoria.WithStrategy(memory.Conservative), scoria.WithPinnedLimit(units.MiB))
	want := testrig.Words(link, 1)
	src := r.From(want, memory.State)
	for n, calls := 1, 1; n <= calls; n++ {
		other, dst := r.From(want, memory.State), r.New(link, memory.BufferOptions{})
		calls = 0
		r.Layer.FailCalls(func(call string) vulkan.Result {
			if call == "vkGetSemaphoreCounterValue" { // how often it is polled depends on timing
				return vulkan.Success
			}
			if calls++; calls == n {
				return vulkan.ErrorOutOfHostMemory
			}
			return vulkan.Success
		})
		err := memory.Copy(t.Context(), dst, src)
		r.Layer.FailCalls(nil)
		if err != nil {
			require.NoError(t, memory.Copy(t.Context(), dst, src))
		}
		for _, b := range []*memory.Buffer{src, other, dst} {
			r.Holds(b, want)
		}
		require.NoError(t, other.Close())
		require.NoError(t, dst.Close())
		require.NoError(t, r.Memory().Trim(t.Context()))
	}
}

func TestOpenRefusesBadSettings(t *testing.T) {
	for want, option := range map[string]scoria.Option{
		"negative": scoria.WithBudget(-1), "below the least": scoria.WithPinnedLimit(1),
		"between 0 and 1": scoria.WithSpillThreshold(85), "above zero": scoria.WithStrategy(memory.Streaming(0)),
	} {
		_, err := scoria.Open(option)
		assert.ErrorContains(t, err, want)
	}
}
