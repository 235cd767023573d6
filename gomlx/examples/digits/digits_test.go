package main

import (
	"slices"
	"testing"
	"time"

	"github.com/gomlx/compute"
	_ "github.com/gomlx/compute/gobackend"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/gomlx"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/scoriatest"
)

func networkOn(t testing.TB, device *scoria.Device) (n *network, learned, heldOut []digit) {
	backend, err := compute.NewWithConfig("go")
	if device != nil {
		backend, err = gomlx.OnDevice(device)
	}
	require.NoError(t, err)
	t.Cleanup(backend.Finalize)
	n, err = newNetwork(backend)
	require.NoError(t, err)
	learned, heldOut, err = readDigits("../../../testdata/digits")
	require.NoError(t, err)
	return n, learned, heldOut
}

func learn(t testing.TB, n *network, all []digit) []float32 {
	losses, err := n.learn(all)
	require.NoError(t, err)
	return losses
}

func TestTraining(t *testing.T) {
	device := scoriatest.Open(t)
	n, learned, heldOut := networkOn(t, device)
	curve := learn(t, n, learned)

	before := device.Memory().Stats()
	learn(t, n, learned)
	assert.EqualValues(t, len(curve)*batchSize*4*(side*side+1), device.Memory().Stats().UploadedBytes-before.UploadedBytes, "a step uploads only its batch")

	for range epochs - 2 {
		learn(t, n, learned)
	}
	accuracy, err := n.accuracy(heldOut)
	require.NoError(t, err)
	t.Logf("the accuracy is %.4f, and the model and the optimiser have %d bytes", accuracy, n.store.ByteSize())
	assert.GreaterOrEqual(t, accuracy, float32(0.97))

	const budget = 384 << 10
	require.Less(t, int64(budget), n.store.ByteSize())
	device = scoriatest.Open(t, scoria.WithBudget(budget), scoria.WithStrategy(memory.Conservative))
	n, learned, _ = networkOn(t, device)
	assert.InEpsilonSlice(t, curve, learn(t, n, learned), 1e-3)
	assert.LessOrEqual(t, device.Memory().Stats().PeakDeviceBytes, int64(budget))
}

// BenchmarkStep takes turns with the pure-Go backend, and reports medians.
func BenchmarkStep(b *testing.B) {
	device, err := scoria.Open()
	require.NoError(b, err)
	b.Cleanup(func() { require.NoError(b, device.Close()) })
	ours, learned, _ := networkOn(b, device)
	theirs, _, _ := networkOn(b, nil)
	step := func(n *network) float64 {
		start := time.Now()
		learn(b, n, learned[:batchSize])
		return time.Since(start).Seconds() * 1e3
	}
	step(ours)
	step(theirs)
	var times, ratios []float64
	for b.Loop() {
		times = append(times, step(ours))
		ratios = append(ratios, step(theirs)/times[len(times)-1])
	}
	plans, err := gomlx.Plans(ours.backend)
	require.NoError(b, err)
	b.ReportMetric(slices.Sorted(slices.Values(times))[len(times)/2], "ms")
	b.ReportMetric(slices.Sorted(slices.Values(ratios))[len(times)/2], "pure-Go/ours")
	b.ReportMetric(float64(plans[len(plans)-1].Steps), "dispatches")
	b.ReportMetric(float64(plans[len(plans)-1].Barriers), "barriers")
	b.ReportMetric(float64(plans[len(plans)-1].Submissions), "submissions")
}
