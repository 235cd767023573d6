package standin

import (
	"encoding/binary"
	"slices"
)

type id = uint32

type instruction struct {
	opcode   uint32
	operands []uint32
}

func newInstruction(opcode uint32, operands ...uint32) instruction {
	return instruction{opcode, operands}
}

type function struct{ code []instruction }

// module is SPIR-V in sections that can grow.
type module struct {
	header    [5]uint32
	preamble  []instruction // from the capabilities to the decorations
	globals   []instruction // types, constants and variables
	functions []*function

	types    map[id]instruction
	results  map[id]instruction // of everything that has a type, which is its first operand
	isGlobal map[id]bool
	numbers  map[uint32]id
	glsl     id
}

const versionWord, boundWord = 1, 3

func isType(opcode uint32) bool {
	return opcode >= opTypeVoid && opcode < opTypeForwardPointer || opcode == opTypeMatrix
}

func parse(code []uint32) *module {
	m := &module{header: [5]uint32(code), types: map[id]instruction{}, results: map[id]instruction{}, isGlobal: map[id]bool{}, numbers: map[uint32]id{}}
	for rest := slices.Clone(code[len(m.header):]); len(rest) > 0; rest = rest[rest[0]>>16:] {
		in := instruction{rest[0] & 0xffff, slices.Clip(rest[1 : rest[0]>>16])}
		if in.opcode == opFunction {
			m.functions = append(m.functions, &function{})
		}
		switch {
		case len(m.functions) > 0:
			f := m.functions[len(m.functions)-1]
			f.code = append(f.code, in)
			m.note(in)
		case len(m.globals) > 0 || isType(in.opcode):
			m.declare(in)
		default:
			m.preamble = append(m.preamble, in)
		}
	}
	return m
}

// typed reports whether an instruction past the preamble has a type and a result. No other starts with a type.
func (m *module) typed(in instruction) bool {
	return len(in.operands) >= 2 && !isType(in.opcode) && m.types[in.operands[0]].opcode != 0
}

func (m *module) note(in instruction) {
	if m.typed(in) {
		m.results[in.operands[1]] = in
	}
}

func (m *module) declare(in instruction) {
	m.globals = append(m.globals, in)
	if m.note(in); isType(in.opcode) {
		m.types[in.operands[0]] = in
	} else if m.typed(in) {
		m.isGlobal[in.operands[1]] = true
	}
}

func (m *module) assemble() []uint32 {
	code, all := slices.Clone(m.header[:]), slices.Concat(m.preamble, m.globals)
	for _, f := range m.functions {
		all = append(all, f.code...)
	}
	for _, in := range all {
		code = append(append(code, uint32(len(in.operands)+1)<<16|in.opcode), in.operands...)
	}
	return code
}

func (m *module) newID() id {
	m.header[boundWord]++
	return m.header[boundWord] - 1
}

func (m *module) typeOf(value id) id { return m.results[value].operands[0] }

func (m *module) pointee(pointer id) id { return m.types[m.typeOf(pointer)].operands[2] }

// typ finds or declares a type.
func (m *module) typ(opcode uint32, operands ...uint32) id {
	for _, in := range m.globals {
		if in.opcode == opcode && slices.Equal(in.operands[1:], operands) {
			return in.operands[0]
		}
	}
	t := m.newID()
	m.declare(instruction{opcode, append([]uint32{t}, operands...)})
	return t
}

func (m *module) uint() id { return m.typ(opTypeInt, 32, 0) }

func (m *module) constant(opcode uint32, typ id, operands ...uint32) id {
	c := m.newID()
	m.declare(instruction{opcode, append([]uint32{typ, c}, operands...)})
	return c
}

func (m *module) number(n uint32) id {
	if m.numbers[n] == 0 {
		m.numbers[n] = m.constant(opConstant, m.uint(), n)
	}
	return m.numbers[n]
}

// listsAllGlobals is true from SPIR-V 1.4 on. Until then an entry point lists only its inputs.
func (m *module) listsAllGlobals() bool { return m.header[versionWord] >= 0x00010400 }

func (m *module) global(class uint32, typ id, initial ...id) id {
	v := m.constant(opVariable, m.typ(opTypePointer, class, typ), append([]uint32{class}, initial...)...)
	for i, in := range m.preamble {
		if in.opcode == opEntryPoint && (class == input || m.listsAllGlobals()) {
			m.preamble[i].operands = append(in.operands, v)
		}
	}
	return v
}

func (m *module) sharedArray(element id, length uint32) id {
	return m.global(workgroup, m.typ(opTypeArray, element, m.number(length)))
}

func (m *module) function(name id) *function {
	return m.functions[slices.IndexFunc(m.functions, func(f *function) bool { return f.code[0].operands[1] == name })]
}

// has looks through the code of all functions.
func (m *module) has(matches func(instruction) bool) bool {
	return slices.ContainsFunc(m.functions, func(f *function) bool { return slices.ContainsFunc(f.code, matches) })
}

func words(text string) (all []uint32) {
	padded := append([]byte(text), make([]byte, 4-len(text)%4)...)
	for word := range slices.Chunk(padded, 4) {
		all = append(all, binary.LittleEndian.Uint32(word))
	}
	return all
}

func (m *module) entryPoint(name string) id {
	text := words(name)
	for _, in := range m.preamble {
		if in.opcode == opEntryPoint && len(in.operands) >= 2+len(text) && slices.Equal(in.operands[2:][:len(text)], text) {
			return in.operands[1]
		}
	}
	return 0
}

func (in instruction) equals(other instruction) bool {
	return in.opcode == other.opcode && slices.Equal(in.operands, other.operands)
}

// require adds a capability, an extension or an import, after those that the module has.
func (m *module) require(in instruction) {
	order := []uint32{opCapability, opExtension, opExtInstImport}
	earlier := order[:slices.Index(order, in.opcode)+1]
	if !slices.ContainsFunc(m.preamble, in.equals) {
		at := slices.IndexFunc(m.preamble, func(other instruction) bool { return !slices.Contains(earlier, other.opcode) })
		m.preamble = slices.Insert(m.preamble, at, in)
	}
}

func (m *module) drop(in instruction) { m.preamble = slices.DeleteFunc(m.preamble, in.equals) }

func (m *module) useAddresses() {
	m.require(newInstruction(opCapability, capabilityAddresses))
	m.require(instruction{opExtension, words("SPV_KHR_physical_storage_buffer")})
	m.preamble[slices.IndexFunc(m.preamble, func(in instruction) bool { return in.opcode == opMemoryModel })].operands[0] = addressingPhysical
}

// decorated maps each id that has a decoration to its value.
func (m *module) decorated(decoration uint32) map[id]uint32 {
	all := map[id]uint32{}
	for _, in := range m.preamble {
		if in.opcode == opDecorate && in.operands[1] == decoration {
			all[in.operands[0]] = in.operands[2]
		}
	}
	return all
}
