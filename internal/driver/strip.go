package driver

import (
	"bytes"

	"github.com/scoria-gpu/scoria/internal/base/units"
)

// withoutDebugInformation returns a copy of a well-formed module without the instructions that are for debuggers.
func withoutDebugInformation(code []uint32) []uint32 {
	const (
		headerWords, opName                                  = 5, 5
		opExtInstImport, opExtInst, opExtInstWithForwardRefs = 11, 12, 4433
	)
	isDebugSet, isDropped := map[uint32]bool{}, map[uint32]bool{}
	for rest := code[headerWords:]; len(rest) > 0; rest = rest[rest[0]>>16:] {
		switch rest[0] & 0xffff {
		case opExtInstImport:
			isDebugSet[rest[1]] = bytes.HasPrefix(units.Cast[byte](rest[2:rest[0]>>16]), []byte("NonSemantic.Shader."))
		case opExtInst, opExtInstWithForwardRefs:
			isDropped[rest[2]] = isDebugSet[rest[3]]
		}
	}
	kept := append(make([]uint32, 0, len(code)), code[:headerWords]...)
	for rest := code[headerWords:]; len(rest) > 0; rest = rest[rest[0]>>16:] {
		switch op := rest[0] & 0xffff; {
		case op == opName && isDropped[rest[1]]: // Slang gives them names
		case (op == opExtInst || op == opExtInstWithForwardRefs) && isDropped[rest[2]]:
		default:
			kept = append(kept, rest[:rest[0]>>16]...)
		}
	}
	return kept
}
