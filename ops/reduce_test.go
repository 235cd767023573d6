package ops

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/internal/kernel/rows"
	"github.com/scoria-gpu/scoria/pipeline"
)

// sumTolerance is a part of the sum of the terms' magnitudes.
const sumTolerance = 4e-6

// The reductions that have a function of their own.
const (
	toSum = iota
	toMean
	toMin
	toMax
	toArgMin
	toArgMax
)

func sumType(d DType) DType {
	switch {
	case d.isFloat():
		return F32
	case d == Bool:
		return U32
	}
	return d
}

var (
	reductions     = []func(*pipeline.Recorder, Tensor, int) Tensor{toSum: Sum, toMean: Mean, toMin: Min, toMax: Max, toArgMin: ArgMin, toArgMax: ArgMax}
	everyLineDType = []DType{F32, F16, BF16, I32, U32}
)

// lineValues have many equals, and as integers, more digits than a float holds.
func lineValues(dtype DType) func([]int) float64 {
	source := rand.New(rand.NewPCG(7, 0))
	return func([]int) float64 {
		if dtype.isInteger() {
			return float64(source.Int64N(1000)*4_294_967 + source.Int64N(3))
		}
		return float64(source.IntN(1000)-400) / 7
	}
}

func runningSums(dtype DType, line []float64) (sums, bounds []float64) {
	var sum, magnitude float64
	sums, bounds = make([]float64, len(line)), make([]float64, len(line))
	for i, x := range line {
		switch sum, magnitude = sum+x, magnitude+math.Abs(x); dtype {
		case I32:
			sum = float64(int32(int64(sum)))
		case U32:
			sum = float64(uint32(int64(sum)))
		default:
			bounds[i] = sumTolerance * magnitude
		}
		sums[i] = sum
	}
	return sums, bounds
}

func reducedLine(kind int, dtype DType, line []float64) (want, bound float64) {
	if kind <= toMean {
		sums, bounds := runningSums([]DType{toSum: dtype, toMean: F32}[kind], append(line, 0))
		n := []float64{toSum: 1, toMean: float64(len(line))}[kind]
		return sums[len(line)] / n, bounds[len(line)] / n
	}
	best, least := 0, kind == toMin || kind == toArgMin
	for i, x := range line {
		if !math.IsNaN(line[best]) && (math.IsNaN(x) || least && x < line[best] || !least && x > line[best]) {
			best = i
		}
	}
	if kind >= toArgMin {
		return float64(best), 0
	}
	return line[best], 0
}

func reducedType(kind int, of DType) DType {
	return []DType{toSum: sumType(of), toMean: F32, toMin: of, toMax: of, toArgMin: U32, toArgMax: U32}[kind]
}

func reducedLines(kind int, x array, axis int) reference {
	return alongLines(x, axis, false, func(line []float64) ([]float64, []float64) {
		want, bound := reducedLine(kind, x.dtype, line)
		return []float64{want}, []float64{bound}
	})
}

func (g rig) reduces(kind int, x array, axis int) {
	g.t.Helper()
	g.computes(reducedType(kind, x.dtype), slices.Delete(x.Shape(), axis, axis+1),
		func(r *pipeline.Recorder) Tensor { return reductions[kind](r, x.Tensor, axis-len(x.shape)) }, reducedLines(kind, x, axis))
}

func TestReductions(t *testing.T) {
	eachVariant(newRig(t), rows.Reduce, func(g rig, v catalog.Variant[rows.Tile]) {
		turn := turnOf(g, rows.Reduce, v)
		for i, c := range g.lineCases(everyLineDType,
			lineCase{F32, []int{2, 40_000}, 1, layout{}},
			lineCase{I32, []int{2, 1025, 33}, 1, layout{offset: 1, gap: 2}},
			lineCase{F16, []int{257, 31}, 1, layout{}},
			lineCase{U32, []int{1023, 3}, 0, layout{}},
		) {
			x := g.array(c.dtype, c.shape, c.layout, lineValues(c.dtype))
			for kind := range reductions {
				if g.isThorough() || (i+turn)%2 == 1 && kind == (5*i+2*turn+1)%len(reductions) {
					g.reduces(kind, x, c.axis)
				}
			}
		}
	})
}

func TestReductionsOfSpecialValues(t *testing.T) {
	g := newRig(t)
	for _, x := range []array{specialLines(g, F32, 8), g.array(U32, []int{2, 7}, layout{}, func(i []int) float64 { return float64(i[0]) * math.MaxUint32 })} {
		for kind := range reductions {
			if g.isThorough() || kind == toArgMin || x.dtype == F32 && kind != toMean {
				g.reduces(kind, x, 1)
			}
		}
	}
}

func TestReductionsOfEmptyTensors(t *testing.T) {
	g := newRig(t)
	x := g.array(F16, []int{3, 0}, layout{}, nil)
	g.reduces(toSum, x, 1)
	g.reduces(toMean, x, 1)
	g.reduces(toMax, x, 0)
	g.refuses("ArgMin of f16[3 0]: axis 1 is empty", func(r *pipeline.Recorder) { ArgMin(r, x.Tensor, 1) })
}

func TestReductionsBeyondTheBudget(t *testing.T) {
	inShareOf(t, lavapipeConda)
	withSmallBudgets(t, func(g rig) {
		g.reduces(toMean, g.array(F32, []int{overBudget / 512, 512}, layout{}, lineValues(F32)), 0)
	}, func(g rig) {
		g.reduces(toArgMax, g.array(F32, []int{overBudget}, layout{}, func(index []int) float64 { return float64(index[0] % 70_001) }), 0)
	})
}

func TestReductionsRefuse(t *testing.T) {
	g := newRig(t)
	g.refuses("Sum of f32[2 3]: it has no axis 2", func(r *pipeline.Recorder) { Sum(r, placeholder(F32, 2, 3), 2) })
	g.refuses("PrefixSum of f32[]: it has no axis 0", func(r *pipeline.Recorder) { PrefixSum(r, placeholder(F32), 0) })
}

func (g rig) scans(x array, axis int) {
	g.t.Helper()
	g.computes(sumType(x.dtype), x.shape, func(r *pipeline.Recorder) Tensor { return PrefixSum(r, x.Tensor, axis) },
		alongLines(x, axis, true, func(line []float64) ([]float64, []float64) { return runningSums(x.dtype, line) }))
}

func TestPrefixSum(t *testing.T) {
	g := newRig(t)
	eachVariant(g, rows.Scan, func(g rig, v catalog.Variant[rows.Tile]) {
		for i, c := range g.lineCases(everyLineDType,
			lineCase{I32, []int{2, 40_000}, 1, layout{}},
			lineCase{F16, []int{3, 5001}, 1, layout{offset: 1}},
		) {
			if g.isThorough() || i != turnOf(g, rows.Scan, v)%2 {
				g.scans(g.array(c.dtype, c.shape, c.layout, lineValues(c.dtype)), c.axis)
			}
		}
	})
	g.scans(g.array(F32, []int{2, 257, 17}, layout{gap: 1}, lineValues(F32)), 1)
	g.scans(specialLines(g, F32, 31), 1)
	g.scans(g.array(F32, []int{2, 0}, layout{}, nil), 1)
}

func TestPrefixSumBeyondTheBudget(t *testing.T) {
	inShareOf(t, lavapipeConda)
	withSmallBudgets(t, func(g rig) {
		x := g.array(I32, []int{overBudget}, layout{}, lineValues(I32))
		g.scans(x, 0)
		if g.isThorough() {
			g.scans(x.view(func(t Tensor) Tensor { return t.Reshape(-1, 64) }), 0)
		}
	})
}
