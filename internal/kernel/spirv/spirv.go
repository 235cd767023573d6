// Package spirv reads what a pipeline needs from a compute module: its bindings
// and which of them it stores to, its push constants, and its workgroup size.
// It checks a module's form and its ids, but not its types, so it is no full validator.
package spirv

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
)

const (
	magic       = 0x07230203
	headerWords = 5
	// The largest built-in module has under 200 KiB, and no real one has more than some dozen bindings.
	maxModuleBytes = 16 << 20
	maxBindings    = 1 << 10
)

// The opcodes, decorations and storage classes that matter here.
const (
	opSource, opExtension                     = 3, 10
	opName, opMemberName                      = 5, 6
	opExtInst, opEntryPoint, opExecutionMode  = 12, 15, 16
	opCapability                              = 17
	opTypeInt, opTypeFloat, opTypeVector      = 21, 22, 23
	opTypeMatrix, opTypeArray                 = 24, 28
	opTypeStruct, opTypePointer               = 30, 32
	opConstant, opConstantComposite           = 43, 44
	opSpecConstant, opSpecConstantComposite   = 50, 51
	opFunction, opFunctionParameter           = 54, 55
	opFunctionEnd, opFunctionCall, opVariable = 56, 57, 59
	opDecorate, opMemberDecorate              = 71, 72

	specID, bufferBlock, arrayStride, matrixStride = 1, 3, 6, 7
	builtIn, binding, descriptorSet, offset        = 11, 33, 34, 35

	uniformConstant, uniform, workgroup, pushConstant, storageBuffer = 0, 2, 4, 9, 12

	glCompute, localSizeMode, workgroupSizeBuiltIn = 5, 17, 25
)

// Module is a compute entry point.
type Module struct {
	Words        []uint32
	Entry        string
	Version      uint32
	Capabilities []string
	Extensions   []string
	Language     Language
	Constants    []uint32 // the ids of those that can be specialized
	SharedBytes  int64    // at least
	ZeroesShared bool
	LocalSize    [3]int
	Bindings     []Binding // by set and number
	Push         []Scalar  // by offset
	PushBytes    int
	// FoldsGrid says that the module numbers its workgroups with scoria_index.glsl.
	FoldsGrid bool
	// ReadsRows says that a workgroup has several rows, and that the code looks at y or z in the grid but never at the grid's size.
	ReadsRows bool
	// HasEmptyArray says that its constants leave an array no elements, which Vulkan forbids.
	HasEmptyArray bool
	// StoresByAddress says that it writes through some buffer's address. AddressAlignment is the most that any access through one assumes.
	StoresByAddress  bool
	AddressAlignment int
}

// Language is what a module says that it was compiled from.
type Language uint32

// The languages that matter here.
const UnknownLanguage, HLSL, Slang Language = 0, 5, 11

type instruction struct {
	op       uint32
	operands []uint32
	at       int // in words

	// The ids among the operands.
	result, resultType uint32
	hasResult          bool
	uses               []uint32
	isCode             bool // in a function, and no debug information
}

// member is a struct's member, or with index whole, any id itself.
type member struct{ id, index uint32 }

const whole = ^uint32(0)

type decoration struct {
	member
	kind uint32
}

type parser struct {
	instructions []instruction
	places       []int32 // of each id's instruction, from 1
	names        map[member]string
	decorations  map[decoration]uint32
	constants    map[uint32]uint32 // the caller's, by specialization id
	visits       int
	hasPush      bool
	sizeErr      error
	// users has the code that uses each global variable.
	users map[uint32][]*instruction
	// written are the pointers that are stored through, and storedThrough the members of variables whose addresses are.
	written       map[uint32]bool
	storedThrough map[member]bool
}

// Reflect reads a module with the given specialization. An empty entry means its only compute entry point.
func Reflect(code []byte, entry string, constants map[uint32]uint32) (*Module, error) {
	p, all, err := parse(code)
	if err != nil {
		return nil, err
	}
	m := &Module{Words: all, Version: all[1], Language: p.makePortable()}
	p.constants = constants
	p.readNeeds(m)
	if err := p.readConstants(m); err != nil {
		return nil, err
	}
	function, err := p.findEntry(m, entry)
	if err != nil {
		return nil, err
	}
	if m.LocalSize, err = p.localSize(function); err != nil {
		return nil, err
	}
	used := p.reachableFrom(function)
	for in := range p.codeOf(used) {
		if comparesDepths(in) {
			return nil, errors.New("it compares depths with a shadow sampler, and samplers here only read colours")
		}
	}
	if err := p.readVariables(m, function, used); err != nil {
		return nil, err
	}
	m.HasEmptyArray = slices.ContainsFunc(p.instructions, p.isEmptyArray)
	if p.visits > maxVisits {
		return nil, errEndless
	}
	if m.LocalSize[1]*m.LocalSize[2] == 1 {
		m.FoldsGrid = slices.ContainsFunc(p.instructions, p.testsFolding)
	} else {
		m.ReadsRows = p.readsRows(used)
	}
	return m, p.sizeErr
}

// parse also returns the words, of which the instructions' operands are parts.
func parse(code []byte) (*parser, []uint32, error) {
	p := &parser{names: map[member]string{}, decorations: map[decoration]uint32{}, users: map[uint32][]*instruction{}}
	all, err := words(code)
	if err != nil {
		return nil, nil, err
	}
	if err := p.split(all); err != nil {
		return nil, nil, err
	}
	if err := cmp.Or(p.checkNesting(), p.define(all[3])); err != nil {
		return nil, nil, err
	}
	p.index()
	return p, all, nil
}

func words(code []byte) ([]uint32, error) {
	if len(code) < 4*headerWords || binary.LittleEndian.Uint32(code) != magic {
		return nil, errors.New("this is not SPIR-V: compile GLSL with glslc first")
	}
	if len(code) > maxModuleBytes {
		return nil, fmt.Errorf("the module has %d bytes, over the limit of %d MiB", len(code), maxModuleBytes>>20)
	}
	if len(code)%4 != 0 {
		return nil, fmt.Errorf("the module is damaged: its %d bytes are not whole words", len(code))
	}
	all := make([]uint32, len(code)/4)
	for i := range all {
		all[i] = binary.LittleEndian.Uint32(code[4*i:])
	}
	return all, nil
}

func (p *parser) split(all []uint32) error {
	const usualWords = 4
	p.instructions = make([]instruction, 0, len(all)/usualWords)
	uses := make([]uint32, len(all))
	for at := headerWords; at < len(all); {
		op, length := all[at]&0xffff, int(all[at]>>16)
		if length == 0 || at+length > len(all) {
			return fmt.Errorf("the module is damaged at word %d", at)
		}
		in := instruction{op: op, operands: all[at+1 : at+length], at: at, uses: uses[at : at : at+length]}
		if !in.decode() {
			return fmt.Errorf("the module is damaged at word %d: there is no instruction %d with such operands", at, op)
		}
		p.instructions = append(p.instructions, in)
		at += length
	}
	if n := len(p.instructions); n == 0 || p.instructions[n-1].op != opFunctionEnd {
		return errors.New("the module is damaged: it is cut short")
	}
	return nil
}

func text(operands []uint32) string {
	var b []byte
	for _, w := range operands {
		if b = binary.LittleEndian.AppendUint32(b, w); w>>24 == 0 {
			break
		}
	}
	s, _, _ := strings.Cut(string(b), "\x00")
	return s
}

func firstOr0(operands []uint32) uint32 {
	if len(operands) == 0 {
		return 0
	}
	return operands[0]
}

func (p *parser) readNeeds(m *Module) {
	for _, in := range p.instructions {
		switch o := in.operands; {
		case in.op == opCapability:
			m.Capabilities = append(m.Capabilities, cmp.Or(capabilityNames[o[0]], fmt.Sprint(o[0])))
		case in.op == opExtension:
			m.Extensions = append(m.Extensions, text(o))
		case in.op == opExtInstImport && strings.HasPrefix(text(o[1:]), "SPV_"): // compilers leave some of these undeclared
			m.Extensions = append(m.Extensions, text(o[1:]))
		}
	}
}

func (p *parser) index() {
	inFunctions := false
	for i := range p.instructions {
		in := &p.instructions[i]
		inFunctions = inFunctions || in.op == opFunction
		if in.isCode = inFunctions && !p.isDebugInformation(in); in.isCode {
			p.noteUses(in)
		}
		switch o := in.operands; in.op {
		case opName:
			p.names[member{o[0], whole}] = text(o[1:])
		case opMemberName:
			p.names[member{o[0], o[1]}] = text(o[2:])
		case opDecorate:
			p.decorations[decoration{member{o[0], whole}, o[1]}] = firstOr0(o[2:])
		case opMemberDecorate:
			p.decorations[decoration{member{o[0], o[1]}, o[2]}] = firstOr0(o[3:])
		}
	}
}

func (p *parser) isDebugInformation(in *instruction) bool {
	if in.op != opExtInst {
		return false
	}
	set := p.definition(in.operands[2])
	return set.op == opExtInstImport && strings.HasPrefix(text(set.operands[1:]), "NonSemantic.Shader.")
}

func (p *parser) noteUses(in *instruction) {
	for _, id := range in.uses {
		if used := &p.instructions[p.places[id]-1]; used.op == opVariable && used.operands[2] != function {
			p.users[id] = append(p.users[id], in)
		}
	}
}

// testsFolding finds a use of the index header's constant, which a module that only includes the header lacks.
func (p *parser) testsFolding(in instruction) bool {
	var condition uint32
	if in.op == opBranchConditional {
		condition = firstOr0(in.operands)
	} else if in.op == opSelect && len(in.operands) > 2 {
		condition = in.operands[2]
	}
	id, _ := p.decoration(condition, specID)
	return id == foldsID
}

func (p *parser) decoration(id, kind uint32) (uint32, bool) {
	value, ok := p.decorations[decoration{member{id, whole}, kind}]
	return value, ok
}

func (p *parser) findEntry(m *Module, want string) (function uint32, err error) {
	var names []string
	for _, in := range p.instructions {
		if in.op != opEntryPoint || in.operands[0] != glCompute {
			continue
		}
		name := text(in.operands[2:])
		if names = append(names, name); want == "" || want == name {
			function, m.Entry = in.operands[1], name
		}
	}
	switch {
	case len(names) == 0:
		return 0, errors.New("the module has no compute entry point")
	case m.Entry == "" || want == "" && len(names) > 1:
		return 0, fmt.Errorf("name one of the module's entry points: %.1000s", strings.Join(names, ", "))
	case p.definition(function).op != opFunction:
		return 0, errors.New("the module is damaged: its entry point has no body")
	}
	return function, nil
}

func (p *parser) readVariables(m *Module, function uint32, used []bool) error {
	if p.written = p.writtenPointers(); slices.Contains(m.Capabilities, "PhysicalStorageBufferAddresses") {
		p.readAddresses(m)
	}
	// What a lone entry point declares counts even if unused, so that parameters can match the source.
	isShared := slices.ContainsFunc(p.instructions, func(in instruction) bool { return in.op == opEntryPoint && in.operands[1] != function })
	for _, in := range p.instructions {
		if in.op != opVariable || isShared && !used[in.result] {
			continue
		}
		id, class := in.operands[1], in.operands[2]
		if !slices.Contains([]uint32{uniformConstant, uniform, workgroup, storageBuffer, pushConstant}, class) {
			continue
		}
		var err error
		switch block := p.pointee(id); {
		case block == 0:
			err = errors.New("the module is damaged: a variable has no type")
		case class == pushConstant:
			err = p.readPush(m, id, block)
		case class != workgroup:
			err = p.addBinding(m, id, class, used[id])
		case used[id]:
			p.addShared(m, in)
		}
		if err != nil {
			return err
		}
	}
	slices.SortFunc(m.Bindings, func(a, b Binding) int { return cmp.Or(cmp.Compare(a.Set, b.Set), cmp.Compare(a.Binding, b.Binding)) })
	return nil
}
