package transfer

import (
	"context"

	"github.com/scoria-gpu/scoria/internal/base/clock"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/mem/tile"
)

const (
	// A smaller copy waits for company, and goes on the compute queue: a semaphore
	// between the queues would cost more than the copy.
	largeCopy = 256 * units.KiB
	maxBatch  = 256
	// maxBatchesInFlight is how far a caller that never waits may run ahead of a queue.
	maxBatchesInFlight = 256
)

// Place is memory that the device can reach, and the history of its use.
type Place struct {
	hal.Region
	History *History
}

// Slice returns a part of the place.
func (p Place) Slice(offset, size int64) Place { return Place{p.Region.Slice(offset, size), p.History} }

// operation is a copy or, with no source, a zeroing.
type operation struct {
	dst, src     hal.Region
	pieces       []hal.Piece // if not all of the regions
	afterBarrier bool
}

// batch is kept as data until it is submitted, so that a failed submission loses nothing and is tried again.
type batch struct {
	queue      hal.Queue
	operations []operation
	after      hal.Stamp
}

type recording struct {
	commands hal.Commands
	done     hal.Stamp
}

func queueFor(bytes int64) hal.Queue {
	if bytes >= largeCopy {
		return hal.Transfer
	}
	return hal.Compute
}

// Copy promises a copy between places of one size, and returns when it will be done.
func (e *Engine) Copy(dst, src Place) hal.Stamp { return e.enqueue(queueFor(src.Size), dst, src, nil) }

// Zero promises the zeroing of whole words.
func (e *Engine) Zero(dst Place) { e.enqueue(hal.Compute, dst, Place{}, nil) }

// Pack promises a copy of a tile of src to the start of dst.
func (e *Engine) Pack(dst, src Place, t tile.Tile) {
	e.enqueue(queueFor(t.Size), dst, src, piecesOf(t, func(packed, offset, size int64) hal.Piece { return hal.Piece{Dst: packed, Src: offset, Size: size} }))
}

// Unpack promises the opposite copy, to a tile of dst.
func (e *Engine) Unpack(dst, src Place, t tile.Tile) {
	e.enqueue(queueFor(t.Size), dst, src, piecesOf(t, func(packed, offset, size int64) hal.Piece { return hal.Piece{Dst: offset, Src: packed, Size: size} }))
}

func piecesOf(t tile.Tile, piece func(packed, offset, size int64) hal.Piece) []hal.Piece {
	pieces, packed := make([]hal.Piece, 0, t.Size/t.Run()), int64(0)
	for offset, size := range t.Runs(0, t.Size) {
		pieces, packed = append(pieces, piece(packed, offset, size)), packed+size
	}
	return pieces
}

// enqueue orders an operation behind the uses of its places that it conflicts with. A place may have no history.
func (e *Engine) enqueue(queue hal.Queue, dst, src Place, pieces []hal.Piece) (done hal.Stamp) {
	if dst.IsImage() || src.IsImage() { // a copy engine takes only coarse boxes of one
		queue = hal.Compute
	}
	if last := len(e.batches) - 1; last < 0 || e.batches[last].queue != queue || len(e.batches[last].operations) == maxBatch {
		_ = e.Flush() // if that fails, the next flush tries again and reports it
		e.openBatch(queue)
	}
	b := &e.batches[len(e.batches)-1]
	done[queue] = e.promised[queue]
	var after hal.Stamp
	if dst.History != nil {
		after = dst.History.Used
	}
	if src.History != nil {
		after = after.Join(src.History.Written)
		src.History.Note(false, done)
	}
	if dst.History != nil {
		dst.History.Note(true, done)
	}
	b.operations = append(b.operations, operation{dst.Region, src.Region, pieces, after[queue] == done[queue]})
	if b.after = b.after.Join(after); queue == hal.Transfer {
		_ = e.Flush() // starts the copy early
	}
	return done
}

// openBatch reuses the list of an earlier batch, so that a steady loop allocates nothing.
func (e *Engine) openBatch(queue hal.Queue) {
	var spare []operation
	if n := len(e.batches); n < cap(e.batches) {
		spare = e.batches[:n+1][n].operations[:0]
	}
	e.batches = append(e.batches, batch{queue: queue, operations: spare})
	e.promised[queue]++
}

// Flush submits all that was promised.
func (e *Engine) Flush() error {
	for len(e.batches) > 0 {
		b := e.batches[0]
		if err := e.submit(b); err != nil {
			return err
		}
		clear(b.operations)
		last := copy(e.batches, e.batches[1:])
		e.batches[last], e.batches = b, e.batches[:last]
	}
	return nil
}

func (e *Engine) submit(b batch) error {
	r, err := e.idleRecording(b.queue)
	if err != nil {
		return err
	}
	if err := b.record(r.commands); err != nil {
		return err
	}
	start := clock.Now()
	if r.done, err = e.driver.Submit(r.commands, b.after); err != nil {
		return err
	}
	e.submitted = e.submitted.Join(r.done)
	// The last operation stands for the batch, because a large one always ends it.
	activity := Uploading
	if last := b.operations[len(b.operations)-1]; last.src.Block != nil && last.dst.Block.Readable() {
		activity = Downloading
	}
	e.watch(b.queue, activity, start, b.after, r.done)
	return nil
}

// idleRecording moves the oldest recording to the end if it has run, and else adds one.
func (e *Engine) idleRecording(queue hal.Queue) (*recording, error) {
	all := e.recordings[queue]
	if len(all) > 0 && e.driver.Passed(all[0].done) {
		oldest := all[0]
		all[copy(all, all[1:])] = oldest
	} else {
		commands, err := e.driver.NewCommands(queue)
		if err != nil {
			return nil, err
		}
		all = append(all, recording{commands: commands})
		e.recordings[queue] = all
	}
	return &all[len(all)-1], nil
}

// Pace holds back a caller that has run far ahead of the device, so that command buffers do not pile up.
func (e *Engine) Pace(ctx context.Context) error {
	for queue := range e.recordings {
		if all := e.recordings[queue]; len(all) >= maxBatchesInFlight && !e.driver.Passed(all[0].done) {
			if err := e.Wait(ctx, all[0].done); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *batch) record(commands hal.Commands) error {
	if err := commands.Begin(); err != nil {
		return err
	}
	for _, op := range b.operations {
		if op.afterBarrier {
			commands.Barrier()
		}
		switch {
		case op.src.Block == nil:
			commands.Zero(op.dst)
		case op.pieces != nil:
			commands.CopyPieces(op.dst, op.src, op.pieces)
		default:
			commands.Copy(op.dst, op.src)
		}
	}
	return commands.End()
}
