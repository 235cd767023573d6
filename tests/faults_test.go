package tests

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/driver/simulate"
	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
	"github.com/scoria-gpu/scoria/internal/engine"
	"github.com/scoria-gpu/scoria/internal/testing/seed"
	"github.com/scoria-gpu/scoria/internal/testing/share"
	"github.com/scoria-gpu/scoria/internal/testing/soak"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/vk"
)

// faultKind is what happens at the chosen driver call.
type faultKind struct {
	name   string
	result vulkan.Result
	lasts  bool
	want   error
}

var (
	cancellation = faultKind{name: "cancelled", want: context.Canceled}
	deviceLoss   = faultKind{name: "lost", result: vulkan.ErrorDeviceLost, lasts: true, want: vk.ErrDeviceLost}
	faultKinds   = []faultKind{
		{name: "out of memory once", result: vulkan.ErrorOutOfDeviceMemory, want: vk.ErrOutOfMemory},
		{name: "out of memory from then on", result: vulkan.ErrorOutOfHostMemory, lasts: true, want: vk.ErrOutOfMemory},
		{name: "unknown error once", result: vulkan.ErrorUnknown, want: vk.ErrDriverFailed},
		cancellation, deviceLoss,
	}
)

// reportsLoss lists the calls that tell of a lost device. The others go on succeeding.
var reportsLoss = []string{"vkCreateDevice", "vkQueueSubmit", "vkWaitSemaphores", "vkGetSemaphoreCounterValue", "vkDeviceWaitIdle", "vkGetQueryPoolResults"}

// fault strikes at the nth driver call.
type fault struct {
	faultKind
	cancel func()

	mu    sync.Mutex
	n     int
	waits []string // since the last other call
	hit   string
}

func isWait(call string) bool {
	return call == "vkGetSemaphoreCounterValue" || call == "vkWaitSemaphores"
}

func (f *fault) decide(call string) vulkan.Result {
	f.mu.Lock()
	defer f.mu.Unlock()
	// How often a wait calls depends on timing, so each of its two calls counts once.
	if !isWait(call) {
		f.waits = nil
	}
	if !slices.Contains(f.waits, call) {
		if f.n--; isWait(call) {
			f.waits = append(f.waits, call)
		}
	}
	strikes := f.n == 0 && f.hit == ""
	if strikes {
		if f.hit = call; f.faultKind == cancellation {
			f.cancel()
		}
	}
	if !strikes && (f.hit == "" || !f.lasts) || f.faultKind == deviceLoss && !slices.Contains(reportsLoss, call) {
		return vulkan.Success
	}
	return f.result
}

// faultyDevice can be opened once, over a driver whose calls can be made to fail.
type faultyDevice struct {
	open        func(...scoria.Option) (*scoria.Device, error)
	failCalls   func(decide func(call string) vulkan.Result)
	liveObjects func() int
}

// faultLayout makes the device of each trial.
type faultLayout struct {
	name string
	make func(complain func(string)) faultyDevice
}

func simulated(name string, layout simulate.Layout) faultLayout {
	return faultLayout{name, func(complain func(string)) faultyDevice {
		layer := simulate.New(layout, complain)
		return faultyDevice{func(options ...scoria.Option) (*scoria.Device, error) {
			return scoria.Open(append(options, func(s *engine.Config) {
				if s.Driver.Layer = layer; soak.On() && os.Getenv("SCORIA_TEST_VALIDATION") != "off" {
					s.Driver.OnMessage = func(message string) { complain("validation: " + message) }
				}
			})...)
		}, layer.FailCalls, func() int { return layer.Counts().LiveObjects }}
	}}
}

func TestFaultSweep(t *testing.T) {
	sweepFaults(t, faultScenarios, simulated("nvidia", simulate.NVIDIA()), simulated("minimal", simulate.Minimal()), simulated("intel-integrated", simulate.IntelIntegrated()))
}

// sweepFaults strikes each driver call of each scenario in turn, on a new device, until no call is left.
// make soak takes all. make test takes a sample of the calls, and deals each scenario's kinds of fault among the layouts and the drivers.
func sweepFaults(t *testing.T, scenarios []faultScenario, layouts ...faultLayout) {
	stride, points, calls := soak.Pick(17, 1), 0, map[string]bool{}
	turn := int(seed.Of(t) % uint64(len(layouts)))
	for place, layout := range layouts {
		for i, s := range scenarios {
			for j, kind := range faultKinds {
				driver := cmp.Or(s.driver, share.Drivers[(i+2*j)%len(share.Drivers)])
				if !soak.On() && ((i+j+turn)%len(layouts) != place || !driver.IsCoveredHere()) {
					continue
				}
				t.Run(fmt.Sprint(layout.name, "/", s.name, "/", kind.name), func(t *testing.T) {
					for n := 1 + int(seed.Of(t)%uint64(stride)); ; n += stride {
						hit := s.try(t, layout, &fault{faultKind: kind, n: n})
						if hit == "" {
							require.Greater(t, n, 1, "the scenario calls no driver")
							break
						}
						points, calls[hit] = points+1, true
					}
				})
			}
		}
	}
	require.Positive(t, points)
	t.Logf("%d fault points in %d different calls", points, len(calls))
}

// trial is one device of a sweep, with two buffers of State and what they must hold.
type trial struct {
	*scoria.Device
	// counter is what scenarios add to. No scenario names bystander, but it is spilled to make room.
	counter, bystander *memory.Buffer
	count              uint32
	partly             bool // a run has said that it stopped partway
	// afterFault is what a scenario leaves until the fault has passed.
	afterFault []func(context.Context) error
	profiler   *pipeline.Profiler
}

const (
	trialBudget = 512 * units.KiB
	trialBytes  = 192 * units.KiB
)

func leaked(err error) bool {
	_, buffers := errors.AsType[*memory.LeakError](err)
	return buffers || strings.Contains(fmt.Sprint(err), "leaked")
}

// try returns the call that was struck.
func (s faultScenario) try(t *testing.T, layout faultLayout, f *fault) string {
	at := fmt.Sprint("call ", f.n)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	f.cancel = cancel
	faulty := layout.make(func(complaint string) { t.Errorf("%s: %s", at, complaint) })
	if s.fromOpen {
		faulty.failCalls(f.decide)
	}
	options := []scoria.Option{scoria.WithoutCache(), scoria.WithBudget(trialBudget), scoria.WithPinnedLimit(units.MiB)}
	if s.options != nil {
		options = append(options, s.options(t)...)
	}
	check := func(err error) {
		t.Helper()
		require.NotErrorIs(t, err, errWrongAnswer, "%s (%s)", at, f.hit)
		require.False(t, leaked(err), "%s (%s): %v", at, f.hit, err)
		require.True(t, err == nil || f.hit != "" && errors.Is(err, f.want), "%s (%s): %v", at, f.hit, err)
	}
	defer func() { require.Zero(t, faulty.liveObjects(), "%s (%s)", at, f.hit) }()

	device, err := faulty.open(options...)
	if check(err); err != nil {
		return f.hit
	}
	tr := &trial{Device: device}
	defer func() { _ = device.Close() }() // after a failure of the test
	if !s.fromOpen {
		tr.setUp(t)
	}
	faulty.failCalls(f.decide)
	err = s.run(ctx, tr)
	if !s.untilClosed && f.faultKind != deviceLoss {
		faulty.failCalls(nil)
	}
	check(err)
	tr.finishScenario(t, check)
	switch {
	case s.untilClosed:
	case f.faultKind == deviceLoss && errors.Is(err, vk.ErrDeviceLost):
		require.ErrorIs(t, device.Err(), vk.ErrDeviceLost, at)
		require.ErrorIs(t, s.run(ctx, tr), vk.ErrDeviceLost, at)
	case f.faultKind != deviceLoss:
		require.True(t, !tr.partly && !errors.Is(err, pipeline.ErrPartlyRun) || f.lasts || f.faultKind == cancellation, "%s (%s): a passing fault stopped a run partway: %v", at, f.hit, err)
		tr.checkRecovery(t, s, err, fmt.Sprintf("%s (%s): %v", at, f.hit, err))
	}
	tr.finishScenario(t, check)
	check(errors.Join(tr.counter.Close(), tr.bystander.Close(), device.Close()))
	require.ErrorIs(t, device.Err(), memory.ErrClosed)
	return f.hit
}

func (tr *trial) finishScenario(t *testing.T, check func(error)) {
	for _, finish := range tr.afterFault {
		check(finish(t.Context()))
	}
	tr.afterFault = nil
}

func (tr *trial) setUp(t *testing.T) {
	for seed, b := range []**memory.Buffer{&tr.counter, &tr.bystander} {
		var err error
		*b, err = tr.Memory().NewBuffer(trialBytes, memory.BufferOptions{})
		require.NoError(t, err)
		require.NoError(t, (*b).Write(t.Context(), 0, units.Cast[byte](testrig.Words(trialBytes, seed))))
	}
}

// checkRecovery comes when the fault has passed: State is whole, and the scenario works.
func (tr *trial) checkRecovery(t *testing.T, s faultScenario, failure error, at string) {
	if tr.counter == nil {
		tr.setUp(t)
	}
	counted, untouched := make([]uint32, trialBytes/4), make([]uint32, trialBytes/4)
	require.NoError(t, tr.counter.Read(t.Context(), 0, units.Cast[byte](counted)), at)
	require.NoError(t, tr.bystander.Read(t.Context(), 0, units.Cast[byte](untouched)), at)
	require.True(t, slices.Equal(testrig.Words(trialBytes, 1), untouched), "%s: the bystander has changed", at)
	tr.partly = tr.partly || errors.Is(failure, pipeline.ErrPartlyRun)
	for i, before := range testrig.Words(trialBytes, 0) {
		if added := counted[i] - before; added != tr.count && (!tr.partly || added != tr.count+1) {
			t.Fatalf("%s: word %d has grown by %d after %d runs", at, i, added, tr.count)
		}
	}
	require.NoError(t, tr.Memory().SetBudget(t.Context(), trialBudget), at) // forgets the refusals
	require.NoError(t, s.run(t.Context(), tr), at)
}
