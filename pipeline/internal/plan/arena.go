package plan

import (
	"cmp"
	"slices"

	"github.com/scoria-gpu/scoria/internal/units"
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
// bytes only if their lifetimes are disjoint. No size may exceed the limit.
func Pack(all []Lifetime, limit int64) (places []Place, arenaSizes []int64) {
	order := make([]int, len(all))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int {
		return cmp.Or(all[a].First-all[b].First, cmp.Compare(all[b].Size, all[a].Size))
	})
	// The arenas are laid end to end, and no temporary crosses from one to the next.
	type tenant struct {
		start, end int64
		last       int
	}
	var living []tenant // by start
	places = make([]Place, len(all))
	for _, i := range order {
		l := all[i]
		living = slices.DeleteFunc(living, func(t tenant) bool { return t.last < l.First })
		start, position := int64(0), 0
		for ; position < len(living) && start+l.Size > living[position].start; position++ {
			if start = max(start, living[position].end); start%limit+l.Size > limit {
				start = units.RoundUp(start, limit)
			}
		}
		living = slices.Insert(living, position, tenant{start, start + l.Size, l.Last})
		p := Place{int(start / limit), start % limit}
		if places[i] = p; p.Arena == len(arenaSizes) {
			arenaSizes = append(arenaSizes, 0)
		}
		arenaSizes[p.Arena] = max(arenaSizes[p.Arena], p.Offset+l.Size)
	}
	return places, arenaSizes
}
