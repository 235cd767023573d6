package memory

import (
	"context"
	"fmt"

	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/paging"
)

type use = paging.Use[*Buffer]

// acquire makes buffers resident together, fills in their regions, and returns the
// point that their next user must wait for. It leaves in m.served what commit needs.
func (m *Manager) acquire(ctx context.Context, uses []use) (after hal.Stamp, err error) {
	for _, u := range uses {
		if err := m.checkUse(u); err != nil {
			return after, err
		}
	}
	m.served, m.wanted = m.served[:0], m.wanted[:0]
	for _, u := range uses {
		b, err := m.serve(ctx, u)
		if err != nil {
			return after, err
		}
		if m.served = append(m.served, b); !m.readsInPlace(u, b) {
			m.wanted = append(m.wanted, b)
		}
	}
	if err := m.gather(ctx, m.wanted); err != nil {
		return after, m.explain(err)
	}
	for i, b := range m.served {
		u := &uses[i]
		if b.resident == nil {
			u.Region, after = regionOf(u.Buffer.backing.pinned).Slice(b.offset, b.size), after.Join(u.Buffer.stamp)
			continue
		}
		if err := m.zeroRest(b); err != nil {
			return after, err
		}
		if err := b.handToDevice(); err != nil {
			return after, err
		}
		if u.Region, after = b.region(), after.Join(b.stamp); u.Size > 0 {
			u.Region = u.Region.Slice(u.Offset-b.offset, u.Size)
		}
	}
	return after, nil
}

// readsInPlace is true for an operand that is read once from a pinned backing and would not stay: a copy would gain nothing.
func (m *Manager) readsInPlace(u use, b *Buffer) bool {
	return u.Once && !u.Writes && m.leaves(u) && b.resident == nil && len(b.windows) == 0 && u.Buffer.backing.pinned != nil
}

func (m *Manager) leaves(u use) bool {
	return m.policy.spills && !u.Buffer.outsideBudget() && (u.Leaves || m.policy.stepAtATime)
}

func (m *Manager) checkUse(u use) error {
	b := u.Buffer
	if err := m.check(b); err != nil {
		return err
	}
	if b.edited || b.views > 0 && u.Writes {
		return fmt.Errorf("memory: the device cannot use %v while the host is inside its View", b)
	}
	if u.Writes {
		return b.checkWritable()
	}
	return nil
}

func markNeeded(buffers []*Buffer, needed bool) {
	for _, b := range buffers {
		b.needed = needed
	}
}

func (m *Manager) gather(ctx context.Context, buffers []*Buffer) error {
	markNeeded(buffers, true)
	defer markNeeded(buffers, false)
	var total int64
	for _, b := range buffers {
		if b.outsideBudget() {
			continue
		}
		if total += footprint(b.size); b.resident != nil {
			m.counters.Hits++
		} else {
			m.counters.Misses++
		}
	}
	switch {
	case !m.policy.spills:
		for _, b := range buffers {
			if err := m.place(ctx, b); err != nil {
				return err
			}
		}
		return nil
	case total > m.device.limit:
		return m.cannotFit("one step", total)
	}
	if err := m.loadSpilling(ctx, buffers); err != nil {
		return err
	}
	// Only now, so that the loads do not queue behind downloads that wait for a running kernel.
	if err := m.dismiss(ctx); err != nil {
		return err
	}
	return m.keepMargin(ctx)
}

func (m *Manager) loadSpilling(ctx context.Context, buffers []*Buffer) error {
	limit := m.device.limit
	if m.policy.stepAtATime {
		limit = 0
	}
	err := m.shrink(ctx, limit)
	for i := 0; err == nil && i < len(buffers); i++ {
		err = m.load(ctx, buffers[i], true)
	}
	// When the budget has dropped, the needed buffers may be holding a block that exceeds it.
	if !isOutOfMemory(err) && (err != nil || m.device.reserved <= m.device.limit) {
		return err
	}
	// They fit the budget but not its blocks, so everything leaves and they come back packed.
	if err := m.evacuate(ctx, m.onDevice()); err != nil {
		return err
	}
	err = m.loadPacked(ctx, m.pack(buffers, nil))
	m.learnFrom(err)
	return err
}

// dismiss evicts the buffers that were to leave, unless they are needed again at once.
func (m *Manager) dismiss(ctx context.Context) error {
	for ; len(m.leaving) > 0; m.leaving = m.leaving[:len(m.leaving)-1] {
		if b := m.leaving[len(m.leaving)-1]; b.leaves && !b.needed && !b.heldInPlace() && b.resident != nil && m.policy.spills {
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

// commit records that what acquire served is in use until a point.
func (m *Manager) commit(uses []use, done hal.Stamp) {
	for i, b := range m.served {
		u := uses[i]
		if b.resident == nil {
			u.Buffer.stamp = u.Buffer.stamp.Join(done)
			m.count(b, &m.counters.UploadedBytes, b.size, false)
			continue
		}
		b.stamp, b.dirty = b.stamp.Join(done), b.dirty || u.Writes
		m.residents[b.usage].remove(b)
		m.residents[b.usage].add(b)
		if b.leaves = m.leaves(u); b.leaves {
			m.leaving = append(m.leaving, b)
		}
	}
	for _, u := range uses {
		if u.Dies {
			m.forget(u.Buffer)
		}
	}
}

// finish ends a run or a copy.
func (m *Manager) finish(ctx context.Context) error {
	if err := m.dismiss(ctx); err != nil {
		return err
	}
	return m.flush()
}
