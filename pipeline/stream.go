package pipeline

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/scoria-gpu/scoria/internal/hal"
	"github.com/scoria-gpu/scoria/memory"
)

// Rows is data for a stream: Count rows of Bytes each, back to back.
type Rows struct {
	// Source is read by several goroutines at once. It must not change or call the device while the stream is open.
	Source       io.ReaderAt
	Count, Bytes int64
}

// StreamOptions are optional settings of a stream.
type StreamOptions struct {
	// MaxChunkRows bounds a chunk. The strategy, the budget and the device may make it smaller still.
	MaxChunkRows int64
	// Progress is called after each chunk is started, with the rows so far in this run.
	Progress func(rows int64)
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
	closed  bool

	chunking         // zero until the first run
	kept             []*memory.Buffer
	inputs, outputs  []*memory.Buffer // the rings
	keptBytes, other int64            // other is what the rest of the process had resident
	budget           int64            // that the chunks were chosen for
}

// Chunk is what a pass's body works on.
type Chunk struct {
	Rows int
	// Input holds the rows. Output, if the pass has one, takes its bytes for each of them.
	Input, Output memory.Range
	// FirstRow is the index of the chunk's first row: a uvec2 in GLSL, low word first.
	FirstRow Binding[uint64]
}

// Pass is a body that runs on every chunk of a stream.
type Pass struct {
	stream      *Stream
	outputBytes int64
	body        func(*Recorder, Chunk)
	recordings  map[int64]*chunkProgram // by rows
}

type chunkProgram struct {
	*Program
	chunk Chunk
}

// NewStream returns a stream over rows. It reads nothing yet.
func (rt *Runtime) NewStream(rows Rows, options StreamOptions) (*Stream, error) {
	switch {
	case rows.Source == nil:
		return nil, errors.New("pipeline: the stream has no source")
	case rows.Count < 0 || rows.Bytes <= 0 || rows.Count > math.MaxInt64/rows.Bytes:
		return nil, fmt.Errorf("pipeline: a stream cannot have %d rows of %d bytes", rows.Count, rows.Bytes)
	case options.MaxChunkRows < 0:
		return nil, fmt.Errorf("pipeline: a chunk cannot have %d rows", options.MaxChunkRows)
	}
	return &Stream{runtime: rt, rows: rows, options: options}, nil
}

// NewPass adds a pass that gives outputBytes, which may be zero, for each row.
// Body is called for each chunk size that is considered or used, the ragged last
// one included, and must only record. Add all passes before running any: the
// chunks are sized to suit them all, and a later one starts them afresh.
func (s *Stream) NewPass(outputBytes int64, body func(*Recorder, Chunk)) *Pass {
	p := &Pass{stream: s, outputBytes: outputBytes, body: body}
	s.passes = append(s.passes, p)
	s.release()
	return p
}

func (p *Pass) record(rows int64) (*chunkProgram, error) {
	if p.outputBytes < 0 || p.body == nil {
		return nil, fmt.Errorf("pipeline: a pass needs a body, and cannot give %d bytes a row", p.outputBytes)
	}
	chunk := Chunk{
		Rows:     int(rows),
		Input:    memory.Placeholder(rows*p.stream.rows.Bytes, memory.Weights, "chunk").Range(),
		Output:   memory.Placeholder(rows*p.outputBytes, memory.Persistent, "chunk output").Range(),
		FirstRow: NewBinding[uint64]("first row"),
	}
	program, err := p.stream.runtime.record(func(r *Recorder) { p.body(r, chunk) })
	return &chunkProgram{program, chunk}, err
}

func (p *Pass) programFor(rows int64) (*chunkProgram, error) {
	if cp := p.recordings[rows]; cp != nil {
		return cp, nil
	}
	cp, err := p.record(rows)
	if err == nil {
		err = compileAll(cp.steps)
	}
	if err != nil {
		return nil, err
	}
	if p.recordings == nil {
		p.recordings = map[int64]*chunkProgram{}
	}
	p.recordings[rows] = cp
	return cp, nil
}

// Run runs the pass over all rows in order, and waits for it. The output goes to
// out, a chunk in each Write; nil drops it. Args go to the run of every chunk.
func (p *Pass) Run(ctx context.Context, out io.Writer, args ...Arg) error {
	s := p.stream
	if s.closed {
		return fmt.Errorf("pipeline: the stream is %w", memory.ErrClosed)
	}
	run := passRun{Pass: p, out: out, args: args}
	for first := int64(0); first < s.rows.Count; {
		if room := s.runtime.pager.Room(); s.outgrows(room) || first == 0 && s.hasMuchMore(room) {
			if err := run.deliver(ctx); err != nil {
				return err
			}
			if err := s.chooseChunks(); err != nil {
				return err
			}
		}
		rows := min(s.chunkRows, s.rows.Count-first)
		if err := run.start(ctx, first, rows); err != nil {
			return err
		}
		if first += rows; s.options.Progress != nil {
			s.options.Progress(first)
		}
	}
	if err := run.deliver(ctx); err != nil {
		return err
	}
	return s.runtime.pager.Wait(ctx, run.done)
}

// passRun is one run of a pass.
type passRun struct {
	*Pass
	out  io.Writer
	args []Arg
	turn int
	done hal.Stamp
	// unread is the last chunk's output. It is read once the next chunk is under way.
	unread memory.Range
	bytes  []byte
}

func (r *passRun) start(ctx context.Context, first, rows int64) error {
	s := r.stream
	program, err := r.programFor(rows)
	if err != nil {
		return err
	}
	r.turn++
	input, err := s.load(ctx, first, rows, r.turn)
	if err != nil {
		return err
	}
	c := program.chunk
	args := append([]Arg{Bind(c.Input.Buffer, input.Range().Slice(0, c.Input.Size)), c.FirstRow.With(uint64(first))}, r.args...)
	var output memory.Range
	if r.outputBytes > 0 {
		buffer, err := s.ringBuffer(s.outputs, r.turn, s.chunkRows*s.widestOutput(), memory.BufferOptions{Label: "stream output"})
		if err != nil {
			return err
		}
		if output = buffer.Range().Slice(0, c.Output.Size); buffer == r.unread.Buffer {
			if err := r.deliver(ctx); err != nil {
				return err
			}
		}
		args = append(args, Bind(c.Output.Buffer, output))
	}
	if r.done, err = program.start(ctx, args); err != nil {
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
	if err := unread.Buffer.Read(ctx, 0, r.bytes); err != nil {
		return err
	}
	_, err := r.out.Write(r.bytes)
	return err
}

// load returns a buffer with the given rows: a kept chunk, or the ring's next.
func (s *Stream) load(ctx context.Context, first, rows int64, turn int) (*memory.Buffer, error) {
	size := rows * s.rows.Bytes
	source := rowsFrom{s.rows, first}
	allowed := s.keepAllowance(s.runtime.pager.Room())
	for s.keptBytes > allowed {
		s.dropLastKept()
	}
	// After a change of chunk size, the rest of that run is out of step and keeps nothing.
	if index := first / s.chunkRows; first%s.chunkRows == 0 {
		if index == int64(len(s.kept)) && s.keptBytes+size <= allowed {
			b, err := s.runtime.memory.NewBuffer(size, memory.BufferOptions{Source: source, Label: "stream chunk"})
			if err != nil {
				return nil, err
			}
			s.kept, s.keptBytes = append(s.kept, b), s.keptBytes+size
		}
		if index < int64(len(s.kept)) {
			return s.kept[index], nil
		}
	}
	b, err := s.ringBuffer(s.inputs, turn, s.chunkRows*s.rows.Bytes, memory.BufferOptions{Label: "stream input", Uninitialized: true, HostWriteOnly: true})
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
		*slot, err = s.runtime.memory.NewBuffer(size, options)
	}
	return *slot, err
}

func (s *Stream) dropLastKept() {
	last := s.kept[len(s.kept)-1]
	s.kept, s.keptBytes = s.kept[:len(s.kept)-1], s.keptBytes-last.Size()
	discard(last)
}

// ChunkRows returns the rows in a full chunk, which is zero before the first run.
func (s *Stream) ChunkRows() int64 { return s.chunkRows }

func (s *Stream) release() {
	for _, b := range slices.Concat(s.kept, s.inputs, s.outputs) {
		discard(b)
	}
	s.chunking, s.kept, s.keptBytes, s.inputs, s.outputs = chunking{}, nil, 0, nil, nil
	for _, p := range s.passes {
		for _, program := range p.recordings {
			_ = program.Close() // never fails
		}
		p.recordings = nil
	}
}

// Close frees the stream's buffers and programs. Closing twice is harmless.
func (s *Stream) Close() error {
	s.release()
	s.closed = true
	return nil
}
