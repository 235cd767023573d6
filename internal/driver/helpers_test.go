package driver

import (
	"os"
	"runtime/debug"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/driver/simulate"
	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
)

// rig is an open device whose objects are freed, and whose leaks are found, when the test ends.
type rig struct {
	*device
	t     *testing.T
	layer *simulate.Layer // nil on the bare driver
}

func failOn(t *testing.T) func(string) { return func(message string) { t.Error(message) } }

// validationIsOff is for a machine without the layer, as in package scoriatest.
func validationIsOff() bool { return os.Getenv("SCORIA_TEST_VALIDATION") == "off" }

// validation fails the test on any message of the layer.
func validation(t *testing.T) func(string) {
	if validationIsOff() {
		return nil
	}
	return failOn(t)
}

// needValidation is for tests of the layer's own reports.
func needValidation(t *testing.T) {
	if validationIsOff() {
		t.Skip("SCORIA_TEST_VALIDATION is off")
	}
}

// skipUnderRace is for tests that count allocations.
func skipUnderRace(t *testing.T) {
	if build, _ := debug.ReadBuildInfo(); slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("sync.Pool drops items under the race detector")
	}
}

// inbox collects the messages that a test expects.
type inbox struct {
	mu   sync.Mutex
	text string
}

func (in *inbox) receive(message string) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.text += message + "\n"
}

func (in *inbox) take() (text string) {
	in.mu.Lock()
	defer in.mu.Unlock()
	text, in.text = in.text, ""
	return text
}

func openWith(t *testing.T, config hal.Config) rig {
	t.Helper()
	d, _, err := Open(config)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, d.Close()) })
	layer, _ := config.Layer.(*simulate.Layer)
	return rig{d.(*device), t, layer}
}

func openBare(t *testing.T) rig { return openWith(t, hal.Config{OnMessage: validation(t)}) }

func openSimulated(t *testing.T, layout simulate.Layout) rig {
	return openWith(t, hal.Config{OnMessage: validation(t), Layer: simulate.New(layout, failOn(t))})
}

func nonCoherent() simulate.Layout {
	layout := simulate.NVIDIA()
	for i := range layout.MemoryTypes {
		layout.MemoryTypes[i].PropertyFlags &^= hostCoherent
	}
	return layout
}

func onEveryLayout(t *testing.T, test func(*testing.T, rig)) {
	t.Run("bare", func(t *testing.T) { test(t, openBare(t)) })
	for _, layout := range []simulate.Layout{
		simulate.NVIDIA(), simulate.AMD(), simulate.AMDResizableBAR(), simulate.AMDAPU(),
		simulate.IntelIntegrated(), simulate.IntelArc(), simulate.Apple(), simulate.Minimal(),
	} {
		t.Run(layout.Name, func(t *testing.T) { test(t, openSimulated(t, layout)) })
	}
	t.Run("non-coherent", func(t *testing.T) { test(t, openSimulated(t, nonCoherent())) })
}

// free waits first, so that a failed test does not pull objects from under the driver.
func (r rig) free(object interface{ Free() }) {
	r.t.Cleanup(func() {
		r.DeviceWaitIdle(r.handle)
		object.Free()
	})
}

func (r rig) region(kind hal.Kind, size int64) hal.Region {
	r.t.Helper()
	b, err := r.Allocate(kind, size)
	require.NoError(r.t, err)
	r.free(b)
	return hal.Region{Block: b, Size: size}
}

func (r rig) staged(data []byte) hal.Region {
	r.t.Helper()
	region := r.region(hal.HostUpload, int64(len(data)))
	copy(region.Bytes(), data)
	require.NoError(r.t, region.Flush())
	return region
}

func (r rig) record(queue hal.Queue, steps func(hal.Commands)) hal.Commands {
	r.t.Helper()
	c, err := r.NewCommands(queue)
	require.NoError(r.t, err)
	r.free(c)
	room := &pipeline{slots: affineSpec(1).Slots, setLayouts: make([]vulkan.DescriptorSetLayout, 1)}
	require.NoError(r.t, c.Begin(room, room))
	steps(c)
	require.NoError(r.t, c.End())
	return c
}

func bound(buffers ...hal.Region) (all []hal.Descriptor) {
	for _, region := range buffers {
		all = append(all, hal.Descriptor{Region: region})
	}
	return all
}

func (r rig) submit(c hal.Commands, after hal.Stamp) hal.Stamp {
	r.t.Helper()
	done, err := r.Submit(c, after)
	require.NoError(r.t, err)
	return done
}

func (r rig) copy(queue hal.Queue, dst, src hal.Region, after hal.Stamp) hal.Stamp {
	r.t.Helper()
	return r.submit(r.record(queue, func(c hal.Commands) { c.Copy(dst, src) }), after)
}

func (r rig) read(region hal.Region, after hal.Stamp) []byte {
	r.t.Helper()
	require.NoError(r.t, r.Wait(r.t.Context(), after))
	require.NoError(r.t, region.Invalidate())
	return append([]byte(nil), region.Bytes()...)
}

// pattern has no zero byte, and differs by seed.
func pattern(size, seed int) []byte {
	data := make([]byte, size)
	for i := range data {
		data[i] = byte((i+seed)%251 + 1)
	}
	return data
}

func failing(name string, result vulkan.Result) func(string) vulkan.Result {
	return func(call string) vulkan.Result {
		if call == name {
			return result
		}
		return vulkan.Success
	}
}
