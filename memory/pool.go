package memory

import (
	"context"
	"errors"
	"slices"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/mem/alloc/tlsf"
	"github.com/scoria-gpu/scoria/internal/paging"
)

// account is a limit and the bytes that count against it. Bytes count by role,
// not by heap, so that a budget means the same on a device with one heap.
type account struct {
	name     string
	limit    int64
	reserved int64 // held from the driver
	peak     int64
	live     int64 // in spans that are in use and not about to be freed
	empty    []*block
	retiring []retiree
}

// pool sub-allocates blocks of one kind.
type pool struct {
	account                  *account
	kind                     hal.Kind
	firstBlock, largestBlock int64
	reserved                 int64
	packing                  int64 // while buffers are being packed, the bytes still to come to this block
	fixed                    bool  // its blocks are neither added to nor given back
	spans                    tlsf.Allocator[*block]
}

type block struct {
	hal.Block
	pool   *pool
	size   int64
	heap   int
	serial int64
	whole  *span // the free span that covers it, while it is empty
}

// span counts in granules.
type span = tlsf.Span[*block]

func regionOf(s *span) hal.Region {
	return hal.Region{Block: s.Block.Block, Offset: s.Offset * paging.Granule, Size: s.Size * paging.Granule}
}

// footprint is the room that a buffer takes.
func footprint(size int64) int64 { return units.RoundUp(max(size, 1), paging.Granule) }

// take serves a request from the blocks that the pool has.
func (m *Manager) take(p *pool, size int64, usage Usage) *span {
	s := p.spans.Alloc(size / paging.Granule)
	if s == nil {
		return nil
	}
	if b := s.Block; b.whole != nil {
		b.whole = nil
		// From the end, where the block that was emptied last is.
		for i, other := range slices.Backward(p.account.empty) {
			if other == b {
				p.account.empty = slices.Delete(p.account.empty, i, i+1)
				break
			}
		}
	}
	p.account.live += size
	m.byHeap[s.Block.heap].Live += size
	m.byUsage[usage].Live += size
	m.byUsage[usage].reserve(size)
	return s
}

// blockSize grows with the pool, stays a small part of the limit so that blocks
// can be given back, and gives a large request a block of its own.
func (m *Manager) blockSize(p *pool, request int64) int64 {
	a := p.account
	if p.packing > 0 {
		return max(request, units.RoundDown(min(p.packing, a.limit-a.reserved), paging.Granule))
	}
	size := min(max(p.firstBlock, p.reserved/2), p.largestBlock, a.limit/8, a.limit-a.reserved, m.limits.AllocationBytes)
	if request > size/4 {
		return request
	}
	return units.RoundDown(size, paging.Granule)
}

func (m *Manager) addBlock(p *pool, size int64) error {
	allocated, err := m.driver.Allocate(p.kind, size)
	if err != nil {
		return err
	}
	m.counters.DriverAllocations++
	m.adopt(p, allocated, size)
	return nil
}

func (m *Manager) adopt(p *pool, allocated hal.Block, size int64) *block {
	b := &block{Block: allocated, pool: p, size: size, heap: allocated.Heap(), serial: m.counters.DriverAllocations}
	m.blocks[b] = struct{}{}
	p.reserved += size
	p.account.reserved += size
	p.account.peak = max(p.account.peak, p.account.reserved)
	m.byHeap[b.heap].reserve(size)
	b.offer()
	return b
}

// offer lets the pool allocate from all of a block.
func (b *block) offer() { b.markEmpty(b.pool.spans.AddBlock(b, b.size/paging.Granule)) }

// release gives a block back to the driver.
func (m *Manager) release(b *block) {
	b.pool.reserved -= b.size
	b.pool.account.reserved -= b.size
	m.byHeap[b.heap].Reserved -= b.size
	delete(m.blocks, b)
	b.Free()
}

func (b *block) markEmpty(whole *span) {
	if b.whole = whole; !b.pool.fixed {
		b.pool.account.empty = append(b.pool.account.empty, b)
	}
}

// dropEmpty gives an account's empty blocks back to the driver, and reports whether it had any.
func (m *Manager) dropEmpty(a *account) bool {
	had := len(a.empty) > 0
	for _, b := range a.empty {
		b.pool.spans.RemoveBlock(b.whole)
		m.release(b)
	}
	a.empty = a.empty[:0]
	return had
}

// grow adds a block for a request. Its error is the driver's; without one, false means that the limit is met.
func (m *Manager) grow(p *pool, request int64) (bool, error) {
	if p.fixed || p.account.reserved+request > p.account.limit {
		return false, nil
	}
	for size := m.blockSize(p, request); ; size = max(request, units.RoundDown(size/2, paging.Granule)) {
		if err := m.addBlock(p, size); !errors.Is(err, hal.ErrOutOfMemory) || size == request {
			return err == nil, err
		}
	}
}

// allocate finds room by ever dearer means: a free span, spans that the device
// has finished with, a new block, giving back empty blocks, waiting for the
// device, and last of all, if it may, spilling.
func (m *Manager) allocate(ctx context.Context, p *pool, size int64, usage Usage, maySpill bool) (*span, error) {
	size, a := footprint(size), p.account
	if size > m.limits.AllocationBytes {
		return nil, m.tooLarge("", size)
	}
	for {
		if s := m.take(p, size, usage); s != nil {
			return s, nil
		}
		if m.reap(a) {
			continue
		}
		if m.runsAhead(a) {
			if err := m.waitLocked(ctx, a.retiring[0].after); err != nil {
				return nil, err
			}
			continue
		}
		grew, refusal := m.grow(p, size)
		if refusal != nil && !errors.Is(refusal, hal.ErrOutOfMemory) {
			return nil, refusal
		}
		// Accounts may share a heap, so any empty block may be what the driver lacks.
		if grew || refusal != nil && (m.dropEmpty(&m.staging) || m.dropEmpty(&m.control) || m.dropEmpty(&m.pinned) || m.dropEmpty(&m.device)) {
			continue
		}
		if size > a.limit {
			return nil, m.outOfMemory(a, "", size, nil)
		}
		if progress, err := m.reclaim(ctx, a, maySpill); err != nil {
			return nil, err
		} else if !progress {
			return nil, m.outOfMemory(a, "", size, refusal)
		}
	}
}

// runsAhead is what makes Streaming's chunks a ring: once two are on their way out, the next waits for their room.
func (m *Manager) runsAhead(a *account) bool {
	if a != &m.device || m.strategy.preset != streaming {
		return false
	}
	var leaving int64
	for _, r := range a.retiring {
		leaving += r.span.Size * paging.Granule
	}
	return leaving/2 >= m.strategy.bytes
}

// reclaim takes one step toward more room in an account, and reports whether there was one.
func (m *Manager) reclaim(ctx context.Context, a *account, maySpill bool) (bool, error) {
	if m.dropEmpty(a) {
		return true, nil
	}
	if len(a.retiring) > 0 {
		err := m.waitLocked(ctx, a.retiring[0].after)
		m.reap(a)
		return true, err
	}
	if !maySpill || a != &m.device {
		return false, nil
	}
	if victim := m.victim(); victim != nil {
		return true, m.evict(ctx, victim)
	}
	return false, nil
}
