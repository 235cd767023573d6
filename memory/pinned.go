package memory

import (
	"context"
	"fmt"
)

// Pinned is host memory that the device reads and writes directly: the source
// or target of a [Copy] with no staging, or an operand of a kernel.
type Pinned struct{ buffer *Buffer }

// NewPinned returns size zeroed bytes of pinned memory. It counts against the
// limit on pinned memory, not against the budget.
func (m *Manager) NewPinned(size int64) (*Pinned, error) {
	b, err := m.NewBuffer(size, BufferOptions{Usage: Transfer})
	if err != nil {
		return nil, err
	}
	return &Pinned{b}, nil
}

// Range makes pinned memory a View.
func (p *Pinned) Range() Range {
	if p == nil {
		return Range{}
	}
	return p.buffer.Range()
}

// Bytes waits until the device is done with the memory and returns it, aligned to
// at least 16 bytes. The slice is the caller's until the memory is next given to
// a copy or a run; after that, call Bytes again. It must not be used after Close.
func (p *Pinned) Bytes(ctx context.Context) ([]byte, error) {
	b := p.buffer
	if err := b.lock(); err != nil {
		return nil, err
	}
	defer b.unlock()
	if err := b.manager.zeroRest(b); err != nil {
		return nil, err
	}
	if err := b.manager.settle(ctx, b); err != nil {
		return nil, err
	}
	whole := b.region().Slice(0, b.size)
	if err := whole.Invalidate(); err != nil {
		return nil, err
	}
	b.lent = true
	return whole.Bytes(), nil
}

// Close returns the memory to its pool, where it is not reused while a copy is in flight.
func (p *Pinned) Close() error { return p.buffer.Close() }

// publishHostWrites flushes what the holder of a slice from Bytes may have written.
func (b *Buffer) publishHostWrites() error {
	if !b.lent {
		return nil
	}
	return b.region().Flush()
}

func (b *Buffer) handToDevice() error {
	err := b.publishHostWrites()
	b.lent = b.lent && err != nil
	return err
}

// Copy starts a copy on the device between two views of one size, and returns
// without waiting for it. Later reads, writes and runs are ordered after it.
func Copy(ctx context.Context, dst, src View) error {
	to, from, err := checkCopy(dst, src)
	if err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := to.Buffer.lock(); err != nil {
		return err
	}
	defer to.Buffer.unlock()
	m := to.Buffer.manager
	uses := []use{{Buffer: to.Buffer, Writes: true}}
	if from.Buffer != to.Buffer {
		uses = append(uses, use{Buffer: from.Buffer})
	}
	if _, err := m.acquire(ctx, uses); err != nil || to.Size == 0 {
		return err
	}
	op := operation{dst: to.Buffer.region().Slice(to.Offset, to.Size), src: from.Buffer.region().Slice(from.Offset, from.Size)}
	if err := m.enqueue(op, to.Buffer, from.Buffer); err != nil {
		return err
	}
	for _, u := range uses {
		m.commit(u, u.Buffer.stamp)
	}
	if from.Buffer.usage.onHost() {
		m.count(to.Buffer, &m.counters.UploadedBytes, to.Size, false)
	} else if to.Buffer.usage.onHost() {
		m.count(from.Buffer, &m.counters.DownloadedBytes, to.Size, false)
	}
	return m.finish(ctx)
}

// checkCopy returns the ranges of two views, or why one cannot be copied to the other.
func checkCopy(dst, src View) (to, from Range, err error) {
	if to, err = RangeOf(dst); err != nil {
		return to, from, err
	}
	if from, err = RangeOf(src); err != nil {
		return to, from, err
	}
	if from.Buffer.IsPlaceholder() {
		return to, from, from.Buffer.hasNoContents()
	}
	if to.Size != from.Size {
		return to, from, fmt.Errorf("memory: cannot copy %d bytes of %v to %d bytes of %v", from.Size, from.Buffer, to.Size, to.Buffer)
	}
	if to.Overlaps(from) {
		return to, from, fmt.Errorf("memory: cannot copy between overlapping ranges of %v", to.Buffer)
	}
	return to, from, nil
}
