package ops

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/testing/seed"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/scoriatest"
)

var (
	indexTypes    = []DType{I64, U8, I32, U64, I8, U32, I16, U16}
	lookedUpTypes = []DType{U8, F16, F32, I64, Bool, I8, I16, U16, BF16, I32, U32, U64, F64}
	everyCombine  = []Combine{CombineSet, CombineAdd, CombineMul, CombineMin, CombineMax}
)

// arrayOfBits is array with the low bits of each value as they are.
func (g rig) arrayOfBits(dtype DType, shape []int, l layout, bits func() uint64) array {
	a := g.array(dtype, shape, l, nil)
	for index := range indices(shape) {
		copy(a.element(a.host, index), binary.LittleEndian.AppendUint64(nil, bits()))
	}
	require.NoError(g.t, a.buffer.Write(g.t.Context(), 0, a.host))
	return a
}

// noise include NaNs and subnormals, which must be moved as they are.
func (g rig) noise(dtype DType, l layout, shape ...int) array {
	source := rand.New(rand.NewPCG(uint64(elementsIn(shape)), uint64(l.offset)))
	return g.arrayOfBits(dtype, shape, l, func() uint64 { return source.Uint64() >> (63 * oneIf(dtype == Bool)) })
}

// holdsBytes checks all of an array's buffer.
func (g rig) holdsBytes(a array, want []byte) {
	g.t.Helper()
	got := make([]byte, len(a.host))
	require.NoError(g.t, a.buffer.Read(g.t.Context(), 0, got))
	if bytes.Equal(got, want) {
		return
	}
	for index := range indices(a.shape) {
		require.Equal(g.t, a.element(want, index), a.element(got, index), "element %v of %v", index, a)
	}
	g.t.Fatalf("bytes outside %v were written", a)
}

// moves checks a result bit for bit. Where source gives nil, the element is zero.
func (g rig) moves(dtype DType, shape []int, op func(*pipeline.Recorder) Tensor, source func(index []int) []byte) {
	g.t.Helper()
	out := g.array(dtype, shape, layout{offset: 256, guards: 64}, nil)
	g.run(func(r *pipeline.Recorder) { op(r).Into(r, out.Tensor) })
	want := slices.Clone(out.host)
	for index := range indices(shape) {
		clear(out.element(want, index))
		copy(out.element(want, index), source(index))
	}
	g.holdsBytes(out, want)
}

// hostIndex is an index whose coordinates the host knows.
type hostIndex struct {
	Index
	at array
}

// index has coordinates that repeat. Some are just out of range, and some far out but with low bits that are in range.
func (g rig) index(table array, options Index, dtype DType, l layout, shape ...int) hostIndex {
	length, source := table.shape[(options.Axis+len(table.shape))%len(table.shape)], rand.New(rand.NewPCG(uint64(options.Axis), uint64(elementsIn(shape))))
	at := g.arrayOfBits(dtype, shape, l, func() uint64 {
		switch source.IntN(12) {
		case 0:
			return []uint64{1 << 32, 1 << 31, 1 << 63, 1<<63 - 1, 1<<31 - 1, 0xffffffff00000001}[source.IntN(6)]
		case 1, 2:
			return uint64(source.IntN(2*length+5) - length - 2)
		}
		return uint64(source.IntN(max(length, 1)))
	})
	options.At = at.Tensor
	return hostIndex{options, at}
}

func onDevice(all []hostIndex) (plain []Index) {
	for _, index := range all {
		plain = append(plain, index.Index)
	}
	return plain
}

// placeIn follows the documentation of GatherAt. It is nil out of range.
func placeIn(table []int, all []hostIndex, index []int) []int {
	own := index[len(index)-len(table):]
	place := make([]int, len(table))
	for axis, n := range table {
		place[axis] = own[axis] % max(n, 1)
	}
	for _, h := range all {
		axis := (h.Axis + len(table)) % len(table)
		at, length := h.at.spreadAt(index), float64(table[axis])
		if h.FromEnd && at < 0 {
			at += length
		}
		if h.Clamped {
			at = min(max(at, 0), length-float64(max(h.Window, 1)))
		}
		if at += float64(own[axis] * oneIf(h.Window > 0)); at < 0 || at >= length {
			return nil
		}
		place[axis] = int(at)
	}
	return place
}

func (g rig) gathersAt(table array, shape []int, all ...hostIndex) {
	g.t.Helper()
	g.moves(table.dtype, shape, func(r *pipeline.Recorder) Tensor { return GatherAt(r, table.Tensor, onDevice(all)...) }, func(index []int) []byte {
		if place := placeIn(table.shape, all, index); place != nil {
			return table.element(table.host, place)
		}
		return nil
	})
}

// combineOnHost changes an element.
func combineOnHost(how Combine, dtype DType, element, update []byte) {
	x, y, a, b := decode(dtype, element), decode(dtype, update), bitsOf(dtype, element), bitsOf(dtype, update)
	isLess, isFloat := b < a, dtype.row().IsFloat()
	if dtype.row().IsSigned() {
		isLess = int64(b) < int64(a)
	} else if isFloat {
		isLess = y < x || y == x && math.Signbit(y)
	}
	switch {
	case how == CombineSet:
		copy(element, update)
	case how >= CombineMin:
		if math.IsNaN(y) || !math.IsNaN(x) && isLess == (how == CombineMin) {
			copy(element, update)
		}
	case isFloat:
		encode(dtype, element, []float64{x + y, x * y}[how-CombineAdd])
	default:
		copy(element, binary.LittleEndian.AppendUint64(nil, []uint64{a + b, a * b}[how-CombineAdd]))
	}
}

// scatteredOnHost returns the table's buffer. It goes through the indices in row-major order, and through each one's window.
func scatteredOnHost(table array, how Combine, updates array, shape []int, all []hostIndex) []byte {
	want, windows, starts := slices.Clone(table.host), slices.Repeat([]int{1}, len(shape)), slices.Clone(shape)
	for _, h := range all {
		if axis := (h.Axis+len(table.shape))%len(table.shape) + len(shape) - len(table.shape); h.Window > 0 {
			windows[axis], starts[axis] = h.Window, 1
		}
	}
	index := make([]int, len(shape))
	for start := range indices(starts) {
		for inWindow := range indices(windows) {
			for axis := range index {
				index[axis] = start[axis] + inWindow[axis]
			}
			if place := placeIn(table.shape, all, index); place != nil {
				combineOnHost(how, table.dtype, table.element(want, place), updates.element(updates.host, narrowed(index, updates.shape)))
			}
		}
	}
	return want
}

// combinable gives elements whose combination is exact in any order.
func (g rig) combinable(how Combine, dtype DType, l layout, shape ...int) array {
	if how == CombineSet || !dtype.row().IsFloat() && how != CombineMul {
		return g.noise(dtype, l, shape...)
	}
	source := rand.New(rand.NewPCG(uint64(elementsIn(shape)), 1))
	if dtype.isInteger() {
		return g.arrayOfBits(dtype, shape, l, func() uint64 { return source.Uint64() | 1 })
	}
	values := map[Combine][]float64{CombineAdd: {-2, -1, 1, 2, 3}, CombineMul: {-1, -1, 1, 1, 2, 0.5}}[how]
	if how >= CombineMin {
		values = append(slices.Repeat([]float64{-3, -0.5, math.Copysign(0, -1), 0, 0.5, 7}, 4), math.Inf(1), math.Inf(-1), math.NaN())
	}
	return g.array(dtype, shape, l, func([]int) float64 { return values[source.IntN(len(values))] })
}

// scattersAt keeps the table's copy on the host up to date.
func (g rig) scattersAt(table array, how Combine, updates array, shape []int, all ...hostIndex) {
	g.t.Helper()
	g.run(func(r *pipeline.Recorder) { ScatterAt(r, table.Tensor, how, updates.Tensor, onDevice(all)...) })
	want := scatteredOnHost(table, how, updates, shape, all)
	g.holdsBytes(table, want)
	copy(table.host, want)
}

// lookupCase is a table with indices, and the shape that they pick.
type lookupCase struct {
	table, picked []int
	layout        layout
	indices       []indexCase
}

type indexCase struct {
	Index
	shape []int
}

var lookupKinds = []lookupCase{
	{[]int{9, 32}, []int{13, 32}, layout{offset: 16, gap: 16}, []indexCase{{Index{FromEnd: true}, []int{13, 1}}}},
	{[]int{7, 5, 3}, []int{7, 11, 3}, layout{transposed: true, offset: 1}, []indexCase{{Index{Axis: -2, FromEnd: true}, []int{7, 11, 3}}}},
	{[]int{5, 1, 6, 7}, []int{5, 9, 2, 3}, layout{offset: 3, guards: 1}, []indexCase{
		{Index{Axis: 2, Window: 2, Clamped: true}, []int{5, 9, 1, 1}}, {Index{Axis: 3, Window: 3}, []int{9, 1, 1}},
	}},
	{[]int{3, 4, 2, 8}, []int{6, 5, 1, 1, 8}, layout{gap: 1}, []indexCase{
		{Index{Axis: 1, Clamped: true, FromEnd: true}, []int{6, 5, 1, 1, 1}}, {Index{}, []int{6, 1, 1, 1, 1}}, {Index{Axis: 2}, []int{5, 1, 1, 1}},
	}},
	{[]int{33}, []int{257}, layout{}, []indexCase{{Index{}, []int{257}}}},
	{[]int{31, 9}, []int{31, 1}, layout{gap: 2}, []indexCase{{Index{Axis: 1, Clamped: true}, []int{31, 1}}}},
}

func (g rig) indicesOf(c lookupCase, table array, turn int) (all []hostIndex) {
	for i, index := range c.indices {
		all = append(all, g.index(table, index.Index, indexTypes[(turn+i)%len(indexTypes)], layout{offset: i, transposed: len(index.shape) == 3}, index.shape...))
	}
	return all
}

func (g rig) checkGather(c lookupCase, dtype DType, turn int) {
	g.t.Helper()
	table := g.noise(dtype, c.layout, c.table...)
	g.gathersAt(table, c.picked, g.indicesOf(c, table, turn)...)
}

func (g rig) checkScatter(c lookupCase, how Combine, dtype DType, turn int) {
	g.t.Helper()
	table := g.combinable(how, dtype, c.layout, c.table...)
	g.scattersAt(table, how, g.combinable(how, dtype, layout{gap: 16 * (turn % 2)}, c.picked...), c.picked, g.indicesOf(c, table, turn)...)
}

func TestGatherAt(t *testing.T) {
	g, turn := newRig(t), int(seed.Of(t)%1024)
	for i, c := range lookupKinds {
		for j, dtype := range lookedUpTypes {
			if g.isThorough() || j == (i+turn)%4 { // only the size matters
				g.checkGather(c, dtype, turn+i+j)
			}
		}
	}
	table := g.noise(F32, layout{}, 3, 4)
	g.gathersAt(table, []int{3, 0}, g.index(table, Index{Axis: 1}, I32, layout{}, 0))
	empty := g.noise(I8, layout{}, 3, 0)
	g.gathersAt(empty, []int{3, 5}, g.index(empty, Index{Axis: 1}, I32, layout{}, 5))
}

func TestScatterAt(t *testing.T) {
	g, turn := newRig(t), int(seed.Of(t)%1024)
	for i, how := range everyCombine {
		for j, dtype := range lookedUpTypes {
			if how.check(nil, Bool) != nil && (dtype == Bool || dtype == F64 && !g.Info().Features.Float64) {
				continue
			}
			for k, c := range lookupKinds {
				if g.isThorough() || (i+j+turn)%5 == 0 && k == (j+turn/5)%len(lookupKinds) {
					t.Run(fmt.Sprint(how, dtype, k), func(t *testing.T) { rig{g.Device, t, g.plans}.checkScatter(c, how, dtype, turn+j+k) })
				}
			}
		}
	}
}

func TestScatterAtLosesNothingUnderContention(t *testing.T) {
	inShareOf(t, lavapipe)
	const count = 2*longestChain + 77
	g := newRig(t)
	for dtype, how := range map[DType]Combine{U8: CombineAdd, I64: CombineAdd, F64: CombineAdd, I16: CombineSet} {
		if dtype == F64 && !g.Info().Features.Float64 {
			continue
		}
		table := g.combinable(how, dtype, layout{offset: 1}, 2)
		at := g.array(U8, []int{count}, layout{}, func(i []int) float64 { return float64(oneIf(i[0]%3 == 0 && dtype != F64)) })
		g.scattersAt(table, how, g.combinable(how, dtype, layout{}, count), at.shape, hostIndex{Index{At: at.Tensor}, at})
	}
}

func TestScatterAtReadsWhatOverlapsTheTableFirst(t *testing.T) {
	inShareOf(t, swiftShader)
	g := newRig(t)
	table := g.array(U8, []int{201}, layout{}, func(i []int) float64 { return float64((7*i[0] + 3) % 201) })
	g.scattersAt(table, CombineAdd, table, table.shape, hostIndex{Index{At: table.Tensor}, table})
}

func TestLookupsOnAMinimalDevice(t *testing.T) {
	inShareOf(t, swiftShader)
	g := newRig(t, scoriatest.Simulate(t, scoriatest.Minimal))
	g.checkGather(lookupKinds[3], F64, 2)
	g.checkScatter(lookupKinds[2], CombineSet, BF16, 0)
	g.checkScatter(lookupKinds[2], CombineMax, F64, 3) // with chains of different lengths side by side
	if g.Info().Features.Float64 {
		return
	}
	g.refuses("needs the feature shaderFloat64", func(r *pipeline.Recorder) {
		ScatterAdd(r, placeholder(F64, 3), placeholder(I64, 2), placeholder(F64, 2))
	})
	g.refuses("needs the feature shaderFloat64", func(r *pipeline.Recorder) { GatherAs(r, placeholder(F64, 3), placeholder(I64, 2), F32) })
}

func TestLookupsAlongAnAxisOfMoreThan32Bits(t *testing.T) {
	inShareOf(t, lavapipe)
	if math.MaxInt == math.MaxInt32 {
		t.Skip("no tensor is so large")
	}
	g, long := newRig(t), maxElements/4
	table := g.noise(I16, layout{}, 1, 2).view(func(t Tensor) Tensor { return t.Broadcast(long, 2) })
	at := g.array(I64, []int{6, 1, 1}, layout{}, func(i []int) float64 {
		return float64([]int{long - 2, long - 1, long, -1, -long - 1, -long - 2}[i[0]])
	})
	g.gathersAt(table, []int{6, 2, 2}, hostIndex{Index{At: at.Tensor, Window: 2, FromEnd: true}, at})
}

func TestIndexingExceedsTheBudget(t *testing.T) {
	inShareOf(t, lavapipeConda)
	const budget = 64 * units.KiB
	for name, c := range map[string]lookupCase{
		"rows":     {[]int{301, 96}, []int{250, 96}, layout{}, []indexCase{{Index{}, []int{250, 1}}}},
		"elements": {[]int{12_001}, []int{3, 2001}, layout{}, []indexCase{{Index{FromEnd: true}, []int{3, 2001}}}},
		"windows":  {[]int{12_000}, []int{2, 7001}, layout{offset: 1}, []indexCase{{Index{Window: 7001, Clamped: true}, []int{2, 1}}}},
		"batches":  {[]int{150, 160}, []int{150, 101}, layout{transposed: true}, []indexCase{{Index{Axis: 1}, []int{150, 101}}}},
	} {
		t.Run(name, func(t *testing.T) {
			g := newRig(t, scoria.WithBudget(budget))
			g.checkGather(c, F32, 0)
			g.checkScatter(c, CombineSet, F32, 2)
			if name == "elements" || g.isThorough() {
				g.checkGather(c, I16, 0)
				g.checkScatter(c, CombineAdd, I16, 0)
			}
			if name == "batches" || g.isThorough() {
				g.checkScatter(c, CombineMin, U64, 2)
			}
			require.Greater(t, strings.Count(g.plans.String(), "gather/"), 4)
			require.Greater(t, strings.Count(g.plans.String(), "scatter/"), 4)
		})
	}
}

func TestGatherAndScatterAddTakeEveryWidth(t *testing.T) {
	inShareOf(t, lavapipeConda)
	g := newRig(t)
	for i, dtype := range []DType{U8, I64} {
		table := g.noise(dtype, layout{}, 7, 5)
		h := g.index(table, Index{}, indexTypes[i], layout{}, 9, 1)
		picks, updates := h.At.Reshape(9), g.noise(dtype, layout{}, 9, 5)
		g.moves(dtype, updates.shape, func(r *pipeline.Recorder) Tensor { return Gather(r, table.Tensor, picks) }, func(index []int) []byte {
			if place := placeIn(table.shape, []hostIndex{h}, index); place != nil {
				return table.element(table.host, place)
			}
			return nil
		})
		g.run(func(r *pipeline.Recorder) { ScatterAdd(r, table.Tensor, picks, updates.Tensor) })
		g.holdsBytes(table, scatteredOnHost(table, CombineAdd, updates, updates.shape, []hostIndex{h}))
	}
	pixels := g.noise(U8, layout{}, 5, 16)
	g.gathers(pixels, g.lookupIndices(I64, []int{9}, layout{}, 5), F16)

	w := g.weights(Q8_0, 7, 32, 1)
	rows := g.array(I64, []int{4}, layout{}, func(i []int) float64 { return []float64{6, 1 << 32, -1, 2}[i[0]] })
	g.computes(F32, []int{4, 32}, func(r *pipeline.Recorder) Tensor { return Gather(r, w.Tensor, rows.Tensor) }, func(i []int) (float64, float64) {
		if i[0]%3 != 0 {
			return 0, 0
		}
		value, _ := w.at(int(rows.at(i[0])), i[1])
		return float64(float32(value)), 0
	})
}

func TestDynamicSlices(t *testing.T) {
	g := newRig(t)
	dtype := lookedUpTypes[seed.Of(t)%4]
	x, block := g.noise(dtype, layout{offset: 3}, 6, 9, 4, 11), []int{2, 4, 4, 5}
	update := g.noise(dtype, layout{transposed: true}, block...)
	for _, c := range [][2]float64{{3, 2}, {-1, 7}, {1 << 40, 255}} {
		row, column := g.array(I64, nil, layout{}, func([]int) float64 { return c[0] }), g.array(U8, []int{1}, layout{offset: 1}, func([]int) float64 { return c[1] })
		starts := []Tensor{{}, row.Tensor, row.Tensor, column.Tensor}
		moved := func(i []int) []int {
			return []int{i[0], i[1] + int(min(max(c[0], 0), 5)), i[2], i[3] + int(min(c[1], 6))}
		}
		g.moves(dtype, block, func(r *pipeline.Recorder) Tensor { return DynamicSlice(r, x.Tensor, block, starts...) },
			func(i []int) []byte { return x.element(x.host, moved(i)) })

		g.run(func(r *pipeline.Recorder) {
			DynamicUpdateSlice(r, x.Tensor, update.Tensor, starts...)
			DynamicUpdateSlice(r, x.Tensor, DynamicSlice(r, x.Tensor, []int{1, 0, 2, 3}, starts...), starts...)
		})
		for i := range indices(block) {
			copy(x.element(x.host, moved(i)), update.element(update.host, i))
		}
		g.holdsBytes(x, x.host)
	}
}

func TestIndexingRefusesMistakes(t *testing.T) {
	g, x, at, one := newRig(t), placeholder(F32, 5, 3), placeholder(I64, 2, 1), placeholder(I32)
	gather := func(table Tensor, all ...Index) func(*pipeline.Recorder) {
		return func(r *pipeline.Recorder) { GatherAt(r, table, all...) }
	}
	pad := func(paddings ...Padding) func(*pipeline.Recorder) {
		return func(r *pipeline.Recorder) { Pad(r, x, Tensor{}, paddings...) }
	}
	for want, body := range map[string]func(*pipeline.Recorder){
		"GatherAt of f32[5 3] and i64[2 1]: the table has no axis 2": gather(x, Index{Axis: 2, At: at}),
		"axis 0 has two indices":                                     gather(x, Index{At: at}, Index{Axis: -2, At: at}),
		"cannot have a window of -1":                                 gather(x, Index{At: one, Window: -1}),
		"the indices are bool, not integers":                         gather(x, Index{At: placeholder(Bool)}),
		"the lengths 5 and 2 do not broadcast":                       gather(x, Index{Axis: 1, At: at}),
		"must have the length 1 there, not 2":                        gather(x, Index{At: at, Window: 2}),
		"axis 0 has 5 elements, too few to clamp 6 into":             gather(x, Index{At: one, Window: 6, Clamped: true}),
		"the shape is too large":                                     gather(x, Index{At: one, Window: maxElements}),
		"the way to combine, 5, is unknown":                          func(r *pipeline.Recorder) { ScatterAt(r, x, CombineMax+1, x) },
		"bool has no sum":                                            func(r *pipeline.Recorder) { ScatterAt(r, placeholder(Bool), CombineAdd, placeholder(Bool)) },
		"the updates do not broadcast to [2 3]":                      func(r *pipeline.Recorder) { ScatterAt(r, x, CombineSet, x, Index{At: at}) },
		"for each of 2 axes, and has 2 and 1":                        func(r *pipeline.Recorder) { DynamicSlice(r, x, []int{1, 1}, one) },
		"a block of [1 4] does not fit along axis 1":                 func(r *pipeline.Recorder) { DynamicUpdateSlice(r, x, placeholder(F32, 1, 4), one, one) },
		"the start along axis 1 is i64[2 1], not one integer":        func(r *pipeline.Recorder) { DynamicSlice(r, x, []int{1, 1}, one, at) },
		"the value must be one element of f32":                       func(r *pipeline.Recorder) { Pad(r, x, one) },
		"axis 1 is padded twice":                                     pad(Padding{Axis: 1}, Padding{Axis: -1}),
		"cannot put -1 places between":                               pad(Padding{Between: -1}),
		"axis 0 would have the length -1":                            pad(Padding{Before: -4, After: -2}),
		"the padding is too large":                                   pad(Padding{Between: math.MaxInt}),
		"axis 1 is named twice":                                      func(r *pipeline.Recorder) { Reverse(r, x, 1, -1) },
		"a slice cannot have the step 0":                             func(r *pipeline.Recorder) { Neg(r, x.SliceStep(0, 0, 5, 0)) },
		"a slice of a quantised matrix cannot have a step":           func(r *pipeline.Recorder) { Cast(r, g.weights(Q8_0, 4, 32, 1).SliceStep(0, 0, 4, 2), F32) },
		`the destination is the weights buffer "w"`: func(r *pipeline.Recorder) {
			DynamicUpdateSlice(r, NewTensor(memory.Placeholder(4, memory.Weights, "w"), I32), one)
		},
	} {
		g.refuses(want, body)
	}
}

// The recipes of docs/operations/indexing.md, on cube[i, j, k] = 100i + 10j + k.
func TestRecipesForONNXAndXLA(t *testing.T) {
	inShareOf(t, swiftShader)
	g := newRig(t)
	cube := g.array(I32, []int{2, 3, 4}, layout{}, func(i []int) float64 { return float64(100*i[0] + 10*i[1] + i[2]) })
	pairs := ownedBy(g, []int64{0, 3, -1, 1, 2, 0, 1, -2}, 2, 2, 2).Tensor
	gives := func(table Tensor, all []Index, want ...int32) {
		t.Helper()
		out := ownedBy(g, make([]int32, len(want)), -1)
		g.run(func(r *pipeline.Recorder) { GatherAt(r, table, all...).Reshape(-1).Into(r, out) })
		readsBack(g, out.Tensor, want...)
	}
	component := func(i int) Tensor { return pairs.Slice(-1, i, i+1).Reshape(2, 2, 1, 1) }

	// Gather along axis 1 by a matrix, and GatherElements along axis 2.
	gives(cube.Slice(2, 0, 1).Reshape(2, 1, 3, 1), []Index{{Axis: 2, At: pairs.Slice(-1, 0, 1), FromEnd: true}}, 0, 20, 20, 10, 100, 120, 120, 110)
	gives(cube.Slice(1, 0, 2), []Index{{Axis: 2, At: pairs, FromEnd: true}}, 0, 3, 13, 11, 102, 100, 111, 112)
	// GatherND with one batch axis, and XLA's Gather of 1×2 slices.
	batched := cube.Reshape(2, 1, 3, 4)
	gives(batched, []Index{{Axis: 2, At: component(0), FromEnd: true}, {Axis: 3, At: component(1), FromEnd: true}}, 3, 21, 120, 112)
	gives(batched, []Index{{Axis: 2, At: component(0), Clamped: true}, {Axis: 3, At: component(1), Clamped: true, Window: 2}}, 2, 3, 1, 2, 120, 121, 110, 111)
}
