package cluster

import (
	"math/bits"

	"github.com/scoria-gpu/scoria/internal/base/units"
)

// span is some consecutive rows.
type span struct{ first, rows int64 }

func (s span) end() int64 { return s.first + s.rows }

// nth cuts a span into parts of some rows, of which the last may be shorter.
func (s span) nth(n, rows int64) span { return span{s.first + n*rows, min(rows, s.rows-n*rows)} }

// layout cuts an index into blocks, which are what a device keeps. They do not depend on k or the queries.
// A scan then cuts each block into chunks, as its work allows.
type layout struct {
	// regions lie in order, and each begins a new block.
	regions   []span
	blockRows int64
}

// smallBlock is the size up to which a block that has grown is simply sent again.
const smallBlock = 256 * units.KiB

// newLayout keeps added rows out of the given ones' blocks, which therefore stay as they are. The added rows that fill no block
// are cut as their count is in binary, so that a scan has few blocks, and a row is sent again only a few times as others follow it.
func newLayout(c *contents, blockRows int64) layout {
	l, all := layout{blockRows: blockRows}, c.data.Rows
	var first int64
	take := func(rows int64) {
		if rows > 0 {
			l.regions, first = append(l.regions, span{first, rows}), first+rows
		}
	}
	take(c.given)
	take(units.RoundDown(all-first, blockRows))
	for (all-first)*c.data.rowBytes() > smallBlock {
		take(1 << (bits.Len64(uint64(all-first)) - 1))
	}
	take(all - first)
	return l
}

func (l layout) has(block span) bool {
	_, found := l.firstChunk(block, l.blockRows)
	return found
}

// chunksIn counts those of a region or a block.
func (l layout) chunksIn(s span, chunkRows int64) int64 {
	return s.rows/l.blockRows*units.DivideUp(l.blockRows, chunkRows) + units.DivideUp(s.rows%l.blockRows, chunkRows)
}

func (l layout) chunks(chunkRows int64) (count int64) {
	for _, region := range l.regions {
		count += l.chunksIn(region, chunkRows)
	}
	return count
}

// chunk returns the rows of a chunk, by its number, and of the block that it lies in.
func (l layout) chunk(number, chunkRows int64) (chunk, block span) {
	for _, region := range l.regions {
		if count := l.chunksIn(region, chunkRows); number >= count {
			number -= count
			continue
		}
		inBlock := units.DivideUp(l.blockRows, chunkRows)
		block = region.nth(number/inBlock, l.blockRows)
		return block.nth(number%inBlock, chunkRows), block
	}
	return span{}, span{}
}

// firstChunk returns the number of a block's first chunk, if the block is one of this layout.
func (l layout) firstChunk(block span, chunkRows int64) (number int64, found bool) {
	for _, region := range l.regions {
		if block.first < region.end() {
			before := (block.first - region.first) / l.blockRows
			return number + before*units.DivideUp(l.blockRows, chunkRows), block == region.nth(before, l.blockRows)
		}
		number += l.chunksIn(region, chunkRows)
	}
	return 0, false
}
