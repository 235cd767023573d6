package pipeline

import (
	"errors"
	"fmt"
	"slices"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/exec/plan"
	"github.com/scoria-gpu/scoria/internal/exec/record"
	"github.com/scoria-gpu/scoria/internal/mem"
)

// Limit is how large one step should be. A step that cannot be made so small may
// exceed it, and runs if the budget and the device allow.
type Limit struct {
	// View bounds the bytes of any one view, and Step those of all together.
	View, Step int64
	// Work bounds the operations declared with [Grid.WithWork], so that no watchdog takes the step for a hang.
	Work int64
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
	r.engine().Split(func(r *record.Recorder, limit plan.Limit) { body((*Recorder)(r), Limit(limit)) })
}

// SplitRows is Split for work whose rows are independent. RowBytes gives the size of
// a row in each operand that has rows, and body records count of them from first on.
// Every first is such that a view from that row is aligned if the operand is.
func (r *Recorder) SplitRows(rows int, rowBytes []int64, body func(r *Recorder, first, count int)) {
	if rows < 0 || len(rowBytes) == 0 || slices.Min(rowBytes) <= 0 || slices.Max(rowBytes) > mem.MaxBufferBytes/int64(max(rows, len(rowBytes))) || body == nil {
		r.Fail(fmt.Errorf("pipeline: SplitRows needs a body, and cannot split %d rows of %v bytes", rows, rowBytes))
	}
	if r.Err() != nil {
		return
	}
	var widest, total int64
	unit := int64(1)
	for _, bytes := range rowBytes {
		widest, total = max(widest, bytes), total+bytes
		for unit*bytes%r.runtime().info().Limits.StorageAlignment != 0 {
			unit *= 2
		}
	}
	r.Split(func(r *Recorder, limit Limit) {
		fitting := min(limit.View/widest, limit.Step/total, int64(rows))
		if fitting < int64(rows) {
			fitting = max(units.RoundDown(fitting, unit), unit)
		}
		if int64(rows)/plan.MaxSteps > fitting {
			r.Fail(plan.ErrTooManySteps)
		}
		for first := int64(0); first < int64(rows) && r.Err() == nil; first += fitting {
			body(r, int(first), int(min(fitting, int64(rows)-first)))
		}
	})
}
