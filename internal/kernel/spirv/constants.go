package spirv

import (
	"errors"
	"fmt"
	"slices"
)

const (
	opUndef, opConstantNull, opSpecConstantFalse, opSpecConstantOp = 1, 46, 49, 52
	opVectorShuffle, opCompositeInsert                             = 79, 82
)

var errComputed = errors.New("a size in the module is computed from constants in a way that is not supported")

// constant is a number of some bits, of which a bool has one, or else the parts of a composite.
type constant struct {
	bits  uint64
	width uint32
	parts []constant
}

func (c constant) signed() int64 { return int64(c.bits<<(64-c.width)) >> (64 - c.width) }

func truth(holds bool) uint64 {
	if holds {
		return 1
	}
	return 0
}

func nonZero[N int64 | uint64](divisor N) N { return divisor + N(truth(divisor == 0)) }

// operations are all that a specialization constant can do to integers and bools, by opcode. One of a single operand ignores b.
var operations = map[uint32]func(a, b constant) uint64{
	113: func(a, _ constant) uint64 { return a.bits },
	114: func(a, _ constant) uint64 { return uint64(a.signed()) },
	126: func(a, _ constant) uint64 { return -a.bits },
	128: func(a, b constant) uint64 { return a.bits + b.bits },
	130: func(a, b constant) uint64 { return a.bits - b.bits },
	132: func(a, b constant) uint64 { return a.bits * b.bits },
	134: func(a, b constant) uint64 { return a.bits / nonZero(b.bits) },
	135: func(a, b constant) uint64 { return uint64(a.signed() / nonZero(b.signed())) },
	137: func(a, b constant) uint64 { return a.bits % nonZero(b.bits) },
	138: func(a, b constant) uint64 { return uint64(a.signed() % nonZero(b.signed())) },
	139: func(a, b constant) uint64 { n := nonZero(b.signed()); return uint64((a.signed()%n + n) % n) },
	164: func(a, b constant) uint64 { return truth(a.bits == b.bits) },
	165: func(a, b constant) uint64 { return truth(a.bits != b.bits) },
	166: func(a, b constant) uint64 { return a.bits | b.bits },
	167: func(a, b constant) uint64 { return a.bits & b.bits },
	168: func(a, _ constant) uint64 { return ^a.bits },
	170: func(a, b constant) uint64 { return truth(a.bits == b.bits) },
	171: func(a, b constant) uint64 { return truth(a.bits != b.bits) },
	172: func(a, b constant) uint64 { return truth(a.bits > b.bits) },
	173: func(a, b constant) uint64 { return truth(a.signed() > b.signed()) },
	174: func(a, b constant) uint64 { return truth(a.bits >= b.bits) },
	175: func(a, b constant) uint64 { return truth(a.signed() >= b.signed()) },
	176: func(a, b constant) uint64 { return truth(a.bits < b.bits) },
	177: func(a, b constant) uint64 { return truth(a.signed() < b.signed()) },
	178: func(a, b constant) uint64 { return truth(a.bits <= b.bits) },
	179: func(a, b constant) uint64 { return truth(a.signed() <= b.signed()) },
	194: func(a, b constant) uint64 { return a.bits >> b.bits },
	195: func(a, b constant) uint64 { return uint64(a.signed() >> b.bits) },
	196: func(a, b constant) uint64 { return a.bits << b.bits },
	197: func(a, b constant) uint64 { return a.bits | b.bits },
	198: func(a, b constant) uint64 { return a.bits ^ b.bits },
	199: func(a, b constant) uint64 { return a.bits & b.bits },
	200: func(a, _ constant) uint64 { return ^a.bits },
}

// integer evaluates a size with the caller's specialization.
func (p *parser) integer(id uint32) (int, error) {
	e := evaluation{parser: p}
	value := e.evaluate(id, 0)
	if p.visits > maxVisits {
		return 0, errEndless
	} else if e.failed || value.width == 0 {
		return 0, errComputed
	}
	return int(min(value.bits, 1<<31-1)), nil
}

// evaluation goes on with zeroes once it has failed.
type evaluation struct {
	*parser
	failed bool
}

func (e *evaluation) fail() constant {
	e.failed = true
	return constant{}
}

// widthOf is that of a scalar type or of a vector's components, and zero for any other.
func (p *parser) widthOf(typeID uint32) uint32 {
	t := p.definition(typeID)
	if t.op == opTypeVector {
		t = p.definition(t.operands[1])
	}
	switch t.op {
	case opTypeBool:
		return 1
	case opTypeInt, opTypeFloat:
		return min(t.operands[1], 64)
	}
	return 0
}

func number(bits uint64, width uint32) constant {
	return constant{bits: bits & (1<<width - 1), width: width}
}

func (e *evaluation) evaluate(id uint32, depth int) constant {
	in := e.definition(id)
	if !e.visit(depth) {
		return e.fail()
	}
	width := e.widthOf(in.resultType)
	if spec, isSpecialized := e.decoration(id, specID); isSpecialized {
		if value, given := e.constants[spec]; given && width == 1 {
			return number(truth(value != 0), 1)
		} else if given {
			return number(uint64(value), width)
		}
	}
	switch o := in.operands; in.op {
	case opConstant, opSpecConstant:
		return number(uint64(o[2])|uint64(firstOr0(o[3:]))<<32, width)
	case opConstantTrue, opSpecConstantTrue:
		return number(1, 1)
	case opConstantFalse, opSpecConstantFalse, opConstantNull, opUndef:
		return number(0, width)
	case opConstantComposite, opSpecConstantComposite:
		return constant{parts: e.each(o[2:], depth)}
	case opSpecConstantOp:
		return e.operate(o[2], o[3:], width, depth)
	}
	return e.fail()
}

func (e *evaluation) each(ids []uint32, depth int) []constant {
	all := make([]constant, len(ids))
	for i, id := range ids {
		all[i] = e.evaluate(id, depth+1)
	}
	return all
}

// part lets a scalar stand for a vector of itself, as a null constant and the condition of a selection do.
func (e *evaluation) part(of constant, index uint32) constant {
	switch {
	case of.parts == nil:
		return of
	case int64(index) >= int64(len(of.parts)):
		return e.fail()
	}
	return of.parts[index]
}

func (e *evaluation) operate(op uint32, operands []uint32, width uint32, depth int) constant {
	switch n := len(operands); {
	case op == opCompositeExtract && n > 0:
		c := e.evaluate(operands[0], depth+1)
		for _, index := range operands[1:] {
			c = e.part(c, index)
		}
		return c
	case op == opCompositeInsert && n > 2:
		all := e.each(operands[:2], depth)
		return e.inserted(all[1], all[0], operands[2:])
	case op == opVectorShuffle && n > 2:
		all := e.each(operands[:2], depth)
		both, shuffled := constant{parts: slices.Concat(all[0].parts, all[1].parts)}, constant{}
		for _, index := range operands[2:] {
			shuffled.parts = append(shuffled.parts, e.part(both, index))
		}
		return shuffled
	case op == opSelect && n == 3, operations[op] != nil && n > 0:
		return e.byComponent(op, e.each(operands, depth), width)
	}
	return e.fail()
}

func (e *evaluation) inserted(into, value constant, indices []uint32) constant {
	if len(indices) == 0 {
		return value
	}
	if int64(indices[0]) >= int64(len(into.parts)) {
		return e.fail()
	}
	into.parts = slices.Clone(into.parts)
	into.parts[indices[0]] = e.inserted(into.parts[indices[0]], value, indices[1:])
	return into
}

func (e *evaluation) byComponent(op uint32, args []constant, width uint32) (result constant) {
	first, last := args[0], args[len(args)-1]
	if op == opSelect && first.parts == nil {
		return args[2-first.bits&1]
	}
	if first.parts == nil && last.parts == nil {
		return number(operations[op](first, last), width)
	}
	for i := range max(len(first.parts), len(last.parts)) {
		components := make([]constant, len(args))
		for j, arg := range args {
			components[j] = e.part(arg, uint32(i))
		}
		result.parts = append(result.parts, e.byComponent(op, components, width))
	}
	return result
}

// specializable yields the specialization constants by their ids.
func (p *parser) specializable(yield func(uint32, instruction) bool) {
	for _, in := range p.instructions {
		if in.op < opSpecConstantTrue || in.op > opSpecConstant {
			continue
		}
		if id, hasID := p.decoration(in.result, specID); hasID && !yield(id, in) {
			return
		}
	}
}

// readConstants refuses a value for one that is not 32 bits wide.
func (p *parser) readConstants(m *Module) error {
	for id, in := range p.specializable {
		if _, given := p.constants[id]; given && in.op == opSpecConstant && p.widthOf(in.resultType) != 32 {
			return fmt.Errorf("the specialization constant %d has %d bits, and only those of 32 can be set this way: use scoria.WithConstant", id, p.widthOf(in.resultType))
		}
		m.Constants = append(m.Constants, id)
	}
	return nil
}
