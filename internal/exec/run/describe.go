package run

import (
	"context"
	"fmt"
	"strings"

	"github.com/scoria-gpu/scoria/internal/exec/plan"
)

// Description mirrors pipeline.Plan.
type Description struct {
	Steps, Barriers, Submissions int
	ArenaBytes, UnaliasedBytes   int64
	Paged                        bool
	Listing                      string
}

// Describe plans the program as its next run would.
func (p *Program) Describe() (Description, error) {
	e := p.engine
	reach, err := p.checkOpen()
	if err != nil {
		return Description{}, err
	}
	l, err := p.useLayout(context.Background(), e.memory.Room(reach.touches), nil)
	if err != nil {
		return Description{}, err
	}
	defer l.lockAndLetGo()
	d := Description{Steps: l.CountSteps(), Submissions: len(l.Segments), Paged: l.Paged}
	for _, size := range l.ArenaSizes {
		d.ArenaBytes += size
	}
	counted := make([]bool, len(l.Buffers))
	for _, s := range l.Steps {
		for _, a := range s.Accesses {
			if b := l.Buffers[a.Buffer]; b.Temporary && !counted[a.Buffer] {
				d.UnaliasedBytes, counted[a.Buffer] = d.UnaliasedBytes+b.Room, true
			}
		}
	}
	var listing strings.Builder
	for i, s := range l.Segments {
		fmt.Fprintf(&listing, "submission %d\n", i+1)
		for n := range s.Turns {
			if s.HasBarrierBefore(n) {
				d.Barriers++
			}
		}
		l.list(&listing, &s)
	}
	d.Listing = listing.String()
	return d, nil
}

// list names each step of a segment once, however many iterations that holds.
func (c *cut) list(to *strings.Builder, s *plan.Segment) {
	times := map[int]int{}
	for _, t := range s.Turns {
		times[t.Step]++
	}
	for n, t := range s.Turns {
		if times[t.Step] == 0 {
			continue
		}
		if s.HasBarrierBefore(n) {
			to.WriteString("  barrier\n")
		}
		if fmt.Fprintf(to, "    %s", c.describe(t.Step)); times[t.Step] > 1 {
			fmt.Fprintf(to, " (%d times)", times[t.Step])
		}
		to.WriteByte('\n')
		delete(times, t.Step)
	}
	switch b := s.Branch; {
	case b == nil:
	case b.Laps > 0:
		fmt.Fprintf(to, "  unless that is zero, back to submission %d, for at most %d laps\n", b.To+1, b.Laps)
	case b.Negated:
		fmt.Fprintf(to, "  unless that is zero, on past submission %d\n", b.To)
	default:
		fmt.Fprintf(to, "  if that is zero, on past submission %d\n", b.To)
	}
}

func (p *Program) checkOpen() (*reach, error) {
	p.engine.mu.Lock()
	reach, closed := p.reach, p.closed
	if p.engine.unlock(); closed {
		return nil, errProgramClosed
	}
	return reach, p.engine.Err()
}
