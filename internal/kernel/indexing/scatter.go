package indexing

import "github.com/scoria-gpu/scoria/internal/kernel/ir"

// Pass is one dispatch of a scatter. Updates that may meet and have no atomics take three: the first two leave in each
// place's *claim* the ticket of one of its updates, plus one, and in the third only that update writes.
type Pass uint8

// The passes.
const (
	Apart      Pass = iota // no two updates meet
	Atomically             // an item is a run of updates
	Clear                  // the claims that will be used
	ClaimLast
	ApplyClaimed
	// Link chains the updates of each place. The link of a ticket holds the claim that it replaced, and where its update lies.
	Link
	ApplyLinked
)

// ScatterForm combines elements of the table with values of their type. Without Quads or runs, an item is one update.
type ScatterForm struct {
	Lookup
	ScatterTile
	How  Combine
	Pass Pass
	// RunLength is that of the axis of runs, along which the values have a step.
	RunLength, ValuesStep ir.Param
	// Links counts the pairs of words from the first claim to the first link.
	Links ir.Param
}

// Build implements [ir.Form].
func (f ScatterForm) Build() *ir.Kernel {
	k := ir.NewKernel(f.Invocations)
	places := f.Walk.Locate(f.first(k, max(4*f.Quads, 1)))
	from := places[Values].Add(k.Param(f.ValuesOffset))
	if f.Pass == Atomically {
		f.combineRun(k, places, from)
		return k
	}
	t, claims, own := f.find(places, k.Word(0)), k.Buffer(Claims), places[Ticket].Add(ir.N(1))
	if k.ReturnIf(t.isFound.Not()); f.Pass == ApplyClaimed || f.Pass == ApplyLinked {
		k.ReturnIf(claims.Load(t.claim, 1).NotEqual(own))
	}
	switch f.Pass {
	case Clear:
		claims.Store(t.claim, k.Word(0))
	case ClaimLast:
		claims.Atomic(ir.Max, t.claim, own)
	case Link:
		claims.Store(f.linkOf(own), ir.Vec(claims.Exchange(t.claim, own), from))
	case ApplyLinked:
		f.combineLinked(k, t.place, from, own)
	default:
		f.combineOne(k, t.place, from)
	}
	return k
}

func (f ScatterForm) combiner() Combiner { return Combiner{f.How, f.TableType} }

func (f ScatterForm) linkOf(claim ir.Value) ir.Value {
	return claim.Sub(ir.N(1)).Add(claim.Kernel().Param(f.Links))
}

func (f ScatterForm) combineOne(k *ir.Kernel, to, from ir.Value) {
	table := f.table(k)
	if f.Quads == 0 {
		table.Store(to, f.combiner().combined(table.Load(to), f.values(k).Load(from)))
		return
	}
	quads := table.LoadQuads(to, f.Quads)
	for i, update := range f.values(k).LoadQuads(from, f.Quads) {
		quads[i] = f.combiner().combined(quads[i], update)
	}
	table.StoreQuads(to, quads...)
}

// combineLinked follows a chain that serves a whole slice of the table, of which this item is one element.
func (f ScatterForm) combineLinked(k *ir.Kernel, to, from, own ir.Value) {
	claims := k.Buffer(Claims)
	inSlice := from.Sub(claims.Load(f.linkOf(own), 2).Lane(1))
	element, next := k.Var(f.table(k).Load(to)), k.Var(own)
	k.Loop(func() {
		k.BreakIf(next.Get().Equal(ir.N(0))) // first, or SwiftShader spoils the element of a lane that leaves before its neighbours
		link := claims.Load(f.linkOf(next.Get()), 2)
		element.Set(f.combiner().combined(element.Get(), f.values(k).Load(link.Lane(1).Add(inSlice))))
		next.Set(link.Lane(0))
	})
	f.table(k).Store(to, element.Get())
}

func (f ScatterForm) combineRun(k *ir.Kernel, places []ir.Value, from ir.Value) {
	c, lastStep := f.combiner(), k.Param(f.RunLength).Sub(places[InRun]).Sub(ir.N(1))
	targets := make([]target, f.Run)
	for step := range targets {
		targets[step] = f.find(places, lastStep.Min(ir.N(step)))
		targets[step].isFound = targets[step].isFound.And(lastStep.GreaterEqual(ir.N(step)))
	}
	var sum, continues ir.Value
	for step, t := range targets {
		update := f.values(k).Load(lastStep.Min(ir.N(step)).MulAdd(k.Param(f.ValuesStep), from))
		if step > 0 {
			update = ir.Where(continues, c.combined(sum, update), update)
		}
		if sum, continues = update, k.Const(ir.Bool, ir.N(0)); step+1 < f.Run {
			next := targets[step+1]
			continues = t.isFound.And(next.isFound).And(next.place.Equal(t.place))
		}
		k.If(t.isFound.And(continues.Not()), func() { c.atomically(f.table(k), t.place, sum) })
	}
}
