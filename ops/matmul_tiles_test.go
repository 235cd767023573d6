package ops

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/vk"
)

func describeDevice(kind vk.DeviceType, invocations, sharedKiB, subgroup int, shapes ...vk.MatrixShape) vk.Info {
	return vk.Info{
		Type:     kind,
		Limits:   vk.Limits{Invocations: invocations, WorkgroupSize: [3]int{invocations}, SharedBytes: sharedKiB << 10, SubgroupSize: subgroup},
		Features: vk.Features{MatrixShapes: shapes},
	}
}

var (
	square = vk.MatrixShape{M: 16, N: 16, K: 16}
	narrow = vk.MatrixShape{M: 16, N: 8, K: 16}

	devices = map[string]vk.Info{
		"guaranteed limits":           describeDevice(vk.Integrated, 128, 16, 4),
		"software, guaranteed limits": describeDevice(vk.Software, 128, 16, 4),
		"lavapipe":                    describeDevice(vk.Software, 1024, 32, 8, vk.MatrixShape{M: 8, N: 8, K: 8}),
		"16x16x16 at 32":              describeDevice(vk.Discrete, 1024, 48, 32, square),
		"16x16x16 at 64":              describeDevice(vk.Discrete, 1024, 32, 64, square),
		"16x8x16 at 32":               describeDevice(vk.Discrete, 1024, 48, 32, narrow),
		"16x8x16 at 64":               describeDevice(vk.Discrete, 1024, 64, 64, narrow),
		"8x16x16 at 16":               describeDevice(vk.Integrated, 1024, 48, 16, vk.MatrixShape{M: 8, N: 16, K: 16}),
		"32x32x32 at 32, small":       describeDevice(vk.Integrated, 128, 16, 32, vk.MatrixShape{M: 32, N: 32, K: 32}),
	}
)

func TestChosenTilesFitTheDevice(t *testing.T) {
	sides := []int{1, 33, 64, 200, 1000, 2048, 4097, 1 << 20}
	chosen := map[matMulTile]bool{}
	for name, device := range devices {
		for _, dtype := range []DType{F32, F16} {
			for i := range len(sides) * len(sides) {
				k, err := chooseMatMulKernel(device, dtype, sides[i/len(sides)], sides[i%len(sides)])
				require.NoError(t, err, name)
				chosen[k.matMulTile] = true
				require.LessOrEqual(t, k.invocations(), device.Limits.Invocations, name)
				require.Positive(t, k.stages(), name)
				require.LessOrEqual(t, k.stages()*k.stagePacks()*packBytes, device.Limits.SharedBytes, name)
				require.Equal(t, dtype == F16 && len(device.Features.MatrixShapes) > 0, k.cooperative, name)
				if k.cooperative {
					require.Zero(t, k.invocations()%device.Limits.SubgroupSize, name)
					require.Zero(t, k.partRows%k.fragment.M+k.partColumns%k.fragment.N+k.unrolled%k.fragment.K, name)
				}
			}
		}
	}
	for _, tile := range matMulTiles {
		assert.True(t, chosen[tile], "nothing chooses %+v", tile)
	}
}

func TestTilesDivideAsTheShadersAssume(t *testing.T) {
	for _, tile := range matMulTiles {
		for _, pair := range [][2]int{
			{tile.rows, tile.partRows}, {tile.columns, tile.partColumns}, {tile.depth, tile.unrolled},
			{tile.rows, 8}, {tile.columns, 8}, {tile.depth, 8}, {tile.partRows, 4}, {tile.partColumns, 4},
		} {
			assert.Zero(t, pair[0]%pair[1], "%+v", tile)
		}
	}
}

func TestTileFollowsTheProblem(t *testing.T) {
	for _, c := range []struct {
		dtype DType
		m, n  int
		want  [2]int
	}{
		{F32, 4096, 4096, [2]int{128, 128}},
		{F32, 1000, 1000, [2]int{128, 64}},
		{F32, 8, 4096, [2]int{32, 32}},
		{F16, 4096, 4096, [2]int{128, 256}},
		{F16, 8, 4096, [2]int{32, 32}},
	} {
		k, err := chooseMatMulKernel(devices["16x16x16 at 32"], c.dtype, c.m, c.n)
		require.NoError(t, err)
		assert.Equal(t, c.want, [2]int{k.rows, k.columns}, "%+v", c)
	}
}
