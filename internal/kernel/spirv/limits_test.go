package spirv

import (
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The ids that module defines. Those from free on are the caller's.
const (
	entryID, voidID, signatureID, labelID, wordID = 1, 2, 3, 4, 5
	free                                          = 100
)

func op(code uint32, operands ...uint32) []uint32 {
	return append([]uint32{uint32(len(operands)+1)<<16 | code}, operands...)
}

func repeated(n uint32, instruction func(id uint32) []uint32) (all []uint32) {
	for i := range n {
		all = append(all, instruction(free+i)...)
	}
	return all
}

// module puts declarations before an entry point, and statements in it. The entry point takes one parameter.
func module(t *testing.T, declarations, statements []uint32) []byte {
	const opTypeVoid, opTypeFunction, opReturn, parameterID = 19, 33, 253, 6
	return asBytes(t, slices.Concat([]uint32{magic, 0x10300, 0, maxIDs, 0},
		op(opEntryPoint, glCompute, entryID, 'm'), op(opExecutionMode, entryID, localSizeMode, 1, 1, 1),
		op(opTypeVoid, voidID), op(opTypeFunction, signatureID, voidID), op(opTypeInt, wordID, 32, 0), declarations,
		op(opFunction, voidID, entryID, 0, signatureID), op(opFunctionParameter, wordID, parameterID),
		op(opLabel, labelID), statements, op(opReturn), op(opFunctionEnd)))
}

// nested declares a variable whose type has so many levels of structs, each with so many members of the next.
func nested(class, levels uint32, members int) []uint32 {
	const pointerID, variableID = 10, 11
	return slices.Concat(repeated(levels, func(id uint32) []uint32 {
		inner := id + 1
		if inner == free+levels {
			inner = wordID
		}
		return op(opTypeStruct, append([]uint32{id}, slices.Repeat([]uint32{inner}, members)...)...)
	}), op(opTypePointer, pointerID, class, free), op(opVariable, pointerID, variableID, class))
}

func TestLimits(t *testing.T) {
	buffers := func(n uint32) []uint32 {
		const blockID, pointerID = 10, 11
		return slices.Concat(op(opTypeStruct, blockID, wordID), op(opTypePointer, pointerID, storageBuffer, blockID), repeated(n, func(id uint32) []uint32 {
			return append(op(opDecorate, id, binding, id), op(opVariable, pointerID, id, storageBuffer)...)
		}))
	}
	for _, c := range []struct {
		within, past []uint32
		want         string
	}{
		{nil, make([]uint32, maxModuleBytes/4), "over the limit of 16 MiB"},
		{op(opTypeStruct, maxIDs-1), op(opTypeStruct, maxIDs), "out of bounds"},
		{buffers(maxBindings), buffers(maxBindings + 1), "more than the limit of 1024 bindings"},
		{nested(storageBuffer, maxDepth, 1), nested(storageBuffer, maxDepth+1, 1), "over the limit of 256 levels"},
		{nested(storageBuffer, 10, 2), nested(storageBuffer, 64, 2), "or 1048576 parts"},
		{nested(pushConstant, maxNesting, 1), nested(pushConstant, maxNesting+1, 1), "push constants are too large"},
		{nested(pushConstant, 13, 2), nested(pushConstant, 14, 2), "push constants are too large"},
		{nil, append(nested(pushConstant, 1, 1), op(opMemberDecorate, free, 0, offset, maxPushBytes+4)...), "push constants are too large"},
		{nested(pushConstant, 1, 0), append(nested(pushConstant, 1, 0), op(opVariable, 10, 12, pushConstant)...), "more than one block"},
	} {
		_, err := Reflect(module(t, c.within, nil), "", nil)
		assert.NoError(t, err, c.want)
		_, err = Reflect(module(t, c.past, nil), "", nil)
		assert.ErrorContains(t, err, c.want)
	}
}

func TestMemoryGrowsNoFasterThanTheModule(t *testing.T) {
	allocated := func(calls uint32) uint64 {
		code := module(t, nil, repeated(calls, func(id uint32) []uint32 { return op(opFunctionCall, voidID, id, entryID, id) }))
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := Reflect(code, "", nil)
		runtime.ReadMemStats(&after)
		require.NoError(t, err)
		return after.TotalAlloc - before.TotalAlloc
	}
	// Slices and maps grow in steps, so the bound is 20 where a square would give 100.
	assert.Less(t, allocated(20_000), 20*allocated(2000))
}
