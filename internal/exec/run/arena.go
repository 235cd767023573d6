package run

import (
	"context"
	"errors"

	"github.com/scoria-gpu/scoria/internal/mem"
	"github.com/scoria-gpu/scoria/internal/mem/residency"
	"github.com/scoria-gpu/scoria/memory"
)

// arenas are the memory for temporaries that all resident programs share. A run leases them
// while it is submitted. The next may have them at once, since the device keeps the order.
type arenas struct {
	buffers []*mem.Buffer   // the lessee's to change
	needs   []map[int64]int // for each, how many layouts need each size
	leased  bool
	// forLong says that the lessee has several submissions to make, sources to read or room to wait for.
	forLong bool
}

func (a *arenas) claim(sizes []int64) {
	for i, size := range sizes {
		if i == len(a.needs) {
			a.needs = append(a.needs, map[int64]int{})
		}
		a.needs[i][size]++
	}
}

func (a *arenas) unclaim(sizes []int64) {
	for i, size := range sizes {
		if a.needs[i][size]--; a.needs[i][size] == 0 {
			delete(a.needs[i], size)
		}
	}
}

// trimArenas closes those that are larger than any program needs.
func (e *Engine) trimArenas() {
	a := &e.arenas
	for i := 0; !a.leased && i < len(a.buffers); i++ {
		if b := a.buffers[i]; b != nil && !needsAllOf(a.needs[i], b.Size()) {
			e.garbage, a.buffers[i] = append(e.garbage, b), nil
		}
	}
}

func needsAllOf(needs map[int64]int, bytes int64) bool {
	if needs[bytes] > 0 {
		return true
	}
	for size := range needs {
		if size > bytes {
			return true
		}
	}
	return false
}

// lease is what a run has for its temporaries.
type lease uint8

const (
	noLease lease = iota
	sharedArenas
	ownArenas // made for this run, so that it need not wait for a long one
	layoutsBuffers
)

func (r *Run) takeLease(ctx context.Context, room residency.Room) error {
	e, l := r.program.engine, r.layout
	if l.temporaries == nil && len(l.ArenaSizes) == 0 {
		return nil
	}
	for mayMakeOwn := true; ; mayMakeOwn = false {
		if err := r.awaitLease(ctx, mayMakeOwn); err != nil || r.lease == layoutsBuffers {
			return err
		}
		err := r.provideArenas(room.Budget - l.whole)
		if _, full := errors.AsType[*memory.OutOfMemoryError](err); !full || r.lease == sharedArenas {
			return err
		}
		e.mu.Lock()
		r.returnLease()
		e.unlock()
	}
}

func (r *Run) awaitLease(ctx context.Context, mayMakeOwn bool) error {
	e, l := r.program.engine, r.layout
	a := &e.arenas
	e.mu.Lock()
	defer e.unlock()
	if err := e.mu.Await(ctx, func() bool { return l.Paged && !l.leased || !l.Paged && (!a.leased || a.forLong && mayMakeOwn) }); err != nil {
		return err
	}
	switch {
	case l.Paged:
		r.lease, l.leased = layoutsBuffers, true
	case a.leased:
		r.lease, r.arenas = ownArenas, nil
	default:
		r.lease, r.arenas, a.leased, a.forLong = sharedArenas, a.buffers, true, l.IsLong() || r.claim.Cold
		if a.forLong {
			e.mu.Broadcast()
		}
	}
	return nil
}

// provideArenas makes the leased arenas large enough, but larger by no more than slack.
func (r *Run) provideArenas(slack int64) (err error) {
	for i, size := range r.layout.ArenaSizes {
		if i == len(r.arenas) {
			r.arenas = append(r.arenas, nil)
		}
		if b := r.arenas[i]; b != nil && b.Size() >= size && b.Size()-size <= max(slack, 0) {
			slack -= b.Size() - size
			continue
		}
		discard(r.arenas[i])
		options := mem.Options{Usage: residency.Activations, Label: "arena", Uninitialized: true, HostWriteOnly: true}
		if r.arenas[i], err = r.program.engine.memory.NewBuffer(size, options); err != nil {
			return err
		}
	}
	return nil
}

// returnLease needs the engine's monitor.
func (r *Run) returnLease() {
	e := r.program.engine
	switch r.lease {
	case noLease:
		return
	case sharedArenas:
		e.arenas.buffers, e.arenas.leased = r.arenas, false
		e.trimArenas()
	case ownArenas:
		e.garbage = append(e.garbage, r.arenas...)
	case layoutsBuffers:
		r.layout.leased = false
	}
	r.lease, r.arenas = noLease, nil
	e.mu.Broadcast()
}
