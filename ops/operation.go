package ops

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
)

// takeQuantised names the operations that see for themselves which of their operands may be quantised.
var takeQuantised = []string{"MatMul", "Gather", "Cast"}

// operation runs record if the operands can be used, and fails the recording with an error that shows them all.
// Its steps go if nothing reads their results.
func operation(r *pipeline.Recorder, name string, operands []Tensor, record func() (Tensor, error)) Tensor {
	if r != nil {
		defer recorderOf(r).SetOptional(recorderOf(r).SetOptional(true))
	}
	return checked(r, name, operands, record)
}

// checked is operation for one that records the user's own steps.
func checked(r *pipeline.Recorder, name string, operands []Tensor, record func() (Tensor, error)) Tensor {
	if r == nil {
		return Tensor{dtype: F32, err: fmt.Errorf("ops: %s of %s: the recorder is nil", name, list(operands))}
	}
	var result Tensor
	var err error
	for _, t := range operands {
		if err == nil {
			err = t.check(r)
		}
		if err == nil && t.dtype.isQuantised() && !slices.Contains(takeQuantised, name) {
			err = fmt.Errorf("it does not take the quantised type %v; only %s do", t.dtype, strings.Join(takeQuantised, ", "))
		}
	}
	if err == nil && r.Err() == nil {
		result, err = record()
	}
	if err != nil {
		r.Fail(fmt.Errorf("ops: %s of %s: %w", name, list(operands), err))
	}
	if r.Err() != nil {
		return Tensor{dtype: F32, recorder: r, err: r.Err()}
	}
	return result
}

func list(tensors []Tensor) string {
	names := make([]string, len(tensors))
	for i, t := range tensors {
		names[i] = t.String()
	}
	if last := len(names) - 1; last > 0 {
		return strings.Join(names[:last], ", ") + " and " + names[last]
	}
	return cmp.Or(strings.Join(names, ""), "nothing")
}

// newResult returns a contiguous tensor whose memory, in whole words, the program plans.
func newResult(r *pipeline.Recorder, label string, dtype DType, shape ...int) (Tensor, error) {
	size, _ := byteSize(dtype, shape) // NewTensor finds the same error
	words := memory.Placeholder(units.RoundUp(size, wordBytes), memory.Activations, label)
	t := NewTensor(words.Range().Section(0, size), dtype, shape...)
	t.recorder = r
	return t, t.err
}

// newTemporary is newResult for what passes between the steps of an operation. If it fails the recording, it keeps its shape to go on with.
func newTemporary(r *pipeline.Recorder, label string, dtype DType, shape ...int) Tensor {
	t, err := newResult(r, label, dtype, shape...)
	if err != nil {
		r.Fail(fmt.Errorf("ops: %s: %w", label, err))
	}
	return t
}
