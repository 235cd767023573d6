package ops

import (
	"math/bits"
	"slices"

	"github.com/scoria-gpu/scoria/internal/exec/plan"
	"github.com/scoria-gpu/scoria/internal/kernel/dtype"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
)

// The kernels that include shaders/bits.glsl see an operand as bit lines: unsigned
// integers with two axes that count the lines, one along them, and one for the words of a wide element.
const bitsOuter, bitsInner, bitsAlong, bitsWords = 0, 1, 2, 3

// asBitLines views a tensor of three axes, the last along its lines.
func asBitLines(t Tensor) Tensor {
	words := max(t.dtype.bytes()/wordBytes, 1)
	return Tensor{
		buffer: t.buffer, offset: t.offset, recorder: t.recorder, err: t.err,
		dtype:   DType(dtype.Of(t.dtype.bytes()/words, false)),
		shape:   append(t.Shape(), int(words)),
		strides: []int64{t.strides[0] * words, t.strides[1] * words, t.strides[2] * words, 1},
	}
}

// bitLinesAlong views a tensor that is not empty along an axis, or a copy if its other axes lie too unevenly.
func bitLinesAlong(r *pipeline.Recorder, t Tensor, axis int) Tensor {
	before, _ := countElements(t.shape[:axis])
	after, _ := countElements(t.shape[axis+1:])
	shape := []int{int(before), t.shape[axis], int(after)}
	if t.Reshape(shape...).err != nil {
		t = packed(r, t)
	}
	if t = t.Reshape(shape...).T(); after == 1 {
		t = t.Transpose(bitsOuter, bitsInner) // which spares the kernels a division
	}
	return asBitLines(t)
}

func (t Tensor) bitLineCount() int { return t.shape[bitsOuter] * t.shape[bitsInner] }

// elementWords is zero for a tensor that is absent.
func (t Tensor) elementWords() int {
	if t.isAbsent() {
		return 0
	}
	return t.shape[bitsWords]
}

func (t Tensor) sharesWords() bool { return t.isGiven() && t.dtype.bytes() < wordBytes }

// comesInTiles tells whether splitTiles brings the parts of an operand to the device without their gaps.
func (t Tensor) comesInTiles(limit pipeline.Limit) bool {
	return plan.Limit(limit).IsPaged() && t.Range().Size > limit.View && t.canBePacked()
}

// roomForOne is the bytes of an operand that a step reads, beside as many that it writes and as many that wait. It leaves some to align it.
func roomForOne(limit pipeline.Limit) int64 { return min(limit.View/9*8, limit.Step/3) }

// unrepeated drops the axis that repeated has put in.
func (t Tensor) unrepeated(axis int) Tensor {
	t.shape, t.strides = slices.Delete(t.Shape(), axis, axis+1), slices.Delete(slices.Clone(t.strides), axis, axis+1)
	return t
}

// bitPlace is a Place of shaders/bits.glsl.
type bitPlace struct{ Offset, Step, Inner, Outer, Packing uint32 }

func bindBitLines(r *pipeline.Recorder, t Tensor) (memory.Range, bitPlace) {
	bytes, offset := bindSpan(r, t)
	packing := bits.TrailingZeros64(uint64(wordBytes / t.dtype.bytes()))
	return bytes, bitPlace{offset, t.boundStride(bitsAlong), t.boundStride(bitsInner), t.boundStride(bitsOuter), uint32(packing)}
}

// newBitLines returns a temporary with the lines of another tensor, each of n elements of some words.
func newBitLines(r *pipeline.Recorder, label string, like Tensor, n, words int) Tensor {
	return newTemporary(r, label, U32, append(slices.Clone(like.shape[:bitsAlong]), n, words)...)
}
