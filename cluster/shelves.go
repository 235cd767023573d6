package cluster

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"sync"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/kernel/neighbours"
	"github.com/scoria-gpu/scoria/memory"
)

// blocksForDevice lets the shares of several devices follow their speeds.
const blocksForDevice = 8

// shelves are the blocks of an index that its devices keep. A stream would keep them for one k and one batch only, and cannot grow.
type shelves struct {
	mu       sync.Mutex
	byDevice []shelf
	layout   layout // the newest
	rows     int64  // of that
	rowBytes int64
	// blockRows was chosen under those strategies.
	blockRows  int64
	strategies []memory.Strategy
}

type shelf struct {
	device      *scoria.Device
	blocks      map[span]*keptBlock
	bytes, most int64
}

// keptBlock is weights with a source, which the memory manager may drop for other work, and then reads again.
type keptBlock struct {
	*memory.Buffer
	// users counts the shelf, and the scans that are about to start a run on it.
	users int
}

func newShelves(devices []*scoria.Device) *shelves {
	s := &shelves{byDevice: make([]shelf, len(devices))}
	for i, device := range devices {
		s.byDevice[i] = shelf{device: device, blocks: map[span]*keptBlock{}}
	}
	return s
}

// arrange returns the layout for a scan, and the least reserve and room for blocks of the working devices.
// It drops the blocks that are outdated or have no room.
func (s *shelves) arrange(c *contents, working []int, sweepBytes func(device int) int64) (l layout, reserve, kept int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rows, s.rowBytes = max(s.rows, c.data.Rows), c.data.rowBytes()
	h := holdings{rows: s.rows * s.rowBytes, unkept: s.rows * s.rowBytes}
	for _, device := range working {
		h.unkept = max(h.unkept-s.byDevice[device].bytes, 0)
	}
	reserve, kept, blockBytes := int64(mostReserve), int64(math.MaxInt64), int64(mostReserve)
	var strategies []memory.Strategy
	for device := range s.byDevice {
		on := &s.byDevice[device]
		strategies = append(strategies, on.device.Memory().Strategy())
		if on.most = 0; slices.Contains(working, device) {
			h.blocks, h.sweeps = on.bytes, sweepBytes(device)
			r := findRoom(on.device.Memory(), h, len(s.byDevice))
			on.most, reserve, kept, blockBytes = r.kept, min(reserve, r.reserve), min(kept, r.kept), min(blockBytes, r.blockBytes)
		}
	}
	wanted := max(blockBytes/s.rowBytes, 1)
	if devices := int64(len(s.byDevice)); devices > 1 {
		wanted = min(wanted, max(units.DivideUp(s.rows, blocksForDevice*devices), neighbours.MostTileRows))
	}
	// Another size costs all the blocks, so it takes a large change.
	if wanted <= s.blockRows/2 || wanted/8 >= s.blockRows || !slices.Equal(strategies, s.strategies) {
		s.blockRows, s.strategies = wanted, strategies
	}
	if l = newLayout(c, s.blockRows); c.data.Rows == s.rows {
		s.layout = l
	}
	for device := range s.byDevice {
		s.tidyLocked(&s.byDevice[device])
	}
	return l, reserve, kept
}

func (s *shelves) tidyLocked(on *shelf) {
	for block := range on.blocks {
		if !s.layout.has(block) {
			on.drop(block)
		}
	}
	if on.bytes <= on.most {
		return
	}
	for _, block := range slices.SortedFunc(maps.Keys(on.blocks), func(a, b span) int { return cmp.Compare(b.first, a.first) }) {
		if on.bytes > on.most {
			on.drop(block)
		}
	}
}

func (on *shelf) drop(block span) {
	kept := on.blocks[block]
	on.bytes -= kept.Size()
	delete(on.blocks, block)
	kept.leave()
}

func (b *keptBlock) leave() {
	if b.users--; b.users == 0 {
		_ = b.Close() // which fails only inside a View
	}
}

// borrow returns a block on a device, or nil if that does not keep it. A device copies
// another's block only if it has room for all, so that their budgets add up.
func (s *shelves) borrow(device int, data Data, block span) (*keptBlock, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	on, size := &s.byDevice[device], block.rows*s.rowBytes
	kept := on.blocks[block]
	if kept == nil {
		if size > on.most-on.bytes || !s.layout.has(block) || s.rows*s.rowBytes > on.most && len(s.keepersLocked(block)) > 0 {
			return nil, nil
		}
		buffer, err := on.device.Memory().NewBuffer(size, memory.BufferOptions{Source: data.section(block), Label: "indexed rows"})
		if err != nil {
			return nil, err
		}
		kept = &keptBlock{buffer, 1}
		on.blocks[block], on.bytes = kept, on.bytes+size
	}
	kept.users++
	return kept, nil
}

func (s *shelves) giveBack(b *keptBlock) {
	s.mu.Lock()
	defer s.mu.Unlock()
	b.leave()
}

func (s *shelves) keepersLocked(block span) (devices []int) {
	for device, on := range s.byDevice {
		if on.blocks[block] != nil {
			devices = append(devices, device)
		}
	}
	return devices
}

// held lists for each device, in order, the chunks that only it keeps. A single device has none, and so takes all in order.
func (s *shelves) held(l layout, chunkRows int64) [][]int64 {
	if len(s.byDevice) == 1 {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	held := make([][]int64, len(s.byDevice))
	for device, on := range s.byDevice {
		for block := range on.blocks {
			if first, found := l.firstChunk(block, chunkRows); found && len(s.keepersLocked(block)) == 1 {
				for i := range l.chunksIn(block, chunkRows) {
					held[device] = append(held[device], first+i)
				}
			}
		}
		slices.Sort(held[device])
	}
	return held
}

func (s *shelves) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.layout = layout{}
	for device := range s.byDevice {
		s.tidyLocked(&s.byDevice[device])
	}
}
