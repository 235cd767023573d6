package checkpoint

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/scoria-gpu/scoria/internal/base/units"
)

// The types of metadata values, by their numbers in the file.
const (
	valueUint8 = iota
	valueInt8
	valueUint16
	valueInt16
	valueUint32
	valueInt32
	valueFloat32
	valueBool
	valueString
	valueArray
	valueUint64
	valueInt64
	valueFloat64
)

// ggufReader reads the fields of a header. After the first error, which it keeps, they are all zero.
type ggufReader struct {
	in             *bufio.Reader
	position, size int64
	scratch        []byte
	err            error
}

func (r *ggufReader) fail(format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf(format, args...)
	}
}

// next returns n bytes that last until the next call.
func (r *ggufReader) next(n int) []byte {
	r.position += int64(n)
	if r.position > r.size {
		r.fail("the file ends at byte %d, within its header; it is cut short, so copy or write it again", r.size)
	} else if r.position > maxHeaderSize {
		r.fail("the header is over the limit of %s", units.Format(maxHeaderSize))
	}
	if r.err != nil {
		return nil
	}
	r.scratch = slices.Grow(r.scratch[:0], n)[:n]
	if _, r.err = io.ReadFull(r.in, r.scratch); r.err != nil {
		return nil
	}
	return r.scratch
}

func (r *ggufReader) unsigned(size int) uint64 {
	var wide [8]byte
	copy(wide[:], r.next(size))
	return binary.LittleEndian.Uint64(wide[:])
}

// count reads how many things follow, each of at least one byte.
func (r *ggufReader) count(things string, limit uint64) int {
	n := r.unsigned(8)
	if n > limit {
		r.fail("claims %d %s, over the limit of %d", n, things, limit)
	} else if left := r.size - r.position; int64(n) > left {
		r.fail("claims %d %s, but only %d bytes follow; the file is damaged or cut short", n, things, left)
	}
	if r.err != nil {
		return 0
	}
	return int(n)
}

func (r *ggufReader) text() string { return string(r.next(r.count("bytes of text", maxStringLength))) }

// value reads a type and a [Value] of that type.
func (r *ggufReader) value() any {
	kind, length := r.unsigned(4), -1
	if kind == valueArray {
		kind = r.unsigned(4)
		length = r.count("array elements", maxArrayLength)
	}
	integers := func(size int, signed bool) any {
		return repeat(r, length, func() int64 {
			if unused := 64 - 8*size; signed {
				return int64(r.unsigned(size)) << unused >> unused
			}
			return int64(r.unsigned(size))
		})
	}
	switch kind {
	case valueUint8, valueInt8:
		return integers(1, kind == valueInt8)
	case valueUint16, valueInt16:
		return integers(2, kind == valueInt16)
	case valueUint32, valueInt32:
		return integers(4, kind == valueInt32)
	case valueUint64, valueInt64:
		return integers(8, kind == valueInt64)
	case valueFloat32:
		return repeat(r, length, func() float64 { return float64(math.Float32frombits(uint32(r.unsigned(4)))) })
	case valueFloat64:
		return repeat(r, length, func() float64 { return math.Float64frombits(r.unsigned(8)) })
	case valueBool:
		return repeat(r, length, func() bool { return r.unsigned(1) != 0 })
	case valueString:
		return repeat(r, length, r.text)
	case valueArray:
		r.fail("arrays of arrays are not supported")
	default:
		r.fail("unknown value type %d", kind)
	}
	return nil
}

// repeat reads an array, or one value if length is negative. The array grows
// with what is there, not with what is claimed.
func repeat[T any](r *ggufReader, length int, read func() T) any {
	if length < 0 {
		return read()
	}
	values := []T{}
	for len(values) < length && r.err == nil {
		values = append(values, read())
	}
	return values
}
