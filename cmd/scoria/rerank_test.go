package main

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/testing/share"
)

const (
	encoderData  = "../../models/testdata/encoder/"
	tinyReranker = encoderData + "rerank-bert"
)

func TestRerankScoresEachLine(t *testing.T) {
	share.To(t, share.Lavapipe)
	const query = "When does the ferry leave?"
	var texts []string
	var expected map[string]map[string][]float32
	require.NoError(t, json.Unmarshal([]byte(contents(t, encoderData+"texts.json")), &texts))
	require.NoError(t, json.Unmarshal([]byte(contents(t, encoderData+"scores.json")), &expected))
	input, want := texts[0]+"\r\n"+texts[49]+"\n", []float32{expected["rerank-bert"][query][0], expected["rerank-bert"][query][49]}

	feed(t, input)
	var printed rerankReport
	assert.Contains(t, executeJSON(t, &printed, "rerank", "--model", tinyReranker, "--query", query), "1 of 2 texts did not fit")
	assert.InDeltaSlice(t, want, printed.Scores, 2e-5)
	assert.EqualValues(t, 1, printed.CutTexts)

	feed(t, "")
	status, stdout, stderr := execute(t.Context(), "rerank", "--model", tinyReranker, "--query", query, "--json")
	require.Zero(t, status, stderr)
	assert.Contains(t, stdout, `"scores":[]`)
}

func TestRankingIsBestFirst(t *testing.T) {
	var out strings.Builder
	require.NoError(t, writeRanking(&out, []float32{-1, 2.5, -1}, []string{"a", "b", "c"}))
	assert.Equal(t, "2.5\t2\tb\n-1\t1\ta\n-1\t3\tc\n", out.String())
}

func TestRerankNamesWhatIsWrong(t *testing.T) {
	input := feed(t, "a\n")
	for want, args := range map[string][]string{
		"--model":           {"--query", "a"},
		"--query":           {"--model", tinyReranker},
		"one strategy":      {"--model", tinyReranker, "--query", "a", "--strategy", "all"},
		"replace the input": {"--model", tinyReranker, "--query", "a", "--trace", input},
		"classifier's head": {"--model", tinyEncoder, "--query", "a"},
	} {
		status, _, stderr := execute(t.Context(), append([]string{"rerank"}, args...)...)
		assert.Equal(t, 1, status)
		assert.Contains(t, stderr, want)
	}
}
