package ops

import (
	"fmt"
	"math/bits"
	"slices"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/kernel/sorting"
	"github.com/scoria-gpu/scoria/pipeline"
)

// Compact moves what a mask keeps of x to the front, in order. The mask is Bool or an integer of up to 32 bits, and keeps where it is
// not zero. Its shape is the first axes of x: all of them to keep elements, or fewer to keep rows. In kept those axes are
// one, with room for everything, and zeros follow what was kept. The count of that is a U32 scalar, which stays on the device.
func Compact(r *pipeline.Recorder, x, mask Tensor) (kept, count Tensor) {
	kept = operation(r, "Compact", []Tensor{x, mask}, func() (Tensor, error) {
		rank := len(mask.shape)
		rows, _ := countElements(mask.shape)
		switch {
		case mask.dtype != Bool && (!mask.dtype.isInteger() || mask.dtype.bytes() > wordBytes):
			return Tensor{}, fmt.Errorf("the mask is %v, not bool or an integer of up to 32 bits", mask.dtype)
		case rank > len(x.shape) || !slices.Equal(mask.shape, x.shape[:rank]):
			return Tensor{}, fmt.Errorf("the mask's shape is not the first axes of %v", x.shape)
		case rows > longestSorted:
			return Tensor{}, fmt.Errorf("the mask has %d elements, and may have %d", rows, longestSorted)
		}
		kept, err := newResult(r, "Compact", x.dtype, slices.Concat([]int{int(rows)}, x.shape[rank:])...)
		if err != nil {
			return Tensor{}, err
		}
		if count = newTemporary(r, "Compact's count", U32); rows == 0 {
			r.Zero(count)
			return kept, nil
		}
		c := compaction{mask: asBitLines(packed(r, mask).Reshape(1, 1, -1)), count: count}
		if !x.isEmpty() {
			c.source, c.target = asBitRows(r, x, int(rows)), asBitRows(r, kept, int(rows))
			c.widen()
		}
		r.Split(c.record)
		return kept, nil
	})
	if kept.err != nil {
		return kept, kept
	}
	return kept, count
}

// asBitRows views a tensor, or a copy, as a matrix whose columns are bit lines.
func asBitRows(r *pipeline.Recorder, t Tensor, rows int) Tensor {
	if t.Reshape(rows, -1).err != nil {
		t = packed(r, t)
	}
	return asBitLines(t.Reshape(1, rows, -1).T())
}

// compaction works in blocks of rows. Each block puts what it keeps into a ring of its own length, where row i of the
// result is at i modulo that length. One ring is the result. Of several, each slot is then joined across the rings.
// So the rows cross the link twice, although the planner cannot know where they will go.
type compaction struct {
	// The source and the target are absent if the rows are empty.
	mask, source, target, count Tensor

	kernel                     sortKernel
	tileRows, blockRows, tiles int // tiles in a block
}

func (c compaction) rows() int   { return c.mask.shape[bitsAlong] }
func (c compaction) blocks() int { return units.DivideUp(c.rows(), c.blockRows) }

// widen takes narrow rows as words if they are that, which saves the atomics.
func (c *compaction) widen() {
	inWord, s := wordBytes/c.source.dtype.bytes(), c.source
	if inWord == 1 || s.strides[bitsInner] != 1 || s.offset%wordBytes != 0 || !isAlignedTo(int(inWord), 0, int64(s.shape[bitsInner]), s.strides[bitsAlong]) {
		return
	}
	for _, t := range []*Tensor{&c.source, &c.target} {
		t.dtype = U32
		t.shape[bitsInner] /= int(inWord)
		t.strides[bitsAlong] /= inWord
	}
}

// rowsInBlock is how many a step has room for.
func (c compaction) rowsInBlock(limit pipeline.Limit) int64 {
	// A tile may have part of each row, but short runs would be slow to move.
	const leastRun, leastRoom = 256, 4 << 10
	rowBytes := c.mask.dtype.bytes()
	for _, t := range slices.DeleteFunc([]Tensor{c.source, c.target}, Tensor.isAbsent) {
		span := t.strides[bitsAlong] * t.dtype.bytes()
		if t.comesInTiles(limit) {
			span = min(int64(t.shape[bitsInner]*t.elementWords())*t.dtype.bytes(), leastRun)
		}
		rowBytes = max(rowBytes, span)
	}
	return max(max(roomForOne(limit), leastRoom)/rowBytes, 1)
}

func (c compaction) record(r *pipeline.Recorder, limit pipeline.Limit) {
	var ok bool
	if c.kernel, ok = sorting.Compact.ChooseFirst(r, "all"); !ok {
		return
	}
	c.tileRows, c.blockRows = c.kernel.Tile.Size(), c.rows()
	if most := c.rowsInBlock(limit); most < int64(c.rows()) {
		c.tileRows = min(c.tileRows, powerOfTwoFrom(int(most)+1)/2)
		c.blockRows = units.RoundDown(int(most), c.tileRows)
	}
	if c.tiles = units.DivideUp(c.blockRows, c.tileRows); !affordsSteps(r, 3*float64(c.blocks()), c.mask) {
		return
	}
	starts := c.findStarts(r)
	if r.Err() != nil {
		return
	}
	r.Copy(c.count, starts.Slice(0, starts.shape[0]-1, starts.shape[0]))
	switch {
	case c.source.isAbsent():
	case c.blocks() == 1:
		r.Zero(c.target.buffer)
		c.fillRing(r, 0, starts, c.target)
	default:
		c.joinBlocks(r, starts)
	}
}

// compactParams are the push constants of shaders/compact.comp.
type compactParams struct {
	Rows, Columns, Ring        uint32
	TileRows, Tiles, WidthBits uint32
	FirstCount                 uint32
	Mask, Source, Target       bitPlace
}

func (c compaction) inBlock(t Tensor, block int) Tensor {
	first := block * c.blockRows
	return t.Slice(bitsAlong, first, first+min(c.blockRows, c.rows()-first))
}

func (c compaction) params(mask Tensor) compactParams {
	rows := mask.shape[bitsAlong]
	return compactParams{Rows: uint32(rows), Columns: 1, Ring: uint32(c.blockRows), TileRows: uint32(c.tileRows), Tiles: uint32(units.DivideUp(rows, c.tileRows))}
}

// findStarts returns the row of the result at which each tile starts, and last the count.
func (c compaction) findStarts(r *pipeline.Recorder) Tensor {
	counts := newTemporary(r, "counts of kept rows", U32, 1+c.blocks()*c.tiles)
	r.Zero(counts)
	for block := range c.blocks() {
		mask := c.inBlock(c.mask, block)
		params := c.params(mask)
		maskBytes, place := bindBitLines(r, mask)
		countBytes, first := bindSpan(r, counts.Slice(0, 1+block*c.tiles, 1+(block+1)*c.tiles))
		params.Mask, params.FirstCount = place, first
		r.Dispatch(sorting.MaskCounter(c.kernel).Load(r, c.kernel.Tile.Invocations, c.kernel.Tile.Items),
			pipeline.Groups(int(params.Tiles), 1, 1), params, maskBytes, countBytes)
	}
	return PrefixSum(r, counts, 0)
}

func (c compaction) constants() []int {
	return []int{c.kernel.Tile.Invocations, c.kernel.Tile.Items, c.target.elementWords(), oneIf(c.target.sharesWords())}
}

func (c compaction) fillRing(r *pipeline.Recorder, block int, starts, ring Tensor) {
	const mostColumns = 64 // for one workgroup
	mask, source := c.inBlock(c.mask, block), c.inBlock(c.source, block)
	starts = starts.Slice(0, block*c.tiles, (block+1)*c.tiles)
	operands := []Tensor{source, ring, mask.Broadcast(1, source.shape[bitsInner], mask.shape[bitsAlong], 1)}
	splitTiles(r, bitsAlong, operands, func(r *pipeline.Recorder, parts []Tensor, _ []int) {
		params, columns := c.params(mask), parts[0].shape[bitsInner]
		params.Columns, params.WidthBits = uint32(columns), uint32(bits.Len(uint(min(columns, mostColumns)-1)))
		maskBytes, maskPlace := bindBitLines(r, mask)
		startBytes, first := bindSpan(r, starts)
		sourceBytes, sourcePlace := bindBitLines(r, parts[0])
		ringBytes, ringPlace := bindBitLines(r, parts[1])
		params.Mask, params.FirstCount, params.Source, params.Target = maskPlace, first, sourcePlace, ringPlace
		r.Dispatch(c.kernel.Load(r, c.constants()...), pipeline.Groups(int(params.Tiles)*units.DivideUp(columns, mostColumns), 1, 1),
			params, maskBytes, startBytes, sourceBytes, ringBytes)
	})
}

// compactJoinParams are the push constants of shaders/compact_join.comp.
type compactJoinParams struct {
	Columns, Slots, Turns, Blocks uint32
	Ring, FirstRow                uint32
	FirstStart, IsLast            uint32
	Source, Target                bitPlace
}

func (c compaction) joinBlocks(r *pipeline.Recorder, starts Tensor) {
	columns, words := c.target.shape[bitsInner], c.target.elementWords()
	rings := newTemporary(r, "the kept rows of each block", c.target.dtype, c.blocks(), c.blockRows, columns, words)
	for block := 0; block < c.blocks() && r.Err() == nil; block++ {
		c.fillRing(r, block, starts, rings.Slice(0, block, block+1).Transpose(1, 2))
	}
	starts.shape, starts.strides = []int{c.blocks() + 1}, []int64{int64(c.tiles)}
	starts = packed(r, starts)

	// The last turn round the ring may not be whole.
	rows, whole := c.target.Transpose(bitsInner, bitsAlong), units.RoundDown(c.rows(), c.blockRows)
	c.join(r, starts, rings, rows.Slice(1, 0, whole).Reshape(-1, c.blockRows, columns, words), 0)
	c.join(r, starts, rings.Slice(1, 0, c.rows()-whole), rows.Slice(1, whole, c.rows()), whole)
}

// join takes rings by block, slot and column, and rows of the result by turn, slot and column.
func (c compaction) join(r *pipeline.Recorder, starts, rings, rows Tensor, firstRow int) {
	const turnAxis, blockAxis = 2, 3
	if r.Err() != nil {
		return
	}
	bySlot := func(t Tensor) Tensor { return t.Transpose(0, 1).Transpose(1, 2) }
	operands := []Tensor{bySlot(rings).repeated(turnAxis, rows.shape[0]), bySlot(rows).repeated(blockAxis, c.blocks())}
	operands = append(operands, starts.Slice(0, 0, c.blocks()).spread(operands[0].shape[:blockAxis+1]))
	splitTiles(r, blockAxis+1, operands, func(r *pipeline.Recorder, parts []Tensor, start []int) {
		n, source, target := parts[0].shape, parts[0].unrepeated(turnAxis), parts[1].unrepeated(blockAxis)
		endBlock := start[blockAxis] + n[blockAxis]
		startBytes, first := bindSpan(r, starts.Slice(0, start[blockAxis], endBlock+1))
		sourceBytes, sourcePlace := bindBitLines(r, source)
		targetBytes, targetPlace := bindBitLines(r, target)
		written := asResult(target, targetBytes)
		written.Overwrites = written.Overwrites && n[blockAxis] == c.blocks()
		r.Dispatch(sorting.BlockJoiner(c.kernel).Load(r, c.constants()...), pipeline.Items(n[0]*n[1]*n[turnAxis]), compactJoinParams{
			Slots: uint32(n[0]), Columns: uint32(n[1]), Turns: uint32(n[turnAxis]), Blocks: uint32(n[blockAxis]),
			Ring: uint32(c.blockRows), FirstRow: uint32(firstRow + start[turnAxis]*c.blockRows + start[0]),
			FirstStart: first, IsLast: uint32(oneIf(endBlock == c.blocks())), Source: sourcePlace, Target: targetPlace,
		}, startBytes, sourceBytes, written)
	})
}
