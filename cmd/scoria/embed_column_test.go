package main

import (
	"compress/gzip"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/testing/share"
)

func columnOf(t *testing.T, input string) (texts []string, err error) {
	lines, err := readTexts(t.Context(), strings.NewReader(input), "text", func(int64) {})
	if err != nil {
		return nil, err
	}
	for group, err := range lines.groups(2) {
		require.NoError(t, err)
		texts = append(texts, group...)
	}
	return texts, lines.copy.Close()
}

func inGzip(clean string) string {
	var packed strings.Builder
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, clean)
	_ = w.Close()
	return packed.String()
}

func TestAColumnOfTexts(t *testing.T) {
	want := []string{"#café, \"two\"\nlines", "", `12" disk`}
	const cell = `"#café, ""two""` + "\n" + `lines"`
	for _, clean := range []string{
		`{"id":1,"text":"#caf\u00e9, \"two\"\nlines"}` + "\n\n" + `{"text":""}` + "\n" + `{"Text":3,"text":"12\" disk"}` + "\n",
		"id,text,n\n1," + cell + ",x\n2,,y\n\n \n3,12\" disk,z\n",
		"Survey, 2024\n\nid; Text\n1; " + cell + "\n2;\n3;12\" disk;\n",
		"text\tid\n" + cell + "\t1\n\t2\n12\" disk\t3\n",
		"text\n" + cell + "\n\"\"\n12\" disk\n",
	} {
		for _, save := range append(slices.Collect(maps.Values(textForms)), starting(""), replacing("\n", "\r"), inGzip) {
			got, err := columnOf(t, save(clean))
			require.NoError(t, err, save(clean))
			assert.Equal(t, want, got, save(clean))
		}
	}
	got, err := columnOf(t, "text\nyes, and no\n")
	require.NoError(t, err)
	assert.Equal(t, []string{"yes, and no"}, got)
}

func TestAColumnThatWouldBeMisreadIsRefused(t *testing.T) {
	for input, want := range map[string]string{
		`{"text":"a"}` + "\n" + `{"id":2,"body":"b"}`: `line 2 has no field "text", only ["body" "id"]`,
		`{"text":null}`:            `line 1 has null in "text", not a string`,
		"{\n\"text\": \"a\"\n}":    "line 1 is not one JSON object",
		`[{"text":"a"}]`:           "it is a JSON array",
		"id;body\n1;a\n":           `it has no column "text"; its first row has ["id" "body"]`,
		"id,text\n1,yes, and no\n": "line 2: the row has 3 cells, but the header has 2",
		"id,text\n1,a\n2\n":        "line 3: the row ends before column 2",
		"id,text\n1,\"a\n2,b\n":    "line 2: a quote opens a cell but does not end it",
		"t\x00e\x00x\x00t\x00":     "UTF-16 with no byte order mark",
	} {
		_, err := columnOf(t, input)
		assert.ErrorContains(t, err, want)
	}
}

func TestEmbedTakesAColumn(t *testing.T) {
	share.To(t, share.Lavapipe)
	feed(t, "one\ntwo\n")
	_, want, _ := execute(t.Context(), "embed", "--model", tinyEncoder)
	feed(t, `{"body":"one"}`+"\n"+`{"body":"two"}`)
	status, got, stderr := execute(t.Context(), "embed", "--model", tinyEncoder, "--column", "body")
	require.Zero(t, status, stderr)
	assert.Equal(t, 2, strings.Count(got, "\n"))
	assert.Equal(t, want, got)
}
