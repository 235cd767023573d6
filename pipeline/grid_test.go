package pipeline_test

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/testing/testkernels"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/scoriatest"
)

func loadCount(t *testing.T, r *testrig.Rig, width uint32) *pipeline.Kernel {
	k, err := r.Runtime().Load(pipeline.Shader{Name: "count", SPIRV: testkernels.Count, Constants: map[uint32]uint32{0: width}})
	require.NoError(t, err)
	return k
}

func onesThenZeroes(ones, length int) []uint32 {
	return append(slices.Repeat([]uint32{1}, ones), make([]uint32, length-ones)...)
}

func TestTheIndexHeaderRunsEachItemOnce(t *testing.T) {
	r := testrig.Open(t, scoriatest.Simulate(t, scoriatest.Minimal))
	k := loadCount(t, r, 3)
	for _, n := range []int{0, 1, 4, 3 * 65535, 3*65535 + 1, 500_002} {
		items, count := r.New(4*int64(n+64), memory.BufferOptions{}), r.From([]uint32{uint32(n)}, memory.State)
		require.NoError(t, r.Do(t.Context(), func(rec *pipeline.Recorder) { rec.Dispatch(k, pipeline.Items(n), nil, count, items) }))
		r.Holds(items, onesThenZeroes(n, n+64))
	}
	plain, err := r.Runtime().Load(pipeline.Shader{SPIRV: testkernels.Mix})
	require.NoError(t, err)
	_, err = plain.Workgroups(pipeline.Items(64*65535 + 1))
	assert.ErrorContains(t, err, "it needs 65536 workgroups in x, and the device allows 65535")
	if math.MaxInt > math.MaxUint32 {
		_, err = k.Workgroups(pipeline.Items(math.MaxInt))
		assert.ErrorContains(t, err, "more than a 32-bit index counts")
	}
}

func TestOneIndirectRecordingServesManyLengths(t *testing.T) {
	testrig.Each(t, []memory.Strategy{memory.Adaptive, memory.Conservative}, 0, func(t *testing.T, r *testrig.Rig) {
		k, all := loadCount(t, r, 4), r.From([]uint32{64}, memory.State)
		byHost, byKernel := r.New(4*64, memory.BufferOptions{}), r.New(4*64, memory.BufferOptions{})
		groups := pipeline.NewBinding[[3]uint32]("groups")
		p := r.Program(func(rec *pipeline.Recorder) {
			rec.Zero(byHost)
			rec.Zero(byKernel)
			computed := temporary(12)
			testrig.Mix(rec, testkernels.MixParams{Scale: 1}, groups, computed)
			rec.Dispatch(k, pipeline.Indirect(groups), nil, all, byHost)
			rec.Dispatch(k, pipeline.Indirect(computed), nil, all, byKernel)
		})
		for _, n := range []int{8, 64, 0, 20} {
			counts, err := k.Workgroups(pipeline.Items(n))
			require.NoError(t, err)
			require.NoError(t, p.Run(t.Context(), groups.With(counts)))
			r.Holds(byHost, onesThenZeroes(n, 64))
			r.Holds(byKernel, onesThenZeroes(n, 64))
		}
		assert.ErrorContains(t, p.Run(t.Context(), groups.With([3]uint32{1, math.MaxUint32, 1})), `"groups" asks for 4294967295 workgroups in y`)
		assert.ErrorContains(t, r.Do(t.Context(), func(rec *pipeline.Recorder) {
			rec.Dispatch(k, pipeline.Indirect(all), nil, all, byHost)
		}), "its indirect grid: 4 bytes from byte 0 of the state buffer are not three aligned words")
	})
}
