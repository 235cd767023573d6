package ops

import (
	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/internal/units"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
)

// The bindings of shaders/matmul*.
const aSlot, bSlot, cSlot, biasSlot, otherSlot = 0, 1, 2, 3, 4

// matrixView places a batch of matrices in a binding, in elements.
type matrixView struct{ Offset, Line, Outer, Inner uint32 }

// isAligned tells whether lines of a length are whole, aligned pieces.
func (v matrixView) isAligned(piece, length int) bool {
	return isAlignedTo(piece, v.Offset, int64(v.Line), int64(v.Outer), int64(v.Inner), int64(length))
}

// matMulParams are the push constants of shaders/matmul_params.glsl.
type matMulParams struct {
	A, B, C, Bias, Other    matrixView
	BiasStep, OtherStep     uint32
	M, N, K                 uint32
	Outer, Inner            uint32
	SplitDepth, SplitStride uint32
	BFirst, BLineLength     uint32
}

// factorForm is what a kernel is told about a factor when it is compiled.
type factorForm struct {
	dtype                DType
	linesAlongK, aligned bool
}

// matMulStep collects one dispatch of any of a product's kernels.
type matMulStep struct {
	r        *pipeline.Recorder
	params   matMulParams
	bindings [fusedBindings]memory.View
	epilogue epilogue
	inQuads  bool
	a, b     factorForm
}

func newMatMulStep(r *pipeline.Recorder, shape []int) *matMulStep {
	return &matMulStep{r: r, params: matMulParams{Outer: uint32(shape[0]), Inner: uint32(shape[1]), M: uint32(shape[rowAxis]), N: uint32(shape[columnAxis])}}
}

// bind takes a tensor whose lines are its rows.
func (s *matMulStep) bind(slot int, t Tensor) matrixView {
	bytes, offset := bindSpan(s.r, t)
	s.bindings[slot] = bytes
	return viewOf(t, offset)
}

func viewOf(t Tensor, offset uint32) matrixView {
	return matrixView{offset, t.boundStride(rowAxis), t.boundStride(0), t.boundStride(1)}
}

// dispatch passes the constants in the order of their ids. Those of a tile come last.
func (s *matMulStep) dispatch(load func(*pipeline.Recorder, ...int) *pipeline.Kernel, grid pipeline.Grid, invocations, pending int, tileConstants ...int) {
	typeOf := func(t *Tensor) int {
		if t == nil {
			return 0
		}
		return int(t.dtype)
	}
	e := s.epilogue
	constants := []int{
		invocations, int(e.c.dtype), oneIf(s.inQuads), oneIf(e.accumulates), int(e.activation), typeOf(e.bias), typeOf(e.other), oneIf(e.multiplies), pending,
	}
	for _, f := range []factorForm{s.a, s.b} {
		constants = append(constants, int(f.dtype), oneIf(f.linesAlongK), oneIf(f.aligned))
	}
	for slot, view := range s.bindings {
		if view == nil {
			s.bindings[slot] = spareBinding(s.bindings[aSlot])
		}
	}
	s.r.Dispatch(load(s.r, append(constants, tileConstants...)...), grid, s.params, s.bindings[:]...)
}

// dispatchFlat runs a kernel in which each invocation takes a piece of a line.
func (s *matMulStep) dispatchFlat(shader string, piece int) {
	p := s.params
	pieces := int(p.Outer) * int(p.Inner) * int(p.M) * units.DivideUp(int(p.N), piece)
	s.dispatch(catalog.Variant[catalog.Flat]{Shader: shader, Tile: catalog.Flat{Invocations: flatInvocations}}.Load, pipeline.Items(pieces), flatInvocations, 1)
}
