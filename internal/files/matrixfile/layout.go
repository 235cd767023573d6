package matrixfile

import (
	"errors"
	"fmt"
	"io"
	"sync"
)

const (
	maxColumns = 1 << 20
	// maxValues keeps every byte count far from overflowing int64.
	maxValues = 1 << 56

	// A row-major block stays in the processor's cache while it is converted.
	rowMajorBlockValues = 1 << 15
	// A column-major block costs one read a column, so it has to be tall.
	columnMajorBlockValues = 1 << 20
	// transposeWidth float64s fill a cache line.
	transposeWidth = 8
)

// source is a file or a temporary copy.
type source interface {
	io.ReaderAt
	io.Closer
}

// layout says where the values of a matrix lie. Every format reduces to one.
type layout struct {
	source          source
	offset          int64
	rows            int64
	columns         int
	element         element
	bigEndian       bool
	columnMajor     bool
	dimensionPrefix bool     // each row follows its length, as in .fvecs
	names           []string // of the columns, if the file gives them
	mark            Decimal  // of a text file that has one
}

var errNoValues = errors.New("holds no values")

// setShape takes a vector as one column.
func (l *layout) setShape(shape []int64) error {
	var rows, columns int64
	switch len(shape) {
	case 0:
		return errors.New("holds a single number, not a matrix; save an array of rows and columns")
	case 1:
		rows, columns = shape[0], 1
	case 2:
		rows, columns = shape[0], shape[1]
	default:
		return fmt.Errorf("has %d axes, but a matrix has 2; save a.reshape(len(a), -1) or a.reshape(-1, a.shape[-1])", len(shape))
	}
	switch {
	case rows <= 0 || columns <= 0:
		return fmt.Errorf("%w: its shape is %d x %d", errNoValues, rows, columns)
	case columns > maxColumns:
		return fmt.Errorf("has %d columns; the limit is %d (is it transposed?)", columns, maxColumns)
	case rows > maxValues/columns:
		return fmt.Errorf("claims %d x %d values; the limit is 2^56", rows, columns)
	}
	l.rows, l.columns = rows, int(columns)
	return nil
}

func (l *layout) valueBytes() int64 { return l.rows * int64(l.columns) * int64(l.element.size()) }

func (l *layout) hasFloat32Rows() bool {
	return l.element == elementFloat32 && !l.bigEndian && !l.columnMajor
}

func (l *layout) blockRows() int64 {
	values := rowMajorBlockValues
	if l.columnMajor && l.columns > transposeWidth {
		values = columnMajorBlockValues
	}
	return int64(max(1, values/l.columns))
}

// scratch is the memory of one read in progress.
type scratch struct {
	raw           []byte
	values, strip []float64
}

var scratchPool = sync.Pool{New: func() any { return new(scratch) }}

func resize[T any](buffer *[]T, n int) []T {
	if cap(*buffer) < n {
		*buffer = make([]T, n)
	}
	return (*buffer)[:n]
}

// float64Rows returns rows in row-major order, valid until s is used again.
func (l *layout) float64Rows(s *scratch, first int64, rows int) ([]float64, error) {
	values := resize(&s.values, rows*l.columns)
	if l.columnMajor {
		return values, l.transpose(s, values, first, rows)
	}
	raw, err := l.rawRows(s, first, rows)
	if err != nil {
		return nil, err
	}
	l.element.widen(values, raw, l.bigEndian)
	return values, nil
}

// rawRows returns the packed elements of rows of a row-major file.
func (l *layout) rawRows(s *scratch, first int64, rows int) ([]byte, error) {
	stride := l.columns * l.element.size()
	if l.dimensionPrefix {
		stride += vecsPrefixSize
	}
	raw := resize(&s.raw, rows*stride)
	if err := readFull(l.source, raw, l.offset+first*int64(stride)); err != nil {
		return nil, err
	}
	if l.dimensionPrefix {
		return l.stripDimensions(raw, first)
	}
	return raw, nil
}

// transpose gathers rows of a column-major file, a strip of columns at a time.
func (l *layout) transpose(s *scratch, values []float64, first int64, rows int) error {
	size := l.element.size()
	for left := 0; left < l.columns; left += transposeWidth {
		width := min(transposeWidth, l.columns-left)
		raw := resize(&s.raw, width*rows*size)
		for i := range width {
			start := l.offset + (int64(left+i)*l.rows+first)*int64(size)
			if err := readFull(l.source, raw[i*rows*size:][:rows*size], start); err != nil {
				return err
			}
		}
		strip := resize(&s.strip, width*rows)
		l.element.widen(strip, raw, l.bigEndian)
		for row := range rows {
			dst := values[row*l.columns+left:][:width]
			for i := range dst {
				dst[i] = strip[i*rows+row]
			}
		}
	}
	return nil
}

var errShrank = errors.New("the file became shorter while it was being read")

// readFull reads a range that was checked against the file's size.
func readFull(r io.ReaderAt, p []byte, off int64) error {
	n, err := r.ReadAt(p, off)
	switch {
	case n == len(p):
		return nil
	case errors.Is(err, io.EOF):
		return errShrank
	}
	return err
}

// sizeError reports a file whose size disagrees with what it says it holds.
func sizeError(claim string, expected, actual int64) error {
	cause := "it is cut short, so copy or write it again"
	if actual > expected {
		cause = "something else follows the array, so write it again on its own"
	}
	return fmt.Errorf("expected %d bytes for %s, but the file has %d; %s", expected, claim, actual, cause)
}
