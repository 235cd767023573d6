package ops

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/pipeline"
)

func TestMatMulRoundsOnlyWhenAllowed(t *testing.T) {
	g := newRig(t)
	for _, needs := range []catalog.Ability{catalog.CooperativeMatrix, catalog.Float16, catalog.IntegerDot} {
		forced := matMulSmallest(g, needs)
		if forced.Shader == "" {
			require.False(t, lavapipeConda.InUse(), "it has all three")
			continue
		}
		g.forceMatMul(forced)
		for _, c := range []struct {
			a, b                       DType
			allowF16, allowInt8, inF16 bool
		}{
			{F16, F16, false, false, true}, {F32, F16, false, true, false}, {F16, BF16, false, false, false},
			{F16, Q4_0, false, false, false}, {F32, Q4_0, true, false, true}, {F32, Q4_0, false, true, false},
		} {
			b := placeholder(F32, 64, 64)
			if b.dtype = c.b; c.b.isQuantised() {
				b = g.weights(c.b, 64, 64, 1).Tensor
			}
			choices, err := (&trial{Tuner: NewTuner(g.Device), problem: Problem{Record: func(r *pipeline.Recorder) Tensor {
				return MatMul(r, placeholder(c.a, 64, 64), b.T(), func(o *matMulOptions) { o.mayRoundToF16, o.mayRoundToInt8 = c.allowF16, c.allowInt8 })
			}}}).choices()
			require.NoError(t, err)
			allowed := c.inF16
			if needs == catalog.IntegerDot {
				allowed = c.allowInt8 && c.b.isQuantised()
			}
			assert.Equal(t, allowed, choices[0].Taken == forced.String(), "%v: %+v", forced, c)
		}
	}
}
