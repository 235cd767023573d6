package ops

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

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

func (f matMulForm) run(g rig, v variant) {
	// The last size has more than one band of tiles.
	sizes := [][3]int{{33, 7, 31}, {200, 257, 33}, {31, 33, 1025}, {9*v.rows - 1, v.columns + 1, 7}}
	if f.aligned {
		sizes = [][3]int{{40, 24, 200}, {200, 264, 40}}
	}
	for i, size := range sizes {
		c := g.matMulCase(f, size[0], size[1], size[2])
		if c.allowF16 = v.needs == cooperativeMatrix && (f.a != F16 || f.b != F16); i == 0 {
			c.a = g.withSpecialValues(c.a, f)
		}
		g.multiplies(c, size[0], size[1])
	}
}

// matMulSmallest is the quickest variant of a kernel to compile.
func matMulSmallest(g rig, needs ability) (smallest variant) {
	for _, v := range matMulFamily.runnable(g.Info()) {
		if v.needs == needs && (smallest.family == "" || v.partRows*v.partColumns <= smallest.partRows*smallest.partColumns) {
			smallest = v
		}
	}
	return smallest
}

// On a software driver the variants of each kernel share out the forms.
func TestMatMulVariants(t *testing.T) {
	newRig(t).eachVariant(matMulFamily, func(g rig, v variant) {
		if _, fits := fitMatMulKernel(g.Info(), v); !fits && g.Info().Type != vk.Software {
			g.t.Skip("the tile exceeds the device's limits")
		}
		forms := matMulForms
		if !g.isThorough() {
			forms = forms[v.place()%len(forms):][:1]
		}
		for _, f := range forms {
			f.run(g, v)
		}
	})
}

func (g rig) forceMatMul(v variant) { g.Runtime().Choose(matMulFamily.key(""), v.String()) }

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

	if v := matMulSmallest(g, cooperativeMatrix); v.family != "" {
		if !newRig(t).isThorough() { // a tile of single fragments compiles many times sooner
			table := variants
			t.Cleanup(func() { variants = table })
			v.tile = tile{rows: 32, columns: 32, depth: 8, partRows: 8, partColumns: 8, unrolled: 8}
			variants = append(slices.Clone(table), v)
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
	require.Less(t, g.Info().Limits.StorageBindings, fusedBindings)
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

func (g rig) multipliesQuantised(needs ability, shader string, types []DType) {
	g.forceMatMul(matMulSmallest(g, needs))
	for _, dtype := range types {
		n, k, transposed := 37, 3*dtypes[dtype].block, dtype != Q4_0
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
		types = []DType{Q8_0, Q4_K}
	}
	g.multipliesQuantised(cooperativeMatrix, "matmul_cooperative", types)
}

func TestMatMulQuantised(t *testing.T) {
	inShareOf(t, lavapipe)
	g := newRig(t)
	g.multipliesQuantised(0, "matmul_tiled_quantised", quantisedTypes)
	w := g.weights(Q8_0, 4, 32, 1)
	g.refuses("only the second may be quantised", func(r *pipeline.Recorder) { MatMul(r, w.Tensor, w.T()) })
}
