package spirv

import (
	"fmt"
	"iter"
	"slices"
	"strings"
)

// form is an instruction's name and its operands, a letter each: T is the result's type, R the
// result, i an id, w any word, s a string, and a full stop the start of words that are not
// followed further. After a letter, ? makes it optional and * repeats it.
type form struct{ name, operands string }

const (
	opLine, opNoLine = 8, 317
	opLabel          = 248
	// maxIDs is the least bound that the specification lets a driver assume.
	maxIDs = 1<<22 - 1
)

// terminators end a block.
var terminators = []uint32{249, 250, 251, 252, 253, 254, 255, 4416}

// decode finds the ids among an instruction's operands. It is false if those do not have its form.
func (in *instruction) decode() bool {
	f, known := forms[in.op]
	rest := in.operands
	for letters := f.operands; letters != ""; {
		letter, least, most := letters[0], 1, 1
		if letters = letters[1:]; strings.HasPrefix(letters, "?") {
			letters, least = letters[1:], 0
		} else if strings.HasPrefix(letters, "*") {
			letters, least, most = letters[1:], 0, len(rest)
		}
		if len(rest) < least {
			return false
		}
		for ; most > 0 && len(rest) > 0; most-- {
			length := 1
			switch letter {
			case 'T':
				in.resultType = rest[0]
				in.uses = append(in.uses, rest[0])
			case 'i':
				in.uses = append(in.uses, rest[0])
			case 'R':
				in.result, in.hasResult = rest[0], true
			case 's':
				length = len(text(rest))/4 + 1
			case '.':
				length = len(rest)
			}
			if length > len(rest) {
				return false
			}
			rest = rest[length:]
		}
	}
	return known && len(rest) == 0
}

func (in instruction) damaged(format string, arguments ...any) error {
	return fmt.Errorf("the module is damaged at word %d: %s %s", in.at, forms[in.op].name, fmt.Sprintf(format, arguments...))
}

// definition returns the instruction of an id, or else the zero value.
func (p *parser) definition(id uint32) instruction {
	if !p.isDefined(id) {
		return instruction{}
	}
	return p.instructions[p.places[id]-1]
}

func (p *parser) isDefined(id uint32) bool { return id < uint32(len(p.places)) && p.places[id] != 0 }

// define notes the instruction of each id, and checks that every id that is used has one.
func (p *parser) define(bound uint32) error {
	p.places = make([]int32, min(bound, maxIDs))
	isType := make([]bool, len(p.places))
	for i := range p.instructions {
		in := &p.instructions[i]
		if !in.hasResult {
			continue
		}
		if p.isDefined(in.result) || in.result == 0 || in.result >= min(bound, maxIDs) {
			return in.damaged("defines the id %d, which is taken or out of bounds", in.result)
		}
		p.places[in.result], isType[in.result] = int32(i+1), in.resultType == 0 && strings.HasPrefix(forms[in.op].name, "OpType")
	}
	for i := range p.instructions {
		in := &p.instructions[i]
		for _, id := range in.uses {
			if !p.isDefined(id) {
				return in.damaged("uses the id %d, which nothing defines", id)
			}
		}
		if in.resultType != 0 && !isType[in.resultType] {
			return in.damaged("has the id %d for a type, which is none", in.resultType)
		}
		if in.op == opFunctionCall && p.definition(in.operands[2]).op != opFunction {
			return in.damaged("calls the id %d, which is no function", in.operands[2])
		}
	}
	return nil
}

// checkNesting checks that functions are made of whole blocks.
func (p *parser) checkNesting() error {
	inFunction, inBlock := false, false
	for _, in := range p.instructions {
		var misplaced bool
		switch op := in.op; {
		case op == opLine, op == opNoLine, op == opExtInst: // debug information may stand anywhere
		case op == opFunction:
			misplaced, inFunction = inFunction, true
		case op == opFunctionParameter:
			misplaced = !inFunction || inBlock
		case op == opFunctionEnd:
			misplaced, inFunction = !inFunction || inBlock, false
		case op == opLabel:
			misplaced, inBlock = !inFunction || inBlock, true
		case slices.Contains(terminators, op):
			misplaced, inBlock = !inBlock, false
		default:
			misplaced = inFunction && !inBlock
		}
		if misplaced {
			return in.damaged("is out of place")
		}
	}
	return nil
}

// reachableFrom tells, by id, what a function uses, itself or through the functions that it calls.
func (p *parser) reachableFrom(entry uint32) []bool {
	reached := make([]bool, len(p.places))
	reached[entry] = true
	for pending := []uint32{entry}; len(pending) > 0; pending = pending[1:] {
		for at := p.places[pending[0]] - 1; p.instructions[at].op != opFunctionEnd; at++ {
			for _, id := range p.instructions[at].uses {
				if !reached[id] && p.definition(id).op == opFunction {
					pending = append(pending, id)
				}
				reached[id] = true
			}
		}
	}
	return reached
}

// codeOf yields the instructions of the functions that reachableFrom has found.
func (p *parser) codeOf(reached []bool) iter.Seq[instruction] {
	return func(yield func(instruction) bool) {
		isReached := false
		for _, in := range p.instructions {
			if in.op == opFunction {
				isReached = reached[in.result]
			}
			if isReached && in.isCode && !yield(in) {
				return
			}
		}
	}
}
