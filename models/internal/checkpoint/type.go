package checkpoint

import (
	"fmt"
	"io"
	"math"
)

// Type is how a tensor's values are stored, named as both formats name it.
type Type string

// The supported types. Those that start with Q are ggml's quantized blocks.
const (
	F32  Type = "F32"
	F16  Type = "F16"
	BF16 Type = "BF16"
	Q8_0 Type = "Q8_0"
	Q4_0 Type = "Q4_0"
	Q4_1 Type = "Q4_1"
	Q5_0 Type = "Q5_0"
	Q5_1 Type = "Q5_1"
	Q4_K Type = "Q4_K"
	Q5_K Type = "Q5_K"
	Q6_K Type = "Q6_K"
)

var blocks = map[Type]struct{ values, bytes int }{
	F32: {1, 4}, F16: {1, 2}, BF16: {1, 2},
	Q8_0: {32, 34}, Q4_0: {32, 18}, Q4_1: {32, 20}, Q5_0: {32, 22}, Q5_1: {32, 24},
	Q4_K: {256, 144}, Q5_K: {256, 176}, Q6_K: {256, 210},
}

// Block returns how many values are stored together, and in how many bytes.
func (t Type) Block() (values, bytes int) { return blocks[t].values, blocks[t].bytes }

func (t Type) isSupported() bool {
	_, ok := blocks[t]
	return ok
}

const (
	maxAxes   = 8
	maxValues = 1 << 48
)

// entry is a tensor as a file's directory gives it.
type entry struct {
	name         string
	kind         Type
	shape        []int64
	file         io.ReaderAt
	offset, size int64
}

// sizeFromShape returns the bytes that the type and the shape call for, and 0 for an unsupported type.
func (e entry) sizeFromShape() (int64, error) {
	if len(e.shape) > maxAxes {
		return 0, fmt.Errorf("tensor %.80q has %d axes, over the limit of %d", e.name, len(e.shape), maxAxes)
	}
	values, row := int64(1), int64(1)
	for _, row = range e.shape {
		if row < 0 || row > math.MaxInt32 || row > 0 && values > maxValues/row {
			return 0, fmt.Errorf("tensor %.80q has the impossible shape %v", e.name, e.shape)
		}
		values *= row
	}
	if !e.kind.isSupported() {
		return 0, nil
	}
	blockValues, blockBytes := e.kind.Block()
	if row%int64(blockValues) != 0 {
		return 0, fmt.Errorf("tensor %.80q has rows of %d values, but %s stores blocks of %d", e.name, row, e.kind, blockValues)
	}
	return values / int64(blockValues) * int64(blockBytes), nil
}
