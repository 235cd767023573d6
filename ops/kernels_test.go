package ops

import (
	"testing"

	"github.com/scoria-gpu/scoria/pipeline"
)

// The other tests of these operations force a variant or belong to one driver. This runs on all, with the defaults.
func TestDefaultKernelsOnEveryDriver(t *testing.T) {
	g := newRig(t)
	x, picks := g.array(F32, []int{7, 200}, layout{}, lineValues(F32)), g.lookupIndices(I32, []int{7}, layout{}, 7)
	g.computes(F32, x.shape, func(r *pipeline.Recorder) Tensor { return Select(r, picks.Reshape(7, 1), x.Tensor, Neg(r, x.Tensor)) },
		func(i []int) (float64, float64) { return x.at(i...) * float64(1-2*oneIf(picks.at(i[0]) == 0)), 0 })
	g.ranks(x, 5)
	g.gathers(x, picks, F32)
	g.gathers(x, picks, F16)
	g.scatters(g.array(F32, x.shape, layout{}, random(1, 1)), picks, x)
	g.checkCacheUpdate(raggedCacheCase)
	g.multiplies(g.matMulCase(matMulForm{a: F32, b: F32}, 33, 7, 31), 33, 7)
	matVecCase{weights: F32, m: 2, n: 3, k: 8}.check(g)
}
