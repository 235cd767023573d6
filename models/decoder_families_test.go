package models

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/testing/share"
	"github.com/scoria-gpu/scoria/models/internal/checkpoint"
	"github.com/scoria-gpu/scoria/models/internal/checkpointtest"
	"github.com/scoria-gpu/scoria/scoriatest"
)

const families = decoderData + "/families/"

// asGGUF writes a Qwen as its converter does, which renames the tensors and reorders nothing.
func asGGUF(t *testing.T, family string, headDim int) string {
	_, tensors := readLlama(t, families+family)
	from, to := folderNames, ggufNames
	names := strings.NewReplacer(from.embedding, to.embedding, from.norm, to.norm, from.head, to.head, from.layerPrefix, to.layerPrefix,
		from.attentionNorm, to.attentionNorm, from.query, to.query, from.key, to.key, from.value, to.value, from.project, to.project,
		from.queryNorm, to.queryNorm, from.keyNorm, to.keyNorm, from.feedNorm, to.feedNorm, from.gate, to.gate, from.up, to.up, from.down, to.down)
	for i := range tensors {
		tensors[i].Name = names.Replace(tensors[i].Name)
	}
	metadata := map[string]any{"general.architecture": family}
	for key, value := range map[string]any{
		"block_count": 1, "context_length": 128, "embedding_length": 64, "feed_forward_length": 96, "attention.head_count": 4,
		"attention.head_count_kv": 2, "attention.key_length": headDim, "attention.layer_norm_rms_epsilon": float32(1e-3),
	} {
		metadata[family+"."+key] = value
	}
	return checkpointtest.WriteGGUF(t, metadata, tensors...)
}

func TestFamiliesEqualTransformers(t *testing.T) {
	share.To(t, share.Lavapipe)
	device, cases := scoriatest.Open(t), readExpected[map[string]greedyCase](t, "families/transformers.json")
	for name, model := range map[string]string{
		"qwen2": families + "qwen2", "qwen3": families + "qwen3", "mistral": families + "mistral", "biased": families + "biased",
		"qwen2 in GGUF": asGGUF(t, "qwen2", 16), "qwen3 in GGUF": asGGUF(t, "qwen3", 8),
	} {
		t.Run(name, func(t *testing.T) {
			want := cases[strings.TrimSuffix(name, " in GGUF")]
			require.NotEmpty(t, want.LastLogits)
			assert.Less(t, assertGreedy(t, openTestDecoder(t, device, model, DecoderOptions{Chunk: 2}), want), tinyTolerance)
		})
	}
	t.Run("the context ends where a window would slide", func(t *testing.T) {
		d := openTestDecoder(t, device, families+"mistral", DecoderOptions{Context: 100})
		assert.Equal(t, 12, d.Info().Context)
		_, err := d.Generate(t.Context(), Request{PromptTokens: []int32{1}, MaxTokens: 12})
		assert.ErrorContains(t, err, "sliding_window is 12")
	})
}

func TestAbsentKeysHaveTheDefaultsOfTheirFamily(t *testing.T) {
	for keys, want := range map[string][3]int{
		`"model_type": "llama", "sliding_window": 9`:                                   {64, 2, 0},
		`"model_type": "mistral"`:                                                      {8, 2, 4096},
		`"model_type": "mistral", "sliding_window": null, "num_key_value_heads": null`: {64, 2, 0},
		`"model_type": "qwen2", "sliding_window": 9`:                                   {32, 2, 0},
		`"model_type": "qwen3", "use_sliding_window": true`:                            {32, 128, 4096},
	} {
		c, err := readFolderConfig("", []byte(`{"num_hidden_layers": 1, "vocab_size": 9, "hidden_size": 128, "intermediate_size": 8, "num_attention_heads": 64, `+keys+`}`))
		require.NoError(t, err, keys)
		assert.Equal(t, want, [3]int{c.kvHeads, c.headDim, c.window}, keys)
	}
}

func TestAHeadIsTiedOnlyIfThatChangesNothing(t *testing.T) {
	share.To(t, share.Lavapipe)
	device, tied := scoriatest.Open(t), map[string]any{"tie_word_embeddings": true}
	_, tensors := readLlama(t, tinyLlama)
	twin := tensors[slices.IndexFunc(tensors, func(t checkpointtest.Tensor) bool { return t.Name == folderNames.embedding })]
	twin.Name = folderNames.head
	own := openTestDecoder(t, device, rewriteLlama(t, tied, nil), DecoderOptions{Chunk: 1})
	assert.Less(t, assertGreedy(t, own, tinyCases(t, "untied")[1]), tinyTolerance)
	for name, folder := range map[string]string{
		"two that are equal": rewriteLlama(t, tied, map[string]checkpoint.Type{folderNames.head: ""}, twin),
		"only the head":      rewriteLlama(t, tied, map[string]checkpoint.Type{folderNames.embedding: ""}),
	} {
		assert.Equal(t, own.Info().WeightBytes-int64(len(twin.Data)), openTestDecoder(t, device, folder, DecoderOptions{}).Info().WeightBytes, name)
	}
}
