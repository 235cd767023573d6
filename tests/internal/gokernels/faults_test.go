package gokernels

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/gpu"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
)

func faultOf(t *testing.T, err error) *gpu.Fault {
	t.Helper()
	var fault *gpu.Fault
	require.ErrorAs(t, err, &fault)
	return fault
}

func TestAFaultNamesItsLineAndTouchesNothing(t *testing.T) {
	r, grid := testrig.Open(t), scoria.Items(128)
	for _, c := range []struct {
		kind         mistake
		n            int64
		code, reason string
	}{
		{reading, 4, "x[0] = x[n]", "index out of range [4] with length 4"},
		{writing, 4, "x[n] = 1", "index out of range [4] with length 4"},
		{writing, -1, "x[n] = 1", "index out of range [-1]"},
		{writing, 1 << 32, "x[n] = 1", "index out of range [4294967296] with length 4"},
		{inArray, 3, "own[n] = 1", "index out of range [3] with length 3"},
		{inShared, 8, "shared[n] = 1", "index out of range [8] with length 8"},
		{inSlice, 2, "x[1:3][n] = 1", "index out of range [2] with length 2"},
		{slicing, 5, "x[n:][0] = 1", "slice bounds out of range"},
		{dividing, 0, "x[0] /= int32(n)", "integer divide by zero"},
		{shifting, -1, "x[0] = 1 << n", "negative shift amount"},
		{panicking, 0, "unlucky", "n is unlucky"},
		{adding, 64, "&x[n]", "index out of range [64] with length 4"},
		{looping, 1, "x[i] != 99", "index out of range [4] with length 4"},
	} {
		whole := filled(192, func(i int) int32 { return int32(100 + i) })
		b := testrig.From(t, r, whole...)
		onDevice := Blunder.Run(t.Context(), r.Device, grid, c.kind, c.n, scoria.As[int32](b.Slice(64, 68)))
		for _, err := range []error{onDevice, Blunder.OnCPU(t.Context(), grid, c.kind, c.n, slices.Clone(whole)[64:68])} {
			fault := faultOf(t, err)
			assert.Equal(t, []string{"blunder", "faults.go"}, []string{fault.Kernel, fault.File})
			assert.Contains(t, fault.Reason, c.reason)
			if text, err := os.ReadFile(fault.File); err == nil { // the GPU kit has no source
				assert.Contains(t, strings.Split(string(text), "\n")[fault.Line-1], c.code)
			}
		}
		assert.Equal(t, whole, testrig.Values(t, b), c.code)
	}
	b := testrig.From(t, r, []int32{0, 0}...)
	require.NoError(t, Blunder.Run(t.Context(), r.Device, grid, noMistake, 0, b))
	assert.Equal(t, []int32{0, 7}, testrig.Values(t, b))
	assert.Equal(t, "index out of range [0] with length 0", faultOf(t, Blunder.Run(t.Context(), r.Device, grid, writing, 0, testrig.From(t, r, []int32{}...))).Reason)
}

// lookup is a program that has another kernel with checks before the one that may fail.
func lookup(t *testing.T, r *testrig.Rig) (*pipeline.Program, pipeline.Input[int32], pipeline.Output[float32]) {
	table, other := testrig.From(t, r, []float32{10, 20, 30}...), testrig.From(t, r, []float32{1}...)
	in, out := pipeline.NewInput[int32]("from"), pipeline.NewOutput[float32]("out")
	return r.Program(func(rec *pipeline.Recorder) {
		Saxpy.Dispatch(rec, scoria.Items(1), 1, other, other)
		Gather.Dispatch(rec, scoria.Items(2), table, scoria.As[int32](in.Declare(rec, 2)), scoria.As[float32](out.Declare(rec, 2)))
	}), in, out
}

func TestConcurrentReplaysHaveTheirOwnFaults(t *testing.T) {
	p, in, out := lookup(t, testrig.Open(t))
	var all sync.WaitGroup
	for worker := range int32(6) {
		all.Go(func() {
			for turn := range int32(20) {
				index, got := (worker+turn)%5, make([]float32, 2)
				if err := p.Run(t.Context(), in.With([]int32{0, index}), out.Into(got)); index >= 3 {
					assert.ErrorContains(t, err, "kernel gather: faults.go:")
					assert.ErrorContains(t, err, "["+string('0'+index)+"] with length 3")
				} else if assert.NoError(t, err) {
					assert.Equal(t, []float32{10, float32(10 + 10*index)}, got)
				}
			}
		})
	}
	all.Wait()
}

func TestAStartedRunReportsItsFault(t *testing.T) {
	log := new(bytes.Buffer)
	r := testrig.Open(t, scoria.WithLogger(slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelError}))))
	p, in, _ := lookup(t, r)
	var started []pipeline.Pending
	for index := range int32(6) {
		pending, err := p.Start(t.Context(), in.With([]int32{0, index % 4}))
		require.NoError(t, err)
		started = append(started, pending)
	}
	for index, pending := range slices.Backward(started) {
		if err := pending.Wait(t.Context()); index == 3 {
			assert.Equal(t, "index out of range [3] with length 3", faultOf(t, err).Reason)
			assert.Equal(t, err, pending.Wait(t.Context()))
		} else {
			assert.NoError(t, err)
		}
	}
	assert.Equal(t, 1, strings.Count(log.String(), "kernel failed"), "for a run that nobody waits for")
}

func TestAStreamReportsAFault(t *testing.T) {
	r, indices := testrig.Open(t), make([]int32, 1000)
	table := testrig.From(t, r, []float32{5}...)
	for _, wrong := range []int{0, 500, 999} {
		clear(indices)
		indices[wrong] = 8
		stream, err := r.Runtime().NewStream(pipeline.RowsOf(indices, 1), pipeline.StreamOptions{MaxChunkRows: 128})
		require.NoError(t, err)
		withOutput := stream.NewPass(4, func(rec *pipeline.Recorder, c pipeline.Chunk) {
			Gather.Dispatch(rec, scoria.Items(c.Rows), table, scoria.As[int32](c.Input), scoria.As[float32](c.Output))
		})
		without := stream.NewPass(0, func(rec *pipeline.Recorder, c pipeline.Chunk) {
			Gather.Dispatch(rec, scoria.Items(c.Rows), table, scoria.As[int32](c.Input), scoria.Temporary[float32](rec, c.Rows, "out"))
		})
		assert.Contains(t, faultOf(t, withOutput.Run(t.Context(), io.Discard)).Reason, "[8] with length 1")
		assert.Contains(t, faultOf(t, without.Run(t.Context(), nil)).Reason, "[8] with length 1")
		require.NoError(t, stream.Close())
	}
}

func TestABrokenPromiseOfRowsFailsUnderAnyBudget(t *testing.T) {
	const n = 1<<20 + 3
	random, grid := source(t), scoria.Items(n)
	in, want := filled(n, func(int) uint8 { return uint8(random.Uint32()) }), make([]uint8, n)
	require.NoError(t, Peek.OnCPU(t.Context(), grid, 1, in, want))
	for _, budget := range []int64{256 << 10, 64 << 20} {
		r := testrig.Open(t, scoria.WithBudget(budget), scoria.WithStrategy(memory.Conservative))
		x, y := testrig.From(t, r, in...), testrig.From(t, r, make([]uint8, n)...)
		require.NoError(t, Peek.Run(t.Context(), r.Device, grid, 1, x, y))
		assert.True(t, slices.Equal(want, testrig.Values(t, y)))
		assert.Regexp(t, `^element \d+ of in is outside the rows`, faultOf(t, Peek.Run(t.Context(), r.Device, grid, 2, x, y)).Reason)
	}
}

func TestAFaultEndsALoopThatWaitsForTheInvocation(t *testing.T) {
	r, grid := testrig.Open(t), scoria.Items(64)
	for _, run := range []func(context.Context, *scoria.Device, pipeline.Grid, scoria.ViewOf[int32], scoria.ViewOf[int32], scoria.ViewOf[int32]) error{Drain.Run, DrainInLanes.Run} {
		done := testrig.From(t, r, []int32{0, 0}...)
		require.NoError(t, run(t.Context(), r.Device, grid, testrig.From(t, r, []int32{0}...), testrig.From(t, r, []int32{1, 0, 1}...), done))
		assert.Equal(t, []int32{32, 64}, testrig.Values(t, done))
		err := run(t.Context(), r.Device, grid, testrig.From(t, r, []int32{0}...), testrig.From(t, r, []int32{1, 5, 1}...), done)
		assert.Equal(t, "index out of range [5] with length 2", faultOf(t, err).Reason)
	}
}

func TestALoopWithManyChecks(t *testing.T) {
	r := testrig.Open(t)
	x := testrig.From(t, r, []int32{0, 0}...)
	require.NoError(t, Crowded.Run(t.Context(), r.Device, scoria.Items(1), testrig.From(t, r, []int32{1, 0, 1}...), x))
	assert.Equal(t, []int32{32, 64}, testrig.Values(t, x))
}
