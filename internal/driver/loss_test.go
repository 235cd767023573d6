package driver

import (
	"math"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/driver/simulate"
	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
)

func TestDeviceLossIsPermanent(t *testing.T) {
	for _, call := range []string{"vkQueueSubmit", "vkGetSemaphoreCounterValue", "vkWaitSemaphores"} {
		t.Run(call, func(t *testing.T) {
			r := openSimulated(t, simulate.NVIDIA())
			var done hal.Stamp
			for range 64 { // more than the polls of one Wait release
				done = r.submit(r.record(hal.Compute, hal.Commands.Barrier), done)
			}
			last := r.record(hal.Compute, hal.Commands.Barrier)
			r.layer.FailCalls(failing(call, vulkan.ErrorDeviceLost))
			done, err := r.Submit(last, done)
			if err == nil {
				err = r.Wait(t.Context(), done)
			}
			require.ErrorIs(t, err, ErrDeviceLost)

			r.layer.FailCalls(nil)
			require.ErrorIs(t, r.Wait(t.Context(), done), ErrDeviceLost)
			_, err = r.Submit(last, done)
			require.ErrorIs(t, err, ErrDeviceLost)
		})
	}
}

func TestNothingSucceedsOnALostDevice(t *testing.T) {
	r := openBare(t) // which goes on reporting success, as a lost device may
	mapped, c := r.region(hal.HostCached, 4), r.record(hal.Compute, hal.Commands.Barrier)
	require.NoError(t, r.Err())
	require.ErrorIs(t, r.check("a call", vulkan.ErrorDeviceLost), ErrDeviceLost)

	_, allocating := r.Allocate(hal.DeviceLocal, 4)
	_, compiling := r.NewPipeline(affineSpec(1))
	_, submitting := r.Submit(c, hal.Stamp{})
	for i, err := range []error{
		r.Err(), allocating, compiling, submitting, mapped.Invalidate(), r.Wait(t.Context(), hal.Stamp{}), r.WaitIdle(),
		r.check("a later call", vulkan.ErrorOutOfDeviceMemory),
	} {
		assert.ErrorIs(t, err, ErrDeviceLost, i)
	}
}

func TestALossThatOnlyOneCallAdmitsIsNoticed(t *testing.T) {
	counterSays := func(value uint64, result vulkan.Result) func(rig) {
		return func(r rig) {
			r.GetSemaphoreCounterValue = func(_ vulkan.Device, _ vulkan.Semaphore, v *uint64) vulkan.Result { *v = value; return result }
		}
	}
	for name, lose := range map[string]func(rig){
		"the wait": func(r rig) {
			r.WaitSemaphores = func(vulkan.Device, *vulkan.SemaphoreWaitInfo, uint64) vulkan.Result { return vulkan.ErrorDeviceLost }
		},
		"the counter's result": counterSays(0, vulkan.ErrorDeviceLost),
		"the counter's value":  counterSays(math.MaxUint64, vulkan.Success),
	} {
		for _, blocks := range []bool{false, true} {
			r := openBare(t)
			done := r.submit(r.record(hal.Compute, hal.Commands.Barrier), hal.Stamp{})
			require.Equal(t, vulkan.Success, r.DeviceWaitIdle(r.handle))
			if lose(r); blocks {
				assert.ErrorIs(t, r.block(t.Context(), &r.queues[hal.Compute], done[hal.Compute]), ErrDeviceLost, name)
			}
			assert.False(t, r.Passed(done), name)
			assert.ErrorIs(t, r.Err(), ErrDeviceLost, name)
		}
	}
}

func TestWaitIdleNeedsNoWorkingTimeline(t *testing.T) {
	r := openSimulated(t, simulate.NVIDIA())
	done := r.submit(r.record(hal.Transfer, hal.Commands.Barrier), hal.Stamp{})
	r.layer.FailCalls(failing("vkWaitSemaphores", vulkan.ErrorOutOfHostMemory))
	require.ErrorIs(t, r.Wait(t.Context(), done), ErrOutOfMemory)
	require.NoError(t, r.WaitIdle())
	assert.True(t, r.Passed(done))
	assert.Zero(t, r.layer.Counts().HeldSubmits)
}

func TestLateTimestampsAreWaitedFor(t *testing.T) {
	r := openBare(t)
	timer, err := r.NewTimer(1)
	require.NoError(t, err)
	r.free(timer)
	require.NoError(t, r.Wait(t.Context(), r.submit(r.record(hal.Compute, func(c hal.Commands) { c.Mark(timer, 0) }), hal.Stamp{})))
	late, read := 3, r.GetQueryPoolResults
	r.GetQueryPoolResults = func(d vulkan.Device, pool vulkan.QueryPool, first, count uint32, size uintptr, to unsafe.Pointer, stride uint64, flags vulkan.QueryResultFlags) vulkan.Result {
		if late--; late >= 0 {
			return vulkan.NotReady
		}
		return read(d, pool, first, count, size, to, stride, flags)
	}
	marks, err := timer.Read()
	require.NoError(t, err)
	assert.Positive(t, marks[0])
}
