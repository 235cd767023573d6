package driver

import (
	"maps"
	"slices"
	"unsafe"

	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
)

const (
	cooperativeMatrixExtension = "VK_KHR_cooperative_matrix"
	floatAtomicsExtension      = "VK_EXT_shader_atomic_float"
	hostImportExtension        = "VK_EXT_external_memory_host"
	memoryBudgetExtension      = "VK_EXT_memory_budget"
	portabilityExtension       = "VK_KHR_portability_subset"
	statisticsExtension        = "VK_KHR_pipeline_executable_properties"
	swapchainExtension         = "VK_KHR_swapchain"

	requiredFeature = "timelineSemaphore"
)

// optionalExtensions are enabled wherever a device offers them.
var optionalExtensions = []string{cooperativeMatrixExtension, floatAtomicsExtension, hostImportExtension, memoryBudgetExtension, statisticsExtension}

// chainFeatures adds to a chain the structs that a version and some extensions have, and returns their features
// that we use, by their names in Vulkan. Reading them from a device and enabling them both go through it.
func chainFeatures(head *unsafe.Pointer, core *vulkan.PhysicalDeviceFeatures, version uint32, extensions map[string]bool) map[string]*uint32 {
	v11, v12 := vulkan.Chain(head, vulkan.PhysicalDeviceVulkan11Features{}), vulkan.Chain(head, vulkan.PhysicalDeviceVulkan12Features{})
	bits := map[string]*uint32{
		requiredFeature: &v12.TimelineSemaphore,

		"shaderFloat16": &v12.ShaderFloat16, "shaderFloat64": &core.ShaderFloat64,
		"shaderInt8": &v12.ShaderInt8, "shaderInt16": &core.ShaderInt16, "shaderInt64": &core.ShaderInt64,
		"storageBuffer8BitAccess": &v12.StorageBuffer8BitAccess, "storageBuffer16BitAccess": &v11.StorageBuffer16BitAccess,
		"vulkanMemoryModel": &v12.VulkanMemoryModel, "vulkanMemoryModelDeviceScope": &v12.VulkanMemoryModelDeviceScope,

		// No built-in kernel needs these.
		"uniformAndStorageBuffer8BitAccess": &v12.UniformAndStorageBuffer8BitAccess, "storagePushConstant8": &v12.StoragePushConstant8,
		"uniformAndStorageBuffer16BitAccess": &v11.UniformAndStorageBuffer16BitAccess, "storagePushConstant16": &v11.StoragePushConstant16,
		"variablePointers": &v11.VariablePointers, "variablePointersStorageBuffer": &v11.VariablePointersStorageBuffer,
		"shaderBufferInt64Atomics": &v12.ShaderBufferInt64Atomics, "shaderSharedInt64Atomics": &v12.ShaderSharedInt64Atomics,
		"scalarBlockLayout": &v12.ScalarBlockLayout, "uniformBufferStandardLayout": &v12.UniformBufferStandardLayout,
		"shaderSubgroupExtendedTypes": &v12.ShaderSubgroupExtendedTypes, "subgroupBroadcastDynamicId": &v12.SubgroupBroadcastDynamicId,
	}
	if version >= vulkan.Version(1, 3) {
		control := vulkan.Chain(head, vulkan.PhysicalDeviceSubgroupSizeControlFeatures{})
		bits["subgroupSizeControl"], bits["computeFullSubgroups"] = &control.SubgroupSizeControl, &control.ComputeFullSubgroups
		bits["shaderIntegerDotProduct"] = &vulkan.Chain(head, vulkan.PhysicalDeviceShaderIntegerDotProductFeatures{}).ShaderIntegerDotProduct
		bits["maintenance4"] = &vulkan.Chain(head, vulkan.PhysicalDeviceMaintenance4Features{}).Maintenance4
	}
	if extensions[cooperativeMatrixExtension] {
		bits["cooperativeMatrix"] = &vulkan.Chain(head, vulkan.PhysicalDeviceCooperativeMatrixFeaturesKHR{}).CooperativeMatrix
	}
	if extensions[statisticsExtension] {
		bits["pipelineExecutableInfo"] = &vulkan.Chain(head, vulkan.PhysicalDevicePipelineExecutablePropertiesFeaturesKHR{}).PipelineExecutableInfo
	}
	if extensions[floatAtomicsExtension] {
		f := vulkan.Chain(head, vulkan.PhysicalDeviceShaderAtomicFloatFeaturesEXT{})
		bits["shaderBufferFloat32Atomics"], bits["shaderBufferFloat32AtomicAdd"] = &f.ShaderBufferFloat32Atomics, &f.ShaderBufferFloat32AtomicAdd
		bits["shaderSharedFloat32Atomics"], bits["shaderSharedFloat32AtomicAdd"] = &f.ShaderSharedFloat32Atomics, &f.ShaderSharedFloat32AtomicAdd
	}
	return bits
}

// readFeatures takes those that the device offers, or on an app's device, those of them that the app enabled.
func (in *instance) readFeatures(a *adapter) {
	query := vulkan.New(vulkan.PhysicalDeviceFeatures2{})
	bits := chainFeatures(&query.PNext, &query.Features, a.version, a.extensions)
	in.GetPhysicalDeviceFeatures2(a.handle, query)
	has := map[string]bool{}
	for name, bit := range bits {
		has[name] = *bit != 0 && (in.app == nil || slices.Contains(in.app.Features, name))
	}
	if a.features = has; !has[requiredFeature] {
		a.Unsuitable = "it has no timeline semaphores"
	}
	f := &a.Features
	f.Float16, f.Float64 = has["shaderFloat16"], has["shaderFloat64"]
	f.Int8, f.Int16, f.Int64 = has["shaderInt8"], has["shaderInt16"], has["shaderInt64"]
	f.Storage8, f.Storage16 = has["storageBuffer8BitAccess"], has["storageBuffer16BitAccess"]
	// Atomics on buffers need the device scope once the memory model is on.
	f.MemoryModel = has["vulkanMemoryModel"] && has["vulkanMemoryModelDeviceScope"]
	has["vulkanMemoryModel"], has["vulkanMemoryModelDeviceScope"] = f.MemoryModel, f.MemoryModel
	f.IntegerDot, f.MemoryBudget = has["shaderIntegerDotProduct"], a.extensions[memoryBudgetExtension]
	f.Statistics = has["pipelineExecutableInfo"]
}

func (a *adapter) createInfo() *vulkan.DeviceCreateInfo {
	priority := float32(1)
	var queues []vulkan.DeviceQueueCreateInfo
	for _, family := range a.distinctFamilies() {
		queues = append(queues, *vulkan.New(vulkan.DeviceQueueCreateInfo{QueueFamilyIndex: family, QueueCount: 1, PQueuePriorities: &priority}))
	}
	// What a quirk has ruled out stays off.
	enabled := maps.Clone(a.extensions)
	enabled[hostImportExtension], enabled[cooperativeMatrixExtension] = a.Limits.ImportAlignment > 0, len(a.Features.MatrixShapes) > 0
	maps.DeleteFunc(enabled, func(_ string, on bool) bool { return !on })
	extensions := slices.Sorted(maps.Keys(enabled))
	create := vulkan.New(vulkan.DeviceCreateInfo{
		QueueCreateInfoCount: uint32(len(queues)), PQueueCreateInfos: &queues[0], PEnabledFeatures: new(vulkan.PhysicalDeviceFeatures),
		EnabledExtensionCount: uint32(len(extensions)), PpEnabledExtensionNames: vulkan.CStrings(extensions),
	})
	for name, bit := range chainFeatures(&create.PNext, create.PEnabledFeatures, a.version, enabled) {
		if a.features[name] {
			*bit = 1
		}
	}
	return create
}

// Requirements mirrors vk.Requirements, which describes it.
type Requirements struct {
	APIVersion                                     uint32
	Features, OptionalFeatures, OptionalExtensions []string
}

// Needs lists what an adopted device must and may have.
func Needs() Requirements {
	r := Requirements{APIVersion: baseline, Features: []string{requiredFeature}}
	r.OptionalExtensions = append(slices.Clone(optionalExtensions), debugExtension)
	extensions := map[string]bool{}
	for _, name := range optionalExtensions {
		extensions[name] = true
	}
	bits := chainFeatures(new(unsafe.Pointer), new(vulkan.PhysicalDeviceFeatures), newestVersion, extensions)
	delete(bits, requiredFeature)
	r.OptionalFeatures = slices.Sorted(maps.Keys(bits))
	return r
}
