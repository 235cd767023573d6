package ops

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/testing/seed"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/scoriatest"
)

func shapeAfterPadding(shape []int, paddings []Padding) []int {
	shape = slices.Clone(shape)
	for _, p := range paddings {
		n := &shape[(p.Axis+len(shape))%len(shape)]
		*n += p.Before + p.After + max(*n-1, 0)*p.Between
	}
	return shape
}

// beforePadding is nil for a place that was added.
func beforePadding(shape []int, paddings []Padding, index []int) []int {
	index = append([]int{}, index...)
	for _, p := range paddings {
		axis := (p.Axis + len(shape)) % len(shape)
		place := index[axis] - p.Before
		if index[axis] = place / (p.Between + 1); place < 0 || place%(p.Between+1) != 0 || index[axis] >= shape[axis] {
			return nil
		}
	}
	return index
}

func mirroredIndex(shape, axes, index []int) []int {
	index = slices.Clone(index)
	for _, axis := range axes {
		axis = (axis + len(shape)) % len(shape)
		index[axis] = shape[axis] - 1 - index[axis]
	}
	return index
}

func (g rig) pads(x, value array, paddings ...Padding) {
	g.t.Helper()
	g.moves(x.dtype, shapeAfterPadding(x.shape, paddings), func(r *pipeline.Recorder) Tensor { return Pad(r, x.Tensor, value.Tensor, paddings...) }, func(index []int) []byte {
		if place := beforePadding(x.shape, paddings, index); place != nil {
			return x.element(x.host, place)
		}
		return value.host[value.offset:][:value.dtype.bytes()]
	})
}

func (g rig) reverses(x array, axes ...int) {
	g.t.Helper()
	g.moves(x.dtype, x.shape, func(r *pipeline.Recorder) Tensor { return Reverse(r, x.Tensor, axes...) },
		func(index []int) []byte { return x.element(x.host, mirroredIndex(x.shape, axes, index)) })
}

// sampledWidths gives each of some cases every width of element, or where pipelines are slow to compile, one.
func (g rig) sampledWidths(cases ...func(DType)) {
	turn := int(seed.Of(g.t) % 4)
	for i, check := range cases {
		for j, dtype := range []DType{Bool, BF16, F32, F64} {
			if g.isThorough() || j == (turn+i)%4 {
				check(dtype)
			}
		}
	}
}

func TestPad(t *testing.T) {
	g := newRig(t)
	value := func(dtype DType) array { return g.noise(dtype, layout{offset: 3}) }
	g.sampledWidths(
		func(d DType) {
			g.pads(g.noise(d, layout{}, 7, 32), value(d), Padding{Before: 2, After: 1, Between: 1})
		},
		func(d DType) {
			g.pads(g.noise(d, layout{transposed: true, offset: 1}, 3, 9, 31), array{}, Padding{Axis: -1, Before: 1, After: 3}, Padding{Axis: 1, Before: -2, After: 4})
		},
		func(d DType) {
			x := g.noise(d, layout{}, 33)
			for _, p := range []Padding{{0, -4, -2, 2}, {0, 5, -7, 3}, {0, -1, -95, 2}, {0, -40, 50, 0}, {0, -20, -13, 0}} {
				g.pads(x, value(d), p)
			}
		},
		func(d DType) { g.pads(g.noise(d, layout{}, 0, 3), array{}, Padding{Before: 2, After: 1, Between: 5}) },
	)
}

func TestReverse(t *testing.T) {
	g := newRig(t)
	g.sampledWidths(
		func(d DType) { g.reverses(g.noise(d, layout{gap: 16}, 3, 7, 32), 1, 0) },
		func(d DType) { g.reverses(g.noise(d, layout{transposed: true, offset: 1}, 3, 9, 31), -1, 0) },
		func(d DType) { g.reverses(g.noise(d, layout{}, 1025), 0) },
		func(d DType) { g.reverses(g.noise(d, layout{}, 2, 0), 1) },
	)
}

func TestPadAndReverseOnAMinimalDeviceUnderABudget(t *testing.T) {
	inShareOf(t, lavapipe)
	g := newRig(t, scoriatest.Simulate(t, scoriatest.Minimal), scoria.WithBudget(64*units.KiB))
	x, line := g.noise(U8, layout{transposed: true}, 301, 333), g.noise(F32, layout{offset: 1}, 30_001)
	g.pads(x, g.noise(U8, layout{}), Padding{Before: 200, After: -3}, Padding{Axis: 1, Before: -5, After: 2})
	g.pads(line, array{}, Padding{Before: -1001, After: 9000, Between: 1})
	g.reverses(x, 0, 1)
	g.reverses(line, 0)
	require.Greater(t, strings.Count(g.plans.String(), "gather/"), 20)
}

func TestSliceStep(t *testing.T) {
	g := newRig(t)
	x := g.noise(I16, layout{}, 9, 31)
	for _, c := range []struct{ start, end, step, length int }{{1, 31, 3, 10}, {0, 31, 3, 11}, {4, 6, 2, 1}, {4, 4, 2, 0}, {2, 9, math.MaxInt, 1}} {
		g.moves(I16, []int{4, c.length}, func(*pipeline.Recorder) Tensor { return x.SliceStep(-1, c.start, c.end, c.step).SliceStep(0, 1, 9, 2) },
			func(i []int) []byte { return x.element(x.host, []int{1 + 2*i[0], c.start + c.step*i[1]}) })
	}
	even, odd := x.view(func(t Tensor) Tensor { return t.SliceStep(1, 0, 30, 2) }), x.view(func(t Tensor) Tensor { return t.SliceStep(1, 1, 31, 2) })
	g.checkCopy(even, odd)
}
