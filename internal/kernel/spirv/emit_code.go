package spirv

import "github.com/scoria-gpu/scoria/internal/kernel/ir"

const (
	opLoad, opCompositeConstruct, opCompositeExtract              = 61, 80, 81
	opConvertFToU, opConvertFToS, opConvertSToF, opConvertUToF    = 109, 110, 111, 112
	opFConvert, opBitcast, opIAdd, opIMul, opUMulExtended         = 115, 124, 128, 132, 151
	opControlBarrier, opAtomicCompareExchange                     = 224, 230
	opLoopMerge, opSelectionMerge, opBranch, opBranchConditional  = 246, 247, 249, 250
	opReturn, opSubgroupShuffle                                   = 253, 345
	deviceScope, workgroupScope, subgroupScope                    = 1, 2, 3
	relaxed, acquireAndReleaseShared, reduction, exclusiveScan    = 0, 0x108, 0, 2
	bufferMemory                                                  = 0x40
	groupCountBuiltIn, groupBuiltIn, localBuiltIn, glslUnpackHalf = 24, 26, 27, 62

	// unknown stands for the id of an instruction that its kind does not have.
	unknown = ^uint32(0)
)

// byKind has an opcode for floats, signed integers, unsigned ones and Bool, or zero.
type byKind [4]uint32

func (all byKind) of(k ir.Kind) uint32 {
	return all[[...]int{ir.F32: 0, ir.F64: 0, ir.I32: 1, ir.U32: 2, ir.Bool: 3}[k]]
}

var (
	coreOps = [ir.Vector]byKind{
		ir.Add: {129, 128, 128}, ir.Sub: {131, 130, 130}, ir.Mul: {133, 132, 132}, ir.Div: {136, 135, 134}, ir.Rem: {0, 138, 137}, ir.Neg: {127, 126, 126},
		ir.And: {0, 199, 199, 167}, ir.Or: {0, 197, 197, 166}, ir.Xor: {0, 198, 198, 165}, ir.Not: {0, 200, 200, 168},
		ir.ShiftLeft: {0, 196, 196}, ir.ShiftRight: {0, 195, 194}, ir.OnesCount: {2: 205}, ir.ReverseBits: {2: 204},
		ir.Equal: {180, 170, 170, 164}, ir.NotEqual: {183, 171, 171, 165}, ir.Less: {184, 177, 176}, ir.LessEqual: {188, 179, 178}, ir.Select: {3: opSelect},
	}
	// extendedOps are those of GLSL.std.450.
	extendedOps = [ir.Vector]byKind{
		ir.MulAdd: {50}, ir.Min: {37, 39, 38}, ir.Max: {40, 42, 41}, ir.Abs: {4, 5}, ir.Floor: {8}, ir.Ceil: {9}, ir.Trunc: {3}, ir.RoundEven: {2},
		ir.Sqrt: {31}, ir.Rsqrt: {32}, ir.Exp2: {29}, ir.Log2: {30}, ir.Log: {28}, ir.HighestBit: {2: 75}, ir.UnpackHalves: {2: glslUnpackHalf},
	}
	atomicOps = map[ir.Op]byKind{
		ir.Add: {0, 234, 234}, ir.Min: {0, 236, 237}, ir.Max: {0, 238, 239}, ir.And: {0, 240, 240}, ir.Or: {0, 241, 241}, ir.Xor: {0, 242, 242},
		ir.StoreBuffer: {2: 229},
	}
	subgroupOps = map[ir.Op]byKind{
		ir.Add: {350, 349, 349}, ir.Mul: {352, 351, 351}, ir.Min: {355, 353, 354}, ir.Max: {358, 356, 357},
		ir.And: {0, 359, 359, 362}, ir.Or: {0, 360, 360, 363}, ir.Xor: {0, 361, 361, 364},
	}
	coordinateBuiltIns = [...]uint32{ir.InGrid: invocationBuiltIn, ir.InGroup: localBuiltIn, ir.OfGroup: groupBuiltIn, ir.Groups: groupCountBuiltIn}
	subgroupBuiltIns   = map[ir.Op]uint32{ir.SubgroupSize: 36, ir.SubgroupCount: 38, ir.SubgroupNumber: 40, ir.SubgroupLane: 41}
)

// result adds an instruction that has one, unless its opcode is zero.
func (e *emitter) result(section *[]uint32, op, typ uint32, operands ...uint32) uint32 {
	if op == 0 {
		return unknown
	}
	id := e.newID()
	*section = append(append(*section, uint32(len(operands)+3)<<16|op, typ, id), operands...)
	return id
}

// instruction returns the id of the result, if there is one.
func (e *emitter) instruction(in ir.Instruction) uint32 {
	args := make([]uint32, 0, len(in.Args))
	for _, arg := range in.Args {
		if arg != 0 {
			args = append(args, e.ids[arg])
		}
	}
	switch {
	case in.Op.IsGlobal():
		return e.global(in)
	case in.Op <= ir.Vector:
		return e.pure(in, args)
	case in.Op >= ir.Barrier:
		e.control(in.Op, args)
		return 0
	case in.Op >= ir.SubgroupReduce && in.Op <= ir.SubgroupShuffle:
		return e.acrossSubgroup(in, args)
	}
	return e.access(in, args)
}

// global goes to the head of the function, which comes before every use.
func (e *emitter) global(in ir.Instruction) uint32 {
	word := e.typeOf(wordType)
	read := func(what uint32, t ir.Type) uint32 {
		if e.builtIns[what] == 0 {
			v := e.variable(input, e.typeOf(t))
			put(&e.decorations, opDecorate, v, builtIn, what)
			e.builtIns[what] = e.result(&e.head, opLoad, e.typeOf(t), v)
		}
		return e.builtIns[what]
	}
	axis := func(vector, i uint32) uint32 { return e.result(&e.head, opCompositeExtract, word, vector, i) }
	triple := ir.Type{Kind: ir.U32, Lanes: 3}
	switch in.Op {
	case ir.Constant:
		return e.constant(in.Type, in.Literal)
	case ir.PushWord:
		return e.result(&e.head, opLoad, word, e.result(&e.head, opAccessChain, e.declareType(opTypePointer, pushConstant, word), e.push, e.word(uint32(in.Literal))))
	case ir.Argument:
		return e.arguments[in.Literal]
	case ir.Local:
		return axis(read(localBuiltIn, triple), 0)
	case ir.Coordinate:
		return axis(read(coordinateBuiltIns[in.Literal>>32], triple), uint32(in.Literal))
	case ir.Group: // as in shaders/scoria_index.glsl
		folds, _ := e.declare(false, opSpecConstantTrue, e.typeOf(ir.Scalar(ir.Bool)))
		put(&e.decorations, opDecorate, folds, specID, foldsID)
		group := read(groupBuiltIn, triple)
		before := e.result(&e.head, opIMul, word, axis(group, 1), axis(read(groupCountBuiltIn, triple), 0))
		return e.result(&e.head, opIAdd, word, axis(group, 0), e.result(&e.head, opSelect, word, folds, before, e.word(0)))
	}
	e.capabilities[subgroupCapability] = true
	return read(subgroupBuiltIns[in.Op], wordType)
}

func (e *emitter) pure(in ir.Instruction, args []uint32) (id uint32) {
	typ, from := e.typeOf(in.Type), e.kernel.Code[in.Args[0]].Type
	switch in.Op {
	case ir.Vector:
		return e.result(&e.body, opCompositeConstruct, typ, args...)
	case ir.Lane:
		return e.result(&e.body, opCompositeExtract, typ, args[0], uint32(in.Literal))
	case ir.MulHigh:
		both := e.result(&e.body, opUMulExtended, e.declareType(opTypeStruct, typ, typ), args...)
		return e.result(&e.body, opCompositeExtract, typ, both, 1)
	case ir.Bitcast:
		if e.typeOf(from) == typ {
			return args[0]
		}
		return e.result(&e.body, opBitcast, typ, args...)
	case ir.Convert:
		op := byKind{opFConvert, opConvertSToF, opConvertUToF}.of(from.Kind)
		if !in.Type.Kind.IsFloat() {
			op = byKind{0, opConvertFToS, opConvertFToU}.of(in.Type.Kind)
		}
		// Or a driver would cancel a conversion to a narrower float and back.
		id = e.result(&e.body, op, typ, args...)
		put(&e.decorations, opDecorate, id, noContraction)
		return id
	}
	if op := extendedOps[in.Op].of(from.Kind); op != 0 && from.Kind == ir.I32 {
		return e.inSignedType(op, in.Type, args)
	} else if op != 0 {
		id = e.result(&e.body, opExtInst, typ, append([]uint32{e.extended, op}, args...)...)
	} else {
		id = e.result(&e.body, coreOps[in.Op].of(from.Kind), typ, args...)
	}
	// Or a driver would round a fused chain otherwise than its steps.
	if from.Kind.IsFloat() && in.Op <= ir.MulAdd {
		put(&e.decorations, opDecorate, id, noContraction)
	}
	return id
}

func (e *emitter) acrossSubgroup(in ir.Instruction, args []uint32) uint32 {
	typ, scope := e.typeOf(in.Type), e.word(subgroupScope)
	if in.Op == ir.SubgroupShuffle {
		e.capabilities[shuffleCapability] = true
		return e.result(&e.body, opSubgroupShuffle, typ, scope, args[0], args[1])
	}
	operation := uint32(reduction)
	if e.capabilities[arithmeticCapability] = true; in.Op == ir.SubgroupScan {
		operation = exclusiveScan
	}
	return e.result(&e.body, subgroupOps[ir.Op(in.Literal)].of(in.Type.Kind), typ, scope, operation, args[0])
}

func (e *emitter) access(in ir.Instruction, args []uint32) uint32 {
	number, t := uint32(in.Literal), in.Type
	stores := in.Op >= ir.StoreVariable && in.Op <= ir.StoreBuffer
	if stores {
		t = e.kernel.Code[in.Args[len(args)-1]].Type
	}
	var pointer uint32
	scope := uint32(deviceScope)
	switch {
	case in.Op == ir.LoadVariable, in.Op == ir.StoreVariable:
		pointer = e.variables[number]
	case in.Op == ir.LoadShared, in.Op == ir.StoreShared, number&ir.InShared != 0:
		number, scope = number&^ir.InShared, workgroupScope
		pointer = e.result(&e.body, opAccessChain, e.declareType(opTypePointer, classOf(e.kernel.Shared[number]), e.typeOf(t)), e.shared[number], args[0])
	default:
		pointer = e.inBuffer(number, t, args[0], in.Op.HasEffect())
	}
	switch {
	case stores:
		put(&e.body, opStore, pointer, args[len(args)-1])
		return 0
	case in.Op == ir.Atomic:
		return e.result(&e.body, atomicOps[ir.Op(in.Literal>>32)].of(t.Kind), e.typeOf(t), pointer, e.word(scope), e.word(relaxed), args[1])
	case in.Op == ir.CompareExchange:
		return e.result(&e.body, opAtomicCompareExchange, e.typeOf(t), pointer, e.word(scope), e.word(relaxed), e.word(relaxed), args[2], args[1])
	}
	return e.result(&e.body, opLoad, e.typeOf(t), pointer)
}

// block is a condition or a loop that has not ended. A condition's other label starts its else, and a loop's its next turn.
type block struct {
	header, other, merge uint32
	// otherAt is the word of a condition that names its else, and elseAt the first of that one's code.
	otherAt, elseAt int
}

func (e *emitter) control(op ir.Op, args []uint32) {
	goTo := func(target, next uint32) {
		put(&e.body, opBranch, target)
		put(&e.body, opLabel, next)
	}
	choose := func(yes, no, merge uint32) {
		put(&e.body, opSelectionMerge, merge, 0)
		put(&e.body, opBranchConditional, args[0], yes, no)
		put(&e.body, opLabel, yes)
	}
	const labelWords = 2
	last := len(e.blocks) - 1
	switch op {
	case ir.Barrier:
		ordered := uint32(acquireAndReleaseShared)
		if len(e.coherent) > 0 {
			ordered |= bufferMemory
		}
		put(&e.body, opControlBarrier, e.word(workgroupScope), e.word(workgroupScope), e.word(ordered))
	case ir.If:
		b := block{other: e.newID(), merge: e.newID()}
		choose(e.newID(), b.other, b.merge)
		b.otherAt = len(e.body) - labelWords - 1
		e.blocks = append(e.blocks, b)
	case ir.Else:
		goTo(e.blocks[last].merge, e.blocks[last].other)
		e.blocks[last].elseAt = len(e.body)
	case ir.EndIf:
		// SwiftShader's time to compile a loop doubles with each condition in it that has two branches, so an empty one goes.
		if b := e.blocks[last]; b.elseAt == len(e.body) {
			e.body[b.otherAt], e.body[b.elseAt-1] = b.merge, b.merge
		} else {
			goTo(b.merge, b.merge)
		}
		e.blocks = e.blocks[:last]
	case ir.Loop:
		b, first := block{header: e.newID(), other: e.newID(), merge: e.newID()}, e.newID()
		goTo(b.header, b.header)
		put(&e.body, opLoopMerge, b.merge, b.other, 0)
		goTo(first, first)
		e.blocks = append(e.blocks, b)
	case ir.EndLoop:
		b := e.blocks[last]
		goTo(b.other, b.other)
		goTo(b.header, b.merge)
		e.blocks = e.blocks[:last]
	case ir.BreakIf:
		for e.blocks[last].header == 0 {
			last--
		}
		rest := e.newID()
		choose(e.newID(), rest, rest)
		goTo(e.blocks[last].merge, rest)
	case ir.ReturnIf:
		rest := e.newID()
		choose(e.newID(), rest, rest)
		put(&e.body, opReturn)
		put(&e.body, opLabel, rest)
	}
}

// inSignedType is needed because spirv-opt, which SwiftShader runs, folds the minimum of constants by their type and not by the instruction.
func (e *emitter) inSignedType(op uint32, t ir.Type, args []uint32) uint32 {
	signed, operands := e.declareType(opTypeInt, 32, 1), []uint32{e.extended, op}
	if t.Lanes > 1 {
		signed = e.declareType(opTypeVector, signed, uint32(t.Lanes))
	}
	for _, arg := range args {
		operands = append(operands, e.result(&e.body, opBitcast, signed, arg))
	}
	return e.result(&e.body, opBitcast, e.typeOf(t), e.result(&e.body, opExtInst, signed, operands...))
}
