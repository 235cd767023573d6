package driver

import (
	"context"
	"runtime/debug"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/driver/simulate"
	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
)

// relay uploads on one queue, zeroes a part and copies on the other, and downloads on the first.
type relay struct {
	rig
	source, result hal.Region
	legs           []hal.Commands
}

const relayBytes, holeStart, holeBytes = 1000, 100, 200

func newRelay(r rig) relay {
	source, result := r.region(hal.HostUpload, relayBytes), r.region(hal.HostCached, relayBytes)
	first, second := r.region(hal.DeviceLocal, relayBytes), r.region(hal.DeviceLocal, relayBytes)
	return relay{r, source, result, []hal.Commands{
		r.record(hal.Transfer, func(c hal.Commands) { c.Copy(first, source) }),
		r.record(hal.Compute, func(c hal.Commands) {
			c.Zero(first.Slice(holeStart, holeBytes))
			c.Barrier()
			c.Copy(second, first)
		}),
		r.record(hal.Transfer, func(c hal.Commands) { c.Copy(result, second) }),
	}}
}

// run may be called from any goroutine, so it only asserts.
func (r relay) run(seed int) bool {
	want := pattern(relayBytes, seed)
	copy(r.source.Bytes(), want)
	clear(want[holeStart:][:holeBytes])
	err := r.source.Flush()
	var done hal.Stamp
	for _, leg := range r.legs {
		if err == nil {
			done, err = r.Submit(leg, done)
		}
	}
	return assert.NoError(r.t, err) && assert.NoError(r.t, r.Wait(r.t.Context(), done)) && assert.True(r.t, r.Passed(done)) &&
		assert.NoError(r.t, r.result.Invalidate()) && assert.Equal(r.t, want, r.result.Bytes())
}

func TestStampsOrderBothQueues(t *testing.T) {
	onEveryLayout(t, func(_ *testing.T, r rig) { newRelay(r).run(0) })
}

func TestManyGoroutinesUnderConstantCollection(t *testing.T) {
	onEveryLayout(t, func(_ *testing.T, r rig) {
		defer debug.SetGCPercent(debug.SetGCPercent(1))
		var workers sync.WaitGroup
		for worker := range 8 {
			relay := newRelay(r)
			workers.Go(func() {
				for round := 0; round < 10 && relay.run(worker*10+round); round++ {
					if b, err := r.Allocate(hal.Kind(round)%hal.Kinds, 256); assert.NoError(r.t, err) {
						b.Free()
					}
				}
			})
		}
		workers.Wait()
	})
}

func TestPollingAloneMakesProgress(t *testing.T) {
	onEveryLayout(t, func(t *testing.T, r rig) {
		assert.True(t, r.Passed(hal.Stamp{}))
		done := r.submit(r.record(hal.Transfer, hal.Commands.Barrier), hal.Stamp{})
		done = r.submit(r.record(hal.Compute, hal.Commands.Barrier), done)
		assert.Eventually(t, func() bool { return r.Passed(done) }, 10*time.Second, time.Millisecond)
		assert.False(t, r.Passed(hal.Stamp{done[hal.Compute] + 1, 0}))
	})
}

func TestSubmitAndWaitAllocateNothing(t *testing.T) {
	skipUnderRace(t)
	r := openBare(t)
	upload, compute := r.record(hal.Transfer, hal.Commands.Barrier), r.record(hal.Compute, hal.Commands.Barrier)
	ctx := t.Context()
	var err error
	assert.Zero(t, testing.AllocsPerRun(100, func() {
		var done hal.Stamp
		if done, err = r.Submit(upload, done); err == nil {
			done, err = r.Submit(compute, done)
		}
		if err == nil {
			err = r.Wait(ctx, done)
		}
	}))
	assert.NoError(t, err)
}

func TestWaitHonoursItsContext(t *testing.T) {
	r := openBare(t)
	never := hal.Stamp{1, 1}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, r.Wait(cancelled, never), context.Canceled)
	require.NoError(t, r.Wait(cancelled, hal.Stamp{}), "nothing is left to wait for")

	brief, cancel := context.WithTimeout(t.Context(), 3*blockTime)
	defer cancel()
	require.ErrorIs(t, r.Wait(brief, never), context.DeadlineExceeded)
	newRelay(r).run(0)
}

func TestFailedSubmitLeavesNoGapInTheTimeline(t *testing.T) {
	r := openSimulated(t, simulate.NVIDIA())
	c := r.record(hal.Compute, hal.Commands.Barrier)
	r.layer.FailCalls(failing("vkQueueSubmit", vulkan.ErrorOutOfHostMemory))
	_, err := r.Submit(c, hal.Stamp{})
	require.ErrorIs(t, err, hal.ErrOutOfMemory)
	r.layer.FailCalls(nil)
	assert.Equal(t, hal.Stamp{1, 0}, r.submit(c, hal.Stamp{}))
}

// Software drivers give the right answer without barriers, so all other tests rely on this report.
func TestValidationReportsAMissingBarrier(t *testing.T) {
	needValidation(t)
	var messages inbox
	r := openWith(t, hal.Config{OnMessage: messages.receive})
	a, b, c := r.region(hal.DeviceLocal, 256), r.region(hal.DeviceLocal, 256), r.region(hal.DeviceLocal, 256)
	r.record(hal.Compute, func(commands hal.Commands) {
		commands.Copy(b, a)
		commands.Barrier()
		commands.Copy(c, b)
	})
	assert.Empty(t, messages.take())
	r.record(hal.Compute, func(commands hal.Commands) {
		commands.Copy(b, a)
		commands.Copy(c, b)
	})
	assert.Regexp(t, "READ.AFTER.WRITE", messages.take())
}
