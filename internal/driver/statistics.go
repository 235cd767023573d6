package driver

import (
	"math"

	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
)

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
	return f.interpret(d.adapter.driver, int(executables[last].SubgroupSize)), nil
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
