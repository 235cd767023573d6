package run

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/exec/plan"
	"github.com/scoria-gpu/scoria/internal/mem"
	"github.com/scoria-gpu/scoria/internal/mem/residency"
	"github.com/scoria-gpu/scoria/memory"
)

// Large steps move least where operands are used again, as in a product. Small ones leave most of
// the budget to what stays. So a paged program is planned with steps of each of these parts of it.
var stepsInBudget = []int64{3, 12, 48}

// planner makes one plan. It has the program to itself, and holds no lock.
type planner struct {
	*Program
	room      residency.Room
	arguments []int64 // the room of each input's buffer
	slowness  float64
}

// draft is a cut and its layout.
type draft struct {
	*cut
	*plan.Layout
	whole       int64 // what the program would take if it were resident
	largestStep int64
}

// sized is a cut in which a parameter counts as all of its argument's buffer.
func (pl planner) sized(c *cut) *cut {
	sized := *c
	sized.Buffers, sized.Serial, sized.Slowness = slices.Clone(c.Buffers), pl.whole.Serial, pl.slowness
	for i, res := range c.resources {
		if res.role == parameter && pl.arguments != nil {
			sized.Buffers[i].Room = pl.arguments[res.input]
		}
	}
	return &sized
}

func (pl planner) plan(ctx context.Context) (draft, error) {
	whole := pl.sized(pl.whole)
	d := whole.Demand()
	// Under Streaming, what is larger than a chunk passes through if it can be cut.
	if must := pl.room.MustPage(d.Whole) || d.Largest > pl.engine.largestAllocation(); must || pl.room.Chunk() > 0 && d.Largest > pl.room.Chunk() {
		paged, err := pl.cheapestPaged(ctx)
		if paged.whole = d.Whole; err != nil || must || slices.ContainsFunc(paged.Homes, func(h plan.Home) bool { return h.Window.Size > 0 }) {
			return paged, err
		}
	}
	return draft{cut: whole, Layout: whole.Resident(d), whole: d.Whole}, ctx.Err()
}

// limits are those that steps may be cut to when a program cannot simply be resident, the largest first.
func (pl planner) limits() (all []plan.Limit) {
	limit := pl.engine.DeviceLimit()
	within := func(view, step int64) plan.Limit {
		return plan.Limit{View: min(limit.View, view, step), Step: step, Work: limit.Work}
	}
	switch chunk := pl.room.Chunk(); {
	case chunk > 0:
		return []plan.Limit{within(chunk, min(pl.room.Comfortable/4, 3*min(limit.View, chunk)))}
	case !pl.room.Spills():
		return []plan.Limit{limit}
	}
	for _, parts := range stepsInBudget {
		all = append(all, within(math.MaxInt64, pl.capacity()/parts))
	}
	return all
}

// capacity leaves a little for the slack of blocks.
func (pl planner) capacity() int64 { return pl.room.ForPaging - pl.room.ForPaging/100 }

func (pl planner) cheapestPaged(ctx context.Context) (best draft, _ error) {
	var refuse func() error
	leastCost := int64(math.MaxInt64)
	// Plans are compared by the bytes that they move, and a submission counts as a few.
	bytesInSubmission := min(16*units.KiB, pl.room.Budget/1024)
	for _, limit := range pl.limits() {
		c, pieces, err := pl.cutTo(ctx, limit)
		if err != nil {
			refuse = func() error { return pl.engine.memory.BlameRefusal(err) }
			break // smaller steps would only be more
		}
		if !pl.fits(pieces) {
			refuse = func() error { return pl.refuse(c, pieces) }
			continue
		}
		paging := plan.Paging{Segment: limit.Step, Capacity: pl.capacity(), WindowsPass: pl.room.Chunk() > 0}
		if pl.room.StepAtATime() {
			paging = plan.Paging{}
		}
		l := c.Paged(pieces, paging)
		// The first segment's copies overlap nothing.
		if cost := l.Traffic + bytesInSubmission*int64(len(l.Segments)) + l.Need/2; cost < leastCost {
			best, leastCost = draft{cut: c, Layout: l, largestStep: pieces.Largest}, cost
		}
		if mostGain := l.Ring + l.Need; mostGain < leastCost/16 || mostGain < bytesInSubmission*int64(len(l.Segments)) {
			break
		}
	}
	if err := ctx.Err(); err != nil || best.cut != nil {
		return best, err
	}
	return best, refuse()
}

func (pl planner) cutTo(ctx context.Context, limit plan.Limit) (*cut, plan.Pieces, error) {
	steps, err := pl.within(ctx, limit)
	var c *cut
	if err == nil {
		c, err = pl.newCut(steps, limit)
	}
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return nil, plan.Pieces{}, err
	}
	c = pl.sized(c)
	return c, c.Pieces(limit, pl.room.Budget, pl.room.Spills()), ctx.Err()
}

// fits is asked before anything runs, so that no run stops halfway for it.
func (pl planner) fits(pieces plan.Pieces) bool {
	return pieces.Largest <= pl.room.Budget && !slices.ContainsFunc(pieces.Homes, func(h plan.Home) bool { return h.Window.Size > pl.engine.largestAllocation() })
}

func (pl planner) refuse(c *cut, pieces plan.Pieces) error {
	for _, h := range pieces.Homes {
		if limit := pl.engine.largestAllocation(); h.Window.Size > limit {
			return &memory.OutOfMemoryError{
				What: "a step that cannot be split, for its view of " + c.resources[h.Buffer].buffer.String() + ",", Requested: h.Window.Size,
				Limit: "the device's largest allocation", LimitBytes: limit,
			}
		}
	}
	what := "a copy"
	if k := c.recorded[c.Steps[pieces.LargestStep].Origin].Kernel; k != nil {
		what = "kernel " + k.Name()
	}
	return pl.engine.memory.Refuse("the largest step that cannot be split, "+what+",", pieces.Largest, c.needers(pieces))
}

// needers says what takes the room of the largest step.
func (c *cut) needers(pieces plan.Pieces) (all []mem.Holder) {
	if pieces.Largest == 0 {
		return nil
	}
	for _, home := range pieces.HomesOf(pieces.LargestStep) {
		if room := pieces.Room(home); room > 0 {
			all = append(all, c.resources[pieces.Homes[home].Buffer].buffer.Holding(room))
		}
	}
	return all
}

// LargestStep is the least budget in which a program that has not run could, under a room's strategy, and what would take it.
func (p *Program) LargestStep(ctx context.Context, room residency.Room) (int64, []mem.Holder, error) {
	pl := planner{Program: p, room: room}
	var least int64 = math.MaxInt64
	var needers []mem.Holder
	for _, limit := range pl.limits() {
		c, pieces, err := pl.cutTo(ctx, limit)
		if err != nil {
			return 0, nil, err
		}
		if least, needers = pieces.Largest, c.needers(pieces); least <= room.Budget {
			break
		}
	}
	return least, needers, nil
}
