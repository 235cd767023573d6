package ops

import (
	"slices"

	"github.com/scoria-gpu/scoria/internal/exec/record"
	"github.com/scoria-gpu/scoria/pipeline"
)

// recipe is how an element-wise result was computed.
type recipe struct {
	job    elementJob
	result Tensor
	inputs []Tensor
	steps  int // that the recording had afterwards
}

// recordResult is record for a new result, which it returns with its recipe.
func (job elementJob) recordResult(r *pipeline.Recorder, result Tensor, inputs ...Tensor) Tensor {
	job.record(r, result, inputs...)
	if r.Err() == nil {
		result.recipe = &recipe{job, result, inputs, (*record.Recorder)(r).Steps()}
	}
	return result
}

// remake computes a result that has only just been made straight into a strided destination, which a plan cannot arrange
// by itself as it does for a contiguous one. That spares a pass over memory, and under paging two over the link.
func (t Tensor) remake(r *pipeline.Recorder, dst Tensor) bool {
	made, recorder := t.recipe, (*record.Recorder)(r)
	if made == nil || made.steps != recorder.Steps() || !t.isSameView(made.result) || t.dtype != dst.dtype || !slices.Equal(t.shape, dst.shape) ||
		slices.ContainsFunc(made.inputs, func(input Tensor) bool { return input.Range().Overlaps(dst.Range()) && !input.isSameView(dst) }) {
		return false
	}
	made.job.record(r, dst, made.inputs...)
	recorder.MakeOptional(t.buffer)
	return true
}

func (t Tensor) isSameView(other Tensor) bool {
	return t.buffer == other.buffer && t.offset == other.offset && t.dtype == other.dtype && slices.Equal(t.shape, other.shape) && slices.Equal(t.strides, other.strides)
}
