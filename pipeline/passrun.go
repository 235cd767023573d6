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
	"github.com/scoria-gpu/scoria/internal/base/crew"
	"github.com/scoria-gpu/scoria/internal/exec/run"
	"github.com/scoria-gpu/scoria/internal/mem/transfer"
	"github.com/scoria-gpu/scoria/memory"
)

// chunksInFlight keeps the device busy, and bounds what it still has to do after a cancellation.
const chunksInFlight = 4

// passRun is what one device does in one run of a pass.
type passRun struct {
	*Pass
	lane *lane
	out  chunkWriter // nil drops the output
	args []Arg
	// mostRows bounds a chunk, and progress, if set, hears of the end of each that is started.
	mostRows int64
	progress func(rows int64)

	turn    int
	started [chunksInFlight]Pending // by turn
	// refused says that the last chunk found no room, and that none of it ran.
	refused                bool
	anyStarted, wroteState bool
	// unread is the last chunk's output. It is read once the next chunk is under way.
	unread      memory.Range
	unreadFirst int64
}

// chunkWriter takes the output of chunks.
type chunkWriter interface {
	// place returns where the output of the rows from first is to be read to, and write follows once it is there.
	place(first, size int64) []byte
	write() error
}

// directWriter passes each chunk on at once.
type directWriter struct {
	out   io.Writer
	bytes []byte
}

func (w *directWriter) place(_, size int64) []byte {
	w.bytes = slices.Grow(w.bytes[:0], int(size))[:size]
	return w.bytes
}

func (w *directWriter) write() error {
	_, err := w.out.Write(w.bytes)
	return err
}

// runAlone is for a stream with one device.
func (p *Pass) runAlone(ctx context.Context, out io.Writer, args []Arg) (started bool, err error) {
	s := p.stream
	r := passRun{Pass: p, lane: s.lanes[0], args: args, mostRows: s.rows.Count, progress: s.options.Progress}
	if out != nil {
		r.out = &directWriter{out: out}
	}
	if err = r.startRows(ctx, 0, s.rows.Count); err == nil {
		err = r.finish(ctx)
	}
	if c := crew.Of(s); c != nil && err == nil {
		c.Count(0, s.rows.Count)
	}
	return r.anyStarted, err
}

// timed takes the times of work only if they are asked for.
func (s *Stream) timed(work func() error) (times Times, err error) {
	if s.options.Report == nil {
		return times, work()
	}
	var busy [transfer.Activities]atomic.Int64
	var stops []func()
	start := clock.Now()
	for _, l := range s.lanes {
		if l.runtime.Err() == nil {
			stops = append(stops, l.runtime.engine().Memory().Observe(func(a transfer.Activity, start, end time.Time) { busy[a].Add(int64(end.Sub(start))) }))
		}
	}
	defer func() {
		for _, stop := range stops {
			stop()
		}
		total, of := clock.Since(start), func(a transfer.Activity) time.Duration { return time.Duration(busy[a].Load()) }
		times = Times{
			Total: total, Reading: of(transfer.Reading), Uploading: of(transfer.Uploading), Computing: of(transfer.Computing),
			Downloading: of(transfer.Downloading), Stalled: max(total*time.Duration(len(stops))-of(transfer.Computing), 0),
		}
	}()
	return times, work()
}

// startRows starts the rows from first up to end, in as many chunks as the device needs for them.
func (r *passRun) startRows(ctx context.Context, first, end int64) error {
	l := r.lane
	for first < end {
		if err := r.check(); err != nil { // a callback may have closed the stream
			return err
		}
		if room := l.runtime.room(); l.outgrows(room) || first == 0 && l.hasMuchMore(room) {
			if err := r.deliver(ctx); err != nil {
				return err
			}
			if err := l.chooseChunks(ctx, r.mostRows); err != nil {
				return err
			}
		}
		rows := min(l.chunkRows, end-first)
		if err := r.start(ctx, first, rows); r.refused && rows > 1 {
			// The driver gives less than it reports, or the budget has just dropped.
			if err := r.deliver(ctx); err != nil {
				return err
			}
			if err := l.chooseChunks(ctx, (rows+1)/2); err != nil {
				return err
			}
			continue
		} else if err != nil {
			return err
		}
		if first += rows; r.progress != nil {
			r.progress(first)
		}
	}
	return nil
}

func (r *passRun) finish(ctx context.Context) error {
	if err := r.deliver(ctx); err != nil {
		return err
	}
	return r.await(ctx, r.turn)
}

// await waits for all chunks up to a turn, since a kernel may have failed in any.
func (r *passRun) await(ctx context.Context, last int) error {
	for turn := max(r.turn-chunksInFlight+1, 0); turn <= last; turn++ {
		if err := r.started[turn%chunksInFlight].Wait(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (r *passRun) start(ctx context.Context, first, rows int64) (err error) {
	l, shape := r.lane, r.stream.shapeAt(first, rows)
	r.refused = false
	var program *chunkProgram
	if err := run.Insist(ctx, func() error { program, err = l.programFor(ctx, r.Pass, shape); return err }); err != nil {
		return err
	}
	r.turn++
	pending := &r.started[r.turn%chunksInFlight]
	if err := pending.Wait(ctx); err != nil {
		return err
	}
	var input *memory.Buffer
	if err := run.Insist(ctx, func() error { input, err = l.load(ctx, first, shape, r.turn); return err }); err != nil {
		return err
	}
	c := program.chunk
	args := append([]Arg{Bind(c.Input.Buffer, input.Range().Section(0, c.Input.Size)), c.FirstRow.With(uint64(first))}, r.args...)
	var output memory.Range
	if r.outputBytes > 0 {
		var buffer *memory.Buffer
		if err := run.Insist(ctx, func() error { buffer, err = l.outputBuffer(r.turn); return err }); err != nil {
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
	r.wroteState = r.wroteState || pending.run.Started && program.writesState(r.args)
	if r.anyStarted = r.anyStarted || pending.run.Started; err != nil {
		_, full := errors.AsType[*memory.OutOfMemoryError](err)
		r.refused = full && !pending.run.Started && l.room.Spills()
		return err
	}
	err = r.deliver(ctx)
	r.unread, r.unreadFirst = output, first
	return err
}

func (r *passRun) deliver(ctx context.Context) error {
	unread := r.unread
	if r.unread = (memory.Range{}); unread.Buffer == nil || r.out == nil {
		return nil
	}
	bytes := r.out.place(r.unreadFirst, unread.Size)
	if err := run.Insist(ctx, func() error { return unread.Buffer.Read(ctx, 0, bytes) }); err != nil {
		return err
	}
	return cmp.Or(r.out.write(), r.check())
}
