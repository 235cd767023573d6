package standin

// combiner joins the results of two octets, the earlier first.
type combiner func(b *block, x, y id) id

func plain(opcode uint32) combiner {
	return func(b *block, x, y id) id { return b.apply(opcode, x, y) }
}

func extended(number uint32) combiner {
	return func(b *block, x, y id) id { return b.extended(number, x, y) }
}

func keepFirst(_ *block, x, _ id) id { return x }

var arithmetic = map[uint32]combiner{
	opGroupIAdd: plain(opIAdd), opGroupFAdd: plain(opFAdd), opGroupIMul: plain(opIMul), opGroupFMul: plain(opFMul),
	opGroupSMin: extended(glslSMin), opGroupUMin: extended(glslUMin), opGroupFMin: extended(glslNMin),
	opGroupSMax: extended(glslSMax), opGroupUMax: extended(glslUMax), opGroupFMax: extended(glslNMax),
	opGroupBitwiseAnd: plain(opBitwiseAnd), opGroupBitwiseOr: plain(opBitwiseOr), opGroupBitwiseXor: plain(opBitwiseXor),
	opGroupLogicalAnd: plain(opLogicalAnd), opGroupLogicalOr: plain(opLogicalOr), opGroupLogicalXor: plain(opLogicalNotEqual),
}

// sources says how a shuffle makes the lane that it reads of its own and its operand. Zero means the operand alone.
var sources = map[uint32]uint32{
	opGroupBroadcast: 0, opGroupShuffle: 0, opGroupShuffleXor: opBitwiseXor, opGroupShuffleUp: opISub, opGroupShuffleDown: opIAdd,
}

// crossesOctets is false of quads and small clusters, which the driver can do by itself.
func (r *rewriter) crossesOctets(in instruction) bool {
	_, shuffles := sources[in.opcode]
	switch {
	case in.opcode == opControlBarrier:
		return r.value(in.operands[0], "the scope of a barrier") == scopeSubgroup
	case arithmetic[in.opcode] != nil:
		return in.operands[3] != clustered || r.value(in.operands[5], "the size of a cluster") > Octet
	}
	return shuffles || in.opcode >= opGroupElect && in.opcode <= opGroupBallot
}

// replaceExchange rewrites an operation whose operands are a type, a result, a scope and then its own.
func (r *rewriter) replaceExchange(b *block, in instruction, place uint32) {
	typ, scope, values := in.operands[0], in.operands[2], in.operands[3:]
	if arithmetic[in.opcode] != nil {
		values = values[1:2]
	}
	b.answer(in, b.call(typ, values, func(b *block, values []id) id {
		inOctet := func(opcode uint32, typ id, operands ...id) id {
			return b.op(opcode, typ, append([]id{scope}, operands...)...)
		}
		switch in.opcode {
		case opGroupElect:
			return b.apply(opLogicalAnd, inOctet(in.opcode, typ), b.test(opIEqual, r.rank(b), r.fold(b, place, r.rank(b), keepFirst, nil)))
		case opGroupAll:
			return r.fold(b, place, inOctet(in.opcode, typ, values[0]), plain(opLogicalAnd), nil)
		case opGroupAny:
			return r.fold(b, place, inOctet(in.opcode, typ, values[0]), plain(opLogicalOr), nil)
		case opGroupAllEqual:
			same := b.equal(values[0], r.fold(b, place, r.firstInOctet(b, values[0]), keepFirst, nil))
			return r.fold(b, place, inOctet(opGroupAll, typ, same), plain(opLogicalAnd), nil)
		case opGroupBroadcastFirst:
			return r.fold(b, place, inOctet(in.opcode, typ, values[0]), keepFirst, nil)
		case opGroupBallot:
			rank := r.rank(b)
			bits := b.apply(opShiftLeft, b.extract(inOctet(in.opcode, typ, values[0]), 0), b.with(opIMul, b.with(opUMod, rank, 4), Octet))
			own := b.choose(b.test(opULessThan, rank, r.number(4)), b.ballot(bits, r.number(0)), b.ballot(r.number(0), bits))
			return r.fold(b, place, own, plain(opBitwiseOr), nil)
		}
		if arithmetic[in.opcode] != nil {
			return r.groupArithmetic(b, in, place, values[0])
		}
		return r.shuffle(b, place, sources[in.opcode], values[0], b.as(opBitcast, r.uint(), values[1]))
	}))
}

func (r *rewriter) firstInOctet(b *block, value id) id {
	r.require(newInstruction(opCapability, capabilityBallot))
	return b.op(opGroupBroadcastFirst, r.typeOf(value), r.number(scopeSubgroup), value)
}

func (b *block) equal(x, y id) id {
	comparisons := map[uint32]uint32{opTypeBool: opLogicalEqual, opTypeInt: opIEqual, opTypeFloat: opFOrdEqual}
	t, boolean := b.types[b.typeOf(x)], b.typ(opTypeBool)
	if t.opcode != opTypeVector {
		return b.test(comparisons[t.opcode], x, y)
	}
	return b.op(opAll, boolean, b.op(comparisons[b.types[t.operands[1]].opcode], b.typ(opTypeVector, boolean, t.operands[2]), x, y))
}

func (r *rewriter) groupArithmetic(b *block, in instruction, place uint32, value id) id {
	typ, scope, how, combine := in.operands[0], in.operands[2], in.operands[3], arithmetic[in.opcode]
	total, rank := b.op(in.opcode, typ, scope, reduce, value), r.rank(b)
	switch how {
	case reduce:
		return r.fold(b, place, total, combine, nil)
	case clustered:
		octets := r.values[in.operands[5]][0] / Octet
		if octets > r.ratio {
			r.refuse("a cluster of %d invocations is larger than a subgroup of %d", octets*Octet, r.Lanes)
		}
		return r.fold(b, place, total, combine, func(other uint32) id {
			return b.test(opIEqual, b.with(opUDiv, rank, octets), r.number(other/octets))
		})
	}
	// A scan is that of this octet, after the totals of the earlier ones.
	result := b.op(in.opcode, typ, scope, how, value)
	r.gather(b, place, total, func(other uint32, present, theirs id) {
		counts := b.apply(opLogicalAnd, present, b.test(opULessThan, r.number(other), rank))
		result = b.choose(counts, combine(b, theirs, result), result)
	})
	return result
}

// gather shows each octet the values of those in its subgroup, in order. A value is the same throughout its octet.
func (r *rewriter) gather(b *block, place uint32, own id, visit func(rank uint32, present, value id)) {
	slots, first := r.slotsFor(own), r.firstOctet(b)
	b.store(b.at(slots, b.with(opIMul, r.octet(b), Octet)), own)
	r.meet(b, place, func(present []id) {
		for rank := range r.ratio {
			visit(rank, present[rank], b.load(b.at(slots, b.with(opIMul, b.with(opIAdd, first, rank), Octet))))
		}
	})
}

// fold combines the values of the octets that are present, or of those of them that count.
func (r *rewriter) fold(b *block, place uint32, own id, combine combiner, counts func(rank uint32) id) (result id) {
	var begun id
	r.gather(b, place, own, func(rank uint32, present, value id) {
		if counts != nil {
			present = b.apply(opLogicalAnd, present, counts(rank))
		}
		if rank == 0 {
			result, begun = value, present
			return
		}
		result = b.choose(present, b.choose(begun, combine(b, result, value), value), result)
		begun = b.apply(opLogicalOr, begun, present)
	})
	return result
}

func (r *rewriter) shuffle(b *block, place, opcode uint32, value, source id) (result id) {
	slots, first, lane := r.slotsFor(value), b.with(opIMul, r.firstOctet(b), Octet), r.lane(b)
	if opcode != 0 {
		source = b.apply(opcode, lane, source)
	}
	b.store(b.at(slots, b.apply(opIAdd, first, lane)), value)
	r.meet(b, place, func([]id) { result = b.load(b.at(slots, b.apply(opIAdd, first, b.with(opUMod, source, r.Lanes)))) })
	return result
}

// replaceLocally rewrites what has to do with subgroups but is no meeting of one, and reports whether it did.
func (r *rewriter) replaceLocally(b *block, in instruction) bool {
	switch o := in.operands; {
	case in.opcode == opControlBarrier && r.room != nil:
		b.call(0, nil, r.workgroupBarrier)
	case (in.opcode == opAccessChain || in.opcode == opInBoundsAccessChain) && r.builtins[o[2]] != 0:
		b.do(in.opcode, append([]uint32{r.typ(opTypePointer, private, r.pointee(o[1]))}, o[1:]...)...)
	case readsBallot(in):
		b.answer(in, b.as(opBitcast, o[0], r.readBallot(b, in.opcode, o[3:])))
	default:
		return false
	}
	return true
}

func readsBallot(in instruction) bool {
	return in.opcode >= opGroupInverseBallot && in.opcode <= opGroupBallotFindMSB
}

// readBallot stands in for the driver, which looks only at the first eight bits.
func (r *rewriter) readBallot(b *block, opcode uint32, operands []uint32) id {
	lane, end := r.lane(b), r.number(r.Reported)
	switch opcode {
	case opGroupBallotBitExtract:
		lane = b.as(opBitcast, r.uint(), operands[1])
	case opGroupBallotCount:
		end = map[uint32]id{reduce: end, inclusiveScan: b.with(opIAdd, lane, 1), exclusiveScan: lane}[operands[0]]
		operands = operands[1:]
	}
	bits := b.apply(opBitwiseAnd, operands[0], b.bitsBelow(end))
	low, high := b.extract(bits, 0), b.extract(bits, 1)
	switch opcode {
	case opGroupBallotCount:
		return b.apply(opIAdd, b.apply(opBitCount, low), b.apply(opBitCount, high))
	case opGroupBallotFindLSB:
		return b.choose(b.test(opINotEqual, low, r.number(0)), b.extended(glslFindLSB, low), b.with(opIAdd, b.extended(glslFindLSB, high), 32))
	case opGroupBallotFindMSB:
		return b.choose(b.test(opIEqual, high, r.number(0)), b.extended(glslFindMSB, low), b.with(opIAdd, b.extended(glslFindMSB, high), 32))
	}
	word := b.choose(b.test(opULessThan, lane, r.number(32)), low, high)
	return b.test(opINotEqual, b.with(opBitwiseAnd, b.apply(opShiftRightLogical, word, b.with(opUMod, lane, 32)), 1), r.number(0))
}
