package memory

// ExpireBudgetReading spares a test the wait for Adaptive's next look at the driver's budget.
func (m *Manager) ExpireBudgetReading() { m.engine().ExpireBudgetReading() }
