package cluster

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/memory"
)

// These are checks of TestNeighbours.

func searchAll(ctx context.Context, index *Index, queries Data, k int) (*Neighbours, error) {
	found := &Neighbours{K: k}
	return found, index.Search(ctx, queries, k, func(n Neighbours) error {
		found.Indices, found.Distances = append(found.Indices, n.Indices...), append(found.Distances, n.Distances...)
		return nil
	})
}

func openIndex(t *testing.T, device *scoria.Device, data Data, o IndexOptions) *Index {
	t.Helper()
	index, err := NewIndex(device, data, o)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, index.Close()) })
	return index
}

func (p problem) in(t *testing.T, index *Index, k int) *Neighbours {
	t.Helper()
	found, err := searchAll(t.Context(), index, DataOf(p.queries, p.columns), k)
	require.NoError(t, err)
	return found
}

// first keeps some of the rows and of the queries.
func (p problem) first(rows, queries int) problem {
	return problem{p.data[:rows*p.columns], p.queries[:queries*p.columns], p.columns, p.metric}
}

// counted adds up the bytes that are read.
func counted(d Data) (Data, *atomic.Int64) {
	var bytes atomic.Int64
	source := d.Source
	d.Source = readerFunc(func(dst []byte, offset int64) (int, error) {
		bytes.Add(int64(len(dst)))
		return source.ReadAt(dst, offset)
	})
	return d, &bytes
}

func checkConcurrentSearches(t *testing.T, devices ...*scoria.Device) {
	p := newProblem(3000, 3, 7, Euclidean, whole)
	for _, device := range devices { // the rows fit the first, and not the second
		index := openIndex(t, device, DataOf(p.data, 7), IndexOptions{})
		found := make([]*Neighbours, 2*mostSweeps)
		var all sync.WaitGroup
		for i := range found {
			all.Go(func() {
				var err error
				found[i], err = searchAll(t.Context(), index, DataOf(p.queries[:7*(2+i%2)], 7), []int{33, 40, 100, 1000}[i/2%4])
				assert.NoError(t, err)
			})
		}
		all.Wait()
		for i, got := range found {
			p.first(3000, 2+i%2).checkOrder(t, got)
		}
	}

	index := openIndex(t, devices[0], DataOf(p.data, 7), IndexOptions{})
	var inside, all sync.WaitGroup
	closed := make(chan struct{})
	for range 3 {
		inside.Add(1)
		all.Go(func() {
			assert.ErrorIs(t, index.Search(t.Context(), DataOf(p.queries, 7), 33, func(Neighbours) error {
				inside.Done()
				<-closed
				return nil
			}), memory.ErrClosed)
		})
	}
	inside.Wait() // so a callback holds up no other search
	assert.NoError(t, index.Close())
	close(closed)
	all.Wait()
}

func checkResidentRows(t *testing.T, large, small *scoria.Device) {
	p := newProblem(3000, 3, 7, Euclidean, plain)
	copy(p.queries, p.data[70:77]) // at a distance of zero, which is faint
	vary := func(index *Index) {
		for _, c := range []struct{ queries, k int }{{1, 33}, {3, 3000}, {2, 31}} {
			some := p.first(3000, c.queries)
			some.check(t, some.in(t, index, c.k))
		}
		require.NoError(t, index.Distances(t.Context(), DataOf(p.queries, 7), ignore))
	}
	data, read := counted(DataOf(p.data, 7))
	for _, strategy := range []memory.Strategy{memory.Aggressive, memory.Adaptive} {
		setStrategy(t, large, strategy)
		index := openIndex(t, large, data, IndexOptions{})
		read.Store(0)
		vary(index)
		_, err := index.Add(t.Context(), DataOf(slices.Repeat([]float32{99}, 7), 7))
		require.NoError(t, err)
		p.check(t, p.in(t, index, 31))
		assert.EqualValues(t, 4*len(p.data), read.Load(), strategy)
		require.NoError(t, index.Close())
	}

	index := openIndex(t, small, data, IndexOptions{})
	vary(index)
	read.Store(0)
	p.first(3000, 1).in(t, index, 40)
	assert.LessOrEqual(t, read.Load(), int64(4*len(p.data)-smallBudget/2), "the part that fits is not read again")
}

func checkAdding(t *testing.T, device *scoria.Device) {
	for _, metric := range []Metric{Euclidean, Cosine} {
		// The first row alone has no spread, and these would overflow without a scale.
		p := newProblem(200, 3, 7, metric, func(_ int, v float64) float64 { return v * 1e25 })
		index := openIndex(t, device, DataOfRows(nil), IndexOptions{Metric: metric})
		assert.ErrorContains(t, index.Search(t.Context(), DataOf(p.queries, 7), 1, ignore), "the data's 0 rows")
		assert.NoError(t, index.Distances(t.Context(), DataOf(p.queries, 7), func(Block) error { return assert.AnError }))
		for _, rows := range []int{1, 0, 1, 98, 100} {
			before := index.Rows()
			mine := slices.Clone(p.data[7*before:][:7*rows])
			first, err := index.Add(t.Context(), DataOfRows(slices.Collect(slices.Chunk(mine, 7))))
			require.NoError(t, err)
			clear(mine) // the index has its own copy
			assert.Equal(t, []int64{before, before + int64(rows)}, []int64{first, index.Rows()})
			if sofar := p.first(int(index.Rows()), 3); index.Rows() > 1 {
				sofar.check(t, sofar.in(t, index, min(int(index.Rows()), 31)))
			}
		}
	}
}

func checkAddingWhileSearching(t *testing.T, device *scoria.Device) {
	// Each new row is nearer than all before it, so a result says how many rows the search saw.
	const adders, each, step = 2, 10, 5
	row := func(i int) []float32 { return []float32{float32(1000 - i), 0, 0} }
	index := openIndex(t, device, DataOf(row(0), 3), IndexOptions{})
	var all sync.WaitGroup
	var order sync.Mutex
	for range adders {
		all.Go(func() {
			for range each {
				order.Lock()
				var rows [][]float32
				for i := range step {
					rows = append(rows, row(int(index.Rows())+i))
				}
				assert.NoError(t, errorOf(index.Add(t.Context(), DataOfRows(rows))))
				order.Unlock()

				least := index.Rows()
				found, err := searchAll(t.Context(), index, DataOf(make([]float32, 3), 3), 2)
				if assert.NoError(t, err) {
					last := found.Indices[0]
					assert.True(t, last%step == 0 && last >= least-1, "it saw %d rows of at least %d", last+1, least)
					assert.Equal(t, &Neighbours{K: 2, Indices: []int64{last, last - 1}, Distances: []float64{float64(1000 - last), float64(1001 - last)}}, found)
				}
			}
		})
	}
	all.Wait()
	require.NoError(t, errorOf(searchAll(t.Context(), index, DataOf(make([]float32, 3), 3), 2)))
	assert.EqualValues(t, 4*3*(1+adders*each*step), index.shelves.byDevice[0].bytes, "outdated blocks are gone")
}

func checkBadRows(t *testing.T, device *scoria.Device) {
	p := newProblem(200, 3, 7, Euclidean, plain)
	index := openIndex(t, device, DataOf(p.data, 7), IndexOptions{})
	withNaN := slices.Clone(p.data)
	withNaN[15] = float32(math.NaN())
	for want, rows := range map[string]Data{
		"the data has 7 columns, and the new rows have 2": DataOf(p.data, 2),
		"row 2, column 1 (from 0) is NaN":                 DataOf(withNaN, 7),
		"row 1 (from 0) has 1 values":                     DataOfRows([][]float32{p.data[:7], {1}}),
		"too short":                                       {Source: DataOf(p.data, 7).Source, Rows: 1 << 40, Columns: 7},
	} {
		assert.ErrorContains(t, errorOf(index.Add(t.Context(), rows)), want)
	}
	assert.EqualValues(t, 200, index.Rows())
	p.check(t, p.in(t, index, 31))
}

// checkProducts wants the very rows and products of float64, for data on which the device makes no rounding.
func checkProducts(t *testing.T, p problem, origin float64, got *Neighbours) {
	t.Helper()
	for q := range len(p.queries) / p.columns {
		products, rows := make([]float64, len(p.data)/p.columns), make([]int64, len(p.data)/p.columns)
		for i, v := range p.data {
			products[i/p.columns] += (float64(v) + origin) * (float64(p.queries[q*p.columns+i%p.columns]) + origin)
			rows[i/p.columns] = int64(i / p.columns)
		}
		slices.SortStableFunc(rows, func(a, b int64) int { return cmp.Compare(products[b], products[a]) })
		require.Equal(t, rows[:got.K], got.Indices[q*got.K:][:got.K], "query %d", q)
		for i, row := range rows[:got.K] {
			require.Equal(t, products[row], got.Distances[q*got.K+i])
		}
	}
}

func checkInnerProducts(t *testing.T, device *scoria.Device) {
	for _, size := range []float64{1, 0x1p-90, 0x1p90} { // the products of the last two are no float32
		p := newProblem(200, 3, 7, InnerProduct, func(_ int, v float64) float64 { return math.Round(v) * size })
		clear(p.queries[:7])
		for _, k := range []int{31, 200} { // both kernels, with ties, zeroes and both signs
			checkProducts(t, p, 0, p.search(t, device, k))
		}
	}
	p := newProblem(200, 3, 7, InnerProduct, whole)
	index := openIndex(t, device, DataOf(p.data, 7), IndexOptions{Metric: InnerProduct, Origin: slices.Repeat([]float64{1000}, 7)})
	checkProducts(t, p, 1000, p.in(t, index, 31))

	// The first of two dispatches leaves the score that marks a bad row under other metrics.
	wide := make([]float32, 2*(dispatchColumns+33))
	wide[0], wide[dispatchColumns+32], wide[dispatchColumns+33] = 2, 3, -2
	all, err := Pairwise(t.Context(), device, DataOf(wide, dispatchColumns+33), DataOf(slices.Repeat([]float32{1}, len(wide)), dispatchColumns+33), InnerProduct)
	require.NoError(t, err)
	assert.Equal(t, []float64{5, -2, 5, -2}, all)

	for want, v := range map[string]float64{"row 2, column 0 (from 0) is -Inf": math.Inf(-1), "overflows float32": 3e38} {
		p.data[14], p.data[15], p.data[16] = float32(v), float32(v), float32(v)
		assert.ErrorContains(t, errorOf(Nearest(t.Context(), device, DataOf(p.data, 7), DataOf(slices.Repeat([]float32{1}, 21), 7), 31, InnerProduct)), want)
	}
}

func checkFallingBudget(t *testing.T, device *scoria.Device) {
	t.Cleanup(func() { assert.NoError(t, device.Memory().SetBudget(context.Background(), smallBudget)) })
	p := newProblem(3000, 3, 7, Euclidean, whole)
	var chunks atomic.Int64
	index := openIndex(t, device, DataOf(p.data, 7), IndexOptions{Progress: func(float64) {
		if chunks.Add(1) == 1 { // to less than the lists and a chunk
			assert.NoError(t, device.Memory().SetBudget(t.Context(), smallBudget/8))
		}
	}})
	p.checkOrder(t, p.in(t, index, 300))
	assert.LessOrEqual(t, device.Memory().Stats().LiveBytes, int64(smallBudget/8))
}
