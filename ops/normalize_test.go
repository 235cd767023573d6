package ops

import (
	"math"
	"testing"

	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/internal/kernel/rows"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/scoriatest"
)

const normEpsilon = 1e-5

// normalizedRow is the reference, before any gain and bias, with the tolerance of each element.
func normalizedRow(kind int, row []float64) (want, bounds []float64) {
	var center, spread float64
	n := float64(len(row))
	for i, x := range row {
		if kind == byDeviation {
			center += x / n
		} else if kind == byExponentials && (i == 0 || x > center) {
			center = max(x, -math.MaxFloat32)
		}
	}
	for _, x := range row {
		if want = append(want, x-center); kind == byExponentials {
			want[len(want)-1] = math.Exp(x - center)
			spread += math.Exp(x - center)
		} else {
			spread += (x - center) * (x - center)
		}
	}
	divisor := map[int]float64{
		byRMS: math.Sqrt(spread/n + normEpsilon), byDeviation: math.Sqrt(spread/n + normEpsilon),
		byExponentials: spread, byLength: math.Sqrt(spread),
	}[kind]
	tolerance := 2e-6
	if kind == byExponentials {
		tolerance = 1e-5
	}
	for i := range want {
		if divisor != 0 {
			want[i] /= divisor
		}
		bounds = append(bounds, tolerance*(math.Abs(want[i])+float64(oneIf(kind == byDeviation))))
	}
	return want, bounds
}

// normalizes checks one kind. The norms get a gain and bias of the given type, if any.
func (g rig) normalizes(kind int, x array, weights DType) {
	g.t.Helper()
	last := len(x.shape) - 1
	var gain, bias array
	if weights != 0 && kind <= byDeviation {
		gain = g.array(weights, x.shape[last:], layout{}, random(2, 2))
	}
	if weights != 0 && kind == byDeviation {
		bias = g.array(weights, x.shape[last:], layout{offset: 4}, random(3, 2))
	}
	g.computes(x.dtype, x.shape, func(r *pipeline.Recorder) Tensor {
		return normalized(r, kind, x.Tensor, gain.Tensor, bias.Tensor, normEpsilon)
	}, normalizedRows(kind, x, gain, bias))
}

func normalized(r *pipeline.Recorder, kind int, x, gain, bias Tensor, epsilon float32) Tensor {
	switch kind {
	case byRMS:
		return RMSNorm(r, x, gain, epsilon)
	case byDeviation:
		return LayerNorm(r, x, gain, bias, epsilon)
	case byExponentials:
		return Softmax(r, x)
	}
	return Normalize(r, x)
}

func normalizedRows(kind int, x, gain, bias array) reference {
	last, rounding := len(x.shape)-1, roundoff(x.dtype)
	plain := alongLines(x, last, true, func(row []float64) ([]float64, []float64) { return normalizedRow(kind, row) })
	return func(index []int) (float64, float64) {
		want, bound := plain(index)
		if gain.isGiven() {
			want, bound = want*gain.at(index[last]), bound*math.Abs(gain.at(index[last]))
		}
		if bias.isGiven() {
			want += bias.at(index[last])
		}
		bound += rounding * (math.Abs(want) + bound)
		if x.dtype == F16 {
			bound += 0x1p-25 // half a subnormal
		}
		return want, bound
	}
}

func TestNormalizations(t *testing.T) {
	eachVariant(newRig(t), rows.Normalize, func(g rig, v catalog.Variant[rows.Tile]) {
		turn := turnOf(g, rows.Normalize, v)
		for i, c := range g.lineCases([]DType{F32, F16, BF16},
			lineCase{dtype: F32, shape: []int{3, 2, 200}},
			lineCase{dtype: F16, shape: []int{2, 1025}, layout: layout{offset: 1, gap: 2}},
			lineCase{dtype: F32, shape: []int{2, 17_000}},
			lineCase{dtype: BF16, shape: []int{33, 7}, layout: layout{transposed: true}},
		) {
			x := g.array(c.dtype, c.shape, c.layout, random(1, 8))
			for kind := range byLength + 1 {
				if g.isThorough() || (i+turn)%2 == 1 && kind == (i+turn/2)%4 {
					g.normalizes(kind, x, []DType{F32, F16, F32, 0}[i%4])
				}
			}
		}
	})
}

func TestNormalizationsOfHardRows(t *testing.T) {
	g, noise := newRig(t), random(1, 1)
	for _, n := range []int{1000, 20_000} {
		special := specialLines(g, F32, n)
		farFromZero := g.array(F32, []int{2, n}, layout{}, func(index []int) float64 { return []float64{1e4, -3e5}[index[0]] + noise(nil) })
		for kind := range byLength + 1 {
			if g.isThorough() || kind == byDeviation || kind == byExponentials || kind == byLength && n == 1000 {
				g.normalizes(kind, special, 0)
				g.normalizes(kind, farFromZero, 0)
			}
		}
	}
}

func TestNormalizationsOfEmptyAndUnevenTensors(t *testing.T) {
	g := newRig(t)
	g.normalizes(byRMS, g.array(F32, []int{0, 8}, layout{}, nil), F32)
	g.normalizes(byExponentials, g.array(F32, []int{3, 0}, layout{}, nil), 0)
	x := g.array(F32, []int{2, 3, 2, 3, 8}, layout{}, random(1, 1))
	g.normalizes(byRMS, x.view(func(t Tensor) Tensor { return t.Transpose(0, 2).Transpose(1, 3).Transpose(0, 1) }), F32)
	g.normalizes(byRMS, x.view(func(t Tensor) Tensor { return t.Slice(1, 1, 2).Broadcast(2, 5, 2, 3, 8) }), F32)
}

func TestNormalizationsOnAMinimalDevice(t *testing.T) {
	inShareOf(t, swiftShader)
	g := newRig(t, scoriatest.Simulate(t, scoriatest.Minimal))
	n := 8
	if g.isThorough() {
		n = (fewSummaries + 1) * 4096
	}
	g.normalizes(byDeviation, g.array(F32, []int{1, n}, layout{}, random(1, 8)), F16)
}

func TestNormalizationsBeyondTheBudget(t *testing.T) {
	inShareOf(t, lavapipeConda)
	withSmallBudgets(t, func(g rig) {
		g.normalizes(byDeviation, g.array(F32, []int{2, overBudget / 2}, layout{}, random(1, 8)), F32)
	}, func(g rig) {
		g.normalizes(byRMS, g.array(F16, []int{overBudget / 128, 257}, layout{}, random(1, 8)), F32)
		if g.isThorough() {
			g.normalizes(byExponentials, g.array(BF16, []int{3, overBudget + 1}, layout{}, random(1, 8)), 0)
		}
	})
}

func TestNormalizationsRefuse(t *testing.T) {
	g, x := newRig(t), placeholder(F32, 2, 8)
	g.refuses("RMSNorm of f32[2 8] and f32[2]: a gain or bias must have the shape [8]", func(r *pipeline.Recorder) { RMSNorm(r, x, placeholder(F32, 2), 0) })
	g.refuses("epsilon is -1", func(r *pipeline.Recorder) { LayerNorm(r, x, Tensor{}, Tensor{}, -1) })
	g.refuses("Softmax of i32[8]: it takes only floats", func(r *pipeline.Recorder) { Softmax(r, placeholder(I32, 8)) })
	g.refuses("Normalize of f32[]: it needs an axis", func(r *pipeline.Recorder) { Normalize(r, placeholder(F32)) })
	g.refuses("the zero value", func(r *pipeline.Recorder) { Softmax(r, Tensor{}) })
}
