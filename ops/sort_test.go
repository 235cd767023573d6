package ops

import (
	"cmp"
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/internal/kernel/sorting"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/scoriatest"
)

var everySortedType = []DType{F32, F16, BF16, F64, I8, U8, I16, U16, I32, U32, I64, U64, Bool}

// tiedBits makes an array of any bits, with many ties, neighbours that differ in one bit, and the type's special values.
func (g rig) tiedBits(dtype DType, shape []int, l layout) array {
	a, source := g.array(dtype, shape, l, nil), rand.New(rand.NewPCG(uint64(elementsIn(shape)), uint64(dtype)))
	sign, bytes := uint64(1)<<(dtype.row().Bits()-1), make([]byte, 8)
	encode(dtype, bytes, math.Inf(1))
	infinity := bitsOf(dtype, bytes)
	common := []uint64{0, sign, sign - 1, math.MaxUint64, infinity, infinity | sign, source.Uint64(), source.Uint64()}
	for index := range indices(shape) {
		bits := common[source.IntN(len(common))]
		bits = []uint64{bits, bits ^ 1<<source.IntN(dtype.row().Bits()), source.Uint64()}[source.IntN(3)]
		if dtype == Bool {
			bits &= 1
		}
		binary.LittleEndian.PutUint64(bytes, bits)
		copy(a.element(a.host, index), bytes)
	}
	require.NoError(g.t, a.buffer.Write(g.t.Context(), 0, a.host))
	return a
}

// holdsBits is holds for results that must be exact in every bit.
func (g rig) holdsBits(a array, want func(index []int) []byte) {
	g.t.Helper()
	got := make([]byte, len(a.host))
	require.NoError(g.t, a.buffer.Read(g.t.Context(), 0, got))
	for index := range indices(a.shape) {
		if element, wanted := a.element(got, index), want(index); !slices.Equal(element, wanted) {
			g.t.Fatalf("element %v of %v has the bytes %x, not %x", index, a, element, wanted)
		}
		copy(a.element(got, index), a.element(a.host, index))
	}
	require.True(g.t, slices.Equal(got, a.host), "bytes outside %v were written", a)
}

func compareElements(dtype DType, a, b []byte) int {
	switch {
	case dtype.row().IsFloat():
		return cmp.Compare(-decode(dtype, b), -decode(dtype, a)) // which puts NaN first, and so here last
	case dtype.row().IsSigned():
		return cmp.Compare(int64(bitsOf(dtype, a)), int64(bitsOf(dtype, b)))
	}
	return cmp.Compare(bitsOf(dtype, a), bitsOf(dtype, b))
}

// sortedPlaces gives the index in x of each element of its sorted lines.
func sortedPlaces(x array, axis int, order SortOrder) func(index []int) []int {
	known := map[*byte][]int{} // by a line's first element
	return func(index []int) []int {
		first := &x.element(x.host, withLength(index, axis, 0))[0]
		if known[first] == nil {
			line, places := make([][]byte, x.shape[axis]), make([]int, x.shape[axis])
			for i := range line {
				line[i], places[i] = x.element(x.host, withLength(index, axis, i)), i
			}
			slices.SortFunc(places, func(a, b int) int {
				return cmp.Or(compareElements(x.dtype, line[a], line[b])*(1-2*oneIf(order == Descending)), a-b)
			})
			known[first] = places
		}
		return withLength(index, axis, known[first][index[axis]])
	}
}

func (g rig) sorts(x array, axis int, order SortOrder) {
	g.t.Helper()
	out, place := g.output(x.dtype, x.shape), sortedPlaces(x, axis, order)
	g.run(func(r *pipeline.Recorder) { Sort(r, x.Tensor, axis-len(x.shape), order).Into(r, out.Tensor) })
	g.holdsBits(out, func(index []int) []byte { return x.element(x.host, place(index)) })
}

func (g rig) argSorts(x array, axis int, order SortOrder) {
	g.t.Helper()
	place := sortedPlaces(x, axis, order)
	g.computes(U32, x.shape, func(r *pipeline.Recorder) Tensor { return ArgSort(r, x.Tensor, axis, order) },
		func(index []int) (float64, float64) { return float64(place(index)[axis]), 0 })
}

func (g rig) ranksBySorting(x array, k int) {
	g.t.Helper()
	last := len(x.shape) - 1
	shape, place := withLength(x.shape, last, k), sortedPlaces(x, last, Descending)
	values, places := g.output(x.dtype, shape), g.output(U32, shape)
	g.run(func(r *pipeline.Recorder) {
		v, i := TopK(r, x.Tensor, k)
		v.Into(r, values.Tensor)
		i.Into(r, places.Tensor)
	})
	g.holdsBits(values, func(index []int) []byte { return x.element(x.host, place(index)) })
	g.holds(places, func(index []int) (float64, float64) { return float64(place(index)[last]), 0 })
}

func TestSortOfEveryType(t *testing.T) {
	g := newRig(t)
	for i, dtype := range everySortedType {
		x := g.tiedBits(dtype, []int{3, 200}, layout{offset: 1, gap: i % 3, guards: 3})
		for _, order := range []SortOrder{Ascending, Descending} {
			g.sorts(x, 1, order)
			g.argSorts(x, 1, order)
		}
	}
}

func TestSortIntoItsOwnOperand(t *testing.T) {
	g := newRig(t)
	x := g.tiedBits(F32, []int{3, 200}, layout{})
	place := sortedPlaces(x, 1, Ascending)
	g.run(func(r *pipeline.Recorder) { Sort(r, x.Tensor, 1, Ascending).Into(r, x.Tensor) })
	g.holdsBits(x, func(index []int) []byte { return x.element(x.host, place(index)) })
}

func TestSortOfShortLines(t *testing.T) {
	eachVariant(newRig(t), sorting.Short, func(g rig, v catalog.Variant[sorting.Tile]) {
		for i, n := range append(slices.Clone(awkwardSizes), 2, v.Tile.Size()) {
			g.argSorts(g.tiedBits(F32, []int{3 + 2000/(n+1), n}, layout{transposed: i%3 == 2}), 1, SortOrder(i%2))
		}
		x := g.tiedBits(I32, []int{3, 5, 4, 7}, layout{gap: 1, transposed: true})
		for axis := range x.shape {
			g.argSorts(x, axis, Ascending)
		}
		g.argSorts(x.view(func(t Tensor) Tensor { return t.Slice(1, 2, 3).Broadcast(3, 6, 4, 7) }), 1, Descending)
	})
}

// longLine is more than any kernel sorts in shared memory.
const longLine = 4097

func TestSortOfLongLines(t *testing.T) {
	eachVariant(newRig(t), sorting.Radix, func(g rig, v catalog.Variant[sorting.Tile]) {
		g.argSorts(g.tiedBits(F32, []int{2, longLine}, layout{offset: 1, gap: 2}), 1, Ascending)
		g.argSorts(g.tiedBits(I16, []int{2, units.RoundUp(longLine, v.Tile.Size()), 2}, layout{}), 1, Descending)
		// All entries of a tile fall on one tally.
		g.argSorts(g.array(F32, []int{longLine}, layout{}, func([]int) float64 { return math.NaN() }), 0, Ascending)
		if g.isThorough() {
			for i, dtype := range everySortedType {
				x := g.tiedBits(dtype, []int{2, 20_001}, layout{guards: 3})
				g.sorts(x, 1, SortOrder(i%2))
				g.argSorts(x, 1, SortOrder(1-i%2))
			}
		}
	})
}

func TestSortOnAMinimalDevice(t *testing.T) {
	inShareOf(t, swiftShader)
	g := newRig(t, scoriatest.Simulate(t, scoriatest.Minimal))
	g.argSorts(g.tiedBits(F64, []int{2, 1024}, layout{}), 1, Ascending)
	g.ranksBySorting(g.tiedBits(F64, []int{longLine}, layout{}), 100)
	g.sorts(g.tiedBits(I8, []int{3, longLine}, layout{offset: 1}), 1, Descending)
}

func TestTopKOfTheTypesThatAreSorted(t *testing.T) {
	inShareOf(t, swiftShader)
	g := newRig(t)
	for _, dtype := range []DType{Bool, I8, U8, I16, U16, I64, U64, F64} {
		g.ranksBySorting(g.tiedBits(dtype, []int{3, 33}, layout{}), 5)
	}
	g.ranksBySorting(g.tiedBits(I64, []int{3, 33}, layout{}), 0)
}

// bytesOverTheLink are those that some work moves.
func (g rig) bytesOverTheLink(work func(*pipeline.Recorder)) int64 {
	before := g.Memory().Stats()
	g.run(work)
	after := g.Memory().Stats()
	return after.UploadedBytes - before.UploadedBytes + after.DownloadedBytes - before.DownloadedBytes
}

func TestSortBeyondTheBudget(t *testing.T) {
	inShareOf(t, lavapipeConda)
	withSmallBudgets(t, func(g rig) {
		g.argSorts(g.tiedBits(F32, []int{200, 130}, layout{}), 0, Descending)
		g.argSorts(g.tiedBits(F32, []int{25_001}, layout{}), 0, Ascending) // whose columns are cut again
	}, func(g rig) {
		g.sorts(g.tiedBits(F16, []int{2500, 2}, layout{}), 0, Descending)
		g.ranksBySorting(g.tiedBits(I64, []int{5001}, layout{}), 3000)
	})
}

func TestALongLineCrossesTheLinkAFewTimes(t *testing.T) {
	inShareOf(t, lavapipeConda)
	const budget = 256 << 10
	g := newRig(t, scoria.WithStrategy(memory.Adaptive), scoria.WithBudget(budget))
	x := g.tiedBits(F32, []int{budget/2 + 1}, layout{})
	out, place := g.output(F32, x.shape), sortedPlaces(x, 0, Ascending)
	moved := g.bytesOverTheLink(func(r *pipeline.Recorder) { Sort(r, x.Tensor, 0, Ascending).Into(r, out.Tensor) })
	g.holdsBits(out, func(index []int) []byte { return x.element(x.host, place(index)) })
	// The line comes and goes, and so do its entries, which are twice as large, twice.
	t.Logf("moved %.1f times the line", float64(moved)/float64(x.Range().Size))
	require.Less(t, moved, 13*x.Range().Size)
}

func TestColumnsSuitColumnsort(t *testing.T) {
	for _, most := range []int{leastSortedWhole, 5000, 1 << 20} {
		for n := most + 1; n < 1<<29; n += n/7 + 1 {
			c := columnsFor(n, most)
			require.True(t, c.count*c.height >= n && c.height < n && c.height%(2*c.count) == 0 && c.height >= 2*(c.count-1)*(c.count-1), "%d in %+v", n, c)
		}
	}
}

func TestSortOfALineThatSpansMoreThanABinding(t *testing.T) {
	inShareOf(t, lavapipe)
	const n, stride = 1025, 1 << 15
	g := newRig(t, scoriatest.Simulate(t, scoriatest.Minimal))
	values, err := scoria.New[float32](g.Device, n*stride)
	require.NoError(t, err)
	defer func() { require.NoError(t, values.Close()) }()
	column, x := NewTensor(values, F32, n, stride).Slice(1, 0, 1), g.array(F32, []int{n, 1}, layout{}, random(1, 1))
	g.run(func(r *pipeline.Recorder) { Copy(r, column, x.Tensor) })
	place := sortedPlaces(x, 0, Ascending)
	g.computes(F32, x.shape, func(r *pipeline.Recorder) Tensor { return Sort(r, column, 0, Ascending) },
		func(index []int) (float64, float64) { return x.at(place(index)...), 0 })
	g.computes(F32, x.shape, func(r *pipeline.Recorder) Tensor {
		kept, _ := Compact(r, column, Full(r, U32, 1, n))
		return kept
	}, func(index []int) (float64, float64) { return x.at(index...), 0 })
}

func TestSortRefuses(t *testing.T) {
	g := newRig(t)
	g.refuses("Sort of f32[2 3]: it has no axis 2", func(r *pipeline.Recorder) { Sort(r, placeholder(F32, 2, 3), 2, Ascending) })
	g.refuses("it has no axis 0", func(r *pipeline.Recorder) { ArgSort(r, placeholder(F32), 0, Ascending) })
	g.refuses("the order is 2", func(r *pipeline.Recorder) { ArgSort(r, placeholder(F32, 0), 0, Descending+1) })
	if n := maxElements; int64(n) > longestSorted {
		g.refuses("and may have 2147483647", func(r *pipeline.Recorder) { Sort(r, placeholder(U8, 1).Broadcast(n), 0, Ascending) })
	}
}
