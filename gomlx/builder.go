package gomlx

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/notimplemented"
	"github.com/gomlx/compute/shapes"
)

// builder gathers a graph. Nothing is recorded until that is run.
type builder struct {
	notimplemented.Builder
	backend *backend
	name    string
	main    *function

	// mu guards all its functions too.
	mu        sync.Mutex
	functions []string
}

func (b *backend) Builder(name string) compute.Builder {
	own := &builder{backend: b, name: name, functions: []string{compute.MainName}}
	own.main = own.newFunction(compute.MainName, nil)
	return own
}

func (b *builder) Name() string                                  { return b.name }
func (b *builder) Main() compute.Function                        { return b.main }
func (b *builder) OpShape(v compute.Value) (shapes.Shape, error) { return b.main.Shape(v) }

func (b *builder) DeviceAssignment(devices ...compute.DeviceNum) error {
	if !slices.Equal(devices, []compute.DeviceNum{0}) {
		return notImplemented("gomlx: the devices %v, since a backend has one", devices)
	}
	return nil
}

func (b *builder) NewFunction(name string) (compute.Function, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if name == "" || slices.Contains(b.functions, name) {
		return nil, fmt.Errorf("gomlx: the name %q of a function is empty or taken", name)
	}
	b.functions = append(b.functions, name)
	return b.newFunction(name, nil), nil
}

func (b *builder) newFunction(name string, parent *function) *function {
	missing := notimplemented.Function{ErrFn: func(op compute.OpType) error { return notImplemented("gomlx: %v", op) }}
	return &function{Function: missing, builder: b, name: name, parent: parent}
}

// function is constant once it has returned.
type function struct {
	notimplemented.Function
	builder *builder
	name    string
	parent  *function

	nodes      []*node
	parameters []*value
	names      []string
	// captures are the values of the functions around it that it uses.
	captures []*value
	results  []*value
	// uses counts how often the nodes that the results need take each value, and the results do. It is nil until it returns.
	uses map[*value]int
}

// node is an operation. Its inputs are nil where an optional one is absent.
type node struct {
	op      compute.OpType
	inputs  []*value
	outputs []*value
	emit    func(e *emitter, in []tensor) []tensor
	// isElementwise says that it also works on tensors in the place of scalars.
	isElementwise bool
}

// value is a result of a node, a parameter, or a constant, which is of no function.
type value struct {
	shape    shapes.Shape
	function *function
	node     *node
	constant *constant
}

func (f *function) Name() string             { return f.name }
func (f *function) Builder() compute.Builder { return f.builder }

func (f *function) Parent() compute.Function {
	if f.parent == nil {
		return nil
	}
	return f.parent
}

func (f *function) Closure() (compute.Function, error) { return f.builder.newFunction("", f), nil }

func (f *function) Shape(v compute.Value) (shapes.Shape, error) {
	if own, _ := v.(*value); own != nil {
		return own.shape, nil
	}
	return shapes.Invalid(), errForeign
}

var errForeign = errors.New("gomlx: a value is nil, or of another backend or function")

// shapeOf is invalid for an absent value. One that is foreign is refused when its node is added.
func shapeOf(v compute.Value) shapes.Shape {
	if own, _ := v.(*value); own != nil {
		return own.shape
	}
	return shapes.Invalid()
}

// change runs under the builder's lock, with some values that the function may use, or nil for those that are nil.
func (f *function) change(given []compute.Value, apply func([]*value) error) error {
	f.builder.mu.Lock()
	defer f.builder.mu.Unlock()
	if f.builder.backend.IsFinalized() {
		return errFinalized
	} else if f.uses != nil {
		return errors.New("gomlx: the function has returned, and takes nothing more")
	}
	values := make([]*value, len(given))
	for i, v := range given {
		if values[i], _ = v.(*value); v != nil && (values[i] == nil || !f.reach(values[i])) {
			return errForeign
		}
	}
	return apply(values)
}

// reach notes a value from around the function as captured.
func (f *function) reach(v *value) bool {
	switch {
	case v.constant != nil:
		return v.constant.backend == f.builder.backend
	case v.function == f || slices.Contains(f.captures, v):
		return true
	case f.parent == nil || !f.parent.reach(v):
		return false
	}
	f.captures = append(f.captures, v)
	return true
}

func (f *function) Parameter(name string, shape shapes.Shape, _ *compute.ShardingSpec) (compute.Value, error) {
	v := &value{shape: shape.Clone(), function: f}
	return orError(v, f.change(nil, func([]*value) error {
		if err := checkShape(compute.OpTypeParameter, shape); err != nil {
			return fmt.Errorf("gomlx: parameter %s: %w", name, err)
		}
		f.parameters, f.names = append(f.parameters, v), append(f.names, name)
		return nil
	}))
}

func orError(v compute.Value, err error) (compute.Value, error) {
	if err != nil {
		return nil, err
	}
	return v, nil
}

func (f *function) Return(outputs []compute.Value, _ []*compute.ShardingSpec) error {
	return f.change(outputs, func(results []*value) error {
		if slices.Contains(results, nil) {
			return errForeign
		}
		f.results, f.uses = results, map[*value]int{}
		count := func(values []*value) {
			for _, v := range values {
				f.uses[v]++
			}
		}
		count(results)
		var needed []*node
		for _, n := range slices.Backward(f.nodes) {
			if slices.ContainsFunc(n.outputs, func(v *value) bool { return f.uses[v] > 0 }) {
				needed = append(needed, n)
				count(n.inputs)
			}
		}
		slices.Reverse(needed)
		f.nodes = needed
		return nil
	})
}
