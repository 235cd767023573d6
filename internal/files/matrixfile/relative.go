package matrixfile

import (
	"errors"
	"io"
)

// RelativeTo returns a reader like m that subtracts another origin, so that the rows of two
// files can be compared. It reads only whole rows, and refuses any value that is not a finite float32.
func (m *Matrix) RelativeTo(origin []float64) io.ReaderAt { return relativeRows{m, origin} }

type relativeRows struct {
	matrix *Matrix
	origin []float64
}

func (r relativeRows) ReadAt(p []byte, off int64) (n int, err error) {
	m, l := r.matrix, &r.matrix.layout
	rowSize := int64(l.columns) * float32Size
	if off < 0 || off%rowSize != 0 || int64(len(p))%rowSize != 0 || len(r.origin) != l.columns {
		return 0, withPath(m.path, errors.New("the read or the origin is not whole rows"))
	}
	s := scratchPool.Get().(*scratch)
	defer scratchPool.Put(s)
	for n < len(p) {
		first := (off + int64(n)) / rowSize
		if first >= l.rows {
			return n, io.EOF
		}
		values, err := l.float64Rows(s, first, int(min(l.blockRows(), l.rows-first, int64(len(p)-n)/rowSize)))
		if err != nil {
			return n, withPath(m.path, err)
		}
		if i := narrow(p[n:], values, r.origin); i >= 0 {
			return n, withPath(m.path, m.valueError(first*int64(l.columns)+int64(i), values[i]))
		}
		n += len(values) * float32Size
	}
	return n, nil
}
