package gpu

import (
	"errors"
	"reflect"
	"runtime"
	"sync"
	"unsafe"

	"github.com/scoria-gpu/scoria/internal/base/units"
)

// workgroup is one on the CPU. If its invocations wait for each other, each is a goroutine.
type workgroup struct {
	size, count, number [3]int

	mu        sync.Mutex
	changed   sync.Cond
	all       meeting
	subgroups []meeting
	shared    []any
	// isBroken ends those that wait.
	isBroken bool
}

// meeting is where some invocations wait for each other, again and again.
type meeting struct {
	expected, arrived, returned int
	// round gathers the lanes' values. It is replaced when all have come.
	round *[lanesOnCPU]any
}

var errDiverged = errors.New("some of a workgroup wait at a barrier, and others have returned")

func newWorkgroup(size, count, number [3]int) *workgroup {
	invocations := size[0] * size[1] * size[2]
	g := &workgroup{size: size, count: count, number: number, all: meeting{expected: invocations}}
	for g.changed.L = &g.mu; invocations > 0; invocations -= lanesOnCPU {
		g.subgroups = append(g.subgroups, meeting{expected: min(invocations, lanesOnCPU)})
	}
	return g
}

func (g *workgroup) thread(rank int) Thread {
	return Thread{of: &invocation{group: g, rank: rank, local: placeIn(g.size, rank)}}
}

func placeIn(size [3]int, rank int) [3]int {
	return [3]int{rank % size[0], rank / size[0] % size[1], rank / size[0] / size[1]}
}

// meet returns once all have come, unless it is hopeless by then.
func (g *workgroup) meet(m *meeting, lane int, value any, isHopeless func() bool) *[lanesOnCPU]any {
	g.mu.Lock()
	defer g.mu.Unlock()
	if m.round == nil {
		m.round = new([lanesOnCPU]any)
	}
	round := m.round
	round[lane] = value
	m.arrived++
	for g.endIfComplete(m); m.round == round; g.changed.Wait() {
		if g.isBroken {
			runtime.Goexit()
		} else if isHopeless() {
			panic(errDiverged) // which OnCPU returns
		}
	}
	return round
}

func (g *workgroup) endIfComplete(m *meeting) {
	if m.arrived == m.expected {
		m.round, m.arrived = nil, 0
		g.changed.Broadcast()
	}
}

func (g *workgroup) barrier() {
	g.meet(&g.all, 0, nil, func() bool { return g.all.returned > 0 })
}

func (in *invocation) exchange(value any) *[lanesOnCPU]any {
	return in.group.meet(&in.group.subgroups[in.rank/lanesOnCPU], in.rank%lanesOnCPU, value, func() bool { return false })
}

// leave is for an invocation that has ended, perhaps without returning.
func (g *workgroup) leave(rank int, hasReturned bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	subgroup := &g.subgroups[rank/lanesOnCPU]
	g.all.returned, subgroup.expected, g.isBroken = g.all.returned+1, subgroup.expected-1, g.isBroken || !hasReturned
	if g.endIfComplete(subgroup); g.all.arrived > 0 || g.isBroken {
		g.changed.Broadcast()
	}
}

// shared gives the same memory to each invocation's first call, to each one's second, and so on.
func shared[T any](in *invocation, fill byte) *T {
	g := in.group
	g.mu.Lock()
	defer g.mu.Unlock()
	if in.sharedCalls++; in.sharedCalls > len(g.shared) {
		memory := new(T)
		if g.shared = append(g.shared, memory); units.CheckPlain(reflect.TypeFor[T]()) == nil {
			bytes := units.CastPlain[byte](unsafe.Slice(memory, 1))
			for i := range bytes {
				bytes[i] = fill
			}
		}
	}
	return g.shared[in.sharedCalls-1].(*T)
}
