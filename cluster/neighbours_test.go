package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/units"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/scoriatest"
	"github.com/scoria-gpu/scoria/vk"
)

// Each formula, tile and alignment of the columns is compiled apart, so most tests
// keep to Euclidean distances, a few queries, and columns that are no multiple of four.

func TestNeighboursMatchFloat64InEveryTile(t *testing.T) {
	device := scoriatest.Open(t, scoriatest.Simulate(t, scoriatest.Minimal))
	for _, c := range []struct{ rows, queries, columns, k int }{
		{1, 1, 1, 1}, {7, 7, 31, 7}, {1025, 1, 257, 200}, {257, 31, 33, 33}, {200, 33, 7, 1}, {1025, 7, 1, 1025}, {257, 200, 200, 31},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			p := newProblem(c.rows, c.queries, c.columns, Euclidean, plain)
			p.check(t, p.search(t, device, c.k))
			p.checkPairwise(t, device)
		})
	}
}

func TestEveryMetricKeepsItsDigits(t *testing.T) {
	device := scoriatest.Open(t)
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
}

func TestTiesGoToTheLowerRow(t *testing.T) {
	device := scoriatest.Open(t, scoria.WithStrategy(memory.Streaming(100_000)))
	p := newProblem(20_000, 2, 3, Euclidean, whole) // enough rows for several lanes
	for _, k := range []int{1, 33, 1025, mostListK, 20_000} {
		p.checkOrder(t, p.search(t, device, k))
	}
}

func TestNeighboursAreTheSameUnderEveryStrategy(t *testing.T) {
	const budget, rows, columns, k = 64 * units.KiB, 5000, 33, 7
	require.Greater(t, 4*rows*columns, 10*budget)
	p := newProblem(rows, 9, columns, Euclidean, plain)
	device := scoriatest.Open(t, scoriatest.Simulate(t, scoriatest.NVIDIA))
	want := p.search(t, device, k)
	p.check(t, want)
	for _, strategy := range []memory.Strategy{memory.Aggressive, memory.Unified} {
		require.NoError(t, device.Memory().SetStrategy(t.Context(), strategy))
		assert.Equal(t, want, p.search(t, device, k), strategy)
	}
	assert.Equal(t, want, p.search(t, scoriatest.Open(t, scoria.WithStrategy(memory.Pool(units.MiB))), k))

	device = scoriatest.Open(t, scoria.WithBudget(budget))
	p.queries = p.queries[:2*columns] // another tile, which must round alike
	want.Indices, want.Distances = want.Indices[:2*k], want.Distances[:2*k]
	for _, strategy := range []memory.Strategy{memory.Adaptive, memory.Conservative, memory.Streaming(9000)} {
		require.NoError(t, device.Memory().SetStrategy(t.Context(), strategy))
		assert.Equal(t, want, p.search(t, device, k), strategy)
	}
	p.check(t, p.search(t, device, 3000)) // lists of this k do not fit
	assert.LessOrEqual(t, device.Memory().Stats().PeakDeviceBytes, int64(budget))
}

func TestQueriesMayExceedTheBudget(t *testing.T) {
	const budget = 64 * units.KiB
	device := scoriatest.Open(t, scoria.WithBudget(budget))
	p := newProblem(7, 1025, 161, Euclidean, plain)
	require.Greater(t, 4*len(p.queries), 10*budget)
	p.check(t, p.search(t, device, 3))
	p.queries = p.queries[:17*p.columns]
	p.checkPairwise(t, device)
	assert.LessOrEqual(t, device.Memory().Stats().PeakDeviceBytes, int64(budget))
}

func TestNeighboursStayWithinLoopLimits(t *testing.T) {
	device := scoriatest.Open(t)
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

func TestMoreRowsThanOneGridHolds(t *testing.T) {
	if os.Getenv("SCORIA_TEST_DRIVER") == "swiftshader" {
		t.Skip("SwiftShader is ten times slower at starting workgroups, and the cut does not depend on the driver")
	}
	values := make([]float32, 65535*measureTileRows+1)
	values[len(values)-1] = 3
	device := scoriatest.Open(t, scoriatest.Simulate(t, scoriatest.Minimal))
	got, err := Pairwise(t.Context(), device, FromSlice(values, 1), FromSlice([]float32{2}, 1), Euclidean)
	require.NoError(t, err)
	assert.Equal(t, len(values)-1, slices.IndexFunc(got, func(d float64) bool { return d != 2 }))
	assert.Equal(t, 1.0, got[len(values)-1])
}

func TestPlansStayWithinTheGuaranteedLimits(t *testing.T) {
	device := vk.Info{Limits: vk.Limits{WorkgroupCount: [3]int{65535, 65535, 65535}}}
	for _, queries := range []int64{1, 33, 70_000, 1 << 40} {
		for _, rows := range []int64{1 << 20, 1 << 31, 1 << 40} {
			for _, k := range []int{0, 1, mostListK, 1 << 20} {
				p := planSweep(device, demand{rows: rows, queries: queries, columns: 3, k: k}, 1<<40)
				tileRows := int64(p.tileRows)
				if p.lanes == 0 {
					tileRows = p.chunkRows
				}
				assert.LessOrEqual(t, max(int64(p.batch), int64(p.lanes), units.DivideUp(tileRows, measureTileRows)), int64(65535), p)
				assert.LessOrEqual(t, int64(p.batch)*max(4*tileRows, int64(entryBytes*p.lanes*k)), int64(128*units.MiB), p)
				assert.True(t, p.lanes == 0 || rows < 1<<32, "a list holds 32 bits of a row")
			}
		}
	}
}

func TestCosineOfZeroVectors(t *testing.T) {
	data, queries := []float32{-3, 0, 0, 0, 0, 0, 0, 5, 0, 7, 0, 0, 21, 0, 0}, []float32{0, 0, 0, 2, 0, 0}
	got := problem{data, queries, 3, Cosine}.search(t, scoriatest.Open(t), 5)
	assert.Equal(t, []int64{0, 1, 2, 3, 4, 3, 4, 1, 2, 0}, got.Indices)
	assert.Equal(t, []float64{1, 1, 1, 1, 1, 0, 0, 1, 1, 2}, got.Distances)
}

func TestDirectionsCanBeReadFromAnyByte(t *testing.T) {
	data := FromSlice(points(5000, 7, plain), 7)
	f, err := data.findFrame()
	require.NoError(t, err)
	unit := newDirections(nil, f).of(data, zeroMark)
	all, err := unit.read(0, unit.Rows)
	require.NoError(t, err)
	part := make([]byte, 100_001)
	_, err = unit.Source.ReadAt(part, 33)
	require.NoError(t, err)
	assert.True(t, bytes.Equal(units.Cast[byte](all)[33:][:len(part)], part))
}

func TestAnIndexKeepsItsDataOnTheDevice(t *testing.T) {
	device := scoriatest.Open(t, scoriatest.Simulate(t, scoriatest.NVIDIA))
	p := newProblem(1025, 2, 33, Euclidean, plain)
	var done float64
	index, err := NewIndex(device, FromSlice(p.data, 33), IndexOptions{Progress: func(fraction float64) { done = fraction }})
	require.NoError(t, err)
	for query := range slices.Chunk(p.queries, 33) {
		require.NoError(t, index.Search(t.Context(), FromSlice(query, 33), 7, func(n Neighbours) error {
			problem{p.data, query, 33, Euclidean}.check(t, &n)
			return nil
		}))
	}
	assert.Equal(t, 1.0, done)
	assert.InEpsilon(t, 4*len(p.data), device.Memory().Stats().UploadedBytes, 0.1)

	stop, queries := errors.New("stop"), FromSlice(p.queries, 33)
	assert.ErrorIs(t, index.Search(t.Context(), queries, 1, func(Neighbours) error { return stop }), stop)
	assert.ErrorIs(t, index.Distances(t.Context(), queries, func(Block) error { return stop }), stop)
	assert.NoError(t, index.Search(t.Context(), FromSlice(nil, 33), 1, nil))
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	assert.ErrorIs(t, index.Search(cancelled, queries, 1, nil), context.Canceled)
	require.NoError(t, index.Close())
	assert.ErrorContains(t, index.Search(t.Context(), queries, 1, nil), "closed")
}

func TestNeighboursRefuseBadInput(t *testing.T) {
	device, good := scoriatest.Open(t), points(200, 7, plain)
	data, queries := FromSlice(good, 7), FromSlice(good[:14], 7)
	with := func(rows, at int, v float64) Data {
		values := slices.Clone(good[:7*rows])
		values[at] = float32(v)
		return FromSlice(values, 7)
	}
	for want, c := range map[string]struct {
		data, queries Data
		k             int
		metric        Metric
	}{
		"k is 0":                               {data, queries, 0, Euclidean},
		"k is 201":                             {data, queries, 201, Euclidean},
		"p is -1":                              {data, queries, 1, Minkowski(-1)},
		"the queries have 2":                   {data, FromSlice(good, 2), 1, Euclidean},
		"not whole rows of 7 (in the queries)": {data, FromSlice(good[:8], 7), 1, Euclidean},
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
	_, err = Pairwise(t.Context(), device, with(200, 14, math.NaN()), queries, Chebyshev)
	assert.ErrorContains(t, err, "row 2, column 0 (from 0) is NaN")
	_, err = NewIndex(device, data, IndexOptions{Origin: []float64{1}})
	assert.ErrorContains(t, err, "the origin must be 7")
}

func TestMetricsParse(t *testing.T) {
	for text, want := range map[string]Metric{" Cosine": Cosine, "squared": SquaredEuclidean, "minkowski:1.5": Minkowski(1.5), "minkowski:inf": Minkowski(math.Inf(1))} {
		var got, again Metric
		require.NoError(t, errors.Join(got.Set(text), again.Set(want.String())))
		assert.Equal(t, []Metric{want, want}, []Metric{got, again})
	}
	for _, text := range []string{"", "taxi", "minkowski:", "minkowski:0", "minkowski:nan"} {
		assert.Error(t, new(Metric).Set(text), text)
	}
}
