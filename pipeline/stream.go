package pipeline

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/scoria-gpu/scoria/internal/base/crew"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/mem"
)

// Rows is data for a stream: Count rows of Bytes each, back to back.
type Rows struct {
	// Source is read by several goroutines at once. It must not change or call the device while the stream is open.
	Source       io.ReaderAt
	Count, Bytes int64

	err      error
	elements reflect.Type // if known
}

// RowsOf views a slice as rows of the given number of elements, without a copy.
// NewStream refuses the result if they are not whole rows.
func RowsOf[T any](values []T, perRow int) Rows {
	rows := Rows{Source: bytes.NewReader(units.CastPlain[byte](values)), Bytes: int64(perRow) * units.SizeOf[T]()}
	if err := units.CheckPlain(reflect.TypeFor[T]()); err != nil {
		rows.err = fmt.Errorf("pipeline: the rows: %w", err)
	} else if perRow <= 0 || len(values)%perRow != 0 {
		rows.err = fmt.Errorf("pipeline: %d elements are not whole rows of %d", len(values), perRow)
	} else {
		rows.Count, rows.elements = int64(len(values)/perRow), reflect.TypeFor[T]()
	}
	return rows
}

// SliceWriter returns a writer that fills a slice from its start, for a pass's output.
func SliceWriter[T any](values []T) io.Writer {
	return &sliceWriter{units.CastPlain[byte](values), units.CheckPlain(reflect.TypeFor[T]())}
}

type sliceWriter struct {
	rest []byte
	err  error // of the slice's type
}

func (w *sliceWriter) Write(p []byte) (int, error) {
	if w.err != nil {
		return 0, fmt.Errorf("pipeline: the slice for the output: %w", w.err)
	}
	n := copy(w.rest, p)
	if w.rest = w.rest[n:]; n < len(p) {
		return n, fmt.Errorf("pipeline: the slice is too short for the output: %w", io.ErrShortWrite)
	}
	return n, nil
}

// StreamOptions are optional settings of a stream.
type StreamOptions struct {
	// MaxChunkRows bounds a chunk. The strategy, the budget and the device may make it smaller still.
	MaxChunkRows int64
	// Halo is how many rows on either side of a chunk its Input also has, for stencils.
	Halo int64
	// Progress is called after each chunk is started, or on several devices finished, with the rows so far in this run.
	Progress func(rows int64)
	// Report is called after each run that succeeds. Asking for it costs a little time.
	Report func(Times)
}

// Times say where a run's time went. The parts overlap, so they do not add up to
// Total. They are taken on the host, and include other goroutines' work on the device.
// Those of several devices are added together.
type Times struct {
	Total time.Duration
	// Reading is the host's time in the source, and the next three are the device's.
	Reading, Uploading, Computing, Downloading time.Duration
	// Stalled is the time in which no kernel ran.
	Stalled time.Duration
}

// Stream runs recorded passes over data of any size, a chunk of whole rows at a
// time. The chunks that the strategy has room for stay on the device from one
// pass to the next; the others go through a ring, where reading, copying and
// computing overlap. A stream is for one goroutine at a time. One from a
// scoria.Group shares its chunks among several devices.
type Stream struct {
	seat    //nolint:unused // has the crew of a group's stream
	maker   *Runtime
	rows    Rows
	options StreamOptions
	lanes   []*lane // by device

	mu     sync.Mutex // guards the next four
	passes []*Pass
	// While a pass is running, it does the release that Close or a new pass asks for.
	closed, running, outdated bool

	runs int64
	// dealtRows is the size of the chunks that several devices take turns at.
	dealtRows int64
}

type seat = crew.Seat //nolint:unused // package crew reaches it through a promoted method

// NewStream returns a stream over rows. It reads nothing yet.
func (rt *Runtime) NewStream(rows Rows, options StreamOptions) (*Stream, error) {
	switch err := rt.Err(); {
	case err != nil:
		return nil, err
	case rows.err != nil:
		return nil, rows.err
	case rows.Source == nil:
		return nil, errors.New("pipeline: the stream has no source")
	case rows.Count < 0 || rows.Bytes <= 0 || rows.Bytes > mem.MaxBufferBytes || rows.Count > math.MaxInt64/rows.Bytes:
		return nil, fmt.Errorf("pipeline: a stream cannot have %d rows of %d bytes", rows.Count, rows.Bytes)
	case options.MaxChunkRows < 0:
		return nil, fmt.Errorf("pipeline: a chunk cannot have %d rows", options.MaxChunkRows)
	case options.Halo < 0:
		return nil, fmt.Errorf("pipeline: a halo cannot have %d rows", options.Halo)
	}
	options.Halo = min(options.Halo, rows.Count)
	return &Stream{maker: rt, rows: rows, options: options}, nil
}

// chunkShape is the rows of a chunk and of its halo.
type chunkShape struct{ before, rows, after int64 }

func (c chunkShape) inputRows() int64 { return c.before + c.rows + c.after }

func (s *Stream) shapeAt(first, rows int64) chunkShape {
	return chunkShape{min(s.options.Halo, first), rows, min(s.options.Halo, max(s.rows.Count-first-rows, 0))}
}

// widestShape has the most input of any chunk of some rows.
func (s *Stream) widestShape(rows int64) chunkShape {
	return s.shapeAt(min(s.options.Halo, max(s.rows.Count-rows, 0)), rows)
}

// rowsFrom reads from a row on. It reports a short source itself, because only it knows the place in the whole.
type rowsFrom struct {
	Rows
	first int64
}

func (r rowsFrom) ReadAt(dst []byte, offset int64) (int, error) {
	offset += r.first * r.Bytes
	n, err := r.Source.ReadAt(dst, offset)
	if end := offset + int64(n); n < len(dst) && (err == nil || errors.Is(err, io.EOF)) {
		err = fmt.Errorf("pipeline: the source is too short: it has no byte %d, in row %d of %d: %w", end, end/r.Bytes+1, r.Count, io.ErrUnexpectedEOF)
	}
	return n, err
}

// ChunkRows returns the rows in a full chunk, which is zero before the first run.
func (s *Stream) ChunkRows() int64 {
	if s == nil {
		return 0
	}
	if len(s.lanes) == 1 {
		return s.lanes[0].chunkRows
	}
	return s.dealtRows
}

// makeLanes waits for the first pass, because a group gives the stream its crew after NewStream.
func (s *Stream) makeLanes() {
	if len(s.lanes) > 0 {
		return
	}
	if crew.Of(s) == nil {
		s.lanes = []*lane{{Stream: s, runtime: s.maker}}
		return
	}
	for device, member := range crew.Of(s).Members() {
		s.lanes = append(s.lanes, &lane{Stream: s, runtime: member.Device.(*Runtime), device: device})
	}
}

// err is nil while there is a device to run on.
func (s *Stream) err() error {
	if c := crew.Of(s); c != nil {
		return c.Err()
	}
	return s.maker.Err()
}

// firstWorking returns the first lane whose device is not lost, or else the first.
func (s *Stream) firstWorking() *lane {
	return s.lanes[max(slices.IndexFunc(s.lanes, func(l *lane) bool { return l.runtime.Err() == nil }), 0)]
}

// Close frees the stream's buffers and programs. It may be called from any goroutine, and stops a pass that is running. Closing twice is harmless.
func (s *Stream) Close() error {
	if s != nil {
		s.change(func() { s.closed, s.outdated = true, true })
	}
	return nil
}

// change alters the guarded fields, and releases what is outdated if no pass is using it.
func (s *Stream) change(alter func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if alter(); s.outdated && !s.running {
		for _, l := range s.lanes {
			l.release()
		}
		s.outdated, s.dealtRows = false, 0
	}
}

// allPasses is safe against a callback that adds one while devices are at work.
func (s *Stream) allPasses() []*Pass {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.passes
}

func (s *Stream) isClosed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.closed
}
