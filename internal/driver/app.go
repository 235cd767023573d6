package driver

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
)

// App mirrors vk.App, which describes it.
type App struct {
	GetInstanceProcAddr                     uintptr
	Instance, PhysicalDevice, Device, Queue uintptr
	QueueFamily                             uint32
	QueueLock                               sync.Locker
	APIVersion                              uint32
	Extensions, Features                    []string
	Usage                                   vulkan.BufferUsageFlags
}

func (app *App) check() error {
	for i, handle := range []uintptr{app.GetInstanceProcAddr, app.Instance, app.PhysicalDevice, app.Device, app.Queue} {
		if handle == 0 {
			return fmt.Errorf("its %s is zero", []string{"GetInstanceProcAddr", "Instance", "PhysicalDevice", "Device", "Queue"}[i])
		}
	}
	switch {
	case app.APIVersion < baseline:
		return errors.New("its APIVersion is below Vulkan 1.2")
	case !slices.Contains(app.Features, requiredFeature):
		return fmt.Errorf("its Features lack %s, which must be enabled", requiredFeature)
	case app.Usage&^(vulkan.BufferUsageIndexBufferBit|vulkan.BufferUsageVertexBufferBit|vulkan.BufferUsageIndirectBufferBit) != 0:
		return fmt.Errorf("its Usage %#x has more than index, vertex and indirect", app.Usage)
	}
	return nil
}

// Adopt computes on the device of an app.
func Adopt(app App, config hal.Config) (hal.Device, Info, error) {
	d := &device{instance: &instance{app: &app, handle: vulkan.Instance(app.Instance), takesLabels: slices.Contains(app.Extensions, debugExtension)}}
	if err := d.adopt(&app, config); err != nil {
		d.destroy()
		return nil, Info{}, fmt.Errorf("vk: cannot adopt the app's device: %w", err)
	}
	return d, d.adapter.Info, nil
}

func (d *device) adopt(app *App, config hal.Config) error {
	if err := app.check(); err != nil {
		return err
	}
	if _, simulated := config.Layer.(hal.LoaderLayer); simulated {
		return errors.New("it is made already, and cannot be simulated")
	}
	in := d.instance
	if in.InstanceCalls = vulkan.LoaderAt(app.GetInstanceProcAddr).InstanceCalls(in.handle); in.GetPhysicalDeviceFeatures2 == nil {
		return errors.New("its instance lacks the calls of Vulkan 1.2")
	}
	d.adapter = in.describe(vulkan.PhysicalDevice(app.PhysicalDevice))
	if err := d.adapter.refusal(config); err != nil {
		return fmt.Errorf("%w: %w", ErrNoDevice, err)
	}
	d.handle = vulkan.Device(app.Device)
	return d.start(config)
}

var errNotAdopted = errors.New("vk: only a device from scoria.Adopt shares buffers, images and semaphores with an app")

// appBuffer implements hal.Block for a buffer that is not ours to map or free. It is used by pointer: a driver may
// give a new buffer the handle of a destroyed one, and commands encoded for that one must not pass for its own.
type appBuffer struct {
	unmapped
	buffer vulkan.Buffer
}

func (appBuffer) Free()            {}
func (b appBuffer) Handle() uint64 { return uint64(b.buffer) }

// unmapped is part of a block that the host cannot reach, and that counts against no heap.
type unmapped struct{}

func (unmapped) Bytes() []byte               { return nil }
func (unmapped) Readable() bool              { return false }
func (unmapped) Heap() int                   { return 0 }
func (unmapped) Flush(_, _ int64) error      { return nil }
func (unmapped) Invalidate(_, _ int64) error { return nil }

func (d *device) CheckAdopted() error {
	if d.instance.app == nil {
		return errNotAdopted
	}
	return nil
}

func (d *device) Wrap(buffer uint64, end int64) (hal.Block, error) {
	if err := d.CheckAdopted(); err != nil {
		return nil, err
	}
	var needs vulkan.MemoryRequirements
	if d.GetBufferMemoryRequirements(d.handle, vulkan.Buffer(buffer), &needs); uint64(end) > needs.Size {
		return nil, fmt.Errorf("vk: the app's buffer has at most %d bytes, and the range ends at %d", needs.Size, end)
	}
	return &appBuffer{buffer: vulkan.Buffer(buffer)}, nil
}

// Synchronize relies on a submission's waits and signals reaching over all later and earlier work of its queue.
func (d *device) Synchronize(waits, signals []hal.Point) (hal.Stamp, error) {
	if err := d.CheckAdopted(); err != nil {
		return hal.Stamp{}, err
	}
	return d.submitWith(hal.Stamp{}, waits, signals)
}
