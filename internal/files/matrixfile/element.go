package matrixfile

import (
	"encoding/binary"
	"math"
	"math/bits"
	"sync"

	"github.com/x448/float16"
)

// element is the type of a stored value.
type element int

const (
	elementBool element = iota
	elementInt8
	elementUint8
	elementInt16
	elementUint16
	elementFloat16
	elementBfloat16
	elementInt32
	elementUint32
	elementFloat32
	elementInt64
	elementUint64
	elementFloat64
)

func (e element) size() int {
	switch e {
	case elementBool, elementInt8, elementUint8:
		return 1
	case elementInt16, elementUint16, elementFloat16, elementBfloat16:
		return 2
	case elementInt32, elementUint32, elementFloat32:
		return 4
	}
	return 8
}

// fitsFloat32 reports whether every value of the type is a float32.
func (e element) fitsFloat32() bool { return e.size() <= 2 || e == elementFloat32 }

// A lookup is several times faster than decoding half precision.
var float16Table = sync.OnceValue(func() *[1 << 16]float32 {
	table := new([1 << 16]float32)
	for i := range table {
		table[i] = float16.Frombits(uint16(i)).Float32()
	}
	return table
})

// widen decodes raw into dst, and may change raw. Each type has its own loop
// because a call for each value would cost more than the conversion.
func (e element) widen(dst []float64, raw []byte, bigEndian bool) {
	if bigEndian {
		swapBytes(raw, e.size())
	}
	le := binary.LittleEndian
	switch e {
	case elementBool:
		for i, b := range raw[:len(dst)] {
			dst[i] = float64(min(b, 1))
		}
	case elementInt8:
		for i, b := range raw[:len(dst)] {
			dst[i] = float64(int8(b))
		}
	case elementUint8:
		for i, b := range raw[:len(dst)] {
			dst[i] = float64(b)
		}
	case elementInt16:
		for i := range dst {
			dst[i] = float64(int16(le.Uint16(raw[2*i : 2*i+2])))
		}
	case elementUint16:
		for i := range dst {
			dst[i] = float64(le.Uint16(raw[2*i : 2*i+2]))
		}
	case elementFloat16:
		table := float16Table()
		for i := range dst {
			dst[i] = float64(table[le.Uint16(raw[2*i:2*i+2])])
		}
	case elementBfloat16:
		for i := range dst {
			dst[i] = float64(math.Float32frombits(uint32(le.Uint16(raw[2*i:2*i+2])) << 16))
		}
	case elementInt32:
		for i := range dst {
			dst[i] = float64(int32(le.Uint32(raw[4*i : 4*i+4])))
		}
	case elementUint32:
		for i := range dst {
			dst[i] = float64(le.Uint32(raw[4*i : 4*i+4]))
		}
	case elementFloat32:
		for i := range dst {
			dst[i] = float64(math.Float32frombits(le.Uint32(raw[4*i : 4*i+4])))
		}
	case elementInt64:
		for i := range dst {
			dst[i] = float64(int64(le.Uint64(raw[8*i : 8*i+8])))
		}
	case elementUint64:
		for i := range dst {
			dst[i] = float64(le.Uint64(raw[8*i : 8*i+8]))
		}
	case elementFloat64:
		for i := range dst {
			dst[i] = math.Float64frombits(le.Uint64(raw[8*i : 8*i+8]))
		}
	}
}

func swapBytes(raw []byte, size int) {
	le := binary.LittleEndian
	switch size {
	case 2:
		for ; len(raw) >= 2; raw = raw[2:] {
			le.PutUint16(raw, bits.ReverseBytes16(le.Uint16(raw)))
		}
	case 4:
		for ; len(raw) >= 4; raw = raw[4:] {
			le.PutUint32(raw, bits.ReverseBytes32(le.Uint32(raw)))
		}
	case 8:
		for ; len(raw) >= 8; raw = raw[8:] {
			le.PutUint64(raw, bits.ReverseBytes64(le.Uint64(raw)))
		}
	}
}
