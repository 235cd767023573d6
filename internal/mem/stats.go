package mem

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/scoria-gpu/scoria/internal/mem/alloc"
	"github.com/scoria-gpu/scoria/internal/mem/residency"
)

// Stats mirrors memory.Stats.
type Stats struct {
	Budget, LiveBytes, ReservedBytes, PeakDeviceBytes, PinnedBytes int64
	Fragmentation                                                  float64

	ByHeap      []alloc.Amounts
	ByUsage     map[residency.Usage]alloc.Amounts
	Buffers     int
	SizeByUsage map[residency.Usage]int64

	UploadedBytes, DownloadedBytes, StagedBytes, DriverAllocations int64
	Hits, Misses, Spills, Compactions                              int64
}

// Stats returns the current figures. It still works after the device is closed.
func (m *Manager) Stats() Stats {
	if !m.IsMade() {
		return Stats{}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.stats()
}

// Snapshot is the strategy, the figures and the open buffers at one moment.
func (m *Manager) Snapshot() (residency.Strategy, Stats, []Holder, error) {
	if !m.IsMade() {
		return residency.Strategy{}, Stats{}, nil, errNotMade
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.space.strategy, m.stats(), m.buffers.holders(func(*Buffer) bool { return true }), nil
}

func (m *Manager) stats() Stats {
	space := &m.space
	for _, a := range space.Accounts() {
		space.Reap(a)
	}
	s, d := m.counters, &space.Device
	s.Budget, s.LiveBytes, s.ReservedBytes, s.PeakDeviceBytes = d.Limit, d.Live, d.Reserved, d.Peak
	s.PinnedBytes, s.DriverAllocations = space.Staging.Reserved+space.Control.Reserved+space.Pinned.Reserved, space.DriverAllocations
	s.Buffers, s.ByHeap = len(m.buffers.open), slices.Clone(space.ByHeap)
	s.ByUsage, s.SizeByUsage = map[residency.Usage]alloc.Amounts{}, map[residency.Usage]int64{}
	free := d.Reserved
	for usage := range residency.Usages {
		bytes := space.ByUsage[usage]
		if bytes.Peak > 0 {
			s.ByUsage[usage] = bytes
		}
		if size := m.buffers.sizeByUsage[usage]; size > 0 {
			s.SizeByUsage[usage] = size
		}
		if !usage.OnHost() {
			free -= bytes.Reserved
		}
	}
	if free > 0 {
		largest := max(space.local.LargestFree(), space.shared.LargestFree(), space.kept.LargestFree(), space.ring.LargestFree())
		s.Fragmentation = max(1-float64(largest)/float64(free), 0)
	}
	return s
}

// Holder mirrors memory.Holder.
type Holder struct {
	Usage          residency.Usage
	Label          string
	Buffers        int
	Size, Resident int64
}

// Holding describes some bytes of a buffer.
func (b *Buffer) Holding(bytes int64) Holder {
	return Holder{Usage: b.usage, Label: b.label, Buffers: 1, Size: bytes}
}

// holders groups the open buffers that pass a test.
func (r *registry) holders(include func(*Buffer) bool) []Holder {
	var each []Holder
	for _, b := range r.open {
		if include(b) {
			each = append(each, Holder{b.usage, b.label, 1, b.size, b.residentBytes()})
		}
	}
	return groupHolders(each)
}

// groupHolders joins those of one usage and label, the largest group first.
func groupHolders(each []Holder) []Holder {
	groups := map[Holder]Holder{}
	for _, one := range each {
		key := Holder{Usage: one.Usage, Label: one.Label}
		h := cmp.Or(groups[key], key)
		h.Buffers, h.Size, h.Resident = h.Buffers+one.Buffers, h.Size+one.Size, h.Resident+one.Resident
		groups[key] = h
	}
	return slices.SortedFunc(maps.Values(groups), func(a, b Holder) int {
		return cmp.Or(cmp.Compare(b.Size, a.Size), cmp.Compare(a.Usage, b.Usage), strings.Compare(a.Label, b.Label))
	})
}
