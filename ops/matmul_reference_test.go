package ops

import (
	"cmp"
	"math"
	"slices"

	"github.com/scoria-gpu/scoria/pipeline"
)

// matMulValues is a tensor and its elements in row-major order.
type matMulValues struct {
	Tensor
	values []float64
}

func matMulValuesOf(a array) matMulValues {
	v := matMulValues{Tensor: a.Tensor}
	for index := range indices(a.shape) {
		v.values = append(v.values, a.at(index...))
	}
	return v
}

// from returns the elements from an index on. It broadcasts, as NumPy does.
func (v matMulValues) from(index ...int) []float64 {
	at := 0
	for axis, n := range v.shape {
		at = at*n + min(index[len(index)-len(v.shape)+axis], max(n-1, 0))
	}
	return v.values[at:]
}

// matMulCase is a product with its options. An operand that is absent has no type.
type matMulCase struct {
	a, b, gain, gate, bias, residual matMulValues
	activation                       Activation
	result                           DType
	allowF16, allowInt8              bool
}

const matMulEpsilon = 0.01

func (c matMulCase) record(r *pipeline.Recorder) Tensor {
	options := []MatMulOption{WithActivation(c.activation), WithResult(cmp.Or(c.result, F32))}
	add := func(given bool, option MatMulOption) {
		if given {
			options = append(options, option)
		}
	}
	add(c.gain.dtype != 0, WithRMSNorm(c.gain.Tensor, matMulEpsilon))
	add(c.gate.dtype != 0, WithGate(c.gate.Tensor))
	add(c.bias.dtype != 0, WithBias(c.bias.Tensor))
	add(c.residual.dtype != 0, WithResidual(c.residual.Tensor))
	add(c.allowF16, AllowF16())
	add(c.allowInt8, AllowInt8())
	return MatMul(r, c.a.Tensor, c.b.Tensor, options...)
}

// sum allows what K products may lose in any order: K roundings of Σ|a·b|. Each counts as a whole unit
// in the last place, because matrix units truncate, as may the rounding of both factors to f16.
func (c matMulCase) sum(b matMulValues, index []int) (sum, bound float64) {
	k, n, row, column := c.a.shape[len(c.a.shape)-1], 1, 0, 0
	if len(b.shape) > 1 {
		n, column, index = b.shape[len(b.shape)-1], index[len(index)-1], index[:len(index)-1]
	}
	if len(c.a.shape) > 1 {
		row, index = index[len(index)-1], index[:len(index)-1]
	}
	if k == 0 {
		return 0, 0
	}
	left, right := c.a.from(slices.Concat(index, []int{row, 0})...)[:k], b.from(slices.Concat(index, []int{0, column})...)
	loss := float64(k+1)*0x1p-23 + 0x1p-9*float64(oneIf(c.allowF16))
	if c.gain.dtype != 0 {
		left, loss = c.normed(left), 2*loss+0x1p-20+roundoff(c.a.dtype)
	}
	for i, x := range left {
		sum, bound = sum+x*right[i*n], bound+math.Abs(x*right[i*n])
	}
	return sum, bound * loss
}

func (c matMulCase) normed(row []float64) []float64 {
	var squares float64
	for _, x := range row {
		squares += x * x
	}
	row = slices.Clone(row)
	for i := range row {
		row[i] *= c.gain.values[i] / math.Sqrt(squares/float64(len(row))+matMulEpsilon)
	}
	return row
}

// activated relies on no activation being steeper than 1.2.
func (c matMulCase) activated(x, bound float64) (float64, float64) {
	y := x
	switch c.activation {
	case Identity:
		return x, bound
	case ReLU:
		y = max(x, 0)
	case GELU:
		y = x * (1 + math.Erf(x/math.Sqrt2)) / 2
	case GELUTanh:
		y = x * (1 + math.Tanh(math.Sqrt(2/math.Pi)*(x+0.044715*x*x*x))) / 2
	case SiLU:
		y = x / (1 + math.Exp(-x))
	}
	return y, 1.2*bound + 0x1p-20*math.Abs(x)
}

func (c matMulCase) want(index []int) (want, bound float64) {
	want, bound = c.sum(c.b, index)
	add := func(term matMulValues) {
		if term.dtype != 0 {
			want += term.from(append([]int{0}, index...)...)[0]
			bound += 0x1p-23 * math.Abs(want)
		}
	}
	add(c.bias)
	if c.gate.dtype == 0 {
		want, bound = c.activated(want, bound)
	} else {
		gate, gateBound := c.activated(c.sum(c.gate, index))
		want, bound = want*gate, (math.Abs(want)+bound)*(gateBound+0x1p-23*math.Abs(gate))+bound*math.Abs(gate)
	}
	add(c.residual)
	if c.result == F16 {
		bound += 0x1p-25 // half of the least subnormal
	}
	return want, bound + roundoff(c.result)*(math.Abs(want)+bound)
}

func (g rig) multiplies(c matMulCase, shape ...int) {
	g.t.Helper()
	g.computes(cmp.Or(c.result, F32), shape, c.record, c.want)
}

// matMulOperand has values that differ from those of other shapes and seeds.
func (g rig) matMulOperand(seed uint64, dtype DType, l layout, shape ...int) matMulValues {
	g.t.Helper()
	return matMulValuesOf(g.array(dtype, shape, l, random(seed, 1)))
}

// matMulForm needs one pipeline, whatever the sizes.
type matMulForm struct {
	a, b                     DType
	aTransposed, bTransposed bool
	aligned                  bool
}

func (g rig) matMulCase(f matMulForm, m, n, k int) matMulCase {
	g.t.Helper()
	l := layout{offset: 131, gap: 3, guards: 1}
	if f.aligned {
		l = layout{offset: 136, gap: 8}
	}
	aLayout, bLayout := l, l
	aLayout.transposed, bLayout.transposed = f.aTransposed, f.bTransposed
	return matMulCase{a: g.matMulOperand(1, f.a, aLayout, m, k), b: g.matMulOperand(2, f.b, bLayout, k, n)}
}

// withEpilogue adds all that a product's own kernel can apply.
func (g rig) withEpilogue(c matMulCase, result DType, m, n int) matMulCase {
	g.t.Helper()
	c.bias, c.residual = g.matMulOperand(3, F16, layout{guards: 1}, n), g.matMulOperand(4, F32, layout{}, m, n)
	c.activation, c.result = SiLU, result
	return c
}
