package tests

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/cluster"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/models"
	"github.com/scoria-gpu/scoria/scoriatest"
)

func TestModelsAndKMeansProfileThemselvesWithoutAllocating(t *testing.T) {
	device := scoriatest.Open(t)

	const rows, columns, k = 4096, 32, 64
	shard, err := cluster.NewShard(device, cluster.DataOf(make([]float32, rows*columns), columns), k, cluster.ShardOptions{})
	require.NoError(t, err)
	defer func() { assert.NoError(t, shard.Close()) }()
	p, err := shard.Profile()
	require.NoError(t, err)
	assert.InEpsilon(t, 2*rows*columns*k, p.FLOPs(), 1e-9)
	assert.Greater(t, p.PeakMemoryMB*units.MiB, float64(4*rows*columns))

	encoder, err := models.OpenEncoder(t.Context(), device, "../models/testdata/encoder/bert", models.EncoderOptions{})
	require.NoError(t, err)
	defer func() { assert.NoError(t, encoder.Close()) }()
	const texts, tokens, layers, width, inner = 3, 20, 2, 32, 96
	p, err = encoder.Profile(models.Bucket{Texts: texts, Tokens: tokens})
	require.NoError(t, err)
	assert.InEpsilon(t, 2*texts*tokens*layers*width*(4*width+2*inner+2*tokens), p.FLOPs(), 1e-9)
	_, err = encoder.Profile(models.Bucket{Texts: 1, Tokens: 1000})
	assert.ErrorContains(t, err, "cannot be 1 of 1000")

	decoder, err := models.OpenDecoder(t.Context(), device, "../models/testdata/decoder/q8_0.gguf", models.DecoderOptions{})
	require.NoError(t, err)
	defer func() { assert.NoError(t, decoder.Close()) }()
	p, err = decoder.Profile()
	require.NoError(t, err)
	assert.InEpsilon(t, decoder.Info().WeightBytes+decoder.Info().CacheBytes, p.PeakMemoryMB*units.MiB, 0.2)

	assert.Zero(t, device.Memory().Stats().DriverAllocations)
}
