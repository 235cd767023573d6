package ops

import (
	"errors"
	"fmt"
	"math"
	"reflect"

	"github.com/scoria-gpu/scoria/internal/kernel/dtype"
	"github.com/scoria-gpu/scoria/pipeline"
)

// DType is the type of a tensor's elements.
type DType uint8

// The element types. Integers of every width work on every device.
const (
	F32  = DType(dtype.F32)
	F16  = DType(dtype.F16)  // IEEE 754 half floats, held in buffers of uint16
	BF16 = DType(dtype.BF16) // the upper half of an f32, held likewise
	F64  = DType(dtype.F64)  // arithmetic on it needs the device's Float64 feature
	I8   = DType(dtype.I8)
	U8   = DType(dtype.U8)
	I16  = DType(dtype.I16)
	U16  = DType(dtype.U16)
	I32  = DType(dtype.I32)
	U32  = DType(dtype.U32)
	I64  = DType(dtype.I64)
	U64  = DType(dtype.U64)
	Bool = DType(dtype.Bool) // a byte of 0 or 1, as in Go
)

// GGUF's quantised types, which only [NewWeights] makes tensors of.
//
//nolint:revive,staticcheck // GGUF spells them so.
const (
	Q8_0 = DType(dtype.Q8_0)
	Q4_0 = DType(dtype.Q4_0)
	Q4_1 = DType(dtype.Q4_1)
	Q5_0 = DType(dtype.Q5_0)
	Q5_1 = DType(dtype.Q5_1)
	Q4_K = DType(dtype.Q4_K)
	Q5_K = DType(dtype.Q5_K)
	Q6_K = DType(dtype.Q6_K)
)

// row is the type in the table of all.
func (d DType) row() dtype.Type { return dtype.Type(d) }

// String returns the type's name in lower case.
func (d DType) String() string { return d.row().String() }

// FileBytes returns the size of a row-major array in a GGUF or safetensors file.
func (d DType) FileBytes(shape ...int) (int64, error) {
	size, err := d.fileBytes(shape)
	if err != nil {
		return 0, fmt.Errorf("ops: an array of %v%v: %w", d, shape, err)
	}
	return size, nil
}

func (d DType) fileBytes(shape []int) (int64, error) {
	if !d.isQuantised() {
		return byteSize(d, shape)
	}
	block, blockBytes := d.row().Block()
	if len(shape) != 2 || shape[1]%block != 0 {
		return 0, fmt.Errorf("%v needs two axes, and a multiple of %d columns", d, block)
	}
	count, err := countElements(shape)
	return count / int64(block) * blockBytes, err
}

// block is how many elements a file stores together.
func (d DType) block() int {
	elements, _ := d.row().Block()
	return elements
}

func (d DType) bytes() int64 { return d.row().Bytes() }

// strideBytes is what a tensor's strides count.
func (d DType) strideBytes() int64 { return max(d.bytes(), 1) }

// valuesInPack counts only the first area of a quantised row.
func (d DType) valuesInPack() int {
	switch {
	case d == Q8_0:
		return 16
	case d.isQuantised():
		return 32
	}
	return int(packBytes / d.bytes())
}

// suits reports whether memory made for a Go type may hold this one. Unsigned integers serve as plain bits.
func (d DType) suits(elements reflect.Kind) bool {
	switch held := dtype.OfKind(elements); {
	case held.IsSigned():
		return d.isInteger() && d.bytes() == held.Bytes()
	case held.IsFloat():
		return d.row() == held
	}
	return true
}

func (d DType) isQuantised() bool { return d.row().IsQuantised() }
func (d DType) isInteger() bool   { return d.row().IsInteger() }

// isFloat is true of those that are computed in f32, which are all that the kernels in GLSL take.
func (d DType) isFloat() bool { return d.row().IsFloat() && d != F64 }

// isWord is true of the integers that the kernels in GLSL take.
func (d DType) isWord() bool { return d == I32 || d == U32 }

// checkValue lets a float round.
func (d DType) checkValue(value float64) error {
	if least, beyond := d.row().Range(); !d.row().IsFloat() && (value != math.Trunc(value) || value < least || value >= beyond) {
		return fmt.Errorf("%v is no value of %v", value, d)
	}
	return nil
}

func needFloat64(r *pipeline.Recorder) error {
	if device := r.Info(); !device.Features.Float64 {
		return fmt.Errorf("arithmetic on f64 needs the feature shaderFloat64, which %s lacks or was opened without: %w", device.Name, errors.ErrUnsupported)
	}
	return nil
}
