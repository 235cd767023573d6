package plan

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

const testBuffers = 6

var someSteps = rapid.SliceOfN(rapid.Custom(func(t *rapid.T) Step {
	return rapid.SliceOfN(rapid.Custom(func(t *rapid.T) Access {
		return Access{
			Buffer: rapid.IntRange(0, testBuffers-1).Draw(t, "buffer"), Writes: rapid.Bool().Draw(t, "writes"),
			Offset: rapid.Int64Range(0, 12).Draw(t, "offset"), Size: rapid.Int64Range(1, 8).Draw(t, "size"),
		}
	}), 0, 4).Draw(t, "step")
}), 0, 25)

var someBuffers = rapid.SliceOfN(rapid.Custom(func(t *rapid.T) Buffer {
	return Buffer{rapid.Int64Range(0, 100).Draw(t, "size"), rapid.Bool().Draw(t, "temporary"), false}
}), testBuffers, testBuffers)

func overlap(offset, size, otherOffset, otherSize int64) bool {
	return max(offset, otherOffset) < min(offset+size, otherOffset+otherSize)
}

func conflict(one, other Step) bool {
	for _, a := range one {
		for _, b := range other {
			if a.Buffer == b.Buffer && (a.Writes || b.Writes) && overlap(a.Offset, a.Size, b.Offset, b.Size) {
				return true
			}
		}
	}
	return false
}

func TestLevelsAreTheEarliestAfterEveryConflict(t *testing.T) {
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

func bytesOf(steps []Step, buffers []Buffer) (bytes int64) {
	seen := map[int]bool{}
	for _, step := range steps {
		for _, a := range step {
			if !seen[a.Buffer] {
				bytes, seen[a.Buffer] = bytes+buffers[a.Buffer].Size, true
			}
		}
	}
	return bytes
}

func TestSegmentsAreAsLongAsTheTargetAllows(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		steps, buffers, target := someSteps.Draw(t, "steps"), someBuffers.Draw(t, "buffers"), rapid.Int64Range(0, 300).Draw(t, "target")
		end := 0
		for _, s := range Segments(steps, buffers, target) {
			require.Equal(t, end, s.First)
			require.Greater(t, s.End, s.First)
			require.Equal(t, bytesOf(steps[s.First:s.End], buffers), s.Bytes)
			most := max(target, bytesOf(steps[s.First:][:1], buffers))
			require.LessOrEqual(t, s.Bytes, most)
			if end = s.End; end < len(steps) {
				require.Greater(t, bytesOf(steps[s.First:end+1], buffers), most)
			}
		}
		require.Len(t, steps, end)
	})
}

func TestKeepFillsTheRoomWithLastingBuffers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		steps, buffers, room := someSteps.Draw(t, "steps"), someBuffers.Draw(t, "buffers"), rapid.Int64Range(0, 300).Draw(t, "room")
		keep := Keep(steps, buffers, Segments(steps, buffers, 50), room)
		room = max(room-peakTemporaries(steps, buffers), -1)
		if room < 0 {
			require.NotContains(t, keep, true)
			return
		}
		for b, kept := range keep {
			if kept {
				require.False(t, buffers[b].Temporary)
				room -= buffers[b].Size
			}
		}
		require.GreaterOrEqual(t, room, int64(0))
		for _, step := range steps {
			for _, a := range step {
				require.True(t, keep[a.Buffer] || buffers[a.Buffer].Temporary || buffers[a.Buffer].Size > room)
			}
		}
	})
}

func TestKeepPrefersWhatWouldAlsoBeDownloaded(t *testing.T) {
	steps, buffers := []Step{{{Buffer: 0}}, {{Buffer: 1, Writes: true}}}, []Buffer{{Size: 10}, {Size: 10}}
	assert.Equal(t, []bool{false, true}, Keep(steps, buffers, Segments(steps, buffers, 0), 10))
}

func TestPeakTemporariesCountsThoseThatWait(t *testing.T) {
	buffers := []Buffer{{Size: 1, Temporary: true}, {Size: 10, Temporary: true}, {Size: 100, Temporary: true}, {Size: 1000}}
	steps := []Step{{{Buffer: 0}, {Buffer: 3}}, {{Buffer: 1}}, {{Buffer: 0}, {Buffer: 2}}, {{Buffer: 1}, {Buffer: 3}}}
	assert.EqualValues(t, 11, peakTemporaries(steps, buffers))
}

func TestWindowsCoverTheirAccessesAndNeverOverlapInASegment(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		steps := someSteps.Draw(t, "steps")
		for _, step := range steps {
			for i := range step {
				step[i].Size = max(step[i].Size, 1) // the recorder refuses empty views
			}
		}
		chosen := rapid.SliceOfN(rapid.Bool(), testBuffers, testBuffers).Draw(t, "chosen")
		rewritten, windows := Windows(steps, chosen, 4)
		buffers := make([]Buffer, testBuffers)
		for _, w := range windows {
			buffers = append(buffers, Buffer{Size: w.Size, Window: true})
		}
		for _, s := range Segments(rewritten, buffers, 1000) {
			var seen []Window
			for i := s.First; i < s.End; i++ {
				for j, a := range rewritten[i] {
					original := steps[i][j]
					if !chosen[original.Buffer] {
						require.Equal(t, original, a)
						continue
					}
					w := windows[a.Buffer-testBuffers]
					require.Equal(t, original, Access{w.Buffer, w.Offset + a.Offset, a.Size, a.Writes})
					require.LessOrEqual(t, a.Offset+a.Size, w.Size)
					require.True(t, a.Offset == 0 || w.Offset%4 == 0, "an offset keeps its alignment")
					for _, other := range seen {
						require.True(t, w == other || w.Buffer != other.Buffer || !overlap(w.Offset, w.Size, other.Offset, other.Size))
					}
					seen = append(seen, w)
				}
			}
		}
	})
}
