package onnx

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gomlx/compute"
	"github.com/gomlx/gomlx/core/tensors"
	"github.com/gomlx/onnx-gomlx/onnx/parser"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/gomlx"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/models"
	"github.com/scoria-gpu/scoria/scoriatest"
)

const miniLMVariable = "SCORIA_TEST_ONNX_MINILM"

// miniLM returns a function that gives the last states of some sequences, which are padded to the first one's length.
func miniLM(t testing.TB, backend compute.Backend, lengths ...int) func() []float32 {
	const first, last, someWord = 101, 102, 2000
	m, err := parser.ParseFile(fileIn(t, miniLMVariable))
	require.NoError(t, err)
	function, err := Load(backend, m, "input_ids", "attention_mask", "token_type_ids")
	require.NoError(t, err)
	t.Cleanup(function.Finalize)
	var ids, mask, types [][]int64
	for row, length := range lengths {
		ids, mask, types = append(ids, make([]int64, lengths[0])), append(mask, make([]int64, lengths[0])), append(types, make([]int64, lengths[0]))
		for i := range length {
			ids[row][i], mask[row][i] = int64(someWord+(row*977+i*4099)%25000), 1
		}
		ids[row][0], ids[row][length-1] = first, last
	}
	return func() []float32 {
		results, err := function.Call(ids, mask, types)
		require.NoError(t, err)
		defer results[0].MustFinalizeAll()
		return tensors.MustCopyFlatData[float32](results[0])
	}
}

func TestMiniLM(t *testing.T) {
	want := miniLM(t, backendOn(t, nil), 24, 9)()
	file, err := os.Stat(fileIn(t, miniLMVariable))
	require.NoError(t, err)
	assert.InDeltaSlice(t, want, miniLM(t, backendOn(t, scoriatest.Open(t)), 24, 9)(), 1e-4)

	device := scoriatest.Open(t, scoria.WithBudget(file.Size()/4), scoria.WithStrategy(memory.Conservative))
	assert.InDeltaSlice(t, want, miniLM(t, backendOn(t, device), 24, 9)(), 1e-4)
	assert.LessOrEqual(t, device.Memory().Stats().PeakDeviceBytes, file.Size()/4)
}

// BenchmarkMiniLM takes turns with the pure-Go backend and with package models, and reports medians.
func BenchmarkMiniLM(b *testing.B) {
	const texts, tokens = 8, 64
	device, err := scoria.Open()
	require.NoError(b, err)
	b.Cleanup(func() { require.NoError(b, device.Close()) })
	backend, lengths := backendOn(b, device), slices.Repeat([]int{tokens}, texts)
	ours, pureGo := miniLM(b, backend, lengths...), miniLM(b, backendOn(b, nil), lengths...)
	encoder, err := models.OpenEncoder(b.Context(), device, "sentence-transformers/all-MiniLM-L6-v2", models.EncoderOptions{Buckets: []models.Bucket{{Texts: texts, Tokens: tokens}}})
	require.NoError(b, err)
	b.Cleanup(func() { require.NoError(b, encoder.Close()) })
	native := func() []float32 {
		vectors, err := encoder.Embed(b.Context(), slices.Repeat([]string{strings.Repeat("lava ", tokens-2)}, texts))
		require.NoError(b, err)
		return vectors[0]
	}
	timed := func(work func() []float32) float64 {
		start := time.Now()
		work()
		return time.Since(start).Seconds() * 1e3
	}
	_, _, _ = ours(), pureGo(), native()
	all := map[string][]float64{}
	for b.Loop() {
		own := timed(ours)
		for unit, x := range map[string]float64{"ms": own, "pure-Go/ours": timed(pureGo) / own, "ours/models": own / timed(native)} {
			all[unit] = append(all[unit], x)
		}
	}
	for unit, values := range all {
		b.ReportMetric(slices.Sorted(slices.Values(values))[len(values)/2], unit)
	}
	plans, err := gomlx.Plans(backend)
	require.NoError(b, err)
	b.ReportMetric(float64(plans[len(plans)-1].Steps), "dispatches")
	b.ReportMetric(float64(plans[len(plans)-1].Barriers), "barriers")
	b.ReportMetric(float64(plans[len(plans)-1].Submissions), "submissions")
}
