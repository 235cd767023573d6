// Package driver implements hal on Vulkan: choosing a device, its capabilities and quirks, queues and commands.
// It is the only code that calls the driver.
package driver

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
)

// device implements hal.Device.
type device struct {
	*vulkan.DeviceCalls
	instance  *instance
	adapter   *adapter
	handle    vulkan.Device
	queues    [2]queue
	types     [hal.Kinds][]uint32 // memory types, best first
	budget    budgetQuery
	imported  pageSet
	cache     pipelineCache
	samplers  samplers
	presenter *presenter

	heapBytes [16]atomic.Int64 // what we hold of each heap
	blocks    atomic.Int64
	images    atomic.Int64
	pipelines atomic.Int64
	commands  atomic.Int64
	timers    atomic.Int64
	lost      atomic.Bool
}

// Open opens the device that a configuration chooses.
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
	return d.start(config)
}

// start sets up a device that has been made or adopted.
func (d *device) start(config hal.Config) error {
	d.DeviceCalls = d.instance.DeviceCalls(d.handle)
	if err := d.checkCalls(); err != nil {
		return err
	}
	if config.Layer != nil {
		config.Layer.WrapDevice(d.DeviceCalls)
	}
	if d.GetPipelineExecutablePropertiesKHR == nil || d.GetPipelineExecutableStatisticsKHR == nil {
		d.adapter.Features.Statistics = false
	}
	d.budget.prepare()
	return errors.Join(d.openQueues(), d.rankMemoryTypes())
}

// checkCalls does without what was promised and is not there, as when an app lists an extension that it did not enable.
func (d *device) checkCalls() error {
	if d.WaitSemaphores == nil || d.GetSemaphoreCounterValue == nil {
		return fmt.Errorf("%w: %s lacks the calls of Vulkan 1.2", ErrNoDevice, d.adapter.Name)
	}
	if d.SetDebugUtilsObjectNameEXT == nil || d.CmdBeginDebugUtilsLabelEXT == nil || d.CmdEndDebugUtilsLabelEXT == nil {
		d.instance.takesLabels = false
	}
	if d.GetMemoryHostPointerPropertiesEXT == nil {
		d.adapter.Limits.ImportAlignment = 0
	}
	return nil
}

func (a *adapter) distinctFamilies() []uint32 {
	if a.Features.TransferQueue {
		return a.families[:]
	}
	return a.families[:1]
}

func (d *device) check(call string, r vulkan.Result) error { return check(call, d.noticeLoss(r)) }

// noticeLoss remembers a lost device, and from then on gives that as the cause of every failure.
func (d *device) noticeLoss(r vulkan.Result) vulkan.Result {
	if r == vulkan.ErrorDeviceLost || r < vulkan.Success && d.lost.Load() {
		d.lost.Store(true)
		return vulkan.ErrorDeviceLost
	}
	return r
}

// Err guards whatever makes, runs or reads something, because a lost device may go on reporting success.
func (d *device) Err() error {
	if d.lost.Load() {
		return errLost
	}
	return nil
}

func (d *device) Close() error {
	var err error
	if d.instance.app == nil {
		err = d.check("vkDeviceWaitIdle", d.DeviceWaitIdle(d.handle))
	} else {
		err = d.WaitIdle() // waiting for the whole device would need the locks of all the app's queues
	}
	lifecycle.Lock()
	defer lifecycle.Unlock()
	if d.presenter != nil {
		d.presenter.free()
	}
	if b, i, p, c, t := d.blocks.Load(), d.images.Load(), d.pipelines.Load(), d.commands.Load(), d.timers.Load(); b != 0 || i != 0 || p != 0 || c != 0 || t != 0 {
		err = errors.Join(err, fmt.Errorf("vk: leaked %d blocks, %d images, %d pipelines, %d command buffers and %d timers", b, i, p, c, t))
	}
	d.destroy()
	return err
}

func (d *device) destroy() {
	if d.DeviceCalls != nil {
		for i := range d.queues {
			d.DestroySemaphore(d.handle, d.queues[i].timeline, nil)
		}
		for _, sampler := range d.samplers.made {
			d.DestroySampler(d.handle, sampler, nil)
		}
		d.DestroyPipelineCache(d.handle, d.cache.handle, nil)
	}
	if d.instance.app != nil {
		return
	}
	if d.DeviceCalls != nil {
		d.DestroyDevice(d.handle, nil)
	}
	d.instance.destroy()
}
