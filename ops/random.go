package ops

import (
	"errors"
	"fmt"
	"slices"

	"github.com/scoria-gpu/scoria/internal/kernel/expr"
	"github.com/scoria-gpu/scoria/pipeline"
)

// RandomBits returns integers in which every bit is random, and the state for the next draw.
//
// A state is a U64 of shape [2]: a key, which is the seed, and a counter. Element i in row-major order has the
// low bits of Threefry-2×32-20 of the key and counter + i. So a state always gives the same values, on any device and under any
// budget. The next state has the counter past those that were used: next.Into(r, state) makes each run of a program draw anew.
// The values are not for cryptography.
func RandomBits(r *pipeline.Recorder, state Tensor, dtype DType, shape ...int) (values, next Tensor) {
	return drawn(r, "RandomBits", expr.Cast, state, dtype, shape)
}

// RandomUniform is as [RandomBits], for floats from 0 up to but not including 1. They are the multiples of
// 2⁻⁸ in BF16, 2⁻¹¹ in F16, 2⁻²⁴ in F32 and 2⁻⁵³ in F64.
func RandomUniform(r *pipeline.Recorder, state Tensor, dtype DType, shape ...int) (values, next Tensor) {
	return drawn(r, "RandomUniform", expr.Uniform, state, dtype, shape)
}

// RandomNormal is as [RandomBits], for normally distributed floats of mean 0 and variance 1. None is beyond ±6.77.
// Devices may differ in their last bits.
func RandomNormal(r *pipeline.Recorder, state Tensor, dtype DType, shape ...int) (values, next Tensor) {
	return drawn(r, "RandomNormal", expr.Normal, state, dtype, shape)
}

// drawn takes the operation that makes an element from 64 bits.
func drawn(r *pipeline.Recorder, name string, shaping expr.Op, state Tensor, dtype DType, shape []int) (values, next Tensor) {
	count, shapeErr := countElements(shape)
	values = operation(r, name, []Tensor{state}, func() (Tensor, error) {
		switch {
		case state.dtype != U64 || !slices.Equal(state.shape, []int{2}):
			return Tensor{}, errors.New("the state must be u64[2]: a key and a counter")
		case shaping == expr.Cast && !dtype.isInteger():
			return Tensor{}, fmt.Errorf("it gives only integers, not %v", dtype)
		case shaping != expr.Cast && !dtype.row().IsFloat():
			return Tensor{}, fmt.Errorf("it gives only floats, not %v", dtype)
		case shapeErr != nil:
			return Tensor{}, shapeErr
		}
		f := newFormula(slices.Clone(shape))
		key, counter := f.load(state.Slice(0, 0, 1).Reshape()), f.load(state.Slice(0, 1, 2).Reshape())
		bits := f.apply(expr.Threefry, U64, key, f.apply(expr.Add, U64, counter, f.index(U64, rowMajor(shape))))
		return f.result(r, name, f.apply(shaping, dtype, bits))
	})
	next = operation(r, name, []Tensor{state}, func() (Tensor, error) {
		f := newFormula(state.shape)
		step := f.apply(expr.Select, U64, f.index(U32, []int64{1}), f.constant(U64, uint64(count)), f.literal(U64, 0))
		return f.result(r, name+"'s next state", f.apply(expr.Add, U64, f.load(state), step))
	})
	return values, next
}
