package ops

import "fmt"

// DType is the type of a tensor's elements.
type DType uint8

// The element types. The 16-bit ones are held in buffers of uint16.
const (
	F32  DType = iota + 1
	F16        // IEEE 754 half floats
	BF16       // the upper half of an f32
	I32
	U32
)

var dtypes = map[DType]struct {
	name  string
	bytes int64
}{
	F32:  {"f32", 4},
	F16:  {"f16", 2},
	BF16: {"bf16", 2},
	I32:  {"i32", 4},
	U32:  {"u32", 4},
}

// String returns the type's name in lower case.
func (d DType) String() string {
	if known, ok := dtypes[d]; ok {
		return known.name
	}
	return fmt.Sprintf("DType(%d)", uint8(d))
}

// bytes is the size of an element, or zero for a type whose elements have none of their own.
func (d DType) bytes() int64 { return dtypes[d].bytes }

func (d DType) isFloat() bool   { return d == F32 || d == F16 || d == BF16 }
func (d DType) isInteger() bool { return d == I32 || d == U32 }
