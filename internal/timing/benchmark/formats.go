package benchmark

import (
	"encoding/binary"
	"math"

	"github.com/x448/float16"

	"github.com/scoria-gpu/scoria/ops"
)

// format is how a file holds a block of values.
type format struct {
	values, bytes int
	decode        func(block []byte, i int) float64
	// encode makes a plain value from random bits.
	encode func(block []byte, bits uint64, spread int)
	// A quantised block is random but for the half floats at scales, which are about scale.
	scales []int
	scale  float32
}

var le = binary.LittleEndian

// unit turns random bits into a number from -0.5 up to 0.5.
func unit(bits uint64) float32 { return float32(bits>>40)/(1<<24) - 0.5 }

func half(b []byte) float64 { return float64(float16.Frombits(le.Uint16(b)).Float32()) }

func putHalf(b []byte, value float32) { le.PutUint16(b, float16.Fromfloat32(value).Bits()) }

var formats = map[ops.DType]*format{
	ops.F32: {
		values: 1, bytes: 4,
		decode: func(b []byte, _ int) float64 { return float64(math.Float32frombits(le.Uint32(b))) },
		encode: func(b []byte, bits uint64, spread int) { le.PutUint32(b, math.Float32bits(unit(bits)*float32(spread))) },
	},
	ops.F16: {
		values: 1, bytes: 2,
		decode: func(b []byte, _ int) float64 { return half(b) },
		encode: func(b []byte, bits uint64, spread int) { putHalf(b, unit(bits)*float32(spread)) },
	},
	ops.BF16: {
		values: 1, bytes: 2,
		decode: func(b []byte, _ int) float64 { return float64(math.Float32frombits(uint32(le.Uint16(b)) << 16)) },
		encode: func(b []byte, bits uint64, spread int) {
			le.PutUint16(b, uint16(math.Float32bits(unit(bits)*float32(spread))>>16))
		},
	},
	ops.U32: {
		values: 1, bytes: 4,
		decode: func(b []byte, _ int) float64 { return float64(le.Uint32(b)) },
		encode: func(b []byte, bits uint64, spread int) { le.PutUint32(b, uint32(bits%uint64(spread))) },
	},
	ops.Bool: {
		values: 1, bytes: 1,
		decode: func(b []byte, _ int) float64 { return float64(b[0]) },
		encode: func(b []byte, bits uint64, _ int) { b[0] = byte(bits & 1) },
	},
	ops.Q8_0: {
		values: 32, bytes: 34, scales: []int{0}, scale: 0x1p-8,
		decode: func(b []byte, i int) float64 { return half(b) * float64(int8(b[2+i])) },
	},
	ops.Q4_0: {
		values: 32, bytes: 18, scales: []int{0}, scale: 0x1p-4,
		decode: func(b []byte, i int) float64 { return half(b) * (nibble(b[2:], i) - 8) },
	},
	ops.Q4_1: {
		values: 32, bytes: 20, scales: []int{0, 2}, scale: 0x1p-5,
		decode: func(b []byte, i int) float64 { return half(b)*nibble(b[4:], i) + half(b[2:]) },
	},
	ops.Q5_0: {
		values: 32, bytes: 22, scales: []int{0}, scale: 0x1p-5,
		decode: func(b []byte, i int) float64 { return half(b) * (fiveBits(b[2:], i) - 16) },
	},
	ops.Q5_1: {
		values: 32, bytes: 24, scales: []int{0, 2}, scale: 0x1p-6,
		decode: func(b []byte, i int) float64 { return half(b)*fiveBits(b[4:], i) + half(b[2:]) },
	},
	ops.Q4_K: {values: 256, bytes: 144, scales: []int{0, 2}, scale: 0x1p-10, decode: decodeQ4K},
	ops.Q5_K: {values: 256, bytes: 176, scales: []int{0, 2}, scale: 0x1p-11, decode: decodeQ5K},
	ops.Q6_K: {values: 256, bytes: 210, scales: []int{208}, scale: 0x1p-13, decode: decodeQ6K},
}

// nibble reads one of 32 from 16 bytes.
func nibble(b []byte, i int) float64 { return float64(b[i%16] >> (i / 16 * 4) & 15) }

// fiveBits reads one of 32 from a word of top bits and the nibbles after it.
func fiveBits(b []byte, i int) float64 { return float64(le.Uint32(b)>>i&1<<4) + nibble(b[4:], i) }

func decodeQ4K(b []byte, i int) float64 { return decodeRun(b, b[16:], 0, i) }

func decodeQ5K(b []byte, i int) float64 { return decodeRun(b, b[48:], b[16+i%32]>>(i/32)&1, i) }

// decodeRun reads from eight runs of 32 values, each with a six-bit scale and minimum.
func decodeRun(b, nibbles []byte, topBit byte, i int) float64 {
	run, packed := i/32, b[4:16]
	scale, minimum := packed[run%4]&63, packed[run%4+4]&63
	if run >= 4 {
		scale, minimum = packed[run+4]&15|packed[run-4]>>6<<4, packed[run+4]>>4|packed[run]>>6<<4
	}
	quant := topBit<<4 | nibbles[run/2*32+i%32]>>(run%2*4)&15
	return half(b)*float64(scale)*float64(quant) - half(b[2:])*float64(minimum)
}

// decodeQ6K reads two halves of four runs of 32 values, whose low four bits and high two lie apart.
func decodeQ6K(b []byte, i int) float64 {
	part, run := i/128, i%128/32
	low := b[part*64+i%64] >> (run / 2 * 4) & 15
	high := b[128+part*32+i%32] >> (run * 2) & 3
	return half(b[208:]) * float64(int8(b[192+i/16])) * (float64(high<<4|low) - 32)
}
