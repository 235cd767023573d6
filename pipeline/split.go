package pipeline

import (
	"errors"
	"fmt"
	"slices"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/exec/plan"
	"github.com/scoria-gpu/scoria/internal/exec/record"
	"github.com/scoria-gpu/scoria/internal/mem"
	"github.com/scoria-gpu/scoria/memory"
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
	if r.Fail(checkRows("SplitRows", rows, rowBytes, body != nil)) {
		return
	}
	unit := int64(1)
	for _, bytes := range rowBytes {
		for unit*bytes%r.runtime().info().Limits.StorageAlignment != 0 {
			unit *= 2
		}
	}
	r.splitRows(rows, 0, unit, rowBytes, body)
}

// Part is some of the rows of [Recorder.SplitStencil].
type Part struct {
	// First and Count are the rows to compute.
	First, Count int
	// Before and After count the rows of the halo, which is shorter at the ends of the work.
	Before, After int

	rows int
}

// Rows returns the part's own rows of a view that has all.
func (p Part) Rows(v memory.View) memory.Range { return p.section(v, p.First, p.Count) }

// WithHalo returns those rows and the halo.
func (p Part) WithHalo(v memory.View) memory.Range {
	return p.section(v, p.First-p.Before, p.Before+p.Count+p.After)
}

func (p Part) section(v memory.View, first, count int) memory.Range {
	all, err := memory.RangeOf(v)
	if err != nil || p.rows == 0 || all.Size%int64(p.rows) != 0 {
		return all.Section(0, -1)
	}
	row := all.Size / int64(p.rows)
	return all.Section(int64(first)*row, int64(count)*row)
}

// SplitStencil is SplitRows for work in which a row also reads up to halo rows on either side. A part may be as small
// as one row and start anywhere. It must not write what another part reads.
func (r *Recorder) SplitStencil(rows, halo int, rowBytes []int64, body func(*Recorder, Part)) {
	if halo < 0 {
		r.Fail(fmt.Errorf("pipeline: SplitStencil cannot have a halo of %d rows", halo))
	}
	if r.Fail(checkRows("SplitStencil", rows, rowBytes, body != nil)) {
		return
	}
	r.splitRows(rows, min(halo, rows), 1, rowBytes, func(r *Recorder, first, count int) {
		body(r, Part{first, count, min(halo, first), min(halo, rows-first-count), rows})
	})
}

func checkRows(call string, rows int, rowBytes []int64, hasBody bool) error {
	if rows < 0 || len(rowBytes) == 0 || slices.Min(rowBytes) <= 0 || slices.Max(rowBytes) > mem.MaxBufferBytes/int64(max(rows, len(rowBytes))) || !hasBody {
		return fmt.Errorf("pipeline: %s needs a body, and cannot split %d rows of %v bytes", call, rows, rowBytes)
	}
	return nil
}

// splitRows makes parts of a multiple of some unit of rows.
func (r *Recorder) splitRows(rows, halo int, unit int64, rowBytes []int64, body func(r *Recorder, first, count int)) {
	var widest, total int64
	for _, bytes := range rowBytes {
		widest, total = max(widest, bytes), total+bytes
	}
	r.Split(func(r *Recorder, limit Limit) {
		fitting := min(limit.View/widest, limit.Step/total, int64(rows))
		if fitting < int64(rows) {
			fitting = max(units.RoundDown(max(fitting-2*int64(halo), 0), unit), unit)
		}
		if int64(rows)/plan.MaxSteps > fitting {
			r.Fail(plan.ErrTooManySteps)
		}
		for first := int64(0); first < int64(rows) && r.Err() == nil; first += fitting {
			body(r, int(first), int(min(fitting, int64(rows)-first)))
		}
	})
}
