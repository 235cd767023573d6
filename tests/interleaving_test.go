package tests

import (
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
	"github.com/scoria-gpu/scoria/internal/engine"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
)

// These tests put one call inside a wait of another, where the engine is unlocked.

// slowDevice finishes nothing while it is held.
type slowDevice struct {
	held    atomic.Bool
	awaited chan struct{} // closed when somebody first waits for it
}

func openSlow(t *testing.T, options ...scoria.Option) (*testrig.Rig, *slowDevice) {
	slow := &slowDevice{awaited: make(chan struct{})}
	r := testrig.Open(t, append(options, func(c *engine.Config) { c.Driver.Layer = slow })...)
	t.Cleanup(func() { slow.held.Store(false) })
	return r, slow
}

func (*slowDevice) WrapInstance(*vulkan.InstanceCalls) {}

func (s *slowDevice) WrapDevice(calls *vulkan.DeviceCalls) {
	driver, noteWait := *calls, sync.OnceFunc(func() { close(s.awaited) })
	calls.GetSemaphoreCounterValue = func(device vulkan.Device, timeline vulkan.Semaphore, value *uint64) vulkan.Result {
		if *value = 0; s.held.Load() {
			return vulkan.Success
		}
		return driver.GetSemaphoreCounterValue(device, timeline, value)
	}
	calls.WaitSemaphores = func(device vulkan.Device, info *vulkan.SemaphoreWaitInfo, timeout uint64) vulkan.Result {
		if s.held.Load() {
			noteWait()
			time.Sleep(time.Millisecond)
			return vulkan.Timeout
		}
		return driver.WaitSemaphores(device, info, timeout)
	}
}

// meanwhile makes a call on another goroutine, and gives it time to get as far as it can.
func meanwhile(call func() error) (result func() error) {
	done := make(chan error, 1)
	go func() { done <- call() }()
	time.Sleep(20 * time.Millisecond)
	return sync.OnceValue(func() error { return <-done })
}

func TestAViewKeepsItsWritesIfItsBufferWasAboutToLeave(t *testing.T) {
	r, slow := openSlow(t, scoria.WithStrategy(memory.Unified))
	ctx, x := t.Context(), r.New(256, memory.BufferOptions{})
	p := r.Program(func(rec *pipeline.Recorder) { testrig.Mix(rec, addOne, x, x) })
	require.NoError(t, p.Run(ctx))
	slow.held.Store(true)
	must(p.Start(ctx))
	changed := make(chan struct{})
	view := meanwhile(func() error {
		return x.View(ctx, memory.ReadWrite, func(b []byte) error {
			<-changed
			copy(units.Cast[uint32](b), filled(256, 7))
			return nil
		})
	})
	<-slow.awaited
	change := meanwhile(func() error { return r.Memory().SetStrategy(ctx, memory.Conservative) })
	slow.held.Store(false)
	_ = change() // it is refused if the view has begun by then
	other := r.New(256, memory.BufferOptions{})
	require.NoError(t, r.Mix(addOne, other, other)) // so that any copy of x is through
	close(changed)
	require.NoError(t, errors.Join(view(), r.Memory().SetStrategy(ctx, memory.Conservative)))
	r.Holds(x, filled(256, 7))
}

// readerFunc is a source of zeroes that reports its reads.
type readerFunc func()

func (f readerFunc) ReadAt(dst []byte, _ int64) (int, error) {
	f()
	clear(dst)
	return len(dst), nil
}

func TestCompactingLeavesTheSourceOfAClosedBufferAlone(t *testing.T) {
	r := testrig.Open(t, scoria.WithStrategy(memory.Aggressive))
	var second *memory.Buffer
	var closed atomic.Bool
	r.New(2*stalledBytes, memory.BufferOptions{Source: readerFunc(func() {
		if second != nil { // the larger comes back first
			closed.Store(meanwhile(second.Close)() == nil)
		}
	})})
	second = r.New(stalledBytes, memory.BufferOptions{Source: readerFunc(func() {
		assert.False(t, closed.Load(), "the source was read after Close")
	})})
	require.NoError(t, r.Memory().SetBudget(t.Context(), 4*stalledBytes))
	require.True(t, closed.Load())
}
