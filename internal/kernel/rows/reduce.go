package rows

import (
	"github.com/scoria-gpu/scoria/internal/kernel/dtype"
	"github.com/scoria-gpu/scoria/internal/kernel/expr"
	"github.com/scoria-gpu/scoria/internal/kernel/ir"
)

// ReduceForm is a kernel that folds each piece of a line to one partial, or a whole line to its result.
type ReduceForm struct {
	Lines
	Fold Fold
	// TakesPartials says that the only operand holds such, in place of terms.
	TakesPartials bool
	Output        Side
	// GivesPartials says so of the output. Where Resumes is not zero, they include those that it has.
	GivesPartials bool
	Resumes       ir.Param
	// First is the index of a line's first term, in a longer line that comes in sections.
	First ir.Param
	// Divisor has the words of a mean's.
	Divisor [2]ir.Param
	// A sample has a temperature and two seeds for each line.
	Temperatures, Seeds Side
}

// Build implements [ir.Form].
func (f ReduceForm) Build() *ir.Kernel {
	p, fold := f.findPiece(), f.foldTerms
	if f.TakesPartials {
		fold = f.foldPartials
	}
	k, all := p.k, newTally(p.team(f.Fold).fold(fold(p)))
	k.ReturnIf(p.isReal.Not().Or(p.member.NotEqual(ir.N(0))))
	place := p.place(f.Output, p.number)
	if f.GivesPartials {
		k.If(k.Param(f.Resumes).NotEqual(ir.N(0)), func() { f.Fold.include(all, f.Fold.loadPartial(f.Output.Operand, place)) })
		f.Fold.storePartial(f.Output.Operand, place, all.get())
		return k
	}
	whole := all.get()
	if f.Fold.Kind == Mean {
		whole[0] = whole[0].Div(f.divisor(k))
	}
	f.Output.Store(place, f.Fold.result(whole))
	return k
}

func (f ReduceForm) divisor(k *ir.Kernel) ir.Value {
	if f.Fold.Type == dtype.F64 {
		return ir.Join(ir.U64, k.Param(f.Divisor[0]), k.Param(f.Divisor[1])).As(ir.F64)
	}
	return k.Param(f.Divisor[0]).As(ir.F32)
}

func (f ReduceForm) foldPartials(p piece) partial {
	own := newTally(f.Fold.identity(p.k))
	p.k.For(p.begin.Add(p.member), p.end, ir.N(p.Team), func(i ir.Value) {
		f.Fold.include(own, f.Fold.loadPartial(p.operands[0], p.starts[0].Add(p.Along.Locate(i)[0])))
	})
	return own.get()
}

// foldTerms gives each lane a value of its own, and notes the quad that first had its best key.
func (f ReduceForm) foldTerms(p piece) partial {
	k, fold, distance := p.k, f.Fold, 4*p.Team
	term := func(raw, _ ir.Value) ir.Value { return fold.term(raw) }
	if fold.Kind == Sample {
		term = f.noisyKeys(p)
	}
	start, identity := p.member.MulAdd(ir.N(4), p.begin), fold.identity(k)[0]
	values, bestQuads := k.Var(identity.Spread(4)), k.Var(start.Spread(4))
	k.For(start, p.end, ir.N(distance*p.Depth), func(from ir.Value) {
		for q, raw := range p.quads(from, distance) {
			i := from.Add(ir.N(q * distance))
			terms, before := ir.Where(p.has(i), term(raw, i), identity), values.Get()
			if values.Set(fold.combineValues(before, terms)); fold.GivesIndex() {
				bestQuads.Set(ir.Where(terms.Greater(before), i, bestQuads.Get()))
			}
		}
	})
	all, best := values.Get(), p.lanesFrom(bestQuads.Get())
	indices := ir.Where(best.Less(p.end), best.Add(k.Param(f.First)).Not(), ir.N(0))
	lane := func(i int) partial { return partial{all.Lane(i), indices.Lane(i)}[:fold.HeldElements()] }
	return fold.combine(fold.combine(lane(0), lane(1)), fold.combine(lane(2), lane(3)))
}

// noisyKeys returns what gives the keys of a quad of logits, the greatest of which samples their softmax.
func (f ReduceForm) noisyKeys(p piece) func(raw, i ir.Value) ir.Value {
	const hottest = 1e30 // infinite noise would tie
	k := p.k
	temperature := f.Temperatures.Load(p.place(f.Temperatures, k.Word(0))).As(ir.F32)
	temperature = ir.Where(temperature.Greater(ir.N(hottest)), ir.N(hottest), temperature)
	stream := streamOf(f.Seeds.Load(p.place(f.Seeds, ir.Each(2, k.Word))))
	return func(raw, i ir.Value) ir.Value {
		logits := k.Var(expr.Number(raw, f.Fold.Type))
		k.If(temperature.Greater(ir.N(0)), func() {
			logits.Set(gumbel(stream, p.lanesFrom(i.Add(k.Param(f.First)))).MulAdd(temperature, logits.Get()))
		})
		return keyOf(logits.Get().As(ir.U32), dtype.F32, false)
	}
}
