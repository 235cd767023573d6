package run

import (
	"context"
	"fmt"
	"strings"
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
	defer func() {
		e.mu.Lock()
		defer e.unlock()
		l.letGo()
	}()
	d := Description{Steps: len(l.Steps), Submissions: len(l.Segments), Paged: l.Paged}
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
		for n, t := range s.Turns {
			if s.HasBarrierBefore(n) {
				d.Barriers++
				listing.WriteString("  barrier\n")
			}
			fmt.Fprintf(&listing, "    %s\n", l.describe(t.Step))
		}
	}
	d.Listing = listing.String()
	return d, nil
}

func (p *Program) checkOpen() (*reach, error) {
	p.engine.mu.Lock()
	reach, closed := p.reach, p.closed
	if p.engine.unlock(); closed {
		return nil, errProgramClosed
	}
	return reach, p.engine.Err()
}
