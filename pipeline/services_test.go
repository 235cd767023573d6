package pipeline_test

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/clock"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
	"github.com/scoria-gpu/scoria/internal/engine"
	"github.com/scoria-gpu/scoria/internal/testing/testkernels"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/scoriatest"
	"github.com/scoria-gpu/scoria/vk"
)

// logBook is a handler that keeps its records, each as its attributes and its level.
type logBook struct {
	mu      sync.Mutex
	records map[string][]map[string]any
}

func (*logBook) Enabled(context.Context, slog.Level) bool { return true }
func (b *logBook) WithAttrs([]slog.Attr) slog.Handler     { return b }
func (b *logBook) WithGroup(string) slog.Handler          { return b }

func (b *logBook) Handle(_ context.Context, record slog.Record) error {
	fields := map[string]any{"level": record.Level}
	for a := range record.Attrs {
		fields[a.Key] = a.Value.Any()
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.records[record.Message] = append(b.records[record.Message], fields)
	return nil
}

// take returns the records of a message since the last time.
func (b *logBook) take(message string) []map[string]any {
	b.mu.Lock()
	defer b.mu.Unlock()
	defer delete(b.records, message)
	return b.records[message]
}

const serviceBudget = 256 * units.KiB

func openLogged(t *testing.T) (*testrig.Rig, *logBook) {
	book := &logBook{records: map[string][]map[string]any{}}
	return testrig.Open(t, scoriatest.Simulate(t, scoriatest.NVIDIA), scoria.WithBudget(serviceBudget), scoria.WithLogger(slog.New(book))), book
}

var plusOne = testkernels.MixParams{Keep: 1, Add: 1}

// counting adds one to a new buffer, in steps of any size.
func counting(r *testrig.Rig, bytes int64) (*pipeline.Program, *memory.Buffer) {
	b := r.New(bytes, memory.BufferOptions{})
	return r.Program(func(rec *pipeline.Recorder) { testrig.SplitMix(rec, plusOne, b, b) }), b
}

// countingInSubmissions adds one to a new word in each of some submissions, and is resident.
func countingInSubmissions(r *testrig.Rig, submissions int) (*pipeline.Program, *memory.Buffer) {
	b := r.New(4, memory.BufferOptions{})
	return r.Program(func(rec *pipeline.Recorder) {
		kernel := rec.Load(pipeline.Shader{Name: "mix", SPIRV: testkernels.Mix})
		for range submissions {
			rec.Dispatch(kernel, pipeline.Items(1).WithWork(1e12), plusOne, b, b)
		}
	}), b
}

// failSubmissions gives a result to every submission after some.
func failSubmissions(r *testrig.Rig, after int64, result vulkan.Result) {
	var count atomic.Int64
	r.Layer.FailCalls(func(call string) vulkan.Result {
		if call == "vkQueueSubmit" && count.Add(1) > after {
			return result
		}
		return vulkan.Success
	})
}

func TestTheLoggerHearsOfCompilationAndNotOfReplays(t *testing.T) {
	r, book := openLogged(t)
	p, _ := counting(r, 4)
	require.NoError(t, p.Run(t.Context()))
	var mixes int
	for _, record := range book.take("compiled") {
		assert.Equal(t, slog.LevelInfo, record["level"])
		assert.IsType(t, time.Duration(0), record["time"])
		if record["kernel"] == "mix" {
			mixes++
		}
	}
	assert.Equal(t, 1, mixes)

	again, _ := counting(r, 4)
	require.NoError(t, errors.Join(p.Run(t.Context()), again.Run(t.Context())))
	assert.Empty(t, book.records)
}

func TestTheLoggerHearsOfEverySpill(t *testing.T) {
	r, book := openLogged(t)
	const size = serviceBudget * 5 / 8
	first, _ := counting(r, size)
	second, _ := counting(r, size)
	heard := func(step func() error) (spills int64) {
		before := r.Stats().Spills
		require.NoError(t, step())
		for _, record := range book.take("spilled") {
			assert.Equal(t, map[string]any{"level": slog.LevelInfo, "buffers": int64(1), "bytes": int64(size), "budget": r.Stats().Budget}, record)
			spills++
		}
		assert.Equal(t, r.Stats().Spills-before, spills)
		return spills
	}
	assert.Zero(t, heard(func() error { return first.Run(t.Context()) }))
	assert.EqualValues(t, 1, heard(func() error { return second.Run(t.Context()) }))
	assert.EqualValues(t, 1, heard(func() error { return r.Memory().SetBudget(t.Context(), size/2) }))
}

func TestTheLoggerHearsOfPagingAndOfPlanningAgain(t *testing.T) {
	r, book := openLogged(t)
	plans := func(p *pipeline.Program, message string, budget int64, paged bool) {
		t.Helper()
		require.NoError(t, r.Memory().SetBudget(t.Context(), budget))
		require.NoError(t, errors.Join(p.Run(t.Context()), p.Run(t.Context())))
		records := book.take(message)
		require.Len(t, records, 1)
		assert.Subset(t, records[0], map[string]any{
			"level": slog.LevelInfo, "strategy": "Adaptive", "budget": budget, "paged": paged, "submissions": int64(planOf(t, p).Submissions),
		})
	}
	large, _ := counting(r, 2*serviceBudget)
	plans(large, "planned", serviceBudget, true)
	small, _ := counting(r, serviceBudget/2)
	require.NoError(t, small.Run(t.Context()))
	plans(small, "planned again", serviceBudget/4, true)
	plans(small, "planned again", serviceBudget, false)
	assert.Empty(t, book.take("planned"))
}

func TestTheLoggerHearsOnceOfALostDevice(t *testing.T) {
	r, book := openLogged(t)
	p, b := counting(r, 4)
	require.NoError(t, p.Run(t.Context()))
	failSubmissions(r, 0, vulkan.ErrorDeviceLost)
	var all sync.WaitGroup
	for range 8 {
		all.Go(func() {
			assert.ErrorIs(t, p.Run(t.Context()), vk.ErrDeviceLost)
			assert.ErrorIs(t, b.Read(t.Context(), 0, make([]byte, 4)), vk.ErrDeviceLost)
			assert.ErrorIs(t, r.Err(), vk.ErrDeviceLost)
		})
	}
	all.Wait()
	require.NoError(t, b.Close())
	if err := r.Close(); err != nil {
		require.ErrorIs(t, err, vk.ErrDeviceLost)
	}
	records := book.take("device lost")
	require.Len(t, records, 1)
	assert.Equal(t, slog.LevelError, records[0]["level"])
	assert.ErrorIs(t, records[0]["error"].(error), vk.ErrDeviceLost)
}

func TestARunThatStopsWithNobodyWaitingIsLoggedAndReportedOnce(t *testing.T) {
	r, book := openLogged(t)
	p, b := countingInSubmissions(r, 4)
	require.NoError(t, p.Run(t.Context()))
	failSubmissions(r, 2, vulkan.ErrorUnknown)
	_, err := p.Start(t.Context())
	require.NoError(t, err)
	require.ErrorIs(t, b.Read(t.Context(), 0, make([]byte, 4)), pipeline.ErrPartlyRun)
	r.Layer.FailCalls(nil)
	r.Holds(b, []uint32{4 + 2})
	records := book.take("run stopped partway")
	require.Len(t, records, 1)
	assert.Equal(t, slog.LevelError, records[0]["level"])
	assert.ErrorIs(t, records[0]["error"].(error), vk.ErrDriverFailed)
}

func TestStatsFollowRunsFromWaitingToFinished(t *testing.T) {
	r, _ := openLogged(t)
	p, b := countingInSubmissions(r, 3)
	require.NoError(t, p.Run(t.Context()))
	before := r.Runtime().Stats()
	now := func() [3]int {
		s := r.Runtime().Stats()
		return [3]int{s.Waiting, s.InFlight, int(s.Finished - before.Finished)}
	}
	reaches := func(want [3]int) {
		t.Helper()
		require.Eventually(t, func() bool { return now() == want }, time.Minute, time.Millisecond)
	}
	require.Equal(t, [3]int{}, now())

	// The first run stays at the encoding of its second submission, and the others wait for its bytes.
	fresh := r.Program(func(rec *pipeline.Recorder) {
		kernel := rec.Load(pipeline.Shader{Name: "mix", SPIRV: testkernels.Mix})
		for range 2 {
			rec.Dispatch(kernel, pipeline.Items(1).WithWork(1e12), plusOne, b, b)
		}
	})
	var submitted atomic.Bool
	gate := make(chan struct{})
	open := sync.OnceFunc(func() { close(gate) })
	defer open()
	r.Layer.FailCalls(func(call string) vulkan.Result {
		if call == "vkQueueSubmit" {
			submitted.Store(true)
		} else if call == "vkEndCommandBuffer" && submitted.Load() {
			<-gate
		}
		return vulkan.Success
	})
	first, err := fresh.Start(t.Context())
	require.NoError(t, err)
	reaches([3]int{0, 1, 0})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var all sync.WaitGroup
	all.Go(func() { assert.NoError(t, p.Run(t.Context())) })
	all.Go(func() { assert.ErrorIs(t, p.Run(ctx), context.Canceled) })
	reaches([3]int{2, 1, 0})
	waitingSince := clock.Now()
	cancel()
	reaches([3]int{1, 1, 0})
	waited := clock.Since(waitingSince)
	open()
	require.NoError(t, first.Wait(t.Context()))
	all.Wait()

	assert.Equal(t, [3]int{0, 0, 2}, now(), "a run that never started is not finished")
	assert.GreaterOrEqual(t, r.Runtime().Stats().Queued-before.Queued, waited, "the second run was queued all that while")
	r.Holds(b, []uint32{3 + 2 + 3})
	_, err = p.Start(t.Context())
	require.NoError(t, errors.Join(err, b.Close(), r.Close()))
	assert.Equal(t, [3]int{0, 0, 3}, now())
}

// steadyClock is a device on which every submission that is timed takes a tick, and that counts its encodings.
type steadyClock struct {
	absent, fails atomic.Bool
	encodings     atomic.Int64
}

const tick = 1000 * time.Nanosecond

func (c *steadyClock) install(s *engine.Config) { s.Driver.Layer = c }

func (c *steadyClock) WrapInstance(calls *vulkan.InstanceCalls) {
	families := calls.GetPhysicalDeviceQueueFamilyProperties
	calls.GetPhysicalDeviceQueueFamilyProperties = func(device vulkan.PhysicalDevice, count *uint32, all *vulkan.QueueFamilyProperties) {
		if families(device, count, all); all != nil && c.absent.Load() {
			for i := range *count {
				unsafe.Slice(all, *count)[i].TimestampValidBits = 0
			}
		}
	}
	properties := calls.GetPhysicalDeviceProperties2
	calls.GetPhysicalDeviceProperties2 = func(device vulkan.PhysicalDevice, p *vulkan.PhysicalDeviceProperties2) {
		properties(device, p)
		p.Properties.Limits.TimestampPeriod = 1
	}
}

func (c *steadyClock) WrapDevice(calls *vulkan.DeviceCalls) {
	results := calls.GetQueryPoolResults
	calls.GetQueryPoolResults = func(device vulkan.Device, pool vulkan.QueryPool, first, count uint32, size uintptr, data unsafe.Pointer, stride uint64, flags vulkan.QueryResultFlags) vulkan.Result {
		result := results(device, pool, first, count, size, data, stride, flags)
		for i := range uint64(count) {
			*(*uint64)(unsafe.Add(data, i*stride)) = i * uint64(tick)
		}
		return result
	}
	calls.Intercept(func(call string) vulkan.Result {
		if call == "vkBeginCommandBuffer" {
			c.encodings.Add(1)
		}
		if call == "vkGetQueryPoolResults" && c.fails.Load() {
			return vulkan.ErrorOutOfHostMemory
		}
		return vulkan.Success
	})
}

func TestDeviceTimeAddsUpTheSubmissionsOfOneRun(t *testing.T) {
	r := testrig.Open(t, new(steadyClock).install, scoria.WithBudget(serviceBudget))
	resident, _ := counting(r, 4)
	several, _ := countingInSubmissions(r, 5)
	paged, _ := counting(r, 4*serviceBudget)
	programs := []*pipeline.Program{resident, several, paged}
	require.True(t, planOf(t, paged).Paged)
	want := []time.Duration{tick, 5 * tick, time.Duration(planOf(t, paged).Submissions) * tick}
	for range 2 { // the second time with stopwatches that were used before
		got, runs := make([]time.Duration, len(programs)), make([]pipeline.Pending, len(programs))
		for i, p := range programs {
			var err error
			runs[i], err = p.Start(t.Context(), pipeline.DeviceTime(&got[i]))
			require.NoError(t, errors.Join(err, testrig.Started(resident.Start(t.Context()))))
		}
		for _, run := range runs {
			require.NoError(t, errors.Join(run.Wait(t.Context()), run.Wait(t.Context())))
		}
		assert.Equal(t, want, got)
	}
}

func TestDeviceTimeComesFromTheDevicesOwnClock(t *testing.T) {
	r := testrig.Open(t)
	p, _ := counting(r, units.MiB)
	var took time.Duration
	require.NoError(t, p.Run(t.Context(), pipeline.DeviceTime(&took)))
	assert.Positive(t, took)
	assert.ErrorContains(t, p.Run(t.Context(), pipeline.DeviceTime(nil)), "nowhere to store")
}

func TestATimedReplayIsNotEncodedAgain(t *testing.T) {
	device := new(steadyClock)
	r := testrig.Open(t, device.install)
	p, b := counting(r, 4)
	require.NoError(t, p.Run(t.Context()))
	before := device.encodings.Load()
	for range 5 {
		require.NoError(t, errors.Join(p.Run(t.Context(), pipeline.DeviceTime(new(time.Duration))), p.Run(t.Context())))
	}
	assert.EqualValues(t, 2, device.encodings.Load()-before, "the start and the stop of one stopwatch")
	r.Holds(b, []uint32{11})
}

func TestAWaitThatCouldNotReadTheClockMayBeRepeated(t *testing.T) {
	device := new(steadyClock)
	r := testrig.Open(t, device.install)
	p, _ := countingInSubmissions(r, 3)
	require.NoError(t, p.Run(t.Context()))
	var took time.Duration
	device.fails.Store(true)
	run, err := p.Start(t.Context(), pipeline.DeviceTime(&took))
	require.NoError(t, err)
	require.ErrorIs(t, run.Wait(t.Context()), vk.ErrOutOfMemory)
	assert.Zero(t, took)
	device.fails.Store(false)
	require.NoError(t, run.Wait(t.Context()))
	assert.Equal(t, 3*tick, took)
}

func TestDeviceTimeWithoutTimestampsRunsNothing(t *testing.T) {
	device := new(steadyClock)
	device.absent.Store(true)
	r := testrig.Open(t, device.install)
	p, b := counting(r, 4)
	assert.ErrorIs(t, p.Run(t.Context(), pipeline.DeviceTime(new(time.Duration))), errors.ErrUnsupported)
	require.NoError(t, p.Run(t.Context()))
	r.Holds(b, []uint32{1})
}

func TestAPlanThatFailsForRefusedMemorySaysSo(t *testing.T) {
	r, _ := openLogged(t)
	b, errTooSmall := r.New(4*serviceBudget, memory.BufferOptions{}), errors.New("the parts are too small")
	p := r.Program(func(rec *pipeline.Recorder) {
		rec.Split(func(rec *pipeline.Recorder, limit pipeline.Limit) {
			if limit.Step < serviceBudget/4 {
				rec.Fail(errTooSmall)
			}
			testrig.SplitMix(rec, plusOne, b, b)
		})
	})
	require.NoError(t, errors.Join(p.Run(t.Context()), r.Memory().SetBudget(t.Context(), 1), r.Memory().SetBudget(t.Context(), serviceBudget)))
	r.Layer.FailCalls(func(call string) vulkan.Result {
		if call == "vkAllocateMemory" {
			return vulkan.ErrorOutOfDeviceMemory
		}
		return vulkan.Success
	})
	err := p.Run(t.Context())
	r.Layer.FailCalls(nil)
	assert.ErrorIs(t, err, errTooSmall)
	assert.ErrorIs(t, err, vk.ErrOutOfMemory)
	require.NoError(t, p.Run(t.Context()), "the refusal is forgotten")
	r.Holds(b, slices.Repeat([]uint32{2}, serviceBudget))
}
