// Package tile describes bytes of a buffer that lie in evenly spaced runs, as those of a block of a matrix do.
package tile

import (
	"cmp"
	"iter"
	"slices"
	"unique"
)

// MostAxes keeps a pattern comparable, and covers any block of a tensor of eight axes.
const MostAxes = 8

// Axis repeats all that lies inside it Count times, Stride bytes apart.
type Axis struct{ Count, Stride int64 }

// Tile is Size bytes of a buffer, the first at Offset. With only those two fields set they are adjacent.
// Packed, they follow each other in the buffer's order. Tiles that are equal have the same bytes.
type Tile struct {
	Offset, Size int64
	pattern      unique.Handle[pattern]
}

type pattern struct {
	run, span int64
	rank      int
	axes      [MostAxes]Axis // the innermost first
}

// Of returns the tile of an element that is repeated along some axes, in any order.
// It reports false if their repeats interleave, or if they are too many.
func Of(offset, elementBytes int64, axes []Axis) (Tile, bool) {
	p, size := pattern{run: elementBytes, span: elementBytes}, elementBytes
	for _, a := range slices.SortedFunc(slices.Values(axes), func(a, b Axis) int { return cmp.Compare(a.Stride, b.Stride) }) {
		last := &p.axes[max(p.rank-1, 0)]
		switch {
		case a.Count == 1 || a.Stride == 0:
			continue
		case a.Stride < p.span || p.rank == MostAxes:
			return Tile{}, false
		case p.rank == 0 && a.Stride == p.run:
			p.run *= a.Count
		case a.Stride == last.Count*last.Stride:
			last.Count *= a.Count
		default:
			p.axes[p.rank], p.rank = a, p.rank+1
		}
		p.span, size = p.span+(a.Count-1)*a.Stride, size*a.Count
	}
	if p.rank == 0 {
		return Tile{Offset: offset, Size: size}, true
	}
	return Tile{offset, size, unique.Make(p)}, true
}

// HasGaps reports whether the bytes are several runs.
func (t Tile) HasGaps() bool { return t.pattern != unique.Handle[pattern]{} }

func (t Tile) shape() pattern {
	if t.HasGaps() {
		return t.pattern.Value()
	}
	return pattern{run: t.Size, span: t.Size}
}

// Run is the bytes in each run.
func (t Tile) Run() int64 { return t.shape().run }

// End is the offset after the last byte.
func (t Tile) End() int64 {
	if t.HasGaps() {
		return t.Offset + t.shape().span
	}
	return t.Offset + t.Size
}

// Shifted returns the same pattern further on in the buffer.
func (t Tile) Shifted(by int64) Tile {
	t.Offset += by
	return t
}

// Runs yields the offset in the buffer and the length of each run that makes up size packed bytes from a first.
func (t Tile) Runs(first, size int64) iter.Seq2[int64, int64] {
	return func(yield func(offset, length int64) bool) {
		if size == 0 {
			return
		}
		p := t.shape()
		var index [MostAxes]int64
		start, skipped, rest := t.Offset, first%p.run, first/p.run
		for i, a := range p.axes[:p.rank] {
			index[i], rest = rest%a.Count, rest/a.Count
			start += index[i] * a.Stride
		}
		for left := size; left > 0; skipped = 0 {
			length := min(p.run-skipped, left)
			if left -= length; !yield(start+skipped, length) {
				return
			}
			for i := range p.rank {
				a := p.axes[i]
				if index[i], start = index[i]+1, start+a.Stride; index[i] < a.Count {
					break
				}
				index[i], start = 0, start-a.Count*a.Stride
			}
		}
	}
}

// Overlaps reports whether two tiles may share a byte. It is exact for blocks of one array.
func (t Tile) Overlaps(other Tile) bool {
	if max(t.Offset, other.Offset) >= min(t.End(), other.End()) {
		return false
	}
	return t.shape().meets(other.shape(), other.Offset-t.Offset)
}

// meets takes the outermost axis off both patterns, of which the second starts some bytes after the first.
func (p pattern) meets(other pattern, distance int64) bool {
	if distance >= p.span || -distance >= other.span {
		return false
	}
	stride := max(p.outermost().Stride, other.outermost().Stride)
	a, aCount := p.inside(stride)
	b, bCount := other.inside(stride)
	if a.span > stride || b.span > stride {
		return true
	}
	// What is inside spans at most a stride, so only the nearest repeats can meet.
	for steps := distance/stride - 1; steps <= distance/stride+1; steps++ {
		if steps < aCount && -steps < bCount && a.meets(b, distance-steps*stride) {
			return true
		}
	}
	return false
}

func (p pattern) outermost() Axis { return p.axes[max(p.rank-1, 0)] }

func (p pattern) inside(stride int64) (inner pattern, count int64) {
	a := p.outermost()
	if p.rank == 0 || a.Stride != stride {
		return p, 1
	}
	p.rank--
	p.axes[p.rank], p.span = Axis{}, p.span-(a.Count-1)*stride
	return p, a.Count
}
