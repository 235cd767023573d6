package memory_test

import (
	"bytes"
	"io"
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

func cardWithAllocationsOf(t *testing.T, bytes int64) scoria.Option {
	layout := simulate.NVIDIA()
	layout.Limits.AllocationBytes = uint64(bytes)
	return testrig.Simulate(t, layout)
}

func TestWritesAndCopiesFollowTheDriversBudget(t *testing.T) {
	r := testrig.Open(t, scoriatest.Simulate(t, scoriatest.NVIDIA))
	r.Layer.SetBudget(cardHeap, 8*link)
	r.Memory().ExpireBudgetReading()
	want := testrig.Words(6*link, 1)
	r.From(want, memory.State)
	src, dst := r.From(want, memory.State), r.New(6*link, memory.BufferOptions{})
	assert.LessOrEqual(t, r.Layer.Counts().HeapBytes[cardHeap], int64(8*link))

	r.Layer.SetBudget(cardHeap, 2*link)
	r.Memory().ExpireBudgetReading()
	require.NoError(t, memory.Copy(t.Context(), dst, src))
	assert.LessOrEqual(t, r.Layer.Counts().HeapBytes[cardHeap], int64(2*link))
	r.Holds(dst, want)
}

func TestACopyTakesWhatTheDriverReallyGives(t *testing.T) {
	layout := simulate.NVIDIA()
	layout.Heaps[cardHeap].Bytes = 64 * link
	r := testrig.Open(t, testrig.Simulate(t, layout))
	r.Layer.Occupy(cardHeap, 64*link)
	want := testrig.Words(4*link, 1)
	src, dst := r.From(want, memory.State), r.New(4*link, memory.BufferOptions{})
	for range 20 {
		require.ErrorAs(t, memory.Copy(t.Context(), dst, src), new(*memory.OutOfMemoryError))
	}
	r.Layer.Occupy(cardHeap, 63*link)
	require.NoError(t, memory.Copy(t.Context(), dst, src))
	r.Holds(dst, want)
}

func TestAStepOfSeveralAllocationsFitsTheBudgetExactly(t *testing.T) {
	const operand = 3 * link / 5 / 256 * 256
	for _, strategy := range only(memory.Adaptive, memory.Streaming(link)) {
		r := testrig.Open(t, cardWithAllocationsOf(t, link), scoria.WithStrategy(strategy), scoria.WithBudget(2*operand+256))
		want := testrig.Words(operand, 1)
		// The small one holds a block that is mostly empty, so that all three must be packed.
		small, src, dst := r.From([]uint32{0}, memory.State), r.From(want, memory.State), r.New(operand, memory.BufferOptions{})
		require.NoError(t, r.Do(t.Context(), func(rec *pipeline.Recorder) {
			rec.Copy(dst, src)
			rec.Copy(small, dst.Range().Section(0, 4))
		}))
		r.Holds(dst, want)
		r.Holds(small, want[:1])
	}
}

func TestCompactionPacksBuffersIntoSeveralAllocations(t *testing.T) {
	const unit = link / 32
	for _, strategy := range only(memory.Aggressive, memory.Pool(2*link)) {
		r := testrig.Open(t, cardWithAllocationsOf(t, link), scoria.WithStrategy(strategy), scoria.WithBudget(2*link))
		// Each block holds 13, 9 and 9 units, which largest-first packing cannot put back.
		var all []*memory.Buffer
		for i, size := range []int64{13, 9, 9, 13, 9, 9} {
			all = append(all, r.From(testrig.Words(size*unit, i), memory.State))
		}
		if b, err := r.Memory().NewBuffer(2*unit, memory.BufferOptions{}); err == nil {
			defer func() { require.NoError(t, b.Close()) }()
		} else {
			require.ErrorAs(t, err, new(*memory.OutOfMemoryError))
		}
		require.NoError(t, r.Do(t.Context(), func(rec *pipeline.Recorder) {
			for _, b := range all {
				rec.Zero(b.Range().Section(0, 4))
			}
		}), "what fitted before the request still fits")
		for i, b := range all {
			r.Holds(b, append([]uint32{0}, testrig.Words(b.Size(), i)[1:]...))
		}
	}
}

func TestBindingsCannotStarveTransfers(t *testing.T) {
	for _, strategy := range only(memory.Adaptive, memory.Pool(8*link)) {
		r := testrig.Open(t, scoriatest.Simulate(t, scoriatest.NVIDIA), scoria.WithStrategy(strategy), scoria.WithPinnedLimit(units.MiB))
		want := testrig.Words(link, 1)
		b := r.From(want, memory.State)
		for {
			control, err := r.Memory().NewBuffer(4*units.KiB, memory.BufferOptions{Usage: memory.Binding})
			if err != nil {
				require.ErrorAs(t, err, new(*memory.OutOfMemoryError))
				break
			}
			t.Cleanup(func() { require.NoError(t, control.Close()) })
		}
		r.Holds(b, want)
	}
}

func TestWhatAFailedWriteLeftDoesNotChangeWhenTheBufferMoves(t *testing.T) {
	r := testrig.Open(t, scoria.WithStrategy(memory.Unified))
	b, seen := r.New(8, memory.BufferOptions{}), make([]uint32, 2)
	r.Holds(b, seen)
	require.ErrorIs(t, b.WriteFrom(t.Context(), 0, bytes.NewReader([]byte{1}), 8), io.ErrUnexpectedEOF)
	require.NoError(t, b.Read(t.Context(), 0, units.Cast[byte](seen)))
	require.NoError(t, r.Memory().SetStrategy(t.Context(), memory.Conservative))
	r.Holds(b, seen)
}

func TestMissingSourcesAndCallbacksAreRefused(t *testing.T) {
	b := testrig.Open(t).New(4, memory.BufferOptions{})
	assert.ErrorContains(t, b.View(t.Context(), memory.ReadOnly, nil), "no function")
	assert.ErrorContains(t, b.WriteFrom(t.Context(), 0, nil, 4), "no source")
}

func TestAViewLargerThanTheHostIsAnError(t *testing.T) {
	b := testrig.Open(t).New(1<<48, memory.BufferOptions{})
	assert.ErrorAs(t, b.View(t.Context(), memory.ReadOnly, func([]byte) error { return nil }), new(*memory.OutOfMemoryError))
}

func TestAPagedProgramsTemporariesDoNotBlockAResidentStrategy(t *testing.T) {
	r := testrig.Open(t, scoria.WithStrategy(memory.Conservative), scoria.WithBudget(5*link))
	want := testrig.Words(link, 1)
	b, double := r.From(want, memory.State), testkernels.MixParams{Scale: 2}
	p := r.Program(func(rec *pipeline.Recorder) {
		last := b
		for range 8 {
			next := memory.Placeholder(link, memory.Activations, "")
			testrig.Mix(rec, double, last, next)
			last = next
		}
		testrig.Mix(rec, double, last, b)
	})
	require.NoError(t, p.Run(t.Context()))
	require.NoError(t, r.Memory().SetStrategy(t.Context(), memory.Aggressive))
	r.New(2*link, memory.BufferOptions{})
	require.NoError(t, p.Run(t.Context()))
	for range 2 * 9 {
		double.Apply(want, want)
	}
	r.Holds(b, want)
}
