package ops

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/x448/float16"
)

// Quantize rounds values to Q8_0 or Q4_0 on the host, and returns the bytes that ggml would write to
// a GGUF file. Blocks of 32 values are independent, so a large matrix can be done a part at a time.
func Quantize(dtype DType, values []float32) ([]byte, error) {
	if dtype != Q8_0 && dtype != Q4_0 {
		return nil, fmt.Errorf("ops: Quantize makes q8_0 and q4_0, not %v", dtype)
	}
	size, err := dtype.fileBytes([]int{1, len(values)})
	if err != nil {
		return nil, fmt.Errorf("ops: Quantize of %d values: %w", len(values), err)
	}
	blocks := make([]byte, 0, size)
	for block := range slices.Chunk(values, dtype.block()) {
		peak := peakOf(block)
		scale, appendQuants := peak/-8, appendNibbles
		if dtype == Q8_0 {
			scale, appendQuants = float32(math.Abs(float64(peak)))/127, appendBytes
		}
		half, inverse := float16.Fromfloat32(scale), 1/scale
		if !half.IsFinite() {
			return nil, fmt.Errorf("ops: Quantize: %v cannot hold the value %v", dtype, peak)
		}
		if math.IsInf(float64(inverse), 0) {
			inverse = 0
		}
		blocks = appendQuants(binary.LittleEndian.AppendUint16(blocks, half.Bits()), block, inverse)
	}
	return blocks, nil
}

// peakOf returns a NaN if there is one, and otherwise the first value of the largest magnitude.
func peakOf(block []float32) (peak float32) {
	for _, x := range block {
		if math.Float32bits(x)<<1 > math.Float32bits(peak)<<1 {
			peak = x
		}
	}
	return peak
}

func appendBytes(dst []byte, block []float32, inverse float32) []byte {
	for _, x := range block {
		dst = append(dst, byte(int8(math.Round(float64(x*inverse)))))
	}
	return dst
}

func appendNibbles(dst []byte, block []float32, inverse float32) []byte {
	// The conversion keeps the compiler from fusing, so that every processor rounds alike.
	nibble := func(x float32) byte { return min(byte(float32(x*inverse)+8.5), 15) }
	for i, x := range block[:16] {
		dst = append(dst, nibble(x)|nibble(block[16+i])<<4)
	}
	return dst
}
