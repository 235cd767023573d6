package ops

import (
	"slices"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/kernel/elements"
	"github.com/scoria-gpu/scoria/internal/kernel/expr"
	"github.com/scoria-gpu/scoria/internal/kernel/ir"
	"github.com/scoria-gpu/scoria/pipeline"
)

const (
	// shortestTiledSide keeps a good part of each tile's invocations at work.
	shortestTiledSide = 16
	// A block holds sixteen elements of each operand in registers, and has its expression four times.
	mostTurnedOperands, mostTurnedNodes = 4, 64
)

// crossingAxis returns another axis than the last along which an operand is adjacent, if that is worth working in tiles, or else -1.
func crossingAxis(operands []Tensor, lead int) int {
	inner := len(operands[lead].shape) - 1
	if operands[lead].strides[inner] != 1 || len(operands) > mostTurnedOperands {
		return -1
	}
	for _, t := range operands {
		if axis := slices.Index(t.strides, 1); axis >= 0 && !t.isIndex() && t.strides[inner] > 1 && min(t.shape[axis], t.shape[inner]) >= shortestTiledSide {
			return axis
		}
	}
	return -1
}

func (job mapping) dispatchTurned(r *pipeline.Recorder, operands []Tensor) {
	lead := job.Results[0].Operand
	v, ok := elements.Transpose.ChooseFirst(r, operands[lead].dtype.String())
	if !ok {
		return
	}
	operands = transposeAll(operands, crossingAxis(operands, lead), -2)
	for i, t := range operands {
		operands[i] = t.repeated(0, 1) // so that there is an axis of matrices
	}
	shape := operands[0].shape
	outer := len(shape) - 2
	rows, columns := shape[outer], shape[outer+1]
	down, across := units.DivideUp(rows, v.Tile.Rows), units.DivideUp(columns, v.Tile.Columns)
	matrices, _ := countElements(shape[:outer])
	tiles, params := int(matrices)*down*across, recorderOf(r).NewParams()
	form := elements.TurnedForm{
		Variant: v.String(), TransposeTile: v.Tile, Across: params.Divisor(across), Down: params.Divisor(down),
		Tiles: params.Add(uint32(tiles)), Height: params.Add(uint32(rows)), Width: params.Add(uint32(columns)), IsRagged: rows%4 != 0 || columns%4 != 0,
	}
	b, steps := job.bind(r, operands, &params), make([]elements.Steps, len(operands))
	for i, t := range operands {
		steps[i] = elements.Steps{Row: params.Stride(uint32(t.strides[outer])), Column: params.Stride(uint32(t.strides[outer+1]))}
		b.operands[i].Access = accessToBlock(t, b.offsets[i])
	}
	merged := mergeAxes(outer, operands...)
	outer = len(merged[0].shape) - 2
	form.Steps, form.Matrices = ir.ListOf(steps), expr.NewWalk(&params, merged[0].shape[:outer], stridesOf(merged, outer))
	form.Expression = job.expression(b, &params)
	recorderOf(r).DispatchForm(form, tiles, job.work(matrices*int64(rows)*int64(columns)), params, b.views...)
}

func accessToBlock(t Tensor, offset uint32) elements.Access {
	last := len(t.shape) - 1
	hasPackedLines := func(t Tensor) bool {
		return !t.isIndex() && t.strides[last] == 1 && t.shape[last]%4 == 0 && isAlignedTo(4, offset, t.strides[:last]...)
	}
	switch {
	case t.strides[last] == 0:
		return elements.Repeated
	case hasPackedLines(t):
		return elements.Packed
	case hasPackedLines(t.T()):
		return elements.Crossed
	}
	return elements.Scattered
}
