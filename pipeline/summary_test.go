package pipeline_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/testing/testkernels"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
)

func TestSummaryAddsUpARecordingWithoutCompilingOrAllocating(t *testing.T) {
	const size = 8 * units.MiB
	g := testrig.Open(t, scoria.WithBudget(units.MiB))
	profiler, err := g.Runtime().StartProfiler()
	require.NoError(t, err)
	summary, err := g.Runtime().Summarize(func(r *pipeline.Recorder) {
		from := memory.Placeholder(size, memory.State, "in")
		for range 4 {
			to := memory.Placeholder(size, memory.Activations, "h")
			testrig.Mix(r, testkernels.MixParams{}, from, to)
			from = to
		}
		r.Zero(memory.Placeholder(4096, memory.State, "aside"))
	})
	require.NoError(t, err)
	assert.Equal(t, pipeline.Summary{Steps: 5, Barriers: 3, Bytes: 8*size + 4096, PeakBytes: 3*size + 4096}, summary)
	assert.Zero(t, g.Stats().DriverAllocations)
	profile, err := profiler.Stop(t.Context())
	require.NoError(t, err)
	require.Len(t, profile.Spans, 1)
	assert.Equal(t, "record", profile.Spans[0].Name)

	_, err = g.Runtime().Summarize(func(r *pipeline.Recorder) { r.Zero(nil) })
	assert.ErrorContains(t, err, "nil")
}

func TestSummaryOfAPassCoversAllItsRows(t *testing.T) {
	const rowBytes = 1024
	rt := testrig.Open(t).Runtime()
	summarize := func(rows int64) pipeline.Summary {
		source := pipeline.RowsOf([]uint32{0}, 1).Source // never read
		stream, err := rt.NewStream(pipeline.Rows{Source: source, Count: rows, Bytes: rowBytes}, pipeline.StreamOptions{MaxChunkRows: 4})
		require.NoError(t, err)
		summary, err := stream.NewPass(rowBytes, func(r *pipeline.Recorder, c pipeline.Chunk) {
			testrig.Mix(r, testkernels.MixParams{}, c.Input, c.Output)
		}).Summarize()
		require.NoError(t, err)
		require.NoError(t, stream.Close())
		return summary
	}
	assert.Equal(t, pipeline.Summary{Steps: 3, Bytes: 2 * 10 * rowBytes, PeakBytes: (10 + 4) * rowBytes}, summarize(10))
	assert.EqualValues(t, math.MaxInt64, summarize(math.MaxInt64/rowBytes).Bytes)
}
