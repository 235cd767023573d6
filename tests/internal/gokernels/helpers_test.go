package gokernels

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/testing/seed"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
)

func from[T any](t *testing.T, r *testrig.Rig, values []T) *scoria.Buffer[T] {
	t.Helper()
	b, err := scoria.From(r.Device, values)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, b.Close()) })
	return b
}

func read[T any](t *testing.T, b *scoria.Buffer[T]) []T {
	t.Helper()
	values := make([]T, b.Len())
	require.NoError(t, b.Read(t.Context(), values))
	return values
}

func source(t *testing.T) *rand.Rand { return rand.New(rand.NewPCG(seed.Of(t), 0)) }

func filled[T any](n int, each func(i int) T) []T {
	values := make([]T, n)
	for i := range values {
		values[i] = each(i)
	}
	return values
}

// wholes are small, so that their sums and products are exact in any order.
func wholes(random *rand.Rand, n int) []float32 {
	return filled(n, func(int) float32 { return float32(random.IntN(33) - 16) })
}
