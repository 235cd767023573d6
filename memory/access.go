package memory

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/scoria-gpu/scoria/internal/mem"
)

func (r Range) checkForHost() error {
	return cmp.Or(r.check(), mem.CheckTexels(r.Buffer.engine(), r.Offset, nil, 0, r.Size))
}

// Write copies data into the buffer at a byte offset. It is ordered after the
// runs started before it, and data is free for other use when it returns.
// After a failure each byte of the range is the old or the new one, and all others are as they were.
func (b *Buffer) Write(ctx context.Context, offset int64, data []byte) error {
	if err := (Range{b, offset, int64(len(data))}).checkForHost(); err != nil {
		return err
	}
	return b.engine().Write(ctx, offset, data)
}

// WriteFrom is Write with the first size bytes of src, which several goroutines
// read straight into staging. Src must not call the device.
func (b *Buffer) WriteFrom(ctx context.Context, offset int64, src io.ReaderAt, size int64) error {
	if err := (Range{b, offset, size}).checkForHost(); err != nil {
		return err
	}
	if src == nil {
		return fmt.Errorf("memory: the write to %v has no source", b)
	}
	return b.engine().WriteFrom(ctx, offset, src, size)
}

// Read copies bytes of the buffer, from an offset, to dst. It waits for the runs started before it.
func (b *Buffer) Read(ctx context.Context, offset int64, dst []byte) error {
	if err := cmp.Or(Range{b, offset, int64(len(dst))}.checkForHost(), ctx.Err()); err != nil {
		return err
	}
	return b.engine().Read(ctx, offset, dst)
}

// Copy starts a copy between two views of one size, and returns
// without waiting for it. Later reads, writes and runs are ordered after it.
// After a failure dst is as after a failed [Buffer.Write].
//
// The views may be on two devices. The bytes then go through the host in pieces, of which one is
// read while another is written, and Copy returns once the last is on its way.
func Copy(ctx context.Context, dst, src View) error {
	to, toErr := RangeOf(dst)
	from, fromErr := RangeOf(src)
	if err := cmp.Or(toErr, fromErr, ctx.Err()); err != nil {
		return err
	}
	switch {
	case from.Buffer.IsPlaceholder():
		return from.Buffer.engine().CheckContents()
	case to.Size != from.Size:
		return fmt.Errorf("memory: cannot copy %d bytes of %v to %d bytes of %v", from.Size, from.Buffer, to.Size, to.Buffer)
	case to.Overlaps(from):
		return fmt.Errorf("memory: cannot copy between overlapping ranges of %v", to.Buffer)
	}
	if err := mem.CheckTexels(to.Buffer.engine(), to.Offset, from.Buffer.engine(), from.Offset, to.Size); err != nil {
		return err
	}
	return mem.Copy(ctx, to.Buffer.engine(), to.Offset, from.Buffer.engine(), from.Offset, to.Size)
}

// Access says what the host does inside View.
type Access uint8

// The kinds of access.
const (
	ReadOnly Access = iota
	ReadWrite
)

// View lends the buffer's bytes to use, after waiting for the device. Meanwhile runs and copies cannot write
// the buffer. Under ReadWrite they cannot read it either, and Write and other such views are refused too.
//
// Where the host can read the buffer in place, as under Unified, nothing is copied, and a slice that is kept
// past the call has the dangers of one from [Pinned]. Otherwise such a slice is only a stale copy.
func (b *Buffer) View(ctx context.Context, access Access, use func([]byte) error) error {
	switch {
	case use == nil:
		return fmt.Errorf("memory: the view of %v has no function to call", b)
	case access > ReadWrite:
		return fmt.Errorf("memory: the view of %v has the access %d, which is neither ReadOnly nor ReadWrite", b, access)
	}
	return b.engine().View(ctx, access == ReadWrite, use)
}
