package record

import (
	"fmt"
	"slices"

	"github.com/scoria-gpu/scoria/internal/exec/plan"
	"github.com/scoria-gpu/scoria/internal/exec/run"
	"github.com/scoria-gpu/scoria/internal/mem"
	"github.com/scoria-gpu/scoria/internal/mem/tile"
	"github.com/scoria-gpu/scoria/memory"
)

func isMisaligned(o run.Operand) bool { return o.Offset%int64(o.Alignment) != 0 }

func rangeOf(o run.Operand) memory.Range {
	return memory.Range{Buffer: (*memory.Buffer)(o.Of), Offset: o.Offset, Size: o.Size}
}

// addAligned adds a dispatch whose views may start where the device cannot bind them.
func (r *Recorder) addAligned(s run.Step) error {
	if !slices.ContainsFunc(s.Operands, isMisaligned) {
		r.add(s)
		return nil
	}
	for _, o := range s.Operands {
		// A copy would part it from the other.
		clashes := func(other run.Operand) bool {
			return (o.Writes || other.Writes) && rangeOf(o).Overlaps(rangeOf(other)) && rangeOf(o) != rangeOf(other)
		}
		if isMisaligned(o) && (s.Kernel.IsBuiltIn() || o.Of.IsWrapped() || slices.ContainsFunc(s.Operands, clashes)) {
			return fmt.Errorf("the view of %v starts at byte %d, and the device needs a multiple of %d where a view is an app's or overlaps one that is written", o.Of, o.Offset, o.Alignment)
		}
	}
	r.Split(func(r *Recorder, _ plan.Limit) { r.addRealigned(s) })
	return nil
}

// addRealigned gives the step copies of those views. In a paged program they are windows, which cost nothing more.
func (r *Recorder) addRealigned(s run.Step) {
	original := s.Operands
	s.Operands = slices.Clone(original)
	copies, written := map[memory.Range]*memory.Buffer{}, []memory.Range(nil)
	for i, o := range original {
		view, moved := rangeOf(o), &s.Operands[i]
		isSame := func(has func(run.Operand) bool) bool {
			return slices.ContainsFunc(original, func(other run.Operand) bool { return rangeOf(other) == view && has(other) })
		}
		switch {
		case !isSame(isMisaligned):
		case r.limit.IsPaged() && view.Buffer.Usage() != memory.Binding && !isSame(r.needsMoreThanStorage):
			moved.Packed = &plan.Packed{Tile: tile.Tile{Offset: o.Offset, Size: o.Size}, Size: o.Size}
		default:
			if copies[view] == nil {
				copies[view] = memory.Placeholder(o.Size, memory.Scratch, "an aligned copy")
				if r.Copy(copies[view], view); isSame(func(o run.Operand) bool { return o.Writes }) {
					written = append(written, view)
				}
			}
			moved.Of, moved.Offset = (*mem.Buffer)(copies[view]), 0
		}
	}
	r.add(s)
	for _, view := range written {
		r.Copy(view, copies[view])
	}
}

// needsMoreThanStorage is true of an operand for which a window on a resident buffer may still be misaligned.
func (r *Recorder) needsMoreThanStorage(o run.Operand) bool {
	return int64(o.Alignment) > r.engine.Info().Limits.StorageAlignment
}
