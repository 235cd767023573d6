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

func oneName[T any](c *chain, table map[string]T) string {
	return oneOf(c, slices.Sorted(maps.Keys(table))...)
}

// asInF32 allows an error in the units that bound F32. F64 gets four times as many of its own, since package math errs too.
func asInF32(dtype DType, value, units float64) (float64, float64) {
	switch {
	case math.IsInf(value, 0):
		return value, 0
	case dtype == F64:
		return value, 0x1p-50*units + 0x1p-1022
	}
	return withinF32(value, 0x1p-23*units)
}

// curveLink keeps roots and logarithms in their domains, because a NaN would leave the links after it unjudged.
func curveLink(c *chain) link {
	x, functions := c.subject(0, mostChainAxes, c.computable(everyFloatType)...), unaryFloats()
	f, argument := functions[oneName(c, functions)], functions["Neg"]
	if math.IsNaN(f.want(-2)) {
		argument = functions["Abs"]
	}
	return link{
		target: resultNode(x.dtype, x.shape), operands: []node{x},
		operation: func(r *pipeline.Recorder, in []Tensor) Tensor { return f.operation(r, argument.operation(r, in[0])) },
		want: func(in []array) reference {
			return func(i []int) (float64, float64) {
				a := argument.want(in[0].at(i...))
				return asInF32(x.dtype, f.want(a), f.bound(math.Abs(a), math.Abs(f.want(a))))
			}
		},
	}
}

func arithmeticLink(c *chain) link {
	x := c.subject(0, mostChainAxes, c.computable(everyFloatType)...)
	y, kind := c.operand(c.partner(x.dtype), c.narrower(x.shape)), c.IntN(5)
	dtype := mixedType(x.dtype, y.dtype)
	return link{
		target: resultNode(dtype, x.shape), operands: []node{x, y},
		operation: func(r *pipeline.Recorder, in []Tensor) Tensor {
			switch kind {
			case 3:
				return Clamp(r, in[0], in[1], Full(r, x.dtype, 2))
			case 4:
				return Pow(r, Abs(r, in[0]), in[1])
			}
			return []binaryOperation{Add, Div, Minimum}[kind](r, in[0], in[1])
		},
		want: func(in []array) reference {
			return func(i []int) (float64, float64) {
				a, b := in[0].at(i...), in[1].spreadAt(i)
				value := []float64{a + b, a / b, min(a, b), min(max(a, b), 2), math.Pow(math.Abs(a), b)}[kind]
				if value == 0 {
					return asInF32(dtype, 0, 0)
				}
				return asInF32(dtype, value, math.Abs(value)*[]float64{1, 3, 0, 0, powerUnits(b, value)}[kind])
			}
		},
	}
}

func predicateLink(c *chain) link {
	x := c.subject(0, mostChainAxes, c.elementTypes()...)
	y, dtype, comparisons := c.operand(x.dtype, c.narrower(x.shape)), U32, comparisonsIn(x.dtype)
	o := comparisons[oneName(c, comparisons)]
	if x.dtype.row().IsFloat() && !c.mistake && c.sometimes() {
		dtype, o.want = Bool, func(_, b uint64) uint64 { return bitIf(numberOf(x.dtype, b) != 0) }
		o.record = func(r *pipeline.Recorder, a, b Tensor) Tensor {
			return IsFinite(r, Log(r, Abs(r, b.Broadcast(a.shape...))))
		}
	}
	return o.link(dtype, x, y)
}

func integerLink(c *chain) link {
	x := c.subject(0, mostChainAxes, append([]DType{Bool}, integerTypes...)...)
	y, dtype, operations := c.operand(c.mixing(x.dtype), c.narrower(x.shape)), x.dtype, integerOperations(x.dtype)
	if c.IntN(6) == 0 {
		dtype, operations = Bool, logicalOperations
	}
	o := operations[oneName(c, operations)]
	if c.mistake { // which is in the second operand
		o.record = BitwiseAnd
	}
	return o.link(dtype, x, y)
}

func (o exactOperation) link(dtype DType, x, y node) link {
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
