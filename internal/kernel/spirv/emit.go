package spirv

import (
	"encoding/binary"
	"fmt"
	"maps"
	"slices"

	"github.com/scoria-gpu/scoria/internal/kernel/ir"
)

// emitter writes a module's sections side by side.
type emitter struct {
	kernel *ir.Kernel
	ids    []uint32 // of each instruction's result
	bound  uint32

	capabilities                          map[uint32]bool
	decorations, declarations, head, body []uint32
	declared                              map[declaration]uint32
	interfaces                            []uint32

	extended  uint32
	push      uint32
	arguments [3]uint32
	variables []uint32
	shared    []uint32
	buffers   map[bufferView]uint32
	written   map[uint32]bool // by binding
	coherent  map[uint32]bool
	builtIns  map[uint32]uint32
	blocks    []block
}

// declaration is a type or a constant.
type declaration struct {
	op       uint32
	operands [5]uint32
}

// bufferView is a binding seen as groups of some words.
type bufferView struct{ binding, words uint32 }

const (
	opExtInstImport, opMemoryModel                                      = 11, 14
	opTypeVoid, opTypeBool, opTypeRuntimeArray, opTypeFunction          = 19, 20, 29, 33
	opConstantTrue, opConstantFalse, opSpecConstantTrue                 = 41, 42, 48
	blockDecoration, aliased, nonWritable, noContraction                = 2, 20, 24, 42
	coherent                                                            = 23
	input, private, function                                            = 1, 6, 7
	shaderCapability, float64Capability                                 = 1, 10
	subgroupCapability, arithmeticCapability, shuffleCapability         = 61, 63, 65
	version, logicalAddressing, glslMemory, foldsID, firstFreeID uint32 = 0x00010500, 0, 1, 23552, 1
)

// Emit returns a kernel as SPIR-V 1.5, which every Vulkan 1.2 device takes.
func Emit(k *ir.Kernel) ([]byte, error) {
	e := newEmitter(k, firstFreeID)
	e.extended = e.newID()
	if err := e.emitCode(); err != nil {
		return nil, err
	}
	return bytesOf(e.module()), nil
}

func newEmitter(k *ir.Kernel, bound uint32) *emitter {
	return &emitter{
		kernel: k, ids: make([]uint32, len(k.Code)), bound: bound, capabilities: map[uint32]bool{shaderCapability: true},
		declared: map[declaration]uint32{}, buffers: map[bufferView]uint32{}, written: map[uint32]bool{},
		coherent: map[uint32]bool{}, builtIns: map[uint32]uint32{}, body: make([]uint32, 0, 8*len(k.Code)),
	}
}

func (e *emitter) emitCode() error {
	k := e.kernel
	if err := k.Err(); err != nil {
		return err
	}
	isLive := live(k)
	e.declareMemory(isLive)
	for id, in := range k.Code {
		if isLive[id] {
			if e.ids[id] = e.instruction(in); e.ids[id] == unknown {
				return fmt.Errorf("a generated kernel gives instruction %d a %v", in.Op, k.Code[in.Args[0]].Type)
			}
		}
	}
	return nil
}

func live(k *ir.Kernel) []bool {
	isLive := make([]bool, len(k.Code))
	isLive[k.Result] = true
	isRead := make([]bool, len(k.Variables))
	for _, in := range k.Code {
		if in.Op == ir.LoadVariable {
			isRead[in.Literal] = true
		}
	}
	for id, in := range slices.Backward(k.Code) {
		if isLive[id] = isLive[id] || in.Op.HasEffect() && (in.Op != ir.StoreVariable || isRead[in.Literal]); isLive[id] {
			for _, arg := range in.Args {
				isLive[arg] = true
			}
		}
	}
	isLive[0] = false
	return isLive
}

func (e *emitter) newID() uint32 {
	e.bound++
	return e.bound - 1
}

func put(section *[]uint32, op uint32, operands ...uint32) {
	*section = append(append(*section, uint32(len(operands)+1)<<16|op), operands...)
}

func textWords(s string) (words []uint32) {
	for word := range slices.Chunk(append([]byte(s), make([]byte, 4-len(s)%4)...), 4) {
		words = append(words, binary.LittleEndian.Uint32(word))
	}
	return words
}

func (e *emitter) module() []uint32 {
	void := e.declareType(opTypeVoid)
	signature, main, start := e.declareType(opTypeFunction, void), e.newID(), e.newID()
	e.decorateBuffers()
	words := []uint32{magic, version, 0, e.bound, 0}
	for _, c := range slices.Sorted(maps.Keys(e.capabilities)) {
		put(&words, opCapability, c)
	}
	put(&words, opExtInstImport, append([]uint32{e.extended}, textWords("GLSL.std.450")...)...)
	put(&words, opMemoryModel, logicalAddressing, glslMemory)
	put(&words, opEntryPoint, slices.Concat([]uint32{glCompute, main}, textWords("main"), e.interfaces)...)
	put(&words, opExecutionMode, main, localSizeMode, uint32(e.kernel.Invocations), uint32(max(e.kernel.Height, 1)), uint32(max(e.kernel.Depth, 1)))
	words = slices.Concat(words, e.decorations, e.declarations)
	put(&words, opFunction, void, main, 0, signature)
	put(&words, opLabel, start)
	words = slices.Concat(words, e.head, e.body)
	put(&words, opReturn)
	put(&words, opFunctionEnd)
	return words
}

func bytesOf(words []uint32) []byte {
	code := make([]byte, 0, 4*len(words))
	for _, word := range words {
		code = binary.LittleEndian.AppendUint32(code, word)
	}
	return code
}

// declare returns the id of a type or constant, and whether it is new. Of a constant's operands, the first is its type.
func (e *emitter) declare(isType bool, op uint32, operands ...uint32) (id uint32, isNew bool) {
	key := declaration{op: op}
	copy(key.operands[:], operands)
	if id = e.declared[key]; id != 0 {
		return id, false
	}
	id, at := e.newID(), 1
	if e.declared[key] = id; isType {
		at = 0
	}
	put(&e.declarations, op, slices.Concat(operands[:at], []uint32{id}, operands[at:])...)
	return id, true
}

func (e *emitter) declareType(op uint32, operands ...uint32) uint32 {
	id, _ := e.declare(true, op, operands...)
	return id
}

// typeOf makes both kinds of word unsigned, since only instructions tell them apart.
func (e *emitter) typeOf(t ir.Type) uint32 {
	switch {
	case t.Lanes > 1:
		return e.declareType(opTypeVector, e.typeOf(ir.Scalar(t.Kind)), uint32(t.Lanes))
	case t.Kind == ir.Bool:
		return e.declareType(opTypeBool)
	case t.Kind == ir.F32:
		return e.declareType(opTypeFloat, 32)
	case t.Kind == ir.F64:
		e.capabilities[float64Capability] = true
		return e.declareType(opTypeFloat, 64)
	}
	return e.declareType(opTypeInt, 32, 0)
}

func (e *emitter) constant(t ir.Type, bits uint64) (id uint32) {
	switch typ := e.typeOf(t); {
	case t.Lanes > 1:
		id, _ = e.declare(false, opConstantComposite, append([]uint32{typ}, slices.Repeat([]uint32{e.constant(ir.Scalar(t.Kind), bits)}, int(t.Lanes))...)...)
	case t.Kind == ir.Bool && bits != 0:
		id, _ = e.declare(false, opConstantTrue, typ)
	case t.Kind == ir.Bool:
		id, _ = e.declare(false, opConstantFalse, typ)
	case t.Kind == ir.F64:
		id, _ = e.declare(false, opConstant, typ, uint32(bits), uint32(bits>>32))
	default:
		id, _ = e.declare(false, opConstant, typ, uint32(bits))
	}
	return id
}

var wordType = ir.Scalar(ir.U32)

func (e *emitter) word(n uint32) uint32 { return e.constant(wordType, uint64(n)) }

// variable declares one outside the function.
func (e *emitter) variable(class, typ uint32, initial ...uint32) uint32 {
	pointer, id := e.declareType(opTypePointer, class, typ), e.newID()
	put(&e.declarations, opVariable, append([]uint32{pointer, id, class}, initial...)...)
	e.interfaces = append(e.interfaces, id)
	return id
}

// newBlock declares a struct of members that each take some bytes. It is never shared, because of its decorations.
func (e *emitter) newBlock(bytes uint32, members ...uint32) uint32 {
	id := e.newID()
	put(&e.declarations, opTypeStruct, append([]uint32{id}, members...)...)
	put(&e.decorations, opDecorate, id, blockDecoration)
	for i := range uint32(len(members)) {
		put(&e.decorations, opMemberDecorate, id, i, offset, i*bytes)
	}
	return id
}

func (e *emitter) declareMemory(isLive []bool) {
	pushWords := 0
	for id, in := range e.kernel.Code {
		if isLive[id] && in.Op == ir.PushWord {
			pushWords = max(pushWords, int(in.Literal)+1)
		}
	}
	if pushWords > 0 {
		e.push = e.variable(pushConstant, e.newBlock(4, slices.Repeat([]uint32{e.typeOf(wordType)}, pushWords)...))
	}
	for _, t := range e.kernel.Variables {
		e.variables = append(e.variables, e.result(&e.head, opVariable, e.declareType(opTypePointer, function, e.typeOf(t)), function))
	}
	for _, s := range e.kernel.Shared {
		e.shared = append(e.shared, e.array(s))
	}
	if e.kernel.BarriersOrderBuffers {
		e.findCoherent(isLive)
	}
}

func classOf(s ir.SharedArray) uint32 {
	if s.IsPrivate {
		return private
	}
	return workgroup
}

func (e *emitter) array(s ir.SharedArray) uint32 {
	typ := e.declareType(opTypeArray, e.typeOf(s.Type), e.word(uint32(s.Length)))
	if s.Initial == nil {
		return e.variable(classOf(s), typ)
	}
	elements := make([]uint32, len(s.Initial))
	for i, bits := range s.Initial {
		elements[i] = e.constant(s.Type, bits)
	}
	return e.variable(private, typ, e.result(&e.declarations, opConstantComposite, typ, elements...))
}

// findCoherent notes the buffers through which invocations could hand each other values.
func (e *emitter) findCoherent(isLive []bool) {
	isLoaded, isStored := map[uint32]bool{}, map[uint32]bool{}
	for id, in := range e.kernel.Code {
		if number := uint32(in.Literal); isLive[id] && in.Op == ir.LoadBuffer {
			isLoaded[number] = true
		} else if in.Op >= ir.StoreBuffer && in.Op <= ir.CompareExchange {
			isStored[number] = true
		}
	}
	for number := range isLoaded {
		if isStored[number] {
			e.coherent[number] = true
		}
	}
}

// inBuffer returns a pointer to a group of words.
func (e *emitter) inBuffer(number uint32, t ir.Type, index uint32, writes bool) uint32 {
	view, element := bufferView{number, uint32(t.Lanes)}, e.typeOf(t)
	if e.written[number] = e.written[number] || writes; e.buffers[view] == 0 {
		array, isNew := e.declare(true, opTypeRuntimeArray, element)
		if isNew {
			put(&e.decorations, opDecorate, array, arrayStride, 4*view.words)
		}
		e.buffers[view] = e.variable(storageBuffer, e.newBlock(0, array))
	}
	return e.result(&e.body, opAccessChain, e.declareType(opTypePointer, storageBuffer, element), e.buffers[view], e.word(0), index)
}

func (e *emitter) decorateBuffers() {
	for _, view := range slices.SortedFunc(maps.Keys(e.buffers), func(a, b bufferView) int { return int(e.buffers[a]) - int(e.buffers[b]) }) {
		id, promise := e.buffers[view], uint32(nonWritable)
		if e.written[view.binding] {
			promise = aliased
		}
		put(&e.decorations, opDecorate, id, descriptorSet, 0)
		put(&e.decorations, opDecorate, id, binding, view.binding)
		if put(&e.decorations, opDecorate, id, promise); e.coherent[view.binding] {
			put(&e.decorations, opDecorate, id, coherent)
		}
	}
}
