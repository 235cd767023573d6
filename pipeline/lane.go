package pipeline

import (
	"context"
	"slices"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/exec/run"
	"github.com/scoria-gpu/scoria/internal/mem/residency"
	"github.com/scoria-gpu/scoria/memory"
)

// lane is what a stream has on one device. During a run, only that device's goroutine uses it.
type lane struct {
	*Stream
	runtime *Runtime
	device  int // in the group

	chunking                       // zero until the first run
	room            residency.Room // when the chunks were chosen
	recordings      map[recordingKey]*chunkProgram
	inputs, outputs []*memory.Buffer // the rings

	kept      map[int64]keptChunk // by first row
	keptOrder []int64             // the oldest first
	keptBytes int64
}

type recordingKey struct {
	pass  *Pass
	shape chunkShape
}

type keptChunk struct {
	buffer  *memory.Buffer
	lastRun int64 // of the stream's runs
}

func (l *lane) programFor(ctx context.Context, p *Pass, shape chunkShape) (*chunkProgram, error) {
	key := recordingKey{p, shape}
	if cp := l.recordings[key]; cp != nil {
		return cp, nil
	}
	cp, err := p.record(l, shape)
	if err == nil {
		err = run.Compile(ctx, cp.engine())
	}
	if err != nil {
		return nil, err
	}
	l.recordings[key] = cp
	return cp, nil
}

// load returns a buffer with the given rows: a kept chunk, or the ring's next.
func (l *lane) load(ctx context.Context, first int64, shape chunkShape, turn int) (*memory.Buffer, error) {
	size := shape.inputRows() * l.rows.Bytes
	source := rowsFrom{l.rows, first - shape.before}
	allowed := l.keepAllowance(l.runtime.room())
	for l.keptBytes > allowed {
		l.drop(len(l.keptOrder) - 1)
	}
	// After a change of chunk size, rows that are out of step would not come again in this form.
	if first%l.chunkRows == 0 && shape.rows == min(l.chunkRows, l.rows.Count-first) {
		b := l.kept[first].buffer
		if b == nil && l.keptBytes+size <= allowed {
			var err error
			if b, err = l.runtime.newBuffer(size, memory.BufferOptions{Source: source, Label: "stream chunk"}); err != nil {
				return nil, err
			}
			l.keptOrder, l.keptBytes = append(l.keptOrder, first), l.keptBytes+size
		}
		if b != nil {
			l.kept[first] = keptChunk{b, l.runs}
			return b, nil
		}
	}
	b, err := l.ringBuffer(l.inputs, turn, l.widestShape(l.chunkRows).inputRows()*l.rows.Bytes, memory.BufferOptions{Label: "stream input", Uninitialized: true, HostWriteOnly: true})
	if err != nil {
		return nil, err
	}
	return b, b.WriteFrom(ctx, 0, source, size)
}

// ringBuffer is Persistent, so that kept chunks, which cost no download, are spilled before it.
func (l *lane) ringBuffer(ring []*memory.Buffer, turn int, size int64, options memory.BufferOptions) (b *memory.Buffer, err error) {
	slot := &ring[turn%len(ring)]
	if *slot == nil {
		options.Usage = memory.Persistent
		*slot, err = l.runtime.newBuffer(size, options)
	}
	return *slot, err
}

// outputBuffer is of whole words, which is what zeroing goes by.
func (l *lane) outputBuffer(turn int) (*memory.Buffer, error) {
	return l.ringBuffer(l.outputs, turn, units.RoundUp(l.chunkRows*l.widestOutput(), 4), memory.BufferOptions{Label: "stream output"})
}

// drop frees the chunk at a place in keptOrder.
func (l *lane) drop(at int) {
	first := l.keptOrder[at]
	b := l.kept[first].buffer
	delete(l.kept, first)
	l.keptOrder, l.keptBytes = slices.Delete(l.keptOrder, at, at+1), l.keptBytes-b.Size()
	_ = b.Close() // which fails only inside a View
}

func (l *lane) release() {
	for len(l.keptOrder) > 0 {
		l.drop(len(l.keptOrder) - 1)
	}
	for _, b := range slices.Concat(l.inputs, l.outputs) {
		_ = b.Close()
	}
	for _, program := range l.recordings {
		program.engine().Close()
	}
	l.chunking, l.inputs, l.outputs = chunking{}, nil, nil
	l.recordings, l.kept = map[recordingKey]*chunkProgram{}, map[int64]keptChunk{}
}
