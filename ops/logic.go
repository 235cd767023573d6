package ops

import (
	"cmp"
	"errors"

	"github.com/scoria-gpu/scoria/internal/kernel/expr"
	"github.com/scoria-gpu/scoria/pipeline"
)

// Equal returns a == b as a U32 of 0 or 1. NaN is neither equal to, less nor greater than anything.
func Equal(r *pipeline.Recorder, a, b Tensor) Tensor {
	return compared(r, "Equal", expr.Equal, a, b, false)
}

// NotEqual returns a != b as a U32 of 0 or 1.
func NotEqual(r *pipeline.Recorder, a, b Tensor) Tensor {
	return compared(r, "NotEqual", expr.NotEqual, a, b, false)
}

// Less returns a < b as a U32 of 0 or 1.
func Less(r *pipeline.Recorder, a, b Tensor) Tensor {
	return compared(r, "Less", expr.Less, a, b, false)
}

// LessEqual returns a <= b as a U32 of 0 or 1.
func LessEqual(r *pipeline.Recorder, a, b Tensor) Tensor {
	return compared(r, "LessEqual", expr.LessEqual, a, b, false)
}

// Greater returns a > b as a U32 of 0 or 1.
func Greater(r *pipeline.Recorder, a, b Tensor) Tensor {
	return compared(r, "Greater", expr.Less, a, b, true)
}

// GreaterEqual returns a >= b as a U32 of 0 or 1.
func GreaterEqual(r *pipeline.Recorder, a, b Tensor) Tensor {
	return compared(r, "GreaterEqual", expr.LessEqual, a, b, true)
}

func compared(r *pipeline.Recorder, name string, op expr.Op, a, b Tensor, isSwapped bool) Tensor {
	return mapped(r, name, op, []Tensor{a, b}, func(f formula, x []term) (term, error) {
		return f.apply(op, U32, x[oneIf(isSwapped)], x[oneIf(!isSwapped)]), nil
	})
}

// IsFinite returns a Bool that is false where a float is infinite or NaN.
func IsFinite(r *pipeline.Recorder, x Tensor) Tensor {
	return mapped(r, "IsFinite", expr.IsFinite, []Tensor{x}, func(f formula, x []term) (term, error) { return f.apply(expr.IsFinite, Bool, x...), nil })
}

// Select returns a where a condition is not zero, and b elsewhere. The condition is a Bool or an integer. All three are broadcast.
func Select(r *pipeline.Recorder, condition, a, b Tensor) Tensor {
	return broadcasting(r, "Select", []Tensor{condition, a, b}, func(f formula, x []term) (term, error) {
		_, err := f.inCommonType(x[1:])
		return f.apply(expr.Select, x[1].dtype, x...), cmp.Or(checkTruth(condition), err)
	})
}

func checkTruth(t Tensor) error {
	if t.dtype.row().IsFloat() {
		return errors.New("the condition must be bool or an integer")
	}
	return nil
}

// LogicalAnd returns a Bool that is true where neither operand is zero. Each is a Bool or an integer of any type.
func LogicalAnd(r *pipeline.Recorder, a, b Tensor) Tensor {
	return logical(r, "LogicalAnd", expr.And, a, b)
}

// LogicalOr returns a Bool that is true where either operand is not zero.
func LogicalOr(r *pipeline.Recorder, a, b Tensor) Tensor {
	return logical(r, "LogicalOr", expr.Or, a, b)
}

// LogicalXor returns a Bool that is true where just one operand is zero.
func LogicalXor(r *pipeline.Recorder, a, b Tensor) Tensor {
	return logical(r, "LogicalXor", expr.Xor, a, b)
}

// LogicalNot returns a Bool that is true where x is zero.
func LogicalNot(r *pipeline.Recorder, x Tensor) Tensor { return logical(r, "LogicalNot", expr.Not, x) }

func logical(r *pipeline.Recorder, name string, op expr.Op, inputs ...Tensor) Tensor {
	return broadcasting(r, name, inputs, func(f formula, x []term) (term, error) {
		for i, t := range inputs {
			if err := checkTruth(t); err != nil {
				return term{}, err
			}
			x[i] = f.cast(x[i], Bool)
		}
		return f.apply(op, Bool, x...), nil
	})
}
