package pipeline

import (
	"cmp"
	"context"
	"io"
	"slices"

	"github.com/scoria-gpu/scoria/internal/base/crew"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/mem"
	"github.com/scoria-gpu/scoria/memory"
)

const (
	// chunksForDevice is how many chunks a stream has for each device at least, so that their shares can follow their speeds.
	chunksForDevice = 8
	// Output waits for its turn in the host's memory: for each device, waitingBytes in leastAhead to mostAhead chunks.
	waitingBytes, leastAhead, mostAhead = 128 * units.MiB, 4, 32
)

// runShared deals the chunks to several devices.
func (p *Pass) runShared(ctx context.Context, out io.Writer, args []Arg) (started bool, err error) {
	s, c := p.stream, crew.Of(p.stream)
	if s.rows.Count == 0 {
		return false, nil
	}
	if err := s.cutAlike(ctx, c); err != nil {
		return false, err
	}
	jobs := crew.Jobs{Count: units.DivideUp(s.rows.Count, s.dealtRows), Held: s.holdings()}
	var waiting [][]byte
	if out != nil && p.outputBytes > 0 {
		jobs.Ahead = int64(len(s.lanes)) * min(max(waitingBytes/(s.dealtRows*p.outputBytes), leastAhead), mostAhead)
		waiting = make([][]byte, jobs.Ahead)
	}
	jobs.Deliver = func(job int64) error {
		first, end := s.dealt(job)
		if waiting != nil {
			if _, err := out.Write(waiting[job%jobs.Ahead][:(end-first)*p.outputBytes]); err != nil {
				return err
			}
		}
		if s.options.Progress != nil {
			s.options.Progress(end)
		}
		return p.check()
	}
	runs := make([]passRun, len(s.lanes))
	for i, l := range s.lanes {
		runs[i] = passRun{Pass: p, lane: l, args: s.argsFor(l, args), mostRows: s.dealtRows}
		if waiting != nil {
			runs[i].out = waitingWriter{p, waiting}
		}
	}
	err = c.Deal(ctx, jobs, func(ctx context.Context, h *crew.Hand) error {
		r := &runs[h.Member]
		err := r.play(ctx, h)
		h.Stateful = r.wroteState
		return err
	})
	return slices.ContainsFunc(runs, func(r passRun) bool { return r.anyStarted }), err
}

// play keeps one chunk queued behind the one that the device works on. With more, a slow device would hoard them.
func (r *passRun) play(ctx context.Context, h *crew.Hand) error {
	var previous int64
	for hasPrevious := false; ; {
		job, ok := h.Next()
		turn := r.turn
		var err error
		if ok {
			first, end := r.stream.dealt(job)
			if err = r.startRows(ctx, first, end); err == nil {
				err = r.await(ctx, turn)
			}
		} else if hasPrevious {
			err = r.finish(ctx)
		}
		if err != nil || !ok && !hasPrevious {
			return err
		}
		if hasPrevious {
			first, end := r.stream.dealt(previous)
			h.Done(previous, end-first)
		}
		previous, hasPrevious = job, ok
	}
}

// dealt returns the rows of a job.
func (s *Stream) dealt(job int64) (first, end int64) {
	first = job * s.dealtRows
	return first, first + min(s.dealtRows, s.rows.Count-first)
}

// cutAlike gives all devices the largest chunk that suits each, so that any can take any. One whose
// room shrinks during a run cuts what it is dealt into smaller chunks of its own.
func (s *Stream) cutAlike(ctx context.Context, c *crew.Crew) error {
	outdated := s.dealtRows == 0
	for _, l := range s.lanes {
		if c.IsLost(l.device) {
			l.release()
		} else if room := l.runtime.room(); l.outgrows(room) || l.hasMuchMore(room) {
			outdated = true
		}
	}
	if !outdated {
		return nil
	}
	s.dealtRows = 0
	rows := max(units.DivideUp(s.rows.Count, chunksForDevice*int64(len(s.lanes))), fewRows, 2*s.options.Halo)
	rows = min(rows, max(waitingBytes/leastAhead/max(s.widestOutput(), 1), 1))
	for _, anew := range []bool{true, false} {
		err := c.Each(ctx, func(ctx context.Context, device int) error {
			if l := s.lanes[device]; anew || l.chunkRows > rows {
				return l.chooseChunks(ctx, rows)
			}
			return nil
		})
		if err != nil {
			return err
		}
		for _, l := range s.lanes {
			rows = min(rows, cmp.Or(l.chunkRows, rows))
		}
	}
	s.dealtRows = rows
	return nil
}

// holdings gives each kept chunk to the device that ran it last. While some chunk is on no device,
// the other copies are freed to make room for it.
func (s *Stream) holdings() [][]int64 {
	type holder struct{ device, lastRun int64 }
	holders := map[int64]holder{}
	for _, l := range s.lanes {
		for first, chunk := range l.kept {
			if job := first / s.dealtRows; chunk.lastRun > holders[job].lastRun {
				holders[job] = holder{int64(l.device), chunk.lastRun}
			}
		}
	}
	held := make([][]int64, len(s.lanes))
	for job, h := range holders {
		held[h.device] = append(held[h.device], job)
	}
	isShort := int64(len(holders)) < units.DivideUp(s.rows.Count, s.dealtRows)
	for _, l := range s.lanes {
		slices.Sort(held[l.device])
		for at := len(l.keptOrder) - 1; at >= 0 && isShort; at-- {
			if holders[l.keptOrder[at]/s.dealtRows].device != int64(l.device) {
				l.drop(at)
			}
		}
	}
	return held
}

// argsFor leaves out the arguments that bind the buffers of the stream's other devices.
func (s *Stream) argsFor(l *lane, args []Arg) []Arg {
	return slices.DeleteFunc(slices.Clone(args), func(a Arg) bool {
		view, err := memory.RangeOf(a.arg.View)
		return err == nil && slices.ContainsFunc(s.lanes, func(other *lane) bool {
			return other != l && (*mem.Buffer)(view.Buffer).IsOn(other.runtime.engine().Memory())
		})
	})
}

// waitingWriter leaves the output of each job in its slot, until it is that job's turn.
type waitingWriter struct {
	*Pass
	slots [][]byte
}

func (w waitingWriter) place(first, size int64) []byte {
	rows := w.stream.dealtRows
	slot := &w.slots[first/rows%int64(len(w.slots))]
	if *slot == nil {
		*slot = make([]byte, rows*w.outputBytes)
	}
	return (*slot)[first%rows*w.outputBytes:][:size]
}

func (waitingWriter) write() error { return nil }
