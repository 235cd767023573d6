package mem

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"sync/atomic"

	"github.com/scoria-gpu/scoria/internal/mem/residency"
)

// Interval is the bytes from First up to End.
type Interval struct{ First, End int64 }

func (i Interval) meets(other Interval) bool {
	return max(i.First, other.First) < min(i.End, other.End)
}

// IsEmpty reports whether it has no bytes.
func (i Interval) IsEmpty() bool { return i.First >= i.End }

// Shifted leaves the zero value as it is.
func (i Interval) Shifted(by int64) Interval {
	if i.IsEmpty() {
		return i
	}
	return Interval{i.First + by, i.End + by}
}

// Join returns the least interval that holds both.
func (i Interval) Join(other Interval) Interval {
	switch {
	case i.IsEmpty():
		return other
	case other.IsEmpty():
		return i
	}
	return Interval{min(i.First, other.First), max(i.End, other.End)}
}

// Touch is what one call does to one buffer.
type Touch struct {
	Buffer        *Buffer
	Read, Written Interval
}

func (t *Touch) conflictsWith(other *Touch) bool {
	return t.Written.meets(other.Written) || t.Written.meets(other.Read) || t.Read.meets(other.Written)
}

// claimed is an entry in a buffer's queue.
type claimed struct {
	by *Claim
	*Touch
}

// caller decides what a claim is refused for.
type caller uint8

const (
	theDevice caller = iota
	theHost
	anObserver // changes nothing, and is never refused
)

// Claim is a call's place in the order of calls. It joins the queues of all its buffers at one instant, so claims
// cannot deadlock, and is granted once no earlier one touches the same bytes. It lasts until all of the call's work
// has been handed to the device, where the histories of the buffers keep the order. It may be used again afterwards.
type Claim struct {
	// Touches must not change while the claim lasts.
	Touches []Touch
	// Cold says that, when it started, some of its buffers had yet to be read from their sources, or did not fit beside what others held.
	Cold bool

	manager *Manager
	caller  caller
	granted bool
	// viewing says that the host is inside a View of the bytes in place, and besideViews that the claim does not wait for such.
	viewing, besideViews bool
	// settled says that it will bring nothing more to the device.
	settled bool

	start, hold ticket
	uses        []Use // that are held
	paging      *Paging
	leaving     []*extent
}

// join queues the claim and waits until it is granted. Unless it fails, quit must follow.
func (c *Claim) join(ctx context.Context, m *Manager, by caller) error {
	contended, err := c.enqueue(m, by)
	if err != nil {
		return err
	}
	if err = c.awaitTurn(ctx, contended); err != nil {
		c.quit()
	}
	return err
}

// enqueue takes the claim's place, and reports whether others are there. Unless it fails, quit must follow.
func (c *Claim) enqueue(m *Manager, by caller) (contended bool, err error) {
	c.manager, c.caller = m, by
	for i := range c.Touches {
		if err := c.Touches[i].Buffer.checkOpen(m); err != nil {
			return false, err
		}
	}
	c.Cold = false
	for i := range c.Touches {
		t := &c.Touches[i]
		contended = contended || len(t.Buffer.claims) > 0
		t.Buffer.claims = append(t.Buffer.claims, claimed{c, t})
		c.Cold = c.Cold || t.Buffer.moving || t.Buffer.whole.span == nil && t.Buffer.backing.source != nil
	}
	return contended, nil
}

func (c *Claim) awaitTurn(ctx context.Context, contended bool) error {
	err := c.refusal()
	for contended && err == nil && c.isBlocked() {
		if err = c.wait(ctx); err == nil {
			err = cmp.Or(c.manager.Err(), c.refusal())
		}
	}
	c.granted = err == nil
	return err
}

func (c *Claim) isBlocked() bool {
	for i := range c.Touches {
		t, inTurn := &c.Touches[i], !c.besideViews
		for _, other := range t.Buffer.claims {
			if other.by == c {
				inTurn = false
			} else if (inTurn || other.by.granted) && (!other.by.viewing || !c.besideViews) && t.conflictsWith(other.Touch) {
				return true
			}
		}
	}
	return false
}

func (c *Claim) refusal() error {
	if c.caller == anObserver {
		return nil
	}
	for i := range c.Touches {
		b, writes := c.Touches[i].Buffer, c.Touches[i].Written != Interval{}
		switch {
		case c.caller == theDevice && (b.edited || b.views > 0 && writes):
			return fmt.Errorf("memory: the device cannot use %v while the host is inside its View", b)
		case b.spoilage != nil && (c.caller == theDevice || !writes) && !b.spoilage.Reported.Swap(true):
			return b.spoilage.Err
		case !writes:
		case b.edited:
			return fmt.Errorf("memory: %v cannot be written while the host is inside its ReadWrite View", b)
		case b.sealed || b.backing.source != nil:
			return b.checkWritable()
		}
	}
	return nil
}

func (c *Claim) quit() {
	for i := range c.Touches {
		b := c.Touches[i].Buffer
		if last := len(b.claims) - 1; last >= 0 && b.claims[last].by == c {
			b.claims[last], b.claims = claimed{}, b.claims[:last]
		} else if at := slices.IndexFunc(b.claims, func(other claimed) bool { return other.by == c }); at >= 0 {
			b.claims = slices.Delete(b.claims, at, at+1)
		}
		if b.closed {
			b.freeIfClosed()
		}
	}
	c.granted, c.viewing, c.besideViews, c.settled, c.paging = false, false, false, false, nil
	c.manager.mu.Broadcast()
}

// Start waits for the claim, for work on the device. The strategy then stays until End, which must follow unless this fails.
func (c *Claim) Start(ctx context.Context, m *Manager) (room residency.Room, err error) {
	if err := m.enter(); err != nil {
		return room, err
	}
	defer m.unlock(&err)
	if err := c.begin(ctx, m); err != nil {
		m.endCall()
		return room, err
	}
	return m.room(c.Touches), nil
}

func (c *Claim) begin(ctx context.Context, m *Manager) error {
	if err := c.join(ctx, m, theDevice); err != nil {
		return err
	}
	if err := m.starts.await(ctx, &m.mu, always); err != nil {
		c.quit()
		return err
	}
	m.starts.enter(&c.start)
	c.start.need, c.Cold = math.MaxInt64, c.Cold || m.heldBytes > 0 && m.heldBytes+c.unheldBytes() > m.space.Device.Limit
	return nil
}

func (c *Claim) unheldBytes() (bytes int64) {
	for _, t := range c.Touches {
		if t.Buffer.whole.holds == 0 {
			bytes += t.Buffer.DeviceBytes()
		}
	}
	return bytes
}

// End finishes what Start began, with a Release. The buffers that were to leave do so.
func (c *Claim) End(ctx context.Context, finished bool) {
	c.manager.mu.Lock()
	err := c.manager.driver.Err() // for the logger
	defer c.manager.leave(&err)
	c.release(finished)
	// The work is under way whatever becomes of this, and what is left is spilled when room is short.
	_ = c.end(ctx)
}

func (c *Claim) end(ctx context.Context) error {
	m := c.manager
	err := c.dismiss(ctx)
	clear(c.leaving)
	c.leaving = c.leaving[:0]
	m.starts.exit(&c.start)
	c.quit()
	return cmp.Or(err, m.transfers.Flush())
}

// Spoilage is the failure of work that its caller had left to go on by itself.
type Spoilage struct {
	Err      error
	Reported atomic.Bool
}

// Spoil makes the next call that would use what the claim writes fail, unless the failure was reported by then.
func (c *Claim) Spoil(s *Spoilage) {
	c.manager.mu.Lock()
	defer c.manager.mu.Unlock()
	for _, t := range c.Touches {
		if !t.Written.IsEmpty() {
			t.Buffer.spoilage = s
		}
	}
}

// Room is the manager's, for the claim's buffers.
func (c *Claim) Room() residency.Room { return c.manager.Room(c.Touches) }

// Room leaves out what is lent, unless it is among some buffers.
func (m *Manager) Room(of []Touch) residency.Room {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.room(of)
}

func (m *Manager) room(of []Touch) residency.Room {
	m.followBudget()
	s := &m.space
	room := residency.Room{Strategy: s.strategy, Budget: s.Device.Limit, Comfortable: s.comfortable(), ForPaging: s.forPaging(), Live: s.Device.Live}
	if !s.policy.Spills {
		room.Live = m.buffers.committed
	}
	for _, b := range m.buffers.onLoan {
		if lent := b.DeviceBytes(); !slices.ContainsFunc(of, func(t Touch) bool { return t.Buffer == b }) {
			room.Budget, room.Comfortable, room.ForPaging = max(room.Budget-lent, 0), max(room.Comfortable-lent, 0), max(room.ForPaging-lent, 0)
			room.Live -= lent
		}
	}
	return room
}
