package memory

import "time"

// ExpireBudgetReading spares a test the wait for Adaptive's next look at the driver's budget.
func (m *Manager) ExpireBudgetReading() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.refreshed = time.Time{}
}
