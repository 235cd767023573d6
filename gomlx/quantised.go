package gomlx

import (
	"cmp"
	"slices"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapeinference"
	"github.com/gomlx/compute/shapes"

	"github.com/scoria-gpu/scoria/ops"
)

// quantisation is one of package compute's, with the places of its scale and its zero point among a node's inputs.
type quantisation struct {
	compute.Quantization
	isGiven bool
	input   int
}

func (c *call) quantisation(given *compute.Quantization) quantisation {
	q := quantisation{*cmp.Or(given, new(compute.Quantization)), given != nil, len(c.inputs)}
	*c = c.optionally(q.Scale, q.ZeroPoint)
	return q
}

func (q quantisation) shapes() *shapeinference.QuantizationShapes {
	if !q.isGiven {
		return nil
	}
	return &shapeinference.QuantizationShapes{
		Scheme: q.Scheme, Scale: shapeOf(q.Scale), ZeroPoint: shapeOf(q.ZeroPoint), BlockAxis: q.BlockAxis, BlockSize: q.BlockSize,
		GGMLType: q.GGMLType, QuantizedDType: q.QuantizedDType, PackedDType: q.PackedDType,
	}
}

// blocking says how many rows and columns of a matrix share a scale or a zero point.
type blocking = shapeinference.BlockParamLayout

func blockingOf(l shapeinference.ActivationParamLayout, rows, columns int) blocking {
	b := blocking{Present: l.Present(), RowBlockSize: rows, ColBlockSize: columns, NumColBlocks: 1}
	if l.Kind == shapeinference.ActParamPerRow || l.Kind == shapeinference.ActParamPerRowColBlock {
		b.RowBlockSize = 1
	}
	if l.Kind == shapeinference.ActParamPerColBlock || l.Kind == shapeinference.ActParamPerRowColBlock {
		b.ColBlockSize, b.NumColBlocks = l.ColBlockSize, l.NumColBlocks
	}
	return b
}

// spreadOver gives each element of a matrix its block's number, as F32. The matrix may be some rows of the one that has the blocks.
func (e *emitter) spreadOver(matrix, rows, numbers tensor, b blocking) tensor {
	t := e.reshape(e.cast(numbers, ops.F32), -1, b.NumColBlocks)
	if !isAbsent(rows) && rankOf(t) == 2 && t.Shape()[0] > 1 {
		t, b.RowBlockSize = e.along(t, 0, ops.Div(e.r, rows, e.number(rows, float64(b.RowBlockSize)))), 1
	}
	for axis, size := range []int{b.RowBlockSize, b.ColBlockSize} {
		if lengths := t.Shape(); len(lengths) == 2 && lengths[axis] > 1 && size > 1 {
			repeated := t.Reshape(slices.Insert(t.Shape(), axis+1, 1)...).Broadcast(slices.Insert(t.Shape(), axis+1, size)...)
			lengths[axis] *= size
			t = e.reshape(repeated, lengths...).Slice(axis, 0, matrix.Shape()[axis])
		}
	}
	return t
}

// centred is the numbers of a matrix that is not of GGML, less their zero points. They are F32 unless there is no scheme.
func (e *emitter) centred(stored, rows tensor, in []tensor, q quantisation, zeroes blocking) tensor {
	if q.PackedDType != dtypes.InvalidDType {
		stored = e.fields(stored, q.PackedDType)
	}
	switch {
	case q.Scheme == compute.QuantNone:
		return stored
	case q.Scheme == compute.QuantNF4:
		return e.lookedUp(compute.NF4LookupTable, stored)
	case zeroes.Present:
		return e.sub(e.cast(stored, ops.F32), e.spreadOver(stored, rows, in[q.input+1], zeroes))
	}
	return e.cast(stored, ops.F32)
}

// lookedUp takes the low four bits. It chooses by each in turn, and so fuses with what is around it.
func (e *emitter) lookedUp(table [16]float32, at tensor) tensor {
	var choose func(first, count int) tensor
	choose = func(first, count int) tensor {
		if count == 1 {
			return ops.Full(e.r, ops.F32, float64(table[first]))
		}
		return e.where(ops.BitwiseAnd(e.r, at, e.number(at, float64(count/2))), choose(first+count/2, count/2), choose(first, count/2))
	}
	return choose(0, len(table))
}

func (e *emitter) decoded(stored, rows tensor, in []tensor, q quantisation, scales, zeroes blocking) tensor {
	if q.Scheme == compute.QuantGGML {
		return e.decodedBlocks(stored, q.GGMLType)
	}
	t := e.centred(stored, rows, in, q, zeroes)
	if scales.Present {
		return e.mul(t, e.spreadOver(t, rows, in[q.input], scales))
	}
	return t
}

func (f *function) QuantizedGather(table, at compute.Value, given *compute.Quantization) (compute.Value, error) {
	var info shapeinference.QuantizedGatherInfo
	c := f.call(compute.OpTypeQuantizedGather, table, at)
	q := c.quantisation(given)
	return c.gives(func() (_ shapes.Shape, err error) {
		info, err = shapeinference.QuantizedGatherWithInfo(shapeOf(table), shapeOf(at), q.shapes())
		return info.OutputShape, err
	}, func(e *emitter, in []tensor) tensor {
		rows := e.cast(e.reshape(in[1], -1, 1), ops.I64)
		rows = e.cast(ops.Clamp(e.r, rows, e.number(rows, 0), e.number(rows, float64(shapeOf(table).Dim(0)-1))), ops.U32)
		if weights, isTuned := e.tunedWeights(e.node.inputs[0], q); isTuned {
			return ops.Gather(e.r, weights, rows.Reshape(-1)).Reshape(e.resultLengths()...)
		}
		return e.reshape(e.decoded(e.along(in[0], 0, rows), rows, in, q, info.ScaleLayout, info.ZeroPointLayout), e.resultLengths()...)
	})
}

// quantisedDense is a call of that, or of its gradient. Its second input is the weight.
type quantisedDense struct {
	compute.FusedQuantizedDenseConfig
	shapeinference.QuantizedDenseInfo
	weight, x, result quantisation
}

func (c *call) quantisedDense(config compute.FusedQuantizedDenseConfig) *quantisedDense {
	d := &quantisedDense{FusedQuantizedDenseConfig: config}
	d.weight, d.x, d.result = c.quantisation(config.WeightQuantization), c.quantisation(config.XQuantization), c.quantisation(config.OutputQuantization)
	return d
}

func (d *quantisedDense) shapes() shapeinference.QuantizedDenseConfigShapes {
	return shapeinference.QuantizedDenseConfigShapes{
		WeightQuantization: d.weight.shapes(), XQuantization: d.x.shapes(), OutputQuantization: d.result.shapes(),
		QuantizedMatmul: d.QuantizedMatmul, Activation: d.Activation, WeightLayout: d.WeightLayout,
	}
}

// matrix is [inputs, outputs]. Unless the tuned kernels take its form, it is decoded for each run.
func (d *quantisedDense) matrix(e *emitter, in []tensor) tensor {
	if weights, isTuned := e.tunedWeights(e.node.inputs[1], d.weight); isTuned {
		return weights.T()
	}
	return e.weightMatrix(e.cast(e.decoded(in[1], tensor{}, in, d.weight, d.WeightScaleLayout, d.WeightZeroPointLayout), ops.F32), d.WeightLayout)
}

func (f *function) FusedQuantizedDense(x, weight, bias compute.Value, config compute.FusedQuantizedDenseConfig) (compute.Value, error) {
	c := f.call(compute.OpTypeFusedQuantizedDense, x, weight).optionally(bias)
	d := c.quantisedDense(config)
	return c.gives(func() (_ shapes.Shape, err error) {
		d.QuantizedDenseInfo, err = shapeinference.FusedQuantizedDenseWithInfo(shapeOf(x), shapeOf(weight), shapeOf(bias), d.shapes())
		return d.OutputShape, err
	}, func(e *emitter, in []tensor) tensor {
		rows, bias, count := e.rowsOf(in[0]), in[2], d.OutputShape.Size()/d.N
		scales := blockingOf(d.XScaleLayout, count, d.K)
		if d.x.isGiven {
			rows = e.decoded(rows, tensor{}, in, d.x, scales, blockingOf(d.XZeroPointLayout, count, d.K))
		}
		var options []ops.MatMulOption
		if d.QuantizedMatmul {
			options = append(options, ops.AllowInt8())
		}
		matrix := d.matrix(e, in)
		var result tensor
		if bias.DType() == ops.I32 { // in the units of the two scales, neither of which varies along the sum
			unit := e.mul(e.spreadOver(rows, tensor{}, in[d.x.input], scales), e.reshape(e.cast(in[d.weight.input], ops.F32), 1, -1))
			result = e.activated(e.add(e.matMul(rows, matrix), e.mul(e.cast(bias, ops.F32), unit)), d.Activation)
		} else {
			result = e.dense(rows, matrix, bias, d.Activation, options...)
		}
		if d.result.isGiven { // the cast to the result's type saturates
			result = ops.Round(e.r, ops.Div(e.r, result, e.spreadOver(result, tensor{}, in[d.result.input], blockingOf(d.OutputScaleLayout, count, d.N))))
			if d.OutputZeroPointLayout.Present() {
				result = e.add(result, e.spreadOver(result, tensor{}, in[d.result.input+1], blockingOf(d.OutputZeroPointLayout, count, d.N)))
			}
		}
		return e.reshape(result, e.resultLengths()...)
	})
}

func (f *function) FusedQuantizedDenseVJP(x, weight, bias, y, dy compute.Value, config compute.FusedQuantizedDenseConfig) (dx, dBias compute.Value, err error) {
	c := f.call(compute.OpTypeFusedQuantizedDenseVJP, dy, weight).optionally(bias, x, y)
	d := c.quantisedDense(config)
	return two(c.givesAll(func() ([]shapes.Shape, error) {
		dx, dBias, err := shapeinference.FusedQuantizedDenseVJP(shapeOf(x), shapeOf(weight), shapeOf(bias), shapeOf(y), shapeOf(dy), d.shapes())
		if err == nil {
			d.QuantizedDenseInfo, err = shapeinference.FusedQuantizedDenseWithInfo(dx, shapeOf(weight), shapeOf(bias), d.shapes())
		}
		return []shapes.Shape{dx, dBias}, err
	}, func(e *emitter, in []tensor) []tensor {
		var before tensor
		matrix := d.matrix(e, in)
		if d.Activation.Type.VJPRequiresInput() {
			before = e.shapedLike(e.dense(e.rowsOf(in[3]), matrix, in[2], compute.ActivationConfig{}), in[0])
		}
		dz := e.rowsOf(e.activationGradient(in[4], before, in[0], d.Activation))
		return []tensor{e.reshape(e.matMul(dz, e.cast(matrix.T(), ops.F32)), e.resultLengths()...), e.shapedLike(ops.Sum(e.r, dz, 0), in[2])}
	}))
}
