package simulate

import (
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/driver/simulate/standin"
	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
)

// Chip is what kernels are chosen by. A layout that has one runs them in its subgroups and with its matrices.
type Chip struct {
	Vendor, Device uint32 // PCI ids
	// SubgroupSize is the one that is reported. A kernel may ask for any from Narrowest to Widest, if these differ.
	SubgroupSize, Narrowest, Widest uint32
	// UnpinnedLanes is how many invocations a subgroup really has in a kernel that asks for nothing.
	UnpinnedLanes       uint32
	Shapes              []standin.Shape
	MixedDotProduct     bool // is fast, besides the signed one
	SharedBytes, Cores  uint32
	WarpsInCore         uint32 // on NVIDIA
	RegistersInAMDsSIMD uint32
}

// Cards returns layouts with chips, by the names that scoriatest knows. The figures are those of Mesa's drivers.
func Cards() map[string]Layout {
	with := func(l Layout, name string, chip Chip) Layout {
		l.Name, l.Chip = name, &chip
		return l
	}
	rdna3 := Chip{
		Vendor: 0x1002, Device: 0x744c, SubgroupSize: 64, Narrowest: 32, Widest: 64, UnpinnedLanes: 64,
		Shapes: []standin.Shape{{M: 16, N: 16, K: 16}}, MixedDotProduct: true, SharedBytes: 64 * units.KiB, Cores: 96, RegistersInAMDsSIMD: 768,
	}
	rdna2 := rdna3
	rdna2.Device, rdna2.Shapes, rdna2.MixedDotProduct, rdna2.Cores, rdna2.RegistersInAMDsSIMD = 0x73bf, nil, false, 60, 512
	// Intel's drivers may compile a kernel narrower than they report, and this one always does.
	battlemage := Chip{
		Vendor: 0x8086, Device: 0xe20b, SubgroupSize: 32, Narrowest: 16, Widest: 32, UnpinnedLanes: 16,
		Shapes: []standin.Shape{{M: 8, N: 16, K: 16}}, MixedDotProduct: true, SharedBytes: 48 * units.KiB,
	}
	hopper := Chip{
		Vendor: 0x10de, Device: 0x2335, SubgroupSize: 32, Narrowest: 32, Widest: 32, UnpinnedLanes: 32,
		Shapes: []standin.Shape{{M: 16, N: 16, K: 16}, {M: 16, N: 8, K: 16}}, MixedDotProduct: true, SharedBytes: 48 * units.KiB, Cores: 132, WarpsInCore: 64,
	}
	narrow := hopper
	narrow.Shapes = hopper.Shapes[1:]
	return map[string]Layout{
		"amd":         with(AMD(), "AMD RDNA3", rdna3),
		"amd-rdna2":   with(AMDResizableBAR(), "AMD RDNA2", rdna2),
		"intel-arc":   with(IntelArc(), "Intel Arc Battlemage", battlemage),
		"nvidia":      with(NVIDIA(), "NVIDIA H200", hopper),
		"nvidia-16x8": with(NVIDIA(), "NVIDIA H200 with 16×8×16 only", narrow),
	}
}

const matrixExtension = "VK_KHR_cooperative_matrix"

// extensions are those that only the layer has. They are asked about and never enabled.
func (c *Chip) extensions() []string {
	switch {
	case c.WarpsInCore > 0:
		return []string{"VK_NV_shader_sm_builtins"}
	case c.RegistersInAMDsSIMD > 0:
		return []string{"VK_AMD_shader_core_properties", "VK_AMD_shader_core_properties2"}
	}
	return nil
}

func (c *Chip) canPin() bool { return c.Narrowest != c.Widest }

func (c *Chip) describe(p *vulkan.PhysicalDeviceProperties2) {
	if p11 := vulkan.Find[vulkan.PhysicalDeviceVulkan11Properties](p.PNext); p11 != nil {
		p11.SubgroupSize = c.SubgroupSize
	}
	if sizes := vulkan.Find[vulkan.PhysicalDeviceSubgroupSizeControlProperties](p.PNext); sizes != nil {
		sizes.MinSubgroupSize, sizes.MaxSubgroupSize, sizes.MaxComputeWorkgroupSubgroups = c.Narrowest, c.Widest, 64
		if !c.canPin() {
			sizes.RequiredSubgroupSizeStages = 0
		}
	}
	if dot := vulkan.Find[vulkan.PhysicalDeviceShaderIntegerDotProductProperties](p.PNext); dot != nil {
		dot.IntegerDotProduct4x8BitPackedSignedAccelerated, dot.IntegerDotProduct4x8BitPackedMixedSignednessAccelerated = 1, 0
		if c.MixedDotProduct {
			dot.IntegerDotProduct4x8BitPackedMixedSignednessAccelerated = 1
		}
	}
	if cores := vulkan.Find[vulkan.PhysicalDeviceShaderSMBuiltinsPropertiesNV](p.PNext); cores != nil {
		cores.ShaderSMCount, cores.ShaderWarpsPerSM = c.Cores, c.WarpsInCore
	}
	if cores := vulkan.Find[vulkan.PhysicalDeviceShaderCoreProperties2AMD](p.PNext); cores != nil {
		cores.ActiveComputeUnitCount = c.Cores
	}
	if core := vulkan.Find[vulkan.PhysicalDeviceShaderCorePropertiesAMD](p.PNext); core != nil {
		core.SimdPerComputeUnit, core.WavefrontsPerSimd, core.VgprsPerSimd = 2, 16, c.RegistersInAMDsSIMD
	}
}

func (c *Chip) matrixShapes(_ vulkan.PhysicalDevice, count *uint32, items *vulkan.CooperativeMatrixPropertiesKHR) vulkan.Result {
	const f16, f32 = vulkan.ComponentTypeFloat16KHR, vulkan.ComponentTypeFloat32KHR
	var all []vulkan.CooperativeMatrixPropertiesKHR
	for _, s := range c.Shapes {
		for _, sums := range []vulkan.ComponentTypeKHR{f16, f32} {
			all = append(all, *vulkan.New(vulkan.CooperativeMatrixPropertiesKHR{
				MSize: s.M, NSize: s.N, KSize: s.K, AType: f16, BType: f16, CType: sums, ResultType: sums, Scope: vulkan.ScopeSubgroupKHR,
			}))
		}
	}
	return answer(all, count, items)
}
