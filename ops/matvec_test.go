package ops

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/internal/kernel/matvec"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/scoriatest"
)

// matVecCase is a product with weights. A fused one has every option, with SiLU, and its other operands of type side.
type matVecCase struct {
	weights DType
	m, n, k int
	side    DType
	layout  layout // of the vectors
	int8    bool
	spoil   func(a array, b []byte) // changes the host's copies before they are uploaded
}

// matVecDot is a row of weights times a vector, and how far off it may be. Slack is the error of each value of the vector.
func matVecDot(w storedWeights, row int, x, slack []float64) (sum, bound float64) {
	rounding := (8 + math.Sqrt(float64(len(x)))) * roundoff(F32)
	for k := range x {
		value, size := w.at(row, k)
		sum += value * x[k]
		bound += size*math.Abs(x[k])*rounding + math.Abs(value)*slack[k]
	}
	return sum, bound
}

func (c matVecCase) check(g rig) {
	g.t.Helper()
	const epsilon, skipped = 0.01, 3
	a := g.array(max(c.side, F32), []int{c.m, c.k}, c.layout, random(1, 2))
	file := weightsFile(c.weights, c.n+skipped, c.k, 2)
	if c.spoil != nil {
		c.spoil(a, file[len(file)/(c.n+skipped)*skipped:])
		require.NoError(g.t, a.buffer.Write(g.t.Context(), 0, a.host))
	}
	b, result, fused := g.weightsOf(file, c.weights, c.n+skipped, c.k), max(c.side, F32), c.side != 0
	var options []MatMulOption
	var gate storedWeights
	var gain, bias, residual array
	if fused {
		gate, gain = g.weights(c.weights, c.n, c.k, 3), g.array(c.side, []int{c.k}, layout{offset: c.layout.offset}, random(4, 1))
		bias, residual = g.array(c.side, []int{c.n}, layout{offset: 1}, random(5, 1)), g.array(c.side, []int{c.m, c.n}, c.layout, random(6, 1))
		options = []MatMulOption{WithRMSNorm(gain.Tensor, epsilon), WithGate(gate.T()), WithBias(bias.Tensor), WithActivation(SiLU), WithResidual(residual.Tensor), WithResult(result)}
	}
	if c.int8 {
		options = append(options, AllowInt8())
	}
	x, slack := make([]float64, c.k), make([]float64, c.k)
	g.computes(result, []int{c.m, c.n}, func(r *pipeline.Recorder) Tensor {
		return MatMul(r, a.Tensor, b.Slice(0, skipped, skipped+c.n).T(), options...)
	}, func(i []int) (float64, float64) {
		if i[1] == 0 {
			matVecVector(x, slack, a, i[0], gain, epsilon, c.int8)
		}
		y, bound := matVecDot(b, i[1]+skipped, x, slack)
		if fused {
			z, zBound := matVecDot(gate, i[1], x, slack)
			silu, siluBound := z/(1+math.Exp(-z)), 1.1*zBound+1e-6*math.Abs(z)
			y += bias.at(i[1])
			y, bound = y*silu+residual.at(i...), bound*(math.Abs(silu)+siluBound)+math.Abs(y)*siluBound
		}
		return y, bound + (math.Abs(y)+bound)*roundoff(result) + 0x1p-24
	})
}

// matVecVector fills x with a row of a, normed if there is a gain.
func matVecVector(x, slack []float64, a array, row int, gain array, epsilon float64, rounded bool) {
	var squares float64
	for k := range x {
		x[k] = a.at(row, k)
		squares += x[k] * x[k]
	}
	for k := 0; k < len(x) && gain.isGiven(); k++ {
		x[k] *= gain.at(k) / math.Sqrt(squares/float64(len(x))+epsilon)
	}
	for k := 0; k < len(x) && rounded; k++ {
		slack[k] = 0
		for _, neighbour := range x[k/32*32:][:32] {
			slack[k] = max(slack[k], math.Abs(neighbour)/254)
		}
	}
}

// matVecCases pairs each type with few and many vectors, fused and not.
var matVecCases = []matVecCase{
	{weights: F32, m: 3}, {weights: F16, m: 1, side: F16}, {weights: BF16, m: 2},
	{weights: Q8_0, m: 3, side: BF16}, {weights: Q4_0, m: 1, side: F32}, {weights: Q4_K, m: 1}, {weights: Q6_K, m: 1},
	{weights: F32, m: 1, side: F32}, {weights: F16, m: 11}, {weights: BF16, m: 32, side: F32},
	{weights: Q8_0, m: 1}, {weights: Q4_0, m: 8}, {weights: Q4_K, m: 5, side: F16}, {weights: Q6_K, m: 3, side: F32},
	{weights: Q4_1, m: 1}, {weights: Q5_0, m: 2, side: F32}, {weights: Q5_1, m: 1}, {weights: Q5_K, m: 1, side: F16},
	{weights: Q4_1, m: 4, side: F32}, {weights: Q5_0, m: 7}, {weights: Q5_1, m: 3}, {weights: Q5_K, m: 8},
}

// matVecSamples has for each variant its places in matVecCases, for drivers that compile slowly.
// Every way to hold a value meets floats and 8 bits, and every tile is filled with vectors.
var matVecSamples = [][]int{{2}, {13}, {1}, {3}, {5, 7}, {12}, {11}, {4}, {3, 5}, {13, 17}, {11}, {9}, {6, 8, 18}, {0}}

func TestMatVecVariants(t *testing.T) {
	require.Len(t, matVecSamples, len(matvec.Family.Variants))
	eachVariant(newRig(t), matvec.Family, func(g rig, v catalog.Variant[matvec.Tile]) {
		rounds, layouts := v.Uses(catalog.IntegerDot), lookupCases(g, lookupLayouts...)
		for i, c := range matVecCases {
			inSample := slices.Contains(matVecSamples[place(matvec.Family, v)], i)
			if c.int8, c.layout = rounds, layouts[i%len(layouts)]; v.Shader == matvec.Bare {
				c.side = 0
			}
			if rounds && !c.weights.isQuantised() || !inSample && !g.isThorough() {
				continue
			}
			unit := max(c.weights.block(), 8)
			for _, size := range [][2]int{{1, unit}, {257, unit}, {33, 3 * unit}, {7, units.RoundUp(8200, unit)}} {
				c.n, c.k = size[0], size[1]
				c.check(g)
			}
		}
	})
}

func TestMatVecAtTheEdges(t *testing.T) {
	inShareOf(t, lavapipe)
	g := newRig(t)
	matVecCase{weights: F32, m: 2, n: 3, k: longestVector}.check(g)
	matVecCase{weights: F32, m: 2, n: 3, k: 8, side: F16, layout: layout{offset: 1}}.check(g)
	matVecCase{weights: F32, m: 2, n: 7, k: 36, spoil: func(a array, b []byte) {
		encode(F32, a.element(a.host, []int{1, 35}), math.NaN())
		encode(F32, b[4*35:], math.Inf(1))
		encode(F32, b[len(b)-4:], math.Inf(-1))
	}}.check(g)
	assert.Equal(t, 3, strings.Count(g.plans.String(), "matvec_"))
}

// Taking the quants' bias out of the finished sum would lose the other terms.
func TestMatVecOfAHugeValueAndAZeroWeight(t *testing.T) {
	inShareOf(t, lavapipeConda)
	g := newRig(t)
	for dtype, zeroFirst := range map[DType]func(block []byte){
		Q4_0: func(block []byte) { block[2] = block[2]&0xf0 | 8 },
		Q5_0: func(block []byte) { block[2], block[6] = block[2]|1, block[6]&0xf0 },
		Q6_K: func(block []byte) { block[0], block[128] = block[0]&0xf0, block[128]&0xfc|2 },
	} {
		for _, m := range []int{1, 3} {
			matVecCase{weights: dtype, m: m, n: 1, k: 256, spoil: func(a array, b []byte) {
				encode(F32, a.element(a.host, []int{0, 0}), 1e12)
				zeroFirst(b)
			}}.check(g)
		}
	}
}

func TestMatVecExceedsTheBudget(t *testing.T) {
	inShareOf(t, swiftShader)
	const budget = 128 * units.KiB
	for strategy, c := range map[memory.Strategy]matVecCase{
		memory.Adaptive:              {weights: F32, m: 2, n: 5 * budget / 256, k: 64, side: F32},
		memory.Streaming(budget / 4): {weights: Q8_0, m: 1, n: 10 * budget / 1024, k: 1024},
	} {
		g := newRig(t, scoria.WithBudget(budget), scoria.WithStrategy(strategy))
		c.check(g)
		assert.Greater(t, strings.Count(g.plans.String(), "matvec_"), 20)
	}
}

func TestMatVecExceedsTheBindingRangeOfAMinimalDevice(t *testing.T) {
	inShareOf(t, swiftShader)
	g := newRig(t, scoriatest.Simulate(t, scoriatest.Minimal))
	half := int(g.Info().Limits.StorageBindingBytes / wordBytes / 2)
	buffer, err := g.Memory().NewBuffer(int64(3*half)*wordBytes, memory.BufferOptions{Uninitialized: true})
	require.NoError(t, err)
	defer func() { require.NoError(t, buffer.Close()) }()
	a, rows := g.array(F32, []int{1, 4}, layout{}, func(i []int) float64 { return float64(i[1] % 2) }), g.array(F32, []int{3, 4}, layout{}, random(1, 1))
	g.computes(F32, []int{1, 3}, func(r *pipeline.Recorder) Tensor {
		b := NewTensor(buffer, F32, 3, half).Slice(1, 0, 4)
		for row := range 3 {
			r.Copy(b.Slice(0, row, row+1), rows.Slice(0, row, row+1))
		}
		return MatMul(r, a.Tensor, b.T())
	}, func(i []int) (float64, float64) { return rows.at(i[1], 1) + rows.at(i[1], 3), 2 * roundoff(F32) })
	assert.Equal(t, 2, strings.Count(g.plans.String(), matvec.Bare))
}

func TestMatVecFusesAllInOneStep(t *testing.T) {
	inShareOf(t, swiftShader)
	g := newRig(t)
	matVecCase{weights: F32, m: 1, n: 33, k: 96, side: F32}.check(g)
	assert.Equal(t, 1, strings.Count(g.plans.String(), "/"), g.plans.String())
	assert.Contains(t, g.plans.String(), "matvec_")
}

func TestMatVecFillsAGPU(t *testing.T) {
	g := newRig(t, scoriatest.Simulate(t, scoriatest.NVIDIA))
	g.run(func(r *pipeline.Recorder) {
		for _, dtype := range []DType{F16, Q8_0, Q4_0} {
			for _, size := range [][2]int{{1, 576}, {1, 1536}, {8, 576}} {
				m, n := size[0], size[1]
				p := newMatVec(placeholder(F32, m, n), placeholder(F32, m, 576), g.weights(dtype, n, 576, 1).T(), matMulOptions{})
				kernel, fits := p.chooseKernel(r)
				require.True(t, fits)
				assert.GreaterOrEqual(t, kernel.Workgroups(m, n), 96, "%v takes %v for %d vectors", p.b, kernel, m)
			}
		}
	})
}
