package plan

import "slices"

// Fence makes a step the start or the end of a region: steps that run while a condition holds, at most some times.
// Regions nest. A fence that has an access is a look, which shows that condition to the host.
type Fence struct {
	Ends bool
	Most int
	// Negated says that the condition holds if it is zero.
	Negated bool
	// Gated says that the region's steps do nothing unless the condition holds, and so can be submitted before the host knows.
	Gated bool
}

// IsSilent is true of a fence that the device never sees.
func (s *Step) IsSilent() bool { return s.Fence != nil && len(s.Accesses) == 0 }

// CountSteps leaves out the silent ones.
func (p *Program) CountSteps() (count int) {
	for i := range p.Steps {
		if !p.Steps[i].IsSilent() {
			count++
		}
	}
	return count
}

// DropEmptyRegions removes the fences that have nothing between them, and reports whether any others are left.
func (p *Program) DropEmptyRegions() (hasRegions bool) {
	kept, fences := p.Steps[:0], 0
	for _, s := range p.Steps {
		if last := len(kept) - 1; s.Fence != nil && s.Fence.Ends && kept[last].Fence != nil && !kept[last].Fence.Ends {
			kept, fences = kept[:last], fences-1
		} else if kept = append(kept, s); s.Fence != nil {
			fences++
		}
	}
	p.Steps = kept
	return fences > 0
}

// span is the steps from first to last.
type span struct{ first, last int }

// region spans its fences. Its start is outside it, and its end inside.
type region struct {
	span
	outer *region
}

// nesting says which regions a buffer's life passes. It is empty for a program that has none.
type nesting struct {
	innermost []*region // by step
	lives     []span    // by buffer
}

// nesting counts the regions that may run at least so many times.
func (p *Program) nesting(times int) (n nesting) {
	var open *region
	for i := range p.Steps {
		f := p.Steps[i].Fence
		if n.innermost != nil {
			n.innermost[i] = open
		}
		switch {
		case f == nil || f.Most < times:
		case f.Ends:
			open.last, open = i, open.outer
		default:
			if open = (&region{span{first: i}, open}); n.innermost == nil {
				n = nesting{make([]*region, len(p.Steps)), p.lives()}
			}
		}
	}
	return n
}

func (p *Program) loops() nesting { return p.nesting(2) }

func (p *Program) lives() []span {
	lives := slices.Repeat([]span{{first: len(p.Steps)}}, len(p.Buffers))
	for i, s := range p.Steps {
		for _, a := range s.Accesses {
			lives[a.Buffer] = span{min(lives[a.Buffer].first, i), i}
		}
	}
	return lives
}

// passed returns the outermost region around a step outside which a buffer is used too, or nil.
func (n nesting) passed(step, buffer int) (outermost *region) {
	if n.innermost == nil {
		return nil
	}
	life := n.lives[buffer]
	for r := n.innermost[step]; r != nil && (life.first <= r.first || life.last > r.last); r = r.outer {
		outermost = r
	}
	return outermost
}

// carry reports whether a segment is in a loop whose next iteration may need what this one leaves in a buffer.
func (n nesting) carry(s *Segment, buffer int) bool { return n.passed(s.Turns[0].Step, buffer) != nil }

// ZeroEscaping zeroes, before the regions around it, each temporary that is first written in one and used after it. If the
// region were skipped, that would hold another run's data. It returns one that is not of whole words, and so cannot be zeroed, or -1.
func (p *Program) ZeroEscaping(origin int) (odd int) {
	n, before := p.nesting(1), map[int][]Step{}
	for buffer, life := range n.lives {
		b := p.Buffers[buffer]
		if !b.Temporary || life.first > life.last || n.passed(life.first, buffer) == nil {
			continue
		}
		if b.Size%4 != 0 {
			return buffer
		}
		outermost := n.innermost[life.first]
		for outermost.outer != nil {
			outermost = outermost.outer
		}
		all := Access{Buffer: buffer, Size: b.Size, Alignment: 4, Writes: true, Overwrites: true}
		before[outermost.first] = append(before[outermost.first], Step{Accesses: []Access{all}, Origin: origin, IsTransfer: true})
	}
	steps := make([]Step, 0, len(p.Steps)+len(before))
	for i, s := range p.Steps {
		steps = append(append(steps, before[i]...), s)
	}
	p.Steps = steps
	return -1
}

// batchShare is how much of a submission the iterations of a gated loop fill. It is long enough
// to hide the host's look, and short enough that the idle ones after the last cost little.
const batchShare = 1.0 / 16

// ChooseGated marks the regions for which the host need not wait: those that are short, and whose steps can all be gated.
// A loop inside one must be short as a whole. The ends of such loops become silent.
func (p *Program) ChooseGated(canGate func(*Step) bool) {
	type candidate struct {
		start *Step
		share float64
		fits  bool
	}
	open := []candidate{{}} // the first stands for the program
	for i := range p.Steps {
		switch s, inner := &p.Steps[i], &open[len(open)-1]; {
		case s.Fence == nil:
			inner.share, inner.fits = inner.share+p.Share(s), inner.fits && canGate(s)
		case !s.Fence.Ends:
			open = append(open, candidate{s, p.Share(s), canGate(s)})
		default:
			open = open[:len(open)-1]
			outer, whole := &open[len(open)-1], float64(s.Fence.Most)*inner.share
			gated := inner.fits && inner.share <= 1
			unrolled := gated && (s.Fence.Most == 1 || whole <= batchShare)
			if outer.share, outer.fits = outer.share+whole, outer.fits && unrolled; unrolled {
				s.Accesses = nil
			}
			for _, fence := range []*Step{inner.start, s} {
				marked := *fence.Fence
				marked.Gated, fence.Fence = gated, &marked
			}
		}
	}
}
