// Package crew shares work among the devices of a scoria.Group, counts what each did, and outlives the loss of some.
// It knows a device only by its number, which is its place in Group.Devices. [Of] gives a group's crew.
package crew

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
)

// Member is one device.
type Member struct {
	Name   string
	Device interface{ Err() error }
	Logger *slog.Logger
}

// Standing is what a member has done and is doing.
type Standing struct {
	// Work adds up the sizes of the Jobs that it finished, in a unit that their giver chose.
	Work, Jobs int64
	// Busy counts the deals in which it has a job, or is on its way to the next.
	Busy int
	// Lost is nil unless the device was lost.
	Lost error
}

// Crew may be used by any number of goroutines.
type Crew struct {
	members []Member
	errLost error

	mu        sync.Mutex
	standings []Standing
}

// New returns a crew of members that count as lost once their Err wraps errLost.
func New(errLost error, members ...Member) *Crew {
	return &Crew{members: members, errLost: errLost, standings: make([]Standing, len(members))}
}

// Members includes the lost, and must not be changed.
func (c *Crew) Members() []Member { return c.members }

// Standings returns a snapshot, by member.
func (c *Crew) Standings() []Standing {
	for member := range c.members {
		c.IsLost(member)
	}
	return c.snapshot()
}

func (c *Crew) snapshot() []Standing {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.standings)
}

func (c *Crew) change(member int, alter func(*Standing)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	alter(&c.standings[member])
}

// Count credits a member with one finished job, for work that is placed and not dealt.
func (c *Crew) Count(member int, work int64) {
	c.change(member, func(s *Standing) { s.Work, s.Jobs = s.Work+work, s.Jobs+1 })
}

// IsLost stays true after a lost device is closed.
func (c *Crew) IsLost(member int) (lost bool) {
	err := c.members[member].Device.Err()
	c.change(member, func(s *Standing) {
		if s.Lost == nil && errors.Is(err, c.errLost) {
			s.Lost = err
		}
		lost = s.Lost != nil
	})
	return lost
}

// Working lists the members that are not lost.
func (c *Crew) Working() (members []int) {
	for member := range c.members {
		if !c.IsLost(member) {
			members = append(members, member)
		}
	}
	return members
}

// Err is nil while some member works and no other is closed.
func (c *Crew) Err() error {
	var losses []error
	for member, m := range c.members {
		err := m.Device.Err()
		if c.IsLost(member) {
			losses = append(losses, c.Blame(member, c.snapshot()[member].Lost))
		} else if err != nil {
			return c.Blame(member, err)
		}
	}
	if len(losses) < len(c.members) {
		return nil
	}
	return errors.Join(losses...)
}

// Blame puts a member's name before its error. A cancellation is nobody's fault, and a crew of one needs no name.
func (c *Crew) Blame(member int, err error) error {
	if _, named := errors.AsType[blamed](err); named || err == nil || len(c.members) == 1 ||
		errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return blamed{c.members[member].Name, err}
}

type blamed struct {
	name string
	err  error
}

func (b blamed) Error() string { return fmt.Sprintf("on %s: %v", b.name, b.err) }
func (b blamed) Unwrap() error { return b.err }

func (c *Crew) noteLoss(member int) {
	m := c.members[member]
	m.Logger.Warn("work handed over", "device", m.Name)
}

// Each calls work for all working members at once, and waits. The first error cancels the others, unless its member is lost
// and another is left. A panic goes to the caller.
func (c *Crew) Each(ctx context.Context, work func(ctx context.Context, member int) error) error {
	if err := c.Err(); err != nil {
		return err
	}
	if len(c.members) == 1 {
		return work(ctx, 0)
	}
	w := newWorkers(ctx)
	for _, member := range c.Working() {
		w.start(func() error { return c.forgive(member, work(w.ctx, member)) })
	}
	return w.wait()
}

// forgive returns nil for the error of a lost member whose work others can do.
func (c *Crew) forgive(member int, err error) error {
	if err == nil || !c.IsLost(member) || len(c.Working()) == 0 {
		return c.Blame(member, err)
	}
	c.noteLoss(member)
	return nil
}

// Again repeats an attempt that failed because a member was lost during it, while others are left. It is for work
// that gathers state on the devices. Each attempt must start afresh, and use only the Working members.
func (c *Crew) Again(attempt func() error) error {
	for {
		before := c.Working()
		err := attempt()
		if !errors.Is(err, c.errLost) || c.Err() != nil {
			return err
		}
		lost := slices.DeleteFunc(before, func(member int) bool { return !c.IsLost(member) })
		if len(lost) == 0 {
			return err
		}
		for _, member := range lost {
			c.noteLoss(member)
		}
	}
}

// leastBusyFirst lets callers who each bring one job use different members.
func (c *Crew) leastBusyFirst() []int {
	members, standings := c.Working(), c.snapshot()
	slices.SortStableFunc(members, func(a, b int) int { return cmp.Compare(standings[a].Busy, standings[b].Busy) })
	return members
}
