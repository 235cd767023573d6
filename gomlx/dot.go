package gomlx

import (
	"cmp"
	"slices"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/shapeinference"
	"github.com/gomlx/compute/shapes"

	"github.com/scoria-gpu/scoria/ops"
)

// matMul takes matrices of any type. Those that the tuned kernels lack become a sum, into which the products fuse.
func (e *emitter) matMul(a, b tensor) tensor {
	if isSingleOrHalf(a) {
		return ops.MatMul(e.r, a, b)
	}
	rows, columns := a.Reshape(slices.Insert(a.Shape(), max(rankOf(a)-1, 0), 1)...), b.T()
	return ops.Sum(e.r, e.mul(rows, columns.Reshape(slices.Insert(columns.Shape(), max(rankOf(b)-2, 0), 1)...)), -1)
}

// matrices keeps some batch axes, and joins others into the rows and the columns.
func (e *emitter) matrices(t tensor, batch, rows, columns []int) tensor {
	lengths := t.Shape()
	return e.reshape(permuted(t, batch, rows, columns), append(pick(lengths, batch), product(pick(lengths, rows)), product(pick(lengths, columns)))...)
}

func (f *function) DotGeneral(a compute.Value, aSummed, aBatch []int, b compute.Value, bSummed, bBatch []int, config compute.DotGeneralConfig) (compute.Value, error) {
	left, right := shapeOf(a), shapeOf(b)
	aSummed, aBatch, bSummed, bBatch = fromStart(left, aSummed...), fromStart(left, aBatch...), fromStart(right, bSummed...), fromStart(right, bBatch...)
	c := f.call(compute.OpTypeDotGeneral, a, b)
	return c.gives(func() (shapes.Shape, error) {
		shape, err := shapeinference.DotGeneral(left, aSummed, aBatch, right, bSummed, bBatch, config)
		return shape, cmp.Or(err, checkAxes(left, slices.Concat(aSummed, aBatch)...), checkAxes(right, slices.Concat(bSummed, bBatch)...),
			c.check(shapes.Make(cmp.Or(config.AccumulatorDType, left.DType))))
	}, func(e *emitter, in []tensor) tensor {
		x := e.matrices(in[0], aBatch, othersOf(left.Rank(), slices.Concat(aSummed, aBatch)...), aSummed)
		y := e.matrices(in[1], bBatch, bSummed, othersOf(right.Rank(), slices.Concat(bSummed, bBatch)...))
		if sums := cmp.Or(config.AccumulatorDType, left.DType); !isSingleOrHalf(x) || elementTypes[sums] == ops.F64 {
			if config.AccumulatorDType == 0 && left.DType.IsInt() && config.OutputDType.IsInt() && config.OutputDType.Bits() > sums.Bits() {
				sums = config.OutputDType
			}
			x, y = e.cast(x, elementTypes[sums]), e.cast(y, elementTypes[sums])
		}
		return e.reshape(e.matMul(x, y), e.resultLengths()...)
	})
}

// rowsOf joins all axes but the last.
func (e *emitter) rowsOf(t tensor) tensor {
	last := rankOf(t) - 1
	return e.matrices(t, nil, upTo(last), upTo(last + 1)[max(last, 0):])
}

// weightMatrix is [inputs, outputs].
func (e *emitter) weightMatrix(weight tensor, layout compute.DenseLayout) tensor {
	if layout == compute.DenseLayoutOutputsInput {
		return e.rowsOf(weight).T()
	}
	return e.matrices(weight, nil, []int{0}, othersOf(rankOf(weight), 0))
}

var productActivations = map[compute.ActivationType]ops.Activation{
	compute.ActivationNone: ops.Identity, compute.ActivationRelu: ops.ReLU, compute.ActivationSilu: ops.SiLU,
	compute.ActivationGelu: ops.GELU, compute.ActivationGeluApproximate: ops.GELUTanh,
}

// dense leaves to fusion what a product has no option for.
func (e *emitter) dense(rows, matrix, bias tensor, activation compute.ActivationConfig, options ...ops.MatMulOption) tensor {
	if !isSingleOrHalf(rows) {
		return e.activated(e.biased(e.matMul(rows, matrix), bias), activation)
	}
	if !isAbsent(bias) {
		options = append(options, ops.WithBias(e.reshape(bias, -1)))
	}
	if own, isOwn := productActivations[activation.Type]; isOwn {
		return ops.MatMul(e.r, rows, matrix, append(options, ops.WithActivation(own))...)
	}
	return e.activated(ops.MatMul(e.r, rows, matrix, options...), activation)
}

func (e *emitter) biased(rows, bias tensor) tensor {
	if isAbsent(bias) {
		return rows
	}
	return e.add(rows, e.reshape(bias, -1))
}

func (f *function) FusedDense(x, weight, bias compute.Value, config compute.DenseConfig) (compute.Value, error) {
	return f.call(compute.OpTypeFusedDense, x, weight).optionally(bias).gives(func() (shapes.Shape, error) {
		if !shapeOf(x).DType.IsFloat() {
			return shapeOf(x), notImplemented("the type %v", shapeOf(x).DType)
		}
		return shapeinference.FusedDense(shapeOf(x), shapeOf(weight), shapeOf(bias), config)
	}, func(e *emitter, in []tensor) tensor {
		return e.reshape(e.dense(e.rowsOf(in[0]), e.weightMatrix(in[1], config.WeightLayout), in[2], config.Activation), e.resultLengths()...)
	})
}

func (f *function) FusedDenseVJP(x, weight, bias, y, dy compute.Value, config compute.DenseConfig) (dx, dWeight, dBias compute.Value, err error) {
	return three(f.call(compute.OpTypeFusedDenseVJP, x, weight, dy).optionally(y, bias).givesAll(func() ([]shapes.Shape, error) {
		dx, dWeight, dBias, err := shapeinference.FusedDenseVJP(shapeOf(x), shapeOf(weight), shapeOf(bias), shapeOf(y), shapeOf(dy), config)
		return []shapes.Shape{dx, dWeight, dBias}, err
	}, func(e *emitter, in []tensor) []tensor {
		rows, matrix := e.rowsOf(in[0]), e.weightMatrix(in[1], config.WeightLayout)
		dz := e.reshape(e.activationGradient(in[3], tensor{}, in[2], config.Activation), rows.Shape()[0], matrix.Shape()[1])
		left, right := rows, dz
		if config.WeightLayout == compute.DenseLayoutOutputsInput {
			left, right = dz, rows
		}
		return []tensor{e.shapedLike(e.matMul(dz, matrix.T()), in[0]), e.shapedLike(e.matMul(left.T(), right), in[1]), e.shapedLike(ops.Sum(e.r, dz, 0), in[4])}
	}))
}

// shapedLike is absent if the other is.
func (e *emitter) shapedLike(t, other tensor) tensor {
	if isAbsent(other) {
		return other
	}
	return e.reshape(t, other.Shape()...)
}

func (f *function) FusedAttentionQKVProjection(x, weight, qBias, kBias, vBias compute.Value, qLength, kvLength int) (q, k, v compute.Value, err error) {
	lengths, biases := []int{qLength, kvLength, kvLength}, shapesOf(qBias, kBias, vBias)
	return three(f.call(compute.OpTypeFusedAttentionQKVProjection, x, weight).optionally(qBias, kBias, vBias).givesAll(func() (all []shapes.Shape, err error) {
		s := shapeOf(x)
		err = cmp.Or(checkFloat(s), checkSame(shapeOf(weight), shapes.Make(s.DType, s.Dim(-1), qLength+2*kvLength)))
		for i, n := range lengths {
			if all = append(all, shapes.Make(s.DType, append(slices.Clone(s.Dimensions[:s.Rank()-1]), n)...)); biases[i].Ok() {
				err = cmp.Or(err, checkSame(biases[i], shapes.Make(s.DType, n)))
			}
		}
		return all, err
	}, func(e *emitter, in []tensor) (results []tensor) {
		start := 0
		for i, n := range lengths {
			own := e.dense(e.rowsOf(in[0]), in[1].Slice(1, start, start+n), in[2+i], compute.ActivationConfig{})
			results, start = append(results, e.reshape(own, e.node.outputs[i].shape.Dimensions...)), start+n
		}
		return results
	}))
}
