package gokernels

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/gpu"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/pipeline"
)

// mapping is the wrapper of a kernel with an input and an output.
type mapping[In, Out any] interface {
	Run(context.Context, *scoria.Device, pipeline.Grid, scoria.ViewOf[In], scoria.ViewOf[Out]) error
	OnCPU(context.Context, pipeline.Grid, []In, []Out) error
}

func onBoth[In, Out any](t *testing.T, r *testrig.Rig, k mapping[In, Out], in []In, outputs int) (onCPU, onDevice []Out) {
	onCPU = make([]Out, outputs)
	out := testrig.From(t, r, onCPU...)
	require.NoError(t, k.Run(t.Context(), r.Device, scoria.Items(len(in)), testrig.From(t, r, in...), out))
	require.NoError(t, k.OnCPU(t.Context(), scoria.Items(len(in)), in, onCPU))
	return onCPU, testrig.Values(t, out)
}

func integers(t *testing.T) []int32 {
	random, all := source(t), []int32{math.MinInt32, math.MaxInt32, 0, -1, 1, 31, 32, 33, 1<<24 + 1, 65504 << 10, 65520 << 10, 170}
	return append(all, filled(128-len(all), func(int) int32 { return int32(random.Uint32()) >> random.IntN(32) })...)
}

func TestGoKeepsItsMeaning(t *testing.T) {
	r, in := testrig.Open(t), integers(t)
	for name, k := range map[string]mapping[int32, results]{"abstractions": Abstractions, "edges": Edges} {
		want, got := onBoth(t, r, k, in, len(in))
		for i := range want {
			require.Equal(t, want[i], got[i], "%s of %d", name, in[i])
		}
	}
}

func TestAtomics(t *testing.T) {
	want, got := onBoth[int32, tally](t, testrig.Open(t), Atomics, integers(t), 3)
	assert.Equal(t, []int32{math.MinInt32, math.MaxInt32, 127 * 5, 1}, []int32{want[0].Least, want[0].Greatest, want[0].Swapped, want[0].Winners})
	assert.Equal(t, want, got)
}

func TestSubgroupOperations(t *testing.T) {
	in := integers(t)
	onCPU, onDevice := onBoth[int32, results](t, testrig.Open(t), Subgroups, in, len(in))
	for _, all := range [][]results{onCPU, onDevice} {
		lanes := int(all[0][0])
		for i, got := range all {
			own := in[i/lanes*lanes:][:lanes]
			want := results{0: int32(lanes), 1: int32(i % 64), 2: int32(64 / lanes), 5: slices.Min(own), 7: in[i^1], 8: 1, 10: slices.Max(own) >> 8}
			for lane, x := range own {
				want[3], want[4], want[6] = want[3]+x, want[4]+flag(lane < i%lanes, x), int32(max(uint32(want[6]), uint32(x)))
				want[8], want[9] = want[8]&countOf(x&15 != 0), want[9]|countOf(x&15 == 1)
			}
			require.Equal(t, want, got, "item %d", i)
		}
	}
}

func TestALargeParameterOnThreeAxes(t *testing.T) {
	const items = 8 * 4 * 6
	r, random, grid := testrig.Open(t), source(t), scoria.Items3D(8, 4, 6)
	some := func(int) gpu.Vec4[float32] { return gpu.Vec4[float32](wholes(random, 4)) }
	s := settings{[10]gpu.Vec4[float32](filled(10, some)), true, -3, -5 << 40, 10}
	points, out := filled(items, some), make([][3]int16, items)
	onDevice := testrig.From(t, r, out...)
	require.NoError(t, Volume.Run(t.Context(), r.Device, grid, s, testrig.From(t, r, points...), onDevice))
	require.NoError(t, Volume.OnCPU(t.Context(), grid, s, points, out))
	assert.Equal(t, []int16{-8, 211}, out[items-1][1:])
	assert.Equal(t, out, testrig.Values(t, onDevice))
}

// pairs have each two special numbers, and random ones of moderate size.
func pairs[T float32 | float64]() (all [][2]T) {
	random, special := rand.New(rand.NewPCG(1, 1)), []float64{0, math.Copysign(0, -1), 1, -1, 0.5, -2.5, 3, 8, float64(float32(math.Pi)), 1e-20, 1e20, math.Inf(1), math.Inf(-1), math.NaN()}
	for _, x := range special {
		for _, y := range special {
			all = append(all, [2]T{T(x), T(y)})
		}
	}
	some := func() T { return T(random.NormFloat64() * math.Exp2(float64(random.IntN(8)-5))) }
	return append(all, filled(512-len(all), func(int) [2]T { return [2]T{some(), some()} })...)
}

// checkFunctions has the bounds of docs/go-kernels/language.md.
func checkFunctions[T float32 | float64](t *testing.T, r *testrig.Rig, k mapping[[2]T, [functions]T], unit, leastNormal float64) {
	in := pairs[T]()
	want, got := onBoth(t, r, k, in, len(in))
	for f, name := range strings.Fields(functionNames) {
		for i := range in {
			w, g := float64(want[i][f]), float64(got[i][f])
			if x := float64(in[i][0]); name == "Log2" && x > 1 { // Go's own three lose digits near their zeroes
				w = float64(T(math.Log(x) * math.Log2E))
			} else if name == "Acos" {
				w = float64(T(math.Atan2(math.Sqrt((1-x)*(1+x)), x)))
			} else if name == "Tan" {
				w = float64(T(math.Sin(x) / math.Cos(x)))
			}
			isSame := math.IsNaN(w) && math.IsNaN(g) || w == g && math.Signbit(w) == math.Signbit(g)
			mostUnits := 8.0
			if name == "Pow" && unit > 0x1p-52 {
				mostUnits += 2 * math.Abs(math.Log2(math.Abs(w)))
			}
			isNear := w != 0 && !math.IsInf(w, 0) && (math.Abs(g-w) <= mostUnits*unit*math.Abs(w) || g == 0 && math.Abs(w) < leastNormal)
			if !assert.True(t, isSame || isNear, "%s of %v is %v, not %v", name, in[i], got[i][f], want[i][f]) {
				break
			}
		}
	}
}

func TestPackageMath(t *testing.T) {
	r := testrig.Open(t)
	checkFunctions(t, r, Singles, 0x1p-23, 0x1p-126)
	if r.Info().Features.Float64 {
		checkFunctions(t, r, Doubles, 0x1p-52, 0x1p-1022)
		return
	}
	err := Doubles.Run(t.Context(), r.Device, scoria.Items(32), testrig.From(t, r, make([][2]float64, 32)...), testrig.From(t, r, make([][functions]float64, 32)...))
	assert.ErrorContains(t, err, "Float64")
}

// SwiftShader has no float64.
func TestANegatedFloat32StaysOne(t *testing.T) {
	want, got := onBoth[float32, float32](t, testrig.Open(t), Sigmoid, []float32{-3, 0, 2}, 3)
	assert.InEpsilonSlice(t, want, got, 1e-6)
}

func TestAFloatThroughAnIntegerAndBack(t *testing.T) {
	_, got := onBoth[float32, float32](t, testrig.Open(t), Fraction, []float32{-3.25, 0, 2.5}, 3)
	assert.Equal(t, []float32{-0.25, 0, 0.5}, got)
}
