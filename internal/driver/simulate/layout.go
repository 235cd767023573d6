package simulate

import "github.com/scoria-gpu/scoria/internal/driver/vulkan"

// Layout is what a simulated device looks like. Shader features and the driver's identity stay real,
// because kernels really run. Without a chip, so do the vendor, the subgroups and the matrices.
type Layout struct {
	Name         string
	Type         vulkan.PhysicalDeviceType
	Heaps        []Heap
	MemoryTypes  []vulkan.MemoryType
	Families     []vulkan.QueueFlags // with one queue each
	Limits       Limits
	MemoryBudget bool // offers VK_EXT_memory_budget
	Import       Import
	Chip         *Chip
}

// Import says how a device treats VK_EXT_external_memory_host. The zero value does
// not offer it, and neither does any layout on a real driver that lacks it.
type Import struct {
	Alignment uint64
	Refused   bool // offered, but every allocation fails, as for file mappings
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
	StorageBindings     uint32
	UniformBindings     uint32
	SharedBytes         uint32
	PushConstantBytes   uint32
	Invocations         uint32
	WorkgroupSize       [3]uint32
	WorkgroupCount      [3]uint32
	StorageAlignment    uint64
	UniformAlignment    uint64
	NonCoherentAtom     uint64
}

func (l *Limits) tighten(driver *vulkan.PhysicalDeviceLimits) {
	lower := func(limit *uint32, to uint32) { *limit = min(*limit, to) }
	raise := func(alignment *uint64, to uint64) { *alignment = max(*alignment, to) }
	lower(&driver.MaxMemoryAllocationCount, l.Allocations)
	lower(&driver.MaxStorageBufferRange, l.StorageBindingBytes)
	lower(&driver.MaxUniformBufferRange, l.UniformBindingBytes)
	lower(&driver.MaxPerStageDescriptorStorageBuffers, l.StorageBindings)
	lower(&driver.MaxPerStageDescriptorUniformBuffers, l.UniformBindings)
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
