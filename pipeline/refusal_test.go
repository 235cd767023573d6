package pipeline_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/driver/simulate"
	"github.com/scoria-gpu/scoria/internal/testing/testkernels"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
)

// crowdedCard reports 64 MiB, of which another process leaves only some.
func crowdedCard(t *testing.T, left int64, strategy memory.Strategy) *testrig.Rig {
	layout := simulate.NVIDIA()
	layout.Heaps[0].Bytes = 64 * units.MiB
	r := testrig.Open(t, testrig.Simulate(t, layout), scoria.WithStrategy(strategy))
	r.Layer.Occupy(0, layout.Heaps[0].Bytes-left)
	return r
}

func TestAStreamTakesWhatTheDriverReallyGives(t *testing.T) {
	for _, strategy := range []memory.Strategy{memory.Adaptive, memory.Conservative, memory.Streaming(units.MiB)} {
		t.Run(strategy.String(), func(t *testing.T) {
			s := newRowSums(t, crowdedCard(t, 256*units.KiB, strategy), 10_001, pipeline.StreamOptions{})
			s.check()
			s.check()
		})
	}
}

func TestAPagedRunTakesWhatTheDriverReallyGives(t *testing.T) {
	r, params := crowdedCard(t, 256*units.KiB, memory.Conservative), testkernels.MixParams{Keep: 1, Add: 1}
	count, large := r.New(4, memory.BufferOptions{}), r.New(units.MiB, memory.BufferOptions{})
	require.NoError(t, r.Do(t.Context(), func(rec *pipeline.Recorder) {
		testrig.Mix(rec, params, count, count)
		testrig.SplitMix(rec, params, large, large)
	}))
	r.Holds(count, []uint32{1})
}

func TestAPagedRunIsRefusedWholeInsideAView(t *testing.T) {
	r, params := testrig.Open(t, scoria.WithStrategy(memory.Conservative)), testkernels.MixParams{Keep: 1, Add: 1}
	count, viewed := r.New(4, memory.BufferOptions{}), r.New(4, memory.BufferOptions{})
	p := r.Program(func(rec *pipeline.Recorder) {
		testrig.Mix(rec, params, count, count)
		testrig.Mix(rec, params, viewed, viewed)
	})
	require.ErrorContains(t, viewed.View(t.Context(), memory.ReadOnly, func([]byte) error { return p.Run(t.Context()) }), "inside its View")
	r.Holds(count, []uint32{0})
}
