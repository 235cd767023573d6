package ops

import (
	"fmt"
	"slices"

	"github.com/scoria-gpu/scoria/internal/exec/plan"
	"github.com/scoria-gpu/scoria/pipeline"
)

// mostSteps for one operation keeps the time and memory of its recording within bounds.
const mostSteps = 1 << 18

// affordsSteps fails the recording if work on some operands would take too many steps, and tells whether it goes on.
func affordsSteps(r *pipeline.Recorder, steps float64, operands ...Tensor) bool {
	if steps > mostSteps {
		r.Fail(fmt.Errorf("ops: work on %s takes more than %d steps with these strides, this budget and this device", list(operands), mostSteps))
	}
	return r.Err() == nil
}

// partBody records one part of some work. It gets the operands' parts, and where along the axes those start.
type partBody func(r *pipeline.Recorder, parts []Tensor, start []int)

// splitAxes records work whose results are independent along the first axes of its operands, which all
// have the same lengths there. Body gets the operands in parts that keep to the recorder's limit, the
// last axis changing fastest. It gets no empty part unless a later axis is empty.
func splitAxes(r *pipeline.Recorder, axes int, operands []Tensor, body partBody) {
	splitWith(r, axes, operands, false, body)
}

// splitTiles is splitAxes for a body that binds only the parts that it is given, so that those of paged operands can be packed tiles.
func splitTiles(r *pipeline.Recorder, axes int, operands []Tensor, body partBody) {
	splitWith(r, axes, operands, true, body)
}

func splitWith(r *pipeline.Recorder, axes int, operands []Tensor, mayPack bool, body partBody) {
	whole := operands[0].shape[:axes]
	if slices.Contains(whole, 0) {
		return
	}
	r.Split(func(r *pipeline.Recorder, limit pipeline.Limit) {
		if areWithin(limit, operands...) {
			body(r, operands, make([]int, axes))
			return
		}
		order := make([]int, axes)
		for axis := range order {
			order[axis] = axis
		}
		c := cutting{whole: whole, limit: plan.Limit(limit), orders: [][]int{order}}
		for _, t := range operands {
			c.add(t, order, mayPack, false)
		}
		part := c.limit.Split(whole, slices.Repeat([]int{1}, axes), c.measure)
		for start, end := range plan.Parts(whole, part, order) {
			if !affordsSteps(r, plan.CountParts(whole, part), operands...) {
				return
			}
			parts := slices.Clone(operands)
			for i, t := range parts {
				parts[i] = c.operands[i].served(t.block(start, end))
			}
			body(r, parts, slices.Clone(start))
		}
	})
}

// block slices the first axes.
func (t Tensor) block(start, end []int) Tensor {
	for axis, first := range start {
		if end[axis]-first < t.shape[axis] {
			t = t.Slice(axis, first, end[axis])
		}
	}
	return t
}

// areWithin reports whether one step can bind some operands as they are.
func areWithin(limit pipeline.Limit, operands ...Tensor) bool {
	var total int64
	for _, t := range operands {
		span := t.Range()
		size := span.Offset%plan.Granule + span.Size
		if total += size; size > limit.View {
			return false
		}
	}
	return total <= limit.Step
}

// repeated inserts an axis along which an operand does not change, to line it up with others
// for splitAxes. A quantised matrix becomes the words of its rows.
func (t Tensor) repeated(axis, n int) Tensor {
	t = t.asWords()
	t.shape, t.strides = slices.Insert(slices.Clone(t.shape), axis, n), slices.Insert(slices.Clone(t.strides), axis, 0)
	return t
}

// asWords views a quantised matrix as the words of its rows, and leaves any other tensor as it is.
func (t Tensor) asWords() Tensor {
	if t.dtype.isQuantised() {
		words := t.strides[0] / wordBytes
		t.dtype, t.shape, t.strides = U32, []int{t.shape[0], int(words)}, []int64{words, 1}
	}
	return t
}

func sliceAll(tensors []Tensor, axis, start, end int) []Tensor {
	parts := make([]Tensor, len(tensors))
	for i, t := range tensors {
		parts[i] = t.Slice(axis, start, end)
	}
	return parts
}
