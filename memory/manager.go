// Package memory places buffers on a device within a budget, and moves their bytes.
//
// A [Strategy] says where data lives and what is kept, and a [Usage] says what
// a buffer is for. All methods may be called from any goroutine. Calls that touch the same bytes
// take effect whole and in the order they were made, and others do not wait for them.
package memory

import (
	"context"

	"github.com/scoria-gpu/scoria/internal/mem"
)

// Manager owns the memory of one device.
type Manager mem.Manager

func (m *Manager) engine() *mem.Manager { return (*mem.Manager)(m) }

// Strategy returns the strategy in force.
func (m *Manager) Strategy() Strategy { return Strategy(m.engine().Strategy()) }

// SetStrategy changes the strategy, once the runs that are under way have been submitted. Buffers keep their contents and
// programs are planned again. It fails, and changes nothing, if the new strategy does not spill
// and the open buffers exceed the budget. Pool can be chosen only when the device is opened, and never left.
func (m *Manager) SetStrategy(ctx context.Context, s Strategy) error {
	return m.engine().SetStrategy(ctx, s.engine())
}

// SetBudget changes the budget; zero means all that the driver allows. It first waits for the runs that are under way
// and could not finish with so little. It returns once the new budget is met, or fails and leaves the old one in force.
// What was learnt from the driver's refusals is forgotten.
func (m *Manager) SetBudget(ctx context.Context, bytes int64) error {
	return m.engine().SetBudget(ctx, bytes)
}

// Trim gives the memory that holds no data back to the driver. Under Pool it does nothing.
func (m *Manager) Trim(ctx context.Context) error { return m.engine().Trim(ctx) }

// Hints tell Adaptive what is coming. Other strategies ignore them, and wrong ones cost only time or idle memory.
type Hints struct {
	// PeakBytes is the device memory that the work will hold, with the buffers that are open already.
	PeakBytes int64 `json:"peak_bytes"`
}

// Expect reserves the peak and some staging, and starts bringing the open buffers to the device, so that the work
// need not. It does nothing if the peak is past the spill threshold: a program that is paged chooses what stays.
func (m *Manager) Expect(ctx context.Context, h Hints) error {
	return m.engine().Expect(ctx, h.PeakBytes)
}
