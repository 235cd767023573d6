package ops

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/scoria-gpu/scoria/internal/base/units"
)

// Convolution and pooling see each tensor with these six axes. Space is filled up from the front with axes of length 1.
// The first axis of a filter counts the filters of a group, and so does the channel axis of a result.
const (
	slidingBatch = iota
	slidingGroup
	slidingChannel
	slidingZ
	slidingY
	slidingX
	slidingAxes

	spaceAxes = slidingAxes - slidingZ
)

// longestStep bounds a stride or dilation, so that no position overflows.
const longestStep = 1 << 20

// slide is how windows move along an axis of space. For a place of the result, a tap reads the image
// at (first + place×step + tap×dilation) / spacing, and reads nothing unless that is whole and inside.
type slide struct {
	first, step, dilation, spacing int64
	taps                           int
}

// turnedSlides lead from the image to the places that read it, as the gradient of the image needs.
func turnedSlides(slides [spaceAxes]slide) [spaceAxes]slide {
	for axis, s := range slides {
		slides[axis] = slide{-s.first, s.spacing, -s.dilation, s.step, s.taps}
	}
	return slides
}

// span is the distance between the outermost positions of some places and taps, before the division by the spacing.
func (s slide) span(places, taps int) int64 {
	return int64(places-1)*s.step + int64(taps-1)*max(s.dilation, -s.dilation)
}

// reach is how much of the image some places and taps read at most, halo included.
func (s slide) reach(places, taps int) int64 { return s.span(places, taps)/s.spacing + 1 }

// cropped returns what some places read of an image, and the slide within that.
func (s slide) cropped(places, size int) (_ slide, start, end int) {
	low := s.first + min(int64(s.taps-1)*s.dilation, 0)
	high := low + s.span(places, s.taps)
	start = int(min(units.DivideUp(max(low, 0), s.spacing), int64(size)))
	end = max(int(min(units.DivideUp(max(high+1, 0), s.spacing), int64(size))), start)
	s.first -= int64(start) * s.spacing
	return s, start, end
}

// windowing is the options that convolution and pooling share.
type windowing struct {
	stride, dilation []int
	padding          [][2]int
	channelsLast     bool
}

// slides returns how a window moves over an image of some size, and its places along each axis.
func (w windowing) slides(size, window []int) (slides [spaceAxes]slide, places []int, err error) {
	rank := len(size)
	switch {
	case rank < 1 || rank > spaceAxes:
		return slides, nil, fmt.Errorf("an image has 1 to %d axes of space, not %d", spaceAxes, rank)
	case len(window) != rank:
		return slides, nil, fmt.Errorf("the window %v must have the image's %d axes of space", window, rank)
	case slices.ContainsFunc([]int{len(w.stride), len(w.dilation), len(w.padding)}, func(n int) bool { return n != 0 && n != rank }):
		return slides, nil, fmt.Errorf("the stride, dilation and padding must each be empty or have the image's %d axes of space", rank)
	case slices.Min(window) < 1 || slices.Max(window) > maxElements:
		return slides, nil, fmt.Errorf("the window %v must have lengths from 1 to %d", window, maxElements)
	case slices.Min(size) < 0 || slices.Max(size) > maxElements:
		return slides, nil, fmt.Errorf("the size %v must have lengths from 0 to %d", size, maxElements)
	case slices.ContainsFunc(slices.Concat(w.stride, w.dilation), func(n int) bool { return n < 1 || n > longestStep }):
		return slides, nil, fmt.Errorf("the stride %v and the dilation %v must be from 1 to %d", w.stride, w.dilation, longestStep)
	case slices.ContainsFunc(w.padding, func(p [2]int) bool { return min(p[0], p[1]) < -maxElements || max(p[0], p[1]) > maxElements }):
		return slides, nil, fmt.Errorf("the padding %v must be within ±%d", w.padding, maxElements)
	}
	for axis := range slides {
		s, given := slide{step: 1, dilation: 1, spacing: 1, taps: 1}, axis+rank-spaceAxes
		if given >= 0 {
			padding := entryOr(w.padding, given, [2]int{})
			s.first, s.taps = -int64(padding[0]), window[given]
			s.step, s.dilation = int64(entryOr(w.stride, given, 1)), int64(entryOr(w.dilation, given, 1))
			room := int64(size[given]) + int64(padding[0]) + int64(padding[1]) - s.span(1, s.taps)
			places = append(places, int(min(units.DivideUp(max(room, 0), s.step), math.MaxInt)))
		}
		slides[axis] = s
	}
	return slides, places, nil
}

func entryOr[T any](list []T, i int, otherwise T) T {
	if len(list) == 0 {
		return otherwise
	}
	return list[i]
}

// imageShape is a shape by the meaning of its axes. That of a filter has the filters as its batch.
type imageShape struct {
	batch, channels int
	size            []int
}

func (w windowing) shapeOf(t Tensor) (imageShape, error) {
	last := len(t.shape) - 1
	switch {
	case last < slidingChannel || last > 1+spaceAxes:
		return imageShape{}, errors.New("each must have 3 to 5 axes: two, and those of space")
	case w.channelsLast:
		return imageShape{t.shape[0], t.shape[last], t.shape[1:last]}, nil
	}
	return imageShape{t.shape[0], t.shape[1], t.shape[2:]}, nil
}

func (w windowing) axesOf(s imageShape) []int {
	if w.channelsLast {
		return slices.Concat([]int{s.batch}, s.size, []int{s.channels})
	}
	return slices.Concat([]int{s.batch, s.channels}, s.size)
}

// inGroups gives a tensor the six axes. The groups share out its channels, or with a filter, its first axis.
func (w windowing) inGroups(t Tensor, groups int, isFilter bool) Tensor {
	for axis := len(t.shape) - 1; w.channelsLast && axis > 1; axis-- {
		t = t.Transpose(axis, axis-1)
	}
	shared := slidingChannel * oneIf(!isFilter)
	t = t.repeated(slidingGroup, groups)
	t.shape[shared] /= groups
	t.strides[slidingGroup] = t.strides[shared] * int64(t.shape[shared])
	for len(t.shape) < slidingAxes {
		t = t.repeated(slidingZ, 1)
	}
	return t
}

// checkGradient holds the gradient of a result to that result's shape.
func (w windowing) checkGradient(gradient Tensor, result imageShape) error {
	if want := w.axesOf(result); !slices.Equal(gradient.shape, want) {
		return fmt.Errorf("the gradient must have the result's shape %v", want)
	}
	return nil
}
