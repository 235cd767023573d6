package memory

import (
	"context"

	"github.com/scoria-gpu/scoria/internal/base/clock"
	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/paging"
)

// pager implements paging.Owner, apart from Manager so that its methods are not exported.
type pager struct{ m *Manager }

func (p pager) Room(uses func(*Buffer) bool) paging.Room {
	m := p.m
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.closed {
		m.followBudget()
	}
	room := paging.Room{
		Budget: m.device.limit, Comfortable: m.comfortable(), Live: m.device.live,
		Spills: m.policy.spills, StepAtATime: m.policy.stepAtATime, Fixed: m.strategy.preset == pooled,
	}
	if !m.policy.spills {
		room.Live = m.committed
	}
	lent := m.lentAside(uses)
	room.Budget, room.Comfortable, room.Live = max(room.Budget-lent, 0), max(room.Comfortable-lent, 0), room.Live-lent
	if m.strategy.preset == streaming {
		room.Chunk = m.strategy.bytes
	}
	return room
}

func (p pager) Submit(ctx context.Context, uses []use, s paging.Submitter) (hal.Stamp, error) {
	m := p.m
	if err := m.lock(); err != nil {
		return hal.Stamp{}, err
	}
	defer m.mu.Unlock()
	after, err := m.acquire(ctx, uses)
	if err == nil {
		err = m.flush()
	}
	if err != nil {
		return hal.Stamp{}, err
	}
	start := clock.Now()
	done, err := s.Submit(ctx, after)
	if err != nil {
		return hal.Stamp{}, err
	}
	m.submitted = m.submitted.Join(done)
	m.watch(hal.Compute, paging.Computing, start, after, done)
	m.commit(uses, done)
	for _, u := range uses {
		u.Buffer.sealed = u.Buffer.usage == Weights
	}
	return done, nil
}

func (p pager) Finish(ctx context.Context) error {
	if err := p.m.lock(); err != nil {
		return err
	}
	defer p.m.mu.Unlock()
	return p.m.finish(ctx)
}

func (p pager) Wait(ctx context.Context, s hal.Stamp) error {
	if err := p.m.lock(); err != nil {
		return err
	}
	defer p.m.mu.Unlock()
	return p.m.waitUnlocked(ctx, s)
}

func (p pager) Check(b *Buffer) error {
	p.m.mu.Lock()
	defer p.m.mu.Unlock()
	return p.m.check(b)
}

func (p pager) CheckUse(b *Buffer, writes bool) error {
	p.m.mu.Lock()
	defer p.m.mu.Unlock()
	return p.m.checkUse(use{Buffer: b, Writes: writes})
}

func (p pager) OutOfMemory(what string, bytes int64) error {
	p.m.mu.Lock()
	defer p.m.mu.Unlock()
	m := p.m
	if !m.policy.spills {
		return m.explain(m.outOfMemory(&m.device, what, bytes, nil))
	}
	defer m.forgetRefusal()
	return m.cannotFit(what, bytes)
}

func (p pager) Leaks() error {
	p.m.mu.Lock()
	defer p.m.mu.Unlock()
	if len(p.m.open) == 0 {
		return nil
	}
	return &LeakError{p.m.holders(everyBuffer)}
}

func (p pager) Close() (bool, error) { return p.m.close() }

// slot implements paging.Slot.
type slot struct {
	m    *Manager
	span *span
}

func (p pager) NewSlot(ctx context.Context, size int64) (paging.Slot, error) {
	s, err := p.m.allocate(ctx, p.m.controls, size, Binding, false)
	if full, ok := err.(*OutOfMemoryError); ok {
		full.What = "the Bindings of a run"
	}
	if err != nil {
		return nil, err
	}
	return slot{p.m, s}, nil
}

func (s slot) Region() hal.Region { return regionOf(s.span) }

func (s slot) Release() {
	if s.m.lock() == nil {
		defer s.m.mu.Unlock()
		s.ReleaseInSubmit()
	}
}

func (s slot) ReleaseInSubmit() { s.m.retire(retiree{span: s.span, usage: Binding}) }
