package pipeline

import (
	"errors"

	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/exec/run"
)

// WaitFor makes a run on an adopted device start only once an app's timeline VkSemaphore has reached a value. The
// host does not wait, but later calls may: so the signal must have been submitted, or come without help from Scoria.
func WaitFor(semaphore, value uint64) Arg { return semaphoreArg(semaphore, value, false) }

// Signal makes a run on an adopted device set an app's timeline VkSemaphore to a value when it is done.
// A run that returns an error signals nothing.
func Signal(semaphore, value uint64) Arg { return semaphoreArg(semaphore, value, true) }

func semaphoreArg(semaphore, value uint64, signals bool) Arg {
	arg := run.Arg{Point: hal.Point{Semaphore: semaphore, Value: value}, Signals: signals}
	if semaphore == 0 {
		arg.Err = errors.New("pipeline: the semaphore is zero")
	}
	return Arg{arg}
}
