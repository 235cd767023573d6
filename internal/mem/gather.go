package mem

import (
	"context"
	"errors"
)

// errCrowded says that the buffers of a hold fit the budget but not its blocks, as they are taken now.
var errCrowded = errors.New("memory: the blocks are crowded")

// gather makes resident what the claim has pinned.
func (c *Claim) gather(ctx context.Context) error {
	m := c.manager
	s := &m.space
	if s.policy.Spills {
		if m.heldBytes > s.Device.Limit && len(m.holds.inside) == 1 {
			return s.cannotFit("one step", m.heldBytes)
		}
		limit := s.Device.Limit
		if s.policy.StepAtATime {
			limit = 0
		}
		if err := m.shrink(ctx, limit, c); err != nil {
			return err
		}
	}
	err := c.eachExtent(func(e *extent) error { return e.load(ctx, c) })
	// When the budget has dropped, the needed buffers may be holding a block that exceeds it.
	if isShortage(err) || err == nil && s.policy.Spills && s.Device.Reserved > s.Device.Limit {
		return errCrowded
	}
	if err != nil || !s.policy.Spills {
		return err
	}
	return c.tidy(ctx)
}

func (c *Claim) eachExtent(visit func(*extent) error) error {
	for i := range c.uses {
		u := &c.uses[i]
		if e := u.extent; e != nil && (e.span == nil || u.Buffer.moving) {
			if err := visit(e); err != nil {
				return err
			}
		}
		if u.copy != nil {
			if err := visit(u.copy); err != nil {
				return err
			}
		}
	}
	return nil
}

// gatherAlone waits until nothing else is held, so that everything can be moved.
func (c *Claim) gatherAlone(ctx context.Context, uses []Use) error {
	m := c.manager
	if err := m.holds.takeOver(ctx, &m.mu, func() bool { return m.holds.isEmpty() && c.fits(uses) }); err != nil {
		return err
	}
	defer m.holds.open(&m.mu)
	if c.pin(uses, false); !m.space.policy.Spills {
		return c.eachExtent(func(e *extent) error { return c.placeCompacting(ctx, e) })
	}
	if m.heldBytes > m.space.Device.Limit {
		return m.space.cannotFit("one step", m.heldBytes)
	}
	// Everything leaves, and what is needed comes back packed.
	if err := m.evacuate(ctx, m.residents.all()); err != nil {
		return err
	}
	var needed []*extent
	listed := map[*extent]bool{}
	_ = c.eachExtent(func(e *extent) error {
		if !listed[e] {
			needed, listed[e] = append(needed, e), true
		}
		return nil
	})
	err := m.loadPacked(ctx, m.pack(needed, nil))
	if m.space.learnFrom(err); err != nil {
		return err
	}
	return c.eachExtent(func(e *extent) error { return e.load(ctx, c) }) // waits for the host's calls on them
}

// tidy comes after the loads, so that those do not queue behind downloads that wait for a running kernel.
func (c *Claim) tidy(ctx context.Context) error {
	m := c.manager
	s := &m.space
	s.marginWanted = s.marginWanted && s.Device.Live > s.comfortable()
	if err := c.dismiss(ctx); err != nil || c.paging != nil && s.policy.Follows || s.Device.Reserved <= s.comfortable() {
		return err
	}
	// Past the spill threshold empty blocks go first, and then buffers.
	for s.DropEmpty(&s.Device); s.Device.Live > s.comfortable() && !m.lendsMargin(); {
		victim, _ := m.residents.victim(c.paging, true)
		if victim == nil {
			break
		}
		victim.leftForMargin = true
		if err := victim.evict(ctx, false); err != nil {
			return err
		}
	}
	return nil
}

// lendsMargin is true while spilling for the default margin would only make programs that take turns, and fit
// the budget together, push each other out.
func (m *Manager) lendsMargin() bool {
	var open int64
	for _, size := range m.buffers.sizeByUsage {
		open += size
	}
	return m.space.marginWanted && m.space.threshold == 0 && open <= m.space.Device.Limit
}

// dismiss evicts the extents that were to leave, unless they are needed again at once.
func (c *Claim) dismiss(ctx context.Context) error {
	for ; len(c.leaving) > 0; c.leaving = c.leaving[:len(c.leaving)-1] {
		if e := c.leaving[len(c.leaving)-1]; e.leaves && e.mayMove() && !e.isBusy() {
			if err := e.evict(ctx, false); err != nil {
				return err
			}
		}
	}
	return nil
}
