package expr

import (
	"slices"

	"github.com/scoria-gpu/scoria/internal/kernel/ir"
)

// Walk finds an element in each of several strided operands, from its number in row-major order.
type Walk struct {
	// Lengths are those of all axes but the first.
	Lengths ir.List[ir.Divisor]
	// Strides has those of each operand in turn, and Dense tells which operands need none because they are row-major.
	Strides ir.List[ir.Param]
	Dense   ir.List[bool]
}

// NewWalk takes a shape of at least one axis and fewer than 2³¹ elements, and the strides of each operand along it. They may be negative.
func NewWalk(params *ir.Params, shape []int, strides [][]int64) Walk {
	rank := len(shape)
	all, dense := make([]ir.Param, rank*len(strides)), make([]bool, len(strides))
	isStill := true
	for i, own := range strides {
		if dense[i] = isRowMajor(shape, own); dense[i] {
			continue
		}
		isStill = isStill && !slices.ContainsFunc(own, func(stride int64) bool { return stride != 0 })
		if twin := slices.IndexFunc(strides[:i], func(other []int64) bool { return slices.Equal(other, own) }); twin >= 0 {
			copy(all[i*rank:], all[twin*rank:][:rank])
			continue
		}
		for axis, stride := range own {
			if shape[axis] > 1 {
				all[i*rank+axis] = params.Stride(uint32(stride))
			}
		}
	}
	lengths := make([]ir.Divisor, rank-1)
	for i := range lengths {
		if !isStill {
			lengths[i] = params.Divisor(shape[i+1])
		}
	}
	return Walk{ir.ListOf(lengths), ir.ListOf(all), ir.ListOf(dense)}
}

func isRowMajor(shape []int, strides []int64) bool {
	stride := int64(1)
	for axis, n := range slices.Backward(shape) {
		if n > 1 && strides[axis] != stride {
			return false
		}
		stride *= int64(n)
	}
	return true
}

// Locate returns how far from its first element each operand has the one of a number, or for a vector, of each lane's.
func (w Walk) Locate(number ir.Value) []ir.Value {
	k, lengths, strides := number.Kernel(), w.Lengths.All(), w.Strides.All()
	rank := len(lengths) + 1
	index, rest := make([]ir.Value, rank), number
	for axis := rank - 1; axis > 0; axis-- {
		rest, index[axis] = rest.Divide(lengths[axis-1])
	}
	index[0] = rest
	var places []ir.Value
	for i, isDense := range w.Dense.All() {
		place := number
		if !isDense {
			place = k.Word(0)
			for axis, at := range index {
				place = at.MulAdd(k.Param(strides[i*rank+axis]), place)
			}
		}
		places = append(places, place)
	}
	return places
}
