// Package tlsf is a two-level segregated-fit allocator over any number of blocks.
// It deals in abstract units and touches no memory. Allocating and freeing take
// constant time, a span is exactly as large as was asked, and free neighbours merge at once.
package tlsf

import "math/bits"

const (
	subBits = 5
	subBins = 1 << subBits // each power of two is cut into this many bins
	levels  = 64 - subBits
	// ownBinTries bounds the search among free spans that may be a little too small.
	ownBinTries = 16
)

// Span is a range of a block, in use or free.
type Span[B any] struct {
	Block        B
	Offset, Size int64

	free           bool
	before, after  *Span[B] // neighbours in the block
	previous, next *Span[B] // neighbours in the bin
}

// Whole reports whether the span covers its block.
func (s *Span[B]) Whole() bool { return s.before == nil && s.after == nil }

// Allocator hands out spans. The zero value is ready and has no blocks.
type Allocator[B any] struct {
	usedLevels uint64
	usedBins   [levels]uint32
	bins       [levels][subBins]*Span[B]
	spare      *Span[B] // unused nodes, so that a warm allocator makes no garbage
}

func binOf(size int64) (level, bin int) {
	if size < subBins {
		return 0, int(size)
	}
	level = bits.Len64(uint64(size)) - subBits
	return level, int(size>>(level-1)) - subBins
}

// AddBlock makes a block available, as one free span.
func (a *Allocator[B]) AddBlock(block B, size int64) *Span[B] {
	s := a.newSpan(block, 0, size)
	a.link(s)
	return s
}

// RemoveBlock withdraws a block, given the free span that covers it.
func (a *Allocator[B]) RemoveBlock(whole *Span[B]) {
	a.unlink(whole)
	a.recycle(whole)
}

// Alloc returns a span of a positive size, or nil.
func (a *Allocator[B]) Alloc(size int64) *Span[B] {
	s := a.find(size)
	if s == nil {
		return nil
	}
	a.unlink(s)
	if s.Size > size {
		rest := a.newSpan(s.Block, s.Offset+size, s.Size-size)
		rest.before, rest.after = s, s.after
		if s.after != nil {
			s.after.before = rest
		}
		s.after, s.Size = rest, size
		a.link(rest)
	}
	return s
}

// find looks in the request's own bin first, so that a freed span serves the
// next request of its size, and then takes any span of a larger bin.
func (a *Allocator[B]) find(size int64) *Span[B] {
	level, bin := binOf(size)
	for s, tries := a.bins[level][bin], 0; s != nil && tries < ownBinTries; s, tries = s.next, tries+1 {
		if s.Size >= size {
			return s
		}
	}
	larger := a.usedBins[level] &^ (2<<bin - 1)
	if larger == 0 {
		higher := a.usedLevels &^ (2<<level - 1)
		if higher == 0 {
			return nil
		}
		level = bits.TrailingZeros64(higher)
		larger = a.usedBins[level]
	}
	return a.bins[level][bits.TrailingZeros32(larger)]
}

// Free takes a span back and returns the free span that it became part of.
func (a *Allocator[B]) Free(s *Span[B]) *Span[B] {
	if s.after != nil && s.after.free {
		a.unlink(s.after)
		a.absorbNext(s)
	}
	if s.before != nil && s.before.free {
		s = s.before
		a.unlink(s)
		a.absorbNext(s)
	}
	a.link(s)
	return s
}

func (a *Allocator[B]) absorbNext(s *Span[B]) {
	gone := s.after
	s.Size, s.after = s.Size+gone.Size, gone.after
	if s.after != nil {
		s.after.before = s
	}
	a.recycle(gone)
}

func (a *Allocator[B]) link(s *Span[B]) {
	level, bin := binOf(s.Size)
	s.free, s.previous, s.next = true, nil, a.bins[level][bin]
	if s.next != nil {
		s.next.previous = s
	}
	a.bins[level][bin] = s
	a.usedBins[level] |= 1 << bin
	a.usedLevels |= 1 << level
}

func (a *Allocator[B]) unlink(s *Span[B]) {
	s.free = false
	if s.next != nil {
		s.next.previous = s.previous
	}
	if s.previous != nil {
		s.previous.next = s.next
		return
	}
	level, bin := binOf(s.Size)
	if a.bins[level][bin] = s.next; s.next == nil {
		if a.usedBins[level] &^= 1 << bin; a.usedBins[level] == 0 {
			a.usedLevels &^= 1 << level
		}
	}
}

func (a *Allocator[B]) newSpan(block B, offset, size int64) *Span[B] {
	s := a.spare
	if s == nil {
		s = new(Span[B])
	}
	a.spare = s.next
	*s = Span[B]{Block: block, Offset: offset, Size: size}
	return s
}

func (a *Allocator[B]) recycle(s *Span[B]) {
	*s = Span[B]{next: a.spare}
	a.spare = s
}

// LargestFree returns the size of the largest free span.
func (a *Allocator[B]) LargestFree() (size int64) {
	if a.usedLevels == 0 {
		return 0
	}
	level := bits.Len64(a.usedLevels) - 1
	for s := a.bins[level][bits.Len32(a.usedBins[level])-1]; s != nil; s = s.next {
		size = max(size, s.Size)
	}
	return size
}
