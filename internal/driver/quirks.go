package driver

import (
	"strings"

	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
)

// This file, chips.go and figures.go hold all knowledge of vendors and drivers. The rest of the module sees only Limits and Features.

const (
	vendorAMD      = 0x1002
	vendorApple    = 0x106b
	vendorMesa     = 0x10005
	vendorNVIDIA   = 0x10de
	vendorIntel    = 0x8086
	vendorQualcomm = 0x5143
)

func applyQuirks(a *adapter) {
	c, l := identifyChip(a), &a.Limits
	a.Architecture, l.Registers, l.CoreRegisters, l.CoreSharedBytes, l.CoreInvocations = c.name, c.registers, c.coreRegisters, c.coreSharedBytes, c.coreInvocations
	a.Features.MixedMultiplyAdd = a.Features.Float16 && (a.vendor == vendorAMD || c.name == "apple")
	if !matricesAreFast(a) {
		a.Features.MatrixShapes = nil
	}
	// Of NVIDIA's chips with matrix units, only Turing has so few warps.
	a.Features.NoMatrixAttention = len(a.Features.MatrixShapes) > 0 && a.driver == vulkan.DriverIDNvidiaProprietary && a.warpsInCore == 32
	// Intel's first card has given wrong results when work overlapped.
	if a.vendor == vendorIntel && strings.Contains(a.Name, "DG1") {
		a.families[hal.Transfer], a.Features.TransferQueue = a.families[hal.Compute], false
	}
	// MoltenVK miscompiles subgroup arithmetic and shuffles for AMD chips.
	if a.driver == vulkan.DriverIDMoltenvk && a.vendor == vendorAMD {
		a.Features.SubgroupArithmetic, a.Features.SubgroupShuffle = false, false
	}
	// MoltenVK offers to import host memory, but cannot be relied on to.
	if a.driver == vulkan.DriverIDMoltenvk {
		a.Limits.ImportAlignment = 0
	}
	// Before 1.3.0 it also leaves at their defaults the specialization constants that size arrays. The cure harms no later version.
	a.ignoresConstants = a.driver == vulkan.DriverIDMoltenvk
	// SwiftShader's compiler crashes on the debug information that glslang writes for a shader with images, and on the images of other entry points.
	a.needsStripping = a.driver == vulkan.DriverIDGoogleSwiftshader
	// Turnip mishandles the demand for full subgroups. A pinned size that divides the workgroup fills them anyway.
	if a.driver == vulkan.DriverIDMesaTurnip {
		delete(a.features, "computeFullSubgroups")
	}
	// Lavapipe guards against endless loops by ending them, without a word.
	if a.driver == vulkan.DriverIDMesaLlvmpipe {
		a.Limits.LoopIterations = 65535
		// It also maps memory for each descriptor set, and crashes at Linux's 65,530 mappings in a process.
		a.mostRecorded = 16384
	}
}

// matricesAreFast is false where cooperative matrices are advertised but emulated or broken.
func matricesAreFast(a *adapter) bool {
	switch {
	case a.driver == vulkan.DriverIDAMDProprietary, a.driver == vulkan.DriverIDAMDOpenSource:
		return a.mixedDotProduct // RDNA3 and later
	case a.driver == vulkan.DriverIDMesaLlvmpipe && a.vendor == vendorMesa:
		return a.Limits.SubgroupSize == 8 // its compiler crashes on them at other widths
	case a.vendor == vendorIntel:
		isXe2OrLater := a.minSubgroup >= 16
		return isXe2OrLater || a.Type == Integrated && a.driver == vulkan.DriverIDIntelProprietaryWindows
	default:
		return a.vendor != vendorQualcomm
	}
}

// driverPenalty orders the drivers of one GPU: the lowest is kept.
var driverPenalty = map[vulkan.DriverId]int{
	vulkan.DriverIDAMDOpenSource:  1, // behind RADV
	vulkan.DriverIDAMDProprietary: 2,
	vulkan.DriverIDMesaNvk:        1, // behind NVIDIA's own
	vulkan.DriverIDMesaDozen:      3, // a translation to Direct3D
}
