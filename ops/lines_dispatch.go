package ops

import (
	"slices"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/internal/kernel/elements"
	"github.com/scoria-gpu/scoria/internal/kernel/expr"
	"github.com/scoria-gpu/scoria/internal/kernel/ir"
	"github.com/scoria-gpu/scoria/internal/kernel/rows"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
)

// mostHeldWords bounds what an invocation loads ahead for each lane of a quad, and mostUnrolledCost the work that it does on that.
const mostHeldWords, mostUnrolledCost = 8, 256

// share chooses a family's kernel, and leaves fewer terms to an invocation the more each takes.
func (t terms) share(r *pipeline.Recorder, f *catalog.Family[rows.Tile], fold rows.Fold) sharing {
	mostQuads := mostCompared
	if fold.IsArithmetic() || f == rows.Scan {
		mostQuads = mostSummed
	}
	if t.arePartials() {
		s := shareLines(r, f, t.outline(), mostQuads)
		s.depth = 1
		return s
	}
	words := 0
	for _, n := range t.source.Nodes {
		words += oneIf(n.Op == expr.Load) * int(units.DivideUp(n.Type.Bytes(), wordBytes))
	}
	s := shareLines(r, f, t.outline(), mostQuads)
	s.depth = max(min(s.depth, mostHeldWords/max(words, 1), mostUnrolledCost/max(expr.Cost(t.source.Nodes), 1)), 1)
	return s
}

// outline has as many lines as the terms, of the same length, which lie as the innermost ones of the lead do. It has no memory.
func (t terms) outline() Tensor {
	inner := t.shape[t.kept-1]
	x := Tensor{shape: []int{1, t.lineCount() / inner, inner, t.lineLength()}, strides: make([]int64, lineAxis+1)}
	if t.lead >= 0 {
		strides := t.operands[t.lead].strides
		x.strides[lineAxis-1], x.strides[lineAxis] = strides[t.kept-1], strides[len(t.shape)-1]
	}
	return x
}

// lineDispatch gathers the operands and numbers of one dispatch of a form of package rows.
type lineDispatch struct {
	r *pipeline.Recorder
	terms
	sharing
	params ir.Params
	views  []memory.View
	// bound describes the operands of the terms, and starts has the strides from line to line of those and of the sides.
	bound  []elements.Operand
	starts [][]int64
}

func (t terms) bind(r *pipeline.Recorder, s sharing) *lineDispatch {
	d := &lineDispatch{r: r, terms: t, sharing: s, params: recorderOf(r).NewParams()}
	for i, operand := range t.operands {
		o, offset := d.add(operand, false)
		if !t.arePartials() {
			o.Access = t.accessAlong(operand, offset)
		}
		if operand.isIndex() {
			o.Type = t.source.Operands[i].Type
		}
		d.bound = append(d.bound, o)
	}
	return d
}

// add binds an operand, and gives its offset in the binding. A result is one whose elements are all written and not read.
func (d *lineDispatch) add(t Tensor, isResult bool) (o elements.Operand, offset uint32) {
	o, offset = elements.Operand{Binding: -1, Type: t.dtype.row()}, uint32(t.offset)
	if t.isIndex() {
		o.OffsetHigh = d.params.Add(uint32(t.offset >> 32))
	} else {
		var bytes memory.Range
		bytes, offset = bindSpan(d.r, t)
		if o.Binding, d.views = int8(len(d.views)), append(d.views, bytes); isResult {
			d.views[o.Binding] = asResult(t, bytes)
		}
	}
	o.Offset, d.starts = d.params.Add(offset), append(d.starts, t.strides[:d.kept])
	return o, offset
}

// accessAlong says how the quads of a line lie in an operand of the terms' shape.
func (t terms) accessAlong(operand Tensor, offset uint32) elements.Access {
	inner, strides := len(t.shape)-1, make([]int64, len(t.shape))
	for axis := range strides {
		strides[axis] = int64(operand.boundStride(axis))
	}
	switch {
	case !slices.ContainsFunc(strides[t.kept:], func(stride int64) bool { return stride != 0 }):
		return elements.Single
	case t.shape[inner]%4 != 0:
		return elements.Scattered
	case strides[inner] == 0:
		return elements.Repeated
	case strides[inner] == 1 && !operand.isIndex() && isAlignedTo(4, offset, strides[:inner]...):
		return elements.Packed
	}
	return elements.Scattered
}

// side binds a tensor that has the lines of the terms, and then an axis along them.
func (d *lineDispatch) side(t Tensor, isResult bool) rows.Side {
	o, offset := d.add(t, isResult)
	if slices.Equal(t.shape, d.shape) && d.accessAlong(t, offset) == elements.Packed {
		o.Access = elements.Packed
	}
	return rows.Side{Operand: o, Step: d.params.Stride(t.boundStride(d.kept)), Number: len(d.starts) - 1}
}

// lines comes after all sides.
func (d *lineDispatch) lines() rows.Lines {
	params, size := &d.params, d.lineLength()
	l := rows.Lines{
		Variant: d.variant.String(), Invocations: d.invocations, Team: d.team, Depth: d.depth, HasSubgroups: d.variant.Uses(catalog.SubgroupArithmetic),
		Teams: params.Add(uint32(d.lineCount() * d.pieces)), Size: params.Add(uint32(size)), Span: params.Add(uint32(d.span)),
		IsCut: d.pieces > 1, IsRagged: size%4 != 0 && !d.arePartials(),
	}
	if l.IsCut {
		l.Count = params.Divisor(d.lineCount())
	}
	along := make([][]int64, len(d.operands))
	for i, t := range d.operands {
		along[i] = t.strides[d.kept:len(d.shape)]
	}
	l.Starts, l.Along = expr.NewWalk(params, d.shape[:d.kept], d.starts), expr.NewWalk(params, d.shape[d.kept:], along)
	if l.Terms.Operands = ir.ListOf(d.bound); !d.arePartials() {
		l.Terms.Nodes = expr.Encode(d.source.Nodes, params)
	}
	return l
}

func (d *lineDispatch) dispatch(form ir.Form) {
	var work int64
	if !d.arePartials() {
		work = mapping{Map: d.source}.work(int64(countOf(d.shape)))
	}
	recorderOf(d.r).DispatchForm(form, units.DivideUp(d.lineCount()*d.pieces, d.invocations/d.team), work, d.params, d.views...)
}
