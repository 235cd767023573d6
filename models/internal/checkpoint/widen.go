package checkpoint

import (
	"encoding/binary"
	"io"
)

// q5_0 is what llama.cpp puts in a Q4_K_M file where rows are too short for Q4_K. Its blocks
// have a scale and 32 integers as Q8_0's do, so it is read as that type, which loses nothing.
const q5_0 Type = "Q5_0"

// widened returns a Q5_0 tensor as Q8_0.
func (t Tensor) widened() Tensor {
	_, narrowBytes := q5_0.Block()
	_, wideBytes := Q8_0.Block()
	t.Type, t.Data = Q8_0, io.NewSectionReader(widener{t.Data}, 0, t.Data.Size()/int64(narrowBytes)*int64(wideBytes))
	return t
}

type widener struct{ narrow io.ReaderAt }

func (w widener) ReadAt(dst []byte, offset int64) (n int, err error) {
	const narrowBytes, wideBytes, blocksAtOnce = 22, 34, 2048
	block, skip := offset/wideBytes, int(offset%wideBytes)
	left := (skip + len(dst) + wideBytes - 1) / wideBytes
	buffer := make([]byte, min(left, blocksAtOnce)*narrowBytes)
	for ; left > 0; left, block = left-blocksAtOnce, block+blocksAtOnce {
		narrow := buffer[:min(left, blocksAtOnce)*narrowBytes]
		if got, err := w.narrow.ReadAt(narrow, block*narrowBytes); got < len(narrow) {
			return n, err
		}
		for ; len(narrow) > 0; narrow, skip = narrow[narrowBytes:], 0 {
			// After the scale come the fifth bits, then the low four of values i and i+16 in byte i.
			wide, fifth := [wideBytes]byte{narrow[0], narrow[1]}, binary.LittleEndian.Uint32(narrow[2:])
			for i, low := range narrow[6:narrowBytes] {
				wide[2+i] = (low&15 | byte(fifth>>i&1)<<4) - 16
				wide[18+i] = (low>>4 | byte(fifth>>(16+i)&1)<<4) - 16
			}
			n += copy(dst[n:], wide[skip:])
		}
	}
	return n, nil
}
