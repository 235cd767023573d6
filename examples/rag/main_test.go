package main

import (
	"encoding/json"
	"os"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/scoriatest"
)

// The reference has its own copy of the pages that it was made from, so that the manual can change.
func TestRealStagesEqualPython(t *testing.T) {
	if os.Getenv("SCORIA_TEST_REAL") != "1" {
		t.Skip("set SCORIA_TEST_REAL=1 to download and run the three models")
	}
	var want struct {
		result
		Question    string
		Pages       map[string]string
		WeightBytes int64
	}
	content, err := os.ReadFile("testdata/reference.json")
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(content, &want))
	pages := fstest.MapFS{}
	for name, text := range want.Pages {
		pages[name] = &fstest.MapFile{Data: []byte(text)}
	}

	device := scoriatest.Open(t, scoria.WithBudget(budget))
	got, err := ask(t.Context(), device, pages, want.Question)
	require.NoError(t, err)
	assert.Equal(t, want.Passages, got.Passages)
	assert.Equal(t, want.Nearest, got.Nearest)
	assert.InDeltaSlice(t, want.Scores, got.Scores, 1e-3)
	assert.InDeltaSlice(t, want.Distances, got.Distances, 1e-5)
	assert.Equal(t, want.Answer, got.Answer)

	stats := device.Memory().Stats()
	assert.LessOrEqual(t, stats.PeakDeviceBytes, int64(budget))
	assert.Less(t, int64(budget), want.WeightBytes)
	assert.Zero(t, stats.SizeByUsage[memory.Weights], "the models are closed")
}
