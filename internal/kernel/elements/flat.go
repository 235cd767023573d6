package elements

import (
	"slices"

	"github.com/scoria-gpu/scoria/internal/kernel/expr"
	"github.com/scoria-gpu/scoria/internal/kernel/ir"
)

// FlatForm is a kernel in which an item is one or two quads of elements that follow each other, even across the end of a row.
type FlatForm struct {
	Variant string
	Tile
	Expression
	Walk  expr.Walk
	Count ir.Param
	// Two Quads make 128 bits of a 16-bit type. No operand is scattered then, and the end is not ragged.
	Quads int
	// IsRagged says that the last quad reaches past the end.
	IsRagged bool
}

// Name implements [ir.Form].
func (f FlatForm) Name() string { return f.Variant }

// Build implements [ir.Form].
func (f FlatForm) Build() *ir.Kernel {
	k := ir.NewKernel(f.Invocations)
	operands, count, stride := f.in(k), k.Param(f.Count), 4*f.Quads*f.Invocations
	first := k.Group().MulAdd(ir.N(f.Items*stride), k.Local().Mul(ir.N(4*f.Quads)))
	k.ReturnIf(first.GreaterEqual(count))
	loaded := make([][]ir.Value, len(operands))
	for i, o := range operands {
		if o.IsLoaded && o.Access == Single {
			loaded[i] = slices.Repeat([]ir.Value{o.load(k.Word(0))}, f.Quads)
		}
	}
	if f.Items == 1 {
		f.item(first, operands, loaded)
	} else {
		k.For(first, first.Add(ir.N(f.Items*stride)).Min(count), ir.N(stride), func(first ir.Value) { f.item(first, operands, loaded) })
	}
	return k
}

// item loads all before it stores any, so a result may replace an operand.
func (f FlatForm) item(first ir.Value, operands []operand, loaded [][]ir.Value) {
	k := first.Kernel()
	lanes, lastLane := laneNumbers(k), k.Param(f.Count).Sub(first).Sub(ir.N(1))
	if f.IsRagged {
		lanes = lanes.Min(lastLane)
	}
	place, places := f.Walk.Locate(first), f.Walk.Locate(first.Add(lanes))
	// eachPacked treats such operands as scattered in a quad that is not whole.
	eachPacked := func(visit func(i int, o operand, isWhole bool)) {
		all := func(isWhole bool) {
			for i, o := range operands {
				if o.Access == Packed {
					visit(i, o, isWhole)
				}
			}
		}
		if f.IsRagged {
			k.IfElse(lastLane.GreaterEqual(ir.N(3)), func() { all(true) }, func() { all(false) })
		} else {
			all(true)
		}
	}

	carried := make([]ir.Var, len(operands))
	for i, o := range operands {
		switch {
		case !o.IsLoaded:
		case o.Access == Scattered:
			loaded[i] = []ir.Value{o.load(places[i])}
		case o.Access == Repeated:
			loaded[i] = slices.Repeat([]ir.Value{o.load(place[i])}, f.Quads)
		case o.Access == Packed && f.IsRagged:
			carried[i] = k.Var(k.Const(expr.RawKind(o.Type), ir.N(0)).Spread(4))
		}
	}
	eachPacked(func(i int, o operand, isWhole bool) {
		switch {
		case !o.IsLoaded:
		case !isWhole:
			carried[i].Set(o.load(places[i]))
		case f.IsRagged:
			carried[i].Set(o.array().LoadQuads(o.at(place[i]), 1)[0])
		default:
			loaded[i] = o.array().LoadQuads(o.at(place[i]), f.Quads)
		}
	})
	for i, o := range operands {
		if o.IsLoaded && o.Access == Packed && f.IsRagged {
			loaded[i] = []ir.Value{carried[i].Get()}
		}
	}

	stored := f.evaluate(k, f.Quads, loaded)
	for i, o := range operands {
		if o.Result >= 0 && o.Access != Packed {
			o.storeEach(places[i], stored[i][0], lastLane, f.IsRagged)
		}
	}
	eachPacked(func(i int, o operand, isWhole bool) {
		if o.Result >= 0 && isWhole {
			o.array().StoreQuads(o.at(place[i]), stored[i]...)
		} else if o.Result >= 0 {
			o.storeEach(places[i], stored[i][0], lastLane, true)
		}
	})
}
