package ops

import (
	"cmp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/internal/kernel/matmul"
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

// matMulDefault is the kernel that a device takes without tuning.
func matMulDefault(t *testing.T, device vk.Info, x extent, inF16 bool) matMulKernel {
	cost := func(v catalog.Variant[matmul.Tile]) (int64, bool) { return matMulCost(device, v, x, inF16) }
	able := slices.DeleteFunc(matmul.Family.Runnable(device), func(v catalog.Variant[matmul.Tile]) bool {
		_, can := cost(v)
		return !can || !v.Suits(device)
	})
	require.NotEmpty(t, able)
	k, _ := fitMatMulKernel(device, slices.MinFunc(able, func(a, b catalog.Variant[matmul.Tile]) int {
		first, _ := cost(a)
		second, _ := cost(b)
		return cmp.Compare(first, second)
	}))
	return k
}

func TestMatMulTilesFitEveryDevice(t *testing.T) {
	sides := []int{1, 33, 64, 200, 1000, 4097, 1 << 20}
	for name, device := range matMulDevices {
		for index := range indices([]int{len(sides), len(sides), 2}) {
			inF16 := index[2] == 1
			k := matMulDefault(t, device, extent{1, 1, sides[index[0]], sides[index[1]], 512}, inF16)
			require.LessOrEqual(t, k.workgroup(), device.Limits.Invocations, name)
			require.LessOrEqual(t, k.sharedPacks()*packBytes, device.Limits.SharedBytes, name)
			if !inF16 || min(sides[index[0]], sides[index[1]]) >= 1000 {
				require.Equal(t, inF16 && len(device.Features.MatrixShapes) > 0 && device.Type != vk.Software, k.isCooperative(), "%s, %v", name, index)
			}
		}
	}
}

func TestMatMulTilesDivideAsTheShadersAssume(t *testing.T) {
	for _, v := range matmul.Family.Runnable(matMulDevices["16x16x16 at 32"]) {
		for _, pair := range [][2]int{
			{v.Tile.Rows, v.Tile.PartRows}, {v.Tile.Columns, v.Tile.PartColumns}, {v.Tile.Depth, v.Tile.Unrolled},
			{v.Tile.Rows, 8}, {v.Tile.Columns, 8}, {v.Tile.Depth, 8}, {v.Tile.PartRows, 4}, {v.Tile.PartColumns, 4},
		} {
			assert.Zero(t, pair[0]%pair[1], "%v", v)
		}
	}
}

func TestMatMulTileFollowsTheProblem(t *testing.T) {
	for _, c := range []struct {
		inF16   bool
		m, n, k int
		want    [3]int // the tile's rows and columns, and the splits of K
	}{
		{false, 4096, 4096, 4096, [3]int{128, 128, 1}},
		{false, 1000, 1000, 1000, [3]int{128, 128, 2}},
		{false, 64, 4096, 4096, [3]int{64, 128, 8}},
		{true, 4096, 4096, 4096, [3]int{128, 256, 1}},
		{true, 1000, 1000, 1000, [3]int{64, 128, 1}},
		{true, 64, 4096, 4096, [3]int{64, 128, 4}},
		{true, 16, 4096, 4096, [3]int{32, 32, 2}},
	} {
		x := extent{1, 1, c.m, c.n, c.k}
		k := matMulDefault(t, matMulDevices["16x16x16 at 32"], x, c.inF16)
		assert.Equal(t, c.want, [3]int{k.Rows, k.Columns, k.splits(x)}, "%+v", c)
	}
}

func TestMatMulRoundsToF16OnlyWhenAllowed(t *testing.T) {
	g := newRig(t)
	hasUnits := len(g.Info().Features.MatrixShapes) > 0 || lavapipeConda.InUse()
	g.forceMatMul(matMulSmallest(g, catalog.CooperativeMatrix))
	for _, c := range []struct {
		a, b           DType
		allowed, inF16 bool
	}{{F16, F16, false, true}, {F32, F16, false, false}, {F16, BF16, false, false}, {F16, Q4_0, false, false}, {F32, Q4_0, true, true}} {
		require.NoError(t, g.Do(t.Context(), func(r *pipeline.Recorder) {
			k, _ := chooseMatMulKernel(r, product{a: factor{format: c.a}, b: factor{format: c.b}, mayRoundToF16: c.allowed}, extent{1, 1, 64, 64, 64})
			assert.Equal(t, hasUnits && c.inF16, k.isCooperative(), "%+v", c)
		}))
	}
}
