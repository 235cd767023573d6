package matrixfile

import (
	"encoding/binary"
	"math"
)

// CreateFloat32Table is CreateFloatTable for values that came from float32, which .npy then holds them as.
func CreateFloat32Table(path string, rows int64, columns int) (*Table[float64], error) {
	return createTable(path, rows, columns, "<f4", appendAsFloat32s, textRowAppender)
}

func appendAsFloat32s(dst []byte, row []float64) []byte {
	for _, v := range row {
		dst = binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(v)))
	}
	return dst
}
