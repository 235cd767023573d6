package driver

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"unsafe"

	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
)

const (
	cooperativeMatrixExtension = "VK_KHR_cooperative_matrix"
	floatAtomicsExtension      = "VK_EXT_shader_atomic_float"
	moreFloatAtomicsExtension  = "VK_EXT_shader_atomic_float2"
	nonSemanticExtension       = "VK_KHR_shader_non_semantic_info"
	oldBallotExtension         = "VK_EXT_shader_subgroup_ballot"
	oldVoteExtension           = "VK_EXT_shader_subgroup_vote"
	hostImportExtension        = "VK_EXT_external_memory_host"
	memoryBudgetExtension      = "VK_EXT_memory_budget"
	portabilityExtension       = "VK_KHR_portability_subset"
	statisticsExtension        = "VK_KHR_pipeline_executable_properties"
	swapchainExtension         = "VK_KHR_swapchain"

	requiredFeature = "timelineSemaphore"
)

// optionalExtensions are enabled wherever a device offers them.
var optionalExtensions = slices.Concat(
	[]string{hostImportExtension, memoryBudgetExtension, nonSemanticExtension, "VK_GOOGLE_decorate_string", "VK_GOOGLE_hlsl_functionality1", "VK_GOOGLE_user_type"},
	[]string{oldBallotExtension, oldVoteExtension},
	slices.Sorted(maps.Keys(extensionStructs)),
)

// featureBits are fields of Vulkan's structs, by their names there.
type featureBits = map[string]*uint32

// extensionStructs have, for each optional extension with features, a function that adds its struct to a chain.
var extensionStructs = map[string]func(head *unsafe.Pointer) featureBits{
	cooperativeMatrixExtension: chained[vulkan.PhysicalDeviceCooperativeMatrixFeaturesKHR]("cooperativeMatrix"),
	statisticsExtension:        chained[vulkan.PhysicalDevicePipelineExecutablePropertiesFeaturesKHR]("pipelineExecutableInfo"),

	// No built-in kernel needs these.
	floatAtomicsExtension: chained[vulkan.PhysicalDeviceShaderAtomicFloatFeaturesEXT](`shaderBufferFloat32Atomics shaderBufferFloat32AtomicAdd
		shaderSharedFloat32Atomics shaderSharedFloat32AtomicAdd shaderBufferFloat64Atomics shaderBufferFloat64AtomicAdd shaderImageFloat32Atomics shaderImageFloat32AtomicAdd`),
	moreFloatAtomicsExtension: chained[vulkan.PhysicalDeviceShaderAtomicFloat2FeaturesEXT](`shaderBufferFloat16Atomics shaderBufferFloat16AtomicAdd
		shaderBufferFloat32AtomicMinMax shaderSharedFloat32AtomicMinMax`),
	"VK_KHR_workgroup_memory_explicit_layout": chained[vulkan.PhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR](`workgroupMemoryExplicitLayout
		workgroupMemoryExplicitLayoutScalarBlockLayout workgroupMemoryExplicitLayout8BitAccess workgroupMemoryExplicitLayout16BitAccess`),
	"VK_KHR_shader_bfloat16":                      chained[vulkan.PhysicalDeviceShaderBfloat16FeaturesKHR]("shaderBFloat16Type shaderBFloat16DotProduct shaderBFloat16CooperativeMatrix"),
	"VK_KHR_shader_clock":                         chained[vulkan.PhysicalDeviceShaderClockFeaturesKHR]("shaderSubgroupClock shaderDeviceClock"),
	"VK_KHR_shader_expect_assume":                 chained[vulkan.PhysicalDeviceShaderExpectAssumeFeatures]("shaderExpectAssume"),
	"VK_KHR_shader_float_controls2":               chained[vulkan.PhysicalDeviceShaderFloatControls2Features]("shaderFloatControls2"),
	"VK_KHR_shader_maximal_reconvergence":         chained[vulkan.PhysicalDeviceShaderMaximalReconvergenceFeaturesKHR]("shaderMaximalReconvergence"),
	"VK_KHR_shader_relaxed_extended_instruction":  chained[vulkan.PhysicalDeviceShaderRelaxedExtendedInstructionFeaturesKHR]("shaderRelaxedExtendedInstruction"),
	"VK_KHR_shader_subgroup_rotate":               chained[vulkan.PhysicalDeviceShaderSubgroupRotateFeatures]("shaderSubgroupRotate shaderSubgroupRotateClustered"),
	"VK_KHR_shader_subgroup_uniform_control_flow": chained[vulkan.PhysicalDeviceShaderSubgroupUniformControlFlowFeaturesKHR]("shaderSubgroupUniformControlFlow"),
}

// chained takes the names of the features of a struct that we use, between spaces.
func chained[T any, P vulkan.Extensible[T]](names string) func(*unsafe.Pointer) featureBits {
	return func(head *unsafe.Pointer) featureBits { return bitsOf(vulkan.Chain[T, P](head, *new(T)), names) }
}

func bitsOf[T any](features *T, names string) featureBits {
	bits := featureBits{}
	for name := range strings.FieldsSeq(names) {
		bits[name] = reflect.ValueOf(features).Elem().FieldByName(strings.ToUpper(name[:1]) + name[1:]).Addr().Interface().(*uint32)
	}
	return bits
}

// Of each version's features, no built-in kernel needs those after the first line.
const (
	features10 = `shaderFloat64 shaderInt16 shaderInt64
		imageCubeArray shaderImageGatherExtended shaderStorageImageExtendedFormats shaderStorageImageReadWithoutFormat shaderStorageImageWriteWithoutFormat
		shaderUniformBufferArrayDynamicIndexing shaderStorageBufferArrayDynamicIndexing shaderSampledImageArrayDynamicIndexing shaderStorageImageArrayDynamicIndexing`
	features11 = `storageBuffer16BitAccess
		uniformAndStorageBuffer16BitAccess storagePushConstant16 variablePointers variablePointersStorageBuffer`
	features12 = requiredFeature + ` shaderFloat16 shaderInt8 storageBuffer8BitAccess vulkanMemoryModel vulkanMemoryModelDeviceScope
		uniformAndStorageBuffer8BitAccess storagePushConstant8 shaderBufferInt64Atomics shaderSharedInt64Atomics scalarBlockLayout uniformBufferStandardLayout
		shaderSubgroupExtendedTypes subgroupBroadcastDynamicId bufferDeviceAddress runtimeDescriptorArray shaderUniformBufferArrayNonUniformIndexing
		shaderStorageBufferArrayNonUniformIndexing shaderSampledImageArrayNonUniformIndexing shaderStorageImageArrayNonUniformIndexing`
)

// chainFeatures adds to a chain the structs that a version and some extensions have, and returns their features
// that we use, by their names in Vulkan. Reading them from a device and enabling them both go through it.
func chainFeatures(head *unsafe.Pointer, core *vulkan.PhysicalDeviceFeatures, version uint32, extensions map[string]bool) featureBits {
	structs := []func(*unsafe.Pointer) featureBits{chained[vulkan.PhysicalDeviceVulkan11Features](features11), chained[vulkan.PhysicalDeviceVulkan12Features](features12)}
	if version >= vulkan.Version(1, 3) {
		structs = append(structs,
			chained[vulkan.PhysicalDeviceSubgroupSizeControlFeatures]("subgroupSizeControl computeFullSubgroups"),
			chained[vulkan.PhysicalDeviceShaderIntegerDotProductFeatures]("shaderIntegerDotProduct"),
			chained[vulkan.PhysicalDeviceMaintenance4Features]("maintenance4"),
			chained[vulkan.PhysicalDeviceZeroInitializeWorkgroupMemoryFeatures]("shaderZeroInitializeWorkgroupMemory"),
		)
	}
	for name, chain := range extensionStructs {
		if extensions[name] {
			structs = append(structs, chain)
		}
	}
	bits := bitsOf(core, features10)
	for _, chain := range structs {
		maps.Copy(bits, chain(head))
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
	f.Statistics, f.DeviceAddresses = has["pipelineExecutableInfo"], has["bufferDeviceAddress"]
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
