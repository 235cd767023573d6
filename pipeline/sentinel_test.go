package pipeline_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/scoriatest"
)

// The budget is one block of the driver's, and sentinels fill all of it that is free, so a stale replay would hit them.
func TestAReplayNeverTouchesTheOldPlaceOfABuffer(t *testing.T) {
	const blocks = 8
	for name, strategy := range map[string]memory.Strategy{
		"spilled": memory.Adaptive, "compacted": memory.Pool(blocks * block), "closed": memory.Pool(blocks * block),
	} {
		for _, layout := range testrig.Layouts() {
			t.Run(name+"/"+string(layout), func(t *testing.T) {
				r := testrig.Open(t, scoriatest.Simulate(t, layout), scoria.WithStrategy(strategy), scoria.WithBudget(blocks*block), scoria.WithSpillThreshold(1))
				want := testrig.Words(block, 1)
				before, x := r.From(want, memory.State), r.From(want, memory.State)
				p := r.Program(func(rec *pipeline.Recorder) { testrig.Mix(rec, mix, x, x) })
				require.NoError(t, p.Run(t.Context()))
				mix.Apply(want, want)
				require.NoError(t, before.Close())

				sentinels := slices.Repeat([]uint32{0x5e5e5e5e}, (blocks-1)*block/4)
				switch name {
				case "spilled":
					sentinels = append(sentinels, sentinels[:block/4]...)
				case "closed":
					require.NoError(t, x.Close())
				}
				// It needs the gap before x and the room after it in one piece.
				usurper := r.New(4*int64(len(sentinels)), memory.BufferOptions{})
				require.NoError(t, r.Do(t.Context(), func(rec *pipeline.Recorder) { rec.Zero(usurper) }))
				require.NoError(t, usurper.Write(t.Context(), 0, units.Cast[byte](sentinels)))
				switch name {
				case "spilled":
					require.False(t, x.Placement().Resident)
				case "compacted":
					require.Positive(t, r.Stats().Compactions)
				}

				if err := p.Run(t.Context()); name == "closed" {
					assert.ErrorIs(t, err, memory.ErrClosed)
				} else {
					require.NoError(t, err)
					mix.Apply(want, want)
					r.Holds(x, want)
				}
				r.Holds(usurper, sentinels)
			})
		}
	}
}
