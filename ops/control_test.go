package ops

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/scoriatest"
)

func TestIfTakesOneBranchByAnyIntegerType(t *testing.T) {
	g := newRig(t)
	x := g.array(F32, []int{33}, layout{}, random(1, 2))
	for dtype, value := range map[DType]float64{Bool: 1, I8: -128, U16: 256, I32: -1, U32: 1 << 31, I64: 1 << 40, U64: 1 << 63} {
		flags := g.array(dtype, []int{2, 1}, layout{offset: 1, guards: 1}, func(i []int) float64 { return value * float64(i[0]) })
		for holds := range 2 {
			out := g.output(F32, x.shape)
			g.run(func(r *pipeline.Recorder) {
				If(r, flags.Slice(0, holds, holds+1), func() { Neg(r, x.Tensor).Into(r, out.Tensor) }, func() { x.Into(r, out.Tensor) })
			})
			g.holds(out, func(i []int) (float64, float64) { return x.at(i...) * float64(1-2*holds), 0 })
		}
	}
}

// Each element is halved and moved one place, in turn, until the greatest is small.
func TestWhileCarriesTensorsAcrossIterations(t *testing.T) {
	const n, budget = 9001, 24 << 10
	for name, options := range map[string][]scoria.Option{
		"resident": nil, "paged": {scoria.WithBudget(budget), scoriatest.Simulate(t, scoriatest.Minimal)},
	} {
		t.Run(name, func(t *testing.T) {
			if options != nil {
				inShareOf(t, lavapipe)
			}
			g := newRig(t, options...)
			x := g.array(F32, []int{n}, layout{}, func(i []int) float64 { return float64(n - i[0]) })
			for most, iterations := range map[int]int{1000: 5, 3: 3} {
				g.computes(F32, x.shape, func(r *pipeline.Recorder) Tensor {
					state, enough := Affine(r, x.Tensor, 1, 0), Full(r, F32, n/30)
					While(r, most, func() Tensor { return Greater(r, Max(r, state, 0), enough) }, func() {
						halved := Affine(r, state, 0.5, 0)
						Concat(r, 0, halved.Slice(0, 1, n), halved.Slice(0, 0, 1)).Into(r, state)
					})
					return state
				}, func(i []int) (float64, float64) { return x.at((i[0]+iterations)%n) / float64(int(1)<<iterations), 0 })
			}
			require.Contains(t, g.plans.String(), map[string]string{"resident": "gate ", "paged": "paged"}[name])
		})
	}
}

func TestBadConditionsAreRefused(t *testing.T) {
	g, nothing := newRig(t), func() {}
	giving := func(t Tensor) func() Tensor { return func() Tensor { return t } }
	for message, condition := range map[string]Tensor{
		"f32[]: a condition is of Bool or an integer type, not f32": placeholder(F32),
		"u32[2]: a condition has one element":                       placeholder(U32, 2),
		"u32[0]: a condition has one element":                       placeholder(U32, 0),
		"a tensor is the zero value":                                {},
	} {
		g.refuses(message, func(r *pipeline.Recorder) { If(r, condition, nothing, nil) })
		g.refuses(message, func(r *pipeline.Recorder) { While(r, 1, giving(condition), nothing) })
	}
	flag := placeholder(U32)
	g.refuses("If needs a body", func(r *pipeline.Recorder) { If(r, flag, nil, nil) })
	g.refuses("needs a condition and a body", func(r *pipeline.Recorder) { While(r, 1, nil, nothing) })
	g.refuses("needs a condition and a body", func(r *pipeline.Recorder) { While(r, 1, giving(flag), nil) })
	g.refuses("at least 1 iteration, not -1", func(r *pipeline.Recorder) { While(r, -1, giving(flag), nothing) })
	require.NotPanics(t, func() {
		If(nil, flag, nothing, nothing)
		While(nil, 1, giving(flag), nothing)
	})
}

// regionLink records another link in a branch that is taken, or in a loop that ends after one iteration.
func regionLink(c *chain) link {
	l, most := oneOf(c, linkMakers...)(c), oneOf(c, 0, 0, 1, 2, 1000)
	operation := l.operation
	l.operation = func(r *pipeline.Recorder, in []Tensor) (result Tensor) {
		holds := Full(r, U32, 1)
		body := func() {
			result = operation(r, in)
			Fill(r, holds, 0)
		}
		if most == 0 {
			If(r, holds, body, func() { Fill(r, result, 1) })
		} else {
			While(r, most, func() Tensor { return holds }, body)
		}
		return result
	}
	return l
}
