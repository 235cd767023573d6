package workload

import (
	"context"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/timing/stopwatch"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/scoriatest"
)

// hastyMeter runs everything once.
func hastyMeter(t *testing.T, device *scoria.Device) meter {
	m, err := newMeter(device)
	require.NoError(t, err)
	m.watch, m.hostBytes, m.productSide = stopwatch.Watch{}, units.MiB, 16
	return m
}

func TestCeilingsAreMeasuredWithinASmallBudget(t *testing.T) {
	const budget = units.MiB
	for layout, strategy := range map[scoriatest.Layout]memory.Strategy{
		scoriatest.Native: memory.Pool(budget), scoriatest.NVIDIA: memory.Conservative, scoriatest.Minimal: memory.Aggressive,
	} {
		t.Run(string(layout), func(t *testing.T) {
			device := scoriatest.Open(t, scoriatest.Simulate(t, layout), scoria.WithStrategy(strategy), scoria.WithBudget(budget))
			c, err := hastyMeter(t, device).measure(t.Context())
			require.NoError(t, err)
			for field, value := range reflect.ValueOf(c).Fields() {
				assert.Positive(t, value.Interface(), field.Name)
			}
			assert.LessOrEqual(t, device.Memory().Stats().PeakDeviceBytes, int64(budget))
			assert.Equal(t, len(device.Info().Features.MatrixShapes) == 0, c.F16 == c.F32)
		})
	}
}

func TestWrongSumsGiveNoRate(t *testing.T) {
	m := hastyMeter(t, scoriatest.Open(t))
	p := m.f32Peak()
	p.params.One = 0.5
	_, err := m.rateOf(t.Context(), p)
	assert.ErrorContains(t, err, "sums are wrong")
}

func TestCeilingsAreKeptUntilThereIsMoreRoom(t *testing.T) {
	folder := t.TempDir()
	cached := func(budget int64) Ceilings {
		c, err := hastyMeter(t, scoriatest.Open(t, scoria.WithCacheDir(folder), scoria.WithBudget(budget))).cached(t.Context())
		require.NoError(t, err)
		return c
	}
	first := cached(units.MiB)
	assert.Equal(t, first, cached(units.MiB/2))
	assert.Greater(t, cached(4*units.MiB).BufferBytes, first.BufferBytes)
}

func TestCeilingsOfVersion1LoadAndOthersAreMeasuredAgain(t *testing.T) {
	file, err := os.ReadFile("testdata/ceilings_v1.json")
	require.NoError(t, err)
	device, want := scoriatest.Open(t, scoria.WithBudget(units.MiB)), card
	want.BufferBytes = 512 * units.MiB
	cached := func(stored string) Ceilings {
		device.Runtime().Choose("workload/ceilings", stored)
		c, err := hastyMeter(t, device).cached(t.Context())
		require.NoError(t, err)
		return c
	}
	assert.Equal(t, want, cached(string(file)))
	for old, changed := range map[string]string{`"version":1`: `"version":2`, `"f32_flops"`: `"missing"`, `}`: ``} {
		require.Contains(t, string(file), old)
		assert.Less(t, cached(strings.Replace(string(file), old, changed, 1)).BufferBytes, want.BufferBytes, changed)
		assert.Contains(t, device.Runtime().Chosen("workload/ceilings"), `{"version":1,`)
	}
}

func TestCeilingsNeedAnOpenDeviceAndALiveContext(t *testing.T) {
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	open, closed := scoriatest.Open(t), scoriatest.Open(t)
	require.NoError(t, closed.Close())
	for _, ceilings := range []func(context.Context, *scoria.Device) (Ceilings, error){MeasureCeilings, CachedCeilings} {
		_, err := ceilings(cancelled, open)
		assert.ErrorIs(t, err, context.Canceled)
		_, err = ceilings(t.Context(), closed)
		assert.ErrorIs(t, err, memory.ErrClosed)
		for _, device := range []*scoria.Device{nil, {}} {
			_, err = ceilings(t.Context(), device)
			assert.ErrorContains(t, err, "did not come from")
		}
	}
}
