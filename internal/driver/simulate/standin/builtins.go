package standin

import (
	"maps"
	"slices"
)

var subgroupBuiltins = []uint32{
	builtinSubgroupSize, builtinNumSubgroups, builtinSubgroupID, builtinLane,
	builtinEqMask, builtinGeMask, builtinGtMask, builtinLeMask, builtinLtMask,
}

// replaceBuiltins turns the inputs that tell of subgroups into private variables, which setBuiltins fills.
func (r *rewriter) replaceBuiltins() {
	all := r.decorated(decorationBuiltIn)
	for _, v := range slices.Sorted(maps.Keys(all)) {
		if !slices.Contains(subgroupBuiltins, all[v]) {
			continue
		}
		r.builtins[v] = all[v]
		r.preamble = slices.DeleteFunc(r.preamble, func(in instruction) bool { return in.opcode == opDecorate && in.operands[0] == v })
		r.globals = slices.DeleteFunc(r.globals, r.results[v].equals)
		r.declare(newInstruction(opVariable, r.typ(opTypePointer, private, r.pointee(v)), v, private))
		for i, in := range r.preamble {
			if in.opcode == opEntryPoint && !r.listsAllGlobals() {
				// The name ends with the first word whose last byte is zero.
				list := 3 + slices.IndexFunc(in.operands[2:], func(word uint32) bool { return word>>24 == 0 })
				r.preamble[i].operands = slices.Concat(in.operands[:list], slices.DeleteFunc(in.operands[list:], func(x id) bool { return x == v }))
			}
		}
	}
}

func (r *rewriter) setBuiltins(b *block) {
	for _, v := range slices.Sorted(maps.Keys(r.builtins)) {
		b.store(v, b.as(opBitcast, r.pointee(v), r.builtin(b, r.builtins[v])))
	}
}

func (r *rewriter) builtin(b *block, which uint32) id {
	switch which {
	case builtinSubgroupSize:
		return r.number(r.Reported)
	case builtinNumSubgroups:
		return r.number(r.subgroups())
	case builtinSubgroupID:
		return b.with(opUDiv, r.octet(b), r.ratio)
	case builtinLane:
		return r.lane(b)
	}
	lane := r.lane(b)
	before, upTo, all := b.bitsBelow(lane), b.bitsBelow(b.with(opIAdd, lane, 1)), b.bitsBelow(r.number(r.Reported))
	switch which {
	case builtinEqMask:
		return b.apply(opBitwiseXor, upTo, before)
	case builtinGeMask:
		return b.apply(opBitwiseXor, all, before)
	case builtinGtMask:
		return b.apply(opBitwiseXor, all, upTo)
	case builtinLeMask:
		return upTo
	}
	return before
}

func (r *rewriter) subgroups() uint32 { return (r.octets + r.ratio - 1) / r.ratio }

// real reads one of the driver's own builtins.
func (r *rewriter) real(b *block, which uint32) id {
	if r.inputs[which] == 0 {
		r.require(newInstruction(opCapability, capabilityGroups))
		r.inputs[which] = r.global(input, r.uint())
		r.preamble = append(r.preamble, newInstruction(opDecorate, r.inputs[which], decorationBuiltIn, which))
	}
	return b.load(r.inputs[which])
}

// octet is the number of this one in the workgroup.
func (r *rewriter) octet(b *block) id { return r.real(b, builtinSubgroupID) }

// rank is the number of this octet in its subgroup.
func (r *rewriter) rank(b *block) id { return b.with(opUMod, r.octet(b), r.ratio) }

// firstOctet is the number of the one with which this subgroup starts.
func (r *rewriter) firstOctet(b *block) id { return b.apply(opISub, r.octet(b), r.rank(b)) }

func (r *rewriter) lane(b *block) id {
	return b.apply(opIAdd, b.with(opIMul, r.rank(b), Octet), r.real(b, builtinLane))
}

// ballot makes one of the two words that 64 lanes need.
func (b *block) ballot(low, high id) id {
	return b.op(opCompositeConstruct, b.typ(opTypeVector, b.uint(), 4), low, high, b.number(0), b.number(0))
}

func (b *block) bitsBelow(n id) id {
	word := func(count id) id {
		some := b.with(opISub, b.apply(opShiftLeft, b.number(1), b.with(opUMod, count, 32)), 1)
		return b.choose(b.test(opULessThan, count, b.number(32)), some, b.number(1<<32-1))
	}
	return b.ballot(word(n), word(b.with(opISub, b.extended(glslUMax, n, b.number(32)), 32)))
}
