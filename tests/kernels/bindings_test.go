package kernels

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
)

func TestHLSLRegistersOnOneBinding(t *testing.T) {
	r, log := openWithWarnings(t)
	x, y, four := testrig.From[float32](t, r, 1, 1, 1, 1), zeroes[float32](t, r, 4), scoria.Items(4)
	k := loadLeniently[none](t, r, "register_buffers")
	assert.ErrorContains(t, k.Run(t.Context(), four, none{}, x, y), "it has no binding 1, and binding 0 (y) is declared both as an input and as an output: HLSL's")
	assert.Equal(t, []float32{1, 1, 1, 1}, testrig.Values(t, x))
	require.NoError(t, k.Run(t.Context(), four, none{}, x), "one buffer may be meant")
	assert.Contains(t, log.String(), "[[vk::binding(N)]]")
	assert.ErrorContains(t, refusal[none](t, r, "register_buffers"), "[[vk::binding(N)]]")
	_, err := scoria.Load[none](r.Device, module(t, "register_constants"))
	assert.ErrorContains(t, err, "[[vk::binding(N)]]")

	picture := newImage(t, r, memory.ImageOptions{Format: memory.R32F, Width: 2, Height: 1}, []float32{3, 4})
	require.NoError(t, load[none](t, r, "register_texture").Run(t.Context(), four, none{}, pipeline.Sampler{}.Of(picture), y))
	assert.Equal(t, []float32{4, 4, 4, 4}, testrig.Values(t, y))
}

func TestABufferThatTheKernelIgnores(t *testing.T) {
	r, log := openWithWarnings(t)
	x, all := testrig.From(t, r, slices.Repeat([]float32{3}, 64)...), scoria.Items(64)
	for range 2 {
		require.NoError(t, loadLeniently[none](t, r, "bind_aliases").Run(t.Context(), all, none{}, x, x))
	}
	assert.Equal(t, 1, strings.Count(log.String(), "it has no binding 1"))
	strict := load[none](t, r, "bind_aliases")
	assert.ErrorContains(t, strict.Run(t.Context(), all, none{}, x, x), "kernel bind_aliases: it has no binding 1")
	assert.NoError(t, strict.Run(t.Context(), all, none{}, x, nil))
}

func TestEachDeclarationOfABindingNamesIt(t *testing.T) {
	r := testrig.Open(t)
	for _, name := range []string{"floats", "Floats", "words", "Words"} {
		x := testrig.From(t, r, slices.Repeat([]uint32{math.Float32bits(3)}, 64)...)
		require.NoError(t, load[none](t, r, "bind_aliases").Run(t.Context(), scoria.Items(64), none{}, pipeline.Named(name, x)))
		assert.Equal(t, slices.Repeat([]uint32{3}, 64), testrig.Values(t, x))
	}
	k, picture := load[none](t, r, "register_texture"), newImage(t, r, memory.ImageOptions{Format: memory.R32F, Width: 1, Height: 1}, nil)
	err := k.Run(t.Context(), scoria.Items(4), none{}, pipeline.Named("picture", picture), pipeline.Named("nearest", pipeline.Sampler{}))
	assert.ErrorContains(t, err, "binding 0 (picture) is given two things")
}

const wordsInRow = 64

// eachPart records a kernel on one row of some views at a time.
func eachPart(rec *pipeline.Recorder, views []memory.View, dispatch func(*pipeline.Recorder, pipeline.Grid, []memory.View)) {
	rows := int(views[0].Range().Size / (4 * wordsInRow))
	rec.SplitStencil(rows, 0, slices.Repeat([]int64{4 * wordsInRow}, len(views)), func(rec *pipeline.Recorder, p pipeline.Part) {
		var parts []memory.View
		for _, v := range views {
			parts = append(parts, p.Rows(v))
		}
		dispatch(rec, scoria.Items(p.Count*wordsInRow), parts)
	})
}

// combined returns the sum of some multiples of the words of seeds 1, 2 and so on.
func combined(bytes int64, factors ...uint32) []uint32 {
	sums := make([]uint32, bytes/4)
	for seed, factor := range factors {
		for i, word := range testrig.Words(bytes, seed+1) {
			sums[i] += factor * word
		}
	}
	return sums
}

const budget, pastBudget = 256 * units.KiB, 160 * units.KiB // for each of several

func seeded(r *testrig.Rig, count int) (views []memory.View) {
	for seed := range count {
		views = append(views, r.From(testrig.Words(pastBudget, seed+1), memory.State))
	}
	return views
}

func TestSetsArraysAndTexelsUnderABudget(t *testing.T) {
	testrig.Each(t, testrig.Spilling(), budget, func(t *testing.T, r *testrig.Rig) {
		sets, array, texels, v := load[none](t, r, "bind_sets"), load[none](t, r, "bind_array"), load[none](t, r, "bind_texels"), seeded(r, 4)
		run := func(dispatch func(*pipeline.Recorder, pipeline.Grid, []memory.View)) {
			require.NoError(t, r.Do(t.Context(), func(rec *pipeline.Recorder) { eachPart(rec, v, dispatch) }))
		}
		run(func(rec *pipeline.Recorder, grid pipeline.Grid, v []memory.View) {
			sets.Dispatch(rec, grid, none{}, nil, v[0], pipeline.At(2, 3, v[3]), pipeline.Named("second", v[1]), pipeline.Named("factor", pipeline.Value(uint32(5))))
		})
		r.Holds(v[3], combined(pastBudget, 1, 5))
		run(func(rec *pipeline.Recorder, grid pipeline.Grid, v []memory.View) {
			array.Dispatch(rec, grid, none{}, pipeline.Named("Sums", v[3]), pipeline.Named("terms", pipeline.Array(v[:3]...)))
		})
		r.Holds(v[3], combined(pastBudget, 1, 2, 3))
		run(func(rec *pipeline.Recorder, grid pipeline.Grid, v []memory.View) {
			texels.Dispatch(rec, grid, none{}, pipeline.Texels(v[0], memory.RGBA8), v[3])
		})
		sums := make([]float32, pastBudget/4)
		for i, channel := range units.Cast[byte](testrig.Words(pastBudget, 1)) {
			sums[i/4] += float32(channel)
		}
		r.Holds(v[3], units.Cast[uint32](sums))
	})
}

func TestMistakesInBindingAreNamed(t *testing.T) {
	r := testrig.Open(t)
	sets, array, texels, x := load[none](t, r, "bind_sets"), load[none](t, r, "bind_array"), load[none](t, r, "bind_texels"), zeroes[uint32](t, r, 64)
	for want, c := range map[string]struct {
		kernel *scoria.Kernel[none]
		views  []memory.View
	}{
		"nothing for binding 0 (second) of set 2; those outside set 0 take": {sets, []memory.View{nil, x}},
		`no binding named "third", but binding 1 (First), binding 0`:        {sets, []memory.View{pipeline.Named("third", x)}},
		"no binding 1 in set 2":                                   {sets, []memory.View{pipeline.At(2, 1, x)}},
		"binding 1 (First) is given two things":                   {sets, []memory.View{pipeline.Named("first", x), x}},
		"takes 3 of the kind \"storage buffer\"":                  {array, []memory.View{x, x}},
		"and was given 0":                                         {array, []memory.View{pipeline.Array(), x}},
		"and was given 2":                                         {array, []memory.View{pipeline.Array(x, x), x}},
		"element 2 of binding 0 (terms): memory: the buffer is":   {array, []memory.View{pipeline.Array(x, x, nil), x}},
		"binding 1 (Sums): it takes a buffer":                     {array, []memory.View{pipeline.Array(x, x, x), pipeline.Sampler{}}},
		"declares no format for its texels":                       {texels, []memory.View{x, x}},
		"takes texels of floats, and those of r32ui are unsigned": {texels, []memory.View{pipeline.Texels(x, memory.R32UI), x}},
		"declares the format r32f, and is given rgba8":            {texels, []memory.View{pipeline.Texels(x, memory.R8), pipeline.Texels(x, memory.RGBA8)}},
		"are not whole texels of rgba32f":                         {texels, []memory.View{pipeline.Texels(x.Slice(0, 3), memory.RGBA32F), x}},
		`"rgb8" is not a format`:                                  {texels, []memory.View{pipeline.Texels(x, "rgb8"), x}},
	} {
		assert.ErrorContains(t, c.kernel.Run(t.Context(), scoria.Items(1), none{}, c.views...), want)
	}
}

type reaching struct {
	X, Y   pipeline.Address
	Factor uint32
}

type job struct {
	Table  pipeline.Address
	Factor uint32
}

func lacksAddresses(t *testing.T, r *testrig.Rig) bool {
	if !r.Info().Features.DeviceAddresses {
		assert.ErrorContains(t, refusal[reaching](t, r, "address_pushed"), "PhysicalStorageBufferAddresses")
	}
	return !r.Info().Features.DeviceAddresses
}

func TestAddressesAreThoseOfTheMoment(t *testing.T) {
	test := func(t *testing.T, r *testrig.Rig) {
		if lacksAddresses(t, r) {
			return
		}
		pushed, words, table, v := load[reaching](t, r, "address_pushed"), load[reaching](t, r, "address_words"), load[none](t, r, "address_table"), seeded(r, 3)
		program := r.Program(func(rec *pipeline.Recorder) {
			eachPart(rec, v, func(rec *pipeline.Recorder, grid pipeline.Grid, v []memory.View) {
				pushed.Dispatch(rec, grid, reaching{pipeline.Reads(v[0]), pipeline.Writes(v[1]), 2})
				words.Dispatch(rec, grid, reaching{pipeline.Reads(v[1]), pipeline.Writes(v[2]), 3})
				rows := pipeline.Value([]pipeline.Address{pipeline.Reads(v[0]), pipeline.Writes(v[2])})
				table.Dispatch(rec, grid, none{}, pipeline.Value(job{pipeline.Reads(rows), 100}))
			})
		})
		require.NoError(t, program.Run(t.Context()))
		r.Holds(v[2], combined(pastBudget, 106, 3, 1))
		require.NoError(t, r.Memory().SetStrategy(t.Context(), memory.Conservative)) // which moves everything
		require.NoError(t, program.Run(t.Context()))
		r.Holds(v[2], combined(pastBudget, 218, 6, 1))
	}
	testrig.Each(t, testrig.Spilling(), budget, test)
	testrig.Each(t, []memory.Strategy{memory.Aggressive, memory.Unified}, 0, test)
}

func TestAStepDeclaresWhatItReaches(t *testing.T) {
	r := testrig.Open(t)
	if lacksAddresses(t, r) {
		return
	}
	x, y, all := zeroes[uint32](t, r, 64), zeroes[uint32](t, r, 64), scoria.Items(64)
	pushed := load[reaching](t, r, "address_pushed")
	for _, k := range []*scoria.Kernel[reaching]{pushed, load[reaching](t, r, "address_words")} {
		assert.ErrorContains(t, k.Run(t.Context(), all, reaching{pipeline.Writes(x), pipeline.Reads(y), 1}), "the address at byte 8: the kernel stores through it")
	}
	rows := pipeline.Value([]pipeline.Address{pipeline.Reads(x), pipeline.Reads(y)})
	assert.ErrorContains(t, load[none](t, r, "address_table").Run(t.Context(), all, none{}, pipeline.Value(job{pipeline.Reads(rows), 1})), "none of those that it is given came from pipeline.Writes")
	assert.ErrorContains(t, pushed.Run(t.Context(), all, reaching{pipeline.Reads(nil), pipeline.Writes(y), 1}), "the address at byte 0: memory: the buffer is nil")
	assert.ErrorContains(t, pushed.Run(t.Context(), all, reaching{pipeline.Reads(x), pipeline.Writes(r.From(make([]uint32, 64), memory.Weights)), 1}), "may only read")
	assert.ErrorContains(t, refusal[[3]uint64](t, r, "address_pushed"), "which takes a pipeline.Address")

	plan, err := r.Program(func(rec *pipeline.Recorder) {
		pushed.Dispatch(rec, all, reaching{pipeline.Reads(x), pipeline.Writes(y), 1})
		pushed.Dispatch(rec, all, reaching{pipeline.Reads(y), pipeline.Writes(x), 1})
	}).Plan()
	require.NoError(t, err)
	assert.Equal(t, 1, plan.Barriers)
}
