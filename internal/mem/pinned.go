package mem

import (
	"cmp"
	"context"

	"github.com/scoria-gpu/scoria/internal/mem/alloc"
	"github.com/scoria-gpu/scoria/internal/mem/residency"
)

// imported is the caller's memory: a block that the device uses in place, or else an original that is copied.
type imported struct {
	block    *alloc.Block
	original []byte
}

// Import makes a Transfer buffer of the caller's own memory, and reports whether the device uses that in place.
func (m *Manager) Import(bytes []byte) (b *Buffer, inPlace bool, err error) {
	if b := m.importInPlace(bytes); b != nil {
		return b, true, nil
	}
	if b, err = m.NewBuffer(int64(len(bytes)), Options{Usage: residency.Transfer, Label: "imported", Uninitialized: true}); err != nil {
		return nil, false, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	b.imported, b.hostsTurn = &imported{original: bytes}, true
	return b, false, nil
}

func (m *Manager) importInPlace(bytes []byte) *Buffer {
	err := m.enter()
	if err != nil {
		return nil
	}
	defer m.leave(&err)
	s, size, ctx := &m.space, int64(len(bytes)), context.Background()
	if size == 0 || size%Granule != 0 || size > s.Pinned.Limit || s.local.Fixed {
		return nil
	}
	makeRoom := func() error {
		for s.Pinned.Reserved+size > s.Pinned.Limit {
			if progress, err := m.reclaim(ctx, &s.Pinned, nil, false); err != nil || !progress {
				return cmp.Or(err, s.shortage(&s.Pinned, "", size, nil))
			}
		}
		return nil
	}
	if m.unpinBackings(ctx, makeRoom) != nil {
		return nil
	}
	theirs, refusal := m.driver.Import(bytes)
	if refusal != nil {
		return nil
	}
	own, b := &alloc.Pool{Account: &s.Pinned, Fixed: true}, &Buffer{manager: m, size: size, usage: residency.Transfer, label: "imported"}
	m.buffers.add(b)
	b.imported = &imported{block: s.Adopt(own, theirs, size)}
	b.whole.span, b.whole.zeroFrom = s.Take(own, size, residency.Transfer), size
	return b
}

// HostsBytes waits until the device is done with a Transfer buffer, and gives the host its turn.
func (b *Buffer) HostsBytes(ctx context.Context) (bytes []byte, err error) {
	err = b.call(ctx, anObserver, Touch{Written: b.all()}, func(*Claim) (err error) {
		bytes, err = b.handToHost(ctx)
		return err
	})
	return bytes, err
}

func (b *Buffer) handToHost(ctx context.Context) ([]byte, error) {
	e := &b.whole
	if b.hostsTurn {
		return b.hostsBytes(), nil
	}
	e.zeroRest()
	if err := b.manager.transfers.Wait(ctx, e.history.Used); err != nil {
		return nil, err
	}
	var changed []byte // only what may have changed is copied, because the original may be read-only
	if e.dirty {
		changed = b.original()
	}
	if err := b.manager.transfers.ReadMapped(e.place().Region, func(bytes []byte) { copy(changed, bytes) }); err != nil {
		return nil, err
	}
	b.hostsTurn, e.dirty = true, false
	return b.hostsBytes(), nil
}

// hostsBytes are the current ones during the host's turn.
func (b *Buffer) hostsBytes() []byte {
	if original := b.original(); original != nil {
		return original
	}
	return b.whole.place().Bytes()
}

func (b *Buffer) original() []byte {
	if b.imported == nil {
		return nil
	}
	return b.imported.original
}

// handToDevice ends the host's turn, and publishes what it wrote.
func (b *Buffer) handToDevice() error {
	if !b.hostsTurn {
		return nil
	}
	all := alloc.RegionOf(b.whole.span)
	copy(all.Bytes(), b.original())
	err := all.Flush()
	b.hostsTurn = err != nil
	return err
}
