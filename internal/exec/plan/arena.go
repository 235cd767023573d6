package plan

import (
	"cmp"
	"math"
	"slices"
)

// Lifetime is a temporary buffer that is in use from one level to another, inclusive.
type Lifetime struct {
	Size        int64
	First, Last int
}

// Place is a position in one of the arenas.
type Place struct {
	Arena  int
	Offset int64
}

// Pack places temporaries in arenas of at most limit bytes, so that two share
// bytes only if their lifetimes are disjoint. Sizes are above zero, and none may exceed the limit.
func Pack(all []Lifetime, limit int64) (places []Place, arenaSizes []int64) {
	arriving := make([]int, len(all))
	for i := range arriving {
		arriving[i] = i
	}
	slices.SortStableFunc(arriving, func(a, b int) int {
		return cmp.Or(all[a].First-all[b].First, cmp.Compare(all[b].Size, all[a].Size))
	})
	leaving := slices.Clone(arriving)
	slices.SortStableFunc(leaving, func(a, b int) int { return all[a].Last - all[b].Last })
	free := gaps{newGap(0, math.MaxInt64)}
	places = make([]Place, len(all))
	for _, i := range arriving {
		for ; all[leaving[0]].Last < all[i].First; leaving = leaving[1:] {
			p := places[leaving[0]]
			free.add(int64(p.Arena)*limit+p.Offset, all[leaving[0]].Size)
		}
		start := free.take(all[i].Size, limit)
		p := Place{int(start / limit), start % limit}
		if places[i] = p; p.Arena == len(arenaSizes) {
			arenaSizes = append(arenaSizes, 0)
		}
		arenaSizes[p.Arena] = max(arenaSizes[p.Arena], p.Offset+all[i].Size)
	}
	return places, arenaSizes
}
