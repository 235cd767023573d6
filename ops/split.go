package ops

import (
	"fmt"
	"slices"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/paging"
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

// countParts is how many parts of a size cover the whole.
func countParts(whole, part []int) float64 {
	count := 1.0
	for axis, n := range whole {
		count *= float64(units.DivideUp(n, part[axis]))
	}
	return count
}

// splitAxes records work whose results are independent along the first axes of its operands, which all
// have the same lengths there. Body gets the operands in parts that keep to the recorder's limit, and
// where along those axes the parts start. It gets no empty part unless a later axis is empty.
func splitAxes(r *pipeline.Recorder, axes int, operands []Tensor, body func(r *pipeline.Recorder, parts []Tensor, start []int)) {
	if slices.Contains(operands[0].shape[:axes], 0) {
		return
	}
	r.Split(func(r *pipeline.Recorder, limit pipeline.Limit) {
		var visit func(parts []Tensor, start []int)
		visit = func(parts []Tensor, start []int) {
			if !affordsSteps(r, countParts(operands[0].shape[:axes], parts[0].shape), operands...) {
				return
			}
			axis, worthIt := bestCut(parts, axes, limit)
			if !worthIt {
				body(r, parts, start)
				return
			}
			n, later := parts[0].shape[axis], slices.Clone(start)
			later[axis] += middle(n)
			visit(sliceAll(parts, axis, 0, middle(n)), start)
			visit(sliceAll(parts, axis, middle(n), n), later)
		}
		visit(operands, make([]int, axes))
	})
}

// repeated inserts an axis along which an operand does not change, to line it up with others
// for splitAxes. A quantised matrix becomes the words of its rows.
func (t Tensor) repeated(axis, n int) Tensor {
	if t.dtype.isQuantised() {
		words := t.strides[0] / wordBytes
		t.dtype, t.shape, t.strides = U32, []int{t.shape[0], int(words)}, []int64{words, 1}
	}
	t.shape, t.strides = slices.Insert(slices.Clone(t.shape), axis, n), slices.Insert(slices.Clone(t.strides), axis, 0)
	return t
}

// middle is near half of n, at a round number so that the second part is as aligned as the first.
func middle(n int) int {
	unit := 1
	for unit < paging.Granule && 8*unit <= n {
		unit *= 2
	}
	return n / 2 / unit * unit
}

func sliceAll(tensors []Tensor, axis, start, end int) []Tensor {
	parts := make([]Tensor, len(tensors))
	for i, t := range tensors {
		parts[i] = t.Slice(axis, start, end)
	}
	return parts
}

// bestCut returns the axis whose halving brings the operands nearest to a limit, if that helps at all.
func bestCut(operands []Tensor, axes int, limit pipeline.Limit) (best int, worthIt bool) {
	// An operand that no cut shrinks must not make the others shrink for ever.
	least := excessBytes(operands, limit)
	least -= least / 16
	for axis, n := range operands[0].shape[:axes] {
		if n == 1 {
			continue
		}
		if left := excessBytes(sliceAll(operands, axis, middle(n), n), limit); left < least {
			best, least, worthIt = axis, left, true
		}
	}
	return best, worthIt
}

// excessBytes adds up by how much the operands' bindings pass a limit, each alone and all together.
func excessBytes(operands []Tensor, limit pipeline.Limit) (excess int64) {
	var total int64
	for _, t := range operands {
		span := t.Range()
		size := span.Offset%paging.Granule + span.Size
		excess, total = excess+max(size-limit.View, 0), total+size
	}
	return excess + max(total-limit.Step, 0)
}
