package pipeline_test

import (
	"math"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
)

func shader(t *testing.T, name string, constants map[uint32]uint32) pipeline.Shader {
	code, err := os.ReadFile("testdata/" + name + ".spv")
	require.NoError(t, err)
	return pipeline.Shader{Name: name, SPIRV: code, Constants: constants}
}

func TestKernelsOfTwoFrontEndsTakeEveryKindOfResource(t *testing.T) {
	type params struct {
		Weights [2]float32
		Count   uint32
	}
	floats := func(values ...float32) []uint32 { return units.Cast[uint32](values) }
	for _, name := range []string{"affine", "affine_glsl", "affine_newest"} {
		r := testrig.Open(t)
		k, err := r.Runtime().Load(shader(t, name, map[uint32]uint32{3: math.Float32bits(10)}))
		if name == "affine_newest" && r.Info().APIVersion < "1.3" {
			assert.ErrorContains(t, err, "--target-env=vulkan1.2")
			continue
		}
		require.NoError(t, err)
		shift := pipeline.NewBinding[float32]("shift")
		// Weights may not be written, so this also shows that reading was told from writing.
		points := r.From(slices.Repeat(floats(1, 2), 40), memory.Weights)
		results, visits := r.New(4*40, memory.BufferOptions{}), r.New(4, memory.BufferOptions{})
		record := func(buffers ...memory.View) func(*pipeline.Recorder) {
			return func(rec *pipeline.Recorder) {
				rec.Dispatch(k, pipeline.Items(39), params{[2]float32{3, 4}, 39}, buffers...)
			}
		}
		require.NoError(t, r.Program(record(shift, points, results, visits)).Run(t.Context(), shift.With(0.5)))
		r.Holds(results, append(slices.Repeat(floats(110.5), 39), 0))
		r.Holds(visits, []uint32{39})

		for want, body := range map[string]func(*pipeline.Recorder){
			"binding 2":          record(shift, points, points, visits),
			"binding 3":          record(shift, points, results, points),
			"none for binding 3": record(shift, points, results),
			"has 2 bytes, and the shader reads up to 4": record(results.Range().Section(0, 2), points, results, visits),
		} {
			assert.ErrorContains(t, r.Do(t.Context(), body), want)
		}
	}
}

func TestWhatNoKernelMayUseIsNamed(t *testing.T) {
	rt := testrig.Open(t).Runtime()
	for name, want := range map[string]string{
		"refused_feature": "the SPIR-V capability ShaderSMBuiltinsNV",
		"refused_shared":  "1048592 bytes of shared memory",
		"refused_wide":    "constant 0 has 64 bits",
	} {
		_, err := rt.Load(shader(t, name, map[uint32]uint32{0: 64}))
		assert.ErrorContains(t, err, "kernel "+name+": ")
		assert.ErrorContains(t, err, want)
	}
}
