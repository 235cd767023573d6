package plan

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/scoria-gpu/scoria/internal/testing/seed"
)

const testBuffers = 6

var someSteps = rapid.SliceOfN(rapid.Custom(func(t *rapid.T) Step {
	return Step{Accesses: rapid.SliceOfN(rapid.Custom(func(t *rapid.T) Access {
		return Access{
			Buffer: rapid.IntRange(0, testBuffers-1).Draw(t, "buffer"), Writes: rapid.Bool().Draw(t, "writes"),
			Offset: rapid.Int64Range(0, 12).Draw(t, "offset"), Size: rapid.Int64Range(1, 8).Draw(t, "size"),
		}
	}), 0, 4).Draw(t, "step")}
}), 0, 25)

func overlap(offset, size, otherOffset, otherSize int64) bool {
	return max(offset, otherOffset) < min(offset+size, otherOffset+otherSize)
}

func conflict(one, other Step) bool {
	for _, a := range one.Accesses {
		for _, b := range other.Accesses {
			if a.Buffer == b.Buffer && (a.Writes || b.Writes) && overlap(a.Offset, a.Size, b.Offset, b.Size) {
				return true
			}
		}
	}
	return false
}

func TestLevelsAreTheEarliestAfterEveryConflict(t *testing.T) {
	seed.Rapid(t)
	rapid.Check(t, func(t *rapid.T) {
		steps := someSteps.Draw(t, "steps")
		want := make([]int, len(steps))
		for i := range steps {
			for earlier := range i {
				if conflict(steps[earlier], steps[i]) {
					want[i] = max(want[i], want[earlier]+1)
				}
			}
		}
		require.Equal(t, want, Levels(steps))
	})
}

func TestPackSharesBytesOnlyBetweenDisjointLifetimes(t *testing.T) {
	seed.Rapid(t)
	rapid.Check(t, func(t *rapid.T) {
		limit := rapid.Int64Range(1, 100).Draw(t, "limit")
		all := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) Lifetime {
			first := rapid.IntRange(0, 8).Draw(t, "first")
			return Lifetime{rapid.Int64Range(1, limit).Draw(t, "size"), first, rapid.IntRange(first, 9).Draw(t, "last")}
		}), 0, 30).Draw(t, "lifetimes")
		places, sizes := Pack(all, limit)
		for i, a := range all {
			require.LessOrEqual(t, places[i].Offset+a.Size, sizes[places[i].Arena])
			require.LessOrEqual(t, sizes[places[i].Arena], limit)
			for j, b := range all[:i] {
				if a.First <= b.Last && b.First <= a.Last && places[i].Arena == places[j].Arena {
					require.False(t, overlap(places[i].Offset, a.Size, places[j].Offset, b.Size), "%d and %d", j, i)
				}
			}
		}
	})
}

func TestPackNeedsTwoPlacesForAChain(t *testing.T) {
	_, sizes := Pack([]Lifetime{{10, 0, 1}, {10, 1, 2}, {10, 2, 3}, {10, 3, 4}}, 100)
	assert.Equal(t, []int64{20}, sizes)
}

func TestPackReusesRoomBeyondThousandsOfSmallHoles(t *testing.T) {
	const holes, links = 3000, 500
	var all []Lifetime
	for range holes {
		all = append(all, Lifetime{1, 0, 0}, Lifetime{1, 0, links + 1})
	}
	for i := range links {
		all = append(all, Lifetime{1000, i + 1, i + 2})
	}
	_, sizes := Pack(all, 1<<30)
	assert.Equal(t, []int64{2*holes + 2000}, sizes)
}
