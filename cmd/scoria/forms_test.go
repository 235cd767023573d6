package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/scoria-gpu/scoria/internal/files/matrixfile"
	work "github.com/scoria-gpu/scoria/workload"
)

type form func(clean string) string

func replacing(pairs ...string) form { return strings.NewReplacer(pairs...).Replace }

func starting(start string) form { return func(clean string) string { return start + clean } }

func inUTF16(order unicode.Endianness) form {
	return func(clean string) string {
		text, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(clean)
		return text
	}
}

// textForms are how editors save any text.
var textForms = map[string]form{
	"byte order mark": starting("\ufeff"),
	"CRLF":            replacing("\n", "\r\n"),
	"no last LF":      strings.TrimSpace,
	"UTF-16":          inUTF16(unicode.LittleEndian),
	"UTF-16BE":        inUTF16(unicode.BigEndian),
}

// tableForms are how spreadsheets save a table.
var tableForms = map[string]form{
	"semicolons":     replacing(",", ";"),
	"tabs":           replacing(",", "\t"),
	"pipes":          replacing(",", "|"),
	"spaces":         replacing(",", "  "),
	"decimal commas": replacing(",", ";", ".", ","),
	"header":         starting("x,y\n"),
	"title":          starting("Survey of 2024,\n\nx,y\n"),
	"empty rows":     replacing("\n", "\n\n,\n"),
	"all at once": func(clean string) string {
		return inUTF16(unicode.LittleEndian)(replacing(",", "\t", ".", ",", "\n", "\r\n")("Survey\n\nx,y\n" + clean + ",\n"))
	},
}

func TestTablesAsPeopleSaveThem(t *testing.T) {
	const clean = "1.5,-2\n4,0.25\n30,7\n"
	for _, forms := range []map[string]form{textForms, tableForms} {
		for name, save := range forms {
			// Whatever is done to the data is checked against clean centroids, and the reverse.
			saved, plain := file(t, "saved.csv", save(clean)), file(t, "plain.csv", clean)
			for _, files := range [][2]string{{saved, plain}, {plain, saved}} {
				j := kmeansJob{job: job{stderr: new(strings.Builder), progress: new(progress)}, initPath: files[1], initPaths: files[1:]}
				var err error
				j.matrix, err = j.openMatrix(t.Context(), files[:1], j.input)
				require.NoError(t, err, name)
				require.NoError(t, j.readInit(t.Context()), name)
				data, err := j.matrix.Float64s()
				require.NoError(t, err, name)
				assert.Equal(t, []float64{1.5, -2, 4, 0.25, 30, 7}, data, name)
				assert.Equal(t, data, j.options.Init, name)
				require.NoError(t, j.matrix.Close())
			}
		}
	}
	var report knnReport
	notes := executeJSON(t, &report, "knn", file(t, "data.csv", tableForms["title"](clean)), file(t, "queries.txt", tableForms["all at once"](clean)), "-k", "1")
	assert.Equal(t, [][]int64{{0}, {1}, {2}}, report.Indices)
	assert.Zero(t, report.MeanDistance)
	assert.Equal(t, 2, strings.Count(notes, "Skipped text above the data"))
}

func TestInitHasItsOwnInputFlags(t *testing.T) {
	var report kmeansReport
	executeJSON(t, &report, "kmeans", file(t, "data.csv", "1.5,2\n"), "--iters", "0",
		"--init", file(t, "init.csv", "0;1;2\n7;1,250;5\n"), "--init-header", "yes", "--init-decimal", "comma", "--init-ignore", "1")
	assert.Equal(t, [][]float64{{1.25, 5}}, report.Centroids)
}

func TestTextsAndProfilesAsPeopleSaveThem(t *testing.T) {
	for name, save := range textForms {
		lines, err := readTextLines(t.Context(), strings.NewReader(save("café\n\n渡船\n")))
		require.NoError(t, err, name)
		assert.EqualValues(t, 3, lines.count, name)
		for texts, err := range lines.groups(3) {
			require.NoError(t, err)
			assert.Equal(t, []string{"café", "", "渡船"}, texts, name)
		}

		var profile work.Profile
		require.NoError(t, readProfileFile(file(t, "profile.json", save(strings.ReplaceAll(profileJSON, ",", ",\n"))), &profile), name)
		assert.Equal(t, work.Profile{OperationCount: 200, AvgTensorSize: 1e6, PeakMemoryMB: 256, ComputeIntensity: 0.5}, profile, name)
	}
}

func TestShardsStandardInputAndASingleQuery(t *testing.T) {
	first := file(t, "part-0.csv", "id,x,y\na,1.5,-2\nb,4,0.25\n")
	second := filepath.Join(filepath.Dir(first), "part-1.csv")
	require.NoError(t, os.WriteFile(second, []byte("id,x,y\nc,30,7\n"), 0o644))
	query := filepath.Join(t.TempDir(), "query.npy")
	vector, err := matrixfile.CreateVector[float32](query, 2)
	require.NoError(t, err)
	require.NoError(t, errors.Join(vector.Append([]float32{27, 3}), vector.Commit()))

	for _, args := range [][]string{{first, second, query}, {filepath.Join(filepath.Dir(first), "part-*"), "-"}} {
		feed(t, contents(t, query))
		var report knnReport
		executeJSON(t, &report, append([]string{"knn", "-k", "1", "--column", "x,y"}, args...)...)
		assert.Equal(t, [][]int64{{2}}, report.Indices)
		assert.Equal(t, [][]float64{{5}}, report.Distances)
	}

	input := feed(t, "7\n9\n")
	status, _, stderr := execute(t.Context(), "kmeans", "-", "-k", "1", "--labels", input)
	assert.Equal(t, 1, status)
	assert.Contains(t, stderr, "texts.txt: the output would replace the data")
}
