package mem

import (
	"errors"
	"fmt"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/mem/alloc"
	"github.com/scoria-gpu/scoria/internal/mem/residency"
)

// ErrClosed is memory.ErrClosed.
var ErrClosed = errors.New("used after Close")

var errDeviceClosed = fmt.Errorf("memory: the device is %w", ErrClosed)

// Shortage mirrors memory.OutOfMemoryError, which it becomes on its way out of this package.
type Shortage struct {
	What       string
	Requested  int64
	Limit      string
	LimitBytes int64
	InUse      int64
	Holders    []Holder
	Strategy   residency.Strategy
	Cause      error

	account *alloc.Account
}

func (*Shortage) Error() string { return "out of memory" }

func isShortage(err error) bool {
	_, is := err.(*Shortage)
	return is
}

// shortage describes a request that an account cannot meet.
func (s *space) shortage(a *alloc.Account, what string, bytes int64, cause error) error {
	e := &Shortage{What: what, Requested: bytes, Limit: a.Name, LimitBytes: a.Limit, InUse: a.Live, Cause: cause, account: a}
	if a == &s.Device {
		e.Strategy = s.strategy
	}
	return e
}

// cannotFit is for what exceeds the budget even with everything else spilled.
func (s *space) cannotFit(what string, bytes int64) *Shortage {
	return &Shortage{What: what, Requested: bytes, Limit: s.Device.Name, LimitBytes: s.Device.Limit, Strategy: s.strategy, Cause: s.refusal()}
}

// refusal is the cause behind a limit that the driver has lowered by refusing, and otherwise nil.
func (s *space) refusal() error {
	if s.ceiling > 0 && s.Device.Limit == s.ceiling {
		return hal.ErrOutOfMemory
	}
	return nil
}

// explain adds the holders to an error on its way to the user. Those that are handled inside are spared the search.
func (m *Manager) explain(err error) error {
	full, ok := err.(*Shortage)
	if !ok {
		return err
	}
	if s := &m.space; full.account != nil {
		full.Holders = m.buffers.holders(func(b *Buffer) bool {
			return s.homeOf(&b.whole).Account == full.account && (b.residentBytes() > 0 || !s.policy.Spills)
		})
		if full.Cause == nil && full.account == &s.Device {
			full.Cause = s.refusal()
		}
	}
	return m.refuse(*full)
}

// BlameRefusal adds the cause to the failure of a plan, if the driver has lowered the budget by refusing memory.
func (m *Manager) BlameRefusal(err error) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	cause := m.space.refusal()
	if cause == nil {
		return err
	}
	defer m.forgetRefusal()
	return fmt.Errorf("%w; the budget had fallen to %s: %w", err, units.Format(m.space.Device.Limit), cause)
}

// Refuse describes why work that needs some bytes of the budget at once cannot be done.
// Needers say what those bytes are, for a strategy that spills all else.
func (m *Manager) Refuse(what string, bytes int64, needers []Holder) (err error) {
	m.mu.Lock()
	defer m.unlock(&err)
	if !m.space.policy.Spills {
		return m.space.shortage(&m.space.Device, what, bytes, nil)
	}
	defer m.forgetRefusal()
	full := m.space.cannotFit(what, bytes)
	full.Holders = groupHolders(needers)
	return full
}
