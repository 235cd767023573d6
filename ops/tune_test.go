package ops

import (
	"context"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/internal/kernel/elements"
	"github.com/scoria-gpu/scoria/internal/timing/stopwatch"
	"github.com/scoria-gpu/scoria/pipeline"
)

// tuneRig tunes a small sum on a scripted clock. The kernels still run.
type tuneRig struct {
	rig
	problem      Problem
	choice       catalog.Choice
	usual, other string
}

func newTuneRig(t *testing.T, folder string) tuneRig {
	g := tuneRig{rig: newRig(t, scoria.WithCacheDir(folder))}
	x := g.array(F32, []int{7, 33}, layout{}, random(1, 1))
	g.problem = Problem{Record: func(r *pipeline.Recorder) Tensor { return Add(r, x.Tensor, x.Tensor) }, Families: []string{elements.Plain.Name}}
	g.choice = g.observed(t)
	g.usual = g.choice.Taken
	for _, v := range g.choice.Able {
		if v != g.choice.Taken {
			g.other = v
		}
	}
	return g
}

func (g tuneRig) observed(t *testing.T) catalog.Choice {
	choices, err := (&trial{Tuner: NewTuner(g.Device), problem: g.problem}).choices()
	require.NoError(t, err)
	return choices[0]
}

// tuner gives the other kernel each of some timings in turn, and all the rest a second.
func (g tuneRig) tuner(timings ...stopwatch.Samples) *Tuner {
	tuner := NewTuner(g.Device)
	tuner.time = func(ctx context.Context, kernel string, body func(*pipeline.Recorder)) (samples stopwatch.Samples, err error) {
		if samples = (stopwatch.Samples{1}); kernel == g.other {
			samples, timings = timings[0], timings[1:]
		}
		return samples, g.Do(ctx, body)
	}
	return tuner
}

var tuneFast = stopwatch.Samples{0.5}

func TestTunedWinnersLastUntilReset(t *testing.T) {
	inShareOf(t, lavapipe)
	folder := t.TempDir()
	g := newTuneRig(t, folder)
	tuner := g.tuner(tuneFast, tuneFast)
	tunings, err := tuner.Tune(t.Context(), g.problem)
	require.NoError(t, err)
	assert.Equal(t, []Tuning{{
		Family: "element", Class: g.choice.Class, Default: Timing{g.usual, 1}, Winner: Timing{g.other, 0.5}, Tried: len(g.choice.Able),
	}}, tunings)
	tunings, err = tuner.Tune(t.Context(), g.problem)
	require.NoError(t, err)
	assert.Empty(t, tunings, "the class was tuned already")
	assert.Equal(t, g.usual, newTuneRig(t, folder).usual, "nothing is saved yet")

	_, err = g.Runtime().SaveChoices()
	require.NoError(t, err)
	later := newTuneRig(t, folder)
	assert.Equal(t, g.other, later.usual)

	require.NoError(t, ResetTuning(later.Device, "matmul"))
	assert.Equal(t, g.other, later.observed(t).Taken)
	require.NoError(t, ResetTuning(later.Device))
	_, err = later.Runtime().SaveChoices()
	require.NoError(t, err)
	assert.Equal(t, g.usual, newTuneRig(t, folder).usual)
}

func TestTuningKeepsOnlyClearAndRightWinners(t *testing.T) {
	inShareOf(t, lavapipe)
	g := newTuneRig(t, t.TempDir())
	key := g.choice.Key()
	wrong := g.problem
	wrong.Record = func(r *pipeline.Recorder) Tensor {
		return Affine(r, g.problem.Record(r), 1+0.001*float32(oneIf(r.Chosen(key) == g.other)), 0)
	}
	for name, c := range map[string]struct {
		problem  Problem
		tuner    *Tuner
		rejected []string
	}{
		"within noise": {g.problem, g.tuner(stopwatch.Samples{0.8, 0.8, 0.9, 1, 1.1}), nil},
		"lucky once":   {g.problem, g.tuner(tuneFast, stopwatch.Samples{1}), nil},
		"wrong":        {wrong, g.tuner(tuneFast, tuneFast), []string{g.other}},
	} {
		g.Runtime().Choose(key, g.other) // an earlier winner must win again
		tunings, err := c.tuner.Tune(t.Context(), c.problem)
		require.NoError(t, err, name)
		assert.Equal(t, Timing{g.usual, 1}, tunings[0].Winner, name)
		assert.Equal(t, c.rejected, tunings[0].Rejected, name)
		assert.Equal(t, g.usual, g.observed(t).Taken, name)
	}

	g.Runtime().Choose(key, g.other)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := NewTuner(g.Device).Tune(ctx, g.problem)
	assert.ErrorIs(t, err, context.Canceled)
	assert.Equal(t, g.other, g.observed(t).Taken, "an interrupted tuning changes nothing")

	_, err = NewTuner(g.Device).Tune(t.Context(), Problem{Record: g.problem.Record, Families: []string{"gemm"}})
	assert.ErrorContains(t, err, `no family of kernels is named "gemm"`)
}

func TestTunedResultsAgree(t *testing.T) {
	nan, inf := float32(math.NaN()), float32(math.Inf(1))
	bytes := func(values ...float32) []byte { return units.Cast[byte](values) }
	want := bytes(100, 1, nan, inf)
	assert.True(t, agree(F32, bytes(100, 1.005, nan, inf), want, 1e-4))
	assert.False(t, agree(F32, bytes(100, 1.05, nan, inf), want, 1e-4))
	assert.False(t, agree(F32, bytes(100, nan, nan, inf), want, 1e-4))
	assert.False(t, agree(F32, bytes(100, 1, nan, 1), want, 1e-4))
	assert.False(t, agree(U32, bytes(100, 1.005, nan, inf), want, 1e-4))
}
