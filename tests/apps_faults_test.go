package tests

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/driver/simulate"
	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
	"github.com/scoria-gpu/scoria/internal/testing/seed"
	"github.com/scoria-gpu/scoria/internal/testing/share"
	"github.com/scoria-gpu/scoria/internal/testing/soak"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/vk"
)

const (
	applicationBudget = 2 * units.MiB
	// faultedSize takes three chunks, and the models from an eager run over a capture to a replay.
	faultedSize = 3
	// pagedFaultPoints is how many calls of a paged job a soak strikes with each kind of fault.
	pagedFaultPoints = 100
)

func (a application) budget() int64 { return cmp.Or(a.pagedIn, applicationBudget) }

// size is one for a paged job, whose calls are many as it is.
func (a application) size() int {
	if a.pagedIn > 0 {
		return 1
	}
	return faultedSize
}

// openDevice cuts rows into small chunks. That would cut a model into thousands of steps, so its weights stay.
func (a application) openDevice(t *testing.T) *testrig.Rig {
	strategy := memory.Streaming(128 * 4 * applicationColumns)
	if a.isModel || a.pagedIn > 0 {
		strategy = memory.Adaptive
	}
	card := simulate.NVIDIA()
	card.Type = vulkan.PhysicalDeviceTypeCPU // a GPU's kernels would be slow here
	return testrig.Open(t, testrig.Simulate(t, card), scoria.WithStrategy(strategy),
		scoria.WithBudget(a.budget()), scoria.WithPinnedLimit(4*units.MiB))
}

// suffer opens and runs an application under a fault, and runs it again once that has passed. It returns the call that was struck.
func (a application) suffer(t *testing.T, r *testrig.Rig, f *fault, want any) string {
	at := fmt.Sprintf("%s at call %d", f.name, f.n)
	require.NoError(t, r.Memory().SetBudget(t.Context(), a.budget()), at) // a refusal lowers it
	require.NoError(t, r.Memory().Trim(t.Context()), at)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	f.cancel = cancel
	r.Layer.FailCalls(f.decide)
	var got any
	app, openErr := a.open(ctx, r.Device, a.size())
	err := openErr
	if err == nil {
		got, err = app.answer(ctx)
	}
	r.Layer.FailCalls(nil)

	if at = fmt.Sprintf("%s (%s): %v", at, f.hit, err); err == nil {
		require.Equal(t, want, got, at)
	} else {
		require.True(t, f.hit != "" && errors.Is(err, f.want), at)
		require.True(t, f.lasts || f.faultKind == cancellation || !errors.Is(err, pipeline.ErrPartlyRun), "a passing fault stopped a run partway: %s", at)
	}
	if r.Err() != nil {
		require.Equal(t, deviceLoss, f.faultKind, at)
		_, err = app.answer(t.Context())
		require.ErrorIs(t, err, vk.ErrDeviceLost, at)
	} else if openErr == nil {
		require.NoError(t, r.Memory().SetBudget(t.Context(), a.budget()), at)
		got, err = app.answer(t.Context())
		require.NoError(t, err, at)
		require.Equal(t, want, got, at)
	}
	require.NoError(t, app.Close(), at)
	require.Zero(t, r.Stats().Buffers, at)
	return f.hit
}

// sweep strikes each driver call in a soak, and otherwise one for each kind of fault. It loses the device.
func (a application) sweep(t *testing.T, r *testrig.Rig) {
	app, err := a.open(t.Context(), r.Device, a.size())
	require.NoError(t, err)
	want, err := app.answer(t.Context())
	require.NoError(t, errors.Join(err, app.Close()))
	countdown := &fault{}
	a.suffer(t, r, countdown, want)
	if a.pagedIn > 0 {
		require.Greater(t, r.Stats().UploadedBytes, 3*a.pagedIn, "each of three jobs must bring more than the budget holds")
	}
	calls, points, losses := -countdown.n, 0, map[int]bool{}
	random := rand.New(rand.NewPCG(seed.Of(t), 0))
	// Timing changes the number of calls a little, so a sample leaves out the last ones, which might not come.
	draw := func() int { return 1 + random.IntN(calls*4/5) }
	stride := soak.Pick(calls, 1)
	if a.pagedIn > 0 { // whose thousands of calls repeat those of one submission
		stride = max(stride, calls/pagedFaultPoints)
	}

	for i, kind := range slices.DeleteFunc(slices.Clone(faultKinds), func(k faultKind) bool { return k == deviceLoss }) {
		for n := 1 + (draw()-1)%stride; n <= calls; n += stride {
			hit := a.suffer(t, r, &fault{faultKind: kind, n: n}, want)
			if hit != "" {
				points++
			}
			if soak.On() && (i == 0 || stride == 1) && slices.Contains(reportsLoss, hit) {
				losses[n] = true
			}
		}
	}
	lose := func(r *testrig.Rig, n int) {
		if a.suffer(t, r, &fault{faultKind: deviceLoss, n: n}, want) != "" {
			points++
		}
		if err := r.Close(); err != nil {
			require.ErrorIs(t, err, vk.ErrDeviceLost)
		}
		require.Zero(t, r.Layer.Counts().LiveObjects)
	}
	lose(r, draw())
	for n := range losses {
		lose(a.openDevice(t), n)
	}
	t.Logf("%d fault points, %d of them losses, in %d calls", points, 1+len(losses), calls)
	require.GreaterOrEqual(t, points, len(faultKinds))
}

// Compiling is most of the cost, so an application's checks share a device.
func TestApplicationsGrowWithTheJobAndSurviveFaults(t *testing.T) {
	for _, a := range applications {
		t.Run(a.name, func(t *testing.T) {
			share.To(t, a.driver)
			r := a.openDevice(t)
			t.Run("growth", func(t *testing.T) { a.checkGrowth(t, r) })
			t.Run("faults", func(t *testing.T) { a.sweep(t, r) })
		})
	}
}

func TestPagedApplicationsSurviveFaults(t *testing.T) {
	for _, a := range pagedApplications {
		t.Run(a.name, func(t *testing.T) {
			share.To(t, a.driver)
			a.sweep(t, a.openDevice(t))
		})
	}
}
