package matmul

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/vk"
)

func device(kind vk.DeviceType, invocations, sharedKiB, subgroup int, shapes ...vk.MatrixShape) vk.Info {
	return vk.Info{
		Type:     kind,
		Limits:   vk.Limits{Invocations: invocations, WorkgroupSize: [3]int{invocations}, SharedBytes: sharedKiB << 10, SubgroupSize: subgroup, StorageBindings: 8},
		Features: vk.Features{MatrixShapes: shapes},
	}
}

// chip is a card that tells its registers, and has integer dot products and f16.
func chip(narrowest, subgroup, registers, coreRegisters int, shapes ...vk.MatrixShape) vk.Info {
	d := device(vk.Discrete, 1024, 48, subgroup, shapes...)
	l, f := &d.Limits, &d.Features
	l.MinSubgroupSize, l.Registers, l.CoreRegisters, l.CoreSharedBytes, l.CoreInvocations = narrowest, registers, coreRegisters, 64<<10, 2048
	f.IntegerDot, f.FastIntegerDot, f.Float16, f.MixedMultiplyAdd = true, true, true, registers == 256
	return d
}

var (
	square, narrow = vk.MatrixShape{M: 16, N: 16, K: 16}, vk.MatrixShape{M: 16, N: 8, K: 16}
	f32, f16, q4   = Format{Bits: 32}, Format{Bits: 16}, Format{Bits: 4, ScaleBytes: 4}

	devices = map[string]vk.Info{
		"guaranteed limits":           device(vk.Integrated, 128, 16, 4),
		"software, guaranteed limits": device(vk.Software, 128, 16, 4),
		"lavapipe":                    device(vk.Software, 1024, 32, 8, vk.MatrixShape{M: 8, N: 8, K: 8}),
		"16x16x16 at 32":              device(vk.Discrete, 1024, 48, 32, square),
		"16x16x16 at 64":              device(vk.Discrete, 1024, 32, 64, square),
		"16x8x16 at 32":               device(vk.Discrete, 1024, 48, 32, narrow),
		"16x8x16 at 64":               device(vk.Discrete, 1024, 64, 64, narrow),
		"8x16x16 at 16":               device(vk.Integrated, 1024, 48, 16, vk.MatrixShape{M: 8, N: 16, K: 16}),
		"32x32x32 at 32, small":       device(vk.Integrated, 128, 16, 32, vk.MatrixShape{M: 32, N: 32, K: 32}),
		"rdna2":                       chip(32, 64, 256, 65536),
		"rdna3":                       chip(32, 64, 256, 98304, square),
		"xe":                          chip(8, 32, 128, 131072),
		"xe2":                         chip(16, 32, 128, 131072, vk.MatrixShape{M: 8, N: 16, K: 16}),
	}
)

func product(m, n, k int, inF16 bool) Problem {
	p := Problem{Size: Size{1, m, n, k}, A: f32, B: f32, LinesAlongK: true, MayRoundToF16: inF16}
	if inF16 {
		p.A, p.B = f16, f16
	}
	return p
}

// defaultFor is the kernel that a device takes without tuning, unless its driver says that it spills.
func defaultFor(t *testing.T, device vk.Info, p Problem) Kernel {
	for _, v := range Family.Ranked(device, p.Job(device)) {
		if v.Suits(device) {
			k, _ := Fit(device, v, p)
			return k
		}
	}
	t.Fatalf("no kernel does %+v", p)
	return Kernel{}
}

func TestTilesFitEveryDevice(t *testing.T) {
	sides := []int{1, 33, 64, 200, 1000, 4097, 1 << 20}
	for name, device := range devices {
		for i := range 2 * len(sides) * len(sides) {
			p := product(sides[i/2%len(sides)], sides[i/2/len(sides)], 512, i%2 == 1)
			k := defaultFor(t, device, p)
			require.LessOrEqual(t, k.Invocations(), device.Limits.Invocations, name)
			require.LessOrEqual(t, k.sharedBytes(k.stages()), device.Limits.SharedBytes, name)
			if k.subgroup > 0 {
				require.Zero(t, k.Invocations()%k.subgroup, name)
				require.LessOrEqual(t, k.Invocations()/k.subgroup, mostSubgroups, name)
			}
			if !p.MayRoundToF16 || min(p.M, p.N) >= 1000 {
				require.Equal(t, p.MayRoundToF16 && len(device.Features.MatrixShapes) > 0 && device.Type != vk.Software, k.IsCooperative(), "%s, %+v", name, p)
			}
		}
	}
}

func TestTilesDivideAsTheShadersAssume(t *testing.T) {
	for _, v := range Family.Variants {
		tile := v.Tile
		for _, pair := range [][2]int{
			{tile.Rows, tile.PartRows}, {tile.Columns, tile.PartColumns}, {tile.Depth, tile.Unrolled},
			{tile.Rows, 8}, {tile.Columns, 8}, {tile.Depth, 8}, {tile.PartRows, 4}, {tile.PartColumns, 4},
		} {
			assert.Zero(t, pair[0]%pair[1], "%v", v)
		}
		if v.Uses(catalog.IntegerDot) {
			assert.Zero(t, tile.Unrolled%Block, "%v", v)
		}
	}
}

func TestTileFollowsTheProblemAndTheChip(t *testing.T) {
	quantised := func(inF16, inInt8 bool) Problem {
		return Problem{Size: Size{1, 512, 14336, 4096}, A: f32, B: q4, LinesAlongK: true, MayRoundToF16: inF16, MayRoundToInt8: inInt8}
	}
	for _, c := range []struct {
		device           string
		problem          Problem
		want             string
		subgroup, splits int
	}{
		{"lavapipe", product(512, 512, 512, false), "matmul_tiled_fused/128x128x8x16x16x1", 0, 1},
		{"lavapipe", product(33, 33, 512, false), "matmul_tiled_fused/32x32x8x8x8x1", 0, 1},
		{"rdna3", product(4096, 4096, 4096, true), "matmul_cooperative/128x256x32x64x64x32", 32, 1},
		{"rdna3", product(64, 4096, 4096, true), "matmul_cooperative/64x128x64x32x32x64", 32, 4},
		{"rdna3", quantised(true, true), "matmul_cooperative/128x256x32x64x64x32", 32, 1},
		{"rdna2", product(4096, 4096, 4096, true), "matmul_tiled_packed/128x128x32x8x8x8", 32, 1},
		{"rdna2", quantised(true, true), "matmul_int8/128x128x64x16x4x32", 32, 1},
		{"xe", product(4096, 4096, 4096, true), "matmul_tiled_fused/128x128x16x16x4x4", 8, 1},
		{"xe", quantised(false, true), "matmul_int8/128x128x64x8x4x32", 8, 1},
		{"xe2", product(4096, 4096, 4096, true), "matmul_cooperative/128x128x32x32x16x16", 16, 1},
	} {
		k := defaultFor(t, devices[c.device], c.problem)
		assert.Equal(t, []any{c.want, c.subgroup, c.splits}, []any{k.row.String(), k.subgroup, k.Splits(c.problem.Size)}, "%+v", c)
	}
}

func TestChoicesSavedBeforeInt8StillApply(t *testing.T) {
	job := Problem{Size: Size{1, 512, 14336, 4096}, A: f32, B: q4, MayRoundToF16: true, MayRoundToInt8: true}.Job(devices["xe"])
	assert.Equal(t, []string{"f16-quantised-int8/large", "f16-quantised/large"}, []string{job.Class, job.WiderClass})
}
