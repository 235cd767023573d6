package ops

import (
	"iter"
	"math"
	"slices"

	"github.com/scoria-gpu/scoria/pipeline"
)

// windowCase is the geometry of a convolution or a pool. Its lists are whole or empty.
type windowCase struct {
	batch, channels                int
	size, window, stride, dilation []int
	padding                        [][2]int
	last                           bool // channels
}

func (w windowCase) along(axis int) (stride, dilation int, padding [2]int) {
	return entryOr(w.stride, axis, 1), entryOr(w.dilation, axis, 1), entryOr(w.padding, axis, [2]int{})
}

func (w windowCase) places() (places []int) {
	for axis, n := range w.size {
		stride, dilation, padding := w.along(axis)
		places = append(places, 0)
		if left := n + padding[0] + padding[1] - (w.window[axis]-1)*dilation - 1; left >= 0 {
			places[axis] = left/stride + 1
		}
	}
	return places
}

// axes puts a shape or an index in the case's order.
func (w windowCase) axes(first, channel int, space []int) []int {
	if w.last {
		return slices.Concat([]int{first}, space, []int{channel})
	}
	return slices.Concat([]int{first, channel}, space)
}

func (w windowCase) imageShape() []int { return w.axes(w.batch, w.channels, w.size) }

// tapsAt yields each tap of a place's window that lies inside the image, and where. It reuses its slices.
func (w windowCase) tapsAt(place []int) iter.Seq2[[]int, []int] {
	return func(yield func(tap, at []int) bool) {
		at := make([]int, len(place))
		for tap := range indices(w.window) {
			inside := true
			for axis, n := range w.size {
				stride, dilation, padding := w.along(axis)
				at[axis] = place[axis]*stride + tap[axis]*dilation - padding[0]
				inside = inside && at[axis] >= 0 && at[axis] < n
			}
			if inside && !yield(tap, at) {
				return
			}
		}
	}
}

// termSums adds up the terms of each element of a result.
type termSums struct {
	strides             []int64
	sums, sizes, counts []float64
}

func newTermSums(shape []int) termSums {
	n := int(elementsIn(shape))
	return termSums{rowMajor(shape), make([]float64, n), make([]float64, n), make([]float64, n)}
}

func (s termSums) number(index []int) (number int64) {
	for axis, i := range index {
		number += int64(i) * s.strides[axis]
	}
	return number
}

func (s termSums) add(index []int, term float64) {
	i := s.number(index)
	s.sums[i], s.sizes[i], s.counts[i] = s.sums[i]+term, s.sizes[i]+math.Abs(term), s.counts[i]+1
}

// within allows for f32 sums, for an error in each term, and for the rounding of the result.
func (s termSums) within(ofTerm float64, result DType) reference {
	return func(index []int) (float64, float64) {
		i := s.number(index)
		bound := ((s.counts[i]+3)*0x1p-23 + ofTerm) * s.sizes[i]
		return s.sums[i], bound + roundoff(result)*max(math.Abs(s.sums[i])+bound, 0x1p-14*min(s.counts[i], 1))
	}
}

// A convolution has three tensors. Each of them, or its gradient, is a sum of products of the other two.
const convImage, convFilter, convResult = 0, 1, 2

type convCase struct {
	windowCase
	filters, groups int
	// types are those of the three tensors.
	types    [3]DType
	allowF16 bool
	layout   layout
}

func (c convCase) shape(tensor int) []int {
	return [][]int{c.imageShape(), c.axes(c.filters, c.channels/c.groups, c.window), c.axes(c.batch, c.filters, c.places())}[tensor]
}

// record gives one tensor from the other two, in their order.
func (c convCase) record(r *pipeline.Recorder, wanted int, a, b Tensor) Tensor {
	o := ConvOptions{c.stride, c.dilation, c.padding, c.groups, c.last, c.types[wanted], c.allowF16}
	switch wanted {
	case convImage:
		return ConvInputGradient(r, b, a, c.size, o)
	case convFilter:
		return ConvFilterGradient(r, a, b, c.window, o)
	}
	return Conv(r, a, b, o)
}

func (c convCase) want(wanted int, a, b array) reference {
	sums, inGroup := newTermSums(c.shape(wanted)), c.channels/c.groups
	channelAxis := len(c.size)*oneIf(c.last) + 1
	for place := range indices(c.places()) {
		for tap, at := range c.tapsAt(place) {
			all := [][]int{c.axes(0, 0, at), c.axes(0, 0, tap), c.axes(0, 0, place)}
			given := slices.Delete(slices.Clone(all), wanted, wanted+1)
			for i := range indices([]int{c.batch, c.filters, inGroup}) {
				all[convImage][0], all[convImage][channelAxis] = i[0], i[1]/(c.filters/c.groups)*inGroup+i[2]
				all[convFilter][0], all[convFilter][channelAxis] = i[1], i[2]
				all[convResult][0], all[convResult][channelAxis] = i[0], i[1]
				sums.add(all[wanted], a.at(given[0]...)*b.at(given[1]...))
			}
		}
	}
	return sums.within(0x1p-9*float64(oneIf(c.allowF16)), c.types[wanted])
}

func othersThan(wanted int) []int { return slices.Delete([]int{0, 1, 2}, wanted, wanted+1) }

func (c convCase) check(g rig, wanted ...int) {
	g.t.Helper()
	for _, tensor := range wanted {
		var in []array
		for _, other := range othersThan(tensor) {
			in = append(in, g.array(c.types[other], c.shape(other), c.layout, random(uint64(other), 1)))
		}
		g.computes(c.types[tensor], c.shape(tensor), func(r *pipeline.Recorder) Tensor { return c.record(r, tensor, in[0].Tensor, in[1].Tensor) }, c.want(tensor, in[0], in[1]))
	}
}

type poolCase struct {
	windowCase
	isMax, isGradient, countPadding bool
}

func (c poolCase) pooledShape() []int { return c.axes(c.batch, c.channels, c.places()) }

func (c poolCase) resultShape() []int {
	return [][]int{c.pooledShape(), c.imageShape()}[oneIf(c.isGradient)]
}

func (c poolCase) record(r *pipeline.Recorder, x, gradient Tensor) Tensor {
	switch o := (PoolOptions{c.window, c.stride, c.dilation, c.padding, c.last, c.countPadding}); {
	case c.isMax && c.isGradient:
		return MaxPoolGradient(r, x, gradient, o)
	case c.isGradient:
		return MeanPoolGradient(r, gradient, c.size, o)
	case c.isMax:
		return MaxPool(r, x, o)
	default:
		return MeanPool(r, x, o)
	}
}

func (c poolCase) want(x, gradient array) reference {
	sums := newTermSums(c.resultShape())
	for i := range indices(append([]int{c.batch, c.channels}, c.places()...)) {
		var taken [][]int
		pooled, greatest := c.axes(i[0], i[1], i[2:]), math.Inf(-1)
		if x.dtype.isInteger() {
			greatest, _ = x.dtype.row().Range()
		}
		for _, at := range c.tapsAt(i[2:]) {
			index := c.axes(i[0], i[1], at)
			if !c.isMax {
				taken = append(taken, index)
			} else if value := x.at(index...); taken == nil || !math.IsNaN(greatest) && !(value <= greatest) {
				taken, greatest = [][]int{index}, value
			}
		}
		count := float64(len(taken))
		if c.countPadding && !c.isMax {
			count = elementsIn(c.window)
		}
		if c.isMax && !c.isGradient {
			sums.sums[sums.number(pooled)], taken = greatest, nil
		}
		for _, index := range taken {
			if c.isGradient {
				sums.add(index, gradient.at(pooled...)/count)
			} else {
				sums.add(pooled, x.at(index...)/count)
			}
		}
	}
	if c.isMax && !c.isGradient {
		return func(index []int) (float64, float64) { return sums.sums[sums.number(index)], 0 }
	}
	return sums.within(0, []DType{x.dtype, gradient.dtype}[oneIf(c.isGradient)])
}

// check gives x few values, so that windows have ties.
func (c poolCase) check(g rig, dtype DType, l layout) {
	g.t.Helper()
	values := random(1, 6)
	x := g.array(dtype, c.imageShape(), l, func(i []int) float64 { return math.Round(values(i)) })
	if c.isGradient && !dtype.isFloat() {
		dtype = F32
	}
	c.checkOn(g, x, g.array(dtype, c.pooledShape(), l, random(2, 1)))
}

func (c poolCase) checkOn(g rig, x, gradient array) {
	g.t.Helper()
	g.computes(gradient.dtype, c.resultShape(), func(r *pipeline.Recorder) Tensor { return c.record(r, x.Tensor, gradient.Tensor) }, c.want(x, gradient))
}

// everyPool is both pools and their gradients.
func everyPool(w windowCase) []poolCase {
	return []poolCase{{w, true, false, false}, {w, false, false, false}, {w, true, true, false}, {w, false, true, false}}
}
