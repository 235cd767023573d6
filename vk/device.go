package vk

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/scoria-gpu/scoria/internal/hal"
	"github.com/scoria-gpu/scoria/internal/vulkan"
)

const (
	cooperativeMatrixExtension = "VK_KHR_cooperative_matrix"
	hostImportExtension        = "VK_EXT_external_memory_host"
	memoryBudgetExtension      = "VK_EXT_memory_budget"
	portabilityExtension       = "VK_KHR_portability_subset"
)

// device implements hal.Device.
type device struct {
	*vulkan.DeviceCalls
	instance *instance
	adapter  *adapter
	handle   vulkan.Device
	queues   [2]queue
	types    [hal.Kinds][]uint32 // memory types, best first
	budget   budgetQuery
	imported pageSet
	cache    pipelineCache

	heapBytes [16]atomic.Int64 // what we hold of each heap
	blocks    atomic.Int64
	pipelines atomic.Int64
	commands  atomic.Int64
	timers    atomic.Int64
	lost      atomic.Bool
}

// Open is the step of scoria.Open that opens the driver. Programs call that instead.
func Open(config hal.Config) (hal.Device, Info, error) {
	lifecycle.Lock()
	defer lifecycle.Unlock()
	in, err := newInstance(config)
	if err != nil {
		return nil, Info{}, err
	}
	d := &device{instance: in}
	if err := d.open(config); err != nil {
		d.destroy()
		return nil, Info{}, err
	}
	return d, d.adapter.Info, nil
}

func (d *device) open(config hal.Config) error {
	adapters, err := d.instance.adapters()
	if err != nil {
		return err
	}
	if d.adapter, err = choose(adapters, config); err != nil {
		return err
	}
	if err := check("vkCreateDevice", d.instance.CreateDevice(d.adapter.handle, d.adapter.createInfo(), nil, &d.handle)); err != nil {
		return err
	}
	d.DeviceCalls = d.instance.DeviceCalls(d.handle)
	if config.Layer != nil {
		config.Layer.WrapDevice(d.DeviceCalls)
	}
	d.budget.prepare()
	return errors.Join(d.openQueues(), d.rankMemoryTypes())
}

func (a *adapter) createInfo() *vulkan.DeviceCreateInfo {
	priority := float32(1)
	var queues []vulkan.DeviceQueueCreateInfo
	for _, family := range a.distinctFamilies() {
		queues = append(queues, *vulkan.New(vulkan.DeviceQueueCreateInfo{QueueFamilyIndex: family, QueueCount: 1, PQueuePriorities: &priority}))
	}
	create := vulkan.New(vulkan.DeviceCreateInfo{
		QueueCreateInfoCount: uint32(len(queues)), PQueueCreateInfos: &queues[0],
		PEnabledFeatures: new(vulkan.PhysicalDeviceFeatures),
	})
	f11 := vulkan.Chain(&create.PNext, vulkan.PhysicalDeviceVulkan11Features{})
	f12 := vulkan.Chain(&create.PNext, vulkan.PhysicalDeviceVulkan12Features{TimelineSemaphore: 1})
	for have, bit := range featureBits(&a.Features, create.PEnabledFeatures, f11, f12) {
		if *have {
			*bit = 1
		}
	}
	f12.VulkanMemoryModelDeviceScope = a.deviceScope
	extensions := a.extras.enable(create, f11, f12)
	for _, name := range []string{memoryBudgetExtension, portabilityExtension} {
		if a.extensions[name] {
			extensions = append(extensions, name)
		}
	}
	if a.Limits.ImportAlignment > 0 {
		extensions = append(extensions, hostImportExtension)
	}
	if a.Features.IntegerDot {
		vulkan.Chain(&create.PNext, vulkan.PhysicalDeviceShaderIntegerDotProductFeatures{ShaderIntegerDotProduct: 1})
	}
	if len(a.Features.MatrixShapes) > 0 {
		extensions = append(extensions, cooperativeMatrixExtension)
		vulkan.Chain(&create.PNext, vulkan.PhysicalDeviceCooperativeMatrixFeaturesKHR{CooperativeMatrix: 1})
		vulkan.Chain(&create.PNext, vulkan.PhysicalDeviceSubgroupSizeControlFeatures{SubgroupSizeControl: 1, ComputeFullSubgroups: 1})
	}
	create.EnabledExtensionCount, create.PpEnabledExtensionNames = uint32(len(extensions)), vulkan.CStrings(extensions)
	return create
}

func (a *adapter) distinctFamilies() []uint32 {
	if a.Features.TransferQueue {
		return a.families[:]
	}
	return a.families[:1]
}

// check also remembers a lost device, after which waits may succeed without meaning it.
func (d *device) check(call string, r vulkan.Result) error {
	if r == vulkan.ErrorDeviceLost {
		d.lost.Store(true)
	}
	return check(call, r)
}

func (d *device) Close() error {
	lifecycle.Lock()
	defer lifecycle.Unlock()
	err := d.check("vkDeviceWaitIdle", d.DeviceWaitIdle(d.handle))
	if b, p, c, t := d.blocks.Load(), d.pipelines.Load(), d.commands.Load(), d.timers.Load(); b != 0 || p != 0 || c != 0 || t != 0 {
		err = errors.Join(err, fmt.Errorf("vk: leaked %d blocks, %d pipelines, %d command buffers and %d timers", b, p, c, t))
	}
	d.destroy()
	return err
}

func (d *device) destroy() {
	if d.DeviceCalls != nil {
		for i := range d.queues {
			d.DestroySemaphore(d.handle, d.queues[i].timeline, nil)
		}
		d.DestroyPipelineCache(d.handle, d.cache.handle, nil)
		d.DestroyDevice(d.handle, nil)
	}
	d.instance.destroy()
}
