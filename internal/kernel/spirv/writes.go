package spirv

import "slices"

const (
	opStore, opCopyMemory, opCopyMemorySized               = 62, 63, 64
	opAccessChain, opInBoundsAccessChain, opPtrAccessChain = 65, 66, 67
	opCopyObject, opSelect, opPhi                          = 83, 169, 245
	opAtomicStore, opAtomicExchange, opAtomicXor           = 228, 229, 242
	opAtomicFMin, opAtomicFMax, opAtomicFAdd               = 5614, 5615, 6035
	opCooperativeMatrixStore                               = 4458

	glslModf, glslFrexp = 35, 51 // which return their second result through a pointer
)

// writtenPointers finds every pointer that is stored through, and all that those
// derive from. It reads the code, not the qualifiers, which authors leave out.
func (p *parser) writtenPointers() map[uint32]bool {
	parameters := p.parameters()
	origins := map[uint32][]uint32{}
	var pending []uint32
	for _, in := range p.instructions {
		switch o, op := in.operands, in.op; {
		case len(o) < 2:
		case op == opStore, op == opCopyMemory, op == opCopyMemorySized, op == opAtomicStore, op == opCooperativeMatrixStore:
			pending = append(pending, o[0])
		case len(o) < 3:
		case op >= opAtomicExchange && op <= opAtomicXor, op == opAtomicFMin, op == opAtomicFMax, op == opAtomicFAdd:
			pending = append(pending, o[2])
		case op == opExtInst && len(o) == 6 && (o[3] == glslModf || o[3] == glslFrexp):
			pending = append(pending, o[5])
		case op == opAccessChain, op == opInBoundsAccessChain, op == opPtrAccessChain, op == opCopyObject:
			origins[o[1]] = slices.Clip(o[2:3])
		case op == opSelect, op == opPhi:
			origins[o[1]] = slices.Clip(o[2:])
		case op == opFunctionCall:
			formal := parameters[o[2]]
			for i := range min(len(formal), len(o)-3) {
				origins[formal[i]] = append(origins[formal[i]], o[3+i])
			}
		}
	}
	written := map[uint32]bool{}
	for ; len(pending) > 0; pending = pending[1:] {
		if id := pending[0]; !written[id] {
			written[id] = true
			pending = append(pending, origins[id]...)
		}
	}
	return written
}

// parameters lists each function's.
func (p *parser) parameters() map[uint32][]uint32 {
	all := map[uint32][]uint32{}
	var function uint32
	for _, in := range p.instructions {
		switch in.op {
		case opFunction:
			function = in.operands[1]
		case opFunctionParameter:
			all[function] = append(all[function], in.operands[1])
		}
	}
	return all
}
