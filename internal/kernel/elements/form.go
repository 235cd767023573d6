package elements

import (
	"github.com/scoria-gpu/scoria/internal/kernel/dtype"
	"github.com/scoria-gpu/scoria/internal/kernel/expr"
	"github.com/scoria-gpu/scoria/internal/kernel/ir"
)

// Access says how the four elements of a quad lie in an operand.
type Access uint8

// The ways.
const (
	Scattered Access = iota
	Packed           // one after the other, and aligned
	Repeated         // they are one element
	Single           // so are all of the operand's
	Crossed          // they are in four packed quads, which run down the columns of a block
)

// Operand is a binding, or with a negative one, an index that is only counted.
type Operand struct {
	// Offset leads to its first element. Only an index has an upper word.
	Offset, OffsetHigh ir.Param
	Binding            int8
	Type               dtype.Type
	Access             Access
	IsLoaded           bool
	// Result is the node that is stored in it, or negative.
	Result int32
}

// Expression is what a kernel computes for each element.
type Expression struct {
	Nodes    ir.List[expr.Node]
	Operands ir.List[Operand]
}

// operand is one in a kernel.
type operand struct {
	Operand
	k *ir.Kernel
}

func (e Expression) in(k *ir.Kernel) (all []operand) {
	for _, o := range e.Operands.All() {
		all = append(all, operand{o, k})
	}
	return all
}

func (o operand) array() expr.Array {
	return expr.Array{Buffer: o.k.Buffer(int(o.Binding)), Type: o.Type}
}

func (o operand) at(place ir.Value) ir.Value { return place.Add(o.k.Param(o.Offset)) }

// load takes a place for each lane, counted from the operand's first element.
func (o operand) load(places ir.Value) ir.Value {
	switch {
	case o.Binding >= 0:
		return o.array().Load(o.at(places))
	case o.Type == dtype.U32:
		return o.at(places)
	}
	return places.To(ir.U64).Add(ir.Join(ir.U64, o.k.Param(o.Offset), o.k.Param(o.OffsetHigh)))
}

// storeEach stores the lanes of a quad up to a last one.
func (o operand) storeEach(places, quad, last ir.Value, isRagged bool) {
	for lane := range 4 {
		when(isRagged && lane > 0, last.GreaterEqual(ir.N(lane)), func() { o.array().Store(o.at(places.Lane(lane)), quad.Lane(lane)) })
	}
}

// when leaves the condition out if it cannot fail.
func when(mayFail bool, condition ir.Value, body func()) {
	if mayFail {
		condition.Kernel().If(condition, body)
	} else {
		body()
	}
}

// evaluate takes some quads of each operand that is loaded, and returns as many of each that is stored.
func (e Expression) evaluate(k *ir.Kernel, quads int, loaded [][]ir.Value) [][]ir.Value {
	nodes, operands, stored := e.Nodes.All(), e.Operands.All(), make([][]ir.Value, len(loaded))
	for q := range quads {
		values := expr.Evaluate(k, nodes, func(n expr.Node) ir.Value { return loaded[n.Bits][q] })
		for i, o := range operands {
			if o.Result >= 0 {
				stored[i] = append(stored[i], values[o.Result])
			}
		}
	}
	return stored
}

func laneNumbers(k *ir.Kernel) ir.Value { return ir.Each(4, k.Word) }
