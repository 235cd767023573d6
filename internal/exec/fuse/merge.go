package fuse

import (
	"iter"
	"slices"

	"github.com/scoria-gpu/scoria/internal/kernel/expr"
	"github.com/scoria-gpu/scoria/memory"
)

// These keep a kernel within a card's registers, and its compilation short.
const (
	mostBindings, mostLiveWords = 16, 16
	mostNodes, mostCost         = 256, 6000
)

// Work is done again for each element that uses its result only up to these costs, which hide behind the memory's.
const mostRepeatedCost, mostRepeatedCostOfScalar, mostRepeatedLoads = 48, 256, 3

// More than a slight cost is spread over a broadcast only while that is cheaper than a dispatch of its own.
const slightCost, mostRepeatedWork = 8, 1 << 21

func (f *fuser) fits(m *Map) bool {
	return m.Bindings() <= min(f.Bindings, mostBindings) && len(m.Nodes) <= mostNodes && expr.Cost(m.Nodes) <= mostCost && m.mostLive() <= mostLiveWords
}

// producer returns the element-wise step that last wrote some of an operand, or nil. A plain copy is left to the planner, which may drop it.
func (g *graph) producer(m *Map, operand int) *vertex {
	if p := g.lastWriter(m.Span(operand)); p != nil && p.Kind == Elements && p.region == g.region && !p.Map.IsCopy() {
		return p
	}
	return nil
}

// addToProducers merges a step with those that make its operands. Where it cannot, it may compute an operand itself.
func (f *fuser) addToProducers(g *graph, s Step) {
	if s.Kind != Elements && s.Kind != Reduction {
		g.add(s)
		return
	}
	type source struct {
		by   *vertex
		view View
	}
	var sources []source
	own := s.Map
	for operand := range own.Loads {
		if p := g.producer(own, operand); p != nil && !f.inline(g, &s, p, own.Operands[operand]) {
			sources = append(sources, source{p, own.Operands[operand]})
		}
	}
	v := g.add(s)
	// A merge may let the step move up to a producer that could not come down to it, so each starts the search again.
	for i := 0; i < len(sources) && s.Kind == Elements; i++ {
		// It may also change the shape, so the view is found again by its place in memory.
		if p := sources[i].by.current(); p != v && f.mergeAt(p, v, sources[i].view) {
			v, i = v.current(), -1
		}
	}
}

// inline makes a step, which is not yet in the graph, compute the elements of a temporary in place of loading them.
// It is for the views that no merge can serve, and for constants.
func (f *fuser) inline(g *graph, s *Step, producer *vertex, view View) bool {
	if !f.IsTemporary(view.Buffer) {
		return false
	}
	for _, r := range producer.Map.Results {
		stored := producer.Map.Operands[r.Operand]
		if stored.Buffer != view.Buffer {
			continue
		}
		// What fills the same elements again is merged, unless it loads nothing.
		if s.Kind == Elements && s.Map.Count(view) == s.Map.elements() && s.Map.elements() == producer.Map.elements() && producer.Map.Bindings() > 1 {
			return false
		}
		value := producer.Map.keeping([]Result{r})
		if !f.isWorthInlining(s, value, view) || !g.hasSameOperands(value, producer) {
			continue
		}
		if value = rebased(value, stored, s.Map.Shape, view); value == nil {
			continue
		}
		whole := &Map{Shape: s.Map.Shape}
		node := whole.include(value, []int{value.Results[0].Node}, nil)[value.Results[0].Node]
		whole.add(s.Map, func(v View) int {
			if whole.areSame(v, view) {
				return node
			}
			return -1
		})
		if whole.storesOverOperand() || !f.fits(whole) || s.Takes != nil && !s.Takes(whole) {
			continue
		}
		f.count(s, -1)
		s.Map = whole
		f.count(s, 1)
		return true
	}
	return false
}

func (f *fuser) isWorthInlining(s *Step, value *Map, view View) bool {
	cost, loads, widest, count := expr.Cost(value.Nodes), 0, int64(0), s.Map.Count(view)
	for operand := range value.Loads {
		if v := value.Operands[operand]; value.Count(v) > 1 {
			loads, widest = loads+1, max(widest, v.Type.Bytes())
		}
	}
	repeats, isLastUse := count < s.Map.elements(), f.readers[view.Buffer] == 1
	switch {
	case !repeats && isLastUse:
		return true
	case count == 1:
		return cost <= mostRepeatedCostOfScalar
	case cost > mostRepeatedCost || value.gathers():
		return false
	case !repeats:
		return loads <= 1 && widest <= view.Type.Bytes() && (cost <= slightCost || cost*(f.readers[view.Buffer]-1) <= mostRepeatedCost)
	}
	return loads <= mostRepeatedLoads && (cost <= slightCost || int64(cost)*s.Map.elements() <= mostRepeatedWork)
}

// gathers reports whether a map of one result brings elements from afar: from the host's memory, or from between others.
func (m *Map) gathers() bool {
	runs := runsOf(m, m.Operands[m.Results[0].Operand])
	for operand := range m.Loads {
		if v := m.Operands[operand]; m.Count(v) > 1 && (v.Buffer.Usage() == memory.Transfer || v.Strides[runs[len(runs)-1].axis] > 1) {
			return true
		}
	}
	return false
}

// hasSameOperands reports whether what a step loaded for a value is still there.
func (g *graph) hasSameOperands(value *Map, by *vertex) bool {
	for operand := range value.Loads {
		if last := g.lastWriter(value.Span(operand)); last != nil && last.place >= by.place {
			return false
		}
	}
	return true
}

// mergeAt merges two element-wise steps that both have a view with the buffer and the offset of one given.
func (f *fuser) mergeAt(a, b *vertex, shared View) bool {
	if a.place > b.place {
		a, b = b, a
	}
	place, found := meetingPlace(a, b)
	inA, inB := a.Map.viewAt(shared), b.Map.viewAt(shared)
	if !found || inA == nil || inB == nil {
		return false
	}
	first, second := aligned(a.Map, *inA, b.Map, *inB)
	if first == nil {
		return false
	}
	both := Step{Kind: Elements, Map: joined(first, second), Origin: min(a.Origin, b.Origin)}
	if both.Map == nil || !f.replace(a, b, both) {
		return false
	}
	merge(a, b, place)
	return true
}

func (m *Map) viewAt(place View) *View {
	for i, v := range m.Operands {
		if v.Buffer == place.Buffer && v.Offset == place.Offset && m.Count(v) == m.elements() {
			return &m.Operands[i]
		}
	}
	return nil
}

// replace gives the earlier of two vertices the work of both, less the results that only they needed, if that fits one kernel.
func (f *fuser) replace(early, late *vertex, both Step) bool {
	f.count(&early.Step, -1)
	f.count(&late.Step, -1)
	if both.Map = f.pruned(both.Map); both.Map == nil || !f.fits(both.Map) || f.hoards(early, late, both.Map) {
		f.count(&early.Step, 1)
		f.count(&late.Step, 1)
		return false
	}
	early.Step = both
	f.count(&both, 1)
	return true
}

// A merged step has all its operands in memory at once. It may bring together so many temporaries of at least this size.
const mostHeldTemporaries, leastHeldBytes = 3, 64 << 10

// hoards reports whether two steps as one would keep too many temporaries, which the steps between them make or use up one at a time.
func (f *fuser) hoards(early, late *vertex, both *Map) bool {
	areMany := func(neighbours []*vertex, accesses iter.Seq[memory.Range]) bool {
		var held []*memory.Buffer
		for bytes := range accesses {
			if b := bytes.Buffer; f.IsTemporary(b) && b.Size() >= leastHeldBytes && !slices.Contains(held, b) {
				held = append(held, b)
			}
		}
		return len(held) > mostHeldTemporaries && slices.ContainsFunc(neighbours, func(v *vertex) bool {
			return v.current().Kind != Elements && v.isBetween(early, late)
		})
	}
	s := Step{Map: both}
	return areMany(late.before, s.reads) || areMany(early.after, s.writes)
}

// addToProduct makes a step with one result the epilogue of a product that no other step reads.
func (f *fuser) addToProduct(g *graph, s Step) {
	var products []*vertex
	if s.Kind == Elements && len(s.Map.Results) == 1 && !s.Map.IsCopy() {
		for operand := range s.Map.Loads {
			if p := g.lastWriter(s.Map.Span(operand)); p != nil && p.Kind == Product && len(p.Map.Nodes) == 1 {
				products = append(products, p)
			}
		}
	}
	v := g.add(s)
	for _, p := range products {
		sums := p.Map.Operands[0]
		place, found := meetingPlace(p, v)
		loaded := s.Map.viewAt(sums)
		if !found || loaded == nil || f.readers[sums.Buffer] != 1 || s.Map.elements() != p.Map.elements() {
			continue
		}
		moved := rebased(s.Map, *loaded, p.Map.Shape, sums)
		if moved == nil {
			continue
		}
		both := p.Step
		both.Map = &Map{Shape: p.Map.Shape, Operands: []View{sums}}
		both.Map.Node(p.Map.Nodes[0], p.Map.Names[0])
		both.Map.add(moved, nil)
		if result := both.Map.Span(both.Map.Results[0].Operand); slices.ContainsFunc(p.Reads, result.Overlaps) || !p.Takes(both.Map) {
			continue
		}
		f.count(&p.Step, -1)
		f.count(&s, -1)
		p.Step = both
		f.count(&both, 1)
		merge(p, v, place)
		return
	}
}

// siblingsTried bounds the search among the earlier readers of an operand.
const siblingsTried = 4

// addToSibling merges steps that load the same elements, so that those are read once.
func (f *fuser) addToSibling(g *graph, s Step) {
	v := g.add(s)
	if s.Kind != Elements || s.Map.IsCopy() {
		return
	}
	for operand := range s.Map.Loads {
		view := s.Map.Operands[operand]
		reads := g.historyOf(view.Buffer).reads
		for _, a := range slices.Backward(reads[max(len(reads)-1-siblingsTried, 0):]) {
			if other := a.by.current(); other != v && other.Kind == Elements && !other.Map.IsCopy() && f.mergeAt(other, v, view) {
				return
			}
		}
	}
}
