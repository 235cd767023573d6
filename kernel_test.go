package scoria_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/testing/testkernels"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
)

type saxpyParams struct{ A float32 }

func TestSaxpy(t *testing.T) {
	const n = 100_001
	xs, ys, want := make([]float32, n), make([]float32, n), make([]float32, n)
	for i := range n {
		xs[i], ys[i], want[i] = float32(i), 1, float32(2*i+1)
	}
	testrig.Each(t, testrig.Strategies(4*units.MiB), 0, func(t *testing.T, r *testrig.Rig) {
		x, err := scoria.From(r.Device, xs)
		require.NoError(t, err)
		y, err := scoria.From(r.Device, ys)
		require.NoError(t, err)
		saxpy, err := scoria.Load[saxpyParams](r.Device, testkernels.Saxpy)
		require.NoError(t, err)
		require.NoError(t, saxpy.Run(t.Context(), scoria.Items(n), saxpyParams{A: 2}, x, y))
		got := make([]float32, n)
		require.NoError(t, y.Read(t.Context(), got))
		assert.Equal(t, want, got)
		assert.NoError(t, x.Close())
		assert.NoError(t, y.Close())
	})
}

func TestLoadNamesTheParameterThatDoesNotMatch(t *testing.T) {
	type params struct{ Alpha int32 }
	_, err := scoria.Load[params](testrig.Open(t).Device, testkernels.Saxpy)
	assert.ErrorContains(t, err, "params.Alpha (int32 at byte 0) does not match the push constant a (float32 at byte 0)")
}
