package pipeline_test

import (
	"bytes"
	"io"
	"testing"
	"time"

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

// throughTemporary records out = mix(set(weights), out), with the weights in a file. Run replays it and checks.
func throughTemporary(t *testing.T, r *testrig.Rig, size int64) (run func()) {
	words, want := testrig.Words(size, 1), testrig.Words(size, 2)
	weights := r.New(size, memory.BufferOptions{Source: bytes.NewReader(units.Cast[byte](words))})
	out, between := r.From(want, memory.State), make([]uint32, len(words))
	set.Apply(words, between)
	p := r.Program(func(rec *pipeline.Recorder) {
		next := temporary(size)
		testrig.SplitMix(rec, set, weights, next)
		testrig.SplitMix(rec, mix, next, out)
	})
	return func() {
		require.NoError(t, p.Run(t.Context()))
		mix.Apply(between, want)
		r.Holds(out, want)
	}
}

func TestOperandsTenTimesTheBudgetAreSplit(t *testing.T) {
	testrig.Each(t, testrig.Spilling(), 4*block, func(t *testing.T, r *testrig.Rig) {
		run := throughTemporary(t, r, 40*block+20)
		run()
		run()
	})
}

func smallLimits(t *testing.T) scoria.Option {
	layout := simulate.NVIDIA()
	layout.Limits.StorageBindingBytes, layout.Limits.AllocationBytes = 4*block, 16*block
	return testrig.Simulate(t, layout)
}

func TestOperandsAboveTheDevicesLimitsAreSplit(t *testing.T) {
	for _, strategy := range testrig.Strategies(4 * units.MiB) {
		for _, size := range []int64{10*block + 4, 40*block + 4} {
			r := testrig.Open(t, smallLimits(t), scoria.WithStrategy(strategy))
			run := throughTemporary(t, r, size)
			run()
			uploaded := r.Stats().UploadedBytes
			run()
			if strategy != memory.Conservative && strategy != memory.Streaming(testrig.Chunk) {
				assert.Equal(t, uploaded, r.Stats().UploadedBytes, "%v keeps what fits", strategy)
			}
		}
	}
}

func TestStreamingsPeakDoesNotGrowWithItsOperands(t *testing.T) {
	for _, size := range []int64{8 * block, 80 * block} {
		r := testrig.Open(t, scoriatest.Simulate(t, scoriatest.NVIDIA), scoria.WithStrategy(memory.Streaming(block)))
		throughTemporary(t, r, size)()
		assert.LessOrEqual(t, r.Stats().PeakDeviceBytes, int64(12*block))
	}
}

func TestAKernelThatCannotBeSplitNamesTheNeedAndTheLimit(t *testing.T) {
	r := testrig.Open(t, smallLimits(t), scoria.WithBudget(2*block))
	b := r.From(testrig.Words(5*block, 0), memory.State)
	assert.ErrorContains(t, r.Mix(mix, b, b), "has 81920 bytes (80 KiB), and the device binds at most 65536")
	part := b.Range().Section(block, 3*block)
	assert.ErrorContains(t, r.Mix(mix, part, part), "cannot be split, kernel mix, needs 48 KiB, and the budget is 32 KiB")
	r.Holds(b, testrig.Words(5*block, 0))
}

func TestAnArgumentMayBeAViewOfABufferAboveTheBudget(t *testing.T) {
	testrig.Each(t, testrig.Spilling(), 2*block, func(t *testing.T, r *testrig.Rig) {
		want := testrig.Words(8*block, 0)
		b, part := r.From(want, memory.State), memory.Placeholder(block, memory.State, "part")
		p := r.Program(func(rec *pipeline.Recorder) { testrig.Mix(rec, mix, part, part) })
		for offset := int64(0); offset <= 7*block; offset += block / 2 { // each overlaps the last
			require.NoError(t, testrig.Started(p.Start(t.Context(), pipeline.Bind(part, b.Range().Section(offset, block)))))
			words := want[offset/4:][:block/4]
			mix.Apply(words, words)
		}
		r.Holds(b, want)
	})
}

// sumOfLayers adds weights of twice the budget to one buffer, and returns the figures of a warm run.
func sumOfLayers(t *testing.T, r *testrig.Rig, mark func(memory.View) memory.View) (uploaded, staged int64) {
	const layers = 128
	out, want := r.New(block, memory.BufferOptions{}), make([]uint32, block/4)
	p := r.Program(func(rec *pipeline.Recorder) {
		for i := range layers {
			testrig.Mix(rec, add, mark(r.From(testrig.Words(block, i), memory.Weights)), out)
			testkernels.MixParams{Keep: 1, Scale: 2}.Apply(testrig.Words(block, i), want)
		}
	})
	require.NoError(t, p.Run(t.Context()))
	before := r.Stats()
	require.NoError(t, p.Run(t.Context()))
	after := r.Stats()
	r.Holds(out, want)
	return after.UploadedBytes - before.UploadedBytes, after.StagedBytes - before.StagedBytes
}

func TestWhatIsReadOnceIsReadInPlace(t *testing.T) {
	testrig.Each(t, []memory.Strategy{memory.Adaptive}, 64*block, func(t *testing.T, r *testrig.Rig) {
		uploaded, staged := sumOfLayers(t, r, pipeline.ReadOnce)
		assert.Zero(t, staged)
		assert.InDelta(t, 80*block, uploaded, 16*block, "most of the budget holds a fixed part")
	})
}

func TestWhatIsNotKeptComesOnTheTransferQueue(t *testing.T) {
	const piece = 256 * units.KiB
	r := testrig.Open(t, scoriatest.Simulate(t, scoriatest.NVIDIA), scoria.WithBudget(16*piece))
	weights, out := r.From(testrig.Words(32*piece, 0), memory.Weights), r.New(4, memory.BufferOptions{})
	p := r.Program(func(rec *pipeline.Recorder) {
		for i := range int64(32) {
			testrig.Mix(rec, add, weights.Range().Section(i*piece, piece), out)
		}
	})
	require.NoError(t, p.Run(t.Context()))
	before := r.Layer.Counts()
	require.NoError(t, p.Run(t.Context()))
	assert.InDelta(t, 22, r.Layer.Counts().TransferSubmits-before.TransferSubmits, 4)
}

func TestAStreamOfSlicesReportsItsTimes(t *testing.T) {
	testrig.Each(t, []memory.Strategy{memory.Streaming(block)}, 0, func(t *testing.T, r *testrig.Rig) {
		in := testrig.Words(10*block+8, 0)
		var times pipeline.Times
		stream, err := r.Runtime().NewStream(pipeline.RowsOf(in, 2), pipeline.StreamOptions{Report: func(got pipeline.Times) { times = got }})
		require.NoError(t, err)
		defer func() { require.NoError(t, stream.Close()) }()
		pass := stream.NewPass(8, func(rec *pipeline.Recorder, c pipeline.Chunk) { testrig.Mix(rec, set, c.Input, c.Output) })
		got, want := make([]uint32, len(in)), make([]uint32, len(in))
		require.NoError(t, pass.Run(t.Context(), pipeline.SliceWriter(got)))
		set.Apply(in, want)
		assert.Equal(t, want, got)
		for _, part := range []time.Duration{times.Reading, times.Uploading, times.Computing, times.Downloading} {
			assert.Positive(t, part)
			assert.Less(t, part, times.Total)
		}
		assert.Equal(t, times.Total, times.Computing+times.Stalled)

		assert.ErrorIs(t, pass.Run(t.Context(), pipeline.SliceWriter(got[1:])), io.ErrShortWrite)
		_, err = r.Runtime().NewStream(pipeline.RowsOf(in, 4), pipeline.StreamOptions{})
		assert.ErrorContains(t, err, "not whole rows of 4")
	})
}

func TestASplitBodyMayChooseAnotherKernelWhenCalledAgain(t *testing.T) {
	r := testrig.Open(t, scoria.WithStrategy(memory.Conservative))
	counter := r.New(4, memory.BufferOptions{})
	p := r.Program(func(rec *pipeline.Recorder) {
		rec.Split(func(rec *pipeline.Recorder, _ pipeline.Limit) { // its work exceeds every limit
			kernel := rec.Load(pipeline.Shader{SPIRV: testkernels.Mix, Constants: map[uint32]uint32{0: uint32(len(rec.Chosen("tile")))}})
			rec.Dispatch(kernel, pipeline.Items(1).WithWork(1e12), testkernels.MixParams{Keep: 1, Add: 1}, counter, counter)
		})
	})
	require.NoError(t, p.Run(t.Context()))
	r.Runtime().Choose("tile", "another")
	require.NoError(t, r.Memory().SetStrategy(t.Context(), memory.Adaptive))
	require.NoError(t, p.Run(t.Context()))
	r.Holds(counter, []uint32{2})
}
