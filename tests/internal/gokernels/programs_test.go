package gokernels

import (
	"math"
	"math/bits"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/gpu"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/ops"
	"github.com/scoria-gpu/scoria/pipeline"
)

func TestAKernelAmongOperationsIsReplayedAndProfiled(t *testing.T) {
	r := testrig.Open(t)
	x, y := testrig.From(t, r, []float32{1, 2, 3}...), testrig.From(t, r, []float32{0, 0, 0}...)
	p := r.Program(func(rec *pipeline.Recorder) {
		tensor := ops.NewTensor(x, ops.F32, 3)
		Saxpy.Dispatch(rec, scoria.Items(3), 2, scoria.As[float32](ops.Mul(rec, tensor, tensor)), y)
	})
	profiler, err := r.Runtime().StartProfiler()
	require.NoError(t, err)
	for range 3 {
		require.NoError(t, p.Run(t.Context()))
	}
	profile, err := profiler.Stop(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []float32{6, 24, 54}, testrig.Values(t, y))
	assert.True(t, slices.ContainsFunc(profile.Kernels, func(k pipeline.KernelTime) bool { return k.Name == "saxpy" && k.Steps == 3 }), profile)
}

func TestKernelsInConditionsAndOnIndirectGrids(t *testing.T) {
	r := testrig.Open(t)
	x, y, groups := testrig.From(t, r, slices.Repeat([]float32{1}, 200)...), testrig.From(t, r, make([]float32, 200)...), testrig.From(t, r, []uint32{1, 1, 1}...)
	for _, isTaken := range []uint32{0, 1} {
		condition := testrig.From(t, r, []uint32{isTaken}...)
		require.NoError(t, r.Do(t.Context(), func(rec *pipeline.Recorder) {
			rec.If(condition, func(rec *pipeline.Recorder) { Saxpy.Dispatch(rec, scoria.Items(200), 10, x, y) }, nil)
			Saxpy.Dispatch(rec, pipeline.Indirect(groups), 1, x, y)
		}))
	}
	assert.Equal(t, []float32{12, 10}, testrig.Values(t, y)[127:129])
}

func TestMoreItemsThanAnAxisHasWorkgroups(t *testing.T) {
	const n = 128*65536 + 5
	r := testrig.Open(t)
	x := testrig.From(t, r, filled(n, func(i int) float32 { return float32(i % 1000) })...)
	require.NoError(t, Saxpy.Run(t.Context(), r.Device, scoria.Items(n), 1, x, x))
	assert.True(t, slices.Equal(filled(n, func(i int) float32 { return float32(i % 1000 * 2) }), testrig.Values(t, x)))
}

func TestWholeWorkgroupsOfRowsOutgrowTheBudget(t *testing.T) {
	const budget = 128 << 10
	r, random := testrig.Open(t, scoria.WithBudget(budget), scoria.WithStrategy(memory.Conservative)), source(t)
	text, want, counts := filled(3*budget+1, func(int) byte { return byte(random.Uint32()) }), make([]uint32, 256), testrig.From(t, r, make([]uint32, 256)...)
	for _, b := range text {
		want[b]++
	}
	require.NoError(t, Histogram.Run(t.Context(), r.Device, scoria.Items(len(text)), testrig.From(t, r, text...), counts))
	assert.Equal(t, want, testrig.Values(t, counts))

	large := testrig.From(t, r, make([]float32, budget)...)
	assert.ErrorContains(t, Saxpy.Run(t.Context(), r.Device, scoria.Items(budget), 1, large, large), "cannot be split, kernel saxpy")
}

func TestNarrowViewsLeaveTheirNeighboursAlone(t *testing.T) {
	r := testrig.Open(t)
	in := testrig.From(t, r, []uint8{1, 2, 4, 8, 16}...)
	for first := range 5 {
		out, want := testrig.From(t, r, slices.Repeat([]uint8{99}, 9)...), slices.Repeat([]uint8{99}, 9)
		copy(want[first:], []uint8{3, 5, 10, 20, 24})
		require.NoError(t, Peek.Run(t.Context(), r.Device, scoria.Items(5), 1, in, scoria.As[uint8](out.Slice(first, first+5))))
		assert.Equal(t, want, testrig.Values(t, out))
	}
}

func TestABufferOfOddBytesIsWrittenThroughTwoParameters(t *testing.T) {
	r := testrig.Open(t)
	x := testrig.From(t, r, []uint8{1, 2, 3, 4, 5}...)
	require.NoError(t, Alternate.Run(t.Context(), r.Device, scoria.Items(5), x, x))
	assert.Equal(t, []uint8{11, 22, 13, 24, 15}, testrig.Values(t, x))
}

func TestWrongCallsAreExplained(t *testing.T) {
	r, ctx, three := testrig.Open(t), t.Context(), scoria.Items(3)
	x, bytes := testrig.From(t, r, []float32{1, 2, 3}...), testrig.From(t, r, make([]uint8, 7)...)
	var none *scoria.Buffer[float32]
	for want, err := range map[string]error{
		"kernel saxpy: x: ":                                Saxpy.Run(ctx, r.Device, three, 1, nil, x),
		"kernel saxpy: y: ":                                Saxpy.Run(ctx, r.Device, three, 1, x, none),
		"are not whole elements of 4":                      Saxpy.Run(ctx, r.Device, three, 1, scoria.As[float32](bytes), x),
		"a grid cannot have the size [-1 1 1]":             Saxpy.Run(ctx, r.Device, scoria.Items(-1), 1, x, x),
		"an int has 32 bits":                               Saxpy.OnCPU(ctx, scoria.Items(math.MaxInt32), 1, nil, nil),
		"an indirect grid is only for a device":            Saxpy.OnCPU(ctx, pipeline.Indirect(x), 1, nil, nil),
		"use Items2D":                                      Product.Run(ctx, r.Device, three, 1, 1, 1, x, x, x),
		"its 7 elements are not the 3 rows":                Peek.Run(ctx, r.Device, three, 1, bytes, bytes),
		"must come from Items":                             Peek.Run(ctx, r.Device, pipeline.Groups(1, 1, 1), 1, bytes, bytes),
		"its halo cannot be -1":                            Blur.Run(ctx, r.Device, scoria.Items2D(3, 1), 3, -1, scoria.As[int32](x), scoria.As[int32](x)),
		"did not come from scoria gen":                     new(gpu.Kernel).Run(ctx, r.Device, three),
		"damaged":                                          gpu.Generated("{", nil).Run(ctx, r.Device, three),
		"in the form 2, and this Scoria reads up to 1":     gpu.Generated(`{"version":2}`, nil).Run(ctx, r.Device, three),
		"not those that it was generated for: run go gene": scoriaSaxpyKernel.Run(ctx, r.Device, three, x),
	} {
		assert.ErrorContains(t, err, want)
	}
	if bits.UintSize == 64 {
		assert.ErrorContains(t, Peek.Run(ctx, r.Device, scoria.Items(7), math.MaxInt, bytes, bytes), "distance: 9223372036854775807 does not fit the 32 bits")
	}
	assert.Error(t, Saxpy.Run(ctx, nil, three, 1, x, x))
	assert.Equal(t, []float32{1, 2, 3}, testrig.Values(t, x))
}

// Users keep what scoria gen wrote. These two files are peek in the first form, and are never generated again.
func TestAKernelOfTheFirstFormStillRuns(t *testing.T) {
	description, err := os.ReadFile("testdata/version1.json")
	require.NoError(t, err)
	module, err := os.ReadFile("testdata/version1_gen.spv")
	require.NoError(t, err)
	r, k := testrig.Open(t), gpu.Generated(string(description), module)
	in, out := testrig.From(t, r, []uint8{1, 2, 4, 8}...), testrig.From(t, r, make([]uint8, 4)...)
	require.NoError(t, k.Run(t.Context(), r.Device, scoria.Items(4), 1, in, out))
	assert.Equal(t, []uint8{3, 5, 10, 12}, testrig.Values(t, out))
	assert.Contains(t, faultOf(t, k.Run(t.Context(), r.Device, scoria.Items(4), 2, in, out)).Reason, "of in is outside the rows")
}
