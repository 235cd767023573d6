package record

import (
	"context"
	"slices"

	"github.com/scoria-gpu/scoria/internal/exec/plan"
	"github.com/scoria-gpu/scoria/internal/exec/run"
)

func admits(l plan.Limit, s *run.Step) bool {
	var total int64
	for _, o := range s.Operands {
		if total += o.Size; o.Size > l.View {
			return false
		}
	}
	return total <= l.Step && s.Work <= l.Work
}

// divisible is the steps from first up to end of a recording, and how to record them again.
type divisible struct {
	first, end int
	title      title
	body       func(*Recorder, plan.Limit)
}

// Split records work that can be cut into smaller steps.
func (r *Recorder) Split(body func(*Recorder, plan.Limit)) {
	if r.Err() != nil {
		return
	}
	first, nested, title := len(r.steps), r.splitting, r.title
	r.splitting = true
	body(r, r.limit)
	if r.splitting = nested; !nested {
		r.divisibles = append(r.divisibles, divisible{first, len(r.steps), title, body})
	}
}

// stepsWithin returns the recording with all that can be cut brought within a limit.
func (r *Recorder) stepsWithin(ctx context.Context, limit plan.Limit) ([]run.Step, error) {
	recorded, next := r.steps, 0
	// Bodies get this same recorder, because what they captured may belong to it.
	r.steps, r.limit, r.splitting, r.isRecordingAgain, r.err, r.ctx = nil, limit, true, true, nil, ctx
	defer func() { r.steps, r.err, r.ctx = recorded, errRecordingEnded, nil }()
	for _, d := range r.divisibles {
		if slices.ContainsFunc(recorded[d.first:d.end], func(s run.Step) bool { return !admits(limit, &s) }) && !r.Fail(ctx.Err()) {
			r.steps, next = append(r.steps, recorded[next:d.first]...), d.end
			r.title = d.title
			d.body(r, limit)
		}
	}
	return append(r.steps, recorded[next:]...), r.err
}
