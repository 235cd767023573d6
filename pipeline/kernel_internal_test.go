package pipeline

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/scoria-gpu/scoria/pipeline/internal/spirv"
	"github.com/scoria-gpu/scoria/vk"
)

func TestCooperativeMatricesNeedWholeSubgroups(t *testing.T) {
	m := &spirv.Module{Capabilities: []string{"CooperativeMatrixKHR"}, LocalSize: [3]int{32, 2, 1}}
	limits := vk.Limits{WorkgroupSize: [3]int{128, 128, 64}, Invocations: 128, SubgroupSize: 32}
	assert.NoError(t, checkLimits(m, limits))
	limits.SubgroupSize = 64
	assert.ErrorContains(t, checkLimits(m, limits), "its 32 invocations in x must be a multiple of the device's subgroup size, 64")
}
