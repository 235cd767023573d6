package tests

import (
	"sync/atomic"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
	"github.com/scoria-gpu/scoria/internal/engine"
	"github.com/scoria-gpu/scoria/internal/timing/benchmark"
	"github.com/scoria-gpu/scoria/scoriatest"
)

// oldMoltenVK is worse than the real one: it ignores every specialization constant, and not only those that size arrays.
type oldMoltenVK struct{ ignored atomic.Int64 }

func (*oldMoltenVK) WrapInstance(calls *vulkan.InstanceCalls) {
	driver := *calls
	calls.GetPhysicalDeviceProperties2 = func(d vulkan.PhysicalDevice, p *vulkan.PhysicalDeviceProperties2) {
		driver.GetPhysicalDeviceProperties2(d, p)
		vulkan.Find[vulkan.PhysicalDeviceVulkan12Properties](p.PNext).DriverID = vulkan.DriverIDMoltenvk
	}
}

func (m *oldMoltenVK) WrapDevice(calls *vulkan.DeviceCalls) {
	driver := *calls
	calls.CreateComputePipelines = func(d vulkan.Device, c vulkan.PipelineCache, n uint32, info *vulkan.ComputePipelineCreateInfo, a unsafe.Pointer, p *vulkan.Pipeline) vulkan.Result {
		if info.Stage.PSpecializationInfo != nil {
			m.ignored.Add(1)
		}
		info.Stage.PSpecializationInfo = nil
		return driver.CreateComputePipelines(d, c, n, info, a, p)
	}
}

func TestKernelsAreRightOnADriverThatIgnoresConstants(t *testing.T) {
	layer := new(oldMoltenVK)
	device := scoriatest.Open(t, func(s *engine.Config) { s.Driver.Layer = layer })
	cases, err := benchmark.Select("softmax", "transpose")
	require.NoError(t, err)
	for _, c := range cases {
		assert.NoError(t, c.SelfTest(t.Context(), device))
	}
	assert.Positive(t, layer.ignored.Load())
}
