package ops

import (
	"encoding/binary"
	"io"
	"slices"
	"sync"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/mem/transfer"
)

// repacker reads a quantised matrix in a file's layout as the device's, which shaders/weights.glsl describes.
type repacker struct {
	source                 io.ReaderAt
	repack                 func(row, blocks []byte)
	rows                   int64
	fileRowBytes, rowBytes int64
}

var rowRepackers = map[DType]func(row, blocks []byte){Q8_0: repackQ8, Q4_0: repackQ4, Q4_K: repackQ4K, Q6_K: repackQ6K}

func newRepacker(source io.ReaderAt, dtype DType, rows, columns int) repacker {
	size, _ := dtype.FileBytes(1, columns)
	return repacker{source, rowRepackers[dtype], int64(rows), size, units.RoundUp(size, packBytes)}
}

func (p repacker) size() int64 { return p.rows * p.rowBytes }

// repackBatch is how much is read at once: enough to hide a system call, and still in the cache when it is repacked.
const repackBatch = 128 * units.KiB

var repackScratch = sync.Pool{New: func() any { return new([]byte) }}

func (p repacker) ReadAt(dst []byte, offset int64) (n int, err error) {
	end := min(offset+int64(len(dst)), p.size())
	scratch, _ := repackScratch.Get().(*[]byte)
	defer repackScratch.Put(scratch)
	for offset < end {
		first := offset / p.rowBytes
		count := min(units.DivideUp(end, p.rowBytes)-first, units.DivideUp(repackBatch, p.rowBytes))
		size := int(p.rowBytes + count*p.fileRowBytes)
		*scratch = slices.Grow((*scratch)[:0], size)
		spare, batch := (*scratch)[:p.rowBytes], (*scratch)[p.rowBytes:size]
		if err := transfer.ReadFull(batch, p.source, first*p.fileRowBytes); err != nil {
			return n, err
		}
		for blocks := range slices.Chunk(batch, int(p.fileRowBytes)) {
			wanted := dst[n:][:min(p.rowBytes-offset%p.rowBytes, end-offset)]
			if len(wanted) == len(spare) {
				p.repackRow(wanted, blocks)
			} else {
				p.repackRow(spare, blocks)
				copy(wanted, spare[offset%p.rowBytes:])
			}
			n, offset = n+len(wanted), offset+int64(len(wanted))
		}
	}
	if n < len(dst) {
		return n, io.EOF
	}
	return n, nil
}

func (p repacker) repackRow(row, blocks []byte) {
	p.repack(row, blocks)
	clear(row[len(blocks):])
}

func repackQ8(row, blocks []byte) {
	count := len(blocks) / 34
	for i := range count {
		block := (*[34]byte)(blocks[34*i:])
		*(*[16]byte)(row[32*i:]) = [16]byte(block[2:])
		*(*[16]byte)(row[32*i+16:]) = [16]byte(block[18:])
		*(*[2]byte)(row[32*count+2*i:]) = [2]byte(block[:])
	}
}

func repackQ4(row, blocks []byte) {
	count := len(blocks) / 18
	for i := range count {
		block, quants := (*[18]byte)(blocks[18*i:]), (*[16]byte)(row[16*i:])
		splitNibbles((*[8]byte)(quants[:]), (*[8]byte)(quants[8:]), (*[16]byte)(block[2:]))
		*(*[2]byte)(row[16*count+2*i:]) = [2]byte(block[:])
	}
}

func repackQ4K(row, blocks []byte) {
	count := len(blocks) / 144
	for i := range count {
		block, quants := (*[144]byte)(blocks[144*i:]), (*[128]byte)(row[128*i:])
		for j := range 8 {
			low := quants[j/2*32+j%2*8:]
			splitNibbles((*[8]byte)(low), (*[8]byte)(low[16:]), (*[16]byte)(block[16+16*j:]))
		}
		*(*[16]byte)(row[128*count+16*i:]) = [16]byte(block[:])
	}
}

func repackQ6K(row, blocks []byte) {
	count := len(blocks) / 210
	for i := range count {
		block, quants, tops := (*[210]byte)(blocks[210*i:]), (*[128]byte)(row[128*i:]), (*[64]byte)(row[128*count+64*i:])
		for j := range 8 {
			low := quants[j/4*64+j%4*8:]
			splitNibbles((*[8]byte)(low), (*[8]byte)(low[32:]), (*[16]byte)(block[16*j:]))
		}
		for j := range 4 {
			splitBitPairs(tops[j/2*32+j%2*4:], (*[16]byte)(block[128+16*j:]))
		}
		*(*[16]byte)(row[192*count+16*i:]) = [16]byte(block[192:])
		*(*[2]byte)(row[208*count+2*i:]) = [2]byte(block[208:])
	}
}

// splitNibbles parts two runs of 16 values that share their bytes, and gives each the device's order.
func splitNibbles(low, high *[8]byte, shared *[16]byte) {
	const words, nibbles = 0xffffffff, 0x0f0f0f0f0f0f0f0f
	a, b := binary.LittleEndian.Uint64(shared[:]), binary.LittleEndian.Uint64(shared[8:])
	even, odd := exchange(a, b, 32, words)
	first, second := exchange(even, odd, 4, nibbles)
	binary.LittleEndian.PutUint64(low[:], first)
	binary.LittleEndian.PutUint64(high[:], second)
}

// splitBitPairs does the same for four runs of two bits, whose words go eight bytes apart.
func splitBitPairs(dst []byte, shared *[16]byte) {
	const words, nibbles, pairs = 0xffffffff, 0x0f0f0f0f0f0f0f0f, 0x3333333333333333
	a, b := exchange(binary.LittleEndian.Uint64(shared[:]), binary.LittleEndian.Uint64(shared[8:]), 4, nibbles)
	a, b = exchange(a, b, 32, words)
	a, b = exchange(a, b, 2, pairs)
	binary.LittleEndian.PutUint32(dst[24:], uint32(b>>32))
	binary.LittleEndian.PutUint32(dst[16:], uint32(a>>32))
	binary.LittleEndian.PutUint32(dst[8:], uint32(b))
	binary.LittleEndian.PutUint32(dst, uint32(a))
}

// exchange swaps the fields of b that a mask picks with those just above them in a.
func exchange(a, b uint64, width uint, mask uint64) (lower, upper uint64) {
	differing := (a>>width ^ b) & mask
	return a ^ differing<<width, b ^ differing
}
