package rows

import (
	"math"

	"github.com/scoria-gpu/scoria/internal/kernel/dtype"
	"github.com/scoria-gpu/scoria/internal/kernel/ir"
)

func allBits(t dtype.Type) ir.Bits { return math.MaxUint64 >> (64 - t.Bits()) }
func topBit(t dtype.Type) ir.Bits  { return 1 << (t.Bits() - 1) }

var infinityBits = map[dtype.Type]ir.Bits{dtype.F16: 0x7c00, dtype.BF16: 0x7f80, dtype.F32: 0x7f800000, dtype.F64: 0x7ff << 52}

// integerFlips are the bits in which an integer and its key differ.
func integerFlips(t dtype.Type, isDescending bool) (flips ir.Bits) {
	if t.IsSigned() {
		flips = topBit(t)
	}
	if isDescending {
		flips ^= allBits(t)
	}
	return flips
}

// keyOf gives unsigned integers that order as raw elements do, or the other way round. NaN gets the greatest either way, and -0 that of 0.
func keyOf(raw ir.Value, t dtype.Type, isDescending bool) ir.Value {
	if !t.IsFloat() {
		return raw.Xor(integerFlips(t, isDescending))
	}
	zero, size := raw.Like(topBit(t)), raw.And(topBit(t)-1)
	ofPositive, ofNegative := zero.Add(size), zero.Sub(size)
	if isDescending {
		ofPositive, ofNegative = ofNegative, ofPositive
	}
	return ir.Where(size.Greater(infinityBits[t]), allBits(t), ir.Where(raw.Less(zero), ofPositive, ofNegative))
}

func rawOfKey(key ir.Value, t dtype.Type, isDescending bool) ir.Value {
	if !t.IsFloat() {
		return key.Xor(integerFlips(t, isDescending))
	}
	zero := key.Like(topBit(t))
	size, isNegative := ir.Where(key.Less(zero), zero.Sub(key), key.Sub(zero)), key.Less(zero)
	if isDescending {
		isNegative = key.Greater(zero)
	}
	return ir.Where(isNegative, size.Or(zero), size)
}
