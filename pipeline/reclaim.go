package pipeline

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/paging"
	"github.com/scoria-gpu/scoria/memory"
)

// Encodings are a cache. This file takes back what they hold, when they are retired or others need it.

// provideCommands readies an encoding for some steps. Past the driver's bound, those that ran longest ago are freed down to half of it.
func (rt *Runtime) provideCommands(ctx context.Context, e *encoding, steps int) (err error) {
	if most := rt.driver.MostRecordedDispatches(); most > 0 && rt.encodedSteps-e.steps+steps > most {
		for _, old := range rt.oldestEncodings(func(e *encoding) bool { return e.commands != nil }) {
			if rt.encodedSteps+steps <= most/2 {
				break
			}
			if err := rt.driver.Wait(ctx, old.done); err != nil {
				return err
			}
			rt.freeCommands(old)
		}
	}
	if e.commands == nil {
		if e.commands, err = rt.driver.NewCommands(hal.Compute); err != nil {
			return err
		}
	}
	rt.encodedSteps, e.steps = rt.encodedSteps-e.steps+steps, steps
	return nil
}

func (rt *Runtime) freeCommands(e *encoding) {
	if e.commands != nil {
		e.commands.Free()
	}
	rt.encodedSteps -= e.steps
	e.commands, e.steps, e.of = nil, 0, nil
}

// takeSlot finds room for a run's values. While encodings hold all of it, the half that ran longest ago give theirs up.
func (rt *Runtime) takeSlot(ctx context.Context, size int64) (paging.Slot, error) {
	for {
		slot, err := rt.pager.NewSlot(ctx, size)
		if _, full := errors.AsType[*memory.OutOfMemoryError](err); !full {
			return slot, err
		}
		holders := rt.oldestEncodings(func(e *encoding) bool { return e.slot != nil })
		if len(holders) == 0 {
			return nil, err
		}
		for _, e := range holders[:(len(holders)+1)/2] {
			if err := rt.driver.Wait(ctx, e.done); err != nil {
				return nil, err
			}
			e.slot.ReleaseInSubmit()
			e.slot, e.of = nil, nil
		}
	}
}

// oldestEncodings lists those that hold something, the one that ran longest ago first.
func (rt *Runtime) oldestEncodings(holds func(*encoding) bool) encodings {
	all := slices.Clone(rt.retired)
	if p := rt.profiler.Load(); p != nil {
		for _, t := range p.timed {
			all = append(all, t.encoding)
		}
	}
	for p := range rt.programs {
		all = append(all, p.layout.shared...)
		for _, s := range p.layout.segments {
			all = append(all, s.own...)
		}
	}
	all = slices.DeleteFunc(all, func(e *encoding) bool { return !holds(e) })
	slices.SortFunc(all, func(a, b *encoding) int { return cmp.Compare(a.done[hal.Compute], b.done[hal.Compute]) })
	return all
}

// freeRetired frees the retired encodings that the device is done with, as it is with all once closed.
func (rt *Runtime) freeRetired() {
	rt.retired = slices.DeleteFunc(rt.retired, func(e *encoding) bool {
		if !rt.closed.Load() && !rt.driver.Passed(e.done) {
			return false
		}
		rt.freeCommands(e)
		if e.slot != nil {
			e.slot.Release()
		}
		if e.timer != nil {
			e.timer.Free()
		}
		return true
	})
}

// maxRetired is how far a caller that starts and closes programs may run ahead of the device.
const maxRetired = 256

// boundRetired keeps such a caller from piling up driver objects.
func (rt *Runtime) boundRetired(ctx context.Context) error {
	if len(rt.retired) < maxRetired {
		return nil
	}
	defer rt.freeRetired()
	return rt.pager.Wait(ctx, rt.retired[len(rt.retired)/2].done)
}
