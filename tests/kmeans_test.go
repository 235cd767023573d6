package tests

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/cluster"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/files/matrixfile"
	"github.com/scoria-gpu/scoria/internal/testing/share"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/scoriatest"
)

const digitsPath = "../testdata/digits/digits.csv"

// lloydCase is a run of scikit-learn, from testdata/kmeans_expected.py.
type lloydCase struct {
	InitRows      []int64 `json:"init_rows"`
	MaxIterations int     `json:"max_iterations"`
	Tolerance     float64
	Iterations    int
	Inertia       float64
	Counts        []int64
}

func lloydCases(t *testing.T) map[string]lloydCase {
	t.Helper()
	text, err := os.ReadFile("testdata/kmeans_expected.json")
	require.NoError(t, err)
	var file struct{ Cases map[string]lloydCase }
	require.NoError(t, json.Unmarshal(text, &file))
	return file.Cases
}

func openData(t *testing.T, path, tensor string) cluster.Data {
	t.Helper()
	matrix, err := matrixfile.Open(t.Context(), path, matrixfile.Options{Tensor: tensor})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, matrix.Close()) })
	return cluster.Data{Source: matrix, Rows: matrix.Rows(), Columns: matrix.Columns()}
}

// run requires scikit-learn's inertia and number of iterations.
func (c lloydCase) run(t *testing.T, device *scoria.Device, data cluster.Data, precision cluster.Precision) *cluster.Clustering {
	t.Helper()
	options := cluster.KMeansOptions{MaxIterations: c.MaxIterations, Tolerance: c.Tolerance, Precision: precision}
	row := make([]float32, data.Columns)
	for _, i := range c.InitRows {
		_, err := data.Source.ReadAt(units.Cast[byte](row), 4*i*int64(data.Columns))
		require.NoError(t, err)
		for _, v := range row {
			options.Init = append(options.Init, float64(v))
		}
	}
	result, err := cluster.KMeans(t.Context(), device, data, len(c.InitRows), options)
	require.NoError(t, err)
	t.Logf("inertia %.9g, off by %.1e", result.Inertia, result.Inertia/c.Inertia-1)
	assert.InEpsilon(t, c.Inertia, result.Inertia, 1e-4)
	assert.Equal(t, c.Iterations, result.Iterations)
	return result
}

func TestKMeansMatchesScikitLearnOnTheDigits(t *testing.T) {
	device, data := scoriatest.Open(t), openData(t, digitsPath, "")
	for name, c := range lloydCases(t) {
		if strings.HasPrefix(name, "digits") {
			t.Run(name, func(t *testing.T) {
				assert.ElementsMatch(t, c.Counts, c.run(t, device, data, cluster.F32).Counts)
			})
		}
	}
}

func gpt2Embeddings(t *testing.T) (cluster.Data, lloydCase) {
	t.Helper()
	path := os.Getenv("SCORIA_TEST_GPT2")
	if path == "" {
		t.Skip("needs a download: run `make test-real`")
	}
	data := openData(t, path, "wte.weight")
	require.Equal(t, [2]int64{50257, 768}, [2]int64{data.Rows, int64(data.Columns)})
	return data, lloydCases(t)["gpt2"]
}

func TestKMeansMatchesScikitLearnOnGPT2(t *testing.T) {
	const budget = 32 * units.MiB
	data, c := gpt2Embeddings(t)
	for _, strategy := range []memory.Strategy{memory.Adaptive, memory.Conservative, memory.Streaming(4 * units.MiB)} {
		t.Run(strategy.String(), func(t *testing.T) {
			device := scoriatest.Open(t, scoria.WithStrategy(strategy), scoria.WithBudget(budget))
			c.run(t, device, data, cluster.F32)
			assert.LessOrEqual(t, device.Memory().Stats().PeakDeviceBytes, int64(budget))
		})
	}
	for _, strategy := range []memory.Strategy{memory.Aggressive, memory.Unified, memory.Pool(192 * units.MiB)} {
		t.Run(strategy.String(), func(t *testing.T) { c.run(t, scoriatest.Open(t, scoria.WithStrategy(strategy)), data, cluster.F32) })
	}
	t.Run("f16", func(t *testing.T) { c.run(t, scoriatest.Open(t, scoria.WithBudget(budget)), data, cluster.F16) })
}

func TestMainJobKMeans(t *testing.T) {
	card := testrig.OpenCard(t, scoria.WithBudget(32*units.MiB))
	data, c := gpt2Embeddings(t)
	t.Run("f32", func(t *testing.T) { c.run(t, card.Device, data, cluster.F32) })
	t.Run("f16", func(t *testing.T) { c.run(t, card.Device, data, cluster.F16) })
	card.RanOnMatrices("kmeans_assign")
}

func TestKMeansShowsEachStrategy(t *testing.T) {
	share.To(t, share.Lavapipe)
	data, c := openData(t, digitsPath, ""), lloydCases(t)["digits, loose tolerance"]
	dataBytes, passes := 4*data.Rows*int64(data.Columns), int64(c.Iterations+1)
	streaming, pool := memory.Streaming(32*units.KiB), memory.Pool(2*units.MiB)
	for _, layout := range []scoriatest.Layout{scoriatest.Native, scoriatest.NVIDIA} {
		t.Run(string(layout), func(t *testing.T) {
			stats := map[memory.Strategy]memory.Stats{}
			var allocationsAtOpen int64
			for _, strategy := range []memory.Strategy{memory.Conservative, memory.Aggressive, memory.Adaptive, streaming, memory.Unified, pool} {
				device := scoriatest.Open(t, scoriatest.Simulate(t, layout), scoria.WithStrategy(strategy))
				allocationsAtOpen = device.Memory().Stats().DriverAllocations
				assert.Equal(t, c.Counts, c.run(t, device, data, cluster.F32).Counts)
				stats[strategy] = device.Memory().Stats()
			}
			moved := func(s memory.Stats) int64 { return s.UploadedBytes + s.DownloadedBytes }
			for strategy, s := range stats {
				assert.GreaterOrEqual(t, moved(stats[memory.Conservative]), moved(s), "Conservative moves the most")
				assert.GreaterOrEqual(t, stats[memory.Aggressive].PeakDeviceBytes, s.PeakDeviceBytes, "Aggressive has the largest blocks")
				assert.Equal(t, strategy == memory.Unified, s.StagedBytes == 0, "only Unified stages nothing: %v", strategy)
				if strategy == memory.Conservative || strategy == streaming {
					assert.GreaterOrEqual(t, s.UploadedBytes, passes*dataBytes, "%v keeps no data", strategy)
				} else {
					assert.Less(t, s.UploadedBytes, 2*dataBytes, "%v uploads the data once", strategy)
				}
			}
			assert.Less(t, stats[memory.Conservative].PeakDeviceBytes, dataBytes*5/4)
			assert.Less(t, stats[streaming].PeakDeviceBytes, dataBytes/2)
			assert.Equal(t, moved(stats[memory.Aggressive]), moved(stats[memory.Adaptive]))
			assert.Equal(t, pool.Size(), stats[pool].PeakDeviceBytes)
			assert.Equal(t, allocationsAtOpen, stats[pool].DriverAllocations)
		})
	}
}

func TestKMeansKeepsWhatFitsAndSurvivesAHalvedBudget(t *testing.T) {
	share.To(t, share.LavapipeConda)
	data, c := openData(t, digitsPath, ""), lloydCases(t)["digits"]
	dataBytes, passes := 4*data.Rows*int64(data.Columns), int64(c.Iterations)
	budget := dataBytes * 3 / 4
	device := scoriatest.Open(t, scoriatest.Simulate(t, scoriatest.NVIDIA), scoria.WithBudget(budget))
	c.run(t, device, data, cluster.F32)
	stats := device.Memory().Stats()
	assert.LessOrEqual(t, stats.PeakDeviceBytes, budget)
	assert.Less(t, stats.UploadedBytes, passes*dataBytes*3/4, "a part stays resident")

	options := cluster.KMeansOptions{Seed: 1, MaxIterations: 4}
	want, err := cluster.KMeans(t.Context(), device, data, 10, options)
	require.NoError(t, err)
	options.Progress = func(p cluster.Progress) {
		if p.Stage == cluster.Iterating && p.Rows > data.Rows/2 && budget > 60*units.KiB {
			budget /= 2
			require.NoError(t, device.Memory().SetBudget(t.Context(), budget))
		}
		assert.LessOrEqual(t, device.Memory().Stats().ReservedBytes, budget)
	}
	got, err := cluster.KMeans(t.Context(), device, data, 10, options)
	require.NoError(t, err)
	assert.Less(t, budget, dataBytes/10)
	assert.Equal(t, want.Counts, got.Counts)
	assert.InDeltaSlice(t, want.Centroids, got.Centroids, 1e-5)
}
