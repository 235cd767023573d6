package gomlx

import (
	"fmt"
	"slices"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/shapes"

	"github.com/scoria-gpu/scoria/ops"
	"github.com/scoria-gpu/scoria/pipeline"
)

type tensor = ops.Tensor

// emitter records one call of a function.
type emitter struct {
	*recording
	function *function
	outer    *emitter // has what a closure captures
	values   map[*value]tensor
	// overwritten are the parameters whose memory the results will take.
	overwritten []*value
	node        *node
	// isVectorised says that the scalars of a comparator stand for whole tensors.
	isVectorised bool
}

// recording is what the calls in one program share.
type recording struct {
	r         *pipeline.Recorder
	constants map[*value]tensor
	releases  []func()
}

// enter is for a call from this one.
func (e *emitter) enter(f *function) *emitter {
	return &emitter{recording: e.recording, function: f, outer: e, values: map[*value]tensor{}}
}

// run returns the results of the function.
func (e *emitter) run(arguments []tensor) []tensor {
	for i, p := range e.function.parameters {
		e.values[p] = arguments[i]
	}
	for _, e.node = range e.function.nodes {
		if e.r.Err() != nil {
			return make([]tensor, len(e.function.results))
		}
		e.emit(e.node)
	}
	return e.tensors(e.function.results)
}

func (e *emitter) emit(n *node) {
	// Tensors have no axes once the recording has failed, which may be halfway through an operation that indexes them.
	defer func() {
		if cause := recover(); cause != nil && e.r.Err() == nil {
			e.r.Fail(fmt.Errorf("%v: %v", n.op, cause))
		}
	}()
	var results []tensor
	if slices.ContainsFunc(n.outputs, func(v *value) bool { return v.shape.Size() > 0 }) {
		results = n.emit(e, e.tensors(n.inputs))
	}
	for i, v := range n.outputs {
		if !v.shape.Ok() || v.shape.Size() == 0 || e.r.Err() != nil {
			continue
		}
		e.values[v] = e.cast(results[i], elementTypes[v.shape.DType])
		if got := results[i].Shape(); !slices.Equal(got, lengthsOf(v.shape)) && !e.isVectorised {
			e.copyOf(results[i]) // which fails the recording with the tensor's own error, if it has one
			e.r.Fail(fmt.Errorf("%v gives the lengths %v in the place of %v", n.op, got, v.shape))
		}
	}
}

func (e *emitter) tensors(values []*value) []tensor {
	all := make([]tensor, len(values))
	for i, v := range values {
		all[i] = e.tensor(v)
	}
	return all
}

func (e *emitter) tensor(v *value) tensor {
	switch {
	case v == nil:
		return tensor{}
	case v.shape.Size() == 0:
		return ops.Full(e.r, elementTypes[v.shape.DType], 0, lengthsOf(v.shape)...)
	case v.constant != nil:
		return e.constant(v)
	case v.function != e.function:
		return e.outer.tensor(v)
	}
	return e.values[v]
}

func (e *emitter) constant(v *value) tensor {
	if number, isOne := v.constant.repeated(v.shape.DType); isOne {
		return ops.Full(e.r, elementTypes[v.shape.DType], number).Broadcast(v.shape.Dimensions...)
	}
	if _, isLoaded := e.constants[v]; !isLoaded {
		dtype, lengths := storedForm(v.shape)
		e.constants[v] = e.weights(v.constant, dtype, lengths...)
	}
	return e.unpacked(e.constants[v], v.shape)
}

func (e *emitter) weights(c *constant, dtype ops.DType, lengths ...int) tensor {
	t, release, err := c.retain(dtype, lengths...)
	e.releases = append(e.releases, release)
	e.r.Fail(err)
	return t
}

// storedForm is the type and the lengths of a value's bytes.
func storedForm(s shapes.Shape) (ops.DType, []int) {
	if s.DType.IsPacked() {
		return ops.U8, []int{int(s.ByteSize())}
	}
	return elementTypes[s.DType], lengthsOf(s)
}

var updatesInPlace = []compute.OpType{compute.OpTypeDynamicUpdateSlice, compute.OpTypeScatterSum, compute.OpTypeScatterMin, compute.OpTypeScatterMax}

// isSpare reports whether the one use of a value may change its memory.
func (e *emitter) isSpare(v *value) bool {
	isUpdate := v.node != nil && slices.Contains(updatesInPlace, v.node.op)
	return v.function == e.function && e.function.uses[v] == 1 && (isUpdate || slices.Contains(e.overwritten, v))
}

// toUpdate returns the node's first input in memory that it may change.
func (e *emitter) toUpdate(in []tensor) tensor {
	if e.isSpare(e.node.inputs[0]) {
		return in[0]
	}
	return e.copyOf(in[0])
}

// home is the value whose very tensor another is, after updates in place.
func (e *emitter) home(v *value) *value {
	for v.node != nil && v.function == e.function && slices.Contains(updatesInPlace, v.node.op) && e.isSpare(v.node.inputs[0]) {
		v = v.node.inputs[0]
	}
	return v
}

// deliver writes all results as if at once. For each target, it takes the parameter whose memory that is, or nil.
func (e *emitter) deliver(results, targets []tensor, parameters []*value) {
	isOverwritten := map[any]bool{}
	for i, p := range parameters {
		if p != nil && e.home(e.function.results[i]) != p {
			isOverwritten[targets[i].Range().Buffer] = true
		}
	}
	results = slices.Clone(results)
	for i, t := range results {
		if buffer := t.Range().Buffer; isOverwritten[buffer] && buffer != targets[i].Range().Buffer {
			results[i] = e.copyOf(t)
		}
	}
	for i, v := range e.function.results {
		if v.shape.Size() > 0 && e.home(v) != parameters[i] {
			results[i].Into(e.r, targets[i])
		}
	}
}
