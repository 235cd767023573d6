package kernels

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
)

type column struct{ X, Y, Z, _ float32 }

func TestARowMajorMatrixIsGivenByRows(t *testing.T) {
	r := testrig.Open(t)
	result := zeroes[float32](t, r, 3)
	rows := [3][4]float32{{1, 2, 3, 4}, {10, 20, 30, 40}, {100, 200, 300, 400}}
	require.NoError(t, loadLeniently[[3][4]float32](t, r, "layout_rows").Run(t.Context(), scoria.Items(3), rows, result))
	assert.Equal(t, []float32{10, 100, 1000}, testrig.Values(t, result))
	_, err := scoria.Load[[4]column](r.Device, module(t, "layout_rows"))
	assert.ErrorContains(t, err, "[1].X (float32 at byte 16) does not match the push constant affine (float32 at byte 12)")

	type nested struct {
		Both  [2][3][2]float32
		Plain [2]column
	}
	params := nested{[2][3][2]float32{{{1, 2}, {3, 4}, {5, 6}}, {{100, 0}, {0, 100}}}, [2]column{{Z: 7}, {X: 8}}}
	require.NoError(t, load[nested](t, r, "layout_nested").Run(t.Context(), scoria.Items(3), params, result))
	assert.Equal(t, []float32{201, 1043, 72}, testrig.Values(t, result))
	assert.Error(t, refusal[[6]column](t, r, "layout_nested"))
}

type settings struct {
	Origin [3]float32
	Scale  float32
	Count  uint32
	_      uint32
}

func withBinding[T any](t *testing.T, r *testrig.Rig, k *scoria.Kernel[none], value T, result memory.View) error {
	b := pipeline.NewBinding[T]("settings")
	return r.Do(t.Context(), func(rec *pipeline.Recorder) { k.Dispatch(rec, scoria.Items(3), none{}, b, result) }, b.With(value))
}

func TestAUniformBlockIsCheckedAgainstItsGoType(t *testing.T) {
	r, log := openWithWarnings(t)
	lenient, strict, result := loadLeniently[none](t, r, "layout_uniform"), load[none](t, r, "layout_uniform"), zeroes[float32](t, r, 3)
	require.NoError(t, withBinding(t, r, strict, settings{Origin: [3]float32{1, 2, 3}, Scale: 2, Count: 3}, result))
	assert.Equal(t, []float32{2, 4, 6}, testrig.Values(t, result))
	require.NoError(t, strict.Run(t.Context(), scoria.Items(3), none{}, pipeline.Value(settings{Origin: [3]float32{1, 2, 3}, Scale: 5, Count: 2}), result))
	assert.Equal(t, []float32{5, 10, 6}, testrig.Values(t, result))

	type wrongType struct {
		Origin          [3]float32
		Scale, Count, _ uint32
	}
	type wrongPlace struct {
		Origin column
		Scale  float32
		Count  uint32
	}
	assert.ErrorContains(t, withBinding(t, r, lenient, wrongType{}, result), "wrongType.Scale (uint32 at byte 12) does not match the shader's scale (float32 at byte 12)")
	assert.ErrorContains(t, withBinding(t, r, lenient, wrongPlace{}, result), "binding 0 (Settings): the Go type lacks the shader's scale")
	assert.ErrorContains(t, lenient.Run(t.Context(), scoria.Items(3), none{}, pipeline.Value(wrongType{}), result), "does not match")
	assert.Empty(t, log.String())

	type signed struct {
		Origin       [4]float32
		Count, Spare int32
	}
	for range 2 {
		require.NoError(t, withBinding(t, r, lenient, signed{[4]float32{1, 1, 1, 9}, 1, 0}, result))
	}
	assert.Equal(t, []float32{9, 10, 6}, testrig.Values(t, result))
	assert.Equal(t, 1, strings.Count(log.String(), "signed.Count (int32 at byte 16) does not match"))
	assert.NoError(t, withBinding(t, r, lenient, [6]uint32{}, result), "words may be any bits")
	assert.ErrorContains(t, withBinding(t, r, strict, signed{}, result), "signed.Count")
}

func TestABindingMayPadTheEndOfAVector(t *testing.T) {
	r, log := openWithWarnings(t)
	points := testrig.From(t, r, [4]float32{1, 1, 1, 1})
	require.NoError(t, withBinding(t, r, loadLeniently[none](t, r, "layout_shift"), column{X: 1, Y: 2, Z: 3}, points))
	assert.Equal(t, [][4]float32{{2, 3, 4, 1}}, testrig.Values(t, points))
	assert.Contains(t, log.String(), "the Go type lacks the shader's shift (float32 at byte 12)")
}

func TestElementsOfEqualNumbersMustLineUp(t *testing.T) {
	r := testrig.Open(t)
	run := func(points memory.View) error {
		return load[none](t, r, "layout_shift").Run(t.Context(), scoria.Items(3), none{}, pipeline.Value([4]float32{}), points)
	}
	type moving struct{ Place, Speed [3]float32 }
	assert.ErrorContains(t, run(zeroes[[3]float32](t, r, 4)), "the shader's elements are 16 bytes apart, and a [3]float32 has 12")
	assert.ErrorContains(t, run(zeroes[moving](t, r, 2)), "a kernels.moving has 24")
	assert.NoError(t, run(zeroes[complex64](t, r, 6)))
	assert.NoError(t, run(zeroes[[3][4]float32](t, r, 1)))
}

type body struct {
	Place [3]float32
	Mass  float32
	Speed [2]float32
	Steps uint32
	_     uint32
}

func TestBuffersOfStructsArraysAndComplexNumbers(t *testing.T) {
	r, ctx, four := testrig.Open(t), t.Context(), scoria.Items(4)
	move, reverse, turn := loadLeniently[none](t, r, "layout_bodies"), load[none](t, r, "layout_points"), load[none](t, r, "layout_turn")
	bodies := testrig.From(t, r, body{Mass: 1}, body{Mass: 1}, body{Mass: 1}, body{Mass: 2, Speed: [2]float32{2, 4}})
	require.NoError(t, move.Run(ctx, four, none{}, bodies))
	assert.Equal(t, body{Place: [3]float32{1, 2}, Mass: 2, Speed: [2]float32{2, 4}, Steps: 1}, testrig.Values(t, bodies)[3])

	points := testrig.From(t, r, column{}, column{}, column{}, column{X: 1, Y: 2, Z: 3})
	require.NoError(t, reverse.Run(ctx, four, none{}, points))
	assert.Equal(t, column{X: 3, Y: 2, Z: 1}, testrig.Values(t, points)[3])

	in, out, got := pipeline.NewInput[complex64]("in"), pipeline.NewOutput[[2]float32]("out"), make([][2]float32, 4)
	require.NoError(t, r.Do(ctx, func(rec *pipeline.Recorder) {
		between := scoria.Temporary[complex64](rec, 4, "between")
		turn.Dispatch(rec, four, none{}, in.Declare(rec, 4), between)
		turn.Dispatch(rec, four, none{}, between, out.Declare(rec, 4))
	}, in.With([]complex64{1 + 2i, 3i}), out.Into(got)))
	assert.Equal(t, [][2]float32{{-1, -2}, {0, -3}, {}, {}}, got)

	type unpadded struct {
		Place [4]float32
		Speed [2]float32
		Steps uint32
	}
	assert.ErrorContains(t, move.Run(ctx, four, none{}, zeroes[unpadded](t, r, 8)), "the shader's elements are 32 bytes apart, and a kernels.unpadded has 28")
	assert.ErrorContains(t, reverse.Run(ctx, four, none{}, zeroes[[3]float32](t, r, 8)), "the shader has no member for [0] (float32 at byte 12)")
	assert.ErrorContains(t, turn.Run(ctx, four, none{}, zeroes[complex128](t, r, 4), points), "float64 at byte 0) does not match")
	assert.ErrorContains(t, reverse.Run(ctx, four, none{}, zeroes[int32](t, r, 16)), "the buffer holds int32, and the shader takes it for float32")
	assert.NoError(t, reverse.Run(ctx, four, none{}, zeroes[byte](t, r, 64)))
}

func TestOnlyPlainDataGoesToTheDevice(t *testing.T) {
	r := testrig.Open(t)
	type named struct{ Name string }
	_, err := scoria.From(r.Device, []named{{}})
	assert.ErrorContains(t, err, "it has the type string in it")
	_, err = scoria.New[int](r.Device, 1)
	assert.ErrorContains(t, err, "is not made of sized numbers")
	_, err = scoria.New[none](r.Device, 1)
	assert.ErrorContains(t, err, "has no bytes")
	_, err = r.Runtime().NewStream(pipeline.RowsOf([]*int32{nil}, 1), pipeline.StreamOptions{})
	assert.ErrorContains(t, err, "is not made of sized numbers")
	_, err = pipeline.SliceWriter([]*int32{nil}).Write([]byte{1})
	assert.ErrorContains(t, err, "is not made of sized numbers")

	k, result := load[none](t, r, "layout_uniform"), zeroes[float32](t, r, 3)
	for want, body := range map[string]func(*pipeline.Recorder){
		"the type bool":    func(rec *pipeline.Recorder) { scoria.Temporary[bool](rec, 1, "") },
		"cannot have -1":   func(rec *pipeline.Recorder) { scoria.Temporary[int32](rec, -1, "") },
		"the input \"in\"": func(rec *pipeline.Recorder) { pipeline.NewInput[named]("in").Declare(rec, 1) },
		"(string at byte 0) is not": func(rec *pipeline.Recorder) {
			k.Dispatch(rec, scoria.Items(1), none{}, pipeline.Value(named{}), result)
		},
		"the value: it is nil": func(rec *pipeline.Recorder) { k.Dispatch(rec, scoria.Items(1), none{}, pipeline.Value(nil), result) },
		"put it in a buffer": func(rec *pipeline.Recorder) {
			k.Dispatch(rec, scoria.Items(1), none{}, pipeline.Value(make([]byte, 1<<17)), result)
		},
		"and a value may only be read": func(rec *pipeline.Recorder) {
			k.Dispatch(rec, scoria.Items(1), none{}, pipeline.Value(settings{}), pipeline.Value(float32(1)))
		},
	} {
		assert.ErrorContains(t, r.Do(t.Context(), body), want)
	}
}
