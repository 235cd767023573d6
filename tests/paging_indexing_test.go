package tests

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/testing/share"
	"github.com/scoria-gpu/scoria/ops"
	"github.com/scoria-gpu/scoria/pipeline"
)

// anyIndices are the bits of floats, so they are 0 or far out of range. What a plan moves does not depend on them.
func anyIndices(tensor tensorMaker, axis int, shape ...int) ops.Index {
	return ops.Index{Axis: axis, At: ops.NewTensor(tensor(shape...), ops.I32, shape...), Clamped: true}
}

// pagedIndexing has the most crossings of each job at 4 times the budget and, where that is quick, at 16.
var pagedIndexing = map[string]struct {
	job  pagedJob
	most []float64
}{
	"pad": {func(r *pipeline.Recorder, tensor tensorMaker) {
		ops.Pad(r, tensor(500, 1000), ops.Tensor{}, ops.Padding{Before: 3, After: 2}, ops.Padding{Axis: 1, Before: 1, After: 1}).Into(r, tensor(505, 1002))
	}, []float64{1, 1.05}},
	"reverse": {func(r *pipeline.Recorder, tensor tensorMaker) {
		ops.Reverse(r, tensor(501, 1001), 0, 1).Into(r, tensor(501, 1001))
	}, []float64{1, 1.05}},
	"slice": {func(r *pipeline.Recorder, tensor tensorMaker) {
		start := anyIndices(tensor, 0).At
		ops.DynamicSlice(r, tensor(800, 1024), []int{200, 1024}, start, ops.Tensor{}).Into(r, tensor(200, 1024))
	}, []float64{1, 1.05}},
	"update": {func(r *pipeline.Recorder, tensor tensorMaker) {
		ops.DynamicUpdateSlice(r, tensor(1000, 1024), tensor(1, 1024), anyIndices(tensor, 0).At, ops.Tensor{})
	}, []float64{1.8, 2.05}},
	"gather rows": {func(r *pipeline.Recorder, tensor tensorMaker) {
		ops.GatherAt(r, tensor(512, 1024), anyIndices(tensor, 0, 512, 1)).Into(r, tensor(512, 1024))
	}, []float64{1, 1.05}},
	"gather in each row": {func(r *pipeline.Recorder, tensor tensorMaker) {
		ops.GatherAt(r, tensor(512, 700), anyIndices(tensor, 1, 512, 700)).Into(r, tensor(512, 700))
	}, []float64{1, 1.05}},
	"gather elements": {func(r *pipeline.Recorder, tensor tensorMaker) {
		ops.GatherAt(r, tensor(350_000), anyIndices(tensor, 0, 350_000)).Into(r, tensor(350_000))
	}, []float64{3.6}},
	"set rows": {func(r *pipeline.Recorder, tensor tensorMaker) {
		ops.ScatterAt(r, tensor(512, 1024), ops.CombineSet, tensor(512, 1024), anyIndices(tensor, 0, 512, 1))
	}, []float64{1.25, 1.55}},
	"set in each row": {func(r *pipeline.Recorder, tensor tensorMaker) {
		ops.ScatterAt(r, tensor(512, 700), ops.CombineSet, tensor(512, 700), anyIndices(tensor, 1, 512, 700))
	}, []float64{1, 1.35}},
	"scatter elements": {func(r *pipeline.Recorder, tensor tensorMaker) {
		ops.ScatterAt(r, tensor(350_000), ops.CombineMax, tensor(350_000), anyIndices(tensor, 0, 350_000))
	}, []float64{4.7}},
}

func TestIndexingCrossesAsDocumented(t *testing.T) {
	for _, name := range share.Deal(slices.Sorted(maps.Keys(pagedIndexing))...) {
		t.Run(name, func(t *testing.T) {
			c := pagedIndexing[name]
			resident := runTwice(t, c.job)
			for i, times := range []int64{4, 16}[:len(c.most)] {
				got := runTwice(t, c.job, scoria.WithBudget(resident.data/times))
				got.requireSame(t, resident)
				crossings := float64(got.moved) / float64(got.data)
				t.Logf("%.2f crossings at %d times the budget", crossings, times)
				assert.LessOrEqual(t, crossings, c.most[i], "at %d times the budget", times)
			}
		})
	}
}
