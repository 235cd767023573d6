package mem

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/scoria-gpu/scoria/internal/mem/alloc"
)

// All here is for a caller that has taken over the turnstile of holds, so any hold that there is, is its own.

// placeCompacting is load for a strategy that does not spill: if the budget has room but no block does, it compacts.
func (c *Claim) placeCompacting(ctx context.Context, e *extent) error {
	m := c.manager
	err := e.load(ctx, c)
	if full, ok := err.(*Shortage); !ok || full.Cause != nil || e.tile.Size > m.space.Largest {
		return err
	}
	if compacted, compactErr := m.compact(ctx, e, m.space.Device.Limit); compacted || compactErr != nil {
		return compactErr
	}
	return err
}

// evacuate evicts those of some extents that can move, and returns once their room is free.
func (m *Manager) evacuate(ctx context.Context, extents []*extent) error {
	for _, e := range extents {
		if err := e.owner.awaitStill(ctx); err != nil {
			return err
		}
		if e.span != nil && !e.owner.heldInPlace() {
			if err := e.evict(ctx, true); err != nil {
				return err
			}
		}
	}
	return m.trim(ctx, &m.space.Device)
}

// compact empties the blocks with the most free bytes, and packs their extents again so that a
// limit is met with room for one more, if given. It reports false if that cannot be enough. Buffers
// go by way of the host, because a full device has no room to move them in. If one cannot
// come back now, it does when it is next used.
func (m *Manager) compact(ctx context.Context, newcomer *extent, limit int64) (bool, error) {
	if err := m.trim(ctx, &m.space.Device); err != nil {
		return false, err
	}
	moving, bins, enough := m.chooseMoves(newcomer, limit)
	if !enough {
		return false, nil
	}
	// They are held meanwhile, which keeps them from being freed and the host from changing them in place.
	keeper := Use{}
	for _, e := range moving {
		e.hold(&keeper, false, false).owner.holds++
	}
	defer func() {
		for _, e := range moving {
			e.letGo(&keeper)
			e.owner.holds--
			e.owner.freeIfClosed()
		}
		m.mu.Broadcast()
	}()
	m.counters.Compactions++
	spills := m.counters.Spills
	err := m.evacuate(ctx, moving)
	if m.counters.Spills, m.spills, m.spilledBytes = spills, 0, 0; err == nil {
		err = m.loadPacked(ctx, bins)
	}
	for _, e := range moving {
		if b := e.owner; e.span != nil && !e.blank && !e.isWindow() && !b.moving && b.backing.source == nil && b.backing.exists() {
			b.dropBacking()
			e.dirty = true
		}
	}
	return true, err
}

// chooseMoves returns the extents of the blocks whose free bytes make up what a limit lacks, and how they pack with a newcomer.
func (m *Manager) chooseMoves(newcomer *extent, limit int64) (moving []*extent, bins []bin, enough bool) {
	s := &m.space
	var arriving []*extent
	room := limit - s.Device.Reserved
	if newcomer != nil {
		arriving, room = []*extent{newcomer}, room-newcomer.footprint()
	}
	tenants, free := map[*alloc.Block][]*extent{}, map[*alloc.Block]int64{}
	for block := range s.Blocks {
		if block.Pool.Account == &s.Device {
			free[block] = block.Size
		}
	}
	for _, e := range m.residents.all() {
		block := e.span.Block
		tenants[block], free[block] = append(tenants[block], e), free[block]-e.footprint()
	}
	var emptied []*alloc.Block
	for _, block := range slices.SortedFunc(maps.Keys(free), func(a, b *alloc.Block) int {
		return cmp.Or(cmp.Compare(free[b], free[a]), cmp.Compare(a.Serial, b.Serial))
	}) {
		if slices.ContainsFunc(tenants[block], func(e *extent) bool { return e.owner.heldInPlace() }) {
			continue
		}
		if moving, room = append(moving, tenants[block]...), room+free[block]; block.Pool.Fixed {
			emptied = append(emptied, block)
		}
		if room < 0 {
			continue
		}
		// A pool's blocks are all that it has, so buffers leave only if they are sure to fit again.
		if bins = m.pack(slices.Concat(arriving, moving), emptied); !block.Pool.Fixed || len(bins) == len(emptied) {
			return moving, bins, true
		}
	}
	return nil, nil, false
}

// bin is extents that fit one block: an empty one of a fixed pool, or else a new one.
type bin struct {
	pool       *alloc.Pool
	block      *alloc.Block
	size, used int64
	extents    []*extent
}

// pack puts each extent, the largest first, in the first bin with room. Those of the given blocks come first.
func (m *Manager) pack(extents []*extent, blocks []*alloc.Block) (bins []bin) {
	for _, b := range blocks {
		bins = append(bins, bin{pool: b.Pool, block: b, size: b.Size})
	}
	for _, e := range slices.SortedStableFunc(slices.Values(extents), func(a, b *extent) int { return cmp.Compare(b.tile.Size, a.tile.Size) }) {
		if !e.isCopy && (e.owner.outsideBudget() || e.owner.heldInPlace()) {
			continue
		}
		home, size := m.space.homeOf(e), e.footprint()
		i := slices.IndexFunc(bins, func(c bin) bool { return c.pool == home && c.used+size <= c.size })
		if i < 0 {
			i, bins = len(bins), append(bins, bin{pool: home, size: m.space.Largest})
		}
		bins[i].used, bins[i].extents = bins[i].used+size, append(bins[i].extents, e)
	}
	return bins
}

// loadPacked loads bins of extents that have left the device. New blocks get no slack.
func (m *Manager) loadPacked(ctx context.Context, bins []bin) (err error) {
	// Each block is withheld until its turn, or an earlier bin's extents might take its room.
	for i, c := range bins {
		if c.block != nil && !c.block.Withhold() {
			bins[i].block = nil
		}
	}
	for _, c := range bins {
		if c.block != nil {
			c.block.Offer()
		}
		c.pool.NextBlock = c.used
		for _, e := range c.extents {
			if err == nil {
				if err = e.load(ctx, nil); errors.Is(err, ErrClosed) {
					err = nil
				}
			}
			c.pool.NextBlock -= e.footprint()
		}
	}
	return err
}
