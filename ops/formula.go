package ops

import (
	"math"
	"slices"

	"github.com/scoria-gpu/scoria/internal/exec/fuse"
	"github.com/scoria-gpu/scoria/internal/exec/record"
	"github.com/scoria-gpu/scoria/internal/kernel/dtype"
	"github.com/scoria-gpu/scoria/internal/kernel/expr"
	"github.com/scoria-gpu/scoria/pipeline"
)

// formula builds element-wise work on a shape. The recorder fuses it with the work around it.
type formula struct{ *fuse.Map }

// term is a value in a formula.
type term struct {
	node  int
	dtype DType
}

func newFormula(shape []int) formula { return formula{&fuse.Map{Shape: shape}} }

func recorderOf(r *pipeline.Recorder) *record.Recorder { return (*record.Recorder)(r) }

func (t Tensor) asView() fuse.View {
	return fuse.View{Buffer: t.buffer, Offset: t.offset, Type: t.dtype.row(), Strides: t.strides}
}

// operandsOf views those of a map as tensors. An index has no buffer, and a type of one byte so that its offset counts elements.
func operandsOf(m *fuse.Map) []Tensor {
	all := make([]Tensor, len(m.Operands))
	for i, v := range m.Operands {
		if all[i] = (Tensor{buffer: v.Buffer, offset: v.Offset, dtype: DType(v.Type), shape: m.Shape, strides: v.Strides}); v.Buffer == nil {
			all[i].dtype = U8
		}
	}
	return all
}

func (f formula) leaf(op expr.Op, d DType, bits uint64) term {
	return term{f.Node(expr.Node{Op: op, Type: d.row(), Bits: bits}, ""), d}
}

// load takes a tensor that broadcasts to the shape.
func (f formula) load(t Tensor) term {
	if !slices.Equal(t.shape, f.Shape) {
		t = t.spread(f.Shape)
	}
	return f.leaf(expr.Load, t.dtype, uint64(f.Operand(t.asView())))
}

// index is the sum of each axis's index times a stride, as a U32 or a U64. The strides are not negative.
func (f formula) index(d DType, strides []int64) term {
	return f.leaf(expr.Index, d, uint64(f.Operand(fuse.View{Type: d.row(), Strides: strides})))
}

// constant takes the bits of a value that the user gave, and literal those of one that is part of the operation.
func (f formula) constant(d DType, bits uint64) term { return f.leaf(expr.Constant, d, bits) }
func (f formula) literal(d DType, bits uint64) term  { return f.leaf(expr.Literal, d, bits) }

// number is a constant, which for an integer type must be one of its own values.
func (f formula) number(d DType, value float64) term {
	switch {
	case d == F64:
		return f.constant(d, math.Float64bits(value))
	case d.isFloat():
		return f.cast(f.constant(F32, uint64(math.Float32bits(float32(value)))), d)
	case value < 0:
		return f.constant(d, uint64(int64(value))&(math.MaxUint64>>(64-d.row().Bits())))
	}
	return f.constant(d, uint64(value))
}

// apply takes arguments of one type, but for the condition of a Select.
func (f formula) apply(op expr.Op, result DType, args ...term) term {
	n := expr.Node{Op: op, Type: result.row()}
	for i, arg := range args {
		n.Args[i] = uint16(arg.node)
	}
	return term{f.Node(n, ""), result}
}

func (f formula) cast(x term, d DType) term {
	if x.dtype == d {
		return x
	}
	return f.apply(expr.Cast, d, x)
}

// store records the formula, whose operands are either dst itself or do not overlap it.
func (f formula) store(r *pipeline.Recorder, dst Tensor, x term) {
	x = f.cast(x, dst.dtype)
	if r.Fail(dst.err) || r.Fail(checkFloat64(r, f.Nodes)) || dst.isEmpty() {
		return
	}
	f.Store(dst.asView(), x.node)
	recorderOf(r).Defer(fuse.Step{Kind: fuse.Elements, Map: f.Map}, "", func(m *fuse.Map) { recordMap(r, m) })
}

// result records the formula as an operation that gives a new tensor.
func (f formula) result(r *pipeline.Recorder, name string, x term) (Tensor, error) {
	result, err := newResult(r, name, x.dtype, f.Shape...)
	if err == nil {
		err = checkFloat64(r, f.Nodes)
	}
	if f.Names[x.node] = name; err == nil {
		f.store(r, result, x)
	}
	return result, err
}

// checkFloat64 lets F64 be copied, selected and filled on any device.
func checkFloat64(r *pipeline.Recorder, nodes []expr.Node) error {
	for _, n := range nodes {
		if n.Op >= expr.Cast && n.Op != expr.Select && n.Op != expr.Bitcast && (n.Type == dtype.F64 || nodes[n.Args[0]].Type == dtype.F64) {
			return needFloat64(r)
		}
	}
	return nil
}
