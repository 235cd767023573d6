package pipeline

import (
	"github.com/scoria-gpu/scoria/internal/paging"
	"github.com/scoria-gpu/scoria/internal/units"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline/internal/plan"
)

func (rt *Runtime) largestAllocation() int64 {
	return units.RoundDown(rt.info.Limits.AllocationBytes, paging.Granule)
}

// packTemporaries places in arenas the temporaries that fit one, and returns the arenas' sizes.
func (p *Program) packTemporaries(buffers []plan.Buffer, places []place) []int64 {
	limit := p.runtime.largestAllocation()
	var lifetimes []plan.Lifetime
	lifetimeOf := map[int]int{}
	for i, level := range p.levels(p.accesses) {
		for _, a := range p.accesses[i] {
			if b := buffers[a.Buffer]; b.Temporary && b.Size <= limit {
				if _, seen := lifetimeOf[a.Buffer]; !seen {
					lifetimeOf[a.Buffer], lifetimes = len(lifetimes), append(lifetimes, plan.Lifetime{Size: b.Size, First: level})
				}
				l := &lifetimes[lifetimeOf[a.Buffer]]
				l.First, l.Last = min(l.First, level), max(l.Last, level)
			}
		}
	}
	packed, sizes := plan.Pack(lifetimes, limit)
	for i, j := range lifetimeOf {
		places[i] = place{home: home{arena: packed[j].Arena + 1}, offset: packed[j].Offset}
	}
	return sizes
}

// provideArenas makes the shared arenas large enough, but larger by no more than slack.
func (rt *Runtime) provideArenas(sizes []int64, slack int64) (err error) {
	for i, size := range sizes {
		if i == len(rt.arenas) {
			rt.arenas = append(rt.arenas, nil)
		}
		if a := rt.arenas[i]; a != nil && a.Size() >= size && a.Size()-size <= max(slack, 0) {
			slack -= a.Size() - size
			continue
		}
		discard(rt.arenas[i])
		options := memory.BufferOptions{Usage: memory.Activations, Label: "arena", Uninitialized: true, HostWriteOnly: true}
		if rt.arenas[i], err = rt.memory.NewBuffer(size, options); err != nil {
			return err
		}
	}
	return nil
}

// trimArenas closes those that are larger than any program still needs.
func (rt *Runtime) trimArenas() {
	needed := make([]int64, len(rt.arenas))
	for p := range rt.programs {
		for i := range min(len(needed), len(p.layout.arenaSizes)) {
			needed[i] = max(needed[i], p.layout.arenaSizes[i])
		}
	}
	for i, a := range rt.arenas {
		if a != nil && a.Size() > needed[i] {
			discard(a)
			rt.arenas[i] = nil
		}
	}
}
