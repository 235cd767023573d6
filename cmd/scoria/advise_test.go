package main

import (
	"context"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	work "github.com/scoria-gpu/scoria/workload"
)

const profileJSON = `{"operation_count":200,"avg_tensor_size":1000000,"peak_memory_mb":256,"compute_intensity":0.5}`

func useMadeUpCeilings() {
	measureCeilings = func(context.Context, *scoria.Device) (work.Ceilings, error) {
		return work.Ceilings{
			Bandwidth: 1e12, F32: 4e13, F16: 4e13, Product: 2e13, Upload: 25e9, OrdinaryUpload: 1e10,
			Submit: 2e-5, Barrier: 2e-6, CPUF32: 1e11, CPUBandwidth: 5e10,
		}, nil
	}
}

func withMadeUpCeilings(t *testing.T) {
	useMadeUpCeilings()
	t.Cleanup(func() { measureCeilings = work.CachedCeilings })
}

func TestAdviseFromAFileAndFromFlags(t *testing.T) {
	withMadeUpCeilings(t)
	profile, plot := file(t, "profile.json", profileJSON), filepath.Join(t.TempDir(), "roofline.svg")
	var fromFile, fromFlags map[string]any
	executeJSON(t, &fromFile, "advise", "--profile", profile, "--budget", "8MiB", "--sample-memory", "100KiB", "--plot", plot)
	executeJSON(t, &fromFlags, strings.Fields("advise --ops 200 --tensor-size 1000000 --peak-memory 256MiB --intensity 0.5 --budget 8MiB --sample-memory 100KiB")...)
	assert.Equal(t, fromFile, fromFlags)
	assert.Subset(t, fromFile, map[string]any{
		"strategy":    map[string]any{"Streaming": map[string]any{"chunk_size": float64(1 << 20)}},
		"preparation": "on_demand", "bound": "link", "batch_size": 64.0, "predicted_seconds": 0.08,
	})
	assert.NotEmpty(t, fromFile["reasons"])
	assert.Contains(t, contents(t, plot), "bound by link")

	status, text, _ := execute(t.Context(), "advise", "--profile", profile, "--budget", "8MiB", "--sample-memory", "8MiB")
	require.Zero(t, status)
	assert.Regexp(t, `(?s)Streaming\(1MB\).*80 ms a run, the CPU wins.*no sample fits`, text)
	_, _, notes := execute(t.Context(), "advise", "--profile", profile, "--budget", "1000TiB")
	assert.Contains(t, notes, "the driver allows only")
}

const decoderForAdvice, encoderForAdvice = "../../models/testdata/decoder/q8_0.gguf", "../../models/testdata/encoder/bert"

func TestAdviseDerivesTheProfileFromTheJob(t *testing.T) {
	withMadeUpCeilings(t)
	madeUp := measureCeilings
	measureCeilings = func(ctx context.Context, device *scoria.Device) (work.Ceilings, error) {
		assert.Zero(t, device.Memory().Stats().PeakDeviceBytes, "the job was loaded")
		return madeUp(ctx, device)
	}
	advise := func(args ...string) (r adviceReport) {
		executeJSON(t, &r, append([]string{"advise"}, args...)...)
		return r
	}
	const rows, columns, k = 4096, 32, 64
	data := file(t, "data.csv", strings.Repeat(strings.Repeat("1,", columns-1)+"2\n", rows))
	r := advise(data, data, "-k", "64", "--budget", "256KiB")
	assert.Equal(t, "one iteration of k-means: 8192 rows, 32 columns, 64 clusters", r.Job)
	assert.InEpsilon(t, 2*2*rows*columns*k, r.Profile.FLOPs(), 1e-9)
	require.NotNil(t, r.DevicesToHold, r.Reasons)
	assert.GreaterOrEqual(t, *r.DevicesToHold, int64(6), "the rows alone take four budgets")
	assert.Nil(t, advise(data, "-k", "64", "--budget", "4KiB").DevicesToHold, "the centroids alone take two")

	const texts, tokens, layers, width, inner = 3, 20, 2, 32, 96
	r = advise("--model", encoderForAdvice, "--texts", "3", "--context", "20")
	assert.InEpsilon(t, 2*texts*tokens*layers*width*(4*width+2*inner+2*tokens), r.Profile.FLOPs(), 1e-9)
	assert.Equal(t, new(int64(1)), r.DevicesToHold)
	assert.Nil(t, advise("--model", encoderForAdvice, "--budget", "16KiB").DevicesToHold)

	one, four := advise("--model", decoderForAdvice, "--context", "16"), advise("--model", decoderForAdvice, "--context", "16", "--texts", "4")
	assert.Equal(t, "one new token for 4 texts of 16 tokens", four.Job)
	assert.InEpsilon(t, 4*one.Profile.FLOPs(), four.Profile.FLOPs(), 1e-9)
	_, text, _ := execute(t.Context(), "advise", "--model", decoderForAdvice, "--context", "16", "--budget", "128KiB")
	assert.Regexp(t, `(?s)a run is +one new token for 1 text of 16 tokens.*No number of devices.*the embeddings and the head`, text)
}

func TestDevicesHoldWholeParts(t *testing.T) {
	const mib = 1 << 20
	// Each device holds 70 MiB, and 40 of the 340 cannot be divided.
	s, advice := subject{description: "a job", profile: work.Profile{PeakMemoryMB: 340}, parts: 15, partBytes: 20 * mib}, work.Advice{BudgetBytes: 100 * mib}
	count, _ := s.devicesToHold(advice)
	assert.Equal(t, new(int64(6)), count, "one part on the first, and three on each other")
	s.restOnEach = true
	count, _ = s.devicesToHold(advice)
	assert.Equal(t, new(int64(15)), count)
}

func TestAdviseRefuses(t *testing.T) {
	profile := file(t, "profile.json", profileJSON)
	flags := func(more string) []string {
		return strings.Fields("--ops 1 --tensor-size 1 --peak-memory 1MiB " + more)
	}
	for want, args := range map[string][]string{
		"or else --intensity":          flags(""),
		"compute_intensity is NaN":     flags("--intensity nan"),
		"operation_count is -3":        flags("--intensity 1 --ops -3"),
		"needs --sample-memory":        flags("--intensity 1 --max-batch 4"),
		"give one or the others":       {"--profile", profile, "--ops", "1"},
		"line 2 is not JSON":           {"--profile", file(t, "comma.json", "{\n\"peak_memory_mb\": 0,5}")},
		"over the limit of 1 MiB":      {"--profile", file(t, "long.json", profileJSON+strings.Repeat(" ", maxProfileSize))},
		"would replace":                {"--profile", profile, "--plot", profile},
		"leave out --profile":          {"--model", decoderForAdvice, "--ops", "1"},
		"not both":                     {digits, "-k", "2", "--model", decoderForAdvice},
		"with -k":                      {digits},
		"cannot make 9999 clusters":    {digits, "-k", "9999"},
		"--clusters needs a data file": {"-k", "2"},
		"--texts must be at least 1":   {"--model", decoderForAdvice, "--texts", "0"},
		"cannot decode together":       {"--model", decoderForAdvice, "--texts", "33"},
		"with --model":                 {"--model", ""},
		"config.json":                  {"--model", t.TempDir()},
		"in the model's folder":        {"--model", filepath.Dir(profile), "--plot", profile},
		"empty.json: workload: the pr": {"--profile", file(t, "empty.json", "{}")},
	} {
		status, _, stderr := execute(t.Context(), append([]string{"advise"}, args...)...)
		assert.Equal(t, 1, status, want)
		assert.Contains(t, stderr, want)
	}
}
