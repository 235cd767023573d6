package tests

import (
	"os"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/testing/share"
	"github.com/scoria-gpu/scoria/internal/testing/soak"
	"github.com/scoria-gpu/scoria/internal/testing/testkernels"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/scoriatest"
)

// growingJob does n of something, and checks the result.
type growingJob struct {
	name    string
	usual   int
	options []scoria.Option
	run     func(tb testing.TB, r *testrig.Rig, n int)
}

var growingJobs = []growingJob{
	{name: "dependent steps", usual: 10_000, run: countInSteps},
	{name: "paged steps", usual: 10_000, run: countInSteps, options: []scoria.Option{scoria.WithStrategy(memory.Conservative)}},
	{name: "temporaries alive at once", usual: 10_000, run: gatherTemporaries},
	{name: "windows on one buffer", usual: 10_000, run: manyWindows},
	{name: "arguments and outputs", usual: 5000, run: manyArguments},
	{name: "buffers", usual: 10_000, run: manyBuffers},
	{name: "spilled buffers", usual: 10_000, run: manyBuffers, options: []scoria.Option{scoria.WithBudget(32 * units.KiB)}},
	{name: "programs", usual: 1000, run: manyPrograms},
	{name: "requests", usual: 2000, run: manyRequests},
	{name: "rows", usual: 100_000, run: manyRows, options: []scoria.Option{scoria.WithBudget(256 * units.KiB)}},
}

// countInSteps adds a Binding to one of two counters by turns.
func countInSteps(tb testing.TB, r *testrig.Rig, n int) {
	counters := [2]*memory.Buffer{r.New(4, memory.BufferOptions{}), r.New(4, memory.BufferOptions{})}
	one := pipeline.NewBinding[uint32]("one")
	require.NoError(tb, r.Do(tb.Context(), func(rec *pipeline.Recorder) {
		for i := range n {
			testrig.Mix(rec, testkernels.MixParams{Keep: 1, Scale: 1}, one, counters[i%2])
		}
	}, one.With(1)))
	r.Holds(counters[1], []uint32{uint32(n / 2)})
}

// gatherTemporaries is hard on the planner: long lifetimes, writes from the end of a buffer to its start, and whole reads of it.
func gatherTemporaries(tb testing.TB, r *testrig.Rig, n int) {
	count := int64(n / 4)
	all, first := r.New(4*count, memory.BufferOptions{}), r.New(4, memory.BufferOptions{})
	require.NoError(tb, r.Do(tb.Context(), func(rec *pipeline.Recorder) {
		var temporaries []*memory.Buffer
		for i := range count {
			temporaries = append(temporaries, memory.Placeholder(4, memory.Scratch, ""))
			testrig.Mix(rec, testkernels.MixParams{Add: uint32(i)}, first, temporaries[i])
		}
		for i, temporary := range slices.Backward(temporaries) {
			rec.Copy(all.Range().Section(4*int64(i), 4), temporary)
		}
		for range count {
			sink := memory.Placeholder(4, memory.Scratch, "")
			rec.Zero(sink)
			testrig.Mix(rec, addOne, all, sink)
		}
	}))
	r.Holds(all.Range().Section(4*count-8, 8), []uint32{uint32(count - 2), uint32(count - 1)})
}

func manyWindows(tb testing.TB, r *testrig.Rig, n int) {
	large := r.New(256*int64(n), memory.BufferOptions{})
	require.NoError(tb, r.Memory().SetBudget(tb.Context(), large.Size()/4*3))
	require.NoError(tb, r.Do(tb.Context(), func(rec *pipeline.Recorder) {
		for at := int64(0); at < large.Size(); at += 256 {
			testrig.Mix(rec, addOne, large.Range().Section(at, 256), large.Range().Section(at, 256))
		}
	}))
	r.Holds(large, slices.Repeat([]uint32{1}, 64*n))
}

func manyArguments(tb testing.TB, r *testrig.Rig, n int) {
	var args []pipeline.Arg
	got := make([]uint32, n)
	p := r.Program(func(rec *pipeline.Recorder) {
		for i := range n {
			in, out := memory.Placeholder(4, memory.State, ""), pipeline.NewOutput[uint32]("")
			rec.Copy(out.Declare(rec, 1), in)
			args = append(args, pipeline.Bind(in, r.From([]uint32{uint32(i)}, memory.State)), out.Into(got[i:][:1]))
		}
	})
	require.NoError(tb, p.Run(tb.Context(), args...))
	assert.EqualValues(tb, n-1, got[n-1])
}

func manyBuffers(tb testing.TB, r *testrig.Rig, n int) {
	buffers, last := make([]*memory.Buffer, n), r.New(4, memory.BufferOptions{})
	for i := range buffers {
		buffers[i] = must(scoria.From(r.Device, []uint32{uint32(i)})).Range().Buffer
	}
	require.NoError(tb, r.Do(tb.Context(), func(rec *pipeline.Recorder) {
		for _, b := range buffers {
			rec.Copy(last, b)
		}
	}))
	for _, b := range buffers {
		require.NoError(tb, b.Close())
	}
	r.Holds(last, []uint32{uint32(n - 1)})
}

func manyPrograms(tb testing.TB, r *testrig.Rig, n int) {
	counter, programs := r.New(4, memory.BufferOptions{}), make([]*pipeline.Program, n)
	for i := range programs {
		programs[i] = must(r.Record(func(rec *pipeline.Recorder) {
			temporary := memory.Placeholder(4, memory.Scratch, "")
			rec.Zero(temporary)
			testrig.Mix(rec, addOne, temporary, counter)
		}))
		must(programs[i].Start(tb.Context()))
	}
	for _, p := range programs {
		require.NoError(tb, p.Close())
	}
	r.Holds(counter, []uint32{uint32(n)})
}

func manyRequests(tb testing.TB, r *testrig.Rig, n int) {
	f := must(r.Prepare(tb.Context(), tripleAtShape, pipeline.FunctionOptions{MaxPrograms: 8}))
	for i := range n {
		require.NoError(tb, ask(tb.Context(), f, 1+i*i%31, i))
	}
	require.NoError(tb, f.Close())
}

func manyRows(tb testing.TB, r *testrig.Rig, n int) {
	words, got := testrig.Words(16*int64(n), 0), make([]uint32, 4*n)
	stream := must(r.Runtime().NewStream(pipeline.RowsOf(words, 4), pipeline.StreamOptions{}))
	pass := stream.NewPass(16, func(r *pipeline.Recorder, c pipeline.Chunk) { testrig.Mix(r, triple, c.Input, c.Output) })
	require.NoError(tb, answer(pass.Run(tb.Context(), pipeline.SliceWriter(got)), got, tripled(words)))
	require.NoError(tb, stream.Close())
}

// TestGrowth compares counts. BenchmarkGrowth compares times.
func TestGrowth(t *testing.T) {
	share.To(t, share.LavapipeConda)
	t.Setenv("SCORIA_TEST_VALIDATION", "off") // its own costs are not linear
	for _, job := range growingJobs {
		t.Run(job.name, func(t *testing.T) {
			cost := func(n int) map[string]float64 {
				r := testrig.Open(t, append([]scoria.Option{scoriatest.Simulate(t, scoriatest.IntelIntegrated)}, job.options...)...)
				var before, after runtime.MemStats
				runtime.ReadMemStats(&before)
				job.run(t, r, n)
				runtime.ReadMemStats(&after)
				stats := r.Stats()
				return map[string]float64{
					"bytes allocated in Go": float64(after.TotalAlloc - before.TotalAlloc), "peak on the device": float64(stats.PeakDeviceBytes),
					"bytes moved": float64(stats.UploadedBytes + stats.DownloadedBytes),
					// The least that a job needs would make a ratio meaningless.
					"submissions": float64(r.Layer.Counts().ComputeSubmits + 10), "driver allocations": float64(stats.DriverAllocations + 10),
				}
			}
			n := soak.Pick(job.usual/50, job.usual)
			usual, tenfold := cost(n), cost(10*n)
			for what := range usual {
				assert.LessOrEqual(t, tenfold[what], 13*usual[what], what) // slices and maps grow in steps
			}
		})
	}
}

// BenchmarkGrowth reports the time of ten times a job over ten times its own, which is 1 if it is linear.
func BenchmarkGrowth(b *testing.B) {
	b.Setenv("SCORIA_TEST_VALIDATION", "off")
	for _, job := range growingJobs {
		b.Run(job.name, func(b *testing.B) {
			seconds := func(n int) float64 {
				r, start := testrig.Open(b, job.options...), b.Elapsed()
				job.run(b, r, n)
				return (b.Elapsed() - start).Seconds()
			}
			var usual, tenfold float64
			for b.Loop() {
				usual, tenfold = usual+seconds(job.usual), tenfold+seconds(10*job.usual)
			}
			b.ReportMetric(tenfold/usual/10, "×linear")
		})
	}
}

func TestALongPagedProgramNeedsFewDriverObjects(t *testing.T) {
	t.Setenv("SCORIA_TEST_VALIDATION", "off")
	// The least pinned limit has room for the Bindings of some 400 submissions.
	for _, steps := range []int{600, 1200} {
		r := testrig.Open(t, scoriatest.Simulate(t, scoriatest.NVIDIA), scoria.WithStrategy(memory.Conservative), scoria.WithPinnedLimit(units.MiB))
		countInSteps(t, r, steps)
		assert.Less(t, r.Layer.Counts().LiveObjects, 4*600)
	}
}

func TestMoreStepsThanLavapipeCanHoldEncoded(t *testing.T) {
	share.To(t, share.LavapipeConda)
	t.Setenv("SCORIA_TEST_VALIDATION", "off")
	countInSteps(t, testrig.Open(t), 70_000)
}

// residentBytes is what the process holds of RAM once Go has given back all it can, or zero where /proc does not tell.
func residentBytes() int64 {
	debug.FreeOSMemory()
	status, _ := os.ReadFile("/proc/self/status")
	return statusBytes(status, "VmRSS")
}

func statusBytes(status []byte, field string) int64 {
	match := regexp.MustCompile(field + `:\s*(\d+) kB`).FindSubmatch(status)
	if match == nil {
		return 0
	}
	return must(strconv.ParseInt(string(match[1]), 10, 64)) * units.KiB
}

func TestReplaysStayFlatInMemoryAndHandles(t *testing.T) {
	t.Setenv("SCORIA_TEST_VALIDATION", "off")
	r, replays := testrig.Open(t, scoriatest.Simulate(t, scoriatest.NVIDIA)), soak.Pick(2000, 1_000_000)
	counter, value := r.New(4, memory.BufferOptions{}), pipeline.NewBinding[uint32]("value")
	p := r.Program(func(rec *pipeline.Recorder) {
		testrig.Mix(rec, testkernels.MixParams{Keep: 1, Scale: 1}, given.Declare(rec, 1), counter)
		testrig.Mix(rec, triple, value, returned.Declare(rec, 1))
	})
	one, got := []uint32{1}, make([]uint32, 1)
	replay := func(count int) (resident int64, objects int) {
		for i := range uint32(count) {
			run, err := p.Start(t.Context(), value.With(i), given.With(one), returned.Into(got))
			if i%8 < 6 { // most runs overlap
				run.Discard()
			} else if err == nil {
				err = answer(run.Wait(t.Context()), got, []uint32{3 * i})
			}
			if err != nil {
				t.Fatalf("replay %d: %v", i, err)
			}
		}
		return residentBytes(), r.Layer.Counts().LiveObjects
	}
	warmResident, warmObjects := replay(replays / 10)
	resident, objects := replay(replays - replays/10)
	t.Logf("%d replays: from %s and %d objects to %s and %d", replays, units.Format(warmResident), warmObjects, units.Format(resident), objects)
	assert.Equal(t, warmObjects, objects)
	assert.LessOrEqual(t, resident, warmResident+4*units.MiB)
	r.Holds(counter, []uint32{uint32(replays)})
}
