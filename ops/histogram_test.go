package ops

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/internal/kernel/sorting"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/scoriatest"
)

// countsInBins takes the bin of an element, which may be none of them.
func countsInBins(x array, axis, bins int, binOf func(float64) float64) reference {
	return alongLines(x, axis, true, func(line []float64) (counts, _ []float64) {
		counts = make([]float64, bins)
		for _, value := range line {
			if bin := binOf(value); bin >= 0 && bin < float64(bins) {
				counts[int(bin)]++
			}
		}
		return counts, nil
	})
}

func ownBin(value float64) float64 { return value }

func evenBin(bins int, low, high float64) func(float64) float64 {
	return func(value float64) float64 {
		return math.Floor((value-low)*float64(bins)/(high-low)) - float64(oneIf(value == high))
	}
}

func (g rig) countsIntegers(x array, axis, bins int) {
	g.t.Helper()
	g.computes(U32, withLength(x.shape, axis, bins), func(r *pipeline.Recorder) Tensor { return BinCount(r, x.Tensor, axis, bins) },
		countsInBins(x, axis, bins, ownBin))
}

func (g rig) countsFloats(x array, axis, bins int, low, high float64) {
	g.t.Helper()
	g.computes(U32, withLength(x.shape, axis, bins), func(r *pipeline.Recorder) Tensor { return Histogram(r, x.Tensor, axis-len(x.shape), bins, low, high) },
		countsInBins(x, axis, bins, evenBin(bins, low, high)))
}

// integersAround lie in some bins and on both sides of them. A few differ from a bin only in the upper word.
func integersAround(bins int) func([]int) float64 {
	source := rand.New(rand.NewPCG(uint64(bins), 0))
	return func([]int) float64 {
		return float64(source.IntN(bins+6)-3) + 0x1p32*float64(oneIf(source.IntN(9) == 0))
	}
}

func TestBinCount(t *testing.T) {
	eachVariant(newRig(t), sorting.Histogram, func(g rig, _ catalog.Variant[sorting.Tile]) {
		for _, n := range append([]int{20_001}, awkwardSizes...) {
			g.countsIntegers(g.array(I32, []int{3, n}, layout{offset: 1, gap: 2}, integersAround(10)), 1, 10)
		}
		for _, bins := range []int{0, 1, 512, 513, 4096, 4097} {
			g.countsIntegers(g.array(U32, []int{5000}, layout{}, integersAround(bins)), 0, bins)
		}
		x := g.array(I16, []int{2, 1100, 3}, layout{}, integersAround(7))
		for axis := range x.shape {
			g.countsIntegers(x, axis, 7)
		}
	})
}

func TestBinCountOfEveryType(t *testing.T) {
	g := newRig(t)
	for _, dtype := range []DType{Bool, I8, U8, I16, U16, I32, U32, I64, U64} {
		g.countsIntegers(g.array(dtype, []int{2, 1025}, layout{offset: 1}, integersAround(300)), 1, 300)
	}
}

// floatsAround are whole numbers, so that many lie on edges, the floats beside those, and special values.
func floatsAround(low, high int) func([]int) float64 {
	source := rand.New(rand.NewPCG(1, 0))
	return func([]int) float64 {
		whole := float64(low - 2 + source.IntN(high-low+5))
		all := []float64{whole, whole, whole + 0x1p-10, whole - 0x1p-10, math.NaN(), math.Inf(1), math.Inf(-1), math.Copysign(0, -1)}
		return all[source.IntN(len(all))]
	}
}

func TestHistogram(t *testing.T) {
	g := newRig(t)
	// With a width of 41, multiplying by the reciprocal in f32 puts an edge in the bin below.
	for _, dtype := range []DType{F32, F16, BF16} {
		g.countsFloats(g.array(dtype, []int{2, 5000}, layout{offset: 1}, floatsAround(-82, 328)), 1, 10, -82, 328)
	}
	g.countsFloats(g.array(F32, []int{33, 5}, layout{}, floatsAround(0, 4)), 0, 8, 0, 4)
	g.countsFloats(g.array(F32, []int{200}, layout{}, floatsAround(-4, 0)), 0, 1, -4, 0)
}

func TestHistogramOfF64(t *testing.T) {
	inShareOf(t, lavapipeConda)
	g := newRig(t)
	if !g.Info().Features.Float64 {
		g.refuses("Float64", func(r *pipeline.Recorder) { Histogram(r, placeholder(F64, 3), 0, 2, 0, 1) })
		return
	}
	near, far := floatsAround(-82, 328), 0x1p40
	g.countsFloats(g.array(F64, []int{2, 2000}, layout{}, func(i []int) float64 { return far + near(i) }), 1, 10, far-82, far+328)
}

func TestBinCountOnAMinimalDevice(t *testing.T) {
	inShareOf(t, swiftShader)
	g := newRig(t, scoriatest.Simulate(t, scoriatest.Minimal))
	g.countsIntegers(g.array(I64, []int{5000}, layout{}, integersAround(4096)), 0, 4096)
}

func TestBinCountBeyondTheBudget(t *testing.T) {
	inShareOf(t, swiftShader)
	withSmallBudgets(t, func(g rig) {
		g.countsIntegers(g.array(U8, []int{overBudget, 3}, layout{}, integersAround(200)), 0, 200)
	}, func(g rig) {
		g.countsIntegers(g.array(I32, []int{9000}, layout{}, integersAround(20_000)), 0, 20_000)
	})
}

func TestHistogramsRefuse(t *testing.T) {
	g, floats, integers := newRig(t), placeholder(F32, 2, 3), placeholder(I32, 2, 3)
	g.refuses("BinCount of f32[2 3]: it counts integers", func(r *pipeline.Recorder) { BinCount(r, floats, 0, 2) })
	g.refuses("there are -1 bins", func(r *pipeline.Recorder) { BinCount(r, integers, 0, -1) })
	g.refuses("it has no axis 2", func(r *pipeline.Recorder) { BinCount(r, integers, 2, 1) })
	g.refuses("Histogram of i32[2 3]: it counts floats", func(r *pipeline.Recorder) { Histogram(r, integers, 0, 2, 0, 1) })
	for _, bins := range []int{0, mostFloatBins + 1} {
		g.refuses("may be from 1 to 2097152", func(r *pipeline.Recorder) { Histogram(r, floats, 0, bins, 0, 1) })
	}
	for _, ends := range [][2]float64{{1, 1}, {1, 0}, {1, 1 + 1e-12}, {0, math.NaN()}, {math.Inf(-1), 0}, {0, 1e39}, {-3e38, 3e38}} {
		g.refuses("is no range for 2 bins", func(r *pipeline.Recorder) { Histogram(r, floats, 0, 2, ends[0], ends[1]) })
	}
}
