package matrixfile

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
)

const (
	float32Size = 4
	// float32Overflow is the least magnitude that rounds to infinity.
	float32Overflow = 0x1p128 - 0x1p103
)

// convert fills p from blocks of whole rows that it narrows in scratch memory.
func (l *layout) convert(p []byte, off int64, origin []float64) error {
	s := scratchPool.Get().(*scratch)
	defer scratchPool.Put(s)
	rowSize := int64(l.columns) * float32Size
	for len(p) > 0 {
		first, skip := off/rowSize, off%rowSize
		wanted := (skip + int64(len(p)) + rowSize - 1) / rowSize
		block, err := l.float32Rows(s, first, int(min(wanted, l.blockRows())), origin)
		if err != nil {
			return err
		}
		n := copy(p, block[skip:])
		p, off = p[n:], off+int64(n)
	}
	return nil
}

func (l *layout) float32Rows(s *scratch, first int64, rows int, origin []float64) ([]byte, error) {
	if l.hasFloat32Rows() && isZero(origin) {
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
	if i := narrow(block, values, origin); i >= 0 {
		return nil, l.valueError(first*int64(l.columns)+int64(i), values[i])
	}
	return block, nil
}

func isZero(origin []float64) bool {
	return !slices.ContainsFunc(origin, func(v float64) bool { return v != 0 })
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

func overflowsFloat32(v float64) bool { return math.Abs(v) >= float32Overflow }

func notFinite(v float64) bool { return math.IsNaN(v) || math.IsInf(v, 0) }

func (l *layout) valueError(index int64, v float64) error {
	problem := "is beyond the range of float32; rescale the data"
	if notFinite(v) {
		problem = "is not a finite number; replace it or remove the row"
	}
	columns := int64(l.columns)
	return fmt.Errorf("row %d, column %d (from 0): %g %s", index/columns, index%columns, v, problem)
}
