package rows

import "github.com/scoria-gpu/scoria/internal/kernel/ir"

// scrambled is the finalizer of MurmurHash3: a bijection in which every bit affects every other.
func scrambled(h ir.Value) ir.Value {
	h = h.Xor(h.ShiftRight(ir.N(16))).Mul(ir.N(0x85ebca6b))
	h = h.Xor(h.ShiftRight(ir.N(13))).Mul(ir.N(0xc2b2ae35))
	return h.Xor(h.ShiftRight(ir.N(16)))
}

// streamOf gives two words that each depend on both seed and counter, so that no two streams are shifts of each other.
func streamOf(seeds ir.Value) ir.Value {
	seed, counter := seeds.Lane(0), seeds.Lane(1)
	return scrambled(scrambled(ir.Vec(seed.Add(ir.N(0x9e3779b9)), counter.Add(ir.N(0x7f4a7c15)))).Add(ir.Vec(counter, seed)))
}

// gumbel gives a stream's noise at some indices.
func gumbel(stream, indices ir.Value) ir.Value {
	bits := scrambled(scrambled(indices.Xor(stream.Lane(0))).Add(stream.Lane(1)))
	u := bits.To(ir.F32).Add(ir.N(0.5)).Mul(ir.N(0x1p-32)).Min(ir.N(1 - 0x1p-24))
	// The winners have a small u, where a device's log(1 - u) has few digits.
	series := u.Mul(u.Polynomial(1, 1.0/2, 1.0/3, 1.0/4))
	return ir.Where(u.Less(ir.N(1.0/32)), series, u.Like(ir.N(1)).Sub(u).Log().Neg()).Log().Neg()
}
