// Package matrixfile reads matrices of numbers from .npy, .fvecs, .bvecs, safetensors,
// Parquet and text files of any size, and writes them.
//
// Every error and note is one line that starts with a file's path.
package matrixfile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"sort"
)

// maxFloat64s keeps a wrong file name from exhausting memory.
const maxFloat64s = 1 << 28

// Matrix is the rows of one or more open files. It has at least one row and
// one column, and is safe for concurrent use.
type Matrix struct {
	shards []shard
	rows   int64
	origin []float64
	notes  []string
}

// shard is one file of a matrix.
type shard struct {
	layout
	path  string
	first int64 // its first row in the matrix
}

// Rows returns the number of rows.
func (m *Matrix) Rows() int64 { return m.rows }

// Columns returns the number of columns, without those that were left out.
func (m *Matrix) Columns() int { return m.shards[0].columns }

// Paths returns the files as errors name them.
func (m *Matrix) Paths() (paths []string) {
	for _, s := range m.shards {
		paths = append(paths, s.path)
	}
	return paths
}

// Name stands for all the files in a message.
func (m *Matrix) Name() string { return nameOfAll(m.Paths()) }

// Origin returns what ReadAt subtracts from each column so that values far
// from zero keep their digits in float32. It is zero for ordinary columns.
func (m *Matrix) Origin() []float64 { return slices.Clone(m.origin) }

// Notes returns one line for each thing that was skipped or assumed.
func (m *Matrix) Notes() []string { return slices.Clone(m.notes) }

// MatchColumns refuses a matrix whose rows cannot be compared with those of data. A single column with
// a value for each column of data, such as an array of shape (d,), becomes one row. Call it before any read.
func (m *Matrix) MatchColumns(data *Matrix) error {
	if s := &m.shards[0]; len(m.shards) == 1 && s.columns == 1 && s.rows == int64(data.Columns()) && !s.dimensionPrefix {
		s.rows, s.columns, s.names = 1, data.Columns(), nil
		m.rows, m.origin = 1, make([]float64, s.columns)
	}
	return m.shards[0].checkColumns(&data.shards[0])
}

// checkColumns refuses another width, and a header that puts a column of the model in another place.
func (s *shard) checkColumns(model *shard) error {
	if s.columns != model.columns {
		return fmt.Errorf("%s: it has %s, but %s has %d", s.path, count(s.columns, "column"), model.path, model.columns)
	}
	isInModel := map[string]bool{}
	for _, name := range model.names {
		isInModel[name] = true
	}
	for column, name := range s.names {
		if name != "" && isInModel[name] && name != model.names[column] {
			return fmt.Errorf("%s: it has the column %s where %s has %s; put the columns in the same order",
				s.path, quote(name), model.path, quote(model.names[column]))
		}
	}
	return nil
}

// Close releases the files and any temporary copies of them.
func (m *Matrix) Close() (err error) {
	for _, s := range m.shards {
		if closeErr := s.source.Close(); closeErr != nil {
			err = cmp.Or(err, withPath(s.path, closeErr))
		}
	}
	return err
}

// shardOf returns the file that holds a row.
func (m *Matrix) shardOf(row int64) *shard {
	return &m.shards[sort.Search(len(m.shards), func(i int) bool { return m.shards[i].first > row })-1]
}

// ReadAt reads the matrix, less its origin, as row-major little-endian float32.
// It only writes p, front to back, so p may be write-combined memory.
//
// A file that already has that form is not inspected. In any other, a value
// that is not a finite float32 is an error.
func (m *Matrix) ReadAt(p []byte, off int64) (int, error) {
	return view{matrix: m, origin: m.origin}.ReadAt(p, off)
}

// RelativeTo returns a reader like m that subtracts another origin, so that the rows
// of two matrices can be compared. It inspects every value.
func (m *Matrix) RelativeTo(origin []float64) io.ReaderAt {
	return view{matrix: m, origin: origin, inspects: true}
}

// Plain returns a reader like m that subtracts nothing.
func (m *Matrix) Plain() io.ReaderAt {
	return view{matrix: m, origin: make([]float64, m.Columns())}
}

type view struct {
	matrix   *Matrix
	origin   []float64
	inspects bool
}

func (v view) ReadAt(p []byte, off int64) (n int, err error) {
	m := v.matrix
	switch {
	case off < 0:
		return 0, withPath(m.Name(), errors.New("negative offset"))
	case len(v.origin) != m.Columns():
		return 0, fmt.Errorf("%s: the origin has %s for %s", m.Name(), count(len(v.origin), "value"), count(m.Columns(), "column"))
	}
	rowSize := int64(m.Columns()) * float32Size
	for n < len(p) {
		if off >= m.rows*rowSize {
			return n, io.EOF
		}
		s := m.shardOf(off / rowSize)
		start := off - s.first*rowSize
		part := p[n:][:min(int64(len(p)-n), s.rows*rowSize-start)]
		if s.hasFloat32Rows() && !s.dimensionPrefix && !v.inspects && isZero(v.origin) {
			err = readFull(s.source, part, s.offset+start)
		} else {
			err = s.convert(part, start, v.origin)
		}
		if err != nil {
			return n, withPath(s.path, err)
		}
		n, off = n+len(part), off+int64(len(part))
	}
	return n, nil
}

// Float64s returns the whole matrix in row-major order with nothing
// subtracted. It is meant for small files.
func (m *Matrix) Float64s() ([]float64, error) {
	total := m.rows * int64(m.Columns())
	if total > maxFloat64s {
		return nil, fmt.Errorf("%s: %d x %d is too large to load whole; the limit is %d values", m.Name(), m.rows, m.Columns(), maxFloat64s)
	}
	memory := scratchPool.Get().(*scratch)
	defer scratchPool.Put(memory)
	all := make([]float64, 0, total)
	for _, s := range m.shards {
		for first := int64(0); first < s.rows; first += s.blockRows() {
			values, err := s.float64Rows(memory, first, int(min(s.blockRows(), s.rows-first)))
			if i := slices.IndexFunc(values, notFinite); err == nil && i >= 0 {
				err = s.valueError(first*int64(s.columns)+int64(i), values[i])
			}
			if err != nil {
				return nil, withPath(s.path, err)
			}
			all = append(all, values...)
		}
	}
	return all, nil
}
