package pipeline_test

import (
	"bytes"
	"encoding/json"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/base/clock"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
)

func TestAProfileHasEveryStepAndEveryLane(t *testing.T) {
	testrig.Each(t, []memory.Strategy{memory.Adaptive, memory.Conservative}, 0, func(t *testing.T, r *testrig.Rig) {
		const runs = 40
		start := clock.Now()
		profiler, err := r.Runtime().StartProfiler()
		require.NoError(t, err)
		_, err = r.Runtime().StartProfiler()
		require.ErrorContains(t, err, "being profiled already")
		ones, total := r.From([]uint32{1}, memory.Weights), r.New(4, memory.BufferOptions{})
		p := r.Program(func(rec *pipeline.Recorder) {
			rec.Zero(temporary(block))
			rec.Label("adding")
			testrig.Mix(rec, add, ones, total)
			testrig.Mix(rec, add, ones, total)
		})
		for range runs {
			_, err := p.Start(t.Context())
			require.NoError(t, err)
		}
		profile, err := profiler.Stop(t.Context())
		require.NoError(t, err)
		elapsed := clock.Since(start)
		require.NoError(t, p.Run(t.Context()))
		r.Holds(total, []uint32{2 * (runs + 1)})

		steps := map[string]int{}
		for _, k := range profile.Kernels {
			steps[k.Name] = k.Steps
		}
		assert.Equal(t, map[string]int{"mix": 2 * runs, "zero": runs}, steps)
		assert.Regexp(t, `(?m)^mix +80 +\d`, profile.String())
		assert.Positive(t, profile.Kernels[0].Total)
		for _, s := range profile.Spans {
			require.True(t, s.Start >= 0 && s.Duration >= 0 && s.Start+s.Duration <= elapsed, "%+v is not within %v", s, elapsed)
			require.Equal(t, s.Name == "mix", s.Label == "adding")
		}
		assert.Subset(t, tracksOf(t, profile), []string{"compute", "transfer", "host"})
		assert.True(t, slices.ContainsFunc(profile.Spans, func(s pipeline.Span) bool { return s.Name == "compile mix" }))

		_, err = r.Runtime().StartProfiler() // one that is never stopped leaks nothing
		require.NoError(t, err)
		require.NoError(t, p.Run(t.Context()))
	})
}

// tracksOf reads a profile's trace back, and checks that it has each span and that those of a track do not overlap.
func tracksOf(t *testing.T, profile *pipeline.Profile) (names []string) {
	var text bytes.Buffer
	require.NoError(t, profile.WriteTrace(&text))
	var trace struct {
		TraceEvents []struct {
			Ph      string
			Tid     int
			Ts, Dur float64
			Args    struct{ Name string }
		}
	}
	require.NoError(t, json.Unmarshal(text.Bytes(), &trace))
	ends := map[int]float64{}
	for _, e := range trace.TraceEvents {
		if e.Ph == "M" {
			names = append(names, e.Args.Name)
			continue
		}
		require.GreaterOrEqual(t, e.Ts, ends[e.Tid]-1e-4)
		ends[e.Tid] = e.Ts + e.Dur
	}
	assert.Len(t, trace.TraceEvents, len(names)+len(profile.Spans))
	return names
}
