package memory

import (
	"errors"
	"fmt"

	"github.com/scoria-gpu/scoria/internal/units"
)

// ErrClosed reports the use of a device, buffer or program after its Close.
var ErrClosed = errors.New("used after Close")

var errDeviceClosed = fmt.Errorf("memory: the device is %w", ErrClosed)

// OutOfMemoryError reports a request that does not fit. No data is lost by it.
type OutOfMemoryError struct {
	What      string
	Requested int64
	// Limit names the bound that was met, such as "the budget".
	Limit      string
	LimitBytes int64
	// InUse is how much of the limit other buffers hold.
	InUse    int64
	Strategy Strategy
	// Cause is the driver's refusal, if that is what happened.
	Cause error
}

func (e *OutOfMemoryError) Error() string {
	text := fmt.Sprintf("out of memory: %s needs %s, and %s is %s", e.What, units.Format(e.Requested), e.Limit, units.Format(e.LimitBytes))
	if e.InUse > 0 {
		text += fmt.Sprintf(" with %s in use", units.Format(e.InUse))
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
	return &OutOfMemoryError{
		What: what, Requested: bytes, Limit: a.name, LimitBytes: a.limit, InUse: a.live,
		Strategy: m.strategy, Cause: cause,
	}
}
