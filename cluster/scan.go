package cluster

import (
	"cmp"
	"context"
	"errors"

	"github.com/scoria-gpu/scoria/internal/base/crew"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/kernel/neighbours"
	"github.com/scoria-gpu/scoria/memory"
)

// scan takes all the rows of an index past one batch of queries. Its devices take turns at the chunks.
//
// The caller's callbacks run on the caller's goroutine, and no device waits for them while it has a sweep.
// So a callback may be slow, or search the same index, and hold up nobody.
type scan struct {
	index *Index
	data  Data
	batch *batch

	layout  layout
	reserve int64
	plans   []sweepPlan // by device
	// common is one of those, for what they agree on.
	common sweepPlan
	// progress is told the rows that are done.
	progress func(rows int64)
}

// eachScan calls run for each batch of the queries. K is zero if run wants all the scores.
func (x *Index) eachScan(ctx context.Context, c *contents, queries Data, k int, run func(*scan) error) (err error) {
	if err := c.checkFits(queries, "queries"); err != nil || c.data.Rows == 0 {
		return err
	}
	want := demand{rows: c.data.Rows, queries: queries.Rows, columns: c.data.Columns, k: k, arithmetic: c.scoring.arithmetic}
	var reported float64
	for first := int64(0); first < queries.Rows; {
		s, err := x.newScan(c, want)
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		count := min(int64(s.common.batch), queries.Rows-first)
		if s.batch, err = c.readBatch(queries, first, count); err != nil {
			return err
		}
		s.progress = func(rows int64) {
			// A scan that starts again reports nothing twice.
			if done := (float64(first) + float64(count)*float64(rows)/float64(c.data.Rows)) / float64(queries.Rows); x.progress != nil && done > reported {
				reported = done
				x.progress(done)
			}
		}
		if err = run(s); err == nil {
			first += count
		} else if !errors.As(err, new(outgrown)) {
			return err
		} else if again, _ := x.newScan(c, want); again == nil || again.reserve >= s.reserve {
			return err
		}
	}
	return nil
}

// outgrown is a lack of memory in a scan that has handed out nothing, and so can start again if the budget has fallen.
type outgrown struct{ error }

func (o outgrown) Unwrap() error { return o.error }

func (x *Index) newScan(c *contents, want demand) (*scan, error) {
	working := x.crew.Working()
	if err := x.crew.Err(); err != nil {
		return nil, err
	}
	s := &scan{index: x, data: c.data, plans: make([]sweepPlan, len(x.sweeps))}
	var kept int64
	s.layout, s.reserve, kept = x.shelves.arrange(c, working, func(device int) int64 { return x.sweeps[device].size() })
	cutRows := min(s.layout.blockRows, want.rows)
	for _, device := range working {
		s.plans[device] = planSweep(x.sweeps[device].device.Info(), want, 2*s.reserve)
		if most := s.plans[device].chunkRows; most < cutRows {
			cutRows = units.RoundDown(most, neighbours.MostTileRows) // which aligns a chunk within its block
		}
	}
	for _, device := range working {
		s.plans[device].cutRows, s.plans[device].streams = cutRows, c.data.Rows*c.data.rowBytes() > kept
		s.common = s.plans[device]
	}
	x.chunkRows.Store(cutRows)
	return s, nil
}

// deal has each chunk measured, and then calls done with it, in order. At most ahead chunks wait for that, unless it is zero.
func (s *scan) deal(ctx context.Context, ahead int64, to receiver, done func(number int64, chunk span) error) error {
	cutRows := s.common.cutRows
	jobs := crew.Jobs{Count: s.layout.chunks(cutRows), Ahead: ahead, Held: s.index.shelves.held(s.layout, cutRows), Deliver: func(number int64) error {
		chunk, _ := s.layout.chunk(number, cutRows)
		if err := cmp.Or(ctx.Err(), s.index.crew.Err()); err != nil {
			return err
		}
		if err := done(number, chunk); err != nil {
			return err
		}
		s.progress(chunk.end())
		return nil
	}}
	return s.index.crew.Deal(ctx, jobs, func(ctx context.Context, hand *crew.Hand) error {
		for number, ok := hand.Next(); ok; number, ok = hand.Next() {
			if err := (&stint{scan: s, hand: hand, to: to}).run(ctx, number); err != nil {
				return err
			}
		}
		return nil
	})
}

// allScores reports each chunk's scores, query after query.
func (s *scan) allScores(ctx context.Context, receive func(chunk span, scores []float32) error) error {
	slots := make([][]float32, (inFlight+1)*len(s.plans))
	slotOf := func(number int64) *[]float32 { return &slots[number%int64(len(slots))] }
	return s.deal(ctx, int64(len(slots)), receiver{scores: slotOf}, func(number int64, chunk span) error {
		return receive(chunk, *slotOf(number))
	})
}

// best returns a shortlist for each query.
func (s *scan) best(ctx context.Context) (_ []shortlist, err error) {
	var lists *shortlists
	err = s.index.crew.Again(func() error {
		if lists = newShortlists(s.batch.count, s.common.k); s.common.lanes > 0 {
			return s.deal(ctx, 0, receiver{lists: lists}, func(int64, span) error { return nil })
		}
		return s.allScores(ctx, func(chunk span, scores []float32) error {
			for q := range lists.byQuery {
				for i, score := range scores[q*int(chunk.rows):][:chunk.rows] {
					lists.byQuery[q].offer(candidate{score, chunk.first + int64(i)})
				}
			}
			return nil
		})
	})
	if _, isFull := errors.AsType[*memory.OutOfMemoryError](err); isFull {
		return nil, outgrown{err}
	}
	return lists.byQuery, err
}
