package tests

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/cluster"
	"github.com/scoria-gpu/scoria/internal/testing/share"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/internal/timing/benchmark"
	"github.com/scoria-gpu/scoria/models"
	"github.com/scoria-gpu/scoria/ops"
	"github.com/scoria-gpu/scoria/scoriatest"
	"github.com/scoria-gpu/scoria/vk"
	"github.com/scoria-gpu/scoria/workload"
)

// wrongWords are zero, the float 1, NaN, and all ones.
var wrongWords = []uint32{0, 0x3f800000, 0x7fc00000, 0xffffffff}

func onWrongDevices(t *testing.T, test func(*testing.T, context.Context, *scoria.Device)) {
	for _, word := range wrongWords {
		t.Run(fmt.Sprintf("%#x", word), func(t *testing.T) { test(t, t.Context(), scoriatest.Open(t, testrig.Wrong(word))) })
	}
}

func TestASoundDevicePassesItsSelfTest(t *testing.T) {
	assert.NoError(t, scoriatest.Open(t).Runtime().SelfTest(t.Context()))
}

func TestApplicationsNameADeviceThatComputesWrongly(t *testing.T) {
	share.To(t, share.Lavapipe)
	onWrongDevices(t, func(t *testing.T, ctx context.Context, device *scoria.Device) {
		for _, a := range applications {
			open, err := a.open(ctx, device, 2)
			require.NoError(t, err, a.name)
			_, err = open.answer(ctx)
			assert.ErrorIs(t, err, vk.ErrWrongResults, a.name)
			assert.NoError(t, open.Close())
		}
	})
}

func TestEachCallOfClusterNamesADeviceThatComputesWrongly(t *testing.T) {
	onWrongDevices(t, func(t *testing.T, ctx context.Context, device *scoria.Device) {
		data, centroids := normalRows(3000), make([]float64, 2*applicationColumns)
		shard, err := cluster.NewShard(device, data, 2, cluster.ShardOptions{})
		require.NoError(t, err)
		_, err = shard.Pass(ctx, centroids)
		assert.ErrorIs(t, err, vk.ErrWrongResults)
		assert.ErrorIs(t, shard.Assign(ctx, centroids, func([]uint32) error { return nil }), vk.ErrWrongResults)
		assert.NoError(t, shard.Close())
		for _, metric := range []cluster.Metric{cluster.Euclidean, cluster.Manhattan, cluster.Cosine} {
			for _, k := range []int{1, 5, 3000} {
				_, err = cluster.Nearest(ctx, device, data, normalRows(3), k, metric)
				assert.ErrorIs(t, err, vk.ErrWrongResults, "%v, k %d", metric, k)
			}
			_, err = cluster.Pairwise(ctx, device, data, normalRows(3), metric)
			assert.ErrorIs(t, err, vk.ErrWrongResults, metric)
		}
	})
}

// The self-test cannot show that other kernels are right, so what the host would use as an index is checked as well.
func TestIndicesFromTheDeviceAreChecked(t *testing.T) {
	share.To(t, share.Lavapipe)
	for _, word := range []uint32{0x3f800000, 0x00ffffff} { // finite as floats, and too large as indices
		device := scoriatest.Open(t, testrig.WrongAfter(1, word))
		require.NoError(t, device.Runtime().SelfTest(t.Context()))
		for _, a := range applications {
			if a.name == "embed" { // it reads back no index
				continue
			}
			open, err := a.open(t.Context(), device, 2)
			require.NoError(t, err, a.name)
			_, err = open.answer(t.Context())
			assert.ErrorIs(t, err, vk.ErrWrongResults, a.name)
			assert.NoError(t, open.Close())
		}
		_, err := cluster.KMeans(t.Context(), device, normalRows(100), 1, cluster.KMeansOptions{})
		assert.ErrorIs(t, err, vk.ErrWrongResults)
	}
}

func TestADeviceThatComputesWronglyGetsNoFigure(t *testing.T) {
	share.To(t, share.Lavapipe)
	cases, err := benchmark.Select("transpose")
	require.NoError(t, err)
	onWrongDevices(t, func(t *testing.T, ctx context.Context, device *scoria.Device) {
		_, err := workload.CachedCeilings(ctx, device)
		assert.ErrorIs(t, err, vk.ErrWrongResults)
		_, err = benchmark.Model(ctx, device, "../models/testdata/decoder/llama", models.DecoderOptions{})
		assert.ErrorIs(t, err, vk.ErrWrongResults)
		_, err = benchmark.NewTuner(device).Tune(ctx, cases[0], ops.Families())
		assert.ErrorIs(t, err, vk.ErrWrongResults)
		assert.ErrorIs(t, cases[0].SelfTest(ctx, device), vk.ErrWrongResults)
	})
}
