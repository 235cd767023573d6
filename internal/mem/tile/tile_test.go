package tile

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/scoria-gpu/scoria/internal/testing/seed"
)

// drawBlock returns a block of an array of 2-byte elements, and its bytes in order.
func drawBlock(t *rapid.T, shape []int64) (Tile, []int64) {
	bytes, stride := []int64{0, 1}, int64(2)
	var axes []Axis
	for _, n := range shape {
		first := rapid.Int64Range(0, n-1).Draw(t, "first")
		count := rapid.Int64Range(1, n-first).Draw(t, "count")
		var repeated []int64
		for i := range count {
			for _, b := range bytes {
				repeated = append(repeated, b+(first+i)*stride)
			}
		}
		bytes, axes, stride = repeated, append(axes, Axis{count, stride}), stride*n
	}
	block, ok := Of(bytes[0], 2, rapid.Permutation(axes).Draw(t, "axes"))
	require.True(t, ok)
	return block, bytes
}

func drawShape(t *rapid.T) []int64 {
	return rapid.SliceOfN(rapid.Int64Range(1, 5), 1, 4).Draw(t, "shape")
}

func TestRunsAreTheBytesInOrder(t *testing.T) {
	seed.Rapid(t)
	rapid.Check(t, func(t *rapid.T) {
		block, want := drawBlock(t, drawShape(t))
		require.Len(t, want, int(block.Size))
		require.Equal(t, want[len(want)-1]+1, block.End())
		first := rapid.Int64Range(0, block.Size-1).Draw(t, "from")
		size := rapid.Int64Range(1, block.Size-first).Draw(t, "size")
		var got []int64
		for offset, length := range block.Runs(first, size) {
			for i := range length {
				got = append(got, offset+i)
			}
		}
		require.Equal(t, want[first:][:size], got)
	})
}

func TestNoOverlapIsMissed(t *testing.T) {
	seed.Rapid(t)
	rapid.Check(t, func(t *rapid.T) {
		shape := drawShape(t)
		a, aBytes := drawBlock(t, shape)
		if rapid.Bool().Draw(t, "of another array") {
			shape = drawShape(t)
		}
		b, bBytes := drawBlock(t, shape)
		if slices.ContainsFunc(aBytes, func(at int64) bool { return slices.Contains(bBytes, at) }) {
			require.True(t, a.Overlaps(b) && b.Overlaps(a))
		}
	})
}

func TestNeighboursInAMatrixDoNotOverlap(t *testing.T) {
	block := func(row, column int64) Tile {
		tile, _ := Of(4*(100*row+column), 4, []Axis{{10, 400}, {20, 4}})
		return tile
	}
	require.False(t, block(0, 0).Overlaps(block(0, 20)))
	require.False(t, block(0, 80).Overlaps(block(5, 0)))
	require.True(t, block(0, 0).Overlaps(block(9, 19)))
	_, ok := Of(0, 4, []Axis{{3, 8}, {3, 12}})
	require.False(t, ok, "the repeats interleave")
}
