//go:build amd64 || arm64

package tests

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"
	"unsafe"

	"github.com/ebitengine/purego"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
	"github.com/scoria-gpu/scoria/internal/engine"
	"github.com/scoria-gpu/scoria/internal/testing/testkernels"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/ops"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/scoriatest"
	"github.com/scoria-gpu/scoria/vk"
)

// cAppState is the start of the struct in testdata/app.c.
type cAppState struct {
	lookUp, instance, physical, device, queue uintptr
	buffer, computed, drawn, image            uint64
	words                                     *[1024]uint32
	family, messages                          uint32
}

// countingLock shows that submissions take the app's lock.
type countingLock struct {
	sync.Mutex
	taken int
}

func (l *countingLock) Lock() {
	l.Mutex.Lock()
	l.taken++
}

type cApp struct {
	*cAppState
	t       *testing.T
	library uintptr
	lock    countingLock
}

func buildApp(t *testing.T) uintptr {
	include := os.Getenv("SCORIA_VULKAN_INCLUDE")
	if include == "" {
		t.Skip("SCORIA_VULKAN_INCLUDE does not name the Vulkan headers; make test sets it")
	}
	path := filepath.Join(t.TempDir(), "app.so")
	output, err := exec.Command("cc", "-shared", "-fPIC", "-I", include, "-o", path, "testdata/app.c", "-ldl").CombinedOutput()
	require.NoError(t, err, "%s", output)
	library, err := purego.Dlopen(path, purego.RTLD_NOW)
	require.NoError(t, err)
	return library
}

func openApp(t *testing.T, library uintptr) *cApp {
	a := &cApp{t: t, library: library}
	var state func() unsafe.Pointer
	purego.RegisterLibFunc(&state, library, "appState")
	a.cAppState = (*cAppState)(state())
	a.call("appOpen")
	t.Cleanup(func() {
		a.call("appClose")
		assert.Zero(t, a.messages, "validation had something to say")
	})
	return a
}

func (a *cApp) call(name string, arguments ...uint64) {
	a.t.Helper()
	function, err := purego.Dlsym(a.library, name)
	require.NoError(a.t, err)
	words := make([]uintptr, len(arguments))
	for i, argument := range arguments {
		words[i] = uintptr(argument)
	}
	line, _, _ := purego.SyscallN(function, words...)
	require.Zero(a.t, int32(line), "%s failed at that line", name)
}

func (a *cApp) handles() vk.App {
	needs := vk.Needs()
	return vk.App{
		GetInstanceProcAddr: a.lookUp, Instance: a.instance, PhysicalDevice: a.physical, Device: a.device, Queue: a.queue,
		QueueFamily: a.family, QueueLock: &a.lock, APIVersion: needs.APIVersion, Features: needs.Features, Usage: vk.VertexUsage,
	}
}

func (a *cApp) adopt(options ...scoria.Option) *testrig.Rig {
	device, err := scoria.Adopt(a.handles(), append(options, scoria.WithoutCache())...)
	require.NoError(a.t, err)
	a.t.Cleanup(func() { assert.NoError(a.t, device.Close()) })
	return testrig.Around(a.t, device)
}

func TestAdoption(t *testing.T) {
	library := buildApp(t)
	for name, test := range map[string]func(*testing.T, *cApp){
		"computes and leaves the device usable": checkComputesAndLeaves,
		"frames need no wait on the host":       checkFrames,
		"a run waits for the app":               checkWaitsForTheApp,
		"a handle may return as another buffer": checkWrapsAreNotConfused,
		"a lent buffer stays":                   checkLoansStay,
		"images are wrapped and lent":           checkImages,
		"mistakes":                              checkAdoptionMistakes,
	} {
		t.Run(name, func(t *testing.T) { test(t, openApp(t, library)) })
	}
}

func checkComputesAndLeaves(t *testing.T, a *cApp) {
	r := a.adopt()
	info := r.Info()
	assert.False(t, info.Features.Float16 || info.Features.IntegerDot || info.Features.MemoryBudget || info.Limits.ImportAlignment > 0)
	// The app's halves 1 and 2, as a matrix of 1×2, times their transpose.
	a.words[64] = 0x40003c00
	halves, err := r.Memory().Wrap(a.buffer, 256, 4, "halves")
	require.NoError(t, err)
	x, product := ops.NewTensor(halves, ops.F16, 1, 2), r.New(4, memory.BufferOptions{})
	require.NoError(t, r.Do(t.Context(), func(rec *pipeline.Recorder) { ops.MatMul(rec, x, x.T()).Into(rec, product) }))
	r.Holds(product, units.Cast[uint32]([]float32{5}))
	theirs := must(r.Memory().Wrap(a.buffer, 512, 4, "theirs"))
	copying := r.Program(func(rec *pipeline.Recorder) { ops.MatMul(rec, x, x.T()).Into(rec, theirs) })
	assert.Contains(t, must(copying.Plan()).String(), "copy reads", "a wrapped buffer may lack the usage for a kernel to write it")
	require.NoError(t, theirs.Close())
	require.NoError(t, memory.Copy(t.Context(), halves, product))
	require.NoError(t, halves.Close())
	assert.Equal(t, units.Cast[uint32]([]float32{5})[0], a.words[64])
	require.NoError(t, product.Close())
	require.NoError(t, r.Close())
	assert.Positive(t, a.lock.taken)

	a.words[0] = 77
	a.call("appCopy", a.buffer, 4, a.buffer, 0, 4, 0, 1)
	a.call("appWait", a.drawn, 1)
	assert.EqualValues(t, 77, a.words[1])
}

func checkFrames(t *testing.T, a *cApp) {
	r := a.adopt()
	r.From([]uint32{9}, memory.State) // so that the next has an offset
	count := r.From([]uint32{0}, memory.State)
	loan, err := count.Lend(t.Context())
	require.NoError(t, err)
	defer loan.Return()
	step := r.Program(func(rec *pipeline.Recorder) { testrig.Mix(rec, increment, count, count) })
	const frames = 20
	for frame := uint64(1); frame <= frames; frame++ {
		_, err := step.Start(t.Context(), pipeline.WaitFor(a.drawn, frame-1), pipeline.Signal(a.computed, frame))
		require.NoError(t, err)
		a.call("appCopy", a.buffer, 4*frame, loan.Buffer, uint64(loan.Offset), uint64(loan.Size), frame, frame)
	}
	a.call("appWait", a.drawn, frames)
	for frame := 1; frame <= frames; frame++ {
		assert.EqualValues(t, frame, a.words[frame])
	}
}

func checkImages(t *testing.T, a *cApp) {
	const undefined, general, source = uint64(vulkan.ImageLayoutUndefined), uint64(vulkan.ImageLayoutGeneral), uint64(vulkan.ImageLayoutTransferSrcOptimal)
	r, options := a.adopt(), memory.ImageOptions{Format: memory.RGBA8, Width: 4, Height: 4}
	a.call("appReadImage", a.image, undefined, source)
	theirs, ours := must(r.Memory().WrapImage(a.image, int32(source), options)), must(r.Memory().NewImage(options))
	mirror := must(scoria.LoadWith[struct{}](r.Device, style("image_mirror")))
	texels := make([]uint32, 16)
	texels[0] = 0x04030201
	require.NoError(t, theirs.Write(t.Context(), texels))
	require.NoError(t, r.Do(t.Context(), func(rec *pipeline.Recorder) {
		mirror.Dispatch(rec, scoria.Items2D(4, 4), struct{}{}, theirs, ours)
		mirror.Dispatch(rec, scoria.Items2D(4, 4), struct{}{}, ours, theirs)
	}))
	require.NoError(t, theirs.Close())
	a.call("appReadImage", a.image, source, source) // validation knows the layout that it is in
	assert.Equal(t, []uint32{0x04020103, 0, 0, 0}, a.words[:4])

	loan := must(ours.Lend(t.Context()))
	require.NoError(t, r.Memory().SetStrategy(t.Context(), memory.Conservative))
	a.call("appReadImage", loan.Image, general, general)
	assert.Equal(t, []uint32{0, 0, 0, 0x04010302}, a.words[:4])
	assert.ErrorContains(t, ours.Close(), "while it is lent")
	_, err := ours.Range().Buffer.Lend(t.Context())
	assert.ErrorContains(t, err, "Image.Lend")
	loan.Return()
	require.NoError(t, ours.Close())

	_, err = r.Memory().WrapImage(a.image, int32(undefined), options)
	assert.ErrorContains(t, err, "cannot be left in the layout 0")
	_, err = r.Memory().WrapImage(a.image, int32(source), memory.ImageOptions{Format: memory.RGBA8, Width: 4096, Height: 4096})
	assert.ErrorContains(t, err, "the app's image has at most")
	_, err = scoria.Adopt(a.handles(), scoria.WithFeatures(vk.Features{DeviceAddresses: true}))
	assert.ErrorContains(t, err, "lacks what was required: DeviceAddresses")
}

func checkWaitsForTheApp(t *testing.T, a *cApp) {
	r := a.adopt()
	theirs, err := r.Memory().Wrap(a.buffer, 0, 4, "theirs")
	require.NoError(t, err)
	step := r.Program(func(rec *pipeline.Recorder) { testrig.Mix(rec, increment, theirs, theirs) })
	require.NoError(t, step.Run(t.Context()))
	run, err := step.Start(t.Context(), pipeline.WaitFor(a.drawn, 1))
	require.NoError(t, err)
	brief, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	assert.ErrorIs(t, run.Wait(brief), context.DeadlineExceeded)
	a.words[0] = 41
	a.call("appSignal", a.drawn, 1)
	require.NoError(t, run.Wait(t.Context()))
	r.Holds(theirs, []uint32{42})
	assert.NoError(t, theirs.Close())
}

// beginCounter counts the command buffers that are encoded.
type beginCounter struct{ count int }

func (*beginCounter) WrapInstance(*vulkan.InstanceCalls) {}

func (c *beginCounter) WrapDevice(calls *vulkan.DeviceCalls) {
	calls.Intercept(func(call string) vulkan.Result {
		if call == "vkBeginCommandBuffer" {
			c.count++
		}
		return vulkan.Success
	})
}

// Drivers reuse the handles of destroyed buffers, which validation hides. So the second wrap stands for a new buffer.
func checkWrapsAreNotConfused(t *testing.T, a *cApp) {
	encoded := new(beginCounter)
	r := a.adopt(func(s *engine.Config) { s.Driver.Layer = encoded })
	parameter := memory.Placeholder(4, memory.State, "parameter")
	step := r.Program(func(rec *pipeline.Recorder) { rec.Zero(parameter) })
	for wraps := 1; wraps <= 2; wraps++ {
		theirs, err := r.Memory().Wrap(a.buffer, 0, 4, "theirs")
		require.NoError(t, err)
		require.NoError(t, step.Run(t.Context(), pipeline.Bind(parameter, theirs)))
		require.NoError(t, theirs.Close())
		assert.Equal(t, wraps, encoded.count)
	}
}

func checkLoansStay(t *testing.T, a *cApp) {
	const budget, lentBytes = 256 * units.KiB, 128 * units.KiB
	r := a.adopt(scoria.WithBudget(budget))
	want := testrig.Words(lentBytes, 1)
	lent, wantLarge := r.From(want, memory.State), testrig.Words(3*budget/4, 2)
	large := r.From(wantLarge, memory.State)
	require.NoError(t, r.Memory().SetBudget(t.Context(), 1)) // so that each has a copy on the host, which the loan outdates
	require.NoError(t, r.Memory().SetBudget(t.Context(), budget))
	loan, err := lent.Lend(t.Context())
	require.NoError(t, err)

	params := testkernels.MixParams{Keep: 3, Add: 1}
	for _, strategy := range testrig.Spilling() {
		require.NoError(t, r.Memory().SetStrategy(t.Context(), strategy))
		// It fits the budget, but not beside the loan.
		require.NoError(t, r.Do(t.Context(), func(rec *pipeline.Recorder) { testrig.SplitMix(rec, params, large, large) }))
		params.Apply(wantLarge, wantLarge)
	}
	assert.ErrorContains(t, r.Memory().SetBudget(t.Context(), lentBytes/2), "the new budget")
	assert.ErrorContains(t, r.Memory().SetStrategy(t.Context(), memory.Unified), "which moves every buffer")
	assert.ErrorContains(t, lent.Close(), "while it is lent")
	assert.ErrorContains(t, r.Close(), "is lent")

	a.words[0], want[0] = 1234, 1234
	a.call("appCopy", loan.Buffer, uint64(loan.Offset), a.buffer, 0, 4, 0, 1)
	a.call("appWait", a.drawn, 1)
	loan.Return()
	loan.Return()
	require.NoError(t, r.Memory().SetBudget(t.Context(), 1))
	require.False(t, lent.Placement().Resident)
	r.Holds(lent, want)
	r.Holds(large, wantLarge)
	assert.LessOrEqual(t, r.Stats().PeakDeviceBytes, int64(budget))
}

func checkAdoptionMistakes(t *testing.T, a *cApp) {
	for want, spoil := range map[string]func(*vk.App){
		"its Queue is zero":              func(app *vk.App) { app.Queue = 0 },
		"below Vulkan 1.2":               func(app *vk.App) { app.APIVersion = 0 },
		"lack timelineSemaphore":         func(app *vk.App) { app.Features = nil },
		"queue family 99 has no compute": func(app *vk.App) { app.QueueFamily = 99 },
		"has more than index":            func(app *vk.App) { app.Usage = 1 << 17 },
	} {
		app := a.handles()
		spoil(&app)
		_, err := scoria.Adopt(app)
		assert.ErrorContains(t, err, want)
	}
	_, err := scoria.Adopt(a.handles(), scoriatest.Simulate(t, scoriatest.AMD))
	assert.ErrorContains(t, err, "cannot be simulated")

	// Believing this would call a function that the device does not have.
	boastful := a.handles()
	boastful.Extensions = []string{"VK_EXT_external_memory_host"}
	device, err := scoria.Adopt(boastful, scoria.WithoutCache())
	require.NoError(t, err)
	assert.Zero(t, device.Info().Limits.ImportAlignment)
	require.NoError(t, device.Close())

	adopted := a.adopt().Memory()
	_, err = adopted.Wrap(a.buffer, 4, 4, "")
	assert.ErrorContains(t, err, "a multiple of 256")
	_, err = adopted.Wrap(a.buffer, 0, units.MiB, "")
	assert.ErrorContains(t, err, "the range ends at 1048576")

	own := testrig.Open(t)
	_, lendErr := own.New(4, memory.BufferOptions{}).Lend(t.Context())
	_, wrapErr := own.Memory().Wrap(1, 0, 4, "")
	for _, err := range []error{lendErr, wrapErr, own.Program(func(*pipeline.Recorder) {}).Run(t.Context(), pipeline.Signal(1, 1))} {
		assert.ErrorContains(t, err, "only a device from scoria.Adopt")
	}
	assert.True(t, slices.Contains(vk.Needs().OptionalFeatures, "cooperativeMatrix"))
}
