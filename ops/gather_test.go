package ops

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/internal/kernel/indexing"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/scoriatest"
)

// lookupIndices repeat, and some are just or far out of range.
func (g rig) lookupIndices(dtype DType, shape []int, l layout, rows int) array {
	source := rand.New(rand.NewPCG(3, 0))
	return g.array(dtype, shape, l, func([]int) float64 {
		if source.IntN(8) == 0 {
			return []float64{-1, float64(rows), math.MaxInt32, math.MinInt32}[source.IntN(4)]
		}
		return float64(source.IntN(max(rows, 1)))
	})
}

func (g rig) gathers(table, picks array, dtype DType) {
	g.t.Helper()
	rank := len(picks.shape)
	g.computes(dtype, slices.Concat(picks.shape, table.shape[1:]), func(r *pipeline.Recorder) Tensor {
		if dtype == table.dtype {
			return Gather(r, table.Tensor, picks.Tensor)
		}
		return GatherAs(r, table.Tensor, picks.Tensor, dtype)
	}, func(i []int) (float64, float64) {
		row := picks.at(i[:rank]...)
		if row < 0 || row >= float64(table.shape[0]) {
			return 0, 0
		}
		rounded := make([]byte, wordBytes)
		encode(dtype, rounded, table.at(append([]int{int(row)}, i[rank:]...)...))
		return decode(dtype, rounded), 0
	})
}

func (g rig) gathersWeights(w storedWeights, count int) {
	g.t.Helper()
	picks := g.lookupIndices(I32, []int{count}, layout{}, w.shape[0])
	g.computes(F32, []int{count, w.shape[1]}, func(r *pipeline.Recorder) Tensor { return GatherAs(r, w.Tensor, picks.Tensor, F32) },
		func(i []int) (float64, float64) {
			if row := int(picks.at(i[0])); row >= 0 && row < w.shape[0] {
				value, _ := w.at(row, i[1])
				return float64(float32(value)), 0
			}
			return 0, 0
		})
}

// scatters allows for the roundings of a sum in any order.
func (g rig) scatters(table, picks, updates array) {
	g.t.Helper()
	g.run(func(r *pipeline.Recorder) { ScatterAdd(r, table.Tensor, picks.Tensor, updates.Tensor) })
	updates = updates.view(func(t Tensor) Tensor { return t.Broadcast(slices.Concat(picks.shape, table.shape[1:])...) })
	pickers := map[float64][][]int{}
	for i := range indices(picks.shape) {
		pickers[picks.at(i...)] = append(pickers[picks.at(i...)], slices.Clone(i))
	}
	g.holds(table, func(i []int) (float64, float64) {
		sum, size, terms := table.at(i...), math.Abs(table.at(i...)), pickers[float64(i[0])]
		for _, picker := range terms {
			x := updates.at(slices.Concat(picker, i[1:])...)
			sum, size = sum+x, size+math.Abs(x)
		}
		return sum, float64(len(terms)) * size * roundoff(table.dtype)
	})
}

func lookupValues(dtype DType, seed uint64) func([]int) float64 {
	value := random(seed, 1000)
	return func(i []int) float64 {
		if dtype == U32 {
			return math.Abs(value(i))
		}
		return value(i)
	}
}

var lookupLayouts = []layout{{}, {offset: 8, gap: 8, guards: 5}, {offset: 3, gap: 1}, {transposed: true, gap: 2, guards: 9}}

// lookupCases keeps the first two where pipelines are slow to compile.
func lookupCases[T any](g rig, cases ...T) []T {
	if g.isThorough() {
		return cases
	}
	return cases[:2]
}

func TestGather(t *testing.T) {
	eachVariant(newRig(t), indexing.Gather, func(g rig, _ catalog.Variant[catalog.Flat]) {
		for i, types := range lookupCases(g, [2]DType{F16, F16}, [2]DType{BF16, F32}, [2]DType{I32, I32}, [2]DType{F32, F16}) {
			for j, n := range append([]int{8, 64}, awkwardSizes...) {
				table := g.array(types[0], []int{awkwardSizes[(i+j)%5], n}, lookupLayouts[(i+j)%4], lookupValues(types[0], 1))
				g.gathers(table, g.lookupIndices(I32+DType(j%2), []int{awkwardSizes[(i+2*j+2)%5]}, layout{offset: j}, table.shape[0]), types[1])
			}
		}
		for _, l := range lookupCases(g, layout{}, layout{gap: 8}, layout{transposed: true}) {
			g.gathers(g.array(F32, []int{6, 3, 8}, l, random(1, 1)), g.lookupIndices(U32, []int{4, 5}, layout{transposed: l.transposed}, 6), F32)
		}
		g.gathers(g.array(I32, []int{3, 8}, layout{}, lookupValues(I32, 1)), g.lookupIndices(U32, []int{5}, layout{}, 3), F32)
		special := g.array(F16, []int{3}, layout{}, func(i []int) float64 { return []float64{math.NaN(), math.Inf(1), math.Inf(-1)}[i[0]] })
		g.gathers(special, g.lookupIndices(I32, []int{31}, layout{}, 3), F16)
		g.gathers(special, g.array(U32, nil, layout{}, func([]int) float64 { return 2 }), F16)
		for _, dtype := range lookupCases(g, Q4_0, Q4_K, Q8_0, Q6_K, Q4_1, Q5_0, Q5_1, Q5_K, F16) {
			g.gathersWeights(g.weights(dtype, 7, 5*dtype.block(), 1), 33)
		}
	})
}

func TestScatterAdd(t *testing.T) {
	eachVariant(newRig(t), indexing.Scatter, func(g rig, _ catalog.Variant[indexing.ScatterTile]) {
		for i, dtype := range []DType{F32, I32, U32} {
			for j, count := range awkwardSizes {
				rows, columns := awkwardSizes[(i+j+1)%5], awkwardSizes[1+(i+2*j)%4]
				g.scatters(g.array(dtype, []int{rows, columns}, lookupLayouts[j%4], lookupValues(dtype, 1)),
					g.lookupIndices(I32+DType(j%2), []int{count}, layout{offset: j}, rows),
					g.array(dtype, []int{count, columns}, lookupLayouts[(i+j)%4], lookupValues(dtype, 2)))
			}
		}
		for _, l := range lookupCases(g, layout{}, layout{gap: 8}, layout{transposed: true}) {
			g.scatters(g.array(F32, []int{6, 3, 8}, l, random(1, 1)), g.lookupIndices(U32, []int{4, 5}, layout{transposed: l.transposed}, 6), g.array(F32, []int{4, 5, 3, 8}, layout{transposed: l.transposed}, random(2, 1)))
		}
		special := g.array(F32, []int{9}, layout{}, func(i []int) float64 { return []float64{math.NaN(), math.Inf(1), math.Inf(-1), 0}[i[0]%4] })
		g.scatters(g.array(F32, []int{9}, layout{}, random(1, 1)), g.lookupIndices(I32, []int{9}, layout{}, 9), special)
	})
}

func TestScatterAddLosesNothingUnderContention(t *testing.T) {
	inShareOf(t, lavapipe)
	const count = 1 << 18
	g := newRig(t)
	bins := g.array(F32, []int{2}, layout{guards: 4}, func([]int) float64 { return 0 })
	picks := g.array(U32, []int{count}, layout{}, func(i []int) float64 { return float64(i[0] % 2) })
	one := g.array(F32, nil, layout{}, func([]int) float64 { return 1 })
	g.run(func(r *pipeline.Recorder) { ScatterAdd(r, bins.Tensor, picks.Tensor, one.Tensor) })
	g.holds(bins, func([]int) (float64, float64) { return count / 2, 0 })
}

const lookupBudget = 128 * units.KiB

func TestLookupsExceedTheBudget(t *testing.T) {
	inShareOf(t, lavapipeConda)
	const words = lookupBudget / wordBytes
	type sizes struct{ rows, columns, count int }
	for strategy, cases := range map[memory.Strategy][]sizes{
		memory.Adaptive:                    {{10 * words / 64, 64, 9}, {words / 128, 32, words / 64}},
		memory.Streaming(lookupBudget / 4): {{20, 1, 10 * words}, {2, 2 * words, 2}},
	} {
		g := newRig(t, scoria.WithBudget(lookupBudget), scoria.WithStrategy(strategy))
		for _, c := range cases {
			table, picks := g.array(F32, []int{c.rows, c.columns}, layout{}, random(1, 1)), g.lookupIndices(I32, []int{c.count}, layout{}, c.rows)
			g.gathers(table, picks, F32)
			g.scatters(table, picks, g.array(F32, []int{c.count, c.columns}, layout{}, random(2, 1)))
		}
		g.gathersWeights(g.weights(Q6_K, 2*lookupBudget/420, 512, 1), 3)
		g.gathersWeights(g.weights(Q5_0, 2*lookupBudget/374, 544, 1), 3)
		require.Greater(t, strings.Count(g.plans.String(), "gather/"), 30)
	}
}

func TestLookupsExceedTheBindingRange(t *testing.T) {
	inShareOf(t, swiftShader)
	g := newRig(t, scoriatest.Simulate(t, scoriatest.Minimal))
	rows := int(g.Info().Limits.StorageBindingBytes/32) + 2
	buffer, err := g.Memory().NewBuffer(int64(rows)*32, memory.BufferOptions{})
	require.NoError(t, err)
	defer func() { require.NoError(t, buffer.Close()) }()
	picks := g.array(U32, []int{4}, layout{}, func(i []int) float64 { return float64(i[0] * (rows - 1) / 3) })
	updates := g.array(I32, []int{4, 8}, layout{}, random(1, 1000))
	g.computes(I32, updates.shape, func(r *pipeline.Recorder) Tensor {
		table := NewTensor(buffer, I32, rows, 8)
		ScatterAdd(r, table, picks.Tensor, updates.Tensor)
		return Gather(r, table, picks.Tensor)
	}, func(i []int) (float64, float64) { return updates.at(i...), 0 })
}

func TestLookupsRefuse(t *testing.T) {
	g, table, picks := newRig(t), placeholder(F32, 5, 3), placeholder(I32, 2)
	quantised := g.weights(Q8_0, 2, 32, 1).Tensor
	for want, body := range map[string]func(*pipeline.Recorder){
		"repeats its elements along axis 0": func(r *pipeline.Recorder) {
			ScatterAdd(r, table.Slice(0, 0, 1).Broadcast(5, 3), picks, placeholder(F32, 3))
		},
		"Gather of f32[5 3] and f32[5 3]: the indices are f32": func(r *pipeline.Recorder) { Gather(r, table, table) },
		"the table has no axis":                                func(r *pipeline.Recorder) { Gather(r, placeholder(F32), picks) },
		"cannot convert to i32":                                func(r *pipeline.Recorder) { GatherAs(r, table, picks, I32) },
		"cannot convert to q8_0":                               func(r *pipeline.Recorder) { GatherAs(r, quantised, picks, Q8_0) },
		"cannot be transposed":                                 func(r *pipeline.Recorder) { Gather(r, quantised.T(), picks) },
		"do not broadcast to [2 3]":                            func(r *pipeline.Recorder) { ScatterAdd(r, table, picks, placeholder(F32, 2)) },
		"must have one type":                                   func(r *pipeline.Recorder) { ScatterAdd(r, table, picks, placeholder(I32, 3)) },
		"the table overlaps":                                   func(r *pipeline.Recorder) { ScatterAdd(r, table, picks, table.Slice(0, 0, 2)) },
	} {
		g.refuses(want, body)
	}
}
