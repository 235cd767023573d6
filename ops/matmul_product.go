package ops

import (
	"slices"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/exec/plan"
	"github.com/scoria-gpu/scoria/internal/kernel/matmul"
	"github.com/scoria-gpu/scoria/pipeline"
)

// product is a batch of products and their epilogue. Its result is not empty.
type product struct {
	epilogue
	a, b                          factor
	mayRoundToF16, mayRoundToInt8 bool
}

// extent is the lengths of a product's axes: the four of its result, and K.
type extent [matrixAxes + 1]int

const depthAxis = matrixAxes

func (x extent) matrices() int64 { return int64(x[0]) * int64(x[1]) }

// work counts multiplications and additions. It is a float because a broadcast product may be of any size.
func (x extent) work() float64 {
	return 2 * float64(x.matrices()) * float64(x[rowAxis]) * float64(x[columnAxis]) * float64(x[depthAxis])
}

// recordProduct takes factors with at least two axes, whose leading ones broadcast to those of the result.
func recordProduct(r *pipeline.Recorder, e epilogue, a, b Tensor, o matMulOptions) {
	if r.Err() != nil {
		return
	}
	if a.isEmpty() {
		zeroes := newSums(r, e.c.shape...)
		r.Zero(zeroes)
		e.finish(r, zeroes)
		return
	}
	p := product{e, factor{Tensor: a, format: a.dtype}, secondFactor(b), o.mayRoundToF16, o.mayRoundToInt8}
	eachFourAxes(r, p.folded(len(b.shape)-2), func(operands []Tensor) {
		p, last := p, len(operands)-1
		p.epilogue, p.a.Tensor, p.b.Tensor = e.with(operands), operands[last-1], operands[last]
		p.a, p.b = p.a.withLines(r), p.b.withLines(r)
		r.Split(p.recordWithin)
	})
}

// folded returns the epilogue's tensors, a and b with as few batch axes as their strides allow. Those along
// which b stays the same join M.
func (p product) folded(bBatchAxes int) []Tensor {
	outer, matrix := p.c.shape[:len(p.c.shape)-1], p.b.shape[bBatchAxes:]
	a := p.a.spread(slices.Concat(outer, p.a.shape[len(p.a.shape)-1:]))
	b := p.b.repeated(bBatchAxes, 1)
	all := mergeAxes(len(outer), append(p.tensors(), a, b.spread(slices.Concat(outer, matrix)))...)

	second, m := &all[len(all)-1], len(all[0].shape)-2
	if second.strides[m] == 0 {
		second.shape, second.strides = slices.Delete(second.shape, m, m+1), slices.Delete(second.strides, m, m+1)
		return all
	}
	for i, t := range all[:len(all)-1] { // M was 1, and was merged away
		all[i] = t.repeated(m+1, 1)
	}
	return all
}

func newSums(r *pipeline.Recorder, shape ...int) Tensor {
	return newTemporary(r, "the sums of a product", F32, shape...)
}

func (p product) extent() extent {
	c := p.c.shape
	return extent{c[0], c[1], c[rowAxis], c[columnAxis], p.a.shape[columnAxis]}
}

// slice takes the epilogue along as it is, which for a part of K is the caller's to mend.
func (p product) slice(axis, start, end int) product {
	if axis != depthAxis {
		p.epilogue = p.with(sliceAll(p.tensors(), axis, start, end))
	}
	if at := aAxes[axis]; at >= 0 {
		p.a = p.a.slice(at, start, end)
	}
	if at := bAxes[axis]; at >= 0 {
		p.b = p.b.slice(at, start, end)
	}
	return p
}

// These give, for each axis of a product, that of an operand, or -1.
var (
	aAxes = extent{0, 1, rowAxis, -1, columnAxis}
	bAxes = extent{0, 1, -1, rowAxis, columnAxis}
	cAxes = extent{0, 1, rowAxis, columnAxis, -1}
)

func (p product) recordWithin(r *pipeline.Recorder, limit pipeline.Limit) {
	device, whole := r.Info(), p.extent()
	cut := p.cut(limit, longestSum(device))
	part := cut.part
	if !affordsSteps(r, plan.CountParts(whole[:], part[:]), p.a.Tensor, p.b.Tensor) {
		return
	}
	// Sums of a part of K can wait only in f32, and not in the place of an operand.
	if part[depthAxis] < whole[depthAxis] && (p.c.dtype != F32 || p.updatesInPlace()) || len(p.tensors()) > 1 && device.Limits.StorageBindings < matmul.FusedBindings {
		last := p.epilogue
		p.epilogue = epilogue{c: newSums(r, p.c.shape...)}
		p.recordWithin(r, limit)
		last.finish(r, p.c)
		return
	}
	room := p.roomWithin(limit)
	kernel, ok := p.chooseKernel(r, part, room)
	if !ok {
		return
	}
	a, b := p.repacking(kernel, device, room)
	p.a, p.b = p.a.repacked(r, a), p.b.repacked(r, b)
	for p := range cut.parts(p) {
		if splits := p.splits(kernel, room); r.Err() != nil {
			return
		} else if splits > 1 {
			p.dispatchSplit(r, kernel, splits)
		} else {
			p.dispatch(r, kernel, p.extent()[depthAxis])
		}
	}
}

// dispatch shares K out in splits of a depth. If they are several, c has a further axis for them.
func (p product) dispatch(r *pipeline.Recorder, kernel matmul.Kernel, depth int) {
	x, s := p.extent(), newMatMulStep(r, p.c.shape)
	splits := units.DivideUp(x[depthAxis], depth)
	p.bind(s)
	if kernel.TakesInt8() {
		s.params.A, s.a = s.bind(aSlot, p.a.roundedToInt8(r)), p.a.formAs(0)
	} else {
		s.params.A, s.a = p.a.bind(s, aSlot)
	}
	s.params.B, s.b = p.b.bind(s, bSlot)
	s.params.K, s.params.SplitDepth = uint32(x[depthAxis]), uint32(depth)
	s.params.BFirst, s.params.BLineLength = uint32(p.b.first), uint32(p.b.lineLength)
	if splits > 1 {
		s.params.SplitStride = uint32(p.c.strides[matrixAxes])
	}
	s.dispatch(s.shader(kernel), pipeline.Groups(int(kernel.Tiles(x.size()))*splits, 1, 1).WithWork(int64(x.work())))
}

// dispatchSplit gives a device with idle cores more workgroups, and adds their sums up in a second step.
func (p product) dispatchSplit(r *pipeline.Recorder, kernel matmul.Kernel, splits int) {
	k, last := p.extent()[depthAxis], p.epilogue
	depth := units.DivideUp(k, splits*kernel.Depth) * kernel.Depth
	sums := newSums(r, append([]int{units.DivideUp(k, depth)}, p.c.shape...)...)
	sums.shape, sums.strides = append(sums.shape[1:], sums.shape[0]), append(sums.strides[1:], sums.strides[0])
	p.epilogue = epilogue{c: sums}
	p.dispatch(r, kernel, depth)
	last.finish(r, sums)
}
