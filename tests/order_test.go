package tests

import (
	"context"
	"errors"
	"fmt"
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
	"github.com/scoria-gpu/scoria/ops"
	"github.com/scoria-gpu/scoria/pipeline"
)

// heldSource is zeroes, and holds its first read back until it is released.
type heldSource struct {
	reading, released chan struct{}
	release           func()
	reads             atomic.Int64
	laterErr          func() error // of the reads after the first
}

// hold comes after all else that the test opens, so that its cleanup comes first.
func (s *heldSource) hold(t testing.TB) {
	s.reading, s.released = make(chan struct{}), make(chan struct{})
	s.release = sync.OnceFunc(func() { close(s.released) })
	t.Cleanup(s.release)
}

func (s *heldSource) ReadAt(dst []byte, _ int64) (int, error) {
	isFirst := s.reads.Add(1) == 1
	if clear(dst); isFirst {
		close(s.reading)
	}
	if <-s.released; !isFirst && s.laterErr != nil {
		return 0, s.laterErr()
	}
	return len(dst), nil
}

const stalledBytes = 256 * units.KiB

var addSource = testkernels.MixParams{Keep: 1, Scale: 1}

// stalledRun adds 1 to all of x, then waits for its source, and then adds 1 again.
type stalledRun struct {
	*testrig.Rig
	x      *memory.Buffer
	source *heldSource
	cancel func()
	result chan error
}

func stallARun(t *testing.T, options ...scoria.Option) stalledRun {
	r := stalledRun{Rig: testrig.Open(t, options...), result: make(chan error, 1)}
	r.x = r.New(stalledBytes, memory.BufferOptions{})
	source := &heldSource{}
	weights := r.New(stalledBytes, memory.BufferOptions{Source: source})
	p := r.Program(func(rec *pipeline.Recorder) {
		testrig.SplitMix(rec, addOne, r.x, r.x)
		testrig.SplitMix(rec, addSource, weights, r.x)
		testrig.SplitMix(rec, addOne, r.x, r.x)
	})
	source.hold(t)
	ctx, cancel := context.WithCancel(t.Context())
	r.source, r.cancel = source, cancel
	go func() { r.result <- p.Run(ctx) }()
	<-source.reading
	return r
}

func filled(bytes int64, word uint32) []uint32 { return slices.Repeat([]uint32{word}, int(bytes/4)) }

// beside makes a call that must wait for the run, gives it time to do harm, and then lets the run go on.
func (r stalledRun) beside(t *testing.T, call func() error) {
	done := make(chan error, 1)
	go func() { done <- call() }()
	select {
	case err := <-done:
		t.Fatalf("the call did not wait for the run: %v", err)
	case <-time.After(10 * time.Millisecond):
	}
	r.source.release()
	require.NoError(t, errors.Join(<-r.result, <-done))
}

var pagedRooms = map[string][]scoria.Option{
	"Adaptive":     {scoria.WithBudget(stalledBytes / 2)},
	"Conservative": {scoria.WithBudget(16 * stalledBytes), scoria.WithStrategy(memory.Conservative)},
	"Streaming":    {scoria.WithBudget(16 * stalledBytes), scoria.WithStrategy(memory.Streaming(testrig.Chunk))},
}

func TestCallsFallBeforeOrAfterAPagedRun(t *testing.T) {
	ctx, ran := t.Context(), filled(stalledBytes, 2)
	for name, room := range pagedRooms {
		t.Run(name, func(t *testing.T) {
			r := stallARun(t, room...)
			r.beside(t, func() error { return holds(ctx, r.x, ran) })

			r = stallARun(t, room...)
			r.beside(t, func() error { return r.x.Write(ctx, 0, units.Cast[byte](filled(stalledBytes, 1000))) })
			r.Holds(r.x, filled(stalledBytes, 1000))

			r = stallARun(t, room...)
			r.beside(t, func() error {
				return r.x.View(ctx, memory.ReadOnly, func(b []byte) error { return answer(nil, units.Cast[uint32](b), ran) })
			})

			r = stallARun(t, room...)
			other := r.New(stalledBytes, memory.BufferOptions{})
			r.beside(t, func() error { return memory.Copy(ctx, other, r.x) })
			r.Holds(other, ran)
		})
	}
}

func TestARunKeepsItsStrategyAndItsRoom(t *testing.T) {
	for _, next := range []memory.Strategy{memory.Adaptive, memory.Aggressive, memory.Unified} {
		r := stallARun(t, pagedRooms["Conservative"]...)
		r.beside(t, func() error { return r.Memory().SetStrategy(t.Context(), next) })
		r.Holds(r.x, filled(stalledBytes, 2))
	}
	r := stallARun(t, pagedRooms["Adaptive"]...)
	r.beside(t, func() error { return r.Memory().SetBudget(t.Context(), 512) })
	r.Holds(r.x, filled(stalledBytes, 2))
}

func TestClosingABufferDoesNotStopItsRun(t *testing.T) {
	r := stallARun(t, pagedRooms["Adaptive"]...)
	require.NoError(t, r.x.Close())
	r.source.release()
	require.NoError(t, <-r.result)
	assert.Zero(t, r.Stats().ByUsage[memory.State].Live)
}

func TestACancelledRunThatWritesStateGoesOnToItsEnd(t *testing.T) {
	r := stallARun(t, pagedRooms["Adaptive"]...)
	r.cancel()
	r.source.release()
	err := <-r.result
	require.ErrorIs(t, err, context.Canceled)
	require.NotErrorIs(t, err, pipeline.ErrPartlyRun)
	r.Holds(r.x, filled(stalledBytes, 2))
}

func TestAFailureThatNobodyWaitsForReachesTheNextReader(t *testing.T) {
	r, broken := stallARun(t, pagedRooms["Adaptive"]...), errors.New("the disk is gone")
	r.cancel()
	gone := make(chan struct{}) // a caller that is still there would get the error itself
	r.source.laterErr = func() error { <-gone; return broken }
	r.source.release()
	assert.ErrorIs(t, <-r.result, context.Canceled)
	close(gone)
	err := r.x.Read(t.Context(), 0, make([]byte, 4))
	require.ErrorIs(t, err, pipeline.ErrPartlyRun)
	require.ErrorIs(t, err, broken)
	require.NoError(t, r.x.Read(t.Context(), 0, make([]byte, 4)), "it is reported once")
}

func TestACancelledRunThatWritesOnlyItsOutputsStops(t *testing.T) {
	r, source := testrig.Open(t, pagedRooms["Adaptive"]...), new(heldSource)
	weights := r.New(16*stalledBytes, memory.BufferOptions{Source: source})
	p := r.Program(func(rec *pipeline.Recorder) {
		testrig.SplitMix(rec, addSource, weights, returned.Declare(rec, int(weights.Size()/4)))
	})
	source.hold(t)
	ctx, cancel := context.WithCancel(t.Context())
	go func() { <-source.reading; cancel(); source.release() }()
	require.ErrorIs(t, p.Run(ctx), context.Canceled)
	require.NoError(t, weights.Close())
	assert.EqualValues(t, 1, source.reads.Load())
}

func TestPlanningObeysItsContext(t *testing.T) {
	r := testrig.Open(t, scoria.WithBudget(64*units.KiB))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	x, parts := r.New(12*units.MiB, memory.BufferOptions{}), 0
	p := r.Program(func(rec *pipeline.Recorder) {
		rec.SplitRows(int(x.Size()/4), []int64{4}, func(rec *pipeline.Recorder, first, count int) {
			if parts++; first > 0 {
				cancel()
			}
			part := x.Range().Section(4*int64(first), 4*int64(count))
			testrig.Mix(rec, addOne, part, part)
		})
	})
	require.ErrorIs(t, p.Run(ctx), context.Canceled)
	assert.Less(t, parts, 100, "of hundreds")
	assert.Zero(t, r.Stats().Misses, "nothing ran")
}

// shortRun needs an arena, an input and an output, and checks its answer.
func shortRun(r *testrig.Rig) func(context.Context) error {
	p := r.Program(func(rec *pipeline.Recorder) { tripleAtShape(rec, pipeline.Shape{"n": 64}) })
	words, got := testrig.Words(4*64, 1), make([]uint32, 64)
	return func(ctx context.Context) error {
		return answer(p.Run(ctx, given.With(words), returned.Into(got)), got, tripled(words))
	}
}

// slowReads each return a call that reads from a source.
var slowReads = map[string]func(*testrig.Rig, *heldSource) func(context.Context) error{
	"a run": func(r *testrig.Rig, source *heldSource) func(context.Context) error {
		weights := r.New(stalledBytes, memory.BufferOptions{Source: source})
		p := r.Program(func(rec *pipeline.Recorder) { testrig.Mix(rec, addSource, weights, returned.Declare(rec, 64)) })
		return func(ctx context.Context) error { return p.Run(ctx) }
	},
	"WriteFrom": func(r *testrig.Rig, source *heldSource) func(context.Context) error {
		b := r.New(stalledBytes, memory.BufferOptions{})
		return func(ctx context.Context) error { return b.WriteFrom(ctx, 0, source, stalledBytes) }
	},
	"Read": func(r *testrig.Rig, source *heldSource) func(context.Context) error {
		b := r.New(stalledBytes, memory.BufferOptions{Source: source})
		return func(ctx context.Context) error { return b.Read(ctx, 0, make([]byte, stalledBytes)) }
	},
	"Preload": func(r *testrig.Rig, source *heldSource) func(context.Context) error {
		return r.New(stalledBytes, memory.BufferOptions{Source: source}).Preload
	},
}

func TestNobodyWaitsForAStrangersRead(t *testing.T) {
	for name, prepare := range slowReads {
		for _, strategy := range testrig.Spilling() {
			t.Run(fmt.Sprint(name, "/", strategy), func(t *testing.T) {
				r, source := testrig.Open(t, scoria.WithStrategy(strategy)), new(heldSource)
				read, short, done := prepare(r, source), shortRun(r), make(chan error, 1)
				source.hold(t)
				go func() { done <- read(t.Context()) }()
				<-source.reading
				require.NoError(t, short(t.Context()))
				r.Holds(r.From(filled(64, 7), memory.State), filled(64, 7))
				require.NoError(t, r.Memory().Trim(t.Context()))
				source.release()
				require.NoError(t, <-done)
			})
		}
	}
}

func TestNobodyWaitsForTheReadOfARunThatFillsTheBudget(t *testing.T) {
	for name, job := range map[string]func(*pipeline.Recorder, ops.Tensor) ops.Tensor{
		"with windows that stay": func(rec *pipeline.Recorder, w ops.Tensor) ops.Tensor { return ops.Sum(rec, w, 1) },
		"with its ring":          func(rec *pipeline.Recorder, w ops.Tensor) ops.Tensor { return ops.MatMul(rec, w, w) },
	} {
		t.Run(name, func(t *testing.T) {
			r, stall := testrig.Open(t, scoria.WithBudget(stalledBytes/2)), new(heldSource)
			var warm atomic.Bool
			weights := r.New(stalledBytes, memory.BufferOptions{Source: readerFunc(func() {
				if warm.Load() {
					_, _ = stall.ReadAt(nil, 0)
				}
			})})
			x := r.New(stalledBytes/8, memory.BufferOptions{})
			p := r.Program(func(rec *pipeline.Recorder) {
				y := job(rec, ops.NewTensor(weights, ops.F32, 256, 256))
				y.Into(rec, r.New(y.Range().Size, memory.BufferOptions{}))
			})
			require.NoError(t, p.Run(t.Context()))
			stall.hold(t)
			warm.Store(true)
			run := meanwhile(func() error { return p.Run(t.Context()) })
			<-stall.reading
			require.NoError(t, r.Mix(addOne, x, x))
			stall.release()
			require.NoError(t, run())
		})
	}
}

func TestNobodyWaitsForTheArenaOfARunThatWaitsForRoom(t *testing.T) {
	r, source := testrig.Open(t, scoria.WithBudget(3*stalledBytes/2)), new(heldSource)
	weights, sum := r.New(stalledBytes, memory.BufferOptions{Source: source}), r.New(256, memory.BufferOptions{})
	short, x := shortRun(r), r.New(stalledBytes, memory.BufferOptions{})
	large := r.Program(func(rec *pipeline.Recorder) {
		rec.Zero(memory.Placeholder(256, memory.Scratch, ""))
		testrig.Mix(rec, addOne, x, x)
	})
	source.hold(t)
	reading := meanwhile(func() error { return r.Mix(addSource, weights, sum) })
	<-source.reading
	waiting := meanwhile(func() error { return large.Run(t.Context()) })
	require.NoError(t, short(t.Context()))
	source.release()
	require.NoError(t, errors.Join(reading(), waiting()))
}

func TestAWriteOvertakesARunOnOtherBytesOfItsBuffer(t *testing.T) {
	r, source := testrig.Open(t, pagedRooms["Conservative"]...), new(heldSource)
	x, weights := r.New(2*stalledBytes, memory.BufferOptions{}), r.New(stalledBytes, memory.BufferOptions{Source: source})
	first, scratch := x.Range().Section(0, stalledBytes), r.New(stalledBytes, memory.BufferOptions{})
	p, done := r.Program(func(rec *pipeline.Recorder) {
		testrig.Mix(rec, addOne, first, first)
		testrig.Mix(rec, addSource, weights, scratch)
		testrig.Mix(rec, addOne, first, first)
	}), make(chan error, 1)
	source.hold(t)
	go func() { done <- p.Run(t.Context()) }()
	<-source.reading
	require.NoError(t, x.Write(t.Context(), stalledBytes, units.Cast[byte](filled(stalledBytes, 9))))
	source.release()
	require.NoError(t, <-done)
	r.Holds(x, slices.Concat(filled(stalledBytes, 2), filled(stalledBytes, 9)))
}

func TestAViewInPlaceIsWholeToOtherGoroutines(t *testing.T) {
	r := testrig.Open(t, scoria.WithStrategy(memory.Unified))
	x, read := r.New(8, memory.BufferOptions{}), make(chan error, 1)
	require.NoError(t, x.View(t.Context(), memory.ReadWrite, func(b []byte) error {
		words := units.Cast[uint32](b)
		words[0] = 5
		go func() { read <- holds(t.Context(), x, []uint32{5, 5}) }()
		time.Sleep(10 * time.Millisecond)
		words[1] = 5
		return holds(t.Context(), x, words) // the callback itself does not wait
	}))
	require.NoError(t, <-read)
}

// queueSpy notes the most submissions that a new one has found unfinished on its timeline.
type queueSpy struct{ deepest atomic.Int64 }

func (*queueSpy) WrapInstance(*vulkan.InstanceCalls) {}

func (s *queueSpy) WrapDevice(calls *vulkan.DeviceCalls) {
	driver, submitted := *calls, map[vulkan.Semaphore]uint64{}
	var device vulkan.Device
	var mu sync.Mutex
	calls.GetDeviceQueue = func(of vulkan.Device, family, index uint32, queue *vulkan.Queue) {
		device = of
		driver.GetDeviceQueue(of, family, index, queue)
	}
	calls.QueueSubmit = func(queue vulkan.Queue, count uint32, info *vulkan.SubmitInfo, fence vulkan.Fence) vulkan.Result {
		mu.Lock()
		defer mu.Unlock()
		timeline, reached := unsafe.Slice(info.PSignalSemaphores, info.SignalSemaphoreCount)[0], new(uint64)
		driver.GetSemaphoreCounterValue(device, timeline, reached)
		s.deepest.Store(max(s.deepest.Load(), int64(submitted[timeline]-*reached)))
		submitted[timeline]++
		return driver.QueueSubmit(queue, count, info, fence)
	}
}

const longSubmissions = 13

// longProgram adds 1 to x in each of its submissions, and has an arena.
func longProgram(r *testrig.Rig, x *memory.Buffer) *pipeline.Program {
	return r.Program(func(rec *pipeline.Recorder) {
		kernel := rec.Load(pipeline.Shader{Name: "mix", SPIRV: testkernels.Mix})
		rec.Zero(memory.Placeholder(256, memory.Scratch, ""))
		rec.Split(func(rec *pipeline.Recorder, limit pipeline.Limit) {
			for range longSubmissions {
				rec.Dispatch(kernel, pipeline.Items(int(x.Size()/4)).WithWork(limit.Work/4*3), addOne, x, x)
			}
		})
	})
}

func TestAShortRunFindsAtMostTwoSubmissionsOfALongOne(t *testing.T) {
	spy := new(queueSpy)
	r := testrig.Open(t, func(c *engine.Config) { c.Driver.Layer = spy })
	x := r.New(2*units.MiB, memory.BufferOptions{})
	long, short := longProgram(r, x), shortRun(r)
	require.Equal(t, longSubmissions, must(long.Plan()).Submissions)
	require.NoError(t, errors.Join(long.Run(t.Context()), short(t.Context())))
	spy.deepest.Store(0)
	pending := must(long.Start(t.Context()))
	for range 3 {
		require.NoError(t, short(t.Context()))
	}
	require.NoError(t, pending.Wait(t.Context()))
	assert.LessOrEqual(t, spy.deepest.Load(), int64(2))
	r.Holds(x, filled(x.Size(), 2*longSubmissions))
}

// BenchmarkShortRunBesideOthers gives a short run's time alone, beside a read of one second, and in submissions of a long run.
func BenchmarkShortRunBesideOthers(b *testing.B) {
	r, ctx := testrig.Around(b, openForBench(b)), b.Context()
	long, short := longProgram(r, r.New(15*units.MiB, memory.BufferOptions{})), shortRun(r)
	timed := func(call func(context.Context) error) time.Duration {
		start := clock.Now()
		require.NoError(b, call(ctx))
		return clock.Since(start)
	}
	runLong := func(ctx context.Context) error { return long.Run(ctx) }
	timed(runLong)
	timed(short)
	var alone, besideRead, behindLong, submission time.Duration
	for b.Loop() {
		alone, submission = alone+timed(short), submission+timed(runLong)/longSubmissions
		source, done := new(heldSource), make(chan error, 1)
		read := slowReads["a run"](r, source)
		source.hold(b)
		go func() { done <- read(ctx) }()
		<-source.reading
		time.AfterFunc(time.Second, source.release)
		besideRead += timed(short)
		require.NoError(b, <-done)
		pending := must(long.Start(ctx))
		time.Sleep(time.Millisecond) // so that the queue is as full as it gets
		behindLong += timed(short)
		require.NoError(b, pending.Wait(ctx))
	}
	b.ReportMetric(1e3*alone.Seconds()/float64(b.N), "alone-ms")
	b.ReportMetric(1e3*besideRead.Seconds()/float64(b.N), "beside-read-ms")
	b.ReportMetric(behindLong.Seconds()/submission.Seconds(), "submissions-waited")
}
