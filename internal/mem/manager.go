// Package mem is the engine behind package memory: it puts calls on buffers in order, and brings buffers to the device.
//
// One monitor guards its state. It is unlocked for every wait, every read of a source and every large copy on
// the host. What must not change meanwhile is marked instead: see [Claim] for order, and [extent] for placement.
package mem

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"

	"github.com/scoria-gpu/scoria/internal/base/hostmem"
	"github.com/scoria-gpu/scoria/internal/base/monitor"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/mem/alloc"
	"github.com/scoria-gpu/scoria/internal/mem/residency"
	"github.com/scoria-gpu/scoria/internal/mem/transfer"
	"github.com/scoria-gpu/scoria/vk"
)

const (
	// Granule is the unit of allocation, and the alignment of every buffer.
	Granule = alloc.Granule
	// MaxBufferBytes is far above any machine's memory or disk, and keeps sums of sizes from overflowing.
	MaxBufferBytes = 1 << 48
	// MaxBindingBytes is the most room that Bindings ever get.
	MaxBindingBytes = 32 << 20
)

// Config sets up a device's memory. Zeroes give the defaults, which the root package's options describe.
type Config struct {
	Strategy                        residency.Strategy
	Budget, PinnedLimit, HintedPeak int64
	SpillThreshold                  float64
	Logger                          *slog.Logger
	// Refuse makes the error that callers see when something does not fit.
	Refuse func(Shortage) error
}

func (c Config) check() error {
	switch {
	case c.Budget < 0:
		return fmt.Errorf("memory: the budget %d is negative", c.Budget)
	case c.PinnedLimit != 0 && c.PinnedLimit < minPinnedLimit:
		return fmt.Errorf("memory: the pinned limit of %d bytes is below the least, %s", c.PinnedLimit, units.Format(minPinnedLimit))
	case c.SpillThreshold >= 0 && c.SpillThreshold <= 1:
		return c.Strategy.Check()
	default:
		return fmt.Errorf("memory: the spill threshold %v is not between 0 and 1", c.SpillThreshold)
	}
}

// Manager owns the memory of one device.
type Manager struct {
	driver hal.Device
	name   string // of the device
	logger *slog.Logger
	refuse func(Shortage) error
	closed atomic.Bool // to new calls

	bindingAlignment int64

	mu        monitor.Monitor
	calls     int // that are under way, claims included
	freed     bool
	space     space
	transfers *transfer.Engine
	// starts admits runs and copies, each to one strategy, and holds admits their submissions to the budget.
	starts, holds turnstile
	heldBytes     int64
	residents     residents
	buffers       registry

	counters Stats
	// What the logger has yet to hear.
	spills, spilledBytes int64
	reportedLoss         atomic.Bool
}

// Open takes over a device's memory.
func Open(driver hal.Device, info vk.Info, config Config) (m *Manager, err error) {
	if err := config.check(); err != nil {
		return nil, err
	}
	m = &Manager{driver: driver, name: info.Name, logger: config.Logger, refuse: config.Refuse, bindingAlignment: info.Limits.StorageAlignment}
	m.transfers = transfer.New(driver, &m.mu, staging{m}, info.Features.TransferQueue)
	m.buffers.closedState.closed = true
	if err := m.space.open(driver, info, config); err != nil {
		m.space.Close()
		return nil, m.explain(err)
	}
	m.transfers.Piece = m.space.largestPiece()
	return m, nil
}

var errNotMade = errors.New("memory: the manager did not come from an open device")

// IsMade is false for nil and for the zero value.
func (m *Manager) IsMade() bool { return m != nil && m.driver != nil }

// Err is nil while the device works.
func (m *Manager) Err() error {
	switch {
	case !m.IsMade():
		return errNotMade
	case m.closed.Load():
		return errDeviceClosed
	}
	return m.driver.Err()
}

// enter begins a call, which Close waits for. Unless it fails, the monitor is locked and leave must follow.
func (m *Manager) enter() (err error) {
	if !m.IsMade() {
		return errNotMade
	}
	m.mu.Lock()
	if err = m.Err(); err != nil {
		m.unlock(&err)
		return err
	}
	m.calls++
	return nil
}

// leave tells the logger the news only once the monitor is unlocked, since that is a callback.
func (m *Manager) leave(err *error) {
	m.endCall()
	spills, bytes, budget := m.spills, m.spilledBytes, m.space.Device.Limit
	m.spills, m.spilledBytes = 0, 0
	if m.unlock(err); spills > 0 {
		m.logger.Info("spilled", "buffers", spills, "bytes", bytes, "budget", budget)
	}
}

func (m *Manager) endCall() {
	if m.calls--; m.closed.Load() {
		m.mu.Broadcast()
	}
}

// unlock gives an error the form that users know.
func (m *Manager) unlock(err *error) {
	if *err == nil {
		m.mu.Unlock()
		return
	}
	*err = m.explain(*err)
	m.mu.Unlock()
	m.NoteFailure()
}

// NoteFailure follows any error, and logs the loss of the device once.
func (m *Manager) NoteFailure() {
	if err := m.driver.Err(); err != nil && !m.reportedLoss.Swap(true) {
		m.logger.Error("device lost", "error", err)
	}
}

// Wait returns when the device has passed a point. It is safe against the device being closed meanwhile.
func (m *Manager) Wait(ctx context.Context, s hal.Stamp) (err error) {
	if err := m.enter(); err != nil {
		return err
	}
	defer m.leave(&err)
	return m.transfers.Wait(ctx, s)
}

// Observe times the device's work until stop is called.
func (m *Manager) Observe(observer transfer.Observer) (stop func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.transfers.Observe(observer)
}

// Close waits for the calls that are under way and for the device, and frees all memory.
// While a buffer is viewed or lent it refuses, and reports false.
func (m *Manager) Close() (closed bool, err error) {
	m.mu.Lock()
	defer m.unlock(&err)
	if m.buffers.views > 0 {
		return false, errors.New("memory: cannot close the device while a goroutine is inside View")
	}
	if len(m.buffers.onLoan) > 0 {
		return false, fmt.Errorf("memory: cannot close the device while %v is lent", m.buffers.onLoan[0])
	}
	m.closed.Store(true)
	m.mu.Broadcast()
	_ = m.mu.Await(context.Background(), func() bool { return m.calls == 0 })
	err = m.mu.Outside(m.driver.WaitIdle)
	m.transfers.Close()
	m.space.Close()
	m.freed, m.residents = true, residents{}
	for _, b := range m.buffers.open {
		hostmem.Free(b.backing.ordinary)
		b.backing, b.whole.span, b.windows = backing{}, nil, nil
	}
	m.mu.Broadcast()
	return true, err
}
