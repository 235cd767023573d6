package pipeline_test

import (
	"runtime/debug"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/testing/testkernels"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/scoriatest"
)

const block = 16 * units.KiB

var (
	mix = testkernels.MixParams{Keep: 3, Scale: 5, Add: 7}
	// set ignores what its target held, so it can be the first to write a temporary.
	set = testkernels.MixParams{Scale: 3, Add: 1}
	add = testkernels.MixParams{Keep: 1, Scale: 1}
)

func temporary(bytes int64) *memory.Buffer { return memory.Placeholder(bytes, memory.Activations, "") }

// layered records a model in small: each layer mixes the last one's result with weights of its own.
func layered(r *testrig.Rig, layers int) (p *pipeline.Program, out *memory.Buffer, want []uint32) {
	want = testrig.Words(block, 0)
	x, out := r.From(want, memory.State), r.New(block, memory.BufferOptions{})
	p = r.Program(func(rec *pipeline.Recorder) {
		for i := range layers {
			weights, next := testrig.Words(block, i+1), temporary(block)
			testrig.Mix(rec, set, x, next)
			testrig.Mix(rec, mix, r.From(weights, memory.Weights), next)
			set.Apply(want, want)
			mix.Apply(weights, want)
			x = next
		}
		rec.Copy(out, x)
	})
	return p, out, want
}

func TestPagedProgramsEqualResidentOnes(t *testing.T) {
	for budget, strategies := range map[int64][]memory.Strategy{0: testrig.Strategies(units.MiB), 2 * block: testrig.Spilling()} {
		testrig.Each(t, strategies, budget, func(t *testing.T, r *testrig.Rig) {
			p, out, want := layered(r, 6)
			for range 2 {
				require.NoError(t, out.Write(t.Context(), 0, make([]byte, block)))
				require.NoError(t, p.Run(t.Context()))
				r.Holds(out, want)
			}
		})
	}
}

func TestAPagedLoopKeepsAFixedPartResident(t *testing.T) {
	const layers = 40
	testrig.Each(t, []memory.Strategy{memory.Adaptive, memory.Streaming(block)}, 32*block, func(t *testing.T, r *testrig.Rig) {
		p, out, want := layered(r, layers)
		for run := range 4 {
			before := r.Stats()
			require.NoError(t, p.Run(t.Context()))
			if after := r.Stats(); run > 0 {
				assert.LessOrEqual(t, after.UploadedBytes-before.UploadedBytes, int64(layers-16)*block)
				assert.LessOrEqual(t, after.DownloadedBytes-before.DownloadedBytes, int64(block))
			}
		}
		r.Holds(out, want)
	})
}

func TestProgramsShareOneSmallArena(t *testing.T) {
	r := testrig.Open(t)
	first, firstOut, firstWant := layered(r, 8)
	second, secondOut, secondWant := layered(r, 5)
	require.NoError(t, testrig.Started(first.Start(t.Context())))
	require.NoError(t, testrig.Started(second.Start(t.Context())))
	assert.EqualValues(t, 2*block, r.Stats().SizeByUsage[memory.Activations])
	r.Holds(firstOut, firstWant)
	r.Holds(secondOut, secondWant)
}

func TestACopyOfATemporaryIsForwardedOnlyWhereThatIsSafe(t *testing.T) {
	r := testrig.Open(t)
	for name, c := range map[string]struct {
		srcOffset, dstOffset int64
		arena                int64
	}{
		"apart": {0, 512, 0}, "the producer reads the destination": {256, 256, 256}, "misaligned": {0, 513, 256},
	} {
		t.Run(name, func(t *testing.T) {
			want := testrig.Words(1024, 1)
			b, result := r.From(want, memory.State), make([]uint32, 64)
			p := r.Program(func(rec *pipeline.Recorder) {
				between := temporary(256)
				rec.Zero(between)
				testrig.Mix(rec, mix, b.Range().Section(c.srcOffset, 256), between)
				rec.Copy(b.Range().Section(c.dstOffset, 256), between)
			})
			require.NoError(t, p.Run(t.Context()))
			assert.Equal(t, c.arena, r.Stats().SizeByUsage[memory.Activations])
			require.NoError(t, p.Close())
			mix.Apply(want[c.srcOffset/4:], result)
			copy(units.Cast[byte](want)[c.dstOffset:], units.Cast[byte](result))
			r.Holds(b, want)
		})
	}
}

func TestForwardingDoesNotMakeAStepTooLarge(t *testing.T) {
	testrig.Each(t, testrig.Spilling(), block+256, func(t *testing.T, r *testrig.Rig) {
		src, dst := r.From(testrig.Words(block, 1), memory.State), r.New(block, memory.BufferOptions{})
		require.NoError(t, r.Do(t.Context(), func(rec *pipeline.Recorder) {
			between := temporary(4)
			testrig.Mix(rec, set, src, between)
			rec.Copy(dst.Range().Section(0, 4), between)
		}))
		r.Holds(dst.Range().Section(0, 4), []uint32{set.Scale*testrig.Words(4, 1)[0] + set.Add})
	})
}

func TestConcurrentRunsKeepTheirOwnArguments(t *testing.T) {
	const callers, runs = 4, 12
	testrig.Each(t, testrig.Strategies(units.MiB), 0, func(t *testing.T, r *testrig.Rig) {
		// Too large to be kept inline in an Arg.
		small, large := pipeline.NewBinding[uint32]("small"), pipeline.NewBinding[[20]uint32]("large")
		sum := memory.Placeholder(80, memory.State, "sum")
		p := r.Program(func(rec *pipeline.Recorder) {
			testrig.Mix(rec, add, small, sum)
			testrig.Mix(rec, add, large, sum)
		})
		var sums [callers]*memory.Buffer
		var all sync.WaitGroup
		for caller := range uint32(callers) {
			sums[caller] = r.New(80, memory.BufferOptions{})
			all.Go(func() {
				for run := range uint32(runs) {
					assert.NoError(t, testrig.Started(p.Start(t.Context(), small.With(run), large.With([20]uint32{19: caller}), pipeline.Bind(sum, sums[caller]))))
				}
				assert.NoError(t, sums[caller].Wait(t.Context()))
			})
		}
		all.Wait()
		for caller, b := range sums {
			want := slices.Repeat([]uint32{runs * (runs - 1) / 2}, 20)
			want[19] += uint32(caller * runs)
			r.Holds(b, want)
		}
	})
}

func TestRunsSurviveABudgetThatAnotherGoroutineMoves(t *testing.T) {
	testrig.Each(t, []memory.Strategy{memory.Adaptive}, 12*block, func(t *testing.T, r *testrig.Rig) {
		p, out, want := layered(r, 4)
		var mover sync.WaitGroup
		defer mover.Wait()
		for i := range 20 {
			mover.Go(func() { assert.NoError(t, r.Memory().SetBudget(t.Context(), int64(12-i%2*9)*block)) })
			require.NoError(t, p.Run(t.Context()))
			r.Holds(out, want)
		}
	})
}

func TestArgumentsMayBeSlicesOfBuffersThatDoNotFitTogether(t *testing.T) {
	testrig.Each(t, testrig.Spilling(), block+256, func(t *testing.T, r *testrig.Rig) {
		first, second := memory.Placeholder(4, memory.State, ""), memory.Placeholder(4, memory.State, "")
		total := r.New(4, memory.BufferOptions{})
		p := r.Program(func(rec *pipeline.Recorder) {
			testrig.Mix(rec, add, first, total)
			testrig.Mix(rec, add, second, total)
		})
		for _, words := range []int{1, block / 4} {
			ones := func() memory.View {
				return r.From(slices.Repeat([]uint32{1}, words), memory.State).Range().Section(0, 4)
			}
			require.NoError(t, p.Run(t.Context(), pipeline.Bind(first, ones()), pipeline.Bind(second, ones())))
		}
		r.Holds(total, []uint32{4})
	})
}

func TestBadArgumentsAreRefused(t *testing.T) {
	r := testrig.Open(t)
	named, other := r.New(8, memory.BufferOptions{}), r.New(512, memory.BufferOptions{}).Range()
	target, text := memory.Placeholder(8, memory.State, "target"), pipeline.NewBinding[string]("text")
	p := r.Program(func(rec *pipeline.Recorder) { testrig.Mix(rec, mix, named, target) })
	assert.ErrorContains(t, p.Run(t.Context()), `no argument for the state buffer "target"`)
	for _, c := range []struct {
		view memory.View
		want string
	}{
		{nil, "nil"}, {target, "placeholder"}, {named, "already uses"}, {other, "512 bytes, not 8"}, {other.Section(4, 8), "multiple of 256"},
		{r.New(8, memory.BufferOptions{Usage: memory.Weights}), "may only read"},
		{r.New(8, memory.BufferOptions{Usage: memory.Binding}), "may only read"},
	} {
		assert.ErrorContains(t, p.Run(t.Context(), pipeline.Bind(target, c.view)), c.want)
	}
	p = r.Program(func(rec *pipeline.Recorder) { testrig.Mix(rec, mix, text, named) })
	assert.ErrorContains(t, p.Run(t.Context(), text.With("")), "sized numbers")
}

func TestReplayFollowsMovedBuffersAndRefusesClosedOnes(t *testing.T) {
	testrig.Each(t, testrig.Spilling(), 4*block, func(t *testing.T, r *testrig.Rig) {
		one, total, last := r.From([]uint32{1}, memory.State), r.New(4, memory.BufferOptions{}), r.New(4, memory.BufferOptions{})
		p := r.Program(func(rec *pipeline.Recorder) {
			testrig.Mix(rec, add, one, total)
			testrig.Mix(rec, add, one, last)
		})
		require.NoError(t, p.Run(t.Context()))
		require.NoError(t, r.Memory().SetBudget(t.Context(), 1))
		require.NoError(t, r.Memory().SetBudget(t.Context(), 4*block))
		usurper := r.From(testrig.Words(512, 1), memory.State)
		require.NoError(t, p.Run(t.Context()))
		require.NoError(t, last.Close())
		assert.ErrorIs(t, p.Run(t.Context()), memory.ErrClosed)
		r.Holds(total, []uint32{2})
		r.Holds(usurper, testrig.Words(512, 1))
	})
}

func TestWarmReplayAllocatesNothing(t *testing.T) {
	if build, _ := debug.ReadBuildInfo(); slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("sync.Pool drops items under the race detector")
	}
	t.Setenv("SCORIA_TEST_VALIDATION", "off")
	r, ctx := testrig.Open(t), t.Context()
	position, total := pipeline.NewBinding[uint32]("position"), r.New(4, memory.BufferOptions{})
	p := r.Program(func(rec *pipeline.Recorder) { testrig.Mix(rec, add, position, total) })
	f := prepare(t, r, tripleAt, options{Preparation: pipeline.Startup, Shapes: buckets, Buckets: true})
	words := make([]uint32, 6)
	assert.Zero(t, testing.AllocsPerRun(100, func() {
		if err := p.Run(ctx, position.With(1)); err != nil {
			t.Fatal(err)
		}
		if err := f.Run(ctx, pipeline.Shape{"batch": 2, "tokens": 3}, given.With(words, 2, 3), returned.Into(words, 2, 3)); err != nil {
			t.Fatal(err)
		}
	}))
	r.Holds(total, []uint32{101})
}

func TestAShortResidentReplayIsOneSubmission(t *testing.T) {
	r := testrig.Open(t, scoriatest.Simulate(t, scoriatest.NVIDIA))
	f := prepare(t, r, tripleAt, options{Preparation: pipeline.Startup, Shapes: buckets, Buckets: true})
	submissions := countCalls(r, "vkQueueSubmit")
	request(t, f, 2, 3)
	assert.EqualValues(t, 1, submissions.Load())
}
