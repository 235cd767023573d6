package driver

import (
	"slices"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
)

// These hold the rules of docs/vulkan-rules.md that neither validation nor the simulation enforces.

// edits is a hal.Layer made of functions.
type edits struct {
	loader   func(*vulkan.GlobalCalls)
	instance func(*vulkan.InstanceCalls)
}

func (e edits) WrapLoader(calls *vulkan.GlobalCalls) {
	if e.loader != nil {
		e.loader(calls)
	}
}

func (e edits) WrapInstance(calls *vulkan.InstanceCalls) {
	if e.instance != nil {
		e.instance(calls)
	}
}

func (edits) WrapDevice(*vulkan.DeviceCalls) {}

func offerOnly(name string, count *uint32, items *vulkan.ExtensionProperties) vulkan.Result {
	if *count = 1; items != nil {
		copy(items.ExtensionName[:], name)
	}
	return vulkan.Success
}

func firstName(names **byte, length int) string { return string(unsafe.Slice(*names, length)) }

// In these two the call is failed once it has been seen, because the real driver offers no such thing.
func TestPortabilityDriversAreAskedFor(t *testing.T) {
	const name = "VK_KHR_portability_enumeration"
	_, _, err := Open(hal.Config{Layer: edits{loader: func(calls *vulkan.GlobalCalls) {
		calls.EnumerateInstanceExtensionProperties = func(_ *byte, count *uint32, items *vulkan.ExtensionProperties) vulkan.Result {
			return offerOnly(name, count, items)
		}
		calls.CreateInstance = func(info *vulkan.InstanceCreateInfo, _ unsafe.Pointer, _ *vulkan.Instance) vulkan.Result {
			assert.EqualValues(t, vulkan.InstanceCreateEnumeratePortabilityBitKHR, info.Flags)
			require.EqualValues(t, 1, info.EnabledExtensionCount)
			assert.Equal(t, name, firstName(info.PpEnabledExtensionNames, len(name)))
			return vulkan.ErrorUnknown
		}
	}}})
	assert.ErrorContains(t, err, "vkCreateInstance")
}

func TestThePortabilitySubsetIsEnabled(t *testing.T) {
	_, _, err := Open(hal.Config{Layer: edits{instance: func(calls *vulkan.InstanceCalls) {
		calls.EnumerateDeviceExtensionProperties = func(_ vulkan.PhysicalDevice, _ *byte, count *uint32, items *vulkan.ExtensionProperties) vulkan.Result {
			return offerOnly(portabilityExtension, count, items)
		}
		calls.CreateDevice = func(_ vulkan.PhysicalDevice, info *vulkan.DeviceCreateInfo, _ unsafe.Pointer, _ *vulkan.Device) vulkan.Result {
			require.EqualValues(t, 1, info.EnabledExtensionCount)
			assert.Equal(t, portabilityExtension, firstName(info.PpEnabledExtensionNames, len(portabilityExtension)))
			return vulkan.ErrorUnknown
		}
	}}})
	assert.ErrorContains(t, err, "vkCreateDevice")
}

func TestTheLargestBufferBoundsAnAllocation(t *testing.T) {
	r := openWith(t, hal.Config{Layer: edits{instance: func(calls *vulkan.InstanceCalls) {
		ask := calls.GetPhysicalDeviceProperties2
		calls.GetPhysicalDeviceProperties2 = func(physical vulkan.PhysicalDevice, p *vulkan.PhysicalDeviceProperties2) {
			ask(physical, p)
			if buffers := vulkan.Find[vulkan.PhysicalDeviceMaintenance4Properties](p.PNext); buffers != nil {
				buffers.MaxBufferSize = units.MiB
			}
		}
	}}})
	if r.adapter.version < vulkan.Version(1, 3) {
		t.Skip("the driver is too old to report one")
	}
	assert.EqualValues(t, units.MiB, r.adapter.Limits.AllocationBytes)
}

func TestEveryRecordingEndsByPublishingToTheHost(t *testing.T) {
	onEveryLayout(t, func(t *testing.T, r rig) {
		var from, to vulkan.PipelineStageFlags
		var last vulkan.MemoryBarrier
		record := r.CmdPipelineBarrier
		r.CmdPipelineBarrier = func(c vulkan.CommandBuffer, src, dst vulkan.PipelineStageFlags, flags vulkan.DependencyFlags,
			count uint32, barriers *vulkan.MemoryBarrier, _ uint32, _ unsafe.Pointer, _ uint32, _ *vulkan.ImageMemoryBarrier,
		) {
			from, to, last = src, dst, *barriers
			record(c, src, dst, flags, count, barriers, 0, nil, 0, nil)
		}
		for _, queue := range []hal.Queue{hal.Transfer, hal.Compute} {
			r.record(queue, hal.Commands.Barrier)
			assert.EqualValues(t, vulkan.PipelineStageHostBit, to)
			assert.NotZero(t, last.DstAccessMask&vulkan.AccessHostReadBit)
			assert.True(t, from&vulkan.PipelineStageTransferBit != 0 && last.SrcAccessMask&vulkan.AccessTransferWriteBit != 0)
		}
		assert.True(t, from&vulkan.PipelineStageComputeShaderBit != 0 && last.SrcAccessMask&vulkan.AccessShaderWriteBit != 0)
	})
}

func TestASubgroupSizeIsPinnedOnlyWhereItCanBe(t *testing.T) {
	for name, c := range map[string]struct {
		size                         int
		canFill, canPin, fills, pins bool
	}{
		"not asked for": {canFill: true, canPin: true},
		"a choice":      {size: 16, canFill: true, canPin: true, fills: true, pins: true},
		"a fixed size":  {size: 32, canFill: true, fills: true},
		"Vulkan 1.2":    {size: 32},
	} {
		r := openBare(t)
		r.adapter.features["computeFullSubgroups"], r.adapter.pinsSubgroups = c.canFill, c.canPin
		r.CreateComputePipelines = func(_ vulkan.Device, _ vulkan.PipelineCache, _ uint32, info *vulkan.ComputePipelineCreateInfo, _ unsafe.Pointer, _ *vulkan.Pipeline) vulkan.Result {
			assert.Equal(t, c.fills, info.Stage.Flags == vulkan.PipelineShaderStageCreateRequireFullSubgroupsBit, name)
			pin := vulkan.Find[vulkan.PipelineShaderStageRequiredSubgroupSizeCreateInfo](info.Stage.PNext)
			if assert.Equal(t, c.pins, pin != nil, name) && c.pins {
				assert.EqualValues(t, c.size, pin.RequiredSubgroupSize, name)
			}
			return vulkan.ErrorUnknown // not every driver can
		}
		spec := affineSpec(1)
		spec.SubgroupSize = c.size
		_, err := r.NewPipeline(spec)
		assert.ErrorIs(t, err, ErrDriverFailed)
	}
}

func TestTheCacheKeyChangesWithEachPartOfTheDriversIdentity(t *testing.T) {
	var (
		p   vulkan.PhysicalDeviceProperties
		p11 vulkan.PhysicalDeviceVulkan11Properties
		p12 vulkan.PhysicalDeviceVulkan12Properties
	)
	seen := []string{string(cacheKey(&p, &p11, &p12))}
	for i, change := range []func(){
		func() { p.VendorID++ }, func() { p.DeviceID++ }, func() { p.DriverVersion++ }, func() { p.PipelineCacheUUID[15]++ },
		func() { p11.DriverUUID[15]++ }, func() { p12.DriverID++ }, func() { p12.DriverInfo[0] = 'a' },
	} {
		change()
		key := string(cacheKey(&p, &p11, &p12))
		assert.False(t, slices.Contains(seen, key), i)
		seen = append(seen, key)
	}
}

func TestAnEmptyCacheIsANullPointer(t *testing.T) {
	r := openBare(t)
	create := r.CreatePipelineCache
	r.CreatePipelineCache = func(d vulkan.Device, info *vulkan.PipelineCacheCreateInfo, allocator unsafe.Pointer, cache *vulkan.PipelineCache) vulkan.Result {
		assert.Zero(t, uintptr(info.PInitialData))
		return create(d, info, allocator, cache)
	}
	require.NoError(t, r.MergeCache(make([]byte, 0, 1)))
	assert.NotZero(t, r.cache.handle)
}
