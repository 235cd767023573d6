package golang

import (
	"maps"
	"slices"

	"github.com/scoria-gpu/scoria/internal/kernel/expr"
	"github.com/scoria-gpu/scoria/internal/kernel/ir"
)

// A buffer has Go's own layout, and is read and written in words: one, two or four at a time.
const wordBytes, widestBytes = 4, 16

// address is a sum of bytes, which wraps round.
type address struct {
	terms []term
	bytes int64
}

// term is a U32 times some bytes.
type term struct {
	count ir.Value
	bytes int64
}

func alignmentOf(bytes int64) int64 {
	bytes |= widestBytes
	return bytes & -bytes
}

func (a address) plus(count ir.Value, bytes int64) address {
	if n, isConstant := count.Bits(); isConstant {
		return address{a.terms, a.bytes + int64(n)*bytes}
	}
	return address{append(slices.Clip(a.terms), term{count, bytes}), a.bytes}
}

// stride divides all that is not constant in the address, and alignment all of it.
func (a address) stride() int64 {
	stride := int64(widestBytes)
	for _, t := range a.terms {
		stride = min(stride, alignmentOf(t.bytes))
	}
	return stride
}

func (a address) alignment() int64 { return min(a.stride(), alignmentOf(a.bytes)) }

// in counts units that divide the stride, rounding down.
func (a address) in(k *ir.Kernel, unit int64) ir.Value {
	sum := k.Word(0)
	for _, t := range a.terms {
		sum = t.count.Mul(ir.N(t.bytes / unit)).Add(sum)
	}
	return sum.Add(ir.Bits(a.bytes / unit))
}

func (a address) withBytes(bytes int64) address { return address{a.terms, bytes} }

// groupAt returns the start and the size of the widest access inside a place that has the word at some constant bytes.
func (p place) groupAt(word int64) (start, size int64) {
	for size = p.address.stride(); size > wordBytes; size /= 2 {
		if start = word / size * size; start >= p.address.bytes && start+size <= p.address.bytes+p.bytes {
			return start, size
		}
	}
	return word, wordBytes
}

// narrowAt is for a number in a place whose word, and first bit in that, are known only at run time.
func (c *compiler) narrowAt(p place, in slot) (word, shift ir.Value) {
	bytes := p.address.withBytes(p.address.bytes+in.offset).in(c.k, 1)
	return bytes.ShiftRight(ir.N(2)), bytes.And(ir.N(3)).Mul(ir.N(8))
}

func maskOf(in slot) ir.Bits { return 1<<(8*min(in.bytes, wordBytes)) - 1 }

func (c *compiler) loadBuffer(p place) value {
	v, buffer, groups := value{p.shape, make([]leaf, p.leaves)}, p.memory.buffer, map[int64]ir.Value{}
	wordAt := func(bytes int64) ir.Value {
		start, size := p.groupAt(bytes &^ 3)
		if _, isLoaded := groups[start]; !isLoaded {
			groups[start] = buffer.Load(p.address.withBytes(start).in(c.k, size), int(size/wordBytes))
		}
		return groups[start].Lane(int((bytes - start) / wordBytes))
	}
	for i, in := range p.allSlots() {
		var raw ir.Value
		switch bytes := p.address.bytes + in.offset; {
		case p.address.stride() < wordBytes:
			word, shift := c.narrowAt(p, in)
			raw = buffer.Load(word, 1).ShiftRight(shift).And(maskOf(in))
		case in.bytes < wordBytes:
			raw = wordAt(bytes).ShiftRight(ir.N(bytes % wordBytes * 8)).And(maskOf(in))
		case in.bytes == wordBytes:
			raw = wordAt(bytes)
		default:
			raw = ir.Join(ir.U64, wordAt(bytes), wordAt(bytes+wordBytes))
		}
		v.parts[i].Value = expr.Number(raw, in.number)
	}
	return v
}

// storeBits takes atomics, because another invocation may write the rest of the word.
func storeBits(buffer ir.Buffer, word, mask, bits ir.Value) {
	buffer.Atomic(ir.And, word, mask.Not())
	buffer.Atomic(ir.Or, word, bits)
}

func (c *compiler) storeBuffer(p place, v value) {
	buffer, words := p.memory.buffer, map[int64]ir.Value{}
	put := func(bytes int64, raw ir.Value) {
		raw = raw.ShiftLeft(ir.N(bytes % wordBytes * 8))
		if earlier, has := words[bytes&^3]; has {
			raw = earlier.Or(raw)
		}
		words[bytes&^3] = raw
	}
	for i, in := range p.allSlots() {
		switch raw, bytes := expr.Raw(v.parts[i].Value, in.number), p.address.bytes+in.offset; {
		case p.address.stride() < wordBytes:
			word, shift := c.narrowAt(p, in)
			storeBits(buffer, word, raw.Like(maskOf(in)).ShiftLeft(shift), raw.ShiftLeft(shift))
		case in.bytes <= wordBytes:
			put(bytes, raw)
		default:
			put(bytes, raw.Low())
			put(bytes+wordBytes, raw.High())
		}
	}
	first, end, stored := p.address.bytes, p.address.bytes+p.bytes, int64(0)
	for _, word := range slices.Sorted(maps.Keys(words)) {
		start, size := p.groupAt(word)
		index := p.address.withBytes(start).in(c.k, size)
		switch before, after := max(first-word, 0), max(word+wordBytes-end, 0); {
		case word < stored:
		case before+after > 0:
			storeBits(buffer, index, index.Like(ir.Bits(^uint32(0)>>(8*(before+after))<<(8*before))), words[word])
		default:
			buffer.Store(index, ir.Each(int(size/wordBytes), func(lane int) ir.Value {
				if w, has := words[start+int64(lane)*wordBytes]; has {
					return w
				}
				return c.k.Word(0) // padding
			}))
			stored = start + size
		}
	}
}
