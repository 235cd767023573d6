package cluster

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/scoria-gpu/scoria/internal/base/units"
)

// maxColumns is far above any real data, and keeps a row within what every device binds.
const maxColumns = 1 << 24

// Data is a matrix with one point in each row. It may be far larger than RAM.
type Data struct {
	// Source holds little-endian float32 values, row after row. Several goroutines read it at once.
	Source  io.ReaderAt
	Rows    int64
	Columns int

	err error
}

// DataOf views values as rows of the given length, without a copy.
func DataOf(values []float32, columns int) Data {
	d := Data{Source: bytes.NewReader(units.Cast[byte](values)), Rows: int64(len(values) / max(columns, 1)), Columns: columns}
	if columns > 0 && len(values)%columns != 0 {
		d.err = fmt.Errorf("cluster: %d values are not whole rows of %d", len(values), columns)
	}
	return d
}

func (d Data) check() error {
	switch {
	case d.err != nil:
		return d.err
	case d.Source == nil:
		return errors.New("cluster: the data has no source")
	case d.Rows <= 0 || d.Columns <= 0 || d.Rows > math.MaxInt64/4/int64(d.Columns):
		return fmt.Errorf("cluster: cannot work on %d rows of %d columns", d.Rows, d.Columns)
	case d.Columns > maxColumns:
		return fmt.Errorf("cluster: a row has %d columns, and the most is %d", d.Columns, maxColumns)
	}
	return nil
}

func (d Data) isEmpty() bool {
	return d.err == nil && d.Rows == 0 && d.Columns >= 0 && d.Columns <= maxColumns
}

func (d Data) checkOrEmpty() error {
	if d.isEmpty() {
		return nil
	}
	return d.check()
}

// copied reads all the data into RAM.
func (d Data) copied(ctx context.Context) (Data, error) {
	if d.isEmpty() {
		return d, nil
	}
	if _, err := d.read(d.Rows-1, 1); err != nil { // before memory is taken for rows that are not there
		return Data{}, err
	}
	values, err := inRAM[float32](d.Rows*int64(d.Columns), "a copy of the new rows in RAM")
	if err != nil {
		return Data{}, err
	}
	err = d.eachRow(ctx, func(index int64, row []float32) { copy(values[index*int64(d.Columns):], row) })
	return DataOf(values, d.Columns), err
}

func (d Data) rowBytes() int64 { return 4 * int64(d.Columns) }

func (d Data) section(s span) io.ReaderAt {
	return io.NewSectionReader(source{d}, s.first*d.rowBytes(), s.rows*d.rowBytes())
}

func (d Data) read(first, rows int64) ([]float32, error) {
	values := make([]float32, rows*int64(d.Columns))
	return values, d.readInto(values, first)
}

// readInto reads whole rows, and refuses values that are not finite.
func (d Data) readInto(values []float32, first int64) error {
	if _, err := (source{d}).ReadAt(units.Cast[byte](values), first*d.rowBytes()); err != nil {
		return err
	}
	if i := slices.IndexFunc(values, func(v float32) bool { return !isFinite(float64(v)) }); i >= 0 {
		return fmt.Errorf("cluster: row %d, column %d (from 0) is %v", first+int64(i/d.Columns), i%d.Columns, values[i])
	}
	return nil
}

// source reads the data for the host and for streams, so that both give the same errors.
type source struct{ Data }

func (s source) ReadAt(dst []byte, offset int64) (n int, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			n, err = 0, fmt.Errorf("cluster: the data's source panicked: %v", cause)
		}
	}()
	n, err = s.Source.ReadAt(dst, offset)
	switch {
	case n < 0 || n > len(dst):
		return 0, fmt.Errorf("cluster: the data's source claims to have read %d bytes of %d", n, len(dst))
	case err != nil && !errors.Is(err, io.EOF):
		return n, err
	case n < len(dst):
		return n, fmt.Errorf("cluster: the data is too short: row %d of %d (from 0) is missing or cut: %w",
			(offset+int64(n))/s.rowBytes(), s.Rows, io.ErrUnexpectedEOF)
	}
	return n, nil
}

func isFinite(v float64) bool { return math.Abs(v) <= math.MaxFloat64 }

func overflowsFloat32(v float64) bool { return !isFinite(float64(float32(v))) }

// eachRow reads all the data on the host.
func (d Data) eachRow(ctx context.Context, visit func(index int64, row []float32)) error {
	step := max(4*units.MiB/d.rowBytes(), 1)
	for first := int64(0); first < d.Rows; first += step {
		rows, err := d.read(first, min(step, d.Rows-first))
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		for i := range len(rows) / d.Columns {
			visit(first+int64(i), rows[i*d.Columns:][:d.Columns])
		}
	}
	return nil
}

// explainNonFinite finds why a sum was not finite. Looking only then keeps the check out of every pass.
func (d Data) explainNonFinite(ctx context.Context) error {
	if err := d.eachRow(ctx, func(int64, []float32) {}); err != nil {
		return err
	}
	return errors.New("cluster: a distance overflows float32: some point is vastly further out than the rest")
}
