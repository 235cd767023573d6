package matrixfile

import (
	"context"
	"encoding/binary"
	"fmt"
)

// An .fvecs record is an int32 dimension and then that many float32s.
const fvecsPrefixSize = 4

// readFvecs leaves the dimension of each record to be checked when it is read,
// which saves a pass over a sound file.
func readFvecs(ctx context.Context, in input) (layout, error) {
	if in.size < fvecsPrefixSize {
		return layout{}, sizeError("the dimension of record 0", fvecsPrefixSize, in.size)
	}
	dimension := recordDimension(in.head)
	if dimension <= 0 || dimension > maxColumns {
		return layout{}, fmt.Errorf("record 0 has dimension %d, outside 1 to %d; is this an .fvecs file?", dimension, maxColumns)
	}
	stride := int64(fvecsPrefixSize + dimension*float32Size)
	l := layout{source: in.source, rows: in.size / stride, columns: dimension, element: elementFloat32, dimensionPrefix: true}
	if in.size%stride == 0 {
		return l, nil
	}
	if err := findOddRecord(ctx, in, &l, stride); err != nil {
		return layout{}, err
	}
	claim := fmt.Sprintf("%s of dimension %d", count(l.rows+1, "record"), dimension)
	return layout{}, sizeError(claim, (l.rows+1)*stride, in.size)
}

// findOddRecord tells a file with mixed dimensions from one that is cut short.
func findOddRecord(ctx context.Context, in input, l *layout, stride int64) error {
	var s scratch
	for first := int64(0); first < l.rows; first += l.blockRows() {
		if err := ctx.Err(); err != nil {
			return err
		}
		if _, err := l.rawRows(&s, first, int(min(l.blockRows(), l.rows-first))); err != nil {
			return err
		}
	}
	if in.size%stride < fvecsPrefixSize {
		return nil
	}
	prefix := make([]byte, fvecsPrefixSize)
	if err := readFull(in, prefix, l.rows*stride); err != nil {
		return err
	}
	return checkDimension(prefix, l.rows, l.columns)
}

// stripDimensions checks the records and packs their values in place.
func stripDimensions(records []byte, first int64, dimension int) ([]byte, error) {
	stride := fvecsPrefixSize + dimension*float32Size
	packed := records[:0]
	for index := first; len(records) > 0; index++ {
		if err := checkDimension(records, index, dimension); err != nil {
			return nil, err
		}
		packed = append(packed, records[fvecsPrefixSize:stride]...)
		records = records[stride:]
	}
	return packed, nil
}

func recordDimension(record []byte) int { return int(int32(binary.LittleEndian.Uint32(record))) }

func checkDimension(record []byte, index int64, want int) error {
	if got := recordDimension(record); got != want {
		return fmt.Errorf("record %d (from 0) has dimension %d, but record 0 has %d", index, got, want)
	}
	return nil
}
