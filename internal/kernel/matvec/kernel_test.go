package matvec

import (
	"math/bits"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/vk"
)

// described is a device that compiles nothing.
type described struct{ info vk.Info }

func (d *described) Info() vk.Info                       { return d.info }
func (*described) Chosen(string) string                  { return "" }
func (*described) Load(pipeline.Shader) *pipeline.Kernel { return nil }

func newCard(leastSubgroup, mostSubgroup int) *described {
	return &described{vk.Info{
		Type:     vk.Discrete,
		Features: vk.Features{SubgroupArithmetic: true, SubgroupShuffle: true, IntegerDot: true, FastIntegerDot: true},
		Limits: vk.Limits{
			Cores: 32, StorageBindings: 16, SharedBytes: 32 << 10, Invocations: 1024, WorkgroupSize: [3]int{1024, 1, 1},
			MinSubgroupSize: leastSubgroup, MaxSubgroupSize: mostSubgroup,
		},
	}}
}

func problems() (all []Problem) {
	for _, packValues := range []int{4, 8, 16, 32} {
		for _, m := range []int{1, 2, 3, 8, 32} {
			for _, size := range [][2]int{{1, 32}, {576, 576}, {576, 1536}, {14336, 4096}, {4096, 14336}} {
				p := Problem{M: m, N: size[0], K: size[1], PackValues: packValues, Quantised: packValues > 8}
				fused := p
				fused.Gated, fused.GainType, fused.MayRoundToInt8 = true, 1, p.Quantised
				all = append(all, p, fused)
			}
		}
	}
	return all
}

func choose(t *testing.T, d *described, p Problem) Kernel {
	t.Helper()
	k, found := Choose(d, "", p)
	require.True(t, found, "%+v", p)
	return k
}

func TestTilesDivideAsTheShaderAssumes(t *testing.T) {
	for _, v := range Family.Variants {
		tile := v.Tile
		for _, size := range []int{tile.Invocations, tile.Vectors, tile.Rows, tile.Staged, tile.TeamRows, tile.lanes()} {
			assert.Equal(t, 1, bits.OnesCount(uint(size)), v)
		}
		assert.GreaterOrEqual(t, tile.TeamRows, 2, "%v has no row for a gate", v)
		assert.GreaterOrEqual(t, tile.Rows/tile.TeamRows, tile.Vectors, "%v has too few teams to stage its vectors", v)
		assert.LessOrEqual(t, tile.Vectors, MostVectors, v)
	}
}

func TestEveryProblemHasAKernelWithinTheGuaranteedLimits(t *testing.T) {
	d := &described{vk.Info{Limits: vk.Limits{StorageBindings: fusedBindings, SharedBytes: 16 << 10, Invocations: 128, WorkgroupSize: [3]int{128, 1, 1}}}}
	for _, d.info.Type = range []vk.DeviceType{vk.Software, vk.Integrated} {
		for _, p := range problems() {
			assert.Equal(t, "matvec_plain", choose(t, d, p).Shader, "%+v", p)
		}
	}
}

func TestRoundsToInt8WhereAllowedAndFast(t *testing.T) {
	d := newCard(32, 32)
	for _, d.info.Features.FastIntegerDot = range []bool{false, true} {
		for _, p := range problems() {
			k := choose(t, d, p)
			assert.Equal(t, p.MayRoundToInt8 && d.info.Features.FastIntegerDot, k.Uses(catalog.IntegerDot), "%v for %+v", k, p)
			assert.True(t, k.Uses(subgroups), "%v for %+v", k, p)
		}
	}
}

func TestPinsOnlyNarrowSubgroups(t *testing.T) {
	for _, c := range []struct{ least, most, light, heavy int }{{8, 32, 16, 8}, {16, 32, 16, 16}, {32, 64, 0, 0}, {8, 8, 0, 0}, {32, 32, 0, 0}} {
		for _, p := range problems() {
			k, want := choose(t, newCard(c.least, c.most), p), c.light
			if p.Quantised || k.Vectors > 1 {
				want = c.heavy
			}
			assert.Equal(t, want, k.Specialized().SubgroupSize, "%v for %+v on %+v", k, p, c)
			assert.True(t, want == 0 || k.Vectors*k.Tile.TeamRows <= 2*want, "%v for %+v on %+v", k, p, c)
		}
	}
}

func TestALargeBatchPassesOverTheWeightsOnce(t *testing.T) {
	for _, rounds := range []bool{false, true} {
		k := choose(t, newCard(32, 32), Problem{M: 8, N: 14336, K: 4096, PackValues: 32, Quantised: true, MayRoundToInt8: rounds})
		assert.Equal(t, 8, k.Vectors, k)
	}
}
