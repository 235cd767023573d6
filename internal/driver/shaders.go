package driver

import (
	"math"
	"strings"

	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
)

// Every Vulkan 1.2 device takes these. A capability that comes with one of the extensions may still need a feature.
var (
	coreCapabilities = strings.Fields(`Matrix Shader GroupNonUniform DeviceGroup InputAttachment DerivativeControl
		Sampled1D Image1D SampledBuffer ImageBuffer ImageQuery StorageImageExtendedFormats`)
	coreExtensions = strings.Fields(`
		SPV_KHR_8bit_storage SPV_KHR_16bit_storage SPV_KHR_storage_buffer_storage_class SPV_KHR_variable_pointers
		SPV_KHR_float_controls SPV_KHR_vulkan_memory_model SPV_KHR_physical_storage_buffer SPV_KHR_device_group
		SPV_KHR_multiview SPV_KHR_shader_draw_parameters SPV_EXT_shader_viewport_index_layer SPV_EXT_descriptor_indexing`)
)

// capabilityFeatures names the feature that each of the other capabilities needs, unless Features or the properties tell.
var capabilityFeatures = map[string]string{
	"UniformAndStorageBuffer8BitAccess": "uniformAndStorageBuffer8BitAccess", "UniformAndStorageBuffer16BitAccess": "uniformAndStorageBuffer16BitAccess",
	"StoragePushConstant8": "storagePushConstant8", "StoragePushConstant16": "storagePushConstant16",
	"VariablePointers": "variablePointers", "VariablePointersStorageBuffer": "variablePointersStorageBuffer",
	"Int64Atomics": "shaderBufferInt64Atomics", "AtomicFloat32AddEXT": "shaderBufferFloat32AtomicAdd", "AtomicFloat64AddEXT": "shaderBufferFloat64AtomicAdd",
	"AtomicFloat16AddEXT": "shaderBufferFloat16AtomicAdd", "AtomicFloat32MinMaxEXT": "shaderBufferFloat32AtomicMinMax",

	"StorageImageReadWithoutFormat": "shaderStorageImageReadWithoutFormat", "StorageImageWriteWithoutFormat": "shaderStorageImageWriteWithoutFormat",
	"ImageGatherExtended": "shaderImageGatherExtended", "ImageCubeArray": "imageCubeArray", "SampledCubeArray": "imageCubeArray",

	"ShaderNonUniform": "runtimeDescriptorArray", "RuntimeDescriptorArray": "runtimeDescriptorArray",
	"UniformBufferArrayDynamicIndexing": "shaderUniformBufferArrayDynamicIndexing", "UniformBufferArrayNonUniformIndexing": "shaderUniformBufferArrayNonUniformIndexing",
	"StorageBufferArrayDynamicIndexing": "shaderStorageBufferArrayDynamicIndexing", "StorageBufferArrayNonUniformIndexing": "shaderStorageBufferArrayNonUniformIndexing",
	"SampledImageArrayDynamicIndexing": "shaderSampledImageArrayDynamicIndexing", "SampledImageArrayNonUniformIndexing": "shaderSampledImageArrayNonUniformIndexing",
	"StorageImageArrayDynamicIndexing": "shaderStorageImageArrayDynamicIndexing", "StorageImageArrayNonUniformIndexing": "shaderStorageImageArrayNonUniformIndexing",

	"WorkgroupMemoryExplicitLayoutKHR":            "workgroupMemoryExplicitLayout",
	"WorkgroupMemoryExplicitLayout8BitAccessKHR":  "workgroupMemoryExplicitLayout8BitAccess",
	"WorkgroupMemoryExplicitLayout16BitAccessKHR": "workgroupMemoryExplicitLayout16BitAccess",

	"GroupNonUniformRotateKHR": "shaderSubgroupRotate", "ExpectAssumeKHR": "shaderExpectAssume", "FloatControls2": "shaderFloatControls2",
	"ShaderClockKHR": "shaderSubgroupClock", "BFloat16TypeKHR": "shaderBFloat16Type", "BFloat16DotProductKHR": "shaderBFloat16DotProduct",
}

// extensionFeatures does the same for SPIR-V's extensions.
var extensionFeatures = map[string]string{
	"SPV_KHR_integer_dot_product": "shaderIntegerDotProduct", "SPV_KHR_workgroup_memory_explicit_layout": "workgroupMemoryExplicitLayout",
	"SPV_KHR_relaxed_extended_instruction": "shaderRelaxedExtendedInstruction", "SPV_KHR_shader_clock": "shaderSubgroupClock",
	"SPV_KHR_subgroup_uniform_control_flow": "shaderSubgroupUniformControlFlow", "SPV_KHR_maximal_reconvergence": "shaderMaximalReconvergence",
	"SPV_KHR_subgroup_rotate": "shaderSubgroupRotate", "SPV_KHR_expect_assume": "shaderExpectAssume", "SPV_KHR_float_controls2": "shaderFloatControls2",
	"SPV_KHR_bfloat16": "shaderBFloat16Type", "SPV_EXT_shader_atomic_float16_add": "shaderBufferFloat16AtomicAdd",
}

func (d *device) Shaders() hal.Shaders {
	a := d.adapter
	l, count := &a.deviceLimits, func(n uint32) int { return int(min(n, math.MaxInt32)) }
	s := hal.Shaders{
		Version: 0x00010500, Capabilities: a.capabilities(), Extensions: a.shaderExtensions(), ZeroesShared: a.features["shaderZeroInitializeWorkgroupMemory"],
		MostSubgroups: count(a.mostSubgroups), MostSets: count(l.MaxBoundDescriptorSets), MostSamplers: count(l.MaxPerStageDescriptorSamplers),
		MostSampledImages: count(l.MaxPerStageDescriptorSampledImages), MostStorageImages: count(l.MaxPerStageDescriptorStorageImages),
		MostTexels: int64(l.MaxTexelBufferElements), TexelAlignment: int64(l.MinTexelBufferOffsetAlignment),
	}
	// For version 1.6, compilers give the workgroup size in a way that needs this feature.
	if a.features["maintenance4"] {
		s.Version = 0x00010600
	}
	return s
}

func (a *adapter) capabilities() map[string]bool {
	f, floats := &a.Features, &a.floatControls
	subgroups := func(bit vulkan.SubgroupFeatureFlags) bool { return a.subgroupOperations&bit != 0 }
	return a.withFeatures(coreCapabilities, capabilityFeatures, map[string]bool{
		"Float16": f.Float16, "Float64": f.Float64, "Int8": f.Int8, "Int16": f.Int16, "Int64": f.Int64,
		"StorageBuffer8BitAccess": f.Storage8, "StorageBuffer16BitAccess": f.Storage16, "PhysicalStorageBufferAddresses": f.DeviceAddresses,
		"VulkanMemoryModel": f.MemoryModel, "VulkanMemoryModelDeviceScope": f.MemoryModel,
		"CooperativeMatrixKHR": len(f.MatrixShapes) > 0, "BFloat16CooperativeMatrixKHR": len(f.MatrixShapes) > 0 && a.features["shaderBFloat16CooperativeMatrix"],

		"DotProduct": f.IntegerDot, "DotProductInputAll": f.IntegerDot,
		"DotProductInput4x8Bit": f.IntegerDot, "DotProductInput4x8BitPacked": f.IntegerDot,

		"GroupNonUniformVote": f.SubgroupVote, "GroupNonUniformArithmetic": f.SubgroupArithmetic,
		"GroupNonUniformBallot": f.SubgroupBallot, "GroupNonUniformShuffle": f.SubgroupShuffle,
		"GroupNonUniformShuffleRelative": f.SubgroupShuffle && subgroups(vulkan.SubgroupFeatureShuffleRelativeBit),
		"GroupNonUniformClustered":       f.SubgroupArithmetic && subgroups(vulkan.SubgroupFeatureClusteredBit),
		"GroupNonUniformQuad":            f.SubgroupQuad,
		"SubgroupBallotKHR":              a.extensions[oldBallotExtension], "SubgroupVoteKHR": a.extensions[oldVoteExtension],

		"DenormPreserve": floats.ShaderDenormPreserveFloat32 != 0, "DenormFlushToZero": floats.ShaderDenormFlushToZeroFloat32 != 0,
		"RoundingModeRTE": floats.ShaderRoundingModeRTEFloat32 != 0, "RoundingModeRTZ": floats.ShaderRoundingModeRTZFloat32 != 0,
		"SignedZeroInfNanPreserve": floats.ShaderSignedZeroInfNanPreserveFloat32 != 0,
	})
}

func (a *adapter) shaderExtensions() map[string]bool {
	has, isNewer := a.extensions, a.version >= vulkan.Version(1, 3)
	return a.withFeatures(coreExtensions, extensionFeatures, map[string]bool{
		"SPV_KHR_non_semantic_info": isNewer || has[nonSemanticExtension], "SPV_KHR_terminate_invocation": isNewer, "SPV_EXT_demote_to_helper_invocation": isNewer,
		"SPV_KHR_cooperative_matrix":      len(a.Features.MatrixShapes) > 0,
		"SPV_EXT_shader_atomic_float_add": has[floatAtomicsExtension], "SPV_EXT_shader_atomic_float_min_max": has[moreFloatAtomicsExtension],
		"SPV_GOOGLE_decorate_string": has["VK_GOOGLE_decorate_string"], "SPV_GOOGLE_hlsl_functionality1": has["VK_GOOGLE_hlsl_functionality1"],
		"SPV_GOOGLE_user_type": has["VK_GOOGLE_user_type"], "SPV_KHR_shader_ballot": has[oldBallotExtension], "SPV_KHR_subgroup_vote": has[oldVoteExtension],
	})
}

// withFeatures adds to a set the names that need nothing, and those whose features are enabled.
func (a *adapter) withFeatures(core []string, needs map[string]string, set map[string]bool) map[string]bool {
	for _, name := range core {
		set[name] = true
	}
	for name, feature := range needs {
		set[name] = a.features[feature]
	}
	return set
}
