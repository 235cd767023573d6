package ops

import (
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
)

// boundGrid is a matrix with any strides as a kernel sees it.
type boundGrid struct {
	bytes memory.Range
	// offset leads to the first element, stride from row to row and step from column to column.
	offset, stride, step uint32
}

func bindGrid(r *pipeline.Recorder, t Tensor) boundGrid {
	bytes, offset := bindSpan(r, t)
	return boundGrid{bytes, offset, uint32(t.strides[0]), uint32(t.strides[1])}
}

// inPacks counts as shaders/weights.glsl does, for a matrix that has packed rows.
func (g boundGrid) inPacks(dtype DType) boundGrid {
	perPack := uint32(packBytes / dtype.strideBytes())
	return boundGrid{bytes: g.bytes, offset: g.offset / perPack, stride: g.stride / perPack}
}

// hasPackedRows tells whether each row of a matrix is whole, aligned packs.
func (t Tensor) hasPackedRows() bool {
	if t.dtype.isQuantised() {
		return t.rowAxis() == 0
	}
	size := t.dtype.bytes()
	return t.strides[1] == 1 && t.offset%packBytes == 0 && int64(t.shape[1])*size%packBytes == 0 &&
		(t.shape[0] == 1 || t.strides[0]*size%packBytes == 0)
}
