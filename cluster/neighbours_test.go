package cluster

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/kernel/neighbours"
	"github.com/scoria-gpu/scoria/internal/testing/share"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/scoriatest"
)

// Each device compiles each formula, tile and alignment of the columns apart. So the checks share devices,
// and most keep to Euclidean distances, a few queries, and columns that are no multiple of four.
func TestNeighbours(t *testing.T) {
	// A software driver does without shared memory, unless it is dressed up as a card.
	native, card := scoriatest.Open(t), scoriatest.Open(t, scoriatest.Simulate(t, scoriatest.Minimal))
	small := scoriatest.Open(t, scoria.WithBudget(smallBudget))
	for name, check := range map[string]func(*testing.T){
		"every tile matches float64":    func(t *testing.T) { checkEveryTile(t, card) },
		"every metric keeps its digits": func(t *testing.T) { checkEveryMetric(t, native) },
		"ties go to the lower row":      func(t *testing.T) { checkTies(t, native) },
		"fill values hide no distance":  func(t *testing.T) { checkFaintDistances(t, native) },
		"every strategy agrees":         func(t *testing.T) { checkEveryStrategy(t, card, small) },
		"queries exceed the budget":     func(t *testing.T) { checkManyQueries(t, small) },
		"loops stay within limits":      func(t *testing.T) { checkLoopLimits(t, native) },
		"more rows than one grid holds": func(t *testing.T) { checkLargeGrid(t, native) },
		"cosine of zero vectors":        func(t *testing.T) { checkZeroVectors(t, native) },
		"an index keeps its data":       func(t *testing.T) { checkIndexReuse(t, card) },
		"inner products, largest first": func(t *testing.T) { checkInnerProducts(t, native) },
		"goroutines share an index":     func(t *testing.T) { checkConcurrentSearches(t, native, small) },
		"what is resident stays":        func(t *testing.T) { checkResidentRows(t, native, small) },
		"rows can be added":             func(t *testing.T) { checkAdding(t, native) },
		"rows come during searches":     func(t *testing.T) { checkAddingWhileSearching(t, native) },
		"bad rows are not added":        func(t *testing.T) { checkBadRows(t, native) },
		"the budget may fall midway":    func(t *testing.T) { checkFallingBudget(t, small) },
		"a paced search can be ended":   func(t *testing.T) { checkCancelling(t, native) },
		"bad input is refused":          func(t *testing.T) { checkBadInput(t, native, card) },
	} {
		t.Run(name, check)
	}
	assert.LessOrEqual(t, small.Memory().Stats().PeakDeviceBytes, int64(smallBudget))
}

const smallBudget = 64 * units.KiB

func setStrategy(t *testing.T, device *scoria.Device, strategy memory.Strategy) {
	require.NoError(t, device.Memory().SetStrategy(t.Context(), strategy))
	t.Cleanup(func() { assert.NoError(t, device.Memory().SetStrategy(context.Background(), memory.Adaptive)) })
}

func checkEveryTile(t *testing.T, device *scoria.Device) {
	for _, c := range []struct{ rows, queries, columns, k int }{
		{1, 1, 1, 1}, {7, 2, 1025, 7}, {200, 1, 257, 200}, {257, 31, 31, 33}, {31, 7, 33, 31}, {33, 33, 7, 1}, {1025, 7, 1, 1025}, {129, 65, 36, 31},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			p := newProblem(c.rows, c.queries, c.columns, Euclidean, plain)
			p.check(t, p.search(t, device, c.k))
			if c.rows < 200 {
				p.checkPairwise(t, device)
			}
		})
	}
}

func checkEveryMetric(t *testing.T, device *scoria.Device) {
	for _, metric := range []Metric{
		Euclidean, SquaredEuclidean, Manhattan, Cosine, Chebyshev, Hamming,
		Minkowski(0.5), Minkowski(1), Minkowski(2), Minkowski(2.5), Minkowski(3), Minkowski(4), Minkowski(100), Minkowski(math.Inf(1)),
	} {
		for name, place := range map[string]func(int, float64) float64{
			"plain":               plain,
			"far from the origin": func(_ int, v float64) float64 { return 1e6 + v },
			"tiny":                func(_ int, v float64) float64 { return v * 1e-25 },
			"huge":                func(_ int, v float64) float64 { return v * 1e25 },
		} {
			t.Run(fmt.Sprint(metric, " ", name), func(t *testing.T) {
				p := newProblem(200, 3, 7, metric, place)
				p.check(t, p.search(t, device, 31))
			})
		}
		t.Run(fmt.Sprint(metric, " across dispatches"), func(t *testing.T) {
			newProblem(3, 2, dispatchColumns+33, metric, whole).checkPairwise(t, device)
		})
	}
	p := newProblem(200, 3, 7, Euclidean, func(row int, v float64) float64 { return []float64{v * 1e-3, 1e5 + v}[row%2] })
	p.checkPairwise(t, device)
	newProblem(33, 65, 8, Euclidean, plain).checkPairwise(t, device) // the largest tile
}

func checkTies(t *testing.T, device *scoria.Device) {
	setStrategy(t, device, memory.Streaming(100_000))
	p := newProblem(20_000, 2, 3, Euclidean, whole) // enough rows for several lanes
	for _, k := range []int{1, 33, 2500, 20_000} {
		p.checkOrder(t, p.search(t, device, k))
	}
}

func checkEveryStrategy(t *testing.T, large, small *scoria.Device) {
	const rows, columns, k = 5000, 33, 7
	require.Greater(t, 4*rows*columns, 10*smallBudget)
	p := newProblem(rows, 2, columns, Euclidean, plain)
	want := p.search(t, large, k)
	p.check(t, want)
	for _, strategy := range []memory.Strategy{memory.Aggressive, memory.Unified} {
		setStrategy(t, large, strategy)
		assert.Equal(t, want, p.search(t, large, k), strategy)
	}

	p.queries = p.queries[:columns] // another tile, which must round alike
	want.Indices, want.Distances = want.Indices[:k], want.Distances[:k]
	for _, strategy := range []memory.Strategy{memory.Adaptive, memory.Conservative, memory.Streaming(9000)} {
		setStrategy(t, small, strategy)
		assert.Equal(t, want, p.search(t, small, k), strategy)
	}
	p.check(t, p.search(t, small, 3000)) // a list of this k does not fit
}

func checkManyQueries(t *testing.T, device *scoria.Device) {
	p := newProblem(3, 257, 641, Euclidean, plain)
	require.Greater(t, 4*len(p.queries), 10*smallBudget)
	p.check(t, p.search(t, device, 2))
	p.queries = p.queries[:7*p.columns]
	p.checkPairwise(t, device)
}

func checkLoopLimits(t *testing.T, device *scoria.Device) {
	// Each row is nearer than all before it, and so goes through the list. They fill more than one tile.
	p, k := problem{make([]float32, mostLaneRows+7), []float32{0}, 1, Euclidean}, mostListK/4
	if limit := device.Info().Limits.LoopIterations; limit > 0 {
		newProblem(2, 2, 4*limit+1, Euclidean, whole).checkPairwise(t, device)
		p.data, k = make([]float32, 7*mostLaneRows), mostListK
	}
	for i := range p.data {
		p.data[i] = float32(len(p.data) - i)
	}
	p.check(t, p.search(t, device, k))
}

func checkLargeGrid(t *testing.T, device *scoria.Device) {
	if share.SwiftShader.InUse() {
		t.Skip("SwiftShader is ten times slower at starting workgroups, and the cut does not depend on the driver")
	}
	values := make([]float32, 65535*neighbours.MostTileRows+1)
	values[len(values)-1] = 3
	got, err := Pairwise(t.Context(), device, DataOf(values, 1), DataOf([]float32{2}, 1), Euclidean)
	require.NoError(t, err)
	assert.Equal(t, len(values)-1, slices.IndexFunc(got, func(d float64) bool { return d != 2 }))
	assert.Equal(t, 1.0, got[len(values)-1])
}

func checkZeroVectors(t *testing.T, device *scoria.Device) {
	data, queries := []float32{-3, 0, 0, 0, 0, 0, 0, 5, 0, 7, 0, 0, 21, 0, 0}, []float32{0, 0, 0, 2, 0, 0}
	got := problem{data, queries, 3, Cosine}.search(t, device, 5)
	assert.Equal(t, []int64{0, 1, 2, 3, 4, 3, 4, 1, 2, 0}, got.Indices)
	assert.Equal(t, []float64{1, 1, 1, 1, 1, 0, 0, 1, 1, 2}, got.Distances)
}

func checkIndexReuse(t *testing.T, device *scoria.Device) {
	p := newProblem(1025, 2, 33, Euclidean, plain)
	var done float64
	uploaded := device.Memory().Stats().UploadedBytes
	index, err := NewIndex(device, DataOf(p.data, 33), IndexOptions{Progress: func(fraction float64) { done = fraction }})
	require.NoError(t, err)
	for query := range slices.Chunk(p.queries, 33) {
		require.NoError(t, index.Search(t.Context(), DataOf(query, 33), 7, func(n Neighbours) error {
			problem{p.data, query, 33, Euclidean}.check(t, &n)
			return nil
		}))
	}
	assert.Equal(t, 1.0, done)
	summary, err := device.Runtime().Summarize(func(r *pipeline.Recorder) {
		index.lastSweep().recordLists(r, words(len(p.data), memory.Weights, "chunk"), 1025)
	})
	require.NoError(t, err)
	assert.EqualValues(t, 3*len(p.data), summary.Work)
	assert.InEpsilon(t, 4*len(p.data), device.Memory().Stats().UploadedBytes-uploaded, 0.1)

	stop, queries := errors.New("stop"), DataOf(p.queries, 33)
	assert.ErrorIs(t, index.Search(t.Context(), queries, 1, func(Neighbours) error { return stop }), stop)
	assert.ErrorIs(t, index.Distances(t.Context(), queries, func(Block) error { return stop }), stop)
	assert.NoError(t, index.Search(t.Context(), DataOf(nil, 33), 1, func(Neighbours) error { return stop }))
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	assert.ErrorIs(t, index.Search(cancelled, queries, 1, ignore), context.Canceled)
	require.NoError(t, index.Close())
	assert.ErrorIs(t, index.Search(t.Context(), queries, 1, ignore), memory.ErrClosed)
}

func checkCancelling(t *testing.T, device *scoria.Device) {
	p := newProblem(1025, 2, 7, Euclidean, plain)
	index, err := NewIndex(device, DataOf(p.data, 7), IndexOptions{})
	require.NoError(t, err)
	defer func() { require.NoError(t, index.Close()) }()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	setStrategy(t, device, memory.Streaming(100*4*7))
	require.NoError(t, index.Search(ctx, DataOf(p.queries, 7), 7, func(n Neighbours) error {
		p.check(t, &n)
		return nil
	}))
	var last float64
	index.progress = func(done float64) {
		last = done
		cancel()
	}
	assert.ErrorIs(t, index.Search(ctx, DataOf(p.queries, 7), 7, ignore), context.Canceled)
	assert.Less(t, last, 0.5)
}

func checkBadInput(t *testing.T, device, card *scoria.Device) {
	good := points(200, 7, plain)
	data, queries := DataOf(good, 7), DataOf(good[:14], 7)
	with := func(rows, at int, v float64) Data {
		values := slices.Clone(good[:7*rows])
		values[at] = float32(v)
		return DataOf(values, 7)
	}
	for want, c := range map[string]struct {
		data, queries Data
		k             int
		metric        Metric
	}{
		"k is 0":                               {data, queries, 0, Euclidean},
		"k is 201":                             {data, queries, 201, Euclidean},
		"p is -1":                              {data, queries, 1, Minkowski(-1)},
		"the queries have 2":                   {data, DataOf(good, 2), 1, Euclidean},
		"not whole rows of 7 (in the queries)": {data, DataOf(good[:8], 7), 1, Euclidean},
		"too short":                            {data, Data{Source: queries.Source, Rows: 3, Columns: 7}, 1, Cosine},
		"too many to return":                   {data, Data{Source: queries.Source, Rows: 1 << 40, Columns: 7}, 1, Euclidean},
		"row 1, column 2 (from 0) is NaN (in the qu": {data, with(2, 9, math.NaN()), 1, Euclidean},
		"row 2, column 0 (from 0) is NaN":            {with(200, 14, math.NaN()), queries, 1, Chebyshev},
		"row 2, column 6 (from 0) is -Inf":           {with(200, 20, math.Inf(-1)), queries, 1, Hamming},
		"row 2, column 1 (from 0) is +Inf":           {with(200, 15, math.Inf(1)), queries, 1, Cosine},
		"overflows float32":                          {with(200, 14, 1e30), queries, 200, Euclidean},
	} {
		_, err := Nearest(t.Context(), device, c.data, c.queries, c.k, c.metric)
		assert.ErrorContains(t, err, want)
	}
	_, err := Nearest(t.Context(), device, with(200, 14, 1e30), queries, 199, Euclidean)
	assert.NoError(t, err, "a distance that overflows is not among the nearest")
	wide := points(70, dispatchColumns+1, plain)
	wide[dispatchColumns+1] = float32(math.NaN()) // only the first of two dispatches meets it
	_, err = Pairwise(t.Context(), card, DataOf(wide, dispatchColumns+1), DataOf(make([]float32, dispatchColumns+1), dispatchColumns+1), Euclidean)
	assert.ErrorContains(t, err, "row 1, column 0 (from 0) is NaN")
	_, err = NewIndex(device, data, IndexOptions{Origin: []float64{1}})
	assert.ErrorContains(t, err, "the origin must be 7")
}
