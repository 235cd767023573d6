package mem

import (
	"cmp"
	"context"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/mem/tile"
	"github.com/scoria-gpu/scoria/internal/mem/transfer"
)

// partsInBudget is how many parts of a copy fit at once.
const partsInBudget = 8

// Copy starts a copy between ranges that lie in their buffers and do not overlap.
func Copy(ctx context.Context, dst *Buffer, dstOffset int64, src *Buffer, srcOffset, size int64) (err error) {
	if dst.manager != src.manager && dst.manager != nil && src.manager != nil {
		return copyAcross(ctx, dst, dstOffset, src, srcOffset, size)
	}
	if err := dst.enter(); err != nil {
		return err
	}
	m, written := dst.manager, writing(dstOffset, size)
	defer m.leave(&err)
	written.Buffer = dst
	c := &Claim{Touches: []Touch{written, {Buffer: src, Read: Interval{srcOffset, srcOffset + size}}}}
	if err := c.begin(ctx, m); err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, c.end(ctx)) }()
	c.start.need = 2 * Granule
	m.followBudget()
	for s, done := &m.space, int64(0); done < size; {
		limit, n := s.Device.Limit, size-done
		inParts := max(dst.size, src.size) > s.Largest || s.policy.Spills && dst.DeviceBytes()+src.DeviceBytes() > limit
		if inParts {
			n = min(n, max(units.RoundDown(min(limit/partsInBudget, s.Largest), Granule), Granule))
		}
		uses := []Use{
			{Buffer: dst, Part: tile.Tile{Offset: dstOffset + done, Size: n}, Writes: true, Overwrites: inParts || n == dst.size, Leaves: inParts, onlyCopied: true},
			{Buffer: src, Part: tile.Tile{Offset: srcOffset + done, Size: n}, Leaves: inParts, onlyCopied: true},
		}
		// If the limit has fallen meanwhile, the next try takes a smaller part.
		if err := c.copy(ctx, uses, inParts); err == nil {
			done += n
		} else if !isShortage(err) || s.Device.Limit >= limit {
			m.forgetRefusal()
			return err
		}
	}
	return nil
}

func (c *Claim) copy(ctx context.Context, uses []Use, throughWindows bool) error {
	m, parts := c.manager, [2]tile.Tile{uses[0].Part, uses[1].Part}
	if !throughWindows {
		uses[0].Part, uses[1].Part = tile.Tile{}, tile.Tile{}
	}
	if err := m.transfers.Pace(ctx); err != nil {
		return err
	}
	if _, err := c.acquire(ctx, uses); err != nil {
		return err
	}
	defer c.release(true)
	var places [2]transfer.Place
	for i, u := range uses {
		places[i] = u.extent.place().Slice(parts[i].Offset-u.extent.tile.Offset, parts[i].Size)
	}
	done := m.transfers.Copy(places[0], places[1])
	uses[0].note(done)
	if dst, src := uses[0].Buffer, uses[1].Buffer; src.usage.OnHost() {
		dst.count(&m.counters.UploadedBytes, parts[0].Size, false)
	} else if dst.usage.OnHost() {
		src.count(&m.counters.DownloadedBytes, parts[0].Size, false)
	}
	return nil
}
