package memory

import "context"

// Preload reads weights from their Source into pinned memory, or past its limit into ordinary memory, and never
// reads the Source again. Weights that come and go then move at the speed of the link, and take their size in RAM.
// It does nothing to a buffer with no Source, or under a strategy that does not spill.
func (b *Buffer) Preload(ctx context.Context) error {
	if err := b.lock(); err != nil {
		return err
	}
	defer b.unlock()
	m, source := b.manager, b.backing.source
	if err := ctx.Err(); err != nil || source == nil || b.size == 0 || !m.policy.spills {
		return err
	}
	b.backing.source = nil
	err := m.createBacking(ctx, b, true)
	if k := b.backing; err == nil && k.pinned != nil {
		err = m.copyIn(regionOf(k.pinned).Slice(0, b.size), source, 0)
	} else if err == nil {
		err = m.fill(k.ordinary, source, 0)
	}
	if err != nil {
		m.dropBacking(b)
		b.backing.source = source
		return err
	}
	b.sealed = true
	return nil
}
