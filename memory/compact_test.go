package memory_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/driver/simulate"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
)

const tenant = 4 * units.KiB

// fragment fills the budget with small buffers and closes every other one.
func fragment(t *testing.T, r *testrig.Rig) (survivors []*memory.Buffer, check func()) {
	var all []*memory.Buffer
	for i := range link / tenant {
		all = append(all, r.From(testrig.Words(tenant, i), memory.State))
	}
	for i := 0; i < len(all); i += 2 {
		survivors = append(survivors, all[i])
		require.NoError(t, all[i+1].Close())
	}
	return survivors, func() {
		for i, b := range survivors {
			assert.True(t, b.Placement().Resident)
			r.Holds(b, testrig.Words(tenant, 2*i))
		}
		assert.EqualValues(t, 1, r.Stats().Compactions)
		assert.Zero(t, r.Stats().Spills)
	}
}

func TestFragmentedBlocksAreCompactedBeforeARequestFails(t *testing.T) {
	testrig.Each(t, testrig.Resident(link), link, func(t *testing.T, r *testrig.Rig) {
		survivors, check := fragment(t, r)
		repeatWord := r.Program(func(rec *pipeline.Recorder) {
			rec.Copy(survivors[1].Range().Section(0, 4), survivors[1].Range().Section(4, 4))
		})
		require.NoError(t, repeatWord.Run(t.Context()))
		require.NoError(t, survivors[1].Write(t.Context(), 0, units.Cast[byte](testrig.Words(tenant, 2))))
		assert.Greater(t, r.Stats().Fragmentation, 0.9)

		large := r.New(link/2, memory.BufferOptions{})
		check()
		require.NoError(t, repeatWord.Run(t.Context()))
		want := testrig.Words(tenant, 2)
		want[0] = want[1]
		r.Holds(survivors[1], want)
		r.Holds(large, make([]uint32, link/8))
	})
}

func TestALowerBudgetCompacts(t *testing.T) {
	testrig.Each(t, only(memory.Aggressive, memory.Unified), link, func(t *testing.T, r *testrig.Rig) {
		_, check := fragment(t, r)
		require.NoError(t, r.Memory().SetBudget(t.Context(), link/2))
		assert.EqualValues(t, link/2, r.Stats().ReservedBytes)
		check()
	})
}

func TestEachStrategyTakesOverAtRunTime(t *testing.T) {
	testrig.Each(t, only(memory.Adaptive), 0, func(t *testing.T, r *testrig.Rig) {
		c := newChain(t, r, 4)
		for _, strategy := range []memory.Strategy{memory.Unified, memory.Conservative, memory.Aggressive, memory.Streaming(link), memory.Adaptive} {
			c.run()
			require.NoError(t, r.Memory().SetStrategy(t.Context(), strategy))
			c.run()
			assert.Equal(t, strategy == memory.Conservative, c.run() > 0, strategy)
			assert.Equal(t, strategy == memory.Unified, c.buffers[0].Placement().Mapped, strategy)
			c.check()
		}
	})
}

func TestAdaptivePagesWhenTheDriverGivesLessThanItReports(t *testing.T) {
	layout := simulate.NVIDIA()
	layout.Heaps[cardHeap].Bytes = 64 * link
	r := testrig.Open(t, testrig.Simulate(t, layout), scoria.WithStrategy(memory.Adaptive))
	r.Layer.Occupy(cardHeap, 61*link)
	c := newChain(t, r, 8)
	c.run()
	c.run()
	c.check()
	assert.LessOrEqual(t, r.Stats().Budget, int64(3*link))
}

func TestWhatAViewWroteInPlaceSurvivesAMove(t *testing.T) {
	r := testrig.Open(t, scoria.WithStrategy(memory.Unified))
	b, want := r.New(tenant, memory.BufferOptions{}), testrig.Words(tenant, 1)
	require.NoError(t, b.View(t.Context(), memory.ReadWrite, func(bytes []byte) error {
		copy(bytes, units.Cast[byte](want))
		return nil
	}))
	require.NoError(t, r.Memory().SetStrategy(t.Context(), memory.Conservative))
	r.Holds(b, want)
}
