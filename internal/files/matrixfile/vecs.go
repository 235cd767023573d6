package matrixfile

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
)

// A record of .fvecs or .bvecs is an int32 dimension and then that many values.
const vecsPrefixSize = 4

var vecsElements = map[format]element{formatFvecs: elementFloat32, formatBvecs: elementUint8}

// recogniseVecs tells the two formats by their records, for a pipe, which has no name. It returns "" for neither.
func recogniseVecs(in input) (format, error) {
	switch isFloats, isBytes := hasRecordsOf(in, elementFloat32), hasRecordsOf(in, elementUint8); {
	case isFloats && isBytes:
		return "", errors.New("could be .fvecs or .bvecs; save it as a file with that extension")
	case isFloats && startsWithIntegers(in):
		return "", errors.New("looks like .ivecs, whose integers are not read; if it is .fvecs, save it as a file with that extension")
	case isFloats:
		return formatFvecs, nil
	case isBytes:
		return formatBvecs, nil
	}
	return "", nil
}

// hasRecordsOf reports whether the first dimension comes again wherever a record of such values would start.
func hasRecordsOf(in input, e element) bool {
	const tellingRecords = 64
	if in.size < vecsPrefixSize {
		return false
	}
	dimension, prefix := recordDimension(in.head), make([]byte, vecsPrefixSize)
	if dimension <= 0 || dimension > maxColumns {
		return false
	}
	stride := int64(vecsPrefixSize + dimension*e.size())
	for at := stride; at+vecsPrefixSize <= min(in.size, tellingRecords*stride); at += stride {
		if readFull(in, prefix, at) != nil || recordDimension(prefix) != dimension {
			return false
		}
	}
	return in.size == stride || in.size >= stride+vecsPrefixSize
}

// startsWithIntegers reports whether the first record has only the tiny floats that the bits of row numbers make.
func startsWithIntegers(in input) bool {
	raw := in.head[vecsPrefixSize:]
	values := make([]float64, min(recordDimension(in.head), len(raw)/float32Size))
	elementFloat32.widen(values, raw, false)
	return slices.Min(values) >= 0 && slices.Max(values) > 0 && slices.Max(values) < 1e-9
}

// readVecs leaves the dimension of each record to be checked when it is read,
// which saves a pass over a sound file.
func readVecs(ctx context.Context, in input, f format) (layout, error) {
	if in.size < vecsPrefixSize {
		return layout{}, sizeError("the dimension of record 0", vecsPrefixSize, in.size)
	}
	dimension := recordDimension(in.head)
	if dimension <= 0 || dimension > maxColumns {
		return layout{}, fmt.Errorf("record 0 has dimension %d, outside 1 to %d; is this really %s?", dimension, maxColumns, f)
	}
	stride := int64(vecsPrefixSize + dimension*vecsElements[f].size())
	l := layout{source: in.source, rows: in.size / stride, columns: dimension, element: vecsElements[f], dimensionPrefix: true}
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
	if in.size%stride < vecsPrefixSize {
		return nil
	}
	prefix := make([]byte, vecsPrefixSize)
	if err := readFull(in, prefix, l.rows*stride); err != nil {
		return err
	}
	return checkDimension(prefix, l.rows, l.columns)
}

// stripDimensions checks the records and packs their values in place.
func (l *layout) stripDimensions(records []byte, first int64) ([]byte, error) {
	stride := vecsPrefixSize + l.columns*l.element.size()
	packed := records[:0]
	for index := first; len(records) > 0; index++ {
		if err := checkDimension(records, index, l.columns); err != nil {
			return nil, err
		}
		packed = append(packed, records[vecsPrefixSize:stride]...)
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
