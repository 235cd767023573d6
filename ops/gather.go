package ops

import (
	"errors"
	"fmt"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/exec/plan"
	"github.com/scoria-gpu/scoria/internal/kernel/indexing"
	"github.com/scoria-gpu/scoria/pipeline"
)

// Gather picks along a table's first axis by indices of any integer type. The result has the indices' axes, then the
// table's others, and the table's type; from a quantised table it is F32. An index out of range gives zeros.
func Gather(r *pipeline.Recorder, table, indices Tensor) Tensor {
	dtype := table.dtype
	if dtype.isQuantised() {
		dtype = F32
	}
	return GatherAs(r, table, indices, dtype)
}

// GatherAs is [Gather] with the result converted to a float type in the same pass, as an embedding lookup wants it.
func GatherAs(r *pipeline.Recorder, table, indices Tensor, dtype DType) Tensor {
	return operation(r, "Gather", []Tensor{table, indices}, func() (Tensor, error) {
		index, shape, err := firstAxisIndex(table, indices)
		switch {
		case err != nil:
			return Tensor{}, err
		case !dtype.row().IsFloat() && (dtype != table.dtype || dtype.isQuantised()):
			return Tensor{}, fmt.Errorf("it cannot convert to %v, which is not a float type", dtype)
		case dtype != table.dtype && (dtype == F64 || table.dtype == F64) && needFloat64(r) != nil:
			return Tensor{}, needFloat64(r)
		case table.dtype.isQuantised() && table.rowAxis() != 0:
			return Tensor{}, errors.New("a quantised table cannot be transposed")
		case table.dtype.isQuantised():
			return gatherQuantised(r, table, indices, dtype, shape)
		}
		result, err := gatherAt(r, "Gather", table, dtype, index)
		return result.Reshape(shape...), err
	})
}

// GatherAt picks elements of a table of any plain type by an index for each of some axes.
//
// The indices broadcast with each other and with the table, whose indexed axes count as having the length 1. That gives
// the shape of the result. Each of its elements comes from the same place in the table, but that along an indexed axis
// the index there gives the coordinate. So for a matrix, Index{Axis: 1, At: at} gives table[i, at[i, j]] at [i, j].
// An at of shape [1, n] then picks n whole columns, and one of [rows, 1] an element of each row.
func GatherAt(r *pipeline.Recorder, table Tensor, indices ...Index) Tensor {
	return operation(r, "GatherAt", append([]Tensor{table}, tensorsOf(indices)...), func() (Tensor, error) {
		return gatherAt(r, "GatherAt", table, table.dtype, indices...)
	})
}

func gatherAt(r *pipeline.Recorder, name string, table Tensor, dtype DType, indices ...Index) (Tensor, error) {
	l, err := newLookup(table, indices)
	if err != nil {
		return Tensor{}, err
	}
	if l.values, err = newResult(r, name, dtype, l.values.shape...); err != nil || l.values.isEmpty() {
		return l.values, err
	}
	if table.isEmpty() {
		r.Zero(l.values.buffer)
		return l.values, nil
	}
	own := axesUpTo(l.rank())
	bounds := func(part []int, m *plan.Measure) { m.Excess = plan.Over(countAlong(part, own...), mostLookedUp) }
	l.withinBindings(r, 2).split(r, false, bounds, func(r *pipeline.Recorder, part lookup, isFirst bool) {
		form := indexing.GatherForm{Missing: indexing.Kept}
		if isFirst {
			form.Missing = indexing.Zeroed
		}
		part.bind(r).gather(r, form)
	})
	return l.values, nil
}

// gather takes a form that says what becomes of missing elements.
func (b boundLookup) gather(r *pipeline.Recorder, form indexing.GatherForm) {
	v, ok := indexing.Gather.ChooseFirst(r, "all")
	if !ok {
		return
	}
	b = b.merged()
	count, quads, table := b.count(), b.quads(), b.table.withoutRepeats()
	if float64(count) <= countAlong(table.shape, axesUpTo(len(table.shape))...) {
		// Indices may repeat, but no more is read than a copy of the table would move.
		b.views[indexing.Table] = pipeline.ReadOnce(b.views[indexing.Table])
	}
	if form.Missing != indexing.Kept {
		b.views[indexing.Values] = asResult(b.values, b.views[indexing.Values].Range())
	}
	if form.Lookup, form.Flat = b.form(v.String(), quads), v.Tile; quads == 0 {
		form.IsRagged = count%4 != 0
		form.IsPacked = b.values.isContiguous() && b.valuesOffset%4 == 0 || b.isPacked(indexing.Values, b.valuesOffset, 4)
	}
	recorderOf(r).DispatchForm(form, units.DivideUp(count, 4*max(quads, 1)*v.Tile.Invocations), 0, b.params, b.views...)
}
