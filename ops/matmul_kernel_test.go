package ops

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/internal/kernel/matmul"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/scoriatest"
	"github.com/scoria-gpu/scoria/vk"
)

// matMulForms cover each transposition with each alignment, and each type with each way to load.
var matMulForms = []matMulForm{
	{a: F32, b: F32, aligned: true},
	{a: F16, b: F16, aligned: true, bTransposed: true},
	{a: F32, b: BF16, aligned: true, aTransposed: true, bTransposed: true},
	{a: BF16, b: F16, aligned: true, aTransposed: true},
	{a: F32, b: F16, aTransposed: true},
	{a: F16, b: BF16, aTransposed: true, bTransposed: true},
	{a: BF16, b: F32, bTransposed: true},
	{a: F16, b: F16},
}

// withSpecialValues puts them at the ends of three rows, where a careless load would carry them into the next.
func (g rig) withSpecialValues(a matMulValues, f matMulForm) matMulValues {
	last, l := a.shape[1]-1, layout{transposed: f.aTransposed, offset: int(a.offset / a.dtype.bytes()), guards: 1}
	special := map[[2]int]float64{{1, last}: math.Inf(1), {3, 0}: math.NaN(), {5, last}: math.Inf(-1)}
	return matMulValuesOf(g.array(a.dtype, a.shape, l, func(index []int) float64 {
		if x, ok := special[[2]int(index)]; ok {
			return x
		}
		return a.from(index...)[0]
	}))
}

func (f matMulForm) run(g rig, v catalog.Variant[matmul.Tile]) {
	// The last size has more than one band of tiles.
	sizes := [][3]int{{33, 7, 31}, {200, 257, 33}, {31, 33, 1025}, {9*v.Tile.Rows - 1, v.Tile.Columns + 1, 7}}
	if f.aligned {
		sizes = [][3]int{{40, 24, 200}, {200, 264, 40}}
	}
	for i, size := range sizes {
		c := g.matMulCase(f, size[0], size[1], size[2])
		if c.allowF16 = v.Needs != 0 && (f.a != F16 || f.b != F16); i == 0 {
			c.a = g.withSpecialValues(c.a, f)
		}
		g.multiplies(c, size[0], size[1])
	}
}

// matMulSmallest is the quickest variant of a kernel to compile.
func matMulSmallest(g rig, needs catalog.Ability) (smallest catalog.Variant[matmul.Tile]) {
	for _, v := range matmul.Family.Runnable(g.Info()) {
		if v.Needs == needs && (smallest.Shader == "" || v.Tile.PartRows*v.Tile.PartColumns <= smallest.Tile.PartRows*smallest.Tile.PartColumns) {
			smallest = v
		}
	}
	return smallest
}

// On a software driver the variants of each kernel share out the forms.
func TestMatMulVariants(t *testing.T) {
	eachVariant(newRig(t), matmul.Family, func(g rig, v catalog.Variant[matmul.Tile]) {
		lenient := matmul.Problem{LinesAlongK: true, MayRoundToF16: true, MayRoundToInt8: true}
		if _, fits := matmul.Fit(g.Info(), v, lenient); !fits && g.Info().Type != vk.Software {
			g.t.Skip("the tile exceeds the device's limits")
		}
		if v.Needs == catalog.IntegerDot {
			g.multipliesInInt8(v)
			return
		}
		forms := matMulForms
		if v.Needs == catalog.Float16 {
			forms = slices.DeleteFunc(slices.Clone(forms), func(f matMulForm) bool { return f.aTransposed || !f.bTransposed })
		}
		if !g.isThorough() {
			forms = forms[turnOf(g, matmul.Family, v)%len(forms):][:1]
		}
		for _, f := range forms {
			f.run(g, v)
		}
	})
}

// multipliesInInt8 has a first factor that 8 bits hold exactly, so that only the sums may round. Its blocks differ widely in scale.
func (g rig) multipliesInInt8(v matmul.Variant) {
	types := quantisedTypes
	if !g.isThorough() {
		shares := [][]DType{{Q8_0, Q5_1, Q5_K}, {Q4_0, Q6_K}, {Q4_K, Q4_1, Q5_0}}
		types = shares[turnOf(g, matmul.Family, v)%len(shares)]
	}
	for i, dtype := range types {
		for _, k := range []int{dtype.block(), 3 * dtype.block()} {
			draw, m, n := random(1, 127), v.Tile.Rows+3, v.Tile.Columns+5
			a := g.array([]DType{F32, F16}[i%2], []int{m, k}, layout{offset: 8, gap: 8}, func(at []int) float64 {
				whole := math.Round(draw(at))
				if at[1]%matmul.Block == at[0]%matmul.Block {
					whole = 127
				}
				return math.Ldexp(whole, (at[0]+at[1]/matmul.Block)%5-9) * float64(oneIf(at[0] != 2))
			})
			g.multiplies(matMulCase{a: matMulValuesOf(a), b: g.matMulWeights(dtype, true, k, n), allowInt8: true}, m, n)
		}
	}
}

func (g rig) forceMatMul(v catalog.Variant[matmul.Tile]) {
	g.Runtime().Choose(catalog.Key(matmul.Family.Name, ""), v.String())
}

// matMulSteps counts the steps of a kernel in what body runs.
func (g rig) matMulSteps(body func()) func(shader string) int {
	g.plans.Reset()
	body()
	plans := g.plans.String()
	return func(shader string) int { return strings.Count(plans, shader) }
}

// On what passes for a GPU, kernels are unrolled, K is split and factors are repacked.
func TestMatMulOnACard(t *testing.T) {
	inShareOf(t, lavapipeConda)
	g := newRig(t, scoriatest.Simulate(t, scoriatest.NVIDIA))
	g.forceMatMul(matMulSmallest(g, 0))
	steps := g.matMulSteps(func() {
		c := matMulCase{a: g.matMulOperand(1, F16, layout{}, 2, 24, 4000), b: g.matMulOperand(2, F16, layout{}, 2, 4000, 40)}
		g.multiplies(g.withEpilogue(c, F16, 24, 40), 2, 24, 40)
	})
	assert.Equal(t, []int{1, 1}, []int{steps("matmul_tiled"), steps("matmul_finish")}, "K is split")

	if v := matMulSmallest(g, catalog.CooperativeMatrix); v.Shader != "" {
		if !newRig(t).isThorough() { // a tile of single fragments compiles many times sooner
			table := matmul.Family.Variants
			t.Cleanup(func() { matmul.Family.Variants = table })
			v = catalog.Variant[matmul.Tile]{Shader: v.Shader, Needs: v.Needs, Only: v.Only, Tile: matmul.Tile{Rows: 32, Columns: 32, Depth: 8, PartRows: 8, PartColumns: 8, Unrolled: 8}}
			matmul.Family.Variants = append(slices.Clone(table), v)
		}
		g.forceMatMul(v)
	}
	steps = g.matMulSteps(func() {
		c := g.matMulCase(matMulForm{a: F16, b: F32, bTransposed: true}, 257, 260, 67)
		c.allowF16 = true
		g.multiplies(g.withEpilogue(c, BF16, 257, 260), 257, 260)
	})
	assert.Equal(t, []int{3, 2}, []int{steps("matmul_"), steps("matmul_repack")}, "the factors are aligned first")

	if len(g.Info().Features.MatrixShapes) > 0 {
		c := g.matMulCase(matMulForm{a: F32, b: F16, bTransposed: true, aligned: true}, 64, 1024, 64)
		c.gain, c.allowF16 = g.matMulOperand(6, F32, layout{}, 64), true
		assert.Zero(t, g.matMulSteps(func() { g.multiplies(c, 64, 1024) })("matmul_repack"), "the norm rounds for the matrix units")
	}
}

func TestMatMulWithGuaranteedLimits(t *testing.T) {
	inShareOf(t, lavapipe)
	g := newRig(t, scoriatest.Simulate(t, scoriatest.Minimal))
	require.Less(t, g.Info().Limits.StorageBindings, matmul.FusedBindings)
	c := g.withEpilogue(g.matMulCase(matMulForm{a: F16, b: F32}, 33, 31, 45), BF16, 33, 31)
	g.multiplies(c, 33, 31)
}

// matMulWeights is a quantised matrix, or its transpose.
func (g rig) matMulWeights(dtype DType, transposed bool, k, n int) matMulValues {
	rows, columns := k, n
	if transposed {
		rows, columns = n, k
	}
	w := g.weights(dtype, rows, columns, 1)
	b := matMulValues{Tensor: w.Tensor}
	if transposed {
		b.Tensor = w.T()
	}
	for index := range indices(b.shape) {
		value, _ := w.at(index[oneIf(transposed)], index[1-oneIf(transposed)])
		b.values = append(b.values, value)
	}
	return b
}

func (g rig) multipliesQuantised(needs catalog.Ability, shader string, types []DType) {
	g.forceMatMul(matMulSmallest(g, needs))
	for _, dtype := range types {
		n, k, transposed := 37, 3*dtype.block(), dtype != Q4_0 && dtype != Q5_1 || needs == catalog.Float16
		if !transposed {
			n, k = k, n
		}
		c := matMulCase{a: g.matMulOperand(1, F32, layout{}, 3, 11, k), b: g.matMulWeights(dtype, transposed, k, n), allowF16: needs != 0}
		assert.Equal(g.t, 1, g.matMulSteps(func() { g.multiplies(c, 3, 11, n) })(shader))
	}
}

func TestMatMulQuantisedOnMatrixUnits(t *testing.T) {
	inShareOf(t, lavapipeConda)
	g, types := newRig(t), quantisedTypes
	if len(g.Info().Features.MatrixShapes) == 0 {
		t.Skip("the device has no cooperative matrices")
	}
	if !g.isThorough() {
		types = []DType{Q8_0, Q4_K, Q5_0}
	}
	g.multipliesQuantised(catalog.CooperativeMatrix, "matmul_cooperative", types)
}

func TestMatMulQuantised(t *testing.T) {
	inShareOf(t, lavapipe)
	g := newRig(t)
	g.multipliesQuantised(0, "matmul_tiled_quantised", quantisedTypes)
	g.multipliesQuantised(catalog.Float16, "matmul_tiled_packed", quantisedTypes[1:2])
	w := g.weights(Q8_0, 4, 32, 1)
	g.refuses("only the second may be quantised", func(r *pipeline.Recorder) { MatMul(r, w.Tensor, w.T()) })
}
