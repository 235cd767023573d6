package main

import (
	"context"
	"encoding/binary"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/files/matrixfile"
	"github.com/scoria-gpu/scoria/internal/testing/share"
)

const tinyEncoder = "../../models/testdata/encoder/bert"

// feed makes some text the standard input, and returns the file that holds it.
func feed(t *testing.T, text string) string {
	t.Helper()
	input, err := os.Open(file(t, "texts.txt", text))
	require.NoError(t, err)
	original := os.Stdin
	os.Stdin = input
	t.Cleanup(func() {
		os.Stdin = original
		assert.NoError(t, input.Close())
	})
	return input.Name()
}

func matrixIn(t *testing.T, path string) []float64 {
	t.Helper()
	m, err := matrixfile.Open(t.Context(), path, matrixfile.Options{})
	require.NoError(t, err)
	values, err := m.Float64s()
	require.NoError(t, err)
	require.NoError(t, m.Close())
	return values
}

func TestEmbedGivesARowForEachLine(t *testing.T) {
	share.To(t, share.Lavapipe)
	// The model's first two cases, in the other order. BERT drops bad bytes.
	const input = "\ufeff\r\nThe ferry leaves\xff at seven."
	cases := make([]float32, 64)
	_, err := binary.Decode([]byte(contents(t, tinyEncoder+".f32")), binary.LittleEndian, cases)
	require.NoError(t, err)
	want := append(cases[32:], cases[:32]...)

	feed(t, input)
	var printed struct {
		embedReport
		Embeddings [][]float32
	}
	assert.Contains(t, executeJSON(t, &printed, "embed", "--model", tinyEncoder), "line 2 is the first that is not UTF-8")
	require.Len(t, printed.Embeddings, 2)
	assert.InDeltaSlice(t, want, append(printed.Embeddings[0], printed.Embeddings[1]...), 1e-5)
	assert.Equal(t, embedReport{tinyEncoder, 2, 32, 30, 0, printed.runReport}, printed.embedReport)
	assert.Positive(t, printed.Memory.PeakDeviceBytes)

	feed(t, input)
	out := file(t, "vectors.npy", "old")
	status, table, stderr := execute(t.Context(), "embed", "--model", tinyEncoder, "--out", out, "--prepare", "on_demand")
	require.Zero(t, status, stderr)
	assert.Contains(t, table, "2 rows, 32 columns")
	assert.Contains(t, contents(t, out), "'<f4'")
	assert.InDeltaSlice(t, want, matrixIn(t, out), 1e-5)
}

func TestEmbedComparesStrategiesOnNoLines(t *testing.T) {
	share.To(t, share.Lavapipe)
	feed(t, "")
	var reports []embedReport
	executeJSON(t, &reports, "embed", "--model", tinyEncoder, "--strategy", "all", "--out", filepath.Join(t.TempDir(), "v.npy"))
	require.Len(t, reports, 6)
	assert.Equal(t, 32, reports[0].Columns)
}

func TestVectorPrinter(t *testing.T) {
	var csv, json strings.Builder
	p := vectorPrinter{out: &csv}
	require.NoError(t, p.print([]float32{0.1, -2e-9}))
	require.NoError(t, p.print([]float32{3, 4}))
	require.NoError(t, p.finish(&embedReport{}))
	assert.Equal(t, "0.1,-2e-09\n3,4\n", csv.String())
	require.NoError(t, (&vectorPrinter{out: &json, asJSON: true}).finish(&embedReport{}))
	assert.Regexp(t, `^\{"embeddings":\[\],"model":.*\}\n$`, json.String())
}

func TestEmbedErrorsKeepTheOldOutput(t *testing.T) {
	input, out := feed(t, "text\n"), file(t, "vectors.npy", "old")
	for want, args := range map[string][]string{
		"with --model":                {"--out", out},
		"from standard input":         {input, "--model", tinyEncoder},
		"neither a path that exists":  {"--model", "no such model", "--out", out},
		"on_demand":                   {"--model", tinyEncoder, "--prepare", "soon"},
		"includes a pool":             {"--model", tinyEncoder, "--prepare", "on_demand", "--strategy", "all"},
		"would replace the input":     {"--model", tinyEncoder, "--out", input},
		"texts.txt: the output would": {"--model", tinyEncoder, "--trace", input},
		"chooses the output format":   {"--model", tinyEncoder, "--out", out + ".bin"},
	} {
		status, stdout, stderr := execute(t.Context(), append([]string{"embed"}, args...)...)
		assert.Equal(t, 1, status, want)
		assert.Empty(t, stdout, want)
		assert.Contains(t, stderr, want)
	}
	assert.Equal(t, "old", contents(t, out))
	entries, err := os.ReadDir(filepath.Dir(out))
	require.NoError(t, err)
	assert.Len(t, entries, 1, "no temporary file is left")
}

func TestTextLinesNeverShift(t *testing.T) {
	long := strings.Repeat("x", longestLine)
	for _, c := range []struct {
		input        string
		want         []string
		cut, invalid int64
	}{
		{input: ""},
		{input: "\ufeff"},
		{input: "\n", want: []string{""}},
		{input: "a", want: []string{"a"}},
		{input: "\ufeffa\r\n\r\n\nb\rc\x00\n\n", want: []string{"a", "", "", "b\rc\x00", ""}},
		{input: "\xff\xfea\x00\r\x00\n\x00\x0a\x4e", want: []string{"a", "上"}},
		{input: "a\n\xe4\n\xff", want: []string{"a", "\xe4", "\xff"}, invalid: 2},
		{input: "a\n" + long + long + "yz\nb\n" + long + "\nc\n" + long, want: []string{"a", long, "b", long, "c", long}, cut: 2},
	} {
		lines, err := readTextLines(t.Context(), strings.NewReader(c.input))
		require.NoError(t, err)
		var got []string
		for texts, err := range lines.groups(2) {
			require.NoError(t, err)
			assert.LessOrEqual(t, len(texts), 2)
			got = append(got, texts...)
		}
		assert.True(t, assert.ObjectsAreEqual(c.want, got), "%.20q gave %.20q", c.input, got)
		assert.Equal(t, []int64{int64(len(c.want)), c.cut, c.invalid}, []int64{lines.count, lines.firstCut, lines.firstInvalid})
		require.NoError(t, lines.copy.Close())
	}
}

func TestReadingLinesEndsOnAnErrorOrAnInterrupt(t *testing.T) {
	_, err := readTextLines(t.Context(), iotest.TimeoutReader(strings.NewReader("first\nsecond")))
	assert.ErrorIs(t, err, iotest.ErrTimeout)

	silent, typist := io.Pipe()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = readTextLines(ctx, silent)
	assert.ErrorIs(t, err, context.Canceled)
	assert.NoError(t, typist.Close())
}

func TestTextThatWouldBeMisreadIsRefusedOrNoted(t *testing.T) {
	for text, want := range map[string]string{
		"first\rsecond\r":        "standard input: its lines end with CR alone",
		"a\x00\n\x00":            "UTF-16 with no byte order mark",
		"\x0b\x4e\n\x00\x0b\x4e": "UTF-16 with no byte order mark",
	} {
		_, err := readTextLines(t.Context(), strings.NewReader(text))
		assert.ErrorContains(t, err, want)
	}
	lines, err := readTextLines(t.Context(), strings.NewReader("first\r\r\nsecond\rthird\n \n"))
	require.NoError(t, err)
	assert.Equal(t, []string{
		"line 3 is the first that is blank; each such line gets a row, so that rows and lines match",
		"line 2 is the first that has a CR inside it, which does not start another text",
	}, lines.notes())
}

func TestEmbedSaysWhatItLeavesOut(t *testing.T) {
	share.To(t, share.Lavapipe)
	var printed struct {
		embedReport
		Embeddings [][]float32
	}
	feed(t, "a\n"+strings.Repeat("the ferry ", 40))
	notes := executeJSON(t, &printed, "embed", "--model", "../../models/testdata/encoder/rerank-bert", "--devices", "0,0")
	assert.Contains(t, notes, "1 of 2 texts were longer")
	assert.Contains(t, notes, "use scoria rerank")
	assert.EqualValues(t, 1, printed.CutTexts)
	require.Len(t, printed.Devices, 2)
	assert.InDelta(t, 1, printed.Devices[0].Share+printed.Devices[1].Share, 1e-9)

	folder := t.TempDir()
	require.NoError(t, os.CopyFS(folder, os.DirFS(tinyEncoder)))
	require.NoError(t, os.WriteFile(filepath.Join(folder, "config_sentence_transformers.json"), []byte(`{"prompts": {"query": "the "}}`), 0o600))
	vector := func(text string, more ...string) []float32 {
		feed(t, text)
		printed.Embeddings = nil
		executeJSON(t, &printed, append(more, "--model", folder)...)
		return printed.Embeddings[0]
	}
	assert.Equal(t, vector("the ferry", "embed"), vector("ferry", "embed", "--prompt-name", "query"))
	status, _, stderr := execute(t.Context(), "embed", "--model", folder, "--prompt-name", "title")
	assert.Equal(t, 1, status)
	assert.Contains(t, stderr, `no prompt named "title"`)
}
