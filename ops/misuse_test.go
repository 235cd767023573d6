package ops

import (
	"bytes"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/testing/seed"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/scoriatest"
)

type (
	operandMaker func(dtype DType, shape ...int) Tensor
	// call is a valid use of an operation. If that writes an operand, it is the first one made.
	call func(r *pipeline.Recorder, x operandMaker)
)

// everyCall has each operation under its name, and some again after a slash.
func everyCall() map[string]call {
	calls := map[string]call{
		"Activate": func(r *pipeline.Recorder, x operandMaker) { Activate(r, x(F32, 2, 3), GELU) },
		"Affine":   func(r *pipeline.Recorder, x operandMaker) { Affine(r, x(F32, 2, 3), 1, 2) },
		"Select":   func(r *pipeline.Recorder, x operandMaker) { Select(r, x(U32, 3), x(F32, 2, 3), x(F16, 3)) },
		"Cast":     func(r *pipeline.Recorder, x operandMaker) { Cast(r, x(F32, 2, 3), I32) },
		"Clamp":    func(r *pipeline.Recorder, x operandMaker) { Clamp(r, x(F32, 2, 3), x(F32, 3), x(F32, 3)) },
		"Bitcast":  func(r *pipeline.Recorder, x operandMaker) { Bitcast(r, x(F32, 2, 2), I64) },
		"Iota":     func(r *pipeline.Recorder, _ operandMaker) { Iota(r, F32, 1, 2, 3) },
		"Reshape":  func(r *pipeline.Recorder, x operandMaker) { Reshape(r, x(F32, 2, 3).Broadcast(2, 2, 3), 12) },
		"Contiguous": func(r *pipeline.Recorder, x operandMaker) {
			Contiguous(r, x(F32, 2, 3).Broadcast(2, 2, 3))
		},
		"Concat":     func(r *pipeline.Recorder, x operandMaker) { Concat(r, 0, x(F32, 2, 3), x(F32, 2, 3)) },
		"Full":       func(r *pipeline.Recorder, _ operandMaker) { Full(r, F32, 1, 3) },
		"Fill":       func(r *pipeline.Recorder, x operandMaker) { Fill(r, x(F32, 2, 3), 1) },
		"Copy":       func(r *pipeline.Recorder, x operandMaker) { Copy(r, x(F32, 2, 3), x(F32, 2, 3)) },
		"Into":       func(r *pipeline.Recorder, x operandMaker) { dst := x(F32, 2, 3); x(F32, 2, 3).Into(r, dst) },
		"Gather":     func(r *pipeline.Recorder, x operandMaker) { Gather(r, x(F32, 2, 3, 4), x(U32, 2, 2)) },
		"GatherAs":   func(r *pipeline.Recorder, x operandMaker) { GatherAs(r, x(F32, 2, 3), x(U32, 2), F16) },
		"ScatterAdd": func(r *pipeline.Recorder, x operandMaker) { ScatterAdd(r, x(F32, 2, 3, 4), x(U32, 2, 2), x(F32, 3, 4)) },
		"TopK":       func(r *pipeline.Recorder, x operandMaker) { TopK(r, x(F32, 2, 3), 2) },
		"Sort":       func(r *pipeline.Recorder, x operandMaker) { Sort(r, x(F32, 2, 3), 0, Descending) },
		"ArgSort":    func(r *pipeline.Recorder, x operandMaker) { ArgSort(r, x(F32, 2, 3), 1, Ascending) },
		"Compact":    func(r *pipeline.Recorder, x operandMaker) { Compact(r, x(F32, 2, 3), x(U32, 2)) },
		"BinCount":   func(r *pipeline.Recorder, x operandMaker) { BinCount(r, x(U32, 2, 3), 1, 4) },
		"Histogram":  func(r *pipeline.Recorder, x operandMaker) { Histogram(r, x(F32, 2, 3), 1, 4, 0, 1) },
		"Sample":     func(r *pipeline.Recorder, x operandMaker) { Sample(r, x(F32, 2, 3), x(F32, 2), x(U32, 2, 2)) },
		"Reverse":    func(r *pipeline.Recorder, x operandMaker) { Reverse(r, x(F32, 2, 3), 1) },
		"Pad":        func(r *pipeline.Recorder, x operandMaker) { Pad(r, x(F32, 2, 3), x(F32), Padding{After: 1}) },
		"GatherAt":   func(r *pipeline.Recorder, x operandMaker) { GatherAt(r, x(F32, 2, 3), Index{At: x(I32, 2, 3)}) },
		"ScatterAt": func(r *pipeline.Recorder, x operandMaker) {
			ScatterAt(r, x(F32, 2, 3), CombineSet, x(F32, 2, 3), Index{At: x(I32, 2, 3)})
		},
		"DynamicSlice": func(r *pipeline.Recorder, x operandMaker) { DynamicSlice(r, x(F32, 3), []int{2}, x(I32)) },
		"DynamicUpdateSlice": func(r *pipeline.Recorder, x operandMaker) {
			DynamicUpdateSlice(r, x(F32, 3), x(F32, 2), x(I32))
		},
		"RMSNorm":   func(r *pipeline.Recorder, x operandMaker) { RMSNorm(r, x(F32, 2, 3), x(F32, 3), 0) },
		"LayerNorm": func(r *pipeline.Recorder, x operandMaker) { LayerNorm(r, x(F32, 2, 3), x(F32, 3), x(F32, 3), 0) },
		"MatMul":    func(r *pipeline.Recorder, x operandMaker) { MatMul(r, x(F32, 2, 3, 4), x(F32, 2, 4, 5)) },
		"MatMul/fused": func(r *pipeline.Recorder, x operandMaker) {
			MatMul(r, x(F32, 2, 8), x(F32, 3, 8).T(), WithGate(x(F32, 3, 8).T()), WithRMSNorm(x(F32, 8), 0), WithBias(x(F32, 3)), WithResidual(x(F32, 2, 3)))
		},
		"Conv": func(r *pipeline.Recorder, x operandMaker) { Conv(r, x(F32, 2, 2, 4), x(F32, 6, 2, 3), ConvOptions{}) },
		"ConvInputGradient": func(r *pipeline.Recorder, x operandMaker) {
			ConvInputGradient(r, x(F32, 2, 2, 2), x(F32, 2, 2, 3), []int{4}, ConvOptions{})
		},
		"ConvFilterGradient": func(r *pipeline.Recorder, x operandMaker) {
			ConvFilterGradient(r, x(F32, 2, 2, 4), x(F32, 2, 2, 2), []int{3}, ConvOptions{})
		},
		"MaxPool": func(r *pipeline.Recorder, x operandMaker) { MaxPool(r, x(F32, 2, 2, 4), PoolOptions{Window: []int{3}}) },
		"MeanPool": func(r *pipeline.Recorder, x operandMaker) {
			MeanPool(r, x(F32, 2, 2, 4), PoolOptions{Window: []int{3}})
		},
		"MaxPoolGradient": func(r *pipeline.Recorder, x operandMaker) {
			MaxPoolGradient(r, x(F32, 2, 2, 4), x(F32, 2, 2, 2), PoolOptions{Window: []int{3}})
		},
		"MeanPoolGradient": func(r *pipeline.Recorder, x operandMaker) {
			MeanPoolGradient(r, x(F32, 2, 2, 2), []int{4}, PoolOptions{Window: []int{3}})
		},
		"Rotary": func(r *pipeline.Recorder, x operandMaker) {
			Rotary(r, x(F32, 2, 2, 2, 2, 4), x(U32, 2, 2, 2), Rotation{Table: x(U32, 2, 2)})
		},
		"RotaryIntoCache": func(r *pipeline.Recorder, x operandMaker) {
			update := CacheUpdate{x(F32, 2, 2, 3, 4), x(F32, 2, 2, 3, 4), x(U32, 2), x(U32, 2), x(U32, 2)}
			RotaryIntoCache(r, x(F32, 2, 1, 2, 4), x(F32, 2, 1, 2, 4), x(F32, 2, 1, 2, 4), Rotation{Table: x(U32, 2, 2)}, update)
		},
		"Attention": func(r *pipeline.Recorder, x operandMaker) {
			options := AttentionOptions{Causal: true, Lengths: x(U32, 2), Positions: x(U32, 2), Rows: x(U32, 2)}
			Attention(r, x(F32, 2, 2, 3, 4), x(F32, 2, 2, 3, 4), x(F32, 2, 2, 3, 4), options)
		},
	}
	for name, f := range map[string]unaryOperation{
		"Neg": Neg, "Abs": Abs, "Sqrt": Sqrt, "Rsqrt": Rsqrt, "Exp": Exp, "Log": Log, "Sin": Sin, "Cos": Cos, "Tanh": Tanh,
		"Sigmoid": Sigmoid, "Floor": Floor, "Ceil": Ceil, "Round": Round, "Softmax": Softmax, "Normalize": Normalize,
		"Expm1": Expm1, "Log1p": Log1p, "Erf": Erf,
	} {
		calls[name] = func(r *pipeline.Recorder, x operandMaker) { f(r, x(F32, 2, 3)) }
	}
	for name, f := range map[string]binaryOperation{
		"Add": Add, "Sub": Sub, "Mul": Mul, "Div": Div, "Pow": Pow, "Minimum": Minimum, "Maximum": Maximum, "Equal": Equal,
		"NotEqual": NotEqual, "Less": Less, "LessEqual": LessEqual, "Greater": Greater, "GreaterEqual": GreaterEqual, "Atan2": Atan2,
	} {
		calls[name] = func(r *pipeline.Recorder, x operandMaker) { f(r, x(F32, 2, 3), x(F32, 3)) }
	}
	for name, f := range map[string]func(*pipeline.Recorder, Tensor, int) Tensor{
		"Sum": Sum, "Mean": Mean, "Min": Min, "Max": Max, "ArgMin": ArgMin, "ArgMax": ArgMax, "PrefixSum": PrefixSum,
	} {
		calls[name] = func(r *pipeline.Recorder, x operandMaker) { f(r, x(F32, 2, 3), 1) }
	}
	for name, f := range map[string]unaryOperation{
		"Sign": Sign, "BitwiseNot": BitwiseNot, "LogicalNot": LogicalNot, "OnesCount": OnesCount, "LeadingZeros": LeadingZeros,
	} {
		calls[name] = func(r *pipeline.Recorder, x operandMaker) { f(r, x(I32, 2, 3)) }
	}
	for name, f := range map[string]binaryOperation{
		"BitwiseAnd": BitwiseAnd, "BitwiseOr": BitwiseOr, "BitwiseXor": BitwiseXor, "ShiftLeft": ShiftLeft, "ShiftRight": ShiftRight,
		"Remainder": Remainder, "LogicalAnd": LogicalAnd, "LogicalOr": LogicalOr, "LogicalXor": LogicalXor,
	} {
		calls[name] = func(r *pipeline.Recorder, x operandMaker) { f(r, x(I32, 2, 3), x(I32, 3)) }
	}
	for name, f := range map[string]func(*pipeline.Recorder, Tensor, int) Tensor{"FFT": FFT, "InverseFFT": InverseFFT, "RealFFT": RealFFT} {
		calls[name] = func(r *pipeline.Recorder, x operandMaker) { f(r, x(F32, 3, 2), 0) }
	}
	for name, f := range map[string]randomOperation{"RandomUniform": RandomUniform, "RandomNormal": RandomNormal} {
		calls[name] = func(r *pipeline.Recorder, x operandMaker) { f(r, x(U64, 2), F32, 2, 3) }
	}
	calls["RandomBits"] = func(r *pipeline.Recorder, x operandMaker) { RandomBits(r, x(U64, 2), U32, 2, 3) }
	calls["InverseRealFFT"] = func(r *pipeline.Recorder, x operandMaker) { InverseRealFFT(r, x(F32, 3, 2), 0, 4) }
	calls["IsFinite"] = func(r *pipeline.Recorder, x operandMaker) { IsFinite(r, x(F32, 2, 3)) }
	calls["If"] = func(r *pipeline.Recorder, x operandMaker) { If(r, x(U32), func() {}, nil) }
	calls["While"] = func(r *pipeline.Recorder, x operandMaker) {
		condition := x(U32)
		While(r, 3, func() Tensor { return condition }, func() {})
	}
	calls["Reduce"] = func(r *pipeline.Recorder, x operandMaker) { Reduce(r, x(F32, 2, 3), ReduceProduct, 0, 1) }
	calls["PrefixReduce"] = func(r *pipeline.Recorder, x operandMaker) { PrefixReduce(r, x(F32, 2, 3), ReduceMax, 1) }
	return calls
}

func TestEveryOperationHasACall(t *testing.T) {
	files, err := filepath.Glob("*.go")
	require.NoError(t, err)
	calls, found := everyCall(), 0
	for _, file := range files {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		for _, match := range regexp.MustCompile(`(?m)^func (?:\(t Tensor\) )?([A-Z]\w*)\(r \*pipeline`).FindAllStringSubmatch(string(text), -1) {
			assert.NotNil(t, calls[match[1]], match[1])
			found++
		}
	}
	assert.Equal(t, len(calls)-1, found)
}

// spoiling makes the operand of some number in another way, and counts them all.
func spoiling(number int, spoiled operandMaker, count *int) operandMaker {
	return func(dtype DType, shape ...int) Tensor {
		if *count++; *count-1 == number {
			return spoiled(dtype, shape...)
		}
		return placeholder(dtype, shape...)
	}
}

func over(view memory.View) operandMaker {
	return func(dtype DType, shape ...int) Tensor {
		size, _ := byteSize(dtype, shape)
		return NewTensor(view.Range().Section(0, size), dtype, shape...)
	}
}

// backward makes operands with their strides in reverse, which some operations copy before they go on.
func backward(x operandMaker) operandMaker {
	return func(dtype DType, shape ...int) Tensor {
		shape = slices.Clone(shape)
		slices.Reverse(shape)
		t := x(dtype, shape...)
		for axis := range len(shape) / 2 {
			t = t.Transpose(axis, -1-axis)
		}
		return t
	}
}

func TestEveryOperationRefusesEachBadOperand(t *testing.T) {
	g := newRig(t)
	closed, err := g.Memory().NewBuffer(1024, memory.BufferOptions{})
	require.NoError(t, err)
	require.NoError(t, closed.Close())
	foreign := newRig(t, scoriatest.Simulate(t, scoriatest.Minimal)).array(F32, []int{256}, layout{}, nil)
	var earlier Tensor
	require.NoError(t, g.onlyRecords(func(r *pipeline.Recorder) { earlier = Full(r, F32, 0, 256) }))
	noWeights, _ := NewWeights(nil, "w", nil, F32)

	spoilers := map[string]operandMaker{
		"closed":            over(closed),
		"closed, backward":  backward(over(closed)),
		"of another device": over(foreign),
		"foreign, backward": backward(over(foreign)),
		"of another recording": func(d DType, s ...int) Tensor {
			return NewTensor(earlier.Slice(0, 0, int(placeholder(d, s...).Range().Size/4)), d, s...)
		},
		"over nil":               func(d DType, s ...int) Tensor { return NewTensor((*Weights)(nil), d, s...) },
		"of a negative shape":    func(d DType, s ...int) Tensor { return NewTensor(foreign, d, -2, 3).Reshape(0).Broadcast(s...) },
		"of an unknown type":     func(_ DType, s ...int) Tensor { return placeholder(77, s...) },
		"of weights that failed": func(DType, ...int) Tensor { return noWeights.Tensor },
		"zero":                   func(DType, ...int) Tensor { return Tensor{} },
	}
	optional := map[string][]int{"RMSNorm": {1}, "LayerNorm": {1, 2}, "RotaryIntoCache": {3, 4}, "Attention": {0, 1, 2}}
	optional["Pad"], optional["DynamicSlice"], optional["DynamicUpdateSlice"] = []int{1}, []int{1}, []int{2}
	for name, c := range everyCall() {
		var operands int
		require.NoError(t, g.onlyRecords(func(r *pipeline.Recorder) { c(r, spoiling(-1, nil, &operands)) }), name)
		assert.NotPanics(t, func() { c(nil, placeholder) }, name)
		assert.Same(t, assert.AnError, g.onlyRecords(func(r *pipeline.Recorder) { r.Fail(assert.AnError); c(r, placeholder) }), name)
		for number := range operands {
			for how, spoiled := range spoilers {
				err := g.onlyRecords(func(r *pipeline.Recorder) { c(r, spoiling(number, spoiled, new(int))) })
				assert.Equal(t, how == "zero" && slices.Contains(optional[name], number), err == nil, "%s with operand %d %s: %v", name, number, how, err)
				if how == "closed" {
					assert.ErrorIs(t, err, memory.ErrClosed, name)
				}
			}
		}
		if slices.Contains([]string{"Fill", "Copy", "Into", "ScatterAdd", "ScatterAt", "RotaryIntoCache"}, name) {
			constant := over(memory.Placeholder(1024, memory.Weights, "w"))
			g.refuses(`]: the destination is the weights buffer "w"`, func(r *pipeline.Recorder) { c(r, spoiling(0, constant, new(int))) })
		}
	}
	g.refuses("Neg of f32[2]: the recorder is nil", func(r *pipeline.Recorder) { Abs(r, Neg(nil, placeholder(F32, 2))) })
}

func TestEndlessWorkIsRefusedAtOnce(t *testing.T) {
	if math.MaxInt == math.MaxInt32 {
		t.Skip("no tensor is so large")
	}
	const long = 1 << 19
	g := newRig(t)
	scrambled := placeholder(F32, slices.Repeat([]int{2}, 26)...)
	for axis := range 13 {
		scrambled = scrambled.Transpose(axis, -1-axis)
	}
	for name, body := range map[string]func(*pipeline.Recorder){
		"a product":         func(r *pipeline.Recorder) { MatMul(r, placeholder(F32, long, long), placeholder(F32, long, long)) },
		"a scrambled batch": func(r *pipeline.Recorder) { MatMul(r, scrambled, scrambled) },
		"a transpose":       func(r *pipeline.Recorder) { Contiguous(r, placeholder(F32, 2*long, 2*long).T()) },
		"a lookup":          func(r *pipeline.Recorder) { Gather(r, placeholder(F32, 1024*long, 1024), placeholder(U32, 1024*long)) },
		"attention": func(r *pipeline.Recorder) {
			x := placeholder(F32, 256).Broadcast(1, 8, 1<<28, 256)
			Attention(r, x, x, x, AttentionOptions{})
		},
	} {
		t.Run(name, func(t *testing.T) { assert.ErrorContains(t, g.onlyRecords(body), "takes more than 262144 steps") })
	}
}

func TestRepeatedElementsAreSummedInSteps(t *testing.T) {
	inShareOf(t, lavapipeConda)
	g := newRig(t)
	p, err := g.Record(func(r *pipeline.Recorder) {
		Sum(r, placeholder(F32).Broadcast(1<<15, 1<<14), 1).Into(r, placeholder(F32, 1<<15))
	})
	require.NoError(t, err)
	defer func() { require.NoError(t, p.Close()) }()
	plan, err := p.Plan()
	require.NoError(t, err)
	assert.GreaterOrEqual(t, int64(plan.Steps), (wordBytes<<29)/g.Info().Limits.StorageBindingBytes)
}

func TestShapesThatOverflow(t *testing.T) {
	x, empty := placeholder(F32, 1), placeholder(F32, 0, maxElements)
	for _, shape := range [][]int{{math.MaxInt}, {math.MinInt}, {0, math.MaxInt}, {math.MaxInt/2 + 1, 4}, {0, maxElements, 2}, make([]int, maxAxes+1)} {
		_, err := F32.FileBytes(shape...)
		assert.ErrorContains(t, err, "ops: an array of f32[", "%v", shape)
		for _, view := range []Tensor{NewTensor(empty, F32, shape...), x.Broadcast(shape...), empty.Reshape(shape...)} {
			assert.Error(t, view.err, "%v", shape)
		}
	}
	assert.ErrorContains(t, empty.Reshape(0, -1).err, "cannot have the shape [0 -1]")
	assert.ErrorContains(t, x.Slice(math.MinInt, 0, math.MaxInt).err, "no slice")
}

func TestViewsThatHoldATensorKeepItsStrides(t *testing.T) {
	turned := placeholder(F32, 2, 3).T()
	for _, view := range []memory.View{&turned, &Weights{turned}} {
		assert.ErrorContains(t, NewTensor(view, F32, 6).err, "not contiguous")
	}
}

func TestMemoryOfOneTypeIsNotTakenForAnother(t *testing.T) {
	g := newRig(t)
	suited := func(view memory.View) (found []DType) {
		for _, dtype := range []DType{F32, F16, BF16, I32, U32} {
			if err := NewTensor(view, dtype, int(view.Range().Size/dtype.bytes())).err; err == nil {
				found = append(found, dtype)
			} else {
				assert.ErrorContains(t, err, "does not convert")
			}
		}
		return found
	}
	floats := twoOf[float32](t, g.Device)
	assert.Equal(t, []DType{F32}, suited(floats))
	assert.Equal(t, []DType{F32}, suited(floats.Slice(1, 2)))
	assert.Equal(t, []DType{I32, U32}, suited(twoOf[int32](t, g.Device)))
	assert.Empty(t, suited(twoOf[float64](t, g.Device)))
	assert.Len(t, suited(twoOf[uint16](t, g.Device)), 5)
	assert.Len(t, suited(NewTensor(floats, F32, 2)), 5)

	err := g.Do(t.Context(), func(r *pipeline.Recorder) {
		ArgMax(r, NewTensor(floats, F32, 1, 2), 1).Into(r, pipeline.NewOutput[float32]("best").Declare(r, 1))
	})
	assert.ErrorContains(t, err, "holds Go's float32")
}

func twoOf[T memory.Element](t *testing.T, d *scoria.Device) *scoria.Buffer[T] {
	b, err := scoria.New[T](d, 2)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, b.Close()) })
	return b
}

func TestSharedElementsAreFound(t *testing.T) {
	seed.Rapid(t)
	rapid.Check(t, func(t *rapid.T) {
		var shape []int
		axis := rapid.IntRange(0, 2)
		a := placeholder(F16, 5, 5, 5).Transpose(axis.Draw(t, "first"), axis.Draw(t, "second"))
		b := a
		for axis := range 3 {
			shape = append(shape, rapid.IntRange(1, 4).Draw(t, "length"))
			for _, x := range []*Tensor{&a, &b} {
				start := rapid.IntRange(0, 5-shape[axis]).Draw(t, "start")
				*x = x.Slice(axis, start, start+shape[axis])
			}
		}
		require.Equal(t, slices.ContainsFunc(offsets(a), func(at int64) bool { return slices.Contains(offsets(b), at) }), a.sharesElementsWith(b))
	})
}

func TestHostFunctionsRefuse(t *testing.T) {
	g := newRig(t)
	tune := func(tuner *Tuner, tolerance float64) error {
		_, err := tuner.Tune(t.Context(), Problem{Record: func(r *pipeline.Recorder) Tensor { return Full(r, F32, 1) }, Tolerance: tolerance})
		return err
	}
	table := func(dim int, base float64) error {
		_, err := RotaryTable(RotaryFrequencies(dim, base))
		return err
	}
	w, noSource := NewWeights(g.Memory(), "w", (*bytes.Reader)(nil), F32, 1)
	require.NoError(t, w.Close())
	for i, err := range []error{
		noSource, ResetTuning(nil), tune(nil, 0), tune(new(Tuner), 0), tune(NewTuner(nil), 0), tune(NewTuner(g.Device), math.NaN()), tune(NewTuner(g.Device), -1),
		table(-2, 10), table(math.MaxInt, 10), table(2, math.NaN()), table(2, -1),
	} {
		assert.True(t, err != nil && strings.HasPrefix(err.Error(), "ops: "), "case %d: %v", i, err)
	}
}
