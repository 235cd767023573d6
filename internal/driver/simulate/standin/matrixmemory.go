package standin

import "slices"

// lineAlignment is in bytes. Vulkan asks less only of shorter lines than any shape here has.
const lineAlignment = 16

// storage is the array that a matrix is loaded from or stored to. Offsets and strides count its items.
type storage struct {
	matrix
	byColumns      bool
	array          id // its type
	scalar         id
	components     uint32 // of an item, or zero if that is a scalar
	variable       id
	path           []id // from the variable to the array
	offset, stride id
}

// access calls a body that reads or writes a matrix, with any further values that it needs.
func (r *rewriter) access(b *block, result, typ, pointer id, layoutAndStride, more []id, body func(b *block, s storage, more []id) id) id {
	s := storage{matrix: r.matrices[typ], variable: pointer}
	for in := r.results[pointer]; in.opcode == opAccessChain || in.opcode == opInBoundsAccessChain; in = r.results[s.variable] {
		s.variable, s.path = in.operands[2], slices.Concat(in.operands[3:], s.path)
	}
	layout := r.value(layoutAndStride[0], "the layout of a cooperative matrix")
	if !r.isGlobal[s.variable] || len(s.path) == 0 || len(layoutAndStride) < 2 || layout > columnMajor {
		r.refuse("a cooperative matrix can be simulated only in a variable's own array, by rows or by columns, and with a stride")
		return 0
	}
	s.byColumns, s.array, s.scalar = layout == columnMajor, r.pointee(s.variable), r.pointee(pointer)
	for _, index := range s.path[:len(s.path)-1] {
		if t := r.types[s.array]; t.opcode == opTypeStruct {
			s.array = t.operands[1+r.values[index][0]]
		} else {
			s.array = t.operands[1]
		}
	}
	if t := r.types[s.scalar]; t.opcode == opTypeVector {
		s.scalar, s.components = t.operands[1], t.operands[2]
	}
	if bits := r.bits(s.scalar); bits > 32 || bits < r.bits(s.element) || s.components == 3 {
		r.refuse("a cooperative matrix of f%d cannot be simulated in an array of %d×%d bits", r.bits(s.element), max(s.components, 1), bits)
		return 0
	}
	return b.call(result, slices.Concat(s.path, layoutAndStride[1:2], more), func(b *block, values []id) id {
		last := len(s.path) - 1
		s.path, s.offset, s.stride = values[:last], b.as(opBitcast, r.uint(), values[last]), b.as(opBitcast, r.uint(), values[last+1])
		r.checkAccess(b, s)
		return body(b, s, values[last+2:])
	})
}

func (m *module) bits(scalar id) uint32 { return m.types[scalar].operands[1] }

func (r *rewriter) checkAccess(b *block, s storage) {
	lines, inLine := s.rows, s.columns
	if s.byColumns {
		lines, inLine = inLine, lines
	}
	itemBits := r.bits(s.scalar) * max(s.components, 1)
	var length id
	switch t := r.types[s.array]; {
	case t.opcode == opTypeArray:
		length = b.as(opBitcast, r.uint(), t.operands[2])
	case t.opcode == opTypeRuntimeArray && len(s.path) == 1:
		length = b.op(opArrayLength, r.uint(), s.variable, r.values[s.path[0]][0])
	}
	if length != 0 {
		end := b.with(opIAdd, b.apply(opIAdd, s.offset, b.with(opIMul, s.stride, lines-1)), inLine*r.bits(s.element)/itemBits)
		r.noteFault(b, outside, b.test(opUGreaterThan, b.extended(glslUMax, end, s.offset), length))
	}
	spare := b.with(opUMod, b.apply(opBitwiseOr, s.offset, s.stride), 8*lineAlignment/itemBits)
	r.noteFault(b, misaligned, b.test(opINotEqual, spare, r.number(0)))
	both := b.apply(opIAdd, s.offset, b.with(opShiftLeft, s.stride, 16))
	neighbour := b.with(opUMod, b.with(opIAdd, r.real(b, builtinLane), 1), Octet)
	r.noteFault(b, uneven, b.test(opINotEqual, both, r.shuffleInOctet(b, both, neighbour)))
}

// cell is where an element lies.
type cell struct {
	pointer id
	half    id // of the word, if that holds two elements
}

// cells finds this invocation's elements. Two that surely share a word have the same pointer, so that it is loaded once.
func (r *rewriter) cells(b *block, s storage) []cell {
	inScalar := r.bits(s.scalar) / r.bits(s.element)
	point := func(line, scalar id) id {
		item := b.apply(opIAdd, b.apply(opIAdd, s.offset, b.apply(opIMul, line, s.stride)), b.with(opUDiv, scalar, max(s.components, 1)))
		path := append(slices.Clone(s.path), item)
		if s.components > 0 {
			path = append(path, b.with(opUMod, scalar, s.components))
		}
		return b.chain(s.scalar, s.variable, path...)
	}
	all, alongDepth := make([]cell, s.length), map[uint32]id{}
	for i := range s.length {
		var row, column id
		var depth uint32
		switch s.use {
		case useA:
			depth = depthOrders[useA].of(i, s.length)
			row, column = r.rowOf(b, r.real(b, builtinLane)), r.number(depth)
		case useB:
			depth = depthOrders[useB].of(i, s.length)
			row, column = r.number(depth), r.ownColumn(b, s.matrix)
		default:
			row, column = r.rowOf(b, r.partner(b, s.matrix, r.number(i))), r.ownColumn(b, s.matrix)
		}
		line, index := row, column
		if s.byColumns {
			line, index = column, row
		}
		if index != r.number(depth) {
			all[i].pointer = point(line, b.with(opUDiv, index, inScalar))
		} else if all[i].pointer = alongDepth[depth/inScalar]; all[i].pointer == 0 {
			all[i].pointer = point(line, r.number(depth/inScalar))
			alongDepth[depth/inScalar] = all[i].pointer
		}
		if inScalar == 2 {
			all[i].half = b.with(opUMod, index, 2)
		}
	}
	return all
}

func (r *rewriter) loadMatrix(b *block, in instruction) {
	typ := in.operands[0]
	b.answer(in, r.access(b, typ, typ, in.operands[2], in.operands[3:], nil, func(b *block, s storage, _ []id) id {
		var elements []id
		loaded := map[id]id{}
		for _, c := range r.cells(b, s) {
			if loaded[c.pointer] == 0 {
				loaded[c.pointer] = b.load(c.pointer)
			}
			value := loaded[c.pointer]
			if c.half != 0 {
				word := b.apply(opShiftRightLogical, b.as(opBitcast, r.uint(), value), b.with(opIMul, c.half, 16))
				value = b.extract(b.op(opBitcast, r.typ(opTypeVector, s.element, 2), word), 0)
			}
			elements = append(elements, b.as(opBitcast, s.element, value))
		}
		return b.op(opCompositeConstruct, typ, elements...)
	}))
}

func (r *rewriter) storeMatrix(b *block, in instruction) {
	r.access(b, 0, r.typeOf(in.operands[1]), in.operands[0], in.operands[2:], in.operands[1:2], func(b *block, s storage, values []id) id {
		for i, c := range r.cells(b, s) {
			value := b.extract(values[0], uint32(i))
			if c.half == 0 {
				b.store(c.pointer, b.as(opBitcast, s.scalar, value))
				continue
			}
			// Two lanes may share a word, so they take turns.
			bits := b.op(opBitcast, r.uint(), b.op(opCompositeConstruct, r.typ(opTypeVector, s.element, 2), value, value))
			for half := range uint32(2) {
				b.when(b.test(opIEqual, c.half, r.number(half)), func() {
					word := b.apply(opBitFieldInsert, b.as(opBitcast, r.uint(), b.load(c.pointer)), bits, r.number(16*half), r.number(16))
					b.store(c.pointer, b.as(opBitcast, s.scalar, word))
				})
			}
		}
		return 0
	})
}
