package pipeline

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"github.com/scoria-gpu/scoria/internal/base/clock"
	"github.com/scoria-gpu/scoria/internal/exec/run"
	"github.com/scoria-gpu/scoria/internal/mem/transfer"
	"github.com/scoria-gpu/scoria/memory"
)

// chunksInFlight keeps the device busy, and bounds what it still has to do after a cancellation.
const chunksInFlight = 4

// passRun is one run of a pass.
type passRun struct {
	*Pass
	out     io.Writer
	args    []Arg
	turn    int
	started [chunksInFlight]Pending // by turn
	// refused says that the last chunk found no room, and that none of it ran.
	refused    bool
	anyStarted bool
	// unread is the last chunk's output. It is read once the next chunk is under way.
	unread memory.Range
	bytes  []byte
}

// timed takes the times only if they are asked for.
func (r *passRun) timed(ctx context.Context) (times Times, err error) {
	if r.stream.options.Report == nil {
		return times, r.all(ctx)
	}
	var busy [transfer.Activities]atomic.Int64
	start := clock.Now()
	stop := r.stream.runtime.engine().Memory().Observe(func(a transfer.Activity, start, end time.Time) { busy[a].Add(int64(end.Sub(start))) })
	defer func() {
		stop()
		total, of := clock.Since(start), func(a transfer.Activity) time.Duration { return time.Duration(busy[a].Load()) }
		times = Times{
			Total: total, Reading: of(transfer.Reading), Uploading: of(transfer.Uploading), Computing: of(transfer.Computing),
			Downloading: of(transfer.Downloading), Stalled: max(total-of(transfer.Computing), 0),
		}
	}()
	return times, r.all(ctx)
}

func (r *passRun) all(ctx context.Context) error {
	s := r.stream
	for first := int64(0); first < s.rows.Count; {
		if err := r.check(); err != nil { // a callback may have closed the stream
			return err
		}
		if room := s.runtime.room(); s.outgrows(room) || first == 0 && s.hasMuchMore(room) {
			if err := r.deliver(ctx); err != nil {
				return err
			}
			if err := s.chooseChunks(ctx, s.rows.Count); err != nil {
				return err
			}
		}
		rows := min(s.chunkRows, s.rows.Count-first)
		if err := r.start(ctx, first, rows); r.refused && rows > 1 {
			// The driver gives less than it reports, or the budget has just dropped.
			if err := r.deliver(ctx); err != nil {
				return err
			}
			if err := s.chooseChunks(ctx, (rows+1)/2); err != nil {
				return err
			}
			continue
		} else if err != nil {
			return err
		}
		if first += rows; s.options.Progress != nil {
			s.options.Progress(first)
		}
	}
	if err := r.deliver(ctx); err != nil {
		return err
	}
	for later := range chunksInFlight { // a kernel may have failed in any
		if err := r.started[(r.turn+1+later)%chunksInFlight].Wait(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (r *passRun) start(ctx context.Context, first, rows int64) (err error) {
	s, shape := r.stream, r.stream.shapeAt(first, rows)
	r.refused = false
	var program *chunkProgram
	if err := run.Insist(ctx, func() error { program, err = r.programFor(ctx, shape); return err }); err != nil {
		return err
	}
	r.turn++
	pending := &r.started[r.turn%chunksInFlight]
	if err := pending.Wait(ctx); err != nil {
		return err
	}
	var input *memory.Buffer
	if err := run.Insist(ctx, func() error { input, err = s.load(ctx, first, shape, r.turn); return err }); err != nil {
		return err
	}
	c := program.chunk
	args := append([]Arg{Bind(c.Input.Buffer, input.Range().Section(0, c.Input.Size)), c.FirstRow.With(uint64(first))}, r.args...)
	var output memory.Range
	if r.outputBytes > 0 {
		var buffer *memory.Buffer
		if err := run.Insist(ctx, func() error { buffer, err = s.outputBuffer(r.turn); return err }); err != nil {
			return err
		}
		if output = buffer.Range().Section(0, c.Output.Size); buffer == r.unread.Buffer {
			if err := r.deliver(ctx); err != nil {
				return err
			}
		}
		args = append(args, Bind(c.Output.Buffer, buffer.Range().Section(0, c.Output.Buffer.Size())))
	}
	err = run.Insist(ctx, func() error { *pending, err = program.begin(ctx, args, false); return err })
	if r.anyStarted = r.anyStarted || pending.run.Started; err != nil {
		_, full := errors.AsType[*memory.OutOfMemoryError](err)
		r.refused = full && !pending.run.Started && s.room.Spills()
		return err
	}
	err = r.deliver(ctx)
	r.unread = output
	return err
}

func (r *passRun) deliver(ctx context.Context) error {
	unread := r.unread
	if r.unread = (memory.Range{}); unread.Buffer == nil || r.out == nil {
		return nil
	}
	r.bytes = slices.Grow(r.bytes[:0], int(unread.Size))[:unread.Size]
	if err := run.Insist(ctx, func() error { return unread.Buffer.Read(ctx, 0, r.bytes) }); err != nil {
		return err
	}
	_, err := r.out.Write(r.bytes)
	return cmp.Or(err, r.check())
}
