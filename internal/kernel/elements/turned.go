package elements

import (
	"github.com/scoria-gpu/scoria/internal/kernel/expr"
	"github.com/scoria-gpu/scoria/internal/kernel/ir"
)

// TurnedForm is a kernel for matrices of which some are adjacent along their rows and others down their columns. Each invocation
// turns a block of 4×4 in its registers, and a workgroup is a tile of blocks, so both kinds see whole cache lines without a barrier.
type TurnedForm struct {
	Variant string
	TransposeTile
	Expression
	// Matrices finds the first element of each, and Steps lead from there.
	Matrices expr.Walk
	Steps    ir.List[Steps]
	// Across and Down count the tiles of a matrix, and Tiles those of all.
	Across, Down         ir.Divisor
	Tiles, Height, Width ir.Param
	// IsRagged says that some block reaches past an edge. It then reads the last row or column again.
	IsRagged bool
}

// Steps are an operand's strides in a matrix.
type Steps struct{ Row, Column ir.Param }

// Name implements [ir.Form].
func (f TurnedForm) Name() string { return f.Variant }

// Build implements [ir.Form].
func (f TurnedForm) Build() *ir.Kernel {
	k := ir.NewKernel(f.Invocations)
	k.ReturnIf(k.Group().GreaterEqual(k.Param(f.Tiles)))
	rest, across := k.Group().Divide(f.Across)
	matrix, down := rest.Divide(f.Down)
	blocks := ir.N(f.Columns / 4)
	column, row := across.MulAdd(ir.N(f.Columns), k.Local().Rem(blocks).Mul(ir.N(4))), down.MulAdd(ir.N(f.Rows), k.Local().Div(blocks).Mul(ir.N(4)))
	k.ReturnIf(column.GreaterEqual(k.Param(f.Width)).Or(row.GreaterEqual(k.Param(f.Height))))
	lastColumn, lastRow := k.Param(f.Width).Sub(column).Sub(ir.N(1)), k.Param(f.Height).Sub(row).Sub(ir.N(1))
	columns, rows := laneNumbers(k), laneNumbers(k)
	if f.IsRagged {
		columns, rows = columns.Min(lastColumn), rows.Min(lastRow)
	}
	firsts, steps := f.Matrices.Locate(matrix), f.Steps.All()
	place := func(i int, inRow, inColumn ir.Value) ir.Value {
		s := steps[i]
		corner := row.MulAdd(k.Param(s.Row), column.MulAdd(k.Param(s.Column), firsts[i]))
		return inColumn.MulAdd(k.Param(s.Column), inRow.MulAdd(k.Param(s.Row), corner))
	}

	operands, zero := f.in(k), k.Word(0)
	loaded := make([][]ir.Value, len(operands))
	for i, o := range operands {
		for j := 0; j < 4 && o.IsLoaded; j++ {
			var quad ir.Value
			switch o.Access {
			case Packed:
				quad = o.array().LoadQuads(o.at(place(i, rows.Lane(j), zero)), 1)[0]
			case Crossed:
				quad = o.array().LoadQuads(o.at(place(i, zero, columns.Lane(j))), 1)[0]
			case Scattered:
				quad = o.load(place(i, rows.Lane(j), columns))
			default:
				quad = o.load(place(i, rows.Lane(j), zero))
			}
			loaded[i] = append(loaded[i], quad)
		}
		if o.IsLoaded && o.Access == Crossed {
			loaded[i] = turned(loaded[i])
		}
	}
	for i, block := range f.evaluate(k, 4, loaded) {
		for j, o := 0, operands[i]; j < len(block); j++ {
			switch isCut := f.IsRagged && j > 0; o.Access {
			case Packed:
				when(isCut, lastRow.GreaterEqual(ir.N(j)), func() { o.array().StoreQuads(o.at(place(i, k.Word(j), zero)), block[j]) })
			case Crossed:
				when(isCut, lastColumn.GreaterEqual(ir.N(j)), func() { o.array().StoreQuads(o.at(place(i, zero, k.Word(j))), turned(block)[j]) })
			default:
				when(isCut, lastRow.GreaterEqual(ir.N(j)), func() { o.storeEach(place(i, k.Word(j), laneNumbers(k)), block[j], lastColumn, f.IsRagged) })
			}
		}
	}
	return k
}

func turned(block []ir.Value) []ir.Value {
	lines := make([]ir.Value, len(block))
	for j := range lines {
		lines[j] = ir.Each(len(block), func(i int) ir.Value { return block[i].Lane(j) })
	}
	return lines
}
