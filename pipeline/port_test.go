package pipeline_test

import (
	"context"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
)

var (
	given    = pipeline.NewInput[uint32]("given")
	returned = pipeline.NewOutput[uint32]("returned")
)

// triple records returned = 3·given + 1.
func triple(rec *pipeline.Recorder, shape ...int) {
	testrig.Mix(rec, set, given.Declare(rec, shape...), returned.Declare(rec, shape...))
}

func tripled(words []uint32) []uint32 {
	want := make([]uint32, len(words))
	set.Apply(words, want)
	return want
}

func TestInputsArePaddedAndOutputsCropped(t *testing.T) {
	testrig.Each(t, testrig.Strategies(units.MiB), 0, func(t *testing.T, r *testrig.Rig) {
		p := r.Program(func(rec *pipeline.Recorder) { triple(rec, 3, 4) })
		whole, corner := make([]uint32, 12), make([]uint32, 6)
		require.NoError(t, p.Run(t.Context(), given.With(slices.Repeat([]uint32{9}, 12)), returned.Into(whole)))
		assert.Equal(t, slices.Repeat([]uint32{28}, 12), whole)
		require.NoError(t, p.Run(t.Context(), given.With([]uint32{1, 2, 3, 4}, 2, 2), returned.Into(whole)))
		assert.Equal(t, []uint32{4, 7, 1, 1, 10, 13, 1, 1, 1, 1, 1, 1}, whole)
		require.NoError(t, p.Run(t.Context(), given.With([]uint32{1, 2, 3, 4, 5}), returned.Into(corner, 2, 3)))
		assert.Equal(t, []uint32{4, 7, 10, 16, 1, 1}, corner)
	})
}

func TestRunsInFlightKeepTheirOwnInputsAndOutputs(t *testing.T) {
	testrig.Each(t, []memory.Strategy{memory.Adaptive, memory.Conservative}, 0, func(t *testing.T, r *testrig.Rig) {
		p := r.Program(func(rec *pipeline.Recorder) { triple(rec, 100) })
		var callers sync.WaitGroup
		for caller := range 4 {
			callers.Go(func() {
				const runs = 6
				var pending [runs]pipeline.Pending
				var got [runs][100]uint32
				for i := range runs {
					var err error
					pending[i], err = p.Start(t.Context(), given.With(testrig.Words(400, caller*runs+i)), returned.Into(got[i][:]))
					assert.NoError(t, err)
					assert.NoError(t, p.Run(t.Context(), given.With(nil)), "nobody takes this one's output")
				}
				for i, run := range slices.Backward(pending[:]) {
					assert.NoError(t, run.Wait(t.Context()))
					assert.Equal(t, tripled(testrig.Words(400, caller*runs+i)), got[i][:])
				}
			})
		}
		callers.Wait()
	})
}

func TestAWaitMayBeCancelledRepeatedOrLate(t *testing.T) {
	r := testrig.Open(t)
	p := r.Program(func(rec *pipeline.Recorder) { triple(rec, 1) })
	first, second := []uint32{0}, []uint32{0}
	run, err := p.Start(t.Context(), given.With([]uint32{1}), returned.Into(first))
	require.NoError(t, err)
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, run.Wait(cancelled), context.Canceled)
	require.NoError(t, run.Wait(t.Context()))

	later, err := p.Start(t.Context(), given.With([]uint32{2}), returned.Into(second))
	require.NoError(t, err)
	require.NoError(t, run.Wait(t.Context()))
	assert.Equal(t, []uint32{0}, second, "a second wait takes nothing from the run that has its memory now")

	_, err = p.Start(t.Context(), given.With(nil), returned.Into([]uint32{0})) // never waited for, and no leak
	require.NoError(t, err)
	require.NoError(t, p.Close())
	require.NoError(t, later.Wait(t.Context()))
	assert.Equal(t, []uint32{4, 7}, append(first, second...))
}

func TestMistakesWithInputsAndOutputs(t *testing.T) {
	r := testrig.Open(t)
	p := r.Program(func(rec *pipeline.Recorder) { triple(rec, 2, 3) })
	for want, args := range map[string][]pipeline.Arg{
		`no argument for the input "given"`:         nil,
		"7 values are more than":                    {given.With(make([]uint32, 7))},
		"do not have the shape [2 2]":               {given.With(make([]uint32, 3), 2, 2)},
		"the shape [3 2] does not lie within [2 3]": {given.With(nil), returned.Into(make([]uint32, 6), 3, 2)},
		"the shape [2] does not lie within":         {given.With(make([]uint32, 2), 2)},
		"the zero value":                            {pipeline.Input[uint32]{}.With(nil)},
	} {
		assert.ErrorContains(t, p.Run(t.Context(), args...), want)
	}
	for want, body := range map[string]func(*pipeline.Recorder){
		"declared twice":             func(rec *pipeline.Recorder) { given.Declare(rec, 1); given.Declare(rec, 1) },
		"cannot have the shape [-1]": func(rec *pipeline.Recorder) { given.Declare(rec, -1) },
		"has 5 axes":                 func(rec *pipeline.Recorder) { given.Declare(rec, 1, 1, 1, 1, 1) },
		"before anything writes it":  func(rec *pipeline.Recorder) { returned.Declare(rec, 1) },
		"inside Split": func(rec *pipeline.Recorder) {
			rec.Split(func(rec *pipeline.Recorder, _ pipeline.Limit) { given.Declare(rec, 1) })
		},
	} {
		assert.ErrorContains(t, r.Do(t.Context(), body), want)
	}
}
