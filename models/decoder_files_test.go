package models

import (
	"encoding/json"
	"io"
	"maps"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/models/internal/checkpoint"
	"github.com/scoria-gpu/scoria/models/internal/checkpointtest"
	"github.com/scoria-gpu/scoria/scoriatest"
)

// readLlama returns the files of a model, closed, and its tensors.
func readLlama(t *testing.T, path string) (files *checkpoint.Checkpoint, tensors []checkpointtest.Tensor) {
	files, err := checkpoint.Open(path)
	require.NoError(t, err)
	for _, name := range files.Names() {
		tensor, err := files.Tensor(name)
		require.NoError(t, err)
		data, err := io.ReadAll(tensor.Data)
		require.NoError(t, err)
		tensors = append(tensors, checkpointtest.Tensor{Name: name, Type: tensor.Type, Shape: tensor.Shape, Data: data})
	}
	require.NoError(t, files.Close())
	return files, tensors
}

// changeKeys sets keys, and removes those that are set to nil.
func changeKeys(keys, changes map[string]any) map[string]any {
	maps.Copy(keys, changes)
	maps.DeleteFunc(keys, func(_ string, value any) bool { return value == nil })
	return keys
}

// rewriteLlama copies the tiny folder without its tokenizer. Some tensors get another float type, or with none are left out.
func rewriteLlama(t *testing.T, changes map[string]any, types map[string]checkpoint.Type, more ...checkpointtest.Tensor) string {
	files, tensors := readLlama(t, tinyLlama)
	var config map[string]any
	require.NoError(t, json.Unmarshal(files.Config, &config))
	for _, tensor := range tensors {
		if kind, changed := types[tensor.Name]; !changed {
			more = append(more, tensor)
		} else if kind != "" {
			var values []float32
			for _, half := range units.Cast[uint16](tensor.Data) {
				values = append(values, math.Float32frombits(uint32(half)<<16))
			}
			more = append(more, checkpointtest.Floats(t, tensor.Name, kind, values, tensor.Shape...))
		}
	}
	return checkpointtest.WriteFolder(t, changeKeys(config, changes), more)
}

// rewriteGGUF copies a tiny file, in which the given tensors replace those of their names.
func rewriteGGUF(t *testing.T, changes map[string]any, replacements ...checkpointtest.Tensor) string {
	files, tensors := readLlama(t, filepath.Join(decoderData, "q4_0.gguf"))
	for i := range tensors {
		for _, replacement := range replacements {
			if replacement.Name == tensors[i].Name {
				tensors[i] = replacement
			}
		}
	}
	return checkpointtest.WriteGGUF(t, changeKeys(files.Metadata, changes), tensors...)
}

func TestOpenDecoderNamesWhatIsWrong(t *testing.T) {
	type keys = map[string]any
	folder := func(key string, value any) string { return rewriteLlama(t, keys{key: value}, nil) }
	gguf := func(key string, value any) string { return rewriteGGUF(t, keys{key: value}) }
	zeros := func(name string, kind checkpoint.Type, bytes int, shape ...int) checkpointtest.Tensor {
		return checkpointtest.Tensor{Name: name, Type: kind, Shape: shape, Data: make([]byte, bytes)}
	}
	short := rewriteGGUF(t, nil)
	require.NoError(t, os.Truncate(short, 100_000))

	device := scoriatest.Open(t)
	for want, path := range map[string]string{
		`model_type is "gpt2"`:                                 rewriteLlama(t, keys{"model_type": "gpt2", "hidden_size": "wide"}, nil),
		`hidden_size of type int64`:                            folder("hidden_size", "wide"),
		`hidden_act is "gelu"`:                                 folder("hidden_act", "gelu"),
		`num_attention_heads is 0`:                             folder("num_attention_heads", 0),
		`vocab_size is 1099511627776`:                          folder("vocab_size", int64(1<<40)),
		`head_dim is 1000000, and must be from 1`:              folder("head_dim", 1e6),
		`settings call for [4000000 64]`:                       folder("vocab_size", 4e6),
		`has no tensor "model.layers.2.`:                       folder("num_hidden_layers", 4e6),
		`no place in a Llama of 1 layers`:                      folder("num_hidden_layers", 1),
		`4 heads cannot share 3`:                               folder("num_key_value_heads", 3),
		`rms_norm_eps is -1`:                                   folder("rms_norm_eps", -1),
		`eos_token_id of type int32`:                           folder("eos_token_id", "end"),
		`the rope scaling "yarn"`:                              folder("rope_parameters", keys{"rope_type": "yarn"}),
		`high_freq_factor less low_freq_factor`:                folder("rope_scaling", keys{"rope_type": "llama3", "factor": 8}),
		`has no tensor "lm_head.weight"`:                       rewriteLlama(t, nil, map[string]checkpoint.Type{"lm_head.weight": ""}),
		`tensor "lm_head.bias" has no place`:                   rewriteLlama(t, nil, nil, zeros("lm_head.bias", checkpoint.F32, 4, 1)),
		`general.architecture is "gemma"`:                      gguf("general.architecture", "gemma"),
		`mlp_bias is true`:                                     folder("mlp_bias", true),
		`is_causal is false`:                                   folder("is_causal", false),
		`quantization_config is not`:                           folder("quantization_config", keys{"bits": 4}),
		`partial_rotary_factor is 0.5`:                         folder("rope_parameters", keys{"partial_rotary_factor": 0.5}),
		`has no tensor "model.layers.0.self_attn.k_proj.bias"`: folder("model_type", "qwen2"),
		`q_norm.weight" has no place`:                          rewriteLlama(t, nil, nil, zeros("model.layers.0.self_attn.q_norm.weight", checkpoint.F32, 64, 16)),
		`a mixture of experts`:                                 gguf("llama.expert_count", 8),
		`metadata has no llama.block_count`:                    gguf("llama.block_count", nil),
		`llama.embedding_length is of type string`:             gguf("llama.embedding_length", "wide"),
		`llama.context_length is -1`:                           gguf("llama.context_length", int64(-1)),
		`llama.rope.dimension_count is 18`:                     gguf("llama.rope.dimension_count", 18),
		`llama.rope.freq_base is NaN`:                          gguf("llama.rope.freq_base", math.NaN()),
		`"rope_freqs.weight" must be 4 values`:                 gguf("llama.rope.dimension_count", 8),
		`a value of rope_freqs.weight is 0`:                    rewriteGGUF(t, nil, zeros("rope_freqs.weight", checkpoint.F32, 32, 8)),
		`"blk.1.ffn_up.weight" has the unsupported`:            rewriteGGUF(t, nil, zeros("blk.1.ffn_up.weight", "IQ4_NL", 96*2*18, 96, 64)),
		`it is cut short`:                                      short,
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := OpenDecoder(t.Context(), device, path, DecoderOptions{})
		runtime.ReadMemStats(&after)
		assert.ErrorContains(t, err, want)
		assert.ErrorContains(t, err, path, want)
		assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(4*units.MiB), want)
	}
	for want, o := range map[string]DecoderOptions{
		"context of -1": {Context: -1}, "chunk of -1": {Chunk: -1}, "33 sequences": {Sequences: 33}, "no Precision(3)": {Precision: 3},
	} {
		_, err := OpenDecoder(t.Context(), device, tinyLlama, o)
		assert.ErrorContains(t, err, want)
	}

	t.Run("no tokenizer and a vast context are not wrong", func(t *testing.T) {
		d := openTestDecoder(t, device, rewriteGGUF(t, keys{"tokenizer.ggml.model": "none", "llama.context_length": 1 << 29}), DecoderOptions{})
		assert.Equal(t, defaultContext, d.Info().Context)
		_, err := d.Tokenize("a")
		assert.ErrorContains(t, err, "has no tokenizer, so it takes only token ids")
	})
}
