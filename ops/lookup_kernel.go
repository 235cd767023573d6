package ops

import (
	"slices"

	"github.com/scoria-gpu/scoria/internal/kernel/expr"
	"github.com/scoria-gpu/scoria/internal/kernel/indexing"
	"github.com/scoria-gpu/scoria/internal/kernel/ir"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
)

// boundLookup is a lookup on its way to a dispatch.
type boundLookup struct {
	lookup
	views []memory.View
	// walked has the shape and the strides of each operand of the kernel's walk.
	walked                    []Tensor
	tableOffset, valuesOffset uint32
	kernelAxes                []indexing.Axis
	params                    ir.Params
}

// bind takes the third binding, if there is one.
func (l lookup) bind(r *pipeline.Recorder, third ...memory.View) boundLookup {
	b, rank := boundLookup{lookup: l, params: recorderOf(r).NewParams()}, l.rank()
	var table, values memory.Range
	table, b.tableOffset = bindSpan(r, l.table)
	values, b.valuesOffset = bindSpan(r, l.values)
	b.views = append([]memory.View{table, values}, third...)
	b.walked = make([]Tensor, indexing.FirstAxis+2*len(l.axes))
	for i := range b.walked {
		b.walked[i] = Tensor{shape: l.values.shape, strides: make([]int64, rank)}
	}
	copy(b.walked[indexing.Table].strides, l.table.strides)
	copy(b.walked[indexing.Values].strides, l.values.strides)

	var starts Tensor
	var offset uint32
	for i, a := range l.axes {
		if i < len(l.starts) {
			var bytes memory.Range
			bytes, offset = bindSpan(r, l.starts[i])
			starts, b.views = l.starts[i], append(b.views, bytes)
		}
		k := a.inKernel(&b.params, l.table.shape[rank+i], l.table.boundStride(rank+i))
		if a.startType != 0 {
			k.Binding, k.Offset = int32(len(b.views)-1), b.params.Add(offset)
			offset += uint32(starts.strides[rank])
			copy(b.walked[indexing.FirstAxis+2*i].strides, starts.strides)
		}
		if a.along >= 0 {
			b.walked[indexing.FirstAxis+2*i+1].strides[a.along] = 1
		}
		b.kernelAxes = append(b.kernelAxes, k)
	}
	return b
}

// inKernel takes how many elements along the axis a dispatch sees.
func (a indexedAxis) inKernel(params *ir.Params, seen int, stride uint32) indexing.Axis {
	k := indexing.Axis{
		Type: a.startType.row(), FromEnd: a.fromEnd && a.startType.row().IsSigned(), IsClamped: a.isClamped,
		IsLong: a.length > indexing.ShortAxis-a.window, Stride: params.Add(stride),
	}
	if a.spacing > 1 {
		k.Spacing, seen = params.Divisor(a.spacing), (seen-1)*a.spacing+1
	}
	k.Shift, k.Extent = k.Number(params, a.shift), k.Number(params, seen)
	if k.FromEnd {
		k.Length = k.Number(params, a.length)
	}
	if k.IsClamped {
		k.Last = k.Number(params, a.length-a.window)
	}
	return k
}

// merged has as few axes in its walk as can be, and shares nothing that a dispatch changes.
func (b boundLookup) merged() boundLookup {
	b.walked = mergeAxes(len(b.walked[0].shape), b.walked...)
	b.kernelAxes, b.params.Words = slices.Clone(b.kernelAxes), slices.Clone(b.params.Words)
	return b
}

func (b boundLookup) count() int {
	count, _ := countElements(b.walked[0].shape)
	return int(count)
}

// isPacked tells whether an operand of a merged walk is whole, aligned items of a width.
func (b boundLookup) isPacked(operand int, offset uint32, width int) bool {
	t := b.walked[operand]
	inner := len(t.shape) - 1
	return t.strides[inner] == 1 && t.shape[inner]%width == 0 && isAlignedTo(width, offset, t.strides[:inner]...)
}

// quads is how many an item of a merged walk can move at once, or zero.
func (b boundLookup) quads() int {
	inner := len(b.walked[0].shape) - 1
	if slices.ContainsFunc(b.walked[indexing.Claims:], func(t Tensor) bool { return t.strides[inner] != 0 }) {
		return 0
	}
	var indexed []int64
	for _, axis := range b.indexedAxes() {
		indexed = append(indexed, int64(b.table.boundStride(axis)))
	}
	const mostQuads, mostBytes = 4, 2 * packBytes
	quads := min(mostQuads, mostBytes/4/int(max(b.table.dtype.bytes(), b.values.dtype.bytes())))
	for ; quads > 0; quads /= 2 {
		if b.isPacked(indexing.Table, b.tableOffset, 4*quads) && b.isPacked(indexing.Values, b.valuesOffset, 4*quads) && isAlignedTo(4*quads, 0, indexed...) {
			break
		}
	}
	return quads
}

// form adds the walk to the parameters.
func (b *boundLookup) form(variant string, quads int) indexing.Lookup {
	shape := b.walked[0].shape
	return indexing.Lookup{
		Variant: variant, Quads: quads, Axes: ir.ListOf(b.kernelAxes), TableType: b.table.dtype.row(), ValuesType: b.values.dtype.row(),
		Count: b.params.Add(uint32(b.count())), TableOffset: b.params.Add(b.tableOffset), ValuesOffset: b.params.Add(b.valuesOffset),
		Walk: expr.NewWalk(&b.params, shape, stridesOf(b.walked, len(shape))),
	}
}
