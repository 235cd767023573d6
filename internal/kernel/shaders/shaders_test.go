package shaders

import (
	"encoding/binary"
	"io/fs"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	headerWords = 5

	opTypeFloat, opConstant, opSpecConstant, opDecorate, opIsNan, opIsInf = 22, 43, 50, 71, 156, 157

	noContraction = 42
)

// fastMathHazards lists what a module has that goes wrong under fast maths, or is slow on Metal.
func fastMathHazards(module []uint32) (found []string) {
	exponentOfWidth := map[uint32]uint32{16: 0x7c00, 32: 0x7f800000}
	exponents := map[uint32]uint32{} // by type
	for rest := module[headerWords:]; len(rest) > 0; rest = rest[rest[0]>>16:] {
		switch operands := rest[1:]; rest[0] & 0xffff {
		case opTypeFloat:
			exponents[operands[0]] = exponentOfWidth[operands[1]]
		case opConstant, opSpecConstant:
			if mask := exponents[operands[0]]; mask != 0 && operands[2]&mask == mask {
				found = append(found, "a constant that is not finite")
			}
		case opDecorate:
			if operands[1] == noContraction {
				found = append(found, "precise")
			}
		case opIsNan:
			found = append(found, "isnan")
		case opIsInf:
			found = append(found, "isinf")
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}

// Vulkan lets a compiler assume that floats are finite, and MoltenVK's does. SPIRV-Cross
// makes each precise operation a call of an unoptimised function. Work on the bits instead.
func TestModulesSurviveFastMaths(t *testing.T) {
	files, err := fs.Glob(modules, "spirv/*.spv")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		code, err := modules.ReadFile(file)
		require.NoError(t, err)
		words := make([]uint32, len(code)/4)
		_, err = binary.Decode(code, binary.LittleEndian, words)
		require.NoError(t, err)
		assert.Empty(t, fastMathHazards(words), file)
	}
}

func TestFastMathHazardsAreFound(t *testing.T) {
	const float, half, integer = 1, 2, 3
	op := func(code uint32, operands ...uint32) []uint32 {
		return append([]uint32{uint32(len(operands)+1)<<16 | code}, operands...)
	}
	start := slices.Concat(make([]uint32, headerWords), op(opTypeFloat, float, 32), op(opTypeFloat, half, 16),
		op(opConstant, integer, 4, 0x7f800000), op(opConstant, float, 5, 0xff7fffff))
	assert.Empty(t, fastMathHazards(start))
	for _, hazard := range [][]uint32{
		op(opConstant, float, 6, 0xff800000), op(opSpecConstant, half, 6, 0x7e00), op(opDecorate, 6, noContraction), op(opIsNan, 7, 8, 5), op(opIsInf, 7, 8, 5),
	} {
		assert.Len(t, fastMathHazards(slices.Concat(start, hazard)), 1, "%x", hazard)
	}
}
