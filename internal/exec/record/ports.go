package record

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/exec/plan"
	"github.com/scoria-gpu/scoria/internal/exec/run"
	"github.com/scoria-gpu/scoria/internal/mem"
	"github.com/scoria-gpu/scoria/memory"
)

// returnOutputs records the last steps, which bring the outputs to the host.
func (r *Recorder) returnOutputs() (outputs []memory.Range) {
	r.title = title{}
	if r.chunkOutput.Size > 0 {
		outputs = append(outputs, r.chunkOutput)
	}
	for _, d := range r.ports {
		if d.IsOutput {
			outputs = append(outputs, d.device)
			r.Copy((*memory.Buffer)(d.Pinned), d.device)
		}
	}
	return outputs
}

// noteGaps is for a buffer of which some step writes less than its view.
func (r *Recorder) noteGaps(b *memory.Buffer) {
	if r.hasGaps == nil {
		r.hasGaps = map[*memory.Buffer]bool{}
	}
	r.hasGaps[b] = true
}

// zeroUnwritten starts the program by zeroing the parts of outputs that no step is given to write: they would hold an earlier run's data.
func (r *Recorder) zeroUnwritten(outputs []memory.Range) {
	written := map[*memory.Buffer][]memory.Range{}
	for _, output := range outputs {
		written[output.Buffer] = nil
	}
	regions := 0 // that are open
	for _, s := range r.steps {
		if s.IsFence() && s.Fence.Ends {
			regions--
		} else if s.IsFence() {
			regions++
		}
		for _, o := range s.Operands {
			b := (*memory.Buffer)(o.Of)
			if views, isOutput := written[b]; isOutput && o.Writes {
				if regions > 0 || r.hasGaps[b] && !o.Overwrites { // the step may be skipped, or skip some bytes
					o.Offset, o.Size = 0, 0
				}
				written[b] = append(views, memory.Range{Buffer: b, Offset: o.Offset, Size: o.Size})
			}
		}
	}
	var zeroings []run.Step
	for _, output := range outputs {
		if view := unwritten(output, written[output.Buffer]); view.Size > 0 {
			access := plan.Access{Offset: view.Offset, Size: view.Size, Alignment: 4, Writes: true, Overwrites: true}
			zeroings = append(zeroings, run.Step{Operands: []run.Operand{{Of: (*mem.Buffer)(view.Buffer), Access: access}}})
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

// declaration is a port in one recording, and the temporary that kernels find it in.
type declaration struct {
	run.Declaration
	device memory.Range
}

// Declare gives a port its shape, and returns where kernels find it.
func (r *Recorder) Declare(p *run.Port, shape []int) memory.Range {
	e, bytes, err := p.Measure(shape)
	switch {
	case err != nil || r.Err() != nil:
	case r.splitting:
		err = fmt.Errorf("pipeline: %v is declared inside Split, whose body may be called again", p)
	case r.declared[p]:
		err = fmt.Errorf("pipeline: %v is declared twice", p)
	}
	if r.Fail(err) {
		return memory.Range{}
	}
	return r.declare(p, e, bytes)
}

func (r *Recorder) declare(p *run.Port, e run.Extent, bytes int64) memory.Range {
	words, pinned := memory.Placeholder(units.RoundUp(bytes, 4), memory.Activations, p.Label), memory.Placeholder(bytes, memory.Transfer, p.Label)
	(*mem.Buffer)(words).MarkElements(p.Elements, false)
	d := declaration{run.Declaration{Port: p, Extent: e, Size: bytes, Pinned: (*mem.Buffer)(pinned)}, words.Range().Section(0, bytes)}
	if r.declared == nil {
		r.declared = map[*run.Port]bool{}
	}
	if r.declared[p], r.ports = true, append(r.ports, d); !p.IsOutput {
		r.Copy(d.device, pinned)
	}
	return d.device
}

// SetChunkOutput makes this the body of a pass, whose output is returned to the host as a port's is.
func (r *Recorder) SetChunkOutput(output memory.Range) { r.chunkOutput = output }
