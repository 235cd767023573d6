package memory

import (
	"bytes"
	"context"
	"io"

	"github.com/scoria-gpu/scoria/internal/base/hostmem"
)

// backing holds the contents of a buffer off the device, in at most one of three places.
// Bytes that are neither resident nor backed have never been written.
type backing struct {
	pinned   *span
	ordinary []byte
	source   io.ReaderAt
}

func (k *backing) exists() bool { return k.pinned != nil || k.ordinary != nil || k.source != nil }

// createBacking prefers pinned memory, which the device copies directly.
// The backing holds zeroes unless the caller is about to fill it.
func (m *Manager) createBacking(ctx context.Context, b *Buffer, willFill bool) error {
	if b.backing.exists() {
		return nil
	}
	pinned, err := m.allocate(ctx, m.backings, b.size, Transfer, false)
	if isOutOfMemory(err) {
		b.backing.ordinary, err = ordinaryFor(b)
	}
	if b.backing.pinned = pinned; pinned == nil || willFill || b.uninitialized {
		return err
	}
	clear(regionOf(pinned).Bytes())
	if err = regionOf(pinned).Flush(); err != nil {
		m.dropBacking(b)
	}
	return err
}

func ordinaryFor(b *Buffer) ([]byte, error) {
	ordinary, err := hostmem.Alloc(b.size)
	if err != nil {
		return nil, &OutOfMemoryError{What: "keeping " + b.String() + " on the host", Requested: b.size, Cause: err}
	}
	return ordinary, nil
}

func (m *Manager) dropBacking(b *Buffer) {
	if b.backing.pinned != nil {
		m.retire(retiree{span: b.backing.pinned, usage: Transfer, after: b.stamp})
	}
	hostmem.Free(b.backing.ordinary)
	b.backing = backing{}
}

// unpinBackings moves spilled data to ordinary memory until a request for pinned memory succeeds.
func (m *Manager) unpinBackings(ctx context.Context, request func() error) error {
	err := request()
	for _, b := range m.open {
		if !isOutOfMemory(err) {
			break
		}
		if b.backing.pinned == nil {
			continue
		}
		ordinary, moveErr := ordinaryFor(b)
		if moveErr == nil {
			moveErr = m.readBacking(ctx, b, 0, ordinary)
		}
		if moveErr != nil {
			hostmem.Free(ordinary)
			return moveErr
		}
		m.dropBacking(b)
		b.backing.ordinary, err = ordinary, request()
	}
	return err
}

// fetch starts bringing the contents of a buffer or window that has just been placed.
func (m *Manager) fetch(ctx context.Context, b *Buffer) error {
	owner := b.owner()
	b.zeroFrom, b.dirty = b.size, false
	switch k := owner.backing; {
	case b.size == 0:
	case k.pinned != nil:
		m.count(b, &m.counters.UploadedBytes, b.size, true)
		return m.enqueue(operation{dst: b.region().Slice(0, b.size), src: regionOf(k.pinned).Slice(b.offset, b.size)}, b, owner)
	case k.ordinary != nil:
		return m.upload(ctx, b, 0, b.size, bytes.NewReader(k.ordinary), b.offset)
	case k.source != nil:
		return m.upload(ctx, b, 0, b.size, k.source, b.offset)
	case !owner.uninitialized:
		b.zeroFrom = 0
	}
	return nil
}

// writeBack starts bringing the backing up to date with a resident buffer or window.
func (m *Manager) writeBack(ctx context.Context, b *Buffer) error {
	if !b.dirty {
		return nil
	}
	owner := b.owner()
	if err := m.zeroRest(b); err != nil {
		return err
	}
	err := m.createBacking(ctx, owner, b == owner)
	if k := owner.backing; err == nil && k.pinned == nil {
		err = m.download(ctx, b, 0, k.ordinary[b.offset:][:b.size], m.waitLocked)
	} else if err == nil {
		m.count(b, &m.counters.DownloadedBytes, b.size, true)
		err = m.enqueue(operation{dst: regionOf(k.pinned).Slice(b.offset, b.size), src: b.region().Slice(0, b.size)}, b, owner)
	}
	b.dirty = err != nil
	return err
}

// writeBacking writes a buffer that is not resident.
func (m *Manager) writeBacking(ctx context.Context, b *Buffer, offset, size int64, src io.ReaderAt, srcOffset int64) error {
	if err := m.eachWindow(ctx, Range{b, offset, size}, nil, m.evict); err != nil {
		return err
	}
	if err := m.waitLocked(ctx, b.stamp); err != nil {
		return err
	}
	if err := m.createBacking(ctx, b, false); err != nil {
		return err
	}
	if b.backing.pinned == nil {
		return m.fill(b.backing.ordinary[offset:][:size], src, srcOffset)
	}
	return m.copyIn(regionOf(b.backing.pinned).Slice(offset, size), src, srcOffset)
}

func (m *Manager) readBacking(ctx context.Context, b *Buffer, offset int64, dst []byte) error {
	switch k := b.backing; {
	case k.pinned != nil:
		if err := m.waitLocked(ctx, b.stamp); err != nil {
			return err
		}
		return copyOut(dst, regionOf(k.pinned).Slice(offset, int64(len(dst))))
	case k.ordinary != nil:
		copy(dst, k.ordinary[offset:])
	case k.source != nil:
		return m.fill(dst, k.source, offset)
	default:
		clear(dst)
	}
	return nil
}
