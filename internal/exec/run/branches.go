package run

import (
	"context"
	"slices"

	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/exec/plan"
	"github.com/scoria-gpu/scoria/internal/mem"
)

// look is a condition that a submission has copied to its encoding's slot, behind the values. A run
// does not keep the encoding meanwhile, so whoever needs that or its slot first reads the answer for it.
// The engine's monitor guards it.
type look struct {
	from    *encoding // nil once it is answered
	copied  hal.Region
	done    hal.Stamp
	nonzero bool
	err     error
}

// branching is where a run is among the branches of its layout.
type branching struct {
	// undecided is the segment before next, while it is not known where the run goes from there.
	undecided *plan.Branch
	latest    int
	looks     [2]look
	// laps has how many each open loop has made, the innermost last.
	laps []lap
}

type lap struct {
	of    *plan.Branch
	count int
}

// slotBytes is the room of an encoding's slot.
func (p *Program) slotBytes() int64 {
	if p.whole.hasRegions {
		return p.valueBytes + mem.Granule
	}
	return p.valueBytes
}

func (r *Run) lookRegion(e *encoding, size int64) hal.Region {
	return e.slot.Region().Slice(r.program.valueBytes, size)
}

// ask follows the submission of a segment that ends with a look. It needs the engine's monitor.
func (r *Run) ask(e *encoding) {
	b, turns := &r.branching, e.of.Turns
	b.latest = 1 - b.latest
	l := &b.looks[b.latest]
	l.withdraw()
	l.from, l.copied, l.done, e.asked = e, r.lookRegion(e, r.layout.Bindings[turns[len(turns)-1].Step][0].Size), e.done, l
}

func (l *look) withdraw() {
	if l.from != nil {
		l.from.asked = nil
	}
	*l = look{}
}

// answer is for an encoding that the device is done with. After an error the question stays open.
func (e *encoding) answer() error {
	l := e.asked
	if l == nil {
		return nil
	}
	if l.err = l.copied.Invalidate(); l.err == nil {
		l.nonzero, l.from, e.asked = slices.Max(l.copied.Bytes()) != 0, nil, nil
	}
	return l.err
}

// answerBeforeReuse is for an encoding that is taken and idle.
func (e *Engine) answerBeforeReuse(taken *encoding) error {
	e.mu.Lock()
	defer e.unlock()
	return taken.answer()
}

// answerForGood is for an encoding that loses its slot.
func (e *encoding) answerForGood() {
	if e.answer() != nil {
		e.asked.from, e.asked = nil, nil
	}
}

func (r *Run) await(ctx context.Context, l *look) (nonzero bool, err error) {
	e := r.program.engine
	if err := e.driver.Wait(ctx, l.done); err != nil {
		return false, err
	}
	e.mu.Lock()
	defer e.unlock()
	if l.from != nil {
		_ = l.from.answer() // it is in l.err
	}
	return l.nonzero, l.err
}

// decide takes the branch or passes it. After an error it may be called again.
func (r *Run) decide(ctx context.Context) error {
	if err := r.collectTraced(ctx); err != nil {
		return err
	}
	b, decide := &r.branching, r.repeats
	if b.undecided.Laps == 0 {
		decide = r.skips
	}
	taken, err := decide(ctx)
	if err != nil {
		return err
	}
	if taken {
		r.next = b.undecided.To
	}
	b.undecided = nil
	return nil
}

func (r *Run) skips(ctx context.Context) (bool, error) {
	b := &r.branching
	nonzero, err := r.await(ctx, &b.looks[b.latest])
	return nonzero == b.undecided.Negated, err
}

func (r *Run) repeats(ctx context.Context) (again bool, err error) {
	b := &r.branching
	loop := b.undecided
	if len(b.laps) == 0 || b.laps[len(b.laps)-1].of != loop {
		b.laps = append(b.laps, lap{of: loop})
	}
	earlier := &b.laps[len(b.laps)-1].count
	switch {
	case *earlier+1 == loop.Laps:
	case !loop.Lags:
		again, err = r.await(ctx, &b.looks[b.latest])
	case *earlier == 0:
		again = true
	default: // the device works on the last lap meanwhile
		again, err = r.await(ctx, &b.looks[1-b.latest])
	}
	if err != nil {
		return false, err
	}
	if *earlier++; !again {
		b.laps = b.laps[:len(b.laps)-1]
	}
	return again, nil
}

// reset needs the engine's monitor.
func (b *branching) reset() {
	b.looks[0].withdraw()
	b.looks[1].withdraw()
	b.undecided, b.laps = nil, b.laps[:0]
}
