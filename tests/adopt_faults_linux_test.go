//go:build amd64 || arm64

package tests

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
	"github.com/scoria-gpu/scoria/internal/engine"
	"github.com/scoria-gpu/scoria/internal/testing/share"
	"github.com/scoria-gpu/scoria/internal/testing/soak"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/pipeline"
)

// adoptedFaults fails the calls to a device that is made already, and so cannot be simulated.
type adoptedFaults struct {
	device vulkan.Device
	decide atomic.Pointer[func(call string) vulkan.Result]
	live   atomic.Int64
	queue  sync.Mutex // since any goroutine may meet a fault, and then waits for the queue
}

func (*adoptedFaults) WrapInstance(*vulkan.InstanceCalls) {}

func (l *adoptedFaults) WrapDevice(calls *vulkan.DeviceCalls) {
	driver := *calls
	calls.QueueSubmit = func(queue vulkan.Queue, count uint32, submits *vulkan.SubmitInfo, fence vulkan.Fence) vulkan.Result {
		l.queue.Lock()
		defer l.queue.Unlock()
		return driver.QueueSubmit(queue, count, submits, fence)
	}
	calls.QueueWaitIdle = func(queue vulkan.Queue) vulkan.Result {
		l.queue.Lock()
		defer l.queue.Unlock()
		return driver.QueueWaitIdle(queue)
	}
	calls.Tally(&l.live)
	calls.Intercept(func(call string) vulkan.Result {
		decide := l.decide.Load()
		if decide == nil || *decide == nil {
			return vulkan.Success
		}
		result := (*decide)(call)
		// The caller may now destroy everything, which the healthy driver allows only when idle.
		if result == vulkan.ErrorDeviceLost || result != vulkan.Success && strings.HasSuffix(call, "WaitIdle") {
			l.queue.Lock()
			defer l.queue.Unlock()
			driver.DeviceWaitIdle(l.device)
		}
		return result
	})
}

func (a *cApp) asFaultLayout() faultLayout {
	return faultLayout{"adopted", func(func(string)) faultyDevice {
		layer := &adoptedFaults{device: vulkan.Device(a.device)}
		return faultyDevice{func(options ...scoria.Option) (*scoria.Device, error) {
			return scoria.Adopt(a.handles(), append(options, func(s *engine.Config) { s.Driver.Layer = layer })...)
		}, func(decide func(string) vulkan.Result) { layer.decide.Store(&decide) }, func() int { return int(layer.live.Load()) }}
	}}
}

// frameScenario wraps the app's buffer, lends the counter, and runs between the app's semaphores.
func (a *cApp) frameScenario() faultScenario {
	var frame uint64
	return faultScenario{name: "a frame", run: func(ctx context.Context, tr *trial) (err error) {
		frame++
		a.words[0], a.words[64] = uint32(frame), 0
		a.call("appSignal", a.drawn, frame) // first, or losing the device would wait for it
		in, err := tr.Memory().Wrap(a.buffer, 0, 4, "in")
		out, outErr := tr.Memory().Wrap(a.buffer, 256, 4, "out")
		// A Close that fails may be repeated.
		unwrap := func(context.Context) error { return errors.Join(in.Close(), out.Close()) }
		if tr.afterFault = append(tr.afterFault, unwrap); err != nil || outErr != nil {
			return cmp.Or(err, outErr)
		}
		loan, err := tr.counter.Lend(ctx)
		if err != nil {
			return err
		}
		defer loan.Return()
		p, err := tr.Record(func(r *pipeline.Recorder) {
			testrig.Mix(r, addOne, tr.counter, tr.counter)
			testrig.Mix(r, triple, in, out)
		})
		defer func() { err = errors.Join(err, p.Close()) }()
		if err != nil {
			return err
		}
		if _, err := tr.add(ctx, p, pipeline.WaitFor(a.drawn, frame), pipeline.Signal(a.computed, frame)); err != nil {
			return err
		}
		a.call("appWait", a.computed, frame)
		return cmp.Or(answer(nil, a.words[64:65], []uint32{3 * uint32(frame)}), unwrap(ctx))
	}}
}

// All trials adopt one device, whose validation hears of anything that a failure leaves on it.
func TestFaultSweepOnAnAdoptedDevice(t *testing.T) {
	share.To(t, share.LavapipeConda)
	a := openApp(t, buildApp(t))
	scenarios := slices.DeleteFunc(slices.Clone(faultScenarios), func(s faultScenario) bool {
		return !soak.On() && !slices.Contains([]string{"open", "paging", "device time", "close"}, s.name)
	})
	sweepFaults(t, append(scenarios, a.frameScenario()), a.asFaultLayout())
}
