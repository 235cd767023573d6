package mem

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/mem/alloc"
	"github.com/scoria-gpu/scoria/internal/mem/residency"
)

// Lend waits for the work on the buffer so far, and keeps it in place until TakeBack.
func (b *Buffer) Lend(ctx context.Context) (where hal.Region, err error) {
	err = b.call(ctx, anObserver, Touch{Written: b.all()}, func(*Claim) error {
		m := b.manager
		if err := m.driver.CheckAdopted(); err != nil {
			return err
		}
		if b.edited {
			return fmt.Errorf("memory: the device cannot use %v while the host is inside its View", b)
		}
		return b.bring(ctx, func(u *Use) error {
			if err := cmp.Or(m.transfers.Wait(ctx, b.whole.history.Used), m.Err(), b.checkOpen(m)); err != nil {
				return err
			}
			if b.loans++; b.loans == 1 {
				m.buffers.onLoan = append(m.buffers.onLoan, b)
			}
			where = u.Region
			return nil
		})
	})
	return where, err
}

// TakeBack ends one loan, unless returned, which it sets, says that it has ended.
func (b *Buffer) TakeBack(returned *bool) {
	m := b.manager
	m.mu.Lock()
	defer m.mu.Unlock()
	if *returned {
		return
	}
	*returned = true
	b.whole.dirty = b.whole.dirty || b.checkWritable() == nil
	if b.loans--; b.loans == 0 {
		m.buffers.onLoan = slices.DeleteFunc(m.buffers.onLoan, func(other *Buffer) bool { return other == b })
	}
}

// Wrap makes State of a range of an app's VkBuffer.
func (m *Manager) Wrap(vkBuffer uint64, offset, size int64, label string) (_ *Buffer, err error) {
	b := &Buffer{manager: m, size: size, usage: residency.State, label: label, wrapped: true}
	if vkBuffer == 0 || offset < 0 || offset%Granule != 0 || size <= 0 || size > MaxBufferBytes || offset > MaxBufferBytes {
		return nil, fmt.Errorf("memory: %v cannot be %d bytes from byte %d of the VkBuffer %#x: it needs a handle, a size, and an offset that is a multiple of %d",
			b, size, offset, vkBuffer, Granule)
	}
	if err := m.enter(); err != nil {
		return nil, err
	}
	defer m.leave(&err)
	theirs, err := m.driver.Wrap(vkBuffer, offset+size)
	if err != nil {
		return nil, err
	}
	m.addWrapped(b, theirs, offset)
	return b, nil
}

func (m *Manager) addWrapped(b *Buffer, theirs hal.Block, offset int64) {
	m.buffers.add(b)
	b.whole.span, b.whole.zeroFrom = &alloc.Span{Block: &alloc.Block{Block: theirs}, Offset: offset / Granule, Size: alloc.Footprint(b.size) / Granule}, b.size
}

// NewToken returns a buffer of one byte that has no memory and is not counted. Claims on it put calls in order that share nothing else.
func (m *Manager) NewToken() *Buffer { return &Buffer{manager: m, size: 1, state: new(state)} }
