package simulate

import (
	"math"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
)

const (
	deviceLocal  = vulkan.MemoryPropertyDeviceLocalBit
	hostVisible  = vulkan.MemoryPropertyHostVisibleBit
	hostCoherent = vulkan.MemoryPropertyHostCoherentBit
	hostCached   = vulkan.MemoryPropertyHostCachedBit
	coherent     = hostVisible | hostCoherent
	cached       = coherent | hostCached

	copies      = vulkan.QueueTransferBit | vulkan.QueueSparseBindingBit
	computes    = copies | vulkan.QueueComputeBit
	draws       = computes | vulkan.QueueGraphicsBit
	videoDecode = 1 << 5
	opticalFlow = 1 << 8

	discrete   = vulkan.PhysicalDeviceTypeDiscreteGPU
	integrated = vulkan.PhysicalDeviceTypeIntegratedGPU
)

func local(bytes int64) Heap { return Heap{Bytes: bytes, DeviceLocal: true} }

func system(bytes int64) Heap { return Heap{Bytes: bytes} }

func on(heap uint32, flags vulkan.MemoryPropertyFlags) vulkan.MemoryType {
	return vulkan.MemoryType{HeapIndex: heap, PropertyFlags: flags}
}

// typical is what most desktop drivers report. Each layout adds its memory and says where it differs.
func typical(name string, class vulkan.PhysicalDeviceType, heaps ...Heap) Layout {
	return Layout{
		Name: name, Type: class, Heaps: heaps,
		Families: []vulkan.QueueFlags{draws, computes, copies},
		Limits: Limits{
			AllocationBytes:     4 * units.GiB,
			Allocations:         math.MaxUint32,
			StorageBindingBytes: math.MaxUint32,
			UniformBindingBytes: 64 * units.KiB,
			StorageBindings:     math.MaxUint32,
			UniformBindings:     math.MaxUint32,
			SharedBytes:         32 * units.KiB,
			PushConstantBytes:   256,
			Invocations:         1024,
			WorkgroupSize:       [3]uint32{1024, 1024, 64},
			WorkgroupCount:      [3]uint32{65535, 65535, 65535},
			StorageAlignment:    4,
			UniformAlignment:    64,
			NonCoherentAtom:     64,
		},
		MemoryBudget: true,
		Import:       Import{Alignment: 4 * units.KiB},
	}
}

// NVIDIA returns the layout of an H200. Heap 0 is the card's and heap 1 the host's.
func NVIDIA() Layout {
	l := typical("NVIDIA H200", discrete, local(140*units.GiB), system(96*units.GiB))
	l.MemoryTypes = []vulkan.MemoryType{on(1, 0), on(0, deviceLocal), on(1, coherent), on(1, cached), on(0, deviceLocal|coherent)}
	l.Families = []vulkan.QueueFlags{draws, copies, computes, copies | videoDecode, copies | opticalFlow}
	l.Limits.AllocationBytes, l.Limits.StorageAlignment = 4*units.GiB-2*units.MiB, 16
	l.Limits.SharedBytes, l.Limits.WorkgroupCount[0] = 48*units.KiB, math.MaxInt32
	return l
}

// AMD returns a card on an older Windows driver. Heap 0 is the card's, heap 1 the
// host's, and heap 2 the fixed BAR: the only part of the card that the host can map.
func AMD() Layout {
	l := typical("AMD with a fixed BAR", discrete, local(8*units.GiB-256*units.MiB), system(16*units.GiB), local(256*units.MiB))
	l.MemoryTypes = []vulkan.MemoryType{on(0, deviceLocal), on(1, coherent), on(2, deviceLocal|coherent), on(1, cached)}
	l.Limits.AllocationBytes, l.Limits.Allocations = 2*units.GiB, 4096
	l.Limits.PushConstantBytes, l.Limits.NonCoherentAtom = 128, 128
	return l
}

// AMDResizableBAR returns a card on RADV. The host can map all of heap 0, and heap 1 is its own.
func AMDResizableBAR() Layout { return radv("AMD with a resizable BAR", discrete, 16*units.GiB) }

// AMDAPU returns an integrated GPU whose heap 0 is a small carve-out of the RAM in heap 1.
func AMDAPU() Layout { return radv("AMD APU", integrated, 256*units.MiB) }

func radv(name string, class vulkan.PhysicalDeviceType, localBytes int64) Layout {
	l := typical(name, class, local(localBytes), system(16*units.GiB))
	l.MemoryTypes = []vulkan.MemoryType{on(0, deviceLocal), on(1, coherent), on(0, deviceLocal|coherent), on(1, cached)}
	l.Limits.SharedBytes = 64 * units.KiB
	return l
}

// IntelIntegrated returns a GPU with one heap and one queue, on the Windows driver.
func IntelIntegrated() Layout {
	l := typical("Intel integrated", integrated, local(8*units.GiB))
	l.MemoryTypes = []vulkan.MemoryType{on(0, deviceLocal|coherent), on(0, deviceLocal|cached)}
	l.Families = []vulkan.QueueFlags{draws}
	l.Limits.StorageBindingBytes, l.Limits.StorageAlignment = units.GiB-4, 64
	l.Limits.WorkgroupCount[0], l.Limits.NonCoherentAtom = 65536, 1
	return l
}

// IntelArc returns a card on Mesa. Heap 0 is the card's and heap 1 the host's.
func IntelArc() Layout {
	l := typical("Intel Arc", discrete, local(16*units.GiB), system(16*units.GiB))
	l.MemoryTypes = []vulkan.MemoryType{on(0, deviceLocal), on(1, cached), on(0, deviceLocal|coherent)}
	l.Limits.AllocationBytes, l.Limits.StorageBindingBytes = 2*units.GiB, units.GiB
	l.Limits.SharedBytes, l.Limits.PushConstantBytes = 48*units.KiB, 128
	return l
}

// Apple returns Apple silicon, with one heap. The driver's identity stays real, so
// this layout imports its large pages although vk declines to on MoltenVK.
func Apple() Layout {
	l := typical("Apple silicon", integrated, local(16*units.GiB))
	l.MemoryTypes = []vulkan.MemoryType{on(0, deviceLocal), on(0, deviceLocal|cached), on(0, deviceLocal|vulkan.MemoryPropertyLazilyAllocatedBit)}
	l.Families = []vulkan.QueueFlags{draws, draws, draws, draws}
	l.Limits.Allocations, l.Limits.WorkgroupCount[0], l.Limits.PushConstantBytes = 1<<30, 1<<30, 4096
	l.Limits.StorageAlignment, l.Limits.NonCoherentAtom = 16, 256
	l.Import.Alignment = 16 * units.KiB
	return l
}

// Minimal returns a card with only what Vulkan guarantees. The one coherent type that it must
// have lies in heap 2, too small to use, so all that is mapped lands in heap 1 and needs flushing.
func Minimal() Layout {
	return Layout{
		Name: "Minimal", Type: discrete,
		Heaps:       []Heap{local(2 * units.GiB), system(4 * units.GiB), local(units.MiB)},
		MemoryTypes: []vulkan.MemoryType{on(0, deviceLocal), on(1, hostVisible|hostCached), on(2, deviceLocal|coherent)},
		Families:    []vulkan.QueueFlags{vulkan.QueueComputeBit},
		Limits: Limits{
			AllocationBytes:     units.GiB,
			Allocations:         4096,
			StorageBindingBytes: 128 * units.MiB,
			UniformBindingBytes: 16 * units.KiB,
			StorageBindings:     4,
			UniformBindings:     12,
			SharedBytes:         16 * units.KiB,
			PushConstantBytes:   128,
			Invocations:         128,
			WorkgroupSize:       [3]uint32{128, 128, 64},
			WorkgroupCount:      [3]uint32{65535, 65535, 65535},
			StorageAlignment:    256,
			UniformAlignment:    256,
			NonCoherentAtom:     256,
		},
	}
}
