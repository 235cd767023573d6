package gomlx

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapes"

	"github.com/scoria-gpu/scoria/ops"
)

// kept reduces some axes to a length of 1.
func (e *emitter) kept(t tensor, how ops.Reduction, axes ...int) tensor {
	if len(axes) == 0 {
		return t
	}
	others := othersOf(rankOf(t), axes...)
	return ops.Reduce(e.r, t, how, axes...).Reshape(placed(rankOf(t), others, pick(t.Shape(), others)...)...)
}

func (e *emitter) mean(t tensor, axes []int) tensor { return e.kept(t, ops.ReduceMean, axes...) }

// softmax is along the last axis. A row that is all -Inf gives zeroes.
func (e *emitter) softmax(x tensor) tensor {
	if isSingleOrHalf(x) {
		return ops.Softmax(e.r, x)
	}
	last := rankOf(x) - 1
	most := e.kept(x, ops.ReduceMax, last)
	weights := ops.Exp(e.r, e.sub(x, most))
	return e.where(ops.Equal(e.r, most, e.extreme(x, false)), e.number(x, 0), ops.Div(e.r, weights, e.kept(weights, ops.ReduceSum, last)))
}

func (f *function) FusedSoftmax(x compute.Value, axis int) (compute.Value, error) {
	s := shapeOf(x)
	return f.call(compute.OpTypeFusedSoftmax, x).gives(func() (shapes.Shape, error) { return s, cmp.Or(checkFloat(s), checkAxes(s, axis)) },
		func(e *emitter, in []tensor) tensor { return e.softmax(in[0].Transpose(axis, -1)).Transpose(axis, -1) })
}

// norm is a layer's or a batch's.
type norm struct {
	compute.FusedLayerNormConfig
	of shapes.Shape
	// featureAxes are those along which the gain and the bias vary.
	featureAxes []int
}

func layerNorm(x compute.Value, config compute.FusedLayerNormConfig) norm {
	if len(config.Axes) == 0 {
		config.Axes = []int{-1}
	}
	config.Axes = slices.Sorted(slices.Values(fromStart(shapeOf(x), config.Axes...)))
	return norm{config, shapeOf(x), config.Axes}
}

func batchNorm(x compute.Value, epsilon float32, featureAxis int) norm {
	features := fromStart(shapeOf(x), featureAxis)
	return norm{compute.FusedLayerNormConfig{Axes: othersOf(shapeOf(x).Rank(), features...), Epsilon: float64(epsilon)}, shapeOf(x), features}
}

// check takes what has a value for each feature.
func (n norm) check(vectors ...compute.Value) error {
	if err := cmp.Or(checkFloat(n.of), checkAxes(n.of, n.featureAxes...)); err != nil {
		return err
	}
	for _, s := range shapesOf(vectors...) {
		if s.Ok() && (s.Size() != product(pick(n.of.Dimensions, n.featureAxes)) || !s.DType.IsFloat()) {
			return fmt.Errorf("%v has no float for each feature of %v", s, n.of)
		}
	}
	return nil
}

// spread makes a value for each feature broadcast to the operand.
func (n norm) spread(e *emitter, t tensor) tensor {
	return e.wide(e.reshape(t, placed(n.of.Rank(), n.featureAxes, pick(n.of.Dimensions, n.featureAxes)...)...))
}

func (n norm) gain(e *emitter, given tensor) tensor {
	if isAbsent(given) || n.GammaOffset == 0 {
		return given
	}
	return e.plus(e.wide(given), n.GammaOffset)
}

func (n norm) scaled(e *emitter, t, gain, bias tensor) tensor {
	if !isAbsent(gain) {
		t = e.mul(t, n.spread(e, n.gain(e, gain)))
	}
	if !isAbsent(bias) {
		t = e.add(t, n.spread(e, bias))
	}
	return t
}

// moments has a mean of zero for an RMS norm.
func (n norm) moments(e *emitter, x tensor) (mean, variance tensor) {
	if x = e.wide(x); n.NormalizationDType == dtypes.Float64 {
		x = e.cast(x, ops.F64)
	}
	if mean = e.number(x, 0); !n.RMSNorm {
		mean = e.mean(x, n.Axes)
	}
	centred := e.sub(x, mean)
	return mean, e.mean(e.mul(centred, centred), n.Axes)
}

func (n norm) standardised(e *emitter, x, mean, variance tensor) (result, scale tensor) {
	scale = ops.Rsqrt(e.r, e.plus(variance, n.Epsilon))
	return e.mul(e.sub(x, mean), scale), scale
}

// gradients are those of the operand, the gain and the bias. The last two have the operand's rank.
func (n norm) gradients(e *emitter, x, gain, mean, variance, dy tensor) []tensor {
	unit, scale := n.standardised(e, x, mean, variance)
	dUnit := n.scaled(e, e.wide(dy), gain, tensor{})
	dx, others := e.sub(dUnit, e.mul(unit, e.mean(e.mul(dUnit, unit), n.Axes))), othersOf(n.of.Rank(), n.featureAxes...)
	if !n.RMSNorm {
		dx = e.sub(dx, e.mean(dUnit, n.Axes))
	}
	return []tensor{e.mul(dx, scale), e.kept(e.mul(unit, dy), ops.ReduceSum, others...), e.kept(dy, ops.ReduceSum, others...)}
}

func (f *function) FusedLayerNorm(x, gain, bias compute.Value, config compute.FusedLayerNormConfig) (compute.Value, error) {
	n := layerNorm(x, config)
	return f.call(compute.OpTypeFusedLayerNorm, x).optionally(gain, bias).gives(func() (shapes.Shape, error) { return n.of, n.check(gain, bias) },
		func(e *emitter, in []tensor) tensor {
			if !isSingleOrHalf(in[0]) || n.NormalizationDType == dtypes.Float64 || n.RMSNorm && bias != nil {
				mean, variance := n.moments(e, in[0])
				unit, _ := n.standardised(e, in[0], mean, variance)
				return n.scaled(e, unit, in[1], in[2])
			}
			vector := func(t tensor) tensor {
				if isAbsent(t) {
					return t
				}
				return e.reshape(t, -1)
			}
			others := othersOf(n.of.Rank(), n.Axes...)
			rows := e.matrices(in[0], nil, others, n.Axes)
			if n.RMSNorm {
				rows = ops.RMSNorm(e.r, rows, vector(n.gain(e, in[1])), float32(n.Epsilon))
			} else {
				rows = ops.LayerNorm(e.r, rows, vector(n.gain(e, in[1])), vector(in[2]), float32(n.Epsilon))
			}
			return unpermuted(rows.Reshape(pick(n.of.Dimensions, slices.Concat(others, n.Axes))...), others, n.Axes)
		})
}

func (f *function) FusedLayerNormVJP(x, dy, gain, bias compute.Value, config compute.FusedLayerNormConfig) (dx, dGain, dBias compute.Value, err error) {
	n := layerNorm(x, config)
	return three(f.call(compute.OpTypeFusedLayerNormVJP, x, dy).optionally(gain, bias).givesAll(func() ([]shapes.Shape, error) {
		return shapesOf(x, gain, bias), cmp.Or(n.check(gain, bias), checkSame(n.of, shapeOf(dy)))
	}, func(e *emitter, in []tensor) []tensor {
		mean, variance := n.moments(e, in[0])
		all := n.gradients(e, in[0], in[2], mean, variance, in[1])
		return []tensor{all[0], e.shapedLike(all[1], in[2]), e.shapedLike(all[2], in[3])}
	}))
}

func (f *function) BatchNormForInference(x, gain, bias, mean, variance compute.Value, epsilon float32, featureAxis int) (compute.Value, error) {
	n := batchNorm(x, epsilon, featureAxis)
	return f.call(compute.OpTypeBatchNormForInference, x, gain, bias, mean, variance).gives(
		func() (shapes.Shape, error) { return n.of, n.check(gain, bias, mean, variance) },
		func(e *emitter, in []tensor) tensor {
			unit, _ := n.standardised(e, in[0], n.spread(e, in[3]), n.spread(e, in[4]))
			return n.scaled(e, unit, in[1], in[2])
		})
}

func (f *function) BatchNormForTraining(x, gain, bias compute.Value, epsilon float32, featureAxis int) (result, mean, variance compute.Value, err error) {
	n := batchNorm(x, epsilon, featureAxis)
	return three(f.call(compute.OpTypeBatchNormForTraining, x, gain, bias).givesAll(
		func() ([]shapes.Shape, error) { return shapesOf(x, gain, gain), n.check(gain, bias) },
		func(e *emitter, in []tensor) []tensor {
			mean, variance := n.moments(e, in[0])
			unit, _ := n.standardised(e, in[0], mean, variance)
			return []tensor{n.scaled(e, unit, in[1], in[2]), e.shapedLike(mean, in[1]), e.shapedLike(variance, in[1])}
		}))
}

func (f *function) BatchNormGradient(x, gain, mean, variance, dy compute.Value, epsilon float32, featureAxis int) (dx, dGain, dBias compute.Value, err error) {
	n := batchNorm(x, epsilon, featureAxis)
	return three(f.call(compute.OpTypeBatchNormGradient, x, gain, mean, variance, dy).givesAll(
		func() ([]shapes.Shape, error) {
			return shapesOf(x, gain, gain), cmp.Or(n.check(gain, mean, variance), checkSame(n.of, shapeOf(dy)))
		},
		func(e *emitter, in []tensor) []tensor {
			all := n.gradients(e, in[0], in[1], n.spread(e, in[2]), n.spread(e, in[3]), in[4])
			return []tensor{all[0], e.shapedLike(all[1], in[1]), e.shapedLike(all[2], in[1])}
		}))
}
