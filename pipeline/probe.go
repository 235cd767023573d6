package pipeline

import (
	"context"

	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/paging"
	"github.com/scoria-gpu/scoria/memory"
)

type noWork struct{}

func (noWork) Submit(_ context.Context, after hal.Stamp) (hal.Stamp, error) { return after, nil }

// probe takes the room of a new layout's largest segment once. A driver that gives less than
// it reports then refuses while the program can still be planned again, and not halfway through.
func (p *Program) probe(ctx context.Context) error {
	rt := p.runtime
	var uses []paging.Use[*memory.Buffer]
	for rest := p.layout.unproven; rest > 0; rest -= rt.largestAllocation() {
		b, err := rt.memory.NewBuffer(min(rest, rt.largestAllocation()), memory.BufferOptions{Usage: memory.Scratch, Label: "a step"})
		if err != nil {
			return err
		}
		defer discard(b)
		uses = append(uses, paging.Use[*memory.Buffer]{Buffer: b})
	}
	if len(uses) > 0 {
		if _, err := rt.pager.Submit(ctx, uses, noWork{}); err != nil {
			return err
		}
	}
	p.layout.unproven = 0
	return nil
}
