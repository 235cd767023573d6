package ops

import (
	"errors"
	"fmt"

	"github.com/scoria-gpu/scoria/internal/kernel/expr"
	"github.com/scoria-gpu/scoria/pipeline"
)

// Neg returns -x. Integers wrap round.
func Neg(r *pipeline.Recorder, x Tensor) Tensor { return elementwise(r, "Neg", expr.Neg, x) }

// Abs returns |x|. The least value of a signed integer type stays as it is.
func Abs(r *pipeline.Recorder, x Tensor) Tensor { return elementwise(r, "Abs", expr.Abs, x) }

// Sqrt returns the square root of each float.
func Sqrt(r *pipeline.Recorder, x Tensor) Tensor { return elementwise(r, "Sqrt", expr.Sqrt, x) }

// Rsqrt returns 1/√x of each float.
func Rsqrt(r *pipeline.Recorder, x Tensor) Tensor { return elementwise(r, "Rsqrt", expr.Rsqrt, x) }

// Exp returns eˣ of each float.
func Exp(r *pipeline.Recorder, x Tensor) Tensor { return elementwise(r, "Exp", expr.Exp, x) }

// Log returns the natural logarithm of each float.
func Log(r *pipeline.Recorder, x Tensor) Tensor { return elementwise(r, "Log", expr.Log, x) }

// Expm1 returns eˣ - 1 of each float, and keeps its precision near zero.
func Expm1(r *pipeline.Recorder, x Tensor) Tensor { return elementwise(r, "Expm1", expr.Expm1, x) }

// Log1p returns the natural logarithm of 1 + x of each float, and keeps its precision near zero.
func Log1p(r *pipeline.Recorder, x Tensor) Tensor { return elementwise(r, "Log1p", expr.Log1p, x) }

// Erf returns the error function of each float.
func Erf(r *pipeline.Recorder, x Tensor) Tensor { return elementwise(r, "Erf", expr.Erf, x) }

// Sin returns the sine of each float, in radians of any size.
func Sin(r *pipeline.Recorder, x Tensor) Tensor { return elementwise(r, "Sin", expr.Sin, x) }

// Cos returns the cosine of each float, in radians of any size.
func Cos(r *pipeline.Recorder, x Tensor) Tensor { return elementwise(r, "Cos", expr.Cos, x) }

// Tanh returns the hyperbolic tangent of each float.
func Tanh(r *pipeline.Recorder, x Tensor) Tensor { return elementwise(r, "Tanh", expr.Tanh, x) }

// Sigmoid returns 1/(1+e⁻ˣ) of each float.
func Sigmoid(r *pipeline.Recorder, x Tensor) Tensor {
	return elementwise(r, "Sigmoid", expr.Sigmoid, x)
}

// Floor rounds each float down to a whole number.
func Floor(r *pipeline.Recorder, x Tensor) Tensor { return elementwise(r, "Floor", expr.Floor, x) }

// Ceil rounds each float up to a whole number.
func Ceil(r *pipeline.Recorder, x Tensor) Tensor { return elementwise(r, "Ceil", expr.Ceil, x) }

// Round rounds each float to the nearest whole number, and halves to the even one.
func Round(r *pipeline.Recorder, x Tensor) Tensor { return elementwise(r, "Round", expr.Round, x) }

// Sign returns -1, 0 or 1 in the type of x. A float's zeros and NaN stay as they are.
func Sign(r *pipeline.Recorder, x Tensor) Tensor { return elementwise(r, "Sign", expr.Sign, x) }

// Activate applies an activation to each float.
func Activate(r *pipeline.Recorder, x Tensor, a Activation) Tensor {
	return mapped(r, "Activate", expr.ReLU, []Tensor{x}, func(f formula, x []term) (term, error) {
		if err := a.check(); err != nil || a == Identity {
			return x[0], err
		}
		return f.apply(a.op(), x[0].dtype, x[0]), nil
	})
}

// Affine returns x·scale + shift of each float.
func Affine(r *pipeline.Recorder, x Tensor, scale, shift float32) Tensor {
	return mapped(r, "Affine", expr.Affine, []Tensor{x}, func(f formula, x []term) (term, error) {
		exact, _ := commonType(x[0].dtype, F32)
		return f.apply(expr.Affine, x[0].dtype, f.cast(x[0], exact), f.number(exact, float64(scale)), f.number(exact, float64(shift))), nil
	})
}

// Add returns a + b. Like all operations on two tensors it broadcasts them, and gives their type,
// or for two different float types, F64 if one is that and else F32. Integers must have one type, and wrap round.
func Add(r *pipeline.Recorder, a, b Tensor) Tensor { return elementwise(r, "Add", expr.Add, a, b) }

// Sub returns a - b.
func Sub(r *pipeline.Recorder, a, b Tensor) Tensor { return elementwise(r, "Sub", expr.Sub, a, b) }

// Mul returns a · b, element by element.
func Mul(r *pipeline.Recorder, a, b Tensor) Tensor { return elementwise(r, "Mul", expr.Mul, a, b) }

// Div returns a / b. Integers are rounded toward zero, and give zero where b is zero.
func Div(r *pipeline.Recorder, a, b Tensor) Tensor { return elementwise(r, "Div", expr.Div, a, b) }

// Pow returns aᵇ. Floats have the special cases of [math.Pow]. Integers wrap round, and their negative powers are zero unless a is ±1.
func Pow(r *pipeline.Recorder, a, b Tensor) Tensor { return elementwise(r, "Pow", expr.Pow, a, b) }

// Atan2 returns the angle of the point (x, y) from -π to π, with the special cases of [math.Atan2].
func Atan2(r *pipeline.Recorder, y, x Tensor) Tensor {
	return elementwise(r, "Atan2", expr.Atan2, y, x)
}

// Minimum returns the lesser of a and b, or NaN if either is.
func Minimum(r *pipeline.Recorder, a, b Tensor) Tensor {
	return elementwise(r, "Minimum", expr.Minimum, a, b)
}

// Maximum returns the greater of a and b, or NaN if either is.
func Maximum(r *pipeline.Recorder, a, b Tensor) Tensor {
	return elementwise(r, "Maximum", expr.Maximum, a, b)
}

// Remainder returns a - b·n, where n is a / b rounded toward zero. So it has the sign of a, as Go's % and [math.Mod] have.
// It is exact. Where b is zero, it is a for integers and NaN for floats.
func Remainder(r *pipeline.Recorder, a, b Tensor) Tensor {
	return elementwise(r, "Remainder", expr.Remainder, a, b)
}

// Clamp returns Minimum(Maximum(x, least), most).
func Clamp(r *pipeline.Recorder, x, least, most Tensor) Tensor {
	return mapped(r, "Clamp", expr.Minimum, []Tensor{x, least, most}, func(f formula, x []term) (term, error) {
		return f.apply(expr.Minimum, x[0].dtype, f.apply(expr.Maximum, x[0].dtype, x[0], x[1]), x[2]), nil
	})
}

// elementwise applies an operation that gives the type of its operands.
func elementwise(r *pipeline.Recorder, name string, op expr.Op, inputs ...Tensor) Tensor {
	return mapped(r, name, op, inputs, func(f formula, x []term) (term, error) { return f.apply(op, x[0].dtype, x...), nil })
}

// mapped records an operation on inputs that it broadcasts, and brings to one type that an Op takes.
func mapped(r *pipeline.Recorder, name string, op expr.Op, inputs []Tensor, compute func(formula, []term) (term, error)) Tensor {
	return broadcasting(r, name, inputs, func(f formula, x []term) (_ term, err error) {
		if x, err = f.inCommonType(x); err != nil {
			return term{}, err
		}
		if d := x[0].dtype; !op.Takes(d.row()) {
			return term{}, fmt.Errorf("it takes only %s; Cast first", op.Domain())
		}
		return compute(f, x)
	})
}

// broadcasting records an operation on inputs of any types.
func broadcasting(r *pipeline.Recorder, name string, inputs []Tensor, compute func(formula, []term) (term, error)) Tensor {
	return operation(r, name, inputs, func() (Tensor, error) {
		shapes, terms := make([][]int, len(inputs)), make([]term, len(inputs))
		for i, t := range inputs {
			shapes[i] = t.shape
		}
		shape, err := commonShape(shapes...)
		if err != nil {
			return Tensor{}, err
		}
		f := newFormula(shape)
		for i, t := range inputs {
			terms[i] = f.load(t)
		}
		y, err := compute(f, terms)
		if err != nil {
			return Tensor{}, err
		}
		return f.result(r, name, y)
	})
}

// inCommonType casts terms in place.
func (f formula) inCommonType(terms []term) (_ []term, err error) {
	common := terms[0].dtype
	for _, x := range terms {
		if common, err = commonType(common, x.dtype); err != nil {
			return nil, err
		}
	}
	for i, x := range terms {
		terms[i] = f.cast(x, common)
	}
	return terms, nil
}

func commonType(a, b DType) (DType, error) {
	switch {
	case a == b:
		return a, nil
	case a == Bool || b == Bool:
		return 0, errors.New("bool mixes with no other type; Cast one of them")
	case a.isInteger() || b.isInteger():
		return 0, errors.New("an integer type mixes with no other; Cast one of them")
	case a == F64 || b == F64:
		return F64, nil
	}
	return F32, nil
}
