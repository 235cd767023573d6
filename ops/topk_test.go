package ops

import (
	"cmp"
	"math"
	"slices"
	"testing"

	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/internal/kernel/rows"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/scoriatest"
)

func (g rig) ranks(x array, k int) {
	g.t.Helper()
	last := len(x.shape) - 1
	shape := append(x.Shape()[:last], k)
	values, indices := g.output(x.dtype, shape), g.output(U32, shape)
	g.run(func(r *pipeline.Recorder) {
		v, i := TopK(r, x.Tensor, k)
		v.Into(r, values.Tensor)
		i.Into(r, indices.Tensor)
	})
	order := alongLines(x, last, true, func(line []float64) (order, _ []float64) {
		// Compare puts NaN first, and so do the negated values.
		bar := slices.Clone(line)
		slices.SortFunc(bar, func(a, b float64) int { return cmp.Compare(-a, -b) })
		for i, x := range line {
			if cmp.Compare(-x, -bar[k-1]) <= 0 {
				order = append(order, float64(i))
			}
		}
		slices.SortStableFunc(order, func(a, b float64) int { return cmp.Compare(-line[int(a)], -line[int(b)]) })
		return order, nil
	})
	g.holds(indices, order)
	g.holds(values, func(index []int) (float64, float64) {
		at, _ := order(index)
		return x.at(append(slices.Clone(index[:last]), int(at))...), 0
	})
}

func TestTopKOfFew(t *testing.T) {
	eachVariant(newRig(t), rows.Select, func(g rig, v catalog.Variant[rows.Tile]) {
		for _, c := range g.lineCases(everyLineDType, lineCase{dtype: F32, shape: []int{2, 5000}}) {
			x := g.array(c.dtype, c.shape, c.layout, lineValues(c.dtype))
			for _, k := range []int{40, selectable} {
				g.ranks(x, min(k, c.shape[1]))
			}
		}
		// The greatest elements all fall to as few invocations as can be, which fills the room for candidates.
		n := 4 * v.Tile.HeldQuads * v.Tile.Invocations // one whole piece
		if g.isThorough() {
			n = 1 << 17
		}
		g.ranks(g.array(F32, []int{1, n}, layout{}, func(i []int) float64 { return float64(i[1] / 4 % v.Tile.Invocations) }), selectable)
	})
}

func TestTopKOfMany(t *testing.T) {
	eachVariant(newRig(t), rows.Merge, func(g rig, _ catalog.Variant[rows.Tile]) {
		for _, c := range g.lineCases(everyLineDType, lineCase{I32, []int{3, 1025}, 1, layout{offset: 1, gap: 2}}) {
			x, n := g.array(c.dtype, c.shape, c.layout, lineValues(c.dtype)), c.shape[1]
			for _, k := range []int{0, selectable + 1, 300, n} {
				g.ranks(x, min(k, n))
			}
		}
	})
}

func TestTopKOfSpecialValuesOnAMinimalDevice(t *testing.T) {
	inShareOf(t, swiftShader)
	g := newRig(t, scoriatest.Simulate(t, scoriatest.Minimal))
	x := specialLines(g, F16, 33)
	g.ranks(x, 33)
	g.ranks(x.view(Tensor.T), 1)
	if g.isThorough() {
		g.ranks(g.array(F32, []int{1 << 17}, layout{}, func([]int) float64 { return math.Inf(-1) }), selectable)
	}
}

func TestTopKBeyondTheBudget(t *testing.T) {
	inShareOf(t, lavapipeConda)
	withSmallBudgets(t, func(g rig) {
		g.ranks(g.array(F32, []int{overBudget}, layout{}, lineValues(F32)), 5)
	}, func(g rig) {
		g.ranks(g.array(F32, []int{5500}, layout{}, lineValues(F32)), 3300)
		if g.isThorough() {
			g.ranks(g.array(F32, []int{overBudget / 128, 128}, layout{}, lineValues(F32)), 100)
		}
	})
}

func TestTopKRefuses(t *testing.T) {
	g := newRig(t)
	g.refuses("TopK of f32[2 3]: k is 4, and must be from 0 to 3", func(r *pipeline.Recorder) { TopK(r, placeholder(F32, 2, 3), 4) })
	g.refuses("it has no axis", func(r *pipeline.Recorder) { TopK(r, placeholder(F32), 0) })
}
