package driver

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
)

const hostAllocation = vulkan.ExternalMemoryHandleTypeHostAllocationBitEXT

func (d *device) Import(memory []byte) (hal.Block, error) {
	if err := checkImport(&d.adapter.Limits, memory); err != nil {
		return nil, err
	}
	b := &block{device: d}
	if err := b.build(func() error { return b.adopt(memory) }); err != nil {
		return nil, err
	}
	return b, nil
}

func checkImport(limits *Limits, memory []byte) error {
	alignment, size := limits.ImportAlignment, int64(len(memory))
	switch {
	case alignment == 0:
		return errors.New("vk: the device cannot import host memory")
	case size == 0 || size > limits.AllocationBytes:
		return fmt.Errorf("vk: cannot import %d bytes: an allocation holds 1 to %d", size, limits.AllocationBytes)
	case size%alignment != 0 || spanOf(memory).start%uintptr(alignment) != 0:
		return fmt.Errorf("vk: cannot import %d bytes at %p: both must be multiples of %d", size, memory, alignment)
	}
	return nil
}

// adopt never maps the memory: the driver might answer with another address than the caller's.
func (b *block) adopt(memory []byte) error {
	d, start := b.device, unsafe.Pointer(&memory[0])
	if !d.imported.claim(memory) {
		return errors.New("vk: cannot import pages that are already imported")
	}
	b.imported, b.mapped = true, memory
	pages := vulkan.New(vulkan.MemoryHostPointerPropertiesEXT{})
	err := d.check("vkGetMemoryHostPointerPropertiesEXT", d.GetMemoryHostPointerPropertiesEXT(d.handle, hostAllocation, start, pages))
	if err != nil {
		return err
	}
	var needs vulkan.MemoryRequirements
	if b.buffer, needs, err = d.newBuffer(int64(len(memory)), hostAllocation); err != nil {
		return err
	}
	if needs.Size > uint64(len(memory)) {
		return fmt.Errorf("vk: cannot import %d bytes: the driver pads their buffer to %d", len(memory), needs.Size)
	}
	index, found := d.adapter.typeForImport(pages.MemoryTypeBits & needs.MemoryTypeBits)
	if !found {
		return errors.New("vk: cannot import: no coherent host-visible memory type takes these pages")
	}
	b.kind = d.adapter.memory.MemoryTypes[index]
	request := d.memoryRequest(uint64(len(memory)), index)
	vulkan.Chain(&request.PNext, vulkan.ImportMemoryHostPointerInfoEXT{HandleType: hostAllocation, PHostPointer: start})
	if err := created(&b.memory, d.check("vkAllocateMemory", d.AllocateMemory(d.handle, request, nil, &b.memory))); err != nil {
		return err
	}
	return d.check("vkBindBufferMemory", d.BindBufferMemory(d.handle, b.buffer, b.memory, 0))
}

// typeForImport needs coherence, because only mapped memory can be flushed, and prefers
// a cached type, as the pages are. It ignores the heap, which may report a size of zero.
func (a *adapter) typeForImport(allowed uint32) (index uint32, found bool) {
	const coherent = hostVisible | hostCoherent
	for _, want := range []vulkan.MemoryPropertyFlags{coherent | hostCached, coherent} {
		for i, t := range a.memory.MemoryTypes[:a.memory.MemoryTypeCount] {
			if allowed>>i&1 != 0 && t.PropertyFlags&want == want && t.PropertyFlags&^ordinaryFlags == 0 {
				return uint32(i), true
			}
		}
	}
	return 0, false
}
