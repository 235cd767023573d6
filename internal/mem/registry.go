package mem

import (
	"context"
	"fmt"
	"slices"

	"github.com/scoria-gpu/scoria/internal/mem/residency"
	"github.com/scoria-gpu/scoria/internal/mem/tile"
)

// maxSpareStates bounds what closing many buffers leaves behind.
const maxSpareStates = 1024

// registry is the open buffers.
type registry struct {
	open []*Buffer
	// committed is the room that they would take of the budget if all were resident.
	committed   int64
	sizeByUsage [residency.Usages]int64
	onLoan      []*Buffer
	views       int

	spareStates []*state
	closedState state // shared by all closed buffers, and never written
}

func (r *registry) add(b *Buffer) {
	if last := len(r.spareStates) - 1; last >= 0 {
		b.state, r.spareStates = r.spareStates[last], r.spareStates[:last]
	} else {
		b.state = new(state)
	}
	b.whole.owner, b.whole.tile = b, tile.Tile{Size: b.size}
	b.index, r.open = len(r.open), append(r.open, b)
	r.committed += b.DeviceBytes()
	r.sizeByUsage[b.usage] += b.size
}

func (r *registry) remove(b *Buffer) {
	last := len(r.open) - 1
	r.open[last].index = b.index
	r.open[b.index] = r.open[last]
	r.open[last] = nil
	if r.open = r.open[:last]; !b.excused {
		r.committed -= b.DeviceBytes()
	}
	r.sizeByUsage[b.usage] -= b.size
}

// excuseIdleTemporaries stops counting the temporaries that hold nothing. A paged
// program has a buffer for each, which it trades for one arena only at its next run.
func (r *registry) excuseIdleTemporaries() {
	for _, b := range r.open {
		if b.uninitialized && b.usage.IsTemporary() && !b.excused && b.residentBytes() == 0 && !b.backing.exists() {
			r.committed, b.excused = r.committed-b.DeviceBytes(), true
		}
	}
}

// Close frees the buffer once the calls that were made before it are through.
func (b *Buffer) Close() (err error) {
	if b.IsPlaceholder() {
		return nil
	}
	m := b.manager
	m.mu.Lock()
	m.calls++
	defer m.leave(&err)
	if b.views > 0 {
		return fmt.Errorf("memory: cannot close %v inside View", b)
	}
	if b.loans > 0 {
		return fmt.Errorf("memory: cannot close %v while it is lent", b)
	}
	if b.closing {
		_ = m.mu.Await(context.Background(), func() bool { return !b.closing })
	}
	if b.closed {
		return nil
	}
	if b.wrapped || b.imported != nil || b.backing.source != nil {
		if err = b.handBack(); err != nil && m.Err() == nil {
			return err // the device may still write to the owner's memory
		}
	}
	b.retire()
	return err
}

// handBack returns once nothing will touch the caller's memory or source again.
func (b *Buffer) handBack() error {
	m, ctx := b.manager, context.Background()
	b.closing = true
	defer func() { b.closing = false; m.mu.Broadcast() }()
	if b.backing.source != nil {
		return m.mu.Await(ctx, func() bool {
			return !b.moving && !slices.ContainsFunc(b.claims, func(c claimed) bool { return !c.by.settled })
		})
	}
	if _ = m.mu.Await(ctx, b.isIdle); m.closed.Load() {
		m.calls-- // closing the device waits for all work, and must not wait for this call
		defer func() { m.calls++ }()
		m.mu.Broadcast()
		return m.mu.Await(ctx, func() bool { return m.freed })
	}
	if b.wrapped {
		return m.transfers.Wait(ctx, b.whole.history.Used)
	}
	_, err := b.handToHost(ctx)
	return err
}

func (b *Buffer) isIdle() bool {
	return len(b.claims) == 0 && b.holds == 0 && !b.moving && b.whole.pins == 0
}

// retire closes an open buffer.
func (b *Buffer) retire() {
	m, own := b.manager, b.state
	r := &m.buffers
	r.remove(b)
	b.closed = true
	// Another call may have listed its extents.
	if b.freeIfClosed(); b.state != own && m.calls == 1 && len(r.spareStates) < maxSpareStates {
		*own = state{claims: own.claims}
		r.spareStates = append(r.spareStates, own)
	}
}

// freeIfClosed follows whatever may leave a buffer idle.
func (b *Buffer) freeIfClosed() {
	m := b.manager
	if !b.closed || b.state == &m.buffers.closedState || !b.isIdle() {
		return
	}
	if !m.freed {
		b.free()
	}
	b.state = &m.buffers.closedState
}

func (b *Buffer) free() {
	m := b.manager
	if b.hostsTurn && b.imported == nil {
		_ = b.handToDevice() // or bytes left in the cache could later land on the next owner's
	}
	if b.wrapped {
		b.whole.span = nil
	}
	if b.whole.unplace(); len(b.windows) > 0 || b.backing.exists() {
		b.forget()
	}
	// On a lost device the block stays until that is closed.
	if b.imported != nil && b.imported.block != nil && m.Err() == nil {
		m.space.Release(b.imported.block)
	}
}
