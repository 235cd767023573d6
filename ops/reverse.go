package ops

import (
	"fmt"

	"github.com/scoria-gpu/scoria/internal/kernel/indexing"
	"github.com/scoria-gpu/scoria/pipeline"
)

// Reverse returns x with its elements in the opposite order along each of some axes. With none, it is a copy.
func Reverse(r *pipeline.Recorder, x Tensor, axes ...int) Tensor {
	return operation(r, "Reverse", []Tensor{x}, func() (Tensor, error) {
		isReversed := make([]bool, len(x.shape))
		for _, named := range axes {
			axis, err := x.axis(named)
			if err != nil {
				return Tensor{}, err
			}
			if isReversed[axis] {
				return Tensor{}, fmt.Errorf("axis %d is named twice", axis)
			}
			isReversed[axis] = true
		}
		result, err := newResult(r, "Reverse", x.dtype, x.shape...)
		if err != nil {
			return Tensor{}, err
		}
		source := func(axis, start, end int) (first, beyond int) {
			if isReversed[axis] {
				return x.shape[axis] - end, x.shape[axis] - start
			}
			return start, end
		}
		splitRearranged(r, result, x, source, func(r *pipeline.Recorder, result, x Tensor, _ []int) {
			b := lookup{table: x, values: result}.bind(r)
			for axis, stride := range x.strides {
				if isReversed[axis] {
					b.tableOffset += uint32(int64(x.shape[axis]-1) * stride)
					b.walked[indexing.Table].strides[axis] = -stride
				}
			}
			b.gather(r, indexing.GatherForm{})
		})
		return result, nil
	})
}
