package ops

import (
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/internal/kernel/matmul"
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

// stepForm is what any of a product's kernels is told when it is compiled.
type stepForm struct {
	epilogueForm
	a, b factorForm
}

type epilogueForm struct {
	result, bias, other              DType
	activation                       Activation
	inQuads, accumulates, multiplies bool
}

type factorForm struct {
	dtype                DType
	linesAlongK, aligned bool
	// longestRun divides the part of each line of a quantised factor, and is at most a pack.
	longestRun int
}

// constants are in the order of their ids. Those of a tile follow them.
func (f stepForm) constants(invocations, pending int) []int {
	return []int{
		invocations, int(f.result), oneIf(f.inQuads), oneIf(f.accumulates), int(f.activation), int(f.bias), int(f.other), oneIf(f.multiplies), pending,
		int(f.a.dtype), oneIf(f.a.linesAlongK), oneIf(f.a.aligned), int(f.b.dtype), oneIf(f.b.linesAlongK), oneIf(f.b.aligned),
	}
}

func (f stepForm) shader(kernel matmul.Kernel) pipeline.Shader {
	return kernel.Shader(f.constants(kernel.Invocations(), kernel.Pending()), f.b.longestRun)
}

// matMulStep collects one dispatch of any of a product's kernels.
type matMulStep struct {
	stepForm
	r        *pipeline.Recorder
	params   matMulParams
	hook     *hook
	bindings [matmul.FusedBindings]memory.View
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

// placeOf is the view that binding a tensor would give, as far as its alignment goes.
func placeOf(t Tensor) matrixView { return viewOf(t, uint32(t.offset%packBytes/t.dtype.bytes())) }

func (s *matMulStep) dispatch(shader pipeline.Shader, grid pipeline.Grid) {
	for slot, view := range s.bindings {
		if view == nil {
			s.bindings[slot] = spareBinding(s.bindings[aSlot])
		}
	}
	s.r.Dispatch(s.hook.load(s.r, shader), grid, s.params, s.bindings[:]...)
}

// dispatchFlat runs a kernel in which each invocation takes a piece of a line.
func (s *matMulStep) dispatchFlat(shader string, piece int) {
	p := s.params
	pieces := int(p.Outer) * int(p.Inner) * int(p.M) * units.DivideUp(int(p.N), piece)
	v := catalog.Variant[catalog.Flat]{Shader: shader, Tile: catalog.Flat{Invocations: flatInvocations}}
	s.dispatch(v.Specialized(s.constants(flatInvocations, 1)...), pipeline.Items(pieces))
}
