// Package ir builds kernels from Go: typed values, statements and memory. Package spirv emits them.
//
// A kernel is a flat list of instructions in which conditions and loops nest. Values are never assigned twice, equal
// ones are shared, and unused ones cost nothing. Floats round after every operation, unless that is MulAdd.
// A mistake, such as adding values of different kinds, stays in the kernel as its error.
package ir

import "fmt"

// Kind is the type of one lane.
type Kind uint8

// The kinds. The builder makes a 64-bit integer of two words, so no instruction has one and no device lacks them.
const (
	Bool Kind = iota + 1
	U32
	I32
	F32
	F64
	U64
	I64
)

func (k Kind) String() string {
	return [...]string{"nothing", "bool", "u32", "i32", "f32", "f64", "u64", "i64"}[k]
}

// IsFloat is true of F32 and F64.
func (k Kind) IsFloat() bool { return k == F32 || k == F64 }

// IsSigned is true of I32 and I64.
func (k Kind) IsSigned() bool { return k == I32 || k == I64 }

// IsWide is true of the 64-bit integers.
func (k Kind) IsWide() bool { return k == U64 || k == I64 }

// Type is a scalar, or a vector of up to four lanes.
type Type struct {
	Kind  Kind
	Lanes uint8
}

// Scalar is the type of one lane.
func Scalar(k Kind) Type { return Type{k, 1} }

// Quad is the type of four.
func Quad(k Kind) Type { return Type{k, 4} }

func (t Type) String() string { return fmt.Sprintf("%v×%d", t.Kind, t.Lanes) }

// Op is what an instruction does. What it means may depend on the kind of its first argument.
type Op uint8

// These are known throughout a kernel, and have no arguments.
const (
	Constant Op = iota + 1 // its bits, in each lane, are the literal
	PushWord
	Argument
	Group
	Local
	Coordinate // the literal has its Measure above its axis
	SubgroupNumber
	SubgroupCount
	SubgroupLane
	SubgroupSize
)

// These depend only on their arguments.
const (
	Add Op = iota + SubgroupSize + 1
	Sub
	Mul
	Div
	Rem
	Neg
	MulAdd
	MulHigh
	And
	Or
	Xor
	Not
	ShiftLeft
	ShiftRight
	Equal
	NotEqual
	Less
	LessEqual
	Select
	Min
	Max
	Abs
	Floor
	Ceil
	Trunc
	RoundEven
	Sqrt
	Rsqrt
	Exp2
	Log2
	Log
	HighestBit
	OnesCount
	ReverseBits
	Convert
	Bitcast
	UnpackHalves
	Lane
	Vector
)

// These depend on when they run. The literal numbers the memory, or in a subgroup's instruction is the Op that combines.
const (
	LoadVariable Op = iota + Vector + 1
	LoadShared
	LoadBuffer
	SubgroupReduce
	SubgroupScan
	SubgroupShuffle
)

// These have effects. The literal of an Atomic has its Op above the binding, or above InShared and the array's number.
const (
	StoreVariable Op = iota + SubgroupShuffle + 1
	StoreShared
	StoreBuffer
	Atomic
	CompareExchange
	Barrier
	If
	Else
	EndIf
	Loop
	BreakIf
	EndLoop
	ReturnIf
)

// IsGlobal reports whether the result is known from the kernel's start.
func (op Op) IsGlobal() bool { return op <= SubgroupSize }

// HasEffect reports whether the instruction must stay even if nothing uses its result.
func (op Op) HasEffect() bool { return op >= StoreVariable }

// ID is the place of an instruction in its kernel. Zero is none.
type ID int32

// Instruction is one step of a kernel.
type Instruction struct {
	Op      Op
	Type    Type
	Args    [4]ID
	Literal uint64
}

// InShared marks the memory of an atomic as a workgroup's.
const InShared = 1 << 31

// SharedArray is memory of a workgroup or, if it is private, of each invocation.
type SharedArray struct {
	Type      Type
	Length    int
	IsPrivate bool
	Initial   []uint64 // the bits of each element of a private one, if it starts with any
}

// Kernel is a compute shader in the making.
type Kernel struct {
	// A workgroup has so many invocations along x, and unless they are zero, along y and z.
	Invocations, Height, Depth int
	// BarriersOrderBuffers extends them to the buffers that the kernel both reads and writes.
	BarriersOrderBuffers bool

	Code      []Instruction
	Variables []Type
	Shared    []SharedArray
	// Result is set in a function that is to be spliced into another module.
	Result ID

	err   error
	known map[Instruction]ID
	// blocks has, for each instruction, the block that it lies in, and isOpen tells which have not ended.
	blocks []int32
	isOpen []bool
	block  int32
	loops  int
}

// NewKernel starts a kernel whose workgroups have so many invocations, along one axis.
func NewKernel(invocations int) *Kernel {
	return &Kernel{Invocations: invocations, Code: make([]Instruction, 1, 256), blocks: make([]int32, 1, 256), isOpen: []bool{true}, known: map[Instruction]ID{}}
}

// Err returns the first mistake.
func (k *Kernel) Err() error { return k.err }

// Failf notes a mistake.
func (k *Kernel) Failf(format string, args ...any) {
	if k.err == nil {
		k.err = fmt.Errorf("a generated kernel "+format, args...)
	}
}

func (k *Kernel) add(op Op, t Type, literal uint64, args ...Value) Value {
	in := Instruction{Op: op, Type: t, Literal: literal}
	for i, arg := range args {
		if in.Args[i] = arg.id; arg.id == 0 || arg.Kind().IsWide() || !k.isOpen[k.blocks[arg.id]] {
			k.Failf("gives instruction %d a %v that is missing, unsuited, or from a block that has ended", op, arg.typ)
		}
	}
	isPure := op <= Vector
	if isPure {
		if id, found := k.known[in]; found && k.isOpen[k.blocks[id]] {
			return Value{k: k, id: id, typ: t}
		}
		k.known[in] = ID(len(k.Code))
	}
	block := k.block
	if op.IsGlobal() {
		block = 0
	}
	k.Code, k.blocks = append(k.Code, in), append(k.blocks, block)
	return Value{k: k, id: ID(len(k.Code) - 1), typ: t}
}
