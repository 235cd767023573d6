package ops

import (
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
