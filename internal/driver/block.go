package driver

import (
	"cmp"
	"errors"
	"fmt"
	"unsafe"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
)

// block implements hal.Block.
type block struct {
	device    *device
	buffer    vulkan.Buffer
	memory    vulkan.DeviceMemory
	kind      vulkan.MemoryType
	typeIndex uint32
	size      int64 // of the allocation, which the driver may have padded; zero if imported
	mapped    []byte
	purpose   hal.Kind
	imported  bool // mapped is the caller's memory
}

// newBuffer makes a buffer for memory from the given outside source, or with zero, for the driver's own.
func (d *device) newBuffer(size int64, source vulkan.ExternalMemoryHandleTypeFlags) (buffer vulkan.Buffer, needs vulkan.MemoryRequirements, err error) {
	create := vulkan.New(vulkan.BufferCreateInfo{
		Size: uint64(size),
		Usage: vulkan.BufferUsageStorageBufferBit | vulkan.BufferUsageUniformBufferBit | vulkan.BufferUsageIndirectBufferBit |
			vulkan.BufferUsageStorageTexelBufferBit | vulkan.BufferUsageUniformTexelBufferBit | vulkan.BufferUsageTransferSrcBit | vulkan.BufferUsageTransferDstBit,
	})
	if d.adapter.Features.DeviceAddresses {
		create.Usage |= vulkan.BufferUsageShaderDeviceAddressBit
	}
	if app := d.instance.app; app != nil {
		create.Usage |= vulkan.BufferUsageFlags(app.Usage)
	}
	if source != 0 {
		vulkan.Chain(&create.PNext, vulkan.ExternalMemoryBufferCreateInfo{HandleTypes: source})
	}
	// Concurrent sharing spares ownership transfers, which a block's many tenants could not agree on.
	if families := d.adapter.distinctFamilies(); len(families) > 1 {
		create.SharingMode = vulkan.SharingModeConcurrent
		create.QueueFamilyIndexCount, create.PQueueFamilyIndices = uint32(len(families)), &families[0]
	}
	if err := d.check("vkCreateBuffer", d.CreateBuffer(d.handle, create, nil, &buffer)); err != nil {
		return 0, needs, err
	}
	d.GetBufferMemoryRequirements(d.handle, buffer, &needs)
	return buffer, needs, nil
}

func (d *device) Allocate(kind hal.Kind, size int64) (hal.Block, error) {
	b := &block{device: d, purpose: kind}
	if err := b.build(func() error { return b.allocate(size) }); err != nil {
		return nil, err
	}
	return b, nil
}

// build counts the block against the driver's limit and acquires its objects, or leaves nothing behind.
func (b *block) build(acquire func() error) (err error) {
	if limit := b.device.adapter.Limits.Allocations; b.device.blocks.Add(1) > limit {
		err = fmt.Errorf("vk: %w: it allows %d allocations", ErrOutOfMemory, limit)
	} else if err = b.device.Err(); err == nil {
		err = acquire()
	}
	if err != nil {
		b.Free()
	}
	return err
}

func (b *block) allocate(size int64) (err error) {
	d := b.device
	var needs vulkan.MemoryRequirements
	if b.buffer, needs, err = d.newBuffer(size, 0); err != nil {
		return err
	}
	if err := b.takeMemory(needs.Size); err != nil {
		return err
	}
	if err := d.check("vkBindBufferMemory", d.BindBufferMemory(d.handle, b.buffer, b.memory, 0)); err != nil || b.purpose == hal.DeviceLocal {
		return err
	}
	var start unsafe.Pointer
	if err := d.check("vkMapMemory", d.MapMemory(d.handle, b.memory, 0, vulkan.WholeSize, 0, &start)); err != nil {
		return err
	}
	b.mapped = unsafe.Slice((*byte)(start), size)
	return nil
}

func (d *device) memoryRequest(size uint64, typeIndex uint32) *vulkan.MemoryAllocateInfo {
	request := vulkan.New(vulkan.MemoryAllocateInfo{AllocationSize: size, MemoryTypeIndex: typeIndex})
	if d.adapter.Features.DeviceAddresses {
		vulkan.Chain(&request.PNext, vulkan.MemoryAllocateFlagsInfo{Flags: vulkan.MemoryAllocateDeviceAddressBit})
	}
	return request
}

func (d *device) Address(r hal.Region) uint64 {
	return d.GetBufferDeviceAddress(d.handle, vulkan.New(vulkan.BufferDeviceAddressInfo{Buffer: bufferOf(r)})) + uint64(r.Offset)
}

// takeMemory tries each type that can serve the purpose.
func (b *block) takeMemory(size uint64) error {
	d := b.device
	err := fmt.Errorf("vk: %w: no heap holds %s", ErrOutOfMemory, units.Format(int64(size)))
	for _, index := range d.types[b.purpose] {
		t := d.adapter.memory.MemoryTypes[index]
		if int64(size) > d.adapter.Heaps[t.HeapIndex].Bytes {
			continue
		}
		var memory vulkan.DeviceMemory
		if err = d.check("vkAllocateMemory", d.AllocateMemory(d.handle, d.memoryRequest(size, index), nil, &memory)); err == nil {
			b.memory, b.kind, b.typeIndex, b.size = memory, t, index, int64(size)
			d.heapBytes[t.HeapIndex].Add(b.size)
		}
		if !errors.Is(err, ErrOutOfMemory) {
			break
		}
	}
	return err
}

func (b *block) Bytes() []byte { return b.mapped }

func (b *block) Handle() uint64 { return uint64(b.buffer) }

func (b *block) Heap() int { return int(b.kind.HeapIndex) }

func (b *block) Readable() bool {
	acrossTheBus := b.device.adapter.Type == Discrete
	// An APU's device memory is write-combined. HostCached is already the best there is to read from.
	uncached := b.kind.PropertyFlags&hostCached == 0 && b.purpose != hal.HostCached
	slow := b.kind.PropertyFlags&deviceLocal != 0 && (acrossTheBus || uncached)
	return b.imported || b.mapped != nil && !slow
}

func (b *block) Flush(offset, size int64) error {
	return b.synchronize("vkFlushMappedMemoryRanges", b.device.FlushMappedMemoryRanges, offset, size)
}

// Invalidate precedes every read of a mapping, and that of a lost device may hold anything.
func (b *block) Invalidate(offset, size int64) error {
	return cmp.Or(b.synchronize("vkInvalidateMappedMemoryRanges", b.device.InvalidateMappedMemoryRanges, offset, size), b.device.Err())
}

func (b *block) synchronize(name string, call func(vulkan.Device, uint32, *vulkan.MappedMemoryRange) vulkan.Result, offset, size int64) error {
	if b.kind.PropertyFlags&hostCoherent != 0 || size == 0 {
		return nil
	}
	atom := b.device.adapter.atom
	start, end := units.RoundDown(offset, atom), min(units.RoundUp(offset+size, atom), b.size)
	atoms := vulkan.New(vulkan.MappedMemoryRange{Memory: b.memory, Offset: uint64(start), Size: uint64(end - start)})
	return b.device.check(name, call(b.device.handle, 1, atoms))
}

func (b *block) Free() {
	d := b.device
	d.DestroyBuffer(d.handle, b.buffer, nil)
	d.FreeMemory(d.handle, b.memory, nil)
	if b.imported {
		d.imported.release(b.mapped)
	}
	d.heapBytes[b.kind.HeapIndex].Add(-b.size)
	d.blocks.Add(-1)
}
