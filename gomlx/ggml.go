package gomlx

import (
	"github.com/gomlx/compute"

	"github.com/scoria-gpu/scoria/ops"
)

var tunedFormats = map[compute.GGMLQuantType]ops.DType{
	compute.GGMLQ4_0: ops.Q4_0, compute.GGMLQ4_1: ops.Q4_1, compute.GGMLQ5_0: ops.Q5_0, compute.GGMLQ5_1: ops.Q5_1, compute.GGMLQ8_0: ops.Q8_0,
	compute.GGMLQ4_K: ops.Q4_K, compute.GGMLQ5_K: ops.Q5_K, compute.GGMLQ6_K: ops.Q6_K,
}

// tunedWeights takes only a constant, because the kernels' layout is made on the host.
func (e *emitter) tunedWeights(v *value, q quantisation) (_ tensor, isTuned bool) {
	dtype, isTuned := tunedFormats[q.GGMLType]
	if !isTuned || q.Scheme != compute.QuantGGML || v.constant == nil {
		return tensor{}, false
	}
	return e.weights(v.constant, dtype, v.shape.Dim(0), v.shape.Dim(1)/q.GGMLType.BytesPerBlock()*q.GGMLType.ValuesPerBlock()), true
}

// block reads the fields of all blocks at once. Each result is [blocks, numbers].
type block struct {
	*emitter
	bytes tensor
	count int
}

// float is one of a type at a byte.
func (b block) float(dtype ops.DType, at int) tensor {
	return b.cast(ops.Bitcast(b.r, b.bytes.Slice(1, at, at+bytesOf(dtype)), dtype), ops.F32).Reshape(b.count, 1)
}

func (b block) signed(at, count int) tensor {
	return b.cast(ops.Bitcast(b.r, b.bytes.Slice(1, at, at+count), ops.I8), ops.F32)
}

// planes splits some bytes into numbers of some bits. Each run of bytes gives the lowest bits of all, then the next, and so on.
func (b block) planes(at, bytes, run, bits int) tensor {
	runs := b.bytes.Slice(1, at, at+bytes).Reshape(b.count, bytes/run, 1, run)
	shifted := ops.ShiftRight(b.r, runs, b.times(ops.Iota(b.r, ops.U8, 0, 8/bits, 1), float64(bits)))
	return b.cast(ops.BitwiseAnd(b.r, shifted, b.number(shifted, float64(int(1)<<bits-1))), ops.F32).Reshape(b.count, -1)
}

// joined puts high bits above so many low ones.
func (b block) joined(low, high tensor, bits int) tensor {
	return b.add(low, b.times(high, float64(int(1)<<bits)))
}

// scaled multiplies each of some equal parts of the numbers by its scale, and subtracts its offset if there is one.
func (b block) scaled(numbers, scales, offsets tensor) tensor {
	parts := product(scales.Shape()) / b.count
	result := b.mul(numbers.Reshape(b.count, parts, -1), scales.Reshape(b.count, parts, 1))
	if isAbsent(offsets) {
		return result
	}
	return b.sub(result, offsets.Reshape(b.count, parts, 1))
}

// sixBits are the eight scales, or minima, of Q4_K and Q5_K, times their factor.
func (b block) sixBits(which int) tensor {
	quarters := b.planes(4+4*which, 4, 4, 2)
	top, first := quarters.Slice(1, 12, 16), b.cast(b.bytes.Slice(1, 4+4*which, 8+4*which), ops.F32)
	later := b.joined(b.planes(12, 4, 4, 4).Slice(1, 4*which, 4*which+4), top, 4)
	return b.mul(ops.Concat(b.r, 1, b.sub(first, b.times(top, 64)), later), b.float(ops.F16, 2*which))
}

// decodedBlocks takes rows of bytes in any of GGML's formats, and gives rows of F32.
func (e *emitter) decodedBlocks(rows tensor, format compute.GGMLQuantType) tensor {
	count := product(rows.Shape()) / format.BytesPerBlock()
	b := block{e, e.reshape(rows, count, format.BytesPerBlock()), count}
	return e.reshape(b.decoded(format), rows.Shape()[0], -1)
}

func (b block) decoded(format compute.GGMLQuantType) tensor {
	half, none := func(at int) tensor { return b.float(ops.F16, at) }, tensor{}
	switch format {
	case compute.GGMLQ8_0:
		return b.mul(b.signed(2, 32), half(0))
	case compute.GGMLQ8_K:
		return b.mul(b.signed(4, 256), b.float(ops.F32, 0))
	case compute.GGMLQ4_0:
		return b.mul(b.plus(b.planes(2, 16, 16, 4), -8), half(0))
	case compute.GGMLQ4_1:
		return b.add(b.mul(b.planes(4, 16, 16, 4), half(0)), half(2))
	case compute.GGMLQ5_0:
		return b.mul(b.plus(b.joined(b.planes(6, 16, 16, 4), b.planes(2, 4, 1, 1), 4), -16), half(0))
	case compute.GGMLQ5_1:
		return b.add(b.mul(b.joined(b.planes(8, 16, 16, 4), b.planes(4, 4, 1, 1), 4), half(0)), half(2))
	case compute.GGMLIQ4NL:
		return b.mul(b.lookedUp(compute.IQ4NLLookupTable, b.cast(b.planes(2, 16, 16, 4), ops.U8)), half(0))
	case compute.GGMLQ2_K:
		both := b.planes(0, 16, 16, 4)
		return b.scaled(b.planes(16, 64, 32, 2), b.mul(both.Slice(1, 0, 16), half(80)), b.mul(both.Slice(1, 16, 32), half(82)))
	case compute.GGMLQ3_K:
		scales := b.plus(b.joined(b.planes(96, 8, 8, 4), b.planes(104, 4, 4, 2), 4), -32)
		return b.scaled(b.plus(b.joined(b.planes(32, 64, 32, 2), b.planes(0, 32, 32, 1), 2), -4), b.mul(scales, half(108)), none)
	case compute.GGMLQ4_K:
		return b.scaled(b.planes(16, 128, 32, 4), b.sixBits(0), b.sixBits(1))
	case compute.GGMLQ5_K:
		return b.scaled(b.joined(b.planes(48, 128, 32, 4), b.planes(16, 32, 32, 1), 4), b.sixBits(0), b.sixBits(1))
	case compute.GGMLQ6_K:
		return b.scaled(b.plus(b.joined(b.planes(0, 128, 64, 4), b.planes(128, 64, 32, 2), 4), -32), b.mul(b.signed(192, 16), half(208)), none)
	}
	b.r.Fail(notImplemented("the format %v", format))
	return b.bytes
}
