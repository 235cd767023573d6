package ops

import (
	"errors"
	"fmt"
	"slices"

	"github.com/scoria-gpu/scoria/pipeline"
)

// If records operations that run only if a condition is not zero when the run gets there, and others that run only if it is.
// The condition has one element, of Bool or an integer type. Either body may be nil. Each is called once, now, and keeps its
// results with [Tensor.Into] or [Copy]. Unlike [Select], it does not compute what is not chosen.
func If(r *pipeline.Recorder, condition Tensor, then, otherwise func()) {
	checked(r, "If", []Tensor{condition}, func() (Tensor, error) {
		err := checkCondition(condition)
		if err == nil {
			r.If(condition, asBody(then), asBody(otherwise))
		}
		return condition, err
	})
}

// While records operations that are repeated as long as a condition is not zero, and at most some times. It is tested on the
// device before each iteration, and has one element, of Bool or an integer type.
//
// Body is called once, now, and condition before and after that. So assigning to a Go variable hands
// nothing to the next iteration: make the loop's tensors before it, and update them with [Tensor.Into] or [Copy].
func While(r *pipeline.Recorder, most int, condition func() Tensor, body func()) {
	var first Tensor
	checked(r, "While", nil, func() (Tensor, error) {
		if condition == nil || body == nil {
			return first, errors.New("it needs a condition and a body")
		}
		first = condition()
		return first, nil
	})
	checked(r, "While", []Tensor{first}, func() (Tensor, error) {
		if err := checkCondition(first); err != nil {
			return first, err
		}
		holds := newTemporary(r, "condition", first.dtype, first.shape...)
		first.Into(r, holds)
		r.While(holds, most, func(*pipeline.Recorder) {
			body()
			condition().Into(r, holds)
		})
		return holds, nil
	})
}

func checkCondition(t Tensor) error {
	if t.dtype != Bool && !t.dtype.isInteger() {
		return fmt.Errorf("a condition is of Bool or an integer type, not %v", t.dtype)
	}
	if slices.ContainsFunc(t.shape, func(n int) bool { return n != 1 }) {
		return errors.New("a condition has one element")
	}
	return nil
}

func asBody(body func()) func(*pipeline.Recorder) {
	if body == nil {
		return nil
	}
	return func(*pipeline.Recorder) { body() }
}
