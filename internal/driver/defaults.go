package driver

import "slices"

// withDefaults returns a copy of a well-formed module in which some specialization constants have other default values.
func withDefaults(code []uint32, constants map[uint32]uint32) []uint32 {
	const (
		headerWords                                             = 5
		opSpecConstantTrue, opSpecConstantFalse, opSpecConstant = 48, 49, 50
		opDecorate, specID                                      = 71, 1
	)
	code = slices.Clone(code)
	values := map[uint32]uint32{} // by result id; decorations come before constants
	for rest := code[headerWords:]; len(rest) > 0; rest = rest[rest[0]>>16:] {
		switch op, words := rest[0]&0xffff, rest[0]>>16; {
		case op == opDecorate && words == 4 && rest[2] == specID:
			if value, given := constants[rest[3]]; given {
				values[rest[1]] = value
			}
		case op == opSpecConstant && words == 4:
			if value, given := values[rest[2]]; given {
				rest[3] = value
			}
		case op == opSpecConstantTrue || op == opSpecConstantFalse:
			if value, given := values[rest[2]]; given {
				rest[0] = words<<16 | (opSpecConstantFalse - min(value, 1))
			}
		}
	}
	return code
}
