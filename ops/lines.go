package ops

import (
	"cmp"
	"slices"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
)

// Operations along one axis see each operand as lines: three axes that count the lines, and then the
// axis along them. Partial results have a fifth axis, for the words of each.
const lineAxis = 3

// pairWords is the size of an entry of top-k.
const pairWords = 2

// withFewAxes returns x, or a copy if its other axes lie too unevenly to be viewed as lines beside a contiguous result.
func withFewAxes(r *pipeline.Recorder, x Tensor, axis int) Tensor {
	if hasFewAxes(x, axis) {
		return x
	}
	return packed(r, x)
}

func hasFewAxes(x Tensor, axis int) bool {
	if len(x.shape) <= lineAxis+1 {
		return true
	}
	result := x
	result.strides = rowMajor(x.shape)
	return len(asLines(axis, x, result)[0].shape) <= lineAxis+1
}

// asLines views tensors, whose shapes start with that of the first, as lines along an axis.
// The lines are counted in the order in which those of the first lie in memory.
func asLines(axis int, tensors ...Tensor) []Tensor {
	x := tensors[0]
	var order []int
	for a := range x.shape {
		if a != axis {
			order = append(order, a)
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(x.strides[b], x.strides[a]) })
	lines := make([]Tensor, len(tensors))
	for i, t := range tensors {
		lines[i] = t.permuted(append(order, axis))
	}
	lines = mergeAxes(len(order), lines...)
	for len(lines[0].shape) <= lineAxis {
		for i, t := range lines {
			lines[i] = t.repeated(0, 1)
		}
	}
	return lines
}

// permuted puts the first axes in an order.
func (t Tensor) permuted(order []int) Tensor {
	shape, strides := t.shape, t.strides
	t.shape, t.strides = slices.Clone(shape), slices.Clone(strides)
	for to, from := range order {
		t.shape[to], t.strides[to] = shape[from], strides[from]
	}
	return t
}

func (t Tensor) lineCount() int  { return t.shape[0] * t.shape[1] * t.shape[2] }
func (t Tensor) lineLength() int { return t.shape[lineAxis] }
func (t Tensor) isPartial() bool { return len(t.shape) > lineAxis+1 }

// elementType is zero for a tensor that is absent or holds partial results.
func (t Tensor) elementType() int {
	if t.isPartial() {
		return 0
	}
	return int(t.dtype)
}

// newLines returns a temporary with the lines of another tensor, each of the given shape.
func newLines(r *pipeline.Recorder, like Tensor, dtype DType, line ...int) Tensor {
	return newTemporary(r, "partial results", dtype, slices.Concat(like.shape[:lineAxis], line)...)
}

// newCarry returns room for one partial result a line, which all sections of the line share.
// It takes memory only if a step uses it.
func newCarry(r *pipeline.Recorder, x Tensor, words int) Tensor {
	return newLines(r, x, U32, words).repeated(lineAxis, x.lineLength())
}

// section says which stretch of their lines some parts of operands are.
type section struct {
	first  int
	isLast bool
}

func (s section) isWhole() bool { return s.first == 0 && s.isLast }

// splitLines is splitTiles for lines, and cuts them into sections where that
// is needed. Those of each line come in order. Absent operands stay absent.
func splitLines(r *pipeline.Recorder, operands []Tensor, body func(r *pipeline.Recorder, parts []Tensor, s section)) {
	present := slices.DeleteFunc(slices.Clone(operands), Tensor.isAbsent)
	splitTiles(r, lineAxis+1, present, func(r *pipeline.Recorder, parts []Tensor, start []int) {
		for i, t := range operands {
			if t.isAbsent() {
				parts = slices.Insert(slices.Clone(parts), i, t)
			}
		}
		body(r, parts, section{start[lineAxis], start[lineAxis]+parts[0].lineLength() == operands[0].lineLength()})
	})
}

// lineParams are the push constants of shaders/lines.glsl.
type lineParams struct {
	Lines, Inners, Middles uint32
	Size, Span, Pieces     uint32
	First, Resumes, Count  uint32
	Scalar                 float32
	Operands               [4]struct{ Offset, Step, Inner, Middle, Outer uint32 }
}

// lineStep is one dispatch of a kernel that includes shaders/lines.glsl.
type lineStep struct {
	sharing
	operands [4]Tensor // by binding
	// inFours is how many of the first operands are accessed four elements at a time, unless they are partial results.
	inFours      int
	first, count int
	resumes      bool
	writesThird  bool // the kernel may, so an input cannot stand in for that operand
	scalar       float32
	constants    []int // the kernel's own
}

func (s lineStep) record(r *pipeline.Recorder) {
	x := s.operands[0]
	if r.Err() != nil {
		return
	}
	params := lineParams{
		Lines: uint32(x.lineCount()), Inners: uint32(x.shape[2]), Middles: uint32(x.shape[1]),
		Size: uint32(x.lineLength()), Span: uint32(s.span), Pieces: uint32(s.pieces),
		First: uint32(s.first), Resumes: uint32(oneIf(s.resumes)), Count: uint32(s.count), Scalar: s.scalar,
	}
	views, quads := s.bind(r, &params)
	constants := []int{s.invocations, s.team, oneIf(quads), x.elementType(), s.operands[1].elementType(), s.depth}
	groups := units.DivideUp(x.lineCount()*s.pieces, s.invocations/s.team)
	r.Dispatch(s.variant.Load(r, append(constants, s.constants...)...), pipeline.Groups(groups, 1, 1), params, views...)
}

// bind fills in where the operands lie, and tells whether their lines are whole, aligned quads.
func (s lineStep) bind(r *pipeline.Recorder, params *lineParams) (views []memory.View, quads bool) {
	quads = s.inFours > 0 && !s.operands[0].isPartial()
	for slot, t := range s.operands {
		if t.isAbsent() {
			views = append(views, spareBinding(views[oneIf(slot == 2 && s.writesThird)]))
			continue
		}
		bytes, offset := bindSpan(r, t)
		o := &params.Operands[slot]
		o.Offset, o.Step, o.Inner, o.Middle, o.Outer = offset, t.boundStride(lineAxis), t.boundStride(2), t.boundStride(1), t.boundStride(0)
		if slot < s.inFours && !t.isPartial() {
			quads = quads && o.Step == 1 && (params.Size|o.Offset|o.Inner|o.Middle|o.Outer)%4 == 0
		}
		if views = append(views, bytes); slot == 1 && !s.writesThird && !t.isPartial() {
			views[slot] = asResult(t, bytes)
		}
	}
	return views, quads
}
