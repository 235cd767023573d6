// Package matrixfile reads matrices of numbers from .npy, .fvecs, safetensors
// and text files of any size, and writes them.
//
// Every error is one line that starts with the file's path.
package matrixfile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
)

const (
	float32Size = 4
	// float32Overflow is the least magnitude that rounds to infinity.
	float32Overflow = 0x1p128 - 0x1p103
	// maxFloat64s keeps a wrong file name from exhausting memory.
	maxFloat64s = 1 << 28
)

// Matrix is an open matrix file with at least one row and one column. It is
// safe for concurrent use.
type Matrix struct {
	path   string
	layout layout
	origin []float64
	notes  []string
}

// Rows returns the number of rows.
func (m *Matrix) Rows() int64 { return m.layout.rows }

// Columns returns the number of columns, without those that were left out.
func (m *Matrix) Columns() int { return m.layout.columns }

// Origin returns what ReadAt subtracts from each column so that values far
// from zero keep their digits in float32. It is zero for ordinary columns.
func (m *Matrix) Origin() []float64 { return slices.Clone(m.origin) }

// Notes returns one sentence for each thing that was skipped or assumed.
func (m *Matrix) Notes() []string { return slices.Clone(m.notes) }

// CheckColumns refuses a matrix whose rows cannot be compared with those of data: one of another
// width, or one whose header puts a column of data in another place.
func (m *Matrix) CheckColumns(data *Matrix) error {
	if m.Columns() != data.Columns() {
		return fmt.Errorf("%s: it has %s, but %s has %d", m.path, count(m.Columns(), "column"), data.path, data.Columns())
	}
	isInData := map[string]bool{}
	for _, name := range data.layout.names {
		isInData[name] = true
	}
	for column, name := range m.layout.names {
		if name != "" && isInData[name] && name != data.layout.names[column] {
			return fmt.Errorf("%s: it has the column %s where %s has %s; put the columns in the same order",
				m.path, quote(name), data.path, quote(data.layout.names[column]))
		}
	}
	return nil
}

// Close releases the file and any temporary copy of it.
func (m *Matrix) Close() error {
	if err := m.layout.source.Close(); err != nil {
		return withPath(m.path, err)
	}
	return nil
}

// ReadAt reads the matrix, less its origin, as row-major little-endian float32.
// It only writes p, front to back, so p may be write-combined memory.
//
// A file that already has that form is not inspected. In any other, a value
// that is not a finite float32 is an error.
func (m *Matrix) ReadAt(p []byte, off int64) (int, error) {
	if off < 0 {
		return 0, withPath(m.path, errors.New("negative offset"))
	}
	left := m.layout.rows*int64(m.layout.columns)*float32Size - off
	if left <= 0 {
		return 0, io.EOF
	}
	n := int(min(int64(len(p)), left))
	var err error
	if l := &m.layout; l.hasFloat32Rows() && !l.dimensionPrefix {
		err = readFull(l.source, p[:n], l.offset+off)
	} else {
		err = m.convert(p[:n], off)
	}
	switch {
	case err != nil:
		return 0, withPath(m.path, err)
	case n < len(p):
		return n, io.EOF
	}
	return n, nil
}

// convert fills p from blocks of whole rows that it narrows in scratch memory.
func (m *Matrix) convert(p []byte, off int64) error {
	s := scratchPool.Get().(*scratch)
	defer scratchPool.Put(s)
	rowSize := int64(m.layout.columns) * float32Size
	for len(p) > 0 {
		first, skip := off/rowSize, off%rowSize
		wanted := (skip + int64(len(p)) + rowSize - 1) / rowSize
		block, err := m.float32Rows(s, first, int(min(wanted, m.layout.blockRows())))
		if err != nil {
			return err
		}
		n := copy(p, block[skip:])
		p, off = p[n:], off+int64(n)
	}
	return nil
}

func (m *Matrix) float32Rows(s *scratch, first int64, rows int) ([]byte, error) {
	l := &m.layout
	if l.hasFloat32Rows() {
		raw, err := l.rawRows(s, first, rows)
		if err != nil || allFinite(raw) {
			return raw, err
		}
		// The general path finds the place of the bad value.
	}
	values, err := l.float64Rows(s, first, rows)
	if err != nil {
		return nil, err
	}
	block := resize(&s.raw, len(values)*float32Size)
	if i := narrow(block, values, m.origin); i >= 0 {
		return nil, m.valueError(first*int64(l.columns)+int64(i), values[i])
	}
	return block, nil
}

func allFinite(float32s []byte) bool {
	const exponent = 0x7f800000
	for ; len(float32s) >= float32Size; float32s = float32s[float32Size:] {
		if binary.LittleEndian.Uint32(float32s)&exponent == exponent {
			return false
		}
	}
	return true
}

// narrow stores values less origin as float32. It returns the index of the
// first one that has no finite float32, or -1.
func narrow(dst []byte, values, origin []float64) int {
	for start := 0; start < len(values); start += len(origin) {
		for column, v := range values[start:][:len(origin)] {
			v -= origin[column]
			if !(v < float32Overflow && v > -float32Overflow) {
				return start + column
			}
			i := (start + column) * float32Size
			binary.LittleEndian.PutUint32(dst[i:i+float32Size], math.Float32bits(float32(v)))
		}
	}
	return -1
}

// Float64s returns the whole matrix in row-major order with nothing
// subtracted. It is meant for small files.
func (m *Matrix) Float64s() ([]float64, error) {
	l := &m.layout
	total := l.rows * int64(l.columns)
	if total > maxFloat64s {
		return nil, fmt.Errorf("%s: %d x %d is too large to load whole; the limit is %d values",
			m.path, l.rows, l.columns, maxFloat64s)
	}
	s := scratchPool.Get().(*scratch)
	defer scratchPool.Put(s)
	all := make([]float64, 0, total)
	for first := int64(0); first < l.rows; first += l.blockRows() {
		values, err := l.float64Rows(s, first, int(min(l.blockRows(), l.rows-first)))
		if err != nil {
			return nil, withPath(m.path, err)
		}
		all = append(all, values...)
	}
	if i := slices.IndexFunc(all, notFinite); i >= 0 {
		return nil, withPath(m.path, m.valueError(int64(i), all[i]))
	}
	return all, nil
}

func overflowsFloat32(v float64) bool { return math.Abs(v) >= float32Overflow }

func notFinite(v float64) bool { return math.IsNaN(v) || math.IsInf(v, 0) }

func (m *Matrix) valueError(index int64, v float64) error {
	problem := "is beyond the range of float32; rescale the data"
	if notFinite(v) {
		problem = "is not a finite number; replace it or remove the row"
	}
	columns := int64(m.layout.columns)
	return fmt.Errorf("row %d, column %d (from 0): %g %s", index/columns, index%columns, v, problem)
}
