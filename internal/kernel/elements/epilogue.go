package elements

import (
	"github.com/scoria-gpu/scoria/internal/kernel/expr"
	"github.com/scoria-gpu/scoria/internal/kernel/ir"
)

// The arguments of an epilogue, which its loads number. They and its result are words in the guise of F32.
const (
	SumsArgument = iota
	// BiasArgument is elements of an operand, or else the epilogue's parameters, one in each lane.
	BiasArgument
	OtherArgument
)

// EpilogueParams is how many fit the argument.
const EpilogueParams = 4

// EpilogueForm is a function that a product applies to its sums before it stores them: see shaders/hook.glsl.
type EpilogueForm struct {
	// Nodes end with the result.
	Nodes ir.List[expr.Node]
}

// Name implements [ir.Form].
func (EpilogueForm) Name() string { return "epilogue" }

// Build implements [ir.Form].
func (f EpilogueForm) Build() *ir.Kernel {
	k, nodes := ir.NewKernel(0), f.Nodes.All()
	for i, n := range nodes {
		if n.Op == expr.Param { // which is no push constant here
			nodes[i].Op, nodes[i].Bits = expr.Index, n.Bits-1
		}
	}
	values := expr.Evaluate(k, nodes, func(n expr.Node) ir.Value {
		if n.Op == expr.Index {
			return k.Argument(BiasArgument).Lane(int(n.Bits)).As(ir.U32)
		}
		return k.Argument(int(n.Bits)).As(ir.U32)
	})
	k.Return(values[len(values)-1].As(ir.F32).Spread(4))
	return k
}
