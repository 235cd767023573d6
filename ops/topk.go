package ops

import (
	"fmt"
	"math"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/internal/kernel/rows"
	"github.com/scoria-gpu/scoria/pipeline"
)

// TopK returns the k greatest elements along the last axis, greatest first, and their indices as U32.
// Of equal elements the earlier comes first. NaN counts as greater than all numbers. It takes the types of [Sort].
func TopK(r *pipeline.Recorder, x Tensor, k int) (values, indices Tensor) {
	values = operation(r, "TopK", []Tensor{x}, func() (Tensor, error) {
		last, err := x.axis(-1)
		if err != nil {
			return Tensor{}, err
		}
		if n := x.shape[last]; k < 0 || k > n {
			return Tensor{}, fmt.Errorf("k is %d, and must be from 0 to %d", k, n)
		} else if err := checkIndexable(n); err != nil {
			return Tensor{}, err
		}
		shape := append(x.Shape()[:last], k)
		values, err := newResult(r, "TopK's values", x.dtype, shape...)
		if err == nil {
			indices, err = newResult(r, "TopK's indices", U32, shape...)
		}
		if err != nil || values.isEmpty() {
			return values, err
		}
		if !x.dtype.isFloat() && !x.dtype.isWord() { // the kernels that select do not read these
			return values, sortInto(r, values, indices, x, last, Descending)
		}
		if x.strides[last] > 1 {
			x = packed(r, x)
		}
		recordTopK(r, asLines(last, withFewAxes(r, x, last), values, indices))
		return values, nil
	})
	if values.err != nil {
		return values, values
	}
	return values, indices
}

// selectable is the greatest k that the select kernel finds in long pieces. Above it, short pieces are sorted whole and merged.
const selectable = 64

// recordTopK takes x, values and indices.
func recordTopK(r *pipeline.Recorder, lines []Tensor) {
	n, k := lines[0].lineLength(), lines[1].lineLength()
	// A step has two sets of runs, and padding may double them.
	perElement := int64(wordBytes + 2*2*pairWords*wordBytes)
	if k <= selectable {
		perElement = wordBytes + 1 // the runs are a small part of the row
	}
	roomWords := min(units.DivideUp(int64(n)*(perElement-wordBytes), wordBytes)+int64(k)*pairWords, math.MaxInt)
	r.Split(func(r *pipeline.Recorder, limit pipeline.Limit) {
		room := newLines(r, lines[0], U32, int(roomWords)) // only counted
		splitAxes(r, lineAxis, append(lines, room), func(r *pipeline.Recorder, parts []Tensor, _ []int) {
			x, out := parts[0], ranking{parts[1], parts[2]}
			most := max(min(limit.View, limit.Step)/perElement, 1024)
			if int64(n) <= most {
				out.rank(r, x, 0)
			} else {
				out.rankInSections(r, x, int(most/selectable*selectable))
			}
		})
	})
}

// ranking is where the greatest entries of some lines go: values and indices, or with no indices, entries.
type ranking struct{ values, indices Tensor }

func newRanking(r *pipeline.Recorder, x Tensor, entries int) ranking {
	return ranking{values: newLines(r, x, U32, entries, pairWords)}
}

// rank fills the ranking from x, whose first element has the given index.
func (out ranking) rank(r *pipeline.Recorder, x Tensor, first int) {
	k := out.values.lineLength()
	v, ok := rows.Select.Choose(r, catalog.Job[rows.Tile]{Class: lineClass(x), Cost: func(v catalog.Variant[rows.Tile]) (int64, bool) {
		return 0, (v.Tile.Invocations+4*v.Tile.HeldQuads*selectable+2)*pairWords*wordBytes <= r.Info().Limits.SharedBytes
	}})
	if !ok {
		return
	}
	s := shareSelection(v, x, k)
	run, runs := min(k, s.span), out
	if s.pieces > 1 {
		runs = newRanking(r, x, s.pieces*run)
	}
	lineStep{
		sharing: s, operands: [4]Tensor{x, runs.values, runs.indices}, inFours: 1, first: first, count: run, writesThird: true,
		constants: []int{4 * s.depth * selectable},
	}.record(r)
	if s.pieces > 1 && k <= selectable {
		out.rank(r, runs.values, 0)
		return
	}
	for count := s.pieces; count > 1; count = units.DivideUp(count, 2) {
		pairs, longer, merged := units.DivideUp(count, 2), min(2*run, k), out
		if pairs > 1 {
			merged = newRanking(r, x, pairs*longer)
		}
		merged.merge(r, runs.values.Slice(lineAxis, 0, pairs*run), runs.values.Slice(lineAxis, pairs*run, count*run), run, 0)
		runs, run = merged, longer
	}
}

// shareSelection takes as small a team as gives the fewest dispatches, because each member looks at all the others.
func shareSelection(v catalog.Variant[rows.Tile], x Tensor, k int) sharing {
	s, span := sharing{variant: v, team: selectable, depth: 1}, x.lineLength()
	if k <= selectable && span > 4*selectable {
		if span > 4*v.Tile.HeldQuads*v.Tile.Invocations {
			span = int(math.Ceil(math.Sqrt(float64(span) * float64(k)))) // then the pieces' runs are one piece
		}
		// With twice k members, few more than k entries reach the bar.
		s.team, s.depth = min(powerOfTwoFrom(max(units.DivideUp(span, 4*v.Tile.HeldQuads), 2*k, smallTeam)), v.Tile.Invocations), v.Tile.HeldQuads
	} else if span <= 4*smallTeam {
		s.team = smallTeam
	}
	s.invocations = s.team
	return s.withQuads(x, s.depth)
}

// merge fills the ranking from pairs of runs of a and b, skipping the greatest few of each pair.
func (out ranking) merge(r *pipeline.Recorder, a, b Tensor, run, skipped int) {
	v, ok := rows.Merge.ChooseFirst(r, "all")
	if !ok {
		return
	}
	step := lineStep{
		sharing:  sharing{variant: v, invocations: v.Tile.Invocations, team: 1, span: run, pieces: out.values.lineLength()},
		operands: [4]Tensor{a, out.values, out.indices, b}, first: skipped, writesThird: true,
	}
	if b.isGiven() {
		step.count = b.lineLength()
	}
	step.record(r)
}

// rankInSections keeps the greatest entries so far in blocks no longer than a section. Each
// section's entries sink through the blocks: a block keeps the greater and passes on the rest.
func (out ranking) rankInSections(r *pipeline.Recorder, x Tensor, length int) {
	n, k := x.lineLength(), out.values.lineLength()
	if !affordsSteps(r, float64(units.DivideUp(n, length))*float64(units.DivideUp(k, length)), x) {
		return
	}
	var blocks []Tensor
	for first := 0; first < n; first += length {
		part, wanted := x.Slice(lineAxis, first, min(first+length, n)), k
		sinking := newRanking(r, x, min(k, part.lineLength()))
		sinking.rank(r, part, first)
		for i, block := range blocks {
			size := block.lineLength()
			kept := newRanking(r, x, size)
			kept.merge(r, block, sinking.values, size, 0)
			if blocks[i], wanted = kept.values, wanted-size; wanted > 0 {
				rest := newRanking(r, x, min(wanted, sinking.values.lineLength()))
				rest.merge(r, block, sinking.values, size, size)
				sinking = rest
			}
		}
		if wanted > 0 {
			blocks = append(blocks, sinking.values)
		}
	}
	at := 0
	for _, block := range blocks {
		end := at + block.lineLength()
		ranking{out.values.Slice(lineAxis, at, end), out.indices.Slice(lineAxis, at, end)}.merge(r, block, Tensor{}, end-at, 0)
		at = end
	}
}
