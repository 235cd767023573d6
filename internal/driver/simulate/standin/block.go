package standin

import "slices"

// block collects the instructions of a function.
type block struct {
	*module
	variables, code []instruction
}

func (b *block) do(opcode uint32, operands ...uint32) {
	b.code = append(b.code, instruction{opcode, operands})
}

func (b *block) op(opcode uint32, typ id, operands ...uint32) id {
	result := b.newID()
	b.do(opcode, append([]uint32{typ, result}, operands...)...)
	b.note(b.code[len(b.code)-1])
	return result
}

// answer gives a value the id of the result that it replaces.
func (b *block) answer(in instruction, value id) {
	b.do(opCopyObject, in.operands[0], in.operands[1], value)
}

// apply is an operation whose result has the type of its first operand.
func (b *block) apply(opcode uint32, operands ...id) id {
	return b.op(opcode, b.typeOf(operands[0]), operands...)
}

// with is apply for an integer and a constant.
func (b *block) with(opcode uint32, x id, n uint32) id { return b.apply(opcode, x, b.number(n)) }

func (b *block) test(opcode uint32, x, y id) id { return b.op(opcode, b.typ(opTypeBool), x, y) }

func (b *block) choose(condition, yes, no id) id {
	if t := b.types[b.typeOf(yes)]; t.opcode == opTypeVector {
		condition = b.op(opCompositeConstruct, b.typ(opTypeVector, b.typ(opTypeBool), t.operands[2]), slices.Repeat([]id{condition}, int(t.operands[2]))...)
	}
	return b.op(opSelect, b.typeOf(yes), condition, yes, no)
}

func (b *block) extended(number uint32, operands ...id) id {
	if b.glsl == 0 {
		b.glsl = b.newID()
		b.require(instruction{opExtInstImport, append([]uint32{b.glsl}, words("GLSL.std.450")...)})
	}
	return b.op(opExtInst, b.typeOf(operands[0]), append([]uint32{b.glsl, number}, operands...)...)
}

// as is a conversion that may have nothing to do.
func (b *block) as(opcode uint32, typ, value id) id {
	if b.typeOf(value) == typ {
		return value
	}
	return b.op(opcode, typ, value)
}

func (b *block) load(pointer id) id { return b.op(opLoad, b.pointee(pointer), pointer) }

func (b *block) store(pointer, value id) { b.do(opStore, pointer, value) }

func (b *block) add(counter id, n uint32) { b.store(counter, b.with(opIAdd, b.load(counter), n)) }

// chain points at a part, of the given type, of a variable.
func (b *block) chain(typ, variable id, indices ...id) id {
	class := b.types[b.typeOf(variable)].operands[1]
	return b.op(opAccessChain, b.typ(opTypePointer, class, typ), append([]id{variable}, indices...)...)
}

// at points at an element of a variable that is an array.
func (b *block) at(array, index id) id {
	return b.chain(b.types[b.pointee(array)].operands[1], array, index)
}

// extract takes an element of an array or a vector.
func (b *block) extract(composite id, index uint32) id {
	return b.op(opCompositeExtract, b.types[b.typeOf(composite)].operands[1], composite, index)
}

// The next three are only for functions that define makes, because they add variables or labels.

func (b *block) variable(initial id) id {
	in := newInstruction(opVariable, b.typ(opTypePointer, local, b.typeOf(initial)), b.newID(), local)
	b.variables = append(b.variables, in)
	b.note(in)
	b.store(in.operands[1], initial)
	return in.operands[1]
}

func (b *block) when(condition id, then func()) {
	body, merge := b.newID(), b.newID()
	b.do(opSelectionMerge, merge, 0)
	b.do(opBranchConditional, condition, body, merge)
	b.do(opLabel, body)
	then()
	b.do(opBranch, merge)
	b.do(opLabel, merge)
}

// repeat runs a step until it returns true. The loop stays a loop, since the driver's time goes into compiling.
func (b *block) repeat(step func() (done id)) {
	header, body, next, merge := b.newID(), b.newID(), b.newID(), b.newID()
	b.do(opBranch, header)
	b.do(opLabel, header)
	b.do(opLoopMerge, merge, next, dontUnroll)
	b.do(opBranch, body)
	b.do(opLabel, body)
	b.do(opBranchConditional, step(), merge, next)
	b.do(opLabel, next)
	b.do(opBranch, header)
	b.do(opLabel, merge)
}

// define adds a function. Its body returns the result, or zero for none.
func (m *module) define(name, result id, parameterTypes []id, body func(b *block, parameters []id) id) {
	head, b := &block{module: m}, &block{module: m}
	head.do(opFunction, result, name, 0, m.typ(opTypeFunction, append([]id{result}, parameterTypes...)...))
	var parameters []id
	for _, t := range parameterTypes {
		parameters = append(parameters, head.op(opFunctionParameter, t))
	}
	head.do(opLabel, m.newID())
	if value := body(b, parameters); value != 0 {
		b.do(opReturnValue, value)
	} else {
		b.do(opReturn)
	}
	b.do(opFunctionEnd)
	m.functions = append(m.functions, &function{slices.Concat(head.code, b.variables, b.code)})
}

// call puts a body in a function of its own, where it may branch without upsetting the caller's labels.
// The body gets its own ids for the values. A result type of zero means none.
func (b *block) call(result id, values []id, body func(b *block, values []id) id) id {
	var arguments, types []id
	for _, v := range values {
		if !b.isGlobal[v] {
			arguments, types = append(arguments, v), append(types, b.typeOf(v))
		}
	}
	if result == 0 {
		result = b.typ(opTypeVoid)
	}
	name := b.newID()
	b.define(name, result, types, func(inner *block, parameters []id) id {
		own := slices.Clone(values)
		for i, v := range values {
			if !b.isGlobal[v] {
				own[i], parameters = parameters[0], parameters[1:]
			}
		}
		return body(inner, own)
	})
	return b.op(opFunctionCall, result, append([]id{name}, arguments...)...)
}
