package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/testing/share"
)

const (
	digits            = "../../testdata/digits/digits.csv"
	interruptedStatus = 130
)

func execute(ctx context.Context, args ...string) (status int, stdout, stderr string) {
	var out, errs strings.Builder
	return run(ctx, args, &out, &errs), out.String(), errs.String()
}

func executeJSON(t *testing.T, into any, args ...string) (stderr string) {
	t.Helper()
	status, stdout, stderr := execute(t.Context(), append(args, "--json")...)
	require.Zero(t, status, stderr)
	require.NoError(t, json.Unmarshal([]byte(stdout), into))
	assertFieldsAreListed(t, args[0], stdout)
	return stderr
}

func file(t *testing.T, name, contents string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(contents), 0o644))
	return path
}

func contents(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

func TestDevices(t *testing.T) {
	var devices []map[string]any
	executeJSON(t, &devices, "devices")
	require.NotEmpty(t, devices)
	for _, key := range []string{"name", "type", "heaps", "limits", "fast_paths"} {
		assert.NotNil(t, devices[0][key], key)
	}
	_, table, _ := execute(t.Context(), "devices")
	assert.Contains(t, table, fmt.Sprint("0: ", devices[0]["name"]))
}

// In float32 these rows would all be equal.
func TestKMeansWritesItsOutputsInTheFilesOwnDigits(t *testing.T) {
	data := file(t, "data.csv", "time,size\n1700000000.5,0\n1700000001.5,0\n1700000020,1\n1700000022,1\n")
	labels, centroids := file(t, "labels.csv", "old"), filepath.Join(t.TempDir(), "centroids.npy")
	var report map[string]any
	notes := executeJSON(t, &report, "kmeans", data, "-k", "2", "--labels", labels, "--centroids", centroids,
		"--init", file(t, "init.csv", "1700000030,0\n1700000000,0\n"))
	assert.Contains(t, notes, "header")
	want := map[string]any{
		"rows": 4.0, "columns": 2.0, "iterations": 2.0, "converged": true, "inertia": 2.5,
		"centroids": []any{[]any{1700000021.0, 1.0}, []any{1700000001.0, 0.0}},
	}
	assert.Subset(t, report, want)
	assert.NotEmpty(t, report["device"])
	for _, key := range []string{"peak_device_bytes", "uploaded_bytes", "downloaded_bytes", "staged_bytes", "driver_allocations"} {
		assert.Positive(t, report["memory"].(map[string]any)[key], key)
	}
	assert.Equal(t, "1\n1\n0\n0\n", contents(t, labels))

	executeJSON(t, &report, "kmeans", data, "--init", centroids, "--iters", "0")
	want["iterations"], want["converged"] = 0.0, false
	assert.Subset(t, report, want)
}

func TestStrategyAll(t *testing.T) {
	share.To(t, share.Lavapipe)
	args := []string{"kmeans", digits, "-k", "10", "--iters", "2", "--strategy", "all"}
	var reports []kmeansReport
	executeJSON(t, &reports, args...)
	require.Len(t, reports, 6)
	figures := map[memoryReport]bool{}
	for _, r := range reports {
		assert.InEpsilon(t, reports[0].Inertia, r.Inertia, 1e-6)
		figures[r.Memory] = true
	}
	assert.Len(t, figures, 6)

	status, table, _ := execute(t.Context(), append(args, "--budget", "200KiB")...)
	assert.Zero(t, status)
	assert.Equal(t, 3, strings.Count(table, "does not fit"), table)
	assert.Equal(t, 3, strings.Count(table, fmt.Sprintf("%.6g", reports[0].Inertia/10)[:5]), table)
}

func TestAChunkAboveTheBudgetShrinksAndSaysSo(t *testing.T) {
	var report kmeansReport
	notes := executeJSON(t, &report, "kmeans", digits, "-k", "10", "--iters", "1", "--strategy", "streaming:64MiB", "--budget", "256KiB")
	assert.Contains(t, notes, "the budget of 256 KiB is too small for one chunk of 64 MiB")
	assert.LessOrEqual(t, report.Memory.PeakDeviceBytes, int64(256<<10))
}

func TestErrorsAreOneLine(t *testing.T) {
	small := file(t, "small.csv", "1.5,2\n3,4\n")
	folder := filepath.Dir(small)
	roundabout := folder + "/../" + filepath.Base(folder) + "/small.csv"
	ab, ba, doubtful := file(t, "ab.csv", "a,b\n1.5,2\n"), file(t, "ba.csv", "b,a\n2,1.5\n"), file(t, "doubtful.csv", "1.234;5\n")
	for want, args := range map[string][]string{
		"and a file of queries":                 {"knn", small, "-k", "1"},
		"neighbours, at least 1":                {"knn", small, small},
		"k is 3, and must be from 1":            {"knn", small, small, "-k", "3"},
		"is not a metric":                       {"knn", small, small, "-k", "1", "--metric", "taxi"},
		"small.csv: it has 2 columns":           {"knn", digits, small, "-k", "1"},
		"name the same file":                    {"knn", small, small, "-k", "1", "--indices", "a.npy", "--distances", "a.npy"},
		"q.fvecs: row 0, column 1":              {"knn", small, file(t, "q.fvecs", "\x02\x00\x00\x00\x00\x00\x00\x00\x00\x00\xc0\x7f"), "-k", "1"},
		"--labels and --centroids name":         {"kmeans", small, "-k", "1", "--labels", small + ".npy", "--centroids", roundabout + ".npy"},
		"cluster: k is 10":                      {"kmeans", small, "-k", "010"},
		"not a whole number":                    {"kmeans", small, "-k", "0x1"},
		`unknown command "abacus"`:              {"help", "abacus"},
		`unknown command "csh"`:                 {"completion", "csh"},
		`ba.csv: it has the column "b"`:         {"knn", ab, ba, "-k", "1"},
		`ab.csv: it has the column "a"`:         {"kmeans", ba, "--init", ab},
		"use --query-decimal point":             {"knn", small, doubtful, "-k", "1"},
		"use --init-decimal point":              {"kmeans", small, "--init", doubtful},
		"ab.csv: the output would replace":      {"kmeans", small, "--init", ab, "--labels", ab},
		"- is given twice":                      {"knn", "-", "-", "-k", "1"},
		"is given twice":                        {"kmeans", "-", "--init", "-"},
		"small.csv: the output would replace":   {"kmeans", filepath.Join(folder, "*.csv"), "-k", "1", "--trace", small},
		"small.csv: it has 2 columns, but":      {"kmeans", digits, small, "-k", "1"},
		"small.csv and 1 more: cluster: k is 4": {"kmeans", small, ab, "-k", "4"},
		`--query-column "c" matches no`:         {"knn", ab, ab, "-k", "1", "--query-column", "c"},
		"takes no arguments":                    {"devices", "0"},
		"unknown command":                       {"kmean"},
		"one data file":                         {"kmeans", "-k", "2"},
		"with -k":                               {"kmeans", small},
		"--iters is -1":                         {"kmeans", small, "-k", "1", "--iters", "-1"},
		"missing.npy":                           {"kmeans", "missing.npy", "-k", "2"},
		"small.csv: cluster: k is 3":            {"kmeans", small, "-k", "3"},
		"line 2":                                {"kmeans", file(t, "ragged.csv", "1.5,2\n3\n4,5\n"), "-k", "1"},
		"NaN":                                   {"kmeans", file(t, "nan.csv", "1.5,2\n3,NaN\n"), "-k", "1"},
		"2 rows of 2 columns, but k is":         {"kmeans", digits, "-k", "2", "--init", small},
		"streaming:SIZE":                        {"kmeans", small, "-k", "1", "--strategy", "fast"},
		"is not a size":                         {"kmeans", small, "-k", "1", "--budget", "lots"},
		"the budget is 1 KiB":                   {"kmeans", digits, "-k", "10", "--budget", "1KiB"},
		`of state "centroids"`:                  {"kmeans", digits, "-k", "100", "--budget", "16KiB"},
		`buffer "centroids" needs`:              {"kmeans", digits, "-k", "100", "--budget", "16KiB", "--strategy", "aggressive"},
		"the pool needs 2 MiB":                  {"kmeans", small, "-k", "1", "--strategy", "pool:2MiB", "--budget", "1MiB"},
		"no index, name or UUID":                {"kmeans", small, "-k", "1", "--device", "abacus"},
		"would replace the data":                {"kmeans", small, "-k", "1", "--labels", small},
		filepath.Join("nowhere", "l.np"):        {"kmeans", small, "-k", "1", "--labels", filepath.Join("nowhere", "l.npy")},
	} {
		status, stdout, stderr := execute(t.Context(), args...)
		assert.Equal(t, 1, status, want)
		assert.Empty(t, stdout, want)
		var errorLines []string
		for line := range strings.Lines(stderr) {
			if !strings.HasPrefix(line, "scoria: note: ") {
				errorLines = append(errorLines, line)
			}
		}
		if assert.Len(t, errorLines, 1, want) {
			assert.Contains(t, errorLines[0], want)
		}
	}
}
