package gomlx

import (
	"math"
	"slices"

	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapes"

	"github.com/scoria-gpu/scoria/ops"
)

// These are the short forms in which the operations are written.

func (e *emitter) add(a, b tensor) tensor      { return ops.Add(e.r, a, b) }
func (e *emitter) sub(a, b tensor) tensor      { return ops.Sub(e.r, a, b) }
func (e *emitter) mul(a, b tensor) tensor      { return ops.Mul(e.r, a, b) }
func (e *emitter) where(c, a, b tensor) tensor { return ops.Select(e.r, c, a, b) }

// number is a scalar of another tensor's type.
func (e *emitter) number(like tensor, x float64) tensor { return ops.Full(e.r, like.DType(), x) }

func (e *emitter) plus(t tensor, x float64) tensor  { return e.add(t, e.number(t, x)) }
func (e *emitter) times(t tensor, x float64) tensor { return e.mul(t, e.number(t, x)) }
func (e *emitter) above(t tensor, x float64) tensor { return ops.Greater(e.r, t, e.number(t, x)) }
func (e *emitter) below(t tensor, x float64) tensor { return ops.Less(e.r, t, e.number(t, x)) }

func (e *emitter) reshape(t tensor, lengths ...int) tensor { return ops.Reshape(e.r, t, lengths...) }

// copyOf is in memory of its own.
func (e *emitter) copyOf(t tensor) tensor { return ops.Reverse(e.r, t) }

// cast leaves a tensor that has the type as it is, whatever its strides.
func (e *emitter) cast(t tensor, dtype ops.DType) tensor {
	if t.DType() == dtype {
		return t
	}
	return ops.Cast(e.r, t, dtype)
}

func isAbsent(t tensor) bool { return t.DType() == 0 }

// isSingleOrHalf is true of the types that the tuned kernels take.
func isSingleOrHalf(t tensor) bool { return t.DType() == ops.F32 || isHalf(t) }
func isHalf(t tensor) bool         { return t.DType() == ops.F16 || t.DType() == ops.BF16 }
func isFloat(t tensor) bool        { return isSingleOrHalf(t) || t.DType() == ops.F64 }

// wide makes half floats F32, so that a formula rounds once.
func (e *emitter) wide(t tensor) tensor {
	if isHalf(t) {
		return e.cast(t, ops.F32)
	}
	return t
}

// extreme is the least or the greatest value of a tensor's type.
func (e *emitter) extreme(like tensor, isGreatest bool) tensor {
	least := 0.0
	if isFloat(like) {
		least = math.Inf(-1)
	} else if signed := integers[bitsOf(like)][0]; like.DType() == signed {
		least = -math.Ldexp(1, bitsOf(like)-1)
	}
	if isGreatest {
		return e.inOtherOrder(e.number(like, least))
	}
	return e.number(like, least)
}

func (e *emitter) inOtherOrder(t tensor) tensor {
	if isFloat(t) {
		return ops.Neg(e.r, t)
	}
	return ops.BitwiseNot(e.r, t)
}

// integers has the signed and the unsigned type of each width.
var integers = map[int][2]ops.DType{8: {ops.I8, ops.U8}, 16: {ops.I16, ops.U16}, 32: {ops.I32, ops.U32}, 64: {ops.I64, ops.U64}}

// bytesOf is the size of an element. It is zero without a type, as for one that is not held or a tensor of a failed recording.
func bytesOf(dtype ops.DType) int {
	bytes, _ := dtype.FileBytes(1)
	return int(bytes)
}

func bitsOf(t tensor) int { return 8 * bytesOf(t.DType()) }

func rankOf(t tensor) int { return len(t.Shape()) }

func product(lengths []int) int {
	n := 1
	for _, length := range lengths {
		n *= length
	}
	return n
}

func upTo(n int) []int { return othersOf(n) }

// othersOf returns the axes below a rank that are not among some, in order.
func othersOf(rank int, axes ...int) []int {
	others := []int{}
	for axis := range rank {
		if !slices.Contains(axes, axis) {
			others = append(others, axis)
		}
	}
	return others
}

func pick[T any](all []T, at []int) []T {
	picked := make([]T, len(at))
	for i := range at {
		picked[i] = all[at[i]]
	}
	return picked
}

// placed has some lengths at some of so many axes, and 1 at the others.
func placed(rank int, axes []int, lengths ...int) []int {
	all := slices.Repeat([]int{1}, rank)
	for i, axis := range axes {
		all[axis] = lengths[i]
	}
	return all
}

// permuted brings some axes to the front, in their order. The rest stay where they are only if they are the last.
func permuted(t tensor, axes ...[]int) tensor {
	now := upTo(rankOf(t))
	for to, axis := range slices.Concat(axes...) {
		if from := slices.Index(now, axis); from > to {
			t, now[from], now[to] = t.Transpose(from, to), now[to], now[from]
		}
	}
	return t
}

// unpermuted sends the first axes to some places.
func unpermuted(t tensor, places ...[]int) tensor {
	all := slices.Concat(places...)
	inverse := make([]int, len(all))
	for from, to := range all {
		inverse[to] = from
	}
	return permuted(t, inverse)
}

// unpacked takes a value from its stored form.
func (e *emitter) unpacked(stored tensor, s shapes.Shape) tensor {
	if !s.DType.IsPacked() {
		return stored
	}
	return e.reshape(e.fields(stored, s.DType).Slice(0, 0, s.Size()), s.Dimensions...)
}

// fields splits bytes into packed numbers, the lowest first, and so lengthens the last axis.
func (e *emitter) fields(bytes tensor, dtype dtypes.DType) tensor {
	lengths, count, kind := bytes.Shape(), dtype.ValuesPerStorageUnit(), elementTypes[dtype]
	spare := ops.Full(e.r, kind, float64(8-dtype.Bits()))
	up := e.sub(spare, e.times(ops.Iota(e.r, kind, 0, count), float64(dtype.Bits())))
	each := ops.ShiftRight(e.r, ops.ShiftLeft(e.r, e.cast(bytes.Reshape(append(bytes.Shape(), 1)...), kind), up), spare)
	lengths[len(lengths)-1] *= count
	return e.reshape(each, lengths...)
}

// packed puts a value in its stored form.
func (e *emitter) packed(t tensor, s shapes.Shape) tensor {
	if !s.DType.IsPacked() {
		return t
	}
	count := s.DType.ValuesPerStorageUnit()
	all := ops.Pad(e.r, e.reshape(e.cast(t, ops.U8), s.Size()), tensor{}, ops.Padding{After: int(s.ByteSize())*count - s.Size()}).Reshape(int(s.ByteSize()), count)
	low := ops.BitwiseAnd(e.r, all, e.number(all, float64(int(1)<<s.DType.Bits()-1)))
	return ops.Reduce(e.r, ops.ShiftLeft(e.r, low, e.times(ops.Iota(e.r, ops.U8, 0, count), float64(s.DType.Bits()))), ops.ReduceBitwiseOr, 1)
}
