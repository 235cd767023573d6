package ops

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/scoria-gpu/scoria/pipeline"
)

// Neg returns -x. Integers wrap round.
func Neg(r *pipeline.Recorder, x Tensor) Tensor { return negElements.of(r, "Neg", x) }

// Abs returns |x|. The least I32 stays as it is.
func Abs(r *pipeline.Recorder, x Tensor) Tensor { return absElements.of(r, "Abs", x) }

// Sqrt returns the square root of each float.
func Sqrt(r *pipeline.Recorder, x Tensor) Tensor { return sqrtElements.of(r, "Sqrt", x) }

// Rsqrt returns 1/√x of each float.
func Rsqrt(r *pipeline.Recorder, x Tensor) Tensor { return rsqrtElements.of(r, "Rsqrt", x) }

// Exp returns eˣ of each float.
func Exp(r *pipeline.Recorder, x Tensor) Tensor { return expElements.of(r, "Exp", x) }

// Log returns the natural logarithm of each float.
func Log(r *pipeline.Recorder, x Tensor) Tensor { return logElements.of(r, "Log", x) }

// Sin returns the sine of each float, in radians of any size.
func Sin(r *pipeline.Recorder, x Tensor) Tensor { return sinElements.of(r, "Sin", x) }

// Cos returns the cosine of each float, in radians of any size.
func Cos(r *pipeline.Recorder, x Tensor) Tensor { return cosElements.of(r, "Cos", x) }

// Tanh returns the hyperbolic tangent of each float.
func Tanh(r *pipeline.Recorder, x Tensor) Tensor { return tanhElements.of(r, "Tanh", x) }

// Sigmoid returns 1/(1+e⁻ˣ) of each float.
func Sigmoid(r *pipeline.Recorder, x Tensor) Tensor { return sigmoidElements.of(r, "Sigmoid", x) }

// Floor rounds each float down to a whole number.
func Floor(r *pipeline.Recorder, x Tensor) Tensor { return floorElements.of(r, "Floor", x) }

// Ceil rounds each float up to a whole number.
func Ceil(r *pipeline.Recorder, x Tensor) Tensor { return ceilElements.of(r, "Ceil", x) }

// Round rounds each float to the nearest whole number, and halves to the even one.
func Round(r *pipeline.Recorder, x Tensor) Tensor { return roundElements.of(r, "Round", x) }

// Activate applies an activation to each float.
func Activate(r *pipeline.Recorder, x Tensor, a Activation) Tensor {
	return elementJob{function: activateElements, activation: a}.of(r, "Activate", x)
}

// Affine returns x·scale + shift of each float.
func Affine(r *pipeline.Recorder, x Tensor, scale, shift float32) Tensor {
	return elementJob{function: affineElements, scalars: [2]uint32{math.Float32bits(scale), math.Float32bits(shift)}}.of(r, "Affine", x)
}

// Add returns a + b. Like all operations on two tensors it broadcasts them, and gives their type,
// or F32 for two different float types. Integers must have one type, and wrap round.
func Add(r *pipeline.Recorder, a, b Tensor) Tensor { return addElements.of(r, "Add", a, b) }

// Sub returns a - b.
func Sub(r *pipeline.Recorder, a, b Tensor) Tensor { return subElements.of(r, "Sub", a, b) }

// Mul returns a · b, element by element.
func Mul(r *pipeline.Recorder, a, b Tensor) Tensor { return mulElements.of(r, "Mul", a, b) }

// Div returns a / b. Integers are rounded toward zero, and give zero where b is zero.
func Div(r *pipeline.Recorder, a, b Tensor) Tensor { return divElements.of(r, "Div", a, b) }

// Pow returns aᵇ of floats, with the special cases of [math.Pow].
func Pow(r *pipeline.Recorder, a, b Tensor) Tensor { return powElements.of(r, "Pow", a, b) }

// Minimum returns the lesser of a and b, or NaN if either is.
func Minimum(r *pipeline.Recorder, a, b Tensor) Tensor { return minimumElements.of(r, "Minimum", a, b) }

// Maximum returns the greater of a and b, or NaN if either is.
func Maximum(r *pipeline.Recorder, a, b Tensor) Tensor { return maximumElements.of(r, "Maximum", a, b) }

// Equal returns a == b as a U32 of 0 or 1. NaN is neither equal to, less nor greater than anything.
func Equal(r *pipeline.Recorder, a, b Tensor) Tensor { return equalElements.of(r, "Equal", a, b) }

// NotEqual returns a != b as a U32 of 0 or 1.
func NotEqual(r *pipeline.Recorder, a, b Tensor) Tensor {
	return notEqualElements.of(r, "NotEqual", a, b)
}

// Less returns a < b as a U32 of 0 or 1.
func Less(r *pipeline.Recorder, a, b Tensor) Tensor { return lessElements.of(r, "Less", a, b) }

// LessEqual returns a <= b as a U32 of 0 or 1.
func LessEqual(r *pipeline.Recorder, a, b Tensor) Tensor {
	return lessEqualElements.of(r, "LessEqual", a, b)
}

// Greater returns a > b as a U32 of 0 or 1.
func Greater(r *pipeline.Recorder, a, b Tensor) Tensor {
	return lessElements.ofSwapped(r, "Greater", a, b)
}

// GreaterEqual returns a >= b as a U32 of 0 or 1.
func GreaterEqual(r *pipeline.Recorder, a, b Tensor) Tensor {
	return lessEqualElements.ofSwapped(r, "GreaterEqual", a, b)
}

// Select returns a where an integer condition is not zero, and b elsewhere. All three are broadcast.
func Select(r *pipeline.Recorder, condition, a, b Tensor) Tensor {
	return selectElements.of(r, "Select", condition, a, b)
}

func (f elementFunction) of(r *pipeline.Recorder, name string, inputs ...Tensor) Tensor {
	return elementJob{function: f}.of(r, name, inputs...)
}

func (f elementFunction) ofSwapped(r *pipeline.Recorder, name string, a, b Tensor) Tensor {
	return operation(r, name, []Tensor{a, b}, func() (Tensor, error) { return elementJob{function: f}.result(r, name, b, a) })
}

func (job elementJob) of(r *pipeline.Recorder, name string, inputs ...Tensor) Tensor {
	return operation(r, name, inputs, func() (Tensor, error) { return job.result(r, name, inputs...) })
}

func (job elementJob) result(r *pipeline.Recorder, name string, inputs ...Tensor) (Tensor, error) {
	dtype, err := job.resultType(inputs)
	if err = cmp.Or(job.activation.check(), err); err != nil {
		return Tensor{}, err
	}
	shapes := make([][]int, len(inputs))
	for i, t := range inputs {
		shapes[i] = t.shape
	}
	shape, err := commonShape(shapes...)
	if err != nil {
		return Tensor{}, err
	}
	result, err := newResult(r, name, dtype, shape...)
	if err != nil {
		return Tensor{}, err
	}
	broadcast := make([]Tensor, len(inputs))
	for i, t := range inputs {
		broadcast[i] = t.Broadcast(shape...)
	}
	return job.recordResult(r, result, broadcast...), nil
}

func (job elementJob) resultType(inputs []Tensor) (DType, error) {
	if job.function == selectElements {
		if !inputs[0].dtype.isInteger() {
			return 0, fmt.Errorf("the condition must be %v or %v", U32, I32)
		}
		inputs = inputs[1:]
	}
	a, b := inputs[0].dtype, inputs[len(inputs)-1].dtype
	switch {
	case a != b && (a.isInteger() || b.isInteger()):
		return 0, errors.New("an integer type mixes with no other; Cast one of them")
	case a.isInteger() && !job.function.takesIntegers():
		return 0, errors.New("it takes only floats; Cast first")
	case job.function >= equalElements:
		return U32, nil
	case a != b:
		return F32, nil
	}
	return a, nil
}

func (f elementFunction) takesIntegers() bool {
	return f == selectElements || f == negElements || f == absElements || f >= addElements && f != powElements
}
