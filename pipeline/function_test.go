package pipeline_test

import (
	"encoding/json"
	"errors"
	"flag"
	"math"
	"math/rand/v2"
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

type options = pipeline.FunctionOptions

func tripleAt(rec *pipeline.Recorder, s pipeline.Shape) { triple(rec, s["batch"], s["tokens"]) }

func prepare(t *testing.T, r *testrig.Rig, body func(*pipeline.Recorder, pipeline.Shape), o options) *pipeline.Function {
	t.Helper()
	f, err := r.Prepare(t.Context(), body, o)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, f.Close()) })
	return f
}

// request checks the answer of a function that records triple.
func request(t *testing.T, f *pipeline.Function, batch, tokens int) {
	words, got := testrig.Words(int64(4*batch*tokens), batch), make([]uint32, batch*tokens)
	shape := pipeline.Shape{"batch": batch, "tokens": tokens}
	if assert.NoError(t, f.Run(t.Context(), shape, given.With(words, batch, tokens), returned.Into(got, batch, tokens))) {
		assert.Equal(t, tripled(words), got)
	}
}

// countCalls counts the calls of one name to the simulated driver.
func countCalls(r *testrig.Rig, names ...string) *atomic.Int64 {
	count := new(atomic.Int64)
	r.Layer.FailCalls(func(call string) vulkan.Result {
		for _, name := range names {
			if call == name {
				count.Add(1)
			}
		}
		return vulkan.Success
	})
	return count
}

var buckets = pipeline.Combinations(map[string][]int{"batch": {1, 4}, "tokens": {64, 16}})

func TestStartupLeavesNothingToDoInTheMatrix(t *testing.T) {
	for _, strategy := range []memory.Strategy{memory.Adaptive, memory.Pool(units.MiB)} {
		r := testrig.Open(t, scoriatest.Simulate(t, scoriatest.NVIDIA), scoria.WithStrategy(strategy))
		recordings := 0
		f := prepare(t, r, func(rec *pipeline.Recorder, s pipeline.Shape) { recordings++; tripleAt(rec, s) },
			options{Preparation: pipeline.Startup, Shapes: buckets, Buckets: true})
		report := f.Report()
		assert.ElementsMatch(t, buckets, report.Shapes)
		assert.Positive(t, report.Time)
		assert.Greater(t, report.Bytes, int64(2*4*4*64))

		recordings = 0
		work := countCalls(r, "vkCreateComputePipelines", "vkAllocateDescriptorSets", "vkAllocateMemory")
		for _, size := range [][2]int{{1, 1}, {1, 16}, {1, 17}, {2, 3}, {4, 64}, {3, 0}} {
			request(t, f, size[0], size[1])
		}
		assert.Zero(t, recordings)
		assert.Zero(t, work.Load())
		for range 3 {
			request(t, f, 5, 2)
		}
		assert.Equal(t, 3, recordings)
		assert.Equal(t, pipeline.Counters{Replayed: 6, EagerOutside: 3, Captured: 4, Programs: 4, Bytes: report.Bytes}, f.Counters())
	}
}

func TestTheSmallestCoveringBucketWins(t *testing.T) {
	r := testrig.Open(t)
	for _, c := range []struct {
		buckets       bool
		request, want pipeline.Shape
	}{
		{true, pipeline.Shape{"batch": 1, "tokens": 17}, pipeline.Shape{"batch": 1, "tokens": 64}},
		{true, pipeline.Shape{"batch": 2, "tokens": 16}, pipeline.Shape{"batch": 4, "tokens": 16}},
		{true, pipeline.Shape{"batch": 2, "tokens": 65}, pipeline.Shape{"batch": 2, "tokens": 65}},
		{false, pipeline.Shape{"batch": 2, "tokens": 16}, pipeline.Shape{"batch": 2, "tokens": 16}},
	} {
		got, err := prepare(t, r, tripleAt, options{Shapes: buckets, Buckets: c.buckets}).Bucket(c.request)
		require.NoError(t, err)
		assert.Equal(t, c.want, got)
	}
}

func TestStartupChecksReplaysAndLeavesStateAlone(t *testing.T) {
	testrig.Each(t, testrig.Strategies(units.MiB), 0, func(t *testing.T, r *testrig.Rig) {
		words := testrig.Words(block, 1)
		state, argument := r.From(words, memory.State), r.From(words, memory.State)
		parameter, step := memory.Placeholder(block, memory.State, "parameter"), pipeline.NewBinding[uint32]("step")
		o := options{
			Preparation: pipeline.Startup, Shapes: []pipeline.Shape{{"n": 256}, {"n": block}},
			Sample: func(pipeline.Shape) []pipeline.Arg { return []pipeline.Arg{pipeline.Bind(parameter, argument)} },
		}
		params, drift := mix, uint32(0)
		body := func(rec *pipeline.Recorder, s pipeline.Shape) {
			params.Add += drift
			testrig.Mix(rec, mix, step, parameter)
			testrig.Mix(rec, params, parameter, state.Range().Section(block-int64(s["n"]), int64(s["n"])))
		}
		prepare(t, r, body, o)
		drift = 1
		_, err := r.Prepare(t.Context(), body, o)
		assert.ErrorContains(t, err, "checking the shape {n=256}: the replay and an eager run differ at byte 16128 of the state buffer")
		r.Holds(state, words)
		r.Holds(argument, words)
	})
}

func TestStartupsToleranceCoversSmallDifferencesOnly(t *testing.T) {
	r := testrig.Open(t)
	for step, passes := range map[float32]bool{1e-6: true, 1e-3: false} {
		value := float32(1)
		f, err := r.Prepare(t.Context(), func(rec *pipeline.Recorder, _ pipeline.Shape) {
			value += step
			testrig.Mix(rec, testkernels.MixParams{Add: math.Float32bits(value)}, given.Declare(rec, 1), returned.Declare(rec, 1))
		}, options{Preparation: pipeline.Startup, Shapes: []pipeline.Shape{{}}, Tolerance: 1e-5})
		if assert.Equal(t, passes, err == nil, err) && passes {
			assert.NoError(t, f.Close())
		}
	}
}

func TestPrepareAndRunSayWhatIsWrong(t *testing.T) {
	r := testrig.Open(t, scoria.WithoutOnDemand())
	for want, o := range map[string]options{
		"the function has 4 shapes, and the budget is 3 programs":       {Shapes: buckets, MaxPrograms: 3},
		"4 shapes needs 17536 bytes (17.1 KiB), and the budget is 9000": {Shapes: buckets, MaxBytes: 9000},
		"on_demand is not supported":                                    {Preparation: pipeline.OnDemand},
		"need Shapes":                                                   {Preparation: pipeline.Startup},
		"must not be negative":                                          {MaxBytes: -1},
		`{batch=1} must have the axes ["batch" "tokens"]`:               {Shapes: append(buckets[:1:1], pipeline.Shape{"batch": 1})},
	} {
		_, err := r.Prepare(t.Context(), tripleAt, o)
		assert.ErrorContains(t, err, want)
	}
	f := prepare(t, r, tripleAt, options{Shapes: buckets})
	assert.Equal(t, pipeline.Startup, f.Report().Preparation)
	assert.ErrorContains(t, f.Run(t.Context(), pipeline.Shape{"batch": 1, "tokens": -1}), "no negative length")
	assert.ErrorContains(t, f.Run(t.Context(), pipeline.Shape{"batch": 1, "words": 1}), "must have the axes")
	require.NoError(t, f.Close())
	assert.ErrorIs(t, f.Run(t.Context(), buckets[0]), memory.ErrClosed)
}

func TestOnDemandCapturesWhatRecursAndEvictsTheLeastRecent(t *testing.T) {
	r := testrig.Open(t)
	f := prepare(t, r, tripleAt, options{MaxPrograms: 2})
	assert.Equal(t, pipeline.Report{Preparation: pipeline.OnDemand, Time: f.Report().Time}, f.Report())
	for _, tokens := range []int{1, 2, 1, 2, 1, 3, 3, 1, 3, 1, 3} {
		request(t, f, 1, tokens)
	}
	c := f.Counters()
	assert.Equal(t, pipeline.Counters{Replayed: 8, EagerUnseen: 3, Captured: 3, Evicted: 1, Programs: 2, Bytes: c.Bytes}, c)
}

func TestARejectedCaptureIsSeldomTriedAgain(t *testing.T) {
	r := testrig.Open(t)
	tooLarge := prepare(t, r, tripleAt, options{MaxBytes: 100})
	recordings := 0
	failsOnce := prepare(t, r, func(rec *pipeline.Recorder, s pipeline.Shape) {
		if recordings++; recordings == 2 {
			rec.Fail(errors.New("a passing fault"))
		}
		tripleAt(rec, s)
	}, options{})
	for range 60 {
		request(t, tooLarge, 1, 1)
		request(t, failsOnce, 1, 1)
	}
	assert.Equal(t, pipeline.Counters{EagerUnseen: 1, EagerRejected: 59, Rejected: 3}, tooLarge.Counters())
	c := failsOnce.Counters()
	assert.Equal(t, pipeline.Counters{Replayed: 42, EagerUnseen: 1, EagerRejected: 17, Rejected: 1, Captured: 1, Programs: 1, Bytes: c.Bytes}, c)
}

func TestTenThousandRandomShapesLevelOff(t *testing.T) {
	requests := 10_000
	if testing.Short() {
		requests = 1000
	}
	t.Setenv("SCORIA_TEST_VALIDATION", "off") // it would be most of the time
	r := testrig.Open(t)
	const maxPrograms, maxBytes = 16, 64 * units.KiB
	f := prepare(t, r, tripleAt, options{MaxPrograms: maxPrograms, MaxBytes: maxBytes})
	random := rand.New(rand.NewPCG(1, 2))
	var halfway memory.Stats
	for i := range requests {
		request(t, f, 1+random.IntN(8), 1+random.IntN(64))
		if i%4 == 0 {
			before := f.Counters()
			request(t, f, 9, 1+i/4%2)
			require.True(t, i < 16 || f.Counters().Captured == before.Captured && f.Counters().Replayed == before.Replayed+1, "request %d missed", i)
		}
		c := f.Counters()
		require.True(t, c.Programs <= maxPrograms && c.Bytes <= maxBytes, "%+v", c)
		if i == requests/2 {
			halfway = r.Stats()
		}
	}
	assert.Greater(t, f.Counters().Evicted, int64(requests/4))
	assert.Equal(t, halfway.DriverAllocations, r.Stats().DriverAllocations)
	assert.LessOrEqual(t, pipeline.HistoryLength(f), 256)
	assert.LessOrEqual(t, pipeline.HeldObjects(r.Runtime()), 2*maxPrograms+4)
}

func TestConcurrentRequestsSurviveEviction(t *testing.T) {
	r := testrig.Open(t, scoriatest.Simulate(t, scoriatest.NVIDIA))
	f := prepare(t, r, tripleAt, options{MaxPrograms: 2})
	var callers sync.WaitGroup
	for caller := range 8 {
		callers.Go(func() {
			for i := range 20 {
				request(t, f, 1+caller%2, 1+i%3)
			}
		})
	}
	callers.Wait()
	c := f.Counters()
	assert.EqualValues(t, 8*20, c.Replayed+c.EagerUnseen)
	assert.Equal(t, c.Captured-2, c.Evicted)
}

func TestPreparationResolves(t *testing.T) {
	for mode, want := range map[pipeline.Preparation][2]string{
		pipeline.Auto: {"on_demand", "startup"}, pipeline.Startup: {"startup", "startup"}, pipeline.OnDemand: {"on_demand", ""},
	} {
		for i, supported := range []bool{true, false} {
			if got, err := mode.Resolve(supported); want[i] == "" {
				assert.ErrorContains(t, err, "on_demand")
			} else if assert.NoError(t, err) {
				assert.Equal(t, want[i], got.String())
			}
		}
	}
	assert.True(t, testrig.Open(t).Runtime().SupportsOnDemand())
	assert.False(t, testrig.Open(t, scoria.WithStrategy(memory.Pool(units.MiB))).Runtime().SupportsOnDemand())
}

func TestPreparationsWrittenForms(t *testing.T) {
	modes := []pipeline.Preparation{pipeline.Auto, pipeline.Startup, pipeline.OnDemand}
	text, err := json.Marshal(modes)
	require.NoError(t, err)
	assert.JSONEq(t, `["auto", "startup", "on_demand"]`, string(text))
	var parsed []pipeline.Preparation
	require.NoError(t, json.Unmarshal([]byte(`["AUTO", " Start-up ", "on-demand"]`), &parsed))
	assert.Equal(t, modes, parsed)

	var mode pipeline.Preparation
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	flags.Var(&mode, "prepare", "")
	require.NoError(t, flags.Parse([]string{"-prepare", "OnDemand"}))
	assert.Equal(t, pipeline.OnDemand, mode)
	assert.EqualError(t, mode.Set("lazy"), `"lazy" is not a preparation mode: use auto, startup or on_demand`)
	_, err = json.Marshal(pipeline.Preparation(3))
	assert.Error(t, err)
}
