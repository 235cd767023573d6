package ops

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/mem/transfer"
	"github.com/scoria-gpu/scoria/memory"
)

// Weights is a constant tensor that owns its buffer.
type Weights struct{ Tensor }

// NewWeights makes a tensor of any type from a row-major array as a GGUF or safetensors file holds it,
// at the start of source. A quantised one is a matrix: [rows, columns]. The label names it in errors.
//
// Source is read, by several goroutines, whenever a part comes to the device, so the weights are
// never whole in RAM. It must stay open and unchanged until Close, and must not call the device.
//
// With an error come weights that hold it: they fail any recording, and need no Close.
func NewWeights(m *memory.Manager, label string, source io.ReaderAt, dtype DType, shape ...int) (*Weights, error) {
	t, err := newWeights(m, label, source, dtype, slices.Clone(shape))
	if err != nil {
		t = Tensor{dtype: F32, err: fmt.Errorf("ops: weights %q of %v%v: %w", label, dtype, shape, err)}
	}
	return &Weights{t}, t.err
}

func newWeights(m *memory.Manager, label string, source io.ReaderAt, dtype DType, shape []int) (Tensor, error) {
	if m == nil || isNil(source) {
		return Tensor{}, errors.New("the memory manager or the source is nil")
	}
	size, err := dtype.fileBytes(shape)
	if err == nil && size > 0 {
		err = transfer.ReadFull(make([]byte, 1), source, size-1)
	}
	if err != nil {
		return Tensor{}, err
	}
	t := Tensor{dtype: dtype, shape: shape, strides: rowMajor(shape)}
	if dtype.isQuantised() {
		repacked := newRepacker(source, dtype, shape[0], shape[1])
		source, size, t.strides[0] = repacked, repacked.size(), repacked.rowBytes
	} else {
		source, size = zeroPadded{source, size}, units.RoundUp(size, wordBytes)
	}
	t.buffer, err = m.NewBuffer(size, memory.BufferOptions{Usage: memory.Weights, Label: label, Source: source})
	return t, err
}

// Close frees the buffer once the runs that use it have finished. It leaves the source open.
func (w *Weights) Close() error {
	if w == nil || w.buffer == nil {
		return nil
	}
	return w.buffer.Close()
}

// zeroPadded follows the first bytes of a source with zeros, because kernels read whole words.
type zeroPadded struct {
	source io.ReaderAt
	size   int64
}

func (z zeroPadded) ReadAt(dst []byte, offset int64) (int, error) {
	stored := min(max(z.size-offset, 0), int64(len(dst)))
	clear(dst[stored:])
	if err := transfer.ReadFull(dst[:stored], z.source, offset); err != nil {
		return 0, err
	}
	return len(dst), nil
}
