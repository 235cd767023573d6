package pipeline

import (
	"context"

	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/exec/plan"
	"github.com/scoria-gpu/scoria/internal/paging"
	"github.com/scoria-gpu/scoria/memory"
)

// segment is the steps that go to the device in one submission.
type segment struct {
	program  *Program
	accesses []plan.Step // of all the program's steps
	turns    []turn
	homes    []home
	uses     []paging.Use[*memory.Buffer] // one for each home
	// locations says where the bytes of each access's buffer are.
	locations map[int]location
	hasValues bool

	regions []hal.Region // of the homes, in the run being submitted
	own     encodings
}

type location struct {
	use    int // negative for a value
	offset int64
}

func (p *Program) newSegment(accesses []plan.Step, turns []turn, places []place) *segment {
	s := &segment{program: p, accesses: accesses, turns: turns, locations: map[int]location{}}
	useOf := map[home]int{}
	for _, t := range turns {
		for j, a := range accesses[t.step] {
			at := places[a.Buffer]
			if at.isValue {
				s.hasValues, s.locations[a.Buffer] = true, location{-1, at.offset}
				continue
			}
			use, repeated := useOf[at.home]
			if !repeated {
				use, useOf[at.home] = len(s.uses), len(s.uses)
				s.homes = append(s.homes, at.home)
				s.uses = append(s.uses, paging.Use[*memory.Buffer]{Buffer: at.buffer, Offset: at.start, Size: at.size})
			}
			u := &s.uses[use]
			u.Writes, u.Once = u.Writes || a.Writes, !repeated && p.steps[t.step].operands[j].once
			s.locations[a.Buffer] = location{use, at.offset}
		}
	}
	s.regions = make([]hal.Region, len(s.uses))
	return s
}

func (s *segment) hasBarrierBefore(turn int) bool {
	return turn > 0 && s.turns[turn].level != s.turns[turn-1].level
}

// resolve names the buffers that differ from run to run.
func (s *segment) resolve() {
	for i, h := range s.homes {
		if h.arena > 0 {
			s.uses[i].Buffer = s.program.runtime.arenas[h.arena-1].buffer
		} else if h.parameter != nil {
			s.uses[i].Buffer, s.uses[i].Offset = h.parameter.bound.Buffer, h.parameter.bound.Offset+h.start
		}
	}
}

// Submit implements paging.Submitter.
func (s *segment) Submit(ctx context.Context, after hal.Stamp) (hal.Stamp, error) {
	for i, u := range s.uses {
		s.regions[i] = u.Region
		if parameter := s.homes[i].parameter; parameter != nil && u.Size == 0 {
			s.regions[i] = u.Region.Slice(parameter.bound.Offset, parameter.bound.Size)
		}
	}
	if profiler := s.program.runtime.profiler.Load(); profiler != nil {
		return profiler.submit(ctx, s, after)
	}
	e, err := s.idleEncoding(ctx)
	if err != nil {
		return after, err
	}
	if !s.matches(e) {
		if err := s.encode(ctx, e); err != nil {
			return after, err
		}
	}
	return s.submitEncoded(e, after)
}

func (s *segment) submitEncoded(e *encoding, after hal.Stamp) (hal.Stamp, error) {
	if s.hasValues {
		copy(e.slot.Region().Bytes(), s.program.values)
		if err := e.slot.Region().Flush(); err != nil {
			return after, err
		}
	}
	done, err := s.program.runtime.driver.Submit(e.commands, after)
	e.done = e.done.Join(done)
	return done, err
}

func (s *segment) encode(ctx context.Context, e *encoding) (err error) {
	p := s.program
	e.of = nil
	if s.hasValues && e.slot == nil {
		if e.slot, err = p.runtime.takeSlot(ctx, int64(len(p.values))); err != nil {
			return err
		}
	}
	operands := 0
	for _, t := range s.turns {
		operands += len(s.accesses[t.step])
	}
	if err := p.runtime.provideCommands(ctx, e, len(s.turns)); err != nil {
		return err
	}
	if err := e.commands.Begin(len(s.turns), operands); err != nil {
		return err
	}
	var regions []hal.Region
	for n, t := range s.turns {
		if e.timer != nil {
			e.commands.Mark(e.timer, n)
		}
		if s.hasBarrierBefore(n) || e.timer != nil {
			e.commands.Barrier()
		}
		regions = regions[:0]
		for _, a := range s.accesses[t.step] {
			regions = append(regions, s.regionOf(a, e))
		}
		step := &p.steps[t.step]
		e.commands.Label(step.String())
		switch last := len(regions) - 1; {
		case step.indirect:
			e.commands.DispatchIndirect(step.kernel.compiled, regions[:last], step.push, regions[last])
		case step.kernel != nil:
			e.commands.Dispatch(step.kernel.compiled, regions, step.push, step.groups)
		case len(regions) == 2:
			e.commands.Copy(regions[0], regions[1])
		default:
			e.commands.Zero(regions[0])
		}
	}
	if e.timer != nil {
		e.commands.Mark(e.timer, len(s.turns))
	}
	if err := e.commands.End(); err != nil {
		return err
	}
	e.of, e.regions = s, append(e.regions[:0], s.regions...)
	return nil
}

func (s *segment) regionOf(a plan.Access, e *encoding) hal.Region {
	at := s.locations[a.Buffer]
	if at.use < 0 {
		return e.slot.Region().Slice(at.offset+a.Offset, a.Size)
	}
	return s.regions[at.use].Slice(at.offset+a.Offset, a.Size)
}
