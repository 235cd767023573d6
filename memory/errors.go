package memory

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/driver/hal"
)

// ErrClosed reports the use of a device, buffer or program after its Close.
var ErrClosed = errors.New("used after Close")

var errDeviceClosed = fmt.Errorf("memory: the device is %w", ErrClosed)

// OutOfMemoryError reports a request that does not fit. No data is lost by it.
type OutOfMemoryError struct {
	What      string
	Requested int64
	// Limit names the bound that applies, such as "the budget".
	Limit      string
	LimitBytes int64
	// InUse is how much of the limit is taken, and Holders are the buffers that take it, the largest first.
	InUse    int64
	Holders  []Holder
	Strategy Strategy
	// Cause is the refusal of the driver, which wraps vk.ErrOutOfMemory, or of the operating system, if that is what happened.
	Cause error

	account *account
}

// Error says what was asked, the limit, and who holds it.
func (e *OutOfMemoryError) Error() string {
	text := fmt.Sprintf("out of memory: %s needs %s", cmp.Or(e.What, "a transfer"), units.Format(e.Requested))
	if e.Limit != "" {
		text += fmt.Sprintf(", and %s is %s", e.Limit, units.Format(e.LimitBytes))
	}
	if e.InUse > 0 {
		text += fmt.Sprintf(" with %s in use", units.Format(e.InUse))
	}
	if len(e.Holders) > 0 {
		text += " (" + describeHolders(e.Holders) + ")"
	}
	if e.Cause != nil {
		return fmt.Sprintf("%s: %v", text, e.Cause)
	}
	if !e.Strategy.policy().spills {
		text += fmt.Sprintf("; %v does not spill, as Adaptive, Conservative and Streaming do", e.Strategy)
	}
	return text
}

// Unwrap returns the cause.
func (e *OutOfMemoryError) Unwrap() error { return e.Cause }

func isOutOfMemory(err error) bool {
	_, is := errors.AsType[*OutOfMemoryError](err)
	return is
}

// outOfMemory describes a request that an account cannot meet.
func (m *Manager) outOfMemory(a *account, what string, bytes int64, cause error) error {
	e := &OutOfMemoryError{What: what, Requested: bytes, Limit: a.name, LimitBytes: a.limit, InUse: a.live, Cause: cause, account: a}
	if a == &m.device {
		e.Strategy = m.strategy
	}
	return e
}

// cannotFit is for what exceeds the budget even with everything else spilled.
func (m *Manager) cannotFit(what string, bytes int64) error {
	return &OutOfMemoryError{What: what, Requested: bytes, Limit: m.device.name, LimitBytes: m.device.limit, Strategy: m.strategy, Cause: m.refusal()}
}

// refusal is the cause behind a limit that the driver has lowered by refusing, and otherwise nil.
func (m *Manager) refusal() error {
	if m.ceiling > 0 && m.device.limit == m.ceiling {
		return hal.ErrOutOfMemory
	}
	return nil
}

func (m *Manager) tooLarge(what string, size int64) error {
	return &OutOfMemoryError{What: what, Requested: size, Limit: "the device's largest allocation", LimitBytes: m.limits.AllocationBytes}
}

// explain adds the holders to an error on its way to the user. Those that are handled inside are spared the search.
func (m *Manager) explain(err error) error {
	if full, ok := errors.AsType[*OutOfMemoryError](err); ok && full.account != nil {
		full.Holders = m.holders(func(b *Buffer) bool {
			return m.homeOf(b).account == full.account && (b.residentBytes() > 0 || !m.policy.spills)
		})
		if full.Cause == nil && full.account == &m.device {
			full.Cause = m.refusal()
		}
		full.account = nil
	}
	return err
}

// LeakError names the buffers that were still open when their device was closed. They are freed all the same.
type LeakError struct{ Holders []Holder }

// Error names the largest holders.
func (e *LeakError) Error() string {
	return "memory: buffers were still open when the device was closed: " + describeHolders(e.Holders)
}
