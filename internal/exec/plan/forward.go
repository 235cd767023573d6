package plan

import "slices"

// Forwarding a copy looks at every step of the temporary's life. These bound the
// looks of a whole program, past which copies stay, so that planning is linear.
const leastLooks, looksInStep = 1 << 16, 32

// ForwardCopies removes each copy of a whole temporary whose producers can write to the destination themselves.
func (p *Program) ForwardCopies() {
	lifetimes := p.lives()
	looks := leastLooks + looksInStep*len(p.Steps)
	for i, s := range p.Steps {
		if !s.IsTransfer || len(s.Accesses) != 2 {
			continue
		}
		dst, src := s.Accesses[0], s.Accesses[1]
		l, temporary := lifetimes[src.Buffer], p.Buffers[src.Buffer]
		if !temporary.Temporary || src.Size != temporary.Size || src.Packed != nil || dst.Packed != nil || p.Buffers[dst.Buffer].OnlyCopied || l.last != i || i-l.first > looks {
			continue
		}
		if looks -= i - l.first; !canForward(p.Steps[l.first:i], dst, src.Buffer) {
			continue
		}
		for _, earlier := range p.Steps[l.first:i] {
			for j, a := range earlier.Accesses {
				if a.Buffer == src.Buffer {
					earlier.Accesses[j] = a.movedTo(dst)
				}
			}
		}
		lifetimes[dst.Buffer].first = min(lifetimes[dst.Buffer].first, l.first)
		p.Steps[i].Accesses = nil
	}
	p.Steps = slices.DeleteFunc(p.Steps, func(s Step) bool { return s.IsTransfer && s.Accesses == nil })
}

func (a Access) movedTo(dst Access) Access {
	if a.Buffer, a.Offset = dst.Buffer, dst.Offset+a.Offset; a.Packed != nil {
		a.Packed = &Packed{a.Packed.Tile.Shifted(dst.Offset), a.Packed.Offset, a.Packed.Size}
	}
	return a
}

// canForward is true if the destination is aligned for the temporary's users, and untouched while that lives.
// It may also be updated in place: read by the one sweep that writes the temporary, each element where its result goes.
func canForward(during []Step, dst Access, temporary int) bool {
	var sweep int32
	hasOneWriter, inPlace := true, false
	for _, s := range during {
		if s.Fence != nil { // the producers and the copy may not run equally often
			return false
		}
		var result Access
		for _, a := range s.Accesses {
			if a.Buffer != temporary {
				continue
			}
			if dst.Offset%int64(a.Alignment) != 0 {
				return false
			}
			if a.Writes {
				hasOneWriter, sweep, result = hasOneWriter && a.Sweep != 0 && (sweep == 0 || sweep == a.Sweep), a.Sweep, a.movedTo(dst)
			}
		}
		for _, a := range s.Accesses {
			if a.Buffer != dst.Buffer || max(a.Offset, dst.Offset) >= min(a.Offset+a.Size, dst.Offset+dst.Size) {
				continue
			}
			if inPlace = true; a.Writes || a.Sweep == 0 || a.Sweep != result.Sweep || !a.bindsSame(result) {
				return false
			}
		}
	}
	return !inPlace || hasOneWriter
}

func (a Access) bindsSame(other Access) bool {
	if a.Packed != nil && other.Packed != nil {
		return *a.Packed == *other.Packed
	}
	return a.Packed == other.Packed && a.Offset == other.Offset && a.Size == other.Size
}
