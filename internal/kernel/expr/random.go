package expr

import (
	"math"

	"github.com/scoria-gpu/scoria/internal/kernel/dtype"
	"github.com/scoria-gpu/scoria/internal/kernel/ir"
)

// threefry is Threefry-2×32 with 20 rounds, from Salmon et al., "Parallel random numbers: as easy as 1, 2, 3". It takes and gives U64.
// Philox would make four words at once, of which an element has no use for two, with multiplications that many cards do slowly.
func threefry(key, counter value) value {
	keys := [...]value{key.Low(), key.High(), key.Low().Xor(key.High()).Xor(n(0x1bd11bda))}
	a, b := counter.Low().Add(keys[0]), counter.High().Add(keys[1])
	for group := 1; group <= 5; group++ {
		for _, by := range [...][4]n{{17, 29, 16, 24}, {13, 15, 26, 6}}[group%2] {
			a = a.Add(b)
			b = b.ShiftLeft(by).Or(b.ShiftRight(32 - by)).Xor(a)
		}
		a, b = a.Add(keys[group%3]), b.Add(keys[(group+1)%3].Add(n(group)))
	}
	return ir.Join(ir.U64, a, b)
}

// uniform takes as many of the upper bits of a U64 as a float type holds exactly, so that it never rounds up to 1.
func uniform(bits value, _, to dtype.Type) value {
	precision := map[dtype.Type]int{dtype.BF16: 8, dtype.F16: 11, dtype.F32: 24, dtype.F64: 53}[to]
	if to == dtype.F64 {
		bits = bits.ShiftRight(n(64 - precision))
	} else {
		bits = bits.High().ShiftRight(n(32 - precision))
	}
	return Raw(bits.To(NumberKind(to)).Mul(n(math.Ldexp(1, -precision))), to)
}

// normal is Box and Muller's: the upper word of a U64 gives a radius, and the lower one a phase.
func normal(bits value, _, to dtype.Type) value {
	kind, word := NumberKind(to), bits.High()
	share := exactSum(word.ShiftRight(n(8)).To(kind).Mul(n(0x1p-24)), word.And(n(0xff)).To(kind).MulAdd(n(0x1p-32), n(0x1p-33)))
	_, cosine := sineAndCosine(kind, bits.Low())
	return Raw(root(logarithmOf(share).Mul(n(-2))).Mul(cosine), to)
}
