package mem

import (
	"context"
	"fmt"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/mem/alloc"
	"github.com/scoria-gpu/scoria/internal/mem/tile"
	"github.com/scoria-gpu/scoria/internal/mem/transfer"
)

// extent is what comes to the device as a unit: a whole buffer, or a window on one.
//
// Three marks keep it as it is while the monitor is unlocked. A hold is a submission's, a pin is
// that of a call which reads or writes a resident whole, and the owner is moving while contents come or go.
// None of their bearers waits for room on the device, except holds, which are admitted only if they fit together.
type extent struct {
	owner   *Buffer
	tile    tile.Tile
	span    *alloc.Span    // nil unless it is resident
	image   hal.ImageBlock // in the span, if the owner is one
	history transfer.History
	// zeroFrom is where the bytes start that count as zero but are not yet.
	zeroFrom     int64
	older, newer *extent
	keptFor      *Paging

	holds, writers, pins int32
	dirty                bool // the device has newer bytes than the backing
	// overwritten says that its hold needs no contents, and blank that it has none yet for that reason.
	overwritten, blank bool
	leaves, stays      bool
	leftForMargin      bool // it was last spilled only to get below the threshold
	stale              bool // another window of its hold has written some of its bytes
	// isCopy marks a packed tile of a resident whole, which lasts for one hold.
	isCopy bool
}

func (e *extent) isWindow() bool { return e != &e.owner.whole }
func (e *extent) mapped() bool   { return e.span != nil && e.span.Block.Bytes() != nil }
func (e *extent) isBusy() bool   { return e.owner.moving && !e.isSourcesWindow() || e.pins > 0 }
func (e *extent) mayMove() bool  { return e.span != nil && e.holds == 0 && !e.owner.heldInPlace() }

// isSourcesWindow is true of one that can leave while another is being read, since it never has anything to write back.
func (e *extent) isSourcesWindow() bool { return e.isWindow() && e.owner.backing.source != nil }

func (e *extent) footprint() int64 {
	if e.owner.Image() != nil {
		return e.owner.DeviceBytes()
	}
	return alloc.Footprint(e.tile.Size)
}

func (e *extent) region() hal.Region {
	if e.image != nil {
		return hal.Region{Block: e.image, Size: e.tile.Size}
	}
	return alloc.RegionOf(e.span)
}

func (e *extent) place() transfer.Place {
	return transfer.Place{Region: e.region().Slice(0, e.tile.Size), History: &e.history}
}

// unheldBytes is what a hold on it would add to those that are held of the budget.
func (e *extent) unheldBytes() int64 {
	if e.holds > 0 || e.owner.outsideBudget() && !e.isCopy {
		return 0
	}
	return e.footprint()
}

func (e *extent) hold(u *Use, overwrites, counts bool) *extent {
	m := e.owner.manager
	m.heldBytes += e.unheldBytes()
	e.overwritten, e.stays = overwrites && e.holds == 0, u.Stays
	if e.holds++; u.Writes {
		e.writers++
	}
	switch {
	case !counts || e.owner.outsideBudget():
	case e.span != nil:
		m.counters.Hits++
	default:
		m.counters.Misses++
	}
	return e
}

func (e *extent) letGo(u *Use) {
	if e.holds--; u.Writes {
		e.writers--
	}
	if e.holds > 0 {
		return
	}
	e.owner.manager.heldBytes -= e.unheldBytes()
	if e.overwritten = false; e.blank || e.stale || e.span == nil {
		e.unplace()
	}
}

// awaitStill returns while nobody is moving the buffer.
func (b *Buffer) awaitStill(ctx context.Context) error {
	return b.manager.mu.Await(ctx, func() bool { return !b.moving })
}

func (b *Buffer) stopMoving() {
	b.moving = false
	b.manager.mu.Broadcast()
	b.freeIfClosed()
}

// load makes an extent resident and starts bringing its contents. With a claim, it may spill to make room.
func (e *extent) load(ctx context.Context, c *Claim) error {
	b, m := e.owner, e.owner.manager
	for {
		if err := b.awaitStill(ctx); err != nil || e.span != nil {
			return err
		}
		if rival := e.rival(); rival != nil {
			if err := e.displace(ctx, rival); err != nil {
				return err
			}
			continue
		}
		span, err := m.allocate(ctx, m.poolFor(e, c), e.footprint(), b.usage, c)
		if full, ok := err.(*Shortage); ok && full.What == "" {
			full.What = b.String() // named only now, to keep allocation free of formatting
		}
		if err != nil {
			return err
		}
		if e.span == nil && !b.moving && e.rival() == nil {
			return e.settleIn(ctx, span)
		}
		m.space.Retire(span, b.usage, hal.Stamp{}) // somebody came between
	}
}

// rival returns a resident extent that stands in the way of loading this one.
func (e *extent) rival() *extent {
	switch b := e.owner; {
	case e.isCopy:
		return nil
	case !e.isWindow():
		return b.firstWindow(e.tile, isResident)
	case b.whole.span != nil:
		return &b.whole
	default:
		return b.firstWindow(e.tile, isDirty)
	}
}

// displace leaves one window beside another, since windows may overlap while they are clean.
func (e *extent) displace(ctx context.Context, rival *extent) error {
	if e.isWindow() && rival.isWindow() {
		return rival.clean(ctx)
	}
	return rival.evict(ctx, true)
}

func (e *extent) settleIn(ctx context.Context, span *alloc.Span) error {
	b, m := e.owner, e.owner.manager
	if b.Image() != nil {
		if err := e.makeImage(span); err != nil {
			return err
		}
	}
	if e.span, e.history, e.zeroFrom = span, (transfer.History{}), e.tile.Size; e.image != nil {
		m.transfers.Zero(e.place())
	}
	m.space.marginWanted, e.leftForMargin = m.space.marginWanted || e.leftForMargin, false
	if m.residents.add(e); b.excused && !e.isWindow() {
		m.buffers.committed, b.excused = m.buffers.committed+b.DeviceBytes(), false
	}
	switch {
	case e.isCopy || e.tile.Size == 0:
	case e.overwritten:
		e.blank = true
	case b.closed && b.backing.source != nil: // its owner has the source back
		e.unplace()
		return fmt.Errorf("memory: %v is %w", b, ErrClosed)
	case b.backing.exists():
		b.moving = true
		defer b.stopMoving()
		err := e.fetch(ctx)
		if err != nil {
			e.unplace()
		}
		return err
	case !b.uninitialized && e.image == nil:
		e.zeroFrom = 0
	}
	return nil
}

// clean starts bringing the backing up to date. The owner must be still.
func (e *extent) clean(ctx context.Context) error {
	e.owner.moving = true
	defer e.owner.stopMoving()
	return e.writeBack(ctx)
}

// evict moves an extent off the device, unless it is held meanwhile and not forced. It must not be busy.
// Its room is free once the device is done with it.
func (e *extent) evict(ctx context.Context, forced bool) error {
	b, m := e.owner, e.owner.manager
	if !e.isSourcesWindow() {
		b.moving = true
		defer b.stopMoving()
	}
	if err := m.mu.Await(ctx, func() bool { return e.pins == 0 }); err != nil || b.heldInPlace() {
		return err // a view that began meanwhile must find it still dirty when it ends
	}
	if err := e.writeBack(ctx); err != nil || e.holds > 0 && !forced || b.heldInPlace() {
		return err
	}
	if b.backing.exists() {
		m.counters.Spills++
		m.spills, m.spilledBytes = m.spills+1, m.spilledBytes+e.tile.Size
	}
	e.unplace()
	return nil
}

func (e *extent) unplace() {
	b, m := e.owner, e.owner.manager
	if e.span != nil {
		m.residents.remove(e)
		m.space.Retire(e.span, b.usage, e.history.Used)
		e.span, e.image, e.keptFor, e.dirty, e.blank, e.stale, e.leaves = nil, nil, nil, false, false, false, false
	}
	if e.holds == 0 && e.isWindow() {
		b.removeWindow(e)
	}
}

// zeroRest makes the bytes that count as zero really so.
func (e *extent) zeroRest() {
	if e.zeroFrom < e.tile.Size {
		e.owner.manager.transfers.Zero(e.place().Slice(e.zeroFrom, units.RoundUp(e.tile.Size, 4)-e.zeroFrom))
		e.zeroFrom = e.tile.Size
	}
}
