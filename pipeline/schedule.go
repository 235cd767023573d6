package pipeline

import (
	"slices"

	"github.com/scoria-gpu/scoria/internal/exec/plan"
)

// turn is a step's place in the order of execution.
type turn struct{ step, level int }

// levels gives each of some steps its level. One barrier stands between levels.
func (p *Program) levels(accesses []plan.Step) []int {
	if !p.serial {
		return plan.Levels(accesses)
	}
	levels := make([]int, len(accesses))
	for i := range levels {
		levels[i] = i
	}
	return levels
}

// schedule orders the steps from first up to end level by level, and cuts them into short submissions.
func (p *Program) schedule(accesses []plan.Step, first, end int, places []place) (segments []*segment) {
	var turns []turn
	for i, level := range p.levels(accesses[first:end]) {
		turns = append(turns, turn{first + i, level})
	}
	slices.SortStableFunc(turns, func(a, b turn) int { return a.level - b.level })
	shares := make([]float64, len(turns))
	for i, t := range turns {
		shares[i] = p.shareOfSubmission(p.steps[t.step])
	}
	for _, count := range plan.Batches(shares) {
		segments, turns = append(segments, p.newSegment(accesses, turns[:count], places)), turns[count:]
	}
	return segments
}
