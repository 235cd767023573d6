package gomlx

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapeinference"
	"github.com/gomlx/compute/shapes"

	"github.com/scoria-gpu/scoria/ops"
	"github.com/scoria-gpu/scoria/pipeline"
)

type (
	ofOne = func(*pipeline.Recorder, tensor) tensor
	ofTwo = func(*pipeline.Recorder, tensor, tensor) tensor
)

func (f *function) unary(op compute.OpType, x compute.Value, apply ofOne) (compute.Value, error) {
	return f.call(op, x).elementwise().gives(func() (shapes.Shape, error) {
		if op == compute.OpTypeIsNaN || op == compute.OpTypeIsFinite {
			return withType(shapeOf(x), dtypes.Bool), checkFloat(shapeOf(x))
		}
		return shapeinference.UnaryOp(op, shapeOf(x))
	}, func(e *emitter, in []tensor) tensor { return apply(e.r, in[0]) })
}

func (f *function) binary(op compute.OpType, a, b compute.Value, apply ofTwo) (compute.Value, error) {
	return f.call(op, a, b).elementwise().gives(func() (shapes.Shape, error) { return shapeinference.BinaryOp(op, shapeOf(a), shapeOf(b)) },
		func(e *emitter, in []tensor) tensor { return apply(e.r, in[0], in[1]) })
}

func (f *function) comparison(op compute.OpType, a, b compute.Value, apply ofTwo) (compute.Value, error) {
	return f.call(op, a, b).elementwise().gives(func() (shapes.Shape, error) { return shapeinference.ComparisonOp(op, shapeOf(a), shapeOf(b)) },
		func(e *emitter, in []tensor) tensor { return apply(e.r, in[0], in[1]) })
}

func isNaN(r *pipeline.Recorder, x tensor) tensor { return ops.NotEqual(r, x, x) }

// shiftRightAs takes the integers as signed for 0, and as unsigned for 1.
func shiftRightAs(kind int) ofTwo {
	return func(r *pipeline.Recorder, x, count tensor) tensor {
		as := integers[bitsOf(x)][kind]
		return ops.ShiftRight(r, ops.Bitcast(r, x, as), ops.Bitcast(r, count, as))
	}
}

// totalOrder turns floats into integers in the order -NaN, -Inf, -0, 0, Inf, NaN.
func totalOrder(r *pipeline.Recorder, x tensor) tensor {
	if !isFloat(x) {
		return x
	}
	signed := integers[bitsOf(x)][0]
	bits, one := ops.Bitcast(r, x, signed), ops.Full(r, signed, 1)
	sign := ops.ShiftRight(r, bits, ops.Full(r, signed, float64(bitsOf(x)-1)))
	return ops.BitwiseXor(r, bits, ops.Bitcast(r, shiftRightAs(1)(r, sign, one), signed))
}

func inTotalOrder(compare ofTwo) ofTwo {
	return func(r *pipeline.Recorder, a, b tensor) tensor { return compare(r, totalOrder(r, a), totalOrder(r, b)) }
}

func (f *function) Where(condition, a, b compute.Value) (compute.Value, error) {
	return f.call(compute.OpTypeWhere, condition, a, b).elementwise().gives(
		func() (shapes.Shape, error) { return shapeinference.Where(shapeOf(condition), shapeOf(a), shapeOf(b)) },
		func(e *emitter, in []tensor) tensor { return e.where(in[0], in[1], in[2]) })
}

func (f *function) Clamp(least, x, most compute.Value) (compute.Value, error) {
	return f.call(compute.OpTypeClamp, x, least, most).elementwise().gives(func() (shapes.Shape, error) {
		raised, err := shapeinference.BinaryOp(compute.OpTypeMax, shapeOf(x), shapeOf(least))
		if err != nil {
			return raised, err
		}
		return shapeinference.BinaryOp(compute.OpTypeMin, raised, shapeOf(most))
	}, func(e *emitter, in []tensor) tensor { return ops.Clamp(e.r, in[0], in[1], in[2]) })
}

func (f *function) ConvertDType(x compute.Value, dtype dtypes.DType) (compute.Value, error) {
	return f.call(compute.OpTypeConvertDType, x).elementwise().gives(func() (shapes.Shape, error) { return withType(shapeOf(x), dtype), nil },
		func(e *emitter, in []tensor) tensor {
			if !dtype.IsPacked() {
				return in[0]
			}
			bytes := e.cast(in[0], elementTypes[dtype])
			spare := e.number(bytes, float64(8-dtype.Bits()))
			return ops.ShiftRight(e.r, ops.ShiftLeft(e.r, bytes, spare), spare)
		})
}

func (f *function) Bitcast(x compute.Value, dtype dtypes.DType) (compute.Value, error) {
	var to shapes.Shape
	from, c := shapeOf(x), f.call(compute.OpTypeBitcast, x)
	if _, isKnown := elementTypes[dtype]; !isKnown {
		return nil, notImplemented("gomlx: Bitcast: the type %v", dtype)
	}
	c.isElementwise = !dtype.IsPacked() && !from.DType.IsPacked() && bytesOf(elementTypes[dtype]) == bytesOf(elementTypes[from.DType])
	return c.gives(func() (_ shapes.Shape, err error) {
		if dtype == dtypes.Bool {
			return to, errors.New("not all bits are a Bool")
		}
		to, err = shapeinference.Bitcast(from, dtype)
		return to, err
	}, func(e *emitter, in []tensor) tensor {
		stored, lengths := storedForm(to)
		if c.isElementwise {
			return ops.Bitcast(e.r, in[0], stored)
		}
		bytes := e.reshape(ops.Bitcast(e.r, e.packed(in[0], from), ops.U8), lengthsAsBytes(stored, lengths)...)
		return e.unpacked(ops.Bitcast(e.r, bytes, stored), to)
	})
}

func lengthsAsBytes(dtype ops.DType, lengths []int) []int {
	if bytes := bytesOf(dtype); bytes > 1 {
		return append(lengths[:len(lengths):len(lengths)], bytes)
	}
	return lengths
}

func (f *function) Iota(shape shapes.Shape, axis int) (compute.Value, error) {
	shape = shape.Clone()
	return f.call(compute.OpTypeIota).gives(func() (shapes.Shape, error) { return shape, checkAxes(shape, axis) },
		func(e *emitter, _ []tensor) tensor {
			return ops.Iota(e.r, elementTypes[shape.DType], axis, shape.Dimensions...)
		})
}

func (f *function) RNGBitGenerator(state compute.Value, shape shapes.Shape, algorithm compute.RNGAlgorithm) (next, values compute.Value, err error) {
	shape = shape.Clone()
	return two(f.call(compute.OpTypeRNGBitGenerator, state).givesAll(func() ([]shapes.Shape, error) {
		if algorithm != compute.RNGDefault {
			return nil, notImplemented("the algorithm %v", algorithm)
		}
		next, values, err := shapeinference.RNGBitGenerator(randomState, shapeOf(state), shape)
		return []shapes.Shape{next, values}, err
	}, func(e *emitter, in []tensor) []tensor {
		values, next := ops.RandomBits(e.r, in[0], elementTypes[shape.DType], shape.Dimensions...)
		return []tensor{next, values}
	}))
}

func (f *function) reduction(op compute.OpType, x compute.Value, axes []int, how ops.Reduction) (compute.Value, error) {
	s := shapeOf(x)
	if axes = fromStart(s, axes...); len(axes) == 0 {
		axes = upTo(s.Rank())
	}
	return f.call(op, x).gives(func() (shapes.Shape, error) {
		isLogical := op == compute.OpTypeReduceLogicalAnd || op == compute.OpTypeReduceLogicalOr || op == compute.OpTypeReduceLogicalXor
		if how >= ops.ReduceBitwiseAnd && s.DType.IsFloat() || isLogical && s.DType != dtypes.Bool {
			return s, fmt.Errorf("it does not take %v", s.DType)
		}
		return shapes.Shape{DType: s.DType, Dimensions: pick(s.Dimensions, othersOf(s.Rank(), axes...))}, checkAxes(s, axes...)
	}, func(e *emitter, in []tensor) tensor {
		if s.Size() == 0 && (how == ops.ReduceMin || how == ops.ReduceMax) {
			return e.extreme(in[0], how == ops.ReduceMin).Broadcast(e.node.outputs[0].shape.Dimensions...)
		}
		return ops.Reduce(e.r, in[0], how, axes...)
	})
}

func (f *function) ArgMinMax(x compute.Value, axis int, dtype dtypes.DType, isMin bool) (compute.Value, error) {
	return f.call(compute.OpTypeArgMinMax, x).gives(func() (shapes.Shape, error) { return shapeinference.ArgMinMax(shapeOf(x), axis, dtype) },
		func(e *emitter, in []tensor) tensor {
			if isMin {
				return ops.ArgMin(e.r, in[0], axis)
			}
			return ops.ArgMax(e.r, in[0], axis)
		})
}

func (f *function) CumSum(x compute.Value, axis int, o compute.CumSumOptions) (compute.Value, error) {
	return f.cumulative(compute.OpTypeCumSum, x, axis, o, ops.ReduceSum)
}

func (f *function) CumMax(x compute.Value, axis int, o compute.CumSumOptions) (compute.Value, error) {
	return f.cumulative(compute.OpTypeCumMax, x, axis, o, ops.ReduceMax)
}

func (f *function) cumulative(op compute.OpType, x compute.Value, axis int, o compute.CumSumOptions, how ops.Reduction) (compute.Value, error) {
	return f.call(op, x).gives(func() (shapes.Shape, error) {
		shape, err := shapeinference.CumSum(shapeOf(x), axis)
		return shape, cmp.Or(err, checkAxes(shape, axis))
	}, func(e *emitter, in []tensor) tensor {
		t := in[0]
		if o.Reverse {
			t = ops.Reverse(e.r, t, axis)
		}
		if o.Exclusive {
			t = ops.Pad(e.r, t, e.neutral(t, how), ops.Padding{Axis: axis, Before: 1, After: -1})
		}
		if t = ops.PrefixReduce(e.r, t, how, axis); o.Reverse {
			return ops.Reverse(e.r, t, axis)
		}
		return t
	})
}

// neutral is the scalar that changes no sum, product, minimum or maximum.
func (e *emitter) neutral(like tensor, how ops.Reduction) tensor {
	switch how {
	case ops.ReduceSum:
		return e.number(like, 0)
	case ops.ReduceProduct:
		return e.number(like, 1)
	}
	return e.extreme(like, how == ops.ReduceMin)
}
