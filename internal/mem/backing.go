package mem

import (
	"cmp"
	"context"
	"io"
	"slices"

	"github.com/scoria-gpu/scoria/internal/base/hostmem"
	"github.com/scoria-gpu/scoria/internal/mem/alloc"
	"github.com/scoria-gpu/scoria/internal/mem/residency"
	"github.com/scoria-gpu/scoria/internal/mem/tile"
	"github.com/scoria-gpu/scoria/internal/mem/transfer"
)

// shortestDirectRun is the least that the device copies as a piece of its own. The host packs shorter ones faster.
const shortestDirectRun = 512

// backing holds the contents of a buffer off the device, in at most one of three places. Bytes that
// are neither resident nor backed have never been written. All that uses it here needs the buffer to be moving.
type backing struct {
	pinned   *alloc.Span
	history  transfer.History // of the pinned memory
	ordinary []byte
	source   io.ReaderAt
}

func (k *backing) exists() bool { return k.pinned != nil || k.ordinary != nil || k.source != nil }

func (k *backing) place() transfer.Place {
	return transfer.Place{Region: alloc.RegionOf(k.pinned), History: &k.history}
}

func (k *backing) isDirectFor(t tile.Tile) bool {
	return k.pinned != nil && (!t.HasGaps() || t.Run() >= shortestDirectRun)
}

// createBacking prefers pinned memory, which the device copies directly.
// The backing holds zeroes unless the caller is about to fill it.
func (b *Buffer) createBacking(ctx context.Context, willFill bool) error {
	m, k := b.manager, &b.backing
	if k.pinned != nil || k.ordinary != nil {
		return nil
	}
	pinned, err := m.allocate(ctx, m.space.backings, alloc.Footprint(b.size), residency.Transfer, nil)
	if isShortage(err) {
		k.ordinary, err = b.newOrdinary()
	}
	if k.pinned = pinned; pinned == nil || willFill || b.uninitialized {
		return err
	}
	region := alloc.RegionOf(pinned)
	if err = m.mu.Outside(func() error { clear(region.Bytes()); return region.Flush() }); err != nil {
		b.dropBacking()
	}
	return err
}

func (b *Buffer) newOrdinary() ([]byte, error) {
	ordinary, err := hostmem.Alloc(b.size)
	if err != nil {
		return nil, &Shortage{What: "keeping " + b.String() + " on the host", Requested: b.size, Cause: err}
	}
	return ordinary, nil
}

func (b *Buffer) dropBacking() {
	k := &b.backing
	if k.pinned != nil {
		b.manager.space.Retire(k.pinned, residency.Transfer, k.history.Used)
	}
	if k.ordinary != nil {
		hostmem.Free(k.ordinary)
	}
	*k = backing{}
}

// withBackingBytes lends all of a pinned or ordinary backing, of which the host reads or writes a tile.
func (b *Buffer) withBackingBytes(ctx context.Context, t tile.Tile, writes bool, use func([]byte) error) error {
	k := &b.backing
	if k.pinned == nil {
		return use(k.ordinary)
	}
	if err := b.manager.transfers.Wait(ctx, k.history.Before(writes)); err != nil {
		return err
	}
	// A flush writes whole atoms, so their other bytes must be current.
	touched := alloc.RegionOf(k.pinned).Slice(t.Offset, t.End()-t.Offset)
	if err := touched.Invalidate(); err != nil {
		return err
	}
	err := use(alloc.RegionOf(k.pinned).Bytes())
	if writes { // also after a failure, or bytes left in the cache could later land on the device's
		err = cmp.Or(err, touched.Flush())
	}
	return err
}

// fetch starts bringing the contents of an extent that has just been placed.
func (e *extent) fetch(ctx context.Context) error {
	b, transfers := e.owner, e.owner.manager.transfers
	k := &b.backing
	b.count(&b.manager.counters.UploadedBytes, e.tile.Size, k.pinned != nil || !e.mapped())
	switch {
	case k.source != nil:
		return transfers.Upload(ctx, e.place(), transfer.PackedSource{Source: k.source, Tile: e.tile}, 0)
	case k.isDirectFor(e.tile):
		transfers.Pack(e.place(), k.place(), e.tile)
		return nil
	}
	return b.withBackingBytes(ctx, e.tile, false, func(bytes []byte) error {
		return transfers.Upload(ctx, e.place(), transfer.PackedBytes{Bytes: bytes, Tile: e.tile}, 0)
	})
}

// writeBack starts bringing the backing up to date with an extent.
func (e *extent) writeBack(ctx context.Context) error {
	b, transfers := e.owner, e.owner.manager.transfers
	if !e.dirty {
		return nil
	}
	e.zeroRest()
	existed := b.backing.exists()
	err := b.createBacking(ctx, !e.isWindow())
	if err != nil {
		return err
	}
	b.count(&b.manager.counters.DownloadedBytes, e.tile.Size, true)
	if e.dirty = false; b.backing.isDirectFor(e.tile) {
		transfers.Unpack(b.backing.place(), e.place(), e.tile)
		return nil
	}
	err = b.withBackingBytes(ctx, e.tile, true, func(bytes []byte) error {
		return transfers.Download(ctx, e.place(), transfer.PackedBytes{Bytes: bytes, Tile: e.tile}.Put)
	})
	if e.dirty = e.dirty || err != nil; err != nil && !existed {
		b.dropBacking()
	}
	return err
}

func (b *Buffer) readBacking(ctx context.Context, offset int64, dst []byte) error {
	m := b.manager
	if !b.backing.exists() {
		return m.mu.Outside(func() error { clear(dst); return nil })
	}
	return b.withBackingBytes(ctx, tile.Tile{Offset: offset, Size: int64(len(dst))}, false, func(bytes []byte) error {
		return m.mu.Outside(func() error { copy(dst, bytes[offset:]); return nil })
	})
}

// unpinBackings moves spilled data to ordinary memory until a request for pinned memory succeeds.
func (m *Manager) unpinBackings(ctx context.Context, request func() error) error {
	err := request()
	if !isShortage(err) {
		return err
	}
	for _, b := range slices.Clone(m.buffers.open) {
		if b.backing.pinned == nil {
			continue
		}
		if err := b.unpinBacking(ctx); err != nil {
			return err
		}
		if err = request(); !isShortage(err) {
			break
		}
	}
	return err
}

func (b *Buffer) unpinBacking(ctx context.Context) error {
	// A submission uses the backing itself only if it does not hold the whole.
	if err := b.manager.mu.Await(ctx, func() bool { return !b.moving && b.holds <= b.whole.holds }); err != nil || b.backing.pinned == nil {
		return err
	}
	b.moving = true
	defer b.stopMoving()
	ordinary, err := b.newOrdinary()
	if err == nil {
		err = b.readBacking(ctx, 0, ordinary)
	}
	if err != nil {
		hostmem.Free(ordinary)
		return err
	}
	b.dropBacking()
	b.backing.ordinary = ordinary
	return nil
}

// Preload reads weights from their source into a backing of ours.
func (b *Buffer) Preload(ctx context.Context) error {
	return b.call(ctx, anObserver, Touch{Read: b.all()}, func(*Claim) error {
		m := b.manager
		if err := b.awaitStill(ctx); err != nil || b.backing.source == nil || b.size == 0 || !m.space.policy.Spills {
			return err
		}
		source := b.backing.source
		b.moving = true
		defer b.stopMoving()
		err := b.createBacking(ctx, true)
		if err == nil {
			err = b.withBackingBytes(ctx, b.whole.tile, true, func(bytes []byte) error { return m.transfers.Fill(bytes[:b.size], source, 0) })
		}
		if b.backing.source, b.sealed = nil, true; err != nil {
			b.dropBacking()
			b.backing.source = source
		}
		return err
	})
}

// count notes bytes that entered or left a buffer on the device.
func (b *Buffer) count(direction *int64, bytes int64, staged bool) {
	if b.usage.OnHost() {
		return
	}
	if *direction += bytes; staged {
		b.manager.counters.StagedBytes += bytes
	}
}
