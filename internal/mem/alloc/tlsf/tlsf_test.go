package tlsf

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/scoria-gpu/scoria/internal/testing/seed"
)

// freeSpans checks the bins and their bitmaps, and returns what is in them.
func freeSpans(t *rapid.T, a *Allocator[int]) (all []*Span[int]) {
	for level := range a.bins {
		var used uint32
		for bin, s := range a.bins[level] {
			for previous := (*Span[int])(nil); s != nil; previous, s = s, s.next {
				if l, b := binOf(s.Size); !s.free || s.previous != previous || l != level || b != bin {
					t.Fatalf("%+v is wrong for bin %d.%d", *s, level, bin)
				}
				all, used = append(all, s), used|1<<bin
			}
		}
		if used != a.usedBins[level] || (used != 0) != (a.usedLevels>>level&1 != 0) {
			t.Fatalf("the bitmaps of level %d are wrong", level)
		}
	}
	return all
}

// checkTiling checks that the spans cover every block exactly, and that no two free ones touch.
func checkTiling(t *rapid.T, spans []*Span[int], blockSizes []int64) {
	covered := make([]int64, len(blockSizes))
	for _, s := range spans {
		covered[s.Block] += s.Size
		starts := s.before != nil && s.before.after == s || s.before == nil && s.Offset == 0
		ends := s.after == nil && s.Offset+s.Size == blockSizes[s.Block] ||
			s.after != nil && s.after.before == s && s.after.Block == s.Block && s.after.Offset == s.Offset+s.Size
		if s.Size <= 0 || !starts || !ends || s.free && s.after != nil && s.after.free {
			t.Fatalf("%+v does not fit its neighbours", *s)
		}
	}
	require.Equal(t, blockSizes, covered)
}

func TestAllocatorKeepsItsStructure(t *testing.T) {
	seed.Rapid(t)
	rapid.Check(t, func(t *rapid.T) {
		var a Allocator[int]
		var live []*Span[int]
		blockSizes := []int64{}
		sizes := rapid.OneOf(rapid.Int64Range(1, 200), rapid.Int64Range(1, 1<<40))
		t.Repeat(map[string]func(*rapid.T){
			"add a block": func(t *rapid.T) {
				size := sizes.Draw(t, "size")
				a.AddBlock(len(blockSizes), size)
				blockSizes = append(blockSizes, size)
			},
			"allocate": func(t *rapid.T) {
				size := sizes.Draw(t, "size")
				if s := a.Alloc(size); s != nil {
					require.True(t, s.Size == size && !s.free && !slices.Contains(live, s))
					live = append(live, s)
					return
				}
				for _, s := range freeSpans(t, &a) {
					require.Less(t, s.Size, size+size/subBins+1, "only a span of the request's own bin may be overlooked")
				}
			},
			"free": func(t *rapid.T) {
				if len(live) == 0 {
					t.Skip()
				}
				i := rapid.IntRange(0, len(live)-1).Draw(t, "span")
				if rest := a.Free(live[i]); rest.Whole() && rapid.Bool().Draw(t, "remove its block") {
					blockSizes[rest.Block] = 0
					a.RemoveBlock(rest)
				}
				live = slices.Delete(live, i, i+1)
			},
			"": func(t *rapid.T) { checkTiling(t, append(freeSpans(t, &a), live...), blockSizes) },
		})
		for _, s := range live {
			a.Free(s)
		}
		slices.Sort(blockSizes)
		for _, size := range slices.Backward(blockSizes) {
			if size > 0 {
				s := a.Alloc(size)
				require.True(t, s != nil && s.Whole())
			}
		}
		require.Empty(t, freeSpans(t, &a))
	})
}

func TestWarmAllocatorMakesNoGarbage(t *testing.T) {
	var a Allocator[int]
	a.AddBlock(0, 1000)
	assert.Zero(t, testing.AllocsPerRun(100, func() { a.Free(a.Alloc(7)) }))
}
