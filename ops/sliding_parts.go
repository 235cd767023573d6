package ops

import (
	"cmp"
	"iter"
	"math"
	"slices"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/exec/plan"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
)

// sliding is work in which each element of a result comes from a window of an image. Its tensors have the six axes.
type sliding struct {
	result, image Tensor
	// The filter of a convolution and the winners of a max pool are otherwise absent. Winners have the image's shape.
	filter, winners Tensor
	slides          [spaceAxes]slide
	// firstTaps is where a part starts in the window, and accumulates says that the result holds what earlier taps or channels gave.
	firstTaps   [spaceAxes]int
	accumulates bool
}

// The axes of the work are those of the result, and then these, which are summed over.
const (
	summedChannel = slidingAxes + iota
	summedZ
	summedY
	summedX
	slidingWorkAxes
)

// These give, for each axis of the work, that of a tensor, or -1.
var (
	slidingResultAxes = []int{slidingBatch, slidingGroup, slidingChannel, slidingZ, slidingY, slidingX}
	slidingImageAxes  = []int{slidingBatch, slidingGroup, -1, slidingZ, slidingY, slidingX, slidingChannel}
	slidingFilterAxes = []int{-1, slidingGroup, slidingBatch, -1, -1, -1, slidingChannel, slidingZ, slidingY, slidingX}
)

// slidingOrders keep on the device a part of the image and its result, a part of the filter, or what is summed over.
var slidingOrders = [][]int{
	{slidingGroup, slidingBatch, slidingZ, slidingY, slidingX, slidingChannel, summedChannel, summedZ, summedY, summedX},
	{slidingGroup, slidingChannel, slidingBatch, slidingZ, slidingY, slidingX, summedChannel, summedZ, summedY, summedX},
	{slidingGroup, summedChannel, summedZ, summedY, summedX, slidingBatch, slidingZ, slidingY, slidingX, slidingChannel},
}

// mostIndices is what the kernels can count and divide: see shaders/reciprocal.glsl.
const mostIndices = 1 << 30

func (s sliding) extent() []int {
	return append(s.result.Shape(), s.image.shape[slidingChannel], s.slides[0].taps, s.slides[1].taps, s.slides[2].taps)
}

// productOfLengths is a float, because broadcast work may be of any size.
func productOfLengths(lengths []int) float64 {
	product := 1.0
	for _, n := range lengths {
		product *= float64(n)
	}
	return product
}

// turns bounds the loops of an invocation in a part. In the gradient of a pool they go through the windows near four elements.
func (s sliding) turns(part []int) float64 {
	turns := float64(part[summedChannel])
	for axis, along := range s.slides {
		n := int64(part[summedZ+axis])
		if s.filter.isAbsent() && along.dilation < 0 {
			n = min(along.reach(min(part[slidingZ+axis], 4), int(n)), int64(max(s.image.shape[slidingZ+axis], 1)))
		}
		turns *= float64(n)
	}
	return turns
}

// slidingCut is the parts of some sliding work. Its operands are the work's tensors, in their order.
type slidingCut struct {
	cutting
	part []int
}

// cut chooses the parts that keep to a limit and move the fewest bytes, halos included.
func (s sliding) cut(limit pipeline.Limit, longestSum int) *slidingCut {
	c := &slidingCut{cutting: cutting{whole: s.extent(), limit: plan.Limit(limit), orders: slidingOrders}}
	c.add(s.result, slidingResultAxes, true, true)
	for _, image := range s.images() {
		c.add(*image, slidingImageAxes, true, false)
		axes := c.operands[len(c.operands)-1].axes
		for i, a := range axes {
			if space := a.along - slidingZ; space >= 0 && space < spaceAxes {
				axes[i].halo = &cutHalo{s.slides[space], summedZ + space}
			}
		}
	}
	if s.filter.isGiven() {
		c.add(s.filter, slidingFilterAxes, true, false)
	}
	round := c.limit.Split(c.whole, slices.Repeat([]int{1}, slidingWorkAxes), func(part []int) plan.Measure {
		part = c.evened(part)
		m, results, turns := c.measure(part), productOfLengths(part[:slidingAxes]), s.turns(part)
		m.Work, m.Excess = 2*results*turns, plan.Over(turns, float64(longestSum))+plan.Over(results, mostIndices)
		for axis, along := range s.slides {
			m.Excess += plan.Over(float64(along.span(part[slidingZ+axis], part[summedZ+axis])), mostIndices)
		}
		if s.filter.isGiven() { // it may be copied, and a broadcast one then grows
			bytes := float64(s.filter.dtype.bytes()) * float64(part[slidingGroup]) * float64(part[slidingChannel]) * turns
			m.Excess += plan.Over(bytes, float64(max(min(limit.View, limit.Step), wordBytes)))
		}
		if part[slidingGroup] > 1 && part[slidingChannel] < c.whole[slidingChannel] { // the kernels step through the filters of all groups as one
			m.Excess = math.Inf(1)
		}
		return m
	})
	c.part = c.evened(round)
	return c
}

// evened shares out the outer axes of space equally among as many parts, since a short last part would be costed as a whole one.
func (c *slidingCut) evened(part []int) []int {
	part = slices.Clone(part)
	for _, axis := range []int{slidingZ, slidingY} {
		part[axis] = units.DivideUp(c.whole[axis], units.DivideUp(c.whole[axis], part[axis]))
	}
	return part
}

func (s *sliding) images() []*Tensor {
	if s.winners.isGiven() {
		return []*Tensor{&s.image, &s.winners}
	}
	return []*Tensor{&s.image}
}

// sharesSums tells whether several parts go into each element of the result.
func (c *slidingCut) sharesSums() bool {
	return !slices.Equal(c.part[slidingAxes:], c.whole[slidingAxes:])
}

// parts yields them in the order that moves least, until the recording fails.
func (c *slidingCut) parts(r *pipeline.Recorder, s sliding) iter.Seq[sliding] {
	return func(yield func(sliding) bool) {
		order, _ := c.bestOrder(c.part)
		for start, end := range plan.Parts(c.whole, c.part, order) {
			if !affordsSteps(r, plan.CountParts(c.whole, c.part), s.image, s.result) {
				return
			}
			part := s.block(start, end)
			for i, t := range slices.Concat([]*Tensor{&part.result}, part.images(), []*Tensor{&part.filter})[:len(c.operands)] {
				if !t.isEmpty() {
					*t = c.operands[i].served(*t)
				}
			}
			if !yield(part) {
				return
			}
		}
	}
}

// block is a part of the work, with only as much of the image as that reads.
func (s sliding) block(start, end []int) sliding {
	within := func(t Tensor, axes []int) Tensor {
		for along, axis := range axes {
			if axis >= 0 {
				t = t.Slice(axis, start[along], end[along])
			}
		}
		return t
	}
	s.result, s.accumulates = within(s.result, slidingResultAxes), slices.Max(start[slidingAxes:]) > 0
	if s.filter.isGiven() {
		s.filter = within(s.filter, slidingFilterAxes)
	}
	start, end = slices.Clone(start), slices.Clone(end)
	for space, along := range s.slides {
		axis, taps := slidingZ+space, summedZ+space
		along.first += int64(start[axis])*along.step + int64(start[taps])*along.dilation
		along.taps, s.firstTaps[space] = end[taps]-start[taps], start[taps]
		s.slides[space], start[axis], end[axis] = along.cropped(s.result.shape[axis], s.image.shape[axis])
	}
	for _, image := range s.images() {
		*image = within(*image, slidingImageAxes)
	}
	return s
}

// inOrder views a tensor with its axes in another order.
func (t Tensor) inOrder(order []int) Tensor {
	shape, strides := make([]int, len(order)), make([]int64, len(order))
	for i, axis := range order {
		shape[i], strides[i] = t.shape[axis], t.strides[axis]
	}
	t.shape, t.strides = shape, strides
	return t
}

// storedOrder lists the axes from the longest stride to the shortest.
func (t Tensor) storedOrder() []int {
	order := make([]int, len(t.shape))
	for axis := range order {
		order[axis] = axis
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(t.strides[b], t.strides[a]) })
	return order
}

// temporaryInOrder has the shape of a tensor, and lies in memory with its axes in some order.
func temporaryInOrder(r *pipeline.Recorder, label string, dtype DType, like Tensor, order []int) Tensor {
	back := make([]int, len(order))
	for i, axis := range order {
		back[axis] = i
	}
	return newTemporary(r, label, dtype, like.inOrder(order).shape...).inOrder(back)
}

// sumsFor is where the sums of some taps wait for the rest, which they can do only in f32.
func sumsFor(r *pipeline.Recorder, result Tensor) Tensor {
	return temporaryInOrder(r, "the sums of windows", F32, result, result.storedOrder())
}

func (s sliding) bindResult(r *pipeline.Recorder) (_ memory.View, offset uint32) {
	bytes, offset := bindSpan(r, s.result)
	if s.accumulates {
		return bytes, offset
	}
	return asResult(s.result, bytes), offset
}
