package ops

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/internal/kernel/elements"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/scoriatest"
)

const elementBudget = 128 << 10

type (
	unaryOperation  func(*pipeline.Recorder, Tensor) Tensor
	binaryOperation func(*pipeline.Recorder, Tensor, Tensor) Tensor
)

// specialFloats hold the edges of the functions' domains and of their approximations.
var specialFloats = []float64{
	0, math.Copysign(0, -1), 1, -1, 2, -2, 3, -3, 0.5, -0.5, 1.5, 2.5, -2.5, 0.349, 0.351, 0.749, 0.751, 1e-6, -1e-20,
	88, 89, -80, -200, 1e5, 1<<23 + 1, -1e9, 3e37, math.Inf(1), math.Inf(-1), math.NaN(),
}

func (g rig) vectorOf(dtype DType, values ...float64) array {
	return g.array(dtype, []int{len(values)}, layout{}, func(i []int) float64 { return values[i[0]] })
}

// withinF32 lets a reference overflow as f32 does, and a device flush subnormals.
func withinF32(want, bound float64) (float64, float64) {
	if math.IsInf(float64(float32(want)), 0) {
		return float64(float32(want)), 0
	}
	return want, bound + 0x1p-126
}

// unaryFloat may be off in F32 by 2⁻²³ times its bound, which takes the sizes of the argument and the result.
type unaryFloat struct {
	operation unaryOperation
	want      func(float64) float64
	bound     func(x, y float64) float64
}

func unaryFloats() map[string]unaryFloat {
	sigmoid := func(x float64) float64 { return 1 / (1 + math.Exp(-x)) }
	activation := func(a Activation) unaryOperation {
		return func(r *pipeline.Recorder, x Tensor) Tensor { return Activate(r, x, a) }
	}
	gated := func(gate func(float64) float64) func(float64) float64 {
		return func(x float64) float64 { return max(x, -math.MaxFloat32) * gate(x) }
	}
	exact := func(_, _ float64) float64 { return 0 }
	relative := func(n float64) func(x, y float64) float64 { return func(_, y float64) float64 { return n * y } }
	exponential := func(x, y float64) float64 { return (4 + 2*min(x, 200)) * y }
	ofInput := func(x, _ float64) float64 {
		if math.IsInf(x, 0) {
			return 0
		}
		return 4 * x
	}
	return map[string]unaryFloat{
		"Neg":     {Neg, func(x float64) float64 { return -x }, exact},
		"Abs":     {Abs, math.Abs, exact},
		"Floor":   {Floor, math.Floor, exact},
		"Ceil":    {Ceil, math.Ceil, exact},
		"Round":   {Round, math.RoundToEven, exact},
		"Sqrt":    {Sqrt, math.Sqrt, relative(5)},
		"Rsqrt":   {Rsqrt, func(x float64) float64 { return 1 / math.Sqrt(x) }, relative(2)},
		"Exp":     {Exp, math.Exp, exponential},
		"Log":     {Log, math.Log, func(_, y float64) float64 { return 4 * max(y, 1) }},
		"Expm1":   {Expm1, math.Expm1, relative(2)},
		"Log1p":   {Log1p, math.Log1p, relative(3)},
		"Erf":     {Erf, math.Erf, relative(3)},
		"Sin":     {Sin, math.Sin, func(x, _ float64) float64 { return 2 * min(x, 1) }},
		"Cos":     {Cos, math.Cos, func(_, _ float64) float64 { return 2 }},
		"Tanh":    {Tanh, math.Tanh, relative(10)},
		"Sigmoid": {Sigmoid, sigmoid, func(x, y float64) float64 { return exponential(x+2, y) }},
		"ReLU":    {activation(ReLU), func(x float64) float64 { return max(x, 0) }, exact},
		"SiLU":    {activation(SiLU), gated(sigmoid), ofInput},
		"GELU":    {activation(GELU), gated(func(x float64) float64 { return math.Erfc(-x/math.Sqrt2) / 2 }), ofInput},
		"GELUTanh": {activation(GELUTanh), gated(func(x float64) float64 {
			return (1 + math.Tanh(math.Sqrt(2/math.Pi)*(x+0.044715*x*x*x))) / 2
		}), ofInput},
		"Affine": {
			func(r *pipeline.Recorder, x Tensor) Tensor { return Affine(r, x, -3, 0.25) },
			func(x float64) float64 { return 0.25 - 3*x }, func(x, _ float64) float64 { return 3*x + 0.25 },
		},
	}
}

func TestUnaryFloats(t *testing.T) {
	g := newRig(t)
	values, next := slices.Clone(specialFloats), random(1, 1)
	for i := range 4000 {
		values = append(values, next(nil)*8, math.Ldexp(next(nil), i%160-40))
	}
	x := g.vectorOf(F32, values...)
	for name, c := range unaryFloats() {
		t.Run(name, func(t *testing.T) {
			rig{g.Device, t, g.plans}.computes(F32, x.shape, func(r *pipeline.Recorder) Tensor { return c.operation(r, x.Tensor) },
				func(i []int) (float64, float64) {
					y := c.want(x.at(i...))
					return withinF32(y, 0x1p-23*c.bound(math.Abs(x.at(i...)), math.Abs(y)))
				})
		})
	}
}

// checkPairs runs an operation on every pair of values, as a column and a row.
func (g rig) checkPairs(name string, values array, result DType, operation binaryOperation, want func(a, b float64) (float64, float64)) {
	n := values.shape[0]
	g.t.(*testing.T).Run(name, func(t *testing.T) {
		rig{g.Device, t, g.plans}.computes(result, []int{n, n},
			func(r *pipeline.Recorder) Tensor { return operation(r, values.Reshape(n, 1), values.Tensor) },
			func(i []int) (float64, float64) { return want(values.at(i[0]), values.at(i[1])) })
	})
}

// powerUnits is the error of a power y with the exponent b, in units of 2⁻²³·y.
func powerUnits(b, y float64) float64 { return 4 + 4*math.Abs(b) + 6*math.Abs(math.Log2(math.Abs(y))) }

func TestBinaryFloats(t *testing.T) {
	g := newRig(t)
	values := g.vectorOf(F32, append([]float64{7.3, -0.123}, specialFloats...)...)
	within := func(ulps, y float64) (float64, float64) { return withinF32(y, ulps*0x1p-23*math.Abs(y)) }
	g.checkPairs("Div", values, F32, Div, func(a, b float64) (float64, float64) { return within(3, a/b) })
	g.checkPairs("Div of the largest", g.vectorOf(F32, 3e38, -2e38, 7), F32, Div, func(a, b float64) (float64, float64) { return within(3, a/b) })
	g.checkPairs("Minimum", values, F32, Minimum, func(a, b float64) (float64, float64) { return min(a, b), 0 })
	g.checkPairs("Maximum", values, F32, Maximum, func(a, b float64) (float64, float64) { return max(a, b), 0 })
	g.checkPairs("Pow", values, F32, Pow, func(a, b float64) (float64, float64) {
		y := math.Pow(a, b)
		if y == 0 || math.IsInf(b, 0) || b == 0 || math.Abs(a) == 1 {
			return y, 0
		}
		return within(powerUnits(b, y), y)
	})
	g.checkPairs("Atan2", values, F32, Atan2, func(a, b float64) (float64, float64) { return within(4, math.Atan2(a, b)) })
}

func (g rig) checkAdd(result DType, a, b array) {
	g.t.Helper()
	shape, err := commonShape(a.shape, b.shape)
	require.NoError(g.t, err)
	whole := func(t Tensor) Tensor { return t.Broadcast(shape...) }
	wholeA, wholeB := a.view(whole), b.view(whole)
	g.computes(result, shape, func(r *pipeline.Recorder) Tensor { return Add(r, a.Tensor, b.Tensor) }, func(i []int) (float64, float64) {
		sum := wholeA.at(i...) + wholeB.at(i...)
		return sum, (roundoff(result) + roundoff(F32)) * math.Abs(sum)
	})
}

func (g rig) randomElements(dtype DType, l layout, shape ...int) array {
	return g.array(dtype, shape, l, random(uint64(len(g.plans.String())+len(shape)+l.offset), 4))
}

func TestElementVariantsAtAwkwardSizes(t *testing.T) {
	eachVariant(newRig(t), elements.Plain, func(g rig, _ catalog.Variant[elements.Tile]) {
		for _, n := range append([]int{4099, 8192}, awkwardSizes...) {
			g.checkAdd(F32, g.array(F32, []int{n}, layout{}, random(1, 4)), g.array(F32, []int{n}, layout{}, random(2, 4)))
		}
		g.checkAdd(F16, g.randomElements(F16, layout{}, 257, 40), g.randomElements(F16, layout{}, 40))
	})
}

func TestCurveVariants(t *testing.T) {
	eachVariant(newRig(t), elements.Curves, func(g rig, _ catalog.Variant[elements.Tile]) {
		x := g.randomElements(F16, layout{}, 1025, 8)
		g.computes(F16, x.shape, func(r *pipeline.Recorder) Tensor { return Activate(r, x.Tensor, ReLU) },
			func(i []int) (float64, float64) { return max(x.at(i...), 0), 0 })
	})
}

func TestElementsOfAnyLayout(t *testing.T) {
	inShareOf(t, swiftShader)
	g := newRig(t, scoriatest.Simulate(t, scoriatest.Minimal))
	g.checkAdd(F32, g.randomElements(F32, layout{}), g.randomElements(F32, layout{offset: 1}))
	g.checkAdd(F32, g.randomElements(BF16, layout{gap: 8}, 33, 16), g.randomElements(F32, layout{offset: 3}, 33, 1))
	g.checkAdd(BF16, g.randomElements(BF16, layout{offset: 4, gap: 4}, 7, 12), g.randomElements(BF16, layout{offset: 1}))
	g.checkAdd(F32, g.randomElements(F16, layout{transposed: true}, 3, 31, 7), g.randomElements(F32, layout{offset: 1}, 7))
	g.checkAdd(F32, g.randomElements(F32, layout{}, 3, 1, 2, 1, 5, 1), g.randomElements(F32, layout{}, 4, 1, 3, 1, 4))

	condition := g.array(I32, []int{33, 1}, layout{}, func(i []int) float64 { return float64(i[0]%3 - 1) })
	a, b := g.randomElements(F16, layout{}, 8), g.vectorOf(F32, math.Inf(-1))
	g.computes(F32, []int{33, 8}, func(r *pipeline.Recorder) Tensor { return Select(r, condition.Tensor, a.Tensor, b.Tensor) },
		func(i []int) (float64, float64) {
			if condition.at(i[0], 0) != 0 {
				return a.at(i[1]), 0
			}
			return math.Inf(-1), 0
		})
}

func TestAccessIsWideWhereItCanBe(t *testing.T) {
	matrix := placeholder(F32, 6, 16)
	for i, c := range []struct {
		t      Tensor
		offset uint32
		want   elements.Access
	}{
		{placeholder(F32, 3, 7), 4, elements.Packed},
		{matrix.Slice(1, 4, 12), 4, elements.Packed},
		{placeholder(F32, 8).Broadcast(3, 8), 0, elements.Packed},
		{placeholder(F32, 3, 1).Broadcast(3, 8), 1, elements.Repeated},
		{placeholder(F32).Broadcast(3, 7), 1, elements.Single},
		{matrix, 2, elements.Scattered},
		{matrix.Slice(1, 0, 6), 0, elements.Scattered},
		{placeholder(F32, 6, 9).Slice(1, 0, 8), 0, elements.Scattered},
		{placeholder(F32, 8, 8).T(), 0, elements.Scattered},
	} {
		assert.Equal(t, c.want, accessTo(c.t, c.offset, 4), i)
	}
}

func TestElementsPastTheBudget(t *testing.T) {
	inShareOf(t, lavapipeConda)
	for _, strategy := range []memory.Strategy{memory.Adaptive, memory.Streaming(elementBudget / 4)} {
		g := newRig(t, scoria.WithBudget(elementBudget), scoria.WithStrategy(strategy))
		x := g.randomElements(F32, layout{}, 320, 32, 32)
		g.checkAdd(F32, x, g.randomElements(F32, layout{}, 32))
		assert.Greater(t, strings.Count(g.plans.String(), "element_plain/"), 10)
		g.checkCopy(g.output(F32, x.shape), x.view(Tensor.T))
	}
}

// Where not thorough, this writes only the first columns, which span as much.
func TestElementsPastTheBindingRange(t *testing.T) {
	inShareOf(t, lavapipeConda)
	const rows, columns = 8193, 4100
	written := 8
	if newRig(t).isThorough() {
		written = columns // with the smallest workgroups, a part then needs more than 65,535 of them
	}
	g := newRig(t, scoriatest.Simulate(t, scoriatest.Minimal))
	g.Runtime().Choose(catalog.Key(elements.Plain.Name, ""), "element_plain/64x1")
	out, err := scoria.New[uint32](g.Device, rows*columns)
	require.NoError(t, err)
	defer func() { require.NoError(t, out.Close()) }()
	require.Greater(t, out.Range().Size, g.Info().Limits.StorageBindingBytes)
	starts := g.array(U32, []int{rows, 1}, layout{}, func(i []int) float64 { return float64(i[0]*columns + 1) })
	steps := g.array(U32, []int{written}, layout{}, func(i []int) float64 { return float64(i[0]) })
	g.run(func(r *pipeline.Recorder) {
		Copy(r, NewTensor(out, U32, rows, columns).Slice(1, 0, written), Add(r, starts.Tensor, steps.Tensor))
	})
	require.Contains(t, g.plans.String(), "element_plain/64x1 ")
	got := make([]uint32, rows*columns)
	require.NoError(t, out.Read(t.Context(), got))
	for first := 0; first < len(got); first += columns {
		for i, n := range got[first:][:written] {
			if n != uint32(first+i+1) {
				t.Fatalf("element %d is %d", first+i, n)
			}
		}
	}
}

func TestElementRefusals(t *testing.T) {
	g := newRig(t)
	x, n, truth := placeholder(F32, 2, 3), placeholder(I32, 3), placeholder(Bool)
	for message, body := range map[string]func(*pipeline.Recorder){
		"Add of f32[2 3] and f32[3 2]: the lengths 2 and 3":  func(r *pipeline.Recorder) { Add(r, x, x.T()) },
		"Greater of f32[2 3] and i32[3]: an integer type":    func(r *pipeline.Recorder) { Greater(r, x, n) },
		"Mul of i32[3] and u32[]: an integer type":           func(r *pipeline.Recorder) { Mul(r, n, placeholder(U32)) },
		"Exp of i32[3]: it takes only floats":                func(r *pipeline.Recorder) { Exp(r, n) },
		"Atan2 of i32[3] and i32[3]: it takes only floats":   func(r *pipeline.Recorder) { Atan2(r, n, n) },
		"it takes only integers and bool":                    func(r *pipeline.Recorder) { BitwiseAnd(r, x, x) },
		"OnesCount of bool[]: it takes only integers":        func(r *pipeline.Recorder) { OnesCount(r, truth) },
		"Add of bool[] and bool[]: it takes only floats and": func(r *pipeline.Recorder) { Add(r, truth, truth) },
		"bool mixes with no other type":                      func(r *pipeline.Recorder) { Clamp(r, n, n, truth) },
		"LogicalOr of bool[] and f32[2 3]":                   func(r *pipeline.Recorder) { LogicalOr(r, truth, x) },
		"the condition must be bool or an integer":           func(r *pipeline.Recorder) { Select(r, x, x, x) },
		"there is no activation 9":                           func(r *pipeline.Recorder) { Activate(r, x, 9) },
		"zero value":                                         func(r *pipeline.Recorder) { Neg(r, Tensor{}) },
	} {
		g.refuses(message, body)
	}
}
