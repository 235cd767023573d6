package ops

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/scoria-gpu/scoria/internal/testing/seed"
	"github.com/scoria-gpu/scoria/pipeline"
)

// offsets lists where a tensor's elements are, in order.
func offsets(t Tensor) (all []int64) {
	for index := range indices(t.shape) {
		at := t.offset
		for axis, i := range index {
			at += int64(i) * t.strides[axis] * t.dtype.bytes()
		}
		all = append(all, at)
	}
	return all
}

func TestReshapeAndMergeKeepTheElements(t *testing.T) {
	viewed := 0
	seed.Rapid(t)
	rapid.Check(t, func(t *rapid.T) {
		x := placeholder(F32, 4, 1, 6, 2).Broadcast(2, 4, rapid.IntRange(1, 2).Draw(t, "repeats"), 6, 2)
		axis := rapid.IntRange(0, 4)
		x = x.Transpose(axis.Draw(t, "first"), axis.Draw(t, "second")).Slice(axis.Draw(t, "sliced"), 0, 1)
		require.Equal(t, offsets(x), offsets(mergeAxes(axis.Draw(t, "merged"), x)[0]))
		y := x.Reshape(append(rapid.SliceOfN(rapid.IntRange(1, 4), 0, 2).Draw(t, "shape"), -1)...)
		if y.err == nil {
			viewed++
			require.Equal(t, offsets(x), offsets(y))
		}
		require.Equal(t, offsets(x), offsets(x.Reshape(append(x.Shape(), 1)...)))
	})
	assert.Positive(t, viewed)
}

func TestViewsThatCannotBe(t *testing.T) {
	x := placeholder(F32, 2, 3)
	for want, view := range map[string]Tensor{
		"f32[2 3]: its 6 elements cannot have the shape [4 -1]": x.Reshape(4, -1),
		"cannot have the shape [-1 -1]":                         x.Reshape(-1, -1),
		"with strides [1 3] it cannot be viewed as [6]":         x.T().Reshape(6),
		"cannot be broadcast to [2 4]":                          x.Broadcast(2, 4),
		"cannot be broadcast to [3]":                            x.Broadcast(3),
		"it has no axis -3":                                     x.Transpose(0, -3),
	} {
		assert.ErrorContains(t, view.err, want)
	}
}

func TestSplitAxesCoversEachElementOnceWithinTheLimit(t *testing.T) {
	g := newRig(t)
	limit := g.Info().Limits.StorageBindingBytes
	rows := int(limit/4096*3 + 5)
	x, gain := placeholder(F32, rows, 1024), placeholder(F32, 1024).Broadcast(rows, 1024)
	var starts []int
	next := 0
	_, err := g.Record(func(r *pipeline.Recorder) {
		splitAxes(r, 1, []Tensor{x, gain}, func(_ *pipeline.Recorder, parts []Tensor, start []int) {
			assert.Equal(t, x.Slice(0, next, next+parts[0].shape[0]), parts[0])
			assert.LessOrEqual(t, parts[0].Range().Size, limit)
			starts, next = append(starts, start[0]-next), next+parts[0].shape[0]
		})
	})
	require.NoError(t, err)
	assert.Equal(t, rows, next)
	assert.Equal(t, slices.Repeat([]int{0}, 4), starts)
}
