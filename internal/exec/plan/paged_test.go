package plan

import (
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/scoria-gpu/scoria/internal/testing/seed"
)

func programOf(buffers []Buffer, steps ...Step) *Program {
	return &Program{Steps: steps, Buffers: buffers, SubmissionWork: 1e12, LargestAllocation: 1 << 40}
}

// drawProgram counts in granules, as windows do.
func drawProgram(t *rapid.T) (*Program, Pieces) {
	steps, buffers := someSteps.Draw(t, "steps"), make([]Buffer, testBuffers)
	for i := range buffers {
		buffers[i] = Buffer{Size: 20 * Granule, Room: 20 * Granule, Temporary: rapid.Bool().Draw(t, "temporary")}
	}
	for _, s := range steps {
		for i := range s.Accesses {
			s.Accesses[i].Offset, s.Accesses[i].Size = s.Accesses[i].Offset*Granule, s.Accesses[i].Size*Granule
		}
	}
	p := programOf(buffers, steps...)
	return p, p.windows(rapid.SliceOfN(rapid.Bool(), testBuffers, testBuffers).Draw(t, "chosen"))
}

func TestWindowsCoverTheirAccessesAndNeverOverlapInASegment(t *testing.T) {
	seed.Rapid(t)
	rapid.Check(t, func(t *rapid.T) {
		p, pieces := drawProgram(t)
		target, steps := Granule*rapid.Int64Range(0, 80).Draw(t, "target"), 0
		l := p.Paged(pieces, Paging{Segment: target})
		require.LessOrEqual(t, l.Need, max(target, pieces.Largest))
		for _, s := range l.Segments {
			for _, turn := range s.Turns {
				steps++
				for j, b := range l.Bindings[turn.Step] {
					a, h := p.Steps[turn.Step].Accesses[j], l.Homes[b.Home]
					require.Equal(t, [3]int64{int64(a.Buffer), a.Offset, a.Size}, [3]int64{int64(h.Buffer), h.Window.Offset + b.Offset, b.Size})
					require.LessOrEqual(t, b.Offset+b.Size, p.sizeOf(l, b.Home))
				}
			}
			for i, u := range s.Uses {
				for _, other := range s.Uses[:i] {
					a, b := l.Homes[u.Home], l.Homes[other.Home]
					require.False(t, a.Buffer == b.Buffer && a.Window.Overlaps(b.Window))
				}
			}
		}
		require.Len(t, p.Steps, steps)
	})
}

// It plays the plan twice on a set of homes, and counts the second time.
func TestWhatStaysFitsAndMovesWhatWasCounted(t *testing.T) {
	seed.Rapid(t)
	rapid.Check(t, func(t *rapid.T) {
		p, pieces := drawProgram(t)
		capacity := Granule * rapid.Int64Range(0, 200).Draw(t, "capacity")
		l := p.Paged(pieces, Paging{Capacity: capacity})
		dirty := map[int]bool{} // has the resident homes
		var moved int64
		for range 2 {
			moved = 0
			for _, s := range l.Segments {
				for _, u := range s.Uses {
					if _, resident := dirty[u.Home]; !resident && !u.Overwrites {
						moved += pieces.Room(u.Home)
					}
					dirty[u.Home] = dirty[u.Home] || u.Writes
				}
				var held int64
				for home := range maps.Keys(dirty) {
					held += pieces.Room(home)
				}
				require.LessOrEqual(t, held, max(capacity, inFlight*l.Need))
				for _, u := range s.Uses {
					if require.False(t, u.Stays && u.Leaves); u.Leaves {
						if dirty[u.Home] && !u.Spent {
							moved += pieces.Room(u.Home)
						}
						delete(dirty, u.Home)
					}
				}
			}
		}
		require.Equal(t, moved, l.Traffic)
	})
}

func wholeBuffers(count int, writes func(int) bool) *Program {
	p := programOf(slices.Repeat([]Buffer{{Size: Granule, Room: Granule}}, count))
	for i := range count {
		p.Steps = append(p.Steps, Step{Accesses: []Access{{Buffer: i, Size: Granule, Writes: writes(i)}}})
	}
	return p
}

func TestALoopKeepsAllThatTheRingLeaves(t *testing.T) {
	p := wholeBuffers(100, func(i int) bool { return i == 99 })
	l := p.Paged(p.windows(make([]bool, 100)), Paging{Capacity: 50 * Granule})
	assert.EqualValues(t, (50+2)*Granule, l.Traffic)
	assert.EqualValues(t, 2*Granule, l.Ring)
	assert.True(t, l.Segments[99].Uses[0].Stays, "what would also be downloaded stays first")
}

func TestOnlyOneSweepMayUpdateInPlace(t *testing.T) {
	const x, temporary, y = 0, 1, 2
	access := func(buffer int, writes bool, sweep int32) Access {
		return Access{Buffer: buffer, Size: 64, Alignment: 4, Writes: writes, Sweep: sweep}
	}
	step := func(accesses ...Access) Step { return Step{Accesses: accesses} }
	for name, c := range map[string]struct {
		steps     []Step
		forwarded bool
	}{
		"one sweep":                {[]Step{step(access(temporary, true, 1), access(x, false, 1))}, true},
		"read in another order":    {[]Step{step(access(temporary, true, 1), access(x, false, 0))}, false},
		"the old value read later": {[]Step{step(access(temporary, true, 1), access(x, false, 1)), step(access(y, true, 2), access(x, false, 2))}, false},
		"written twice":            {[]Step{step(access(temporary, true, 1), access(x, false, 1)), step(access(temporary, true, 2), access(x, false, 2))}, false},
	} {
		keep := Step{Accesses: []Access{access(x, true, 0), access(temporary, false, 0)}, IsTransfer: true}
		p := programOf([]Buffer{{Size: 64}, {Size: 64, Temporary: true}, {Size: 64}}, append(c.steps, keep)...)
		p.ForwardCopies()
		assert.Equal(t, c.forwarded, len(p.Steps) == len(c.steps), name)
	}
}

func TestPartsCoverTheWholeWithinTheLimit(t *testing.T) {
	seed.Rapid(t)
	rapid.Check(t, func(t *rapid.T) {
		whole := rapid.SliceOfN(rapid.IntRange(1, 40), 1, 3).Draw(t, "whole")
		volume := func(start, end []int) (bytes int64) {
			bytes = 1
			for axis := range end {
				bytes *= int64(end[axis] - start[axis])
			}
			return bytes
		}
		limit, origin := Limit{rapid.Int64Range(8, 2000).Draw(t, "view"), math.MaxInt64, 1}, make([]int, len(whole))
		part := limit.Split(whole, slices.Repeat([]int{1}, len(whole)), func(part []int) Measure {
			return Measure{Widest: volume(origin, part), Cost: CountParts(whole, part)}
		})
		var covered int64
		for start, end := range Parts(whole, part, []int{0, 1, 2}[:len(whole)]) {
			require.LessOrEqual(t, volume(start, end), limit.View)
			covered += volume(start, end)
		}
		require.Equal(t, volume(origin, whole), covered)
		require.LessOrEqual(t, CountParts(whole, part), 4*math.Ceil(float64(covered)/float64(limit.View)))
	})
}
