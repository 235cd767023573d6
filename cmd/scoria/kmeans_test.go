package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/files/matrixfile"
)

func TestKMeansAssignsASingleRow(t *testing.T) {
	centroids := file(t, "centroids.csv", "0,0\n10,0\n0,10\n")
	flat := filepath.Join(t.TempDir(), "row.npy")
	out, err := matrixfile.CreateVector[float32](flat, 2)
	require.NoError(t, err)
	require.NoError(t, out.Append([]float32{9, 1}))
	require.NoError(t, out.Commit())

	for _, row := range []string{file(t, "row.csv", "9,1\n"), flat} {
		var report kmeansReport
		executeJSON(t, &report, "kmeans", row, "--assign", centroids)
		assert.Equal(t, []uint32{1}, report.Labels)
		assert.Equal(t, [][]float64{{0, 0}, {10, 0}, {0, 10}}, report.Centroids)
		assert.Equal(t, 2.0, report.Inertia)
	}
	_, table, notes := execute(t.Context(), "kmeans", flat, "--assign", centroids)
	assert.Contains(t, table, "row  cluster\n  0  1\n")
	assert.NotContains(t, notes, "empty")

	var report kmeansReport
	labels := filepath.Join(t.TempDir(), "labels.txt")
	executeJSON(t, &report, "kmeans", flat, "--init", centroids, "--iters", "0", "--labels", labels)
	assert.Equal(t, "1\n", contents(t, labels))

	for flags, want := range map[string]string{
		"--assign FILE --iters 3": "goes without", "--init FILE --starts 2": "a single start", "-k 1 --starts 0": "at least 1", "--init FILE": "k is 3",
	} {
		args := []string{"kmeans", file(t, "row.csv", "9,1\n")}
		for flag := range strings.FieldsSeq(flags) {
			args = append(args, strings.Replace(flag, "FILE", centroids, 1))
		}
		status, _, message := execute(t.Context(), args...)
		assert.NotZero(t, status)
		assert.Contains(t, message, want)
	}
}

func TestSphericalKMeansTakesDirectionsFromTheFilesOwnZero(t *testing.T) {
	// These are read relative to an origin amid them, from which they point all ways.
	data := file(t, "data.csv", "3000000000.5,4000000000.5\n3000000001.5,4000000003.5\n3000000002.5,4000000001.5\n")
	var report kmeansReport
	executeJSON(t, &report, "kmeans", data, "-k", "1", "--spherical", "--starts", "2")
	assert.InDeltaSlice(t, []float64{0.6, 0.8}, report.Centroids[0], 1e-6)
	assert.True(t, report.Spherical)
	assert.Equal(t, 2, report.Starts)
}

func TestKMeansAndKNNGiveOneAnswerOnSeveralDevices(t *testing.T) {
	skipOnAGPU(t)
	var rows strings.Builder
	for i := range 600 {
		fmt.Fprintf(&rows, "%d,%d\n", i%3*100+i%7, i%11)
	}
	data, query := file(t, "data.csv", rows.String()), file(t, "query.csv", "103,4\n0,0\n")
	for _, args := range [][]string{{"kmeans", data, "-k", "3"}, {"knn", data, query, "-k", "3"}} {
		var one, two struct {
			runReport
			Counts  []int64
			Indices [][]int64
		}
		executeJSON(t, &one, args...)
		executeJSON(t, &two, append(args, "--devices", "0,0")...)
		assert.Len(t, append(two.Counts, slices.Concat(two.Indices...)...), map[string]int{"kmeans": 3, "knn": 6}[args[0]])
		assert.Equal(t, one.Counts, two.Counts)
		assert.Equal(t, one.Indices, two.Indices)
		require.Len(t, two.Devices, 2)
		assert.Positive(t, two.Devices[0].Share*two.Devices[1].Share)
	}
}
