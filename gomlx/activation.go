package gomlx

import (
	"math"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/shapeinference"
	"github.com/gomlx/compute/shapes"

	"github.com/scoria-gpu/scoria/ops"
)

// These are fixed by package compute.
const (
	leak, hardSlope      = 0.3, 0.2
	seluScale, seluAlpha = 1.0507009873554805, 1.6732632423543772
	geluCube             = 0.044715
)

func (f *function) FusedActivation(x compute.Value, config compute.ActivationConfig) (compute.Value, error) {
	return f.call(compute.OpTypeFusedActivation, x).gives(func() (shapes.Shape, error) { return shapeinference.FusedActivation(shapeOf(x), config) },
		func(e *emitter, in []tensor) tensor { return e.activated(in[0], config) })
}

func (f *function) FusedActivationVJP(y, x, dy compute.Value, config compute.ActivationConfig) (compute.Value, error) {
	return f.call(compute.OpTypeFusedActivationVJP, dy).optionally(y, x).gives(func() (shapes.Shape, error) {
		return shapeinference.FusedActivationVJP(shapeOf(y), shapeOf(x), shapeOf(dy), config)
	}, func(e *emitter, in []tensor) tensor { return e.activationGradient(in[1], in[2], in[0], config) })
}

func halvesOf(x tensor) (gate, value tensor) {
	n := product(x.Shape()[max(rankOf(x)-1, 0):])
	return x.Slice(-1, 0, n/2), x.Slice(-1, n/2, n)
}

// ramp is x·slope + ½, held between 0 and 1.
func (e *emitter) ramp(x tensor, slope float64) tensor {
	return ops.Clamp(e.r, e.plus(e.times(x, slope), 0.5), e.number(x, 0), e.number(x, 1))
}

func (e *emitter) activated(x tensor, config compute.ActivationConfig) tensor {
	if own, isOwn := productActivations[config.Type]; isOwn {
		return ops.Activate(e.r, x, own)
	} else if config.Type == compute.ActivationSwiGLU {
		gate, value := halvesOf(x)
		return e.mul(ops.Activate(e.r, e.wide(gate), ops.SiLU), value)
	}
	switch x = e.wide(x); config.Type {
	case compute.ActivationSigmoid:
		return ops.Sigmoid(e.r, x)
	case compute.ActivationTanh:
		return ops.Tanh(e.r, x)
	case compute.ActivationHardSigmoid:
		return e.ramp(x, hardSlope)
	case compute.ActivationHardSwish:
		return e.mul(x, e.ramp(x, 1./6))
	case compute.ActivationLeakyRelu:
		return e.where(e.below(x, 0), e.times(x, leak), x)
	case compute.ActivationSelu:
		return e.where(e.above(x, 0), e.times(x, seluScale), e.times(ops.Expm1(e.r, x), seluScale*seluAlpha))
	case compute.ActivationSoftplus:
		rest := ops.Log1p(e.r, ops.Exp(e.r, e.times(ops.Abs(e.r, x), -config.EffectiveBeta())))
		return e.add(ops.Activate(e.r, x, ops.ReLU), e.times(rest, 1/config.EffectiveBeta()))
	}
	e.r.Fail(notImplemented("the activation %v", config.Type))
	return x
}

// activationGradient takes the result y, or the operand x, or both.
func (e *emitter) activationGradient(y, x, dy tensor, config compute.ActivationConfig) tensor {
	switch {
	case config.Type == compute.ActivationNone:
		return dy
	case config.Type == compute.ActivationSwiGLU:
		gate, value := halvesOf(x)
		ofGate := e.mul(e.mul(e.slopeAt(e.wide(gate), compute.ActivationConfig{Type: compute.ActivationSilu}), value), dy)
		return ops.Concat(e.r, -1, ofGate, e.mul(ops.Activate(e.r, e.wide(gate), ops.SiLU), dy))
	case config.Type.VJPRequiresInput():
		return e.mul(e.slopeAt(e.wide(x), config), dy)
	case isAbsent(y):
		y = e.activated(e.wide(x), config)
	}
	zero := e.number(dy, 0)
	switch y = e.wide(y); config.Type {
	case compute.ActivationRelu:
		return e.where(e.above(y, 0), dy, zero)
	case compute.ActivationSigmoid:
		return e.mul(e.mul(y, e.sub(e.number(y, 1), y)), dy)
	case compute.ActivationHardSigmoid:
		return e.where(ops.LogicalAnd(e.r, e.above(y, 0), e.below(y, 1)), e.times(e.wide(dy), hardSlope), zero)
	case compute.ActivationLeakyRelu:
		return e.where(e.below(y, 0), e.times(e.wide(dy), leak), dy)
	case compute.ActivationSelu:
		return e.mul(e.where(e.above(y, 0), e.number(y, seluScale), e.plus(y, seluScale*seluAlpha)), dy)
	}
	return e.mul(e.sub(e.number(y, 1), e.mul(y, y)), dy) // of tanh
}

// slopeAt is for the activations whose result does not tell it.
func (e *emitter) slopeAt(x tensor, config compute.ActivationConfig) tensor {
	one, square := e.number(x, 1), e.mul(x, x)
	switch config.Type {
	case compute.ActivationSilu:
		s := ops.Sigmoid(e.r, x)
		return e.mul(s, e.add(one, e.mul(x, e.sub(one, s))))
	case compute.ActivationHardSwish:
		return e.where(e.above(x, -3), e.where(e.below(x, 3), e.plus(e.times(x, 1./3), 0.5), one), e.number(x, 0))
	case compute.ActivationGelu:
		density := e.times(ops.Exp(e.r, e.times(square, -0.5)), 1/math.Sqrt(2*math.Pi))
		return e.add(e.times(e.add(one, ops.Erf(e.r, e.times(x, 1/math.Sqrt2))), 0.5), e.mul(x, density))
	case compute.ActivationGeluApproximate:
		scaled := e.times(x, math.Sqrt(2/math.Pi))
		t := ops.Tanh(e.r, e.mul(scaled, e.add(one, e.times(square, geluCube))))
		return e.times(e.add(e.add(one, t), e.mul(e.mul(scaled, e.sub(one, e.mul(t, t))), e.add(one, e.times(square, 3*geluCube)))), 0.5)
	case compute.ActivationSoftplus:
		return ops.Sigmoid(e.r, e.times(x, config.EffectiveBeta()))
	}
	e.r.Fail(notImplemented("the activation %v", config.Type))
	return x
}
