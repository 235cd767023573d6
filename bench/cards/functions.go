package main

import (
	"github.com/scoria-gpu/scoria/ops"
	"github.com/scoria-gpu/scoria/pipeline"
)

// functionCases have the longest element-wise operations, one to a kernel.
func functionCases() []testCase {
	const count = 1 << 20
	type binary = func(*pipeline.Recorder, ops.Tensor, ops.Tensor) ops.Tensor
	type unary = func(*pipeline.Recorder, ops.Tensor) ops.Tensor
	each := func(name string, dtype ops.DType, ofOne []unary, ofTwo ...binary) testCase {
		return testCase{name: name, record: func(r *pipeline.Recorder, in input) {
			if dtype == ops.F64 && !r.Info().Features.Float64 {
				ops.Fill(r, in(dtype, count), 1)
				return
			}
			for _, f := range ofOne {
				f(r, in(dtype, count)).Into(r, in(dtype, count))
			}
			for _, f := range ofTwo {
				f(r, in(dtype, count), in(dtype, count)).Into(r, in(dtype, count))
			}
		}}
	}
	gelu := func(r *pipeline.Recorder, x ops.Tensor) ops.Tensor { return ops.Activate(r, x, ops.GELU) }
	return []testCase{
		each("functions-f32", ops.F32, []unary{ops.Erf, ops.Log1p, ops.Sin}, ops.Atan2, ops.Remainder),
		each("functions-f64", ops.F64, []unary{gelu, ops.Sin}, ops.Div, ops.Pow, ops.Remainder),
		each("functions-i64", ops.I64, nil, ops.Div, ops.Pow),
		{name: "functions-random", record: func(r *pipeline.Recorder, in input) {
			noise, _ := ops.RandomNormal(r, in(ops.U64, 2), ops.F16, count)
			noise.Into(r, in(ops.F16, count))
			chance, _ := ops.RandomUniform(r, in(ops.U64, 2), ops.F32, count)
			ops.Select(r, ops.Less(r, chance, ops.Full(r, ops.F32, 0.1)), ops.Full(r, ops.F32, 0), in(ops.F32, count)).Into(r, in(ops.F32, count))
		}},
	}
}
