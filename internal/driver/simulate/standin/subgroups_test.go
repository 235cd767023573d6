package standin_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// invocation is what one knows on the host.
type invocation struct {
	subgroups      [][]uint32 // the values of all invocations
	subgroup, lane int
	reportedSize   int
}

func (v invocation) own() []uint32 { return v.subgroups[v.subgroup] }

// among returns the values of some lanes of the subgroup.
func (v invocation) among(takes func(lane int) bool) (values []uint32) {
	for lane, x := range v.own() {
		if takes(lane) {
			values = append(values, x)
		}
	}
	return values
}

func sum(values []uint32) (total uint32) {
	for _, x := range values {
		total += x
	}
	return total
}

func oneIf(b bool) uint32 {
	if b {
		return 1
	}
	return 0
}

func (v invocation) rounds() (total uint32) {
	for i := range 2 + v.subgroup {
		if total += sum(v.own()) + uint32(i*len(v.own())); v.lane/8 == i%2 {
			total += slices.Min(v.among(func(lane int) bool { return lane/8 == i%2 }))
		}
	}
	return total
}

var subgroupCases = []struct {
	name string
	want func(v invocation) uint32
}{
	{"builtins", func(v invocation) uint32 {
		return uint32(v.reportedSize<<24 | len(v.subgroups)<<16 | v.subgroup<<8 | v.lane)
	}},
	{"reduction of vectors", func(v invocation) uint32 { return slices.Max(v.own()) }},
	{"inclusive scan", func(v invocation) uint32 { return sum(v.own()[:v.lane+1]) }},
	{"exclusive scan", func(v invocation) (bits uint32) {
		for _, x := range v.own()[:v.lane] {
			bits ^= x
		}
		return bits
	}},
	{"clusters", func(v invocation) uint32 { return sum(v.own()[v.lane&^3:][:4]) + slices.Min(v.own()[v.lane&^15:][:16]) }},
	{"shuffle", func(v invocation) uint32 { return v.own()[v.lane^9] }},
	{"relative shuffle", func(v invocation) uint32 {
		if v.lane < 3 {
			return uint32(v.lane + 1)
		}
		return v.own()[v.lane-3]
	}},
	{"ballot", func(v invocation) uint32 {
		before, last, next := 0, 0, 0xff
		for lane, x := range v.own() {
			if x%2 == 1 && lane < v.lane {
				before, last = before+1, lane
			} else if x%2 == 1 {
				last, next = lane, min(next, lane)
			}
		}
		return uint32(before<<16 | last<<8 | next)
	}},
	{"votes", func(v invocation) uint32 {
		return oneIf(slices.Contains(v.own(), 5))<<2 | oneIf(slices.Min(v.own())/200 == slices.Max(v.own())/200)<<1 | v.own()[v.lane]%2
	}},
	{"a branch that few take", func(v invocation) uint32 {
		takes := func(lane int) bool { return lane >= 8 && lane%3 == 0 }
		return oneIf(takes(v.lane)) * (sum(v.among(takes)) + v.own()[9] + oneIf(v.lane == 9))
	}},
	{"a branch in a loop", invocation.rounds},
	{"a barrier after loops of different lengths", func(v invocation) uint32 {
		v.subgroup, v.lane = len(v.subgroups)-1-v.subgroup, 0
		return v.rounds()
	}},
	{"after some have returned", func(v invocation) uint32 { return oneIf(v.lane >= 11) * sum(v.own()[11:]) }},
}

// unordered values differ from each other, and only the second 64 lie on both sides of 200.
func unordered(count int) (values []uint32) {
	for i := range count {
		values = append(values, uint32(i/64*170+(i*37+42)%64))
	}
	return values
}

func TestSubgroupsAgreeWithTheHost(t *testing.T) {
	for _, c := range []struct {
		card, module                         string
		pinned, reported, lanes, invocations int
	}{
		{"amd", "new", 0, 64, 64, 144}, // whose last subgroup is not full
		{"amd", "old", 32, 32, 32, 128},
		{"intel-arc", "new", 0, 32, 16, 96},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			card, values := openCard(t, c.card), unordered(c.invocations)
			got, err := card.run("subgroups_"+c.module, c.pinned, values, len(subgroupCases)*len(values), uint32(len(values)))
			require.NoError(t, err)
			for i, operation := range subgroupCases {
				want := make([]uint32, len(values))
				for id := range want {
					want[id] = operation.want(invocation{slices.Collect(slices.Chunk(values, c.lanes)), id / c.lanes, id % c.lanes, c.reported})
				}
				assert.Equal(t, want, got[i*len(values):][:len(values)], operation.name)
			}
			assert.Equal(t, c.lanes, card.Layer.Kernels()[0].Lanes)
		})
	}
}

func TestAllOfACardsSharedMemoryWorksButOnlyWithABarrier(t *testing.T) {
	card, values, want := openCard(t, "amd"), unordered(64), make([]uint32, 64)
	for id := range want {
		want[id] = values[id^8]
	}
	got, err := card.run("neighbour", 32, values, len(values), 64<<10/4)
	require.NoError(t, err)
	assert.Equal(t, want, got)

	got, err = card.run("neighbour", 32, values, len(values), 64, 1)
	require.NoError(t, err)
	assert.NotEqual(t, want, got)

	_, err = card.run("neighbour", 32, values, len(values), 64<<10/4+1)
	assert.ErrorContains(t, err, "bytes of shared memory")
}

// Waiting is a loop, which would use up a kernel's own iterations on a lavapipe that limits them.
func TestMeetingsDoNotCountAsIterations(t *testing.T) {
	const rounds = 60000
	values := unordered(64)
	got, err := openCard(t, "amd").run("neighbour", 64, values, len(values), 64, 0, rounds)
	require.NoError(t, err)
	for id, x := range values {
		require.Equal(t, x+rounds*(rounds-1)/2, got[id])
	}
}
