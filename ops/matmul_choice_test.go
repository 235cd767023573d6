package ops

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/vk"
)

func matMulDevice(kind vk.DeviceType, invocations, sharedKiB, subgroup int, shapes ...vk.MatrixShape) vk.Info {
	return vk.Info{
		Type:     kind,
		Limits:   vk.Limits{Invocations: invocations, WorkgroupSize: [3]int{invocations}, SharedBytes: sharedKiB << 10, SubgroupSize: subgroup, StorageBindings: 8},
		Features: vk.Features{MatrixShapes: shapes},
	}
}

var (
	matMulSquare = vk.MatrixShape{M: 16, N: 16, K: 16}
	matMulNarrow = vk.MatrixShape{M: 16, N: 8, K: 16}

	matMulDevices = map[string]vk.Info{
		"guaranteed limits":           matMulDevice(vk.Integrated, 128, 16, 4),
		"software, guaranteed limits": matMulDevice(vk.Software, 128, 16, 4),
		"lavapipe":                    matMulDevice(vk.Software, 1024, 32, 8, vk.MatrixShape{M: 8, N: 8, K: 8}),
		"16x16x16 at 32":              matMulDevice(vk.Discrete, 1024, 48, 32, matMulSquare),
		"16x16x16 at 64":              matMulDevice(vk.Discrete, 1024, 32, 64, matMulSquare),
		"16x8x16 at 32":               matMulDevice(vk.Discrete, 1024, 48, 32, matMulNarrow),
		"16x8x16 at 64":               matMulDevice(vk.Discrete, 1024, 64, 64, matMulNarrow),
		"8x16x16 at 16":               matMulDevice(vk.Integrated, 1024, 48, 16, vk.MatrixShape{M: 8, N: 16, K: 16}),
		"32x32x32 at 32, small":       matMulDevice(vk.Integrated, 128, 16, 32, vk.MatrixShape{M: 32, N: 32, K: 32}),
	}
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
