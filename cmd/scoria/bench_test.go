package main

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/testing/share"
	"github.com/scoria-gpu/scoria/internal/timing/benchmark"
)

func TestBench(t *testing.T) {
	var report benchmark.Report
	executeJSON(t, &report, "bench", "add", "--budget", "256KiB")
	require.Len(t, report.Cases, 1)
	add := report.Cases[0]
	assert.Equal(t, map[string]int{"rows": 9, "columns": 200}, add.Shape)
	assert.InEpsilon(t, 3*4*9*200/add.Seconds/report.Ceilings.Bandwidth, add.Share, 1e-9)
	assert.Contains(t, benchTable(report), []string{"memory", benchmark.Bandwidth.Describe(report.Ceilings.Bandwidth)})

	assert.Contains(t, benchTable(report), []string{"product", benchmark.Compute.Describe(report.Ceilings.Product) + " on large f32 matrices"})

	_, list, _ := execute(t.Context(), "bench", "--list", "gemm")
	assert.Regexp(t, `gemm-thin +gemm +f16 +64×4096×4096\n`, list)
	assert.NotContains(t, list, "matvec")
}

func TestBenchTimesAModel(t *testing.T) {
	share.To(t, share.LavapipeConda)
	var report benchmark.Report
	executeJSON(t, &report, "bench", "--model", "../../models/testdata/decoder/q8_0.gguf")
	require.Len(t, report.Cases, 2)
	for _, c := range report.Cases {
		assert.InEpsilon(t, float64(c.Shape["tokens"]), c.Rate*c.Seconds, 1e-9, c.Name)
	}
}

func TestBenchAndTuneRefuseBadArguments(t *testing.T) {
	for message, args := range map[string][]string{
		"gemm-f16, gemm-f32":    {"bench", "gem"},
		"not both":              {"bench", "add", "--model", "m.gguf"},
		"give --model too":      {"bench", "add", "--precision", "f16"},
		"matmul":                {"tune", "gem"},
		"one strategy, not all": {"bench", "--strategy", "all"},
	} {
		status, _, stderr := execute(t.Context(), args...)
		assert.Equal(t, 1, status)
		assert.Contains(t, stderr, message)
	}
}

func TestTuneTakesTheKernelsOfSearches(t *testing.T) {
	share.To(t, share.Lavapipe)
	t.Setenv("SCORIA_CACHE_DIR", t.TempDir())
	var report tuneReport
	executeJSON(t, &report, "tune", "kmeans_sum", "neighbours_select", "--budget", "256KiB")
	var tuned []string
	for _, tuning := range report.Classes {
		tuned = append(tuned, tuning.Family)
		assert.Greater(t, tuning.Tried, 1)
		assert.Empty(t, tuning.Rejected)
	}
	assert.Equal(t, []string{"kmeans_sum", "neighbours_select"}, tuned)
}

func TestTune(t *testing.T) {
	t.Setenv("SCORIA_CACHE_DIR", t.TempDir())
	var report tuneReport
	executeJSON(t, &report, "tune", "transpose", "--budget", "256KiB")
	require.Len(t, report.Classes, 1)
	tuning, saved := report.Classes[0], contents(t, report.File)
	assert.Greater(t, tuning.Tried, 1)
	if tuning.Winner != tuning.Default {
		assert.Contains(t, saved, tuning.Winner.Kernel)
	}

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	status, _, _ := execute(ctx, "tune")
	assert.Equal(t, interruptedStatus, status)
	assert.Equal(t, saved, contents(t, report.File))

	executeJSON(t, &report, "tune", "--reset")
	assert.NotContains(t, contents(t, report.File), "transpose")
}
