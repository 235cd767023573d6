package memory

import (
	"context"
	"fmt"

	"github.com/scoria-gpu/scoria/internal/hal"
	"github.com/scoria-gpu/scoria/internal/paging"
)

type use = paging.Use[*Buffer]

// pager implements paging.Owner, apart from Manager so that its methods are not exported.
type pager struct{ m *Manager }

func (p pager) Room() paging.Room {
	m := p.m
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.closed {
		m.followBudget()
	}
	room := paging.Room{
		Budget: m.device.limit, Comfortable: m.comfortable(), Live: m.device.live,
		Spills: m.policy.spills, StepAtATime: m.policy.stepAtATime,
	}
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
	done, err := s.Submit(ctx, after)
	if err != nil {
		return hal.Stamp{}, err
	}
	m.submitted = m.submitted.Join(done)
	for _, u := range uses {
		m.commit(u, done)
		u.Buffer.sealed = u.Buffer.usage == Weights
	}
	return done, nil
}

// acquire makes buffers resident together, fills in their regions, and returns the point that their next user must wait for.
func (m *Manager) acquire(ctx context.Context, uses []use) (after hal.Stamp, err error) {
	for _, u := range uses {
		if err := m.checkUse(u); err != nil {
			return after, err
		}
	}
	markNeeded(uses, true)
	defer markNeeded(uses, false)
	if err := m.gather(ctx, uses); err != nil {
		return after, err
	}
	for i, u := range uses {
		if err := m.zeroRest(u.Buffer); err != nil {
			return after, err
		}
		if err := u.Buffer.handToDevice(); err != nil {
			return after, err
		}
		uses[i].Region, after = u.Buffer.region(), after.Join(u.Buffer.stamp)
	}
	return after, nil
}

func (m *Manager) checkUse(u use) error {
	b := u.Buffer
	if err := m.check(b); err != nil {
		return err
	}
	if b.views > 0 {
		return fmt.Errorf("memory: the device cannot use %v while the host is inside its View", b)
	}
	if u.Writes {
		return b.checkWritable()
	}
	return nil
}

func markNeeded(uses []use, needed bool) {
	for _, u := range uses {
		u.Buffer.needed = needed
	}
}

func (m *Manager) gather(ctx context.Context, uses []use) error {
	if !m.policy.spills {
		return nil // everything is resident from its creation
	}
	var total int64
	for _, u := range uses {
		if !u.Buffer.usage.onHost() {
			total += footprint(u.Buffer.size)
		}
	}
	if total > m.device.limit {
		return m.cannotFit("one step", total)
	}
	// Step by step, room is made first, for the lowest peak. Otherwise loads come
	// first, so that they do not queue behind downloads that wait for a running kernel.
	if m.policy.stepAtATime {
		if err := m.shrink(ctx, 0); err != nil {
			return err
		}
	} else if err := m.shrink(ctx, m.device.limit); err != nil {
		return err
	}
	// When the driver's budget has dropped, the needed buffers may be holding a block that exceeds it.
	err := m.loadAll(ctx, uses)
	if isOutOfMemory(err) || err == nil && m.device.reserved > m.device.limit {
		err = m.repack(ctx, uses)
	}
	if err == nil {
		err = m.dismiss(ctx)
	}
	if err != nil {
		return err
	}
	return m.keepMargin(ctx)
}

func (m *Manager) loadAll(ctx context.Context, uses []use) error {
	for _, u := range uses {
		if err := m.load(ctx, u.Buffer, true); err != nil {
			return err
		}
	}
	return nil
}

// repack is for buffers that fit the budget but not its blocks: everything
// leaves, and they come back in blocks with no slack.
func (m *Manager) repack(ctx context.Context, uses []use) error {
	markNeeded(uses, false)
	if err := m.shrink(ctx, 0); err != nil {
		return err
	}
	markNeeded(uses, true)
	usual := m.local.largestBlock
	m.local.largestBlock = 0
	defer func() { m.local.largestBlock = usual }()
	return m.loadAll(ctx, uses)
}

// dismiss evicts the buffers that were to leave, unless they are needed again at once.
func (m *Manager) dismiss(ctx context.Context) error {
	for ; len(m.leaving) > 0; m.leaving = m.leaving[:len(m.leaving)-1] {
		b := m.leaving[len(m.leaving)-1]
		if b.leaves && !b.needed && b.resident != nil {
			if err := m.evict(ctx, b); err != nil {
				return err
			}
		}
	}
	return nil
}

// keepMargin stays below the spill threshold: first empty blocks go, then buffers.
func (m *Manager) keepMargin(ctx context.Context) error {
	if m.device.reserved > m.comfortable() {
		m.dropEmpty(&m.device)
	}
	for m.device.live > m.comfortable() {
		victim := m.victim()
		if victim == nil {
			break
		}
		if err := m.evict(ctx, victim); err != nil {
			return err
		}
	}
	return nil
}

func (m *Manager) commit(u use, done hal.Stamp) {
	b := u.Buffer
	b.stamp = b.stamp.Join(done)
	b.dirty = (b.dirty || u.Writes) && !u.Dies
	if u.Dies {
		m.dropBacking(b)
	}
	m.residents[b.usage].remove(b)
	m.residents[b.usage].add(b)
	if b.leaves = m.policy.spills && !b.usage.onHost() && (u.Leaves || m.policy.stepAtATime); b.leaves {
		m.leaving = append(m.leaving, b)
	}
}

func (p pager) Finish(ctx context.Context) error {
	if err := p.m.lock(); err != nil {
		return err
	}
	defer p.m.mu.Unlock()
	return p.m.finish(ctx)
}

func (m *Manager) finish(ctx context.Context) error {
	if err := m.dismiss(ctx); err != nil {
		return err
	}
	return m.flush()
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

func (p pager) OutOfMemory(what string, bytes int64) error {
	p.m.mu.Lock()
	defer p.m.mu.Unlock()
	if p.m.policy.spills {
		return p.m.cannotFit(what, bytes)
	}
	return p.m.outOfMemory(&p.m.device, what, bytes, nil)
}

// cannotFit is for what exceeds the budget even with everything else spilled.
func (m *Manager) cannotFit(what string, bytes int64) error {
	return m.outOfMemory(&account{name: m.device.name, limit: m.device.limit}, what, bytes, nil)
}

func (p pager) Close() (bool, error) { return p.m.close() }

// slot implements paging.Slot.
type slot struct {
	m    *Manager
	span *span
}

func (p pager) NewSlot(ctx context.Context, size int64) (paging.Slot, error) {
	s, err := p.m.allocate(ctx, p.m.controls, size, "the binding values of a run", false)
	if err != nil {
		return nil, err
	}
	return slot{p.m, s}, nil
}

func (s slot) Region() hal.Region { return regionOf(s.span) }

func (s slot) Release() {
	if s.m.lock() == nil {
		defer s.m.mu.Unlock()
		s.m.retire(retiree{span: s.span})
	}
}
