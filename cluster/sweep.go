package cluster

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/units"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/vk"
)

// sweep passes the data by a batch of queries that stays on the device.
type sweep struct {
	sweepPlan
	scoring  scoring
	device   *scoria.Device
	dataRows int64

	stream   *pipeline.Stream
	pass     *pipeline.Pass
	onDevice *scoria.Buffer[float32] // the batch
	lists    *scoria.Buffer[uint32]  // nil without lanes
	// started is called after each chunk is started, with the rows so far.
	started func(rows int64)
}

func newSweep(device *scoria.Device, data Data, by scoring, plan sweepPlan) (_ *sweep, err error) {
	s := &sweep{sweepPlan: plan, scoring: by, device: device, dataRows: data.Rows}
	if s.stream, err = data.stream(device, plan.chunkRows, func(rows int64) { s.started(rows) }); err != nil {
		return nil, err
	}
	if s.onDevice, err = scoria.New[float32](device, s.batch*units.RoundUp(s.columns, 4), scoria.WithLabel("queries")); err != nil {
		return nil, errors.Join(err, s.stream.Close())
	}
	if s.lanes == 0 {
		s.pass = s.stream.NewPass(4*int64(s.batch), func(r *pipeline.Recorder, c pipeline.Chunk) {
			s.recordScores(r, c.Input, 0, c.Rows, c.Output, c.Rows)
		})
		return s, nil
	}
	if s.lists, err = scoria.New[uint32](device, 2*s.batch*s.lanes*s.k, scoria.WithLabel("neighbours")); err != nil {
		return nil, errors.Join(err, s.close())
	}
	s.pass = s.stream.NewPass(0, s.recordLists)
	return s, nil
}

func (s *sweep) close() error {
	err := errors.Join(s.stream.Close(), s.onDevice.Close())
	if s.lists != nil {
		err = errors.Join(err, s.lists.Close())
	}
	return err
}

// upload pads the queries to whole quads. After a short batch, the rest keep their old values, and are ignored.
func (s *sweep) upload(ctx context.Context, queries []float32) error {
	if width := units.RoundUp(s.columns, 4); width > s.columns {
		padded := make([]float32, len(queries)/s.columns*width)
		for q := range len(padded) / width {
			copy(padded[q*width:], queries[q*s.columns:][:s.columns])
		}
		queries = padded
	}
	return s.onDevice.Write(ctx, queries)
}

type measureParams struct {
	FirstRow, Rows, Queries, Columns, FirstQuad, EndQuad, Stride uint32
	Scale, Power                                                 float32
}

// recordScores measures some rows of a chunk against the batch. Each query's scores start stride after the last one's.
func (s *sweep) recordScores(r *pipeline.Recorder, chunk memory.View, first, rows int, scores memory.View, stride int) {
	myRows, myQueries := s.threadTile(s.scoring.formula)
	isStaged := r.Info().Type != vk.Software
	kernel := load(r, "neighbours_measure", uint32(s.scoring.formula), truth(s.columns%4 == 0), uint32(myRows), uint32(myQueries), truth(isStaged))
	tileQueries := measureThreads / (measureTileRows / myRows) * myQueries
	grid := pipeline.Groups(units.DivideUp(rows, measureTileRows), units.DivideUp(s.batch, tileQueries), 1)
	for column := 0; column < s.columns; column += dispatchColumns {
		const termWork = 3 // a subtraction and a multiply-add
		terms := int64(rows) * int64(s.batch) * int64(min(dispatchColumns, s.columns-column))
		r.Dispatch(kernel, grid.WithWork(termWork*terms), measureParams{
			FirstRow: uint32(first), Rows: uint32(rows), Queries: uint32(s.batch), Columns: uint32(s.columns),
			FirstQuad: uint32(column / 4), EndQuad: uint32(units.DivideUp(min(column+dispatchColumns, s.columns), 4)),
			Stride: uint32(stride), Scale: float32(s.scoring.scale), Power: float32(s.scoring.power),
		}, chunk, s.onDevice, scores)
	}
}

// recordLists merges a chunk into the lists, through one tile of scores.
func (s *sweep) recordLists(r *pipeline.Recorder, c pipeline.Chunk) {
	stride := units.RoundUp(min(c.Rows, s.tileRows), 4)
	scores := words(s.batch*stride, memory.Scratch, "scores")
	for first := 0; first < c.Rows; first += s.tileRows {
		rows := min(s.tileRows, c.Rows-first)
		s.recordScores(r, c.Input, first, rows, scores, stride)
		laneRows := units.RoundUp(units.DivideUp(rows, s.lanes), 4)
		params := struct{ FirstRow, Rows, Stride, LaneRows, K uint32 }{uint32(first), uint32(rows), uint32(stride), uint32(laneRows), uint32(s.k)}
		r.Dispatch(load(r, "neighbours_select"), pipeline.Groups(s.lanes, s.batch, 1), params, scores, s.lists, c.FirstRow)
	}
}

// allScores runs a sweep without lanes. It reports each chunk's scores, query after query.
func (s *sweep) allScores(ctx context.Context, receive func(first int64, rows int, scores []float32) error) error {
	var first int64
	return s.pass.Run(ctx, writerFunc(func(chunk []byte) error {
		if err := suspectUniform(ctx, s.device, units.Cast[uint32](chunk)); err != nil {
			return err
		}
		rows := len(chunk) / 4 / s.batch
		first += int64(rows)
		return receive(first-int64(rows), rows, units.Cast[float32](chunk))
	}))
}

// best reports the k best rows for each of the batch's first queries in turn.
func (s *sweep) best(ctx context.Context, queries int, receive func([]candidate) error) error {
	if s.lanes == 0 {
		return s.bestOnHost(ctx, queries, receive)
	}
	entries := make([]uint32, s.lists.Len())
	if err := s.lists.Write(ctx, entries); err != nil {
		return err
	}
	if err := s.pass.Run(ctx, nil); err != nil {
		return err
	}
	entries = entries[:2*queries*s.lanes*s.k]
	if err := s.lists.Read(ctx, entries); err != nil {
		return err
	}
	if err := suspectUniform(ctx, s.device, entries); err != nil {
		return err
	}
	merged := shortlist{k: s.k}
	for lanes := range slices.Chunk(entries, 2*s.lanes*s.k) {
		for entry := range slices.Chunk(lanes, 2) {
			if merit := entry[0]; merit > 0 {
				merged.offer(candidate{math.Float32frombits(math.MaxInt32 - merit), int64(^entry[1])})
			}
		}
		if len(merged.kept) < s.k || slices.ContainsFunc(merged.kept, func(c candidate) bool { return c.row >= s.dataRows }) {
			return impossible("a query's %d nearest are not among the %d rows", s.k, s.dataRows)
		}
		if err := receive(merged.take()); err != nil {
			return err
		}
	}
	return nil
}

func (s *sweep) bestOnHost(ctx context.Context, queries int, receive func([]candidate) error) error {
	lists := slices.Repeat([]shortlist{{k: s.k}}, queries)
	err := s.allScores(ctx, func(first int64, rows int, scores []float32) error {
		for q := range lists {
			for i, score := range scores[q*rows:][:rows] {
				lists[q].offer(candidate{score, first + int64(i)})
			}
		}
		return nil
	})
	for q := 0; q < queries && err == nil; q++ {
		if err = ctx.Err(); err == nil {
			err = receive(lists[q].take())
		}
	}
	return err
}
