package ops

import (
	"fmt"
	"slices"
)

// axis resolves a negative axis, which counts from the end.
func (t Tensor) axis(axis int) (int, error) {
	rank := len(t.shape)
	if axis < -rank || axis >= rank {
		return 0, fmt.Errorf("it has no axis %d", axis)
	}
	return (axis + rank) % rank, nil
}

// T returns the transpose: the last two axes swapped.
func (t Tensor) T() Tensor {
	if len(t.shape) < 2 {
		return t.failed("a transpose needs two axes")
	}
	return t.Transpose(-2, -1)
}

// Transpose swaps two axes. Here and elsewhere, a negative axis counts from the end.
func (t Tensor) Transpose(first, second int) Tensor {
	a, err := t.axis(first)
	if err != nil {
		return t.failed("%w", err)
	}
	b, err := t.axis(second)
	if err != nil {
		return t.failed("%w", err)
	}
	t.shape, t.strides = slices.Clone(t.shape), slices.Clone(t.strides)
	t.shape[a], t.shape[b] = t.shape[b], t.shape[a]
	t.strides[a], t.strides[b] = t.strides[b], t.strides[a]
	return t
}

// Slice returns the part from start up to end along an axis.
func (t Tensor) Slice(axis, start, end int) Tensor {
	a, err := t.axis(axis)
	if err != nil || start < 0 || end < start || end > t.shape[a] {
		return t.failed("it has no slice [%d:%d] along axis %d", start, end, axis)
	}
	if t.dtype.isQuantised() && t.err == nil && a != t.rowAxis() && end-start < t.shape[a] {
		return t.failed("a quantised matrix can be sliced only into whole rows, along axis %d", t.rowAxis())
	}
	t.shape = slices.Clone(t.shape)
	t.shape[a] = end - start
	t.offset += int64(start) * t.strides[a] * t.dtype.strideBytes()
	return t
}

// SliceStep returns the elements at start, start+step and so on, up to end along an axis. The step is positive: to go backward, see [Reverse].
func (t Tensor) SliceStep(axis, start, end, step int) Tensor {
	switch t = t.Slice(axis, start, end); {
	case t.err != nil || step == 1:
		return t
	case step < 1:
		return t.failed("a slice cannot have the step %d", step)
	case t.dtype.isQuantised():
		return t.failed("a slice of a quantised matrix cannot have a step")
	}
	if axis, _ = t.axis(axis); end-start > step {
		t.strides = slices.Clone(t.strides)
		t.shape[axis], t.strides[axis] = (end-start-1)/step+1, t.strides[axis]*int64(step)
		return t
	}
	return t.Slice(axis, 0, min(end-start, 1))
}

// Broadcast repeats the tensor to a shape, by NumPy's rule: axes are matched
// from the end, and one that is missing or of length 1 takes any length.
func (t Tensor) Broadcast(shape ...int) Tensor {
	if t.dtype.isQuantised() {
		return t.keepingShape(shape)
	}
	if _, err := countElements(shape); err != nil {
		return t.failed("it cannot be broadcast to %v: %w", shape, err)
	}
	return t.spread(shape)
}

// spread is Broadcast with no bound on the elements, to line a tensor up with the axes of some work.
func (t Tensor) spread(shape []int) Tensor {
	added := len(shape) - len(t.shape)
	if added < 0 {
		return t.failed("it cannot be broadcast to %v", shape)
	}
	strides := make([]int64, len(shape))
	for axis, n := range t.shape {
		if n == shape[added+axis] {
			strides[added+axis] = t.strides[axis]
		} else if n != 1 {
			return t.failed("it cannot be broadcast to %v", shape)
		}
	}
	t.shape, t.strides = slices.Clone(shape), strides
	return t
}

// Reshape gives the same elements in the same order another shape, in which one length may be -1
// for whatever is left. It never copies, so the axes that it merges must lie evenly in memory.
func (t Tensor) Reshape(shape ...int) Tensor {
	if t.err != nil {
		return t
	}
	asked, shape := shape, slices.Clone(shape)
	have, _ := countElements(t.shape)
	if free := slices.Index(shape, -1); free >= 0 {
		if rest, _ := countElements(slices.Delete(slices.Clone(shape), free, free+1)); rest > 0 {
			shape[free] = int(have / rest)
		}
	}
	if want, err := countElements(shape); err != nil || want != have {
		return t.failed("its %d elements cannot have the shape %v", have, asked)
	}
	if t.dtype.isQuantised() {
		return t.keepingShape(shape)
	}
	strides, even := t.stridesFor(shape)
	if !even {
		return t.failed("with strides %v it cannot be viewed as %v; make it Contiguous first", t.strides, shape)
	}
	t.shape, t.strides = shape, strides
	return t
}

func (t Tensor) keepingShape(shape []int) Tensor {
	if !slices.Equal(shape, t.shape) {
		return t.failed("a quantised matrix cannot be viewed as %v", shape)
	}
	return t
}

// stridesFor deals the new axes out among the tensor's runs, which are stretches of axes with one even stride.
func (t Tensor) stridesFor(shape []int) ([]int64, bool) {
	if t.isContiguous() {
		return rowMajor(shape), true
	}
	runs := mergeAxes(len(t.shape), t)[0]
	strides, run := make([]int64, len(shape)), len(runs.shape)-1
	left, stride := runs.shape[run], runs.strides[run]
	for axis, n := range slices.Backward(shape) {
		if left == 1 && run > 0 {
			run--
			left, stride = runs.shape[run], runs.strides[run]
		}
		if left%n != 0 {
			return nil, false
		}
		strides[axis], left, stride = stride, left/n, stride*int64(n)
	}
	return strides, true
}

// mergeAxes rewrites the first axes of some tensors, which have the same lengths there, as
// few as they all allow, and at least one. The order of the elements stays as it is.
func mergeAxes(axes int, tensors ...Tensor) []Tensor {
	merged := slices.Clone(tensors)
	for i := range merged {
		merged[i].shape, merged[i].strides = []int{1}, []int64{0}
	}
	for axis, n := range tensors[0].shape[:axes] {
		if n == 1 {
			continue
		}
		last := len(merged[0].shape) - 1
		continues := true
		for i, t := range tensors {
			continues = continues && (merged[i].shape[last] == 1 || merged[i].strides[last] == t.strides[axis]*int64(n))
		}
		for i, t := range tensors {
			if m := &merged[i]; continues {
				m.shape[last], m.strides[last] = m.shape[last]*n, t.strides[axis]
			} else {
				m.shape, m.strides = append(m.shape, n), append(m.strides, t.strides[axis])
			}
		}
	}
	for i, t := range tensors {
		merged[i].shape, merged[i].strides = append(merged[i].shape, t.shape[axes:]...), append(merged[i].strides, t.strides[axes:]...)
	}
	return merged
}

// commonShape is the shape that all the given ones broadcast to.
func commonShape(shapes ...[]int) (common []int, err error) {
	for _, shape := range shapes {
		common = append(slices.Repeat([]int{1}, max(len(shape)-len(common), 0)), common...)
		tail := common[len(common)-len(shape):]
		for axis, n := range shape {
			if tail[axis] == 1 {
				tail[axis] = n
			} else if n != 1 && n != tail[axis] {
				return nil, fmt.Errorf("the lengths %d and %d do not broadcast", tail[axis], n)
			}
		}
	}
	return common, nil
}

// sharesElementsWith may err toward true, unless the two have one type, shape and strides, which repeat no element.
func (t Tensor) sharesElementsWith(other Tensor) bool {
	if !t.Range().Overlaps(other.Range()) {
		return false
	}
	if t.dtype != other.dtype || !slices.Equal(t.shape, other.shape) || !slices.Equal(t.strides, other.strides) {
		return true
	}
	ordered := inMemoryOrderOf([]Tensor{t}, 0)[0]
	return hasElementsApart(ordered.shape, ordered.strides, (t.offset-other.offset)/t.dtype.bytes())
}

// hasElementsApart takes axes in memory order. All later ones span less than a step along the first, so two steps are worth trying.
func hasElementsApart(shape []int, strides []int64, distance int64) bool {
	if distance == 0 || len(shape) == 0 {
		return distance == 0
	}
	distance = max(distance, -distance)
	for steps := distance / strides[0]; steps < min(distance/strides[0]+2, int64(shape[0])); steps++ {
		if hasElementsApart(shape[1:], strides[1:], distance-steps*strides[0]) {
			return true
		}
	}
	return false
}
