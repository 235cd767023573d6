// Package indexing has the kernels that pair each element of some values with a place in a table.
package indexing

import (
	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/internal/kernel/dtype"
	"github.com/scoria-gpu/scoria/internal/kernel/expr"
	"github.com/scoria-gpu/scoria/internal/kernel/ir"
)

// Gather reads the table. Its shader is for quantised ones, and [GatherForm] for all others.
var Gather = catalog.NewFamily("gather", []catalog.Variant[catalog.Flat]{
	{Shader: "gather", Tile: catalog.Flat{Invocations: 128}},
})

// ScatterTile is that of [Scatter].
type ScatterTile struct {
	Invocations int
	// Run is how many updates an invocation takes where that needs atomics. Neighbours with one place share theirs.
	Run int
}

// Workgroup implements [catalog.Tile].
func (t ScatterTile) Workgroup() int { return t.Invocations }

// Scatter updates the table, with a [ScatterForm].
var Scatter = catalog.NewFamily("scatter_add", []catalog.Variant[ScatterTile]{
	{Shader: "scatter", Tile: ScatterTile{Invocations: 128, Run: 4}, Formerly: "scatter_add/128x4"},
})

// These number the operands of a lookup's walk. The first two are also bindings, and so is the third in a kernel that has claims or a filler.
const (
	Table = iota
	Values
	Claims
	// Ticket numbers the updates that may meet, in the order in which they take effect.
	Ticket
	// InRun counts along the axis of runs.
	InRun
	// FirstAxis is the start along the first indexed axis. Its position follows, and then the same for the others.
	FirstAxis
)

// Lookup is what the kernels share.
type Lookup struct {
	Variant string
	Walk    expr.Walk
	// Count is that of the walk's elements.
	Count                     ir.Param
	TableOffset, ValuesOffset ir.Param
	TableType, ValuesType     dtype.Type
	Axes                      ir.List[Axis]
	// Quads, unless it is zero, says that an item is so many quads which are packed in both table and values, and have the same indices.
	Quads int
}

// Name implements [ir.Form].
func (l Lookup) Name() string { return l.Variant }

// Axis is one of the table along which an element lies at a start, plus its position in a window, plus a shift.
type Axis struct {
	// Offset leads to the first start, and Step to the next of a run.
	Offset, Step        ir.Param
	Stride, ClaimStride ir.Param
	// Extent bounds what the dispatch sees of the axis, and Length is that of all of it. A clamped start is at most Last.
	Shift, Extent, Length, Last Number
	// Spacing, if any, is the distance between the coordinates that have an element.
	Spacing ir.Divisor
	Binding int32
	// Type is that of the starts. With none, they are all zero.
	Type               dtype.Type
	FromEnd, IsClamped bool
	// IsLong says that the axis and its window together pass ShortAxis, so that coordinates take 64 bits.
	IsLong bool
}

// ShortAxis leaves room in 32 bits to add a shift to a start that is far out of range.
const ShortAxis = 1 << 29

// Number is a signed one, whose upper word only a long axis has.
type Number struct{ Low, High ir.Param }

// Number adds one to the parameters of a dispatch.
func (a *Axis) Number(params *ir.Params, n int) Number {
	if a.IsLong {
		return Number{params.Add(uint32(n)), params.Add(uint32(int64(n) >> 32))}
	}
	return Number{Low: params.Add(uint32(n))}
}

func (a *Axis) value(k *ir.Kernel, n Number) ir.Value {
	if a.IsLong {
		return ir.Join(ir.I64, k.Param(n.Low), k.Param(n.High))
	}
	return k.Param(n.Low).As(ir.I32)
}

// start loads an index. One that is far out of range comes nearer, but stays out of reach of any window.
func (a *Axis) start(at ir.Value) ir.Value {
	k, kind, far := at.Kernel(), ir.I32, ir.N(2*ShortAxis)
	if a.IsLong {
		kind, far = ir.I64, 1<<62
	}
	if a.Type == 0 {
		return k.Const(kind, ir.N(0))
	}
	x := expr.Number(expr.Array{Buffer: k.Buffer(int(a.Binding)), Type: a.Type}.Load(at.Add(k.Param(a.Offset))), a.Type)
	if a.IsLong && !x.Kind().IsWide() {
		x = x.To(kind)
	} else if x = x.Min(far); x.Kind().IsSigned() {
		x = x.Max(-far)
	}
	if x = x.To(kind); a.FromEnd {
		x = ir.Where(x.Less(ir.N(0)), x.Add(a.value(k, a.Length)), x)
	}
	if a.IsClamped {
		x = x.Min(a.value(k, a.Last)).Max(ir.N(0))
	}
	return x
}

// target is where an element lies in the table and among the claims, if the dispatch sees it.
type target struct{ isFound, place, claim ir.Value }

// find takes the places of the walk's operands, and some steps further along a run. They may be vectors.
func (l Lookup) find(places []ir.Value, steps ir.Value) target {
	k := steps.Kernel()
	t := target{k.Const(ir.Bool, ir.N(1)), places[Table].Add(k.Param(l.TableOffset)), places[Claims]}
	for i, a := range l.Axes.All() {
		start := a.start(steps.MulAdd(k.Param(a.Step), places[FirstAxis+2*i]))
		coordinate := start.Add(places[FirstAxis+2*i+1].To(start.Kind())).Add(a.value(k, a.Shift))
		unsigned := ir.U32
		if a.IsLong {
			unsigned = ir.U64
		}
		at := coordinate.To(ir.U32)
		if t.isFound = t.isFound.And(coordinate.As(unsigned).Less(a.value(k, a.Extent).As(unsigned))); a.Spacing != (ir.Divisor{}) {
			var between ir.Value
			at, between = at.Divide(a.Spacing)
			t.isFound = t.isFound.And(between.Equal(ir.N(0)))
		}
		t.place, t.claim = at.MulAdd(k.Param(a.Stride), t.place), at.MulAdd(k.Param(a.ClaimStride), t.claim)
	}
	return t
}

// first numbers the first element of the invocation's item, and ends the invocation if it has none.
func (l Lookup) first(k *ir.Kernel, elementsInItem int) ir.Value {
	first := k.Group().MulAdd(ir.N(k.Invocations), k.Local()).Mul(ir.N(elementsInItem))
	k.ReturnIf(first.GreaterEqual(k.Param(l.Count)))
	return first
}

func (l Lookup) table(k *ir.Kernel) expr.Array {
	return expr.Array{Buffer: k.Buffer(Table), Type: l.TableType}
}

func (l Lookup) values(k *ir.Kernel) expr.Array {
	return expr.Array{Buffer: k.Buffer(Values), Type: l.ValuesType}
}
