package tests

import (
	"bytes"
	"context"
	"io"
	"math"
	"reflect"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/testing/testkernels"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// oneOfEach makes every type of the core packages that has methods and state.
func oneOfEach(t *testing.T, d *scoria.Device) []any {
	var recorder *pipeline.Recorder
	program := must(d.Record(func(r *pipeline.Recorder) { recorder = r }))
	stream := must(d.Runtime().NewStream(pipeline.RowsOf([]uint32{1}, 1), pipeline.StreamOptions{}))
	typed := must(scoria.New[uint32](d, 4))
	return []any{
		typed, must(scoria.Load[testkernels.MixParams](d, testkernels.Mix)),
		must(d.Memory().NewBuffer(16, memory.BufferOptions{})), must(d.Memory().NewPinned(16)), new(memory.Loan),
		program, recorder, must(d.Runtime().Load(pipeline.Shader{SPIRV: testkernels.Mix})), must(program.Start(t.Context())),
		must(d.Prepare(t.Context(), tripleAtShape, pipeline.FunctionOptions{})), stream.NewPass(0, func(*pipeline.Recorder, pipeline.Chunk) {}), stream,
		must(d.Runtime().StartProfiler()), new(pipeline.Profile), given, returned, pipeline.NewBinding[uint32](""), typed.Range(), pipeline.Items(1),
		d.Memory(), d.Runtime(), d,
	}
}

// callEachMethod passes zero values but for numbers and contexts, calls Close last, and returns the errors by method.
func callEachMethod(t *testing.T, receiver any, number int64) map[string]error {
	errs, value := map[string]error{}, reflect.ValueOf(receiver)
	methods := slices.Collect(value.Type().Methods())
	if i := slices.IndexFunc(methods, func(m reflect.Method) bool { return m.Name == "Close" }); i >= 0 {
		methods = append(slices.Delete(slices.Clone(methods), i, i+1), methods[i])
	}
	for _, method := range methods {
		var args []reflect.Value
		for parameter := range value.Method(method.Index).Type().Ins() {
			arg := reflect.New(parameter).Elem()
			if parameter == reflect.TypeFor[context.Context]() {
				arg.Set(reflect.ValueOf(t.Context()))
			} else if arg.CanInt() {
				arg.SetInt(number)
			}
			args = append(args, arg)
		}
		if method.Type.IsVariadic() {
			args = args[:len(args)-1]
		}
		assert.NotPanics(t, func() {
			for _, result := range value.Method(method.Index).Call(args) {
				if result.Type() == reflect.TypeFor[error]() {
					errs[method.Name], _ = result.Interface().(error)
				} else if closer, ok := result.Interface().(io.Closer); ok {
					assert.NoError(t, closer.Close())
				}
			}
		}, "%T.%s with %d", receiver, method.Name, number)
	}
	return errs
}

func TestNoMethodPanicsOnAnyArgument(t *testing.T) {
	for _, number := range []int64{0, 1, -1, math.MaxInt64, math.MinInt64} {
		for _, receiver := range oneOfEach(t, testrig.Open(t).Device) {
			callEachMethod(t, receiver, number)
		}
	}
}

func TestWhatAFailedCallReturnsAndZeroValuesGiveErrors(t *testing.T) {
	device := testrig.Open(t).Device
	for _, made := range oneOfEach(t, device) {
		kind := reflect.TypeOf(made)
		errs := callEachMethod(t, reflect.Zero(kind).Interface(), 1)
		if kind.Kind() != reflect.Pointer {
			continue
		}
		for method, err := range errs {
			assert.Equal(t, method == "Close", err == nil, "%s of a nil %v: %v", method, kind, err)
		}
		callEachMethod(t, reflect.New(kind.Elem()).Interface(), 1)
	}
	assert.ErrorAs(t, device.Close(), new(*memory.LeakError))
	_, loadErr := scoria.Load[struct{}](nil, testkernels.Mix)
	_, fromErr := scoria.From(nil, []uint32{1})
	_, elementsErr := memory.Elements[uint32](t.Context(), nil)
	for _, err := range []error{loadErr, fromErr, elementsErr, memory.Copy(t.Context(), nil, (*memory.Range)(nil))} {
		assert.Error(t, err)
	}
}

func TestEverythingIsRefusedAfterTheDeviceIsClosed(t *testing.T) {
	device := testrig.Open(t).Device
	all := oneOfEach(t, device)
	require.ErrorAs(t, device.Close(), new(*memory.LeakError))
	// The first need no device. The others are refused for their nil arguments or the lack of a cache, or are the recorder's, which has ended.
	succeed, failSooner := []string{"Close", "Bucket", "Workgroups"}, []string{"CheckParams", "Dump", "SaveChoices", "View", "WriteFrom", "Wrap"}
	for _, receiver := range all {
		_, isRecorder := receiver.(*pipeline.Recorder)
		for method, err := range callEachMethod(t, receiver, 0) {
			if slices.Contains(succeed, method) {
				assert.NoError(t, err, "%T.%s", receiver, method)
			} else if _, isProfile := receiver.(*pipeline.Profile); isRecorder || isProfile || slices.Contains(failSooner, method) {
				assert.Error(t, err, "%T.%s", receiver, method)
			} else {
				assert.ErrorIs(t, err, memory.ErrClosed, "%T.%s", receiver, method)
			}
		}
	}
	buffer := all[2].(*memory.Buffer)
	assert.ErrorIs(t, buffer.View(t.Context(), memory.ReadOnly, func([]byte) error { return nil }), memory.ErrClosed)
	assert.ErrorIs(t, buffer.WriteFrom(t.Context(), 0, bytes.NewReader(nil), 0), memory.ErrClosed)
}

func TestMisuseIsAnErrorThatNamesTheCause(t *testing.T) {
	r, ctx := testrig.Open(t, scoria.WithBudget(units.MiB)), t.Context()
	state, weights := r.From(testrig.Words(1024, 1), memory.State), r.From(testrig.Words(1024, 2), memory.Weights)
	foreign, closed := testrig.Open(t).New(1024, memory.BufferOptions{}), r.New(1024, memory.BufferOptions{})
	require.NoError(t, closed.Close())
	require.NoError(t, r.Mix(triple, weights, r.New(1024, memory.BufferOptions{})))
	do := func(body func(*pipeline.Recorder), args ...pipeline.Arg) error { return r.Do(ctx, body, args...) }
	zero := func(size int64, usage memory.Usage) error {
		return do(func(rec *pipeline.Recorder) { rec.Zero(memory.Placeholder(size, usage, "")) })
	}
	splitRows := func(rows int, rowBytes ...int64) error {
		return do(func(rec *pipeline.Recorder) { rec.SplitRows(rows, rowBytes, func(*pipeline.Recorder, int, int) {}) })
	}
	pass := func(outputBytes int64) error {
		stream := must(r.Runtime().NewStream(pipeline.RowsOf([]uint32{1}, 1), pipeline.StreamOptions{}))
		return stream.NewPass(outputBytes, func(*pipeline.Recorder, pipeline.Chunk) {}).Run(ctx, nil)
	}
	argument := memory.Placeholder(1024, memory.State, "argument")
	bound := func(v memory.View) error {
		return do(func(rec *pipeline.Recorder) { rec.Zero(argument) }, pipeline.Bind(argument, v))
	}
	var late *pipeline.Recorder
	require.NoError(t, do(func(rec *pipeline.Recorder) { late = rec }))
	late.Zero(state)
	_, hugeErr := scoria.New[float64](r.Device, math.MaxInt)

	for cause, errs := range map[string][]error{
		"used after Close": {closed.Write(ctx, 0, nil), r.Mix(triple, closed, state), memory.Copy(ctx, state, closed), bound(closed)},
		"another device":   {r.Mix(triple, foreign, state), bound(foreign)},
		"out of bounds": {
			state.Write(ctx, 1021, make([]byte, 4)), state.Read(ctx, -1, nil), state.Read(ctx, math.MaxInt64, make([]byte, 2)),
			r.Mix(triple, weights, state.Range().Section(512, 1024)), bound(state.Range().Section(math.MaxInt64, math.MaxInt64)),
			r.Mix(triple, memory.Range{Buffer: weights, Offset: 256, Size: math.MaxInt64}, state),
		},
		"may only read": {r.Mix(triple, state, weights), do(func(rec *pipeline.Recorder) { rec.Zero(weights) }), bound(weights)},
		"is constant":   {weights.Write(ctx, 0, []byte{1}), memory.Copy(ctx, weights, state), weights.View(ctx, memory.ReadWrite, func([]byte) error { return nil })},
		"inside its ReadWrite View": {
			state.View(ctx, memory.ReadWrite, func([]byte) error { return state.Write(ctx, 0, []byte{1}) }),
			state.View(ctx, memory.ReadWrite, func([]byte) error { return state.View(ctx, memory.ReadWrite, func([]byte) error { return nil }) }),
		},
		"two slices":           {do(func(rec *pipeline.Recorder) { rec.Zero(returned.Declare(rec, 1)) }, returned.Into(make([]uint32, 1)), returned.Into(make([]uint32, 1)))},
		"takes no argument":    {do(func(rec *pipeline.Recorder) { rec.Zero(state) }, pipeline.Bind(state, foreign))},
		"neither ReadOnly nor": {state.View(ctx, 7, func([]byte) error { return nil })},
		"more than any such": {zero(1<<62, memory.Scratch), do(func(rec *pipeline.Recorder) {
			rec.Copy(state, memory.Placeholder(1<<40, memory.Binding, "").Range().Section(0, 1024))
		})},
		"steps, once cut": {zero(1<<40, memory.Scratch)},
		"cannot split":    {splitRows(math.MaxInt, 1<<20), splitRows(1, 1<<62, 1<<62, 1<<62, 1<<62)},
		"cannot have the shape": {
			do(func(rec *pipeline.Recorder) { given.Declare(rec, 1<<30, 1<<30, 1<<30) }),
		},
		"cannot give":           {pass(math.MaxInt64), pass(-1)},
		"no step writes":        {pass(4)},
		"does not declare":      {do(func(rec *pipeline.Recorder) { rec.Zero(state) }, returned.Into(make([]uint32, 1)))},
		"its body has returned": {late.Err()},
		"body":                  {do(nil), do(func(rec *pipeline.Recorder) { rec.Split(nil) })},
		"source panicked":       {state.WriteFrom(ctx, 0, (*bytes.Reader)(nil), 4)},
	} {
		for i, err := range errs {
			assert.ErrorContains(t, err, cause, "case %d", i)
		}
	}
	assert.Error(t, hugeErr)
	r.Holds(state, testrig.Words(1024, 1))
	r.Holds(weights, testrig.Words(1024, 2))
}

func TestAPanicInASplitBodyLeavesTheProgramWhole(t *testing.T) {
	r := testrig.Open(t, scoria.WithBudget(units.MiB))
	counter, panics := r.New(2*units.MiB, memory.BufferOptions{}), false
	p := r.Program(func(rec *pipeline.Recorder) {
		rec.Zero(returned.Declare(rec, 1))
		rec.Split(func(rec *pipeline.Recorder, _ pipeline.Limit) {
			if panics {
				panic("the caller's bug")
			}
			testrig.SplitMix(rec, addOne, counter, counter)
		})
	})
	panics = true
	for range 5 {
		require.Panics(t, func() { _ = p.Run(t.Context()) })
	}
	assert.Equal(t, 1, r.Stats().Buffers, "only the counter")
	panics = false
	require.NoError(t, p.Run(t.Context()))
	r.Holds(counter, slices.Repeat([]uint32{1}, int(counter.Size()/4)))
}

func TestAStreamsCallbackMayCloseItButNotRunIt(t *testing.T) {
	r := testrig.Open(t)
	var stream *pipeline.Stream
	var pass *pipeline.Pass
	stream = must(r.Runtime().NewStream(pipeline.RowsOf(testrig.Words(1024, 0), 64), pipeline.StreamOptions{MaxChunkRows: 1, Progress: func(int64) {
		assert.ErrorContains(t, pass.Run(t.Context(), nil), "running a pass already")
		assert.NoError(t, stream.Close())
	}}))
	pass = stream.NewPass(256, func(r *pipeline.Recorder, c pipeline.Chunk) { testrig.Mix(r, triple, c.Input, c.Output) })
	err := pass.Run(t.Context(), nil)
	assert.ErrorIs(t, err, memory.ErrClosed)
	assert.ErrorIs(t, err, pipeline.ErrPartlyRun)
	assert.Zero(t, r.Stats().Buffers)
}
