package pipeline

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/memory"
)

// returnOutputs ends a recording.
func (r *Recorder) returnOutputs() {
	r.label = ""
	var outputs []memory.Range
	if r.chunkOutput.Size > 0 {
		outputs = append(outputs, r.chunkOutput)
	}
	for _, d := range r.ports {
		if d.isOutput {
			outputs = append(outputs, d.device)
			r.Copy(d.pinned, d.device)
		}
	}
	r.zeroUnwritten(outputs)
}

// zeroUnwritten starts the program by zeroing the parts of outputs that no step is given to write: they would hold an earlier run's data.
func (r *Recorder) zeroUnwritten(outputs []memory.Range) {
	written := map[*memory.Buffer][]memory.Range{}
	for _, output := range outputs {
		written[output.Buffer] = nil
	}
	for _, s := range r.steps {
		for _, o := range s.operands {
			if views, isOutput := written[o.Buffer]; isOutput && o.writes {
				written[o.Buffer] = append(views, o.Range)
			}
		}
	}
	var zeroings []step
	for _, output := range outputs {
		if view := unwritten(output, written[output.Buffer]); view.Size > 0 {
			zeroings = append(zeroings, step{operands: []operand{{Range: view, writes: true, alignment: 4}}})
		}
	}
	r.steps = slices.Insert(r.steps, 0, zeroings...)
	for i := range r.divisibles {
		r.divisibles[i].first += len(zeroings)
		r.divisibles[i].end += len(zeroings)
	}
}

// unwritten covers, in whole words, what some views leave of an output. It is empty if there are none: that mistake is reported.
func unwritten(output memory.Range, written []memory.Range) memory.Range {
	if len(written) == 0 {
		return memory.Range{}
	}
	slices.SortFunc(written, func(a, b memory.Range) int { return cmp.Compare(a.Offset, b.Offset) })
	first, end, reached := output.Size, int64(0), int64(0)
	for _, w := range append(written, memory.Range{Offset: output.Size}) {
		if start := min(w.Offset, output.Size); start > reached {
			first, end = min(first, reached), start
		}
		reached = max(reached, w.Offset+w.Size)
	}
	if end == 0 {
		return memory.Range{}
	}
	first = units.RoundDown(first, 4)
	return memory.Range{Buffer: output.Buffer, Offset: first, Size: units.RoundUp(end, 4) - first}
}

// checkOutputs refuses a slice that the run would leave as it is.
func (p *Program) checkOutputs(args []Arg) error {
	for i := range args {
		out := args[i].port
		if out != nil && out.isOutput && len(args[i].large) > 0 && !p.recording.declares(out) {
			return fmt.Errorf("pipeline: the run has a slice for %v, which the program does not declare", out)
		}
	}
	return nil
}
