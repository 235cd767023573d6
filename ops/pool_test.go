package ops

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/pipeline"
)

func TestPoolsAndTheirGradients(t *testing.T) {
	g := newRig(t)
	for i, name := range []string{"channels first", "depthwise last", "ragged channels", "a long line", "a volume", "narrow groups"} {
		c := convCases[name]
		for j, pool := range everyPool(c.windowCase) {
			t.Run(fmt.Sprint(name, "/", j), func(t *testing.T) {
				pool.countPadding = i%3 == 2
				pool.check(g.inTurn(t, 4*i+j), c.types[convImage], c.layout)
			})
		}
	}
}

// The first window is all padding.
func TestMaxPoolOfEveryType(t *testing.T) {
	inShareOf(t, lavapipeConda)
	g := newRig(t)
	c := poolCase{windowCase: windowCase{1, 2, []int{12}, []int{2}, []int{2}, nil, [][2]int{{2, 1}}, false}, isMax: true}
	for _, dtype := range []DType{I32, U32, I8, U16} {
		c.check(g, dtype, layout{})
	}
	special := []float64{math.Inf(-1), math.Inf(-1), 1, math.NaN(), math.NaN(), math.NaN(), math.Inf(1), 3, -2, -1, math.NaN(), math.Inf(1)}
	x, gradient := g.array(F32, c.imageShape(), layout{}, func(i []int) float64 { return special[i[2]] }), g.array(F32, c.pooledShape(), layout{}, random(1, 1))
	c.checkOn(g, x, gradient)
	c.isGradient = true
	c.checkOn(g, x, gradient)
}

func TestAWindowOfTheLeastIntegersHasAWinner(t *testing.T) {
	inShareOf(t, lavapipe)
	g := newRig(t)
	c := poolCase{windowCase: windowCase{1, 2, []int{7}, []int{3}, []int{2}, nil, [][2]int{{1, 1}}, false}, isMax: true, isGradient: true}
	for dtype, least := range map[DType]float64{U32: 0, I32: math.MinInt32} {
		c.checkOn(g, g.array(dtype, c.imageShape(), layout{}, func([]int) float64 { return least }), g.array(F32, c.pooledShape(), layout{}, random(1, 1)))
	}
}

// The second window is larger than the budget, and than a loop may be long on some drivers.
func TestPoolsUnderASmallBudget(t *testing.T) {
	inShareOf(t, lavapipeConda)
	g := newRig(t, scoria.WithBudget(48*units.KiB))
	for _, c := range everyPool(squareWindows(1, 3, 90, 101, 3, 2, false)) {
		c.check(g, F32, layout{})
	}
	for _, c := range everyPool(windowCase{1, 1, []int{256, 257}, []int{256, 256}, nil, nil, [][2]int{{1, 0}, {0, 0}}, false}) {
		c.check(g, BF16, layout{})
	}
	assert.Contains(t, g.plans.String(), "paged")
}

func TestPoolsRefuseMistakes(t *testing.T) {
	g, x, o := newRig(t), placeholder(F32, 2, 4, 8, 8), PoolOptions{Window: []int{3, 3}}
	for message, body := range map[string]func(*pipeline.Recorder){
		"the window [] must have the image's 2 axes": func(r *pipeline.Recorder) { MaxPool(r, x, PoolOptions{}) },
		"more than 1073741824 taps":                  func(r *pipeline.Recorder) { MeanPool(r, x, PoolOptions{Window: []int{1 << 16, 1 << 16}}) },
		"integers of up to 32 bits, not i64":         func(r *pipeline.Recorder) { MaxPool(r, placeholder(I64, 2, 4, 8, 8), o) },
		"it must be f32, f16 or bf16":                func(r *pipeline.Recorder) { MeanPool(r, placeholder(U8, 2, 4, 8, 8), o) },
		"3 to 5 axes":                                func(r *pipeline.Recorder) { MaxPool(r, placeholder(F32, 8, 8), o) },
		"the result's shape [2 4 6 6]":               func(r *pipeline.Recorder) { MaxPoolGradient(r, x, x, o) },
		"the gradient must be f32, f16 or bf16":      func(r *pipeline.Recorder) { MaxPoolGradient(r, x, placeholder(I32, 2, 4, 6, 6), o) },
		"the result's shape [2 4 8 9]":               func(r *pipeline.Recorder) { MeanPoolGradient(r, x, []int{10, 11}, o) },
	} {
		g.refuses(message, body)
	}
}
