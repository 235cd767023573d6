package workload_test

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/models"
	"github.com/scoria-gpu/scoria/workload"
)

// transformer is the size of a model with random f32 weights.
type transformer struct{ layers, width int }

const vocabulary, headWidth = 2048, 64

// write returns a Hugging Face folder with tensors of the given shapes.
func (m transformer) write(b *testing.B, architecture string, shapes map[string][]int) string {
	header, data := map[string]any{}, []byte{}
	for name, shape := range shapes {
		count := 1
		for _, n := range shape {
			count *= n
		}
		header[name] = map[string]any{"dtype": "F32", "shape": shape, "data_offsets": []int{len(data), len(data) + 4*count}}
		data = append(data, units.Cast[byte](noise(count, shape[len(shape)-1]))...)
	}
	directory, err := json.Marshal(header)
	require.NoError(b, err)
	config, err := json.Marshal(map[string]any{
		"model_type": architecture, "vocab_size": vocabulary, "max_position_embeddings": 512, "tie_word_embeddings": true,
		"num_hidden_layers": m.layers, "hidden_size": m.width, "intermediate_size": 4 * m.width, "num_attention_heads": m.width / headWidth,
	})
	require.NoError(b, err)
	tokenizer, err := os.ReadFile("../models/testdata/encoder/bert/tokenizer.json")
	require.NoError(b, err)
	folder := b.TempDir()
	for name, contents := range map[string][]byte{
		"config.json": config, "tokenizer.json": tokenizer,
		"model.safetensors": slices.Concat(binary.LittleEndian.AppendUint64(nil, uint64(len(directory))), directory, data),
	} {
		require.NoError(b, os.WriteFile(filepath.Join(folder, name), contents, 0o644))
	}
	return folder
}

// encoder embeds one batch of texts that fill it.
func encoder(m transformer, texts, tokens int) func(*testing.B) job {
	return func(b *testing.B) job {
		w := m.width
		shapes := map[string][]int{
			"embeddings.word_embeddings.weight": {vocabulary, w}, "embeddings.position_embeddings.weight": {512, w},
			"embeddings.token_type_embeddings.weight": {2, w}, "embeddings.LayerNorm.weight": {w}, "embeddings.LayerNorm.bias": {w},
		}
		for i := range m.layers {
			for name, shape := range map[string][]int{
				"attention.self.query": {w, w}, "attention.self.key": {w, w}, "attention.self.value": {w, w}, "attention.output.dense": {w, w},
				"attention.output.LayerNorm": {w}, "intermediate.dense": {4 * w, w}, "output.dense": {w, 4 * w}, "output.LayerNorm": {w},
			} {
				at := fmt.Sprintf("encoder.layer.%d.%s", i, name)
				shapes[at+".weight"], shapes[at+".bias"] = shape, shape[:1]
			}
		}
		folder, bucket := m.write(b, "bert", shapes), models.Bucket{Texts: texts, Tokens: tokens}
		batch := slices.Repeat([]string{strings.Repeat("a ", tokens-2)}, texts)
		return opened(b, func(device *scoria.Device) (*models.Encoder, error) {
			return models.OpenEncoder(b.Context(), device, folder, models.EncoderOptions{Buckets: []models.Bucket{bucket}})
		}, func(e *models.Encoder) (workload.Profile, error) { return e.Profile(bucket) }, func(e *models.Encoder) error {
			_, err := e.Embed(b.Context(), batch)
			return err
		})
	}
}

// decoder generates tokens after a prompt of one.
func decoder(m transformer, tokens int) func(*testing.B) job {
	return func(b *testing.B) job {
		w := m.width
		shapes := map[string][]int{"model.embed_tokens.weight": {vocabulary, w}, "model.norm.weight": {w}}
		for i := range m.layers {
			for name, shape := range map[string][]int{
				"self_attn.q_proj": {w, w}, "self_attn.k_proj": {w, w}, "self_attn.v_proj": {w, w}, "self_attn.o_proj": {w, w},
				"mlp.gate_proj": {4 * w, w}, "mlp.up_proj": {4 * w, w}, "mlp.down_proj": {w, 4 * w},
				"input_layernorm": {w}, "post_attention_layernorm": {w},
			} {
				shapes[fmt.Sprintf("model.layers.%d.%s.weight", i, name)] = shape
			}
		}
		folder := m.write(b, "llama", shapes)
		return opened(b, func(device *scoria.Device) (*models.Decoder, error) {
			return models.OpenDecoder(b.Context(), device, folder, models.DecoderOptions{Context: tokens + 1, Chunk: 1})
		}, func(d *models.Decoder) (workload.Profile, error) {
			p, err := d.Profile()
			p.OperationCount *= int64(tokens)
			return p, err
		}, func(d *models.Decoder) error {
			_, err := d.Generate(b.Context(), models.Request{PromptTokens: []int32{5}, MaxTokens: tokens, IgnoreModelEnd: true})
			return err
		})
	}
}
