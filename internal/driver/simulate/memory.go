package simulate

import (
	"bytes"
	"sync"
	"unsafe"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
)

// poison starts every allocation. It reads as NaN in every float type, and is
// short so that large allocations stay untouched, and therefore cheap.
var poison = sync.OnceValue(func() []byte { return bytes.Repeat([]byte{0xf5, 0x7f}, 2*units.MiB) })

type allocation struct {
	vulkan.MemoryType
	device []byte // what kernels see; nil if imported
	host   []byte // the same, a shadow copy if not coherent, or nil if not visible
}

func (l *Layer) wrapMemory(calls *vulkan.DeviceCalls) {
	calls.AllocateMemory = l.allocateMemory
	calls.FreeMemory = l.freeMemory
	calls.GetMemoryHostPointerPropertiesEXT = l.hostPointerProperties
	calls.MapMemory = l.mapMemory
	calls.FlushMappedMemoryRanges = func(_ vulkan.Device, count uint32, ranges *vulkan.MappedMemoryRange) vulkan.Result {
		return l.synchronize(unsafe.Slice(ranges, count), func(device, host []byte) { copy(device, host) })
	}
	calls.InvalidateMappedMemoryRanges = func(_ vulkan.Device, count uint32, ranges *vulkan.MappedMemoryRange) vulkan.Result {
		return l.synchronize(unsafe.Slice(ranges, count), func(device, host []byte) { copyChanges(host, device) })
	}
}

func (l *Layer) allocateMemory(device vulkan.Device, info *vulkan.MemoryAllocateInfo, allocator unsafe.Pointer, memory *vulkan.DeviceMemory) vulkan.Result {
	l.mu.Lock()
	defer l.mu.Unlock()
	if most := l.limits.MaxMemoryAllocationCount; int64(l.counts.LiveAllocations) >= int64(most) {
		l.misuse("more than %d allocations are asked for", most)
		return vulkan.ErrorTooManyObjects
	}
	if pages := vulkan.Find[vulkan.ImportMemoryHostPointerInfoEXT](info.PNext); pages != nil {
		return l.importLocked(pages, *info, allocator, memory)
	}
	a := &allocation{MemoryType: l.layout.MemoryTypes[info.MemoryTypeIndex]}
	heap, size := a.HeapIndex, int64(info.AllocationSize)
	if info.AllocationSize > l.layout.Limits.AllocationBytes || l.occupied[heap]+l.counts.HeapBytes[heap]+size > l.layout.Heaps[heap].Bytes {
		return vulkan.ErrorOutOfDeviceMemory
	}
	request := *info
	request.MemoryTypeIndex = firstType(l.realTypes)
	var handle vulkan.DeviceMemory
	if r := l.driver.AllocateMemory(device, &request, allocator, &handle); r != vulkan.Success {
		return r
	}
	var start unsafe.Pointer
	if r := l.driver.MapMemory(device, handle, 0, vulkan.WholeSize, 0, &start); r != vulkan.Success {
		l.driver.FreeMemory(device, handle, allocator)
		return vulkan.ErrorOutOfHostMemory
	}
	a.device = unsafe.Slice((*byte)(start), size)
	copy(a.device, poison())
	switch a.PropertyFlags & (hostVisible | hostCoherent) {
	case hostVisible | hostCoherent:
		a.host = a.device
	case hostVisible:
		a.host = make([]byte, size)
		copy(a.host, poison())
	}
	l.allocations[handle], *memory = a, handle
	l.counts.Allocations++
	l.counts.LiveAllocations++
	l.counts.HeapBytes[heap] += size
	l.counts.PeakHeapBytes[heap] = max(l.counts.PeakHeapBytes[heap], l.counts.HeapBytes[heap])
	return vulkan.Success
}

func (l *Layer) freeMemory(device vulkan.Device, memory vulkan.DeviceMemory, allocator unsafe.Pointer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if a := l.allocations[memory]; a != nil {
		delete(l.allocations, memory)
		l.counts.LiveAllocations--
		l.counts.HeapBytes[a.HeapIndex] -= int64(len(a.device))
	}
	l.driver.FreeMemory(device, memory, allocator)
}

// visible returns an allocation that the host may touch, or reports it and returns nil.
func (l *Layer) visible(memory vulkan.DeviceMemory) *allocation {
	l.mu.Lock()
	defer l.mu.Unlock()
	if a := l.allocations[memory]; a != nil && a.host != nil {
		return a
	}
	l.misuse("the host reaches for memory that is freed or not host-visible")
	return nil
}

func (l *Layer) mapMemory(_ vulkan.Device, memory vulkan.DeviceMemory, offset, _ uint64, _ vulkan.MemoryMapFlags, start *unsafe.Pointer) vulkan.Result {
	a := l.visible(memory)
	if a == nil {
		return vulkan.ErrorMemoryMapFailed
	}
	*start = unsafe.Pointer(&a.host[offset])
	return vulkan.Success
}

func (l *Layer) synchronize(ranges []vulkan.MappedMemoryRange, move func(device, host []byte)) vulkan.Result {
	for _, r := range ranges {
		a := l.visible(r.Memory)
		if a == nil {
			return vulkan.ErrorValidationFailed
		}
		size, atom := uint64(len(a.host)), l.limits.NonCoherentAtomSize
		end := size
		if r.Size != vulkan.WholeSize {
			end = r.Offset + r.Size
		}
		if r.Offset > end || end > size || r.Offset%atom != 0 || end%atom != 0 && end != size {
			l.misuse("bytes %d to %d of %d are not whole atoms of %d", r.Offset, end, size, atom)
			return vulkan.ErrorValidationFailed
		}
		if a.PropertyFlags&hostCoherent == 0 {
			l.mu.Lock() // two readers may invalidate the same bytes at once
			move(a.device[r.Offset:end], a.host[r.Offset:end])
			l.mu.Unlock()
		}
	}
	return vulkan.Success
}

// copyChanges writes no byte that is current already, since others may be reading it, as they may on a real device.
func copyChanges(dst, src []byte) {
	if bytes.Equal(dst, src) {
		return
	}
	for i, b := range src {
		if dst[i] != b {
			dst[i] = b
		}
	}
}
