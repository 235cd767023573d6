package pipeline

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/paging"
)

// Limit is how large one step should be. A step that cannot be made so small may
// exceed it, and runs if the budget and the device allow.
type Limit struct {
	// View bounds the bytes of any one view, and Step those of all together.
	View, Step int64
	// Work bounds the operations declared with [Grid.WithWork], so that no watchdog takes the step for a hang.
	Work int64
}

func (l Limit) admits(s step) bool {
	var total int64
	for _, o := range s.operands {
		if total += o.Size; o.Size > l.View {
			return false
		}
	}
	return total <= l.Step && s.work <= l.Work
}

// deviceLimit is what applies whatever the budget.
func (rt *Runtime) deviceLimit() Limit {
	view := min(rt.info.Limits.StorageBindingBytes, rt.info.Limits.AllocationBytes)
	return Limit{View: units.RoundDown(view, paging.Granule), Step: math.MaxInt64, Work: submissionWork(rt.info.Type)}
}

// divisible is the steps from first up to end of a recording, and how to record them again.
type divisible struct {
	first, end int
	label      string
	body       func(*Recorder, Limit)
}

// Split records work that can be cut into smaller steps, which lets its operands exceed
// the budget, the device's binding range and its largest allocation. Body records all
// of the work within a limit, binding only the ranges that each step touches. It is
// called now, and again whenever the program is planned for a lower limit, so it must
// do nothing but record.
func (r *Recorder) Split(body func(*Recorder, Limit)) {
	if body == nil {
		r.Fail(errors.New("pipeline: Split needs a body"))
	}
	if r.Err() != nil {
		return
	}
	first, nested, label := len(r.steps), r.splitting, r.label
	r.splitting = true
	body(r, r.limit)
	if r.splitting = nested; !nested {
		r.divisibles = append(r.divisibles, divisible{first, len(r.steps), label, body})
	}
}

// SplitRows is Split for work whose rows are independent. RowBytes gives the size of
// a row in each operand that has rows, and body records count of them from first on.
// Every first is such that a view from that row is aligned if the operand is.
func (r *Recorder) SplitRows(rows int, rowBytes []int64, body func(r *Recorder, first, count int)) {
	if rows < 0 || len(rowBytes) == 0 || slices.Min(rowBytes) <= 0 || slices.Max(rowBytes) > paging.MaxBufferBytes/int64(max(rows, len(rowBytes))) || body == nil {
		r.Fail(fmt.Errorf("pipeline: SplitRows needs a body, and cannot split %d rows of %v bytes", rows, rowBytes))
	}
	if r.Err() != nil {
		return
	}
	var widest, total int64
	unit := int64(1)
	for _, bytes := range rowBytes {
		widest, total = max(widest, bytes), total+bytes
		for unit*bytes%r.runtime.info.Limits.StorageAlignment != 0 {
			unit *= 2
		}
	}
	r.Split(func(r *Recorder, limit Limit) {
		fitting := min(limit.View/widest, limit.Step/total, int64(rows))
		if fitting < int64(rows) {
			fitting = max(units.RoundDown(fitting, unit), unit)
		}
		if int64(rows)/maxSteps > fitting {
			r.Fail(errTooManySteps)
		}
		for first := int64(0); first < int64(rows) && r.err == nil; first += fitting {
			body(r, int(first), int(min(fitting, int64(rows)-first)))
		}
	})
}

// stepsWithin returns the recording with all that can be cut brought within a limit.
func (r *Recorder) stepsWithin(limit Limit) ([]step, error) {
	recorded, next := r.steps, 0
	// Bodies get this same recorder, because what they captured may belong to it.
	r.steps, r.limit, r.splitting, r.err = nil, limit, true, nil
	defer func() { r.steps, r.err = recorded, errRecordingEnded }()
	for _, d := range r.divisibles {
		if slices.ContainsFunc(recorded[d.first:d.end], func(s step) bool { return !limit.admits(s) }) {
			r.steps, next = append(r.steps, recorded[next:d.first]...), d.end
			r.label = d.label
			d.body(r, limit)
		}
	}
	if r.err != nil {
		return nil, r.err
	}
	return cutTransfers(forwardCopies(append(r.steps, recorded[next:]...)), limit)
}

// cutTransfers splits copies and zeroings.
func cutTransfers(steps []step, limit Limit) ([]step, error) {
	piece := max(units.RoundDown(min(limit.View, limit.Step/2), paging.Granule), paging.Granule)
	cut := make([]step, 0, len(steps))
	for _, s := range steps {
		if s.kernel != nil || limit.admits(s) {
			cut = append(cut, s)
			continue
		}
		if int64(len(cut))+s.operands[0].Size/piece > maxSteps {
			return nil, errTooManySteps
		}
		for at, size := int64(0), s.operands[0].Size; at < size; at += piece {
			part := slices.Clone(s.operands)
			for i, o := range part {
				part[i].Range = o.Section(at, min(piece, size-at))
			}
			cut = append(cut, step{operands: part, label: s.label})
		}
	}
	return cut, nil
}
