package ops

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/scoriatest"
)

// lineCase is an operand of an operation along one axis.
type lineCase struct {
	dtype DType
	shape []int
	axis  int
	layout
}

// lineCases returns the given cases, and in a thorough run every awkward length in each of some types and layouts too.
func (g rig) lineCases(dtypes []DType, cases ...lineCase) []lineCase {
	if !g.isThorough() {
		return cases
	}
	layouts := []layout{{}, {offset: 1, gap: 3}, {transposed: true}}
	for i, n := range slices.Concat(awkwardSizes[1:], []int{4096, 20_001}) {
		for j, l := range layouts {
			cases = append(cases, lineCase{dtypes[(i+j)%len(dtypes)], []int{17, n}, 1, l})
		}
	}
	return cases
}

// alongLines makes a reference from a function of whole lines, which it calls once for each.
// The result has the axis if keepsAxis is set.
func alongLines(x array, axis int, keepsAxis bool, of func(line []float64) (want, bounds []float64)) reference {
	type result struct{ want, bounds []float64 }
	count, _ := countElements(slices.Delete(x.Shape(), axis, axis+1))
	known, at := make([]result, count), make([]int, len(x.shape))
	return func(index []int) (float64, float64) {
		position, number := 0, 0
		if keepsAxis {
			position = index[axis]
			copy(at, index)
		} else {
			copy(at, index[:axis])
			copy(at[axis+1:], index[axis:])
		}
		for a, i := range at {
			if a != axis {
				number = number*x.shape[a] + i
			}
		}
		r := &known[number]
		if r.want == nil {
			line := make([]float64, x.shape[axis])
			for at[axis] = range line {
				line[at[axis]] = x.at(at...)
			}
			r.want, r.bounds = of(line)
		}
		if r.bounds == nil {
			return r.want[position], 0
		}
		return r.want[position], r.bounds[position]
	}
}

// specialLines has ordinary values in its first line, and NaN or infinities in the others.
func specialLines(g rig, dtype DType, n int) array {
	ordinary, inf := random(5, 4), math.Inf(1)
	return g.array(dtype, []int{7, n}, layout{}, func(index []int) float64 {
		switch line, i := index[0], index[1]; {
		case line == 1 && (i == n/2 || i == n-1):
			return math.NaN()
		case line == 2 && i == n-2, line == 3 && i == 1:
			return inf
		case line == 3 && i == n-1, line == 4 && i < n-3, line == 5:
			return -inf
		case line == 6:
			return math.Copysign(0, float64(i%2)-0.5)
		}
		return ordinary(nil)
	})
}

// smallBudget is a tenth of an operand of overBudget 32-bit elements.
const smallBudget, overBudget = 64 << 10, 10 * smallBudget / 4

// withSmallBudgets gives the cases to Adaptive and Streaming in turn, or in a thorough run, all to both.
func withSmallBudgets(t *testing.T, cases ...func(g rig)) {
	for turn, strategy := range []memory.Strategy{memory.Adaptive, memory.Streaming(smallBudget / 8)} {
		g := newRig(t, scoria.WithStrategy(strategy), scoria.WithBudget(smallBudget))
		for i, test := range cases {
			if i%2 == turn || g.isThorough() {
				test(g)
			}
		}
	}
}

func TestLinesBeyondTheBindingRange(t *testing.T) {
	inShareOf(t, lavapipe)
	const n, stride = 1025, 1 << 15
	g := newRig(t)
	if g.Info().Limits.StorageBindingBytes > (n-1)*stride*wordBytes {
		g = newRig(t, scoriatest.Simulate(t, scoriatest.Minimal))
	}
	values, err := scoria.New[float32](g.Device, n*stride)
	require.NoError(t, err)
	defer func() { require.NoError(t, values.Close()) }()
	// A column of a wide matrix spans it all, and has little to compute.
	column := NewTensor(values, F32, n, stride).Slice(1, 0, 1).Reshape(n)
	require.Greater(t, column.Range().Size, g.Info().Limits.StorageBindingBytes)
	x := g.array(F32, []int{n}, layout{}, func(index []int) float64 { return float64(index[0]) })
	g.run(func(r *pipeline.Recorder) { Copy(r, column, x.Tensor) })
	g.computes(U32, nil, func(r *pipeline.Recorder) Tensor { return ArgMax(r, column, 0) }, func([]int) (float64, float64) { return n - 1, 0 })
	if !g.isThorough() {
		return
	}
	g.computes(F32, x.shape, func(r *pipeline.Recorder) Tensor { return PrefixSum(r, column, 0) },
		alongLines(x, 0, true, func(line []float64) ([]float64, []float64) { return runningSums(F32, line) }))
	g.computes(F32, x.shape, func(r *pipeline.Recorder) Tensor { return Normalize(r, column) },
		alongLines(x, 0, true, func(line []float64) ([]float64, []float64) { return normalizedRow(byLength, line) }))
}

func TestLinesBeyondOneAxisOfWorkgroups(t *testing.T) {
	inShareOf(t, lavapipe)
	g := newRig(t)
	const rows = 8*65535 + 9
	g.Runtime().Choose(catalog.Key("reduce", ""), "reduce_subgroup/8x1x32") // eight short rows to a workgroup
	x := g.array(I32, []int{rows, 1}, layout{}, func(index []int) float64 { return float64(index[0]) })
	g.computes(I32, []int{rows}, func(r *pipeline.Recorder) Tensor { return Sum(r, x.Tensor, 1) },
		func(index []int) (float64, float64) { return float64(index[0]), 0 })
}
