package ops

import (
	"slices"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/kernel/elements"
	"github.com/scoria-gpu/scoria/pipeline"
)

// shortestTiledSide keeps a good part of each tile's invocations at work.
const shortestTiledSide = 16

// crossingAxis returns the axis along which src is adjacent, if a copy is worth doing in tiles, or else -1.
func crossingAxis(dst, src Tensor) int {
	inner, axis := len(dst.shape)-1, slices.Index(src.strides, 1)
	if axis < 0 || dst.strides[inner] != 1 || src.strides[inner] <= 1 || min(dst.shape[axis], dst.shape[inner]) < shortestTiledSide {
		return -1
	}
	return axis
}

func dispatchTranspose(r *pipeline.Recorder, dst, src Tensor) {
	operands := transposeAll([]Tensor{dst, src}, crossingAxis(dst, src), -2)
	dst, src = operands[0], operands[1]
	p, views := bindWalk(r, operands, 0)
	v, ok := elements.Transpose.ChooseFirst(r, dst.dtype.String())
	if !ok {
		return
	}
	outer := len(dst.shape) - 2
	rows, columns := dst.shape[outer], dst.shape[outer+1]
	down, across := units.DivideUp(rows, v.Tile.Rows), units.DivideUp(columns, v.Tile.Columns)
	matrices, _ := countElements(dst.shape[:outer])
	tiles := int(matrices) * down * across
	p.Lengths[0], p.Lengths[1] = newDivisor(across), newDivisor(down)
	p.Count, p.Scalars = uint32(tiles), [2]uint32{uint32(columns), uint32(rows)}

	lineAccess := func(t Tensor, offset uint32) int {
		if t.shape[outer+1]%4 == 0 && isAlignedTo(4, offset, t.strides[:outer+1]...) {
			return int(packedAccess)
		}
		return int(scatteredAccess)
	}
	kernel := v.Load(r, v.Tile.Invocations, int(dst.dtype), int(src.dtype), lineAccess(dst, p.Offsets[0]), lineAccess(src.T(), p.Offsets[1]),
		len(dst.shape), oneIf(rows%4 != 0 || columns%4 != 0), v.Tile.Columns/4)
	r.Dispatch(kernel, pipeline.Groups(tiles, 1, 1), p, views...)
}
