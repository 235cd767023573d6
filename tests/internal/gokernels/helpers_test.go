package gokernels

import (
	"math/rand/v2"
	"testing"

	"github.com/scoria-gpu/scoria/internal/testing/seed"
)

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
