package ops

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/internal/kernel/sorting"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/scoriatest"
)

// maskOf keeps some share of the elements, with values that only have a high bit.
func (g rig) maskOf(dtype DType, share float64, l layout, shape ...int) array {
	source := rand.New(rand.NewPCG(uint64(dtype), 0))
	return g.array(dtype, shape, l, func([]int) float64 { return float64(oneIf(source.Float64() < share) << (dtype.row().Bits() - 2)) })
}

func keptIndices(mask array) (kept [][]int) {
	for index := range indices(mask.shape) {
		if mask.at(index...) != 0 {
			kept = append(kept, slices.Clone(index))
		}
	}
	return kept
}

func compactedShape(x, mask []int) []int {
	return slices.Concat([]int{int(elementsIn(mask))}, x[len(mask):])
}

// compacts returns the bytes that crossed the link.
func (g rig) compacts(x, mask array) int64 {
	g.t.Helper()
	out, count, kept := g.output(x.dtype, compactedShape(x.shape, mask.shape)), g.output(U32, nil), keptIndices(mask)
	moved := g.bytesOverTheLink(func(r *pipeline.Recorder) {
		rows, n := Compact(r, x.Tensor, mask.Tensor)
		rows.Into(r, out.Tensor)
		n.Into(r, count.Tensor)
	})
	g.holds(count, func([]int) (float64, float64) { return float64(len(kept)), 0 })
	zero := make([]byte, x.dtype.bytes())
	g.holdsBits(out, func(index []int) []byte {
		if index[0] >= len(kept) {
			return zero
		}
		return x.element(x.host, slices.Concat(kept[index[0]], index[1:]))
	})
	return moved
}

func TestCompact(t *testing.T) {
	g := newRig(t)
	for i, n := range append(slices.Clone(awkwardSizes), 1024, 5000) {
		g.compacts(g.tiedBits(F32, []int{n}, layout{offset: 1}), g.maskOf([]DType{Bool, I16, U32}[i%3], 0.5, layout{offset: i % 2}, n))
	}
	x := g.tiedBits(I32, []int{3, 700}, layout{gap: 1})
	for _, share := range []float64{0, 1} {
		g.compacts(x, g.maskOf(Bool, share, layout{}, 3, 700))
	}
}

func TestCompactOfRows(t *testing.T) {
	eachVariant(newRig(t), sorting.Compact, func(g rig, _ catalog.Variant[sorting.Tile]) {
		for i, dtype := range everySortedType {
			columns := []int{1, 3, 4, 65, 132}[i%5]
			g.compacts(g.tiedBits(dtype, []int{33, columns}, layout{gap: i % 2 * 4}), g.maskOf(Bool, 0.7, layout{}, 33))
		}
		x := g.tiedBits(F32, []int{40, 30, 2, 3}, layout{transposed: true})
		g.compacts(x, g.maskOf(I32, 0.3, layout{transposed: true}, 40, 30))
		g.compacts(x, g.maskOf(U8, 1, layout{}))
		g.compacts(g.tiedBits(U8, []int{9, 5}, layout{transposed: true}), g.maskOf(Bool, 0.5, layout{}, 9))
		g.compacts(g.tiedBits(F32, []int{9, 0}, layout{}), g.maskOf(Bool, 0.5, layout{}, 9))
	})
}

func TestCompactOnAMinimalDevice(t *testing.T) {
	inShareOf(t, swiftShader)
	g := newRig(t, scoriatest.Simulate(t, scoriatest.Minimal))
	g.compacts(g.tiedBits(F64, []int{1025, 3}, layout{}), g.maskOf(Bool, 0.5, layout{}, 1025))
}

func TestCompactBeyondTheBudget(t *testing.T) {
	inShareOf(t, lavapipe)
	withSmallBudgets(t, func(g rig) {
		g.compacts(g.tiedBits(I64, []int{21, 3001}, layout{}), g.maskOf(Bool, 0.6, layout{}, 21))
	}, func(g rig) {
		g.compacts(g.tiedBits(U8, []int{30_001, 3}, layout{}), g.maskOf(U32, 0.02, layout{}, 30_001))
	})
	g := newRig(t, scoria.WithBudget(smallBudget))
	x := g.tiedBits(F32, []int{overBudget + 1}, layout{})
	moved := g.compacts(x, g.maskOf(Bool, 0.8, layout{}, overBudget+1))
	t.Logf("moved %.1f times the rows", float64(moved)/float64(x.Range().Size))
	require.Less(t, moved, 7*x.Range().Size)
}

func TestCompactRefuses(t *testing.T) {
	g := newRig(t)
	for message, mask := range map[string]Tensor{
		"the mask is f32, not bool":                      placeholder(F32, 2),
		"the mask is i64, not bool":                      placeholder(I64, 2),
		"bool[3]: the mask's shape is not the first":     placeholder(Bool, 3),
		"bool[2 3 1]: the mask's shape is not the first": placeholder(Bool, 2, 3, 1),
	} {
		g.refuses(message, func(r *pipeline.Recorder) {
			_, count := Compact(r, placeholder(F32, 2, 3), mask)
			require.Error(t, count.err)
		})
	}
}
