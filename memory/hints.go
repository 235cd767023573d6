package memory

import (
	"context"
	"errors"
	"fmt"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/paging"
)

// Hints tell Adaptive what is coming. Other strategies ignore them, and wrong ones cost only time or idle memory.
type Hints struct {
	// PeakBytes is the device memory that the work will hold, with the buffers that are open already.
	PeakBytes int64 `json:"peak_bytes"`
}

// Expect reserves the peak and some staging, and starts bringing the open buffers to the device, so that the work
// need not. It does nothing if the peak is past the spill threshold: a program that is paged chooses what stays.
func (m *Manager) Expect(ctx context.Context, h Hints) error {
	if err := m.lock(); err != nil {
		return err
	}
	defer m.mu.Unlock()
	if err := m.reserveAhead(h); err != nil || !m.heeds(h) {
		return err
	}
	for _, b := range m.open {
		if b.resident != nil || !b.backing.exists() || b.views > 0 || m.device.live+footprint(b.size) > m.comfortable() {
			continue
		}
		if err := errors.Join(ctx.Err(), m.load(ctx, b, false)); err != nil && !isOutOfMemory(err) {
			return err
		}
	}
	return m.flush()
}

func (m *Manager) heeds(h Hints) bool {
	return m.strategy == Adaptive && h.PeakBytes > 0 && h.PeakBytes <= m.comfortable()
}

func (m *Manager) reserveAhead(h Hints) error {
	if h.PeakBytes < 0 {
		return fmt.Errorf("memory: the hinted peak %d is negative", h.PeakBytes)
	}
	if m.followBudget(); !m.heeds(h) {
		return nil
	}
	// A span is found by its size class, so the last buffer needs an eighth to spare.
	size := footprint(h.PeakBytes + h.PeakBytes/8)
	err := m.reserveUpTo(m.local, min(size, m.comfortable()))
	if err == nil {
		err = m.reserveUpTo(m.uploads, min(size, m.staging.limit/2))
	}
	if errors.Is(err, hal.ErrOutOfMemory) {
		return nil // the work will find out what the driver does give
	}
	return err
}

// reserveUpTo adds blocks to a pool until its account holds the given bytes.
func (m *Manager) reserveUpTo(p *pool, bytes int64) error {
	for bytes-p.account.reserved >= paging.Granule {
		if err := m.addBlock(p, units.RoundDown(min(bytes-p.account.reserved, m.limits.AllocationBytes), paging.Granule)); err != nil {
			return err
		}
	}
	return nil
}
