package mem

import (
	"bytes"
	"context"
	"io"
	"sync"

	"github.com/scoria-gpu/scoria/internal/mem/residency"
	"github.com/scoria-gpu/scoria/internal/mem/tile"
)

// hostCall is the claim of a call on one buffer. These are reused so that a run with inputs allocates nothing.
type hostCall struct {
	Claim
	touch [1]Touch
}

var (
	hostCalls    = sync.Pool{New: func() any { return new(hostCall) }}
	sliceReaders = sync.Pool{New: func() any { return new(bytes.Reader) }}
)

// all is never empty, so that a call on a buffer of no bytes is still checked.
func (b *Buffer) all() Interval { return Interval{0, max(b.Size(), 1)} }

// call does the host's work on a buffer in its turn, with the monitor locked.
func (b *Buffer) call(ctx context.Context, by caller, t Touch, work func(*Claim) error) (err error) {
	ended := ctx.Err() // a nil context is to panic before the monitor is locked
	if err := b.enter(); err != nil {
		return err
	}
	defer b.manager.leave(&err)
	if ended != nil {
		return ended
	}
	c := hostCalls.Get().(*hostCall)
	t.Buffer = b
	c.touch[0], c.Touches = t, c.touch[:]
	defer func() {
		*c = hostCall{}
		hostCalls.Put(c)
	}()
	if err := c.join(ctx, b.manager, by); err != nil {
		return err
	}
	defer c.quit()
	return work(&c.Claim)
}

// writing is not the zero Interval even if it is empty, so that the write is still checked.
func writing(offset, size int64) Touch {
	if size == 0 {
		return Touch{Written: Interval{1, 1}}
	}
	return Touch{Written: Interval{offset, offset + size}}
}

// Write copies data to a range that lies in the buffer.
func (b *Buffer) Write(ctx context.Context, offset int64, data []byte) error {
	return b.writeBytes(ctx, theHost, offset, data)
}

func (b *Buffer) writeBytes(ctx context.Context, by caller, offset int64, data []byte) error {
	src := sliceReaders.Get().(*bytes.Reader)
	defer sliceReaders.Put(src)
	defer src.Reset(nil)
	src.Reset(data)
	return b.call(ctx, by, writing(offset, src.Size()), func(*Claim) error { return b.write(ctx, offset, src.Size(), src) })
}

// WriteFrom is Write with the first size bytes of src.
func (b *Buffer) WriteFrom(ctx context.Context, offset int64, src io.ReaderAt, size int64) error {
	return b.call(ctx, theHost, writing(offset, size), func(*Claim) error { return b.write(ctx, offset, size, src) })
}

func (b *Buffer) write(ctx context.Context, offset, size int64, src io.ReaderAt) error {
	m, e := b.manager, &b.whole
	if err := b.awaitStill(ctx); err != nil || size == 0 {
		return err
	}
	if size == b.size {
		b.spoilage = nil
	}
	if b.placesOnWrite() {
		if span, _ := m.space.Allocate(m.space.homeOf(e), e.footprint(), b.usage); span != nil {
			_ = e.settleIn(ctx, span) // it has nothing to fetch, and if it fails the backing takes the bytes
		}
	}
	isStaged := func() bool { return e.span != nil && !e.mapped() }
	if !isStaged() {
		if err := b.awaitUnheld(ctx); err != nil {
			return err
		}
	}
	if isStaged() {
		defer e.pin().unpin()
		return e.write(ctx, offset, size, src)
	}
	b.moving = true
	defer b.stopMoving()
	switch {
	case b.hostsTurn:
		return m.transfers.Fill(b.hostsBytes()[offset:][:size], src, 0)
	case e.span != nil:
		return e.write(ctx, offset, size, src)
	}
	return b.writeBacking(ctx, tile.Tile{Offset: offset, Size: size}, src)
}

// awaitUnheld returns while nothing else is at work on the buffer, so that the host may change it in place.
func (b *Buffer) awaitUnheld(ctx context.Context) error {
	isFree := func() bool { return !b.moving && b.holds == 0 && b.whole.pins == 0 }
	if isFree() {
		return nil
	}
	b.awaited++
	defer func() {
		b.awaited--
		b.manager.mu.Broadcast()
	}()
	return b.manager.mu.Await(ctx, isFree)
}

func (e *extent) pin() *extent {
	e.pins++
	return e
}

func (e *extent) unpin() {
	e.pins--
	e.owner.manager.mu.Broadcast()
}

// placesOnWrite is true if the first write to a buffer should go to the device.
// Weights start on the host, so that spilling them will cost no download.
func (b *Buffer) placesOnWrite() bool {
	m := b.manager
	s := &m.space
	if b.whole.span != nil || b.backing.exists() || len(b.windows) > 0 || b.holds > 0 || b.usage == residency.Weights || m.holds.shut {
		return false
	}
	m.followBudget()
	passesThrough := s.policy.StepAtATime || s.strategy.Is(residency.Streaming) && b.size > s.strategy.Size()
	return !passesThrough && b.size <= s.Largest && s.Device.Live+b.whole.footprint() <= s.comfortable()
}

// write is for a resident whole.
func (e *extent) write(ctx context.Context, offset, size int64, src io.ReaderAt) error {
	b, m := e.owner, e.owner.manager
	// A write that continues the written part needs no zeroing, unless another call could zero it meanwhile. Zeroing goes by words.
	end, zeroFrom := offset+size, e.zeroFrom
	if offset > zeroFrom || end < b.size && (end%4 != 0 || !b.moving) {
		e.zeroRest()
	}
	if e.mapped() {
		if err := m.transfers.Wait(ctx, e.history.Used); err != nil {
			return err
		}
	}
	b.count(&m.counters.UploadedBytes, size, !e.mapped())
	zeroFrom, e.zeroFrom, e.dirty = e.zeroFrom, max(e.zeroFrom, end), true // even a failed upload may have changed bytes
	err := m.transfers.Upload(ctx, e.place().Slice(offset, size), src, 0)
	if err != nil {
		e.zeroFrom = min(e.zeroFrom, zeroFrom)
	}
	return err
}

func (b *Buffer) writeBacking(ctx context.Context, t tile.Tile, src io.ReaderAt) error {
	for w := b.firstWindow(t, isResident); w != nil; w = b.firstWindow(t, isResident) {
		if err := w.writeBack(ctx); err != nil {
			return err
		}
		w.unplace()
	}
	if err := b.createBacking(ctx, false); err != nil {
		return err
	}
	return b.withBackingBytes(ctx, t, true, func(bytes []byte) error { return b.manager.transfers.Fill(bytes[t.Offset:][:t.Size], src, 0) })
}

func isResident(e *extent) bool { return e.span != nil }
func isDirty(e *extent) bool    { return e.dirty }

// Read copies a range that lies in the buffer to dst.
func (b *Buffer) Read(ctx context.Context, offset int64, dst []byte) error {
	return b.call(ctx, theHost, Touch{Read: Interval{offset, offset + int64(len(dst))}}, func(*Claim) error { return b.read(ctx, offset, dst) })
}

func (b *Buffer) read(ctx context.Context, offset int64, dst []byte) error {
	m, e, t := b.manager, &b.whole, tile.Tile{Offset: offset, Size: int64(len(dst))}
	if err := m.mu.Await(ctx, func() bool { return !b.moving && !b.hasHeldWindow(t, false) }); err != nil || t.Size == 0 {
		return err
	}
	switch {
	case e.span != nil:
		defer e.pin().unpin()
		return e.read(ctx, offset, dst)
	case b.backing.source != nil:
		return m.transfers.Fill(dst, b.backing.source, offset)
	}
	b.moving = true
	defer b.stopMoving()
	for w := b.firstWindow(t, isDirty); w != nil; w = b.firstWindow(t, isDirty) {
		if err := w.writeBack(ctx); err != nil {
			return err
		}
	}
	return b.readBacking(ctx, offset, dst)
}

// read is for a resident whole.
func (e *extent) read(ctx context.Context, offset int64, dst []byte) error {
	b, m := e.owner, e.owner.manager
	if b.hostsTurn {
		bytes := b.hostsBytes()
		return m.mu.Outside(func() error { copy(dst, bytes[offset:]); return nil })
	}
	e.zeroRest()
	from, readable := e.place().Slice(offset, int64(len(dst))), e.span.Block.Readable()
	if b.count(&m.counters.DownloadedBytes, from.Size, !readable); !readable {
		return m.transfers.Download(ctx, from, func(piece []byte, at int64) { copy(dst[at:], piece) })
	}
	if err := m.transfers.Wait(ctx, e.history.Written); err != nil {
		return err
	}
	return m.transfers.ReadMapped(from.Region, func(bytes []byte) { copy(dst, bytes) })
}

// Wait returns when the device has finished all work on the buffer that was started so far.
func (b *Buffer) Wait(ctx context.Context) error {
	return b.call(ctx, anObserver, Touch{Written: b.all()}, func(c *Claim) error {
		last := b.whole.history.Used.Join(b.backing.history.Used)
		for _, w := range b.windows {
			last = last.Join(w.history.Used)
		}
		c.quit()
		return b.manager.transfers.Wait(ctx, last)
	})
}
