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

	// Invocations share no lock between two meetings, which would hide their races from the race detector.
	mu        sync.Mutex
	all       meeting
	subgroups []meeting
	// diverged is closed once one has left, and broken once one has panicked. Both end waits.
	diverged, broken chan struct{}

	sharing sync.Mutex
	shared  []any
}

// meeting is where some invocations wait for each other, again and again.
type meeting struct {
	expected, arrived int
	// round is replaced when all have come.
	round *round
}

// round gathers the lanes' values.
type round struct {
	values   [lanesOnCPU]any
	complete chan struct{}
}

var errDiverged = errors.New("some of a workgroup wait at a barrier, and others have returned")

func newWorkgroup(size, count, number [3]int) *workgroup {
	invocations := size[0] * size[1] * size[2]
	g := &workgroup{size: size, count: count, number: number, all: meeting{expected: invocations}}
	for ; invocations > 0; invocations -= lanesOnCPU {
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

// meet returns once all have come, unless it is hopeless before.
func (g *workgroup) meet(m *meeting, lane int, value any, hopeless <-chan struct{}) *[lanesOnCPU]any {
	g.mu.Lock()
	if m.round == nil {
		m.round = &round{complete: make(chan struct{})}
	}
	r := m.round
	r.values[lane] = value
	m.arrived++
	m.endIfComplete()
	g.mu.Unlock()
	if !isClosed(r.complete) {
		select {
		case <-r.complete:
		case <-g.broken:
		case <-hopeless:
		}
	}
	switch {
	case isClosed(r.complete):
	case isClosed(g.broken):
		runtime.Goexit()
	default:
		panic(errDiverged) // which OnCPU returns
	}
	return &r.values
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (m *meeting) endIfComplete() {
	if m.round != nil && m.arrived == m.expected {
		close(m.round.complete)
		m.round, m.arrived = nil, 0
	}
}

func (g *workgroup) barrier() { g.meet(&g.all, 0, nil, g.diverged) }

func (in *invocation) exchange(value any) *[lanesOnCPU]any {
	return in.group.meet(&in.group.subgroups[in.rank/lanesOnCPU], in.rank%lanesOnCPU, value, nil)
}

// leave is for an invocation that has ended, perhaps without returning.
func (g *workgroup) leave(rank int, hasReturned bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !hasReturned && !isClosed(g.broken) {
		close(g.broken)
	}
	if !isClosed(g.diverged) {
		close(g.diverged)
	}
	subgroup := &g.subgroups[rank/lanesOnCPU]
	subgroup.expected--
	subgroup.endIfComplete()
}

// shared gives the same memory to each invocation's first call, to each one's second, and so on.
func shared[T any](in *invocation, fill byte) *T {
	g := in.group
	g.sharing.Lock()
	defer g.sharing.Unlock()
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
