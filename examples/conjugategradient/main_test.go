package main

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/scoriatest"
)

func TestTheSolutionMeetsTheEquation(t *testing.T) {
	result, err := run(t.Context(), scoriatest.Open(t))
	require.NoError(t, err)
	at := func(row, column int) float64 {
		if min(row, column) < 0 || max(row, column) >= n {
			return 0
		}
		return float64(result.sag[row*n+column])
	}
	var squares float64
	for i := range n {
		for j := range n {
			miss := (4*at(i, j)-at(i-1, j)-at(i+1, j)-at(i, j-1)-at(i, j+1))*(n+1)*(n+1) - 1
			squares += miss * miss
		}
	}
	assert.LessOrEqual(t, result.residual, tolerance)
	// Each iteration rounds the sag to f32, which the residual that the method updates does not see.
	assert.Less(t, math.Sqrt(squares)/n, 5*tolerance)
	assert.InDelta(t, 0.07367, slices.Max(result.sag), 3e-5, "the sum of the exact series")
	assert.InDelta(t, 85, result.iterations, 10)
	assert.Less(t, 5*result.submissions, result.iterations)
}
