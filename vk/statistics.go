package vk

import (
	"math"

	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
)

// Statistics are what a driver's compiler says of a kernel. They are counts and not times, and
// can be compared only on one device. A field that the driver does not tell is zero.
type Statistics struct {
	// Spills is not zero if values live in memory for want of registers, or because an array is indexed
	// at run time. It is the compiler's count of spills or, if that is zero, the 32-bit words of such memory.
	Spills int `json:"spills"`
	// Registers are the 32-bit ones of an invocation.
	Registers    int `json:"registers"`
	SharedBytes  int `json:"shared_bytes"` // of a workgroup; what the module declares if the driver does not tell
	Instructions int `json:"instructions"`
	// SubgroupSize is the width that the kernel was compiled for.
	SubgroupSize int `json:"subgroup_size"`
	// Figures are all that the driver gave, under its own names.
	Figures map[string]float64 `json:"figures"`
}

func (p *pipeline) Statistics() (hal.Statistics, error) {
	d := p.device
	executables, err := enumerate("vkGetPipelineExecutablePropertiesKHR", *vulkan.New(vulkan.PipelineExecutablePropertiesKHR{}),
		func(n *uint32, all *vulkan.PipelineExecutablePropertiesKHR) vulkan.Result {
			return d.noticeLoss(d.GetPipelineExecutablePropertiesKHR(d.handle, vulkan.New(vulkan.PipelineInfoKHR{Pipeline: p.handle}), n, all))
		})
	if err != nil || len(executables) == 0 {
		return hal.Statistics{}, err
	}
	// A driver that compiles several widths lists the widest last, and prefers it.
	last := len(executables) - 1
	which := vulkan.New(vulkan.PipelineExecutableInfoKHR{Pipeline: p.handle, ExecutableIndex: uint32(last)})
	reported, err := enumerate("vkGetPipelineExecutableStatisticsKHR", *vulkan.New(vulkan.PipelineExecutableStatisticKHR{}),
		func(n *uint32, all *vulkan.PipelineExecutableStatisticKHR) vulkan.Result {
			return d.noticeLoss(d.GetPipelineExecutableStatisticsKHR(d.handle, which, n, all))
		})
	if err != nil {
		return hal.Statistics{}, err
	}
	f := figures{}
	for i := range reported {
		if value := valueOf(&reported[i]); !math.IsNaN(value) && !math.IsInf(value, 0) {
			f[vulkan.GoString(reported[i].Name[:])] = value
		}
	}
	return hal.Statistics(f.interpret(d.adapter.driver, int(executables[last].SubgroupSize))), nil
}

func valueOf(s *vulkan.PipelineExecutableStatisticKHR) float64 {
	switch s.Format {
	case vulkan.PipelineExecutableStatisticFormatBool32KHR:
		return float64(uint32(s.Value))
	case vulkan.PipelineExecutableStatisticFormatInt64KHR:
		return float64(int64(s.Value))
	case vulkan.PipelineExecutableStatisticFormatFloat64KHR:
		return math.Float64frombits(uint64(s.Value))
	default:
		return float64(s.Value)
	}
}
