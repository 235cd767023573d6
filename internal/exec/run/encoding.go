package run

import (
	"context"
	"slices"
	"time"

	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/exec/plan"
	"github.com/scoria-gpu/scoria/internal/mem"
)

const (
	// maxInFlight bounds the runs of a segment on the same buffers that are under way at once.
	maxInFlight = 4
	// maxEncodings bounds those kept for a segment, whose parameters may take turns among many buffers.
	maxEncodings = 64
	// A program of more segments shares maxEncodings among them, or its driver objects would grow with its steps.
	maxSegmentsKeptEncoded = 1024
)

// encoding is a segment as a command buffer, valid while its homes are in the same regions.
type encoding struct {
	// taken gives it to one goroutine. Otherwise the engine's monitor guards it.
	taken bool
	steps int // that commands hold, which only ever changes under the monitor

	commands  hal.Commands  // nil until it is encoded
	of        *plan.Segment // nil unless it is valid
	kernelsOf *cut          // which keeps their pipelines for as long as the commands may run
	regions   []hal.Region  // of the segment's uses
	slot      mem.Slot      // its own copy of the values
	asked     *look         // what a run has yet to read from the slot
	timer     hal.Timer     // only while tracing
	submitted time.Time
	done      hal.Stamp
}

// encodings have the least recently used first.
type encodings []*encoding

func (r *Run) matches(e *encoding, s *plan.Segment) bool {
	if e.of != s {
		return false
	}
	for i := range s.Uses {
		if e.regions[i] != r.regions[s.Uses[i].Home] {
			return false
		}
	}
	return true
}

// encoded returns the next segment with the run's values, idle and taken.
func (r *Run) encoded(ctx context.Context) (e *encoding, err error) {
	s, driver, ready := &r.layout.Segments[r.next], r.program.engine.driver, false
	if r.tracing != nil {
		e = &encoding{taken: true}
		e.timer, err = driver.NewTimer(len(s.Turns) + 1)
	} else if e, ready, err = r.takeEncoding(ctx, s); err != nil {
		return nil, err
	} else if !ready {
		err = driver.Wait(ctx, e.done)
	}
	if err == nil && r.layout.hasRegions {
		err = r.program.engine.answerBeforeReuse(e)
	}
	if err == nil && !ready && !r.matches(e, s) {
		err = r.encode(ctx, e, s)
	}
	if err == nil && s.HasValues {
		copy(e.slot.Region().Bytes(), r.values)
		err = e.slot.Region().Flush()
	}
	if err != nil {
		r.returnEncoding(e, hal.Stamp{})
		return nil, err
	}
	return e, nil
}

// takeEncoding also reports whether the result is idle and needs no new encoding.
func (r *Run) takeEncoding(ctx context.Context, s *plan.Segment) (_ *encoding, ready bool, _ error) {
	engine, l := r.program.engine, r.layout
	// They are few without parameters: buffers that moved seldom return to the same places.
	all, most := &l.encodings[0], maxEncodings
	if len(l.encodings) == len(l.Segments) {
		if all = &l.encodings[r.next]; len(r.bound) == 0 && r.mailbox == nil {
			most = maxInFlight
		}
	}
	engine.mu.Lock()
	defer engine.unlock()
	for {
		i, ready, inFlight := r.chooseEncoding(*all, s)
		if !ready && inFlight < maxInFlight && len(*all) < most {
			i, *all = len(*all), append(*all, new(encoding))
		}
		if i >= 0 {
			e := (*all)[i]
			(*all)[i+copy((*all)[i:], (*all)[i+1:])], e.taken = e, true
			r.ownLast = r.program.recent[0]
			return e, ready, nil
		}
		if err := engine.mu.Wait(ctx); err != nil {
			return nil, false, err
		}
	}
}

// chooseEncoding returns the place of the best that is not taken, or -1. Unless that is ready, it counts those that match and are running.
func (r *Run) chooseEncoding(all encodings, s *plan.Segment) (choice int, ready bool, inFlight int) {
	choice, oldest := -1, -1
	for i, e := range slices.Backward(all) {
		if e.taken {
			continue
		}
		if oldest = i; !r.matches(e, s) {
			continue
		}
		if choice, inFlight = i, inFlight+1; r.program.engine.driver.Passed(e.done) {
			return i, true, 0
		}
	}
	if choice < 0 {
		choice = oldest
	}
	return choice, false, inFlight
}

// returnEncoding takes the point at which its submission ends, or zero if there was none.
func (r *Run) returnEncoding(e *encoding, done hal.Stamp) {
	p, engine := r.program, r.program.engine
	engine.mu.Lock()
	defer engine.unlock()
	submitted := done != hal.Stamp{}
	if e.taken, e.done = false, e.done.Join(done); submitted {
		p.recent.add(done)
		engine.scheduler.stats.Submissions++
		if engine.scheduler.recent.add(done); r.started.IsZero() {
			r.noteStart(e.submitted)
		}
		if e.of.Branch != nil {
			r.ask(e)
		}
	}
	switch {
	case r.tracing != nil && submitted:
		r.tracing.unread = append(r.tracing.unread, tracedSubmission{e, r.layout.cut, e.of.Turns})
	case r.tracing != nil:
		engine.encodings.retired = append(engine.encodings.retired, e)
	}
	engine.mu.Broadcast()
}

func (r *Run) encode(ctx context.Context, e *encoding, s *plan.Segment) (err error) {
	p, l := r.program, r.layout
	e.of, e.kernelsOf = nil, l.cut
	if (s.HasValues || s.Branch != nil) && e.slot == (mem.Slot{}) {
		if err = r.provideSlot(ctx, e); err != nil {
			return err
		}
	}
	dispatches := make([]hal.Pipeline, 0, len(s.Turns))
	for _, t := range s.Turns {
		if k := l.recorded[l.Steps[t.Step].Origin].Kernel; k != nil {
			dispatches = append(dispatches, k.Pipeline())
		}
	}
	if err := p.engine.provideCommands(ctx, e, len(s.Turns)); err != nil {
		return err
	}
	if err := e.commands.Begin(dispatches...); err != nil {
		return err
	}
	var regions []hal.Region
	for n, t := range s.Turns {
		if e.timer != nil {
			e.commands.Mark(e.timer, n)
		}
		if s.HasBarrierBefore(n) || e.timer != nil {
			e.commands.Barrier()
		}
		regions = regions[:0]
		for _, b := range l.Bindings[t.Step] {
			regions = append(regions, r.regionOf(b, e))
		}
		e.commands.Label(l.describe(t.Step))
		if step := &l.Steps[t.Step]; step.Fence != nil {
			e.commands.Copy(r.lookRegion(e, regions[0].Size), regions[0])
		} else {
			l.recorded[step.Origin].encode(p.engine.driver, e.commands, regions)
		}
	}
	if e.timer != nil {
		e.commands.Mark(e.timer, len(s.Turns))
	}
	if err := e.commands.End(); err != nil {
		return err
	}
	e.of, e.regions = s, e.regions[:0]
	for _, u := range s.Uses {
		e.regions = append(e.regions, r.regions[u.Home])
	}
	return nil
}

func (r *Run) regionOf(b plan.Binding, e *encoding) hal.Region {
	if b.Home < 0 {
		return e.slot.Region().Slice(r.program.inputs[r.layout.resources[^b.Home].input].offset+b.Offset, b.Size)
	}
	return r.regions[b.Home].Slice(b.Offset, b.Size)
}
