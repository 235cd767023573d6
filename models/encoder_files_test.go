package models

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/models/internal/checkpoint"
	"github.com/scoria-gpu/scoria/models/internal/checkpointtest"
	"github.com/scoria-gpu/scoria/scoriatest"
)

func copyEncoder(t *testing.T, model string) string {
	t.Helper()
	folder := t.TempDir()
	require.NoError(t, os.CopyFS(folder, os.DirFS(filepath.Join(encoderData, model))))
	return folder
}

// rewriteTensors returns a copy of the tiny BERT in which each tensor has been changed.
func rewriteTensors(t *testing.T, change func(name *string, data []byte)) string {
	t.Helper()
	files, err := checkpoint.Open(tinyBERT)
	require.NoError(t, err)
	var tensors []checkpointtest.Tensor
	for _, name := range files.Names() {
		tensor, err := files.Tensor(name)
		require.NoError(t, err)
		data, err := io.ReadAll(tensor.Data)
		require.NoError(t, err)
		change(&name, data)
		tensors = append(tensors, checkpointtest.Tensor{Name: name, Type: tensor.Type, Shape: tensor.Shape, Data: data})
	}
	require.NoError(t, files.Close())
	folder := copyEncoder(t, "bert")
	require.NoError(t, os.WriteFile(filepath.Join(folder, checkpoint.WeightsFile), checkpointtest.Safetensors(t, tensors...), 0o644))
	return folder
}

func withOldNames(t *testing.T) string {
	rename := strings.NewReplacer("LayerNorm.weight", "LayerNorm.gamma", "LayerNorm.bias", "LayerNorm.beta")
	return rewriteTensors(t, func(name *string, _ []byte) { *name = "bert." + rename.Replace(*name) })
}

// fileEdit changes a file of a tiny model so that opening it fails.
type fileEdit struct{ file, from, to, want string }

// apply returns a copy of the model's folder.
func (e fileEdit) apply(t *testing.T) string {
	t.Helper()
	model, name, _ := strings.Cut(e.file, "/")
	folder := copyEncoder(t, model)
	text, err := os.ReadFile(filepath.Join(folder, name))
	require.NoError(t, err)
	require.Contains(t, string(text), e.from)
	require.NoError(t, os.WriteFile(filepath.Join(folder, name), []byte(strings.Replace(string(text), e.from, e.to, 1)), 0o644))
	return folder
}

func TestDenseModulesNameWhatIsWrong(t *testing.T) {
	modules := []sentenceModule{{"1_Pooling", "sentence_transformers.models.Pooling"}, {"2_Dense", "sentence_transformers.models.Dense"}}
	for _, c := range []fileEdit{
		{"dense/2_Dense/config.json", "{", `{"use_residual": true,`, "use_residual is not supported"},
		{"dense/2_Dense/config.json", "{", `{"module_input_name": "token_embeddings",`, `module_input_name ("token_embeddings")`},
		{"dense/2_Dense/config.json", "{", `{"activation_function": "torch.nn.Mish",`, `"torch.nn.Mish" is not supported`},
		{"dense/2_Dense/config.json", "32", "31", "in_features (31) must be 32"},
	} {
		folder := c.apply(t)
		require.NoError(t, os.CopyFS(folder, os.DirFS(tinyBERT)))
		assert.ErrorContains(t, errorOf(readModules(folder, modules, 32)), c.want)
	}
}

// The device's leak check shows that a failed opening frees what it had loaded.
func TestOpenEncoderNamesWhatIsWrong(t *testing.T) {
	device := scoriatest.Open(t)
	for _, c := range []fileEdit{
		{"bert/config.json", `"bert"`, `"mpnet", "hidden_size": [1]`, `config.json: the architecture "mpnet" is not supported`},
		{"bert/config.json", `"gelu"`, `"mish"`, `the activation "mish" is not supported`},
		{"bert/config.json", `{`, `{"position_embedding_type": "alibi",`, `"alibi" is not supported`},
		{"bert/config.json", `"is_decoder": false`, `"is_decoder": true`, "is_decoder"},
		{"bert/config.json", `"hidden_size": 32`, `"hidden_size": "32"`, "hidden_size"},
		{"bert/config.json", `heads": 2`, `heads": 0`, "heads (0) must be above zero"},
		{"bert/config.json", `heads": 2`, `heads": 5`, "5 heads do not divide"},
		{"bert/config.json", `layers": 2`, `layers": 2000000000`, "encoder.layer.2.attention.self.query.weight"},
		{"bert/config.json", `size": 96`, `size": 2000000000`, "encoder.layer.0.intermediate.dense.weight"},
		{"bert/config.json", `"vocab_size": `, `"vocab_size": 9, "was": `, "and the model only 9"},
		{"roberta/config.json", `"pad_token_id": 0`, `"pad_token_id": -5`, "pad_token_id (-5)"},
		{"bert/sentence_bert_config.json", "30", "2", "a length of 2 tokens leaves no room"},
		{"bert/tokenizer.json", `"normalizer"`, `"normalizer": {"type": "Precompiled"}, "was"`, "Precompiled"},
		{"bert/config.json", `{`, `{"is_causal": true,`, "is_causal"},
		{"bert/tokenizer_config.json", `"TokenizersBackend"`, `"BertJapaneseTokenizer"`, `"BertJapaneseTokenizer" is not supported`},
		{"bert/modules.json", `models.Normalize`, `models.LayerNorm`, `the module "sentence_transformers.models.LayerNorm" is not supported`},
		{"bert/modules.json", `sentence_transformers.models.Transformer`, `custom.Transformer`, `the module "custom.Transformer"`},
		{"bert/modules.json", `"1_Pooling"`, `"../1_Pooling"`, "a folder of its own within"},
		{"bert/sentence_bert_config.json", `{`, `{"query_length": 8,`, "query_length: 8 is not supported"},
		{"bert/sentence_bert_config.json", `{`, `{"config_args": {"num_hidden_layers": 1},`, "config_args: map[num_hidden_layers:1] is not"},
		{"bert/sentence_bert_config.json", `{`, `{"tokenizer_name_or_path": "other",`, "tokenizer_name_or_path"},
		{"bert/sentence_bert_config.json", `{`, `{"modality_config": {"text": {"method": "forward", "method_output_name": "pooler_output"}},`, "pooler_output"},
		{"distilbert/1_Pooling/config.json", `"pooling_mode"`, `"pooling_mode": "median", "was"`, `the pooling "median"`},
		{"distilbert/config_sentence_transformers.json", `{`, `{"model_type": "SparseEncoder",`, `"SparseEncoder" is not supported`},
		{"distilbert/config_sentence_transformers.json", `"q"`, `"p"`, `the default_prompt_name "q" is not among`},
	} {
		_, err := OpenEncoder(t.Context(), device, c.apply(t), EncoderOptions{})
		assert.ErrorContains(t, err, c.want)
	}

	_, err := OpenEncoder(t.Context(), device, checkpointtest.WriteGGUF(t, nil), EncoderOptions{})
	assert.ErrorContains(t, err, "not a GGUF file")
	_, err = OpenEncoder(t.Context(), device, tinyBERT, EncoderOptions{Buckets: []Bucket{{0, 16}}})
	assert.ErrorContains(t, err, "a bucket of 0 texts")
	_, err = OpenEncoder(t.Context(), nil, tinyBERT, EncoderOptions{})
	assert.ErrorContains(t, err, "did not come from")
}
