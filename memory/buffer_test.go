package memory_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/memory"
)

func eachStrategy(t *testing.T, test func(*testing.T, *testrig.Rig)) {
	testrig.Each(t, testrig.Strategies(8*units.MiB), 0, test)
}

func TestNewBuffersAreZeroAroundPartialWrites(t *testing.T) {
	const size = 1003
	eachStrategy(t, func(t *testing.T, r *testrig.Rig) {
		for _, write := range [][2]int{{0, 0}, {0, 8}, {0, 7}, {5, 2}, {8, 8}, {1000, 3}, {0, size}} {
			// What this leaves behind would show if zeroing were missed.
			require.NoError(t, r.From(testrig.Words(1024, 1), memory.State).Close())
			b, want, got := r.New(size, memory.BufferOptions{}), make([]byte, size), make([]byte, size)
			copy(want[write[0]:], bytes.Repeat([]byte{9}, write[1]))
			require.NoError(t, b.Write(t.Context(), int64(write[0]), want[write[0]:][:write[1]]))
			require.NoError(t, b.Read(t.Context(), 0, got))
			require.Equal(t, want, got, write)
			require.NoError(t, b.Close())
		}
	})
}

func TestATransferLargerThanStaging(t *testing.T) {
	want := testrig.Words(5*units.MiB+4, 1)
	for _, limit := range []int64{units.MiB, 0} {
		r := testrig.Open(t, scoria.WithPinnedLimit(limit))
		r.Holds(r.From(want, memory.State), want)
	}
}

func TestEmptyBuffers(t *testing.T) {
	eachStrategy(t, func(t *testing.T, r *testrig.Rig) {
		a, b := r.From(nil, memory.State), r.From(nil, memory.Weights)
		assert.NoError(t, memory.Copy(t.Context(), a, b))
		assert.NoError(t, a.View(t.Context(), memory.ReadWrite, func(contents []byte) error {
			assert.Empty(t, contents)
			return nil
		}))
	})
}

func TestBadArgumentsAreRefused(t *testing.T) {
	r, ctx := testrig.Open(t), t.Context()
	b := r.New(8, memory.BufferOptions{})
	newBuffer := func(size int64, o memory.BufferOptions) error {
		_, err := r.Memory().NewBuffer(size, o)
		return err
	}
	assert.ErrorContains(t, newBuffer(-1, memory.BufferOptions{}), "negative")
	assert.ErrorAs(t, newBuffer(math.MaxInt64, memory.BufferOptions{}), new(*memory.OutOfMemoryError))
	assert.ErrorContains(t, newBuffer(1, memory.BufferOptions{Usage: 99}), "not a usage")
	assert.ErrorContains(t, newBuffer(1, memory.BufferOptions{Usage: memory.State, Source: bytes.NewReader(nil)}), "only weights")
	for _, offset := range []int64{-1, 5, math.MaxInt64} {
		assert.ErrorContains(t, b.Write(ctx, offset, make([]byte, 4)), "out of bounds")
		assert.ErrorContains(t, b.Read(ctx, offset, make([]byte, 4)), "out of bounds")
		assert.ErrorContains(t, memory.Copy(ctx, b.Range().Section(offset, 4), b), "out of bounds")
	}
	assert.ErrorContains(t, memory.Copy(ctx, b, nil), "nil")
	assert.ErrorContains(t, memory.Copy(ctx, b, (*memory.Pinned)(nil)), "nil")
	assert.ErrorContains(t, memory.Copy(ctx, b, b), "overlapping")
	assert.ErrorContains(t, memory.Copy(ctx, b, b.Range().Section(0, 4)), "cannot copy 4 bytes")
	assert.ErrorContains(t, memory.Copy(ctx, b, memory.Placeholder(8, memory.State, "")), "placeholder")
}

func TestWeightsAreConstantOnceUsed(t *testing.T) {
	eachStrategy(t, func(t *testing.T, r *testrig.Rig) {
		words, want := testrig.Words(1000, 1), make([]uint32, 250)
		dst := r.New(1000, memory.BufferOptions{})
		backed := r.New(1000, memory.BufferOptions{Source: bytes.NewReader(units.Cast[byte](words))})
		for _, weights := range []*memory.Buffer{r.From(words, memory.Weights), backed} {
			r.Holds(weights.Range().Section(8, 8), words[2:4])
			require.NoError(t, r.Mix(mix, weights, dst))
			mix.Apply(words, want)
			assert.ErrorContains(t, r.Mix(mix, dst, weights), "may only read")
			assert.ErrorContains(t, weights.Write(t.Context(), 0, []byte{1}), "constant")
			assert.ErrorContains(t, memory.Copy(t.Context(), weights, dst), "constant")
		}
		r.Holds(dst, want)
	})
}

func TestAShortSourceIsReported(t *testing.T) {
	b := testrig.Open(t).New(8, memory.BufferOptions{})
	err := b.WriteFrom(t.Context(), 0, bytes.NewReader(make([]byte, 5)), 8)
	assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
	assert.ErrorContains(t, err, "byte 5")
}

func TestBindingAndTransferAreMappedAndOutsideTheBudget(t *testing.T) {
	testrig.Each(t, testrig.Spilling(), 1024, func(t *testing.T, r *testrig.Rig) {
		control, pinned := r.From([]uint32{1}, memory.Binding), r.From(make([]uint32, 1000), memory.Transfer)
		require.NoError(t, r.Mix(mix, control, pinned))
		r.Holds(pinned.Range().Section(3996, 4), []uint32{mix.Scale + mix.Add})
		assert.ErrorContains(t, r.Mix(mix, pinned, control), "may only read")
		assert.True(t, control.Placement().Mapped && pinned.Placement().Mapped)
		r.New(10, memory.BufferOptions{})
		assert.Zero(t, r.Stats().PeakDeviceBytes)
		assert.Equal(t, map[memory.Usage]int64{memory.Binding: 4, memory.Transfer: 4000, memory.State: 10}, r.Stats().SizeByUsage)
	})
}

func TestViewHoldsTheBuffer(t *testing.T) {
	eachStrategy(t, func(t *testing.T, r *testrig.Rig) {
		b, failure := r.From([]uint32{1, 2}, memory.State), errors.New("failure")
		assert.ErrorIs(t, b.View(t.Context(), memory.ReadWrite, func(contents []byte) error {
			assert.Equal(t, []uint32{1, 2}, units.Cast[uint32](contents))
			units.Cast[uint32](contents)[1] = 3
			assert.ErrorContains(t, b.Close(), "inside View")
			assert.ErrorContains(t, r.Close(), "inside View")
			assert.ErrorContains(t, r.Mix(mix, b, b), "inside its View")
			return failure
		}), failure)
		if r.Memory().Strategy() == memory.Unified {
			assert.Zero(t, r.Stats().DownloadedBytes)
		}
		r.Holds(b, []uint32{1, 3})
	})
}

func TestPinnedCopiesAreNotStaged(t *testing.T) {
	testrig.Each(t, only(memory.Adaptive, memory.Aggressive, memory.Unified, memory.Pool(link)), 0, func(t *testing.T, r *testrig.Rig) {
		pinned, err := r.Memory().NewPinned(2 * link)
		require.NoError(t, err)
		b, want := r.New(link, memory.BufferOptions{}), units.Cast[byte](testrig.Words(link, 1))
		contents, err := pinned.Bytes(t.Context())
		require.NoError(t, err)
		assert.True(t, bytes.Equal(make([]byte, 2*link), contents))
		copy(contents, want)
		require.NoError(t, memory.Copy(t.Context(), b, pinned.Range().Section(0, link)))
		require.NoError(t, memory.Copy(t.Context(), pinned.Range().Section(link, link), b))
		contents, err = pinned.Bytes(t.Context())
		require.NoError(t, err)
		assert.True(t, bytes.Equal(want, contents[link:]))
		stats := r.Stats()
		assert.Equal(t, []int64{link, link, 0}, []int64{stats.UploadedBytes, stats.DownloadedBytes, stats.StagedBytes})
		assert.NoError(t, pinned.Close())
	})
}

func TestUseAfterClose(t *testing.T) {
	r, ctx := testrig.Open(t), t.Context()
	b, open := r.New(4, memory.BufferOptions{}), r.New(4, memory.BufferOptions{})
	require.NoError(t, b.Close())
	for i, err := range []error{
		b.Write(ctx, 0, nil), b.Read(ctx, 0, nil), b.Wait(ctx), b.View(ctx, memory.ReadOnly, func([]byte) error { return nil }),
		memory.Copy(ctx, b, open), memory.Copy(ctx, open, b), r.Mix(mix, b, open),
	} {
		assert.ErrorIs(t, err, memory.ErrClosed, i)
	}
}

func TestCloseWaitsForRunsInFlight(t *testing.T) {
	testrig.Each(t, only(memory.Aggressive, memory.Unified, memory.Pool(3*link)), 3*link, func(t *testing.T, r *testrig.Rig) {
		c := newChain(t, r, 3)
		require.NoError(t, testrig.Started(c.program.Start(t.Context())))
		require.NoError(t, c.buffers[0].Close())
		r.From(testrig.Words(link, 9), memory.State) // can only take the closed buffer's place
		mix.Apply(c.want[0], c.want[1])
		r.Holds(c.buffers[1], c.want[1])
	})
}

func TestCancellationLeavesDataIntact(t *testing.T) {
	eachStrategy(t, func(t *testing.T, r *testrig.Rig) {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		c := newChain(t, r, 2)
		assert.ErrorIs(t, c.program.Run(ctx), context.Canceled)
		assert.ErrorIs(t, c.buffers[0].Write(ctx, 0, make([]byte, 4)), context.Canceled)
		assert.ErrorIs(t, c.buffers[0].Read(ctx, 0, make([]byte, 4)), context.Canceled)
		assert.ErrorIs(t, memory.Copy(ctx, c.buffers[0], c.buffers[1]), context.Canceled)
		c.check()
	})
}

func BenchmarkAllocateAndFree(b *testing.B) {
	for _, live := range []int{1000, 1_000_000} {
		b.Run(fmt.Sprint("live=", live), func(b *testing.B) {
			device, err := scoria.Open(scoria.WithStrategy(memory.Aggressive))
			require.NoError(b, err)
			defer func() { require.NoError(b, device.Close()) }()
			buffers := make([]*memory.Buffer, live)
			replace := func(i int) {
				var err error
				if buffers[i] != nil {
					err = buffers[i].Close()
				}
				if err == nil {
					buffers[i], err = device.Memory().NewBuffer(int64(1+i%512), memory.BufferOptions{})
				}
				if err != nil {
					b.Fatal(err)
				}
			}
			for i := range buffers {
				replace(i)
			}
			// The second case also pays for the cache misses of touching a buffer that is cold.
			for _, c := range []struct {
				name   string
				stride int
			}{{"warm", 0}, {"scattered", 7919}} {
				b.Run(c.name, func(b *testing.B) {
					b.ReportAllocs()
					for i := live / 2; b.Loop(); i = (i + c.stride) % live {
						replace(i)
					}
				})
			}
			for _, buffer := range buffers {
				require.NoError(b, buffer.Close())
			}
		})
	}
}
