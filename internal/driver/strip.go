package driver

import (
	"bytes"

	"github.com/scoria-gpu/scoria/internal/base/units"
)

// stripped returns a copy of a well-formed module with only one compute entry point, and without the instructions that are for debuggers.
func stripped(code []uint32, entry string) []uint32 {
	const (
		headerWords, opName, glCompute                       = 5, 5, 5
		opEntryPoint, opExecutionMode, opExecutionModeID     = 15, 16, 331
		opExtInstImport, opExtInst, opExtInstWithForwardRefs = 11, 12, 4433
	)
	startsWith := func(words []uint32, text string) bool { return bytes.HasPrefix(units.Cast[byte](words), []byte(text)) }
	isEntry := func(in []uint32) bool { return in[1] == glCompute && startsWith(in[3:], entry+"\x00") }
	var function uint32
	isDebugSet, isForDebuggers := map[uint32]bool{}, map[uint32]bool{}
	for rest := code[headerWords:]; len(rest) > 0; rest = rest[rest[0]>>16:] {
		switch op := rest[0] & 0xffff; {
		case op == opEntryPoint && isEntry(rest):
			function = rest[2]
		case op == opExtInstImport:
			isDebugSet[rest[1]] = startsWith(rest[2:], "NonSemantic.Shader.")
		case op == opExtInst, op == opExtInstWithForwardRefs:
			isForDebuggers[rest[2]] = isDebugSet[rest[3]]
		}
	}
	kept := append(make([]uint32, 0, len(code)), code[:headerWords]...)
	for rest := code[headerWords:]; len(rest) > 0; rest = rest[rest[0]>>16:] {
		switch op := rest[0] & 0xffff; {
		case op == opEntryPoint && !isEntry(rest):
		case (op == opExecutionMode || op == opExecutionModeID) && rest[1] != function:
		case op == opName && isForDebuggers[rest[1]]: // Slang gives them names
		case (op == opExtInst || op == opExtInstWithForwardRefs) && isForDebuggers[rest[2]]:
		default:
			kept = append(kept, rest[:rest[0]>>16]...)
		}
	}
	return kept
}
