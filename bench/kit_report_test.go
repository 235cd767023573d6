package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/timing/benchmark"
	"github.com/scoria-gpu/scoria/vk"
)

func measuredReport(t *testing.T) *report {
	gemm := &row{benchmark.Result{Problem: problemOf(t, "gemm-f16"), Seconds: 1, Rate: 1}, map[peer]float64{ggml: 1.2, ggmlKHR: 1.3}}
	model := benchmark.Problem{Name: "1b-q8_0.gguf generation", Operation: "generation", WeightBytes: 1 << 30}
	return &report{Version: reportVersion, Revision: "abc", Device: vk.Info{Name: "A card", Type: vk.Discrete}, Parts: []*record{
		{Name: doctorPart, Status: passed, Output: "ok loader"},
		{Name: "bars/gemm", Status: passed, Rows: []*row{gemm}},
		{Name: "model/1b-q8_0", Status: passed, Rows: []*row{{benchmark.Result{Problem: model, Seconds: 2, Rate: 1}, map[peer]float64{ggml: 3.2}}}},
		{Name: "suite/ops", Status: pending, Tests: map[string]status{"TestSum": failed}, FailedTests: map[string]string{"TestSum": "the sum is wrong"}},
	}}
}

func TestEveryBarGetsAVerdict(t *testing.T) {
	r := measuredReport(t)
	want := 2 * len(barredModels)
	for _, bars := range gpuBars {
		want += len(bars)
	}
	require.Len(t, r.bars(), want)
	assert.Subset(t, r.bars(), []judgedBar{
		{"gemm-f16", "4096×4096×4096", ggml, 1.15, 1.2, "met"},
		{"gemm-f16", "4096×4096×4096", ggmlKHR, 1.4, 1.3, "missed"},
		{"kmeans", "", pyTorch, 2, 0, "unmeasured"},
		{"135m-f16.gguf generation", "", ggml, 2, 0, "unmeasured"},
		{"1b-q8_0.gguf generation", "", ggml, 1.5, 1.6, "met"},
		{"8b-q4_0.gguf generation", "", ggml, 1.3, 0, "unmeasured"},
		{"8b-q4_0.gguf prompt", "", ggml, 1, 0, "unmeasured"},
	})

	r.Device.Type = vk.Software
	require.Len(t, r.bars(), want)
	for _, b := range r.bars() {
		assert.Equal(t, "unmeasured", b.Verdict, b.Case)
	}
}

func TestConvolutionsAreHeldToTheProductOfAnotherPart(t *testing.T) {
	r := measuredReport(t)
	const shareOfProduct = 64 * 28 * 28 * 128 * 9 * 128 / (4096.0 * 4096 * 4096)
	for name, seconds := range map[string]float64{"conv-f16": 2 * shareOfProduct, "conv-f32": 1} {
		r.Parts = append(r.Parts, &record{Rows: []*row{{benchmark.Result{Problem: problemOf(t, name), Seconds: seconds}, map[peer]float64{}}}})
	}
	assert.Subset(t, r.bars(), []judgedBar{
		{"conv-f16", problemOf(t, "conv-f16").Size, ownProduct, 0.7, 0.5, "missed"},
		{"conv-f32", problemOf(t, "conv-f32").Size, ownProduct, 0.7, 0, "unmeasured"},
	})
}

func TestASavedReportIsReadableAndResumes(t *testing.T) {
	r, k := measuredReport(t), kit{out: t.TempDir()}
	require.NoError(t, r.save(k.out))
	text, err := os.ReadFile(filepath.Join(k.out, "report.txt"))
	require.NoError(t, err)
	for _, want := range []string{"A card", "3 passed, 0 failed, 1 to go", "2 met, 1 missed", "suite/ops TestSum\n    the sum is wrong", "ok loader"} {
		assert.Contains(t, string(text), want)
	}

	fresh := report{Version: reportVersion, Revision: r.Revision, Device: r.Device}
	for _, k := range []kit{k, {out: t.TempDir(), resume: filepath.Join(k.out, reportFile)}} {
		again, err := k.earlierReport(&fresh)
		require.NoError(t, err)
		assert.Equal(t, r, again)
	}
	for _, other := range []report{{Revision: "def", Device: r.Device}, {Revision: r.Revision, Device: vk.Info{Name: "Another"}}} {
		_, err := k.earlierReport(&other)
		assert.ErrorContains(t, err, `is of revision abc on "A card"`)
	}
}

func TestOnlyAReportIsReadAsOne(t *testing.T) {
	for text, want := range map[string]string{
		`{"version":2,"parts":7}`: "of version 2", `{"rows":[]}`: "is no report", `{"version":1`: "is no report",
		`{"version":1,"parts":[null]}`: "is no report", `{"version":1,"parts":[{"rows":[null]}]}`: "is no report",
	} {
		path := filepath.Join(t.TempDir(), reportFile)
		require.NoError(t, writeFile(path, text))
		_, err := readReport(path)
		assert.ErrorContains(t, err, want, text)
	}
}
