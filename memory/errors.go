package memory

import (
	"cmp"
	"fmt"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/mem"
)

// ErrClosed reports the use of a device, buffer or program after its Close.
var ErrClosed = mem.ErrClosed

// OutOfMemoryError reports a request that does not fit. No data is lost by it.
type OutOfMemoryError struct {
	What      string
	Requested int64
	// Limit names the bound that applies, such as "the budget".
	Limit      string
	LimitBytes int64
	// InUse is how much of the limit is taken, and Holders are the buffers that take it, the largest first.
	// If the request alone is over the limit, they are what it consists of.
	InUse    int64
	Holders  []Holder
	Strategy Strategy
	// Cause is the refusal of the driver, which wraps vk.ErrOutOfMemory, or of the operating system, if that is what happened.
	Cause error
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
	if !e.Strategy.engine().Policy().Spills {
		text += fmt.Sprintf("; %v does not spill, as Adaptive, Conservative and Streaming do", e.Strategy)
	}
	return text
}

// Unwrap returns the cause.
func (e *OutOfMemoryError) Unwrap() error { return e.Cause }

// LeakError names the buffers that were still open when their device was closed. They are freed all the same.
type LeakError struct{ Holders []Holder }

// Error names the largest holders.
func (e *LeakError) Error() string {
	return "memory: buffers were still open when the device was closed: " + describeHolders(e.Holders)
}
