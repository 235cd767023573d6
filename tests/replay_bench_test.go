package tests

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/clock"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/driver"
	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/testing/testkernels"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/ops"
	"github.com/scoria-gpu/scoria/pipeline"
)

// A step of these benchmarks adds one to the words of a cell, in one workgroup.
const cellBytes = 256

var increment = testkernels.MixParams{Keep: 1, Add: 1}

// rawChain is a prerecorded command buffer of dependent steps, with nothing above the driver.
func rawChain(b *testing.B, steps int) func() error {
	device, _, err := driver.Open(hal.Config{})
	closeAfter(b, device, err)
	block, err := device.Allocate(hal.DeviceLocal, cellBytes)
	require.NoError(b, err)
	b.Cleanup(block.Free)
	kernel, err := device.NewPipeline(hal.PipelineSpec{
		Code: units.Cast[uint32]([]byte(string(testkernels.Mix))), Entry: "main", Slots: []hal.Slot{{Binding: 0, Kind: hal.StorageBuffer, Count: 1}, {Binding: 1, Kind: hal.StorageBuffer, Count: 1}}, PushBytes: 12,
	})
	require.NoError(b, err)
	b.Cleanup(kernel.Free)
	commands, err := device.NewCommands(hal.Compute)
	require.NoError(b, err)
	b.Cleanup(commands.Free)
	require.NoError(b, commands.Begin(slices.Repeat([]hal.Pipeline{kernel}, steps)...))
	cell, push := hal.Region{Block: block, Size: cellBytes}, []uint32{increment.Keep, increment.Scale, increment.Add}
	for i := range steps {
		if i > 0 {
			commands.Barrier()
		}
		commands.Dispatch(kernel, []hal.Descriptor{{Region: cell}, {Region: cell}}, units.Cast[byte](push), [3]uint32{1, 1, 1})
	}
	require.NoError(b, commands.End())
	return func() error {
		done, err := device.Submit(commands, hal.Stamp{})
		if err != nil {
			return err
		}
		return device.Wait(b.Context(), done)
	}
}

// chain spreads steps over cells: one makes them dependent, and as many as steps independent. It checks its sums in the end.
func chain(b *testing.B, device *scoria.Device, steps, cells int) func() error {
	buffer, err := scoria.New[uint32](device, cells*cellBytes/4)
	closeAfter(b, buffer, err)
	p, err := device.Record(func(r *pipeline.Recorder) {
		for i := range steps {
			cell := buffer.Range().Section(int64(i%cells)*cellBytes, cellBytes)
			testrig.Mix(r, increment, cell, cell)
		}
	})
	closeAfter(b, p, err)
	runs := 0
	b.Cleanup(func() {
		require.NoError(b, buffer.View(context.Background(), memory.ReadOnly, func(words []uint32) error {
			require.EqualValues(b, runs*steps/cells, words[len(words)-1])
			return nil
		}))
	})
	return func() error {
		runs++
		return p.Run(b.Context())
	}
}

func BenchmarkOneStep(b *testing.B) {
	seconds := medianSeconds(b, rawChain(b, 1), chain(b, openForBench(b), 1, 1))
	b.ReportMetric(1e6*seconds[0], "raw-µs")
	b.ReportMetric(1e6*seconds[1], "replay-µs")
	b.ReportMetric(seconds[1]/seconds[0], "replay/raw")
}

func BenchmarkThousandSteps(b *testing.B) {
	const steps = 1000
	device := openForBench(b)
	seconds := medianSeconds(b, rawChain(b, steps), chain(b, device, steps, 1), chain(b, device, steps, steps))
	b.ReportMetric(1e3*seconds[0], "raw-ms")
	b.ReportMetric(seconds[1]/seconds[0], "dependent/raw")
	b.ReportMetric(seconds[2]/seconds[1], "independent/dependent")
}

// BenchmarkSecondProcess starts this test binary twice on one empty cache, with the drivers' own caches off.
func BenchmarkSecondProcess(b *testing.B) {
	var total [2]time.Duration
	var pipelines [2]int
	for b.Loop() {
		environment := append(os.Environ(), "SCORIA_CACHE_DIR="+b.TempDir(), childVariable+"=1",
			"MESA_SHADER_CACHE_DISABLE=true", "__GL_SHADER_DISK_CACHE=0", "AMD_VK_USE_PIPELINE_CACHE=false")
		for i := range total {
			child := exec.CommandContext(b.Context(), os.Args[0], "-test.run=^TestTenProductsAreCompiled$")
			child.Env = environment
			var noise strings.Builder // some drivers print warnings
			child.Stderr = &noise
			output, err := child.Output()
			require.NoError(b, err, "%s%s", output, &noise)
			var ready time.Duration
			_, err = fmt.Sscanf(string(output), readyFormat, &pipelines[i], &ready)
			require.NoError(b, err, "%s", output)
			total[i] += ready
		}
	}
	b.ReportMetric(float64(pipelines[0]), "first-pipelines")
	b.ReportMetric(float64(pipelines[1]), "second-pipelines")
	b.ReportMetric(1e3*total[0].Seconds()/float64(b.N), "first-ms")
	b.ReportMetric(1e3*total[1].Seconds()/float64(b.N), "second-ms")
	b.ReportMetric(total[0].Seconds()/total[1].Seconds(), "first/second")
}

const childVariable, readyFormat = "SCORIA_TEST_CHILD", "%d pipelines ready after %d ns\n"

func TestTenProductsAreCompiled(t *testing.T) {
	if os.Getenv(childVariable) == "" {
		t.Skip("this is the child of BenchmarkSecondProcess")
	}
	device, err := scoria.Open()
	require.NoError(t, err)
	start := clock.Now()
	profiler, err := device.Runtime().StartProfiler()
	require.NoError(t, err)
	factor := func(dtype ops.DType, bytes int64, transposed bool) ops.Tensor {
		const side = 1024
		x := ops.NewTensor(memory.Placeholder(side*side*bytes, memory.State, ""), dtype, side, side)
		if transposed {
			return x.T()
		}
		return x
	}
	_, err = device.Record(func(r *pipeline.Recorder) {
		for i := range 10 {
			dtype, bytes := []ops.DType{ops.F32, ops.F16, ops.BF16}[i/4], []int64{4, 2, 2}[i/4]
			ops.MatMul(r, factor(dtype, bytes, i&1 != 0), factor(dtype, bytes, i&2 != 0))
		}
	})
	ready := clock.Since(start)
	require.NoError(t, err)
	profile, err := profiler.Stop(t.Context())
	require.NoError(t, err)
	compiled := 0
	for _, s := range profile.Spans {
		if strings.HasPrefix(s.Name, "compile matmul") {
			compiled++
		}
	}
	// How many depends on the device: products may share a pipeline, need a second, or pass over some that spill.
	require.Positive(t, compiled)
	require.NoError(t, device.Close())
	fmt.Printf(readyFormat, compiled, ready)
}
