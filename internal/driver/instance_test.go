package driver

import (
	"os"
	"regexp"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
	"github.com/scoria-gpu/scoria/internal/testing/soak"
)

func TestDevicesOpenAndCloseInParallel(t *testing.T) {
	want, err := Devices()
	require.NoError(t, err)
	var watch overlapWatch
	defer debug.SetGCPercent(debug.SetGCPercent(1))
	var workers sync.WaitGroup
	for range 16 {
		workers.Go(func() {
			for range soak.Pick(1, 10) {
				d, _, err := Open(hal.Config{OnMessage: validation(t), Layer: &watch})
				if !assert.NoError(t, err) {
					return
				}
				assert.NoError(t, incrementOnce(rig{device: d.(*device), t: t}))
				got, err := Devices()
				assert.NoError(t, err)
				assert.Equal(t, want, got)
				assert.NoError(t, d.Close())
			}
		})
	}
	workers.Wait()
	assert.False(t, watch.overlapped.Load(), "software drivers survive that, and NVIDIA's may not")
}

// overlapWatch notices when the making or destroying of a device is not alone.
type overlapWatch struct {
	inside     atomic.Int32
	overlapped atomic.Bool
}

func (w *overlapWatch) enter() (leave func()) {
	if w.inside.Add(1) > 1 {
		w.overlapped.Store(true)
	}
	return func() { w.inside.Add(-1) }
}

func (w *overlapWatch) WrapInstance(calls *vulkan.InstanceCalls) {
	next := *calls
	calls.CreateDevice = func(p vulkan.PhysicalDevice, info *vulkan.DeviceCreateInfo, allocator unsafe.Pointer, d *vulkan.Device) vulkan.Result {
		defer w.enter()()
		return next.CreateDevice(p, info, allocator, d)
	}
	calls.DestroyInstance = func(in vulkan.Instance, allocator unsafe.Pointer) {
		defer w.enter()()
		next.DestroyInstance(in, allocator)
	}
}

func (w *overlapWatch) WrapDevice(calls *vulkan.DeviceCalls) {
	destroy := calls.DestroyDevice
	calls.DestroyDevice = func(d vulkan.Device, allocator unsafe.Pointer) {
		defer w.enter()()
		destroy(d, allocator)
	}
}

func TestTheDriverStaysLoadedAfterClose(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("reads /proc")
	}
	drivers := func() []string {
		maps, err := os.ReadFile("/proc/self/maps")
		require.NoError(t, err)
		return regexp.MustCompile(`lib(vulkan_|vk_swiftshader|\w+_nvidia|amdvlk)\S*`).FindAllString(string(maps), -1)
	}
	d, _, err := Open(hal.Config{OnMessage: validation(t)})
	require.NoError(t, err)
	loaded := drivers()
	require.NotEmpty(t, loaded)
	require.NoError(t, d.Close())
	assert.Subset(t, drivers(), loaded)
}

func TestAThousandOpeningsExhaustNothing(t *testing.T) {
	soak.Only(t)
	for i := range 1200 { // a process has 1,024 keys of thread-local storage
		d, _, err := Open(hal.Config{})
		require.NoError(t, err, i)
		require.NoError(t, d.Close(), i)
	}
}
