package standin

// constants holds the words of those constants that can be worked out: integers, booleans and vectors of them.
type constants map[id][]uint32

func truth(b bool) uint32 {
	if b {
		return 1
	}
	return 0
}

func evaluate(m *module, chosen map[uint32]uint32) constants {
	all, specIDs := constants{}, m.decorated(decorationSpecID)
	for _, in := range m.globals {
		var value []uint32
		switch in.opcode {
		case opConstantTrue, opSpecConstantTrue:
			value = []uint32{1}
		case opConstantFalse, opSpecConstantFalse:
			value = []uint32{0}
		case opConstant, opSpecConstant:
			value = in.operands[2:3]
		case opConstantComposite, opSpecConstantComposite:
			value = all.scalars(in.operands[2:])
		case opSpecConstantOp:
			value = all.operation(in.operands[2], in.operands[3:])
		}
		if value == nil {
			continue
		}
		if specID, isSpecial := specIDs[in.operands[1]]; isSpecial {
			if word, isChosen := chosen[specID]; isChosen {
				value = []uint32{word}
			}
		}
		if m.types[in.operands[0]].opcode == opTypeBool {
			value = []uint32{truth(value[0] != 0)}
		}
		all[in.operands[1]] = value
	}
	return all
}

// scalars is nil unless all are known.
func (c constants) scalars(ids []id) (all []uint32) {
	for _, x := range ids {
		if len(c[x]) != 1 {
			return nil
		}
		all = append(all, c[x][0])
	}
	return all
}

func (c constants) operation(opcode uint32, operands []uint32) []uint32 {
	if opcode == opCompositeExtract && len(operands) == 2 && c[operands[0]] != nil {
		return c[operands[0]][operands[1]:][:1]
	}
	switch x := c.scalars(operands); {
	case opcode == opSelect && len(c[operands[0]]) == 1:
		return c[operands[2-c[operands[0]][0]]]
	case len(x) == 1 && unaryOperations[opcode] != nil:
		return []uint32{unaryOperations[opcode](x[0])}
	case len(x) == 2 && binaryOperations[opcode] != nil:
		return []uint32{binaryOperations[opcode](x[0], x[1])}
	}
	return nil
}

var unaryOperations = map[uint32]func(x uint32) uint32{
	opSNegate:    func(x uint32) uint32 { return -x },
	opNot:        func(x uint32) uint32 { return ^x },
	opLogicalNot: func(x uint32) uint32 { return x ^ 1 },
}

// A division by zero is undefined, and common in the branch of a choice that is not taken.
var binaryOperations = map[uint32]func(x, y uint32) uint32{
	opIAdd:              func(x, y uint32) uint32 { return x + y },
	opISub:              func(x, y uint32) uint32 { return x - y },
	opIMul:              func(x, y uint32) uint32 { return x * y },
	opUDiv:              func(x, y uint32) uint32 { return x / max(y, 1) },
	opUMod:              func(x, y uint32) uint32 { return x % max(y, 1) },
	opSDiv:              func(x, y uint32) uint32 { return uint32(int32(x) / int32(max(y, 1))) },
	opShiftLeft:         func(x, y uint32) uint32 { return x << y },
	opShiftRightLogical: func(x, y uint32) uint32 { return x >> y },
	opBitwiseAnd:        func(x, y uint32) uint32 { return x & y },
	opBitwiseOr:         func(x, y uint32) uint32 { return x | y },
	opBitwiseXor:        func(x, y uint32) uint32 { return x ^ y },
	opLogicalAnd:        func(x, y uint32) uint32 { return x & y },
	opLogicalOr:         func(x, y uint32) uint32 { return x | y },
	opLogicalEqual:      func(x, y uint32) uint32 { return truth(x == y) },
	opLogicalNotEqual:   func(x, y uint32) uint32 { return truth(x != y) },
	opIEqual:            func(x, y uint32) uint32 { return truth(x == y) },
	opINotEqual:         func(x, y uint32) uint32 { return truth(x != y) },
	opULessThan:         func(x, y uint32) uint32 { return truth(x < y) },
	opULessThanEqual:    func(x, y uint32) uint32 { return truth(x <= y) },
	opUGreaterThan:      func(x, y uint32) uint32 { return truth(x > y) },
	opUGreaterThanEqual: func(x, y uint32) uint32 { return truth(x >= y) },
	opSLessThan:         func(x, y uint32) uint32 { return truth(int32(x) < int32(y)) },
	opSLessThanEqual:    func(x, y uint32) uint32 { return truth(int32(x) <= int32(y)) },
	opSGreaterThan:      func(x, y uint32) uint32 { return truth(int32(x) > int32(y)) },
	opSGreaterThanEqual: func(x, y uint32) uint32 { return truth(int32(x) >= int32(y)) },
}

func (c constants) workgroupSize(m *module, entry id) (size []uint32, known bool) {
	for _, in := range m.preamble {
		switch {
		case in.opcode == opExecutionMode && in.operands[0] == entry && in.operands[1] == modeLocalSize:
			size = in.operands[2:]
		case in.opcode == opExecutionModeID && in.operands[0] == entry && in.operands[1] == modeLocalSizeID:
			size = c.scalars(in.operands[2:])
		}
	}
	for constant, builtin := range m.decorated(decorationBuiltIn) {
		if builtin == builtinWorkgroupSize {
			size = c[constant]
		}
	}
	return size, len(size) == 3
}

// value is a scalar constant that the rewriting cannot do without.
func (r *rewriter) value(constant id, what string) uint32 {
	if len(r.values[constant]) != 1 {
		r.refuse("%s is a constant that the simulation cannot work out", what)
		return 0
	}
	return r.values[constant][0]
}
