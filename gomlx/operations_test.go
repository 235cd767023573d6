package gomlx

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapes"
	"github.com/gomlx/compute/support/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/ops"
)

// These tests have what the compliance suite and ONNX's cases do not reach.

func some(n int, each func() int) (all []int) {
	for range n {
		all = append(all, each())
	}
	return all
}

func paddingsOf(random *rand.Rand, n int) (all [][2]int) {
	for range n {
		all = append(all, [2]int{random.IntN(2), random.IntN(3)})
	}
	return all
}

// Integers go through the taps, so they also check the forms that floats take for gradients.
func TestRandomConvolutions(t *testing.T) {
	b, _ := open(t)
	random, reference := rand.New(rand.NewPCG(1, 1)), pureGo(t)
	for i := range 16 {
		space, groups := 1+i%2, [][2]int{{1, 1}, {1, 1}, {2, 1}, {1, 2}}[i/2%4]
		upToTwo := func() int { return 1 + random.IntN(2) }
		sizes, taps := some(space, func() int { return 7 + random.IntN(2) }), some(space, func() int { return 2 + 2*random.IntN(2) })
		strides, spacings, dilations, paddings := some(space, upToTwo), some(space, upToTwo), some(space, upToTwo), paddingsOf(random, space)
		if i >= 8 {
			strides = placed(space, nil)
		}
		axes := compute.ConvolveAxesConfig{
			InputChannels: space + 1, InputSpatial: upTo(space + 1)[1:], KernelSpatial: upTo(space), KernelInputChannels: space, KernelOutputChannels: space + 1,
			OutputBatch: 1, OutputSpatial: upTo(space + 2)[2:],
		}
		conv := func(dtype dtypes.DType) graph {
			return func(f compute.Function, in values) values {
				x, filter := must(f.ConvertDType(in[0], dtype)), must(f.ConvertDType(in[1], dtype))
				return one(f.ConvertDType(must(f.ConvGeneral(x, filter, axes, strides, paddings, spacings, dilations, groups[0], groups[1])), dtypes.Float32))
			}
		}
		x, filter := wholes(random, dtypes.Float32, slices.Concat([]int{2}, sizes, []int{4})...), wholes(random, dtypes.Float32, append(taps, 4/groups[0], 6)...)
		got := run(b, conv(dtypes.Float32), x, filter)
		require.Equal(t, run(b, conv(dtypes.Int32), x, filter), got, "case %d", i)
		if groups[1] == 1 { // the pure-Go backend panics on groups of the batch in this layout
			require.Equal(t, run(reference, conv(dtypes.Float32), x, filter), got, "case %d", i)
		}
	}
}

func TestRandomWindows(t *testing.T) {
	b, _ := open(t)
	random, reference := rand.New(rand.NewPCG(2, 2)), pureGo(t)
	for i := range 12 {
		dtype, kind := []dtypes.DType{dtypes.Float32, dtypes.Int64, dtypes.Int8}[i%3], []compute.ReduceOpType{compute.ReduceOpSum, compute.ReduceOpMax, compute.ReduceOpMin, compute.ReduceOpMax}[i%4]
		upToTwo := func() int { return 1 + random.IntN(2) }
		taps, strides, paddings := []int{upToTwo(), 3, 2 + 7*(i%2)}, some(3, upToTwo), append([][2]int{{}}, paddingsOf(random, 2)...)
		paddings[2][1] = min(paddings[2][1], 1)
		spacings, x := []int{1, 1 + i/6, 1}, wholes(random, dtype, 3, 5, 11)
		g := func(f compute.Function, in values) values {
			source := must(f.ReduceWindow(in[0], compute.ReduceOpSum, taps, strides, nil, nil, paddings))
			return values{
				must(f.ReduceWindow(in[0], kind, taps, strides, spacings, []int{1, 2, 1}, paddings)),
				must(f.SelectAndScatterMax(in[0], source, taps, strides, paddings)), must(f.SelectAndScatterMin(in[0], source, taps, strides, paddings)),
			}
		}
		require.Equal(t, run(reference, g, x), run(b, g, x), "case %d", i)
	}
}

func TestASortByAnyComparator(t *testing.T) {
	b, _ := open(t)
	random, number := rand.New(rand.NewPCG(3, 3)), shapes.Make(dtypes.Int32)
	bySize := func(f compute.Function, in values) values {
		less := define(must(f.Closure()), func(f compute.Function, p values) values {
			return one(f.LessThan(must(f.Abs(must(f.Sub(p[0], in[1])))), must(f.Abs(must(f.Sub(p[1], in[1]))))))
		}, number, number)
		return must(f.Sort(less, 0, true, in[0]))
	}
	for _, n := range []int{1, 2, 37} {
		x := wholes(random, dtypes.Int32, n).([]int32)
		want := slices.SortedStableFunc(slices.Values(x), func(a, b int32) int { return int(max(a-2, 2-a) - max(b-2, 2-b)) })
		assert.Equal(t, []any{want}, run(b, bySize, x, int32(2)))
	}
}

func TestTheTotalOrder(t *testing.T) {
	b, _ := open(t)
	nan, infinity := float32(math.NaN()), float32(math.Inf(1))
	rising := []float32{math.Float32frombits(0xffc00000), -infinity, -1, math.Float32frombits(1 << 31), 0, 1, infinity, nan}
	got := run(b, func(f compute.Function, in values) values {
		return values{must(f.LessThanTotalOrder(in[0], in[1])), must(f.EqualTotalOrder(in[0], in[0])), must(f.GreaterOrEqualTotalOrder(in[0], in[1]))}
	}, rising[:7], rising[1:])
	assert.Equal(t, []any{slices.Repeat([]bool{true}, 7), slices.Repeat([]bool{true}, 7), make([]bool, 7)}, got)
}

func TestFourierTransforms(t *testing.T) {
	b, _ := open(t)
	x := [][]float32{{1, 2, 3, 4}, {0, 1, 0, 0}}
	got := run(b, func(f compute.Function, in values) values {
		half, z := must(f.FFT(in[0], compute.FFTForwardReal, []int{2, 4})), must(f.Complex(in[0], must(f.Constant([]float32{1}))))
		back := must(f.FFT(must(f.FFT(z, compute.FFTForward, []int{4})), compute.FFTInverse, []int{4}))
		return values{must(f.Real(half)), must(f.Imag(half)), must(f.FFT(half, compute.FFTInverseReal, []int{2, 4})), must(f.Abs(must(f.Mul(back, must(f.Conj(z))))))}
	}, x)
	for i, want := range [][][]float32{{{11, -2, -3}, {9, -2, -1}}, {{0, 1, 0}, {0, 3, 0}}, x, {{2, 5, 10, 17}, {1, 2, 1, 1}}} {
		isNear, difference := testutil.IsInDelta(want, got[i], 1e-5)
		assert.True(t, isNear, difference)
	}
}

func TestTheGradientOfBatchNorm(t *testing.T) {
	b, _ := open(t)
	const step = 1. / 64
	x, gain, dy := [][]float32{{1, -2}, {3, 0.5}, {-1, 4}}, []float32{2, -1}, [][]float32{{1, 2}, {-1, 0}, {3, 1}}
	g := func(f compute.Function, in values) values {
		y, mean, variance, err := f.BatchNormForTraining(in[0], in[1], in[1], 0.01, 1)
		dx, dGain, dBias, gradientErr := f.BatchNormGradient(in[0], in[1], must(mean, err), variance, in[2], 0.01, 1)
		return values{must(f.ReduceSum(must(f.Mul(y, in[2])))), must(dx, gradientErr), must(f.Add(dGain, dBias)), mean}
	}
	slope := func(p *float32) float32 {
		*p += step
		above := run(b, g, x, gain, dy)[0].(float32)
		*p -= 2 * step
		defer func() { *p += step }()
		return (above - run(b, g, x, gain, dy)[0].(float32)) / (2 * step)
	}
	got := run(b, g, x, gain, dy)
	assert.InDeltaSlice(t, []float32{1, 2.5 / 3}, got[3], 1e-6)
	assert.InDeltaSlice(t, []float32{slope(&x[1][0]), slope(&x[1][1])}, got[1].([][]float32)[1], 1e-3)
	assert.InDeltaSlice(t, []float32{slope(&gain[0]), slope(&gain[1])}, got[2], 1e-3)
}

func TestConstantWeightsOfGGMLTakeTheTunedKernels(t *testing.T) {
	const inputs, outputs = 64, 8
	b, _ := open(t)
	random := rand.New(rand.NewPCG(4, 4))
	blocks, x := must(ops.Quantize(ops.Q4_0, wholes(random, dtypes.Float32, inputs*outputs).([]float32))), wholes(random, dtypes.Float32, 1, inputs)
	g := func(f compute.Function, in values) values {
		q, weight := &compute.Quantization{Scheme: compute.QuantGGML, GGMLType: compute.GGMLQ4_0}, must(f.Constant(blocks, outputs, len(blocks)/outputs))
		config := compute.FusedQuantizedDenseConfig{WeightQuantization: q, WeightLayout: compute.DenseLayoutOutputsInput}
		y := must(f.FusedQuantizedDense(in[0], weight, nil, config))
		dx, _, err := f.FusedQuantizedDenseVJP(nil, weight, nil, nil, y, config)
		return values{y, must(dx, err), must(f.QuantizedGather(weight, must(f.Constant([]int32{3, 0}, 2, 1)), q))}
	}
	own := compile(b, g, shapes.Make(dtypes.Float32, 1, inputs))
	assert.Equal(t, run(pureGo(t), g, x), contents(b, must(own.Execute(buffers(b, x), nil, 0))))
	assert.Regexp(t, `matvec.*q4_0`, fmt.Sprint(must(Plans(b))[0].Plan))
	own.Finalize()
}

// Weights that are not constant are decoded by element-wise operations, which share no code with the kernels.
func TestEveryTunedFormatEqualsItsDecodedForm(t *testing.T) {
	const rows, columns = 3, 512
	b, _ := open(t)
	random := rand.New(rand.NewPCG(5, 5))
	for _, format := range slices.Sorted(maps.Keys(tunedFormats)) {
		blocks := make([]uint8, must(tunedFormats[format].FileBytes(rows, columns)))
		for i := range blocks {
			blocks[i] = uint8(random.Uint32()) &^ uint8(i%2<<6) // so that every f16 is finite
		}
		got := run(b, func(f compute.Function, in values) values {
			q, picks := &compute.Quantization{Scheme: compute.QuantGGML, GGMLType: format}, must(f.Constant([]int32{2, 0}, 2, 1))
			fixed, given := must(f.Constant(blocks, rows, len(blocks)/rows)), must(f.Reshape(in[0], rows, len(blocks)/rows))
			return values{must(f.QuantizedGather(fixed, picks, q)), must(f.QuantizedGather(given, picks, q))}
		}, blocks)
		assert.Equal(t, got[1], got[0], format)
	}
}

func TestPackedNumbers(t *testing.T) {
	b, _ := open(t)
	got := run(b, func(f compute.Function, in values) values {
		nibbles := must(f.Bitcast(in[0], dtypes.Int4))
		return values{must(f.ConvertDType(nibbles, dtypes.Int32)), must(f.Bitcast(must(f.Reverse(nibbles, 1)), dtypes.Uint16))}
	}, []uint16{0xf871})
	assert.Equal(t, []any{[][]int32{{1, 7, -8, -1}}, []uint16{0x178f}}, got)
}

func TestEveryDeclaredTypeTakesTheUsualOperations(t *testing.T) {
	b, _ := open(t)
	x, at := [][]int32{{3, 1, 2}, {0, 5, 4}}, [][]int32{{1}, {1}, {7}}
	for dtype, isDeclared := range b.Capabilities().DTypes {
		if !isDeclared || dtype.IsPacked() || dtype == dtypes.Bool {
			continue
		}
		got := run(b, func(f compute.Function, in values) (all values) {
			v := must(f.ConvertDType(in[0], dtype))
			rows := must(f.Gather(v, in[1], 1, []int{1}, []int{0}, []int{0}, []int{1, 3}, false))
			least, _, err := f.FusedTopK(v, 1, compute.FusedTopKConfig{Axis: 1, Smallest: true})
			for _, result := range (values{
				must(f.DotGeneral(v, []int{1}, nil, v, []int{1}, nil, compute.DotGeneralConfig{})), must(least, err),
				must(f.ScatterSum(v, in[1], rows, 1, []int{1}, []int{0}, []int{0}, false, false)), must(f.CumMax(v, 1, compute.CumSumOptions{Reverse: true})),
			}) {
				all = append(all, must(f.ConvertDType(result, dtypes.Int32)))
			}
			return all
		}, x, at)
		assert.Equal(t, []any{[][]int32{{14, 13}, {13, 41}}, [][]int32{{1}, {0}}, [][]int32{{3, 1, 2}, {0, 15, 12}}, [][]int32{{3, 2, 2}, {5, 5, 4}}}, got, dtype)
	}
}

func TestTheMagnitudeOfLargeAndSmallComplexNumbers(t *testing.T) {
	b, _ := open(t)
	got := run(b, func(f compute.Function, in values) values { return one(f.Abs(must(f.Complex(in[0], in[1])))) },
		[]float32{3e30, -3e-30, 2, 0, float32(math.Inf(-1))}, []float32{-4e30, 4e-30, 2, 0, 1})[0].([]float32)
	assert.InEpsilonSlice(t, []float32{5e30, 5e-30, 2 * math.Sqrt2}, got[:3], 1e-6)
	assert.Equal(t, []float32{0, float32(math.Inf(1))}, got[3:])
}
