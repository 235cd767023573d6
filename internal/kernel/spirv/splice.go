package spirv

import (
	"errors"
	"slices"

	"github.com/scoria-gpu/scoria/internal/kernel/ir"
)

const (
	opReturnValue = 254
	// glslFaceForward has the signature of a hook, and no other use in a built-in kernel.
	glslFaceForward = 70
	inlined         = 1
)

// Splice returns a module in which each call of GLSL's faceforward calls a function of three quads of F32 instead.
// The function touches no memory, and has no F64.
func Splice(host []byte, f *ir.Kernel) ([]byte, error) {
	all, err := words(host)
	if err != nil {
		return nil, err
	}
	e := newEmitter(f, all[3])
	called := e.newID()
	// A type may not be declared twice, so the host's are taken over.
	var firstType, firstFunction, calls int
	spliced := slices.Clone(all[:headerWords])
	for rest := all[headerWords:]; len(rest) > 0; rest = rest[rest[0]>>16:] {
		op, operands := rest[0]&0xffff, rest[1:rest[0]>>16]
		switch {
		case op == opExtInstImport:
			e.extended = operands[0]
		case op == opFunction && firstFunction == 0:
			firstFunction = len(spliced)
		case op >= opTypeVoid && op <= opTypeVector:
			key := declaration{op: op}
			copy(key.operands[:], operands[1:])
			if e.declared[key] = operands[0]; firstType == 0 {
				firstType = len(spliced)
			}
		case op == opExtInst && operands[3] == glslFaceForward:
			op, operands, calls = opFunctionCall, slices.Concat(operands[:2], []uint32{called}, operands[4:]), calls+1
		}
		put(&spliced, op, operands...)
	}
	if calls == 0 {
		return nil, errors.New("the module has no place for a generated function")
	}
	quad := e.typeOf(ir.Quad(ir.F32))
	var code []uint32
	put(&code, opFunction, quad, called, inlined, e.declareType(opTypeFunction, quad, quad, quad, quad))
	for i := range e.arguments {
		e.arguments[i] = e.result(&code, opFunctionParameter, quad)
	}
	put(&code, opLabel, e.newID())
	if err := e.emitCode(); err != nil {
		return nil, err
	}
	code = slices.Concat(code, e.head, e.body)
	put(&code, opReturnValue, e.ids[f.Result])
	put(&code, opFunctionEnd)
	spliced[3] = e.bound
	return bytesOf(slices.Concat(spliced[:firstType], e.decorations, spliced[firstType:firstFunction], e.declarations, spliced[firstFunction:], code)), nil
}
