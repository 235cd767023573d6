package compile

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/scoria-gpu/scoria/vk"
)

func TestSubgroupSizesAreChecked(t *testing.T) {
	choice, fixed := vk.Limits{MinSubgroupSize: 8, MaxSubgroupSize: 32}, vk.Limits{MinSubgroupSize: 32, MaxSubgroupSize: 32}
	assert.NoError(t, checkSubgroups([3]int{7, 1, 1}, 0, choice, 1))
	assert.NoError(t, checkSubgroups([3]int{32, 16, 1}, 8, choice, 64))
	assert.NoError(t, checkSubgroups([3]int{1024, 1, 1}, 32, fixed, 0))
	assert.ErrorContains(t, checkSubgroups([3]int{64, 1, 1}, 16, fixed, 0), "subgroups of 16, and the device has only those of 32")
	for _, size := range []int{-8, 4, 24, 64} {
		assert.ErrorContains(t, checkSubgroups([3]int{192, 1, 1}, size, choice, 0), "the powers of two from 8 to 32")
	}
	assert.ErrorContains(t, checkSubgroups([3]int{16, 2, 1}, 32, choice, 0), "its 16 invocations in x must be a multiple of the subgroup size, 32")
	assert.ErrorContains(t, checkSubgroups([3]int{32, 32, 1}, 8, choice, 64), "128 subgroups of 8 in a workgroup, and the device allows 64")
}
