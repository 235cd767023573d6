package driver

import (
	"strings"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
)

// chip is what decides how many workgroups a core holds. Vulkan tells little of it, so the rest comes
// from the vendors' manuals. The fields are those of Info and Limits.
type chip struct {
	name                                                       string
	registers, coreRegisters, coreSharedBytes, coreInvocations int
}

func identifyChip(a *adapter) chip {
	switch {
	case a.vendor == vendorAMD:
		return amdChip(a)
	case a.vendor == vendorNVIDIA:
		return nvidiaChip(a)
	case a.vendor == vendorIntel:
		return intelChip(a)
	case a.vendor == vendorApple, a.driver == vulkan.DriverIDMesaHoneykrisp:
		return chip{"apple", 128, 208 * units.KiB / 4, 60 * units.KiB, 1024}
	case a.vendor == vendorQualcomm && strings.Contains(a.Name, "Adreno (TM) 7"):
		return chip{"adreno7", 192, 192 * units.KiB / 4, 32 * units.KiB, 16 * a.Limits.SubgroupSize}
	case a.vendor == vendorQualcomm:
		return chip{name: "adreno", registers: 192}
	}
	return chip{}
}

// amdChip takes a compute unit for a core, although two of RDNA's pool their shared memory.
func amdChip(a *adapter) chip {
	unit := &a.computeUnit
	c := chip{registers: 256, coreSharedBytes: 64 * units.KiB}
	switch {
	case unit.SimdPerComputeUnit == 0: // MoltenVK does not tell
		return c
	case unit.SimdPerComputeUnit == 4:
		c.name = "gcn"
	case unit.WavefrontsPerSimd == 20:
		c.name = "rdna1"
	case a.float8:
		c.name = "rdna4"
	case a.mixedDotProduct:
		c.name = "rdna3"
	default:
		c.name = "rdna2"
	}
	// RADV counts registers of 64 lanes, and on RDNA AMD's own drivers count twice as many of 32.
	lanes := 64
	if unit.VgprsPerSimd >= 1024 {
		lanes = 32
	}
	c.coreRegisters = int(unit.SimdPerComputeUnit*unit.VgprsPerSimd) * lanes
	c.coreInvocations = int(unit.SimdPerComputeUnit*unit.WavefrontsPerSimd) * a.Limits.SubgroupSize
	return c
}

// nvidiaChip goes by the warps of a multiprocessor, and then by the PCI id, which grows with the generations.
func nvidiaChip(a *adapter) chip {
	c := chip{registers: 255, coreRegisters: 64 << 10, coreInvocations: 32 * int(a.warpsInCore)}
	named := func(name string, sharedKiB int) chip {
		c.name, c.coreSharedBytes = name, sharedKiB*units.KiB
		return c
	}
	switch id, isForDataCentres := a.deviceID, a.warpsInCore == 64; {
	case a.warpsInCore == 0:
		return c
	case a.warpsInCore == 32:
		return named("turing", 64)
	case isForDataCentres && id < 0x2000:
		return named("pascal", 64) // or Maxwell or Volta, and some have 96
	case isForDataCentres && id < 0x2300:
		return named("ampere", 164)
	case isForDataCentres && id < 0x2900:
		return named("hopper", 228)
	case isForDataCentres:
		return named("blackwell", 228)
	case id < 0x2600:
		return named("ampere", 100)
	case id < 0x2900:
		return named("ada", 100)
	}
	return named("blackwell", 100)
}

// intelChip takes an Xe-core or subslice for a core. Each of its threads runs one subgroup, in 128 registers as wide as the narrowest.
func intelChip(a *adapter) chip {
	with := func(name string, threads, lanes, sharedKiB int) chip {
		return chip{name, 128, threads * 128 * lanes, sharedKiB * units.KiB, threads * a.Limits.SubgroupSize}
	}
	switch family := a.deviceID >> 8; {
	case a.driver == vulkan.DriverIDMoltenvk: // Macs have nothing newer
	case a.minSubgroup >= 16 && family == 0xb0:
		return with("xe3", 64, 16, 128)
	case a.minSubgroup >= 16:
		return with("xe2", 64, 16, 128)
	case family == 0x56, family == 0x4f, family == 0x7d:
		return with("xe-hpg", 128, 8, 128)
	case a.dotProduct:
		return with("xe-lp", 112, 8, 128)
	case a.minSubgroup == 0: // Vulkan 1.2 gives no hint
		return chip{registers: 128}
	}
	return with("gen9", 56, 8, 64)
}
