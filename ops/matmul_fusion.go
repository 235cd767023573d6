package ops

import (
	"math"
	"slices"

	"github.com/scoria-gpu/scoria/internal/exec/compile"
	"github.com/scoria-gpu/scoria/internal/exec/fuse"
	"github.com/scoria-gpu/scoria/internal/kernel/elements"
	"github.com/scoria-gpu/scoria/internal/kernel/expr"
	"github.com/scoria-gpu/scoria/internal/kernel/ir"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
)

// hook is a generated epilogue, which has the bias and the other operand for its own use.
type hook struct {
	elements.EpilogueForm
	params [elements.EpilogueParams]uint32
}

// hookedConstant is the id of HOOKED in shaders/hook.glsl.
const hookedConstant = 100

// load gives a product's kernel with the hook, if there is one.
func (h *hook) load(r *pipeline.Recorder, shader pipeline.Shader) *pipeline.Kernel {
	if h == nil {
		return r.Load(shader)
	}
	shader.Constants[hookedConstant] = 1
	return (*pipeline.Kernel)(recorderOf(r).LoadForm(compile.Spliced(compile.Shader(shader), h.EpilogueForm)))
}

// mostEpilogueCost is low because a kernel has its epilogue once for each quad of an invocation's sums.
const mostEpilogueCost = 64

// deferProduct lets fusion give a product the element-wise work on its result. Record gets the destination and the options that come of that.
func deferProduct(r *pipeline.Recorder, result, a, b Tensor, o matMulOptions, record func(Tensor, matMulOptions)) {
	f := newFormula(result.shape)
	f.Store(result.asView(), f.load(result).node)
	f.Names[0] = "MatMul"
	var reads []memory.Range
	for _, t := range present(&a, &b, o.gain, o.gate, o.bias, o.residual) {
		if !t.isEmpty() {
			reads = append(reads, t.Range())
		}
	}
	takes := func(m *fuse.Map) bool {
		_, _, can := o.absorbing(m)
		return can
	}
	recorderOf(r).Defer(fuse.Step{Kind: fuse.Product, Map: f.Map, Reads: reads, Takes: takes}, "", func(m *fuse.Map) {
		if m != f.Map {
			result, o, _ = o.absorbing(m)
		}
		record(result, o)
	})
}

// absorbing returns a product's destination and options, once a map of its result and its own epilogue have become a hook.
func (o matMulOptions) absorbing(m *fuse.Map) (dst Tensor, _ matMulOptions, can bool) {
	operands := operandsOf(m)
	dst = operands[m.Results[0].Operand]
	if o.gate != nil || !dst.isContiguous() || !suitsEpilogue(dst) {
		return dst, o, false
	}
	e := epilogueFormula{formula: newFormula(nil)}
	sums, terms := e.ofOptions(o), make([]term, len(m.Nodes))
	for i, n := range m.Nodes {
		switch d := DType(n.Type); {
		case n.Op == expr.Index || d.bytes() > wordBytes || n.Op == expr.Load && n.Bits > 0 && !suitsEpilogue(operands[n.Bits]):
			return dst, o, false
		case n.Op == expr.Load && n.Bits == 0:
			terms[i] = sums
		case n.Op == expr.Load:
			terms[i] = e.operand(operands[n.Bits])
		case n.Op == expr.Constant && isCommon(n):
			terms[i] = e.literal(d, n.Bits)
		default:
			for j, arg := range n.Arguments() {
				n.Args[j] = uint16(terms[arg].node)
			}
			terms[i] = term{e.Node(n, ""), d}
		}
	}
	last := terms[m.Results[0].Node]
	if last.dtype.isFloat() {
		last = e.cast(last, F32) // which the kernel rounds again, to the same
	}
	params := ir.Params{Room: math.MaxInt}
	h := &hook{EpilogueForm: elements.EpilogueForm{Nodes: expr.Encode(append(e.Nodes, expr.Node{Op: expr.Bitcast, Type: F32.row(), Args: [3]uint16{uint16(last.node)}}), &params)}}
	if len(e.tensors)+oneIf(len(params.Words) > 0) > 2 || len(params.Words) > len(h.params) || expr.Cost(e.Nodes) > mostEpilogueCost {
		return dst, o, false
	}
	copy(h.params[:], params.Words)
	o.hook, o.activation, o.residual, o.bias = h, Identity, nil, nil
	for i, option := range []**Tensor{&o.residual, &o.bias}[:len(e.tensors)] {
		*option = &e.tensors[i]
	}
	return inFloats(dst), o, true
}

// suitsEpilogue is true of what a kernel reaches in quads, if the result's rows are whole ones.
func suitsEpilogue(t Tensor) bool {
	last := len(t.shape) - 1
	return (t.dtype.isFloat() || t.dtype.isWord()) && t.hasAdjacentLines() && !endsInsideWord(t) &&
		(t.shape[last]%4 != 0 || t.offset%packBytes == 0 && isAlignedTo(4, 0, t.strides[:last]...))
}

// isCommon is true of the constants that seldom stand for a value that changes, and so are worth a kernel of their own.
func isCommon(n expr.Node) bool {
	return n.Bits <= 1 || DType(n.Type) == F32 && slices.Contains([]float32{1, -1, 2, 0.5}, math.Float32frombits(uint32(n.Bits)))
}

// inFloats lets integers pass through a kernel as they are.
func inFloats(t Tensor) Tensor {
	if t.dtype.isWord() {
		t.dtype = F32
	}
	return t
}

// epilogueFormula has arguments for operands. The first tensor takes that of the other operand, and the second that of the bias.
type epilogueFormula struct {
	formula
	tensors []Tensor
}

func (e *epilogueFormula) operand(t Tensor) term {
	argument := uint64(elements.OtherArgument - len(e.tensors))
	if e.tensors = append(e.tensors, inFloats(t)); t.dtype.isWord() {
		return e.leaf(expr.Load, t.dtype, argument)
	}
	return e.cast(e.leaf(expr.Load, F32, argument), t.dtype)
}

// ofOptions is what a product with no gate would store.
func (e *epilogueFormula) ofOptions(o matMulOptions) term {
	x := e.leaf(expr.Load, F32, elements.SumsArgument)
	plus := func(t *Tensor) {
		if t != nil {
			x = e.apply(expr.Add, F32, x, e.cast(e.operand(*t), F32))
		}
	}
	if plus(o.bias); o.activation != Identity {
		x = e.apply(o.activation.op(), F32, x)
	}
	plus(o.residual)
	return e.cast(x, o.result)
}
