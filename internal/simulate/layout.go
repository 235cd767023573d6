package simulate

import (
	"math"

	"github.com/scoria-gpu/scoria/internal/units"
	"github.com/scoria-gpu/scoria/internal/vulkan"
)

// Layout is what a simulated device looks like. Shader features, the subgroup
// size and the driver's identity stay real, because kernels really run.
type Layout struct {
	Name         string
	Type         vulkan.PhysicalDeviceType
	Heaps        []Heap
	MemoryTypes  []vulkan.MemoryType
	Families     []vulkan.QueueFlags // with one queue each
	Limits       Limits
	MemoryBudget bool // offers VK_EXT_memory_budget
}

// Heap is a pool of simulated memory. Only what is allocated from it is real.
type Heap struct {
	Bytes       int64
	DeviceLocal bool
}

// Limits can only tighten those of the real driver.
type Limits struct {
	AllocationBytes     uint64
	Allocations         uint32
	StorageBindingBytes uint32
	UniformBindingBytes uint32
	SharedBytes         uint32
	PushConstantBytes   uint32
	Invocations         uint32
	WorkgroupSize       [3]uint32
	WorkgroupCount      [3]uint32
	StorageAlignment    uint64
	UniformAlignment    uint64
	NonCoherentAtom     uint64
}

const (
	deviceLocal  = vulkan.MemoryPropertyDeviceLocalBit
	hostVisible  = vulkan.MemoryPropertyHostVisibleBit
	hostCoherent = vulkan.MemoryPropertyHostCoherentBit
	hostCached   = vulkan.MemoryPropertyHostCachedBit
)

// NVIDIA returns the layout of an H200. Heap 0 is the card's and heap 1 the host's.
func NVIDIA() Layout {
	const (
		copies      = vulkan.QueueTransferBit | vulkan.QueueSparseBindingBit
		videoDecode = 1 << 5
		opticalFlow = 1 << 8
	)
	return Layout{
		Name:  "NVIDIA H200",
		Type:  vulkan.PhysicalDeviceTypeDiscreteGPU,
		Heaps: []Heap{{Bytes: 140 * units.GiB, DeviceLocal: true}, {Bytes: 96 * units.GiB}},
		MemoryTypes: []vulkan.MemoryType{
			{HeapIndex: 1},
			{HeapIndex: 0, PropertyFlags: deviceLocal},
			{HeapIndex: 1, PropertyFlags: hostVisible | hostCoherent},
			{HeapIndex: 1, PropertyFlags: hostVisible | hostCoherent | hostCached},
			{HeapIndex: 0, PropertyFlags: deviceLocal | hostVisible | hostCoherent},
		},
		Families: []vulkan.QueueFlags{
			copies | vulkan.QueueGraphicsBit | vulkan.QueueComputeBit,
			copies,
			copies | vulkan.QueueComputeBit,
			copies | videoDecode,
			copies | opticalFlow,
		},
		Limits: Limits{
			AllocationBytes:     4*units.GiB - 2*units.MiB,
			Allocations:         math.MaxUint32,
			StorageBindingBytes: math.MaxUint32,
			UniformBindingBytes: 64 * units.KiB,
			SharedBytes:         48 * units.KiB,
			PushConstantBytes:   256,
			Invocations:         1024,
			WorkgroupSize:       [3]uint32{1024, 1024, 64},
			WorkgroupCount:      [3]uint32{math.MaxInt32, 65535, 65535},
			StorageAlignment:    16,
			UniformAlignment:    64,
			NonCoherentAtom:     64,
		},
		MemoryBudget: true,
	}
}

func (l *Limits) tighten(driver *vulkan.PhysicalDeviceLimits) {
	lower := func(limit *uint32, to uint32) { *limit = min(*limit, to) }
	raise := func(alignment *uint64, to uint64) { *alignment = max(*alignment, to) }
	lower(&driver.MaxMemoryAllocationCount, l.Allocations)
	lower(&driver.MaxStorageBufferRange, l.StorageBindingBytes)
	lower(&driver.MaxUniformBufferRange, l.UniformBindingBytes)
	lower(&driver.MaxComputeSharedMemorySize, l.SharedBytes)
	lower(&driver.MaxPushConstantsSize, l.PushConstantBytes)
	lower(&driver.MaxComputeWorkGroupInvocations, l.Invocations)
	for axis := range l.WorkgroupSize {
		lower(&driver.MaxComputeWorkGroupSize[axis], l.WorkgroupSize[axis])
		lower(&driver.MaxComputeWorkGroupCount[axis], l.WorkgroupCount[axis])
	}
	raise(&driver.MinStorageBufferOffsetAlignment, l.StorageAlignment)
	raise(&driver.MinUniformBufferOffsetAlignment, l.UniformAlignment)
	raise(&driver.NonCoherentAtomSize, l.NonCoherentAtom)
}
