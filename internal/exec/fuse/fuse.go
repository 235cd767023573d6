// Package fuse drops the steps whose results nobody needs, and merges element-wise steps with each other,
// into the reduction that consumes them and into the product that feeds them. It is pure.
package fuse

import (
	"slices"

	"github.com/scoria-gpu/scoria/memory"
)

// Kind says what a step can be merged with.
type Kind uint8

// The kinds.
const (
	Opaque    Kind = iota
	Kept           // it is opaque, and runs even if nothing reads what it writes
	Fence          // nothing is merged across it
	Elements       // all its work is in its map
	Reduction      // its map stores nothing, and gives what it reduces
	Product        // its map stores what it has computed, which is the load of the first operand
)

// Step is some recorded work.
type Step struct {
	Kind Kind
	Map  *Map
	// Reads and Writes are what it touches beside its map's operands.
	Reads, Writes []memory.Range
	// Takes reports whether a reduction or a product can do the work of another map than its own.
	Takes func(*Map) bool
	// Origin is the caller's. Merged steps have that of the earliest.
	Origin int
}

// Accesses yields all that the step reads, and then all that it writes.
func (s *Step) Accesses(yield func(bytes memory.Range, writes bool) bool) {
	for bytes := range s.reads {
		if !yield(bytes, false) {
			return
		}
	}
	for bytes := range s.writes {
		if !yield(bytes, true) {
			return
		}
	}
}

func (s *Step) reads(yield func(memory.Range) bool) {
	for _, bytes := range s.Reads {
		if !yield(bytes) {
			return
		}
	}
	if s.Map == nil {
		return
	}
	for operand := range s.Map.Loads {
		if (s.Kind != Product || operand != 0) && !yield(s.Map.Span(operand)) {
			return
		}
	}
}

func (s *Step) writes(yield func(memory.Range) bool) {
	for _, bytes := range s.Writes {
		if !yield(bytes) {
			return
		}
	}
	for i := 0; s.Map != nil && i < len(s.Map.Results) && yield(s.Map.Span(s.Map.Results[i].Operand)); i++ {
	}
}

// Program is steps in the order in which they take effect.
type Program struct {
	Steps []Step
	// IsTemporary tells the buffers that nothing but these steps can read.
	IsTemporary func(*memory.Buffer) bool
	// Bindings is the most that a kernel may have.
	Bindings int
	// KeepsResults takes the temporaries that no step reads as results.
	KeepsResults bool
}

// fuser counts the reads of each buffer, wherever they are, so that it is right for a loop too.
type fuser struct {
	Program
	readers map[*memory.Buffer]int
}

// Fused returns steps that have the same effect.
func (p Program) Fused() []Step {
	f := fuser{p, map[*memory.Buffer]int{}}
	for i := range f.Steps {
		f.count(&f.Steps[i], 1)
	}
	if p.KeepsResults {
		f.readResults()
	}
	f.dropDead()
	if slices.ContainsFunc(f.Steps, func(s Step) bool { return s.Kind == Elements }) {
		// Siblings come last, since a step with several results can join no product.
		for _, pass := range []func(*graph, Step){f.addToProducers, f.addToProduct, f.addToSibling} {
			var g graph
			for _, s := range f.Steps {
				pass(&g, s)
			}
			f.Steps = g.steps()
			f.dropDead()
		}
	}
	return f.Steps
}

func (f *fuser) count(s *Step, by int) {
	for bytes := range s.reads {
		f.readers[bytes.Buffer] += by
	}
}

func (f *fuser) readResults() {
	for i := range f.Steps {
		s := &f.Steps[i]
		f.count(s, -1)
		for bytes := range s.writes {
			f.readers[bytes.Buffer] = max(f.readers[bytes.Buffer], 1)
		}
		f.count(s, 1)
	}
}

func (f *fuser) isNeeded(b *memory.Buffer) bool { return f.readers[b] > 0 || !f.IsTemporary(b) }

// pruned returns a map, whose reads are not counted, without the results that are not needed, or nil if none is.
func (f *fuser) pruned(m *Map) *Map {
	isDead := func(r Result) bool {
		b := m.Operands[r.Operand].Buffer
		for operand := range m.Loads { // as the next turn of a loop would
			if m.Operands[operand].Buffer == b {
				return false
			}
		}
		return !f.isNeeded(b)
	}
	if !slices.ContainsFunc(m.Results, isDead) {
		return m
	}
	if results := slices.DeleteFunc(slices.Clone(m.Results), isDead); len(results) > 0 {
		return m.keeping(results)
	}
	return nil
}

// dropDead keeps a step that writes nothing, since it must be there for another reason.
func (f *fuser) dropDead() {
	kept := len(f.Steps)
	for _, s := range slices.Backward(f.Steps) {
		f.count(&s, -1)
		writes, isNeeded := false, false
		for bytes := range s.writes {
			writes, isNeeded = true, isNeeded || f.isNeeded(bytes.Buffer)
		}
		if writes && !isNeeded && s.Kind != Fence && s.Kind != Kept {
			continue
		}
		if s.Kind == Elements {
			s.Map = f.pruned(s.Map)
		}
		f.count(&s, 1)
		kept--
		f.Steps[kept] = s
	}
	f.Steps = f.Steps[kept:]
}
