package ops

import (
	"slices"

	"github.com/scoria-gpu/scoria/pipeline"
)

// epilogue is what becomes of a product's sums: c = activation(sums + bias) + other.
// Its tensors all have one shape, and the elements of a row of c are adjacent.
type epilogue struct {
	c           Tensor
	bias, other *Tensor
	activation  Activation
	multiplies  bool  // by other, instead of adding it
	accumulates bool  // c holds earlier sums
	hook        *hook // in place of all the above but accumulates
}

// flatInvocations is the workgroup of the kernels that only pass over memory.
const flatInvocations = 128

func (e epilogue) tensors() []Tensor { return present(&e.c, e.bias, e.other) }

// with puts views in the place of what tensors gave.
func (e epilogue) with(views []Tensor) epilogue {
	next := func(Tensor) (t Tensor) {
		t, views = views[0], views[1:]
		return t
	}
	e.c = next(e.c)
	e.bias = changed(e.bias, next)
	e.other = changed(e.other, next)
	return e
}

// form takes tensors of four axes, as does bind.
func (e epilogue) form() epilogueForm {
	typeOf := func(t *Tensor) DType {
		if t == nil {
			return 0
		}
		return t.dtype
	}
	isRagged := func(t Tensor) bool {
		return t.strides[columnAxis] != 1 || !placeOf(t).isAligned(4, t.shape[columnAxis])
	}
	return epilogueForm{
		result: e.c.dtype, bias: typeOf(e.bias), other: typeOf(e.other), activation: e.activation,
		inQuads: !slices.ContainsFunc(e.tensors(), isRagged), accumulates: e.accumulates, multiplies: e.multiplies,
	}
}

// bind adds the epilogue's tensors to a step.
func (e epilogue) bind(s *matMulStep) {
	s.epilogueForm = e.form()
	bind := func(slot int, t *Tensor) (view matrixView, step uint32) {
		if t == nil {
			return view, 0
		}
		return s.bind(slot, *t), uint32(t.strides[columnAxis])
	}
	if s.params.C, _ = bind(cSlot, &e.c); !e.accumulates {
		s.bindings[cSlot] = asResult(e.c, s.bindings[cSlot].Range())
	}
	s.params.Bias, s.params.BiasStep = bind(biasSlot, e.bias)
	s.params.Other, s.params.OtherStep = bind(otherSlot, e.other)
	if s.hook = e.hook; e.hook != nil && e.bias == nil {
		p := e.hook.params
		s.params.Bias = matrixView{p[0], p[1], p[2], p[3]}
	}
}

// updatesInPlace reports whether c is also an operand.
func (e epilogue) updatesInPlace() bool {
	return slices.ContainsFunc(present(e.bias, e.other), func(t Tensor) bool { return t.Range().Overlaps(e.c.Range()) })
}

// finish records the epilogue as steps of its own. Sums is contiguous f32 in the shape of c,
// or has a further axis at the end, along which lie sets of such sums that are to be added up.
func (e epilogue) finish(r *pipeline.Recorder, sums Tensor) {
	if r.Err() != nil {
		return
	}
	axes := len(e.c.shape)
	if len(sums.shape) == axes {
		sums = sums.repeated(axes, 1)
	}
	eachFourAxes(r, mergeAxes(axes-1, append(e.tensors(), sums)...), func(operands []Tensor) {
		splitTiles(r, matrixAxes, operands, func(r *pipeline.Recorder, parts []Tensor, _ []int) {
			sums, s := parts[len(parts)-1], newMatMulStep(r, parts[0].shape)
			e.with(parts).bind(s)
			s.params.A = s.bind(aSlot, sums)
			s.params.K, s.params.SplitStride = uint32(sums.shape[matrixAxes]), uint32(sums.strides[matrixAxes])
			s.inQuads = s.inQuads && s.params.A.isAligned(4, int(s.params.SplitStride))
			s.dispatchFlat("matmul_finish", 4)
		})
	})
}

// The axes of all that a kernel takes. The first two are a batch.
const (
	rowAxis = iota + 2
	columnAxis
	matrixAxes
)

// eachFourAxes brings the first tensor to four axes, by adding leading ones of length 1 or by
// walking along those that are too many. The others get the same treatment.
func eachFourAxes(r *pipeline.Recorder, tensors []Tensor, visit func([]Tensor)) {
	tensors = slices.Clone(tensors)
	switch rank := len(tensors[0].shape); {
	case rank == matrixAxes:
		visit(tensors)
	case rank < matrixAxes:
		for i, t := range tensors {
			tensors[i] = t.repeated(0, 1)
		}
		eachFourAxes(r, tensors, visit)
	default:
		visits, _ := countElements(tensors[0].shape[:rank-matrixAxes])
		for at := 0; at < tensors[0].shape[0] && affordsSteps(r, float64(visits), tensors...); at++ {
			parts := sliceAll(tensors, 0, at, at+1)
			for i, t := range parts {
				parts[i].shape, parts[i].strides = t.shape[1:], t.strides[1:]
			}
			eachFourAxes(r, parts, visit)
		}
	}
}
