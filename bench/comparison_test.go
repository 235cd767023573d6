package main

import (
	"encoding/xml"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/timing/benchmark"
	"github.com/scoria-gpu/scoria/vk"
)

func problemOf(t *testing.T, name string) benchmark.Problem {
	cases, err := benchmark.Select(name)
	require.NoError(t, err)
	return cases[0].Problem()
}

func TestBarsAndTitlesNameRealCases(t *testing.T) {
	for name := range gpuBars {
		assert.Equal(t, name, problemOf(t, name).Name)
	}
	for name := range titles {
		assert.Equal(t, name, problemOf(t, name).Name)
	}
}

func TestGGMLRunsAtTheSamePrecision(t *testing.T) {
	for name, want := range map[string][]string{
		"gemm-f16": {"default", "KHR"}, "gemm-f32": {"f32"}, "add": {"default"},
		"conv-f16": {"default", "KHR", "im2col"}, "conv-f32": {"f32", "f32 im2col"},
		"matvec-q4_0": {"unrounded vector"}, "matvec-q4_0-int8": {"default", "unrounded vector"},
	} {
		var got []string
		for _, path := range ggmlPaths {
			if path.takes(&row{Result: benchmark.Result{Problem: problemOf(t, name)}}) {
				got = append(got, path.name)
			}
		}
		assert.Equal(t, want, got, name)
	}
}

func TestTheBestTimesAreHeldToTheBars(t *testing.T) {
	c := comparison{Device: vk.Info{Name: "A <card>", Type: vk.Discrete}}
	add := func(name string, seconds float64) *row {
		return c.add(benchmark.Result{Problem: problemOf(t, name), Seconds: seconds, Bound: benchmark.Compute, Rate: 1e12 / seconds, Share: 0.5 / seconds})
	}
	rows := []*row{add("gemm-f16", 2), add("gemm-f32", 1)}
	add("gemm-f16", 1)
	add("gemm-f16", 3)
	assert.Equal(t, "gemm-f16 matmul f16 f16 0.5 0.01 9 1 k=4096 m=4096 n=4096\n", problemLines(c.Device, rows[:1]))
	assert.Equal(t, "Vulkan0", keepTimes([]byte("Vulkan0\ngemm-f16 1.2\n"), rows, ggml))
	keepTimes([]byte("Vulkan0\ngemm-f16 1.3\n"), rows, ggml, ggmlKHR)

	var table strings.Builder
	require.NoError(t, c.writeTable(&table))
	assert.Regexp(t, `1 TFLOP/s +0.50 +1.20 +1.30 +- +1.15 × ggml: met; 1.4 × ggml KHR: MISSED`, table.String())
	assert.Contains(t, table.String(), "1 met, 1 missed, 1 not measured")

	var chart struct {
		Boxes []struct {
			Width int `xml:"width,attr"`
		} `xml:"rect"`
	}
	require.NoError(t, xml.Unmarshal([]byte(c.chart()), &chart))
	bars := chart.Boxes[3:] // after the background and the legend
	require.Len(t, bars, 2)
	assert.InDelta(t, 1.2, float64(bars[0].Width)/float64(bars[1].Width), 0.01)
}
