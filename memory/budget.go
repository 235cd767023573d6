package memory

import (
	"context"
	"fmt"
	"time"

	"github.com/scoria-gpu/scoria/internal/hal"
	"github.com/scoria-gpu/scoria/internal/units"
)

// budgetInterval is how long Adaptive trusts a reading of the driver's budget.
const budgetInterval = 50 * time.Millisecond

// refreshBudget sets the limit to the lower of the user's budget and the driver's.
func (m *Manager) refreshBudget() {
	allowed := m.driver.Allowance(m.local.kind, m.device.reserved)
	if m.policy.inPlace {
		allowed = max(allowed, m.driver.Allowance(hal.HostCached, m.device.reserved))
	}
	m.device.name, m.device.limit = "the driver's budget", allowed
	if m.budget > 0 && m.budget <= allowed {
		m.device.name, m.device.limit = "the budget", m.budget
	}
	m.refreshed = time.Now()
}

func (m *Manager) followBudget() {
	if m.policy.follows && time.Since(m.refreshed) > budgetInterval {
		m.refreshBudget()
	}
}

// comfortable is how much may be live before spilling starts.
func (m *Manager) comfortable() int64 { return int64(float64(m.device.limit) * m.threshold) }

// shrink frees, and spills if the strategy does, until at most limit bytes are reserved or nothing more can go.
func (m *Manager) shrink(ctx context.Context, limit int64) error {
	for m.device.reserved > limit {
		if progress, err := m.reclaim(ctx, &m.device, m.policy.spills); err != nil || !progress {
			return err
		}
	}
	return nil
}

// SetBudget changes the budget; zero means all that the driver allows. It
// returns once the new budget is met, or fails and leaves the old one in force.
func (m *Manager) SetBudget(ctx context.Context, bytes int64) error {
	if err := (Config{Budget: bytes}).check(); err != nil {
		return err
	}
	if err := m.lock(); err != nil {
		return err
	}
	defer m.mu.Unlock()
	if bytes > 0 {
		if err := m.shrink(ctx, bytes); err != nil {
			return err
		}
		if m.device.reserved > bytes {
			return &OutOfMemoryError{
				What: fmt.Sprintf("keeping %s of buffers", units.Format(m.device.live)), Requested: m.device.reserved,
				Limit: "the new budget", LimitBytes: bytes, Strategy: m.strategy,
			}
		}
	}
	if m.budget = bytes; !m.local.fixed {
		m.refreshBudget()
	}
	return nil
}

// Trim gives the memory that holds no data back to the driver. Under Pool it does nothing.
func (m *Manager) Trim(ctx context.Context) error {
	if err := m.lock(); err != nil {
		return err
	}
	defer m.mu.Unlock()
	for _, a := range []*account{&m.device, &m.staging, &m.pinned} {
		for progress := true; progress; {
			var err error
			if progress, err = m.reclaim(ctx, a, false); err != nil {
				return err
			}
		}
	}
	return nil
}
