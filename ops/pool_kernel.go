package ops

import (
	"slices"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/kernel/conv"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
)

// poolKind is what a pool makes of each window.
type poolKind uint8

const (
	poolToSum  poolKind = iota
	poolToMean          // of the taps inside the image
	poolToGreatest
	poolToWinner // two words that name the tap with the greatest element
	poolToGradient
)

// pooling is a pool or its gradient, with each channel as a group.
type pooling struct {
	sliding
	kind   poolKind
	scale  float32        // of sums
	window [spaceAxes]int // all of it
}

func newPooling(kind poolKind, result, image Tensor, slides [spaceAxes]slide) pooling {
	return pooling{sliding{result: result, image: image, slides: slides}, kind, 1, [...]int{slides[0].taps, slides[1].taps, slides[2].taps}}
}

func (p pooling) record(r *pipeline.Recorder) {
	if !p.result.isEmpty() {
		r.Split(p.recordWithin)
	}
}

func (p pooling) maximises() bool { return p.kind == poolToGreatest || p.kind == poolToWinner }

func (p pooling) recordWithin(r *pipeline.Recorder, limit pipeline.Limit) {
	cut := p.cut(limit, longestSum(r.Info()))
	switch result := p.result; {
	case cut.sharesSums() && p.kind == poolToMean:
		p.result, p.kind = sumsFor(r, result), poolToSum
		p.recordWithin(r, limit)
		Copy(r, result, Div(r, p.result, tapCounts(r, result, p.image, p.slides)))
	case cut.sharesSums() && !p.maximises() && result.dtype != F32:
		p.result = sumsFor(r, result)
		p.recordWithin(r, limit)
		Copy(r, result, p.result)
	default:
		for part := range cut.parts(r, p.sliding) {
			p.sliding = part
			p.dispatch(r)
		}
	}
}

// tapCounts returns, for each place of a result, how many taps lie inside the image, or 1 if none does.
func tapCounts(r *pipeline.Recorder, result, image Tensor, slides [spaceAxes]slide) Tensor {
	plane := func(t Tensor) []int { return append([]int{1, 1, 1}, t.shape[slidingZ:]...) }
	one, counts := Full(r, F32, 1), newTemporary(r, "the counts of taps", F32, plane(result)...)
	newPooling(poolToSum, counts, one.spread(plane(image)), slides).record(r)
	return Maximum(r, counts, one)
}

// poolView and poolParams are the push constants of shaders/pool.glsl.
type poolView struct{ Offset, Batch, Channel, Z, Y, X uint32 }

type poolParams struct {
	Size                    [spaceAxes]int32
	Items                   uint32
	First                   [spaceAxes]int32
	FirstTap                uint32
	Lengths                 [spaceAxes]uint32
	Channels                uint32
	Source, Result, Winners poolView
	Scale                   float32
}

func poolViewOf(t Tensor, offset uint32) poolView {
	return poolView{offset, t.boundStride(slidingBatch), t.boundStride(slidingGroup), t.boundStride(slidingZ), t.boundStride(slidingY), t.boundStride(slidingX)}
}

func (p pooling) dispatch(r *pipeline.Recorder) {
	family, laneAxis := conv.Pool, slidingX
	if p.kind == poolToGradient {
		family = conv.PoolGradient
	}
	v, ok := family.ChooseFirst(r, "")
	if !ok {
		return
	}
	if p.result.leastStride(slidingGroup) < p.result.leastStride(slidingX) {
		laneAxis = slidingGroup
	}
	quads := p.result.Shape()
	quads[laneAxis] = units.DivideUp(quads[laneAxis], 4)
	params := poolParams{
		Items: uint32(productOfLengths(quads)), Channels: uint32(p.result.shape[slidingGroup]), Scale: p.scale,
		FirstTap: uint32((p.firstTaps[0]*p.window[1]+p.firstTaps[1])*p.window[2] + p.firstTaps[2]),
	}
	var taps, strides, dilations []int
	for i := range spaceAxes {
		axis, s := slidingX-i, p.slides[spaceAxes-1-i]
		params.Lengths[i] = uint32(p.result.shape[axis])
		if !p.image.isEmpty() { // or the kernel reads nothing
			params.Size[i], params.First[i] = int32(p.image.shape[axis]), int32(s.first)
		}
		taps, strides, dilations = append(taps, s.taps), append(strides, int(s.step*s.spacing)), append(dilations, int(max(s.dilation, -s.dilation)))
	}
	result, offset := p.bindResult(r)
	params.Result = poolViewOf(p.result, offset)
	bind := func(t Tensor) (memory.View, poolView) {
		if t.isAbsent() || t.isEmpty() {
			return spareBinding(result), poolView{}
		}
		bytes, offset := bindSpan(r, t)
		return bytes, poolViewOf(t, offset)
	}
	views := []memory.View{nil, result, nil}
	views[0], params.Source = bind(p.image)
	views[2], params.Winners = bind(p.winners)

	hasWinners := oneIf(p.kind == poolToWinner || p.winners.isGiven())
	kernel := v.Load(r, slices.Concat([]int{
		v.Tile.Invocations, int(p.image.dtype), int(p.result.dtype), oneIf(laneAxis == slidingGroup),
		oneIf(laneAxis == slidingGroup && p.image.hasRunsAlong(4, laneAxis)), oneIf(p.result.hasRunsAlong(4, laneAxis)),
		oneIf(p.accumulates), oneIf(p.maximises()), hasWinners, oneIf(p.kind == poolToMean),
	}, taps, strides, dilations, []int{hasWinners * p.window[2], hasWinners * p.window[1] * p.window[2]})...)
	work := 2 * productOfLengths(p.result.shape) * p.turns(p.extent())
	r.Dispatch(kernel, pipeline.Items(int(params.Items)).WithWork(int64(work)), params, views[:2+oneIf(p.kind == poolToGradient)]...)
}
