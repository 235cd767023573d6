package memory

import (
	"bytes"
	"context"
	"io"
)

// backing holds the contents of a buffer off the device: in at most one of three places.
// A buffer with no backing that is not resident has never been written.
type backing struct {
	pinned   *span
	ordinary []byte
	source   io.ReaderAt
}

func (k *backing) exists() bool { return k.pinned != nil || k.ordinary != nil || k.source != nil }

// bufferList is the resident buffers of one usage, by last use.
type bufferList struct{ oldest, newest *Buffer }

func (l *bufferList) add(b *Buffer) {
	b.older, b.newer = l.newest, nil
	if l.newest == nil {
		l.oldest = b
	} else {
		l.newest.newer = b
	}
	l.newest = b
}

func (l *bufferList) remove(b *Buffer) {
	if b.older == nil {
		l.oldest = b.newer
	} else {
		b.older.newer = b.newer
	}
	if b.newer == nil {
		l.newest = b.older
	} else {
		b.newer.older = b.older
	}
	b.older, b.newer = nil, nil
}

// victim is the buffer to spill next: by usage, then the one unused for longest.
func (m *Manager) victim() *Buffer {
	for _, usage := range spillOrder {
		for b := m.residents[usage].oldest; b != nil; b = b.newer {
			if !b.needed {
				return b
			}
		}
	}
	return nil
}

// load makes a buffer resident and starts bringing its contents.
func (m *Manager) load(ctx context.Context, b *Buffer, maySpill bool) (err error) {
	if b.resident != nil {
		return nil
	}
	if b.resident, err = m.allocate(ctx, b.home, b.size, "", maySpill); err != nil {
		if full, ok := err.(*OutOfMemoryError); ok && full.What == "" {
			full.What = b.String() // named only now, to keep allocation free of formatting
		}
		return err
	}
	m.residents[b.usage].add(b)
	b.zeroFrom, b.dirty = b.size, false
	switch k := b.backing; {
	case b.size == 0:
	case k.pinned != nil:
		m.count(b, &m.counters.UploadedBytes, b.size, true)
		err = m.enqueue(operation{dst: b.region().Slice(0, b.size), src: regionOf(k.pinned).Slice(0, b.size)}, b)
	case k.ordinary != nil:
		err = m.upload(ctx, b, 0, b.size, bytes.NewReader(k.ordinary), 0)
	case k.source != nil:
		err = m.upload(ctx, b, 0, b.size, k.source, 0)
	case !b.uninitialized:
		b.zeroFrom = 0
	}
	if err != nil {
		m.unplace(b)
	}
	return err
}

// evict moves a buffer off the device. Its room is free once the device is done with it.
func (m *Manager) evict(ctx context.Context, b *Buffer) error {
	if b.dirty {
		if err := m.writeBack(ctx, b); err != nil {
			return err
		}
	}
	if b.backing.exists() {
		m.counters.Spills++
	}
	m.unplace(b)
	return nil
}

func (m *Manager) writeBack(ctx context.Context, b *Buffer) error {
	if err := m.zeroRest(b); err != nil {
		return err
	}
	if err := m.createBacking(ctx, b); err != nil {
		return err
	}
	if b.backing.pinned == nil {
		return m.download(ctx, b, 0, b.backing.ordinary, m.waitLocked)
	}
	m.count(b, &m.counters.DownloadedBytes, b.size, true)
	return m.enqueue(operation{dst: regionOf(b.backing.pinned).Slice(0, b.size), src: b.region().Slice(0, b.size)}, b)
}

// createBacking prefers pinned memory, which the device copies directly. A new one of that kind is not zeroed.
func (m *Manager) createBacking(ctx context.Context, b *Buffer) (err error) {
	if b.backing.exists() {
		return nil
	}
	if b.backing.pinned, err = m.allocate(ctx, m.backings, b.size, "", false); isOutOfMemory(err) {
		b.backing.ordinary, err = make([]byte, b.size), nil
	}
	return err
}

func (m *Manager) unplace(b *Buffer) {
	if b.resident != nil {
		m.residents[b.usage].remove(b)
		m.retire(retiree{span: b.resident, after: b.stamp})
		b.resident, b.dirty = nil, false
	}
}

func (m *Manager) dropBacking(b *Buffer) {
	if b.backing.pinned != nil {
		m.retire(retiree{span: b.backing.pinned, after: b.stamp})
	}
	b.backing = backing{}
}
