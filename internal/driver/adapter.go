package driver

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
)

// We need the first version, and use nothing past the second.
var baseline, newestVersion = vulkan.Version(1, 2), vulkan.Version(1, 3)

func versionText(v uint32) string { return fmt.Sprintf("%d.%d.%d", v>>22&0x7f, v>>12&0x3ff, v&0xfff) }

// adapter is a physical device and all that the driver says about it.
type adapter struct {
	Info
	handle  vulkan.PhysicalDevice
	failure error // of the call that made it unsuitable
	vendor  uint32
	// ids name the GPU, whatever its driver: its UUID and, on Windows, its LUID. One that is not known is left out.
	ids     []string
	driver  vulkan.DriverId
	version uint32 // that we may use
	// extensions and features are those that we use, by name.
	extensions, features map[string]bool
	subgroupOperations   vulkan.SubgroupFeatureFlags
	floatControls        vulkan.PhysicalDeviceVulkan12Properties
	deviceLimits         vulkan.PhysicalDeviceLimits
	memory               vulkan.PhysicalDeviceMemoryProperties
	families             [2]uint32 // by hal.Queue
	atom                 int64
	pinsSubgroups        bool
	mostSubgroups        uint32 // in a workgroup whose subgroup size is pinned
	cacheKey             []byte
	// A tick of the device's clock, in nanoseconds, and the bits that count them.
	tick      float64
	clockBits uint32
	// These are only hints to the chip's generation.
	deviceID                            uint32
	minSubgroup                         uint32
	dotProduct, mixedDotProduct, float8 bool
	warpsInCore                         uint32
	computeUnit                         vulkan.PhysicalDeviceShaderCorePropertiesAMD

	mostRecorded     int // dispatches
	ignoresConstants bool
	needsStripping   bool // of shaders
}

var deviceTypes = map[vulkan.PhysicalDeviceType]DeviceType{
	vulkan.PhysicalDeviceTypeDiscreteGPU:   Discrete,
	vulkan.PhysicalDeviceTypeIntegratedGPU: Integrated,
	vulkan.PhysicalDeviceTypeVirtualGPU:    Virtual,
	vulkan.PhysicalDeviceTypeCPU:           Software,
}

// adapters describes every device, best first.
func (in *instance) adapters() ([]*adapter, error) {
	var last vulkan.Result
	handles, err := enumerate("vkEnumeratePhysicalDevices", 0, func(n *uint32, p *vulkan.PhysicalDevice) vulkan.Result {
		last = in.EnumeratePhysicalDevices(in.handle, n, p)
		return last
	})
	// The loader fails this way when drivers are installed but none finds its hardware.
	if last == vulkan.ErrorInitializationFailed || err == nil && len(handles) == 0 {
		return nil, noDriver()
	}
	if err != nil {
		return nil, err
	}
	all := make([]*adapter, len(handles))
	for i, handle := range handles {
		all[i] = in.describe(handle)
	}
	return rank(all), nil
}

// describe never fails, so that one broken driver does not hide the other devices.
func (in *instance) describe(handle vulkan.PhysicalDevice) *adapter {
	var p vulkan.PhysicalDeviceProperties
	in.GetPhysicalDeviceProperties(handle, &p)
	a := &adapter{handle: handle, vendor: p.VendorID, deviceID: p.DeviceID, Info: Info{
		Name:       vulkan.GoString(p.DeviceName[:]),
		Type:       cmp.Or(deviceTypes[p.DeviceType], Other),
		APIVersion: versionText(p.ApiVersion),
	}}
	if p.ApiVersion < baseline {
		a.Unsuitable = "its driver has Vulkan " + a.APIVersion + ", and 1.2 is needed"
		return a
	}
	if a.version = p.ApiVersion; in.app != nil {
		a.version = min(a.version, in.app.APIVersion)
	}
	offered, err := extensionSet("vkEnumerateDeviceExtensionProperties", func(n *uint32, p *vulkan.ExtensionProperties) vulkan.Result {
		return in.EnumerateDeviceExtensionProperties(handle, nil, n, p)
	})
	if err != nil {
		a.Unsuitable, a.failure = err.Error(), err
		return a
	}
	if in.surface != 0 && !offered[swapchainExtension] {
		a.Unsuitable = "it cannot draw in windows"
		return a
	}
	in.chooseExtensions(a, offered)
	in.readHeaps(a)
	in.readQueues(a)
	in.readFeatures(a)
	in.readProperties(a, offered)
	applyQuirks(a)
	return a
}

func (in *instance) chooseExtensions(a *adapter, offered map[string]bool) {
	a.extensions = map[string]bool{swapchainExtension: in.surface != 0}
	for _, name := range append([]string{portabilityExtension}, optionalExtensions...) {
		a.extensions[name] = offered[name] && (in.app == nil || slices.Contains(in.app.Extensions, name))
	}
	a.extensions[moreFloatAtomicsExtension] = a.extensions[moreFloatAtomicsExtension] && a.extensions[floatAtomicsExtension]
}

func (in *instance) readHeaps(a *adapter) {
	properties := vulkan.New(vulkan.PhysicalDeviceMemoryProperties2{})
	in.GetPhysicalDeviceMemoryProperties2(a.handle, properties)
	a.memory = properties.MemoryProperties
	for _, h := range a.memory.MemoryHeaps[:a.memory.MemoryHeapCount] {
		a.Heaps = append(a.Heaps, Heap{Bytes: clamp(h.Size), DeviceLocal: h.Flags&vulkan.MemoryHeapDeviceLocalBit != 0})
	}
	for _, t := range a.memory.MemoryTypes[:a.memory.MemoryTypeCount] {
		if t.PropertyFlags&hostVisible != 0 {
			a.Heaps[t.HeapIndex].HostVisible = true
		}
	}
}

func (in *instance) readQueues(a *adapter) {
	families, _ := enumerate("", vulkan.QueueFamilyProperties{}, func(n *uint32, p *vulkan.QueueFamilyProperties) vulkan.Result {
		in.GetPhysicalDeviceQueueFamilyProperties(a.handle, n, p)
		return vulkan.Success
	})
	// A family that may not be used is passed over as if it had no queue.
	lack := "it has no compute queue"
	for i := range families {
		if in.app != nil {
			if lack = fmt.Sprintf("its queue family %d has no compute", in.app.QueueFamily); uint32(i) != in.app.QueueFamily {
				families[i].QueueCount = 0
			}
		} else if in.surface != 0 && families[i].QueueFlags&vulkan.QueueComputeBit != 0 && !in.presents(a, uint32(i)) {
			lack, families[i].QueueCount = "it has no compute queue that can draw in this window", 0
		}
	}
	var found bool
	if a.families, found = chooseFamilies(families); !found {
		a.Unsuitable = lack
		return
	}
	a.clockBits = families[a.families[0]].TimestampValidBits
	a.Features.Timestamps = a.clockBits > 0
	a.Features.TransferQueue = a.families[0] != a.families[1]
}

func (in *instance) presents(a *adapter, family uint32) bool {
	var supported uint32
	return in.GetPhysicalDeviceSurfaceSupportKHR(a.handle, family, in.surface, &supported) == vulkan.Success && supported != 0
}

// chooseFamilies prefers a compute family that no renderer competes for, and a
// copy engine. Video and optical-flow families advertise transfers too, but are not for them.
func chooseFamilies(all []vulkan.QueueFamilyProperties) (families [2]uint32, found bool) {
	first := func(need, refuse vulkan.QueueFlags) int {
		return slices.IndexFunc(all, func(f vulkan.QueueFamilyProperties) bool {
			return f.QueueCount > 0 && f.QueueFlags&need == need && f.QueueFlags&refuse == 0
		})
	}
	compute := first(vulkan.QueueComputeBit, vulkan.QueueGraphicsBit)
	if compute < 0 {
		compute = first(vulkan.QueueComputeBit, 0)
	}
	transfer := first(vulkan.QueueTransferBit, ^(vulkan.QueueTransferBit | vulkan.QueueSparseBindingBit | vulkan.QueueProtectedBit))
	if transfer < 0 {
		transfer = compute
	}
	return [2]uint32{uint32(compute), uint32(transfer)}, compute >= 0
}
