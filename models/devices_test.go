package models

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/models/internal/checkpoint"

	"github.com/scoria-gpu/scoria/internal/testing/share"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/models/internal/checkpointtest"
	"github.com/scoria-gpu/scoria/vk"
)

func TestEmbeddingOnSeveralDevices(t *testing.T) {
	share.To(t, share.LavapipeConda)
	pair, options := testrig.OpenPair(t), EncoderOptions{Buckets: []Bucket{{Texts: 1, Tokens: 8}}}
	var texts []string
	for i := range 40 {
		texts = append(texts, fmt.Sprint([]string{"the", "a", "at"}[i%3], " ", i))
	}
	embed := func(encoder *Encoder) []float32 {
		vectors, err := encoder.Embed(t.Context(), texts)
		require.NoError(t, err)
		return slices.Concat(vectors...)
	}
	alone, err := OpenEncoder(t.Context(), pair.Devices()[0], tinyBERT, options)
	require.NoError(t, err)
	options.Group = pair.Group
	shared, err := OpenEncoder(t.Context(), nil, tinyBERT, options)
	require.NoError(t, err)
	defer func() { assert.NoError(t, errors.Join(alone.Close(), shared.Close())) }()
	want := embed(alone)
	assert.Equal(t, alone.Info(), shared.Info())

	pair.Slow(0)
	assert.Less(t, distance(want, embed(shared)), tinyTolerance)
	assert.Positive(t, pair.Shares()[0].Fraction)
	assert.Greater(t, pair.Shares()[1].Fraction, 0.6, "the faster does more")
	assert.EqualValues(t, len(texts), shared.Counters().Replayed+shared.Counters().EagerUnseen)

	pair.Lose(1, 3)
	assert.Less(t, distance(want, embed(shared)), tinyTolerance)
	assert.True(t, pair.Shares()[1].Lost)
	assert.Less(t, distance(want, embed(shared)), tinyTolerance, "on the one that is left")
}

// deepLlama writes a random model whose layers are most of its bytes.
func deepLlama(t *testing.T, layers int) string {
	config := map[string]any{
		"model_type": "llama", "num_hidden_layers": layers, "hidden_size": 64, "intermediate_size": 2048, "vocab_size": 64,
		"num_attention_heads": 4, "num_key_value_heads": 2, "tie_word_embeddings": true,
	}
	files, random := llamaFiles{names: folderNames, llamaConfig: llamaConfig{width: 64, hidden: 2048, heads: 4, kvHeads: 2, headDim: 16}}, rand.New(rand.NewPCG(1, 2))
	shapes := map[string][]int{folderNames.embedding: {64, 64}, folderNames.norm: {64}}
	for i := range layers {
		for name, shape := range files.layerShapes() {
			shapes[folderNames.inLayer(i, name)] = shape
		}
	}
	var tensors []checkpointtest.Tensor
	for _, name := range slices.Sorted(maps.Keys(shapes)) {
		deviation := 1.0
		if shape := shapes[name]; len(shape) == 2 {
			deviation /= math.Sqrt(float64(shape[1]))
		}
		tensors = append(tensors, checkpointtest.Random(t, random, name, checkpoint.F32, float32(deviation), shapes[name]...))
	}
	return checkpointtest.WriteFolder(t, config, tensors)
}

func TestDecodingOnSeveralDevices(t *testing.T) {
	share.To(t, share.LavapipeConda)
	pair, model := testrig.OpenPair(t), deepLlama(t, 6)
	options := DecoderOptions{Context: 32, Chunk: 1}
	request := Request{PromptTokens: []int32{3, 9, 27}, MaxTokens: 8}
	alone := openTestDecoder(t, pair.Devices()[0], model, options)
	var want, got []float32
	tokens, weights := generate(t, alone, keepingLogits(request, &want)).Completions[0].Tokens, alone.Info().WeightBytes
	require.NoError(t, alone.Close())

	options.Group = pair.Group
	roomy := openTestDecoder(t, nil, model, options)
	assert.Empty(t, roomy.programs.before, "one device is enough, and faster")
	require.NoError(t, roomy.Close())

	// Each is over nine tenths full, and so past the point at which Adaptive starts to spill.
	budgets := []int64{weights * 18 / 25, weights * 9 / 25}
	for i, device := range pair.Devices() {
		require.NoError(t, device.Memory().SetBudget(t.Context(), budgets[i]))
	}
	d := openTestDecoder(t, nil, model, options)
	assert.Equal(t, tokens, generate(t, d, keepingLogits(request, &got)).Completions[0].Tokens)
	assert.Less(t, distance(want, got), tinyTolerance)
	assert.InDelta(t, 4.0/6, pair.Shares()[0].Fraction, 1e-9)

	moved := func() (bytes int64) {
		for _, device := range pair.Devices() {
			s := device.Memory().Stats()
			bytes += s.UploadedBytes + s.DownloadedBytes
		}
		return bytes
	}
	before := moved()
	assert.Equal(t, tokens, generate(t, d, request).Completions[0].Tokens)
	// A vector of 256 bytes leaves each device and enters the other, beside a few words that say where it goes.
	const runs, mostBytesInARun = 3 + 8 - 1, 4*256 + 256
	assert.LessOrEqual(t, moved()-before, int64(runs*mostBytesInARun))

	pair.Lose(1, 2)
	g, err := d.Generate(t.Context(), request)
	require.ErrorIs(t, err, vk.ErrDeviceLost)
	assert.ErrorContains(t, err, "on "+pair.Devices()[1].Info().Name)
	assert.Less(t, len(g.Completions[0].Tokens), len(tokens))
}

func TestLayersGoByTheBudgets(t *testing.T) {
	sizes := decoderSizes{ends: 20, layer: 10, work: 5}
	for name, c := range map[string]struct {
		rooms []int64
		want  []int
	}{
		"the first holds all":        {[]int64{200, 1000}, []int{10}},
		"the third is not needed":    {[]int64{100, 100, 100}, []int{4, 6}},
		"both are just enough":       {[]int64{55, 75}, []int{3, 7}},
		"all page":                   {[]int64{35, 35, 35}, []int{2, 4, 4}},
		"one has no room for layers": {[]int64{100, 6}, []int{10, 0}},
	} {
		assert.Equal(t, c.want, countLayers(c.rooms, 10, sizes), name)
	}
}
