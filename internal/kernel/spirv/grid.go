package spirv

import (
	"errors"
	"slices"
)

const (
	opVectorExtractDynamic = 77
	invocationBuiltIn      = 28
)

// readsRows reports whether the used code looks at the y or z of its place in the grid, and so misses rows of a grid that has only x.
func (p *parser) readsRows(used []bool) bool {
	// These hold such a place, or point to it.
	isPlace := map[uint32]bool{}
	for _, in := range p.instructions {
		switch which, _ := p.decoration(in.result, builtIn); {
		case in.op != opVariable || !used[in.result]:
		case which == groupCountBuiltIn: // with which it can number its invocations, or stride, in a grid of any shape
			return false
		case which == invocationBuiltIn, which == groupBuiltIn:
			isPlace[in.result] = true
		}
	}
	isRow := func(index uint32) bool { return index == 1 || index == 2 }
	parameters := p.parameters()
	for known := 0; known < len(isPlace); {
		known = len(isPlace)
		for in := range p.codeOf(used) {
			switch o := in.operands; {
			case in.op == opStore && isPlace[o[1]]:
				isPlace[o[0]] = true
			case in.op == opFunctionCall:
				for i, formal := range parameters[o[2]] {
					if 3+i < len(o) && isPlace[o[3+i]] {
						isPlace[formal] = true
					}
				}
			case len(in.uses) < 2 || !in.hasResult || !isPlace[in.uses[1]]:
			case in.op == opLoad, in.op == opCopyObject, in.op == opBitcast:
				isPlace[in.result] = true
			case in.op == opCompositeExtract && slices.ContainsFunc(o[3:], isRow), in.op == opVectorShuffle && slices.ContainsFunc(o[4:], isRow):
				return true
			default:
				if index, isConstant := p.firstIndex(in); isConstant && isRow(index) {
					return true
				}
			}
		}
	}
	return false
}

// Shift is what a module from Shifted adds to three built-in vectors, and has their layout in its uniform block.
type Shift struct {
	Workgroup  [3]uint32
	_          uint32
	Invocation [3]uint32
	_          uint32
	Count      [3]uint32
}

// shiftedBuiltIns are in the order of Shift.
var shiftedBuiltIns = []uint32{groupBuiltIn, invocationBuiltIn, groupCountBuiltIn}

var errUnshiftable = errors.New("it passes on a pointer to its place in the grid")

type shifter struct {
	*parser
	bound                     uint32
	decorations, declarations []uint32
	block, variable           uint32
	// members has the place in the block of each built-in variable, and indices and pointers the ids that reach those.
	members           map[uint32]int
	indices, pointers [3]uint32
}

func (s *shifter) newID() uint32 {
	s.bound++
	return s.bound - 1
}

// Shifted returns a module for one part of a grid. It takes a Shift at a binding, and so sees itself in the whole.
func Shifted(code []uint32, set, number uint32) ([]byte, error) {
	p, all, err := parse(bytesOf(code))
	if err != nil {
		return nil, err
	}
	s := &shifter{parser: p, bound: all[3], members: map[uint32]int{}}
	if err := s.declare(set, number); err != nil || len(s.members) == 0 {
		return bytesOf(all), err
	}
	shifted := slices.Clone(all[:headerWords])
	for _, in := range p.instructions {
		switch o := in.operands; {
		case in.op == opEntryPoint && all[1] >= 0x00010400: // from then on it lists all variables
			put(&shifted, in.op, append(slices.Clone(o), s.variable)...)
			continue
		case in.op == opDecorate:
			shifted, s.decorations = append(shifted, s.decorations...), nil
		case in.op == opFunction:
			shifted, s.declarations = append(shifted, s.declarations...), nil
		case in.op == opLoad && s.shiftLoad(&shifted, in):
			continue
		}
		put(&shifted, in.op, in.operands...)
	}
	shifted[3] = s.bound
	return bytesOf(shifted), nil
}

func (s *shifter) declare(set, number uint32) error {
	var types [3]uint32
	for _, in := range s.instructions {
		which, _ := s.decoration(in.result, builtIn)
		if i := slices.Index(shiftedBuiltIns, which); in.op == opVariable && i >= 0 {
			if s.members[in.result], types[i] = i, s.pointee(in.result); s.definition(types[i]).op != opTypeVector || !s.isOnlyLoaded(in.result) {
				return errUnshiftable
			}
		}
	}
	if len(s.members) == 0 {
		return nil
	}
	s.block, s.variable = s.newID(), s.newID()
	for i := range types {
		if types[i] == 0 {
			types[i] = slices.Max(types[:])
		}
		s.indices[i], s.pointers[i] = s.newID(), s.newID()
		put(&s.declarations, opConstant, s.definition(types[i]).operands[1], s.indices[i], uint32(i))
		put(&s.declarations, opTypePointer, s.pointers[i], uniform, types[i])
		put(&s.decorations, opMemberDecorate, s.block, uint32(i), offset, uint32(16*i))
	}
	pointer := s.newID()
	put(&s.declarations, opTypeStruct, s.block, types[0], types[1], types[2])
	put(&s.declarations, opTypePointer, pointer, uniform, s.block)
	put(&s.declarations, opVariable, pointer, s.variable, uniform)
	put(&s.decorations, opDecorate, s.block, blockDecoration)
	put(&s.decorations, opDecorate, s.variable, descriptorSet, set)
	put(&s.decorations, opDecorate, s.variable, binding, number)
	return nil
}

// isOnlyLoaded is true of a vector's variable that is read whole or by component, and goes nowhere else.
func (s *shifter) isOnlyLoaded(variable uint32) bool {
	for _, in := range s.users[variable] {
		isComponent := (in.op == opAccessChain || in.op == opInBoundsAccessChain) && len(in.operands) == 4
		escapes := func(user instruction) bool {
			return user.op != opLoad && user.isCode && slices.Contains(user.uses, in.result)
		}
		if in.op != opLoad && (!isComponent || slices.ContainsFunc(s.instructions, escapes)) {
			return false
		}
	}
	return true
}

// shiftLoad reports whether a load is of a built-in, and has then put it with the addition.
func (s *shifter) shiftLoad(to *[]uint32, load instruction) bool {
	variable, component := load.operands[2], uint32(0)
	if chain := s.definition(variable); (chain.op == opAccessChain || chain.op == opInBoundsAccessChain) && len(chain.operands) == 4 {
		variable, component = chain.operands[2], chain.operands[3]
	}
	i, isBuiltIn := s.members[variable]
	if !isBuiltIn {
		return false
	}
	own, pointer, added := s.newID(), s.newID(), s.newID()
	put(to, opLoad, slices.Concat([]uint32{load.resultType, own}, load.operands[2:])...)
	put(to, opAccessChain, s.pointers[i], pointer, s.variable, s.indices[i])
	put(to, opLoad, s.pointee(variable), added, pointer)
	if component != 0 {
		vector := added
		added = s.newID()
		put(to, opVectorExtractDynamic, load.resultType, added, vector, component)
	}
	put(to, opIAdd, load.resultType, load.result, own, added)
	return true
}
