package pipeline_test

import (
	"context"
	"errors"
	"math"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
	"github.com/scoria-gpu/scoria/internal/testing/testkernels"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/scoriatest"
)

var (
	countDown = testkernels.MixParams{Keep: 1, Add: math.MaxUint32}
	countUp   = testkernels.MixParams{Keep: 1, Add: 1}
	assign    = testkernels.MixParams{Scale: 1}

	wanted  = pipeline.NewBinding[uint32]("wanted")
	counted = pipeline.NewOutput[uint32]("counted")
)

// countingLoop records a loop that adds the iterations that it makes to a word. Work is declared for each.
func countingLoop(r *pipeline.Recorder, most int, work int64, total memory.View) {
	left := temporary(4)
	testrig.Mix(r, assign, wanted, left)
	r.While(left, most, func(r *pipeline.Recorder) {
		testrig.Mix(r, countDown, left, left)
		r.Dispatch(r.Load(pipeline.Shader{Name: "mix", SPIRV: testkernels.Mix}), pipeline.Items(1).WithWork(work), countUp, total, total)
	})
}

func counter(r *testrig.Rig, most int, work int64) *pipeline.Program {
	return r.Program(func(rec *pipeline.Recorder) {
		total := counted.Declare(rec, 1)
		rec.Zero(total)
		countingLoop(rec, most, work, total)
	})
}

// count returns the iterations of a counter, and its submissions.
func count(t *testing.T, r *testrig.Rig, p *pipeline.Program, iterations uint32) (made, submissions int) {
	before, got := r.Runtime().Stats().Submissions, []uint32{0xbad}
	assert.NoError(t, p.Run(t.Context(), wanted.With(iterations), counted.Into(got)))
	return int(got[0]), int(r.Runtime().Stats().Submissions - before)
}

func TestALoopEndsOnItsConditionOrItsBound(t *testing.T) {
	testrig.Each(t, testrig.Strategies(units.MiB), 0, func(t *testing.T, r *testrig.Rig) {
		// The work makes a batch of four iterations, or on a discrete card of 32.
		for _, most := range []int{1, 3, 8, 39} {
			p := counter(r, most, 4.5e8)
			for _, iterations := range []int{0, 1, most - 1, most, most + 1} {
				made, _ := count(t, r, p, uint32(iterations))
				assert.Equal(t, min(iterations, most), made, "%d of at most %d", iterations, most)
			}
		}
	})
}

func TestManyIterationsShareASubmission(t *testing.T) {
	r := testrig.Open(t, scoriatest.Simulate(t, scoriatest.NVIDIA))
	p, calls := counter(r, math.MaxInt, 0), countCalls(r, "vkQueueSubmit")
	made, submissions := count(t, r, p, 2000)
	assert.Equal(t, 2000, made)
	assert.LessOrEqual(t, submissions, 30)
	assert.EqualValues(t, submissions, calls.Load())

	made, submissions = count(t, r, counter(r, 50, 0), 20)
	assert.Equal(t, []int{20, 1}, []int{made, submissions}, "a loop that is short as a whole")
}

func TestAnInnerLoopSharesSubmissionsToo(t *testing.T) {
	r := testrig.Open(t)
	for most, mostSubmissions := range map[int]int{5: 12, 1000: 4 * 30} {
		p := r.Program(func(rec *pipeline.Recorder) {
			total, left := counted.Declare(rec, 1), temporary(4)
			rec.Zero(total)
			testrig.Mix(rec, testkernels.MixParams{Add: 20}, wanted, left)
			rec.While(left, 1000, func(rec *pipeline.Recorder) {
				countingLoop(rec, most, 0, total)
				testrig.Mix(rec, countDown, left, left)
			})
		})
		made, submissions := count(t, r, p, 60)
		assert.Equal(t, 20*min(most, 60), made)
		assert.LessOrEqual(t, submissions, mostSubmissions)
	}
}

func TestLongIterationsKeepSubmissionsShort(t *testing.T) {
	r := testrig.Open(t, scoriatest.Simulate(t, scoriatest.NVIDIA))
	for _, work := range []int64{200e9, 300e9} { // within one submission, and more than that
		made, submissions := count(t, r, counter(r, 100, work), 10)
		assert.Equal(t, 10, made)
		assert.GreaterOrEqual(t, submissions, 10)
	}
}

func TestAConditionHoldsIfAnyOfItsBytesIsSet(t *testing.T) {
	testrig.Each(t, []memory.Strategy{memory.Adaptive, memory.Conservative}, 0, func(t *testing.T, r *testrig.Rig) {
		flags, taken := r.New(275, memory.BufferOptions{}), r.New(4, memory.BufferOptions{})
		for _, c := range []struct{ offset, size int64 }{{0, 1}, {274, 1}, {258, 2}, {264, 8}, {263, 8}} {
			p := r.Program(func(rec *pipeline.Recorder) {
				rec.If(flags.Range().Section(c.offset, c.size),
					func(rec *pipeline.Recorder) { testrig.Mix(rec, testkernels.MixParams{Add: 1}, taken, taken) },
					func(rec *pipeline.Recorder) { rec.Zero(taken) })
			})
			for _, last := range []byte{0x80, 0} {
				bytes := slices.Repeat([]byte{0xff}, 275)
				clear(bytes[c.offset:][:c.size])
				bytes[c.offset+c.size-1] = last
				require.NoError(t, flags.Write(t.Context(), 0, bytes))
				require.NoError(t, p.Run(t.Context()))
				r.Holds(taken, []uint32{uint32(last >> 7)})
			}
		}
	})
}

func TestABodyCopiesAnyBytes(t *testing.T) {
	r := testrig.Open(t, scoriatest.Simulate(t, scoriatest.Minimal))
	const size = 1003
	from := units.Cast[byte](testrig.Words(size+1, 1))[:size]
	src, dst, want := r.New(size, memory.BufferOptions{}), r.New(size, memory.BufferOptions{}), make([]byte, size)
	require.NoError(t, src.Write(t.Context(), 0, from))
	// An argument that ends inside a word is not given to a kernel.
	for _, target := range []*memory.Buffer{dst, memory.Placeholder(size, memory.State, "")} {
		clear(want)
		p := r.Program(func(rec *pipeline.Recorder) {
			rec.If(wanted, func(rec *pipeline.Recorder) {
				for i := range int64(64) {
					to, at, n := size-15*i-i%7-1, i%4+i/32*(size-12), i%7+1
					rec.Copy(target.Range().Section(to, n), src.Range().Section(at, n))
					copy(want[to:], from[at:][:n])
				}
			}, nil)
		})
		args := []pipeline.Arg{wanted.With(0)}
		if target != dst {
			args = append(args, pipeline.Bind(target, dst))
		}
		got := make([]byte, size)
		require.NoError(t, dst.Write(t.Context(), 0, got))
		for holds, want := range [][]byte{make([]byte, size), want} {
			args[0] = wanted.With(uint32(holds))
			require.NoError(t, p.Run(t.Context(), args...))
			require.NoError(t, dst.Read(t.Context(), 0, got))
			require.Equal(t, want, got)
		}
	}
}

func TestABodyMayHaveManyGrids(t *testing.T) {
	r := testrig.Open(t)
	want := make([]uint32, 20*64)
	b := r.From(want, memory.State)
	p := r.Program(func(rec *pipeline.Recorder) {
		rec.If(wanted, func(rec *pipeline.Recorder) {
			for words := 64; words <= len(want); words += 64 {
				testrig.Mix(rec, countUp, wanted, b.Range().Section(0, 4*int64(words)))
				countUp.Apply(want, want[:words])
			}
		}, nil)
	})
	for _, holds := range []uint32{0, 1, 0} {
		require.NoError(t, p.Run(t.Context(), wanted.With(holds)))
	}
	r.Holds(b, want)
}

func TestASkippedStepLeavesNothingOfAnEarlierRun(t *testing.T) {
	testrig.Each(t, []memory.Strategy{memory.Adaptive, memory.Conservative}, 0, func(t *testing.T, r *testrig.Rig) {
		kept := r.New(512, memory.BufferOptions{})
		p := r.Program(func(rec *pipeline.Recorder) {
			out := counted.Declare(rec, 128)
			testrig.Mix(rec, assign, wanted, out.Section(0, 256))
			rec.If(wanted, func(rec *pipeline.Recorder) {
				testrig.Mix(rec, assign, wanted, out.Section(256, 256))
				rec.Copy(kept, out)
			}, nil)
		})
		got := make([]uint32, 128)
		for _, holds := range []uint32{7, 0} {
			require.NoError(t, p.Run(t.Context(), wanted.With(holds), counted.Into(got)))
			assert.Equal(t, slices.Repeat([]uint32{holds}, 128), got)
			// A buffer that is off the device must come back, although the body would overwrite it.
			budget := r.Stats().Budget
			require.NoError(t, r.Memory().SetBudget(t.Context(), 1))
			require.NoError(t, r.Memory().SetBudget(t.Context(), budget))
			r.Holds(kept, slices.Repeat([]uint32{7}, 128))
		}
	})
}

func TestConcurrentLoopsKeepTheirOwnCounts(t *testing.T) {
	testrig.Each(t, []memory.Strategy{memory.Adaptive}, 0, func(t *testing.T, r *testrig.Rig) {
		p := counter(r, 1000, 8e9)
		var all sync.WaitGroup
		for caller := range 8 {
			all.Go(func() {
				made, _ := count(t, r, p, uint32(5*caller))
				assert.Equal(t, 5*caller, made)
			})
		}
		all.Wait()
	})
}

func TestCancellingALoop(t *testing.T) {
	r := testrig.Open(t, scoriatest.Simulate(t, scoriatest.NVIDIA))
	cancelledSoon := func() context.Context {
		ctx, cancel := context.WithCancel(t.Context())
		t.Cleanup(cancel)
		var submissions atomic.Int64
		r.Layer.FailCalls(func(call string) vulkan.Result {
			if call == "vkQueueSubmit" && submissions.Add(1) == 5 {
				cancel()
			}
			return vulkan.Success
		})
		return ctx
	}
	endless := counter(r, math.MaxInt, 0)
	require.ErrorIs(t, endless.Run(cancelledSoon(), wanted.With(math.MaxUint32), counted.Into(make([]uint32, 1))), context.Canceled)
	made, _ := count(t, r, endless, 3)
	assert.Equal(t, 3, made)

	total := r.New(4, memory.BufferOptions{})
	writing := r.Program(func(rec *pipeline.Recorder) { countingLoop(rec, math.MaxInt, 0, total) })
	_ = writing.Run(cancelledSoon(), wanted.With(900)) // it may have ended first
	r.Holds(total, []uint32{900})
}

func TestCallsAfterAStartedLoopSeeAllOfIt(t *testing.T) {
	r := testrig.Open(t)
	total := r.New(4, memory.BufferOptions{})
	p := r.Program(func(rec *pipeline.Recorder) { countingLoop(rec, 1000, 0, total) })
	for range 2 {
		require.NoError(t, testrig.Started(p.Start(t.Context(), wanted.With(200))))
	}
	r.Holds(total, []uint32{400})
}

func TestALoopOutlastsAPassingFailure(t *testing.T) {
	r := testrig.Open(t, scoriatest.Simulate(t, scoriatest.Minimal))
	p := counter(r, 1000, 4.5e8)
	for _, failing := range []string{"vkQueueSubmit", "vkInvalidateMappedMemoryRanges"} {
		var calls atomic.Int64
		r.Layer.FailCalls(func(call string) vulkan.Result {
			if call == failing && calls.Add(1) == 3 {
				return vulkan.ErrorOutOfHostMemory
			}
			return vulkan.Success
		})
		made, _ := count(t, r, p, 150)
		assert.Equal(t, 150, made, failing)
		assert.Greater(t, calls.Load(), int64(3), failing)
	}
}

func TestAWarmLoopAllocatesNothing(t *testing.T) {
	if build, _ := debug.ReadBuildInfo(); slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("sync.Pool drops items under the race detector")
	}
	t.Setenv("SCORIA_TEST_VALIDATION", "off")
	r, ctx, got := testrig.Open(t), t.Context(), make([]uint32, 1)
	p := counter(r, 1000, 4.5e8)
	replay := func() {
		if err := p.Run(ctx, wanted.With(10), counted.Into(got)); err != nil {
			t.Fatal(err)
		}
	}
	for range 10 { // until it has all the encodings that it will
		replay()
	}
	assert.Zero(t, testing.AllocsPerRun(100, replay))
	assert.EqualValues(t, 10, got[0])
}

func TestLoopsShowInPlansAndProfiles(t *testing.T) {
	r := testrig.Open(t, scoriatest.Simulate(t, scoriatest.NVIDIA))
	p := counter(r, 1000, 0)
	plan := planOf(t, p)
	assert.Equal(t, []int{7, 3}, []int{plan.Steps, plan.Submissions})
	assert.Regexp(t, `submission 2\n +gate reads .* \(85 times\)\n +barrier\n +mix .* \(85 times\)\n +mix .*\n +barrier\n +look reads .*\n.*back to submission 2, for at most 11 laps\n`, plan.String())

	profiler, err := r.Runtime().StartProfiler()
	require.NoError(t, err)
	made, submissions := count(t, r, p, 200)
	assert.Equal(t, 200, made)
	profile, err := profiler.Stop(t.Context())
	require.NoError(t, err)
	steps := map[string]int{}
	for _, k := range profile.Kernels {
		steps[k.Name] = k.Steps
	}
	assert.Equal(t, submissions-2, steps["look"])
	assert.Equal(t, 1000%85+85*steps["look"], steps["gate"])
	assert.Equal(t, 1+2*steps["gate"], steps["mix"])
}

func TestAPagedLoopMovesNothingOnceItHasEnded(t *testing.T) {
	r := testrig.Open(t, scoriatest.Simulate(t, scoriatest.NVIDIA), scoria.WithBudget(block))
	want := testrig.Words(4*block, 1)
	large := r.From(want, memory.State)
	p := r.Program(func(rec *pipeline.Recorder) {
		left := temporary(4)
		testrig.Mix(rec, assign, wanted, left)
		rec.While(left, 1000, func(rec *pipeline.Recorder) {
			testrig.SplitMix(rec, mix, large, large)
			testrig.Mix(rec, countDown, left, left)
		})
	})
	assert.Contains(t, planOf(t, p).String(), "if that is zero, on past submission")
	for _, iterations := range []int64{3, 0} {
		before := r.Stats().UploadedBytes
		require.NoError(t, p.Run(t.Context(), wanted.With(uint32(iterations))))
		assert.LessOrEqual(t, r.Stats().UploadedBytes-before, iterations*4*block+256)
		for range iterations {
			mix.Apply(want, want)
		}
		r.Holds(large, want)
	}
}

func TestBadRegionsAreRefused(t *testing.T) {
	r := testrig.Open(t)
	b := r.New(16, memory.BufferOptions{}).Range()
	word, body := b.Section(0, 4), func(rec *pipeline.Recorder) { rec.Zero(b) }
	for want, record := range map[string]func(*pipeline.Recorder){
		"If needs a body":                   func(rec *pipeline.Recorder) { rec.If(word, nil, nil) },
		"While needs a body":                func(rec *pipeline.Recorder) { rec.While(word, 1, nil) },
		"at least 1 iteration, not 0":       func(rec *pipeline.Recorder) { rec.While(word, 0, body) },
		"has 16 bytes, and may have 1 to 8": func(rec *pipeline.Recorder) { rec.While(b, 1, body) },
		"has 0 bytes":                       func(rec *pipeline.Recorder) { rec.If(b.Section(0, 0), body, body) },
		"the condition of If":               func(rec *pipeline.Recorder) { rec.If(nil, body, body) },
		"is read before anything writes it": func(rec *pipeline.Recorder) { rec.If(temporary(4), body, nil) },
		"from within": func(rec *pipeline.Recorder) {
			rec.If(word, func(rec *pipeline.Recorder) { rec.Fail(errors.New("from within")) }, body)
		},
		"and its 3 bytes are not whole words": func(rec *pipeline.Recorder) {
			odd := temporary(3)
			rec.If(word, func(rec *pipeline.Recorder) { rec.Copy(odd, b.Section(4, 3)) }, nil)
			rec.Copy(b.Section(8, 3), odd)
		},
	} {
		assert.ErrorContains(t, r.Do(t.Context(), record), want)
	}
	assert.NotPanics(t, func() { (*pipeline.Recorder)(nil).While(word, 1, body) })
	assert.NotPanics(t, func() { new(pipeline.Recorder).If(word, body, body) })

	empty := r.Program(func(rec *pipeline.Recorder) {
		rec.While(word, math.MaxInt, func(rec *pipeline.Recorder) { rec.If(word, func(*pipeline.Recorder) {}, nil) })
	})
	assert.Zero(t, planOf(t, empty).Steps)
}

// BenchmarkLoop times an iteration of two tiny steps: ended by the device, and by a host that reads the condition after each.
func BenchmarkLoop(b *testing.B) {
	b.Setenv("SCORIA_TEST_VALIDATION", "off")
	r, ctx, got := testrig.Open(b), b.Context(), make([]uint32, 1)
	b.Run("device", func(b *testing.B) {
		p := counter(r, math.MaxInt, 0)
		require.NoError(b, p.Run(ctx, wanted.With(1), counted.Into(got)))
		b.ResetTimer()
		require.NoError(b, p.Run(ctx, wanted.With(uint32(b.N)), counted.Into(got)))
	})
	b.Run("host", func(b *testing.B) {
		left, total := r.New(4, memory.BufferOptions{}), r.New(4, memory.BufferOptions{})
		p := r.Program(func(rec *pipeline.Recorder) {
			testrig.Mix(rec, countDown, left, left)
			testrig.Mix(rec, countUp, total, total)
			rec.Copy(counted.Declare(rec, 1), left)
		})
		for b.Loop() {
			require.NoError(b, p.Run(ctx, counted.Into(got)))
		}
	})
}
