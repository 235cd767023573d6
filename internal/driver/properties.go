package driver

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
)

// readProperties comes after readFeatures. An extension that is only asked about need not be enabled.
func (in *instance) readProperties(a *adapter, offered map[string]bool) {
	properties := vulkan.New(vulkan.PhysicalDeviceProperties2{})
	p11 := vulkan.Chain(&properties.PNext, vulkan.PhysicalDeviceVulkan11Properties{})
	p12 := vulkan.Chain(&properties.PNext, vulkan.PhysicalDeviceVulkan12Properties{})

	// Structs that the device does not know stay out of the chain, and so stay zero.
	sizes, dot := new(vulkan.PhysicalDeviceSubgroupSizeControlProperties), new(vulkan.PhysicalDeviceShaderIntegerDotProductProperties)
	buffers, imports := new(vulkan.PhysicalDeviceMaintenance4Properties), new(vulkan.PhysicalDeviceExternalMemoryHostPropertiesEXT)
	multiprocessors, computeUnits := new(vulkan.PhysicalDeviceShaderSMBuiltinsPropertiesNV), new(vulkan.PhysicalDeviceShaderCoreProperties2AMD)
	if a.version >= vulkan.Version(1, 3) {
		sizes, dot, buffers = vulkan.Chain(&properties.PNext, *sizes), vulkan.Chain(&properties.PNext, *dot), vulkan.Chain(&properties.PNext, *buffers)
	}
	if offered["VK_NV_shader_sm_builtins"] {
		multiprocessors = vulkan.Chain(&properties.PNext, *multiprocessors)
	}
	if offered["VK_AMD_shader_core_properties2"] {
		computeUnits = vulkan.Chain(&properties.PNext, *computeUnits)
	}
	computeUnit := new(vulkan.PhysicalDeviceShaderCorePropertiesAMD)
	if offered["VK_AMD_shader_core_properties"] {
		computeUnit = vulkan.Chain(&properties.PNext, *computeUnit)
	}
	if a.extensions[hostImportExtension] {
		imports = vulkan.Chain(&properties.PNext, *imports)
	}
	in.GetPhysicalDeviceProperties2(a.handle, properties)

	id, limits := p11.DeviceUUID, &properties.Properties.Limits
	a.UUID = fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
	a.ids = idsOf(p11)
	a.driver = p12.DriverID
	a.Driver = strings.TrimSpace(vulkan.GoString(p12.DriverName[:]) + " " + vulkan.GoString(p12.DriverInfo[:]))
	a.minSubgroup, a.subgroupOperations, a.floatControls = sizes.MinSubgroupSize, p11.SubgroupSupportedOperations, *p12
	a.mixedDotProduct = dot.IntegerDotProduct4x8BitPackedMixedSignednessAccelerated != 0
	a.dotProduct, a.float8 = dot.IntegerDotProduct4x8BitPackedSignedAccelerated != 0, offered["VK_EXT_shader_float8"]
	a.warpsInCore, a.computeUnit = multiprocessors.ShaderWarpsPerSM, *computeUnit
	a.atom, a.tick, a.cacheKey = int64(limits.NonCoherentAtomSize), float64(limits.TimestampPeriod), cacheKey(&properties.Properties, p11, p12)
	a.Limits, a.deviceLimits = limitsOf(limits), *limits
	a.Limits.AllocationBytes = clamp(min(p11.MaxMemoryAllocationSize, cmp.Or(buffers.MaxBufferSize, math.MaxUint64)))
	a.Limits.ImportAlignment = clamp(imports.MinImportedHostPointerAlignment)
	a.Limits.SubgroupSize = int(p11.SubgroupSize)
	a.Limits.Cores = int(cmp.Or(multiprocessors.ShaderSMCount, computeUnits.ActiveComputeUnitCount))

	f, has := &a.Features, a.features
	f.FastIntegerDot = f.IntegerDot && a.dotProduct
	subgroups := func(bit vulkan.SubgroupFeatureFlags) bool { return a.subgroupOperations&bit != 0 }
	f.SubgroupArithmetic, f.SubgroupVote = subgroups(vulkan.SubgroupFeatureArithmeticBit), subgroups(vulkan.SubgroupFeatureVoteBit)
	f.SubgroupBallot, f.SubgroupShuffle = subgroups(vulkan.SubgroupFeatureBallotBit), subgroups(vulkan.SubgroupFeatureShuffleBit)
	f.SubgroupQuad = subgroups(vulkan.SubgroupFeatureQuadBit)
	a.readSubgroupSizes(sizes)
	f.ExactSubgroups = a.pinsSubgroups || has["computeFullSubgroups"] && sizes.MinSubgroupSize == sizes.MaxSubgroupSize
	if has["cooperativeMatrix"] && f.ExactSubgroups && f.Float16 && f.Storage16 && f.MemoryModel {
		f.MatrixShapes = in.matrixShapes(a.handle)
	}
}

func (a *adapter) readSubgroupSizes(sizes *vulkan.PhysicalDeviceSubgroupSizeControlProperties) {
	l, has := &a.Limits, a.features
	l.MinSubgroupSize, l.MaxSubgroupSize = l.SubgroupSize, l.SubgroupSize
	a.pinsSubgroups = has["subgroupSizeControl"] && has["computeFullSubgroups"] && sizes.RequiredSubgroupSizeStages&vulkan.ShaderStageComputeBit != 0
	if a.pinsSubgroups {
		l.MinSubgroupSize, l.MaxSubgroupSize, a.mostSubgroups = int(sizes.MinSubgroupSize), int(sizes.MaxSubgroupSize), sizes.MaxComputeWorkgroupSubgroups
	}
}

func idsOf(p *vulkan.PhysicalDeviceVulkan11Properties) (ids []string) {
	if p.DeviceUUID != [16]byte{} {
		ids = append(ids, string(p.DeviceUUID[:]))
	}
	if p.DeviceLUIDValid != 0 {
		ids = append(ids, string(p.DeviceLUID[:]))
	}
	return ids
}

// matrixShapes is empty if the query fails: the kernels without matrix units still work.
func (in *instance) matrixShapes(handle vulkan.PhysicalDevice) []MatrixShape {
	if in.GetPhysicalDeviceCooperativeMatrixPropertiesKHR == nil {
		return nil
	}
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
