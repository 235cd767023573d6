package driver

import (
	"fmt"
	"slices"

	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
)

const (
	deviceLocal  = vulkan.MemoryPropertyDeviceLocalBit
	hostVisible  = vulkan.MemoryPropertyHostVisibleBit
	hostCoherent = vulkan.MemoryPropertyHostCoherentBit
	hostCached   = vulkan.MemoryPropertyHostCachedBit
	// Any other flag marks a protected, lazily allocated or uncached type.
	ordinaryFlags = deviceLocal | hostVisible | hostCoherent | hostCached
)

func (d *device) rankMemoryTypes() error {
	// Buffers of one usage accept the same types at every size.
	probe, needs, err := d.newBuffer(4, 0)
	if err != nil {
		return err
	}
	d.DestroyBuffer(d.handle, probe, nil)
	for kind := range hal.Kinds {
		if d.types[kind] = d.adapter.typesFor(kind, needs.MemoryTypeBits); len(d.types[kind]) == 0 {
			return fmt.Errorf("%w: %s has no memory type for storage buffers", ErrNoDevice, d.adapter.Name)
		}
	}
	return nil
}

// typesFor lists the allowed memory types that can serve a kind, best first.
func (a *adapter) typesFor(kind hal.Kind, allowed uint32) []uint32 {
	var types []uint32
	costs := map[uint32]int{}
	for i, t := range a.memory.MemoryTypes[:a.memory.MemoryTypeCount] {
		if cost, ok := a.cost(kind, t); ok && allowed>>i&1 != 0 {
			types = append(types, uint32(i))
			costs[uint32(i)] = cost
		}
	}
	slices.SortStableFunc(types, func(x, y uint32) int { return costs[x] - costs[y] })
	return types
}

func (a *adapter) cost(kind hal.Kind, t vulkan.MemoryType) (cost int, usable bool) {
	has := func(flag vulkan.MemoryPropertyFlags) bool { return t.PropertyFlags&flag != 0 }
	heap := a.Heaps[t.HeapIndex]
	// A small window into device memory (a fixed BAR) is too scarce to fill with buffers.
	isWindow := a.Type == Discrete && heap.DeviceLocal && heap.Bytes < a.largestLocalHeap()/2
	if has(^ordinaryFlags) || heap.Bytes == 0 || isWindow || kind != hal.DeviceLocal && !has(hostVisible) {
		return 0, false
	}
	var drawbacks []bool // worst first
	switch kind {
	case hal.DeviceLocal:
		// An integrated GPU's other heaps are the same RAM; a card's are across the bus.
		if a.Type == Discrete && !has(deviceLocal) {
			return 0, false
		}
		drawbacks = []bool{!has(deviceLocal), has(hostVisible)}
	case hal.DeviceMapped:
		drawbacks = []bool{!has(hostCoherent), !has(deviceLocal), !has(hostCached)}
	case hal.HostUpload:
		drawbacks = []bool{has(deviceLocal), !has(hostCoherent), has(hostCached)}
	default:
		drawbacks = []bool{!has(hostCached), !has(hostCoherent), has(deviceLocal)}
	}
	for _, applies := range drawbacks {
		if cost *= 2; applies {
			cost++
		}
	}
	return cost, true
}
