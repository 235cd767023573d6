package driver

import (
	"cmp"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/driver/simulate"
	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
)

// fault fails the nth fallible call, and all later ones if it is persistent.
type fault struct {
	n          int
	persistent bool
	first      string // the call that it hit
}

func (f *fault) decide(call string) vulkan.Result {
	if f.n--; f.n == 0 || f.n < 0 && f.persistent {
		f.first = cmp.Or(f.first, call)
		return vulkan.ErrorOutOfHostMemory
	}
	return vulkan.Success
}

// sweep ends when no fault fires, not at the first success, which a fallback may explain.
func sweep(scenario func(*fault)) (failed []string) {
	for _, persistent := range []bool{false, true} {
		for n := 1; ; n++ {
			f := &fault{n: n, persistent: persistent}
			if scenario(f); f.first == "" {
				break
			}
			failed = append(failed, f.first)
		}
	}
	return failed
}

func useLoader(t *testing.T, loader *vulkan.Loader, err error) {
	loadLoader = func() (*vulkan.Loader, error) { return loader, err }
	t.Cleanup(func() { loadLoader = vulkan.System })
}

func TestFailedOpenLeaksNothing(t *testing.T) {
	var messenger []string
	if !validationIsOff() {
		messenger = []string{"vkCreateDebugUtilsMessengerEXT"}
	}
	failed := sweep(func(f *fault) {
		layer := simulate.New(simulate.NVIDIA(), failOn(t))
		layer.FailCalls(f.decide)
		d, _, err := Open(hal.Config{OnMessage: validation(t), Layer: layer})
		if layer.FailCalls(nil); err == nil {
			assert.Equal(t, 4+len(messenger), layer.Counts().LiveObjects, "an instance, a device and two timelines")
			require.NoError(t, d.Close())
		} else {
			require.NotEmpty(t, f.first, "failed by itself: %v", err)
			require.ErrorIs(t, err, ErrOutOfMemory)
		}
		assert.Zero(t, layer.Counts().LiveObjects, "after failing %s", f.first)
	})
	assert.Subset(t, failed, append(messenger,
		"vkEnumerateInstanceVersion", "vkCreateInstance", "vkEnumeratePhysicalDevices",
		"vkEnumerateDeviceExtensionProperties", "vkCreateDevice", "vkCreateSemaphore", "vkCreateBuffer",
	))
}

// incrementOnce makes one object of each sort, uses them and frees them.
func incrementOnce(r rig) error {
	b, err := r.Allocate(hal.HostCached, 512)
	if err != nil {
		return err
	}
	defer b.Free()
	p, err := r.NewPipeline(affineSpec(1))
	if err != nil {
		return err
	}
	defer p.Free()
	c, err := r.NewCommands(hal.Compute)
	if err != nil {
		return err
	}
	defer c.Free()
	value, step := hal.Region{Block: b, Size: 4}, hal.Region{Block: b, Offset: 256, Size: 4}
	copy(value.Bytes(), words(41))
	copy(step.Bytes(), words(1))
	if err := cmp.Or(b.Flush(0, 512), c.Begin(p)); err != nil {
		return err
	}
	c.Dispatch(p, bound(value, step), words(1), oneGroup)
	if err := c.End(); err != nil {
		return err
	}
	if _, err := r.Submit(c, hal.Stamp{}); err != nil {
		return err
	}
	// Not Wait, whose number of polls varies.
	if err := cmp.Or(r.check("vkDeviceWaitIdle", r.DeviceWaitIdle(r.handle)), value.Invalidate()); err != nil {
		return err
	}
	assert.Equal(r.t, words(42), value.Bytes())
	return nil
}

func TestFailedCallsLeakNothing(t *testing.T) {
	r := openSimulated(t, nonCoherent())
	live := r.layer.Counts().LiveObjects
	failed := sweep(func(f *fault) {
		r.layer.FailCalls(f.decide)
		err := incrementOnce(r)
		if r.layer.FailCalls(nil); err != nil {
			require.ErrorIs(t, err, hal.ErrOutOfMemory)
			if f.first != "vkSetDebugUtilsObjectNameEXT" { // which a pipeline does without
				require.ErrorContains(t, err, f.first)
			}
		}
		assert.Equal(t, live, r.layer.Counts().LiveObjects, "after failing %s", f.first)
	})
	assert.Subset(t, failed, []string{"vkMapMemory", "vkCreateComputePipelines", "vkAllocateDescriptorSets", "vkInvalidateMappedMemoryRanges"})
}

// Vulkan leaves the output of a failed call undefined.
func TestFailedCreationIgnoresItsOutput(t *testing.T) {
	r := openBare(t)
	r.CreateCommandPool = scribble[vulkan.CommandPoolCreateInfo, vulkan.CommandPool]
	r.CreatePipelineLayout = scribble[vulkan.PipelineLayoutCreateInfo, vulkan.PipelineLayout]
	_, err := r.NewCommands(hal.Compute)
	require.ErrorIs(t, err, hal.ErrOutOfMemory)
	_, err = r.NewPipeline(affineSpec(1))
	require.ErrorIs(t, err, hal.ErrOutOfMemory)
}

func scribble[Info any, Handle ~uint64](_ vulkan.Device, _ *Info, _ unsafe.Pointer, handle *Handle) vulkan.Result {
	*handle = 0xbad
	return vulkan.ErrorOutOfHostMemory
}

func TestCloseReportsALeakedBlock(t *testing.T) {
	leak := func(config hal.Config) {
		d, _, err := Open(config)
		require.NoError(t, err)
		_, err = d.Allocate(hal.DeviceLocal, 256)
		require.NoError(t, err)
		require.ErrorContains(t, d.Close(), "leaked 1 blocks")
	}
	if validationIsOff() {
		leak(hal.Config{})
		return
	}
	var messages inbox
	leak(hal.Config{OnMessage: messages.receive})
	assert.Contains(t, messages.take(), "has not been destroyed", "the other tests rely on this report")
}
