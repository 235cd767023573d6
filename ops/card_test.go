package ops

import (
	"strings"
	"testing"

	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/pipeline"
)

// These force no variant, so each takes what the simulated card would, in its subgroups and on its matrix units.

func onTheCard(t *testing.T) (rig, *testrig.Rig) {
	card := testrig.OpenCard(t)
	return rig{card.Device, t, new(strings.Builder)}, card
}

func TestProductsOnTheCard(t *testing.T) {
	const m, n, k = 70, 136, 256
	t.Run("f32", func(t *testing.T) {
		g, _ := onTheCard(t)
		g.multiplies(g.matMulCase(matMulForm{a: F32, b: F32}, m, n-1, k-1), m, n-1)
	})
	t.Run("f16", func(t *testing.T) {
		g, card := onTheCard(t)
		g.multiplies(g.withEpilogue(g.matMulCase(matMulForm{a: F16, b: F16, bTransposed: true, aligned: true}, m, n, k), F16, m, n), m, n)
		card.RanOnMatrices("matmul")
	})
	for _, dtype := range []DType{Q4_0, Q4_K} {
		t.Run(dtype.String(), func(t *testing.T) {
			g, card := onTheCard(t)
			g.multiplies(matMulCase{a: g.matMulOperand(1, F32, layout{}, m, k), b: g.matMulWeights(dtype, true, k, n), allowF16: true}, m, n)
			card.RanOnMatrices("matmul")
		})
	}
}

func TestMatVecOnTheCard(t *testing.T) {
	g, card := onTheCard(t)
	for _, c := range []matVecCase{
		{weights: F16, m: 1, side: F32, n: 33, k: 4096}, {weights: Q4_0, m: 2, n: 257, k: 576}, {weights: Q4_K, m: 1, n: 33, k: 8448, int8: true},
		{weights: Q5_0, m: 1, n: 33, k: 1568, int8: true},
	} {
		c.check(g)
	}
	card.RanInSubgroups("matvec_subgroup")
	card.RanInSubgroups("matvec_int8")
}

func TestAttentionOnTheCard(t *testing.T) {
	g, card := onTheCard(t)
	checkAttentionCases(g, attentionForm{dim: 64, q: F32, k: F16, v: F16, allowF16: true}, attentionPrompts[1:3], attentionDecodes[1:3])
	card.RanOnMatrices("attention")
}

// A driver that cannot pin subgroups may make them narrower than it says, as Intel's card does. The kernel must then do without shuffles.
func TestAttentionInUnpinnedSubgroupsOnTheCard(t *testing.T) {
	g, _ := onTheCard(t)
	c, f := attentionTestCase{batch: 1, heads: 3, kvHeads: 1, queries: 1, keys: 70, plant: plantRising}, attentionForm{dim: 64, q: F32, k: F32, v: F32}
	q, k, v := c.operands(g, f)
	device := g.Info()
	device.Features.ExactSubgroups = false
	g.computes(F32, []int{1, c.queries, c.heads, f.dim}, func(r *pipeline.Recorder) Tensor {
		result := newTemporary(r, "result", F32, 1, c.queries, c.heads, f.dim)
		job := attentionJob{q: q.Tensor, k: k.Tensor, v: v.Tensor, result: result.Transpose(1, 2), options: AttentionOptions{Scale: 0.125}}
		job.variant, _ = job.choose(r)
		job.dispatch(r, job.kernel(device), 1, Tensor{})
		return result
	}, c.want(q, k, v, 0x1p-21))
}

func TestRowsOnTheCard(t *testing.T) {
	g, card := onTheCard(t)
	x := g.array(F32, []int{3, 4100}, layout{}, random(1, 4))
	g.normalizes(byExponentials, x, F32)
	g.reduces(toArgMin, x, 1)
	g.scans(x, 1)
	g.ranks(x, 5)
	for _, name := range []string{"normalize", "reduce", "scan"} {
		card.RanInSubgroups(name)
	}
}
