package ops

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/internal/kernel/elements"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/scoriatest"
)

// testRotation is a rotation with its frequencies on the host.
type testRotation struct {
	Rotation
	frequencies []float64
}

func (g rig) rotation(pairs int, pairing Pairing) testRotation {
	frequencies := RotaryFrequencies(2*pairs, 500000)
	words, err := RotaryTable(frequencies)
	require.NoError(g.t, err)
	table := g.array(U32, []int{pairs, 2}, layout{offset: 4}, func(i []int) float64 { return float64(words[2*i[0]+i[1]]) })
	return testRotation{Rotation{table.Tensor, pairing}, frequencies}
}

// of gives an element of x after the rotation, rounded to a type.
func (o testRotation) of(x array, index []int, position float64, dtype DType) (want, bound float64) {
	last, pairs := len(index)-1, len(o.frequencies)
	at := func(column int) float64 { return x.at(append(index[:last:last], column)...) }
	column := index[last]
	want = at(column)
	if column < 2*pairs {
		pair, first, second := column%pairs, column%pairs, column%pairs+pairs
		if o.Pairing == PairAdjacent {
			pair, first, second = column/2, column&^1, column|1
		}
		sine, cosine := math.Sincos(position * o.frequencies[pair])
		a, b := at(first), at(second)
		if want, bound = a*cosine-b*sine, 0x1p-21*(math.Abs(a)+math.Abs(b)); column == second {
			want = a*sine + b*cosine
		}
	}
	return want, bound + roundoff(dtype)*max(math.Abs(want), 0x1p-14)
}

func (g rig) checkRotary(x, positions array, o testRotation) {
	g.t.Helper()
	leading := len(x.shape) - 2
	each := positions.view(func(t Tensor) Tensor { return t.Broadcast(x.shape[:leading]...) })
	g.computes(x.dtype, x.shape, func(r *pipeline.Recorder) Tensor { return Rotary(r, x.Tensor, positions.Tensor, o.Rotation) },
		func(i []int) (float64, float64) { return o.of(x, i, each.at(i[:leading]...), x.dtype) })
}

func (g rig) farPositions(shape ...int) array {
	next := random(7, 1<<20)
	return g.array(U32, shape, layout{offset: 3}, func(i []int) float64 { return math.Floor(math.Abs(next(i))) })
}

func TestRotary(t *testing.T) {
	eachVariant(newRig(t), elements.Rotary, func(g rig, _ catalog.Variant[catalog.Flat]) {
		for _, c := range []struct {
			dtype            DType
			shape, positions []int
			layout           layout
			pairs            int
			pairing          Pairing
		}{
			{F32, []int{2, 33, 3, 64}, []int{2, 33}, layout{gap: 4}, 32, PairHalves},
			{F32, []int{2, 3, 2, 3, 64}, []int{2, 1, 2}, layout{}, 32, PairHalves},
			{F32, []int{2, 0, 3, 64}, []int{0}, layout{}, 32, PairHalves},
			{F32, []int{7, 3, 64}, nil, layout{transposed: true}, 32, PairHalves},
			{F16, []int{31, 2, 40}, []int{31}, layout{}, 12, PairAdjacent},
			{BF16, []int{3, 7, 1, 7}, []int{7}, layout{offset: 1}, 3, PairHalves},
			{F32, []int{257, 2, 16}, []int{257}, layout{offset: 1}, 4, PairAdjacent},
		} {
			g.checkRotary(g.array(c.dtype, c.shape, c.layout, random(1, 4)), g.farPositions(c.positions...), g.rotation(c.pairs, c.pairing))
		}
	})
}

// cacheCase has q, k and v as slices of one product, and caches that are interleaved in one buffer.
type cacheCase struct {
	tokens, heads, kvHeads, dim, pairs int
	sequences, capacity                int
	dtype, cacheType                   DType
	pairing                            Pairing
	starts, lengths, rows              []float64
}

func (g rig) checkCacheUpdate(c cacheCase) {
	g.t.Helper()
	batch, o := len(c.starts), g.rotation(c.pairs, c.pairing)
	product := g.array(c.dtype, []int{batch, c.tokens, c.heads + 2*c.kvHeads, c.dim}, layout{}, random(1, 4))
	heads := func(first, n int) array {
		return product.view(func(t Tensor) Tensor { return t.Slice(2, first, first+n) })
	}
	q, k, v := heads(0, c.heads), heads(c.heads, c.kvHeads), heads(c.heads+c.kvHeads, c.kvHeads)
	caches := g.array(c.cacheType, []int{c.sequences, 2 * c.kvHeads, c.capacity, c.dim}, layout{offset: 8, guards: 64}, random(2, 4))
	control := func(values []float64, offset int) Tensor {
		if values == nil {
			return Tensor{}
		}
		return g.array(U32, []int{batch}, layout{offset: offset}, func(i []int) float64 { return values[i[0]] }).Tensor
	}
	update := CacheUpdate{
		Keys: caches.Slice(1, 0, c.kvHeads), Values: caches.Slice(1, c.kvHeads, 2*c.kvHeads),
		Starts: control(c.starts, 1), Lengths: control(c.lengths, 2), Rows: control(c.rows, 3),
	}
	g.computes(c.dtype, q.shape, func(r *pipeline.Recorder) Tensor {
		return RotaryIntoCache(r, q.Tensor, k.Tensor, v.Tensor, o.Rotation, update)
	},
		func(i []int) (float64, float64) {
			position := math.Mod(c.starts[i[0]]+float64(i[1]), 1<<32)
			want, bound := o.of(q, i, position, c.dtype)
			return want, bound + position*0x1p-48 // what float64 itself loses
		})
	g.holds(caches, func(i []int) (float64, float64) {
		for b, start := range c.starts {
			row, token := b, i[2]-int(start)
			if c.rows != nil {
				row = int(c.rows[b])
			}
			switch {
			case row != i[0] || token < 0 || token >= c.tokens || c.lengths != nil && token >= int(c.lengths[b]):
			case i[1] < c.kvHeads:
				return o.of(k, []int{b, token, i[1], i[3]}, float64(i[2]), c.cacheType)
			default:
				return testRotation{}.of(v, []int{b, token, i[1] - c.kvHeads, i[3]}, 0, c.cacheType)
			}
		}
		return caches.at(i...), 0
	})
}

// The sequences are padded, cross the capacity, have no row, wrap past 2³² and are all padding.
var raggedCacheCase = cacheCase{
	tokens: 7, heads: 4, kvHeads: 2, dim: 32, pairs: 12, sequences: 5, capacity: 33, dtype: F32, cacheType: F16,
	starts: []float64{3, 30, 0, 1<<32 - 2, 1}, lengths: []float64{5, 7, 7, 7, 0}, rows: []float64{2, 0, 5, 1, 4},
}

var oddCacheCase = cacheCase{
	tokens: 1, heads: 3, kvHeads: 1, dim: 7, pairs: 3, sequences: 4, capacity: 9, dtype: F16, cacheType: BF16, pairing: PairAdjacent,
	starts: []float64{8, 9, 0},
}

func TestRotaryIntoCacheIsOneDispatch(t *testing.T) {
	eachVariant(newRig(t), elements.FusedRotary, func(g rig, v catalog.Variant[catalog.Flat]) {
		g.checkCacheUpdate(raggedCacheCase)
		g.checkCacheUpdate(oddCacheCase)
		assert.Equal(t, 2, strings.Count(g.plans.String(), v.String()+" "), g.plans)
		assert.NotContains(t, g.plans.String(), "rotary_single")
		assert.NotContains(t, g.plans.String(), "element")
	})
}

func TestRotaryIntoCacheComesApart(t *testing.T) {
	inShareOf(t, swiftShader)
	g := newRig(t, scoriatest.Simulate(t, scoriatest.Minimal))
	g.checkCacheUpdate(raggedCacheCase)
	onlyRows, noTokens := oddCacheCase, oddCacheCase
	onlyRows.rows, noTokens.tokens = []float64{3, 0, 1}, 0
	g.checkCacheUpdate(onlyRows)
	g.checkCacheUpdate(noTokens)
}

func TestRotaryPastTheBudget(t *testing.T) {
	inShareOf(t, lavapipeConda)
	for strategy, rows := range map[memory.Strategy][]float64{memory.Adaptive: nil, memory.Streaming(elementBudget / 4): {2, 0}} {
		g := newRig(t, scoria.WithBudget(elementBudget), scoria.WithStrategy(strategy))
		g.checkCacheUpdate(cacheCase{
			tokens: 24, heads: 2, kvHeads: 1, dim: 64, pairs: 32, sequences: 3, capacity: 1000, dtype: F32, cacheType: F32,
			starts: []float64{990, 490}, lengths: []float64{24, 21}, rows: rows,
		})
		assert.Greater(t, strings.Count(g.plans.String(), "rotary_single"), 20)
	}
}

func TestRotaryFollowsABinding(t *testing.T) {
	g := newRig(t)
	o, x, y := g.rotation(32, PairHalves), g.array(F32, []int{1, 3, 64}, layout{}, random(1, 4)), g.output(F32, []int{1, 3, 64})
	position := pipeline.NewBinding[uint32]("position")
	p, err := g.Record(func(r *pipeline.Recorder) {
		Rotary(r, x.Tensor, NewTensor(position, U32, 1), o.Rotation).Into(r, y.Tensor)
	})
	require.NoError(t, err)
	defer func() { require.NoError(t, p.Close()) }()
	for _, at := range []uint32{0, 131071} {
		require.NoError(t, p.Run(t.Context(), position.With(at)))
		g.holds(y, func(i []int) (float64, float64) { return o.of(x, i, float64(at), F32) })
	}
}

func TestRotaryFrequencies(t *testing.T) {
	assert.InEpsilonSlice(t, []float64{1, 0.1, 0.01, 0.001}, RotaryFrequencies(8, 10000), 1e-12)

	wavelengths := func(lengths ...float64) (frequencies []float64) {
		for _, length := range lengths {
			frequencies = append(frequencies, 2*math.Pi/length)
		}
		return frequencies
	}
	// The middle one turns twice in the context, so a third of it is kept: 1/3 + 2/3/8 = 5/12.
	scaled := Llama3Scaling{Factor: 8, LowFrequencyFactor: 1, HighFrequencyFactor: 4, OriginalPositions: 8192}.Scale(wavelengths(100, 4096, 10000))
	assert.InEpsilonSlice(t, wavelengths(100, 4096*12/5., 80000), scaled, 1e-12)

	table, err := RotaryTable([]float64{math.Pi / 2, -math.Pi / 2, 3 * math.Pi})
	require.NoError(t, err)
	assert.Equal(t, []uint32{1 << 30, 0, 3 << 30, 0, 1 << 31, 0}, table)
	_, err = RotaryTable([]float64{1, math.Inf(1)})
	assert.ErrorContains(t, err, "frequency 1 is +Inf")
}

func TestRotaryRefusals(t *testing.T) {
	g := newRig(t)
	x, positions, rotation := placeholder(F32, 2, 3, 4, 8), placeholder(U32, 3), Rotation{Table: placeholder(U32, 4, 2)}
	rotary := func(message string, x, positions Tensor, rotation Rotation) {
		g.refuses(message, func(r *pipeline.Recorder) { Rotary(r, x, positions, rotation) })
	}
	rotary("must be floats", placeholder(F32, 4, 8), positions, rotation)
	rotary("broadcast to [2 3]", x, placeholder(U32, 2), rotation)
	rotary("turns 8 elements, and a head has 6", x.Slice(3, 0, 6), positions, rotation)
	rotary("from RotaryTable", x, positions, Rotation{Table: placeholder(F32, 4, 2)})
	rotary("no pairing 2", x, positions, Rotation{rotation.Table, 2})

	for message, change := range map[string]func(*CacheUpdate){
		"zero value":                    func(u *CacheUpdate) { u.Starts = Tensor{} },
		"must be u32[2]":                func(u *CacheUpdate) { u.Rows = positions },
		"1 rows for 2 sequences":        func(u *CacheUpdate) { u.Keys = u.Keys.Slice(0, 0, 1) },
		"both caches must be [2 4 8 8]": func(u *CacheUpdate) { u.Values = u.Values.Slice(2, 0, 7) },
		"must be adjacent":              func(u *CacheUpdate) { u.Keys = u.Keys.T() },
		"repeats its elements":          func(u *CacheUpdate) { u.Keys = placeholder(F16, 8).Broadcast(2, 4, 8, 8) },
		"must share no element":         func(u *CacheUpdate) { u.Values = u.Keys },
		"other operands must not":       func(u *CacheUpdate) { u.Starts = over(u.Keys)(U32, 2) },
		"must not overlap":              func(u *CacheUpdate) { u.Keys, u.Values = x.Transpose(1, 2), u.Values.Slice(2, 0, 3) },
	} {
		update := CacheUpdate{Keys: placeholder(F16, 2, 4, 8, 8), Values: placeholder(F16, 2, 4, 8, 8), Starts: placeholder(U32, 2)}
		change(&update)
		g.refuses(message, func(r *pipeline.Recorder) { RotaryIntoCache(r, x, x, x, rotation, update) })
	}
	g.refuses(fmt.Sprint("k and v must both be ", x.shape), func(r *pipeline.Recorder) {
		RotaryIntoCache(r, x, x, x.Slice(1, 0, 2), rotation, CacheUpdate{Keys: x, Values: x, Starts: positions})
	})
}
