package ops

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/scoria-gpu/scoria/pipeline"
)

// MatMul records the product of a […, M, K] and b […, K, N], and returns it as a contiguous […, M, N] tensor.
// As in NumPy, the leading axes broadcast, and a factor with one axis is a vector whose M or N is left out.
//
// Each factor has any float type and any strides, and b may be quantised. Sums are f32,
// and so is the result unless [WithResult] says otherwise.
func MatMul(r *pipeline.Recorder, a, b Tensor, options ...MatMulOption) Tensor {
	o := matMulOptions{result: F32}
	for _, option := range options {
		if option != nil {
			option(&o)
		}
	}
	return operation(r, "MatMul", append([]Tensor{a, b}, present(o.gain, o.gate, o.bias, o.residual)...), func() (Tensor, error) {
		return matMul(r, a, b, o)
	})
}

func present(optional ...*Tensor) (tensors []Tensor) {
	for _, t := range optional {
		if t != nil {
			tensors = append(tensors, *t)
		}
	}
	return tensors
}

// changed gives another view of an operand, if there is one.
func changed(optional *Tensor, change func(Tensor) Tensor) *Tensor {
	if optional == nil {
		return nil
	}
	return new(change(*optional))
}

func matMul(r *pipeline.Recorder, a, b Tensor, o matMulOptions) (Tensor, error) {
	shape, full, err := productShape(a, b)
	if err == nil {
		err = o.check(b, a.shape[len(a.shape)-1], full[len(full)-1], shape)
	}
	if err != nil {
		return Tensor{}, err
	}
	result, err := newResult(r, "MatMul", o.result, shape...)
	if err != nil || result.isEmpty() {
		return result, err
	}
	asMatrix := func(t Tensor) Tensor {
		if len(t.shape) == 1 {
			return t.repeated(1, 1)
		}
		return t
	}
	if len(a.shape) == 1 {
		a = a.repeated(0, 1)
	}
	b, o.gate = asMatrix(b), changed(o.gate, asMatrix)
	o.bias = changed(o.bias, func(t Tensor) Tensor { return t.Broadcast(full...) })
	o.residual = changed(o.residual, func(t Tensor) Tensor { return t.Broadcast(shape...).Reshape(full...) })
	deferProduct(r, result.Reshape(full...), a, b, o, func(c Tensor, o matMulOptions) {
		if !offerToMatVec(r, c, a, b, o) {
			recordWithOptions(r, c, a, b, o)
		}
	})
	return result, nil
}

// productShape returns the shape of the result, and the same with the M or N of a vector left in.
func productShape(a, b Tensor) (shape, full []int, err error) {
	switch {
	case a.dtype.isQuantised():
		return nil, nil, errors.New("only the second may be quantised")
	case !a.dtype.isFloat() || !b.dtype.isFloat() && !b.dtype.isQuantised():
		return nil, nil, errors.New("the factors must be floats")
	case len(a.shape) == 0 || len(b.shape) == 0:
		return nil, nil, errors.New("each factor needs an axis")
	}
	aBatch, bBatch := max(len(a.shape)-2, 0), max(len(b.shape)-2, 0)
	if columns, rows := a.shape[len(a.shape)-1], b.shape[bBatch]; columns != rows {
		return nil, nil, fmt.Errorf("the first has %d columns and the second %d rows", columns, rows)
	}
	batch, err := commonShape(a.shape[:aBatch], b.shape[:bBatch])
	m, n := a.shape[aBatch:len(a.shape)-1], b.shape[bBatch+1:]
	orOne := func(axis []int) []int { return slices.Concat(axis, []int{1})[:1] }
	return slices.Concat(batch, m, n), slices.Concat(batch, orOne(m), orOne(n)), err
}

func (o matMulOptions) check(b Tensor, k, n int, shape []int) error {
	switch {
	case !o.result.isFloat():
		return fmt.Errorf("the result must be a float, not %v", o.result)
	case slices.ContainsFunc(present(o.gain, o.bias, o.residual), func(t Tensor) bool { return !t.dtype.isFloat() }):
		return errors.New("a gain, bias or residual must be a float")
	case o.gain != nil && !slices.Equal(o.gain.shape, []int{k}):
		return fmt.Errorf("the gain must have the shape [%d]", k)
	case o.bias != nil && !slices.Equal(o.bias.shape, []int{n}):
		return fmt.Errorf("the bias must have the shape [%d]", n)
	case o.gate != nil && (o.gate.dtype != b.dtype || !slices.Equal(o.gate.shape, b.shape)):
		return errors.New("the gate must have the shape and type of the second factor")
	case o.residual != nil && o.residual.Broadcast(shape...).err != nil:
		return fmt.Errorf("the residual does not broadcast to the result's shape %v", shape)
	}
	return cmp.Or(o.activation.check(), checkEpsilon(o.epsilon))
}

// offerToMatVec gives recordMatVec a product that is one matrix once its batch is merged into M.
func offerToMatVec(r *pipeline.Recorder, c, a, b Tensor, o matMulOptions) (taken bool) {
	if a.isEmpty() || len(b.shape) > 2 {
		return false
	}
	asRows := func(t Tensor) Tensor { return t.Reshape(-1, t.shape[len(t.shape)-1]) }
	c, a, o.bias, o.residual = asRows(c), asRows(a), changed(o.bias, asRows), changed(o.residual, asRows)
	if slices.ContainsFunc(present(&a, o.bias, o.residual), func(t Tensor) bool { return t.err != nil }) {
		return false
	}
	return recordMatVec(r, c, a, b, o)
}

// recordWithOptions takes apart what one product and its epilogue cannot do.
func recordWithOptions(r *pipeline.Recorder, c, a, b Tensor, o matMulOptions) {
	if o.gain != nil {
		norm := normalization{kind: byRMS, epsilon: o.epsilon}
		if o.takesMatrixUnits(r.Info()) {
			norm.result = F16 // or each product would round it in a step of its own
		}
		a = norm.apply(r, "RMSNorm", a, *o.gain, Tensor{})
	}
	if o.gate == nil {
		recordProduct(r, epilogue{c: c, bias: o.bias, activation: o.activation, other: o.residual, hook: o.hook}, a, b, o)
		return
	}
	gate, gated := newSums(r, c.shape...), c
	if o.residual != nil {
		gated = newSums(r, c.shape...)
	}
	recordProduct(r, epilogue{c: gate, activation: o.activation}, a, *o.gate, o)
	recordProduct(r, epilogue{c: gated, bias: o.bias, other: &gate, multiplies: true}, a, b, o)
	if o.residual != nil {
		epilogue{c: c, other: o.residual}.finish(r, gated)
	}
}
