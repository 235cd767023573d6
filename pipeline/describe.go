package pipeline

import (
	"fmt"
	"strings"

	"github.com/scoria-gpu/scoria/internal/base/units"
)

// Plan is how a program runs under the present strategy and budget. Printed, it also lists the steps.
type Plan struct {
	Steps       int `json:"steps"`
	Barriers    int `json:"barriers"` // inside submissions
	Submissions int `json:"submissions"`
	// ArenaBytes hold the temporaries, which would take UnaliasedBytes if none shared memory.
	ArenaBytes     int64 `json:"arena_bytes"`
	UnaliasedBytes int64 `json:"unaliased_bytes"`
	// Paged says that buffers come and go while it runs. Its temporaries then use no arena.
	Paged bool `json:"paged"`

	listing string
}

// Plan plans the program as its next run would, and describes the result.
func (p *Program) Plan() (Plan, error) {
	if err := p.checkMade(); err != nil {
		return Plan{}, err
	}
	rt := p.runtime
	rt.mu.Lock()
	defer rt.mu.Unlock()
	if err := p.checkOpen(); err != nil {
		return Plan{}, err
	}
	if err := p.replan(rt.pager.Room(p.uses)); err != nil {
		return Plan{}, err
	}
	plan := Plan{Steps: len(p.steps), Submissions: len(p.layout.segments), Paged: p.layout.paged}
	for _, size := range p.layout.arenaSizes {
		plan.ArenaBytes += size
	}
	for _, res := range p.resources {
		if res.role == temporary {
			plan.UnaliasedBytes += deviceBytes(res.buffer)
		}
	}
	var listing strings.Builder
	for i, s := range p.layout.segments {
		fmt.Fprintf(&listing, "submission %d\n", i+1)
		for n, t := range s.turns {
			if s.hasBarrierBefore(n) {
				plan.Barriers++
				listing.WriteString("  barrier\n")
			}
			fmt.Fprintf(&listing, "    %v\n", p.steps[t.step])
		}
	}
	plan.listing = listing.String()
	return plan, nil
}

// String returns the figures, and the steps of each submission.
func (p Plan) String() string {
	memory := "arena " + units.Format(p.ArenaBytes)
	if p.Paged {
		memory = "paged"
	}
	return fmt.Sprintf("steps %d, barriers %d, submissions %d, %s, unaliased %s\n%s",
		p.Steps, p.Barriers, p.Submissions, memory, units.Format(p.UnaliasedBytes), p.listing)
}

// String describes a step by its label, its kernel, and the buffers that it reads and writes.
func (s step) String() string {
	text := make([]byte, 0, 128)
	if s.label != "" {
		text = append(append(text, s.label...), ": "...)
	}
	text = append(text, s.name()...)
	for _, writes := range []bool{false, true} {
		lead := " reads "
		if writes {
			lead = " writes "
		}
		for _, o := range s.operands {
			if o.writes == writes {
				text, lead = append(append(text, lead...), strings.TrimPrefix(o.Buffer.String(), "the ")...), ", "
			}
		}
	}
	return string(text)
}
