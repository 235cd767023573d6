package ops

import (
	"math"
	"slices"

	"github.com/scoria-gpu/scoria/pipeline"
)

// convLayout is how a convolution is taken as a product, so that it follows its tensors' strides: see shaders/conv_params.glsl.
type convLayout struct {
	// batchFirst and channelsFirst say that the axis is counted through before those of space.
	batchFirst, channelsFirst bool
	// imageAlongK says that neighbours in the image are neighbours along k, and not those of neighbouring windows.
	imageAlongK bool
}

// leastStride is that of some axes which are longer than 1.
func (t Tensor) leastStride(axes ...int) int64 {
	least := int64(math.MaxInt64)
	for _, axis := range axes {
		if t.shape[axis] > 1 {
			least = min(least, t.strides[axis])
		}
	}
	return least
}

func (t Tensor) spaceStride() int64 { return t.leastStride(slidingZ, slidingY, slidingX) }

func (c convolution) layout() convLayout {
	batch, channel, space := c.image.leastStride(slidingBatch), c.image.leastStride(slidingChannel), c.image.spaceStride()
	l := convLayout{batchFirst: batch < space, channelsFirst: channel < space, imageAlongK: channel < batch}
	if !l.batchFirst && !l.channelsFirst {
		l.imageAlongK = c.filter.shape[slidingX] > c.result.shape[slidingX]
	}
	return l
}

// countedAxes lists space and another axis, with that which is counted through first at the end.
func countedAxes(other int, otherFirst bool) []int {
	if otherFirst {
		return []int{slidingZ, slidingY, slidingX, other}
	}
	return []int{other, slidingZ, slidingY, slidingX}
}

func (l convLayout) windowAxes() []int { return countedAxes(slidingBatch, l.batchFirst) }
func (l convLayout) depthAxes() []int  { return countedAxes(slidingChannel, l.channelsFirst) }

// hasRuns tells whether the last axes of a tensor, taken as one, are whole runs of some adjacent elements, each aligned for one access.
func (t Tensor) hasRuns(axes, length int) bool {
	outer := len(t.shape) - axes
	line := t
	line.shape, line.strides = t.shape[outer:], t.strides[outer:]
	line = mergeAxes(axes, line)[0]
	last, alignment := len(line.shape)-1, min(length, t.dtype.valuesInPack())
	strides := slices.Clone(line.strides[:last])
	for axis := range outer {
		strides = append(strides, int64(t.boundStride(axis)))
	}
	return line.strides[last] == 1 && line.shape[last]%length == 0 && isAlignedTo(alignment, uint32(t.offset%packBytes/t.dtype.bytes()), strides...)
}

// hasRunsAlong is hasRuns for some axes, wherever they are.
func (t Tensor) hasRunsAlong(length int, axes ...int) bool {
	others := slices.DeleteFunc(t.storedOrder(), func(axis int) bool { return slices.Contains(axes, axis) })
	return t.inOrder(append(others, axes...)).hasRuns(len(axes), length)
}

// hasPacks tells whether each run of the matrix of windows lies together in the image, and is all inside or all outside.
func (c convolution) hasPacks(length int) bool {
	switch l := c.layout(); {
	case l.imageAlongK:
		return l.channelsFirst && c.image.hasRunsAlong(length, slidingChannel)
	case l.batchFirst:
		return c.image.hasRunsAlong(length, slidingBatch)
	}
	// Along space, runs can cross the axes along which each window is simply an element.
	var axes []int
	for axis := slidingX; axis >= slidingZ; axis-- {
		if s := c.slides[axis-slidingZ]; s.taps > 1 || s.first != 0 || s.step != 1 || s.spacing != 1 || c.image.shape[axis] != c.result.shape[axis] {
			break
		}
		axes = slices.Insert(axes, 0, axis)
	}
	return len(axes) > 0 && c.image.hasRunsAlong(length, axes...)
}

// filterMatrix is the filters of all groups by k. It has adjacent elements along one of the two.
type filterMatrix struct {
	Tensor
	alongK bool
}

// filterMatrix views the filter so, or else copies it. A copy has a type and a direction, which with mustSuit the view must have too.
func (c convolution) filterMatrix(r *pipeline.Recorder, dtype DType, alongK, mustSuit bool) filterMatrix {
	filters, depth := []int{slidingGroup, slidingBatch}, c.layout().depthAxes()
	rows, order := c.filter.shape[slidingGroup]*c.filter.shape[slidingBatch], slices.Concat(filters, depth)
	if m := c.filter.inOrder(order).Reshape(rows, -1); m.err == nil {
		isAdjacent := func(alongK bool) bool { return m.strides[oneIf(alongK)] == 1 || m.shape[oneIf(alongK)] == 1 }
		if isAdjacent(alongK) && (!mustSuit || m.dtype.bytes() <= dtype.bytes()) {
			return filterMatrix{m, alongK}
		}
		if isAdjacent(!alongK) && !mustSuit {
			return filterMatrix{m, !alongK}
		}
	}
	stored := order
	if !alongK {
		stored = slices.Concat(depth, filters)
	}
	filter := temporaryInOrder(r, "a repacked filter", dtype, c.filter, stored)
	Copy(r, filter, c.filter)
	return filterMatrix{filter.inOrder(order).Reshape(rows, -1), alongK}
}

// lineStride leads from one run of adjacent elements to the next.
func (m filterMatrix) lineStride() uint32 { return m.boundStride(oneIf(!m.alongK)) }

// hasLinesOf tells whether some groups' lines are whole, aligned runs of a length.
func (m filterMatrix) hasLinesOf(length, groups int) bool {
	return m.hasRunsAlong(length, oneIf(m.alongK)) && (m.alongK || m.shape[0]/groups%length == 0)
}
