package pipeline

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/exec/run"
	"github.com/scoria-gpu/scoria/internal/mem"
	"github.com/scoria-gpu/scoria/memory"
)

// Chunk is what a pass's body works on.
type Chunk struct {
	Rows int
	// Before and After count the rows of the halo that Input has around those. There are fewer at the ends of the stream.
	Before, After int
	// Input holds the rows. Output, if the pass has one, takes its bytes for each of them,
	// and is zero where no step is given to write it.
	Input, Output memory.Range
	// FirstRow is the index of the chunk's first row: a uvec2 in GLSL, low word first.
	FirstRow Binding[uint64]
	// Device is the place in a scoria.Group of the device that this recording is for, and otherwise zero.
	Device int
}

// Pass is a body that runs on every chunk of a stream.
type Pass struct {
	stream      *Stream
	outputBytes int64
	body        func(*Recorder, Chunk)
}

type chunkProgram struct {
	*Program
	chunk Chunk
}

// NewPass adds a pass that gives outputBytes, which may be zero, for each row.
// Body is called for each chunk size that is considered or used, the ragged last
// one included, and must only record. Add all passes before running any: the
// chunks are sized to suit them all, and a later one starts them afresh.
func (s *Stream) NewPass(outputBytes int64, body func(*Recorder, Chunk)) *Pass {
	p := &Pass{stream: s, outputBytes: outputBytes, body: body}
	if s != nil {
		s.change(func() {
			s.makeLanes()
			s.passes, s.outdated = append(s.passes, p), true
		})
	}
	return p
}

func (p *Pass) check() error {
	switch {
	case p == nil || p.stream == nil || p.stream.maker == nil:
		return errors.New("pipeline: the pass did not come from a stream of NewStream")
	case p.stream.isClosed():
		return fmt.Errorf("pipeline: the stream is %w", memory.ErrClosed)
	}
	// Every pass counts toward the size of the chunks.
	for _, each := range p.stream.allPasses() {
		if each.outputBytes < 0 || each.outputBytes > mem.MaxBufferBytes || each.body == nil {
			return fmt.Errorf("pipeline: a pass needs a body, and cannot give %d bytes a row", each.outputBytes)
		}
	}
	return p.stream.err()
}

func (p *Pass) record(l *lane, shape chunkShape) (*chunkProgram, error) {
	rows := shape.rows
	chunk := Chunk{
		Rows: int(rows), Before: int(shape.before), After: int(shape.after),
		Input:    memory.Placeholder(shape.inputRows()*p.stream.rows.Bytes, memory.Weights, "chunk").Range(),
		Output:   memory.Placeholder(units.RoundUp(rows*p.outputBytes, 4), memory.Persistent, "chunk output").Range().Section(0, rows*p.outputBytes),
		FirstRow: NewBinding[uint64]("first row"),
		Device:   l.device,
	}
	if t := p.stream.rows.elements; t != nil && t.Kind() > reflect.Float64 { // numbers were never checked
		(*mem.Buffer)(chunk.Input.Buffer).MarkElements(t, false)
	}
	program, err := l.runtime.record(func(r *Recorder) {
		r.engine().SetChunkOutput(chunk.Output)
		p.body(r, chunk)
	})
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(program.engine().Ports(), func(d run.Declaration) bool { return d.IsOutput && d.Explain == nil }) {
		return nil, errors.New("pipeline: a pass cannot declare an Output; write to the chunk's")
	}
	if _, written := maps.Collect(program.engine().Written())[(*mem.Buffer)(chunk.Output.Buffer)]; p.outputBytes > 0 && !written {
		return nil, fmt.Errorf("pipeline: the pass gives %d bytes a row, and no step writes the chunk's Output", p.outputBytes)
	}
	return &chunkProgram{program, chunk}, nil
}

// writesState reports whether a run with some arguments writes a buffer other than the chunk's output.
func (c *chunkProgram) writesState(args []Arg) bool {
	for written := range c.engine().Written() {
		if !written.IsPlaceholder() || slices.ContainsFunc(args, func(a Arg) bool { return a.arg.Placeholder == written && a.arg.View != nil }) {
			return true
		}
	}
	return false
}

// Run runs the pass over all rows, and waits for it. The output goes to out in
// order, a chunk in each Write; nil drops it. Args go to the run of every chunk.
// An error after the first chunk has started is also [ErrPartlyRun].
func (p *Pass) Run(ctx context.Context, out io.Writer, args ...Arg) error {
	if err := p.check(); err != nil {
		return err
	}
	if slices.ContainsFunc(args, func(a Arg) bool { return a.arg.HasSemaphore() }) {
		return errors.New("pipeline: a pass is many runs, and so takes no semaphore")
	}
	if slices.ContainsFunc(args, func(a Arg) bool { return a.arg.DeviceTime != nil }) {
		return errors.New("pipeline: a pass is many runs, and so takes no DeviceTime; StreamOptions.Report gives its times")
	}
	s := p.stream
	var busy bool
	if s.change(func() { busy, s.running = s.running, true }); busy {
		return errors.New("pipeline: the stream is running a pass already")
	}
	defer s.change(func() { s.running, s.outdated = false, s.outdated || s.closed })
	s.runs++
	var started bool
	times, err := s.timed(func() (err error) {
		if len(s.lanes) > 1 {
			started, err = p.runShared(ctx, out, args)
		} else {
			started, err = p.runAlone(ctx, out, args)
		}
		return err
	})
	if err != nil && started {
		return run.PartlyRun(err)
	}
	if err == nil && s.options.Report != nil {
		s.options.Report(times)
	}
	return err
}
