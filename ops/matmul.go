package ops

import (
	"errors"
	"fmt"

	"github.com/scoria-gpu/scoria/pipeline"
)

// MatMul records the product of an M×K and a K×N matrix, and returns it as a
// contiguous M×N tensor of f32. The operands are both f32 or both f16, and may be
// transposed or sliced at no cost. Sums are f32.
//
// Each operand, and the result, must fit in one storage binding of the device.
func MatMul(r *pipeline.Recorder, a, b Tensor) Tensor {
	return operation(r, "MatMul", []Tensor{a, b}, func() (Tensor, error) { return matMul(r, a, b) })
}

func matMul(r *pipeline.Recorder, a, b Tensor) (Tensor, error) {
	if err := checkFactors(a, b); err != nil {
		return Tensor{}, err
	}
	c, err := newResult(r, "MatMul", F32, a.shape[0], b.shape[1])
	if err != nil {
		return Tensor{}, err
	}
	if a.isEmpty() || b.isEmpty() {
		r.Zero(c)
		return c, nil
	}
	kernel, err := chooseMatMulKernel(r.Device(), a.dtype, c.shape[0], c.shape[1])
	if err != nil {
		return Tensor{}, err
	}
	return c, product{c: c, a: a, b: b}.record(r, kernel)
}

func checkFactors(a, b Tensor) error {
	switch {
	case len(a.shape) != 2 || len(b.shape) != 2:
		return errors.New("both must have two axes")
	case a.dtype != b.dtype:
		return errors.New("their types differ")
	case a.shape[1] != b.shape[0]:
		return fmt.Errorf("the first has %d columns and the second %d rows", a.shape[1], b.shape[0])
	}
	return nil
}
