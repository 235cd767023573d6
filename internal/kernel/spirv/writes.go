package spirv

import "slices"

const (
	opStore, opCopyMemory, opCopyMemorySized               = 62, 63, 64
	opAccessChain, opInBoundsAccessChain, opPtrAccessChain = 65, 66, 67
	opCopyObject, opSelect, opPhi                          = 83, 169, 245
	opAtomicStore, opAtomicExchange, opAtomicXor           = 228, 229, 242
	opAtomicFMin, opAtomicFMax, opAtomicFAdd               = 5614, 5615, 6035
	opImageTexelPointer, opImageWrite, opConvertUToPtr     = 60, 99, 120
	opCooperativeMatrixStore                               = 4458

	physicalStorage, alignedAccess = 5349, 2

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
		case op == opReturnValue && p.isHandle(o[0]):
			pending = append(pending, o[0]) // where it goes is not followed
		case len(o) < 2:
		case op == opStore && p.isHandle(o[1]):
			pending = append(pending, o[0], o[1]) // likewise
		case op == opStore, op == opImageWrite, op == opCopyMemory, op == opCopyMemorySized, op == opAtomicStore, op == opCooperativeMatrixStore:
			pending = append(pending, o[0])
		case len(o) < 3:
		case op >= opAtomicExchange && op <= opAtomicXor, op == opAtomicFMin, op == opAtomicFMax, op == opAtomicFAdd:
			pending = append(pending, o[2])
		case op == opExtInst && len(o) == 6 && (o[3] == glslModf || o[3] == glslFrexp):
			pending = append(pending, o[5])
		case op == opAccessChain, op == opInBoundsAccessChain, op == opPtrAccessChain, op == opCopyObject,
			op == opImageTexelPointer, op == opLoad && p.isHandle(o[1]):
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

// isHandle is true of a value through which a binding could be written: a storage image, or a pointer that is no address.
func (p *parser) isHandle(id uint32) bool {
	t := p.definition(p.definition(id).resultType)
	return t.op == opTypeImage && t.operands[6] == usedWithoutSampler || t.op == opTypePointer && t.operands[1] != physicalStorage
}

func (p *parser) isAddress(id uint32) bool {
	t := p.definition(p.definition(id).resultType)
	return t.op == opTypePointer && t.operands[1] == physicalStorage
}

// readAddresses finds what the code does through them, as far as that shows.
func (p *parser) readAddresses(m *Module) {
	for _, in := range p.instructions {
		var pointer uint32
		var access []uint32 // a mask, and then the alignment
		switch o := in.operands; in.op {
		case opStore:
			pointer, access = o[0], o[2:]
		case opLoad:
			pointer, access = o[2], o[3:]
		}
		if len(access) > 1 && access[0]&alignedAccess != 0 && p.isAddress(pointer) {
			m.AddressAlignment = max(m.AddressAlignment, int(min(access[1], 256)))
		}
	}
	p.storedThrough = map[member]bool{}
	for id := range p.written {
		if !p.isAddress(id) {
			continue
		}
		m.StoresByAddress = true
		source := p.definition(id)
		if source.op == opConvertUToPtr || source.op == opBitcast {
			source = p.definition(source.operands[2])
		}
		if source.op != opLoad {
			continue
		}
		chain := p.definition(source.operands[2])
		if index, isConstant := p.firstIndex(chain); isConstant && len(chain.operands) == 4 {
			p.storedThrough[member{chain.operands[2], index}] = true
		}
	}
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
