package pipeline_test

import (
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
	"github.com/scoria-gpu/scoria/internal/engine"
	"github.com/scoria-gpu/scoria/internal/testing/testkernels"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
)

func planOf(t *testing.T, p *pipeline.Program) pipeline.Plan {
	t.Helper()
	plan, err := p.Plan()
	require.NoError(t, err)
	return plan
}

func TestAPlanShowsLevelsAndAliasing(t *testing.T) {
	r := testrig.Open(t)
	x := r.New(2*block, memory.BufferOptions{Label: "x"}).Range()
	p := r.Program(func(rec *pipeline.Recorder) {
		rec.Label("chain")
		last := x.Section(0, block)
		for _, name := range []string{"a", "b", "c"} {
			next := memory.Placeholder(block, memory.Activations, name)
			testrig.Mix(rec, set, last, next)
			last = next.Range()
		}
		rec.Label("")
		rec.Zero(x.Section(block, block))
	})
	assert.Equal(t, `steps 4, barriers 2, submissions 1, arena 32 KiB, unaliased 48 KiB
submission 1
    chain: mix reads state buffer "x" writes activations buffer "a"
    zero writes state buffer "x"
  barrier
    chain: mix reads activations buffer "a" writes activations buffer "b"
  barrier
    chain: mix reads activations buffer "b" writes activations buffer "c"
`, planOf(t, p).String())

	require.NoError(t, r.Memory().SetBudget(t.Context(), 2*block))
	assert.True(t, planOf(t, p).Paged)
	assert.NoError(t, p.Run(t.Context()))
}

// heavyChain passes a value through temporaries, in steps that each declare some work.
func heavyChain(r *testrig.Rig, steps int, work int64) (p *pipeline.Program, check func()) {
	want := testrig.Words(256, 1)
	first, out := r.From(want, memory.State), r.New(256, memory.BufferOptions{})
	p = r.Program(func(rec *pipeline.Recorder) {
		k, last := rec.Load(pipeline.Shader{SPIRV: testkernels.Mix}), first
		for range steps {
			next := temporary(256)
			rec.Dispatch(k, pipeline.Items(64).WithWork(work), set, last, next)
			set.Apply(want, want)
			last = next
		}
		rec.Copy(out, last)
	})
	return p, func() { r.Holds(out, want) }
}

func TestLongProgramsAreCutIntoSubmissions(t *testing.T) {
	testrig.Each(t, []memory.Strategy{memory.Adaptive}, 0, func(t *testing.T, r *testrig.Rig) {
		var limit pipeline.Limit
		r.Program(func(rec *pipeline.Recorder) { rec.Split(func(_ *pipeline.Recorder, l pipeline.Limit) { limit = l }) })
		declared, check := heavyChain(r, 12, limit.Work/4)
		assert.Equal(t, 3, planOf(t, declared).Submissions)
		require.NoError(t, declared.Run(t.Context()))
		check()

		undeclared, check := heavyChain(r, 12, 0)
		require.NoError(t, undeclared.Run(t.Context()))
		assert.Equal(t, 1, planOf(t, undeclared).Submissions)
		pipeline.PretendARunTook(undeclared, 590*time.Millisecond)
		assert.Equal(t, 6, planOf(t, undeclared).Submissions)
		require.NoError(t, undeclared.Run(t.Context()))
		check()
	})
}

// labelSpy notes what a graphics debugger would be told.
type labelSpy struct{ labels []string }

func (*labelSpy) WrapInstance(*vulkan.InstanceCalls) {}

func (s *labelSpy) WrapDevice(calls *vulkan.DeviceCalls) {
	begin := calls.CmdBeginDebugUtilsLabelEXT
	calls.CmdBeginDebugUtilsLabelEXT = func(commands vulkan.CommandBuffer, label *vulkan.DebugUtilsLabelEXT) {
		var text []byte
		for c := label.PLabelName; *c != 0; c = (*byte)(unsafe.Add(unsafe.Pointer(c), 1)) {
			text = append(text, *c)
		}
		s.labels = append(s.labels, string(text))
		begin(commands, label)
	}
}

func TestLabelsReachTheDriver(t *testing.T) {
	spy := new(labelSpy)
	r := testrig.Open(t, func(s *engine.Config) { s.Driver.Layer = spy })
	x := r.New(256, memory.BufferOptions{Label: "x"})
	require.NoError(t, r.Do(t.Context(), func(rec *pipeline.Recorder) {
		rec.Label("layer 1")
		testrig.SplitMix(rec, mix, x, x)
	}))
	assert.Equal(t, []string{`layer 1: mix reads state buffer "x" writes state buffer "x"`}, spy.labels)
}
