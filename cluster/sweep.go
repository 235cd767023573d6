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

// inFlight is how many chunks a sweep has under way: one is read while one is measured.
const inFlight = 2

// sweep is the buffers and programs with which one device measures chunks against a batch of queries.
type sweep struct {
	sweepPlan
	device    *scoria.Device
	measuring neighbours.Measuring
	selecting neighbours.Selecting // if there are lanes

	programs map[int64]*chunkProgram // by rows
	firstRow pipeline.Binding[uint64]
	// The buffers are made when they are first needed.
	queriesBuffer, lists *memory.Buffer
	// inputs take turns at the chunks that the device does not keep, and outputs at the scores, if there are no lanes.
	inputs, outputs [inFlight]*memory.Buffer
	uploaded        uint64 // the id of the batch
}

type chunkProgram struct {
	*pipeline.Program
	input, output *memory.Buffer // placeholders
}

func newSweep(device *scoria.Device, plan sweepPlan) (*sweep, error) {
	s := &sweep{sweepPlan: plan, device: device, programs: map[int64]*chunkProgram{}, firstRow: pipeline.NewBinding[uint64]("first row")}
	if d := catalog.On(device); !s.findKernels(d) {
		return nil, errNoKernel(d)
	}
	return s, nil
}

func (s *sweep) findKernels(d catalog.Device) (found bool) {
	rows, f := int(min(s.rows, s.chunkRows, int64(s.tileRows))), s.formula
	s.measuring, found = neighbours.FindMeasuring(d, neighbours.Pairs{
		Rows: rows, Queries: s.batch, Columns: s.columns, Formula: int(f), TakesPowers: f == sumPowers || f == runningNorm,
	})
	if found && s.lanes > 0 {
		s.selecting, found = neighbours.FindSelecting(d, s.k, s.laneRows(rows), f == negatedProduct)
	}
	return found
}

func (s *sweep) close() (err error) {
	for _, program := range s.programs {
		err = errors.Join(err, program.Close())
	}
	for _, b := range slices.Concat([]*memory.Buffer{s.queriesBuffer, s.lists}, s.inputs[:], s.outputs[:]) {
		if b != nil {
			err = errors.Join(err, b.Close())
		}
	}
	return err
}

func (s *sweep) need(b **memory.Buffer, size int64, o memory.BufferOptions) (err error) {
	if *b == nil {
		*b, err = s.device.Memory().NewBuffer(size, o)
	}
	return err
}

// upload pads the queries to whole quads. After a short batch, the rest keep their old values, and are ignored.
func (s *sweep) upload(ctx context.Context, b *batch) error {
	if s.uploaded == b.id {
		return nil
	}
	s.uploaded = 0
	if err := s.need(&s.queriesBuffer, s.queriesBytes(), memory.BufferOptions{Label: "queries"}); err != nil {
		return err
	}
	queries := b.values
	if width := units.RoundUp(s.columns, 4); width > s.columns {
		queries = make([]float32, b.count*width)
		for q := range b.count {
			copy(queries[q*width:], b.query(q))
		}
	}
	if err := s.queriesBuffer.Write(ctx, 0, units.Cast[byte](queries)); err != nil {
		return err
	}
	s.uploaded = b.id
	return nil
}

func (s *sweep) clearLists(ctx context.Context) error {
	if err := s.need(&s.lists, s.listsBytes(), memory.BufferOptions{Label: "neighbours"}); err != nil {
		return err
	}
	return s.lists.Write(ctx, 0, make([]byte, s.listsBytes()))
}

// send brings a chunk that the device does not keep. Its buffer is Persistent, so that kept blocks, which cost no download, are spilled first.
func (s *sweep) send(ctx context.Context, data Data, chunk span, turn int) (memory.Range, error) {
	input, size := &s.inputs[turn%inFlight], chunk.rows*data.rowBytes()
	options := memory.BufferOptions{Usage: memory.Persistent, Label: "rows on their way", Uninitialized: true, HostWriteOnly: true}
	if err := s.need(input, s.cutRows*data.rowBytes(), options); err != nil {
		return memory.Range{}, err
	}
	return (*input).Range().Section(0, size), (*input).WriteFrom(ctx, 0, data.section(chunk), size)
}

// start measures a chunk, into the lists or else into the output of its turn.
func (s *sweep) start(ctx context.Context, input memory.Range, chunk span, turn int) (pipeline.Pending, error) {
	p, err := s.program(chunk.rows)
	if err != nil {
		return pipeline.Pending{}, err
	}
	if s.lanes > 0 {
		return p.Start(ctx, pipeline.Bind(p.input, input), s.firstRow.With(uint64(chunk.first)))
	}
	output := &s.outputs[turn%inFlight]
	if err := s.need(output, s.scoresBytes(), memory.BufferOptions{Usage: memory.Persistent, Label: "scores"}); err != nil {
		return pipeline.Pending{}, err
	}
	return p.Start(ctx, pipeline.Bind(p.input, input), pipeline.Bind(p.output, (*output).Range().Section(0, p.output.Size())))
}

func (s *sweep) program(rows int64) (_ *chunkProgram, err error) {
	if p := s.programs[rows]; p != nil {
		return p, nil
	}
	p := &chunkProgram{input: words(int(rows)*s.columns, memory.Weights, "chunk")}
	p.Program, err = s.device.Record(func(r *pipeline.Recorder) {
		if s.lanes > 0 {
			s.recordLists(r, p.input, int(rows))
			return
		}
		p.output = words(int(rows)*s.batch, memory.Persistent, "scores")
		s.recordScores(r, p.input, 0, int(rows), p.output, int(rows))
	})
	if err != nil {
		return nil, err
	}
	s.programs[rows] = p
	return p, nil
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
			Stride: uint32(stride), Scale: float32(s.scale), Power: float32(s.power), One: 1,
		}, chunk, s.queriesBuffer, scores)
	}
}

type listParams struct{ FirstRow, Rows, Stride, LaneRows, K, Lanes, Queries uint32 }

// recordLists merges a chunk into the lists, through one tile of scores.
func (s *sweep) recordLists(r *pipeline.Recorder, chunk memory.View, chunkRows int) {
	stride := units.RoundUp(min(chunkRows, s.tileRows), 4)
	scores := words(s.batch*stride, memory.Scratch, "scores")
	for first := 0; first < chunkRows; first += s.tileRows {
		rows := min(s.tileRows, chunkRows-first)
		s.recordScores(r, chunk, first, rows, scores, stride)
		r.Dispatch(r.Load(s.selecting.Shader), s.selecting.Grid(s.lanes, s.batch), listParams{
			FirstRow: uint32(first), Rows: uint32(rows), Stride: uint32(stride), LaneRows: uint32(s.laneRows(rows)),
			K: uint32(s.k), Lanes: uint32(s.lanes), Queries: uint32(s.batch),
		}, scores, s.lists, s.firstRow)
	}
}

// readLists offers what the lists hold to a shortlist for each of the batch's first queries.
func (s *sweep) readLists(ctx context.Context, into *shortlists) error {
	entries := make([]uint32, 2*len(into.byQuery)*s.lanes*s.k)
	if err := s.lists.Read(ctx, 0, units.Cast[byte](entries)); err != nil {
		return err
	}
	into.mu.Lock()
	defer into.mu.Unlock()
	for q := range into.byQuery {
		for entry := range slices.Chunk(entries[2*q*s.lanes*s.k:][:2*s.lanes*s.k], 2) {
			if merit := entry[0]; merit > 0 {
				into.byQuery[q].offer(candidate{s.scoreOf(merit), int64(^entry[1])})
			}
		}
	}
	return nil
}

// scoreOf undoes the merits of shaders/neighbours_lists.glsl.
func (s *sweep) scoreOf(merit uint32) float32 {
	if s.formula == negatedProduct && merit > math.MaxInt32 {
		return math.Float32frombits(merit)
	}
	return math.Float32frombits(math.MaxInt32 - merit)
}
