package pipeline

import (
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/exec/plan"
	"github.com/scoria-gpu/scoria/internal/paging"
	"github.com/scoria-gpu/scoria/memory"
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

// arena is memory for temporaries that all programs share.
type arena struct {
	buffer *memory.Buffer
	needs  map[int64]int // how many planned programs need each size
}

// claimArenas notes what a program needs, until it calls releaseArenas.
func (rt *Runtime) claimArenas(sizes []int64) {
	for i, size := range sizes {
		if i == len(rt.arenas) {
			rt.arenas = append(rt.arenas, arena{needs: map[int64]int{}})
		}
		rt.arenas[i].needs[size]++
	}
}

// provideArenas makes the claimed arenas large enough, but larger by no more than slack.
func (rt *Runtime) provideArenas(sizes []int64, slack int64) (err error) {
	for i, size := range sizes {
		a := &rt.arenas[i]
		if b := a.buffer; b != nil && b.Size() >= size && b.Size()-size <= max(slack, 0) {
			slack -= b.Size() - size
			continue
		}
		discard(a.buffer)
		options := memory.BufferOptions{Usage: memory.Activations, Label: "arena", Uninitialized: true, HostWriteOnly: true}
		if a.buffer, err = rt.memory.NewBuffer(size, options); err != nil {
			return err
		}
	}
	return nil
}

// releaseArenas closes those that are then larger than any program needs.
func (rt *Runtime) releaseArenas(sizes []int64) {
	for i, size := range sizes {
		a := &rt.arenas[i]
		if a.needs[size]--; a.needs[size] > 0 {
			continue
		}
		if delete(a.needs, size); a.buffer != nil && !a.isFilled() {
			discard(a.buffer)
			a.buffer = nil
		}
	}
}

func (a *arena) isFilled() bool {
	if a.needs[a.buffer.Size()] > 0 {
		return true
	}
	for size := range a.needs {
		if size > a.buffer.Size() {
			return true
		}
	}
	return false
}
