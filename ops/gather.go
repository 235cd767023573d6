package ops

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/scoria-gpu/scoria/internal/kernel/elements"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
)

// Gather picks along a table's first axis by I32 or U32 indices. The result has the indices' axes, then the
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
		shape, err := pickedShape(table, indices)
		switch {
		case err != nil:
			return Tensor{}, err
		case !dtype.isFloat() && (dtype != table.dtype || dtype.isQuantised()):
			return Tensor{}, fmt.Errorf("it cannot convert to %v, which is not a float type", dtype)
		case table.dtype.isQuantised() && table.rowAxis() != 0:
			return Tensor{}, errors.New("a quantised table cannot be transposed")
		}
		result, err := newResult(r, "Gather", dtype, shape...)
		if err != nil || result.isEmpty() {
			return result, err
		}
		if table.isEmpty() {
			r.Zero(result.buffer)
			return result, nil
		}
		table, indices := reachable(asMatrix(r, table, 1), indices), asMatrix(r, indices, len(indices.shape))
		splitLookup(r, table, indices, result.Reshape(indices.shape[0], -1), func(r *pipeline.Recorder, part lookup) {
			part.gather(r, table.shape[0])
		})
		return result, nil
	})
}

// decoded gives the values of a quantised matrix in the wanted type, or in F32 on the way to an integer.
// Those of a transpose are a transposed view.
func decoded(r *pipeline.Recorder, t Tensor, wanted DType) (Tensor, error) {
	if t.rowAxis() != 0 {
		rows, err := decoded(r, t.T(), wanted)
		return rows.T(), err
	}
	if !wanted.isFloat() {
		wanted = F32
	}
	result, err := newResult(r, "Cast", wanted, t.shape...)
	if err == nil && !result.isEmpty() {
		splitAxes(r, 1, []Tensor{t, result}, func(r *pipeline.Recorder, parts []Tensor, _ []int) {
			lookup{table: parts[0], rows: parts[1]}.gather(r, parts[0].shape[0])
		})
	}
	return result, err
}

// pickedShape is the shape of the part of a table that indices pick.
func pickedShape(table, indices Tensor) ([]int, error) {
	switch {
	case len(table.shape) == 0:
		return nil, errors.New("the table has no axis")
	case !indices.dtype.isWord():
		return nil, fmt.Errorf("the indices are %v, not i32 or u32", indices.dtype)
	}
	return slices.Concat(indices.shape, table.shape[1:]), nil
}

// matrixView merges the first axes of a tensor that is not empty into rows, and the others into columns, if the strides allow.
func (t Tensor) matrixView(rowAxes int) Tensor {
	rows, _ := countElements(t.shape[:rowAxes])
	return t.Reshape(int(rows), -1)
}

// asMatrix is matrixView, of a copy if need be.
func asMatrix(r *pipeline.Recorder, t Tensor, rowAxes int) Tensor {
	if view := t.matrixView(rowAxes); view.err == nil {
		return view
	}
	return packed(r, t).matrixView(rowAxes)
}

// reachable leaves out the rows that no index can name, so that a negative one is out of range as an unsigned word too.
func reachable(table, indices Tensor) Tensor {
	most := int64(math.MaxUint32)
	if indices.dtype == I32 {
		most = math.MaxInt32 + 1
	}
	return table.Slice(0, 0, int(min(int64(table.shape[0]), most)))
}

// lookup is three matrices: some rows of a table, a column of indices into all of it, and a row for each index.
type lookup struct {
	table, indices, rows Tensor
	firstRow             int
}

// splitLookup brings each part of the table together with each part of the indices, whose values are not known yet.
func splitLookup(r *pipeline.Recorder, table, indices, rows Tensor, record func(*pipeline.Recorder, lookup)) {
	if r.Err() != nil {
		return
	}
	height, count, axes := table.shape[0], rows.shape[0], 3-oneIf(table.dtype.isQuantised())
	spread := []Tensor{rows.repeated(0, height), table.repeated(1, count), indices.Broadcast(rows.shape...).repeated(0, height)}
	splitAxes(r, axes, spread, func(r *pipeline.Recorder, parts []Tensor, start []int) {
		start = append(slices.Clone(start), 0)
		cut := func(t Tensor, axis, along int) Tensor {
			return t.Slice(axis, start[along], start[along]+parts[0].shape[along])
		}
		record(r, lookup{cut(cut(table, 0, 0), 1, 2), cut(indices, 0, 1), cut(cut(rows, 0, 1), 1, 2), start[0]})
	})
}

// gatherParams are the push constants of shaders/gather.comp.
type gatherParams struct {
	Count, Columns                      uint32
	FirstRow, Rows, AllRows             uint32
	TableOffset, TableStride, TableStep uint32
	IndexOffset, IndexStride            uint32
	ResultOffset, ResultStride          uint32
}

// gather fills the rows whose indices are in this part of a table. With no indices it takes the table's rows in order.
func (l lookup) gather(r *pipeline.Recorder, allRows int) {
	const wideItem = 8
	v, ok := elements.Gather.ChooseFirst(r, "all")
	if !ok {
		return
	}
	count, columns, indexed := l.rows.shape[0], l.rows.shape[1], l.indices.isGiven()
	wide := columns%wideItem == 0 && l.table.hasPackedRows() && l.rows.hasPackedRows()
	table, result := bindGrid(r, l.table), bindGrid(r, l.rows)
	items, indices, source := count*columns, table, memory.View(table.bytes)
	if wide {
		items, table = items/wideItem, table.inPacks(l.table.dtype)
	}
	if indexed {
		indices = bindGrid(r, l.indices)
	} else {
		indices.bytes.Size = wordBytes
	}
	if count <= allRows {
		// Indices may repeat, but no more is read than a copy of the table would move.
		source = pipeline.ReadOnce(source)
	}
	r.Dispatch(v.Load(r, v.Tile.Invocations, int(l.table.dtype), int(l.rows.dtype), oneIf(wide), oneIf(indexed)), pipeline.Items(items), gatherParams{
		Count: uint32(count), Columns: uint32(columns),
		FirstRow: uint32(l.firstRow), Rows: uint32(l.table.shape[0]), AllRows: uint32(allRows),
		TableOffset: table.offset, TableStride: table.stride, TableStep: table.step,
		IndexOffset: indices.offset, IndexStride: indices.stride,
		ResultOffset: result.offset, ResultStride: result.stride,
	}, source, indices.bytes, result.bytes)
}
