package ops

import (
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/testing/share"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/scoriatest"
)

// fusible is a program. It gets new arrays of the same contents each time that it is made.
type fusible func(x operandMaker) func(*pipeline.Recorder)

// outcome runs a program, and returns its plan and the elements of all its arrays.
func (g rig) outcome(program fusible, fuses bool) (plan pipeline.Plan, values []float64) {
	g.t.Helper()
	var arrays []array
	body := program(func(dtype DType, shape ...int) Tensor {
		scale := 1.0
		if dtype.isInteger() {
			scale = 100
		}
		arrays = append(arrays, g.array(dtype, shape, layout{}, random(uint64(len(arrays)), scale)))
		return arrays[len(arrays)-1].Tensor
	})
	p, err := g.Record(func(r *pipeline.Recorder) {
		if !fuses {
			recorderOf(r).StopFusing()
		}
		body(r)
	})
	require.NoError(g.t, err)
	defer func() { require.NoError(g.t, p.Close()) }()
	require.NoError(g.t, p.Run(g.t.Context()))
	plan, err = p.Plan()
	require.NoError(g.t, err)
	for _, a := range arrays {
		require.NoError(g.t, a.buffer.Read(g.t.Context(), 0, a.host))
		for index := range indices(a.shape) {
			values = append(values, a.at(index...))
		}
	}
	return plan, values
}

// fusesTo checks that fusion changes no result by more than a tolerance, and returns the fused plan.
func (g rig) fusesTo(program fusible, tolerance float64) pipeline.Plan {
	g.t.Helper()
	plan, got := g.outcome(program, true)
	_, want := g.outcome(program, false)
	for i := range want {
		if got[i] != want[i] && !(math.Abs(got[i]-want[i]) <= tolerance*max(math.Abs(want[i]), 1)) {
			g.t.Fatalf("element %d is %v, and unfused %v, in\n%v", i, got[i], want[i], plan)
		}
	}
	return plan
}

// adam updates a parameter and its two moments in place. The step's number is a scalar on the device.
func adam(r *pipeline.Recorder, p, m, v, gradient, step Tensor) {
	corrected := func(moment Tensor, decay float64) Tensor {
		return Div(r, moment, Affine(r, Pow(r, Full(r, F32, decay), step), -1, 1))
	}
	first := Add(r, Affine(r, m, 0.9, 0), Affine(r, gradient, 0.1, 0))
	second := Add(r, Affine(r, Abs(r, v), 0.999, 0), Affine(r, Mul(r, gradient, gradient), 0.001, 0))
	first.Into(r, m)
	second.Into(r, v)
	change := Div(r, corrected(first, 0.9), Affine(r, Sqrt(r, corrected(second, 0.999)), 1, 1e-8))
	Sub(r, p, Affine(r, change, 1e-3, 0)).Into(r, p)
}

func adamUpdate(n int) fusible {
	return func(x operandMaker) func(*pipeline.Recorder) {
		p, m, v, gradient, step := x(F32, n), x(F32, n), x(F32, n), x(F32, n), x(F32)
		return func(r *pipeline.Recorder) { adam(r, p, m, v, gradient, Affine(r, Abs(r, step), 10, 1)) }
	}
}

func pixelsToHalves(x operandMaker) func(*pipeline.Recorder) {
	pixels, mean, spread, out := x(U8, 33, 20, 3), x(F32, 3), x(F32, 3), x(F16, 33, 20, 3)
	return func(r *pipeline.Recorder) {
		Cast(r, Div(r, Sub(r, Affine(r, Cast(r, pixels, F32), 1.0/255, 0), mean), spread), F16).Into(r, out)
	}
}

func TestChainsBecomeOneDispatch(t *testing.T) {
	for name, program := range map[string]fusible{
		"an Adam update": adamUpdate(1023),
		"pixels to f16":  pixelsToHalves,
		"several results": func(x operandMaker) func(*pipeline.Recorder) {
			in, a, b := x(F32, 7, 12), x(F32, 84), x(BF16, 7, 12)
			return func(r *pipeline.Recorder) {
				Neg(r, in).Into(r, a.Reshape(7, 12))
				Copy(r, b, Abs(r, in))
			}
		},
		"views between the steps": func(x operandMaker) func(*pipeline.Recorder) {
			a, column, out := x(F32, 20, 33), x(F32, 20, 1), x(F32, 16, 20)
			return func(r *pipeline.Recorder) {
				Neg(r, Add(r, a, Abs(r, column)).T().Slice(0, 3, 19)).Into(r, out)
			}
		},
		"stores that round": func(x operandMaker) func(*pipeline.Recorder) {
			in, out := x(F32, 200), x(F32, 200)
			return func(r *pipeline.Recorder) {
				half, wrapped := Cast(r, in, F16), Cast(r, Affine(r, in, 100, 0), I8)
				Add(r, Sub(r, Mul(r, half, half), Mul(r, in, in)), Cast(r, Mul(r, wrapped, wrapped), F32)).Into(r, out)
			}
		},
		"the error of a sum": func(x operandMaker) func(*pipeline.Recorder) {
			a, b := x(F32, 200), x(F32, 200)
			return func(r *pipeline.Recorder) { Sub(r, Sub(r, Add(r, a, b), a), b).Into(r, a) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			plan := newRig(t).fusesTo(program, 0)
			assert.Equal(t, 1, plan.Steps, plan)
			assert.Zero(t, plan.ArenaBytes)
		})
	}
}

func TestAPlanAndAProfileNameTheMembers(t *testing.T) {
	g := newRig(t)
	x := g.vectorOf(F32, 1, 2, 3, 4)
	body := func(r *pipeline.Recorder) {
		Exp(r, x.Tensor)
		Neg(r, Affine(r, Affine(r, x.Tensor, 2, 1), 3, 0)).Into(r, x.Tensor)
	}
	profiler, err := g.Runtime().StartProfiler()
	require.NoError(t, err)
	g.run(body)
	profile, err := profiler.Stop(t.Context())
	require.NoError(t, err)
	g.holds(x, func(i []int) (float64, float64) { return -3 * (2*x.at(i...) + 1), 0 })
	assert.Contains(t, g.plans.String(), " (Affine ×2, Neg) ")
	assert.NotContains(t, g.plans.String(), "Exp")
	var trace strings.Builder
	require.NoError(t, profile.WriteTrace(&trace))
	assert.Contains(t, trace.String(), "Affine ×2, Neg")

	unfused := newRig(t, scoria.WithoutFusion())
	x = unfused.vectorOf(F32, 1, 2, 3, 4)
	unfused.run(body)
	assert.Contains(t, unfused.plans.String(), "steps 4,")
}

// dependentSteps has another constant in each of its steps.
func dependentSteps(r *pipeline.Recorder, x, other Tensor, steps int) Tensor {
	for i := range steps {
		switch i % 4 {
		case 0:
			x = Affine(r, x, 1-1/float32(i+2), 1/float32(i+3))
		case 1:
			x = Add(r, x, other)
		case 2:
			x = Minimum(r, x, Full(r, F32, float64(i)))
		default:
			x = Neg(r, x)
		}
	}
	return x
}

func TestAThousandStepsTakeFewDispatches(t *testing.T) {
	inShareOf(t, lavapipeConda)
	plan := newRig(t).fusesTo(func(x operandMaker) func(*pipeline.Recorder) {
		a, b := x(F32, 64), x(F32, 64)
		return func(r *pipeline.Recorder) { dependentSteps(r, a, b, 1000).Into(r, a) }
	}, 0)
	assert.LessOrEqual(t, plan.Steps, 20)
}

func TestOneModuleServesEverySizeAndConstant(t *testing.T) {
	g := newRig(t)
	kernels := map[*pipeline.Kernel]bool{}
	for i, n := range []int{4, 64, 4100} {
		x, row := g.randomElements(F32, layout{offset: 4 * i}, 3+i, n), g.randomElements(F32, layout{}, n)
		profiler, err := g.Runtime().StartProfiler()
		require.NoError(t, err)
		g.run(func(r *pipeline.Recorder) { Affine(r, Mul(r, x.Tensor, row.Tensor), float32(n), 0.1).Into(r, x.Tensor) })
		profile, err := profiler.Stop(t.Context())
		require.NoError(t, err)
		for _, span := range profile.Spans {
			if span.Kernel != nil {
				kernels[span.Kernel] = true
			}
		}
	}
	assert.Len(t, kernels, 1)
}

func TestFusedStepsKeepToTheDeviceAndTheBudget(t *testing.T) {
	inShareOf(t, swiftShader)
	plan := newRig(t, scoriatest.Simulate(t, scoriatest.Minimal)).fusesTo(adamUpdate(100), 0)
	assert.Greater(t, plan.Steps, 1, "five operands do not fit four bindings")

	plan = newRig(t, scoria.WithBudget(elementBudget)).fusesTo(adamUpdate(elementBudget/4), 0)
	assert.True(t, plan.Paged)
	assert.NotContains(t, plan.String(), "activations")
}

func TestProductsTakeTheWorkOnTheirResults(t *testing.T) {
	for name, c := range map[string]struct {
		driver  share.Driver
		options []scoria.Option
		program fusible
	}{
		"a bias, an activation and a cast": {lavapipeConda, nil, func(x operandMaker) func(*pipeline.Recorder) {
			a, b, bias, out := x(F32, 2, 20, 16), x(F32, 16, 24), x(F16, 24), x(F16, 40, 24)
			return func(r *pipeline.Recorder) {
				Cast(r, Affine(r, Tanh(r, Add(r, MatMul(r, a, b), bias)), 3, 0.25), F16).Reshape(40, 24).Into(r, out)
			}
		}},
		"options, and a mask of integers": {lavapipe, nil, func(x operandMaker) func(*pipeline.Recorder) {
			a, b, bias, mask := x(F32, 33, 9), x(F32, 9, 7), x(F32, 7), x(I32, 33, 7)
			return func(r *pipeline.Recorder) {
				y := MatMul(r, a, b, WithBias(bias), WithActivation(ReLU), WithResult(F16))
				Select(r, Greater(r, y, Full(r, F16, 0)), mask, Neg(r, mask)).Into(r, mask)
			}
		}},
		"few vectors": {swiftShader, nil, func(x operandMaker) func(*pipeline.Recorder) {
			a, w, scale, out := x(F32, 3, 32), x(F16, 20, 32), x(F32, 3, 20), x(F32, 3, 20)
			return func(r *pipeline.Recorder) { Mul(r, Sub(r, out, MatMul(r, a, w.T())), scale).Into(r, out) }
		}},
		"a descent in place":      {lavapipeConda, nil, descent(40, 24)},
		"a descent that is paged": {lavapipeConda, []scoria.Option{scoria.WithBudget(elementBudget)}, descent(8192, 16)},
	} {
		t.Run(name, func(t *testing.T) {
			inShareOf(t, c.driver)
			plan := newRig(t, c.options...).fusesTo(c.program, 1e-3)
			assert.NotContains(t, plan.String(), "element_")
			assert.NotContains(t, plan.String(), "copy")
			assert.Contains(t, plan.String(), "(MatMul, ")
		})
	}
}

func descent(batch, width int) fusible {
	return func(x operandMaker) func(*pipeline.Recorder) {
		in, gradient, w := x(F32, batch, width), x(F32, batch, width), x(F32, width, width)
		return func(r *pipeline.Recorder) { Sub(r, w, Affine(r, MatMul(r, in.T(), gradient), 0.03, 0)).Into(r, w) }
	}
}

// perceptronStep trains two layers on a softmax's cross entropy, with Adam.
func perceptronStep(x operandMaker) func(*pipeline.Recorder) {
	const batch, inputs, hidden, classes = 40, 16, 24, 12
	in, labels, step, loss := x(F32, batch, inputs), x(F32, batch, classes), x(F32), x(F32)
	var state [4][3]Tensor
	for i, shape := range [][]int{{inputs, hidden}, {hidden}, {hidden, classes}, {classes}} {
		state[i] = [3]Tensor{x(F32, shape...), x(F32, shape...), x(F32, shape...)}
	}
	return func(r *pipeline.Recorder) {
		w1, b1, w2, b2 := state[0][0], state[1][0], state[2][0], state[3][0]
		z := Add(r, MatMul(r, in, w1), b1)
		h := Activate(r, z, ReLU)
		p := Softmax(r, Add(r, MatMul(r, h, w2), b2))
		Neg(r, Mean(r, Sum(r, Mul(r, labels, Log(r, p)), 1), 0)).Into(r, loss)
		dy := Affine(r, Sub(r, p, labels), 1.0/batch, 0)
		zero := Full(r, F32, 0)
		dz := Select(r, Greater(r, z, zero), MatMul(r, dy, w2.T()), zero)
		Affine(r, Abs(r, step), 1, 1).Into(r, step)
		for i, gradient := range []Tensor{MatMul(r, in.T(), dz), Sum(r, dz, 0), MatMul(r, h.T(), dy), Sum(r, dy, 0)} {
			adam(r, state[i][0], state[i][1], state[i][2], gradient, step)
		}
	}
}

func TestATrainingStepTakesFewDispatches(t *testing.T) {
	inShareOf(t, lavapipe)
	plan := newRig(t).fusesTo(perceptronStep, 1e-5)
	t.Log(plan)
	assert.LessOrEqual(t, plan.Steps, 25)
	assert.NotContains(t, plan.String(), "copy")
}

func TestTheGapsThatAViewLeavesInAnOutputArriveAsZeroes(t *testing.T) {
	g, out, got := newRig(t), pipeline.NewOutput[float32]("out"), make([]float32, 5)
	for _, c := range []struct {
		step int
		want []float32
	}{{1, []float32{7, 7, 7, 7, 7}}, {2, []float32{7, 0, 7, 0, 7}}} {
		require.NoError(t, g.Do(t.Context(), func(r *pipeline.Recorder) {
			Fill(r, NewTensor(out.Declare(r, 5), F32, 5).SliceStep(0, 0, 5, c.step), 7)
		}, out.Into(got)))
		assert.Equal(t, c.want, got)
	}
}
