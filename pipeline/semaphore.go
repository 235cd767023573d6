package pipeline

import (
	"context"
	"errors"
	"fmt"

	"github.com/scoria-gpu/scoria/internal/driver/hal"
)

// WaitFor makes a run on an adopted device start only once an app's timeline VkSemaphore has reached a value. The
// host does not wait, but later calls may: so the signal must have been submitted, or come without help from Scoria.
func WaitFor(semaphore, value uint64) Arg { return semaphoreArg(semaphore, value, false) }

// Signal makes a run on an adopted device set an app's timeline VkSemaphore to a value when it is done.
// A run that returns an error signals nothing.
func Signal(semaphore, value uint64) Arg { return semaphoreArg(semaphore, value, true) }

func semaphoreArg(semaphore, value uint64, signals bool) Arg {
	arg := Arg{point: hal.Point{Semaphore: semaphore, Value: value}, signals: signals}
	if semaphore == 0 {
		arg.err = errors.New("pipeline: the semaphore is zero")
	}
	return arg
}

func hasSemaphore(a Arg) bool { return a.point.Semaphore != 0 }

// semaphores is a submission of nothing but waits or signals. It is kept, so that a run allocates nothing.
type semaphores struct {
	driver         hal.Device
	waits, signals []hal.Point
}

// Submit implements paging.Submitter.
func (s *semaphores) Submit(context.Context, hal.Stamp) (hal.Stamp, error) {
	return s.driver.Synchronize(s.waits, s.signals)
}

// synchronize submits either the signals or the waits among a run's arguments.
func (rt *Runtime) synchronize(ctx context.Context, args []Arg, signals bool) (hal.Stamp, error) {
	s := &rt.semaphores
	s.driver, s.waits, s.signals = rt.driver, s.waits[:0], s.signals[:0]
	for i := range args {
		a := &args[i]
		if a.point.Semaphore == 0 {
			continue
		}
		if err := rt.driver.CheckAdopted(); err != nil {
			return hal.Stamp{}, fmt.Errorf("pipeline: the run has a semaphore: %w", err)
		}
		if a.signals && signals {
			s.signals = append(s.signals, a.point)
		} else if !a.signals && !signals {
			s.waits = append(s.waits, a.point)
		}
	}
	if len(s.waits)+len(s.signals) == 0 {
		return hal.Stamp{}, nil
	}
	return rt.pager.Submit(ctx, nil, s)
}
