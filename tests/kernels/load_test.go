package kernels

import (
	"encoding/binary"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/vk"
)

func TestConstantsHaveTheShadersTypes(t *testing.T) {
	r, set := testrig.Open(t), scoria.WithConstant
	result := zeroes[float32](t, r, 4)
	k := load[none](t, r, "constant_narrow", set(0, true), set(1, -3), set(2, uint8(7)), set(3, 2), set(5, 4))
	require.NoError(t, k.Run(t.Context(), pipeline.Groups(1, 1, 1), none{}, result))
	assert.Equal(t, []float32{1, -3, 7, 2}, testrig.Values(t, result))
	for want, option := range map[string]scoria.KernelOption{
		"0 (IS_ON) has the type bool, which cannot hold int(1)":        set(0, 1),
		"1 (SIGNED) has the type int32, which cannot hold float64":     set(1, 2.5),
		"has the type int32, which cannot hold int64(2147483648)":      set(1, int64(1)<<31),
		"2 (UNSIGNED) has the type uint32, which cannot hold int(-1)":  set(2, -1),
		"has the type float32, which cannot hold float64(1e+39)":       set(3, 1e39),
		"has the type float32, which cannot hold <nil>":                set(3, nil),
		"it has no specialization constant 4: its ids are [0 1 2 3 5]": set(4, 1),
	} {
		err := refusal[none](t, r, "constant_narrow", option, scoria.WithName("spmv"))
		assert.ErrorContains(t, err, want)
		assert.ErrorContains(t, err, "kernel spmv:")
	}
	if f := r.Info().Features; f.Float64 && f.Int64 {
		k = load[none](t, r, "constant_wide", set(0, 1+0x1p-40), set(1, int64(-5)<<32))
		require.NoError(t, k.Run(t.Context(), scoria.Items(1), none{}, result))
		assert.Equal(t, []float32{0x1p-40, -5}, testrig.Values(t, result)[:2])
	}
}

func TestAConstantThatTheModuleLacksIsLogged(t *testing.T) {
	r, log := openWithWarnings(t)
	_, err := r.Runtime().Load(pipeline.Shader{Name: "narrow", SPIRV: module(t, "constant_narrow"), Constants: map[uint32]uint32{0: 1, 99: 1}})
	require.NoError(t, err)
	assert.Contains(t, log.String(), `kernel=narrow problem="it has no specialization constant 99`)
}

func TestSharedMemoryIsSizedByAnyConstantExpression(t *testing.T) {
	r := testrig.Open(t)
	for name, c := range map[string]struct {
		constants map[uint32]uint32
		want      string
	}{
		"constant_select": {map[uint32]uint32{0: 50000}, "200000"},
		"constant_mixed":  {map[uint32]uint32{0: 65536 + 50000, 2: 4}, "200012"}, // 50001 + 2 + 0
		"constant_group":  {map[uint32]uint32{0: 25000, 5: 2}, "200000"},
	} {
		_, err := r.Runtime().Load(pipeline.Shader{SPIRV: module(t, name), Constants: c.constants})
		assert.ErrorContains(t, err, "it needs "+c.want+" bytes of shared memory", name)
		result := zeroes[float32](t, r, 1)
		require.NoError(t, load[none](t, r, name).Run(t.Context(), scoria.Items(1), none{}, result))
		assert.Equal(t, []float32{1}, testrig.Values(t, result))
	}
	_, err := r.Runtime().Load(pipeline.Shader{SPIRV: module(t, "constant_mixed"), Constants: map[uint32]uint32{0: 50000, 1: 0}})
	assert.NoError(t, err)
}

// withExtension puts one after the single capability of a module.
func withExtension(code []byte, name string) []byte {
	const afterCapability, opExtension = 4 * (5 + 2), 10
	text := append([]byte(name), make([]byte, 4-len(name)%4)...)
	return slices.Concat(code[:afterCapability], binary.LittleEndian.AppendUint32(nil, uint32(1+len(text)/4)<<16|opExtension), text, code[afterCapability:])
}

func TestAnExtensionIsEnabledOrRefusedByName(t *testing.T) {
	r, enabled := testrig.Open(t), 0
	points := zeroes[column](t, r, 4)
	for _, name := range []string{
		"SPV_KHR_storage_buffer_storage_class", "SPV_KHR_non_semantic_info", "SPV_KHR_relaxed_extended_instruction", "SPV_KHR_shader_clock",
		"SPV_KHR_subgroup_uniform_control_flow", "SPV_KHR_maximal_reconvergence", "SPV_KHR_subgroup_rotate", "SPV_KHR_expect_assume", "SPV_KHR_float_controls2",
		"SPV_KHR_workgroup_memory_explicit_layout", "SPV_KHR_bfloat16", "SPV_EXT_shader_atomic_float_add", "SPV_EXT_shader_atomic_float_min_max",
		"SPV_GOOGLE_hlsl_functionality1", "SPV_GOOGLE_user_type", "SPV_KHR_ray_query", "SPV_NV_cooperative_matrix2", "SPV_AMD_shader_ballot",
	} {
		if k, err := scoria.Load[none](r.Device, withExtension(module(t, "layout_points"), name)); err != nil {
			assert.ErrorContains(t, err, "the SPIR-V extension "+name+",")
		} else if enabled++; !assert.NoError(t, k.Run(t.Context(), scoria.Items(4), none{}, points)) { // and validation is silent
			t.Log(name)
		}
	}
	assert.GreaterOrEqual(t, enabled, 1)
}

// withIdleEntry gives a module a second entry point, "nop", whose workgroup has two rows.
func withIdleEntry(code []byte) []byte {
	const header, opEntryPoint, opExecutionMode, opFunction, opFunctionEnd, opLabel, opReturn = 5, 15, 16, 54, 56, 248, 253
	words := units.Cast[uint32](code)
	result, function, label := slices.Clone(words[:header]), words[3], words[3]+1
	put := func(op uint32, operands ...uint32) {
		result = append(append(result, uint32(1+len(operands))<<16|op), operands...)
	}
	result[3] += 2
	for rest, isAdded := words[header:], false; len(rest) > 0; rest = rest[rest[0]>>16:] {
		switch op := rest[0] & 0xffff; {
		case op == opEntryPoint:
			put(op, rest[1], function, binary.LittleEndian.Uint32([]byte("nop\x00")))
		case op == opExecutionMode:
			put(op, function, rest[2], 8, 2, 1)
		case op == opFunction && !isAdded:
			put(op, rest[1], function, 0, rest[4])
			put(opLabel, label)
			put(opReturn)
			put(opFunctionEnd)
			isAdded = true
		}
		result = append(result, rest[:rest[0]>>16]...)
	}
	return units.Cast[byte](result)
}

func TestAnotherEntryPointMayUseAShadowSampler(t *testing.T) {
	r, code := testrig.Open(t), withIdleEntry(module(t, "image_shadow"))
	k, err := scoria.LoadWith[none](r.Device, code, scoria.WithEntry("nop"))
	require.NoError(t, err)
	assert.NoError(t, k.Run(t.Context(), pipeline.Groups(1, 1, 1), none{}))
	_, err = scoria.LoadWith[none](r.Device, code, scoria.WithEntry("main"))
	assert.ErrorContains(t, err, "shadow sampler")
}

func TestAVendorsInstructionsAreRefusedByName(t *testing.T) {
	assert.ErrorContains(t, refusal[none](t, testrig.Open(t), "extension_vendor"), "the SPIR-V extension SPV_AMD_shader_trinary_minmax,")
}

func TestTheOlderBallotAndVote(t *testing.T) {
	r := testrig.Open(t)
	k, err := scoria.LoadWith[none](r.Device, module(t, "extension_older"))
	if err != nil {
		assert.Regexp(t, "the SPIR-V capability Subgroup(Ballot|Vote)KHR,", err.Error())
		assert.NotEqual(t, "lavapipe-conda", os.Getenv("SCORIA_TEST_DRIVER"), "which has both")
		return
	}
	x := testrig.From[uint32](t, r, 7)
	require.NoError(t, k.Run(t.Context(), scoria.Items(1), none{}, x))
	assert.Equal(t, []uint32{8}, testrig.Values(t, x))
}

func TestAConstantMayNotEmptyAnArray(t *testing.T) {
	r, log := openWithWarnings(t)
	assert.ErrorContains(t, refusal[none](t, r, "constant_group", scoria.WithConstant(0, 0)), "an array without elements")
	_, err := r.Runtime().Load(pipeline.Shader{SPIRV: module(t, "constant_group"), Constants: map[uint32]uint32{0: 0}})
	require.NoError(t, err)
	assert.Contains(t, log.String(), "an array without elements")
}

func TestWhatKernelsCannotTakeIsNamed(t *testing.T) {
	r := testrig.Open(t)
	assert.ErrorContains(t, refusal[none](t, r, "bind_unbounded"), "binding 0 (terms) is an array without a length")
	assert.ErrorContains(t, refusal[none](t, r, "image_shadow"), "shadow sampler")
	assert.ErrorContains(t, refusal[none](t, r, "layout_points", scoria.WithEntry("other")), "kernel other: name one of the module's entry points: main")
	assert.ErrorContains(t, refusal[none](t, r, "layout_points", scoria.WithSubgroupSize(3)), "subgroups of 3")
	assert.NotNil(t, load[none](t, r, "layout_points", scoria.WithEntry("main"), nil).Untyped())
}

func TestOpenCanRequireFeatures(t *testing.T) {
	has := testrig.Open(t).Info().Features
	assert.Equal(t, has, testrig.Open(t, scoria.WithFeatures(has)).Info().Features)
	_, err := scoria.Open(scoria.WithFeatures(vk.Features{NoMatrixAttention: true, MatrixShapes: []vk.MatrixShape{{M: 3, N: 5, K: 7}}}))
	assert.ErrorIs(t, err, vk.ErrNoDevice)
	assert.ErrorContains(t, err, "lacks what was required: MatrixShapes {3 5 7}")
}
