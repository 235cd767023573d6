package ops

import (
	"math"
	"math/bits"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/internal/kernel/elements"
	"github.com/scoria-gpu/scoria/internal/testing/seed"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
)

// castTo is what a value should become, exactly.
func castTo(to, from DType, x float64) float64 {
	bytes := make([]byte, wordBytes)
	switch {
	case to.isInteger() && from.isFloat() && math.IsNaN(x):
		return 0
	case to == I32 && from.isFloat():
		x = min(max(x, math.MinInt32), math.MaxInt32)
	case to == U32 && from.isFloat():
		x = min(max(x, 0), math.MaxUint32)
	case to == BF16 && from.isInteger():
		fraction, exponent := math.Frexp(x)
		x = math.Ldexp(math.RoundToEven(fraction*256), exponent-8)
	}
	encode(to, bytes, x)
	return decode(to, bytes)
}

func (g rig) checkCopy(dst, src array) {
	g.t.Helper()
	g.run(func(r *pipeline.Recorder) { Copy(r, dst.Tensor, src.Tensor) })
	whole := src.view(func(t Tensor) Tensor { return t.Broadcast(dst.shape...) })
	g.holds(dst, func(i []int) (float64, float64) { return castTo(dst.dtype, src.dtype, whole.at(i...)), 0 })
}

func TestCast(t *testing.T) {
	g := newRig(t)
	floats := append([]float64{
		1 + 0x1p-11, 1 + 3*0x1p-11, 1 + 0x1p-8, 1 + 3*0x1p-8, 65519, 65520, 1<<31 - 128, 1 << 31, -1 << 31, 1<<32 - 256, 1 << 32,
	}, slices.DeleteFunc(slices.Clone(specialFloats), func(x float64) bool { return x == 1e-6 })...)
	integers := []float64{0, 1, -1, 257, 2049, 70000, 1<<24 + 1, 1<<30 + 1<<22 + 1, 1<<30 + 1<<22, -(1<<30 + 1<<22 + 1), 1<<31 - 1, -1 << 31}
	casts := [][2]DType{{F32, F16}, {F32, BF16}, {F32, I32}, {F32, U32}, {F16, BF16}, {BF16, F32}, {I32, BF16}, {U32, F32}, {I32, U32}}
	all := []DType{F32, F16, BF16, I32, U32}
	for _, from := range all {
		x := g.vectorOf(from, floats...)
		if from.isInteger() {
			x = g.vectorOf(from, integers...)
		}
		for _, to := range all {
			if to == from || g.isThorough() || slices.Contains(casts, [2]DType{from, to}) {
				g.computes(to, x.shape, func(r *pipeline.Recorder) Tensor { return Cast(r, x.Tensor, to) },
					func(i []int) (float64, float64) { return castTo(to, from, x.at(i...)), 0 })
			}
		}
	}
}

func TestCopyToAnyStrides(t *testing.T) {
	inShareOf(t, lavapipe)
	g := newRig(t)
	g.checkCopy(g.array(F16, []int{33, 7}, layout{offset: 1, gap: 2, guards: 3}, nil), g.randomElements(F32, layout{}, 7))
	g.checkCopy(g.array(F32, []int{2, 8, 7}, layout{transposed: true, gap: 4}, nil), g.randomElements(F32, layout{transposed: true}, 2, 8, 7))
	g.checkCopy(g.array(F32, []int{0, 7}, layout{gap: 1, guards: 1}, nil), g.randomElements(F32, layout{}, 7))

	ragged := g.array(F16, []int{3, 7}, layout{}, nil)
	require.True(t, endsInsideWord(ragged.Tensor))
	g.checkCopy(ragged, g.randomElements(F16, layout{transposed: true}, 3, 7))
}

func TestTransposingCopies(t *testing.T) {
	eachVariant(newRig(t), elements.Transpose, func(g rig, _ catalog.Variant[elements.TransposeTile]) {
		g.checkCopy(g.output(F16, []int{200, 36}), g.randomElements(F32, layout{transposed: true}, 200, 36))
		turned := g.randomElements(BF16, layout{offset: 1}, 33, 2, 3, 67).view(func(t Tensor) Tensor { return t.Transpose(0, 3) })
		g.checkCopy(g.output(BF16, turned.shape), turned)
		if g.isThorough() {
			for _, n := range awkwardSizes {
				g.checkCopy(g.array(F32, []int{n, 32}, layout{transposed: true}, nil), g.randomElements(F32, layout{}, n, 32))
				g.checkCopy(g.output(F32, []int{n, 32}), g.randomElements(F32, layout{transposed: true}, n, 32))
			}
		}
	})
}

func TestCopyOverItsSource(t *testing.T) {
	g := newRig(t)
	square := g.randomElements(F32, layout{}, 200, 200)
	g.checkCopy(square, square.view(Tensor.T))
	line := g.randomElements(F32, layout{}, 20001)
	g.checkCopy(line.view(func(t Tensor) Tensor { return t.Slice(0, 1, 20001) }), line.view(func(t Tensor) Tensor { return t.Slice(0, 0, 20000) }))
}

func TestContiguousCopiesOnlyIfItMust(t *testing.T) {
	g := newRig(t)
	x := g.randomElements(F32, layout{}, 32, 16)
	g.run(func(r *pipeline.Recorder) { assert.Equal(t, x.Range(), Contiguous(r, x.Tensor).Range()) })
	g.computes(F32, []int{512}, func(r *pipeline.Recorder) Tensor { return Contiguous(r, x.T()).Reshape(-1) },
		func(i []int) (float64, float64) { return x.at(i[0]%32, i[0]/32), 0 })
}

func TestIntoKeepsATensorThatNoOperationReturned(t *testing.T) {
	g := newRig(t)
	for _, l := range []layout{{}, {transposed: true}} {
		x, out := g.array(F32, []int{3, 5}, l, random(1, 1)), g.output(F32, []int{3, 5})
		g.run(func(r *pipeline.Recorder) { x.Into(r, out.Range()) })
		g.holds(out, func(i []int) (float64, float64) { return x.at(i...), 0 })
	}
}

func TestConcat(t *testing.T) {
	g := newRig(t)
	for axis := -3; axis < 0; axis++ {
		var parts []array
		var tensors []Tensor
		shape := []int{3, 5, 7}
		for i, n := range []int{1, 0, 2} {
			shape[3+axis] = n
			parts = append(parts, g.array(F16, shape, layout{guards: 1}, random(uint64(i), 4)))
			tensors = append(tensors, parts[i].Tensor)
		}
		shape[3+axis] = 3
		g.computes(F16, shape, func(r *pipeline.Recorder) Tensor { return Concat(r, axis, tensors...) }, func(i []int) (float64, float64) {
			if i = slices.Clone(i); i[3+axis] == 0 {
				return parts[0].at(i...), 0
			}
			i[3+axis]--
			return parts[2].at(i...), 0
		})
	}
}

func TestFill(t *testing.T) {
	g := newRig(t)
	dst := g.array(BF16, []int{7, 31}, layout{offset: 1, gap: 1}, nil)
	g.run(func(r *pipeline.Recorder) { Fill(r, dst.Tensor, -1.001) })
	g.holds(dst, func([]int) (float64, float64) { return -1, 0 })
	for dtype, value := range map[DType]float64{F32: math.Inf(-1), I32: math.MinInt32, U32: math.MaxUint32} {
		g.computes(dtype, []int{3, 33}, func(r *pipeline.Recorder) Tensor { return Full(r, dtype, value, 3, 33) },
			func([]int) (float64, float64) { return value, 0 })
	}
}

func TestDivisorIsExact(t *testing.T) {
	seed.Rapid(t)
	rapid.Check(t, func(t *rapid.T) {
		n, by := rapid.Uint32Max(math.MaxInt32).Draw(t, "n"), newDivisor(rapid.IntRange(1, math.MaxInt32).Draw(t, "by"))
		high, _ := bits.Mul32(n, by.Multiplier)
		require.Equal(t, n/by.Value, (high+n)>>bits.Len32(by.Value-1))
	})
}

func TestCopyRefusals(t *testing.T) {
	g := newRig(t)
	x, row := placeholder(F32, 2, 3), placeholder(F32, 3)
	for message, body := range map[string]func(*pipeline.Recorder){
		"Copy of f32[3] and f32[2 3]: the source cannot": func(r *pipeline.Recorder) { Copy(r, row, x) },
		"repeats its elements along axis 0":              func(r *pipeline.Recorder) { Copy(r, row.Broadcast(2, 3), x) },
		"only for weights":                               func(r *pipeline.Recorder) { Cast(r, x, Q4_0) },
		"-1 is no value of u32":                          func(r *pipeline.Recorder) { Full(r, U32, -1) },
		"0.5 is no value of i32":                         func(r *pipeline.Recorder) { Fill(r, placeholder(I32), 0.5) },
		"the shape is negative":                          func(r *pipeline.Recorder) { Full(r, F32, 0, -1) },
		"at least one tensor":                            func(r *pipeline.Recorder) { Concat(r, 0) },
		"no axis 2":                                      func(r *pipeline.Recorder) { Concat(r, 2, x, x) },
		"may differ only along axis 0":                   func(r *pipeline.Recorder) { Concat(r, 0, x, x.T()) },
		"their types differ":                             func(r *pipeline.Recorder) { Concat(r, 0, x, placeholder(F16, 2, 3)) },
	} {
		g.refuses(message, body)
	}
}

// A paged part has no gaps here, but starts where no kernel can be given it.
func TestPagedPartsOfAnUnalignedOperand(t *testing.T) {
	inShareOf(t, lavapipeConda)
	for _, strategy := range []memory.Strategy{memory.Adaptive, memory.Conservative} {
		g := newRig(t, scoria.WithStrategy(strategy), scoria.WithBudget(smallBudget))
		x := g.array(F32, []int{overBudget}, layout{offset: 1}, random(1, 2))
		g.computes(F32, x.shape, func(r *pipeline.Recorder) Tensor { return Neg(r, x.Tensor) },
			func(i []int) (float64, float64) { return -x.at(i...), 0 })
	}
}
