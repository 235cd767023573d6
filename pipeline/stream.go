package pipeline

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/mem"
	"github.com/scoria-gpu/scoria/internal/mem/residency"
	"github.com/scoria-gpu/scoria/memory"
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
	// Progress is called after each chunk is started, with the rows so far in this run.
	Progress func(rows int64)
	// Report is called after each run that succeeds. Asking for it costs a little time.
	Report func(Times)
}

// Times say where a run's time went. The parts overlap, so they do not add up to
// Total. They are taken on the host, and include other goroutines' work on the device.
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
// computing overlap. A stream is for one goroutine at a time.
type Stream struct {
	runtime *Runtime
	rows    Rows
	options StreamOptions
	passes  []*Pass

	mu sync.Mutex // guards the next three
	// While a pass is running, it does the release that Close or a new pass asks for.
	closed, running, outdated bool

	chunking        // zero until the first run
	kept            []*memory.Buffer
	inputs, outputs []*memory.Buffer // the rings
	keptBytes       int64
	room            residency.Room // when the chunks were chosen
}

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
	return &Stream{runtime: rt, rows: rows, options: options}, nil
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

// load returns a buffer with the given rows: a kept chunk, or the ring's next.
func (s *Stream) load(ctx context.Context, first int64, shape chunkShape, turn int) (*memory.Buffer, error) {
	size := shape.inputRows() * s.rows.Bytes
	source := rowsFrom{s.rows, first - shape.before}
	allowed := s.keepAllowance(s.runtime.room())
	for s.keptBytes > allowed {
		s.dropLastKept()
	}
	// After a change of chunk size, the rest of that run is out of step and keeps nothing.
	if index := first / s.chunkRows; first%s.chunkRows == 0 {
		if index == int64(len(s.kept)) && s.keptBytes+size <= allowed {
			b, err := s.runtime.newBuffer(size, memory.BufferOptions{Source: source, Label: "stream chunk"})
			if err != nil {
				return nil, err
			}
			s.kept, s.keptBytes = append(s.kept, b), s.keptBytes+size
		}
		if index < int64(len(s.kept)) {
			return s.kept[index], nil
		}
	}
	b, err := s.ringBuffer(s.inputs, turn, s.widestShape(s.chunkRows).inputRows()*s.rows.Bytes, memory.BufferOptions{Label: "stream input", Uninitialized: true, HostWriteOnly: true})
	if err != nil {
		return nil, err
	}
	return b, b.WriteFrom(ctx, 0, source, size)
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

// ringBuffer is Persistent, so that kept chunks, which cost no download, are spilled before it.
func (s *Stream) ringBuffer(ring []*memory.Buffer, turn int, size int64, options memory.BufferOptions) (b *memory.Buffer, err error) {
	slot := &ring[turn%len(ring)]
	if *slot == nil {
		options.Usage = memory.Persistent
		*slot, err = s.runtime.newBuffer(size, options)
	}
	return *slot, err
}

// outputBuffer is of whole words, which is what zeroing goes by.
func (s *Stream) outputBuffer(turn int) (*memory.Buffer, error) {
	return s.ringBuffer(s.outputs, turn, units.RoundUp(s.chunkRows*s.widestOutput(), 4), memory.BufferOptions{Label: "stream output"})
}

func (s *Stream) dropLastKept() {
	last := s.kept[len(s.kept)-1]
	s.kept, s.keptBytes = s.kept[:len(s.kept)-1], s.keptBytes-last.Size()
	_ = last.Close() // which fails only inside a View
}

// ChunkRows returns the rows in a full chunk, which is zero before the first run.
func (s *Stream) ChunkRows() int64 {
	if s == nil {
		return 0
	}
	return s.chunkRows
}

func (s *Stream) release() {
	for _, b := range slices.Concat(s.kept, s.inputs, s.outputs) {
		_ = b.Close()
	}
	s.chunking, s.kept, s.keptBytes, s.inputs, s.outputs = chunking{}, nil, 0, nil, nil
	for _, p := range s.passes {
		for _, program := range p.recordings {
			program.engine().Close()
		}
		p.recordings = nil
	}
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
		s.release()
		s.outdated = false
	}
}

func (s *Stream) isClosed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.closed
}
