package testrig

import (
	"errors"
	"os"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/scoria-gpu/scoria/internal/base/clock"

	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/crew"
	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
	"github.com/scoria-gpu/scoria/internal/engine"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/scoriatest"
	"github.com/scoria-gpu/scoria/vk"
)

// Pair is a group of two devices of different kinds: two simulated layouts, or under
// `tools/with-driver.sh both`, lavapipe and SwiftShader. make test runs the tests with SeveralDevices in their names both ways.
type Pair struct {
	*scoria.Group
	Rigs [2]*Rig

	gates [2]gate
}

// OpenPair opens both devices with the same options. Rig.Memory().SetBudget gives one a budget of its own.
func OpenPair(t testing.TB, options ...scoria.Option) *Pair {
	t.Helper()
	kinds := [2]scoria.Option{scoriatest.Simulate(t, scoriatest.NVIDIA), scoriatest.Simulate(t, scoriatest.IntelIntegrated)}
	if os.Getenv("SCORIA_TEST_DRIVER") == "both" {
		kinds = [2]scoria.Option{scoria.WithDevice("llvmpipe"), scoria.WithDevice("swiftshader")}
	}
	p := new(Pair)
	for i, kind := range kinds {
		p.Rigs[i] = Open(t, slices.Concat([]scoria.Option{kind}, options, []scoria.Option{p.gates[i].install})...)
		t.Cleanup(func() { closeIfLost(t, p.Rigs[i].Device) })
	}
	var err error
	p.Group, err = scoria.NewGroup(p.Rigs[0].Device, p.Rigs[1].Device)
	require.NoError(t, err)
	return p
}

// closeIfLost comes before the rig's own Close, which would take the loss for a failure.
func closeIfLost(t testing.TB, device *scoria.Device) {
	if errors.Is(device.Err(), vk.ErrDeviceLost) {
		require.NotErrorAs(t, device.Close(), new(*memory.LeakError))
	}
}

// Slow makes a device the slower by far, whatever the machine is doing: each of its
// submissions waits until the other has finished four more jobs, or has none.
func (p *Pair) Slow(device int) {
	p.gates[device].set(func() (lose bool) {
		start := p.standing(1 - device).Jobs
		p.holdWhileBusy(1-device, func() bool { return p.standing(1-device).Jobs < start+4 })
		return false
	})
}

// Lose lets a device make some more submissions, and loses it at the next. So that
// it gets that far, the other one waits as long as this one has jobs.
func (p *Pair) Lose(device, submissions int) {
	var made atomic.Int64
	p.gates[device].set(func() (lose bool) { return made.Add(1) > int64(submissions) })
	p.gates[1-device].set(func() (lose bool) {
		p.holdWhileBusy(device, func() bool { return made.Load() <= int64(submissions) })
		return false
	})
}

func (p *Pair) standing(device int) crew.Standing { return crew.Of(p.Group).Standings()[device] }

// holdWhileBusy has a deadline only so that a device which waits for the held one fails its test, and does not hang it.
func (p *Pair) holdWhileBusy(device int, holds func() bool) {
	for start := clock.Now(); p.standing(device).Busy > 0 && holds() && clock.Since(start) < time.Minute; {
		time.Sleep(time.Millisecond)
	}
}

// gate stands before a device's submissions, and above its simulation if it has one.
type gate struct {
	below  hal.Layer
	before atomic.Pointer[func() (lose bool)]
}

func (g *gate) install(s *engine.Config) { g.below, s.Driver.Layer = s.Driver.Layer, g }

func (g *gate) set(before func() (lose bool)) { g.before.Store(&before) }

func (g *gate) WrapLoader(calls *vulkan.GlobalCalls) {
	if below, wraps := g.below.(hal.LoaderLayer); wraps {
		below.WrapLoader(calls)
	}
}

func (g *gate) WrapInstance(calls *vulkan.InstanceCalls) {
	if g.below != nil {
		g.below.WrapInstance(calls)
	}
}

func (g *gate) WrapDevice(calls *vulkan.DeviceCalls) {
	if g.below != nil {
		g.below.WrapDevice(calls)
	}
	driver := *calls
	calls.QueueSubmit = func(queue vulkan.Queue, count uint32, infos *vulkan.SubmitInfo, fence vulkan.Fence) vulkan.Result {
		if before := g.before.Load(); before != nil && (*before)() {
			driver.QueueWaitIdle(queue) // all may now be destroyed, which the healthy driver allows only when idle
			return vulkan.ErrorDeviceLost
		}
		return driver.QueueSubmit(queue, count, infos, fence)
	}
}
