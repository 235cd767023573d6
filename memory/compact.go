package memory

import (
	"cmp"
	"context"
	"maps"
	"slices"
)

// place is load for a strategy that does not spill: if the budget has room but no block does, it compacts.
func (m *Manager) place(ctx context.Context, b *Buffer) error {
	err := m.load(ctx, b, true)
	if full, ok := err.(*OutOfMemoryError); !ok || full.Cause != nil || b.size > m.limits.AllocationBytes {
		return err
	}
	if compacted, compactErr := m.compact(ctx, b); compacted || compactErr != nil {
		return compactErr
	}
	return err
}

// compact empties the blocks with the most free bytes, and packs their buffers again so that the
// limit is met with room for one more, if given. It reports false if that cannot be enough. Buffers
// go by way of the host, because a full device has no room to move them in. If one cannot
// come back now, it does when it is next used.
func (m *Manager) compact(ctx context.Context, newcomer *Buffer) (bool, error) {
	if err := m.trim(ctx, &m.device); err != nil {
		return false, err
	}
	var arriving []*Buffer
	var need int64
	if newcomer != nil {
		arriving, need = []*Buffer{newcomer}, footprint(newcomer.size)
	}
	moving, enough := m.chooseMoves(need)
	if !enough {
		return false, nil
	}
	m.counters.Compactions++
	spills := m.counters.Spills
	err := m.evacuate(ctx, moving)
	m.counters.Spills = spills
	if err == nil {
		err = m.loadPacked(ctx, append(arriving, moving...))
	}
	for _, b := range moving {
		if b.resident != nil && b.parent == nil && b.backing.source == nil && b.backing.exists() {
			m.dropBacking(b)
			b.dirty = true
		}
	}
	return true, err
}

// chooseMoves returns the buffers of the blocks whose free bytes make up what the limit lacks of a need.
func (m *Manager) chooseMoves(need int64) (moving []*Buffer, enough bool) {
	tenants, free := map[*block][]*Buffer{}, map[*block]int64{}
	for block := range m.blocks {
		if block.pool.account == &m.device {
			free[block] = block.size
		}
	}
	for _, b := range m.onDevice() {
		block := b.resident.Block
		tenants[block], free[block] = append(tenants[block], b), free[block]-footprint(b.size)
	}
	room := m.device.limit - m.device.reserved
	for _, block := range slices.SortedFunc(maps.Keys(free), func(a, b *block) int {
		return cmp.Or(cmp.Compare(free[b], free[a]), cmp.Compare(a.serial, b.serial))
	}) {
		if room >= need {
			break
		}
		if !slices.ContainsFunc(tenants[block], (*Buffer).heldInPlace) {
			moving, room = append(moving, tenants[block]...), room+free[block]
		}
	}
	return moving, room >= need
}

// loadPacked loads buffers, the largest first, into new blocks that have no slack.
func (m *Manager) loadPacked(ctx context.Context, buffers []*Buffer) error {
	slices.SortStableFunc(buffers, func(a, b *Buffer) int { return cmp.Compare(b.size, a.size) })
	defer func() { m.local.packing, m.shared.packing = 0, 0 }()
	for _, b := range buffers {
		if b.resident == nil {
			m.homeOf(b).packing += footprint(b.size)
		}
	}
	for _, b := range buffers {
		if b.resident != nil {
			continue
		}
		if err := m.load(ctx, b, false); err != nil {
			return err
		}
		m.homeOf(b).packing -= footprint(b.size)
	}
	return nil
}
