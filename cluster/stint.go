package cluster

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/scoria-gpu/scoria/internal/base/crew"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/vk"
)

// receiver is where the results of a scan go: the lists if it has lanes, and otherwise a place for each chunk's scores.
type receiver struct {
	lists  *shortlists
	scores func(number int64) *[]float32
}

// stint is one device's work on a scan for as long as there are chunks to be had without waiting.
type stint struct {
	*scan
	hand  *crew.Hand
	to    receiver
	sweep *sweep
}

// started is a chunk that is under way.
type started struct {
	pipeline.Pending
	number int64
	chunk  span
	turn   int
}

// run always leaves one chunk unfinished while it asks for the next, so that it is never made to wait.
func (t *stint) run(ctx context.Context, number int64) (err error) {
	pool := t.index.sweeps[t.hand.Member]
	// As in Shard.run, a driver that only compiles still gets a chunk.
	verdict := pool.device.Runtime().SelfTest(ctx)
	if verdict != nil && !errors.Is(verdict, vk.ErrWrongResults) {
		return verdict
	}
	if t.sweep, err = pool.borrow(ctx, t.plans[t.hand.Member], t.reserve); err != nil {
		return err
	}
	defer pool.giveBack(t.sweep)
	if err := t.sweep.upload(ctx, t.batch); err != nil {
		return err
	}
	if err := t.clearLists(ctx); err != nil {
		return err
	}
	last, err := t.start(ctx, number, 0)
	if err != nil || verdict != nil {
		return cmp.Or(err, last.Wait(ctx), verdict)
	}
	for number, ok := t.hand.Next(); ok; number, ok = t.hand.Next() {
		if last, err = t.follow(ctx, last, number); err != nil {
			return err
		}
	}
	if err := cmp.Or(ctx.Err(), t.readLists(ctx)); err != nil {
		return err
	}
	return t.finish(ctx, last)
}

// follow starts a chunk, and then finishes the one before.
func (t *stint) follow(ctx context.Context, last started, number int64) (started, error) {
	if number < last.number { // a list settles ties by meeting its rows in order
		if err := t.readLists(ctx); err != nil {
			return started{}, err
		}
		if err := t.clearLists(ctx); err != nil {
			return started{}, err
		}
	}
	var next started
	if err := insist(ctx, func() (err error) { next, err = t.start(ctx, number, last.turn+1); return err }); err != nil {
		return started{}, err
	}
	return next, t.finish(ctx, last)
}

func (t *stint) clearLists(ctx context.Context) error {
	if t.to.lists == nil {
		return nil
	}
	t.hand.Stateful = true
	return t.sweep.clearLists(ctx)
}

func (t *stint) readLists(ctx context.Context) error {
	if t.to.lists == nil {
		return nil
	}
	return t.sweep.readLists(ctx, t.to.lists)
}

func (t *stint) start(ctx context.Context, number int64, turn int) (s started, err error) {
	chunk, block := t.layout.chunk(number, t.sweep.cutRows)
	kept, err := t.index.shelves.borrow(t.hand.Member, t.data, block)
	if err != nil {
		return s, err
	}
	var input memory.Range
	if kept != nil {
		defer t.index.shelves.giveBack(kept)
		input = kept.Range().Section((chunk.first-block.first)*t.data.rowBytes(), chunk.rows*t.data.rowBytes())
	} else if input, err = t.sweep.send(ctx, t.data, chunk, turn); err != nil {
		return s, err
	}
	pending, err := t.sweep.start(ctx, input, chunk, turn)
	return started{pending, number, chunk, turn}, err
}

func (t *stint) finish(ctx context.Context, s started) error {
	if err := s.Wait(ctx); err != nil {
		return err
	}
	if t.to.scores != nil {
		scores, count := t.to.scores(s.number), t.batch.count*int(s.chunk.rows)
		*scores = slices.Grow((*scores)[:0], count)[:count]
		if err := insist(ctx, func() error { return t.sweep.outputs[s.turn%inFlight].Read(ctx, 0, units.Cast[byte](*scores)) }); err != nil {
			return err
		}
	}
	t.hand.Done(s.number, s.chunk.rows*int64(t.batch.count))
	return nil
}

// insist keeps a passing fault of the driver from ending a long scan, as a stream does.
func insist(ctx context.Context, try func() error) (err error) {
	for tries := range 4 {
		time.Sleep(time.Duration(tries) * time.Millisecond)
		err = try()
		if mayPass := errors.Is(err, vk.ErrOutOfMemory) || errors.Is(err, vk.ErrDriverFailed); !mayPass || errors.Is(err, pipeline.ErrPartlyRun) || ctx.Err() != nil {
			break
		}
	}
	return err
}
