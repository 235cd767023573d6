package gomlx

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapes"

	"github.com/scoria-gpu/scoria/ops"
)

var truth = []shapes.Shape{shapes.Make(dtypes.Bool)}

// calling makes what some functions capture inputs too, so that it is computed before them.
func (c call) calling(given ...compute.Function) (call, []*function, error) {
	c.builder.mu.Lock()
	defer c.builder.mu.Unlock()
	var all []*function
	for _, g := range given {
		f, _ := g.(*function)
		if f == nil || f.builder != c.builder || f.uses == nil || f.parent != nil && f.parent != c.function {
			return c, nil, fmt.Errorf("gomlx: %v takes functions that have returned, and are named or closures of this one", c.op)
		}
		for _, v := range f.captures {
			c.inputs = append(c.inputs, v)
		}
		all = append(all, f)
	}
	return c, all, nil
}

func (f *function) checkSignature(parameters, results []shapes.Shape) error {
	takes, gives := shapesOf(f.parameters...), shapesOf(f.results...)
	if !slices.EqualFunc(takes, parameters, shapes.Shape.Equal) || !slices.EqualFunc(gives, results, shapes.Shape.Equal) {
		return fmt.Errorf("a function takes %v and gives %v, in the place of %v and %v", takes, gives, parameters, results)
	}
	return nil
}

// Call records the function anew each time, so that fusion sees through it.
func (f *function) Call(target compute.Function, arguments ...compute.Value) ([]compute.Value, error) {
	c, called, err := f.call(compute.OpTypeCall, arguments...).calling(target)
	if err != nil {
		return nil, err
	}
	results := shapesOf(called[0].results...)
	return c.givesAll(func() ([]shapes.Shape, error) {
		return results, called[0].checkSignature(shapesOf(arguments...), results)
	},
		func(e *emitter, in []tensor) []tensor { return e.enter(called[0]).run(in) })
}

func (f *function) If(condition compute.Value, then, otherwise compute.Function) ([]compute.Value, error) {
	c, branches, err := f.call(compute.OpTypeIf, condition).calling(then, otherwise)
	if err != nil {
		return nil, err
	}
	all := shapesOf(branches[0].results...)
	return c.givesAll(func() ([]shapes.Shape, error) {
		return all, cmp.Or(checkSame(shapeOf(condition), truth[0]), branches[0].checkSignature(nil, all), branches[1].checkSignature(nil, all))
	}, func(e *emitter, in []tensor) (results []tensor) {
		for _, s := range all {
			results = append(results, ops.Full(e.r, elementTypes[s.DType], 0, lengthsOf(s)...))
		}
		branch := func(f *function) func() {
			return func() {
				inner := e.enter(f)
				inner.deliver(inner.run(nil), results, make([]*value, len(results)))
			}
		}
		ops.If(e.r, in[0], branch(branches[0]), branch(branches[1]))
		return results
	})
}

func (f *function) While(condition, body compute.Function, first ...compute.Value) ([]compute.Value, error) {
	c, parts, err := f.call(compute.OpTypeWhile, first...).calling(condition, body)
	if err != nil {
		return nil, err
	}
	all := shapesOf(first...)
	return c.givesAll(func() ([]shapes.Shape, error) {
		if len(all) == 0 {
			return nil, errors.New("it has no state")
		}
		return all, cmp.Or(parts[0].checkSignature(all, truth), parts[1].checkSignature(all, all))
	}, func(e *emitter, in []tensor) (state []tensor) {
		for _, t := range in[:len(all)] {
			state = append(state, e.copyOf(t))
		}
		ops.While(e.r, math.MaxInt, func() tensor { return e.enter(parts[0]).run(state)[0] }, func() {
			inner := e.enter(parts[1])
			inner.overwritten = parts[1].parameters
			inner.deliver(inner.run(state), state, inner.overwritten)
		})
		return state
	})
}
