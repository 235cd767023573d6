package vk

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/scoria-gpu/scoria/internal/vulkan"
)

var baseline = vulkan.Version(1, 2)

// adapter is a physical device and all that the driver says about it.
type adapter struct {
	Info
	handle      vulkan.PhysicalDevice
	vendor      uint32
	driver      vulkan.DriverId
	extensions  map[string]bool
	memory      vulkan.PhysicalDeviceMemoryProperties
	families    [2]uint32 // by hal.Queue
	atom        int64
	extras      shaderExtras
	minSubgroup uint32
	cacheKey    []byte
	// A tick of the device's clock, in nanoseconds, and the bits that count them.
	tick        float64
	clockBits   uint32
	deviceScope uint32 // atomics on buffers need it once the memory model is on
	// mixedDotProduct is only a hint to the chip's generation.
	mixedDotProduct bool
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
	a := &adapter{handle: handle, vendor: p.VendorID, Info: Info{
		Name:       vulkan.GoString(p.DeviceName[:]),
		Type:       cmp.Or(deviceTypes[p.DeviceType], Other),
		APIVersion: fmt.Sprintf("%d.%d.%d", p.ApiVersion>>22&0x7f, p.ApiVersion>>12&0x3ff, p.ApiVersion&0xfff),
	}}
	if p.ApiVersion < baseline {
		a.Unsuitable = "its driver has Vulkan " + a.APIVersion + ", and 1.2 is needed"
		return a
	}
	var err error
	a.extensions, err = extensionSet("vkEnumerateDeviceExtensionProperties", func(n *uint32, p *vulkan.ExtensionProperties) vulkan.Result {
		return in.EnumerateDeviceExtensionProperties(handle, nil, n, p)
	})
	if err != nil {
		a.Unsuitable = err.Error()
		return a
	}
	in.readHeaps(a)
	in.readQueues(a)
	in.readFeatures(a, p.ApiVersion)
	applyQuirks(a)
	return a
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
	var found bool
	if a.families, found = chooseFamilies(families); !found {
		a.Unsuitable = "it has no compute queue"
		return
	}
	a.clockBits = families[a.families[0]].TimestampValidBits
	a.Features.Timestamps = a.clockBits > 0
	a.Features.TransferQueue = a.families[0] != a.families[1]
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

func (in *instance) readFeatures(a *adapter, version uint32) {
	features := vulkan.New(vulkan.PhysicalDeviceFeatures2{})
	f11 := vulkan.Chain(&features.PNext, vulkan.PhysicalDeviceVulkan11Features{})
	f12 := vulkan.Chain(&features.PNext, vulkan.PhysicalDeviceVulkan12Features{})
	properties := vulkan.New(vulkan.PhysicalDeviceProperties2{})
	p11 := vulkan.Chain(&properties.PNext, vulkan.PhysicalDeviceVulkan11Properties{})
	p12 := vulkan.Chain(&properties.PNext, vulkan.PhysicalDeviceVulkan12Properties{})

	// Structs that the device does not know stay out of the chains, and so stay zero.
	control, sizes := new(vulkan.PhysicalDeviceSubgroupSizeControlFeatures), new(vulkan.PhysicalDeviceSubgroupSizeControlProperties)
	dot, buffers := new(vulkan.PhysicalDeviceShaderIntegerDotProductProperties), new(vulkan.PhysicalDeviceMaintenance4Properties)
	matrix, hasDot := new(vulkan.PhysicalDeviceCooperativeMatrixFeaturesKHR), new(vulkan.PhysicalDeviceShaderIntegerDotProductFeatures)
	maintenance, floatAtomics := new(vulkan.PhysicalDeviceMaintenance4Features), new(vulkan.PhysicalDeviceShaderAtomicFloatFeaturesEXT)
	if a.extensions[floatAtomicsExtension] {
		floatAtomics = vulkan.Chain(&features.PNext, *floatAtomics)
	}
	if version >= vulkan.Version(1, 3) {
		control, sizes = vulkan.Chain(&features.PNext, *control), vulkan.Chain(&properties.PNext, *sizes)
		dot, buffers = vulkan.Chain(&properties.PNext, *dot), vulkan.Chain(&properties.PNext, *buffers)
		hasDot, maintenance = vulkan.Chain(&features.PNext, *hasDot), vulkan.Chain(&features.PNext, *maintenance)
	}
	multiprocessors, computeUnits := new(vulkan.PhysicalDeviceShaderSMBuiltinsPropertiesNV), new(vulkan.PhysicalDeviceShaderCoreProperties2AMD)
	if a.extensions["VK_NV_shader_sm_builtins"] {
		multiprocessors = vulkan.Chain(&properties.PNext, *multiprocessors)
	}
	if a.extensions["VK_AMD_shader_core_properties2"] {
		computeUnits = vulkan.Chain(&properties.PNext, *computeUnits)
	}
	if a.extensions[cooperativeMatrixExtension] {
		matrix = vulkan.Chain(&features.PNext, *matrix)
	}
	imports := new(vulkan.PhysicalDeviceExternalMemoryHostPropertiesEXT)
	if a.extensions[hostImportExtension] {
		imports = vulkan.Chain(&properties.PNext, *imports)
	}
	in.GetPhysicalDeviceFeatures2(a.handle, features)
	in.GetPhysicalDeviceProperties2(a.handle, properties)

	id := p11.DeviceUUID
	a.UUID = fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
	a.driver = p12.DriverID
	a.Driver = strings.TrimSpace(vulkan.GoString(p12.DriverName[:]) + " " + vulkan.GoString(p12.DriverInfo[:]))
	a.minSubgroup = sizes.MinSubgroupSize
	a.mixedDotProduct = dot.IntegerDotProduct4x8BitPackedMixedSignednessAccelerated != 0
	a.atom = int64(properties.Properties.Limits.NonCoherentAtomSize)
	a.Limits = limitsOf(&properties.Properties.Limits)
	a.Limits.AllocationBytes = clamp(min(p11.MaxMemoryAllocationSize, cmp.Or(buffers.MaxBufferSize, math.MaxUint64)))
	a.Limits.ImportAlignment = clamp(imports.MinImportedHostPointerAlignment)
	a.Limits.SubgroupSize = int(p11.SubgroupSize)
	a.Limits.Cores = int(cmp.Or(multiprocessors.ShaderSMCount, computeUnits.ActiveComputeUnitCount))
	a.cacheKey, a.tick = cacheKey(&properties.Properties, p11, p12), float64(properties.Properties.Limits.TimestampPeriod)
	if f12.TimelineSemaphore == 0 {
		a.Unsuitable = "it has no timeline semaphores"
	}

	a.extras = shaderExtras{*f11, *f12, *floatAtomics, p11.SubgroupSupportedOperations, *p12, maintenance.Maintenance4 != 0}
	f := &a.Features
	for have, bit := range featureBits(f, &features.Features, f11, f12) {
		*have = *bit != 0
	}
	a.deviceScope = f12.VulkanMemoryModel & f12.VulkanMemoryModelDeviceScope
	f.MemoryModel = a.deviceScope != 0
	f.IntegerDot = hasDot.ShaderIntegerDotProduct != 0
	f.FastIntegerDot = f.IntegerDot && dot.IntegerDotProduct4x8BitPackedSignedAccelerated != 0
	f.MemoryBudget = a.extensions[memoryBudgetExtension]
	subgroups := func(bit vulkan.SubgroupFeatureFlags) bool { return p11.SubgroupSupportedOperations&bit != 0 }
	f.SubgroupArithmetic, f.SubgroupVote = subgroups(vulkan.SubgroupFeatureArithmeticBit), subgroups(vulkan.SubgroupFeatureVoteBit)
	f.SubgroupBallot, f.SubgroupShuffle = subgroups(vulkan.SubgroupFeatureBallotBit), subgroups(vulkan.SubgroupFeatureShuffleBit)
	pinsSubgroups := control.SubgroupSizeControl != 0 && control.ComputeFullSubgroups != 0 &&
		sizes.RequiredSubgroupSizeStages&vulkan.ShaderStageComputeBit != 0
	if matrix.CooperativeMatrix != 0 && pinsSubgroups && f.Float16 && f.Storage16 && f.MemoryModel {
		f.MatrixShapes = in.matrixShapes(a.handle)
	}
}

// featureBits pairs our features with the driver's, for reading them and for enabling them.
func featureBits(f *Features, f10 *vulkan.PhysicalDeviceFeatures, f11 *vulkan.PhysicalDeviceVulkan11Features, f12 *vulkan.PhysicalDeviceVulkan12Features) map[*bool]*uint32 {
	return map[*bool]*uint32{
		&f.Float16: &f12.ShaderFloat16, &f.Float64: &f10.ShaderFloat64,
		&f.Int8: &f12.ShaderInt8, &f.Int16: &f10.ShaderInt16, &f.Int64: &f10.ShaderInt64,
		&f.Storage8: &f12.StorageBuffer8BitAccess, &f.Storage16: &f11.StorageBuffer16BitAccess,
		&f.MemoryModel: &f12.VulkanMemoryModel,
	}
}

// matrixShapes is empty if the query fails: the kernels without matrix units still work.
func (in *instance) matrixShapes(handle vulkan.PhysicalDevice) []MatrixShape {
	all, err := enumerate("", *vulkan.New(vulkan.CooperativeMatrixPropertiesKHR{}), func(n *uint32, p *vulkan.CooperativeMatrixPropertiesKHR) vulkan.Result {
		return in.GetPhysicalDeviceCooperativeMatrixPropertiesKHR(handle, n, p)
	})
	if err != nil {
		return nil
	}
	const f16, f32 = vulkan.ComponentTypeFloat16KHR, vulkan.ComponentTypeFloat32KHR
	var shapes []MatrixShape
	for _, p := range all {
		// The kernels move eight halves at a time, in tiles that such sides divide.
		usable := !slices.ContainsFunc([]uint32{p.MSize, p.NSize, p.KSize}, func(side uint32) bool { return side != 8 && side != 16 && side != 32 })
		if usable && p.AType == f16 && p.BType == f16 && p.CType == f32 && p.ResultType == f32 &&
			p.Scope == vulkan.ScopeSubgroupKHR && p.SaturatingAccumulation == 0 {
			shapes = append(shapes, MatrixShape{int(p.MSize), int(p.NSize), int(p.KSize)})
		}
	}
	slices.SortStableFunc(shapes, func(a, b MatrixShape) int { return b.M*b.N*b.K - a.M*a.N*a.K })
	return shapes
}

func limitsOf(l *vulkan.PhysicalDeviceLimits) Limits {
	count := func(n uint32) int { return int(min(n, math.MaxInt32)) }
	axes := func(n [3]uint32) [3]int { return [3]int{count(n[0]), count(n[1]), count(n[2])} }
	return Limits{
		Allocations:         int64(l.MaxMemoryAllocationCount),
		StorageBindingBytes: int64(l.MaxStorageBufferRange),
		UniformBindingBytes: int64(l.MaxUniformBufferRange),
		StorageAlignment:    int64(l.MinStorageBufferOffsetAlignment),
		UniformAlignment:    int64(l.MinUniformBufferOffsetAlignment),
		StorageBindings:     count(l.MaxPerStageDescriptorStorageBuffers),
		UniformBindings:     count(l.MaxPerStageDescriptorUniformBuffers),
		SharedBytes:         count(l.MaxComputeSharedMemorySize),
		PushConstantBytes:   count(l.MaxPushConstantsSize),
		Invocations:         count(l.MaxComputeWorkGroupInvocations),
		WorkgroupSize:       axes(l.MaxComputeWorkGroupSize),
		WorkgroupCount:      axes(l.MaxComputeWorkGroupCount),
	}
}

// clamp keeps a size that a driver calls unbounded far from overflow.
func clamp(bytes uint64) int64 { return int64(min(bytes, 1<<50)) }
