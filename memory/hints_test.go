package memory_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/testing/testkernels"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/scoriatest"
)

func TestHintsSpareTheWorkItsDriverAllocations(t *testing.T) {
	const buffers, size = 6, 2 * units.MiB
	words := testrig.Words(size, 1)
	allocationsInWork := func(h memory.Hints) int64 {
		g := testrig.Open(t, scoriatest.Simulate(t, scoriatest.NVIDIA), scoria.WithHints(h))
		before := g.Stats().DriverAllocations
		for range buffers {
			require.NoError(t, g.From(words, memory.State).Wait(t.Context()))
		}
		require.EqualValues(t, buffers*size, g.Stats().LiveBytes)
		return g.Stats().DriverAllocations - before
	}
	assert.GreaterOrEqual(t, allocationsInWork(memory.Hints{}), int64(buffers))
	assert.Zero(t, allocationsInWork(memory.Hints{PeakBytes: buffers * size}))
}

func TestExpectPlacesWeightsBeforeTheirFirstUse(t *testing.T) {
	const size = 64 * units.KiB
	g := testrig.Open(t, scoriatest.Simulate(t, scoriatest.NVIDIA))
	words := testrig.Words(size, 1)
	weights, out := g.From(words, memory.Weights), g.New(size, memory.BufferOptions{})
	require.False(t, weights.Placement().Resident)
	require.NoError(t, g.Memory().Expect(t.Context(), memory.Hints{PeakBytes: 2 * size}))
	assert.True(t, weights.Placement().Resident)

	before := g.Stats()
	require.NoError(t, g.Mix(testkernels.MixParams{}, weights, out))
	assert.Equal(t, before.UploadedBytes, g.Stats().UploadedBytes)
	assert.Equal(t, before.DriverAllocations, g.Stats().DriverAllocations)
	g.Holds(weights, words)
}

func TestHintsBindOnlyAdaptiveAndKeepToTheBudget(t *testing.T) {
	const budget = 4 * units.MiB
	reserved := func(s memory.Strategy, peak int64) int64 {
		return testrig.Open(t, scoria.WithBudget(budget), scoria.WithStrategy(s), scoria.WithHints(memory.Hints{PeakBytes: peak})).Stats().ReservedBytes
	}
	assert.InDelta(t, 0.85*budget, reserved(memory.Adaptive, budget/5*4), units.KiB)
	assert.Zero(t, reserved(memory.Adaptive, 2*budget))
	assert.Zero(t, reserved(memory.Conservative, units.MiB))
	_, err := scoria.Open(scoria.WithHints(memory.Hints{PeakBytes: -1}))
	assert.ErrorContains(t, err, "negative")

	g := testrig.Open(t, scoria.WithHints(memory.Hints{PeakBytes: budget}))
	words := testrig.Words(4096, 1)
	kept := g.From(words, memory.State)
	require.NoError(t, g.Memory().SetBudget(t.Context(), budget/4))
	assert.LessOrEqual(t, g.Stats().ReservedBytes, int64(budget/4))
	g.Holds(kept, words)
}
