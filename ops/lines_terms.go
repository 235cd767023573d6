package ops

import (
	"cmp"
	"math"
	"slices"

	"github.com/scoria-gpu/scoria/internal/exec/fuse"
	"github.com/scoria-gpu/scoria/internal/exec/plan"
	"github.com/scoria-gpu/scoria/internal/kernel/expr"
	"github.com/scoria-gpu/scoria/internal/kernel/rows"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
)

// lineWork is a reduction or a scan, which may take over the element-wise work that feeds it.
type lineWork struct {
	name string
	axes []int
	// sides are the result and then any other operands. Their shapes start with that of the terms.
	sides []Tensor
	// laterSides are those that only a dispatch has, and mostCost bounds the work for a term.
	laterSides, mostCost int
	record               func(r *pipeline.Recorder, t terms, sides []Tensor)
}

// deferOn takes a tensor that is not empty.
func (w lineWork) deferOn(r *pipeline.Recorder, x Tensor) {
	f := newFormula(x.shape)
	f.load(x)
	bindings := r.Info().Limits.StorageBindings - len(w.sides) - w.laterSides
	step := fuse.Step{Kind: fuse.Reduction, Map: f.Map, Writes: []memory.Range{w.sides[0].Range()}, Takes: func(m *fuse.Map) bool {
		return m.Bindings() <= bindings && expr.Cost(m.Nodes) <= w.mostCost && !expr.HasLoops(m.Nodes) && suitsLines(m)
	}}
	for _, t := range w.sides[1:] {
		step.Reads = append(step.Reads, t.Range())
	}
	recorderOf(r).Defer(step, w.name, func(m *fuse.Map) {
		t, sides := inLines(m, w.axes, w.sides)
		w.record(r, t, sides)
	})
}

// suitsLines is false if an index needs more than a word to count, or if large operands cross, which an element-wise kernel reads in tiles.
func suitsLines(m *fuse.Map) bool {
	operands := operandsOf(m)
	if slices.ContainsFunc(operands, func(t Tensor) bool { return t.isIndex() && t.Range().Size > math.MaxUint32 }) {
		return false
	}
	lead := leadOf(m)
	return lead < 0 || crossingAxis(inMemoryOrderOf(operands, lead), lead) < 0
}

// leadOf returns the operand with the most bytes to read, or -1 if all are indices.
func leadOf(m *fuse.Map) int {
	lead, most := -1, int64(0)
	for i, v := range m.Operands {
		if bytes := m.Count(v) * v.Type.Bytes(); v.Buffer != nil && bytes > most {
			lead, most = i, bytes
		}
	}
	return lead
}

// terms are the values that a map gives, as lines. The first axes of their shape count the lines, and the rest run along them.
// Without a map they are the partials in the one operand, which has another axis for the elements of each.
type terms struct {
	source   *fuse.Map
	operands []Tensor
	shape    []int
	kept     int
	lead     int // see leadOf
}

func firstAxes(n int) []int {
	axes := make([]int, n)
	for axis := range axes {
		axes[axis] = axis
	}
	return axes
}

// inLines gives a map's operands and some sides the fewest axes, in the order in which the lead lies in memory.
func inLines(m *fuse.Map, along []int, sides []Tensor) (terms, []Tensor) {
	t, all := terms{source: m, lead: leadOf(m)}, slices.Concat(sides, operandsOf(m))
	kept := slices.DeleteFunc(firstAxes(len(m.Shape)), func(axis int) bool { return slices.Contains(along, axis) })
	inMemoryOrder := func(axes []int) []int {
		if t.lead < 0 {
			return axes
		}
		strides := m.Operands[t.lead].Strides
		return slices.SortedStableFunc(slices.Values(axes), func(a, b int) int { return cmp.Compare(strides[b], strides[a]) })
	}
	// merged puts the axes in an order, and merges the first of them.
	merged := func(order []int, axes int) (left int) {
		for i, operand := range all {
			all[i] = operand.permuted(order)
		}
		others := len(all[0].shape) - axes
		all = mergeAxes(axes, all...)
		return len(all[0].shape) - others
	}
	alongAxes := merged(slices.Concat(inMemoryOrder(along), inMemoryOrder(kept)), len(along))
	order := firstAxes(alongAxes + len(kept))
	t.kept = merged(slices.Concat(order[alongAxes:], order[:alongAxes]), len(kept))
	t.operands, t.shape = all[len(sides):], all[0].shape
	return t, all[:len(sides):len(sides)]
}

func (t terms) arePartials() bool { return t.source == nil }

func (t terms) lineCount() int  { return countOf(t.shape[:t.kept]) }
func (t terms) lineLength() int { return countOf(t.shape[t.kept:]) }

func countOf(shape []int) int {
	count, _ := countElements(shape)
	return int(count)
}

// newPartials returns room for some in each line.
func (t terms) newPartials(r *pipeline.Recorder, fold rows.Fold, each int) Tensor {
	return newTemporary(r, "partial results", DType(fold.Held()), slices.Concat(t.shape[:t.kept], []int{each, fold.HeldElements()})...)
}

// partialsIn takes what has the shape of newPartials.
func partialsIn(partials Tensor) terms {
	axes := len(partials.shape) - 1
	return terms{operands: []Tensor{partials}, shape: partials.shape[:axes], kept: axes - 1}
}

// asElements is for partials of one element.
func (t terms) asElements() terms {
	f, x := newFormula(t.shape), t.operands[0]
	x.shape, x.strides = t.shape, x.strides[:len(t.shape)]
	f.load(x)
	t.source, t.operands = f.Map, []Tensor{x}
	return t
}

// newCarry returns a side with room for one partial a line, which all sections of the line share. It takes memory only if a step uses it.
func (t terms) newCarry(r *pipeline.Recorder, fold rows.Fold) Tensor {
	carry := newTemporary(r, "partial results", DType(fold.Held()), slices.Concat(t.shape[:t.kept], []int{fold.HeldElements()})...)
	for axis := t.kept; axis < len(t.shape); axis++ {
		carry = carry.repeated(axis, t.shape[axis])
	}
	return carry
}

// perLine leaves a side that does not change along the lines one axis there, of length 1.
func (t terms) perLine(side Tensor) Tensor {
	side.shape = slices.Replace(slices.Clone(side.shape), t.kept, len(t.shape), 1)
	side.strides = slices.Replace(slices.Clone(side.strides), t.kept, len(t.shape), 0)
	return side
}

// mostTerms keeps the numbers of a dispatch's terms and teams below 2³¹.
const mostTerms = 1 << 30

// split is splitTiles for terms and their sides, and cuts the lines into sections where that is needed. Those of each line come in order.
func (t terms) split(r *pipeline.Recorder, sides []Tensor, body func(r *pipeline.Recorder, part terms, sides []Tensor, s section)) {
	// Elements that repeat or are only computed take no room, and must not make one step endless.
	rank, most := len(t.shape), int(min(r.Info().Limits.StorageBindingBytes/wordBytes, mostTerms))
	if !affordsSteps(r, float64(countOf(t.shape)/most), t.operands...) {
		return
	}
	splitOperands(r, rank, slices.Concat(sides, t.operands), func(r *pipeline.Recorder, tiles []Tensor, origin []int) {
		whole, room := tiles[0].shape[:rank], most
		size := slices.Clone(whole)
		for axis, n := range slices.Backward(whole) {
			size[axis] = min(n, room)
			room /= size[axis]
		}
		for start, end := range plan.Parts(whole, size, firstAxes(rank)) {
			if r.Err() != nil {
				return
			}
			parts, part, s := slices.Clone(tiles), t, section{isLast: true}
			for i, tile := range tiles {
				parts[i] = tile.block(start, end)
			}
			for axis := t.kept; axis < rank; axis++ {
				s = section{s.first*t.shape[axis] + origin[axis] + start[axis], s.isLast && origin[axis]+end[axis] == t.shape[axis]}
			}
			part.operands, part.shape = parts[len(sides):], parts[0].shape[:rank]
			body(r, part, parts[:len(sides)], s)
		}
	})
}
