package scoria_test

import (
	"math"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/engine"
	"github.com/scoria-gpu/scoria/internal/testing/testkernels"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/scoriatest"
)

func TestCloseWhileOtherGoroutinesWork(t *testing.T) {
	validate := func(s *engine.Config) { s.Driver.OnMessage = func(message string) { t.Error(message) } }
	for _, layout := range scoriatest.Layouts() {
		for _, strategy := range testrig.Strategies(units.MiB) {
			// Not scoriatest.Open, which objects to the buffers that are left open here.
			device, err := scoria.Open(validate, scoriatest.Simulate(t, layout), scoria.WithStrategy(strategy))
			require.NoError(t, err)
			b, err := scoria.New[uint32](device, 1000)
			require.NoError(t, err)
			body := func(r *pipeline.Recorder) { testrig.Mix(r, testkernels.MixParams{Add: 1}, b, b) }
			p, err := device.Record(body)
			require.NoError(t, err)
			var started, ended sync.WaitGroup
			for _, work := range []func() error{
				func() error { return testrig.Started(p.Start(t.Context())) },
				func() error { return device.Do(t.Context(), body) },
				func() error { return b.Read(t.Context(), make([]uint32, 1000)) },
				func() error { return b.Write(t.Context(), make([]uint32, 1000)) },
			} {
				started.Add(1)
				ended.Go(func() {
					err := work()
					for started.Done(); err == nil; {
						err = work()
					}
					assert.ErrorIs(t, err, memory.ErrClosed)
				})
			}
			started.Wait()
			assert.ErrorAs(t, device.Close(), new(*memory.LeakError))
			ended.Wait()
			_, err = scoria.New[uint32](device, 1)
			assert.ErrorIs(t, err, memory.ErrClosed)
			assert.NoError(t, p.Close())
			assert.NoError(t, b.Close())
			assert.NoError(t, device.Close())
		}
	}
}

func TestTypedBuffersCountInElements(t *testing.T) {
	r := testrig.Open(t)
	b, err := scoria.From(r.Device, []uint32{1, 2, 3}, scoria.WithUsage(memory.Persistent), scoria.WithLabel("table"))
	require.NoError(t, err)
	assert.Equal(t, 3, b.Len())
	r.Holds(b.Slice(1, 3), []uint32{2, 3})
	assert.ErrorContains(t, b.Write(t.Context(), make([]uint32, 4)), `the persistent buffer "table"`)
	for _, bounds := range [][2]int{{-1, 1}, {2, 1}, {0, 4}, {0, math.MaxInt}} {
		_, err := memory.RangeOf(b.Slice(bounds[0], bounds[1]))
		assert.ErrorContains(t, err, "out of bounds")
	}
	_, err = scoria.New[float64](r.Device, -1)
	assert.ErrorContains(t, err, "-1 elements")
	assert.NoError(t, b.Close())
}
