package vk

import (
	"github.com/scoria-gpu/scoria/internal/hal"
	"github.com/scoria-gpu/scoria/internal/vulkan"
)

const floatAtomicsExtension = "VK_EXT_shader_atomic_float"

// shaderExtras are features that no built-in kernel needs, and that are enabled for users' kernels where they are offered.
type shaderExtras struct {
	v11          vulkan.PhysicalDeviceVulkan11Features
	v12          vulkan.PhysicalDeviceVulkan12Features
	floatAtomics vulkan.PhysicalDeviceShaderAtomicFloatFeaturesEXT
	subgroups    vulkan.SubgroupFeatureFlags
	floats       vulkan.PhysicalDeviceVulkan12Properties
	// newestSPIRV says that the device takes version 1.6, with the workgroup sizes that compilers write for it.
	newestSPIRV bool
}

func (x *shaderExtras) enable(create *vulkan.DeviceCreateInfo, f11 *vulkan.PhysicalDeviceVulkan11Features, f12 *vulkan.PhysicalDeviceVulkan12Features) (extensions []string) {
	f11.UniformAndStorageBuffer16BitAccess, f11.StoragePushConstant16 = x.v11.UniformAndStorageBuffer16BitAccess, x.v11.StoragePushConstant16
	f11.VariablePointers, f11.VariablePointersStorageBuffer = x.v11.VariablePointers, x.v11.VariablePointersStorageBuffer
	f12.UniformAndStorageBuffer8BitAccess, f12.StoragePushConstant8 = x.v12.UniformAndStorageBuffer8BitAccess, x.v12.StoragePushConstant8
	f12.ShaderBufferInt64Atomics, f12.ShaderSharedInt64Atomics = x.v12.ShaderBufferInt64Atomics, x.v12.ShaderSharedInt64Atomics
	f12.ScalarBlockLayout, f12.UniformBufferStandardLayout = x.v12.ScalarBlockLayout, x.v12.UniformBufferStandardLayout
	f12.ShaderSubgroupExtendedTypes, f12.SubgroupBroadcastDynamicId = x.v12.ShaderSubgroupExtendedTypes, x.v12.SubgroupBroadcastDynamicId
	if x.newestSPIRV {
		vulkan.Chain(&create.PNext, vulkan.PhysicalDeviceMaintenance4Features{Maintenance4: 1})
	}
	if x.floatAtomics.ShaderBufferFloat32AtomicAdd == 0 {
		return nil
	}
	vulkan.Chain(&create.PNext, x.floatAtomics)
	return []string{floatAtomicsExtension}
}

func (d *device) Shaders() hal.Shaders {
	f, x := &d.adapter.Features, &d.adapter.extras
	subgroups := func(bit vulkan.SubgroupFeatureFlags) bool { return x.subgroups&bit != 0 }
	s := hal.Shaders{Version: 0x00010500, Capabilities: map[string]bool{
		"Matrix": true, "Shader": true, "GroupNonUniform": true,
		"Float16": f.Float16, "Float64": f.Float64, "Int8": f.Int8, "Int16": f.Int16, "Int64": f.Int64,
		"VulkanMemoryModel": f.MemoryModel, "VulkanMemoryModelDeviceScope": f.MemoryModel,
		"CooperativeMatrixKHR": len(f.MatrixShapes) > 0,

		"DotProduct": f.IntegerDot, "DotProductInputAll": f.IntegerDot,
		"DotProductInput4x8Bit": f.IntegerDot, "DotProductInput4x8BitPacked": f.IntegerDot,

		"GroupNonUniformVote": f.SubgroupVote, "GroupNonUniformArithmetic": f.SubgroupArithmetic,
		"GroupNonUniformBallot": f.SubgroupBallot, "GroupNonUniformShuffle": f.SubgroupShuffle,
		"GroupNonUniformShuffleRelative": f.SubgroupShuffle && subgroups(vulkan.SubgroupFeatureShuffleRelativeBit),
		"GroupNonUniformClustered":       f.SubgroupArithmetic && subgroups(vulkan.SubgroupFeatureClusteredBit),
		"GroupNonUniformQuad":            subgroups(vulkan.SubgroupFeatureQuadBit),

		"StorageBuffer16BitAccess": f.Storage16, "StorageBuffer8BitAccess": f.Storage8,
		"UniformAndStorageBuffer16BitAccess": x.v11.UniformAndStorageBuffer16BitAccess != 0,
		"UniformAndStorageBuffer8BitAccess":  x.v12.UniformAndStorageBuffer8BitAccess != 0,
		"StoragePushConstant16":              x.v11.StoragePushConstant16 != 0,
		"StoragePushConstant8":               x.v12.StoragePushConstant8 != 0,
		"VariablePointers":                   x.v11.VariablePointers != 0,
		"VariablePointersStorageBuffer":      x.v11.VariablePointersStorageBuffer != 0,
		"Int64Atomics":                       x.v12.ShaderBufferInt64Atomics != 0,
		"AtomicFloat32AddEXT":                x.floatAtomics.ShaderBufferFloat32AtomicAdd != 0,
		"AtomicFloat64AddEXT":                x.floatAtomics.ShaderBufferFloat32AtomicAdd&x.floatAtomics.ShaderBufferFloat64AtomicAdd != 0,

		"DenormPreserve": x.floats.ShaderDenormPreserveFloat32 != 0, "DenormFlushToZero": x.floats.ShaderDenormFlushToZeroFloat32 != 0,
		"RoundingModeRTE": x.floats.ShaderRoundingModeRTEFloat32 != 0, "RoundingModeRTZ": x.floats.ShaderRoundingModeRTZFloat32 != 0,
		"SignedZeroInfNanPreserve": x.floats.ShaderSignedZeroInfNanPreserveFloat32 != 0,
	}}
	if x.newestSPIRV {
		s.Version = 0x00010600
	}
	return s
}
