package main

import (
	"encoding/json"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTrace(t *testing.T) {
	data, trace := file(t, "data.csv", "1,2\n3,4\n9,9\n"), file(t, "trace.json", "old")
	for want, args := range map[string][]string{
		"name one --strategy":    {"--trace", trace, "--strategy", "all"},
		"uses this file already": {"--trace", trace, "--labels", trace},
		"name another":           {"--trace", data},
	} {
		status, _, stderr := execute(t.Context(), append([]string{"kmeans", data, "-k", "2"}, args...)...)
		assert.Equal(t, 1, status)
		assert.Contains(t, stderr, want)
	}
	_, _, stderr := execute(t.Context(), "generate", "--model", filepath.Dir(trace), "--prompt", "a", "--trace", trace)
	assert.Contains(t, stderr, "in the model's folder")
	require.Equal(t, "old", contents(t, trace))

	var report, events map[string]any
	assert.Regexp(t, `(?m)^kmeans_assign/\w+ +\d+ `, executeJSON(t, &report, "kmeans", data, "-k", "2", "--trace", trace))
	require.NoError(t, json.Unmarshal([]byte(contents(t, trace)), &events))
	assert.NotEmpty(t, events["traceEvents"])
}
