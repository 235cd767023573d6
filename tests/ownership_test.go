package tests

import (
	"bytes"
	"errors"
	"runtime"
	"runtime/debug"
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

func TestNoNewBufferShowsAnothersBytes(t *testing.T) {
	const size = 40 * units.KiB
	testrig.Each(t, testrig.Strategies(units.MiB), units.MiB, func(t *testing.T, r *testrig.Rig) {
		for _, usage := range []memory.Usage{memory.Weights, memory.Activations, memory.State, memory.Persistent, memory.Binding, memory.Transfer} {
			old := r.From(testrig.Words(size, 1), usage)
			require.NoError(t, r.Mix(triple, old, memory.Placeholder(size, memory.Scratch, "")))
			require.NoError(t, old.Close())
			// A kernel reads it first, and the host second.
			fresh, got := r.New(size, memory.BufferOptions{Usage: usage}), make([]uint32, size/4)
			require.NoError(t, r.Do(t.Context(), func(rec *pipeline.Recorder) { testrig.Mix(rec, triple, fresh, returned.Declare(rec, size/4)) }, returned.Into(got)))
			require.True(t, slices.Equal(got, make([]uint32, size/4)), usage)
			r.Holds(fresh, got)
			require.NoError(t, fresh.Close())
		}
	})
}

func TestAnOutputNeverShowsAnEarlierRunsBytes(t *testing.T) {
	r := testrig.Open(t)
	words, got := testrig.Words(1024, 1), make([]uint32, 256)
	source := r.From(words, memory.State)
	whole := r.Program(func(rec *pipeline.Recorder) { testrig.Mix(rec, triple, source, returned.Declare(rec, 256)) })
	middle := r.Program(func(rec *pipeline.Recorder) {
		testrig.SplitMix(rec, triple, source.Range().Section(0, 256), returned.Declare(rec, 256).Section(256, 256))
	})
	require.NoError(t, whole.Run(t.Context(), returned.Into(got)))
	require.NoError(t, middle.Run(t.Context(), returned.Into(got)))
	assert.Equal(t, slices.Concat(make([]uint32, 64), tripled(words[:64]), make([]uint32, 128)), got)
	assert.Equal(t, 2, must(whole.Plan()).Steps, "an output that is written whole is not zeroed")
}

func TestASliceKeptPastAViewIsAStaleCopy(t *testing.T) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	r, words := testrig.Open(t, scoriatest.Simulate(t, scoriatest.NVIDIA)), testrig.Words(units.MiB, 1)
	b := r.From(words, memory.State)
	var kept []byte
	require.NoError(t, b.View(t.Context(), memory.ReadWrite, func(bytes []byte) error { kept = bytes; return nil }))
	runtime.GC()
	assert.True(t, slices.Equal(words, units.Cast[uint32](kept)))
	assert.Equal(t, len(kept), cap(kept))
	clear(kept)
	r.Holds(b, words)
}

func TestTheGarbageCollectorFreesNoDeviceMemory(t *testing.T) {
	r, words := testrig.Open(t, scoriatest.Simulate(t, scoriatest.NVIDIA)), testrig.Words(units.MiB, 1)
	out := r.New(units.MiB, memory.BufferOptions{})
	func() { // the simulated device holds the run back until it is waited for
		forgotten := must(scoria.From(r.Device, words, scoria.WithLabel("forgotten")))
		must(must(r.Record(func(rec *pipeline.Recorder) { testrig.Mix(rec, triple, forgotten, out) })).Start(t.Context()))
	}()
	before := r.Layer.Counts().LiveObjects
	for range 3 {
		runtime.GC()
		runtime.Gosched()
	}
	assert.Equal(t, before, r.Layer.Counts().LiveObjects)
	r.Holds(out, tripled(words))
	assert.ErrorContains(t, r.Close(), "forgotten")
}

func TestAChunksOutputNeverShowsAnEarlierPasssBytes(t *testing.T) {
	r, words := testrig.Open(t), testrig.Words(512, 1)
	stream := must(r.Runtime().NewStream(pipeline.RowsOf(words, 128), pipeline.StreamOptions{}))
	whole := stream.NewPass(512, func(r *pipeline.Recorder, c pipeline.Chunk) { r.Copy(c.Output, c.Input) })
	start := stream.NewPass(511, func(r *pipeline.Recorder, c pipeline.Chunk) { r.Copy(c.Output.Section(0, 5), c.Input.Section(0, 5)) })
	var got bytes.Buffer
	require.NoError(t, errors.Join(whole.Run(t.Context(), nil), start.Run(t.Context(), &got), stream.Close()))
	assert.Equal(t, slices.Concat(units.Cast[byte](words)[:5], make([]byte, 506)), got.Bytes())
}

func TestLookingAtPinnedMemoryLeavesTheHostItsTurn(t *testing.T) {
	testrig.Each(t, []memory.Strategy{memory.Adaptive}, 0, func(t *testing.T, r *testrig.Rig) {
		ctx, target := t.Context(), r.New(12, memory.BufferOptions{})
		for _, pinned := range []*memory.Pinned{must(r.Memory().NewPinned(12)), must(r.Memory().Import(make([]byte, 12)))} {
			values, b := must(memory.Elements[uint32](ctx, pinned)), pinned.Range().Buffer
			values[0] = 1
			r.Holds(b, []uint32{1, 0, 0})
			require.NoError(t, errors.Join(b.View(ctx, memory.ReadOnly, func([]byte) error { return nil }), b.Write(ctx, 4, []byte{2})))
			values[2] = 3
			require.NoError(t, errors.Join(memory.Copy(ctx, target, pinned), pinned.Close()))
			r.Holds(target, []uint32{1, 2, 3})
		}
	})
}

func TestAnIdleProgramGivesUpTheRoomOfItsBindings(t *testing.T) {
	r := testrig.Open(t, scoria.WithStrategy(memory.Conservative), scoria.WithPinnedLimit(units.MiB))
	// Each of these takes over a third of that room.
	small, large := pipeline.NewBinding[[10_000]uint32]("small"), pipeline.NewBinding[[20_000]uint32]("large")
	first, second := r.New(4, memory.BufferOptions{}), r.New(4, memory.BufferOptions{})
	idle := r.Program(func(rec *pipeline.Recorder) {
		testrig.Mix(rec, triple, small, first)
		testrig.Mix(rec, triple, small, second)
	})
	require.NoError(t, idle.Run(t.Context(), small.With([10_000]uint32{1})))
	require.NoError(t, r.Do(t.Context(), func(rec *pipeline.Recorder) { testrig.Mix(rec, triple, large, first) }, large.With([20_000]uint32{2})))
	r.Holds(first, []uint32{6})
	require.NoError(t, idle.Run(t.Context(), small.With([10_000]uint32{3})))
	r.Holds(second, []uint32{9})
}
