// Package standin rewrites a SPIR-V module so that lavapipe runs it as a card would: in
// wider subgroups, and with cooperative matrices of the card's shapes.
//
// Lavapipe's own subgroups have eight invocations, and are called octets here. A simulated
// subgroup is several neighbouring octets, which meet in shared memory. A matrix becomes
// an array in each invocation, to which its elements are dealt in a scrambled order.
package standin

import (
	"fmt"
	"slices"
)

// Octet is the subgroup size that the driver must have.
const Octet = 8

// Shape is an M×K by K×N product of f16, with sums in f16 or f32.
type Shape struct{ M, N, K uint32 }

func (s Shape) String() string { return fmt.Sprintf("%d×%d×%d", s.M, s.N, s.K) }

// Target says how a pipeline is to run.
type Target struct {
	Entry     string
	Constants map[uint32]uint32 // by specialization id
	// Lanes is how many invocations a subgroup has, and Reported is gl_SubgroupSize, which may be more.
	Lanes, Reported uint32
	// Full is true if the pipeline asked for full subgroups.
	Full   bool
	Shapes []Shape // which all have the same M
	// FaultAddress is the device address of a word to which the kernel writes a Fault.
	FaultAddress uint64
}

// Fault is a misuse that only shows when a kernel runs.
type Fault uint32

const (
	misaligned Fault = iota + 1
	outside
	uneven
)

func (f Fault) String() string {
	return map[Fault]string{
		misaligned: "a cooperative matrix is loaded or stored at an offset or stride that is no multiple of 16 bytes",
		outside:    "a cooperative matrix is loaded or stored past the end of its array",
		uneven:     "a cooperative matrix is loaded or stored at an offset or stride that differs within the subgroup",
	}[f]
}

// Kernel is a rewritten module.
type Kernel struct {
	Code    []uint32
	Lanes   uint32 // zero if it has no use for subgroups
	Product Shape  // the last in its code, or zero
}

// rewriter holds one module on its way.
type rewriter struct {
	*module
	Target
	values   constants
	octets   uint32 // in the workgroup
	ratio    uint32 // of octets to subgroups
	builtins map[id]uint32
	inputs   map[uint32]id
	matrices map[id]matrix
	product  Shape
	fault    id
	room     *meetingRoom // nil if no octet needs another
	err      error
}

// Rewrite takes a valid module. It returns one that uses no subgroups or matrices as it is.
func Rewrite(code []uint32, target Target) (Kernel, error) {
	m := parse(code)
	r := &rewriter{
		module: m, Target: target, values: evaluate(m, target.Constants), ratio: target.Lanes / Octet,
		builtins: map[id]uint32{}, inputs: map[uint32]id{}, matrices: map[id]matrix{},
	}
	entry := m.entryPoint(target.Entry)
	size, known := r.values.workgroupSize(m, entry)
	switch {
	case !known:
		return Kernel{}, fmt.Errorf("the workgroup size of %q cannot be worked out", target.Entry)
	case target.Full && size[0]%target.Lanes != 0:
		return Kernel{}, fmt.Errorf("a workgroup that is %d wide cannot have full subgroups of %d", size[0], target.Lanes)
	}
	r.octets = (size[0]*size[1]*size[2] + Octet - 1) / Octet
	r.replaceBuiltins()
	r.replaceMatrixTypes()
	if r.planMeetings(); len(r.builtins) == 0 && len(r.matrices) == 0 && r.room == nil && !m.has(readsBallot) {
		return Kernel{Code: code}, r.err
	}
	for _, f := range slices.Clone(m.functions) {
		if r.err == nil {
			r.rewriteFunction(f)
		}
	}
	r.wrap(entry)
	return Kernel{m.assemble(), target.Lanes, r.product}, r.err
}

func (r *rewriter) refuse(format string, arguments ...any) {
	if r.err == nil {
		r.err = fmt.Errorf(format, arguments...)
	}
}

func (r *rewriter) rewriteFunction(f *function) {
	b := &block{module: r.module}
	for i, in := range f.code {
		if place, meets := r.room.placeOf(f, i); meets {
			r.meetAt(b, in, place)
		} else if !r.replaceLocally(b, in) && !r.replaceMatrixInstruction(b, in) {
			b.code = append(b.code, in)
		}
	}
	f.code = b.code
}

// wrap puts the entry point inside another, which prepares and tidies up however the first one returns.
func (r *rewriter) wrap(entry id) {
	inner := r.newID()
	r.function(entry).code[0].operands[1] = inner
	r.define(entry, r.typ(opTypeVoid), nil, func(b *block, _ []id) id {
		r.setBuiltins(b)
		r.openRoom(b)
		b.op(opFunctionCall, r.typ(opTypeVoid), inner)
		r.reportFault(b)
		r.leaveRoom(b)
		return 0
	})
}

func (r *rewriter) noteFault(b *block, f Fault, happened id) {
	if r.fault == 0 {
		r.fault = r.global(private, r.uint(), r.number(0))
	}
	b.store(r.fault, b.choose(happened, r.number(uint32(f)), b.load(r.fault)))
}

func (r *rewriter) reportFault(b *block) {
	if r.fault == 0 {
		return
	}
	r.useAddresses()
	fault := b.load(r.fault)
	b.when(b.test(opINotEqual, fault, r.number(0)), func() {
		address := b.op(opCompositeConstruct, r.typ(opTypeVector, r.uint(), 2), r.number(uint32(r.FaultAddress)), r.number(uint32(r.FaultAddress>>32)))
		b.do(opStore, b.op(opBitcast, r.typ(opTypePointer, physical, r.uint()), address), fault, alignedAccess, 4)
	})
}
