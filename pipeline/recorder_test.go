package pipeline_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/testing/testkernels"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
)

func TestCheckParamsNamesTheField(t *testing.T) {
	k, err := testrig.Open(t).Runtime().Load(pipeline.Shader{Name: "survey", SPIRV: testkernels.Survey})
	require.NoError(t, err)
	type head struct {
		Count  int32
		_      uint32
		Origin [2]float32
		Steps  [2]uint32
	}
	type whole struct {
		head
		_    [2]uint32
		Late float32
	}
	assert.NoError(t, k.CheckParams(whole{}))
	assert.ErrorContains(t, k.CheckParams(head{}), "kernel survey: the parameters lack the push constant late (float32 at byte 32)")
	assert.ErrorContains(t, k.CheckParams(nil), "lack the push constant count")
	assert.ErrorContains(t, k.CheckParams(struct{ Count int }{}), "Count (int at byte 0) does not match")
	assert.ErrorContains(t, k.CheckParams(struct {
		Count  int32
		Origin [2]float32
	}{}), "Origin[0] (float32 at byte 4) does not match the push constant origin (float32 at byte 8)")
	assert.ErrorContains(t, k.CheckParams(struct {
		whole
		Extra uint32
	}{}), "no push constant for Extra")
}

func TestLoadSharesKernelsAndChecksLimits(t *testing.T) {
	rt := testrig.Open(t).Runtime()
	load := func(width uint32) (*pipeline.Kernel, error) {
		return rt.Load(pipeline.Shader{SPIRV: testkernels.Survey, Constants: map[uint32]uint32{0: width}})
	}
	first, err := load(8)
	require.NoError(t, err)
	same, _ := load(8)
	wider, _ := load(16)
	assert.Same(t, first, same)
	assert.NotSame(t, first, wider)
	_, err = load(1 << 20)
	assert.ErrorContains(t, err, "1048576 invocations in x")
}

func TestTheFirstErrorSticksAndNothingRuns(t *testing.T) {
	r := testrig.Open(t)
	b := r.From(testrig.Words(512, 1), memory.State).Range()
	k, err := r.Runtime().Load(pipeline.Shader{SPIRV: testkernels.Mix})
	require.NoError(t, err)
	one := pipeline.Items(1)
	for want, mistake := range map[string]func(*pipeline.Recorder){
		"kernel is nil":               func(rec *pipeline.Recorder) { rec.Dispatch(nil, one, mix, b, b) },
		"not SPIR-V":                  func(rec *pipeline.Recorder) { rec.Load(pipeline.Shader{}) },
		"none for binding 1 (Target)": func(rec *pipeline.Recorder) { rec.Dispatch(k, one, mix, b) },
		"negative size":               func(rec *pipeline.Recorder) { rec.Dispatch(k, pipeline.Items(-1), mix, b, b) },
		"workgroups in y": func(rec *pipeline.Recorder) {
			rec.Dispatch(k, pipeline.Groups(1, math.MaxInt32, math.MaxInt32), mix, b, b)
		},
		"is empty":                  func(rec *pipeline.Recorder) { rec.Dispatch(k, one, mix, b.Section(0, 0), b) },
		"starts at byte 1":          func(rec *pipeline.Recorder) { rec.Dispatch(k, one, mix, b.Section(1, 4), b) },
		"out of bounds":             func(rec *pipeline.Recorder) { rec.Dispatch(k, one, mix, b.Section(256, 512), b) },
		"not whole words":           func(rec *pipeline.Recorder) { rec.Zero(b.Section(0, 3)) },
		"differ in size or overlap": func(rec *pipeline.Recorder) { rec.Copy(b, b) },
	} {
		assert.ErrorContains(t, r.Do(t.Context(), func(rec *pipeline.Recorder) {
			rec.Zero(b)
			mistake(rec)
			rec.Zero(nil)
		}), want)
	}
	assert.ErrorContains(t, r.Do(t.Context(), func(rec *pipeline.Recorder) { rec.Copy(b, temporary(512)) }), "before anything writes it")
	assert.NoError(t, r.Do(t.Context(), func(rec *pipeline.Recorder) { rec.Dispatch(k, pipeline.Items(0), mix, b, b) }))
	r.Holds(b, testrig.Words(512, 1))
}
