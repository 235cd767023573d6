package mem

import (
	"context"
	"errors"

	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/mem/alloc"
	"github.com/scoria-gpu/scoria/internal/mem/residency"
)

// What takes less than this part of a ring stays out of it, since it would leave only gaps that are too short.
const smallInRing = 32

func (m *Manager) poolFor(e *extent, c *Claim) *alloc.Pool {
	switch s := &m.space; {
	case c == nil || c.paging == nil || !s.policy.Follows || e.owner.outsideBudget() && !e.isCopy:
		return s.homeOf(e)
	case e.stays || e.tile.Size < c.paging.Ring/smallInRing:
		return s.kept
	default:
		return s.ring
	}
}

// allocate finds room for a footprint by ever dearer means: a free span, a new block,
// waiting for the device, and last of all, for a claim, spilling.
func (m *Manager) allocate(ctx context.Context, p *alloc.Pool, size int64, usage residency.Usage, c *Claim) (*alloc.Span, error) {
	s, a := &m.space, p.Account
	if size > s.Largest {
		return nil, &Shortage{Requested: size, Limit: "the device's largest allocation", LimitBytes: s.Largest}
	}
	for {
		if span := s.Take(p, size, usage); span != nil {
			return span, nil
		}
		progress, err := m.turnRing(ctx, p, c)
		if err != nil {
			return nil, err
		} else if progress {
			continue
		}
		span, refusal := s.Allocate(p, size, usage)
		switch {
		case span != nil || refusal != nil && !errors.Is(refusal, hal.ErrOutOfMemory):
			return span, refusal
		case size > a.Limit:
			return nil, s.shortage(a, "", size, nil)
		}
		if progress, err = m.reclaim(ctx, a, c, true); err != nil {
			return nil, err
		} else if progress {
			continue
		}
		if span := m.takeBesideOthers(p, size, usage); span != nil {
			return span, nil
		}
		return nil, s.shortage(a, "", size, refusal)
	}
}

// takeBesideOthers uses the free room in blocks that another's hold keeps reserved, or the caller would wait for that to end.
func (m *Manager) takeBesideOthers(p *alloc.Pool, size int64, usage residency.Usage) *alloc.Span {
	s := &m.space
	if p.Account != &s.Device || !s.policy.Follows || len(m.holds.inside) < 2 {
		return nil
	}
	for _, other := range []*alloc.Pool{s.ring, s.kept, s.local} {
		if span := s.Take(other, size, usage); span != nil {
			return span
		}
	}
	return nil
}

// turnRing is what keeps buffers that pass through the device from taking ever more room: once
// their ring is full, the next waits for the oldest. It reports whether it did anything.
func (m *Manager) turnRing(ctx context.Context, p *alloc.Pool, c *Claim) (bool, error) {
	s := &m.space
	if p.Account == &s.Device && s.strategy.Is(residency.Streaming) {
		if leaving, oldest := s.Device.Retiring(nil); leaving/2 >= s.strategy.Size() {
			return true, m.transfers.Wait(ctx, oldest)
		}
	}
	if p != s.ring {
		return false, nil
	}
	if p.NextBlock = max(c.paging.Ring-p.Reserved, 0); p.Reserved == 0 && s.Device.Reserved+p.NextBlock > s.Device.Limit {
		return m.reclaim(ctx, &s.Device, c, false) // the ring is best in one block
	}
	switch leaving, oldest := s.Device.Retiring(p); {
	case p.NextBlock > 0 && s.Device.Reserved+p.NextBlock <= s.Device.Limit:
		return false, nil
	case leaving > 0:
		return true, m.transfers.Wait(ctx, oldest)
	}
	return len(c.leaving) > 0, c.dismiss(ctx)
}

// reclaim takes one step toward more room in an account, and reports whether there was one.
// Only for a claim does it spill. If it is patient, it also waits for others' calls to let go of theirs.
func (m *Manager) reclaim(ctx context.Context, a *alloc.Account, c *Claim, patient bool) (bool, error) {
	s := &m.space
	if s.DropEmpty(a) || s.Reap(a) {
		return true, nil
	}
	if leaving, oldest := a.Retiring(nil); leaving > 0 {
		return true, m.transfers.Wait(ctx, oldest)
	}
	busy := a == &s.Staging && a.Live > 0
	if c != nil && a == &s.Device {
		var victim *extent
		if victim, busy = m.residents.victim(c.paging, s.policy.Spills); victim != nil {
			return true, victim.evict(ctx, false)
		}
	}
	if busy && patient {
		return true, m.mu.Wait(ctx)
	}
	return false, nil
}

// shrink frees and spills until at most limit bytes are reserved or nothing more can go.
func (m *Manager) shrink(ctx context.Context, limit int64, c *Claim) error {
	for d := &m.space.Device; d.Reserved > limit; {
		if progress, err := m.reclaim(ctx, d, c, limit > 0 || d.Reserved > d.Limit); err != nil || !progress {
			return err
		}
	}
	return nil
}

// trim gives back the blocks that hold no data, or none once the work so far is done.
func (m *Manager) trim(ctx context.Context, a *alloc.Account) error {
	if leaving, _ := a.Retiring(nil); leaving > 0 {
		if err := m.transfers.Wait(ctx, a.AllRetired()); err != nil {
			return err
		}
	}
	m.space.Reap(a)
	m.space.DropEmpty(a)
	return nil
}

// staging implements transfer.Staging.
type staging struct{ m *Manager }

func (s staging) Borrow(ctx context.Context, forDownload bool, size int64, mayWait bool) (*alloc.Span, error) {
	pool := s.m.space.uploads
	if size = alloc.Footprint(size); forDownload {
		pool = s.m.space.downloads
	}
	if mayWait {
		return s.m.allocate(ctx, pool, size, residency.Transfer, nil)
	}
	span, _ := s.m.space.Allocate(pool, size, residency.Transfer) // a refusal that lasts is met again by one who may wait
	return span, nil
}

func (s staging) Return(span *alloc.Span, after hal.Stamp) {
	s.m.space.Retire(span, residency.Transfer, after)
	s.m.mu.Broadcast()
}

// Slot is host-writable memory for the control data of one run.
type Slot struct {
	manager *Manager
	span    *alloc.Span
}

// NewSlot may be called while the claim lasts.
func (c *Claim) NewSlot(ctx context.Context, size int64) (_ Slot, err error) {
	m := c.manager
	m.mu.Lock()
	defer m.unlock(&err)
	span, err := m.allocate(ctx, m.space.controls, alloc.Footprint(size), residency.Binding, nil)
	if full, ok := err.(*Shortage); ok {
		full.What = "the Bindings of a run"
	}
	if err != nil {
		return Slot{}, err
	}
	return Slot{m, span}, nil
}

// Region returns where the slot is.
func (s Slot) Region() hal.Region { return alloc.RegionOf(s.span) }

// Release frees a slot that the device is done with. It does nothing to the zero value.
func (s Slot) Release() {
	if m := s.manager; m != nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		if !m.freed {
			m.space.Retire(s.span, residency.Binding, hal.Stamp{})
		}
	}
}
