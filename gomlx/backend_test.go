package gomlx

import (
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapes"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/memory"
)

var pair = shapes.Make(dtypes.Float32, 2)

func TestTheConfiguration(t *testing.T) {
	open(t)
	b := must(compute.NewWithConfig("scoria:strategy=streaming:1MiB, Budget = 8MiB,device=0"))
	defer b.Finalize()
	m := b.(*backend).device.Memory()
	assert.Equal(t, []any{memory.Streaming(1 << 20), int64(8 << 20)}, []any{m.Strategy(), m.Stats().Budget})
	for config, want := range map[string]string{"budgt=1": "budget=SIZE", "budget=lots": "lots", "strategy=x": "adaptive", "device=abacus": "abacus"} {
		_, err := New(config)
		assert.ErrorContains(t, err, want)
	}
	_, err := OnDevice(nil)
	assert.Error(t, err)
}

func openResources(b compute.Backend) int {
	own := b.(*backend)
	own.mu.Lock()
	defer own.mu.Unlock()
	return len(own.open)
}

func TestADonatedBufferIsUpdatedInPlace(t *testing.T) {
	b, _ := open(t)
	cache := shapes.Make(dtypes.Float32, 4)
	x := compile(b, func(f compute.Function, in values) values {
		return values{must(f.DynamicUpdateSlice(in[0], in[2], one(f.Constant([]int32{1})))), must(f.Add(in[1], in[2]))}
	}, cache, pair, pair)
	in := buffers(b, []float32{1, 2, 3, 4}, []float32{5, 6}, []float32{7, 8})
	homes := []*storage{in[0].(*buffer).storage, in[1].(*buffer).storage}
	out := must(x.Execute(in, []bool{true, true, false}, 0))
	assert.Equal(t, []any{[]float32{1, 7, 8, 4}, []float32{12, 14}}, contents(b, out))
	assert.True(t, slices.Equal(homes, []*storage{out[0].(*buffer).storage, out[1].(*buffer).storage}))
	assert.ErrorIs(t, in[0].ToFlatData(make([]float32, 4)), errBufferEnded)
	assert.NotContains(t, must(Plans(b))[0].String(), "copy")

	again := must(x.Execute([]compute.Buffer{out[0], in[2], in[2]}, nil, 0))
	assert.Equal(t, []any{[]float32{1, 7, 8, 4}, []float32{14, 16}, []float32{7, 8}}, contents(b, append(again, in[2])), "one buffer twice, and none donated")
}

func TestResultsTakeEachOthersPlaces(t *testing.T) {
	b, _ := open(t)
	square := shapes.Make(dtypes.Int8, 3, 3)
	rotate := func(f compute.Function, in values) values {
		return values{must(f.Transpose(in[1], 1, 0)), must(f.Sub(in[0], in[1])), in[0], in[0]}
	}
	given := []any{[][]int8{{1, 2, 3}, {4, 5, 6}, {7, 8, 9}}, [][]int8{{0, 1, 0}, {2, 0, 0}, {0, 0, 3}}}
	x := compile(b, rotate, square, square)
	for _, donate := range [][]bool{{true, true}, {true, false}, {false, true}} {
		assert.Equal(t, run(pureGo(t), rotate, given...), contents(b, must(x.Execute(buffers(b, given...), donate, 0))))
	}
	same := buffers(b, given[0])[0]
	assert.Equal(t, run(pureGo(t), rotate, given[0], given[0]), contents(b, must(x.Execute([]compute.Buffer{same, same}, []bool{true, true}, 0))))
}

func TestALoopSwapsItsState(t *testing.T) {
	b, _ := open(t)
	number := shapes.Make(dtypes.Int64)
	fibonacci := func(f compute.Function, in values) values {
		isSmall := define(must(f.Closure()), func(f compute.Function, s values) values { return one(f.LessThan(s[1], in[0])) }, number, number)
		next := define(must(f.Closure()), func(f compute.Function, s values) values { return values{s[1], must(f.Add(s[0], s[1]))} }, number, number)
		return must(f.While(isSmall, next, must(f.Constant([]int64{0})), must(f.Constant([]int64{1}))))
	}
	assert.Equal(t, []any{int64(956722026041), int64(1548008755920)}, run(b, fibonacci, int64(1e12)))
}

func TestGraphsShareAConstantAndPageIt(t *testing.T) {
	const n, budget = 1 << 18, 256 << 10
	b, device := open(t, scoria.WithBudget(budget), scoria.WithStrategy(memory.Conservative))
	table := make([]int32, n)
	table[n-1], table[5] = 3, 4
	shared := must(b.Builder("other").Main().Constant(table, n))
	var all []compute.Executable
	for want, reduce := range map[int32]func(compute.Function, compute.Value, ...int) (compute.Value, error){7: compute.Function.ReduceSum, 4: compute.Function.ReduceMax} {
		all = append(all, compile(b, func(f compute.Function, _ values) values { return one(reduce(f, shared)) }))
		out := must(all[len(all)-1].Execute(nil, nil, 0))
		assert.Equal(t, []any{want}, contents(b, out))
		require.NoError(t, out[0].Finalize())
	}
	assert.Equal(t, 3, openResources(b), "two programs, and one constant")
	assert.Less(t, device.Memory().Stats().DownloadedBytes, int64(1024))
	for _, x := range all {
		x.Finalize()
	}
	assert.Zero(t, openResources(b))
	_, err := all[0].Execute(nil, nil, 0)
	assert.ErrorContains(t, err, "finalized")
}

func TestTheCollectorFreesWhatIsDropped(t *testing.T) {
	b, _ := open(t)
	run(b, func(f compute.Function, in values) values {
		return one(f.Add(in[0], must(f.Constant([]float32{1, 2}, 2))))
	}, []float32{3, 4})
	assert.Eventually(t, func() bool { runtime.GC(); return openResources(b) == 0 }, time.Minute, 10*time.Millisecond)
}

func TestConcurrentRunsOfOneExecutable(t *testing.T) {
	b, _ := open(t)
	x, step := compile(b, func(f compute.Function, in values) values { return one(f.Add(in[0], in[1])) }, pair, pair), buffers(b, []float32{1, 2})[0]
	var all sync.WaitGroup
	for worker := range 6 {
		all.Go(func() {
			own := buffers(b, []float32{float32(worker), 0})
			for turn := range 20 {
				own = must(x.Execute(append(own, step), []bool{turn%2 == 0, false}, 0))
			}
			assert.Equal(t, []any{[]float32{float32(worker + 20), 40}}, contents(b, own))
		})
	}
	all.Wait()
}

func TestMistakesAreErrors(t *testing.T) {
	b, _ := open(t)
	other, _ := open(t)
	f, elsewhere := b.Builder("wrong").Main(), b.Builder("elsewhere")
	x, foreign := must(f.Parameter("x", pair, nil)), must(elsewhere.Main().Parameter("y", pair, nil))
	nibbles := must(f.Parameter("nibbles", shapes.Make(dtypes.Int4, 2), nil))
	negate := compile(b, func(f compute.Function, in values) values { return one(f.Neg(in[0])) }, pair)
	errorOf := func(_ any, err error) error { return err }
	for i, c := range []struct {
		err  error
		want string
	}{
		{errorOf(f.Add(x, nil)), "nil"},
		{errorOf(f.Add(x, 5)), "another backend"},
		{errorOf(f.Add(x, foreign)), "another backend or function"},
		{errorOf(f.ReduceSum(x, 3)), "ReduceSum"},
		{errorOf(f.Transpose(x, 4)), "Transpose"},
		{errorOf(f.Constant([]float32{1}, 2)), "cannot have 1 values"},
		{errorOf(f.Add(nibbles, nibbles)), "Int4 here: op not implemented"},
		{errorOf(f.Parameter("z", shapes.Make(dtypes.Complex128), nil)), "op not implemented"},
		{errorOf(f.FusedSoftmax(x, 1)), "axes"},
		{errorOf(f.Bitcast(x, 9999)), "op not implemented"},
		{errorOf(f.ConvertDType(x, dtypes.InvalidDType)), "no type"},
		{errorOf(f.Call(f)), "have returned"},
		{errorOf(elsewhere.Compile()), "has not returned"},
		{errorOf(b.BufferFromFlatData(1, []float32{1, 2}, pair)), "no device 1"},
		{errorOf(b.BufferFromFlatData(0, []int32{1, 2}, pair)), "does not match"},
		{errorOf(negate.Execute(buffers(other, []float32{1, 2}), nil, 0)), "another backend"},
		{errorOf(negate.Execute([]compute.Buffer{nil}, []bool{true}, 0)), "nil"},
		{errorOf(negate.Execute(buffers(b, []float32{1, 2}), []bool{true, true}, 0)), "2 are said to be donated"},
		{errorOf(Plans(pureGo(t))), "not Scoria's"},
	} {
		assert.ErrorContains(t, c.err, c.want, "case %d", i)
	}
}

func TestAFailureHalfwayThroughAnOperationIsAnError(t *testing.T) {
	b, _ := open(t)
	x := compile(b, func(f compute.Function, _ values) values {
		return one(f.ReduceWindow(must(f.Constant([]float32{1, 2}, 2)), compute.ReduceOpSum, []int{9}, []int{1 << 61}, nil, nil, [][2]int{{1 << 62, 0}}))
	})
	_, err := x.Execute(nil, nil, 0)
	assert.ErrorContains(t, err, "the padding is too large")
	assert.Zero(t, openResources(b))
}
