package elements

import "github.com/scoria-gpu/scoria/internal/kernel/ir"

// These let the kernels of other families reach an operand. Places are counted from its first element.

// Load gives the raw element at each lane's place.
func (o Operand) Load(places ir.Value) ir.Value { return operand{o, places.Kernel()}.load(places) }

// LoadQuad gives four that are [Packed].
func (o Operand) LoadQuad(place ir.Value) ir.Value {
	in := operand{o, place.Kernel()}
	return in.array().LoadQuads(in.at(place), 1)[0]
}

// Store writes one raw element.
func (o Operand) Store(place, raw ir.Value) {
	in := operand{o, place.Kernel()}
	in.array().Store(in.at(place), raw)
}

// StoreQuad writes four that are [Packed].
func (o Operand) StoreQuad(place, raw ir.Value) {
	in := operand{o, place.Kernel()}
	in.array().StoreQuads(in.at(place), raw)
}
