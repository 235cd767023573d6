package pipeline_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/driver/simulate"
	"github.com/scoria-gpu/scoria/internal/testing/testkernels"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/scoriatest"
)

const rowWords, rowBytes = 25, 4 * 25

// rowSums is a stream with one pass of the Rows kernel, and its own counting source.
type rowSums struct {
	*pipeline.Stream
	t     *testing.T
	rig   *testrig.Rig
	pass  *pipeline.Pass
	total *memory.Buffer
	words []uint32
	read  atomic.Int64
}

func newRowSums(t *testing.T, r *testrig.Rig, rows int64, options pipeline.StreamOptions) *rowSums {
	s := &rowSums{t: t, rig: r, words: testrig.Words(rows*rowBytes, 1), total: r.New(4, memory.BufferOptions{})}
	var err error
	s.Stream, err = r.Runtime().NewStream(pipeline.Rows{Source: s, Count: rows, Bytes: rowBytes}, options)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, s.Close()) })
	s.pass = s.NewPass(4, func(rec *pipeline.Recorder, c pipeline.Chunk) {
		kernel := rec.Load(pipeline.Shader{SPIRV: testkernels.Rows})
		rec.Dispatch(kernel, pipeline.Items(c.Rows), uint32(rowWords), c.Input, c.Output, c.FirstRow, s.total)
	})
	return s
}

func (s *rowSums) ReadAt(dst []byte, offset int64) (int, error) {
	s.read.Add(int64(len(dst)))
	return bytes.NewReader(units.Cast[byte](s.words)).ReadAt(dst, offset)
}

// check runs the pass, checks its results, and returns the bytes that it read from the source.
func (s *rowSums) check() int64 {
	s.t.Helper()
	want, total := make([]uint32, len(s.words)/rowWords), uint32(0)
	for i, word := range s.words {
		want[i/rowWords] += word
		total += word
	}
	for row := range want {
		want[row] += uint32(row)
	}
	var out bytes.Buffer
	require.NoError(s.t, s.total.Write(s.t.Context(), 0, make([]byte, 4)))
	require.NoError(s.t, s.pass.Run(s.t.Context(), &out))
	require.True(s.t, bytes.Equal(units.Cast[byte](want), out.Bytes()), "the outputs differ")
	s.rig.Holds(s.total, []uint32{total})
	return s.read.Swap(0)
}

func TestStreamCoversEveryRowOnce(t *testing.T) {
	testrig.Each(t, testrig.Strategies(units.MiB), 0, func(t *testing.T, r *testrig.Rig) {
		for _, rows := range []int64{0, 1, 150, 1001} {
			var progress int64
			s := newRowSums(t, r, rows, pipeline.StreamOptions{MaxChunkRows: 150, Progress: func(n int64) { progress = n }})
			s.check()
			s.check()
			assert.Equal(t, rows, progress)
			assert.Equal(t, min(rows, 150), s.ChunkRows())
		}
	})
}

func TestStreamThatFitsIsUploadedOnce(t *testing.T) {
	testrig.Each(t, append(testrig.Resident(units.MiB), memory.Adaptive), units.MiB, func(t *testing.T, r *testrig.Rig) {
		s := newRowSums(t, r, 7001, pipeline.StreamOptions{MaxChunkRows: 1000})
		assert.EqualValues(t, 7001*rowBytes, s.check())
		uploaded := r.Stats().UploadedBytes
		assert.Zero(t, s.check())
		assert.EqualValues(t, 4, r.Stats().UploadedBytes-uploaded, "only the total is written")
	})
}

func TestAdaptiveKeepsAFixedPartOfALargeStream(t *testing.T) {
	const rows, budget = 20_001, units.MiB
	testrig.Each(t, []memory.Strategy{memory.Adaptive}, budget, func(t *testing.T, r *testrig.Rig) {
		s := newRowSums(t, r, rows, pipeline.StreamOptions{})
		assert.EqualValues(t, rows*rowBytes, s.check())
		again := s.check()
		assert.Less(t, again, int64(rows*rowBytes-budget/2))
		assert.Equal(t, again, s.check())
	})
}

func TestStreamingPeakDoesNotGrowWithTheData(t *testing.T) {
	testrig.Each(t, []memory.Strategy{memory.Streaming(testrig.Chunk)}, 256*units.KiB, func(t *testing.T, r *testrig.Rig) {
		var peaks, lives []int64
		for _, rows := range []int64{1000, 10_000} {
			s := newRowSums(t, r, rows, pipeline.StreamOptions{})
			s.check()
			assert.LessOrEqual(t, s.ChunkRows()*rowBytes, int64(testrig.Chunk))
			peaks, lives = append(peaks, r.Stats().PeakDeviceBytes), append(lives, r.Stats().LiveBytes)
			require.NoError(t, errors.Join(s.Close(), s.total.Close()))
		}
		assert.Equal(t, peaks[0], peaks[1])
		assert.Equal(t, lives[0], lives[1])
		assert.Less(t, lives[0], int64(4*testrig.Chunk))
	})
}

func TestStreamSurvivesABudgetThatKeepsHalving(t *testing.T) {
	testrig.Each(t, testrig.Spilling(), 512*units.KiB, func(t *testing.T, r *testrig.Rig) {
		budget, next := int64(512*units.KiB), int64(0)
		s := newRowSums(t, r, 6001, pipeline.StreamOptions{MaxChunkRows: 500, Progress: func(rows int64) {
			assert.LessOrEqual(t, r.Stats().ReservedBytes, budget)
			if rows > next && budget > 32*units.KiB {
				budget, next = budget/2, next+1500
				require.NoError(t, r.Memory().SetBudget(t.Context(), budget))
			}
		}})
		s.check()
		assert.EqualValues(t, 32*units.KiB, budget)
		s.check()
	})
}

func TestStreamKeepsChunksAgainWhenRoomReturns(t *testing.T) {
	r := testrig.Open(t, scoria.WithBudget(4*units.MiB))
	s := newRowSums(t, r, 5000, pipeline.StreamOptions{})
	require.NoError(t, r.Memory().SetBudget(t.Context(), 16*units.KiB))
	s.check()
	small := s.ChunkRows()
	require.NoError(t, r.Memory().SetBudget(t.Context(), 4*units.MiB))
	s.check()
	assert.Zero(t, s.check())
	assert.Greater(t, s.ChunkRows(), small)
}

func TestStreamReportsAShortSource(t *testing.T) {
	testrig.Each(t, testrig.Strategies(units.MiB), 0, func(t *testing.T, r *testrig.Rig) {
		s := newRowSums(t, r, 400, pipeline.StreamOptions{MaxChunkRows: 100})
		whole := s.words
		s.words = whole[:250*rowWords]
		err := s.pass.Run(t.Context(), nil)
		assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
		assert.ErrorContains(t, err, "byte 25000")
		s.words = whole
		s.check()
	})
}

func TestStreamRefusesABudgetTooSmallForOneRow(t *testing.T) {
	testrig.Each(t, testrig.Spilling(), 512, func(t *testing.T, r *testrig.Rig) {
		var full *memory.OutOfMemoryError
		require.ErrorAs(t, newRowSums(t, r, 100, pipeline.StreamOptions{}).pass.Run(t.Context(), nil), &full)
		assert.Contains(t, full.Error(), "one row of 100 B")
	})
}

func TestStreamTooLargeToStayResidentIsRefusedBeforeItIsRead(t *testing.T) {
	testrig.Each(t, testrig.Resident(64*units.KiB), 64*units.KiB, func(t *testing.T, r *testrig.Rig) {
		s := newRowSums(t, r, 1000, pipeline.StreamOptions{})
		assert.ErrorAs(t, s.pass.Run(t.Context(), nil), new(*memory.OutOfMemoryError))
		assert.Zero(t, s.read.Load())
	})
}

func TestStreamStopsWhenCancelledOrClosed(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	s := newRowSums(t, testrig.Open(t), 1000, pipeline.StreamOptions{MaxChunkRows: 100, Progress: func(int64) { cancel() }})
	assert.ErrorIs(t, s.pass.Run(ctx, nil), context.Canceled)
	assert.EqualValues(t, 100*rowBytes, s.read.Load())
	s.check()
	require.NoError(t, s.Close())
	assert.ErrorIs(t, s.pass.Run(t.Context(), nil), memory.ErrClosed)
}

func TestStreamHalvesAChunkThatExceedsTheDevicesLimits(t *testing.T) {
	layout := simulate.NVIDIA()
	layout.Limits.StorageBindingBytes = 64 * units.KiB
	s, err := testrig.Open(t, testrig.Simulate(t, layout)).Runtime().NewStream(pipeline.RowsOf(make([]uint32, 1000), 1), pipeline.StreamOptions{})
	require.NoError(t, err)
	require.NoError(t, s.NewPass(0, func(rec *pipeline.Recorder, c pipeline.Chunk) {
		testrig.Mix(rec, testkernels.MixParams{Scale: 1}, c.Input, temporary(256*int64(c.Rows)))
	}).Run(t.Context(), nil))
	assert.EqualValues(t, 250, s.ChunkRows())
	require.NoError(t, s.Close())
}

func TestANarrowPassFitsBesideTheOutputRingOfAWideOne(t *testing.T) {
	testrig.Each(t, testrig.Spilling(), 8*units.KiB, func(t *testing.T, r *testrig.Rig) {
		s := newRowSums(t, r, 256, pipeline.StreamOptions{})
		wide := s.NewPass(rowBytes, func(rec *pipeline.Recorder, c pipeline.Chunk) { rec.Zero(c.Output) })
		s.check()
		var out bytes.Buffer
		require.NoError(t, wide.Run(t.Context(), &out))
		assert.True(t, bytes.Equal(make([]byte, 256*rowBytes), out.Bytes()))
	})
}

func TestAStreamStaysAFewChunksAheadOfTheDevice(t *testing.T) {
	r := testrig.Open(t, scoriatest.Simulate(t, scoriatest.NVIDIA)) // whose submissions run only when waited for
	var furthest int
	s := newRowSums(t, r, 2000, pipeline.StreamOptions{MaxChunkRows: 100, Progress: func(int64) { furthest = max(furthest, r.Layer.Counts().HeldSubmits) }})
	s.check()
	furthest = 0
	require.NoError(t, s.pass.Run(t.Context(), nil))
	assert.Positive(t, furthest)
	assert.LessOrEqual(t, furthest, 4)
}
