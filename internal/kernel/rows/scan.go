package rows

import (
	"github.com/scoria-gpu/scoria/internal/kernel/elements"
	"github.com/scoria-gpu/scoria/internal/kernel/ir"
)

// ScanForm is a kernel that writes, for each term of a piece, the result of the line up to and with that term.
type ScanForm struct {
	Lines
	// Fold gives no index and no mean.
	Fold   Fold
	Output Side
	// Pieces has for each piece the partial of all up to and with it, and Carry that of the earlier sections. Either may be none.
	Pieces, Carry Side
}

// Build implements [ir.Form].
func (f ScanForm) Build() *ir.Kernel {
	p, fold := f.findPiece(), f.Fold
	k, team, before := p.k, p.team(fold), newTally(fold.identity(p.k))
	if f.Carry.isGiven() {
		before.set(fold.loadPartial(f.Carry.Operand, p.place(f.Carry, k.Word(0))))
	}
	if f.Pieces.isGiven() {
		k.If(p.number.Greater(ir.N(0)), func() {
			fold.include(before, fold.loadPartial(f.Pieces.Operand, p.place(f.Pieces, p.number.Sub(ir.N(1)))))
		})
	}
	ownFirst := team.rank().Mul(ir.N(4 * p.Depth))
	// All teams of a workgroup take as many turns, for the barriers' sake. Terms past the end only affect what is not stored.
	k.For(k.Word(0), k.Param(p.Span).Min(k.Param(p.Size)), ir.N(4*p.Depth*p.Team), func(done ir.Value) {
		first := p.begin.Add(done).Add(ownFirst)
		running := fold.running(p.quads(first, 4))
		earlier, total := team.scan(partial{running[p.Depth-1].Lane(3)})
		base := fold.combine(before.get(), earlier)[0]
		for q, own := range running {
			f.store(p, first.Add(ir.N(4*q)), fold.result(partial{fold.combineValues(base, own)}))
		}
		fold.include(before, total)
	})
	return k
}

// running gives for each of some raw terms the value of all up to and with it.
func (f Fold) running(quads []ir.Value) (all []ir.Value) {
	var last ir.Value
	for q, raw := range quads {
		terms := f.term(raw)
		all = append(all, ir.Each(4, func(lane int) ir.Value {
			if q+lane == 0 {
				last = terms.Lane(0)
			} else {
				last = f.combineValues(last, terms.Lane(lane))
			}
			return last
		}))
	}
	return all
}

func (f ScanForm) store(p piece, i, quad ir.Value) {
	p.k.If(p.isReal.And(i.Less(p.end)), func() {
		if f.Output.Access == elements.Packed {
			f.Output.StoreQuad(p.place(f.Output, i), quad)
			return
		}
		for lane := range 4 {
			at := i.Add(ir.N(lane))
			p.k.If(at.Less(p.end), func() { f.Output.Store(p.place(f.Output, at), quad.Lane(lane)) })
		}
	})
}
