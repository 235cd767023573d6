package tests

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"sync"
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

// threePieces is a size that a copy between devices does in three.
const threePieces = 4*units.MiB + 1024

func TestSeveralDevicesCopyInOrderWithRuns(t *testing.T) {
	const size = 4 * units.KiB
	pair, ctx, mix := testrig.OpenPair(t), t.Context(), testkernels.MixParams{Keep: 3, Scale: 1, Add: 1}
	want, ones := testrig.Words(size, 1), slices.Repeat([]uint32{1}, size/4)
	var buffers [2]*memory.Buffer
	var steps [2]*pipeline.Program
	for i, r := range pair.Rigs {
		buffers[i] = r.From(want, memory.Persistent)
		one := r.From(ones, memory.Weights)
		steps[i] = r.Program(func(rec *pipeline.Recorder) { testrig.Mix(rec, mix, one, buffers[i]) })
	}
	for turn := range 6 {
		here := turn % 2
		require.NoError(t, testrig.Started(steps[here].Start(ctx)))
		require.NoError(t, testrig.Started(steps[1-here].Start(ctx)), "which the copy overwrites")
		require.NoError(t, memory.Copy(ctx, buffers[1-here], buffers[here]))
		mix.Apply(ones, want)
	}
	pair.Rigs[0].Holds(buffers[0], want)

	fresh := pair.Rigs[1].New(size, memory.BufferOptions{})
	require.NoError(t, memory.Copy(ctx, fresh.Range().Section(5, 3), buffers[0].Range().Section(9, 3)))
	part := make([]uint32, size/4)
	copy(units.Cast[byte](part)[5:8], units.Cast[byte](want)[9:])
	pair.Rigs[1].Holds(fresh, part)
	require.NoError(t, memory.Copy(ctx, fresh.Range().Section(0, 0), buffers[0].Range().Section(0, 0)))
}

func TestSeveralDevicesCopyWithinBothBudgets(t *testing.T) {
	words := testrig.Words(threePieces, 2)
	for _, budget := range []int64{units.MiB, 64 * units.MiB} {
		pair := testrig.OpenPair(t, scoria.WithBudget(budget)) // which checks the peaks
		src, back := pair.Rigs[0].From(words, memory.Persistent), pair.Rigs[0].New(threePieces, memory.BufferOptions{})
		dst := pair.Rigs[1].New(threePieces, memory.BufferOptions{})
		require.NoError(t, memory.Copy(t.Context(), dst, src))
		require.NoError(t, memory.Copy(t.Context(), back.Range().Section(0, threePieces-4), dst.Range().Section(4, threePieces-4)))
		pair.Rigs[0].Holds(back, append(words[1:], 0))
	}
}

func TestSeveralDevicesCopyWholeInOppositeDirectionsConcurrently(t *testing.T) {
	const size = 2*units.MiB + 4 // two pieces
	pair, ctx := testrig.OpenPair(t), t.Context()
	contents := [2][]uint32{testrig.Words(size, 1), testrig.Words(size, 2)}
	buffers := [2]*memory.Buffer{pair.Rigs[0].From(contents[0], memory.Persistent), pair.Rigs[1].From(contents[1], memory.Persistent)}
	var all sync.WaitGroup
	for from := range 2 {
		all.Go(func() {
			for range 3 {
				assert.NoError(t, buffers[from].Write(ctx, 0, units.Cast[byte](contents[from])))
				assert.NoError(t, memory.Copy(ctx, buffers[1-from], buffers[from]))
				got := make([]byte, size)
				assert.NoError(t, buffers[1-from].Read(ctx, 0, got))
				assert.True(t, bytes.Equal(got, units.Cast[byte](contents[0])) || bytes.Equal(got, units.Cast[byte](contents[1])), "a copy was torn")
			}
		})
	}
	all.Wait()
	for from := range 2 { // many small ones, which would meet any deadlock
		all.Go(func() {
			for range 200 {
				assert.NoError(t, memory.Copy(ctx, buffers[1-from].Range().Section(0, 4), buffers[from].Range().Section(0, 4)))
			}
		})
	}
	all.Wait()
}

// watchedSource is zeroes, and calls back before each read.
type watchedSource func(offset int64) error

func (s watchedSource) ReadAt(dst []byte, offset int64) (int, error) {
	clear(dst)
	return len(dst), s(offset)
}

func TestSeveralDevicesEndACopyCleanly(t *testing.T) {
	pair, ctx := testrig.OpenPair(t), t.Context()
	dst, small := pair.Rigs[1].New(threePieces, memory.BufferOptions{}), pair.Rigs[0].New(4, memory.BufferOptions{})
	head := dst.Range().Section(0, 4)
	fromSource := func(ctx context.Context, atLastPiece func() error) error {
		return memory.Copy(ctx, dst, pair.Rigs[0].New(threePieces, memory.BufferOptions{Source: watchedSource(func(offset int64) error {
			if offset >= 4*units.MiB {
				return atLastPiece()
			}
			return nil
		})}))
	}
	assert.ErrorIs(t, fromSource(ctx, func() error { return io.ErrNoProgress }), io.ErrNoProgress)
	cancelled, cancel := context.WithCancel(ctx)
	assert.ErrorIs(t, fromSource(cancelled, func() error { cancel(); return nil }), context.Canceled)

	closed, constant := pair.Rigs[0].New(4, memory.BufferOptions{}), pair.Rigs[0].New(4, memory.BufferOptions{Source: bytes.NewReader(make([]byte, 4))})
	require.NoError(t, closed.Close())
	assert.ErrorIs(t, errors.Join(memory.Copy(ctx, head, closed), memory.Copy(ctx, closed, head)), memory.ErrClosed)
	assert.ErrorContains(t, memory.Copy(ctx, constant, head), "is constant")
	assert.ErrorContains(t, small.View(ctx, memory.ReadOnly, func([]byte) error { return memory.Copy(ctx, small, head) }), "inside its View")
	require.NoError(t, memory.Copy(ctx, small, head), "no claim is left behind")

	pair.Lose(0, 0)
	err := memory.Copy(ctx, small, head)
	assert.ErrorIs(t, err, vk.ErrDeviceLost)
	assert.ErrorContains(t, err, pair.Rigs[0].Info().Name)
	pair.Rigs[1].Holds(head, []uint32{0})
}
