package pipeline

import (
	"container/list"
	"context"
	"sync/atomic"
)

const (
	// bytesInStep stands for a step's commands and descriptors, whose size no driver tells.
	bytesInStep = 1024
	// After a rejection a shape runs eagerly this many times before the next try, and each time twice as many.
	firstPatience, mostPatience = 16, 1 << 16
	// A function remembers this many shapes for each program that it may keep.
	historyInProgram, leastHistory, mostHistory = 4, 256, 1 << 16
)

// footprint is what keeping a program costs: an arena that all programs share, and bytes of its own.
type footprint struct{ arena, own int64 }

func (f footprint) plus(other footprint) footprint {
	return footprint{max(f.arena, other.arena), f.own + other.own}
}

func (f footprint) bytes() int64 { return f.arena + f.own }

// footprint is for a program that has not been handed out.
func (p *Program) footprint() footprint {
	steps := p.engine().Resident()
	f := footprint{arena: steps.Demand().Arenas, own: p.engine().ValueBytes() + bytesInStep*int64(len(steps.Steps))}
	for _, d := range p.engine().Ports() {
		f.own += d.Size
	}
	return f
}

type keptProgram struct {
	*Program
	cost    footprint
	lastUse uint64
	// starting counts the requests that have found it and not yet started it, less one once it is evicted.
	starting atomic.Int64
}

func (p *keptProgram) letGo() {
	if p.starting.Add(-1) < 0 {
		p.engine().Close()
	}
}

// keptPrograms is a function's programs, within its budget.
type keptPrograms struct {
	byShape     map[shapeKey]*keptProgram
	maxPrograms int
	maxBytes    int64
	uses        uint64
}

func (k *keptPrograms) use(key shapeKey) *keptProgram {
	p := k.byShape[key]
	if p == nil {
		return nil
	}
	k.uses++
	p.lastUse = k.uses
	p.starting.Add(1)
	return p
}

// bytes is what the programs would take with one more.
func (k *keptPrograms) bytes(more footprint) int64 {
	for _, p := range k.byShape {
		more = more.plus(p.cost)
	}
	return more.bytes()
}

// add first makes room, and returns how many programs that took. The new one must fit the budget alone.
func (k *keptPrograms) add(key shapeKey, p *Program, cost footprint) (evicted int64) {
	for ; len(k.byShape) >= k.maxPrograms || k.bytes(cost) > k.maxBytes; evicted++ {
		k.evict(k.oldest())
	}
	k.byShape[key] = &keptProgram{Program: p, cost: cost}
	return evicted
}

func (k *keptPrograms) oldest() (oldestKey shapeKey) {
	var oldest *keptProgram
	for key, p := range k.byShape {
		if oldest == nil || p.lastUse < oldest.lastUse {
			oldest, oldestKey = p, key
		}
	}
	return oldestKey
}

func (k *keptPrograms) evict(key shapeKey) {
	k.byShape[key].letGo()
	delete(k.byShape, key)
}

// sighting is a recent shape that has no program.
type sighting struct {
	key       shapeKey
	capturing bool
	// After a rejection, wait is the eager runs left before the next try, out of patience.
	wait, patience int
}

// history is the shapes that were seen last, the latest first.
type history struct {
	order   *list.List
	byShape map[shapeKey]*list.Element
	limit   int
}

func newHistory(programs int) history {
	return history{list.New(), map[shapeKey]*list.Element{}, max(historyInProgram*min(programs, mostHistory/historyInProgram), leastHistory)}
}

func (h history) see(key shapeKey) (s *sighting, recurs bool) {
	if e := h.byShape[key]; e != nil {
		h.order.MoveToFront(e)
		return e.Value.(*sighting), true
	}
	if h.order.Len() == h.limit {
		delete(h.byShape, h.order.Remove(h.order.Back()).(*sighting).key)
	}
	s = &sighting{key: key}
	h.byShape[key] = h.order.PushFront(s)
	return s, false
}

// consider captures a shape that recurs. Otherwise it returns the counter of the reason to run eagerly.
func (f *Function) consider(ctx context.Context, key shapeKey) (*keptProgram, *int64) {
	s, recurs := f.history.see(key)
	switch {
	case !recurs || s.capturing:
		return nil, &f.counters.EagerUnseen
	case s.wait > 0:
		s.wait--
		return nil, &f.counters.EagerRejected
	}
	s.capturing = true
	defer func() { s.capturing = false }() // also if the body panics
	p, cost := f.recordUnlocked(ctx, key)
	if p == nil && ctx.Err() != nil { // which is no fault of the shape
		return nil, &f.counters.EagerUnseen
	}
	if p == nil || cost.bytes() > f.kept.maxBytes || f.closed {
		s.patience = min(max(2*s.patience, firstPatience), mostPatience)
		s.wait = s.patience
		f.counters.Rejected++
		return nil, &f.counters.EagerRejected
	}
	if f.kept.byShape[key] == nil { // the history may have forgotten this capture meanwhile, and allowed another
		f.counters.Captured++
		f.counters.Evicted += f.kept.add(key, p, cost)
	}
	return f.kept.use(key), nil
}

// recordUnlocked lets other shapes replay while this one compiles. An error that lasts shows in the eager run.
func (f *Function) recordUnlocked(ctx context.Context, key shapeKey) (*Program, footprint) {
	f.mu.Unlock()
	defer f.mu.Lock()
	p, err := f.build(ctx, key)
	if err != nil {
		return nil, footprint{}
	}
	return p, p.footprint()
}
