package benchmark

import (
	"github.com/scoria-gpu/scoria/ops"
	"github.com/scoria-gpu/scoria/pipeline"
)

// Record adds the case's steps at the size that it has on a GPU, on inputs that the caller makes.
// A case that is more than a recording, such as k-means, adds none.
func (c Case) Record(r *pipeline.Recorder, input func(ops.DType, ...int) ops.Tensor) {
	t := c.task(full)
	if t.record == nil {
		return
	}
	var inputs []ops.Tensor
	for _, in := range t.inputs {
		inputs = append(inputs, input(in.dtype, in.shape...))
	}
	t.record(r, inputs)
}
