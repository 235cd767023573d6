// Package expr has the expressions of element-wise work, and says in package ir what each operation computes.
//
// Between operations an element is *raw*: its bits as they would be stored, in a U32 or, for a type of 64 bits, a U64.
// So a result rounds the same whether or not it ever reaches memory.
package expr

import (
	"slices"

	"github.com/scoria-gpu/scoria/internal/kernel/dtype"
	"github.com/scoria-gpu/scoria/internal/kernel/ir"
)

// Node is one operation on earlier nodes of its list.
type Node struct {
	Op   Op
	Type dtype.Type
	Args [3]uint16
	// Bits are those of a Constant or Literal. In a Load or an Index they number an operand, and in a Param the first of its push constants.
	Bits uint64
}

// Arguments are those of Args that the operation takes.
func (n *Node) Arguments() []uint16 { return n.Args[:n.Op.Arity()] }

// Encode readies nodes for a form. It turns each Constant into a Param while there is room, so that other values need no other kernel.
func Encode(nodes []Node, params *ir.Params) ir.List[Node] {
	nodes = slices.Clone(nodes)
	for i, n := range nodes {
		if words := int(n.Type.Bytes()+3) / 4; n.Op == Constant && len(params.Words)+words <= params.Room {
			nodes[i].Op, nodes[i].Bits = Param, uint64(len(params.Words)+1)
			params.Words = append(params.Words, []uint32{uint32(n.Bits), uint32(n.Bits >> 32)}[:words]...)
		}
	}
	return ir.ListOf(nodes)
}

// Evaluate returns the raw value of each node. Operand gives that of a Load or an Index, as a scalar or a vector.
func Evaluate(k *ir.Kernel, nodes []Node, operand func(Node) ir.Value) []ir.Value {
	values := make([]ir.Value, len(nodes))
	for i, n := range nodes {
		switch n.Op {
		case Load, Index:
			values[i] = operand(n)
		case Constant, Literal:
			values[i] = k.Const(RawKind(n.Type), ir.Bits(n.Bits))
		case Param:
			if values[i] = k.Param(ir.Param{Word: uint32(n.Bits)}); RawKind(n.Type).IsWide() {
				values[i] = ir.Join(ir.U64, values[i], k.Param(ir.Param{Word: uint32(n.Bits) + 1}))
			}
		default:
			var args [3]ir.Value
			for j, arg := range n.Arguments() {
				args[j] = values[arg]
			}
			values[i] = n.Op.compute(nodes[n.Args[0]].Type, n.Type, args)
		}
	}
	return values
}

// Cost estimates the instructions that some nodes take for each element.
func Cost(nodes []Node) (sum int) {
	for _, n := range nodes {
		sum += n.Op.cost(nodes[n.Args[0]].Type, n.Type)
	}
	return sum
}

// HasCurves reports whether any of the nodes is a root, a power, an activation or a transcendental function.
func HasCurves(nodes []Node) bool {
	for _, n := range nodes {
		if operations[n.Op].isCurve {
			return true
		}
	}
	return false
}

// HasLoops reports whether any of the nodes loops. Some drivers bound the turns of all an invocation's loops together.
func HasLoops(nodes []Node) bool {
	return slices.ContainsFunc(nodes, func(n Node) bool { return n.Op.turns(n.Type) > 0 })
}
