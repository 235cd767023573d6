package driver

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
)

func TestChipsAreIdentified(t *testing.T) {
	wide := func(size int) Info { return Info{Limits: Limits{SubgroupSize: size}} }
	unit := func(simds, waves, registers uint32) vulkan.PhysicalDeviceShaderCorePropertiesAMD {
		return vulkan.PhysicalDeviceShaderCorePropertiesAMD{SimdPerComputeUnit: simds, WavefrontsPerSimd: waves, VgprsPerSimd: registers}
	}
	const k = 1024
	for name, c := range map[string]struct {
		adapter
		want chip
	}{
		"RX 580":               {adapter{vendor: vendorAMD, Info: wide(64), computeUnit: unit(4, 8, 256)}, chip{"gcn", 256, 64 * k, 64 * k, 2048}},
		"RX 5700":              {adapter{vendor: vendorAMD, Info: wide(64), computeUnit: unit(2, 20, 512)}, chip{"rdna1", 256, 64 * k, 64 * k, 2560}},
		"RX 6800":              {adapter{vendor: vendorAMD, Info: wide(64), computeUnit: unit(2, 16, 512)}, chip{"rdna2", 256, 64 * k, 64 * k, 2048}},
		"RX 7900":              {adapter{vendor: vendorAMD, Info: wide(64), computeUnit: unit(2, 16, 768), mixedDotProduct: true}, chip{"rdna3", 256, 96 * k, 64 * k, 2048}},
		"RX 7900, in 32 lanes": {adapter{vendor: vendorAMD, Info: wide(64), computeUnit: unit(2, 16, 1536), mixedDotProduct: true}, chip{"rdna3", 256, 96 * k, 64 * k, 2048}},
		"RX 9070":              {adapter{vendor: vendorAMD, Info: wide(64), computeUnit: unit(2, 16, 768), mixedDotProduct: true, float8: true}, chip{"rdna4", 256, 96 * k, 64 * k, 2048}},
		"AMD on MoltenVK":      {adapter{vendor: vendorAMD}, chip{"", 256, 0, 64 * k, 0}},
		"GTX 1080":             {adapter{vendor: vendorNVIDIA, deviceID: 0x1b80, warpsInCore: 64}, chip{"pascal", 255, 64 * k, 64 * k, 2048}},
		"RTX 2080":             {adapter{vendor: vendorNVIDIA, deviceID: 0x1e87, warpsInCore: 32}, chip{"turing", 255, 64 * k, 64 * k, 1024}},
		"RTX 3090":             {adapter{vendor: vendorNVIDIA, deviceID: 0x2204, warpsInCore: 48}, chip{"ampere", 255, 64 * k, 100 * k, 1536}},
		"RTX 4090":             {adapter{vendor: vendorNVIDIA, deviceID: 0x2684, warpsInCore: 48}, chip{"ada", 255, 64 * k, 100 * k, 1536}},
		"RTX 5090":             {adapter{vendor: vendorNVIDIA, deviceID: 0x2b85, warpsInCore: 48}, chip{"blackwell", 255, 64 * k, 100 * k, 1536}},
		"H100":                 {adapter{vendor: vendorNVIDIA, deviceID: 0x2330, warpsInCore: 64}, chip{"hopper", 255, 64 * k, 228 * k, 2048}},
		"UHD 630":              {adapter{vendor: vendorIntel, Info: wide(32), deviceID: 0x3e92, minSubgroup: 8}, chip{"gen9", 128, 56 * k, 64 * k, 1792}},
		"Iris Xe":              {adapter{vendor: vendorIntel, Info: wide(32), deviceID: 0x9a49, minSubgroup: 8, dotProduct: true}, chip{"xe-lp", 128, 112 * k, 128 * k, 3584}},
		"Arc A770":             {adapter{vendor: vendorIntel, Info: wide(32), deviceID: 0x56a0, minSubgroup: 8, dotProduct: true}, chip{"xe-hpg", 128, 128 * k, 128 * k, 4096}},
		"Arc B580":             {adapter{vendor: vendorIntel, Info: wide(32), deviceID: 0xe20b, minSubgroup: 16}, chip{"xe2", 128, 128 * k, 128 * k, 2048}},
		"M1 on Honeykrisp":     {adapter{driver: vulkan.DriverIDMesaHoneykrisp}, chip{"apple", 128, 52 * k, 60 * k, 1024}},
		"M1 on MoltenVK":       {adapter{vendor: vendorApple}, chip{"apple", 128, 52 * k, 60 * k, 1024}},
		"lavapipe":             {adapter{driver: vulkan.DriverIDMesaLlvmpipe}, chip{}},
	} {
		assert.Equal(t, c.want, identifyChip(&c.adapter), name)
	}
}

func TestEachDriversFiguresAreRead(t *testing.T) {
	for name, c := range map[string]struct {
		driver vulkan.DriverId
		width  int
		figures
		want [4]int // spills, registers, shared bytes, instructions
	}{
		"RADV":              {vulkan.DriverIDMesaRadv, 64, figures{"Spilled SGPRs": 9, "VGPRs": 28, "LDS size": 512, "Instructions": 909}, [4]int{0, 28, 512, 909}},
		"RADV, an array":    {vulkan.DriverIDMesaRadv, 64, figures{"Scratch size": 2048}, [4]int{8}},
		"AMD":               {vulkan.DriverIDAMDProprietary, 32, figures{"scratchMemUsageInBytes": 20, "numUsedVgprs": 256, "ldsUsageSizeInBytes": 64}, [4]int{5, 256, 64}},
		"ANV":               {vulkan.DriverIDIntelOpenSourceMesa, 16, figures{"Spills": 7, "Scratch Memory Size": 4096, "Max live registers": 173, "Instructions": 3}, [4]int{7, 87, 0, 3}},
		"an older ANV":      {vulkan.DriverIDIntelOpenSourceMesa, 8, figures{"Spill Count": 2, "Instruction Count": 3}, [4]int{2, 0, 0, 3}},
		"NVK, an array":     {vulkan.DriverIDMesaNvk, 32, figures{"Spills to memory": 0, "SLM size": 48, "Number of GPRs": 24, "Instruction count": 720}, [4]int{12, 24, 0, 720}},
		"NVIDIA, no spills": {vulkan.DriverIDNvidiaProprietary, 32, figures{"Local Memory Size": 1 << 36, "Register Count": 40}, [4]int{0, 40}},
		"NVIDIA":            {vulkan.DriverIDNvidiaProprietary, 32, figures{"Local Memory Size": 1<<36 + 16}, [4]int{4}},
		"Honeykrisp":        {vulkan.DriverIDMesaHoneykrisp, 32, figures{"Spills": 54, "GPRs": 67, "Instructions": 416}, [4]int{54, 34, 0, 416}},
		"Turnip":            {vulkan.DriverIDMesaTurnip, 64, figures{"STP Count": 6, "Registers used": 48, "Instruction Count": 944}, [4]int{6, 192, 0, 944}},
	} {
		s := c.interpret(c.driver, c.width)
		assert.Equal(t, c.want, [4]int{s.Spills, s.Registers, s.SharedBytes, s.Instructions}, name)
	}
}

func TestConstantsBecomeDefaults(t *testing.T) {
	const decorate, number, isTrue, isFalse = 4<<16 | 71, 4<<16 | 50, 3<<16 | 48, 3<<16 | 49
	module := func(first, second, value uint32) []uint32 {
		return []uint32{
			0, 0, 0, 0, 0, decorate, 10, 1, 0, decorate, 11, 1, 1, decorate, 12, 1, 2, decorate, 13, 1, 3,
			first, 5, 10, second, 5, 11, number, 6, 12, value, number, 6, 13, 9,
		}
	}
	original := module(isTrue, isFalse, 1)
	assert.Equal(t, module(isFalse, isTrue, 64), withDefaults(original, map[uint32]uint32{0: 0, 1: 7, 2: 64, 4: 1}))
	assert.Equal(t, module(isTrue, isFalse, 1), original)
}
