package ops

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/kernel/elements"
	"github.com/scoria-gpu/scoria/pipeline"
)

// ScatterAdd adds updates to a table of F32, I32 or U32 in place, at the I32 or U32 indices along its first axis.
// The updates have the table's type, and broadcast to the shape that [Gather] would return. Indices may repeat,
// and floats are then added in no fixed order. The update of an index out of range is dropped.
func ScatterAdd(r *pipeline.Recorder, table, indices, updates Tensor) {
	operation(r, "ScatterAdd", []Tensor{table, indices, updates}, func() (Tensor, error) {
		shape, err := pickedShape(table, indices)
		if err = cmp.Or(err, checkDestination(table)); err != nil {
			return Tensor{}, err
		}
		spread := updates.Broadcast(shape...)
		switch {
		case table.dtype.bytes() != wordBytes || updates.dtype != table.dtype:
			return Tensor{}, errors.New("the table and the updates must both be f32, i32 or u32")
		case spread.err != nil:
			return Tensor{}, fmt.Errorf("the updates do not broadcast to %v", shape)
		case table.isEmpty() || spread.isEmpty():
			return Tensor{}, nil
		case table.Range().Overlaps(indices.Range()) || table.Range().Overlaps(updates.Range()):
			return Tensor{}, errors.New("the table overlaps the indices or the updates")
		}
		target, copied := table, table.matrixView(1).err != nil
		if copied {
			target = packed(r, table)
		}
		rank := len(indices.shape)
		splitLookup(r, reachable(target.matrixView(1), indices), asMatrix(r, indices, rank), asMatrix(r, spread, rank), scatterAdd)
		if copied {
			Copy(r, table, target)
		}
		return Tensor{}, nil
	})
}

// scatterParams are the push constants of shaders/scatter_add.comp.
type scatterParams struct {
	Count, Columns                         uint32
	FirstRow, Rows                         uint32
	TableOffset, TableStride, TableStep    uint32
	IndexOffset, IndexStride               uint32
	UpdateOffset, UpdateStride, UpdateStep uint32
}

// mostScatterItems keeps a dispatch short even if all its atomics are on one word. Broadcast updates have no other bound.
const mostScatterItems = 1 << 24

func scatterAdd(r *pipeline.Recorder, l lookup) {
	v, ok := elements.Scatter.ChooseFirst(r, "all")
	if !ok {
		return
	}
	columns, table := l.rows.shape[1], bindGrid(r, l.table)
	most := max(mostScatterItems/columns, 1) * v.Tile.Rows
	for first := 0; first < l.rows.shape[0]; first += most {
		count := min(most, l.rows.shape[0]-first)
		indices, updates := bindGrid(r, l.indices.Slice(0, first, first+count)), bindGrid(r, l.rows.Slice(0, first, first+count))
		r.Dispatch(v.Load(r, v.Tile.Invocations, int(l.table.dtype), v.Tile.Rows), pipeline.Items(units.DivideUp(count, v.Tile.Rows)*columns), scatterParams{
			Count: uint32(count), Columns: uint32(columns),
			FirstRow: uint32(l.firstRow), Rows: uint32(l.table.shape[0]),
			TableOffset: table.offset, TableStride: table.stride, TableStep: table.step,
			IndexOffset: indices.offset, IndexStride: indices.stride,
			UpdateOffset: updates.offset, UpdateStride: updates.stride, UpdateStep: updates.step,
		}, table.bytes, indices.bytes, updates.bytes)
	}
}
