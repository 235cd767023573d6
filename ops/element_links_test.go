package ops

import (
	"maps"
	"math"
	"slices"

	"github.com/scoria-gpu/scoria/pipeline"
)

func (a array) spreadBitsAt(index []int) uint64 {
	return bitsOf(a.dtype, a.element(a.host, narrowed(index, a.shape)))
}

func integerLink(c *chain) link {
	x := c.subject(0, mostChainAxes, append([]DType{Bool}, integerTypes...)...)
	y, dtype, operations := c.operand(c.mixing(x.dtype), c.narrower(x.shape)), x.dtype, integerOperations(x.dtype)
	if c.IntN(6) == 0 {
		dtype, operations = Bool, logicalOperations
	}
	o := operations[oneOf(c, slices.Sorted(maps.Keys(operations))...)]
	if c.mistake { // which is in the second operand
		o.record = BitwiseAnd
	}
	return link{
		target: resultNode(dtype, x.shape), operands: []node{x, y},
		operation: func(r *pipeline.Recorder, in []Tensor) Tensor { return o.record(r, in[0], in[1]) },
		want: func(in []array) reference {
			return func(i []int) (float64, float64) {
				return numberOf(dtype, o.want(in[0].spreadBitsAt(i), in[1].spreadBitsAt(i))), 0
			}
		},
	}
}

// functionLink applies a function of one float to one of two. The inner result is exact, and so needs no tolerance of its own.
func functionLink(c *chain) link {
	x := c.subject(0, mostChainAxes, c.computable(everyFloatType)...)
	y, kind := c.operand(c.partner(x.dtype), c.narrower(x.shape)), c.IntN(5)
	dtype := mixedType(x.dtype, y.dtype)
	return link{
		target: resultNode(dtype, x.shape), operands: []node{x, y},
		operation: func(r *pipeline.Recorder, in []Tensor) Tensor {
			if kind == 4 {
				return Atan2(r, in[0], in[1])
			}
			return []unaryOperation{Erf, Expm1, Log1p, Sign}[kind](r, Remainder(r, in[0], in[1]))
		},
		want: func(in []array) reference {
			return func(i []int) (float64, float64) {
				a, b := in[0].at(i...), in[1].spreadAt(i)
				value := math.Atan2(a, b)
				if kind < 4 {
					value = []func(float64) float64{math.Erf, math.Expm1, math.Log1p, signOf}[kind](math.Mod(a, b))
				}
				if math.IsInf(value, 0) {
					return value, 0
				}
				return value, 8*min(roundoff(dtype), roundoff(F32))*math.Abs(value) + 0x1p-126
			}
		},
	}
}

// bitcastLink takes each element apart, or leaves it whole.
func bitcastLink(c *chain) link {
	x := c.subject(0, mostChainAxes-1, c.elementTypes()...)
	dtype, shape := oneOf(c, integerTypes[:2+2*math.Ilogb(float64(x.dtype.bytes()))]...), x.shape
	if parts := int(x.dtype.bytes() / dtype.bytes()); parts > 1 {
		shape = append(slices.Clone(shape), parts)
	}
	if c.slips() {
		dtype = oneOf(c, Bool, 0, Q8_0)
	}
	return link{
		target: resultNode(dtype, shape), operands: []node{x},
		operation: func(r *pipeline.Recorder, in []Tensor) Tensor { return Bitcast(r, in[0], dtype) },
		want: func(in []array) reference {
			whole := array{placeholder(dtype, shape...), in[0].host}
			return func(i []int) (float64, float64) { return whole.at(i...), 0 }
		},
	}
}

func iotaLink(c *chain) link {
	x := c.subject(1, mostChainAxes, c.elementTypes()...)
	axis, named := c.axis(x)
	return link{
		target: resultNode(x.dtype, x.shape), operands: []node{x},
		operation: func(r *pipeline.Recorder, in []Tensor) Tensor {
			return Maximum(r, in[0], Iota(r, x.dtype, named, x.shape...))
		},
		want: func(in []array) reference {
			return func(i []int) (float64, float64) {
				return max(in[0].at(i...), castTo(x.dtype, U32, float64(i[axis]))), 0
			}
		},
	}
}

func randomLink(c *chain) link {
	state, shape, kind := c.operand(U64, []int{c.length(2)}), c.shape(c.IntN(4)), c.IntN(3)
	dtype, strides := oneOf(c, [][]DType{integerTypes, c.computable(everyFloatType)}[oneIf(kind > 0 != c.slips())]...), rowMajor(shape)
	return link{
		target: resultNode(dtype, shape), operands: []node{state},
		operation: func(r *pipeline.Recorder, in []Tensor) Tensor {
			return drawing([]randomOperation{RandomBits, RandomUniform, RandomNormal}[kind], in[0], dtype, shape...)(r)
		},
		want: func(in []array) reference {
			return func(i []int) (float64, float64) {
				counter := uint64(in[0].at(1))
				for axis, at := range i {
					counter += uint64(int64(at) * strides[axis])
				}
				switch bits := threefryOf(uint64(in[0].at(0)), counter); kind {
				case 0:
					return numberOf(dtype, bits), 0
				case 1:
					return uniformOf(dtype, bits), 0
				default:
					return normalOf(dtype, bits)
				}
			}
		},
	}
}
