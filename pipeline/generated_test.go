package pipeline_test

import (
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/driver/simulate"
	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
	"github.com/scoria-gpu/scoria/internal/engine"
	"github.com/scoria-gpu/scoria/internal/exec/record"
	"github.com/scoria-gpu/scoria/internal/exec/run"
	"github.com/scoria-gpu/scoria/internal/kernel/ir"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/scoriatest"
)

// storing is the form of a kernel that writes its number to a word.
type storing int

func (n storing) Name() string { return fmt.Sprint("store ", int(n)) }

func (n storing) Build() *ir.Kernel {
	k := ir.NewKernel(1)
	k.Buffer(0).Store(ir.N(0), k.Word(int(n)))
	return k
}

func (n storing) in(word memory.View) func(*pipeline.Recorder) {
	return func(r *pipeline.Recorder) { (*record.Recorder)(r).DispatchForm(n, 1, 0, ir.Params{}, word) }
}

// smallCache is a device that keeps two generated kernels. Its queue holds work back, and objects if that loses a pipeline.
type smallCache struct {
	*testrig.Rig
	t      *testing.T
	word   *memory.Buffer
	driver pipelineCounter
}

// pipelineCounter stands before a simulated device.
type pipelineCounter struct {
	*simulate.Layer
	compiled, freed atomic.Int64
}

func (c *pipelineCounter) WrapDevice(calls *vulkan.DeviceCalls) {
	c.Layer.WrapDevice(calls)
	below := *calls
	calls.CreateComputePipelines = func(d vulkan.Device, cache vulkan.PipelineCache, n uint32, info *vulkan.ComputePipelineCreateInfo, a unsafe.Pointer, p *vulkan.Pipeline) vulkan.Result {
		c.compiled.Add(1)
		return below.CreateComputePipelines(d, cache, n, info, a, p)
	}
	calls.DestroyPipeline = func(d vulkan.Device, p vulkan.Pipeline, a unsafe.Pointer) {
		below.DestroyPipeline(d, p, a)
		c.freed.Add(1)
	}
}

func openSmallCache(t *testing.T, options ...scoria.Option) *smallCache {
	c := &smallCache{t: t}
	c.Rig = testrig.Open(t, append(options, scoriatest.Simulate(t, scoriatest.NVIDIA), func(s *engine.Config) {
		c.driver.Layer, s.Driver.Layer = s.Driver.Layer.(*simulate.Layer), &c.driver
	})...)
	c.word = c.New(4, memory.BufferOptions{})
	(*run.Engine)(c.Runtime()).Compiler().KeepGenerated(2)
	return c
}

func (c *smallCache) run(forms ...storing) {
	for _, n := range forms {
		require.NoError(c.t, c.Do(c.t.Context(), n.in(c.word)))
		c.Holds(c.word, []uint32{uint32(n)})
	}
}

// evict only records, so it neither compiles nor waits.
func (c *smallCache) evict() {
	for n := range storing(2) {
		_, err := c.Runtime().Summarize((1000 + n).in(c.word))
		require.NoError(c.t, err)
	}
}

// comesTo collects garbage until the driver has so many pipelines, and then some more, in case that frees too many.
func (c *smallCache) comesTo(pipelines int) {
	c.t.Helper()
	collect := func() int {
		runtime.GC()
		time.Sleep(time.Millisecond)
		return int(c.driver.compiled.Load() - c.driver.freed.Load())
	}
	for deadline := time.Now().Add(time.Minute); collect() > pipelines && time.Now().Before(deadline); {
	}
	collect()
	require.Equal(c.t, pipelines, collect())
}

func TestTheLeastRecentGeneratedKernelIsFreed(t *testing.T) {
	c := openSmallCache(t)
	c.run(1, 2, 1, 3)
	c.comesTo(2)
	c.run(1, 3)
	assert.EqualValues(t, 3, c.driver.compiled.Load())
	c.run(2, 4, 5, 6)
	assert.EqualValues(t, 7, c.driver.compiled.Load())
	c.comesTo(2)
}

func TestAProgramKeepsItsEvictedKernel(t *testing.T) {
	c := openSmallCache(t)
	p, err := c.Record(storing(7).in(c.word))
	require.NoError(t, err)
	for range 2 { // before it is planned, and after
		c.evict()
		c.comesTo(1)
		require.NoError(t, p.Run(t.Context()))
		c.Holds(c.word, []uint32{7})
	}
	c.run(7)
	assert.EqualValues(t, 1, c.driver.compiled.Load(), "an evicted kernel that is alive serves its form again")
	require.NoError(t, p.Close())
	c.evict()
	c.comesTo(0)
}

func TestARunInFlightKeepsItsEvictedKernel(t *testing.T) {
	c := openSmallCache(t)
	for n, closes := range []bool{true, false} {
		p, err := c.Record(storing(n).in(c.word))
		require.NoError(t, err)
		require.NoError(t, testrig.Started(p.Start(t.Context())))
		if closes {
			require.NoError(t, p.Close())
		}
		c.evict()
		c.comesTo(1)
		require.Positive(t, c.driver.Counts().HeldSubmits)
		c.Holds(c.word, []uint32{uint32(n)})
		require.NoError(t, c.Do(t.Context(), func(r *pipeline.Recorder) { r.Zero(c.word) })) // which finds that the run is over
		c.comesTo(0)
	}
}

func TestDroppedProgramsGiveUpTheirKernels(t *testing.T) {
	for _, strategy := range []memory.Strategy{memory.Adaptive, memory.Conservative} {
		c := openSmallCache(t, scoria.WithStrategy(strategy))
		for n := range storing(4) {
			p, err := c.Record(func(r *pipeline.Recorder) { n.in(counted.Declare(r, 1))(r) })
			require.NoError(t, err)
			if got := make([]uint32, 1); n%2 == 1 {
				require.NoError(t, p.Run(t.Context(), counted.Into(got)))
				assert.EqualValues(t, n, got[0])
			}
		}
		c.evict()
		c.comesTo(0)
		assert.Zero(t, c.Stats().SizeByUsage[memory.Activations])
	}
}

func TestGeneratedKernelsComeAndGoUnderConcurrentCallers(t *testing.T) {
	c := openSmallCache(t)
	var all sync.WaitGroup
	for caller := range storing(4) {
		all.Go(func() {
			for i := range storing(6) {
				n, got := (caller+i)%5, make([]uint32, 1)
				assert.NoError(t, c.Do(t.Context(), func(r *pipeline.Recorder) { n.in(counted.Declare(r, 1))(r) }, counted.Into(got)))
				assert.EqualValues(t, n, got[0])
				runtime.GC()
			}
		})
	}
	all.Wait()
}
