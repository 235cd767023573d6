package memory_test

import (
	"bytes"
	"io"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/memory"
)

func TestPreloadedWeightsNeedNoSource(t *testing.T) {
	check := func(t *testing.T, r *testrig.Rig, size int64) {
		words := testrig.Words(size, 1)
		file := slices.Clone(units.Cast[byte](words))
		source := bytes.NewReader(file[:size-1])
		weights, dst := r.New(size, memory.BufferOptions{Source: source}), r.New(size, memory.BufferOptions{})
		assert.ErrorIs(t, weights.Preload(t.Context()), io.ErrUnexpectedEOF)

		source.Reset(file)
		require.NoError(t, weights.Preload(t.Context()))
		clear(file)
		require.NoError(t, weights.Preload(t.Context()))
		assert.ErrorContains(t, weights.Write(t.Context(), 0, []byte{1}), "constant")
		require.NoError(t, r.Mix(mix, weights, dst))
		want := make([]uint32, len(words))
		mix.Apply(words, want)
		r.Holds(dst, want)
	}
	testrig.Each(t, testrig.Spilling(), 0, func(t *testing.T, r *testrig.Rig) { check(t, r, 1000) })
	t.Run("past the pinned limit", func(t *testing.T) { check(t, testrig.Open(t, scoria.WithPinnedLimit(units.MiB)), units.MiB+4) })
}
