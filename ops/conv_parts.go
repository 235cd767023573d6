package ops

import (
	"slices"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/exec/plan"
	"github.com/scoria-gpu/scoria/internal/kernel/conv"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/vk"
)

// convolution is one in the widest sense, which covers its gradients.
type convolution struct {
	sliding
	rank int // of space
	// packAxis is that of the image which is adjacent in a repacked one.
	packAxis      int
	mayRoundToF16 bool
}

func (c convolution) record(r *pipeline.Recorder) {
	switch {
	case c.result.isEmpty():
	case c.image.isEmpty() || c.filter.isEmpty():
		Fill(r, c.result, 0)
	default:
		r.Split(c.recordWithin)
	}
}

func (c convolution) recordWithin(r *pipeline.Recorder, limit pipeline.Limit) {
	cut := c.cut(limit, longestSum(r.Info()))
	if result := c.result; cut.sharesSums() && result.dtype != F32 {
		c.result = sumsFor(r, result)
		c.recordWithin(r, limit)
		Copy(r, result, c.result)
		return
	}
	steps := plan.CountParts(cut.whole, cut.part)
	for axis, s := range c.slides {
		steps *= float64(min(s.spacing, int64(cut.part[slidingZ+axis])))
	}
	if !affordsSteps(r, steps, c.image, c.filter) {
		return
	}
	for part := range cut.parts(r, c.sliding) {
		c := c
		c.sliding = part
		c.repacked(r, limit).recordPhases(r, 0, limit)
	}
}

// isDirect is true where no tile would be filled.
func (c convolution) isDirect() bool { return c.result.shape[slidingChannel] <= conv.MostDirectFilters }

// typeOfCopy is f16 where the kernel would round to that anyway.
func (c convolution) typeOfCopy(device vk.Info, t Tensor) DType {
	if (matMulOptions{mayRoundToF16: c.mayRoundToF16}).takesMatrixUnits(device) && !c.isDirect() {
		return F16
	}
	return t.dtype
}

// A GPU's copy of an operand pays if each element then has so many uses.
const convUsesToAlign, convUsesToRound = 256, 1024

// repacked copies an image that a GPU would load an element at a time, or would round many times, to aligned packs of its channels.
func (c convolution) repacked(r *pipeline.Recorder, limit pipeline.Limit) convolution {
	const packLength, shareOfStep = 8, 4
	device := r.Info()
	if device.Type == vk.Software || c.isDirect() || c.image.isEmpty() || c.image.shape[c.packAxis]%packLength != 0 {
		return c
	}
	dtype, elements := c.typeOfCopy(device, c.image), productOfLengths(c.image.shape)
	uses := productOfLengths(c.extent()) / elements
	for _, s := range c.slides {
		uses /= float64(s.spacing)
	}
	pays := uses >= convUsesToAlign && !c.hasPacks(packLength) || uses >= convUsesToRound && dtype.bytes() < c.image.dtype.bytes()
	if !pays || elements*float64(dtype.bytes()) > float64(min(limit.View, limit.Step/shareOfStep)) {
		return c
	}
	order := []int{slidingBatch + slidingChannel - c.packAxis, slidingZ, slidingY, slidingX, slidingGroup, c.packAxis}
	image := temporaryInOrder(r, "a repacked image", dtype, c.image, order)
	Copy(r, image, c.image)
	c.image = image
	return c
}

// recordPhases takes the spacing out of the axes of space from one on, so that nothing is multiplied by the gaps.
// Places that are a spacing apart use the same taps, and make up a plain convolution.
func (c convolution) recordPhases(r *pipeline.Recorder, space int, limit pipeline.Limit) {
	switch {
	case r.Err() != nil:
		return
	case c.image.isEmpty() || c.filter.isEmpty():
		if !c.accumulates {
			Fill(r, c.result, 0)
		}
		return
	case space == spaceAxes:
		c.dispatch(r, limit)
		return
	}
	s, axis := c.slides[space], slidingZ+space
	common := s.spacing
	for rest := max(s.dilation, -s.dilation); rest != 0; {
		common, rest = rest, common%rest
	}
	tapStep := s.spacing / common
	for place := range min(s.spacing, int64(c.result.shape[axis])) {
		first, tap := s.first+place, s.taps*oneIf((s.first+place)%common != 0)
		for ; tap < s.taps && first%s.spacing != 0; tap++ {
			first += s.dilation
		}
		phase := c
		phase.result, phase.filter = c.result.every(axis, int(place), int(s.spacing)), c.filter.every(axis, tap, int(tapStep))
		phase.slides[space] = slide{first / s.spacing, s.step, tapStep * s.dilation / s.spacing, 1, phase.filter.shape[axis]}
		phase.recordPhases(r, space+1, limit)
	}
}

// every views the elements along an axis that are a step apart, from one on.
func (t Tensor) every(axis, start, step int) Tensor {
	t = t.Slice(axis, start, t.shape[axis])
	t.strides = slices.Clone(t.strides)
	t.shape[axis], t.strides[axis] = units.DivideUp(t.shape[axis], step), t.strides[axis]*int64(step)
	return t
}
