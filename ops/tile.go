package ops

import (
	"slices"

	"github.com/scoria-gpu/scoria/internal/exec/plan"
	"github.com/scoria-gpu/scoria/internal/exec/record"
	"github.com/scoria-gpu/scoria/internal/mem"
	"github.com/scoria-gpu/scoria/internal/mem/tile"
	"github.com/scoria-gpu/scoria/memory"
)

// canBePacked is false for what the device reaches in place anyway, and for what is packed already.
func (t Tensor) canBePacked() bool {
	b := (*mem.Buffer)(t.buffer)
	owner, _ := b.PackedFrom()
	return owner == nil && b.DeviceBytes() > 0 && !t.dtype.isQuantised() && t.movingAxes() <= tile.MostAxes
}

// movingAxes counts those along which the tensor has different elements.
func (t Tensor) movingAxes() (axes int) {
	for axis, n := range t.shape {
		axes += oneIf(n > 1 && t.strides[axis] != 0)
	}
	return axes
}

// asPackedTile views the same elements as they come to the device in a window of their own: with no gaps, and aligned.
func (t Tensor) asPackedTile() Tensor {
	axes, size := make([]tile.Axis, len(t.shape)), t.dtype.bytes()
	for axis, n := range t.shape {
		axes[axis] = tile.Axis{Count: int64(n), Stride: t.strides[axis] * size}
	}
	bytes, ok := tile.Of(t.offset, size, axes)
	if !ok || t.err != nil || !bytes.HasGaps() && t.offset%plan.Granule == 0 {
		return t
	}
	strides := slices.Clone(t.strides)
	for axis, a := range axes {
		if a.Count == 1 || a.Stride == 0 {
			continue
		}
		strides[axis] = 1
		for _, inner := range axes {
			if inner.Stride != 0 && inner.Stride < a.Stride {
				strides[axis] *= inner.Count
			}
		}
	}
	t.buffer, t.offset, t.strides = (*memory.Buffer)((*mem.Buffer)(t.buffer).Packed(bytes)), 0, strides
	return t
}

// asResult is the binding of a tensor whose elements a kernel all writes and does not read. If they are all of it, it need not be brought to the device.
func asResult(t Tensor, bound memory.Range) record.Promise {
	span, bytes := t.Range(), t.dtype.bytes()
	for axis, n := range t.shape {
		if t.strides[axis] != 0 {
			bytes *= int64(n)
		}
	}
	_, packed := (*mem.Buffer)(t.buffer).PackedFrom()
	return record.Promise{View: bound, Overwrites: span.Offset == bound.Offset && span.Size == bytes && (bytes == bound.Size || bytes == packed.Size)}
}
