package spirv

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/testing/testkernels"
)

func TestReflect(t *testing.T) {
	m, err := Reflect(testkernels.Survey, "", map[uint32]uint32{0: 48})
	require.NoError(t, err)
	assert.Equal(t, "main", m.Entry)
	assert.Equal(t, [3]int{48, 2, 1}, m.LocalSize)
	var bindings, push []string
	for _, b := range m.Bindings {
		bindings = append(bindings, fmt.Sprintf("%v: %v of %d, written %t", &b, b.Kind, b.LeastBytes, b.Written))
	}
	assert.Equal(t, []string{
		"binding 0 (Read): storage buffer of 0, written false",
		"binding 1 (Stored): storage buffer of 0, written true",
		"binding 2 (Counted): storage buffer of 4, written true",
		"binding 3 (Constants): uniform buffer of 4, written false",
		"binding 5 (AsFloats): storage buffer of 0, written true",
		"binding 6 (Whole): storage buffer of 4, written true",
		"binding 7 (Result): storage buffer of 4, written true",
	}, bindings)
	for _, s := range m.Push {
		push = append(push, fmt.Sprint(s.Name, " ", s.Type, " ", s.Offset))
	}
	assert.Equal(t, []string{"count int32 0", "origin float32 8", "origin float32 12", "steps uint32 16", "steps uint32 20", "late float32 32"}, push)
	assert.Equal(t, 36, m.PushBytes)
}

// glslc copies arguments through variables, so only other compilers give these.
func TestWritesAreFollowedThroughCallsAndSelects(t *testing.T) {
	const read, passed, selected, function, formal, chain, choice, other = 1, 2, 3, 4, 5, 6, 7, 99
	p := parser{instructions: []instruction{
		{op: opAccessChain, operands: []uint32{other, chain, passed, other}},
		{op: opFunctionCall, operands: []uint32{other, other, function, chain, read}},
		{op: opSelect, operands: []uint32{other, choice, other, selected, selected}},
		{op: opCopyMemory, operands: []uint32{choice, read}},
		{op: opFunction, operands: []uint32{other, function, 0, other}},
		{op: opFunctionParameter, operands: []uint32{other, formal}},
		{op: opStore, operands: []uint32{formal, other}},
	}}
	written := p.writtenPointers()
	assert.Equal(t, []bool{false, true, true}, []bool{written[read], written[passed], written[selected]})
}

// edited returns Saxpy after a change to its words.
func edited(t *testing.T, edit func(all []uint32, instructions []instruction)) []byte {
	all, err := words(testkernels.Saxpy)
	require.NoError(t, err)
	var p parser
	require.NoError(t, p.split(all))
	edit(all, p.instructions)
	return asBytes(t, all)
}

func asBytes(t *testing.T, all []uint32) []byte {
	code, err := binary.Append(nil, binary.LittleEndian, all)
	require.NoError(t, err)
	return code
}

func first(all []instruction, op uint32) instruction {
	return all[slices.IndexFunc(all, func(in instruction) bool { return in.op == op })]
}

func TestReflectSaysWhatIsWrong(t *testing.T) {
	for want, code := range map[string][]byte{
		"compile GLSL with glslc":            []byte("#version 450\nvoid main() {}\n"),
		"not whole words":                    testkernels.Saxpy[:101],
		"cut short":                          testkernels.Saxpy[:len(testkernels.Saxpy)-4],
		"which is taken or out of bounds":    edited(t, func(all []uint32, _ []instruction) { all[3] = 9 }),
		"OpStore uses the id 999":            edited(t, func(_ []uint32, all []instruction) { first(all, opStore).operands[1] = 999 }),
		"OpVariable has the id 1 for a type": edited(t, func(_ []uint32, all []instruction) { first(all, opVariable).operands[0] = 1 }),
		"no instruction 60000":               edited(t, func(words []uint32, all []instruction) { words[first(all, opStore).at] = 3<<16 | 60000 }),
		"OpFunctionEnd is out of place":      edited(t, func(words []uint32, _ []instruction) { words[len(words)-2] = 1 << 16 }),
		"damaged at word 5":                  edited(t, func(all []uint32, _ []instruction) { all[5] = 0 }),
		"no compute entry point": edited(t, func(_ []uint32, all []instruction) {
			first(all, opEntryPoint).operands[0] = 0
		}),
	} {
		_, err := Reflect(code, "", nil)
		assert.ErrorContains(t, err, want)
	}
	_, err := Reflect(testkernels.Saxpy, "other", nil)
	assert.ErrorContains(t, err, "entry points: main")
	_, err = Reflect(testkernels.Survey, "", map[uint32]uint32{0: 0})
	assert.ErrorContains(t, err, "workgroup size is [0 2 1]")
}

func TestEveryTruncationIsRefused(t *testing.T) {
	// Survey's main calls a function that comes after it, so one cut leaves a whole function last.
	for size := 0; size < len(testkernels.Survey); size += 4 {
		_, err := Reflect(testkernels.Survey[:size], "", nil)
		require.Error(t, err, "%d bytes", size)
	}
}

func FuzzReflect(f *testing.F) {
	f.Add(testkernels.Saxpy)
	f.Add(testkernels.Survey)
	styles, err := filepath.Glob("../../../tests/kernels/testdata/*.spv")
	require.NoError(f, err)
	for _, path := range styles {
		code, err := os.ReadFile(path)
		require.NoError(f, err)
		f.Add(code)
	}
	f.Fuzz(func(t *testing.T, code []byte) {
		m, err := Reflect(code, "", nil)
		if err != nil {
			return
		}
		require.Positive(t, slices.Min(m.LocalSize[:]))
		require.Zero(t, m.PushBytes%4)
		for i := 1; i < len(m.Bindings); i++ {
			a, b := m.Bindings[i-1], m.Bindings[i]
			require.True(t, a.Set < b.Set || a.Set == b.Set && a.Binding < b.Binding)
		}
		for _, scalar := range m.Push {
			require.LessOrEqual(t, scalar.Offset, m.PushBytes)
		}
		// The driver is given these words, and is asked for this name.
		require.Equal(t, code, asBytes(t, m.Words))
		again, err := Reflect(code, m.Entry, nil)
		require.NoError(t, err)
		require.Equal(t, m, again)
		if shifted, err := Shifted(m.Words, 0, 1<<20); err == nil {
			_, _, err = parse(shifted)
			require.NoError(t, err)
		}
		for _, id := range m.Constants {
			if specialized, err := Specialize(code, map[uint32]any{id: 1}); err == nil {
				require.Len(t, specialized, len(code))
			}
		}
	})
}

func TestEveryBuiltInModuleIsWellFormed(t *testing.T) {
	paths, err := filepath.Glob("../shaders/spirv/*.spv")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		code, err := os.ReadFile(path)
		require.NoError(t, err)
		_, err = Reflect(code, "", nil)
		assert.NoError(t, err, path)
	}
}
