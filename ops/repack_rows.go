package ops

import "encoding/binary"

// rowRepackers each turn a row of a file's blocks into the areas that shaders/weights.glsl describes.
var rowRepackers = map[DType]func(row, blocks []byte){
	Q8_0: repackQ8, Q4_0: repackQ4, Q4_1: repackQ41, Q5_0: repackQ5, Q5_1: repackQ51, Q4_K: repackQ4K, Q5_K: repackQ5K, Q6_K: repackQ6K,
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

func repackQ41(row, blocks []byte) {
	count := len(blocks) / 20
	for i := range count {
		block, quants := (*[20]byte)(blocks[20*i:]), (*[16]byte)(row[16*i:])
		splitNibbles((*[8]byte)(quants[:]), (*[8]byte)(quants[8:]), (*[16]byte)(block[4:]))
		*(*[4]byte)(row[16*count+4*i:]) = [4]byte(block[:])
	}
}

func repackQ5(row, blocks []byte) {
	count := len(blocks) / 22
	for i := range count {
		block, quants := (*[22]byte)(blocks[22*i:]), (*[16]byte)(row[16*i:])
		splitNibbles((*[8]byte)(quants[:]), (*[8]byte)(quants[8:]), (*[16]byte)(block[6:]))
		binary.LittleEndian.PutUint32(row[16*count+4*i:], dealBits((*[4]byte)(block[2:])))
		*(*[2]byte)(row[20*count+2*i:]) = [2]byte(block[:])
	}
}

func repackQ51(row, blocks []byte) {
	count := len(blocks) / 24
	for i := range count {
		block, quants, side := (*[24]byte)(blocks[24*i:]), (*[16]byte)(row[16*i:]), (*[8]byte)(row[16*count+8*i:])
		splitNibbles((*[8]byte)(quants[:]), (*[8]byte)(quants[8:]), (*[16]byte)(block[8:]))
		*(*[4]byte)(side[:]) = [4]byte(block[:])
		binary.LittleEndian.PutUint32(side[4:], dealBits((*[4]byte)(block[4:])))
	}
}

func repackQ4K(row, blocks []byte) {
	count := len(blocks) / 144
	for i := range count {
		block := (*[144]byte)(blocks[144*i:])
		splitRunsOf32((*[128]byte)(row[128*i:]), (*[128]byte)(block[16:]))
		*(*[16]byte)(row[128*count+16*i:]) = [16]byte(block[:])
	}
}

func repackQ5K(row, blocks []byte) {
	const lowTwo, lowFour, lowSix, nextTwo = 0x03030303, 0x0f0f0f0f, 0x3f3f3f3f, 0x30303030
	count, le := len(blocks)/176, binary.LittleEndian
	for i := range count {
		block := (*[176]byte)(blocks[176*i:])
		splitRunsOf32((*[128]byte)(row[128*i:]), (*[128]byte)(block[48:]))
		splitBits((*[32]byte)(row[128*count+32*i:]), (*[32]byte)(block[16:]))

		// Each of these has a byte for four runs of 32. The last four runs keep their top bits above those of the first.
		scales, minima, late := le.Uint32(block[4:]), le.Uint32(block[8:]), le.Uint32(block[12:])
		lateScales, lateMinima := late&lowFour|scales>>2&nextTwo, late>>4&lowFour|minima>>2&nextTwo
		shared, own := (*[8]byte)(row[160*count+8*i:]), (*[8]byte)(row[168*count+8*i:])
		*(*[4]byte)(shared[:]) = [4]byte(block[:])
		le.PutUint32(shared[4:], minima>>2&lowFour|lateMinima>>2&lowFour<<4)
		le.PutUint32(own[:], scales&lowSix|minima&lowTwo<<6)
		le.PutUint32(own[4:], lateScales|lateMinima&lowTwo<<6)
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

// splitRunsOf32 parts eight runs, of which each two share 32 bytes.
func splitRunsOf32(quants, shared *[128]byte) {
	for j := range 8 {
		low := quants[j/2*32+j%2*8:]
		splitNibbles((*[8]byte)(low), (*[8]byte)(low[16:]), (*[16]byte)(shared[16*j:]))
	}
}

// splitBitPairs parts four runs of two bits, whose words go eight bytes apart.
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

// splitBits parts eight runs of 32 single bits, and gives each a word.
func splitBits(dst, shared *[32]byte) {
	const nibbles, pairs, bits = 0x0f0f0f0f0f0f0f0f, 0x3333333333333333, 0x55555555
	le := binary.LittleEndian
	a, c := exchange(le.Uint64(shared[:]), le.Uint64(shared[16:]), 4, nibbles)
	b, d := exchange(le.Uint64(shared[8:]), le.Uint64(shared[24:]), 4, nibbles)
	a, b = exchange(a, b, 2, pairs)
	c, d = exchange(c, d, 2, pairs)
	for i, two := range [...]uint64{a, b, c, d} {
		even, odd := exchange(two, two>>32, 1, bits)
		le.PutUint32(dst[8*i:], uint32(even))
		le.PutUint32(dst[8*i+4:], uint32(odd))
	}
}

// dealBits deals 32 bits to the four bytes of a word in turn.
func dealBits(bits *[4]byte) uint32 {
	return dealtBytes[bits[0]] | dealtBytes[bits[1]]<<2 | dealtBytes[bits[2]]<<4 | dealtBytes[bits[3]]<<6
}

var dealtBytes = func() (words [256]uint32) {
	for bits := range words {
		for i := range 8 {
			words[bits] |= uint32(bits>>i&1) << (i%4*8 + i/4)
		}
	}
	return words
}()

// exchange swaps the fields of b that a mask picks with those just above them in a.
func exchange(a, b uint64, width uint, mask uint64) (lower, upper uint64) {
	differing := (a>>width ^ b) & mask
	return a ^ differing<<width, b ^ differing
}
