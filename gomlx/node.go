package gomlx

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapes"
)

// call is an operation that is being added to a function.
type call struct {
	*function
	op compute.OpType
	// The inputs after the required ones may be nil.
	inputs        []compute.Value
	required      int
	isElementwise bool
}

func (f *function) call(op compute.OpType, inputs ...compute.Value) call {
	return call{function: f, op: op, inputs: slices.Clone(inputs), required: len(inputs)}
}

func (c call) optionally(inputs ...compute.Value) call {
	c.inputs = append(c.inputs, inputs...)
	return c
}

func (c call) elementwise() call {
	c.isElementwise = true
	return c
}

// gives adds a node with one result, whose shape is inferred once the inputs are known to be sound.
// What emit returns is cast to that shape's type.
func (c call) gives(infer func() (shapes.Shape, error), emit func(e *emitter, in []tensor) tensor) (compute.Value, error) {
	results, err := c.givesAll(func() ([]shapes.Shape, error) {
		shape, err := infer()
		if err == nil && !shape.Ok() {
			err = errors.New("its result has no type")
		}
		return []shapes.Shape{shape}, err
	}, func(e *emitter, in []tensor) []tensor { return []tensor{emit(e, in)} })
	if err != nil {
		return nil, err
	}
	return results[0], nil
}

// givesAll gives nil for a result whose shape is invalid, which emit leaves absent.
func (c call) givesAll(infer func() ([]shapes.Shape, error), emit func(e *emitter, in []tensor) []tensor) (results []compute.Value, err error) {
	err = c.change(c.inputs, func(inputs []*value) error {
		if slices.Contains(inputs[:c.required], nil) {
			return errForeign
		}
		for _, v := range inputs {
			if v != nil {
				if err := c.check(v.shape); err != nil {
					return err
				}
			}
		}
		all, err := inferSafely(infer)
		if err != nil {
			return err
		}
		n := &node{op: c.op, inputs: inputs, emit: emit, isElementwise: c.isElementwise}
		for _, shape := range all {
			n.outputs, results = append(n.outputs, &value{shape: shape.Clone(), function: c.function, node: n}), append(results, nil)
			if shape.Ok() {
				results[len(results)-1], err = n.outputs[len(results)-1], errors.Join(err, c.check(shape))
			}
		}
		c.nodes = append(c.nodes, n)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("gomlx: %v: %w", c.op, err)
	}
	return results, nil
}

// inferSafely is needed because packages shapes and shapeinference panic on some wrong arguments.
func inferSafely(infer func() ([]shapes.Shape, error)) (all []shapes.Shape, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("its arguments do not suit each other: %v", cause)
		}
	}()
	return infer()
}

func (c call) check(s shapes.Shape) error {
	if s.DType == dtypes.Float64 && !slices.Contains(ofAnyType, c.op) && !c.builder.backend.device.Info().Features.Float64 {
		return notImplemented("Float64, which the device lacks")
	}
	return checkShape(c.op, s)
}

func two(results []compute.Value, err error) (first, second compute.Value, _ error) {
	if err != nil {
		return nil, nil, err
	}
	return results[0], results[1], nil
}

func three(results []compute.Value, err error) (first, second, third compute.Value, _ error) {
	if err != nil {
		return nil, nil, nil, err
	}
	return results[0], results[1], results[2], nil
}

func shapesOf[V compute.Value](values ...V) (all []shapes.Shape) {
	for _, v := range values {
		all = append(all, shapeOf(v))
	}
	return all
}

func like(v compute.Value) func() (shapes.Shape, error) {
	return func() (shapes.Shape, error) { return shapeOf(v), nil }
}

func withType(s shapes.Shape, dtype dtypes.DType) shapes.Shape {
	return shapes.Shape{DType: dtype, Dimensions: s.Dimensions}
}

// checkAxes takes distinct ones that are not negative.
func checkAxes(s shapes.Shape, axes ...int) error {
	for i, axis := range axes {
		if axis < 0 || axis >= s.Rank() || slices.Contains(axes[:i], axis) {
			return fmt.Errorf("%v are not distinct axes of %v", axes, s)
		}
	}
	return nil
}

// fromStart counts negative axes from the end.
func fromStart(s shapes.Shape, axes ...int) []int {
	axes = slices.Clone(axes)
	for i := range axes {
		if axes[i] < 0 {
			axes[i] += s.Rank()
		}
	}
	return axes
}

func checkFloat(s shapes.Shape) error {
	if !s.DType.IsFloat() {
		return fmt.Errorf("it takes floats, not %v", s)
	}
	return nil
}

func checkSame(all ...shapes.Shape) error {
	if slices.ContainsFunc(all, func(s shapes.Shape) bool { return !s.Equal(all[0]) }) {
		return fmt.Errorf("the shapes %v differ", all)
	}
	return nil
}
