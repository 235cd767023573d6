package ops

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/kernel/attention"
	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/scoriatest"
)

// attentionForm is all that decides an attention's pipeline, apart from how many rows it has.
type attentionForm struct {
	dim      int
	q, k, v  DType
	layout   layout
	allowF16 bool
}

var (
	attentionHalves = attentionForm{dim: 8, q: F16, k: F16, v: F16}
	attentionRagged = attentionForm{dim: 5, q: F32, k: BF16, v: F16, layout: layout{offset: 3, gap: 2}, allowF16: true}
)

// attentionTestCase is one attention. Keys that no query may see hold NaN.
type attentionTestCase struct {
	batch, heads, kvHeads, queries, keys int
	sequences                            int // with rows
	causal                               bool
	scale                                float32
	lengths, positions, rows             []uint32
	// plant replaces an element of k or v.
	plant func(operand string, index []int, value float64) float64
}

func (c attentionTestCase) sequence(b int) int {
	if c.rows == nil {
		return b
	}
	return int(min(c.rows[b], uint32(c.sequences-1)))
}

func (c attentionTestCase) seen(b, query int) int {
	seen, position := int64(c.keys), int64(c.keys-c.queries)
	if c.lengths != nil {
		seen = min(seen, int64(c.lengths[b]))
	}
	if c.positions != nil {
		position = int64(c.positions[b])
	}
	if c.causal {
		seen = min(seen, position+int64(query)+1)
	}
	return int(max(seen, 0))
}

func (c attentionTestCase) operands(g rig, f attentionForm) (q, k, v array) {
	shape := []int{c.batch, c.kvHeads, c.keys, f.dim}
	if c.rows != nil {
		shape[0] = c.sequences
	}
	used := make([]int, shape[0])
	for b := range c.batch {
		used[c.sequence(b)] = max(used[c.sequence(b)], c.seen(b, c.queries-1))
	}
	cache := func(name string, dtype DType, value func([]int) float64) array {
		return g.array(dtype, shape, f.layout, func(index []int) float64 {
			if index[2] >= used[index[0]] {
				return math.NaN()
			} else if c.plant != nil {
				return c.plant(name, index, value(index))
			}
			return value(index)
		})
	}
	return g.array(f.q, []int{c.batch, c.heads, c.queries, f.dim}, f.layout, random(1, 3)), cache("k", f.k, random(2, 2)), cache("v", f.v, random(3, 1))
}

func (c attentionTestCase) options(g rig, f attentionForm) AttentionOptions {
	words := func(values []uint32, offset, stride int) Tensor {
		if values == nil {
			return Tensor{}
		}
		return g.array(U32, []int{len(values), 1}, layout{offset: offset, gap: stride - 1}, func(i []int) float64 { return float64(values[i[0]]) }).Reshape(-1)
	}
	return AttentionOptions{
		Scale: c.scale, Causal: c.causal, AllowF16: f.allowF16,
		Lengths: words(c.lengths, 0, 1), Positions: words(c.positions, 67, 1), Rows: words(c.rows, 1, 3),
	}
}

// want allows an error of unit×(4 + the largest Σ|q·k|×scale)×Σ weight×|v|, as the docs state.
func (c attentionTestCase) want(q, k, v array, unit float64) reference {
	dim, scale := q.shape[3], float64(c.scale)
	if scale == 0 {
		scale = 1 / math.Sqrt(float64(dim))
	}
	decoded := func(a array) (all []float64) {
		for index := range indices(a.shape) {
			all = append(all, a.at(index...))
		}
		return all
	}
	qs, ks, vs, weights := decoded(q), decoded(k), decoded(v), []float64(nil)
	var start int
	var total, reach float64
	return func(index []int) (want, bound float64) {
		b, query, head, d := index[0], index[1], index[2], index[3]
		if d == 0 {
			start = (c.sequence(b)*c.kvHeads + head/(c.heads/c.kvHeads)) * c.keys * dim
			weights, total, reach = make([]float64, c.seen(b, query)), 0, 0
			highest := -math.MaxFloat64
			for key := range weights {
				var size float64
				for i, x := range qs[((b*c.heads+head)*c.queries+query)*dim:][:dim] {
					term := x * ks[start+key*dim+i] * scale
					weights[key], size = weights[key]+term, size+math.Abs(term)
				}
				if highest = max(highest, weights[key]); !math.IsInf(size, 0) {
					reach = max(reach, size)
				}
			}
			for key := range weights {
				weights[key] = math.Exp(weights[key] - highest)
				total += weights[key]
			}
		}
		if total == 0 {
			return 0, 0
		}
		for key, weight := range weights {
			term := weight / total * vs[start+key*dim+d]
			want, bound = want+term, bound+math.Abs(term)
		}
		return want, bound * unit * (4 + reach)
	}
}

// attentionUnit is the tolerance of the kernels that a rig has run.
func attentionUnit(g rig) float64 {
	if strings.Contains(g.plans.String(), "attention_cooperative") {
		return 0x1p-11
	}
	return 0x1p-21
}

func (c attentionTestCase) check(g rig, f attentionForm) {
	g.t.Helper()
	g.t.Logf("%+v: %d×%d heads, %d queries, %d keys", f, c.batch, c.heads, c.queries, c.keys)
	q, k, v := c.operands(g, f)
	c.checkOn(g, q, k, v, c.options(g, f))
}

func (c attentionTestCase) checkOn(g rig, q, k, v array, options AttentionOptions) {
	g.t.Helper()
	out, alone := g.output(F32, []int{c.batch, c.queries, c.heads, q.shape[3]}), rig{g.Device, g.t, new(strings.Builder)}
	alone.run(func(r *pipeline.Recorder) { Attention(r, q.Tensor, k.Tensor, v.Tensor, options).Into(r, out.Tensor) })
	g.holds(out, c.want(q, k, v, attentionUnit(alone)))
	g.plans.WriteString(alone.plans.String())
}

// plantNonFinite puts them where the causal mask hides them from some rows of a tile.
func plantNonFinite(operand string, index []int, value float64) float64 {
	planted := map[string]float64{
		"v[0 0 9 1]": math.NaN(), "v[0 0 13 2]": math.Inf(1), "v[0 0 50 2]": math.Inf(-1), "v[0 0 35 4]": math.Inf(-1),
		"k[0 0 69 0]": math.NaN(), "k[0 0 66 3]": math.Inf(1),
	}
	if x, found := planted[fmt.Sprint(operand, index)]; found {
		return x
	}
	return value
}

// plantEarly puts them where all rows see them, so that they pass through the loop without masks. Each KV head has its own.
func plantEarly(operand string, index []int, value float64) float64 {
	planted := map[string]float64{"k[0 0 5 0]": math.NaN(), "v[0 1 7 1]": math.Inf(1), "v[0 1 8 2]": math.NaN(), "k[0 2 0 3]": math.Inf(-1)}
	if x, found := planted[fmt.Sprint(operand, index)]; found {
		return x
	}
	return value
}

// plantRising makes later keys outweigh earlier ones, so that the running sums keep shrinking.
func plantRising(operand string, index []int, value float64) float64 {
	if operand == "k" {
		return value * float64(1+index[2]/8)
	}
	return value
}

// The cases of each list take the same pipeline.
var (
	attentionPrompts = []attentionTestCase{
		{batch: 1, heads: 4, kvHeads: 2, queries: 131, keys: 33, scale: -0.3},
		{batch: 1, heads: 3, kvHeads: 1, queries: 87, keys: 100, causal: true, plant: plantRising},
		{batch: 1, heads: 4, kvHeads: 1, queries: 71, keys: 71, causal: true, plant: plantNonFinite},
		{batch: 1, heads: 1, kvHeads: 1, queries: 257, keys: 7, causal: true},
		{batch: 3, heads: 2, kvHeads: 1, queries: 130, keys: 31, lengths: []uint32{0, 1, math.MaxUint32}},
		{
			batch: 3, heads: 8, kvHeads: 1, queries: 33, keys: 65, sequences: 2, causal: true,
			lengths: []uint32{65, 40, 7}, positions: []uint32{0, 31, math.MaxUint32}, rows: []uint32{1, 0, 7},
		},
	}
	attentionDecodes = []attentionTestCase{
		{batch: 2, heads: 6, kvHeads: 2, queries: 1, keys: 1},
		{batch: 1, heads: 3, kvHeads: 1, queries: 1, keys: 1025, causal: true, plant: plantRising},
		{batch: 1, heads: 1, kvHeads: 1, queries: 3, keys: 15, causal: true, plant: plantNonFinite},
		{
			batch: 4, heads: 3, kvHeads: 1, queries: 1, keys: 1023, sequences: 3, causal: true,
			lengths: []uint32{0, 2000, 1023, 7}, positions: []uint32{5, 200, 5000, 33}, rows: []uint32{0, 1, math.MaxUint32, 1},
		},
		{batch: 1, heads: 9, kvHeads: 3, queries: 1, keys: 300, plant: plantEarly},
	}
)

func checkAttentionCases(g rig, f attentionForm, lists ...[]attentionTestCase) {
	for _, c := range slices.Concat(lists...) {
		c.check(g, f)
	}
}

func TestAttentionVariants(t *testing.T) {
	eachVariant(newRig(t), attention.Family, func(g rig, v attention.Variant) {
		f, lists := attentionHalves, [][]attentionTestCase{attentionPrompts, attentionDecodes}
		if v.Uses(catalog.CooperativeMatrix) && g.isThorough() {
			f.dim = 80 // so that a line has several fragments, which slices share unevenly, and leaves in rounds
		} else if v.Tile.RowFragments == 2 {
			f.dim = 24 // the same, in the one kernel that a software driver compiles quickly
		} else if v.Tile.LaneColumns > 0 && v.Only != catalog.CPU {
			f.dim = 3 * v.Tile.LaneColumns // so that lanes share a line, and one has no part of it
		}
		if v.Only != catalog.CPU && !g.isThorough() {
			lists = lists[oneIf(v.Tile.RowFragments == 1 || v.Tile.LaneKeys == 4):][:1] // decoding is where those matter most
		}
		checkAttentionCases(g, f, lists...)
	})
}

func TestAttentionForms(t *testing.T) {
	inShareOf(t, swiftShader)
	g := newRig(t)
	if !g.isThorough() {
		checkAttentionCases(g, attentionRagged, attentionDecodes[3:])
		// Wide heads compile quickest where many lanes share them.
		g = newRig(t, scoriatest.Simulate(t, scoriatest.NVIDIA))
		attentionTestCase{batch: 1, heads: 1, kvHeads: 1, queries: 1, keys: 33}.check(g, attentionForm{dim: 256, q: F32, k: BF16, v: F16})
		return
	}
	forms := []attentionForm{attentionRagged, {dim: 80, q: F32, k: F16, v: F16, allowF16: true}, {dim: 256, q: F32, k: BF16, v: F32, allowF16: true}}
	eachVariant(g, attention.Family, func(g rig, _ attention.Variant) {
		for _, f := range forms {
			checkAttentionCases(g, f, attentionPrompts[2:3], attentionDecodes[3:])
		}
		// Teams that differ both in rows and in keys.
		attentionTestCase{batch: 1, heads: 7, kvHeads: 1, queries: 1, keys: 200}.check(g, forms[1])
	})
}

func TestAttentionOnAMinimalDevice(t *testing.T) {
	inShareOf(t, swiftShader)
	g := newRig(t, scoriatest.Simulate(t, scoriatest.Minimal))
	checkAttentionCases(g, attentionHalves, attentionDecodes[3:])
	x := placeholder(F32, 1, 16, 512, maxAttentionDim)
	for _, q := range []Tensor{x, x.Slice(2, 0, 1)} {
		g.run(func(r *pipeline.Recorder) {
			_, found := attentionJob{q: q, k: x, v: x}.choose(r)
			require.True(t, found)
		})
	}
}

func TestAttentionSplitsALongCacheOnly(t *testing.T) {
	inShareOf(t, swiftShader)
	g := newRig(t, scoriatest.Simulate(t, scoriatest.NVIDIA))
	c := attentionTestCase{batch: 4, heads: 3, kvHeads: 1, queries: 1, keys: 200, lengths: []uint32{0, 1, 1025, 9000}}
	f := attentionForm{dim: 16, q: F16, k: F16, v: F16}
	c.check(g, f)
	require.NotContains(t, g.plans.String(), "attention_merge")
	c.keys = 4099
	eachVariant(g, attention.Merge, func(g rig, _ catalog.Variant[attention.MergeTile]) { c.check(g, f) })
}

func TestAttentionRoundsOnlyWhenAllowed(t *testing.T) {
	g := newRig(t, scoriatest.Simulate(t, scoriatest.NVIDIA))
	for _, allow := range []bool{false, true} {
		x := placeholder(F32, 1, 1, 300, 8)
		job := attentionJob{q: x, k: x, v: x, options: AttentionOptions{AllowF16: allow}}
		g.run(func(r *pipeline.Recorder) {
			v, _ := job.choose(r)
			require.Equal(t, allow && len(g.Info().Features.MatrixShapes) > 0, v.Uses(catalog.CooperativeMatrix))
		})
	}
}
