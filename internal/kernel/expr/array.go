package expr

import (
	"github.com/scoria-gpu/scoria/internal/kernel/dtype"
	"github.com/scoria-gpu/scoria/internal/kernel/ir"
)

// Array is a binding of raw elements. It is accessed in whole words, which every device can do. Indices count elements.
type Array struct {
	Buffer ir.Buffer
	Type   dtype.Type
}

// inWord is how many elements share one, if they do.
func (a Array) inWord() int { return max(32/a.Type.Bits(), 1) }

// Place returns the word that holds an element narrower than one, and the element's first bit in it.
func (a Array) Place(at ir.Value) (word, shift ir.Value) {
	return at.ShiftRight(log2(a.inWord())), at.And(n(a.inWord() - 1)).Mul(n(a.Type.Bits()))
}

func log2(power int) (exponent n) {
	for ; power > 1; power /= 2 {
		exponent++
	}
	return exponent
}

// Mask has the bits of an element of up to a word.
func (a Array) Mask() ir.Bits { return 1<<a.Type.Bits() - 1 }

// Load reads an element for each lane of an index.
func (a Array) Load(at ir.Value) ir.Value {
	return ir.Each(at.Lanes(), func(i int) value {
		switch at := at.Lane(i); a.Type.Bits() {
		case 64:
			words := a.Buffer.Load(at, 2)
			return ir.Join(ir.U64, words.Lane(0), words.Lane(1))
		case 32:
			return a.Buffer.Load(at, 1)
		default:
			word, shift := a.Place(at)
			return a.Buffer.Load(word, 1).ShiftRight(shift).And(a.Mask())
		}
	})
}

// Store writes one element. A narrow one takes atomics, because another invocation may write the rest of its word.
func (a Array) Store(at, raw ir.Value) {
	switch a.Type.Bits() {
	case 64:
		a.Buffer.Store(at, ir.Vec(raw.Low(), raw.High()))
	case 32:
		a.Buffer.Store(at, raw)
	default:
		word, shift := a.Place(at)
		a.Buffer.Atomic(ir.And, word, raw.Like(a.Mask()).ShiftLeft(shift).Not())
		a.Buffer.Atomic(ir.Or, word, raw.ShiftLeft(shift))
	}
}

// accesses returns how some quads from an index on are reached: the first group of words, their number, and the words in each.
func (a Array) accesses(first value, quads int) (group value, groups, width int) {
	words := quads * int(a.Type.Bytes())
	width = min(words, 4)
	return first.ShiftRight(log2(32 * width / a.Type.Bits())), words / width, width
}

// LoadQuads reads one, two or four quads of elements in as few accesses as it can. The first index is a multiple of their elements.
func (a Array) LoadQuads(first ir.Value, quads int) []ir.Value {
	group, groups, width := a.accesses(first, quads)
	var words []value
	for i := range groups {
		loaded := a.Buffer.Load(group.Add(n(i)), width)
		if a.Type.Bits() == 32 {
			words = append(words, loaded)
			continue
		}
		for lane := range width {
			words = append(words, loaded.Lane(lane))
		}
	}
	if a.Type.Bits() == 32 {
		return words
	}
	all := make([]value, quads)
	for q := range all {
		all[q] = ir.Each(4, func(lane int) value {
			i := 4*q + lane
			if a.Type.Bits() == 64 {
				return ir.Join(ir.U64, words[2*i], words[2*i+1])
			}
			return words[i/a.inWord()].ShiftRight(n(i % a.inWord() * a.Type.Bits())).And(a.Mask())
		})
	}
	return all
}

// StoreQuads is the inverse of LoadQuads. A scalar stands for a quad of it.
func (a Array) StoreQuads(first ir.Value, quads ...ir.Value) {
	var words []value
	for i := range 4 * len(quads) {
		switch raw := quads[i/4].Lane(i % 4); {
		case a.Type.Bits() == 64:
			words = append(words, raw.Low(), raw.High())
		case i%a.inWord() == 0:
			words = append(words, raw)
		default:
			words[len(words)-1] = words[len(words)-1].Or(raw.ShiftLeft(n(i % a.inWord() * a.Type.Bits())))
		}
	}
	group, groups, width := a.accesses(first, len(quads))
	for i := range groups {
		a.Buffer.Store(group.Add(n(i)), ir.Vec(words[i*width:][:width]...))
	}
}
