package ops

import (
	"math"
	"slices"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/exec/plan"
	"github.com/scoria-gpu/scoria/internal/exec/record"
	"github.com/scoria-gpu/scoria/internal/kernel/indexing"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
)

const (
	// mostMeeting updates keep a dispatch short even if all its atomics are on one word. Broadcast updates have no other bound.
	mostMeeting = 1 << 26
	// longestChain is what one invocation may have to follow. Some drivers end a loop at twice that.
	longestChain = 1 << 15
	// mostSpareClaims keeps a few updates of a large table from taking as much memory again.
	mostSpareClaims = 1 << 24
)

// scattering records the dispatches of a scatter. Package indexing explains its passes and claims.
type scattering struct{ indexing.Combiner }

// claimLayout lists the axes along which claims and tickets are numbered. All elements of a slice meet the same others, so they share theirs.
type claimLayout struct{ claims, tickets []int }

func (l lookup) claimLayout() claimLayout {
	return claimLayout{append(l.axesThat(l.isBatch), l.indexedAxes()...), l.axesThat(l.isBatch, l.isFree, l.isWindow)}
}

func (s scattering) isLinked() bool { return !s.HasAtomics() && s.How != indexing.Set }

// claimWords counts those of the claims, in whole pairs, and of the links that follow them.
func (s scattering) claimWords(layout claimLayout, shape []int) (claims, links float64) {
	return 2 * math.Ceil(countAlong(shape, layout.claims...)/2), 2 * countAlong(shape, layout.tickets...) * float64(oneIf(s.isLinked()))
}

func (s scattering) record(r *pipeline.Recorder, l lookup) {
	free, own := l.axesThat(l.isFree), axesUpTo(l.rank())
	if l = l.withinBindings(r, 2+oneIf(len(free) > 0 && !s.HasAtomics())); r.Err() != nil {
		return
	}
	layout, whole := l.claimLayout(), l.table.shape
	bounds := func(part []int, m *plan.Measure) {
		meeting, count := countAlong(part, free...), countAlong(part, own...)
		if m.Excess = plan.Over(count, mostLookedUp); meeting == 1 {
			return
		}
		if m.Excess = plan.Over(count, mostMeeting); s.HasAtomics() {
			return
		}
		claims, links := s.claimWords(layout, part)
		bytes := int64(min(claims+links, 1<<50)) * wordBytes
		m.Widest, m.Total = max(m.Widest, bytes), m.Total+bytes
		m.Excess += plan.Over(claims, max(mostSpareClaims, countAlong(part, layout.tickets...)))
		if s.isLinked() {
			m.Excess += plan.Over(meeting, longestChain)
		} else if !keepsOrder(whole, part, free) {
			m.Excess = math.Inf(1)
		}
	}
	l.split(r, true, bounds, func(r *pipeline.Recorder, part lookup, _ bool) { s.recordPart(r, part, layout) })
}

// keepsOrder tells whether parts that follow each other along some axes have their elements in row-major order.
func keepsOrder(whole, part, axes []int) bool {
	first := slices.IndexFunc(axes, func(axis int) bool { return part[axis] > 1 })
	return first < 0 || !slices.ContainsFunc(axes[first+1:], func(axis int) bool { return part[axis] < whole[axis] })
}

func (s scattering) recordPart(r *pipeline.Recorder, l lookup, layout claimLayout) {
	var b boundLookup
	switch {
	case len(l.axesThat(l.isFree)) == 0:
		b = l.bind(r)
		s.dispatch(r, b, indexing.ScatterForm{Pass: indexing.Apart})
	case s.HasAtomics():
		b = l.bind(r)
		s.dispatch(r, b, indexing.ScatterForm{Pass: indexing.Atomically})
	default:
		b = s.recordClaimed(r, l, layout)
	}
	if span := l.table.Range(); endsInsideWord(l.table) { // so the kernel had a copy
		r.Copy(span, b.views[indexing.Table].Range().Section(0, span.Size))
	}
}

func (s scattering) recordClaimed(r *pipeline.Recorder, l lookup, layout claimLayout) boundLookup {
	shape, rank := l.table.shape, l.rank()
	claimWords, linkWords := s.claimWords(layout, shape)
	claims := memory.Placeholder(int64(claimWords+linkWords)*wordBytes, memory.Scratch, "the claims of a scatter")
	b := l.bind(r, claims)
	claimStrides := rowMajorAlong(shape, layout.claims)
	copy(b.walked[indexing.Claims].strides, claimStrides)
	copy(b.walked[indexing.Ticket].strides, rowMajorAlong(shape, layout.tickets))
	for i := range b.kernelAxes {
		b.kernelAxes[i].ClaimStride = b.params.Add(uint32(claimStrides[rank+i]))
	}
	claim, apply := indexing.ScatterForm{Pass: indexing.ClaimLast}, indexing.ScatterForm{Pass: indexing.ApplyClaimed}
	if s.isLinked() {
		links := b.params.Add(uint32(claimWords / 2))
		claim, apply = indexing.ScatterForm{Pass: indexing.Link, Links: links}, indexing.ScatterForm{Pass: indexing.ApplyLinked, Links: links}
	}

	ticketed, firstOfSlices := b, slices.Repeat([]int{1}, rank)
	for _, axis := range layout.tickets {
		firstOfSlices[axis] = shape[axis]
	}
	ticketed.walked, ticketed.views = slices.Clone(b.walked), slices.Clone(b.views)
	for i := range ticketed.walked {
		ticketed.walked[i].shape = firstOfSlices
	}
	ticketed.views[indexing.Claims] = record.Promise{View: claims, Overwrites: true} // what it leaves is never read
	s.dispatch(r, ticketed, indexing.ScatterForm{Pass: indexing.Clear})
	ticketed.views[indexing.Claims] = claims
	s.dispatch(r, ticketed, claim)
	s.dispatch(r, b, apply)
	return b
}

// rowMajorAlong numbers the elements along some axes of a shape, in the order given.
func rowMajorAlong(shape, axes []int) []int64 {
	strides, stride := make([]int64, len(shape)), int64(1)
	for _, axis := range slices.Backward(axes) {
		strides[axis] = stride
		stride *= int64(shape[axis])
	}
	return strides
}

func (s scattering) dispatch(r *pipeline.Recorder, b boundLookup, form indexing.ScatterForm) {
	v, ok := indexing.Scatter.ChooseFirst(r, "all")
	if !ok {
		return
	}
	b, quads := b.merged(), 0
	switch form.Pass {
	case indexing.Atomically:
		b.inRuns(v.Tile.Run, &form)
	case indexing.Apart, indexing.ApplyClaimed:
		quads = b.quads()
	}
	form.Lookup, form.ScatterTile, form.How = b.form(v.String(), quads), v.Tile, s.How
	recorderOf(r).DispatchForm(form, units.DivideUp(b.count(), max(4*quads, 1)*v.Tile.Invocations), 0, b.params, b.views...)
}

// inRuns makes a merged walk step from run to run along its last free axis.
func (b *boundLookup) inRuns(length int, form *indexing.ScatterForm) {
	isFree := func(axis int) bool {
		moves := b.walked[indexing.Table].strides[axis] != 0
		for i := range b.axes {
			moves = moves || b.walked[indexing.FirstAxis+2*i+1].strides[axis] != 0
		}
		return !moves
	}
	shape := b.walked[0].shape
	axis := len(shape) - 1
	for !isFree(axis) {
		axis--
	}
	step := func(operand int) uint32 { return uint32(b.walked[operand].strides[axis]) }
	form.RunLength, form.ValuesStep = b.params.Add(uint32(shape[axis])), b.params.Stride(step(indexing.Values))
	for i := range b.kernelAxes {
		b.kernelAxes[i].Step = b.params.Stride(step(indexing.FirstAxis + 2*i))
	}
	b.walked[indexing.InRun].strides[axis] = 1
	runs := units.DivideUp(shape[axis], length)
	for _, t := range b.walked {
		t.shape[axis], t.strides[axis] = runs, t.strides[axis]*int64(length)
	}
}
