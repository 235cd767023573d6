package simulate

import (
	"slices"
	"unsafe"

	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
)

const (
	budgetExtension = "VK_EXT_memory_budget"
	importExtension = "VK_EXT_external_memory_host"
	// A presentation would overtake the submissions that the layer holds back.
	swapchainExtension = "VK_KHR_swapchain"
)

func (l *Layer) wrapDescription(calls *vulkan.InstanceCalls) {
	calls.GetPhysicalDeviceProperties = l.properties
	calls.GetPhysicalDeviceProperties2 = l.properties2
	calls.GetPhysicalDeviceMemoryProperties2 = l.memoryProperties
	calls.GetPhysicalDeviceQueueFamilyProperties = l.families
	calls.EnumerateDeviceExtensionProperties = l.extensions
	if chip := l.layout.Chip; chip != nil {
		calls.GetPhysicalDeviceCooperativeMatrixPropertiesKHR = chip.matrixShapes
	}
}

func (l *Layer) properties(physical vulkan.PhysicalDevice, p *vulkan.PhysicalDeviceProperties) {
	l.instance.GetPhysicalDeviceProperties(physical, p)
	p.DeviceType, p.DeviceName = l.layout.Type, fixedString(l.layout.Name+" (simulated)")
	l.layout.Limits.tighten(&p.Limits)
	if chip := l.layout.Chip; chip != nil {
		p.VendorID, p.DeviceID, p.Limits.MaxComputeSharedMemorySize = chip.Vendor, chip.Device, chip.SharedBytes
	}
}

func (l *Layer) properties2(physical vulkan.PhysicalDevice, p *vulkan.PhysicalDeviceProperties2) {
	l.instance.GetPhysicalDeviceProperties2(physical, p)
	l.properties(physical, &p.Properties)
	if p11 := vulkan.Find[vulkan.PhysicalDeviceVulkan11Properties](p.PNext); p11 != nil {
		p11.MaxMemoryAllocationSize = min(p11.MaxMemoryAllocationSize, l.layout.Limits.AllocationBytes)
	}
	if host := vulkan.Find[vulkan.PhysicalDeviceExternalMemoryHostPropertiesEXT](p.PNext); host != nil {
		host.MinImportedHostPointerAlignment = max(host.MinImportedHostPointerAlignment, l.layout.Import.Alignment)
	}
	if chip := l.layout.Chip; chip != nil {
		chip.describe(p)
	}
}

func (l *Layer) memoryProperties(_ vulkan.PhysicalDevice, p *vulkan.PhysicalDeviceMemoryProperties2) {
	memory := &p.MemoryProperties
	memory.MemoryTypeCount = uint32(copy(memory.MemoryTypes[:], l.layout.MemoryTypes))
	memory.MemoryHeapCount = uint32(len(l.layout.Heaps))
	for i, heap := range l.layout.Heaps {
		memory.MemoryHeaps[i] = vulkan.MemoryHeap{Size: uint64(heap.Bytes)}
		if heap.DeviceLocal {
			memory.MemoryHeaps[i].Flags = vulkan.MemoryHeapDeviceLocalBit
		}
	}
	budget := vulkan.Find[vulkan.PhysicalDeviceMemoryBudgetPropertiesEXT](p.PNext)
	if budget == nil || !l.layout.MemoryBudget {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for i := range l.layout.Heaps {
		budget.HeapBudget[i], budget.HeapUsage[i] = uint64(l.budgets[i]), uint64(l.counts.HeapBytes[i]+l.overstated[i])
	}
}

func (l *Layer) families(physical vulkan.PhysicalDevice, count *uint32, items *vulkan.QueueFamilyProperties) {
	one, first := uint32(1), vulkan.QueueFamilyProperties{}
	l.instance.GetPhysicalDeviceQueueFamilyProperties(physical, &one, &first)
	all := make([]vulkan.QueueFamilyProperties, len(l.layout.Families))
	for i, flags := range l.layout.Families {
		all[i] = vulkan.QueueFamilyProperties{QueueFlags: flags, QueueCount: 1, TimestampValidBits: first.TimestampValidBits}
	}
	answer(all, count, items)
}

func (l *Layer) realExtensions(physical vulkan.PhysicalDevice, layer *byte) ([]vulkan.ExtensionProperties, vulkan.Result) {
	var n uint32
	if r := l.instance.EnumerateDeviceExtensionProperties(physical, layer, &n, nil); r != vulkan.Success {
		return nil, r
	}
	all := make([]vulkan.ExtensionProperties, n)
	r := l.instance.EnumerateDeviceExtensionProperties(physical, layer, &n, unsafe.SliceData(all))
	return all[:n], r
}

func (l *Layer) extensions(physical vulkan.PhysicalDevice, layer *byte, count *uint32, items *vulkan.ExtensionProperties) vulkan.Result {
	all, r := l.realExtensions(physical, layer)
	if r != vulkan.Success {
		return r
	}
	all = slices.DeleteFunc(all, func(e vulkan.ExtensionProperties) bool {
		name := vulkan.GoString(e.ExtensionName[:])
		return name == budgetExtension || name == swapchainExtension || name == importExtension && l.layout.Import.Alignment == 0
	})
	if l.layout.MemoryBudget {
		all = append(all, vulkan.ExtensionProperties{ExtensionName: fixedString(budgetExtension), SpecVersion: 1})
	}
	if chip := l.layout.Chip; chip != nil {
		for _, name := range chip.extensions() {
			all = append(all, vulkan.ExtensionProperties{ExtensionName: fixedString(name), SpecVersion: 1})
		}
	}
	return answer(all, count, items)
}

// answer is the driver's side of the two-call idiom: the count first, then the items.
func answer[T any](all []T, count *uint32, items *T) vulkan.Result {
	if items == nil {
		*count = uint32(len(all))
		return vulkan.Success
	}
	if *count = uint32(copy(unsafe.Slice(items, *count), all)); int(*count) < len(all) {
		return vulkan.Incomplete
	}
	return vulkan.Success
}

func fixedString(s string) (array [256]byte) {
	copy(array[:len(array)-1], s)
	return array
}
