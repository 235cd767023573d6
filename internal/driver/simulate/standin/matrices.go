package standin

import "slices"

// A product's result is cut into tiles of 8×8, and an octet has one of them, or a share of one. Each of its
// lanes holds one whole row of A and one whole column of B, so an octet multiplies without the others. Elements
// of A and B are therefore held more than once, as on AMD's cards. Nothing is in its natural order.

// matrix is a cooperative matrix type, which has become an array.
type matrix struct {
	element            id
	rows, columns, use uint32
	length             uint32
}

// scramble is a permutation of the numbers below any power of two.
type scramble struct{ factor, shift uint32 }

var (
	rankOrder, stepOrder  = scramble{3, 1}, scramble{3, 5}
	rowOrder, columnOrder = scramble{5, 3}, scramble{3, 6}
	depthOrders           = [...]scramble{useA: {7, 2}, useB: {5, 9}}
)

func (s scramble) of(x, size uint32) uint32 { return (x*s.factor + s.shift) % size }

func (s scramble) emit(b *block, x id, size uint32) id {
	return b.with(opUMod, b.with(opIAdd, b.with(opIMul, x, s.factor), s.shift), size)
}

func (r *rewriter) replaceMatrixTypes() {
	var globals []instruction
	for _, in := range r.globals {
		switch o := in.operands; {
		case in.opcode == opTypeMatrix:
			m, length := r.describeMatrix(in), r.newID()
			r.matrices[o[0]] = m
			globals = append(globals, newInstruction(opConstant, r.typeOf(o[3]), length, m.length))
			in = newInstruction(opTypeArray, o[0], m.element, length)
			r.types[o[0]] = in
		case (in.opcode == opConstantComposite || in.opcode == opSpecConstantComposite) && r.isMatrix(o[0]):
			in = r.filled(in)
		case in.opcode == opSpecConstantOp && o[2] == opMatrixCount:
			in = newInstruction(opConstant, o[0], o[1], r.matrices[o[3]].length)
		}
		globals = append(globals, in)
	}
	r.globals = globals
	r.drop(newInstruction(opCapability, capabilityMatrices))
	r.drop(instruction{opExtension, words("SPV_KHR_cooperative_matrix")})
}

func (r *rewriter) isMatrix(typ id) bool { return r.matrices[typ].element != 0 }

// filled repeats the one value from which a matrix is made.
func (r *rewriter) filled(in instruction) instruction {
	return instruction{in.opcode, slices.Concat(in.operands[:2], slices.Repeat(in.operands[2:], int(r.matrices[in.operands[0]].length)))}
}

func (r *rewriter) describeMatrix(in instruction) matrix {
	const what = "the size of a cooperative matrix"
	o := in.operands
	m := matrix{element: o[1], rows: r.value(o[3], what), columns: r.value(o[4], what), use: r.value(o[5], what), length: 1}
	element := r.types[m.element]
	bits, tiles := element.operands[1], m.rows*m.columns/Octet/Octet
	offered := slices.ContainsFunc(r.Shapes, func(s Shape) bool {
		return [2]uint32{m.rows, m.columns} == [...][2]uint32{useA: {s.M, s.K}, useB: {s.K, s.N}, useAccumulator: {s.M, s.N}}[m.use]
	})
	switch name := [...]string{"A", "B", "accumulator"}[m.use]; {
	case element.opcode != opTypeFloat || bits != 16 && (bits != 32 || m.use != useAccumulator):
		r.refuse("a cooperative matrix %s has elements that are not offered: factors are f16, and sums f16 or f32", name)
	case !offered || r.value(o[2], "the scope of a cooperative matrix") != scopeSubgroup:
		r.refuse("a cooperative matrix %s of %d×%d is not offered: the shapes are %v, in subgroups", name, m.rows, m.columns, r.Shapes)
	case !r.Full:
		r.refuse("cooperative matrices need full subgroups")
	case m.use == useA:
		m.length = m.columns
	case m.use == useB:
		m.length = m.rows
	case tiles > r.ratio:
		r.refuse("sums of %d×%d cannot be simulated in subgroups of %d", m.rows, m.columns, r.Lanes)
	default:
		m.length = m.rows * m.columns / r.Lanes
	}
	return m
}

// replaceMatrixInstruction reports whether it did. What only moves a matrix or an element works on an array as it is.
func (r *rewriter) replaceMatrixInstruction(b *block, in instruction) bool {
	switch o := in.operands; in.opcode {
	case opMatrixLoad:
		r.loadMatrix(b, in)
	case opMatrixStore:
		r.storeMatrix(b, in)
	case opMulAdd:
		r.mulAdd(b, in)
	case opMatrixCount:
		b.answer(in, b.as(opBitcast, o[0], r.number(r.matrices[o[2]].length)))
	case opLoad, opPhi, opSelect, opUndef, opCopyObject, opCompositeExtract, opCompositeInsert, opFunction, opFunctionParameter, opFunctionCall:
		return false
	default:
		if !r.typed(in) || !r.isMatrix(o[0]) {
			return false
		}
		r.eachElement(b, in)
	}
	return true
}

func (r *rewriter) eachElement(b *block, in instruction) {
	opcode, m := in.opcode, r.matrices[in.operands[0]]
	switch opcode {
	case opCompositeConstruct:
		b.code = append(b.code, r.filled(in))
		return
	case opMatrixTimesScalar:
		opcode = opFMul
	case opFAdd, opFSub, opFMul, opFDiv, opFNegate, opFConvert:
	default:
		r.refuse("the instruction with opcode %d is not simulated for cooperative matrices", opcode)
		return
	}
	elements := make([]id, m.length)
	for i := range m.length {
		operands := slices.Clone(in.operands[2:])
		for j, x := range operands {
			if r.isMatrix(r.typeOf(x)) {
				operands[j] = b.extract(x, i)
			}
		}
		elements[i] = b.op(opcode, m.element, operands...)
	}
	b.answer(in, b.op(opCompositeConstruct, in.operands[0], elements...))
}

// tile counts through the tiles of a result downwards, then across, and then through their shares.
func (r *rewriter) tile(b *block) id { return rankOrder.emit(b, r.rank(b), r.ratio) }

// rowOf is the row of A that a lane of this octet holds.
func (r *rewriter) rowOf(b *block, lane id) id {
	return b.apply(opIAdd, b.with(opIMul, b.with(opUMod, r.tile(b), r.Shapes[0].M/Octet), Octet), rowOrder.emit(b, lane, Octet))
}

// ownColumn is that of B, and of the sums, which this invocation holds.
func (r *rewriter) ownColumn(b *block, m matrix) id {
	across := b.with(opUMod, b.with(opUDiv, r.tile(b), r.Shapes[0].M/Octet), m.columns/Octet)
	return b.apply(opIAdd, b.with(opIMul, across, Octet), columnOrder.emit(b, r.real(b, builtinLane), Octet))
}

// partner is the lane whose row of A goes into one of this invocation's sums.
func (r *rewriter) partner(b *block, sums matrix, index id) id {
	share := b.with(opUDiv, r.tile(b), sums.rows*sums.columns/Octet/Octet)
	step := stepOrder.emit(b, b.apply(opIAdd, b.with(opIMul, share, sums.length), index), Octet)
	return b.apply(opBitwiseXor, r.real(b, builtinLane), step)
}

func (r *rewriter) shuffleInOctet(b *block, value, lane id) id {
	r.require(newInstruction(opCapability, capabilityShuffle))
	return b.op(opGroupShuffle, r.typeOf(value), r.number(scopeSubgroup), value, lane)
}

// inDepthOrder returns this invocation's row of A or column of B, in f32.
func (r *rewriter) inDepthOrder(b *block, factor id) []id {
	m := r.matrices[r.typeOf(factor)]
	line := make([]id, m.length)
	for i := range m.length {
		line[depthOrders[m.use].of(i, m.length)] = b.op(opFConvert, r.typ(opTypeFloat, 32), b.extract(factor, i))
	}
	return line
}

func (r *rewriter) mulAdd(b *block, in instruction) {
	typ, m := in.operands[0], r.matrices[in.operands[0]]
	shape := Shape{m.rows, m.columns, r.matrices[r.typeOf(in.operands[2])].columns}
	if !slices.Contains(r.Shapes, shape) || r.matrices[r.typeOf(in.operands[4])] != m {
		r.refuse("a product of %v with these types is not offered: the shapes are %v, and the sums keep their type", shape, r.Shapes)
		return
	}
	r.product = shape
	b.answer(in, b.call(typ, in.operands[2:5], func(b *block, values []id) id {
		row, column, index := r.inDepthOrder(b, values[0]), r.inDepthOrder(b, values[1]), b.variable(r.number(0))
		sums := make([]id, m.length)
		for i := range m.length {
			sums[i] = b.variable(b.as(opFConvert, r.typ(opTypeFloat, 32), b.extract(values[2], i)))
		}
		// The sums move up through the loop, because registers have no index.
		b.repeat(func() id {
			partner, terms := r.partner(b, m, b.load(index)), make([]id, len(row))
			for k := range row {
				terms[k] = b.apply(opFMul, r.shuffleInOctet(b, row[k], partner), column[k])
			}
			for ; len(terms) > 1; terms = terms[2:] {
				terms = append(terms, b.apply(opFAdd, terms[0], terms[1]))
			}
			sum := b.apply(opFAdd, b.load(sums[0]), terms[0])
			for i, next := range sums[1:] {
				b.store(sums[i], b.load(next))
			}
			b.store(sums[m.length-1], sum)
			b.add(index, 1)
			return b.test(opIEqual, b.load(index), r.number(m.length))
		})
		for i, sum := range sums {
			sums[i] = b.as(opFConvert, m.element, b.load(sum))
		}
		return b.op(opCompositeConstruct, typ, sums...)
	}))
}
