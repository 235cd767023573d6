package ops

import (
	"github.com/scoria-gpu/scoria/internal/kernel/rows"
	"github.com/scoria-gpu/scoria/pipeline"
)

// reducing is a reduction on its way to dispatches.
type reducing struct {
	rows.Fold
	// count is that of the terms in a whole line.
	count int64
}

// reduceStep folds some terms into an output, which has one result or some partials for each line.
type reduceStep struct {
	terms
	output        Tensor
	givesPartials bool
	// resumes says that the output has a partial of earlier terms, and first how many those were.
	resumes bool
	first   int
	draws   []Tensor
}

// record takes the result and, for sampling, the temperatures and seeds.
func (f reducing) record(r *pipeline.Recorder, t terms, sides []Tensor) {
	t.split(r, append(sides, t.newCarry(r, f.Fold)), func(r *pipeline.Recorder, part terms, sides []Tensor, s section) {
		last := len(sides) - 1
		y, carry := part.perLine(sides[0]), part.perLine(sides[last])
		step := reduceStep{terms: part, output: y, first: s.first, resumes: s.first > 0, draws: sides[1:last]}
		if !s.isWhole() {
			step.output, step.givesPartials = carry, true
		}
		if f.fold(r, step); s.isLast && !s.isWhole() {
			f.fold(r, reduceStep{terms: partialsIn(carry), output: y})
		}
	})
}

func (f reducing) fold(r *pipeline.Recorder, step reduceStep) {
	if s := step.share(r, rows.Reduce, f.Fold); s.pieces > 1 {
		step.terms = f.foldPieces(r, step, s)
		f.fold(r, step)
	} else {
		f.dispatch(r, step, s)
	}
}

// foldPieces returns a partial for each piece.
func (f reducing) foldPieces(r *pipeline.Recorder, step reduceStep, s sharing) terms {
	step.output, step.givesPartials, step.resumes = step.newPartials(r, f.Fold, s.pieces), true, false
	f.dispatch(r, step, s)
	return partialsIn(step.output)
}

func (f reducing) dispatch(r *pipeline.Recorder, step reduceStep, s sharing) {
	if r.Err() != nil {
		return
	}
	d, form := step.bind(r, s), rows.ReduceForm{Fold: f.Fold, TakesPartials: step.arePartials(), GivesPartials: step.givesPartials}
	if form.TakesPartials {
		form.Fold = f.OfPartials()
	} else if f.GivesIndex() {
		form.First = d.params.Add(uint32(step.first))
	}
	if form.Output = d.side(step.output, !form.GivesPartials); form.GivesPartials {
		form.Resumes = d.params.Add(uint32(oneIf(step.resumes)))
	} else if f.Kind == rows.Mean {
		for i := range f.Result().Bytes() / wordBytes {
			form.Divisor[i] = d.params.Add(uint32(f.Divisor(f.count) >> (32 * i)))
		}
	}
	if form.Fold.Kind == rows.Sample {
		form.Temperatures, form.Seeds = d.side(step.draws[0], false), d.side(step.draws[1].Transpose(step.kept, -1), false)
	}
	form.Lines = d.lines()
	d.dispatch(form)
}
