package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"
)

// A part is killed at partLimit. After graceTime more it is left behind, since a process inside a stuck driver may never die.
const partLimit, graceTime = 8*time.Minute + 30*time.Second, 10 * time.Second

// part is a piece of the kit's work. It adds what it finds to a record of its own.
type part struct {
	name string
	run  func(context.Context, *record) error
}

// schedule runs parts one after another.
type schedule struct {
	limit, grace time.Duration
	deadline     time.Time // of them all; zero for none
	save         func() error
}

// run returns an error only if it cannot save.
func (s schedule) run(ctx context.Context, r *report, parts []part) error {
	for _, p := range parts {
		kept := r.part(p.name)
		if kept.Status == running {
			kept.Status, kept.Error = failed, "the kit was killed during this part, or the machine went down"
		}
		for kept.Status == pending && ctx.Err() == nil {
			allowed := s.limit
			if !s.deadline.IsZero() {
				allowed = min(allowed, time.Until(s.deadline))
			}
			// With little more time than it had before, it would most likely be cut short again.
			if allowed < s.limit && allowed.Seconds() <= 1.25*kept.CutAfter {
				break
			}
			kept.Status, kept.Driver = running, r.Device.Driver
			if err := s.save(); err != nil {
				return err
			}
			say("%s", p.name)
			*kept = s.attempt(ctx, p, *kept, allowed)
			say("%s: %s after %.0f s", p.name, kept.Status, kept.Seconds)
		}
	}
	return s.save()
}

// attempt leaves a part pending if it may yet finish: it was stopped early, or it got through some more tests.
func (s schedule) attempt(outer context.Context, p part, before record, allowed time.Duration) record {
	ctx, cancel := context.WithTimeout(outer, allowed)
	defer cancel()
	start := time.Now()
	after, err := s.await(ctx, p, before)
	after.Seconds += time.Since(start).Seconds()
	after.CutAfter = 0
	switch {
	case err == nil:
		after.Status = passed
	case ctx.Err() == nil || errors.Is(err, errLeftBehind):
		after.Status, after.Error = failed, err.Error()
	case outer.Err() != nil || len(after.Tests) > len(before.Tests):
		after.Status = pending
	case allowed < s.limit:
		after.Status, after.CutAfter = pending, allowed.Seconds()
	default:
		after.Status, after.Error = failed, fmt.Sprintf("it was killed at the limit of %v: %v", s.limit, err)
	}
	return after
}

var errLeftBehind = errors.New("it did not end when it was killed, and may still be using the device")

func (s schedule) await(ctx context.Context, p part, before record) (record, error) {
	own, done := before, make(chan error, 1)
	own.Tests, own.FailedTests = maps.Clone(before.Tests), maps.Clone(before.FailedTests)
	go func() { done <- p.run(ctx, &own) }()
	select {
	case err := <-done:
		return own, err
	case <-ctx.Done():
	}
	select {
	case err := <-done:
		return own, err
	case <-time.After(s.grace):
		return before, errLeftBehind
	}
}
