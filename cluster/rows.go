package cluster

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/scoria-gpu/scoria/internal/base/units"
)

// DataOfRows views rows of equal length, such as a model's embeddings, without a copy.
func DataOfRows(rows [][]float32) Data {
	if len(rows) == 0 {
		return Data{Source: &rowSlices{}}
	}
	d := Data{Source: &rowSlices{rows, 4 * int64(len(rows[0]))}, Rows: int64(len(rows)), Columns: len(rows[0])}
	if i := slices.IndexFunc(rows, func(row []float32) bool { return len(row) != d.Columns }); i >= 0 {
		d.err = fmt.Errorf("cluster: row %d (from 0) has %d values, and the first has %d", i, len(rows[i]), d.Columns)
	}
	return d
}

// rowSlices reads slices as if they lay back to back. All but the last have the same size.
type rowSlices struct {
	parts     [][]float32
	partBytes int64
}

func (r *rowSlices) ReadAt(dst []byte, offset int64) (n int, err error) {
	if offset < 0 {
		return 0, errors.New("cluster: cannot read at a negative offset")
	}
	for n < len(dst) {
		at := offset + int64(n)
		if r.partBytes == 0 || at/r.partBytes >= int64(len(r.parts)) {
			return n, io.EOF
		}
		part := units.Cast[byte](r.parts[at/r.partBytes])
		end := min(int64(len(part)), r.partBytes)
		if at%r.partBytes >= end {
			return n, io.EOF
		}
		n += copy(dst[n:], part[at%r.partBytes:end])
	}
	return n, nil
}
