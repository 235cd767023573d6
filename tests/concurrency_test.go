package tests

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
	"github.com/scoria-gpu/scoria/internal/testing/seed"
	"github.com/scoria-gpu/scoria/internal/testing/soak"
	"github.com/scoria-gpu/scoria/internal/testing/testkernels"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/scoriatest"
	"github.com/scoria-gpu/scoria/vk"
)

const (
	workers      = 32
	workerBudget = units.MiB
)

// crowd is what the goroutines on one device share.
type crowd struct {
	*scoria.Device
	program  *pipeline.Program
	function *pipeline.Function
	weights  *memory.Buffer
	words    []uint32
	seed     uint64
}

func newCrowd(t *testing.T, device *scoria.Device) *crowd {
	program, err := device.Record(func(r *pipeline.Recorder) { tripleAtShape(r, pipeline.Shape{"n": 64}) })
	require.NoError(t, err)
	function, err := device.Prepare(t.Context(), tripleAtShape, pipeline.FunctionOptions{MaxPrograms: 2})
	require.NoError(t, err)
	words := testrig.Words(workerBudget/2, 0)
	weights := must(scoria.From(device, words, scoria.WithUsage(memory.Weights))).Range().Buffer
	t.Cleanup(func() { assert.NoError(t, weights.Close()) })
	return &crowd{device, program, function, weights, words, seed.Of(t)}
}

// chores check their answers, which depend on a seed that no other goroutine has.
var chores = []func(c *crowd, ctx context.Context, seed int) error{
	func(c *crowd, ctx context.Context, seed int) error { // replay
		words, got := testrig.Words(4*64, seed), make([]uint32, 64)
		return answer(c.program.Run(ctx, given.With(words), returned.Into(got)), got, tripled(words))
	},
	func(c *crowd, ctx context.Context, seed int) error { return ask(ctx, c.function, 1+seed%5, seed) },
	func(c *crowd, ctx context.Context, seed int) (err error) { // allocate, more in all than the budget
		words := testrig.Words(int64(1+seed%128)*units.KiB, seed)
		b, err := c.Memory().NewBuffer(4*int64(len(words)), memory.BufferOptions{})
		defer func() { err = errors.Join(err, b.Close()) }()
		return inOrder(
			func() error { return err },
			func() error { return holds(ctx, b, make([]uint32, len(words))) },
			func() error { return b.Write(ctx, 0, units.Cast[byte](words)) },
			func() error { return c.Do(ctx, func(r *pipeline.Recorder) { testrig.SplitMix(r, triple, b, b) }) },
			func() error { return holds(ctx, b, tripled(words)) },
		)
	},
	func(c *crowd, ctx context.Context, seed int) error { // compile: a constant that the shader ignores makes another kernel
		words, got := testrig.Words(16, seed), make([]uint32, 4)
		return answer(c.Do(ctx, func(r *pipeline.Recorder) {
			kernel := r.Load(pipeline.Shader{SPIRV: testkernels.Mix, Constants: map[uint32]uint32{0: uint32(seed % 8)}})
			r.Dispatch(kernel, pipeline.Items(4), triple, given.Declare(r, 4), returned.Declare(r, 4))
		}, given.With(words), returned.Into(got)), got, tripled(words))
	},
	func(c *crowd, ctx context.Context, _ int) error { return streamRows(ctx, &trial{Device: c.Device}) },
	func(c *crowd, ctx context.Context, _ int) error { return transfer(ctx, &trial{Device: c.Device}) },
	func(c *crowd, ctx context.Context, seed int) error { // page through weights that others read and view too
		got, first := make([]uint32, 64), 64*(seed%64)
		if seed%4 == 0 {
			return c.weights.View(ctx, memory.ReadOnly, func(b []byte) error { return answer(nil, units.Cast[uint32](b), c.words) })
		}
		return answer(c.Do(ctx, func(r *pipeline.Recorder) {
			all := memory.Placeholder(c.weights.Size(), memory.Activations, "")
			testrig.SplitMix(r, triple, c.weights, all)
			r.Copy(returned.Declare(r, 64), all.Range().Section(4*int64(first), 256))
		}, returned.Into(got)), got, tripled(c.words[first:][:64]))
	},
	func(c *crowd, ctx context.Context, _ int) error { return c.Memory().Trim(ctx) },
	func(c *crowd, ctx context.Context, seed int) error {
		return c.Memory().SetBudget(ctx, workerBudget>>(seed%2))
	},
}

// work does random chores, a quarter of them cancelled at a random moment, until it has done some number or one fails.
func (c *crowd) work(ctx context.Context, worker, count int) error {
	random := rand.New(rand.NewPCG(c.seed, uint64(worker)))
	for i := range count {
		ctx, cancel := context.WithCancel(ctx)
		if random.IntN(4) == 0 {
			time.AfterFunc(time.Duration(random.IntN(2000))*time.Microsecond, cancel)
		}
		chore := random.IntN(len(chores))
		err := chores[chore](c, ctx, i*workers+worker)
		cancelled := ctx.Err() != nil && errors.Is(err, context.Canceled)
		if cancel(); err != nil && !cancelled {
			return fmt.Errorf("worker %d, chore %d: %w", worker, chore, err)
		}
	}
	return nil
}

func TestConcurrentUseOfOneDevice(t *testing.T) {
	strategies := soak.Pick(testrig.Spilling()[:1], testrig.Spilling())
	testrig.Each(t, strategies, workerBudget, func(t *testing.T, r *testrig.Rig) {
		c := newCrowd(t, r.Device)
		var all sync.WaitGroup
		for worker := range workers {
			all.Go(func() { assert.NoError(t, c.work(t.Context(), worker, soak.Pick(6, 100))) })
		}
		all.Wait()
	})
}

// endAmidWork ends a device at its nth submission, and checks that every goroutine comes back with an error.
func endAmidWork(t *testing.T, n int64, end func(*testrig.Rig) vulkan.Result, want error) *testrig.Rig {
	r := testrig.Open(t, scoriatest.Simulate(t, scoriatest.NVIDIA), scoria.WithBudget(workerBudget))
	c := newCrowd(t, r.Device)
	var submissions atomic.Int64
	r.Layer.FailCalls(func(call string) vulkan.Result {
		if call == "vkQueueSubmit" && submissions.Add(1) == n {
			return end(r)
		}
		return vulkan.Success
	})
	var all sync.WaitGroup
	for worker := range workers {
		all.Go(func() {
			err := c.work(t.Context(), worker, 1<<30)
			assert.ErrorIs(t, err, want)
			assert.NotErrorIs(t, err, errWrongAnswer)
		})
	}
	all.Wait()
	assert.ErrorIs(t, r.Err(), want)
	assert.NoError(t, c.weights.Close())
	return r
}

func TestConcurrentCallersLearnOfALostDevice(t *testing.T) {
	for round := range int64(soak.Pick(2, 40)) {
		r := endAmidWork(t, 1+17*round, func(*testrig.Rig) vulkan.Result { return vulkan.ErrorDeviceLost }, vk.ErrDeviceLost)
		require.False(t, leaked(r.Close()))
		require.Zero(t, r.Layer.Counts().LiveObjects)
	}
	require.NoError(t, newCrowd(t, testrig.Open(t).Device).work(t.Context(), 0, 10), "opening again works")
}

func TestConcurrentCallersSurviveClose(t *testing.T) {
	for round := range int64(soak.Pick(2, 40)) {
		var closers sync.WaitGroup
		r := endAmidWork(t, 1+17*round, func(r *testrig.Rig) vulkan.Result {
			for range 2 {
				closers.Go(func() {
					err := r.Close()
					for strings.Contains(fmt.Sprint(err), "inside View") {
						runtime.Gosched()
						err = r.Close()
					}
					if err != nil { // the workers had buffers open
						assert.ErrorAs(t, err, new(*memory.LeakError))
					}
				})
			}
			return vulkan.Success
		}, memory.ErrClosed)
		closers.Wait()
		require.NoError(t, r.Close())
		require.Zero(t, r.Layer.Counts().LiveObjects)
	}
}

func TestConcurrentCloseStopsAStream(t *testing.T) {
	r, words := testrig.Open(t), testrig.Words(16*units.KiB, 0)
	for round := range soak.Pick(20, 500) {
		stream := must(r.Runtime().NewStream(pipeline.RowsOf(words, 64), pipeline.StreamOptions{MaxChunkRows: 4}))
		pass := stream.NewPass(256, func(r *pipeline.Recorder, c pipeline.Chunk) { testrig.Mix(r, triple, c.Input, c.Output) })
		var closer sync.WaitGroup
		closer.Go(func() {
			time.Sleep(time.Duration(round%20) * 100 * time.Microsecond)
			assert.NoError(t, stream.Close())
		})
		got := make([]uint32, len(words))
		if err := answer(pass.Run(t.Context(), pipeline.SliceWriter(got)), got, tripled(words)); err != nil {
			require.ErrorIs(t, err, memory.ErrClosed)
		}
		closer.Wait()
		require.Zero(t, r.Stats().Buffers)
	}
}
