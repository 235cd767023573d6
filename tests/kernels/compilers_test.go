package kernels

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
)

var oneFloat = memory.ImageOptions{Format: memory.R32F, Width: 1, Height: 1}

func floatOf(t *testing.T, im *memory.Image) float32 { return units.Cast[float32](wordsOf(t, im))[0] }

// asFromSlang names that language, and declares that the module reads images without a format, as slangc does.
func asFromSlang(code []byte) []byte {
	const header, opSource, opCapability, slang, readWithoutFormat = 5, 3, 17, 11, 55
	words := slices.Insert(slices.Clone(units.Cast[uint32](code)), header, 2<<16|opCapability, readWithoutFormat)
	for rest := words[header:]; len(rest) > 0; rest = rest[rest[0]>>16:] {
		if rest[0]&0xffff == opSource {
			rest[1] = slang
		}
	}
	return units.Cast[byte](words)
}

func TestWhatSlangDeclaresNeedsNothingOfADevice(t *testing.T) {
	r, code := testrig.Open(t), asFromSlang(module(t, "compiler_written"))
	k, err := scoria.LoadWith[none](r.Device, code)
	require.NoError(t, err)
	im := newImage(t, r, oneFloat, nil)
	require.NoError(t, k.Run(t.Context(), scoria.Items(1), none{}, im))
	assert.InDelta(t, 3, floatOf(t, im), 0)
	assert.Equal(t, asFromSlang(module(t, "compiler_written")), code, "the caller's bytes stay")

	if k, err = scoria.LoadWith[none](r.Device, module(t, "compiler_read")); err != nil {
		assert.ErrorContains(t, err, "the SPIR-V capability StorageImageReadWithoutFormat,")
	} else {
		require.NoError(t, k.Run(t.Context(), scoria.Items(1), none{}, im))
		assert.InDelta(t, 6, floatOf(t, im), 0)
	}
	_, err = scoria.LoadWith[none](r.Device, asFromSlang(module(t, "register_buffers")))
	assert.ErrorContains(t, err, "[[vk::binding(N)]]")
}

// withNamedDebugInformation names the first such instruction, as slangc does.
func withNamedDebugInformation(code []byte) []byte {
	const header, opName, opExtInst = 5, 5, 12
	words := units.Cast[uint32](code)
	first := func(op uint32) int {
		at := header
		for words[at]&0xffff != op {
			at += int(words[at] >> 16)
		}
		return at
	}
	return units.Cast[byte](slices.Insert(slices.Clone(words), first(opName), 3<<16|opName, words[first(opExtInst)+2], 'x'))
}

func TestAShaderWithDebugInformationRuns(t *testing.T) {
	r := testrig.Open(t)
	source, result := newImage(t, r, oneFloat, []float32{5}), newImage(t, r, oneFloat, nil)
	k, err := scoria.LoadWith[none](r.Device, withNamedDebugInformation(module(t, "compiler_debugged")))
	require.NoError(t, err)
	require.NoError(t, k.Run(t.Context(), scoria.Items(1), none{}, result, pipeline.Named("from", source), pipeline.Sampler{}))
	assert.InDelta(t, 5, floatOf(t, result), 0)
}
