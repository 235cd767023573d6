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
	moving, bins, enough := m.chooseMoves(arriving, need)
	if !enough {
		return false, nil
	}
	m.counters.Compactions++
	spills := m.counters.Spills
	err := m.evacuate(ctx, moving)
	m.counters.Spills = spills
	if err == nil {
		err = m.loadPacked(ctx, bins)
	}
	for _, b := range moving {
		if b.resident != nil && b.parent == nil && b.backing.source == nil && b.backing.exists() {
			m.dropBacking(b)
			b.dirty = true
		}
	}
	return true, err
}

// chooseMoves returns the buffers of the blocks whose free bytes make up what the limit lacks of a need,
// and how they pack with those that arrive.
func (m *Manager) chooseMoves(arriving []*Buffer, need int64) (moving []*Buffer, bins []bin, enough bool) {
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
	var emptied []*block
	room := m.device.limit - m.device.reserved
	for _, block := range slices.SortedFunc(maps.Keys(free), func(a, b *block) int {
		return cmp.Or(cmp.Compare(free[b], free[a]), cmp.Compare(a.serial, b.serial))
	}) {
		if slices.ContainsFunc(tenants[block], (*Buffer).heldInPlace) {
			continue
		}
		if moving, room = append(moving, tenants[block]...), room+free[block]; block.pool.fixed {
			emptied = append(emptied, block)
		}
		if room < need {
			continue
		}
		// A pool's blocks are all that it has, so buffers leave only if they are sure to fit again.
		if bins = m.pack(slices.Concat(arriving, moving), emptied); !block.pool.fixed || len(bins) == len(emptied) {
			return moving, bins, true
		}
	}
	return nil, nil, false
}

// bin is buffers that fit one block: an empty one of a fixed pool, or else a new one.
type bin struct {
	pool       *pool
	block      *block
	size, used int64
	buffers    []*Buffer
}

// pack puts each buffer, the largest first, in the first bin with room. Those of the given blocks come first.
func (m *Manager) pack(buffers []*Buffer, blocks []*block) (bins []bin) {
	for _, b := range blocks {
		bins = append(bins, bin{pool: b.pool, block: b, size: b.size})
	}
	for _, b := range slices.SortedStableFunc(slices.Values(buffers), func(a, b *Buffer) int { return cmp.Compare(b.size, a.size) }) {
		if b.outsideBudget() || b.heldInPlace() {
			continue
		}
		home, size := m.homeOf(b), footprint(b.size)
		i := slices.IndexFunc(bins, func(c bin) bool { return c.pool == home && c.used+size <= c.size })
		if i < 0 {
			i, bins = len(bins), append(bins, bin{pool: home, size: m.limits.AllocationBytes})
		}
		bins[i].used, bins[i].buffers = bins[i].used+size, append(bins[i].buffers, b)
	}
	return bins
}

// loadPacked loads bins of buffers that have left the device. New blocks get no slack.
func (m *Manager) loadPacked(ctx context.Context, bins []bin) (err error) {
	// Each block is withheld until its turn, or an earlier bin's buffers might take its room.
	for _, c := range bins {
		if c.block != nil {
			c.pool.spans.RemoveBlock(c.block.whole)
		}
	}
	for _, c := range bins {
		if c.block != nil {
			c.block.offer()
		}
		c.pool.packing = c.used
		for _, b := range c.buffers {
			if err == nil {
				err = m.load(ctx, b, false)
			}
			c.pool.packing -= footprint(b.size)
		}
	}
	return err
}
