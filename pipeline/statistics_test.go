package pipeline_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/testing/testkernels"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/vk"
)

var mixShader = pipeline.Shader{Name: "mix", SPIRV: testkernels.Mix}

func statisticsOf(t *testing.T, r *testrig.Rig, shader pipeline.Shader) vk.Statistics {
	k, err := r.Runtime().Load(shader)
	require.NoError(t, err)
	s, err := k.Statistics()
	require.NoError(t, err)
	return s
}

func TestStatisticsAreGivenOrUnsupported(t *testing.T) {
	r := testrig.Open(t)
	k, err := r.Runtime().Load(mixShader)
	require.NoError(t, err)
	if s, err := k.Statistics(); r.Info().Features.Statistics {
		assert.NoError(t, err)
		assert.Zero(t, s.Spills)
	} else {
		assert.ErrorIs(t, err, errors.ErrUnsupported)
	}
}

func TestStatisticsCostNoSecondCompilation(t *testing.T) {
	compiler := &testrig.Compiler{Spills: 3}
	r := testrig.Open(t, compiler.Option)
	var askers sync.WaitGroup
	for range 4 {
		askers.Go(func() { clear(statisticsOf(t, r, mixShader).Figures) })
	}
	askers.Wait()
	s := statisticsOf(t, r, mixShader)
	assert.Equal(t, map[string]float64{"Spills": 3}, s.Figures, "each caller has its own")
	assert.Equal(t, 16, s.SubgroupSize)
	request(t, prepare(t, r, tripleAt, options{}), 1, 2)
	assert.EqualValues(t, 1, compiler.Compilations.Load())
}

func TestStatisticsAreRememberedAndNeverMisread(t *testing.T) {
	dir := t.TempDir()
	process := func(spills int, shader pipeline.Shader) (told, compilations int) {
		compiler := &testrig.Compiler{Spills: spills}
		r := testrig.Open(t, compiler.Option, scoria.WithCacheDir(dir))
		told = int(statisticsOf(t, r, shader).Figures["Spills"])
		require.NoError(t, r.Close())
		return told, int(compiler.Compilations.Load())
	}
	pair := func(a, b int) [2]int { return [2]int{a, b} }
	specialized := mixShader
	specialized.Constants = map[uint32]uint32{99: 1}
	assert.Equal(t, pair(5, 1), pair(process(5, mixShader)))
	assert.Equal(t, pair(6, 1), pair(process(6, specialized)))
	assert.Equal(t, pair(5, 0), pair(process(7, mixShader)))
	assert.Equal(t, pair(6, 0), pair(process(7, specialized)))

	files, err := filepath.Glob(filepath.Join(dir, "*.statistics.scoria"))
	require.NoError(t, err)
	require.Len(t, files, 1)
	good, err := os.ReadFile(files[0])
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(files[0], good[:len(good)-1], 0o600))
	assert.Equal(t, pair(8, 1), pair(process(8, mixShader)))
	assert.Equal(t, pair(8, 0), pair(process(9, mixShader)))
}

func TestStatisticsMayBeAskedWhileARunIsPlanned(t *testing.T) {
	compiler := new(testrig.Compiler)
	r := testrig.Open(t, compiler.Option, scoria.WithBudget(256*units.KiB))
	src, dst := r.From(testrig.Words(units.MiB, 1), memory.State), r.New(units.MiB, memory.BufferOptions{})
	var calls uint32
	p := r.Program(func(rec *pipeline.Recorder) {
		rec.Split(func(rec *pipeline.Recorder, _ pipeline.Limit) {
			calls++
			_, err := rec.Load(pipeline.Shader{SPIRV: testkernels.Mix, Constants: map[uint32]uint32{99: calls}}).Statistics()
			rec.Fail(err)
			testrig.SplitMix(rec, set, src, dst)
		})
	})
	recorded := calls
	require.NoError(t, p.Run(t.Context()))
	assert.Greater(t, calls, recorded)
	r.Holds(dst, tripled(testrig.Words(units.MiB, 1)))
}

func TestAKernelIsFoundByItsBytesAndNotTheirAddress(t *testing.T) {
	rt := testrig.Open(t).Runtime()
	load := func(s pipeline.Shader) *pipeline.Kernel {
		k, err := rt.Load(s)
		require.NoError(t, err)
		return k
	}
	reused := pipeline.Shader{SPIRV: slices.Clone(testkernels.Mix), Constants: map[uint32]uint32{98: 1, 99: 2}}
	first := load(reused)
	assert.Same(t, first, load(pipeline.Shader{SPIRV: testkernels.Mix, Constants: map[uint32]uint32{99: 2, 98: 1}}))
	assert.Zero(t, testing.AllocsPerRun(10, func() { _, _ = rt.Load(reused) }))

	const generator = 8 // a byte of the header that means nothing to a driver
	reused.SPIRV[generator]++
	assert.NotSame(t, first, load(reused))
	reused.SPIRV[generator]--
	assert.Same(t, first, load(reused))
	reused.Constants = map[uint32]uint32{98: 2, 99: 1}
	assert.NotSame(t, first, load(reused))
	reused.Constants, reused.SubgroupSize = map[uint32]uint32{98: 1, 99: 2}, 3
	_, err := rt.Load(reused)
	assert.ErrorContains(t, err, "asks for subgroups of 3")
}
