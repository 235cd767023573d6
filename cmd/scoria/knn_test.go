package main

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/files/matrixfile"
	"github.com/scoria-gpu/scoria/internal/testing/share"
)

// In float32 these times would all be equal. The queries on their own would get no origin, or another one.
func timeFiles(t *testing.T) (data, queries string) {
	return file(t, "data.csv", "id,time,size\n7,1700000000.5,0\n8,1700000004.5,3\n9,1700000020,1\n"),
		file(t, "queries.csv", "id,time,size\n1,1700000019,1\n2,1700000000.5,0\n")
}

func TestKNNPrintsAndWritesInTheFilesOwnDigits(t *testing.T) {
	data, queries := timeFiles(t)
	args := []string{"knn", data, queries, "-k", "2", "--ignore", "id", "--metric", "manhattan"}
	var report map[string]any
	executeJSON(t, &report, args...)
	assert.Subset(t, report, map[string]any{
		"indices": []any{[]any{2.0, 1.0}, []any{0.0, 1.0}}, "distances": []any{[]any{1.0, 16.5}, []any{0.0, 7.0}},
		"rows": 3.0, "columns": 2.0, "queries": 2.0, "k": 2.0, "metric": "manhattan", "mean_distance": 6.125,
	})
	assert.NotEmpty(t, report["device"])
	assert.Positive(t, report["memory"].(map[string]any)["peak_device_bytes"])

	_, table, _ := execute(t.Context(), args...)
	assert.Contains(t, table, "query  rank  row  distance\n    0     1    2  1\n    0     2    1  16.5\n    1     1    0  0\n")

	for _, names := range [][2]string{{"i.npy", "d.tsv"}, {"i.csv", "d.npy"}} {
		indices, distances := filepath.Join(t.TempDir(), names[0]), filepath.Join(t.TempDir(), names[1])
		report = nil
		executeJSON(t, &report, append(args, "--indices", indices, "--distances", distances)...)
		assert.NotContains(t, report, "indices")
		for path, want := range map[string][]float64{indices: {2, 1, 0, 1}, distances: {1, 16.5, 0, 7}} {
			m, err := matrixfile.Open(t.Context(), path, matrixfile.Options{})
			require.NoError(t, err)
			got, err := m.Float64s()
			require.NoError(t, err)
			assert.Equal(t, want, got)
			assert.Equal(t, 2, m.Columns())
			require.NoError(t, m.Close())
		}
	}
}

func TestKNNTakesAnglesFromTheFilesOwnZero(t *testing.T) {
	data, _ := timeFiles(t)
	queries := file(t, "queries.csv", "time,size\n1700000010,0\n0,0\n")
	var report knnReport
	executeJSON(t, &report, "knn", data, queries, "-k", "3", "--ignore", "id", "--query-ignore", "", "--metric", "cosine")
	assert.Equal(t, [][]int64{{0, 2, 1}, {0, 1, 2}}, report.Indices)
	const angle = 3 / 1.7e9
	assert.InEpsilon(t, angle*angle/2, report.Distances[0][2], 1e-6)
	assert.Equal(t, []float64{1, 1, 1}, report.Distances[1])
}

func TestKNNRanksInnerProductsLargestFirst(t *testing.T) {
	data, _ := timeFiles(t)
	queries := file(t, "queries.csv", "time,size\n0,2\n0,-1\n") // far from the data's origin
	args := []string{"knn", data, queries, "-k", "3", "--ignore", "id", "--query-ignore", "", "--metric", "inner_product"}
	var report knnReport
	executeJSON(t, &report, args...)
	assert.Equal(t, [][]int64{{1, 2, 0}, {0, 2, 1}}, report.Indices)
	assert.Equal(t, [][]float64{{6, 2, 0}, {0, -1, -3}}, report.Distances)
	_, table, _ := execute(t.Context(), args...)
	assert.Contains(t, table, "query  rank  row  product\n    0     1    1  6\n")
}

func TestKNNUnderAllStrategies(t *testing.T) {
	share.To(t, share.Lavapipe)
	data, queries := timeFiles(t)
	indices := filepath.Join(t.TempDir(), "indices.txt")
	var reports []knnReport
	executeJSON(t, &reports, "knn", data, queries, "-k", "1", "--metric", "l1", "--strategy", "all", "--indices", indices)
	require.Len(t, reports, 6)
	for _, r := range reports {
		assert.Equal(t, [][]float64{{9}, {5}}, r.Distances, r.Strategy)
	}
	assert.Equal(t, "2\n0\n", contents(t, indices))
}
