// Package memory places buffers on a device within a budget, and moves their bytes.
//
// A [Strategy] says where data lives and what is kept, and a [Usage] says what
// a buffer is for. All methods may be called from any goroutine.
package memory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/scoria-gpu/scoria/internal/base/hostmem"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/paging"
	"github.com/scoria-gpu/scoria/internal/wiring"
	"github.com/scoria-gpu/scoria/vk"
)

const (
	defaultSpillThreshold = 0.85
	minPinnedLimit        = units.MiB
	maxStaging            = stagingToControl * paging.MaxBindingBytes
	// stagingToControl is how much larger staging is than the room for Bindings.
	stagingToControl = 4
	// stagingPieces is how many pieces of a transfer fit in staging: enough to fill one while others move.
	stagingPieces = 8
)

type settings = wiring.Memory[Strategy, Hints]

func checkSettings(c settings) error {
	switch {
	case c.Budget < 0:
		return fmt.Errorf("memory: the budget %d is negative", c.Budget)
	case c.PinnedLimit != 0 && c.PinnedLimit < minPinnedLimit:
		return fmt.Errorf("memory: the pinned limit of %d bytes is below the least, %s", c.PinnedLimit, units.Format(minPinnedLimit))
	case c.SpillThreshold >= 0 && c.SpillThreshold <= 1:
		return c.Strategy.check()
	default:
		return fmt.Errorf("memory: the spill threshold %v is not between 0 and 1", c.SpillThreshold)
	}
}

// Manager owns the memory of one device.
type Manager struct {
	driver    hal.Device
	limits    vk.Limits
	threshold float64
	piece     int64 // the largest single staged copy
	waiters   sync.WaitGroup

	// mu guards what follows and every Buffer. All submissions happen under it,
	// so the value that a pending batch will signal is known ahead.
	mu        sync.Mutex
	closed    bool
	strategy  Strategy
	policy    policy
	budget    int64 // the user's; zero for none
	refreshed time.Time
	// ceiling is how much the driver gave before it last refused.
	ceiling int64
	refused time.Time

	device, staging, control, pinned account
	// local holds buffers that the host does not read in place, and shared those that it does.
	local, shared      *pool
	uploads, downloads *pool
	backings, controls *pool
	blocks             map[*block]struct{}

	open      []*Buffer
	committed int64 // the room that the open buffers would take of the budget if all were resident
	residents [len(usageNames)]bufferList
	leaving   []*Buffer
	onLoan    []*Buffer
	views     int

	spareStates []*state
	closedState state // shared by all closed buffers, and never written

	// served and wanted are acquire's, kept here so that a replay allocates nothing.
	served, wanted []*Buffer
	batch          batch
	submitted      hal.Stamp

	counters    Stats
	byHeap      []Amounts
	byUsage     [len(usageNames)]Amounts
	sizeByUsage [len(usageNames)]int64
	observation observation
}

func init() { wiring.OpenMemory = open }

func open(driver hal.Device, info vk.Info, config settings) (*Manager, paging.Owner[*Buffer], error) {
	if err := checkSettings(config); err != nil {
		return nil, nil, err
	}
	m := &Manager{
		driver: driver, limits: info.Limits, threshold: cmp.Or(config.SpillThreshold, defaultSpillThreshold),
		budget: config.Budget, blocks: map[*block]struct{}{}, byHeap: make([]Amounts, len(info.Heaps)),
	}
	m.closedState.closed = true
	m.limits.AllocationBytes = units.RoundDown(m.limits.AllocationBytes, paging.Granule)
	m.observation.shared = !info.Features.TransferQueue
	m.createHostPools(cmp.Or(config.PinnedLimit, max(driver.Allowance(hal.HostCached, 0)/4, minPinnedLimit)))
	m.adoptStrategy(config.Strategy)
	if m.strategy.preset == pooled {
		if err := m.reservePool(); err != nil {
			m.freeAll()
			return nil, nil, err
		}
	}
	if err := m.reserveAhead(config.Hints); err != nil {
		m.freeAll()
		return nil, nil, err
	}
	m.piece = units.RoundDown(min(m.staging.limit/stagingPieces, m.limits.AllocationBytes), paging.Granule)
	return m, pager{m}, nil
}

func (m *Manager) createHostPools(pinnedLimit int64) {
	// Staging has a share of its own, so that neither spilled data nor Bindings can block a transfer.
	m.staging.name, m.control.name = "the staging area", "the room for bindings"
	m.shareOutStaging(min(pinnedLimit/2, maxStaging+maxStaging/stagingToControl))
	m.pinned = account{name: "the limit on pinned memory", limit: pinnedLimit - m.staging.limit - m.control.limit}
	hostPool := func(a *account, kind hal.Kind) *pool {
		return &pool{account: a, kind: kind, firstBlock: 256 * units.KiB, largestBlock: 64 * units.MiB}
	}
	m.uploads, m.downloads = hostPool(&m.staging, hal.HostUpload), hostPool(&m.staging, hal.HostCached)
	m.backings, m.controls = hostPool(&m.pinned, hal.HostCached), hostPool(&m.control, hal.DeviceMapped)
}

func (m *Manager) shareOutStaging(bytes int64) {
	m.control.limit = units.RoundDown(bytes/(stagingToControl+1), paging.Granule)
	m.staging.limit = bytes - m.control.limit
}

// adoptStrategy needs an empty device if it changes where buffers live.
func (m *Manager) adoptStrategy(s Strategy) {
	if next := s.policy(); m.local == nil || next.inPlace != m.policy.inPlace {
		m.local = &pool{account: &m.device, kind: hal.DeviceLocal}
		if m.shared = m.local; next.inPlace {
			m.local.kind, m.shared = hal.DeviceMapped, &pool{account: &m.device, kind: hal.HostCached}
		}
	}
	m.strategy, m.policy = s, s.policy()
	for _, p := range []*pool{m.local, m.shared} {
		p.firstBlock, p.largestBlock = m.policy.firstBlock, m.policy.largestBlock
	}
	m.refreshBudget()
}

func (m *Manager) accounts() [4]*account {
	return [4]*account{&m.device, &m.staging, &m.control, &m.pinned}
}

// reservePool takes all the memory that the Pool strategy will ever use.
func (m *Manager) reservePool() error {
	size := m.strategy.bytes
	if size > m.device.limit {
		return m.outOfMemory(&m.device, "the pool", size, nil)
	}
	m.device.name, m.device.limit = "the pool", size
	beside := max(size/8, minPinnedLimit)
	m.shareOutStaging(min(m.staging.limit+m.control.limit, beside))
	m.pinned.limit = min(m.pinned.limit, beside)
	m.uploads, m.controls.kind = m.downloads, hal.HostCached
	for _, p := range []*pool{m.local, m.downloads, m.controls, m.backings} {
		a := p.account
		p.fixed = true
		if err := m.reserveUpTo(p, a.limit); errors.Is(err, hal.ErrOutOfMemory) {
			return m.outOfMemory(a, "reserving it", a.limit, err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// Strategy returns the strategy in force.
func (m *Manager) Strategy() Strategy {
	if m == nil {
		return Strategy{}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.strategy
}

func (m *Manager) checkMade() error {
	if m == nil || m.driver == nil {
		return errors.New("memory: the manager did not come from an open device")
	}
	return nil
}

// lock takes the mutex unless the device is closed or lost.
func (m *Manager) lock() error {
	if err := m.checkMade(); err != nil {
		return err
	}
	m.mu.Lock()
	err := m.checkWorks()
	if err != nil {
		m.mu.Unlock()
	}
	return err
}

func (m *Manager) checkWorks() error {
	if m.closed {
		return errDeviceClosed
	}
	return m.driver.Err()
}

// waitLocked keeps the mutex. That cannot deadlock, because the device never waits for the host.
func (m *Manager) waitLocked(ctx context.Context, s hal.Stamp) error {
	if err := m.flushFor(s); err != nil {
		return err
	}
	return m.driver.Wait(ctx, s)
}

// waitUnlocked lets other goroutines work meanwhile. It is entered and left with the mutex held.
func (m *Manager) waitUnlocked(ctx context.Context, s hal.Stamp) (err error) {
	if err := m.flushFor(s); err != nil {
		return err
	}
	m.waiters.Add(1)
	m.mu.Unlock()
	defer func() {
		m.waiters.Done()
		if m.mu.Lock(); m.closed {
			err = errDeviceClosed
		}
	}()
	return m.driver.Wait(ctx, s)
}

// close waits for the device and frees everything. While a buffer is viewed or lent it refuses, and reports false.
func (m *Manager) close() (bool, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.views > 0 {
		return false, errors.New("memory: cannot close the device while a goroutine is inside View")
	}
	if len(m.onLoan) > 0 {
		return false, fmt.Errorf("memory: cannot close the device while %v is lent", m.onLoan[0])
	}
	m.closed = true
	err := m.driver.WaitIdle()
	m.waiters.Wait()
	m.freeAll()
	return true, err
}

func (m *Manager) freeAll() {
	m.batch.free()
	for b := range m.blocks {
		m.release(b)
	}
	for _, b := range m.open {
		hostmem.Free(b.backing.ordinary)
		b.backing, b.resident, b.windows = backing{}, nil, nil
	}
	for _, a := range m.accounts() {
		a.live, a.empty, a.retiring = 0, nil, nil
	}
	for i := range m.byHeap {
		m.byHeap[i].Live = 0
	}
	for i, bytes := range m.byUsage {
		m.byUsage[i] = Amounts{Peak: bytes.Peak}
	}
}
