package tests

import (
	"errors"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/testing/testkernels"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
)

type modelProgram struct {
	*pipeline.Program
	steps []modelStep
	// value is the model's side of binding, which any step may read.
	binding pipeline.Binding[uint32]
	value   *modelBuffer
	// argument, if set, is recorded as a placeholder of all its bytes and given to each run.
	argument    *modelBuffer
	placeholder *memory.Buffer
}

func (p *modelProgram) args(value uint32) []pipeline.Arg {
	args := []pipeline.Arg{p.binding.With(value)}
	if p.argument != nil {
		args = append(args, pipeline.Bind(p.placeholder, p.argument))
	}
	return args
}

func (p *modelProgram) recorded(v modelView) memory.View {
	if v.buffer == p.argument {
		return p.placeholder.Range().Section(v.offset, v.size)
	}
	return v
}

// modelStep is the Mix kernel, or without params, a copy.
type modelStep struct {
	dst, src modelView
	params   *testkernels.MixParams
	split    bool
}

// leastBytes is the budget that a step needs: its views, if it cannot be split.
func (s modelStep) leastBytes() int64 {
	if s.params == nil || s.split {
		return 0
	}
	if s.dst == s.src {
		return s.dst.deviceBytes()
	}
	return s.dst.deviceBytes() + s.src.deviceBytes()
}

func (p *modelProgram) body(r *pipeline.Recorder) {
	for _, s := range p.steps {
		switch dst, src := p.recorded(s.dst), p.recorded(s.src); {
		case s.params == nil:
			r.Copy(dst, src)
		case s.split:
			testrig.SplitMix(r, *s.params, src, dst)
		case s.src.size >= s.dst.size:
			testrig.Mix(r, *s.params, pipeline.ReadOnce(src), dst)
		default:
			testrig.Mix(r, *s.params, src, dst)
		}
	}
}

func (m *model) drawProgram(t *rapid.T, steps int) *modelProgram {
	p := &modelProgram{binding: pipeline.NewBinding[uint32]("value")}
	p.value = newModelBuffer(p.binding.Range().Buffer)
	if rapid.Bool().Draw(t, "with an argument") {
		p.argument = m.pick(t, anyBuffer)
		p.placeholder = memory.Placeholder(p.argument.Size(), memory.State, "argument")
	}
	unnamed := []modelView{{p.value, 0, 4}} // and the temporaries so far
	for range steps {
		s := modelStep{params: &testkernels.MixParams{Keep: 3, Scale: 5, Add: rapid.Uint32().Draw(t, "add")}}
		if rapid.Bool().Draw(t, "from a placeholder") {
			s.src = unnamed[len(unnamed)-1-rapid.IntRange(0, len(unnamed)-1).Draw(t, "age")]
		} else {
			s.src = drawView(t, m.pick(t, anyBuffer), viewAlignment, 4)
		}
		s.dst = drawView(t, m.pick(t, programWritable), viewAlignment, 4)
		switch kind := rapid.SampledFrom([]string{"mix", "temporary", "copy"}).Draw(t, "step"); {
		case kind == "temporary":
			s.dst = modelView{newModelBuffer(memory.Placeholder(s.dst.size, memory.Activations, "")), 0, s.dst.size}
			s.params.Keep, unnamed = 0, append(unnamed, s.dst)
		case s.dst.Range().Overlaps(s.src.Range()):
			s.src = s.dst // any other overlap is a race within the kernel
		case kind == "copy":
			s.dst.size = min(s.dst.size, s.src.size)
			s.src.size, s.params = s.dst.size, nil
		}
		if s.params != nil && s.src.size >= s.dst.size && rapid.Bool().Draw(t, "split") {
			s.src.size, s.split = s.dst.size, true
		} else if s.params != nil { // it must fit the smallest of the layouts' allocations
			s.src.size = min(s.src.size, largestUnsplitView)
			if s.dst.size > largestUnsplitView && s.dst.buffer.IsPlaceholder() {
				unnamed[len(unnamed)-1].size = largestUnsplitView
			}
			s.dst.size = min(s.dst.size, largestUnsplitView)
		}
		p.steps = append(p.steps, s)
	}
	return p
}

func (m *model) record(t *rapid.T) {
	p := m.drawProgram(t, 7-rapid.IntRange(0, 6).Draw(t, "fewer steps"))
	var err error
	p.Program, err = m.rig.Record(p.body)
	require.NoError(t, err)
	m.programs = append(m.programs, p)
	m.start(t, p)
}

func (m *model) replay(t *rapid.T) {
	if len(m.programs) == 0 {
		t.Skip("nothing is recorded")
	}
	m.start(t, m.programs[len(m.programs)-1-rapid.IntRange(0, len(m.programs)-1).Draw(t, "age")])
}

// dispatch closes its program while that is still running.
func (m *model) dispatch(t *rapid.T) {
	p := m.drawProgram(t, 1)
	var err error
	p.Program, err = m.rig.Record(p.body)
	require.NoError(t, err)
	m.start(t, p)
	require.NoError(t, p.Close())
}

func (m *model) start(t *rapid.T, p *modelProgram) {
	value := rapid.Uint32().Draw(t, "value")
	_, err := p.Start(t.Context(), p.args(value)...)
	var largestStep int64
	usesClosed := false
	for _, s := range p.steps {
		largestStep = max(largestStep, s.leastBytes())
		usesClosed = usesClosed || s.dst.buffer.closed || s.src.buffer.closed
	}
	if usesClosed && errors.Is(err, memory.ErrClosed) || !m.happened(t, err, largestStep) {
		return
	}
	require.False(t, usesClosed, "the program ran on a closed buffer")
	units.Cast[uint32](p.value.bytes)[0] = value
	for _, s := range p.steps {
		if s.src.buffer.sealed = s.src.buffer.Usage() == memory.Weights; s.params == nil {
			copy(s.dst.bytes(), s.src.bytes())
		} else {
			s.params.Apply(s.src.words(), s.dst.words())
		}
	}
}
