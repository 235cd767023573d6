package attention

import (
	"fmt"
	"iter"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/vk"
)

func card(narrowest, widest, registers, sharedKiB int, shapes ...vk.MatrixShape) vk.Info {
	return vk.Info{
		Type: vk.Discrete,
		Limits: vk.Limits{
			SubgroupSize: widest, MinSubgroupSize: narrowest, MaxSubgroupSize: widest, Registers: registers, Cores: 64,
			SharedBytes: sharedKiB << 10, StorageBindings: 16, Invocations: 1024, WorkgroupSize: [3]int{1024, 1024, 64},
		},
		Features: vk.Features{SubgroupShuffle: true, SubgroupVote: true, SubgroupQuad: true, ExactSubgroups: true, MatrixShapes: shapes},
	}
}

func cards() map[string]vk.Info {
	square := vk.MatrixShape{M: 16, N: 16, K: 16}
	guaranteed := card(4, 4, 0, 16)
	guaranteed.Features, guaranteed.Limits.Invocations, guaranteed.Limits.StorageBindings = vk.Features{}, 128, 4
	rdna2, apple, adreno := card(32, 64, 256, 64), card(32, 32, 128, 32), card(64, 128, 192, 32)
	apple.Features.ExactSubgroups = false // as under MoltenVK
	rdna2.Limits.CoreRegisters, rdna2.Limits.CoreInvocations = 65536, 2048
	adreno.Limits.CoreRegisters, adreno.Limits.CoreInvocations = 49152, 2048
	return map[string]vk.Info{
		"rdna2": rdna2, "rdna3": card(32, 64, 256, 64, square),
		"ampere": card(32, 32, 255, 48, square), "16x8x16": card(32, 32, 0, 48, vk.MatrixShape{M: 16, N: 8, K: 16}),
		"xe-lp": card(8, 32, 128, 48), "xe2": card(16, 32, 128, 48, vk.MatrixShape{M: 8, N: 16, K: 16}),
		"apple": apple, "adreno": adreno,
		"32x32x32":   card(32, 32, 0, 48, vk.MatrixShape{M: 32, N: 32, K: 32}),
		"8x8x8":      card(8, 8, 0, 32, vk.MatrixShape{M: 8, N: 8, K: 8}),
		"guaranteed": guaranteed,
	}
}

func halves(units, rows, dim int) Problem {
	return Problem{Units: units, Rows: rows, Keys: 4096, Dim: dim, IsNarrow: true, IsAligned: dim%Pack == 0, AllowF16: true}
}

func problems() iter.Seq[Problem] {
	return func(yield func(Problem) bool) {
		for dim := 1; dim <= 256; dim++ {
			for _, rows := range []int{1, 2, 3, 7, 15, 33, 2048} {
				if !yield(halves(1, rows, dim)) {
					return
				}
			}
		}
	}
}

// assumed lists what a shader takes to be a multiple, each beside its divisor.
func assumed(k Kernel) [][2]int {
	if !k.Variant.Uses(catalog.CooperativeMatrix) {
		lanes, keyTeams, width := k.constants[1], k.constants[2], max(k.subgroupSize, k.constants[1])
		return [][2]int{{k.TileRows, k.PartRows}, {k.StepKeys, keyTeams}, {width, lanes}, {k.invocations, width}, {k.TileRows / k.PartRows * keyTeams * lanes, k.invocations}}
	}
	rows, slices, dim, m, n, depth := k.constants[0], k.constants[1], k.constants[2], k.constants[3], k.constants[4], k.constants[5]
	lanes := k.invocations / k.TileRows
	return [][2]int{
		{rows, m}, {rows, slices}, {k.subgroupSize, m}, {k.subgroupSize, lanes}, {rows / slices * lanes, k.subgroupSize},
		{dim, n}, {dim, depth}, {k.StepKeys, n * slices}, {k.StepKeys, depth}, {k.StepKeys, 4 * lanes},
	}
}

func TestKernelsDivideAsTheShadersAssume(t *testing.T) {
	for name, device := range cards() {
		for p := range problems() {
			able := Family.Ranked(device, p.Job(device))
			require.NotEmpty(t, able, "%s, %+v", name, p)
			for _, v := range able {
				k, _ := Fit(v, p, device)
				for _, pair := range assumed(k) {
					if pair[0] == 0 || pair[0]%pair[1] != 0 {
						t.Fatalf("%s, %v, %+v: %d is no multiple of %d", name, v, p, pair[0], pair[1])
					}
				}
			}
		}
	}
}

func preferred(device vk.Info, p Problem) Kernel {
	k, _ := Fit(Family.Ranked(device, p.Job(device))[0], p, device)
	return k
}

func TestMatrixUnitsTakeWhatFillsThem(t *testing.T) {
	for name, decodes := range map[string]bool{"rdna3": true, "ampere": true, "16x8x16": true, "xe2": false} {
		for _, dim := range []int{32, 64, 80, 96, 128} {
			for rows, want := range map[int]bool{1: false, 3: decodes, 8: decodes, 16: true, 40: true, 8192: true} {
				k := preferred(cards()[name], halves(8, rows, dim))
				assert.Equal(t, want, k.Variant.Uses(catalog.CooperativeMatrix), "%s, %d rows of %d: %v", name, rows, dim, k.Variant)
			}
		}
	}
}

func TestMatrixUnitsNeedLeave(t *testing.T) {
	device, p := cards()["ampere"], halves(8, 2048, 64)
	for _, p.AllowF16 = range []bool{false, true} {
		for _, device.Features.NoMatrixAttention = range []bool{false, true} {
			_, fits := Fit(Family.Variants[1], p, device)
			assert.Equal(t, p.AllowF16 && !device.Features.NoMatrixAttention, fits)
		}
	}
}

func TestTilesFollowTheHardware(t *testing.T) {
	for _, c := range []struct {
		card    string
		problem Problem
		want    string
	}{
		{"rdna3", halves(8, 8192, 128), "128 rows, 32 keys, 256 invocations, subgroups of 32"},
		{"rdna3", halves(8, 512, 128), "64 rows, 32 keys, 256 invocations, subgroups of 32"},
		{"rdna3", halves(3, 1536, 64), "64 rows, 32 keys, 128 invocations, subgroups of 32"},
		{"rdna3", halves(8, 4, 128), "16 rows, 64 keys, 256 invocations, subgroups of 64"},
		{"xe2", halves(8, 8192, 128), "32 rows, 64 keys, 256 invocations, subgroups of 16"},
		{"rdna2", halves(8, 8192, 128), "64 rows, 4 keys, 256 invocations, subgroups of 32"},
		{"rdna2", halves(8, 4, 128), "4 rows, 16 keys, 128 invocations, subgroups of 32"},
		{"xe-lp", halves(8, 8192, 128), "32 rows, 2 keys, 128 invocations, subgroups of 8"},
		{"adreno", halves(8, 4, 128), "4 rows, 8 keys, 128 invocations, subgroups of 64"},
		{"apple", halves(3, 3, 64), "4 rows, 128 keys, 256 invocations, subgroups of 0"},
	} {
		k := preferred(cards()[c.card], c.problem)
		got := fmt.Sprintf("%d rows, %d keys, %d invocations, subgroups of %d", k.TileRows, k.StepKeys, k.invocations, k.Shader(c.problem).SubgroupSize)
		assert.Equal(t, c.want, got, "%s, %+v", c.card, c.problem)
	}
}
