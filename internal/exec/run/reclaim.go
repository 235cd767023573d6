package run

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/mem"
	"github.com/scoria-gpu/scoria/memory"
)

// Encodings are a cache. This file takes back what they hold, when they are retired or others need it.

type encodingPool struct {
	steps int // in all encodings
	// slotsReleased counts for those who wait for one.
	slots, slotsReleased int
	retired              encodings // no longer wanted, but perhaps still running
}

// provideCommands readies an encoding for some steps. Past the driver's bound, those that ran longest ago are freed down to half of it.
func (e *Engine) provideCommands(ctx context.Context, taken *encoding, steps int) (err error) {
	e.mu.Lock()
	defer e.unlock()
	all := &e.encodings
	if most := e.driver.MostRecordedDispatches(); most > 0 && all.steps-taken.steps+steps > most {
		for _, old := range e.oldestEncodings(func(old *encoding) bool { return old.commands != nil }) {
			if all.steps+steps <= most/2 {
				break
			}
			if err := e.strip(ctx, old, e.freeCommands); err != nil {
				return err
			}
		}
	}
	if taken.commands == nil {
		if taken.commands, err = e.driver.NewCommands(hal.Compute); err != nil {
			return err
		}
	}
	all.steps, taken.steps = all.steps-taken.steps+steps, steps
	return nil
}

// strip takes something from an encoding once the device is done with it, unless a run has it by then.
func (e *Engine) strip(ctx context.Context, old *encoding, take func(*encoding)) error {
	if old.taken {
		return nil
	}
	done := old.done
	err := e.mu.Outside(func() error { return e.driver.Wait(ctx, done) })
	if err == nil && !old.taken && old.done == done {
		take(old)
	}
	return err
}

func (e *Engine) freeCommands(old *encoding) {
	if old.commands != nil {
		old.commands.Free()
	}
	e.encodings.steps -= old.steps
	old.commands, old.steps, old.of, old.kernelsOf = nil, 0, nil, nil
}

func (e *Engine) freeSlot(old *encoding) {
	if old.slot != (mem.Slot{}) {
		old.answerForGood()
		old.slot.Release()
		old.slot, old.of = mem.Slot{}, nil
		e.encodings.slots--
		e.encodings.slotsReleased++
		e.mu.Broadcast()
	}
}

// provideSlot finds room for a run's values. While encodings hold all of it, the half that ran longest ago give theirs up.
func (r *Run) provideSlot(ctx context.Context, taken *encoding) error {
	e := r.program.engine
	all := &e.encodings
	e.mu.Lock()
	defer e.unlock()
	for {
		var slot mem.Slot
		released := all.slotsReleased
		all.slots++
		err := e.mu.Outside(func() (err error) { slot, err = r.claim.NewSlot(ctx, r.program.slotBytes()); return err })
		if taken.slot = slot; err == nil {
			return nil
		}
		all.slots--
		e.mu.Broadcast()
		full, isFull := errors.AsType[*memory.OutOfMemoryError](err)
		if !isFull || full.Requested > full.LimitBytes || all.slots == 0 && all.slotsReleased == released {
			return err
		}
		holders := e.oldestEncodings(func(old *encoding) bool { return old.slot != mem.Slot{} })
		if err = nil; len(holders) == 0 && all.slotsReleased == released { // other runs have taken them all
			err = e.mu.Wait(ctx)
		}
		for _, old := range holders[:(len(holders)+1)/2] {
			err = cmp.Or(err, e.strip(ctx, old, e.freeSlot))
		}
		if err != nil {
			return err
		}
	}
}

// oldestEncodings lists those that hold something and are not taken, the one that ran longest ago first.
func (e *Engine) oldestEncodings(holds func(*encoding) bool) encodings {
	all := slices.Clone(e.encodings.retired)
	if t := e.tracing.Load(); t != nil {
		for _, s := range t.unread {
			all = append(all, s.encoding)
		}
	}
	for l := range e.layouts {
		for _, ofSegment := range l.encodings {
			all = append(all, ofSegment...)
		}
	}
	all = slices.DeleteFunc(all, func(old *encoding) bool { return old.taken || !holds(old) })
	slices.SortFunc(all, func(a, b *encoding) int { return cmp.Compare(a.done[hal.Compute], b.done[hal.Compute]) })
	return all
}

// freeRetired frees the retired encodings that the device is done with, as it is with all once closed.
func (e *Engine) freeRetired() {
	e.encodings.retired = slices.DeleteFunc(e.encodings.retired, func(old *encoding) bool {
		if !e.closed && !e.driver.Passed(old.done) {
			return false
		}
		e.freeCommands(old)
		if e.freeSlot(old); old.timer != nil {
			old.timer.Free()
		}
		return true
	})
}

// maxRetired is how far a caller that starts and closes programs may run ahead of the device.
const maxRetired = 256

// boundRetired keeps such a caller from piling up driver objects.
func (r *Run) boundRetired(ctx context.Context) error {
	if !r.manyRetired {
		return nil
	}
	e := r.program.engine
	e.mu.Lock()
	defer e.unlock()
	retired := e.encodings.retired
	if len(retired) < maxRetired {
		return nil
	}
	defer e.freeRetired()
	middle := retired[len(retired)/2].done
	return e.mu.Outside(func() error { return e.driver.Wait(ctx, middle) })
}
