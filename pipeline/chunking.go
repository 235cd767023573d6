package pipeline

import (
	"context"
	"fmt"
	"math"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/mem"
	"github.com/scoria-gpu/scoria/internal/mem/residency"
	"github.com/scoria-gpu/scoria/memory"
)

const (
	largestChunk = 256 * units.MiB
	// smallChunk is for the strategy whose point is a small peak.
	smallChunk = 4 * units.MiB
	// chunksInBudget keeps the ring a small part of the budget, and leaves the rest for chunks that stay.
	chunksInBudget = 24
	// One chunk is read while one is copied and one is computed on.
	inputRing, outputRing = 3, 2
	// fewRows is the least for which a ring is worth more than a larger chunk.
	fewRows = 64
)

// chunking is how a stream is cut for one budget.
type chunking struct {
	chunkRows int64
	// working is the device memory that a run needs beside the chunks that it keeps, and ring is the input ring's part of it.
	working, ring int64
}

// chunkCost is the device memory that the passes need for one chunk size.
type chunkCost struct {
	input, output int64 // one of each
	// whole counts one input and one output, the arenas and the buffers that the bodies name.
	whole, arenas, largestStep int64
	needers                    []mem.Holder // of the largest step
}

func (s *Stream) widestOutput() (bytes int64) {
	for _, p := range s.allPasses() {
		bytes = max(bytes, p.outputBytes)
	}
	return bytes
}

// cost records every pass for a chunk size, which allocates nothing, and compiles only what a body asks statistics of.
func (l *lane) cost(ctx context.Context, rows int64, room residency.Room) (chunkCost, error) {
	c := chunkCost{
		input:  units.RoundUp(l.widestShape(rows).inputRows()*l.rows.Bytes, mem.Granule),
		output: units.RoundUp(rows*l.widestOutput(), mem.Granule),
	}
	for _, p := range l.allPasses() {
		program, err := p.record(l, l.widestShape(rows))
		if err != nil {
			return c, err
		}
		d := program.engine().Resident().Demand()
		largestStep, needers := d.Whole, []mem.Holder(nil)
		if room.MustPage(d.Whole) {
			if largestStep, needers, err = program.engine().LargestStep(ctx, room); err != nil {
				return c, err
			}
		}
		// A narrower pass writes to the same ring, whose buffers are resident whole.
		var slack int64
		if output := program.chunk.Output.Buffer; output.Size() > 0 {
			slack = c.output - units.RoundUp(output.Size(), mem.Granule)
		}
		if largestStep+slack > c.largestStep {
			c.needers = needers
		}
		c.whole, c.arenas, c.largestStep = max(c.whole, d.Whole+slack), max(c.arenas, d.Arenas), max(c.largestStep, largestStep+slack)
	}
	return c, nil
}

func (s *Stream) bytes() int64 { return s.rows.Count * s.rows.Bytes }

// bytesInChunks is what all chunks of some rows take at most, with their halos.
func (s *Stream) bytesInChunks(rows int64) int64 {
	return addTimes(s.bytes(), 2*s.options.Halo*s.rows.Bytes, max(units.DivideUp(s.rows.Count, rows)-1, 0))
}

func (l *lane) outgrows(room residency.Room) bool {
	return l.chunkRows == 0 || !room.PagesLike(l.room) || room.Spills() && l.working > room.Budget
}

// hasMuchMore says that cutting afresh, which costs the kept chunks, is worth it.
func (l *lane) hasMuchMore(room residency.Room) bool {
	return room.Spills() && room.Budget/2 >= l.room.Budget
}

// mostRows is the largest chunk that the strategy, the device and the caller allow.
func (l *lane) mostRows(room residency.Room) int64 {
	bytes := int64(largestChunk)
	switch {
	case room.Chunk() > 0:
		bytes = room.Chunk()
	case room.StepAtATime():
		bytes = smallChunk
	case room.Spills() && l.bytes() > room.Comfortable/2:
		bytes = min(bytes, room.Budget/chunksInBudget)
	}
	limits := l.runtime.info().Limits
	bindable := min(limits.StorageBindingBytes, limits.AllocationBytes) / max(l.rows.Bytes, l.widestOutput())
	rows := min(bytes/l.rows.Bytes, bindable, l.rows.Count)
	if halos := 2 * l.options.Halo; rows < l.rows.Count { // a chunk that is mostly halo reads much for little
		rows = min(max(rows-halos, halos), bindable-halos, l.rows.Count)
	}
	if l.options.MaxChunkRows > 0 {
		rows = min(rows, l.options.MaxChunkRows)
	}
	return max(rows, 1)
}

// chooseChunks halves the chunk until it fits with its rings, or failing that, until it fits at all.
func (l *lane) chooseChunks(ctx context.Context, atMost int64) error {
	l.release()
	room := l.runtime.room()
	l.room = room
	most := min(l.mostRows(room), atMost)
	var atAll chunking
	for rows := most; ; rows = (rows + 1) / 2 {
		c, err := l.cost(ctx, rows, room)
		if err != nil && rows > 1 && ctx.Err() == nil {
			continue // a grid or a temporary may be within the device's limits for fewer rows
		} else if err != nil {
			return err
		}
		ring := inputRing * c.input
		working := c.whole - c.input + ring + (outputRing-1)*c.output
		need, what := c.largestStep, fmt.Sprintf("the largest step, even for a chunk of one row of %s,", units.Format(l.rows.Bytes))
		switch {
		case !room.Spills():
			// Buffers that the bodies name are resident already.
			need, what = l.bytesInChunks(rows)+c.arenas+outputRing*c.output, "the stream's data"
			if need <= (room.Budget-room.Live)/8*7 || rows <= fewRows && need <= room.Budget-room.Live {
				return l.adopt(chunking{chunkRows: rows}, 1, outputRing)
			}
		case !room.StepAtATime() && working <= room.Comfortable && rows >= min(most, fewRows):
			return l.adopt(chunking{rows, working, ring}, inputRing, outputRing)
		case atAll.chunkRows == 0 && need <= room.Budget:
			atAll = chunking{chunkRows: rows, working: need}
		}
		if atAll.chunkRows > 0 && (room.StepAtATime() || rows <= fewRows) {
			return l.adopt(atAll, 1, 1)
		}
		if rows == 1 {
			return l.runtime.engine().Memory().Refuse(what, need, c.needers)
		}
	}
}

func (l *lane) adopt(c chunking, inputs, outputs int) error {
	l.chunking, l.inputs, l.outputs = c, make([]*memory.Buffer, inputs), make([]*memory.Buffer, outputs)
	return nil
}

// keepAllowance is how many bytes of chunks may stay on the device between runs.
func (l *lane) keepAllowance(room residency.Room) int64 {
	switch {
	case !room.Spills():
		return math.MaxInt64
	case room.Chunk() > 0 || l.ring == 0:
		return 0
	}
	free := room.Comfortable - l.room.Live - l.working
	if all := l.bytesInChunks(l.chunkRows); all <= free+l.ring { // then the ring is never made
		return all
	}
	return max(free, 0)
}
