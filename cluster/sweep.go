package cluster

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/internal/kernel/neighbours"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
)

// sweep passes the data by a batch of queries that stays on the device.
type sweep struct {
	sweepPlan
	scoring   scoring
	device    *scoria.Device
	measuring neighbours.Measuring
	selecting neighbours.Selecting // if there are lanes

	stream   *pipeline.Stream
	pass     *pipeline.Pass
	onDevice *scoria.Buffer[float32] // the batch
	lists    *scoria.Buffer[uint32]  // nil without lanes
	// started is called after each chunk is started, with the rows so far.
	started func(rows int64)
}

func newSweep(device *scoria.Device, data Data, by scoring, plan sweepPlan) (_ *sweep, err error) {
	s := &sweep{sweepPlan: plan, scoring: by, device: device}
	if d := catalog.On(device); !s.findKernels(d) {
		return nil, errNoKernel(d)
	}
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

func (s *sweep) findKernels(d catalog.Device) (found bool) {
	rows, f := int(min(s.rows, s.chunkRows, int64(s.tileRows))), s.scoring.formula
	s.measuring, found = neighbours.FindMeasuring(d, neighbours.Pairs{
		Rows: rows, Queries: s.batch, Columns: s.columns, Formula: int(f), TakesPowers: f == sumPowers || f == runningNorm,
	})
	if found && s.lanes > 0 {
		s.selecting, found = neighbours.FindSelecting(d, s.k, s.laneRows(rows))
	}
	return found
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
	Scale, Power, One                                            float32
}

// recordScores measures some rows of a chunk against the batch. Each query's scores start stride after the last one's.
func (s *sweep) recordScores(r *pipeline.Recorder, chunk memory.View, first, rows int, scores memory.View, stride int) {
	kernel, tile := r.Load(s.measuring.Shader), s.measuring.Tile
	grid := pipeline.Groups(units.DivideUp(rows, tile.Rows), units.DivideUp(s.batch, tile.Queries), 1)
	for column := 0; column < s.columns; column += dispatchColumns {
		const termWork = 3 // a subtraction and a multiply-add
		terms := int64(rows) * int64(s.batch) * int64(min(dispatchColumns, s.columns-column))
		r.Dispatch(kernel, grid.WithWork(termWork*terms), measureParams{
			FirstRow: uint32(first), Rows: uint32(rows), Queries: uint32(s.batch), Columns: uint32(s.columns),
			FirstQuad: uint32(column / 4), EndQuad: uint32(units.DivideUp(min(column+dispatchColumns, s.columns), 4)),
			Stride: uint32(stride), Scale: float32(s.scoring.scale), Power: float32(s.scoring.power), One: 1,
		}, chunk, s.onDevice, scores)
	}
}

type listParams struct{ FirstRow, Rows, Stride, LaneRows, K, Lanes, Queries uint32 }

// recordLists merges a chunk into the lists, through one tile of scores.
func (s *sweep) recordLists(r *pipeline.Recorder, c pipeline.Chunk) {
	stride := units.RoundUp(min(c.Rows, s.tileRows), 4)
	scores := words(s.batch*stride, memory.Scratch, "scores")
	for first := 0; first < c.Rows; first += s.tileRows {
		rows := min(s.tileRows, c.Rows-first)
		s.recordScores(r, c.Input, first, rows, scores, stride)
		r.Dispatch(r.Load(s.selecting.Shader), s.selecting.Grid(s.lanes, s.batch), listParams{
			FirstRow: uint32(first), Rows: uint32(rows), Stride: uint32(stride), LaneRows: uint32(s.laneRows(rows)),
			K: uint32(s.k), Lanes: uint32(s.lanes), Queries: uint32(s.batch),
		}, scores, s.lists, c.FirstRow)
	}
}

// allScores runs a sweep without lanes. It reports each chunk's scores, query after query.
func (s *sweep) allScores(ctx context.Context, receive func(first int64, rows int, scores []float32) error) error {
	var first int64
	return runTested(ctx, s.device, s.pass, writerFunc(func(chunk []byte) error {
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
	if err := runTested(ctx, s.device, s.pass, nil); err != nil {
		return err
	}
	entries = entries[:2*queries*s.lanes*s.k]
	if err := s.lists.Read(ctx, entries); err != nil {
		return err
	}
	merged := shortlist{k: s.k}
	for lanes := range slices.Chunk(entries, 2*s.lanes*s.k) {
		for entry := range slices.Chunk(lanes, 2) {
			if merit := entry[0]; merit > 0 {
				merged.offer(candidate{math.Float32frombits(math.MaxInt32 - merit), int64(^entry[1])})
			}
		}
		if len(merged.kept) < s.k || slices.ContainsFunc(merged.kept, func(c candidate) bool { return c.row >= s.rows }) {
			return impossible("a query's %d nearest are not among the %d rows", s.k, s.rows)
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
