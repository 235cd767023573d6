// Package alloc hands out memory from the driver's blocks, within limits. It never waits
// and never moves data, and is for one goroutine at a time.
package alloc

import (
	"errors"
	"slices"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/mem/alloc/tlsf"
	"github.com/scoria-gpu/scoria/internal/mem/residency"
)

// Granule is the unit of allocation. No device asks for a larger offset
// alignment or has a larger non-coherent atom.
const Granule = 256

// Footprint is the room that some bytes take.
func Footprint(size int64) int64 { return units.RoundUp(max(size, 1), Granule) }

// Account is a limit and the bytes that count against it. Bytes count by role,
// not by heap, so that a budget means the same on a device with one heap.
type Account struct {
	Name     string
	Limit    int64
	Reserved int64 // held from the driver
	Peak     int64
	Live     int64 // in spans that are in use and not about to be freed
	// Frugal gives each block back as soon as it is empty.
	Frugal bool

	empty    []*Block
	retiring []retiree
}

// Pool sub-allocates blocks of one kind.
type Pool struct {
	Account *Account
	Kind    hal.Kind
	// New blocks grow from the first size to the largest, unless NextBlock asks for a size.
	FirstBlock, LargestBlock, NextBlock int64
	// Fixed says that its blocks are neither added to nor given back.
	Fixed    bool
	Reserved int64

	spans tlsf.Allocator[*Block]
}

// LargestFree is the largest request that the pool's blocks could serve.
func (p *Pool) LargestFree() int64 { return p.spans.LargestFree() * Granule }

// Block is one of the driver's.
type Block struct {
	hal.Block
	Pool   *Pool
	Size   int64
	Serial int64

	heap  int
	whole *Span // the free span that covers it, while it is empty
}

// Span is a part of a block. It counts in granules.
type Span = tlsf.Span[*Block]

// RegionOf returns a span in bytes.
func RegionOf(s *Span) hal.Region {
	return hal.Region{Block: s.Block.Block, Offset: s.Offset * Granule, Size: s.Size * Granule}
}

// Amounts mirrors memory.Amounts.
type Amounts struct{ Live, Reserved, Peak int64 }

func (a *Amounts) reserve(bytes int64) {
	a.Reserved += bytes
	a.Peak = max(a.Peak, a.Reserved)
}

// Allocator owns a device's blocks.
type Allocator struct {
	// Device is the budget's account. The other three share the limit on pinned memory.
	Device, Staging, Control, Pinned Account
	// Largest is the size of the largest block that the driver gives.
	Largest int64

	Blocks            map[*Block]struct{}
	ByHeap            []Amounts
	ByUsage           [residency.Usages]Amounts
	DriverAllocations int64

	driver hal.Device
	// images lie in spans, and are freed with them.
	images map[*Span]hal.ImageBlock
}

// New returns an allocator whose limits are all zero.
func New(driver hal.Device, heaps int, largest int64) *Allocator {
	return &Allocator{driver: driver, Largest: units.RoundDown(largest, Granule), Blocks: map[*Block]struct{}{}, images: map[*Span]hal.ImageBlock{}, ByHeap: make([]Amounts, heaps)}
}

// Accounts lists all four, the budget's last.
func (al *Allocator) Accounts() [4]*Account {
	return [4]*Account{&al.Staging, &al.Control, &al.Pinned, &al.Device}
}

// Take serves a footprint from the blocks that a pool has, or returns nil.
func (al *Allocator) Take(p *Pool, size int64, usage residency.Usage) *Span {
	s := p.spans.Alloc(size / Granule)
	if s == nil && al.Reap(p.Account) {
		s = p.spans.Alloc(size / Granule)
	}
	if s == nil {
		return nil
	}
	if b := s.Block; b.whole != nil {
		b.whole = nil
		// From the end, where the block that was emptied last is.
		for i, other := range slices.Backward(p.Account.empty) {
			if other == b {
				p.Account.empty = slices.Delete(p.Account.empty, i, i+1)
				break
			}
		}
	}
	p.Account.Live += size
	al.ByHeap[s.Block.heap].Live += size
	al.ByUsage[usage].Live += size
	al.ByUsage[usage].reserve(size)
	return s
}

// Allocate is Take, with a new block if need be. Nil with no error means that the limit is met. An error is the driver's.
func (al *Allocator) Allocate(p *Pool, size int64, usage residency.Usage) (*Span, error) {
	for a := p.Account; ; {
		if s := al.Take(p, size, usage); s != nil || size > a.Limit {
			return s, nil
		}
		if p.Fixed || a.Reserved+size > a.Limit {
			if !al.DropEmpty(a) {
				return nil, nil
			}
		} else if err := al.grow(p, size); err != nil && (!errors.Is(err, hal.ErrOutOfMemory) || !al.dropAnyEmpty()) {
			return nil, err
		}
	}
}

// dropAnyEmpty follows a refusal: accounts may share a heap, so any empty block may be what the driver lacks.
func (al *Allocator) dropAnyEmpty() bool {
	accounts := al.Accounts()
	return slices.ContainsFunc(accounts[:], al.DropEmpty)
}

func (al *Allocator) grow(p *Pool, request int64) error {
	for size := al.blockSize(p, request); ; size = max(request, units.RoundDown(size/2, Granule)) {
		if err := al.addBlock(p, size); !errors.Is(err, hal.ErrOutOfMemory) || size == request {
			return err
		}
	}
}

// blockSize grows with the pool, stays a small part of the limit so that blocks
// can be given back, and gives a large request a block of its own.
func (al *Allocator) blockSize(p *Pool, request int64) int64 {
	a := p.Account
	if p.NextBlock > 0 {
		return max(request, units.RoundDown(min(p.NextBlock, a.Limit-a.Reserved, al.Largest), Granule))
	}
	size := min(max(p.FirstBlock, p.Reserved/2), p.LargestBlock, a.Limit/8, a.Limit-a.Reserved, al.Largest)
	if request > size/4 {
		return request
	}
	return units.RoundDown(size, Granule)
}

// Reserve adds blocks to a pool until its account holds the given bytes.
func (al *Allocator) Reserve(p *Pool, bytes int64) error {
	for bytes-p.Account.Reserved >= Granule {
		if err := al.addBlock(p, units.RoundDown(min(bytes-p.Account.Reserved, al.Largest), Granule)); err != nil {
			return err
		}
	}
	return nil
}

func (al *Allocator) addBlock(p *Pool, size int64) error {
	allocated, err := al.driver.Allocate(p.Kind, size)
	if err != nil {
		return err
	}
	al.DriverAllocations++
	al.Adopt(p, allocated, size)
	return nil
}

// Adopt gives a pool a block.
func (al *Allocator) Adopt(p *Pool, allocated hal.Block, size int64) *Block {
	b := &Block{Block: allocated, Pool: p, Size: size, heap: allocated.Heap(), Serial: al.DriverAllocations}
	al.Blocks[b] = struct{}{}
	p.Reserved += size
	p.Account.Reserved += size
	p.Account.Peak = max(p.Account.Peak, p.Account.Reserved)
	al.ByHeap[b.heap].reserve(size)
	b.Offer()
	return b
}

// Withhold keeps the pool from allocating in the block until Offer. It reports false, and does nothing, unless the block is empty.
func (b *Block) Withhold() bool {
	if b.whole == nil {
		return false
	}
	b.Pool.spans.RemoveBlock(b.whole)
	b.whole = nil
	return true
}

// Offer lets the pool allocate from all of a block.
func (b *Block) Offer() { b.markEmpty(b.Pool.spans.AddBlock(b, b.Size/Granule)) }

func (b *Block) markEmpty(whole *Span) {
	if b.whole = whole; !b.Pool.Fixed {
		b.Pool.Account.empty = append(b.Pool.Account.empty, b)
	}
}

// Release gives a block back to the driver.
func (al *Allocator) Release(b *Block) {
	b.Pool.Reserved -= b.Size
	b.Pool.Account.Reserved -= b.Size
	al.ByHeap[b.heap].Reserved -= b.Size
	delete(al.Blocks, b)
	b.Free()
}

// DropEmpty gives an account's empty blocks back to the driver, and reports whether it had any.
func (al *Allocator) DropEmpty(a *Account) bool {
	had := len(a.empty) > 0
	for _, b := range a.empty {
		b.Withhold()
		al.Release(b)
	}
	a.empty = a.empty[:0]
	return had
}

// Close frees every block, and keeps the peaks. The device must be idle.
func (al *Allocator) Close() {
	for s := range al.images {
		al.vacate(s)
	}
	for b := range al.Blocks {
		al.Release(b)
	}
	for _, a := range al.Accounts() {
		a.Live, a.empty, a.retiring = 0, nil, nil
	}
	for i := range al.ByHeap {
		al.ByHeap[i].Live = 0
	}
	for i, bytes := range al.ByUsage {
		al.ByUsage[i] = Amounts{Peak: bytes.Peak}
	}
}
