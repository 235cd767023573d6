package driver

import (
	"cmp"
	"math"

	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
)

// figures are a compiler's statistics by name. Drivers use one name for different things, so each is read apart.
type figures map[string]float64

// count returns the first of some names that the driver has, for those that changed between its versions.
func (f figures) count(names ...string) int {
	for _, name := range names {
		if value, found := f[name]; found {
			return int(min(max(value, 0), math.MaxInt32))
		}
	}
	return 0
}

func (f figures) interpret(driver vulkan.DriverId, subgroupSize int) hal.Statistics {
	s := hal.Statistics{SubgroupSize: subgroupSize, Figures: f}
	width := max(subgroupSize, 1)
	var scratchBytes int // of an invocation
	switch driver {
	case vulkan.DriverIDMesaRadv: // spilled scalar registers go to lanes of vector ones, and not to memory
		s.Spills, scratchBytes = f.count("Spilled VGPRs"), divideUp(f.count("Scratch size"), width)
		s.Registers, s.SharedBytes, s.Instructions = f.count("VGPRs"), f.count("LDS size"), f.count("Instructions")
	case vulkan.DriverIDAMDProprietary, vulkan.DriverIDAMDOpenSource:
		scratchBytes, s.Registers, s.SharedBytes = f.count("scratchMemUsageInBytes"), f.count("numUsedVgprs"), f.count("ldsUsageSizeInBytes")
	case vulkan.DriverIDIntelOpenSourceMesa, vulkan.DriverIDIntelProprietaryWindows:
		s.Spills, scratchBytes = f.count("Spills", "Spill Count"), divideUp(f.count("Scratch Memory Size"), width)
		// It counts in units of eight values, even where a register has sixteen.
		s.Registers = divideUp(f.count("Max live registers")*8, width)
		s.SharedBytes, s.Instructions = f.count("Workgroup Memory Size"), f.count("Instructions", "Instruction Count")
	case vulkan.DriverIDMesaNvk:
		s.Spills, scratchBytes = f.count("Spills to memory"), f.count("SLM size", "SLM Size")
		s.Registers, s.Instructions = f.count("Number of GPRs"), f.count("Instruction count")
	case vulkan.DriverIDNvidiaProprietary:
		// It reports 64 GiB of local memory for a kernel that has none: only the low half is a size.
		scratchBytes = int(min(math.Mod(max(f["Local Memory Size"], 0), 1<<32), math.MaxInt32))
		s.Registers, s.SharedBytes = f.count("Register Count"), f.count("Shared Memory Size")
	case vulkan.DriverIDMesaHoneykrisp: // its registers have 16 bits
		s.Spills, scratchBytes = f.count("Spills"), f.count("Scratch")
		s.Registers, s.Instructions = divideUp(f.count("GPRs"), 2), f.count("Instructions")
	case vulkan.DriverIDMesaTurnip: // its registers are vectors of four, and STP stores to private memory
		s.Spills, s.Registers, s.Instructions = f.count("STP Count"), 4*f.count("Registers used"), f.count("Instruction Count")
	default:
		s.Spills, s.Instructions = f.count("Spills"), f.count("Instructions", "Instruction Count")
	}
	s.Spills = cmp.Or(s.Spills, divideUp(scratchBytes, 4))
	return s
}

func divideUp(n, by int) int { return int((int64(n) + int64(by) - 1) / int64(by)) }
