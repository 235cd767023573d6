package cluster

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/vk"
)

// BenchmarkSearch times whole searches of data that is on the device, from queries on the host to neighbours on the host.
func BenchmarkSearch(b *testing.B) {
	const columns = 128
	device, err := scoria.Open()
	require.NoError(b, err)
	defer func() { require.NoError(b, device.Close()) }()
	rows, many := 2_000_000, 4096
	if device.Info().Type == vk.Software {
		rows, many = 1<<15, 128
	}
	all := newProblem(rows, 20_000, columns, Euclidean, plain)
	for _, c := range []struct {
		metric           Metric
		rows, queries, k int
	}{
		{Euclidean, rows, 1, 10}, {Euclidean, rows, 1, 2048}, {Euclidean, rows, 16, 10},
		{Euclidean, rows, many, 1}, {Euclidean, rows, many, 100}, {Euclidean, rows, many, 2048},
		{Cosine, rows, many, 10}, {Manhattan, rows, many, 10}, {Minkowski(1.5), rows, 16, 10},
		{Euclidean, 20_000, 50, 10}, {Euclidean, 50, 20_000, 10},
	} {
		b.Run(fmt.Sprintf("%dx%d/%v/queries=%d/k=%d", c.rows, columns, c.metric, c.queries, c.k), func(b *testing.B) {
			data := all.data[:c.rows*columns]
			index, err := NewIndex(device, DataOf(data, columns), IndexOptions{Metric: c.metric})
			require.NoError(b, err)
			defer func() { require.NoError(b, index.Close()) }()
			var last Neighbours
			search := func() {
				require.NoError(b, index.Search(b.Context(), DataOf(all.queries[:c.queries*columns], columns), c.k, func(n Neighbours) error {
					last = n
					return nil
				}))
			}
			warmUp(search)
			for b.Loop() {
				search()
			}
			problem{data, all.queries[last.FirstQuery*columns:][:columns], columns, c.metric}.check(b, &last)
			pairsPerSecond := float64(c.rows) * float64(c.queries) * float64(b.N) / b.Elapsed().Seconds()
			b.ReportMetric(pairsPerSecond/1e6, "Mpairs/s")
			b.ReportMetric(pairsPerSecond*columns/1e9, "Gterms/s")
		})
	}
}
