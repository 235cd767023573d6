package ops

import (
	"math"

	"github.com/scoria-gpu/scoria/internal/kernel/expr"
	"github.com/scoria-gpu/scoria/internal/kernel/indexing"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
)

// gatherQuantised brings each part of the table together with each part of the indices, whose values are not known yet.
func gatherQuantised(r *pipeline.Recorder, table, indices Tensor, dtype DType, shape []int) (Tensor, error) {
	if dtype == F64 {
		rows, err := gatherQuantised(r, table, indices, F32, shape)
		if err != nil {
			return rows, err
		}
		return duplicate(r, rows, F64), nil
	}
	result, err := newResult(r, "Gather", dtype, shape...)
	if err != nil || result.isEmpty() {
		return result, err
	}
	if table.isEmpty() {
		r.Zero(result.buffer)
		return result, nil
	}
	if indices = columnOfWords(r, indices); r.Err() != nil {
		return result, nil
	}
	table = reachable(table, indices)
	height, count := table.shape[0], indices.shape[0]
	rows := result.Reshape(count, -1)
	spread := []Tensor{rows.repeated(0, height), table.repeated(1, count), indices.repeated(0, height)}
	splitAxes(r, 2, spread, func(r *pipeline.Recorder, parts []Tensor, start []int) {
		cut := func(t Tensor, along int) Tensor { return t.Slice(0, start[along], start[along]+parts[0].shape[along]) }
		decoding{cut(table, 0), cut(indices, 1), cut(rows, 1), start[0]}.dispatch(r, height)
	})
	return result, nil
}

// columnOfWords gives indices as a matrix of one column of I32 or U32. What was out of range stays so.
func columnOfWords(r *pipeline.Recorder, indices Tensor) Tensor {
	if !indices.dtype.isWord() {
		f, words := newFormula(indices.shape), newTemporary(r, "indices as words", U32, indices.shape...)
		f.store(r, words, f.apply(expr.Minimum, U64, f.cast(f.load(indices), U64), f.literal(U64, math.MaxUint32)))
		indices = words
	}
	if column := indices.Reshape(-1, 1); column.err == nil {
		return column
	}
	return packed(r, indices).Reshape(-1, 1)
}

// reachable leaves out the rows that no index can name, so that a negative one is out of range as an unsigned word too.
func reachable(table, indices Tensor) Tensor {
	most := int64(math.MaxUint32)
	if indices.dtype == I32 {
		most = math.MaxInt32 + 1
	}
	return table.Slice(0, 0, int(min(int64(table.shape[0]), most)))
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
			decoding{table: parts[0], rows: parts[1]}.dispatch(r, parts[0].shape[0])
		})
	}
	return result, err
}

// decoding is three matrices: some rows of a quantised table, a column of indices into all of it, and a row for each index.
type decoding struct {
	table, indices, rows Tensor
	firstRow             int
}

// gatherParams are the push constants of shaders/gather.comp.
type gatherParams struct {
	Count, Columns             uint32
	FirstRow, Rows, AllRows    uint32
	TableOffset, TableStride   uint32
	IndexOffset, IndexStride   uint32
	ResultOffset, ResultStride uint32
}

// dispatch fills the rows whose indices are in this part of a table. With no indices it takes the table's rows in order.
func (d decoding) dispatch(r *pipeline.Recorder, allRows int) {
	const valuesInItem = 8
	v, ok := indexing.Gather.ChooseFirst(r, "all")
	if !ok {
		return
	}
	count, columns, indexed := d.rows.shape[0], d.rows.shape[1], d.indices.isGiven()
	table, result := bindGrid(r, d.table).inPacks(d.table.dtype), bindGrid(r, d.rows)
	indices, source := table, memory.View(table.bytes)
	if indexed {
		indices = bindGrid(r, d.indices)
	} else {
		indices.bytes.Size = wordBytes
	}
	if count <= allRows {
		// Indices may repeat, but no more is read than a copy of the table would move.
		source = pipeline.ReadOnce(source)
	}
	r.Dispatch(v.Load(r, v.Tile.Invocations, int(d.table.dtype), int(d.rows.dtype), oneIf(indexed)), pipeline.Items(count*(columns/valuesInItem)), gatherParams{
		Count: uint32(count), Columns: uint32(columns),
		FirstRow: uint32(d.firstRow), Rows: uint32(d.table.shape[0]), AllRows: uint32(allRows),
		TableOffset: table.offset, TableStride: table.stride,
		IndexOffset: indices.offset, IndexStride: indices.stride,
		ResultOffset: result.offset, ResultStride: result.stride,
	}, source, indices.bytes, result.bytes)
}
