package tests

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/testing/testkernels"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/vk"
)

const sharedRowWords = 64

// sharedStream has a pass that keeps no state and one that adds to a total on each device, and counts what it reads.
type sharedStream struct {
	*pipeline.Stream
	t              *testing.T
	words          []uint32
	read           atomic.Int64
	mapping, sums  *pipeline.Pass
	totals         []*memory.Buffer
	totalArguments []pipeline.Arg
}

var sharedMix = testkernels.MixParams{Scale: 3, Add: 7}

func newSharedStream(t *testing.T, pair *testrig.Pair, rows int64, options pipeline.StreamOptions) *sharedStream {
	s := &sharedStream{t: t, words: testrig.Words(4*sharedRowWords*rows, 1)}
	var err error
	s.Stream, err = pair.NewStream(pipeline.Rows{Source: s, Count: rows, Bytes: 4 * sharedRowWords}, options)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, s.Close()) })
	total := memory.Placeholder(4, memory.Persistent, "total")
	for device, r := range pair.Rigs {
		s.totals = append(s.totals, r.New(4, memory.BufferOptions{}))
		s.totalArguments = append(s.totalArguments, pipeline.Bind(total, s.totals[device]))
	}
	s.mapping = s.NewPass(4*sharedRowWords, func(r *pipeline.Recorder, c pipeline.Chunk) {
		testrig.Mix(r, sharedMix, c.Input.Section(4*sharedRowWords*int64(c.Before), c.Output.Size), c.Output)
	})
	s.sums = s.NewPass(4, func(r *pipeline.Recorder, c pipeline.Chunk) {
		r.Dispatch(r.Load(pipeline.Shader{SPIRV: testkernels.Rows}), pipeline.Items(c.Rows), uint32(sharedRowWords), c.Input, c.Output, c.FirstRow, total)
	})
	return s
}

func (s *sharedStream) ReadAt(dst []byte, offset int64) (int, error) {
	s.read.Add(int64(len(dst)))
	return bytes.NewReader(units.Cast[byte](s.words)).ReadAt(dst, offset)
}

// checkMapping returns the bytes that the pass read from the source.
func (s *sharedStream) checkMapping() int64 {
	s.t.Helper()
	want := make([]uint32, len(s.words))
	sharedMix.Apply(s.words, want)
	var out bytes.Buffer
	require.NoError(s.t, s.mapping.Run(s.t.Context(), &out))
	require.True(s.t, bytes.Equal(units.Cast[byte](want), out.Bytes()), "the outputs differ")
	return s.read.Swap(0)
}

// checkSums is checkMapping for the other pass, on some devices.
func (s *sharedStream) checkSums(devices ...int) int64 {
	s.t.Helper()
	want, left := make([]uint32, len(s.words)/sharedRowWords), uint32(0)
	for i, word := range s.words {
		want[i/sharedRowWords], left = want[i/sharedRowWords]+word, left+word
	}
	for row := range want {
		want[row] += uint32(row)
	}
	for _, device := range devices {
		require.NoError(s.t, s.totals[device].Write(s.t.Context(), 0, make([]byte, 4)))
	}
	got := make([]uint32, len(want))
	require.NoError(s.t, s.sums.Run(s.t.Context(), pipeline.SliceWriter(got), s.totalArguments...))
	require.True(s.t, slices.Equal(want, got), "the outputs differ")
	for _, device := range devices {
		total := make([]uint32, 1)
		require.NoError(s.t, s.totals[device].Read(s.t.Context(), 0, units.Cast[byte](total)))
		left -= total[0]
	}
	require.Zero(s.t, left, "the totals do not add up")
	return s.read.Swap(0)
}

func TestSeveralDevicesGiveTheAnswerOfOne(t *testing.T) {
	pair := testrig.OpenPair(t)
	require.NotEqual(t, pair.Rigs[0].Info().Name, pair.Rigs[1].Info().Name)
	for _, rows := range []int64{0, 1, 65, 1001} {
		var done []int64
		var times pipeline.Times
		s := newSharedStream(t, pair, rows, pipeline.StreamOptions{
			Progress: func(rows int64) { done = append(done, rows) }, Report: func(report pipeline.Times) { times = report },
		})
		s.checkMapping()
		if rows > 0 {
			assert.True(t, slices.IsSorted(done) && done[len(done)-1] == rows, done)
			assert.Len(t, done, int(units.DivideUp(rows, s.ChunkRows())))
			assert.Positive(t, times.Total)
		}
		s.checkSums(0, 1)
	}
	newSharedStream(t, pair, 500, pipeline.StreamOptions{Halo: 3, MaxChunkRows: 50}).checkMapping()
	shares := pair.Shares()
	assert.InDelta(t, 1, shares[0].Fraction+shares[1].Fraction, 1e-12)
	assert.Positive(t, shares[0].Fraction*shares[1].Fraction)
}

func TestSeveralDevicesShareByTheirSpeeds(t *testing.T) {
	for slow := range 2 {
		pair := testrig.OpenPair(t)
		pair.Slow(slow)
		newSharedStream(t, pair, 1000, pipeline.StreamOptions{MaxChunkRows: 10}).checkMapping()
		assert.Positive(t, pair.Shares()[slow].Fraction)
		assert.Less(t, pair.Shares()[slow].Fraction, 0.35)
	}
}

func TestSeveralDevicesKeepMoreThanEitherCanHold(t *testing.T) {
	const rows, size = 4096, 4096 * 4 * sharedRowWords
	pair := testrig.OpenPair(t, scoria.WithBudget(size/2))
	s := newSharedStream(t, pair, rows, pipeline.StreamOptions{})
	assert.EqualValues(t, size, s.checkSums(0, 1))
	// How the first passes fall is a matter of timing. But a device that has room keeps what it takes.
	read := int64(size)
	for pass := 0; pass < 100 && read >= size/2; pass++ {
		read = s.checkSums(0, 1)
	}
	assert.Less(t, read, int64(size/2))
}

func TestSeveralDevicesFollowABudgetThatFallsMidway(t *testing.T) {
	pair := testrig.OpenPair(t)
	pair.Slow(1)
	s := newSharedStream(t, pair, 8192, pipeline.StreamOptions{Progress: func(int64) {
		assert.NoError(t, pair.Rigs[1].Memory().SetBudget(t.Context(), 300*units.KiB))
	}})
	s.checkMapping()
	wide := s.ChunkRows()
	s.checkSums(0, 1)
	assert.LessOrEqual(t, s.ChunkRows(), wide)
	assert.LessOrEqual(t, pair.Rigs[1].Stats().LiveBytes, int64(300*units.KiB))
}

func TestSeveralDevicesLoseNothingWithOne(t *testing.T) {
	for lost, submissions := range []int{0, 7} {
		var log bytes.Buffer
		pair := testrig.OpenPair(t, scoria.WithLogger(slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelWarn}))))
		s := newSharedStream(t, pair, 1000, pipeline.StreamOptions{MaxChunkRows: 50})
		pair.Lose(lost, submissions)
		s.checkMapping()
		s.checkSums(1 - lost)
		assert.Equal(t, []bool{true, false}, []bool{pair.Shares()[lost].Lost, pair.Shares()[1-lost].Lost})
		assert.Equal(t, submissions > 0, pair.Shares()[lost].Fraction > 0)
		assert.Equal(t, 1, strings.Count(log.String(), "work handed over"), log.String())
		require.NoError(t, pair.Err())

		pair.Lose(1-lost, 2)
		err := s.mapping.Run(t.Context(), io.Discard)
		assert.ErrorIs(t, err, vk.ErrDeviceLost)
		assert.ErrorContains(t, err, pair.Rigs[1-lost].Info().Name)
		assert.ErrorIs(t, pair.Err(), vk.ErrDeviceLost)
	}
}

func TestSeveralDevicesNameTheOneThatWasLostWithItsState(t *testing.T) {
	pair := testrig.OpenPair(t)
	s := newSharedStream(t, pair, 1000, pipeline.StreamOptions{MaxChunkRows: 50})
	pair.Lose(1, 5)
	err := s.sums.Run(t.Context(), nil, s.totalArguments...)
	assert.ErrorIs(t, err, vk.ErrDeviceLost)
	assert.ErrorIs(t, err, pipeline.ErrPartlyRun)
	assert.ErrorContains(t, err, pair.Rigs[1].Info().Name)
	s.checkSums(0)
}

func TestSeveralDevicesStopTogether(t *testing.T) {
	pair, progress := testrig.OpenPair(t), func() {}
	s := newSharedStream(t, pair, 1000, pipeline.StreamOptions{MaxChunkRows: 5, Progress: func(int64) { progress() }})
	assert.ErrorIs(t, s.mapping.Run(t.Context(), pipeline.SliceWriter(make([]uint32, 1000))), io.ErrShortWrite)
	assert.ErrorContains(t, s.sums.Run(t.Context(), nil, s.totalArguments[0]), pair.Rigs[1].Info().Name+": pipeline: the run has no argument")
	ctx, cancel := context.WithCancel(t.Context())
	progress = cancel
	assert.ErrorIs(t, s.mapping.Run(ctx, io.Discard), context.Canceled)
	s.checkMapping()

	panicking := s.NewPass(0, func(_ *pipeline.Recorder, c pipeline.Chunk) {
		if c.Device == 1 {
			panic("the body")
		}
	})
	assert.PanicsWithValue(t, "the body", func() { _ = panicking.Run(t.Context(), nil) })

	s = newSharedStream(t, pair, 1000, pipeline.StreamOptions{MaxChunkRows: 5, Progress: func(int64) { progress() }})
	progress = func() { assert.NoError(t, s.Close()) }
	assert.ErrorIs(t, s.mapping.Run(t.Context(), io.Discard), memory.ErrClosed)
}

func TestAGroupRefusesMisuse(t *testing.T) {
	one, closed := testrig.Open(t).Device, testrig.Open(t).Device
	withClosed, err := scoria.NewGroup(one, closed)
	require.NoError(t, errors.Join(err, closed.Close()))
	assert.ErrorIs(t, withClosed.Err(), memory.ErrClosed)
	assert.ErrorContains(t, withClosed.Err(), "device 1 of the group")
	for cause, devices := range map[string][]*scoria.Device{
		"needs a device": nil, "did not come from": {one, nil}, "the same one": {one, one}, "used after Close": {closed},
	} {
		_, err := scoria.NewGroup(devices...)
		assert.ErrorContains(t, err, cause)
	}
	for _, g := range []*scoria.Group{nil, {}} {
		_, err := g.NewStream(pipeline.RowsOf([]uint32{1}, 1), pipeline.StreamOptions{})
		assert.ErrorContains(t, err, "NewGroup")
		assert.Empty(t, g.Shares())
	}

	alone, err := scoria.NewGroup(one)
	require.NoError(t, err)
	_, err = alone.NewStream(pipeline.Rows{}, pipeline.StreamOptions{})
	assert.ErrorContains(t, err, "no source")
	s, err := alone.NewStream(pipeline.RowsOf([]uint32{1}, 1), pipeline.StreamOptions{})
	require.NoError(t, err)
	require.NoError(t, errors.Join(s.NewPass(0, func(*pipeline.Recorder, pipeline.Chunk) {}).Run(t.Context(), nil), s.Close()))
	assert.Equal(t, []scoria.Share{{Fraction: 1}}, alone.Shares())
}
