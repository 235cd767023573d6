package ops

import (
	"math"
	"slices"
	"sync/atomic"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/exec/fuse"
	"github.com/scoria-gpu/scoria/internal/exec/record"
	"github.com/scoria-gpu/scoria/internal/kernel/elements"
	"github.com/scoria-gpu/scoria/internal/kernel/expr"
	"github.com/scoria-gpu/scoria/internal/kernel/ir"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
)

// mapping is a map on its way to dispatches. Its methods take parts of the operands, in the map's order.
type mapping struct {
	*fuse.Map
	sweep int32 // see plan.Access
}

// sweeps numbers the mappings. One that comes to zero only misses an update in place.
var sweeps atomic.Int32

// recordMap records element-wise work as it is after fusion.
func recordMap(r *pipeline.Recorder, m *fuse.Map) {
	operands, lead := operandsOf(m), m.Results[0].Operand
	if m.IsCopy() {
		r.Copy(operands[lead], operands[1-lead]) // which is free if the source's producer can write there
		return
	}
	operands = inMemoryOrderOf(operands, lead)
	job := mapping{m, sweeps.Add(1)}
	splitOperands(r, len(operands[0].shape), operands, func(r *pipeline.Recorder, parts []Tensor, _ []int) { job.recordPart(r, parts) })
}

// splitOperands is splitTiles for the operands of a map, among which may be indices.
func splitOperands(r *pipeline.Recorder, axes int, operands []Tensor, body partBody) {
	splitTiles(r, axes, slices.DeleteFunc(slices.Clone(operands), Tensor.isIndex), func(r *pipeline.Recorder, parts []Tensor, start []int) {
		end := slices.Clone(start)
		for axis := range end {
			end[axis] += parts[0].shape[axis]
		}
		for i, t := range operands {
			if t.isIndex() {
				parts = slices.Insert(slices.Clone(parts), i, t.block(start, end))
			}
		}
		body(r, parts, start)
	})
}

func (t Tensor) isIndex() bool { return t.buffer == nil }

// inMemoryOrderOf gives operands the fewest axes with which one of them is walked from its start to its end.
func inMemoryOrderOf(operands []Tensor, lead int) []Tensor {
	rank := len(operands[lead].shape)
	for axis := range rank {
		rest := operands[lead].strides[axis:]
		if widest := slices.Index(rest, slices.Max(rest)); widest > 0 {
			operands = transposeAll(operands, axis, axis+widest)
		}
	}
	return mergeAxes(rank, operands...)
}

func transposeAll(tensors []Tensor, first, second int) []Tensor {
	turned := make([]Tensor, len(tensors))
	for i, t := range tensors {
		turned[i] = t.Transpose(first, second)
	}
	return turned
}

// recordPart takes apart what one dispatch cannot do.
func (job mapping) recordPart(r *pipeline.Recorder, operands []Tensor) {
	operands = mergeAxes(len(operands[0].shape), operands...)
	length := operands[0].shape[0]
	cutAt := func(at int) {
		job.recordPart(r, sliceAll(operands, 0, 0, at))
		job.recordPart(r, sliceAll(operands, 0, at, length))
	}
	count, _ := countElements(operands[0].shape)
	isTooLong := func(t Tensor) bool { return t.isIndex() && t.Range().Size > math.MaxUint32 }
	atEnd := slices.IndexFunc(job.Results, func(result fuse.Result) bool { return endsInsideWord(operands[result.Operand]) })
	switch {
	case r.Err() != nil:
	case count > math.MaxInt32 || slices.ContainsFunc(operands, isTooLong):
		cutAt(length / 2)
	case atEnd >= 0:
		i := job.Results[atEnd].Operand
		if whole := length - inLastWord(operands[i]); whole > 0 {
			cutAt(whole)
		} else {
			job.recordLastWord(r, operands, i)
		}
	case len(job.Nodes) <= mostTurnedNodes && crossingAxis(operands, job.Results[0].Operand) >= 0:
		job.dispatchTurned(r, operands)
	default:
		job.dispatch(r, operands)
	}
}

// inLastWord counts the steps along the first axis that are taken off a tensor that [endsInsideWord].
func inLastWord(t Tensor) int {
	if span := t.Range(); len(t.shape) == 1 && t.isContiguous() {
		return int((span.Offset + span.Size) % wordBytes / t.dtype.bytes())
	}
	return 1
}

// recordLastWord has a copy store the few elements of a result that no kernel may touch.
func (job mapping) recordLastWord(r *pipeline.Recorder, operands []Tensor, result int) {
	dst := operands[result]
	operands[result] = newTemporary(r, "the last elements of a buffer", dst.dtype, dst.shape...)
	last := operands[result]
	if job.isLoaded(result) {
		r.Copy(last, dst)
	}
	job.recordPart(r, operands)
	r.Copy(dst, last)
}

func (job mapping) isLoaded(operand int) bool {
	return slices.ContainsFunc(job.Nodes, func(n expr.Node) bool { return (n.Op == expr.Load || n.Op == expr.Index) && n.Bits == uint64(operand) })
}

// bound is the operands of one dispatch.
type bound struct {
	views    []memory.View
	operands []elements.Operand
	offsets  []uint32 // in the bindings
}

func (job mapping) bind(r *pipeline.Recorder, operands []Tensor, params *ir.Params) (b bound) {
	b.operands, b.offsets = make([]elements.Operand, len(operands)), make([]uint32, len(operands))
	for i, t := range operands {
		o := &b.operands[i]
		*o = elements.Operand{Binding: -1, Type: job.Operands[i].Type, IsLoaded: job.isLoaded(i), Result: int32(job.ResultIn(i))}
		if t.isIndex() {
			o.Offset, o.OffsetHigh = params.Add(uint32(t.offset)), params.Add(uint32(t.offset>>32))
			continue
		}
		bytes, offset := bindSpan(r, t)
		promise := record.Promise{View: bytes, Once: o.Result < 0 && t.isContiguous()}
		if !o.IsLoaded {
			promise = asResult(t, bytes)
		}
		o.Binding, o.Offset, b.offsets[i], b.views = int8(len(b.views)), params.Add(offset), offset, append(b.views, promise)
	}
	lead := job.Results[0].Operand
	for i, t := range operands {
		if dst, at := operands[lead], b.operands[i].Binding; at >= 0 && b.offsets[i] == b.offsets[lead] && t.dtype.bytes() == dst.dtype.bytes() && slices.Equal(t.strides, dst.strides) {
			promise := b.views[at].(record.Promise)
			promise.Sweep = job.sweep
			b.views[at] = promise
		}
	}
	return b
}

func (job mapping) expression(b bound, params *ir.Params) elements.Expression {
	return elements.Expression{Nodes: expr.Encode(job.Nodes, params), Operands: ir.ListOf(b.operands)}
}

// work is declared only for an expression that takes longer than its memory does.
func (job mapping) work(count int64) int64 {
	const costOfAnyKernel = 64
	if cost := expr.Cost(job.Nodes); cost > costOfAnyKernel {
		return count * int64(cost)
	}
	return 0
}

// accessTo classifies an operand for items of a width, where offset is that in its binding.
func accessTo(t Tensor, offset uint32, width int) elements.Access {
	t = mergeAxes(len(t.shape), t)[0]
	inner := len(t.shape) - 1
	switch {
	case inner > 0 && t.shape[inner]%width != 0:
		return elements.Scattered
	case t.strides[inner] == 0 && inner == 0:
		return elements.Single
	case t.strides[inner] == 0:
		return elements.Repeated
	case t.strides[inner] == 1 && !t.isIndex() && isAlignedTo(width, offset, t.strides[:inner]...):
		return elements.Packed
	}
	return elements.Scattered
}

// classify reports whether no operand is scattered.
func (b bound) classify(operands []Tensor, width int) (isWide bool) {
	isWide = true
	for i, t := range operands {
		b.operands[i].Access = accessTo(t, b.offsets[i], width)
		isWide = isWide && b.operands[i].Access != elements.Scattered
	}
	return isWide
}

func stridesOf(operands []Tensor, axes int) [][]int64 {
	strides := make([][]int64, len(operands))
	for i, t := range operands {
		strides[i] = t.strides[:axes]
	}
	return strides
}

func (job mapping) dispatch(r *pipeline.Recorder, operands []Tensor) {
	family, shape := elements.Plain, operands[0].shape
	if expr.HasCurves(job.Nodes) {
		family = elements.Curves
	}
	v, ok := family.ChooseFirst(r, operands[job.Results[0].Operand].dtype.String())
	if !ok {
		return
	}
	count, _ := countElements(shape)
	params := recorderOf(r).NewParams()
	form := elements.FlatForm{Variant: v.String(), Tile: v.Tile, Count: params.Add(uint32(count)), Quads: 2, IsRagged: count%4 != 0}
	form.Walk = expr.NewWalk(&params, shape, stridesOf(operands, len(shape)))
	b := job.bind(r, operands, &params)
	hasNarrow := slices.ContainsFunc(operands, func(t Tensor) bool { return t.dtype.bytes() < wordBytes })
	if !hasNarrow || count%8 != 0 || !b.classify(operands, 8) {
		form.Quads = 1
		b.classify(operands, 4)
	}
	form.Expression = job.expression(b, &params)
	groups := units.DivideUp(count, int64(v.Tile.Invocations*v.Tile.Items*4*form.Quads))
	recorderOf(r).DispatchForm(form, int(groups), job.work(count), params, b.views...)
}
