package ops

import (
	"fmt"
	"slices"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/exec/record"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
)

// Kernels read memory in words, or where they can, in packs.
const wordBytes, packBytes = 4, 16

// bindSpan returns a range of whole words that the device can bind and that holds the tensor, and the offset of its
// first element, counted as its strides are. An error fails the recording. A tensor that [endsInsideWord]
// is copied, so a kernel must not write it.
func bindSpan(r *pipeline.Recorder, t Tensor) (bytes memory.Range, offset uint32) {
	if r.Fail(t.err) {
		return bytes, 0
	}
	limits, span := r.Info().Limits, t.Range()
	skipped := span.Offset % max(limits.StorageAlignment, packBytes)
	bytes = memory.Range{Buffer: span.Buffer, Offset: span.Offset - skipped, Size: units.RoundUp(skipped+span.Size, wordBytes)}
	if bytes.Size > limits.StorageBindingBytes {
		r.Fail(fmt.Errorf("ops: %v in %v spans %d bytes (%s), and the device binds at most %d",
			t, span.Buffer, bytes.Size, units.Format(bytes.Size), limits.StorageBindingBytes))
	}
	if !endsInsideWord(t) {
		return bytes, uint32(skipped / t.dtype.strideBytes())
	}
	padded := memory.Placeholder(units.RoundUp(span.Size, wordBytes), memory.Scratch, "an operand padded to whole words").Range()
	r.Copy(padded.Section(0, span.Size), span)
	return padded, 0
}

// boundStride is zero along an axis of length 1, because a stride that is never followed must not spoil the alignment.
func (t Tensor) boundStride(axis int) uint32 {
	return uint32(t.strides[axis]) * uint32(oneIf(t.shape[axis] > 1))
}

// headPlace is the offset and first three strides of a tensor whose fourth axis is adjacent.
type headPlace [4]uint32

func bindHeads(r *pipeline.Recorder, t Tensor) (memory.Range, headPlace) {
	bytes, offset := bindSpan(r, t)
	return bytes, headPlace{offset, t.boundStride(0), t.boundStride(1), t.boundStride(2)}
}

func (p headPlace) isAlignedTo(elements int) bool {
	return isAlignedTo(elements, p[0], int64(p[1]), int64(p[2]), int64(p[3]))
}

// endsInsideWord is true if the tensor reaches a last word of its buffer that is not whole, which no kernel may touch.
func endsInsideWord(t Tensor) bool {
	span := t.Range()
	return units.RoundUp(span.Offset+span.Size, wordBytes) > span.Buffer.Size()
}

// spareBinding fills a binding that a kernel's constants leave unused, and adds no dependency to a step that has the view.
func spareBinding(bound memory.View) memory.View {
	return record.Promise{View: bound.Range().Section(0, wordBytes), Overwrites: true}
}

// isAlignedTo tells whether an offset and some strides are all multiples of a number of elements.
func isAlignedTo(elements int, offset uint32, strides ...int64) bool {
	return offset%uint32(elements) == 0 && !slices.ContainsFunc(strides, func(stride int64) bool { return stride%int64(elements) != 0 })
}
