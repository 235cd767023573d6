package indexing

import (
	"slices"

	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/internal/kernel/expr"
	"github.com/scoria-gpu/scoria/internal/kernel/ir"
)

// Missing says what becomes of a value whose element is not in the part of the table that a dispatch sees.
type Missing uint8

// The ways.
const (
	Zeroed Missing = iota
	Filled         // with the one element of the third binding
	Kept           // since another dispatch has written it
)

// GatherForm sets values to elements of the table, cast to their type. Without Quads, an item is four values whose elements lie anywhere.
type GatherForm struct {
	Lookup
	catalog.Flat
	Missing      Missing
	FillerOffset ir.Param
	// IsPacked says that the four values follow each other and are aligned, and IsRagged that the last four reach past the end.
	IsPacked, IsRagged bool
}

// Build implements [ir.Form].
func (f GatherForm) Build() *ir.Kernel {
	k := ir.NewKernel(f.Invocations)
	if first := f.first(k, 4*max(f.Quads, 1)); f.Quads > 0 {
		f.copyQuads(k, first)
	} else {
		f.copyFour(k, first)
	}
	return k
}

func (f GatherForm) filler(k *ir.Kernel) ir.Value {
	if f.Missing == Filled {
		return expr.Array{Buffer: k.Buffer(Claims), Type: f.ValuesType}.Load(k.Param(f.FillerOffset))
	}
	return k.Const(expr.RawKind(f.ValuesType), ir.N(0))
}

func (f GatherForm) converted(raw ir.Value) ir.Value {
	nodes := []expr.Node{{Op: expr.Load, Type: f.TableType}, {Op: expr.Cast, Type: f.ValuesType}}
	return expr.Evaluate(raw.Kernel(), nodes, func(expr.Node) ir.Value { return raw })[1]
}

func (f GatherForm) copyQuads(k *ir.Kernel, first ir.Value) {
	places := f.Walk.Locate(first)
	t, to := f.find(places, k.Word(0)), places[Values].Add(k.Param(f.ValuesOffset))
	k.IfElse(t.isFound, func() {
		quads := f.table(k).LoadQuads(t.place, f.Quads)
		for i, quad := range quads {
			quads[i] = f.converted(quad)
		}
		f.values(k).StoreQuads(to, quads...)
	}, func() {
		if f.Missing != Kept {
			f.values(k).StoreQuads(to, slices.Repeat([]ir.Value{f.filler(k)}, f.Quads)...)
		}
	})
}

func (f GatherForm) copyFour(k *ir.Kernel, first ir.Value) {
	lanes, lastLane := ir.Each(4, k.Word), k.Param(f.Count).Sub(first).Sub(ir.N(1))
	if f.IsRagged {
		lanes = lanes.Min(lastLane)
	}
	places := f.Walk.Locate(first.Add(lanes))
	t, to, values := f.find(places, k.Word(0)), places[Values].Add(k.Param(f.ValuesOffset)), f.values(k)
	missing := f.filler(k)
	if f.Missing == Kept {
		k.ReturnIf(t.isFound.Lane(0).Or(t.isFound.Lane(1)).Or(t.isFound.Lane(2)).Or(t.isFound.Lane(3)).Not())
		missing = values.Load(to)
	}
	quad := ir.Where(t.isFound, f.converted(f.table(k).Load(ir.Where(t.isFound, t.place, ir.N(0)))), missing)
	storeAll := func() { values.StoreQuads(to.Lane(0), quad) }
	// Lanes past the end repeat the last, so they need no condition.
	storeEach := func() {
		for lane := range 4 {
			values.Store(to.Lane(lane), quad.Lane(lane))
		}
	}
	switch {
	case !f.IsPacked:
		storeEach()
	case f.IsRagged:
		k.IfElse(lastLane.GreaterEqual(ir.N(3)), storeAll, storeEach)
	default:
		storeAll()
	}
}
