package cluster

import (
	"io"

	"github.com/scoria-gpu/scoria/internal/base/units"
)

// converted is the data after a function has changed whole rows in place, as they are read.
func (d Data) converted(convert func(first int64, values []float32) error) Data {
	return Data{Source: &convertingReader{d, convert}, Rows: d.Rows, Columns: d.Columns}
}

type convertingReader struct {
	data    Data
	convert func(first int64, values []float32) error
}

// ReadAt works in blocks that stay in the processor's cache, and never reads p, which may be write-combined.
func (r *convertingReader) ReadAt(p []byte, offset int64) (n int, err error) {
	rowBytes := r.data.rowBytes()
	end := min(units.DivideUp(offset+int64(len(p)), rowBytes), r.data.Rows)
	first, skip := offset/rowBytes, offset%rowBytes
	step := min(units.DivideUp(64*units.KiB, rowBytes), max(end-first, 0))
	block := make([]float32, step*int64(r.data.Columns))
	for ; first < end; first, skip = first+step, 0 {
		values := block[:min(step, end-first)*int64(r.data.Columns)]
		if err := r.data.readInto(values, first); err != nil {
			return n, err
		}
		if err := r.convert(first, values); err != nil {
			return n, err
		}
		n += copy(p[n:], units.Cast[byte](values)[skip:])
	}
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}
