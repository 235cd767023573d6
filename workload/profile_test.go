package workload

import (
	"encoding/json"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/ops"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/scoriatest"
)

func TestProfileAsJSON(t *testing.T) {
	const text = `{"operation_count":100,"avg_tensor_size":4096,"peak_memory_mb":512,"compute_intensity":2.5}`
	var p Profile
	require.NoError(t, json.Unmarshal([]byte(text), &p))
	assert.Equal(t, Profile{100, 4096, 512, 2.5}, p)
	written, err := json.Marshal(p)
	require.NoError(t, err)
	assert.Equal(t, text, string(written))

	var fromPython Profile
	require.NoError(t, json.Unmarshal([]byte(strings.NewReplacer(":100", ":100.0", ":4096", ":4.096E+03").Replace(text)), &fromPython))
	assert.Equal(t, p, fromPython)

	for _, c := range []struct{ old, new, want string }{
		{":100", ":-1", "operation_count is -1"},
		{":100", ":1.5", "operation_count is 1.5"},
		{":100", ":18446744073709551615", "must be a whole number below 2^63"},
		{":100", ":1000000000000000", "operation_count × avg_tensor_size"},
		{":4096", `:"4096"`, "avg_tensor_size is"},
		{":4096", ":null", "avg_tensor_size is null"},
		{":512", ":1e999", "peak_memory_mb is 1e999"},
		{":512", ":1e13", "peak_memory_mb is 1e+13"},
		{":2.5", `:"NaN"`, "compute_intensity"},
		{":2.5", ":1e29", "floating-point operations"},
		{"_mb", "", "has no peak_memory_mb"},
		{text, "[]", "a JSON object"},
	} {
		assert.ErrorContains(t, json.Unmarshal([]byte(strings.Replace(text, c.old, c.new, 1)), &p), c.want)
	}
	assert.ErrorContains(t, Profile{ComputeIntensity: math.NaN()}.Check(), "compute_intensity is NaN")
	assert.ErrorContains(t, Profile{PeakMemoryMB: math.Inf(1)}.Check(), "peak_memory_mb")
}

func TestProfileOfAProductIsWhatOneWouldWriteByHand(t *testing.T) {
	const n = 1536
	summary, err := scoriatest.Open(t).Runtime().Summarize(func(r *pipeline.Recorder) {
		matrix := func() ops.Tensor { return ops.NewTensor(memory.Placeholder(4*n*n, memory.State, ""), ops.F32, n, n) }
		ops.MatMul(r, matrix(), matrix().T()).Into(r, matrix())
	})
	require.NoError(t, err)
	p, err := ProfileOf(summary)
	require.NoError(t, err)
	assert.EqualValues(t, 1, p.OperationCount)
	assert.InDelta(t, n*n, p.AvgTensorSize, 1)
	assert.InDelta(t, 12*n*n/units.MiB, p.PeakMemoryMB, 0.001)
	assert.InEpsilon(t, 2*n*n*n, p.FLOPs(), 1e-12)

	_, err = ProfileOf(pipeline.Summary{Steps: 1, Bytes: math.MaxInt64})
	assert.ErrorContains(t, err, "overflows")
}

func TestBatchSize(t *testing.T) {
	for _, c := range []struct{ sample, free, limit, want int64 }{
		{10, 800, 0, 64}, {10, 799, 0, 32}, {10, 800, 48, 32}, {10, 800, 1, 1}, {80, 100, 0, 1}, {41, 100, 8, 1}, {1, math.MaxInt64, 0, 1 << 62},
	} {
		batch, err := BatchSize(c.sample, c.free, c.limit)
		require.NoError(t, err)
		assert.Equal(t, c.want, batch, "%+v", c)
	}
	_, err := BatchSize(81, 100, 0)
	assert.ErrorIs(t, err, ErrNoSampleFits)
	assert.ErrorContains(t, err, "stream")
	_, err = BatchSize(0, 100, 0)
	assert.ErrorContains(t, err, "above zero")
}
