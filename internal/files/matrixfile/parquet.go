package matrixfile

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/parquet-go/parquet-go"

	"github.com/scoria-gpu/scoria/internal/files/spool"
)

// parquetCopier decodes the chosen columns of a file into rows.
type parquetCopier struct {
	*parquetTable
	rows      int64
	lengths   []int // of each column's lists, as in the first row
	row       []float64
	summaries summaryWatch
}

// readParquet decodes a file once, into a spool, because its pages are compressed and cannot be read by row.
func readParquet(ctx context.Context, in input, o Options) (l layout, notes []string, err error) {
	values := new(spool.Spool)
	defer func() {
		if cause := recover(); cause != nil { // the library trusts parts of the file
			err = damagedParquet(fmt.Errorf("%v", cause))
		}
		if err != nil {
			_ = values.Close()
		}
	}()
	file, err := parquet.OpenFile(in, in.size, parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return l, nil, damagedParquet(err)
	}
	t, err := findParquetTable(file, o)
	if err != nil {
		return l, nil, err
	}
	c := parquetCopier{parquetTable: t}
	l = layout{source: values, element: elementFloat64}
	if !slices.ContainsFunc(t.chosen, func(column parquetColumn) bool { return !column.fitsFloat32 }) {
		l.element = elementFloat32
	}
	err = values.Fill(func(to io.Writer) error {
		return c.copyAll(ctx, file, o.Progress, newRowWriter(to, l.element))
	})
	if err == nil {
		err = l.setShape([]int64{c.rows, int64(len(c.row))})
	}
	if l.columns == len(t.chosen) {
		l.names = t.namesOf(t.where(t.isData))
	}
	summaryNote, _ := c.summaries.verdict("row %d (from 0)") // which is sure only with a label
	return l, append(t.notes, summaryNote), err
}

func damagedParquet(cause error) error {
	return fmt.Errorf("cannot be read as Parquet, so it may be cut short or damaged: %s", quote(cause.Error()))
}

// newRowWriter returns a function that stores a row as float32 or float64.
func newRowWriter(to io.Writer, e element) func(row []float64) error {
	var encoded []byte
	return func(row []float64) error {
		encoded = encoded[:0]
		for _, v := range row {
			if e == elementFloat32 {
				encoded = binary.LittleEndian.AppendUint32(encoded, math.Float32bits(float32(v)))
			} else {
				encoded = binary.LittleEndian.AppendUint64(encoded, math.Float64bits(v))
			}
		}
		_, err := to.Write(encoded)
		return err
	}
}

func (c *parquetCopier) copyAll(ctx context.Context, file *parquet.File, progress func(done, total int64), write func([]float64) error) error {
	for _, group := range file.RowGroups() {
		err := c.eachRow(group, func(row parquet.Row) error {
			if progress != nil && c.rows%256 == 0 {
				progress(c.rows, file.NumRows())
			}
			if err := cmp.Or(ctx.Err(), c.decode(row)); err != nil {
				return err
			}
			c.summaries.addRow(c.row, c.rows)
			c.rows++
			return write(c.row)
		})
		if err != nil {
			return err
		}
	}
	if c.rows != file.NumRows() {
		return damagedParquet(fmt.Errorf("it has %d of its %d rows", c.rows, file.NumRows()))
	}
	return nil
}

func (c *parquetCopier) eachRow(group parquet.RowGroup, visit func(parquet.Row) error) error {
	const batchRows = 32
	if group.NumRows() == 0 {
		return nil
	}
	chunks := make([]parquet.ColumnChunk, len(c.chosen))
	for i, column := range c.chosen {
		chunks[i] = group.ColumnChunks()[column.index]
	}
	reader, batch := parquet.NewColumnChunkRowReader(chunks), make([]parquet.Row, batchRows)
	defer func() { _ = reader.Close() }()
	for {
		n, readErr := reader.ReadRows(batch)
		for _, row := range batch[:n] {
			if err := visit(row); err != nil {
				return err
			}
		}
		if errors.Is(readErr, io.EOF) {
			return nil
		} else if readErr != nil || n == 0 {
			return damagedParquet(cmp.Or(readErr, io.ErrNoProgress))
		}
	}
}

// decode fills c.row. The values of each column follow one another.
func (c *parquetCopier) decode(values parquet.Row) error {
	c.row = c.row[:0]
	for i, column := range c.chosen {
		start := len(c.row)
		for ; len(values) > 0 && values[0].Column() == column.index; values = values[1:] {
			if values[0].IsNull() {
				return c.cellError(column, "is null or empty, or has a null in it; fill it or remove the row")
			}
			v := column.number(values[0])
			if notFinite(v) {
				return c.cellError(column, fmt.Sprintf("has %g, which is not a finite number; replace it or remove the row", v))
			}
			c.row = append(c.row, v)
		}
		if length := len(c.row) - start; c.rows == 0 {
			c.lengths = append(c.lengths, length)
		} else if length != c.lengths[i] {
			return c.cellError(column, fmt.Sprintf("has %s, but row 0 has %d", count(length, "value"), c.lengths[i]))
		}
	}
	return nil
}

func (c *parquetCopier) cellError(column parquetColumn, problem string) error {
	return fmt.Errorf("row %d (from 0), column %s %s", c.rows, quote(column.name), problem)
}
