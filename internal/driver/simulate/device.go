package simulate

import (
	"math/bits"
	"slices"
	"unsafe"

	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
)

// createDevice asks the real driver for one queue, and for nothing that the layer provides.
func (l *Layer) createDevice(physical vulkan.PhysicalDevice, info *vulkan.DeviceCreateInfo, allocator unsafe.Pointer, device *vulkan.Device) vulkan.Result {
	family, types := l.findComputeFamily(physical), l.findCoherentTypes(physical)
	if family < 0 || types == 0 {
		return vulkan.ErrorInitializationFailed
	}
	if l.layout.Chip != nil {
		if !l.canRunChip(physical) {
			l.misuse("a card's kernels run only on a lavapipe that has cooperative matrices and subgroups of 8, such as that of Mesa 26")
			return vulkan.ErrorInitializationFailed
		}
		// Kernels report their faults through an address.
		vulkan.Find[vulkan.PhysicalDeviceVulkan12Features](info.PNext).BufferDeviceAddress = 1
	}
	l.realFamily, l.realTypes = uint32(family), types
	var properties vulkan.PhysicalDeviceProperties
	l.properties(physical, &properties)
	l.limits = properties.Limits

	create, queue := *info, *info.PQueueCreateInfos
	queue.QueueFamilyIndex, queue.QueueCount = l.realFamily, 1
	create.QueueCreateInfoCount, create.PQueueCreateInfos = 1, &queue
	names := clone(info.PpEnabledExtensionNames, info.EnabledExtensionCount)
	names = slices.DeleteFunc(names, func(name *byte) bool { return goString(name) == budgetExtension })
	create.EnabledExtensionCount, create.PpEnabledExtensionNames = uint32(len(names)), unsafe.SliceData(names)
	r := l.instance.CreateDevice(physical, &create, allocator, device)
	l.device = *device
	return r
}

func (l *Layer) findComputeFamily(physical vulkan.PhysicalDevice) int {
	var count uint32
	l.instance.GetPhysicalDeviceQueueFamilyProperties(physical, &count, nil)
	all := make([]vulkan.QueueFamilyProperties, count)
	l.instance.GetPhysicalDeviceQueueFamilyProperties(physical, &count, unsafe.SliceData(all))
	return slices.IndexFunc(all, func(f vulkan.QueueFamilyProperties) bool { return f.QueueFlags&vulkan.QueueComputeBit != 0 })
}

// findCoherentTypes finds the memory behind every simulated type, which the layer must be able to poison.
func (l *Layer) findCoherentTypes(physical vulkan.PhysicalDevice) (types uint32) {
	p := vulkan.New(vulkan.PhysicalDeviceMemoryProperties2{})
	l.instance.GetPhysicalDeviceMemoryProperties2(physical, p)
	for i, t := range p.MemoryProperties.MemoryTypes[:p.MemoryProperties.MemoryTypeCount] {
		if t.PropertyFlags&coherent == coherent {
			types |= 1 << i
		}
	}
	return types
}

func firstType(types uint32) uint32 { return uint32(bits.TrailingZeros32(types)) }

func goString(text *byte) string {
	length := 0
	for *(*byte)(unsafe.Add(unsafe.Pointer(text), length)) != 0 {
		length++
	}
	return string(unsafe.Slice(text, length))
}
