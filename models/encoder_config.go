package models

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/scoria-gpu/scoria/models/internal/checkpoint"
	"github.com/scoria-gpu/scoria/ops"
)

// encoderArchitecture is what an architecture calls its parts.
type encoderArchitecture struct {
	prefix     string // of the network's tensors, in a model that was saved with a head
	layer      layerNames
	classifier classifierNames
	// countsFromPad says that positions count on from the padding token.
	countsFromPad bool
}

type layerNames struct {
	list, query, key, value, attended, attendedNorm, up, down, downNorm string
}

// classifierNames describe the two layers that a sequence classifier puts on its first token.
type classifierNames struct {
	hidden, output string
	activation     tensorFunc
	isInNetwork    bool // the hidden layer's name takes the prefix
}

var (
	bertLayerNames = layerNames{
		"encoder.layer", "attention.self.query", "attention.self.key", "attention.self.value",
		"attention.output.dense", "attention.output.LayerNorm", "intermediate.dense", "output.dense", "output.LayerNorm",
	}
	distilBERTLayerNames = layerNames{
		"transformer.layer", "attention.q_lin", "attention.k_lin", "attention.v_lin",
		"attention.out_lin", "sa_layer_norm", "ffn.lin1", "ffn.lin2", "output_layer_norm",
	}
	roberta = encoderArchitecture{"roberta.", bertLayerNames, classifierNames{"classifier.dense", "classifier.out_proj", ops.Tanh, false}, true}

	encoderArchitectures = map[string]encoderArchitecture{
		"bert":        {"bert.", bertLayerNames, classifierNames{"pooler.dense", "classifier", ops.Tanh, true}, false},
		"distilbert":  {"distilbert.", distilBERTLayerNames, classifierNames{"pre_classifier", "classifier", activate(ops.ReLU), false}, false},
		"roberta":     roberta,
		"xlm-roberta": roberta,
	}
)

var encoderActivations = map[string]ops.Activation{
	"gelu": ops.GELU, "gelu_new": ops.GELUTanh, "gelu_pytorch_tanh": ops.GELUTanh, "relu": ops.ReLU, "silu": ops.SiLU, "swish": ops.SiLU,
}

// encoderConfig is config.json.
type encoderConfig struct {
	Architecture string  `json:"model_type"`
	Vocabulary   int     `json:"vocab_size"`
	Positions    int     `json:"max_position_embeddings"`
	TokenTypes   int     `json:"type_vocab_size"`
	Width        int     `json:"hidden_size"`
	InnerWidth   int     `json:"intermediate_size"`
	Layers       int     `json:"num_hidden_layers"`
	Heads        int     `json:"num_attention_heads"`
	Activation   string  `json:"hidden_act"`
	Epsilon      float32 `json:"layer_norm_eps"`
	PadToken     int32   `json:"pad_token_id"`
	PositionType string  `json:"position_embedding_type"`
	IsDecoder    bool    `json:"is_decoder"`
	IsCausal     bool    `json:"is_causal"`

	Classes []string `json:"architectures"`
	// The rest is for a reranker.
	LabelCount         *int           `json:"num_labels"`
	LabelNames         map[string]any `json:"id2label"`
	OldScoreActivation string         `json:"sbert_ce_default_activation_function"`
	Sentence           struct {
		Activation string `json:"activation_fn"`
	} `json:"sentence_transformers"`
}

const defaultEncoderEpsilon = 1e-12

func (c *encoderConfig) labels() int {
	if c.LabelCount != nil {
		return *c.LabelCount
	}
	return cmp.Or(len(c.LabelNames), 2)
}

func (c *encoderConfig) countsFromPad() bool {
	return encoderArchitectures[c.Architecture].countsFromPad
}

func readEncoderConfig(files *checkpoint.Checkpoint) (encoderConfig, error) {
	if files.Config == nil {
		return encoderConfig{}, fmt.Errorf("%s: an encoder or a reranker comes from a Hugging Face folder, not a GGUF file", files.Path)
	}
	// The defaults are those of transformers; only RoBERTa looks at its padding token.
	c := encoderConfig{TokenTypes: 2, Activation: "gelu", Epsilon: defaultEncoderEpsilon, PadToken: 1, PositionType: "absolute"}
	if err := c.parse(files.Config); err != nil {
		return c, fmt.Errorf("%s: %w", filepath.Join(files.Path, checkpoint.ConfigFile), err)
	}
	return c, nil
}

func (c *encoderConfig) parse(text []byte) error {
	// Another architecture may give a key another type, and its name is the better error.
	err := json.Unmarshal(text, c)
	if unknown := checkSupported("architecture", c.Architecture, encoderArchitectures); unknown != nil {
		return fmt.Errorf("%w; for others, %s", unknown, checkpoint.ONNXAdvice)
	}
	if err == nil && c.Architecture == "distilbert" {
		c.TokenTypes, c.Epsilon, c.Activation = 0, defaultEncoderEpsilon, "gelu" // it ignores BERT's keys for these
		err = json.Unmarshal(text, &struct {
			Width      *int    `json:"dim"`
			InnerWidth *int    `json:"hidden_dim"`
			Layers     *int    `json:"n_layers"`
			Heads      *int    `json:"n_heads"`
			Activation *string `json:"activation"`
		}{&c.Width, &c.InnerWidth, &c.Layers, &c.Heads, &c.Activation})
	}
	switch {
	case err != nil:
		return err
	case c.PositionType != "absolute":
		return fmt.Errorf("the position embedding %.60q is not supported, only \"absolute\"", c.PositionType)
	case c.IsDecoder || c.IsCausal:
		return errors.New("is_decoder and is_causal are not supported")
	case min(c.Vocabulary, c.Width, c.InnerWidth, c.Layers, c.Heads) < 1:
		return fmt.Errorf("the vocabulary (%d), hidden size (%d), intermediate size (%d), layers (%d) and heads (%d) must be above zero",
			c.Vocabulary, c.Width, c.InnerWidth, c.Layers, c.Heads)
	case c.Width%c.Heads != 0:
		return fmt.Errorf("%d heads do not divide the hidden size of %d", c.Heads, c.Width)
	case c.PadToken < 0 && c.countsFromPad(), c.Epsilon < 0:
		return fmt.Errorf("pad_token_id (%d) and layer_norm_eps (%g) must not be negative", c.PadToken, c.Epsilon)
	}
	return checkSupported("activation", c.Activation, encoderActivations)
}

func checkSupported[T any](what, name string, supported map[string]T) error {
	if _, ok := supported[name]; !ok {
		return fmt.Errorf("the %s %.60q is not supported, only %q", what, name, slices.Sorted(maps.Keys(supported)))
	}
	return nil
}

// firstPosition is that of a text's first token.
func (c *encoderConfig) firstPosition() int {
	if c.countsFromPad() {
		return int(c.PadToken) + 1
	}
	return 0
}

// number writes the position of each token.
func (c *encoderConfig) number(positions, tokens []int32) {
	next, countsFromPad := int32(c.firstPosition()), c.countsFromPad()
	for i, token := range tokens {
		if countsFromPad && token == c.PadToken {
			positions[i] = c.PadToken
			continue
		}
		positions[i] = next
		next++
	}
}
