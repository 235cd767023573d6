package mem

import (
	"context"

	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/mem/alloc"
	"github.com/scoria-gpu/scoria/internal/mem/residency"
	"github.com/scoria-gpu/scoria/internal/mem/tile"
	"github.com/scoria-gpu/scoria/internal/mem/transfer"
)

// Use is one buffer of some submissions, or a part of it.
type Use struct {
	Buffer *Buffer
	// Part is what is needed, packed. If its Size is zero, that is the whole buffer.
	Part   tile.Tile
	Writes bool
	// Overwrites says that what it holds before does not matter, and Spent that what it holds afterwards does not.
	Overwrites, Spent bool
	// Dies says that nothing reads any of the buffer's contents afterwards.
	Dies bool
	// Once says that each byte is read at most once, which is as fast across the bus as a copy.
	Once bool
	// Leaves says that its room is worth more than its residency afterwards, and Stays that it should never leave.
	Leaves, Stays bool

	// Region is where it is. Hold fills it in.
	Region hal.Region

	// onlyCopied says that no kernel is given it, so that it may start at any byte.
	onlyCopied bool
	// extent is nil if the device reads the backing in place. With a copy, it is the whole that the copy is of.
	extent, copy *extent
}

func (u *Use) isPart() bool { return u.Part.Size > 0 && u.Part != u.Buffer.whole.tile }

// Paging is a paged program, for which memory keeps what its uses say.
type Paging struct {
	// Ring is the most room that its buffers take, but for those that always stay.
	Ring int64
}

// Terms say what a claim will go on to hold.
type Terms struct {
	// Need is the bytes of the largest hold. A budget is not lowered below that until the claim has ended.
	Need   int64
	Paging *Paging // nil unless the program is paged
	// Last says that no other hold follows.
	Last bool
}

// Hold brings buffers to the device together, fills in their regions, and keeps them there until
// Release, the next Hold or End. It returns the point that work on them must come after.
func (c *Claim) Hold(ctx context.Context, uses []Use, terms Terms) (after hal.Stamp, err error) {
	m := c.manager
	m.mu.Lock()
	defer m.unlock(&err)
	c.release(false)
	if c.paging = terms.Paging; c.start.need != terms.Need {
		c.start.need = terms.Need
		m.mu.Broadcast()
	}
	if after, err = c.acquire(ctx, uses); err == nil && terms.Last {
		c.settled = true
		m.mu.Broadcast()
	}
	return after, err
}

// Submit hands work on what is held to the device.
func (c *Claim) Submit(s transfer.Submitter, after hal.Stamp) (done hal.Stamp, err error) {
	m := c.manager
	m.mu.Lock()
	defer m.unlock(&err)
	if done, err = m.transfers.Submit(s, after); err != nil {
		return done, err
	}
	c.start.underWay = true
	for i := range c.uses {
		u := &c.uses[i]
		u.note(done)
		u.Buffer.sealed = u.Buffer.usage == residency.Weights
	}
	return done, nil
}

// Release ends the hold. Finished says that all of the work on it was submitted.
func (c *Claim) Release(finished bool) {
	c.manager.mu.Lock()
	defer c.manager.mu.Unlock()
	c.release(finished)
}

// bring holds a whole buffer for the length of a function, for a caller that needs no place in the order.
func (b *Buffer) bring(ctx context.Context, then func(*Use) error) error {
	c, uses := Claim{manager: b.manager}, []Use{{Buffer: b}}
	defer c.release(false)
	if _, err := c.acquire(ctx, uses); err != nil {
		return err
	}
	return then(&uses[0])
}

func (c *Claim) acquire(ctx context.Context, uses []Use) (after hal.Stamp, err error) {
	m := c.manager
	if err := m.holds.await(ctx, &m.mu, func() bool { return c.fits(uses) }); err != nil {
		return after, err
	}
	c.pin(uses, true)
	if err = c.gather(ctx); err == errCrowded {
		c.release(false)
		err = c.gatherAlone(ctx, uses)
	}
	if err == nil {
		after, err = c.locate()
	}
	if err != nil {
		c.release(false)
	}
	return after, err
}

// fits reports whether the uses can be held beside those that others hold.
func (c *Claim) fits(uses []Use) bool {
	m := c.manager
	alone, more := m.holds.isEmpty(), int64(0)
	for i := range uses {
		u := &uses[i]
		switch b := u.Buffer; {
		case b.awaited > 0:
			return false
		case alone || m.readsInPlace(u):
		case !u.isPart() || b.staysWhole():
			if b.whole.holds == 0 && b.hasHeldWindow(b.whole.tile, true) {
				return false
			}
			if more += b.whole.unheldBytes(); !m.needsNoPacking(u) {
				more += alloc.Footprint(u.Part.Size)
			}
		case b.hasHeldWindow(u.Part, u.Writes):
			return false
		case b.findWindow(u.Part) != nil:
			more += b.findWindow(u.Part).unheldBytes()
		default:
			more += alloc.Footprint(u.Part.Size)
		}
	}
	return more == 0 || !m.space.policy.Spills || m.heldBytes+more <= m.space.Device.Limit
}

// staysWhole is true of a buffer whose parts are served from all of it, and not by windows.
func (b *Buffer) staysWhole() bool {
	return b.outsideBudget() || b.heldInPlace() || b.Image() != nil || b.whole.holds > 0 || b.whole.span != nil && !b.manager.space.policy.Spills
}

// needsNoPacking is true of a part that can be used where it lies in its buffer.
func (m *Manager) needsNoPacking(u *Use) bool {
	return !u.Part.HasGaps() && (u.onlyCopied || u.Part.Offset%m.bindingAlignment == 0)
}

// readsInPlace is true for an operand that is read once from a pinned backing and would not stay: a copy would gain nothing.
func (m *Manager) readsInPlace(u *Use) bool {
	b := u.Buffer
	return u.Once && !u.Writes && b.Image() == nil && b.whole.span == nil && b.backing.pinned != nil && m.leaves(u) && m.needsNoPacking(u) &&
		!b.moving && b.whole.holds == 0 && b.firstWindow(u.tile(), func(*extent) bool { return true }) == nil
}

func (u *Use) tile() tile.Tile {
	if u.Part.Size > 0 {
		return u.Part
	}
	return u.Buffer.whole.tile
}

func (m *Manager) leaves(u *Use) bool {
	return m.space.policy.Spills && (u.Leaves || m.space.policy.StepAtATime) && !u.Buffer.outsideBudget()
}

// pin chooses what serves each use, which may not be resident yet. Wholes come first, because they also serve their parts.
func (c *Claim) pin(uses []Use, counts bool) {
	m := c.manager
	c.uses = uses
	m.holds.enter(&c.hold)
	hasParts := false
	for i := range uses {
		u := &uses[i]
		u.Buffer.holds++
		if u.extent, u.copy = nil, nil; u.isPart() {
			hasParts = true
		} else if !m.readsInPlace(u) {
			u.extent = u.Buffer.whole.hold(u, u.Overwrites, counts)
		}
	}
	for i := 0; hasParts && i < len(uses); i++ {
		switch u, b := &uses[i], uses[i].Buffer; {
		case !u.isPart() || m.readsInPlace(u):
		case !b.staysWhole():
			u.extent = b.window(u.Part).hold(u, u.Overwrites, counts)
		default:
			if u.extent = b.whole.hold(u, false, counts); !m.needsNoPacking(u) {
				u.copy = (&extent{owner: b, tile: u.Part, isCopy: true}).hold(u, u.Overwrites, false)
			}
		}
	}
}

// locate comes last, and does not unlock the monitor.
func (c *Claim) locate() (after hal.Stamp, err error) {
	for i := range c.uses {
		u := &c.uses[i]
		b, e := u.Buffer, u.extent
		if e == nil {
			part := u.tile()
			u.Region, after = b.backing.place().Region.Slice(part.Offset, part.Size), after.Join(b.backing.history.Written)
			continue
		}
		if e.zeroRest(); b.hostsTurn {
			if err := b.handToDevice(); err != nil {
				return after, err
			}
		}
		if u.copy != nil {
			if !u.Overwrites {
				c.manager.transfers.Pack(u.copy.place(), e.place(), u.Part)
			}
			e = u.copy
		}
		if u.Region, after = e.region(), after.Join(e.history.Before(u.Writes)); u.Part.Size > 0 && e == &b.whole {
			u.Region = u.Region.Slice(u.Part.Offset, u.Part.Size)
		}
	}
	return after, nil
}

// note records work on a use that ends at a point.
func (u *Use) note(done hal.Stamp) {
	b, e := u.Buffer, u.extent
	switch {
	case e == nil:
		b.backing.history.Note(false, done)
		b.count(&b.manager.counters.UploadedBytes, u.tile().Size, false)
		return
	case u.copy != nil:
		if u.copy.history.Note(u.Writes, done); u.Writes {
			b.manager.transfers.Unpack(e.place(), u.copy.place(), u.Part)
		}
	default:
		e.history.Note(u.Writes, done)
	}
	if e.blank = false; u.Writes {
		if e.dirty = true; e.isWindow() {
			b.dropStaleWindows(e)
		}
	}
}

func (c *Claim) release(finished bool) {
	m := c.manager
	if c.hold.number == 0 {
		return
	}
	for i := range c.uses {
		u := &c.uses[i]
		if u.copy != nil {
			u.copy.unplace()
			u.copy.letGo(u)
		}
		if e := u.extent; e != nil {
			if finished {
				c.retain(u, e)
			}
			e.letGo(u)
		}
		u.Buffer.holds--
	}
	for i := range c.uses {
		b := c.uses[i].Buffer
		if finished && c.uses[i].Dies && !b.moving && b.holds == 0 && b.state != &m.buffers.closedState {
			b.forget()
		}
		if b.closed {
			b.freeIfClosed()
		}
	}
	c.uses = nil
	m.holds.exit(&c.hold)
	m.mu.Broadcast()
}

// retain notes what is to become of an extent that was used.
func (c *Claim) retain(u *Use, e *extent) {
	m := c.manager
	m.residents.touch(e)
	if e.keptFor = c.paging; u.Spent && e.tile == u.tile() {
		e.dirty = false
	}
	if e.leaves = m.leaves(u); e.leaves {
		c.leaving = append(c.leaving, e)
	}
}
