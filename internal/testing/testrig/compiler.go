package testrig

import (
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
	"github.com/scoria-gpu/scoria/internal/engine"
)

const statisticsExtension = "VK_KHR_pipeline_executable_properties"

// Compiler gives any driver statistics, by which every kernel spills so many times. Its Option opens a device with it.
type Compiler struct {
	Spills int
	// OnlyFirst, unless it is zero, is how many pipelines may have been made before they stop spilling.
	OnlyFirst int64
	// Compilations counts the pipelines that were made.
	Compilations atomic.Int64
}

// Option is a scoria.Option.
func (c *Compiler) Option(s *engine.Config) { s.Driver.Layer = c }

// WrapInstance offers the extension in place of the driver's own, and keeps it from the driver.
func (c *Compiler) WrapInstance(calls *vulkan.InstanceCalls) {
	type features = vulkan.PhysicalDevicePipelineExecutablePropertiesFeaturesKHR
	driver := *calls
	calls.EnumerateDeviceExtensionProperties = func(d vulkan.PhysicalDevice, layer *byte, n *uint32, all *vulkan.ExtensionProperties) vulkan.Result {
		r := driver.EnumerateDeviceExtensionProperties(d, layer, n, all)
		if *n++; all != nil {
			copy(unsafe.Slice(all, *n)[*n-1].ExtensionName[:], statisticsExtension)
		}
		return r
	}
	calls.GetPhysicalDeviceFeatures2 = func(d vulkan.PhysicalDevice, f *vulkan.PhysicalDeviceFeatures2) {
		ours := vulkan.Find[features](f.PNext)
		unchain(&f.PNext, unsafe.Pointer(ours))
		driver.GetPhysicalDeviceFeatures2(d, f)
		ours.PipelineExecutableInfo = 1
	}
	calls.CreateDevice = func(d vulkan.PhysicalDevice, info *vulkan.DeviceCreateInfo, a unsafe.Pointer, device *vulkan.Device) vulkan.Result {
		unchain(&info.PNext, unsafe.Pointer(vulkan.Find[features](info.PNext)))
		names := slices.DeleteFunc(unsafe.Slice(info.PpEnabledExtensionNames, info.EnabledExtensionCount), func(name *byte) bool {
			return vulkan.StringAt(name) == statisticsExtension
		})
		info.EnabledExtensionCount = uint32(len(names))
		return driver.CreateDevice(d, info, a, device)
	}
}

// WrapDevice answers for the compiler.
func (c *Compiler) WrapDevice(calls *vulkan.DeviceCalls) {
	driver := *calls
	calls.CreateComputePipelines = func(d vulkan.Device, cache vulkan.PipelineCache, n uint32, info *vulkan.ComputePipelineCreateInfo, a unsafe.Pointer, p *vulkan.Pipeline) vulkan.Result {
		if info.Flags != vulkan.PipelineCreateCaptureStatisticsBitKHR {
			return vulkan.ErrorUnknown
		}
		c.Compilations.Add(1)
		info.Flags = 0
		return driver.CreateComputePipelines(d, cache, n, info, a, p)
	}
	calls.GetPipelineExecutablePropertiesKHR = func(_ vulkan.Device, _ *vulkan.PipelineInfoKHR, n *uint32, one *vulkan.PipelineExecutablePropertiesKHR) vulkan.Result {
		if *n = 1; one != nil {
			one.SubgroupSize = 16
		}
		return vulkan.Success
	}
	calls.GetPipelineExecutableStatisticsKHR = func(_ vulkan.Device, _ *vulkan.PipelineExecutableInfoKHR, n *uint32, one *vulkan.PipelineExecutableStatisticKHR) vulkan.Result {
		if *n = 1; one != nil {
			copy(one.Name[:], "Spills")
			one.Format, one.Value = vulkan.PipelineExecutableStatisticFormatUint64KHR, 0
			if c.OnlyFirst == 0 || c.Compilations.Load() <= c.OnlyFirst {
				one.Value = vulkan.PipelineExecutableStatisticValueKHR(c.Spills)
			}
		}
		return vulkan.Success
	}
}

// unchain takes a link out of a pNext chain that has it.
func unchain(head *unsafe.Pointer, link unsafe.Pointer) {
	next := func(p unsafe.Pointer) *unsafe.Pointer { return &(*vulkan.PipelineInfoKHR)(p).PNext } // it is in one place in all
	for *head != link {
		head = next(*head)
	}
	*head = *next(link)
}
