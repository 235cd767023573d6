package ops

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/scoriatest"
)

// inSteps checks a result as computes does, and how many dispatches and copies it took.
func (g rig) inSteps(steps int64, dtype DType, shape []int, op func(*pipeline.Recorder) Tensor, want reference) {
	g.t.Helper()
	out := g.array(dtype, shape, layout{offset: 256, guards: 8}, func([]int) float64 { return 54321 }) // aligned on any device
	p, err := g.Record(func(r *pipeline.Recorder) { op(r).Into(r, out.Tensor) })
	require.NoError(g.t, err)
	defer func() { require.NoError(g.t, p.Close()) }()
	require.NoError(g.t, p.Run(g.t.Context()))
	g.holds(out, want)
	plan, err := p.Plan()
	require.NoError(g.t, err)
	require.EqualValues(g.t, steps, plan.Steps, "%v", plan)
}

// sumOfTerms is the reference of a sum of n terms, which may each have been rounded a few times.
func sumOfTerms(n int, term func(index []int, i int) float64) reference {
	return func(index []int) (sum, bound float64) {
		for i := range n {
			x := term(index, i)
			sum, bound = sum+x, bound+sumTolerance*math.Abs(x)
		}
		return sum, bound
	}
}

func squaredError(r *pipeline.Recorder, a, b Tensor) Tensor {
	d := Sub(r, a, b)
	return Sum(r, Mul(r, d, d), -1)
}

func TestASquaredErrorSummedByRowIsOneDispatch(t *testing.T) {
	g := newRig(t)
	a, b := g.array(F32, []int{33, 200}, layout{}, random(1, 2)), g.array(F32, []int{33, 200}, layout{}, random(2, 2))
	g.inSteps(1, F32, []int{33}, func(r *pipeline.Recorder) Tensor { return squaredError(r, a.Tensor, b.Tensor) },
		sumOfTerms(200, func(at []int, i int) float64 { return math.Pow(a.at(at[0], i)-b.at(at[0], i), 2) }))
}

func TestReductionsTakeTheWorkThatFeedsThem(t *testing.T) {
	inShareOf(t, lavapipeConda)
	g := newRig(t)
	a, b := g.array(F32, []int{7, 1, 33}, layout{offset: 1}, random(1, 2)), g.array(F16, []int{5, 33}, layout{gap: 1}, random(2, 2))
	g.inSteps(1, F32, []int{7, 5}, func(r *pipeline.Recorder) Tensor { return squaredError(r, a.Tensor, b.Tensor) },
		sumOfTerms(33, func(at []int, i int) float64 { return math.Pow(a.at(at[0], 0, i)-b.at(at[1], i), 2) }))

	// One operand is the same all along a line, and one along a quad.
	x, byLine, byQuad := g.array(F32, []int{3, 5, 8}, layout{}, random(3, 2)), g.array(F32, []int{5, 1}, layout{}, random(4, 2)), g.array(F32, []int{3, 1, 1}, layout{}, random(5, 2))
	g.inSteps(1, F32, []int{5}, func(r *pipeline.Recorder) Tensor {
		return Reduce(r, Mul(r, Mul(r, x.Tensor, byLine.Tensor), byQuad.Tensor), ReduceSum, 0, 2)
	}, sumOfTerms(24, func(at []int, i int) float64 {
		return x.at(i/8, at[0], i%8) * byLine.at(at[0], 0) * byQuad.at(i/8, 0, 0)
	}))

	// A term is rounded as if it had been stored.
	g.inSteps(1, I8, []int{3, 5, 8}, func(r *pipeline.Recorder) Tensor { return PrefixSum(r, Cast(r, x.Tensor, I8), 2) },
		func(at []int) (sum, _ float64) {
			for i := range at[2] + 1 {
				sum += math.Trunc(x.at(at[0], at[1], i))
			}
			return sum, 0
		})

	g.inSteps(1, I64, []int{4}, func(r *pipeline.Recorder) Tensor { return Sum(r, Iota(r, I64, 1, 4, 1001), 1) },
		func([]int) (float64, float64) { return 1000 * 1001 / 2, 0 })
}

// Each long division is a loop, and a driver may bound the turns of all that an invocation has.
func TestLongDivisionsInAReduction(t *testing.T) {
	inShareOf(t, lavapipe)
	const n = 1 << 16
	newRig(t).computes(U64, nil, func(r *pipeline.Recorder) Tensor {
		return Max(r, Div(r, Div(r, Iota(r, U64, 0, n), Full(r, U64, 3)), Full(r, U64, 5)), 0)
	}, func([]int) (float64, float64) { return (n - 1) / 15, 0 })
}

func TestFusedReductionsKeepToTheBindings(t *testing.T) {
	inShareOf(t, swiftShader)
	g := newRig(t, scoriatest.Simulate(t, scoriatest.Minimal))
	var in [4]array
	for i := range in {
		in[i] = g.array(I32, []int{3, 200}, layout{}, func(at []int) float64 { return float64((at[0] + 1) * (at[1] - i)) })
	}
	for count, steps := range map[int]int64{3: 1, 4: 2} {
		g.inSteps(steps, I32, []int{3}, func(r *pipeline.Recorder) Tensor {
			total := in[0].Tensor
			for _, x := range in[1:count] {
				total = Add(r, total, x.Tensor)
			}
			return Sum(r, total, 1)
		}, func(at []int) (sum, _ float64) {
			for i := range 200 * count {
				sum += in[i/200].at(at[0], i%200)
			}
			return sum, 0
		})
	}
}

func TestFusedReductionsBeyondTheBudget(t *testing.T) {
	inShareOf(t, lavapipeConda)
	withSmallBudgets(t, func(g rig) {
		const n = overBudget / 4
		a, b := g.array(F32, []int{2, n}, layout{}, random(1, 2)), g.array(F32, []int{n}, layout{}, random(2, 2))
		g.computes(F32, []int{2}, func(r *pipeline.Recorder) Tensor { return squaredError(r, a.Tensor, b.Tensor) },
			sumOfTerms(n, func(at []int, i int) float64 { return math.Pow(a.at(at[0], i)-b.at(i), 2) }))
	}, func(g rig) {
		x := g.array(U32, []int{overBudget}, layout{}, func([]int) float64 { return 100_000 })
		g.computes(U32, nil, func(r *pipeline.Recorder) Tensor {
			return ArgMin(r, BitwiseXor(r, x.Tensor, Iota(r, U32, 0, overBudget)), 0)
		}, func([]int) (float64, float64) { return 100_000, 0 })
	})
}
