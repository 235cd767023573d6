package ops

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/kernel/attention"
	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/vk"
)

// No software driver has the fragments or subgroups of a GPU, so this checks what the shader assumes of them.
func TestCooperativeAttentionDividesAsTheShaderAssumes(t *testing.T) {
	for name, device := range matMulDevices {
		device.Features.SubgroupArithmetic, device.Features.SubgroupShuffle = true, true
		for dim := 1; dim <= maxAttentionDim; dim++ {
			x, fitting := placeholder(F16, 1, 1, 2048, dim), 0
			job := attentionJob{q: x, k: x, v: x, options: AttentionOptions{AllowF16: true}}
			for _, v := range attention.Family.Runnable(device) {
				k, fits := job.fit(v, device)
				if !fits || !v.Uses(catalog.CooperativeMatrix) {
					continue
				}
				fitting++
				partRows, lanes, padded, f := k.constants[0], k.constants[1], k.constants[2], device.Features.MatrixShapes[0]
				for _, pair := range [][2]int{
					{partRows * lanes, device.Limits.SubgroupSize}, {device.Limits.SubgroupSize, lanes}, {partRows, f.M},
					{padded, f.N}, {padded, f.K}, {k.stepKeys, 2 * f.N}, {k.stepKeys, f.K}, {k.stepKeys, lanes * attentionPack},
				} {
					require.Zero(t, pair[0]%pair[1], "%s, %v, %d elements: %v", name, v, dim, pair)
				}
			}
			if dim <= 128 && len(device.Features.MatrixShapes) > 0 && device.Limits.SharedBytes >= 32<<10 {
				require.NotZero(t, fitting, "%s has no cooperative kernel for %d elements", name, dim)
			}
		}
	}
}

func TestAttentionAvoidsMatricesWhereTheyAreMiscompiled(t *testing.T) {
	x, device := placeholder(F16, 1, 1, 2048, 64), matMulDevice(vk.Discrete, 1024, 48, 32, matMulSquare)
	for _, device.Features.NoMatrixAttention = range []bool{false, true} {
		job := attentionJob{q: x, k: x, v: x, options: AttentionOptions{AllowF16: true}}
		_, fits := job.fit(catalog.Variant[attention.Tile]{Needs: catalog.CooperativeMatrix, Tile: attention.Tile{Rows: 4, Keys: 2, PartRows: 1}}, device)
		require.Equal(t, !device.Features.NoMatrixAttention, fits)
	}
}
