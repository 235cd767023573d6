package simulate

import (
	"unsafe"

	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
)

// importableTypes leaves out a card's own memory, which host pages cannot be.
func (l *Layer) importableTypes() (types uint32) {
	for i, t := range l.layout.MemoryTypes {
		onCard := l.layout.Type == discrete && t.PropertyFlags&deviceLocal != 0
		if t.PropertyFlags&hostVisible != 0 && !onCard {
			types |= 1 << i
		}
	}
	return types
}

func (l *Layer) hostPointerProperties(device vulkan.Device, source vulkan.ExternalMemoryHandleTypeFlags, start unsafe.Pointer, p *vulkan.MemoryHostPointerPropertiesEXT) vulkan.Result {
	r := l.driver.GetMemoryHostPointerPropertiesEXT(device, source, start, p)
	p.MemoryTypeBits = l.importableTypes()
	return r
}

// importLocked has the real driver import the pages, so that kernels work on the caller's own bytes.
func (l *Layer) importLocked(pages *vulkan.ImportMemoryHostPointerInfoEXT, request vulkan.MemoryAllocateInfo, allocator unsafe.Pointer, memory *vulkan.DeviceMemory) vulkan.Result {
	index, alignment := request.MemoryTypeIndex, l.layout.Import.Alignment
	if uint64(uintptr(pages.PHostPointer))%alignment != 0 || request.AllocationSize%alignment != 0 || l.importableTypes()>>index&1 == 0 {
		l.misuse("an import of %d bytes at %p as type %d must be aligned to %d and of an offered type", request.AllocationSize, pages.PHostPointer, index, alignment)
		return vulkan.ErrorValidationFailed
	}
	offered := vulkan.New(vulkan.MemoryHostPointerPropertiesEXT{})
	if r := l.driver.GetMemoryHostPointerPropertiesEXT(l.device, pages.HandleType, pages.PHostPointer, offered); r != vulkan.Success {
		return r
	}
	types := offered.MemoryTypeBits & l.realTypes
	if l.layout.Import.Refused || types == 0 {
		return vulkan.ErrorInvalidExternalHandle
	}
	request.MemoryTypeIndex = firstType(types)
	if r := l.driver.AllocateMemory(l.device, &request, allocator, memory); r != vulkan.Success {
		return r
	}
	l.allocations[*memory] = &allocation{MemoryType: l.layout.MemoryTypes[index]}
	l.counts.Imports++
	l.counts.Allocations++
	l.counts.LiveAllocations++
	return vulkan.Success
}
