package driver

import (
	"math"

	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
)

func (d *device) Shaders() hal.Shaders {
	a := d.adapter
	f, has, floats := &a.Features, a.features, &a.floatControls
	subgroups := func(bit vulkan.SubgroupFeatureFlags) bool { return a.subgroupOperations&bit != 0 }
	s := hal.Shaders{Version: 0x00010500, MostSubgroups: int(min(a.mostSubgroups, math.MaxInt32)), Capabilities: map[string]bool{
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
		"GroupNonUniformQuad":            f.SubgroupQuad,

		"StorageBuffer8BitAccess": f.Storage8, "UniformAndStorageBuffer8BitAccess": has["uniformAndStorageBuffer8BitAccess"],
		"StorageBuffer16BitAccess": f.Storage16, "UniformAndStorageBuffer16BitAccess": has["uniformAndStorageBuffer16BitAccess"],
		"StoragePushConstant8": has["storagePushConstant8"], "StoragePushConstant16": has["storagePushConstant16"],
		"VariablePointers": has["variablePointers"], "VariablePointersStorageBuffer": has["variablePointersStorageBuffer"],
		"Int64Atomics": has["shaderBufferInt64Atomics"], "AtomicFloat32AddEXT": has["shaderBufferFloat32AtomicAdd"],

		"DenormPreserve": floats.ShaderDenormPreserveFloat32 != 0, "DenormFlushToZero": floats.ShaderDenormFlushToZeroFloat32 != 0,
		"RoundingModeRTE": floats.ShaderRoundingModeRTEFloat32 != 0, "RoundingModeRTZ": floats.ShaderRoundingModeRTZFloat32 != 0,
		"SignedZeroInfNanPreserve": floats.ShaderSignedZeroInfNanPreserveFloat32 != 0,
	}}
	// For version 1.6, compilers give the workgroup size in a way that needs this feature.
	if has["maintenance4"] {
		s.Version = 0x00010600
	}
	return s
}
