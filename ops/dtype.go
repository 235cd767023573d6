package ops

import "fmt"

// DType is the type of a tensor's elements.
type DType uint8

// The element types.
const (
	F32 DType = iota + 1
	F16       // IEEE 754 half floats, held in buffers of uint16
)

var dtypes = map[DType]struct {
	name  string
	bytes int64
}{
	F32: {"f32", 4},
	F16: {"f16", 2},
}

// String returns the type's name in lower case.
func (d DType) String() string {
	if known, ok := dtypes[d]; ok {
		return known.name
	}
	return fmt.Sprintf("DType(%d)", uint8(d))
}

// bytes is the size of an element, or zero for an unknown type.
func (d DType) bytes() int64 { return dtypes[d].bytes }
