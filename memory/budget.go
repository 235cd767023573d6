package memory

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/scoria-gpu/scoria/internal/base/clock"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/driver/hal"
)

const (
	// budgetInterval is how long Adaptive trusts a reading of the driver's budget.
	budgetInterval = 50 * time.Millisecond
	// ceilingLife is how long a refusal by the driver counts for more than its budget.
	ceilingLife = 10 * time.Second
)

// refreshBudget sets the limit to the lowest of the user's budget, the driver's, and what the driver was seen to give.
func (m *Manager) refreshBudget() {
	allowed := m.driver.Allowance(m.local.kind, m.device.reserved)
	if m.policy.inPlace {
		allowed = max(allowed, m.driver.Allowance(hal.HostCached, m.device.reserved))
	}
	if m.refreshed = clock.Now(); m.refreshed.Sub(m.refused) > ceilingLife {
		m.ceiling = 0
	}
	m.device.name, m.device.limit = "the driver's budget", allowed
	if m.budget > 0 && m.budget <= allowed {
		m.device.name, m.device.limit = "the budget", m.budget
	}
	if m.ceiling > 0 && m.ceiling < m.device.limit {
		m.device.name, m.device.limit = "what the driver really gives", m.ceiling
	}
}

func (m *Manager) followBudget() {
	if (m.policy.follows || m.ceiling > 0) && clock.Since(m.refreshed) > budgetInterval {
		m.refreshBudget()
	}
}

// learnFrom lowers the limit when the driver has refused what its budget allowed,
// with nothing left to spill. Programs are then planned for less.
func (m *Manager) learnFrom(err error) {
	if full, ok := errors.AsType[*OutOfMemoryError](err); ok && errors.Is(full.Cause, hal.ErrOutOfMemory) && full.account == &m.device {
		m.ceiling, m.refused = max(m.device.reserved, (m.device.reserved+full.Requested)/2), clock.Now()
		m.refreshBudget()
	}
}

// forgetRefusal is for work that fails for a lowered limit: the refusal may have passed, and there is nothing to lose by asking again.
func (m *Manager) forgetRefusal() {
	if m.ceiling > 0 && !m.closed {
		m.ceiling = 0
		m.refreshBudget()
	}
}

// comfortable is how much may be live before spilling starts.
func (m *Manager) comfortable() int64 {
	if !m.policy.follows {
		return m.device.limit
	}
	return int64(float64(m.device.limit) * m.threshold)
}

// shrink frees and spills until at most limit bytes are reserved or nothing more can go.
func (m *Manager) shrink(ctx context.Context, limit int64) error {
	for m.device.reserved > limit {
		if progress, err := m.reclaim(ctx, &m.device, true); err != nil || !progress {
			return err
		}
	}
	return nil
}

// SetBudget changes the budget; zero means all that the driver allows. It
// returns once the new budget is met, or fails and leaves the old one in force.
// What was learnt from the driver's refusals is forgotten.
func (m *Manager) SetBudget(ctx context.Context, bytes int64) error {
	if err := checkSettings(settings{Budget: bytes}); err != nil {
		return err
	}
	if err := m.lock(); err != nil {
		return err
	}
	defer m.mu.Unlock()
	if bytes > 0 {
		if err := m.meet(ctx, bytes); err != nil {
			return m.explain(err)
		}
	}
	if m.budget, m.ceiling = bytes, 0; !m.local.fixed {
		m.refreshBudget()
	}
	return nil
}

// meet brings the reserved bytes down to a limit.
func (m *Manager) meet(ctx context.Context, limit int64) error {
	need := m.committed
	if m.local.fixed {
		need = m.device.reserved
	}
	if m.policy.spills || need <= limit {
		err := m.shrink(ctx, limit)
		if old := m.device.limit; err == nil && m.device.reserved > limit {
			m.device.limit = limit
			_, err = m.compact(ctx, nil)
			m.device.limit = old
		}
		if need = m.device.reserved; err != nil || need <= limit {
			return err
		}
	}
	return &OutOfMemoryError{
		What: fmt.Sprintf("keeping %s of buffers", units.Format(m.committed)), Requested: need,
		Limit: "the new budget", LimitBytes: limit, Strategy: m.strategy, account: &m.device,
	}
}

// SetStrategy changes the strategy. Buffers keep their contents and programs are
// planned again. It fails, and changes nothing, if the new strategy does not spill
// and the open buffers exceed the budget. Pool can be chosen only when the device is opened, and never left.
func (m *Manager) SetStrategy(ctx context.Context, s Strategy) error {
	if err := s.check(); err != nil {
		return err
	}
	if err := m.lock(); err != nil {
		return err
	}
	defer m.mu.Unlock()
	m.followBudget()
	next := s.policy()
	if m.policy.spills && !next.spills {
		m.excuseIdleTemporaries()
	}
	switch {
	case s == m.strategy:
		return nil
	case s.preset == pooled || m.strategy.preset == pooled:
		return fmt.Errorf("memory: cannot change from %v to %v: a pool is reserved when the device is opened", m.strategy, s)
	case m.views > 0:
		return errors.New("memory: cannot change the strategy inside View")
	case len(m.onLoan) > 0 && next.inPlace != m.policy.inPlace:
		return fmt.Errorf("memory: cannot change from %v to %v, which moves every buffer, while %v is lent", m.strategy, s, m.onLoan[0])
	case !next.spills && m.committed > m.device.limit:
		return &OutOfMemoryError{
			What: "keeping all buffers resident", Requested: m.committed, Limit: m.device.name, LimitBytes: m.device.limit,
			Strategy: s, Holders: m.holders(func(b *Buffer) bool { return !b.outsideBudget() && !b.excused }),
		}
	}
	if next.inPlace != m.policy.inPlace || next.stepAtATime {
		if err := m.evacuate(ctx, m.onDevice()); err != nil {
			return err
		}
	}
	m.adoptStrategy(s)
	return nil
}

// excuseIdleTemporaries stops counting the temporaries that hold nothing. A paged
// program has a buffer for each, which it trades for one arena only at its next run.
func (m *Manager) excuseIdleTemporaries() {
	for _, b := range m.open {
		temporary := b.uninitialized && (b.usage == Activations || b.usage == Scratch)
		if temporary && !b.excused && b.residentBytes() == 0 && !b.backing.exists() {
			m.committed, b.excused = m.committed-b.deviceBytes(), true
		}
	}
}

// Trim gives the memory that holds no data back to the driver. Under Pool it does nothing.
func (m *Manager) Trim(ctx context.Context) error {
	if err := m.lock(); err != nil {
		return err
	}
	defer m.mu.Unlock()
	for _, a := range m.accounts() {
		if err := m.trim(ctx, a); err != nil {
			return err
		}
	}
	return nil
}

func (m *Manager) trim(ctx context.Context, a *account) error {
	for {
		if progress, err := m.reclaim(ctx, a, false); err != nil || !progress {
			return err
		}
	}
}
