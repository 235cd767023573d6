package benchmark

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/cluster"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/testing/share"
	"github.com/scoria-gpu/scoria/internal/timing/stopwatch"
	"github.com/scoria-gpu/scoria/ops"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/scoriatest"
	"github.com/scoria-gpu/scoria/workload"
)

func named(t *testing.T, name string) Case {
	found, err := Select(name)
	require.NoError(t, err)
	require.Len(t, found, 1)
	return found[0]
}

// The software drivers share the cases out, because compiling them all takes each too long.
func TestEveryCasePassesItsSelfTest(t *testing.T) {
	device := scoriatest.Open(t)
	turns := append(slices.Repeat([]share.Driver{share.Lavapipe, share.LavapipeConda}, 4), share.SwiftShader)
	for i, c := range cases {
		if !turns[i%len(turns)].IsCoveredHere() {
			continue
		}
		t.Run(c.Name, func(t *testing.T) { assert.NoError(t, c.SelfTest(t.Context(), device)) })
	}
}

// Each case's work is replaced by zeroes.
func TestEveryCaseRefusesAWrongAnswer(t *testing.T) {
	device := scoriatest.Open(t)
	for _, c := range cases {
		task := c.task(tiny)
		if task.perform != nil {
			continue
		}
		_, bound := task.want(0)
		assert.Less(t, bound, 0.1, c.Name)
		task.record = func(r *pipeline.Recorder, _ []ops.Tensor) ops.Tensor {
			return ops.Full(r, task.output.dtype, 0, task.output.shape...)
		}
		_, err := task.run(t.Context(), device, stopwatch.Watch{})
		assert.ErrorContains(t, err, "the device computes wrongly", c.Name)
	}
	s := search{data: random(1, ops.F32, 50, 4), points: random(2, ops.F32, 3, 4)}
	assert.ErrorContains(t, s.checkPass(&cluster.Partial{}, make([]uint32, 50)), "the distance to the centroid")
}

func TestEveryFamilyOfKernelsHasACase(t *testing.T) {
	var covered []string
	for _, c := range cases {
		covered = append(covered, c.operation.kernels...)
	}
	slices.Sort(covered)
	assert.ElementsMatch(t, ops.Families(), slices.Compact(covered))
}

func TestTuningASearchRejectsAnotherResult(t *testing.T) {
	share.To(t, share.Lavapipe)
	device := scoriatest.Open(t)
	for _, name := range []string{"kmeans", "knn"} {
		figuresOf := func(s search) []byte {
			_, figures, err := s.figures(t.Context(), device, stopwatch.Watch{})
			require.NoError(t, err)
			return units.Cast[byte](figures)
		}
		s := *named(t, name).task(tiny).search
		want := figuresOf(s)
		assert.True(t, figuresAgree(figuresOf(s), want), name)
		s.points.seed++
		assert.False(t, figuresAgree(figuresOf(s), want), name)
	}
}

func TestSelect(t *testing.T) {
	found, err := Select("attention", "add", "attention-decode")
	require.NoError(t, err)
	require.Len(t, found, 3)
	assert.Equal(t, "add", found[0].Name)
	_, err = Select("add", "gem")
	assert.ErrorContains(t, err, `"gem". The families are gemm, matvec`)
}

func TestCasesShrinkToTheBudget(t *testing.T) {
	roomy, tight := scoriatest.Open(t, scoria.WithBudget(32*units.MiB)), scoriatest.Open(t, scoria.WithBudget(units.MiB))
	assert.Equal(t, small, named(t, "add").scaleFor(roomy))
	assert.Equal(t, tiny, named(t, "add").scaleFor(tight))
}

func TestSharesAreOfTheNearestCeiling(t *testing.T) {
	ceilings := workload.Ceilings{Bandwidth: 1e12, F32: 1e13, F16: 1e14, Upload: 1e10, Submit: 2e-3, Barrier: 1e-3}
	for name, want := range map[string]Result{
		"gemm-f32":    {Bound: Compute, Rate: 1 << 37, Share: (1 << 37) / 1e13},
		"gemm-f16":    {Bound: Compute, Rate: 1 << 37, Share: (1 << 37) / 1e14},
		"add":         {Bound: Bandwidth, Rate: 3 << 28, Share: (3 << 28) / 1e12},
		"matvec-q4_0": {Bound: Bandwidth, Rate: 18<<23 + 1<<18 + 1<<14, Share: (18<<23 + 1<<18 + 1<<14) / 1e12},
		"upload":      {Bound: Link, Rate: 1 << 30, Share: (1 << 30) / 1e10},
		"chain":       {Bound: Latency, Rate: 1000, Share: 1.001},
	} {
		var got Result
		got.judge(named(t, name).task(full), 1, ceilings)
		assert.Equal(t, want.Bound, got.Bound, name)
		assert.InEpsilon(t, want.Rate, got.Rate, 1e-9, name)
		assert.InEpsilon(t, want.Share, got.Share, 1e-9, name)
	}
}
