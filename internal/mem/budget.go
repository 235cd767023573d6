package mem

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/mem/residency"
)

// followBudget does not let the driver's budget stop a run that is under way.
func (m *Manager) followBudget() {
	if !m.space.isStale() || m.closed.Load() {
		return
	}
	var floor int64
	for _, k := range m.starts.inside {
		if k.underWay {
			floor = max(floor, k.need)
		}
	}
	m.space.refresh(floor)
}

// forgetRefusal is for work that fails for a lowered limit: the refusal may have passed, and there is nothing to lose by asking again.
func (m *Manager) forgetRefusal() {
	if m.space.ceiling > 0 && !m.closed.Load() {
		m.space.ceiling = 0
		m.space.refresh(0)
	}
}

// ExpireBudgetReading spares a test the wait for Adaptive's next look at the driver's budget.
func (m *Manager) ExpireBudgetReading() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.space.refreshed = time.Time{}
}

// SetBudget waits for the runs that could not finish under the new budget, and returns once that is met.
func (m *Manager) SetBudget(ctx context.Context, bytes int64) (err error) {
	if err := (Config{Budget: bytes}).check(); err != nil {
		return err
	}
	if err := m.enter(); err != nil {
		return err
	}
	defer m.leave(&err)
	s := &m.space
	if bytes > 0 && (bytes < s.Device.Limit || bytes < s.Device.Reserved) {
		allFit := func() bool {
			return !slices.ContainsFunc(m.starts.inside, func(k *ticket) bool { return k.need > bytes })
		}
		if err := m.starts.takeOver(ctx, &m.mu, func() bool { return !s.policy.Spills || allFit() }); err != nil {
			return err
		}
		defer m.starts.open(&m.mu)
		if max(s.Device.Reserved, m.heldBytes) > bytes || !s.policy.Spills {
			if err := m.meet(ctx, bytes); err != nil {
				return err
			}
		}
	}
	if s.budget, s.ceiling = bytes, 0; !s.local.Fixed {
		s.refresh(0)
	}
	m.mu.Broadcast()
	return nil
}

// meet brings the reserved bytes down to a limit.
func (m *Manager) meet(ctx context.Context, limit int64) error {
	s := &m.space
	if err := m.holds.takeOver(ctx, &m.mu, m.holds.isEmpty); err != nil {
		return err
	}
	defer m.holds.open(&m.mu)
	need := m.buffers.committed
	if s.local.Fixed {
		need = s.Device.Reserved
	}
	if s.policy.Spills || need <= limit {
		err := m.shrink(ctx, limit, &Claim{manager: m})
		if err == nil && s.Device.Reserved > limit {
			_, err = m.compact(ctx, nil, limit)
		}
		if need = s.Device.Reserved; !s.policy.Spills {
			need = max(need, m.buffers.committed)
		}
		if err != nil || need <= limit {
			return err
		}
	}
	return &Shortage{
		What: fmt.Sprintf("keeping %s of buffers", units.Format(m.buffers.committed)), Requested: need,
		Limit: "the new budget", LimitBytes: limit, Strategy: s.strategy, account: &s.Device,
	}
}

// Strategy returns the one in force.
func (m *Manager) Strategy() residency.Strategy {
	if !m.IsMade() {
		return residency.Strategy{}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.space.strategy
}

// SetStrategy waits for the runs that are under way, which keep the strategy that they were planned for.
func (m *Manager) SetStrategy(ctx context.Context, next residency.Strategy) (err error) {
	if err := next.Check(); err != nil {
		return err
	}
	if err := m.enter(); err != nil {
		return err
	}
	defer m.leave(&err)
	s, policy := &m.space, next.Policy()
	if next == s.strategy {
		return nil
	}
	if err := m.starts.takeOver(ctx, &m.mu, m.starts.isEmpty); err != nil {
		return err
	}
	defer m.starts.open(&m.mu)
	if err := m.holds.takeOver(ctx, &m.mu, m.holds.isEmpty); err != nil {
		return err
	}
	defer m.holds.open(&m.mu)
	m.followBudget()
	if err := m.checkChange(next); err != nil || next == s.strategy {
		return err
	}
	// A buffer that was viewed in place just then has not moved.
	moves := policy.InPlace != s.policy.InPlace
	for again := moves || policy.StepAtATime; again; again = moves && len(m.residents.all()) > 0 {
		if err := m.evacuate(ctx, m.residents.all()); err != nil {
			return err
		}
		if err := m.checkChange(next); err != nil { // others have gone on meanwhile
			return err
		}
	}
	s.adoptStrategy(next)
	return nil
}

func (m *Manager) checkChange(next residency.Strategy) error {
	s, r, policy := &m.space, &m.buffers, next.Policy()
	if s.policy.Spills && !policy.Spills {
		r.excuseIdleTemporaries()
	}
	switch {
	case next.Is(residency.Pool) || s.strategy.Is(residency.Pool):
		return fmt.Errorf("memory: cannot change from %v to %v: a pool is reserved when the device is opened", s.strategy, next)
	case r.views > 0:
		return errors.New("memory: cannot change the strategy inside View")
	case len(r.onLoan) > 0 && policy.InPlace != s.policy.InPlace:
		return fmt.Errorf("memory: cannot change from %v to %v, which moves every buffer, while %v is lent", s.strategy, next, r.onLoan[0])
	case !policy.Spills && r.committed > s.Device.Limit:
		return &Shortage{
			What: "keeping all buffers resident", Requested: r.committed, Limit: s.Device.Name, LimitBytes: s.Device.Limit,
			Strategy: next, Holders: r.holders(func(b *Buffer) bool { return !b.outsideBudget() && !b.excused }),
		}
	}
	return nil
}

// Trim gives the memory that holds no data back to the driver.
func (m *Manager) Trim(ctx context.Context) (err error) {
	if err := m.enter(); err != nil {
		return err
	}
	defer m.leave(&err)
	for _, a := range m.space.Accounts() {
		if err := m.trim(ctx, a); err != nil {
			return err
		}
	}
	return nil
}

// Expect reserves a hinted peak, and starts bringing the open buffers to the device.
func (m *Manager) Expect(ctx context.Context, hintedPeak int64) (err error) {
	if err := m.enter(); err != nil {
		return err
	}
	defer m.leave(&err)
	s := &m.space
	if err := m.holds.await(ctx, &m.mu, always); err != nil {
		return err
	}
	m.followBudget()
	if err := s.reserveAhead(hintedPeak); err != nil || !s.heeds(hintedPeak) {
		return err
	}
	for _, b := range slices.Clone(m.buffers.open) {
		if b.closed || b.closing || b.whole.span != nil || !b.backing.exists() || b.views > 0 || b.size > s.Largest ||
			s.Device.Live+b.whole.footprint() > s.comfortable() {
			continue
		}
		c := Claim{Touches: []Touch{{Buffer: b}}} // keeps it from being freed
		if err := cmp.Or(ctx.Err(), c.join(ctx, m, anObserver)); err != nil {
			c.quit()
			return err
		}
		err := b.bring(ctx, func(*Use) error { return nil })
		if c.quit(); err != nil && !isShortage(err) {
			return err
		}
	}
	return m.transfers.Flush()
}
