package simulate

import (
	"unsafe"

	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
)

// Listing is a GPU as one driver lists it.
type Listing struct {
	*Layer
	// GPU is the start of its UUID, which two drivers of one GPU share.
	GPU    byte
	Driver vulkan.DriverId
}

// Machine implements hal.Layer for a computer with several devices, which are listed in this order.
// All rest on the real driver's first, and one of them may be opened.
type Machine struct {
	Listings []Listing
	opened   *Layer
}

// WrapInstance implements hal.Layer. A device's handle is its index plus one, and never reaches the driver.
func (m *Machine) WrapInstance(calls *vulkan.InstanceCalls) {
	var first vulkan.PhysicalDevice
	driver, listed := *calls, map[vulkan.PhysicalDevice]*vulkan.InstanceCalls{}
	handles := make([]vulkan.PhysicalDevice, len(m.Listings))
	for i, listing := range m.Listings {
		own := driver
		listing.WrapInstance(&own)
		handles[i] = vulkan.PhysicalDevice(i + 1)
		listed[handles[i]] = &own
	}
	calls.EnumeratePhysicalDevices = func(instance vulkan.Instance, count *uint32, items *vulkan.PhysicalDevice) vulkan.Result {
		one := uint32(1)
		if r := driver.EnumeratePhysicalDevices(instance, &one, &first); r < vulkan.Success {
			return r
		}
		return answer(handles, count, items)
	}
	calls.EnumerateDeviceExtensionProperties = func(d vulkan.PhysicalDevice, layer *byte, count *uint32, items *vulkan.ExtensionProperties) vulkan.Result {
		return listed[d].EnumerateDeviceExtensionProperties(first, layer, count, items)
	}
	calls.GetPhysicalDeviceProperties = func(d vulkan.PhysicalDevice, p *vulkan.PhysicalDeviceProperties) {
		listed[d].GetPhysicalDeviceProperties(first, p)
	}
	calls.GetPhysicalDeviceProperties2 = func(d vulkan.PhysicalDevice, p *vulkan.PhysicalDeviceProperties2) {
		listed[d].GetPhysicalDeviceProperties2(first, p)
		p11 := vulkan.Find[vulkan.PhysicalDeviceVulkan11Properties](p.PNext)
		p11.DeviceUUID, p11.DeviceLUIDValid = [16]byte{m.Listings[d-1].GPU}, 0
		vulkan.Find[vulkan.PhysicalDeviceVulkan12Properties](p.PNext).DriverID = m.Listings[d-1].Driver
	}
	calls.GetPhysicalDeviceFeatures2 = func(_ vulkan.PhysicalDevice, f *vulkan.PhysicalDeviceFeatures2) {
		driver.GetPhysicalDeviceFeatures2(first, f)
	}
	calls.GetPhysicalDeviceMemoryProperties2 = func(d vulkan.PhysicalDevice, p *vulkan.PhysicalDeviceMemoryProperties2) {
		listed[d].GetPhysicalDeviceMemoryProperties2(first, p)
	}
	calls.GetPhysicalDeviceQueueFamilyProperties = func(d vulkan.PhysicalDevice, count *uint32, items *vulkan.QueueFamilyProperties) {
		listed[d].GetPhysicalDeviceQueueFamilyProperties(first, count, items)
	}
	// Under another driver's name, the quirks would not know when the real one's matrices are broken.
	calls.GetPhysicalDeviceCooperativeMatrixPropertiesKHR = nil
	calls.CreateDevice = func(d vulkan.PhysicalDevice, info *vulkan.DeviceCreateInfo, allocator unsafe.Pointer, device *vulkan.Device) vulkan.Result {
		m.opened = m.Listings[d-1].Layer
		return listed[d].CreateDevice(first, info, allocator, device)
	}
}

// WrapDevice implements hal.Layer.
func (m *Machine) WrapDevice(calls *vulkan.DeviceCalls) { m.opened.WrapDevice(calls) }
