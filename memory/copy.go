package memory

import (
	"cmp"
	"context"
	"fmt"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/paging"
)

// Copy starts a copy on the device between two views of one size, and returns
// without waiting for it. Later reads, writes and runs are ordered after it.
// After a failure dst is as after a failed [Buffer.Write].
func Copy(ctx context.Context, dst, src View) error {
	to, toErr := RangeOf(dst)
	from, fromErr := RangeOf(src)
	if err := cmp.Or(toErr, fromErr, ctx.Err()); err != nil {
		return err
	}
	switch {
	case from.Buffer.IsPlaceholder():
		return from.Buffer.hasNoContents()
	case to.Size != from.Size:
		return fmt.Errorf("memory: cannot copy %d bytes of %v to %d bytes of %v", from.Size, from.Buffer, to.Size, to.Buffer)
	case to.Overlaps(from):
		return fmt.Errorf("memory: cannot copy between overlapping ranges of %v", to.Buffer)
	}
	if err := to.Buffer.lock(); err != nil {
		return err
	}
	defer to.Buffer.unlock()
	m := to.Buffer.manager
	if err := cmp.Or(m.checkUse(use{Buffer: to.Buffer, Writes: true}), m.checkUse(use{Buffer: from.Buffer})); err != nil {
		return err
	}
	m.followBudget()
	for done := int64(0); done < to.Size; {
		limit, n, inParts := m.device.limit, to.Size-done, m.mustCopyInParts(to.Buffer, from.Buffer)
		if inParts {
			n = min(n, max(units.RoundDown(min(limit/8, m.limits.AllocationBytes), paging.Granule), paging.Granule))
		}
		// If the driver has refused and so lowered the limit, the next try takes a smaller part.
		if err := m.copyPart(ctx, to.Section(done, n), from.Section(done, n), inParts); err == nil {
			done += n
		} else if !isOutOfMemory(err) || m.device.limit >= limit {
			m.forgetRefusal()
			return err
		}
	}
	return m.finish(ctx)
}

func (m *Manager) mustCopyInParts(a, b *Buffer) bool {
	return max(a.size, b.size) > m.limits.AllocationBytes || m.policy.spills && a.deviceBytes()+b.deviceBytes() > m.device.limit
}

func (m *Manager) copyPart(ctx context.Context, to, from Range, throughWindows bool) error {
	uses := []use{{Buffer: to.Buffer, Writes: true}, {Buffer: from.Buffer}}
	parts := []Range{to, from}
	for i := range uses {
		if u := &uses[i]; throughWindows {
			u.Offset, u.Size, u.Leaves = parts[i].Offset, parts[i].Size, true
		}
	}
	if _, err := m.acquire(ctx, uses); err != nil {
		return err
	}
	op := operation{
		dst: uses[0].Region.Slice(to.Offset-uses[0].Offset, to.Size),
		src: uses[1].Region.Slice(from.Offset-uses[1].Offset, from.Size),
	}
	if err := m.enqueue(op, m.served...); err != nil {
		return err
	}
	m.commit(uses, m.served[0].stamp)
	if from.Buffer.usage.onHost() {
		m.count(to.Buffer, &m.counters.UploadedBytes, to.Size, false)
	} else if to.Buffer.usage.onHost() {
		m.count(from.Buffer, &m.counters.DownloadedBytes, to.Size, false)
	}
	return nil
}
