package ops

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/internal/kernel/elements"
	"github.com/scoria-gpu/scoria/internal/testing/seed"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
)

// castTo is what a value should become, exactly. It may lie outside the range of its own type.
func castTo(to, from DType, x float64) float64 {
	wide := F64
	if from.isInteger() {
		wide = []DType{U64, I64}[oneIf(x < 0)]
	}
	return numberOf(to, castBits(to, wide, bitsFor(wide, x)))
}

func (g rig) checkCopy(dst, src array) {
	g.t.Helper()
	g.run(func(r *pipeline.Recorder) { Copy(r, dst.Tensor, src.Tensor) })
	whole := src.view(func(t Tensor) Tensor { return t.Broadcast(dst.shape...) })
	g.holds(dst, func(i []int) (float64, float64) { return castTo(dst.dtype, src.dtype, whole.at(i...)), 0 })
}

// castEdges has the ends of each type's range, and the ties of each float type, with their neighbours.
func castEdges(d DType) (all []uint64) {
	if !d.row().IsFloat() {
		all = integerEdges(d)
		for _, precision := range []int{8, 11, 24, 53} {
			for top := precision; top < d.row().Bits(); top += 1 + (d.row().Bits()-1-top)/2 {
				for _, tie := range []uint64{1<<top + 1<<(top-precision), 1<<top + 3<<(top-precision), 2<<top - 1<<(top-precision)} {
					all = append(all, wrapped(d, tie-1), wrapped(d, tie), wrapped(d, tie+1), wrapped(d, -tie-1), wrapped(d, -tie), wrapped(d, 1-tie))
				}
			}
		}
		return all
	}
	sizes := []float64{0.5, 1, 1.5, 65520, 0x1p-14, 0x1p-24, 0x1p-25, 0x3p-25, 0x1.ffp127, 0x1.ffffffp127, 1e300, 1e-300, 123456789.75, 1<<40 + 0.5}
	for _, precision := range []int{8, 11, 24} {
		half := math.Ldexp(1, -precision)
		sizes = append(sizes, 1+half, 1+3*half, 2-half)
	}
	for _, width := range []int{7, 8, 15, 16, 31, 32, 63, 64} {
		sizes = append(sizes, math.Ldexp(1, width)-1, math.Ldexp(1, width), math.Ldexp(1, width)+1)
	}
	for _, x := range specialFloats {
		all = append(all, nearest(d, x))
	}
	for _, size := range sizes {
		if x := nearest(d, size); x != 0 && !math.IsInf(numberOf(d, x), 0) {
			sign := bitsFor(d, math.Copysign(0, -1))
			all = append(all, x-1, x, x+1, sign+x-1, sign+x, sign+x+1)
		}
	}
	return all
}

func TestCastBetweenAllTypes(t *testing.T) {
	eachType(t, plainTypes, func(g rig, from DType) {
		values := castEdges(from)
		values = append(values, make([]uint64, -len(values)&7)...)
		x := g.vectorOfBits(from, values)
		g.gives(func(r *pipeline.Recorder) (all []outcome) {
			for _, to := range g.computable(plainTypes) {
				all = append(all, sameBits(to.String(), to, Cast(r, x.Tensor, to), func(i int) uint64 { return castBits(to, from, values[i]) }))
			}
			return all
		}, x)
	})
}

// A driver would cancel the two conversions if it were let.
func TestFusedCastsStillRound(t *testing.T) {
	g := newRig(t)
	g.gives(func(r *pipeline.Recorder) (all []outcome) {
		for _, c := range [][2]DType{{I32, F32}, {F32, I32}, {F64, F32}} {
			if values := castEdges(c[0])[:64]; c[0] != F64 || g.Info().Features.Float64 {
				back := Cast(r, Cast(r, g.vectorOfBits(c[0], values).Tensor, c[1]), c[0])
				all = append(all, sameBits(fmt.Sprint(c), c[0], back, func(i int) uint64 { return castBits(c[0], c[1], castBits(c[1], c[0], values[i])) }))
			}
		}
		return all
	})
}

// anyBits fills an array with values of its type that are exact in float64 and no filler.
func (g rig) anyBits(d DType, l layout, shape ...int) array {
	source := rand.New(rand.NewPCG(uint64(g.plans.Len()), uint64(l.offset)))
	return g.array(d, shape, l, func([]int) float64 {
		return float64(source.Int64N(1<<50) % (int64(1) << min(d.row().Bits()-1, 50)) * source.Int64N(2))
	})
}

// Narrow elements share their words with their neighbours, with the gaps, and with the end of the buffer.
func TestCopiesOfEachWidthInAnyLayout(t *testing.T) {
	eachType(t, []DType{U8, I16, I64}, func(g rig, d DType) {
		for _, n := range []int{1, 2, 3, 5, 6, 8, 1027} {
			for offset := range 4 {
				g.checkCopy(g.array(d, []int{n}, layout{offset: offset}, nil), g.anyBits(I32, layout{}, n))
				g.checkCopy(g.output(I32, []int{n}), g.anyBits(d, layout{offset: offset}, n))
			}
		}
		for _, c := range []struct {
			dst, src layout
			shape    []int
		}{
			{layout{offset: 1, gap: 1}, layout{offset: 2}, []int{5, 3}},
			{layout{gap: 2}, layout{}, []int{9, 1}},
			{layout{gap: 4}, layout{gap: 8}, []int{6, 8}},
			{layout{transposed: true}, layout{}, []int{3, 7}},
			{layout{transposed: true}, layout{}, []int{2, 20, 36}},
			{layout{transposed: true, offset: 3, gap: 1}, layout{offset: 1}, []int{17, 35}},
			{layout{}, layout{transposed: true}, []int{33, 19}},
		} {
			g.checkCopy(g.array(d, c.shape, c.dst, nil), g.anyBits(d, c.src, c.shape...))
		}
		for _, n := range []int{3, 1026} {
			x := g.anyBits(d, layout{offset: 1}, n)
			g.run(func(r *pipeline.Recorder) { BitwiseXor(r, x.Tensor, Full(r, d, 5)).Into(r, x.Tensor) })
			g.holds(x, func(i []int) (float64, float64) { return float64(int64(x.at(i...)) ^ 5), 0 })
		}
	})
}

func TestBytesPastTheBudget(t *testing.T) {
	inShareOf(t, lavapipeConda)
	g := newRig(t, scoria.WithBudget(smallBudget))
	x := g.anyBits(U8, layout{offset: 3}, 301, smallBudget/201)
	g.checkCopy(g.array(I8, x.shape, layout{offset: 1, gap: 1}, nil), x)
	g.checkCopy(g.array(Bool, x.shape, layout{transposed: true}, nil), x)
}

func TestF64IsOnlyMovedWithoutTheFeature(t *testing.T) {
	inShareOf(t, swiftShader)
	g := newRig(t)
	if g.Info().Features.Float64 {
		t.Skip("the device has f64")
	}
	x, keeps := g.randomElements(F64, layout{offset: 1}, 5, 3), g.anyBits(Bool, layout{}, 5)
	g.computes(U64, []int{3, 5}, func(r *pipeline.Recorder) Tensor {
		return Bitcast(r, Select(r, keeps.Tensor, x.T(), Full(r, F64, 0.1)), U64)
	}, func(i []int) (float64, float64) {
		return float64(math.Float64bits([]float64{0.1, x.at(i[1], i[0])}[int(keeps.at(i[1]))])), 0
	})
	g.checkCopy(g.output(F64, []int{3, 5}), x.view(Tensor.T))
	single := placeholder(F32, 5, 3)
	for _, body := range []func(*pipeline.Recorder){
		func(r *pipeline.Recorder) { Add(r, x.Tensor, single) },
		func(r *pipeline.Recorder) { Less(r, x.Tensor, x.Tensor) },
		func(r *pipeline.Recorder) { Cast(r, x.Tensor, I32) },
		func(r *pipeline.Recorder) { Copy(r, x.Tensor, single) },
		func(r *pipeline.Recorder) { Iota(r, F64, 0, 3) },
	} {
		err := g.onlyRecords(body)
		assert.ErrorIs(t, err, errors.ErrUnsupported)
		assert.ErrorContains(t, err, "needs the feature shaderFloat64")
	}
}

func TestBitcast(t *testing.T) {
	inShareOf(t, lavapipe)
	g, words := newRig(t), []uint64{0x7ff0000000000001, 0x0123456789abcdef, 0xff800001_80000001, 1}
	x, bytes := g.vectorOfBits(U64, words), g.anyBits(U8, layout{offset: 1, transposed: true}, 3, 4)
	whole := func(i int) uint64 { return words[i] }
	g.gives(func(r *pipeline.Recorder) []outcome {
		halves, singles := Bitcast(r, x.Tensor, I16), Bitcast(r, x.Tensor, F32)
		assert.Equal(t, []int{4, 4}, halves.Shape())
		return []outcome{
			sameBits("the same width", I64, Bitcast(r, Bitcast(r, x.Tensor, F64), I64), whole),
			sameBits("narrower", I16, halves, func(i int) uint64 { return words[i/4] >> (i % 4 * 16) }),
			sameBits("NaN and subnormals", U64, Bitcast(r, Contiguous(r, singles.T()).T(), U64), whole),
			sameBits("wider", U32, Bitcast(r, bytes.Tensor, U32), func(i int) uint64 {
				return uint64(bytes.at(i, 0) + 0x1p8*bytes.at(i, 1) + 0x1p16*bytes.at(i, 2) + 0x1p24*bytes.at(i, 3))
			}),
		}
	})
}

func TestIota(t *testing.T) {
	inShareOf(t, lavapipeConda)
	for _, g := range []rig{newRig(t), newRig(t, scoria.WithBudget(smallBudget))} {
		shape := []int{3, 2500, 7}
		for axis, d := range []DType{I64, F16, U8} {
			g.computes(d, shape, func(r *pipeline.Recorder) Tensor { return Iota(r, d, axis-3, shape...) },
				func(i []int) (float64, float64) { return castTo(d, U32, float64(i[axis])), 0 })
		}
	}
	if long := min(math.MaxInt/2, 1<<33); int64(long) > math.MaxUint32 { // of which only a slice is computed
		first := long/2 - 3
		newRig(t).computes(I64, []int{7}, func(r *pipeline.Recorder) Tensor { return Neg(r, Iota(r, I64, 0, long).Slice(0, first, first+7)) },
			func(i []int) (float64, float64) { return -float64(first + i[0]), 0 })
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
	for dtype, value := range map[DType]float64{
		F32: math.Inf(-1), F64: 0.1, I32: math.MinInt32, U32: math.MaxUint32, I8: -128, U16: 65535, Bool: 1, I64: -1<<40 - 1, U64: 1<<64 - 2048,
	} {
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
		"256 is no value of u8":                          func(r *pipeline.Recorder) { Full(r, U8, 256) },
		"2 is no value of bool":                          func(r *pipeline.Recorder) { Full(r, Bool, 2) },
		"is no value of i64":                             func(r *pipeline.Recorder) { Full(r, I64, 1<<63) },
		"not all bits are a value of bool":               func(r *pipeline.Recorder) { Bitcast(r, placeholder(U8), Bool) },
		"not all bits are a value of q4_0":               func(r *pipeline.Recorder) { Bitcast(r, x, Q4_0) },
		"the last axis must have the 2 parts of a u64":   func(r *pipeline.Recorder) { Bitcast(r, x, U64) },
		"Iota of i32[]":                                  func(r *pipeline.Recorder) { Iota(r, I32, 0) },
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

func TestReshapeCopiesOnlyIfItMust(t *testing.T) {
	r := testrig.Open(t)
	x, err := FromSlice(r.Memory(), []int32{1, 2, 3, 4, 5, 6}, 2, 3)
	require.NoError(t, err)
	defer func() { require.NoError(t, x.Close()) }()
	out, got := pipeline.NewOutput[int32]("out"), make([]int32, 6)
	require.NoError(t, r.Do(t.Context(), func(rec *pipeline.Recorder) {
		assert.Equal(t, x.Range(), Reshape(rec, x.Tensor, 3, 2).Range())
		Reshape(rec, x.T(), -1).Into(rec, out.Declare(rec, 6))
	}, out.Into(got)))
	assert.Equal(t, []int32{1, 4, 2, 5, 3, 6}, got)
	assert.ErrorContains(t, r.Do(t.Context(), func(rec *pipeline.Recorder) { Abs(rec, Reshape(rec, x.T(), 4)) }), "cannot have the shape [4]")
}
