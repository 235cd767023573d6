package pipeline

import (
	"fmt"

	"github.com/scoria-gpu/scoria/internal/base/units"
)

// Plan is how a program runs under the present strategy and budget. Printed, it also lists the steps.
// A step or a submission that a loop repeats counts once, as does one that a condition may skip.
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
	if err := p.engine().CheckMade(); err != nil {
		return Plan{}, err
	}
	d, err := p.engine().Describe()
	return Plan{d.Steps, d.Barriers, d.Submissions, d.ArenaBytes, d.UnaliasedBytes, d.Paged, d.Listing}, err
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
