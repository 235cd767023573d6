package workload

import (
	"encoding/json"
	"encoding/xml"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/testing/seed"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/scoriatest"
)

// These are made up, in round numbers.
var (
	card = Ceilings{
		Bandwidth: 1e12, F32: 4e13, F16: 16e13, Product: 2e13, Upload: 25e9, Download: 25e9, OrdinaryUpload: 1e10,
		Submit: 2e-5, Barrier: 2e-6, CPUF32: 1e11, CPUBandwidth: 5e10,
	}
	chip = Ceilings{
		Bandwidth: 6e10, F32: 2e12, F16: 2e12, Product: 1e12, Upload: 3e10, Download: 3e10, OrdinaryUpload: 1e10,
		Submit: 1e-4, Barrier: 5e-6, CPUF32: 1e11, CPUBandwidth: 5e10,
	}
	oneGiB = Budget{Bytes: units.GiB}
)

func advise(t *testing.T, p Profile, c Ceilings, b Budget) Advice {
	t.Helper()
	a, err := Advise(p, c, b)
	require.NoError(t, err)
	return a
}

func TestAdvice(t *testing.T) {
	for name, c := range map[string]struct {
		profile  Profile
		ceilings Ceilings
		strategy memory.Strategy
		bound    Bound
		seconds  float64
		says     string
	}{
		"tiny chain":        {Profile{1000, 100, 1, 0.1}, card, memory.Pool(64 * units.MiB), Launches, 2.019e-3, "The CPU wins"},
		"product":           {Profile{1, 1e7, 120, 500}, card, memory.Adaptive, Compute, 3.14e-3, "Use f16"},
		"product on a chip": {Profile{1, 1e7, 120, 500}, chip, memory.Adaptive, Compute, 62.1e-3, "Keep f32"},
		"one sum":           {Profile{1, 1e7, 120, 0}, card, memory.Adaptive, Bandwidth, 0.14e-3, "unless it serves 6 runs"},
		"one sum on a chip": {Profile{1, 1e7, 120, 0}, chip, memory.Unified, Bandwidth, 2.1e-3, "spares a costly copy"},
		"nearly full":       {Profile{100, 1e7, 900, 0}, card, memory.Aggressive, Bandwidth, 12.22e-3, "from the first run"},
		"twice the budget":  {Profile{100, 2e6, 2048, 0.5}, card, memory.Adaptive, Link, 0.1342, "Q4_K"},
		"far over":          {Profile{100, 1e8, 102400, 0.5}, card, memory.Streaming(64 * units.MiB), Link, 10.74, "does not fit"},
		"link is hidden":    {Profile{10, 2e7, 2048, 5000}, card, memory.Streaming(64 * units.MiB), Compute, 0.6024, "next to no time"},
	} {
		t.Run(name, func(t *testing.T) {
			a := advise(t, c.profile, c.ceilings, oneGiB)
			assert.Equal(t, c.strategy, a.Strategy)
			assert.Equal(t, c.bound, a.Bound)
			assert.InEpsilon(t, c.seconds, a.PredictedSeconds, 0.002)
			assert.Contains(t, strings.Join(a.Reasons, " "), c.says)
			assert.Equal(t, c.bound == Launches, a.Preparation == pipeline.Startup)
			assert.Equal(t, c.profile.PeakMemoryMB < 1024, a.Fits)
			assert.Equal(t, c.bound == Bandwidth || c.bound == Link, a.Quantize)
		})
	}
}

func TestAdviceOnBatches(t *testing.T) {
	p := Profile{1000, 100, 1, 0.1}
	assert.Nil(t, advise(t, p, card, oneGiB).BatchSize)
	a := advise(t, p, card, Budget{Bytes: units.GiB, SampleBytes: units.MiB})
	assert.EqualValues(t, 512, *a.BatchSize)
	assert.Equal(t, memory.Pool(640*units.MiB), a.Strategy, "the pool must hold the batch")

	a = advise(t, p, card, Budget{Bytes: units.GiB, SampleBytes: units.GiB})
	assert.Nil(t, a.BatchSize)
	assert.Equal(t, memory.Streaming(64*units.MiB), a.Strategy)
	assert.Contains(t, a.Reasons[0], "no sample fits")

	a = advise(t, p, card, Budget{Bytes: math.MaxInt64, SampleBytes: math.MaxInt64 / 5 * 4})
	assert.Equal(t, memory.Streaming(64*units.MiB), a.Strategy, "the size of a pool must not overflow")
}

func TestAdviseRefuses(t *testing.T) {
	_, err := Advise(Profile{OperationCount: -1}, card, oneGiB)
	assert.ErrorContains(t, err, "operation_count")
	_, err = Advise(Profile{}, Ceilings{}, oneGiB)
	assert.ErrorContains(t, err, "a ceiling is 0")
	slow := card
	slow.Product = math.SmallestNonzeroFloat64
	_, err = Advise(Profile{1, 1, 1, 1}, slow, oneGiB)
	assert.ErrorContains(t, err, "a ceiling is 5e-324")
	_, err = Advise(Profile{}, card, Budget{})
	assert.ErrorContains(t, err, "budget")
	_, err = Advise(Profile{}, card, Budget{Bytes: 1, SampleBytes: -1})
	assert.ErrorContains(t, err, "sample")
}

func TestAnyValidProfileGetsSoundAdviceAndAPlot(t *testing.T) {
	seed.Rapid(t)
	rapid.Check(t, func(t *rapid.T) {
		magnitude := func(name string, most int) int64 { return int64(1) << rapid.IntRange(0, most).Draw(t, name) >> 1 }
		p := Profile{magnitude("operations", 24), magnitude("size", 34), float64(magnitude("peak", 62)) / units.MiB, float64(magnitude("intensity", 30)) / 1024}
		c, b := rapid.SampledFrom([]Ceilings{card, chip}).Draw(t, "ceilings"), Budget{Bytes: 1 + magnitude("budget", 62), SampleBytes: magnitude("sample", 62)}
		a, err := Advise(p, c, b)
		require.NoError(t, err)
		text, err := json.Marshal(a) // which refuses what is not finite, and a strategy without its size
		require.NoError(t, err)
		require.NotRegexp(t, `NaN|Inf|%!|-\d+ B`, string(text))
		require.LessOrEqual(t, a.Strategy.Size(), b.Bytes)
		if p.peakBytes() > b.Bytes {
			require.Contains(t, []memory.Strategy{memory.Adaptive, memory.Streaming(a.Strategy.Size())}, a.Strategy)
		}

		picture, err := Roofline("<a & b>\x1b\xff", p, c, b)
		require.NoError(t, err)
		require.NotRegexp(t, `NaN|Inf|%!`, string(picture))
		var svg struct {
			Circle struct {
				X float64 `xml:"cx,attr"`
				Y float64 `xml:"cy,attr"`
			} `xml:"circle"`
		}
		require.NoError(t, xml.Unmarshal(picture, &svg))
		require.Less(t, math.Abs(svg.Circle.X-(chartLeft+chartRight)/2), float64(chartRight-chartLeft)/2)
		require.Less(t, math.Abs(svg.Circle.Y-(chartTop+chartBottom)/2), float64(chartBottom-chartTop)/2)
	})
}

func TestAdviceOpensADevice(t *testing.T) {
	const budget = 16 * units.MiB
	for _, p := range []Profile{{1000, 100, 1, 0.1}, {100, 1e7, 4, 500}} {
		a := advise(t, p, card, Budget{Bytes: budget})
		m := scoriatest.Open(t, a.Options()...).Memory()
		assert.Equal(t, a.Strategy, m.Strategy())
		assert.EqualValues(t, budget, m.Stats().Budget)
		assert.GreaterOrEqual(t, m.Stats().ReservedBytes, p.peakBytes())
	}
}
