package main

import (
	"github.com/scoria-gpu/scoria/ops"
	"github.com/scoria-gpu/scoria/pipeline"
)

// fusedCases have the generated kernels that need the most registers, and each kind of access.
func fusedCases() []testCase {
	const side = 1024
	return []testCase{
		{name: "fused-adam", record: func(r *pipeline.Recorder, in input) {
			p, m, v, g, step := in(ops.F32, side*side), in(ops.F32, side*side), in(ops.F32, side*side), in(ops.F16, side*side), in(ops.F32)
			ops.Add(r, ops.Affine(r, m, 0.9, 0), ops.Affine(r, g, 0.1, 0)).Into(r, m)
			ops.Add(r, ops.Affine(r, v, 0.999, 0), ops.Affine(r, ops.Mul(r, g, g), 0.001, 0)).Into(r, v)
			rate := ops.Affine(r, ops.Pow(r, ops.Full(r, ops.F32, 0.9), step), -1, 1)
			ops.Sub(r, p, ops.Div(r, ops.Mul(r, m, rate), ops.Affine(r, ops.Sqrt(r, v), 1, 1e-8))).Into(r, p)
			for _, updated := range []ops.Tensor{p, m, v} { // which are temporaries here, so unread updates would go
				r.Copy(in(ops.F32, side*side), updated)
			}
		}},
		{name: "fused-pixels", record: func(r *pipeline.Recorder, in input) {
			x := ops.Cast(r, in(ops.U8, side, side, 3), ops.F32)
			ops.Cast(r, ops.Div(r, ops.Sub(r, x, in(ops.F32, 3)), in(ops.F32, 3)), ops.F16)
		}},
		{name: "fused-many-operands", record: func(r *pipeline.Recorder, in input) {
			x := in(ops.F32, side*side+1)
			for range 20 {
				x = ops.Mul(r, ops.Tanh(r, x), in(ops.F32, side*side+1))
			}
		}},
		{name: "fused-transposes", record: func(r *pipeline.Recorder, in input) {
			ops.Exp(r, ops.Add(r, ops.Mul(r, in(ops.F32, side, side).T(), in(ops.F16, side, side)), in(ops.F32, side, side).T()))
		}},
		{name: "fused-wide-integers", record: func(r *pipeline.Recorder, in input) {
			a, b := in(ops.I64, side, side), in(ops.I64, side)
			ops.Cast(r, ops.Add(r, ops.Div(r, a, b), ops.ShiftLeft(r, a, b)), ops.F32)
		}},
		{name: "fused-squared-error", record: func(r *pipeline.Recorder, in input) {
			d := ops.Sub(r, in(ops.F32, side, 4*side), in(ops.F32, side, 4*side))
			ops.Sum(r, ops.Mul(r, d, d), 1)
		}},
		{name: "fused-epilogues", record: func(r *pipeline.Recorder, in input) {
			for _, rows := range []int{1, side} {
				y := ops.MatMul(r, in(ops.F16, rows, side), in(ops.F16, side, side).T())
				ops.Cast(r, ops.Affine(r, ops.Tanh(r, ops.Add(r, y, in(ops.F32, side))), 3, 0.25), ops.F16)
			}
		}},
	}
}
