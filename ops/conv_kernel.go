package ops

import (
	"cmp"
	"slices"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/internal/kernel/conv"
	"github.com/scoria-gpu/scoria/internal/kernel/matmul"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/vk"
)

// convParams are the push constants of shaders/conv_params.glsl.
type convParams struct {
	WindowLengths [spaceAxes]uint32
	Windows       uint32
	DepthLengths  [spaceAxes]uint32
	K             uint32
	Size          [spaceAxes]uint32
	Filters       uint32
	First         [spaceAxes]uint32
	Groups        uint32
	ImageStrides  [spaceAxes]uint32
	SplitDepth    uint32
	ResultStrides [spaceAxes]uint32
	ResultBatch   uint32

	ImageOffset, ImageBatch, ImageChannel, ImageGroup    uint32
	ResultOffset, ResultFilter, FilterOffset, FilterLine uint32
}

// firstStepConstant is the id of STEP_X, which leaves room for the constants of a product's tile.
const firstStepConstant = 40

// convStep is one dispatch of a convolution with no spacing.
type convStep struct {
	convolution
	convLayout
	matrix                      filterMatrix
	groups, filters, windows, k int
	windowsAreRows              bool
}

func (c convolution) dispatch(r *pipeline.Recorder, limit pipeline.Limit) {
	s := convStep{convolution: c, convLayout: c.layout(), groups: c.result.shape[slidingGroup], filters: c.result.shape[slidingChannel]}
	s.windows, s.k = int(productOfLengths(c.result.inOrder(s.windowAxes()).shape)), int(productOfLengths(c.filter.shape[slidingChannel:]))
	if c.isDirect() {
		s.dispatchDirect(r, limit)
	} else {
		s.dispatchTiled(r, limit)
	}
}

// inFactorOrder puts what goes with the image and with the filter in the order of the product's factors.
func inFactorOrder[T any](s convStep, image, filter T) (a, b T) {
	if s.windowsAreRows {
		return image, filter
	}
	return filter, image
}

func (s convStep) dispatchTiled(r *pipeline.Recorder, limit pipeline.Limit) {
	device := r.Info()
	s.windowsAreRows = s.result.strides[slidingChannel] < s.result.leastStride(s.windowAxes()...)
	dtype := s.typeOfCopy(device, s.filter)
	s.matrix = s.filterMatrix(r, dtype, true, dtype.bytes() < s.filter.dtype.bytes() && s.windows >= convUsesToRound)
	if r.Err() != nil {
		return
	}
	gathersElements := !s.hasPacks(s.image.dtype.valuesInPack())
	problem := conv.Problem{WindowsAreRows: s.windowsAreRows, GathersElements: gathersElements, Problem: matmul.Problem{
		Size: matmul.Size{Matrices: int64(s.groups), K: s.k}, LinesAlongK: s.matrix.alongK && (s.imageAlongK || gathersElements),
		MayRoundToF16: s.mayRoundToF16 || s.image.dtype == F16 && s.matrix.dtype == F16,
	}}
	problem.M, problem.N = inFactorOrder(s, s.windows, s.filters)
	problem.A, problem.B = inFactorOrder(s, s.image.dtype.asFactor(), s.matrix.dtype.asFactor())
	depthOf := func(kernel conv.Kernel) int {
		return units.RoundUp(units.DivideUp(s.k, s.splitsWithin(kernel.Splits(problem.Size), limit)), kernel.Depth)
	}
	job := problem.Job(device)
	job.Shader = func(v matmul.Variant) pipeline.Shader {
		kernel := problem.Fit(device, v)
		step, _ := s.splitTo(r, depthOf(kernel))
		return step.withSteps(step.tiledShader(kernel))
	}
	v, ok := conv.Tiled.Choose(r, job)
	if !ok {
		return
	}
	kernel := problem.Fit(device, v)
	s.inSplits(r, depthOf(kernel), s.windowsAreRows, func(s convStep, splits int) (pipeline.Shader, pipeline.Grid) {
		return s.tiledShader(kernel), pipeline.Groups(int(kernel.Tiles(problem.Size))*splits, 1, 1)
	})
}

func (s convStep) tiledShader(kernel conv.Kernel) pipeline.Shader {
	run := s.image.dtype.valuesInPack()
	if kernel.TakesF16() {
		run = F16.valuesInPack()
	}
	inPacks := s.hasPacks(run)
	a, b := inFactorOrder(s,
		[]int{int(s.image.dtype), oneIf(s.imageAlongK || !inPacks), oneIf(inPacks)},
		[]int{int(s.matrix.dtype), oneIf(s.matrix.alongK), oneIf(s.matrix.hasLinesOf(s.matrix.dtype.valuesInPack(), s.groups))})
	return kernel.Shader(slices.Concat(s.constants(kernel.Invocations(), slidingChannel), []int{kernel.Pending()}, a, b))
}

func (s convStep) dispatchDirect(r *pipeline.Recorder, limit pipeline.Limit) {
	const invocationsInCore, leastDepth = 2048, 64
	device := r.Info()
	s.windowsAreRows = s.image.leastStride(slidingGroup) < s.image.spaceStride()
	s.matrix = s.filterMatrix(r, s.filter.dtype, !s.windowsAreRows, s.windowsAreRows && device.Type != vk.Software && s.windows >= convUsesToRound)
	v, ok := conv.Direct.ChooseFirst(r, "")
	if !ok {
		return
	}
	rows, columns := inFactorOrder(s, s.windows, s.groups*s.filters)
	items := rows * units.DivideUp(columns, 4)
	splits := max(min(int(catalog.WorkgroupsToFill(device))*invocationsInCore/items, s.k/leastDepth), 1)
	s.inSplits(r, units.DivideUp(s.k, s.splitsWithin(splits, limit)), true, func(s convStep, splits int) (pipeline.Shader, pipeline.Grid) {
		return v.Specialized(append(s.constants(v.Tile.Invocations, slidingGroup, slidingChannel), oneIf(splits > 1),
			int(s.image.dtype), oneIf(splits > 1 && !s.windowsAreRows && s.imageAlongK),
			oneIf(s.windowsAreRows && s.filters == 1 && s.image.hasRunsAlong(4, slidingGroup)),
			int(s.matrix.dtype), oneIf(s.matrix.alongK), oneIf(s.windowsAreRows && !s.matrix.alongK && s.matrix.hasLinesOf(4, 1)),
		)...), pipeline.Items(items * splits)
	})
}

// constants are the first of any kernel. Its filters are counted along some axes of the result.
func (s convStep) constants(invocations int, filterAxes ...int) []int {
	_, columnAxes := inFactorOrder(s, s.windowAxes(), filterAxes)
	return []int{
		invocations, int(s.result.dtype), oneIf(s.result.hasRunsAlong(4, columnAxes...)), oneIf(s.accumulates),
		oneIf(s.windowsAreRows), s.rank, oneIf(s.batchFirst), oneIf(s.channelsFirst),
	}
}

// withSteps leaves out a dilation that one tap does not follow, so that more steps share a pipeline.
func (s convStep) withSteps(shader pipeline.Shader) pipeline.Shader {
	for i := range uint32(spaceAxes) {
		along := s.slides[spaceAxes-1-i]
		shader.Constants[firstStepConstant+i] = uint32(along.step)
		shader.Constants[firstStepConstant+spaceAxes+i] = uint32(along.dilation * int64(oneIf(along.taps > 1)))
	}
	return shader
}

// splitsWithin is as many of some splits of k as there is room for the sums of.
func (s convStep) splitsWithin(splits int, limit pipeline.Limit) int {
	bytes := int64(s.groups) * int64(s.filters) * int64(s.windows) * wordBytes
	return int(max(min(int64(splits), min(limit.View, limit.Step/4, mostIndices)/bytes), 1))
}

// splitTo returns the step that shares out k in splits of a depth. If they are several, its result is the first of their sums.
func (s convStep) splitTo(r *pipeline.Recorder, depth int) (_ convStep, sums Tensor) {
	if depth >= s.k {
		return s, sums
	}
	order := []int{0}
	for _, axis := range s.result.storedOrder() {
		order = append(order, 1+axis)
	}
	sums = temporaryInOrder(r, "the sums of a convolution", F32, s.result.repeated(0, units.DivideUp(s.k, depth)), order)
	s.result, s.accumulates = sums, false
	s.result.shape, s.result.strides = sums.shape[1:], sums.strides[1:]
	return s, sums
}

// inSplits dispatches a kernel, and adds up the sums of its splits.
func (s convStep) inSplits(r *pipeline.Recorder, depth int, imageIsFirst bool, kernel func(s convStep, splits int) (pipeline.Shader, pipeline.Grid)) {
	step, sums := s.splitTo(r, depth)
	p, image, filter, result := step.bind(r)
	p.SplitDepth = uint32(depth)
	if sums.isGiven() {
		all, _ := bindSpan(r, sums)
		result = asResult(sums, all)
	}
	if !imageIsFirst {
		image, filter = filter, image
	}
	shader, grid := kernel(step, units.DivideUp(s.k, depth))
	r.Dispatch(r.Load(step.withSteps(shader)), grid.WithWork(2*int64(productOfLengths(s.extent()))), p, image, filter, result)
	if sums.isAbsent() || r.Err() != nil {
		return
	}
	stored := s.result.inOrder(s.result.storedOrder())
	total := Sum(r, sums.inOrder(sums.storedOrder()).Reshape(sums.shape[0], -1), 0).Reshape(stored.shape...)
	if s.accumulates {
		total = Add(r, total, stored)
	}
	Copy(r, stored, total)
}

func (s convStep) bind(r *pipeline.Recorder) (p convParams, image, filter, result memory.View) {
	p = convParams{
		Windows: uint32(s.windows), K: uint32(s.k), Filters: uint32(s.filters), Groups: uint32(s.groups),
		WindowLengths: s.countedLengths(s.result, s.windowAxes()), DepthLengths: s.countedLengths(s.filter, s.depthAxes()),
		ImageBatch: s.image.boundStride(slidingBatch), ImageChannel: s.image.boundStride(slidingChannel), ImageGroup: s.image.boundStride(slidingGroup),
		ResultBatch: s.result.boundStride(slidingBatch), FilterLine: s.matrix.lineStride(),
		ResultFilter: cmp.Or(s.result.boundStride(slidingChannel), s.result.boundStride(slidingGroup)),
	}
	for i := range spaceAxes {
		axis := slidingX - i
		p.Size[i], p.First[i] = uint32(s.image.shape[axis]), uint32(s.slides[axis-slidingZ].first)
		p.ImageStrides[i], p.ResultStrides[i] = s.image.boundStride(axis), s.result.boundStride(axis)
	}
	image, p.ImageOffset = bindSpan(r, s.image)
	filter, p.FilterOffset = bindSpan(r, s.matrix.Tensor)
	result, p.ResultOffset = s.bindResult(r)
	return p, image, filter, result
}

// countedLengths are those of the first axes that are counted through, without those that only fill up space.
func (s convStep) countedLengths(t Tensor, axes []int) [spaceAxes]uint32 {
	lengths := []uint32{}
	for _, axis := range slices.Backward(axes) {
		if axis < slidingZ || axis > slidingX-s.rank {
			lengths = append(lengths, uint32(t.shape[axis]))
		}
	}
	return [spaceAxes]uint32(append(lengths, 1))
}
